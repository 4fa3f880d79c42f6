"""Inverse kinematics for one link and any number of targets."""

import functools

import numpy as np
from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.arrays import Floats, in_rows, read_only
from taichi_phys.errors import SceneError
from taichi_phys.kinematics import bends, search
from taichi_phys.kinematics.chain import Chain, chain_to
from taichi_phys.kinematics.closed_form import BATCH, nearest_solution
from taichi_phys.kinematics.polish import polished_errors
from taichi_phys.kinematics.result import IKResult
from taichi_phys.scene.skeleton import Skeleton
from taichi_phys.scene.targets import is_pose, points_or_poses

OWNER = "solve_ik"

_a_skeleton = checks.instance_of(Skeleton, "a Skeleton")


def solve_ik(
    skeleton: Skeleton,
    link: str,
    targets: ArrayLike,
    method: str = "dls",
    q0: ArrayLike | None = None,
    position_tolerance: float = 1e-4,
    rotation_tolerance: float = 1e-3,
    iterations: int | None = None,
    restarts: int | None = None,
    seed: int = 0,
    *,
    pole: ArrayLike | None = None,
) -> IKResult:
    """Joint values, inside the limits, that put a link at points (..., 3) or poses (..., 4, 4).

    `method` is 'dls', 'pseudoinverse', 'transpose', 'ccd', 'fabrik' or 'analytic'. The first try starts at
    `q0`, which broadcasts with the targets; unset, it is as near zero as the limits allow. If that try
    misses, up to `restarts` more start at random. Each has at most `iterations`. Unset, both suit the method.
    The tolerances are in m and rad. `pole` is a point that an analytic limb's elbow or knee is to face.
    """
    checks.checked(OWNER, "skeleton", skeleton, _a_skeleton)
    chain = chain_to(skeleton, skeleton._index(OWNER, link))
    settings = method, position_tolerance, rotation_tolerance, iterations, restarts, seed, q0 is not None
    try:
        tolerances, effort = _checked_settings(*settings)
    except TypeError:  # one of them cannot be hashed
        tolerances, effort = _checked_settings.__wrapped__(*settings)
    if effort and pole is not None:
        _refuse_idle(method, pole=pole)
    wanted = checks.checked(OWNER, "targets", targets, points_or_poses)
    starts = skeleton._home if q0 is None else checks.checked(OWNER, "q0", q0, checks.numbers_array)
    if not chain.admits(starts):
        starts = skeleton._within_limits(OWNER, "q0", starts)
    poles = None if pole is None else checks.checked(OWNER, "pole", pole, _points)
    each = (4, 4) if is_pose(wanted) else (3,)
    batch = _batch_of(wanted.shape[: -len(each)], starts, poles)
    wanted = in_rows(wanted, batch, each)
    answers = np.empty((*batch, starts.shape[-1]))
    answers[...], q = starts, answers.reshape(len(wanted), starts.shape[-1])
    if not effort:
        poles = None if poles is None else in_rows(poles, batch, (3,))
        q[:] = nearest_solution(skeleton, link, wanted, q, poles)
    errors, size = np.empty((2, len(q))), search.batch_size(chain) if effort else BATCH
    for start in range(0, len(q), size):
        rows = slice(start, start + size)
        q[rows, chain.span], errors[:, rows] = _solved(chain, wanted[rows], q[rows, chain.span], effort)
    is_within, errors = (errors <= tolerances).reshape(2, *batch), errors.reshape(2, *batch)
    return IKResult(answers, is_within[0] & is_within[1], errors[0], errors[1])


@functools.lru_cache(16, typed=True)
def _checked_settings(
    method: str,
    position_tolerance: float,
    rotation_tolerance: float,
    iterations: int | None,
    restarts: int | None,
    seed: int,
    follows: bool,
) -> tuple[Floats, search.Effort | None]:
    """A column of the two tolerances, and an iterative method's effort. Checking them is slow."""
    checks.checked(OWNER, "method", method, checks.one_of(*search.METHODS, "analytic"))
    near = checks.checked(OWNER, "position_tolerance", position_tolerance, checks.positive)
    aligned = checks.checked(OWNER, "rotation_tolerance", rotation_tolerance, checks.positive)
    tolerances = read_only(np.array([[near], [aligned]]))
    if method == "analytic":
        seeded = checks.checked(OWNER, "seed", seed, checks.whole(0)) or None
        _refuse_idle(method, iterations=iterations, restarts=restarts, seed=seeded)
        return tolerances, None
    counts = _counts(method, iterations, restarts, seed)
    return tolerances, search.Effort(search.METHODS[method], tolerances, *counts, follows)


def _solved(
    chain: Chain, wanted: Floats, values: Floats, effort: search.Effort | None
) -> tuple[Floats, Floats]:
    """The coordinates, and a row each of the errors in position and in rotation."""
    if effort is None or not len(chain.columns):
        return values, chain.errors(values, wanted)
    found, first_errors = search.search(chain, wanted, values, effort)
    errors = polished_errors(chain, found, wanted, effort.tolerances)
    if effort.follows and len(rows := bends.cramped(chain, values, found, first_errors)):
        found[rows], errors[:, rows] = bends.reversed_if_as_good(
            chain, wanted[rows], values[rows], found[rows], errors[:, rows], effort
        )
    return found, errors


def _counts(method: str, iterations: object, restarts: object, seed: object) -> tuple[int, int, int]:
    known = search.METHODS[method]
    iterations = known.iterations if iterations is None else iterations
    restarts = known.restarts if restarts is None else restarts
    return (
        checks.checked(OWNER, "iterations", iterations, checks.whole(1, 10**6)),
        checks.checked(OWNER, "restarts", restarts, checks.whole(0, 10**6)),
        checks.checked(OWNER, "seed", seed, checks.whole(0)),
    )


def _refuse_idle(method: str, **options: object) -> None:
    for field, value in options.items():
        if value is not None:
            cure = "Leave it out" + ", or give method='analytic'" * (field == "pole")
            raise SceneError(f"{OWNER}: with method={method!r}, {field} would do nothing. {cure}.")


def _points(value: object) -> Floats:
    if checks.numbers_array(value).shape[-1:] != (3,):
        raise checks.Invalid(f"must be a point, or points (..., 3), not {checks.shown(value)}.")
    return points_or_poses(value)


def _batch_of(batch: tuple[int, ...], starts: Floats, poles: Floats | None) -> tuple[int, ...]:
    for field, values in ("q0", starts), ("pole", poles):
        if values is not None and values.ndim > 1:
            try:
                batch = np.broadcast_shapes(batch, values.shape[:-1])
            except ValueError:
                raise SceneError(
                    f"{OWNER}: {field} has the shape {values.shape}, but the batch of targets has {batch}. "
                    "Give one for all, or one for each."
                ) from None
    return batch
