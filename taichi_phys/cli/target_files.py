"""The targets of taichi-phys ik, from a table."""

import math
import re
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys import checks
from taichi_phys.arrays import Floats
from taichi_phys.errors import warn
from taichi_phys.geometry.poses import pose_of
from taichi_phys.inputs.tables import Row, Table, read_table

POINT, QUATERNION, ANGLES = ("x", "y", "z"), ("qx", "qy", "qz", "qw"), ("roll", "pitch", "yaw")
UNNAMED = {3: POINT, 6: POINT + ANGLES, 7: POINT + QUATERNION}
"""What a table with no header holds, by its width."""
PREFIXES = {"": "|p|t|pos|position|poseposition|target", "q": "q|quat|quaternion|orientation|poseorientation"}
"""What may stand before an axis's letter."""
UNCLEAR = {"rx", "ry", "rz", "w", "rotx", "roty", "rotz"}
"""Each maker means something else by these."""
LENGTH_UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001}
ANGLE_UNITS = dict.fromkeys(("rad", "radians"), 1.0) | dict.fromkeys(("deg", "degrees", "°"), math.pi / 180)
HEADING = re.compile(
    rf"(.*?)(?:\s*[(\[](.*)[)\]]|[\s_/]+({'|'.join(LENGTH_UNITS | ANGLE_UNITS)}))?", re.DOTALL
)


def read_targets(path: Path) -> Floats:
    """Points or poses."""
    table = read_table(path, lambda cells: set(POINT) <= {_heading(cell)[0] for cell in cells}, "x,y,z")
    columns = _named_columns(table, table.header) if table.header else _unnamed_columns(table)
    places, scales = zip(*columns.values(), strict=True)
    points, turns = np.hsplit(table.numbers(places) * scales, [3])
    if not turns.size:
        return points
    check = _unit_quaternion if "qw" in columns else roll_pitch_yaw
    for row, turn in zip(table.rows, turns.tolist(), strict=True):
        try:
            check(turn)
        except checks.Invalid as problem:
            cure = " For degrees, head the columns 'roll (deg)' and so on." * ("roll" in columns)
            raise table.fault(row, f"the orientation {problem}{cure}") from None
    return pose_of(points, turns if "qw" in columns else quaternions_of_angles(turns))


def roll_pitch_yaw(angles: list[float]) -> list[float]:
    """More than a whole turn is a sign of degrees."""
    if abs(widest := max(angles, key=abs)) > math.tau + 0.01:
        raise checks.Invalid(f"holds the angle {widest:g}, but angles are in radians.")
    return angles


def quaternions_of_angles(angles: Floats | list[float]) -> Floats:
    """As in URDF: about the fixed X, then Y, then Z."""
    return Rotation.from_euler("xyz", angles).as_quat()


def _unit_quaternion(parts: list[float]) -> list[float]:
    """Another length is a sign that the columns hold something else."""
    if abs((size := math.hypot(*parts)) - 1) > 0.02:
        raise checks.Invalid(f"is a quaternion of length {size:.3g}, not 1. Check the columns.")
    return parts


def _unnamed_columns(table: Table) -> dict[str, tuple[int, float]]:
    if (width := len(table.rows[0].cells)) not in UNNAMED:
        layouts = " or ".join(",".join(names) for names in UNNAMED.values())
        raise table.fault(table.rows[0], f"it has {width} numbers. Give {layouts}, or add a header.")
    return {name: (place, 1.0) for place, name in enumerate(UNNAMED[width])}


def _named_columns(table: Table, header: Row) -> dict[str, tuple[int, float]]:
    """The place of each that is used, and what turns it into m or rad."""
    names, units = zip(*map(_heading, header.cells), strict=True)
    turns = [group for group in (QUATERNION, ANGLES) if set(group) & set(names)]
    if len(turns) > 1:
        raise table.fault(header, "it has both a quaternion and roll, pitch and yaw. Keep one of them.")
    if not turns and (unclear := sorted(UNCLEAR & set(names))):
        raise table.fault(
            header,
            f"what {', '.join(unclear)} would mean is unclear. Name an orientation's columns "
            f"{','.join(QUATERNION)} or {','.join(ANGLES)}.",
        )
    columns = {}
    for group in POINT, *turns:
        known = {"": 1.0} | {POINT: LENGTH_UNITS, ANGLES: ANGLE_UNITS, QUATERNION: {"-": 1.0}}[group]
        for name in group:
            if (count := names.count(name)) != 1:
                found = f"{count} columns" if count else "no column"
                raise table.fault(header, f"it has {found} for {name}. Give each of {','.join(group)} once.")
            place = names.index(name)
            if units[place] not in known:
                cure = f"Use {', '.join(list(known)[1:])} or none."
                raise table.fault(header, f"the unit of {header.cells[place]!r} is not known. {cure}")
            columns[name] = place, known[units[place]]
        is_bare = [not units[columns[name][0]] for name in group]
        if any(is_bare) and any(columns[name][1] != 1 for name in group):
            raise table.fault(header, f"only some of {','.join(group)} have a unit. Give it for each.")
    if unused := [
        cell for cell, name in zip(header.cells, names, strict=True) if cell and name not in columns
    ]:
        warn(f"'{table.path}': these columns are not used: {', '.join(unused)}.")
    return columns


def _heading(cell: str) -> tuple[str, str]:
    """The name and the unit: 'Position X (mm)' is x, in mm."""
    parts = HEADING.fullmatch(cell.lower())
    assert parts  # it matches any text
    name = re.sub(r"[\W_]", "", parts[1])
    for short, spellings in PREFIXES.items():
        if re.fullmatch(f"({spellings})[xyzw]", name):
            name = short + name[-1]
    return name, (parts[2] or parts[3] or "").strip()
