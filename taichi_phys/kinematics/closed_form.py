"""Inverse kinematics in closed form: every branch for one target, or the nearest branch for many."""

import math

import numpy as np
from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.arrays import Flags, Floats, lengths
from taichi_phys.errors import SceneError
from taichi_phys.kinematics.branches.parts import Wish
from taichi_phys.kinematics.branches.recognition import Form, form_of
from taichi_phys.kinematics.branches.settling import (
    HIT,
    Branches,
    approach,
    branches_of,
    polish,
    slide,
    with_descent_from_near,
)
from taichi_phys.scene.skeleton import Skeleton
from taichi_phys.scene.targets import is_pose, points_or_poses

SAME = 1e-5
"""Answers whose joints differ by less than this are one, rad."""
TIE = 1e-3
"""Misses that differ by less than this share are equal, and so are swivels within this angle."""
BATCH = 1024
"""Targets at a time, which keeps the memory small and in the cache."""


def all_ik_solutions(skeleton: Skeleton, link: str, pose: ArrayLike) -> Floats:
    """Every branch inside the limits that puts the link at a 4×4 pose, as (k, n), nearest zero first.

    Each is listed once, with every joint at its turn nearest zero. At a singularity, one member stands for
    a continuum. A chain of two or three hinges also takes a point.
    """
    owner = "all_ik_solutions"
    checks.checked(owner, "skeleton", skeleton, checks.instance_of(Skeleton, "a Skeleton"))
    target = checks.checked(owner, "pose", pose, points_or_poses)
    if target.shape not in ((4, 4), (3,)):
        raise SceneError(f"{owner}: pose must be one 4×4 pose, not {target.shape}. Call it once for each.")
    form = form_of(owner, skeleton, link, is_pose(target))
    _require_finitely_many(owner, form, link, is_pose(target))
    wish = Wish(target[None], skeleton._home[None, form.linkage.columns], np.zeros(1), None)
    found = branches_of(form, wish)
    slide(form, wish, found, np.ones_like(found.misses, bool))
    polish(form, wish, found)
    answers = _distinct(found.q[found.misses <= HIT], SAME + math.sqrt(form.flaw) / 10)
    q = np.tile(skeleton._home, (len(answers), 1))
    q[:, form.linkage.columns] = answers
    return q


def nearest_solution(
    skeleton: Skeleton, link: str, targets: Floats, q0: Floats, pole: Floats | None = None
) -> Floats:
    """For each checked target, the branch and the turns nearest q0, of those that face the pole best.

    `q0` and `pole` broadcast against the targets. If no branch is inside the limits, each is put on them and
    descends from there, and the one that ends nearest the target is taken.
    """
    form = form_of("solve_ik", skeleton, link, is_pose(targets))
    each = (4, 4) if is_pose(targets) else (3,)
    batch = targets.shape[: -len(each)]
    q = np.broadcast_to(q0, (*batch, q0.shape[-1])).astype(float).reshape(-1, q0.shape[-1])
    poles = None if pole is None else np.broadcast_to(pole, (*batch, 3)).reshape(-1, 3)
    wish = Wish(targets.reshape(-1, *each), q[:, form.linkage.columns], np.zeros(len(q)), poles)
    for start in range(0, len(q), BATCH):
        rows = np.arange(start, min(start + BATCH, len(q)))
        q[rows[:, None], form.linkage.columns] = _nearest(form, wish.rows(rows))
    return q.reshape(*batch, q0.shape[-1])


def _nearest(form: Form, wish: Wish) -> Floats:
    found = branches_of(form, wish)
    polish(form, wish, found)
    if form.flaw > HIT / 10 and not form.swivels:
        found = with_descent_from_near(form.linkage, wish, found)
    distances, aversions = lengths(found.q - wish.near), _aversions(form, wish, found)
    to_beat = np.where((found.misses <= HIT) & (aversions == 0), distances, np.inf).min(axis=0)
    slide(form, wish, found, distances < to_beat)
    polish(form, wish, found)
    approach(form.linkage, wish, found)

    is_best: Flags = found.misses <= np.maximum(HIT, (1 + TIE) * found.misses.min(axis=0))
    aversions = np.where(is_best, _aversions(form, wish, found), np.inf)
    is_best = aversions <= aversions.min(axis=0) + TIE
    best = np.where(is_best, lengths(found.q - wish.near), np.inf).argmin(axis=0)
    return found.q[best, np.arange(len(best))]


def _aversions(form: Form, wish: Wish, found: Branches) -> Floats:
    """How far each branch's elbow is turned from the pole, rad."""
    if wish.poles is None:
        return np.zeros_like(found.misses)
    return np.abs(found.swivels) if form.swivels else np.pi * form.bends_away(found.q, wish.poles)


def _require_finitely_many(owner: str, form: Form, link: str, for_pose: bool) -> None:
    count = len(form.linkage.axes)
    if count > (6 if for_pose else min(form.elbow + 1, 3)):
        cure = "Use solve_ik with method='analytic', which takes a pole for the elbow."
        raise SceneError(
            f"{owner}: the chain to {link!r} has {count} joints, so a {'pose' if for_pose else 'point'} has "
            f"no end of solutions. {cure if count > 6 else 'Give an orientation too.'}"
        )


def _distinct(answers: Floats, tolerance: float) -> Floats:
    answers = answers[np.argsort(lengths(answers).round(9), kind="stable")]
    apart = np.abs((answers[:, None] - answers + np.pi) % math.tau - np.pi).max(axis=-1)
    return answers[~np.tril(apart < tolerance, -1).any(axis=1)]
