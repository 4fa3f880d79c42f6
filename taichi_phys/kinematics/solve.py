"""Inverse kinematics for one link and any number of targets."""

import numpy as np
from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.arrays import Floats, dots, in_rows
from taichi_phys.errors import SceneError
from taichi_phys.kinematics import bends, search
from taichi_phys.kinematics.chain import Chain, chain_to
from taichi_phys.kinematics.closed_form import BATCH, nearest_solution
from taichi_phys.kinematics.polish import polished_errors
from taichi_phys.kinematics.result import IKResult
from taichi_phys.scene.skeleton import Skeleton
from taichi_phys.scene.targets import is_pose, points_or_poses

OWNER = "solve_ik"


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
    checks.checked(OWNER, "skeleton", skeleton, checks.instance_of(Skeleton, "a Skeleton"))
    chain = chain_to(skeleton, skeleton._index(OWNER, link))
    checks.checked(OWNER, "method", method, checks.one_of(*search.METHODS, "analytic"))
    near = checks.checked(OWNER, "position_tolerance", position_tolerance, checks.positive)
    aligned = checks.checked(OWNER, "rotation_tolerance", rotation_tolerance, checks.positive)
    effort = _effort(method, near, aligned, iterations, restarts, seed, pole, follows=q0 is not None)
    wanted = checks.checked(OWNER, "targets", targets, points_or_poses)
    starts = skeleton._home if q0 is None else skeleton._within_limits(OWNER, "q0", q0)
    poles = checks.checked(OWNER, "pole", pole, checks.optional(_points))
    each = (4, 4) if is_pose(wanted) else (3,)
    batch = _batch_of(wanted.shape[: -len(each)], starts, poles)
    wanted, q = in_rows(wanted, batch, each), in_rows(starts, batch, starts.shape[-1:]).copy()
    if not effort:
        q = nearest_solution(
            skeleton, link, wanted, q, None if poles is None else in_rows(poles, batch, (3,))
        )
    errors, size = np.zeros((2, len(q))), search.batch_size(chain) if effort else BATCH
    for start in range(0, len(q), size):
        rows = slice(start, start + size)
        q[rows, chain.columns], errors[:, rows] = _solved(chain, wanted[rows], q[rows, chain.columns], effort)
    distances, angles = errors.reshape(2, *batch)
    converged = (distances <= near) & (angles <= aligned)
    return IKResult(q.reshape(*batch, q.shape[-1]), converged, distances, angles)


def _solved(
    chain: Chain, wanted: Floats, values: Floats, effort: search.Effort | None
) -> tuple[Floats, Floats]:
    """The coordinates, and a row each of the errors in position and in rotation."""
    if effort is None or not len(chain.columns):
        return values, chain.errors(values, wanted)
    tolerances = np.array([[effort.position_tolerance], [effort.rotation_tolerance]])
    found, first_errors = search.search(chain, wanted, values, effort)
    errors = polished_errors(chain, found, wanted, tolerances)
    if effort.follows and len(rows := bends.cramped(chain, values, found, first_errors)):
        starts, moves = values[rows], found[rows] - values[rows]
        opposite = (starts - moves).clip(chain.low, chain.high)
        others, _ = search.search(chain, wanted[rows], opposite, effort._replace(restarts=0))
        misses = polished_errors(chain, others, wanted[rows], tolerances)
        is_as_good = (misses <= np.maximum(errors[:, rows], tolerances)).all(axis=0)
        is_taken = is_as_good & (dots(others - starts, moves) < 0)
        found[rows[is_taken]], errors[:, rows[is_taken]] = others[is_taken], misses[:, is_taken]
    return found, errors


def _effort(
    method: str,
    near: float,
    aligned: float,
    iterations: object,
    restarts: object,
    seed: object,
    pole: object,
    follows: bool,
) -> search.Effort | None:
    """None for the closed forms."""
    if method == "analytic":
        given = {
            "iterations": iterations,
            "restarts": restarts,
            "seed": None if np.array_equal(seed, 0) else seed,
        }
        if idle := [field for field, value in given.items() if value is not None]:
            raise SceneError(
                f"{OWNER}: method='analytic' does not search, so {idle[0]} would do nothing. Leave it out."
            )
        return None
    if pole is not None:
        raise SceneError(
            f"{OWNER}: method={method!r} takes no pole. Give method='analytic', or leave pole out."
        )
    known = search.METHODS[method]
    return search.Effort(
        known,
        near,
        aligned,
        known.iterations
        if iterations is None
        else checks.checked(OWNER, "iterations", iterations, checks.whole(1, 10**6)),
        known.restarts
        if restarts is None
        else checks.checked(OWNER, "restarts", restarts, checks.whole(0, 10**6)),
        checks.checked(OWNER, "seed", seed, checks.whole(0)),
        follows,
    )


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
