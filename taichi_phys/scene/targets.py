"""What a link can be sent to: points and poses."""

from typing import Any

import numpy as np

from taichi_phys import checks
from taichi_phys.arrays import Floats
from taichi_phys.geometry.poses import pose_of

RIGIDITY = 2e-3
"""A rotation typed to three decimals is this far from one."""


def is_pose(targets: Floats) -> bool:
    return targets.shape[-2:] == (4, 4)


def points_or_poses(value: Any) -> Floats:
    """(..., 3) or (..., 4, 4). One pose may be (position, orientation). Rotations come back exact."""
    if _is_pair(value):
        return pose_of(checks.vector(value[0]), checks.quaternion(value[1]))
    targets = checks.numbers_array(value)
    if not is_pose(targets) and targets.shape[-1:] != (3,):
        raise checks.Invalid(
            f"must be points (..., 3) or poses (..., 4, 4), not of the shape {targets.shape}."
        )
    if not (np.abs(targets) <= checks.LARGEST_VALUE).all():
        where = np.argwhere(~(np.abs(targets) <= checks.LARGEST_VALUE))[0]
        raise checks.Invalid(
            f"holds {targets[tuple(where)]} at {where.tolist()}. Every value must be finite."
        )
    if is_pose(targets):
        _square_up(targets)
    return targets


def _is_pair(value: Any) -> bool:
    return (
        isinstance(value, tuple | list)
        and len(value) == 2
        and [checks.numbers_array(part).shape for part in value] == [(3,), (4,)]
    )


def _square_up(poses: Floats) -> None:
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
    turns -= turns @ (strains / 2 - 3 / 8 * strains @ strains)
