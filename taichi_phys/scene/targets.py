"""What a link can be sent to: points and poses."""

from typing import Any

import numpy as np

from taichi_phys import checks
from taichi_phys.arrays import Flags, Floats, in_slices
from taichi_phys.geometry.poses import pose_of

RIGIDITY = 2e-3
"""A rotation typed to three decimals is this far from one."""

EXACT = 1e-14
"""A pose that is nearer than this to a rigid one is left as it is."""

_LEFT = np.array([0, 4, 8, 1, 5, 9, 0, 4, 8, 4, 8, 8, 0, 0, 4])
_RIGHT = np.array([0, 4, 8, 1, 5, 9, 1, 5, 9, 9, 5, 1, 9, 5, 1])
_PRODUCTS, _ENTRIES, _RIGID = np.zeros((15, 10)), np.zeros((16, 10)), np.zeros((1, 10))
"""For a pose's columns x, y and z, ten sums: x·x, y·y, x·y, x × y − z, and its last row. They are made of
products of its entries, _LEFT times _RIGHT, and of the entries themselves. _RIGID is what they should be."""
_PRODUCTS[range(15), np.repeat(range(6), [3, 3, 3, 2, 2, 2])] = [1] * 9 + [1, -1] * 3
_ENTRIES[[2, 6, 10, 12, 13, 14, 15], range(3, 10)] = [-1] * 3 + [1] * 4
_RIGID[0, [0, 1, 9]] = 1


def is_pose(targets: Floats) -> bool:
    return targets.shape[-2:] == (4, 4)


def positions_of(targets: Floats) -> Floats:
    """A view of points, or of those of poses."""
    return targets[..., :3, 3] if is_pose(targets) else targets


def points_or_poses(value: Any) -> Floats:
    """(..., 3) or (..., 4, 4). One pose may be (position, orientation). Rotations come back exact.

    An array that needs no change is not copied.
    """
    if _is_pair(value):
        return pose_of(checks.vector(value[0]), checks.quaternion(value[1]))
    targets = value if type(value) is np.ndarray and value.dtype == float else checks.numbers_array(value)
    if not is_pose(targets) and targets.shape[-1:] != (3,):
        raise checks.Invalid(
            f"must be points (..., 3) or poses (..., 4, 4), not of the shape {targets.shape}."
        )
    is_off = in_slices(_need_care, targets.reshape(-1, 16 if is_pose(targets) else 3))
    if not np.count_nonzero(is_off):
        return targets
    if not (is_finite := np.abs(targets) <= checks.LARGEST_VALUE).all():
        where = np.argwhere(~is_finite)[0]
        raise checks.Invalid(
            f"holds {targets[tuple(where)]} at {where.tolist()}. Every value must be finite."
        )
    _square_up(targets := targets.copy(), np.reshape(is_off.any(axis=1), targets.shape[:-2]))
    return targets


def _is_pair(value: Any) -> bool:
    return (
        isinstance(value, (tuple, list))
        and len(value) == 2
        and [checks.numbers_array(part).shape for part in value] == [(3,), (4,)]
    )


def _need_care(entries: Floats) -> Flags:
    """A flag for each of those sums; all of them if any value is not finite. Squaring up is slower."""
    if np.count_nonzero(np.abs(entries) <= checks.LARGEST_VALUE) < entries.size:
        return np.ones((len(entries), _RIGID.size), bool)
    if entries.shape[1] == 3:
        return np.zeros((len(entries), _RIGID.size), bool)
    products = entries.take(_LEFT, axis=1) * entries.take(_RIGHT, axis=1)
    return np.abs(products.dot(_PRODUCTS) + entries.dot(_ENTRIES) - _RIGID) > EXACT


def _square_up(poses: Floats, is_off: Flags) -> None:
    turns = poses[..., :3, :3]
    strains = turns.swapaxes(-1, -2) @ turns - np.eye(3)
    faults = np.maximum(
        np.abs(strains).max(axis=(-1, -2)), np.abs(poses[..., 3, :] - (0, 0, 0, 1)).max(axis=-1)
    )
    if (is_bad := (faults > RIGIDITY) | (np.linalg.det(turns) < 0)).any():
        where = f"at {np.argwhere(is_bad)[0].tolist()} " * (poses.ndim > 2)
        raise checks.Invalid(
            f"{where}is no pose. A pose has a rotation at its top left, to three decimals or more and "
            "with no scale or mirror, its position in the last column, and a last row of (0, 0, 0, 1)."
        )
    strains *= is_off[..., None, None]
    turns -= turns @ (strains / 2 - 3 / 8 * strains @ strains)
