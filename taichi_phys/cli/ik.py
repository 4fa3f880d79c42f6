"""taichi-phys ik."""

import contextlib
import csv
import json
import re
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import taichi_phys as tp
from taichi_phys import checks
from taichi_phys.arrays import Floats, lengths
from taichi_phys.cli.target_files import quaternions_of_angles, read_targets, roll_pitch_yaw
from taichi_phys.errors import SceneError
from taichi_phys.files import as_path
from taichi_phys.geometry.poses import angles_between, pose_of
from taichi_phys.scene.skeleton import Skeleton
from taichi_phys.scene.targets import is_pose, positions_of

TOLERANCES = "position_tolerance", "rotation_tolerance"


class Answer(NamedTuple):
    target: int
    """Counted from 1."""
    q: list[float]
    converged: bool
    position_error: float
    rotation_error: float


def targets_of(point: str | None, rpy: str | None, quaternion: str | None, file: Path | None) -> Floats:
    """A batch of points or poses."""
    if file is not None:
        if (point, rpy, quaternion) != (None, None, None):
            raise SceneError(
                "--targets takes everything from its file. Leave out --target, --rpy and --quaternion."
            )
        return read_targets(as_path(file))
    if point is None:
        raise SceneError("No target was given. Add --target X Y Z, or --targets FILE.csv.")
    position = _numbers("--target", point, 3, "x y z")
    if rpy is not None and quaternion is not None:
        raise SceneError("--rpy and --quaternion both give the orientation. Leave one of them out.")
    if rpy is not None:
        angles = checks.checked("ik", "--rpy", _numbers("--rpy", rpy, 3, "roll pitch yaw"), roll_pitch_yaw)
        return pose_of(position, quaternions_of_angles(angles))[None]
    if quaternion is not None:
        parts = _numbers("--quaternion", quaternion, 4, "x y z w")
        return pose_of(position, checks.checked("ik", "--quaternion", parts, checks.quaternion))[None]
    return np.array([position])


def ik(
    robot: Path, link: str | None, targets: Floats, options: dict[str, Any], every: bool, layout: str
) -> bool:
    """Print the answers as 'text', 'csv' or 'json', and tell whether every target was reached.

    `options` are those of `solve_ik`, with None for each that was not given.
    """
    skeleton = tp.load_urdf(robot, meshes=False)
    link = _only_leaf(robot, skeleton) if link is None else link
    skeleton._index("--link", link)
    options = _checked_options(skeleton, options)
    answers = (_all_answers if every else _answers)(skeleton, link, targets, options)
    {"text": _print_text, "csv": _print_csv, "json": _print_json}[layout](skeleton.joint_names, answers)
    if missed := [answer.target for answer in answers if not answer.converged]:
        which = "The target was not reached."
        if len(targets) > 1:
            which = f"Not reached: {len(missed):,} of {len(targets):,} targets, first number {missed[0]}."
        print(f"{which} The nearest answer is given, with converged false.", file=sys.stderr)
    return not missed


def _numbers(option: str, text: str, count: int, meaning: str) -> list[float]:
    words = re.split(r"\s*,\s*|\s+", text.strip("[]() ").replace("−", "-"))
    has_decimal_commas = re.search(r"\d,\d", text) and re.search(r"\d\s+[-+−.\d]", text)
    if len(words) == count and not has_decimal_commas:
        with contextlib.suppress(ValueError, checks.Invalid):
            return [checks.finite(float(word)) for word in words]
    raise SceneError(f"{option} needs {count} numbers ({meaning}), such as -0.25, not {text!r}.")


def _only_leaf(robot: Path, skeleton: Skeleton) -> str:
    parents = set(skeleton._tree.parents.tolist())
    leaves = [name for row, name in enumerate(skeleton.link_names) if row not in parents]
    if len(leaves) > 1:
        raise SceneError(f"'{robot}' ends in {len(leaves)} links: {', '.join(leaves)}. Name one with --link.")
    return leaves[0]


def _checked_options(skeleton: Skeleton, options: dict[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in options.items() if value is not None}
    if "q0" in given:
        given["q0"] = _numbers("--q0", given["q0"], len(skeleton.limits), " ".join(skeleton.joint_names))
    if "pole" in given:
        given["pole"] = _numbers("--pole", given["pole"], 3, "x y z")
    for name in given.keys() & TOLERANCES:
        checks.checked("ik", "--" + name.replace("_", "-"), given[name], checks.positive)
    return given


def _answers(skeleton: Skeleton, link: str, targets: Floats, options: dict[str, Any]) -> list[Answer]:
    result = tp.solve_ik(skeleton, link, targets, **options)
    columns = result.q, result.converged, result.position_error, result.rotation_error
    return [Answer(k, *row) for k, row in enumerate(zip(*(c.tolist() for c in columns), strict=True), 1)]


def _all_answers(skeleton: Skeleton, link: str, targets: Floats, options: dict[str, Any]) -> list[Answer]:
    """Every branch for each target, or the nearest answer for one that has none."""
    if options.pop("method", "analytic") != "analytic":
        raise SceneError(
            "--all lists the branches of a closed form, which is no other method's. Leave out --method."
        )
    if idle := [name for name in options if name not in TOLERANCES]:
        raise SceneError(f"--all lists every branch, so --{idle[0]} would do nothing. Leave it out.")
    answers, unsolved = [], []
    for row, target in enumerate(targets):
        if not len(branches := tp.all_ik_solutions(skeleton, link, target)):
            unsolved.append(row)
            continue
        errors = _errors(skeleton.pose(branches, link), target)
        answers += [Answer(row + 1, q, True, *e) for q, e in zip(branches.tolist(), errors, strict=True)]
    if unsolved:
        nearest = _answers(skeleton, link, targets[unsolved], {**options, "method": "analytic"})
        answers += [answer._replace(target=row + 1) for row, answer in zip(unsolved, nearest, strict=True)]
    return sorted(answers, key=lambda answer: answer.target)


def _errors(poses: Floats, target: Floats) -> list[tuple[float, float]]:
    distances = lengths(poses[:, :3, 3] - positions_of(target))
    angles = angles_between(poses, target) if is_pose(target) else np.zeros_like(distances)
    return list(zip(distances.tolist(), angles.tolist(), strict=True))


def _print_text(joints: list[str], answers: list[Answer]) -> None:
    """A line for each joint, and a column for each answer."""
    names = [*joints, *Answer._fields[2:]]
    columns = [
        [
            *(f"{round(value, 6) + 0:.6f}" for value in answer.q),
            json.dumps(answer.converged),
            f"{answer.position_error:.3g}",
            f"{answer.rotation_error:.3g}",
        ]
        for answer in answers
    ]
    for name, *cells in zip(names, *columns, strict=True):
        print(name.ljust(max(map(len, names))), *(cell.rjust(10) for cell in cells))


def _print_csv(joints: list[str], answers: list[Answer]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["target", *joints, *Answer._fields[2:]])
    writer.writerows(
        [target, *q, json.dumps(converged), *errors] for target, q, converged, *errors in answers
    )


def _print_json(joints: list[str], answers: list[Answer]) -> None:
    print(json.dumps({"joint_names": joints, "solutions": [a._asdict() for a in answers]}, allow_nan=False))
