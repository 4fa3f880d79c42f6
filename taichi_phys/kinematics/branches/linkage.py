"""A chain as the closed forms see it: a line for each coordinate, and limits that whole turns may meet."""

import math

import numpy as np

from taichi_phys.arrays import Floats, lengths, unit
from taichi_phys.geometry.poses import angles_between
from taichi_phys.geometry.tree import BALL
from taichi_phys.kinematics.branches.axis import Axis
from taichi_phys.kinematics.chain import Chain
from taichi_phys.scene.targets import is_pose

ROUNDING = 1e-7
"""An angle this far past a limit is on it, and does not go a whole turn back."""


class Linkage:
    """Of revolute and ball joints. Its q has only the chain's coordinates."""

    def __init__(self, chain: Chain) -> None:
        self._chain, tree = chain, chain.tree
        self.columns, self.reach, self.limits = chain.columns, chain.reach, np.c_[chain.low, chain.high]
        rows = np.repeat(np.arange(len(tree.kinds) - 1), np.where(tree.kinds[:-1] == BALL, 3, 1))
        self.in_ball = tree.kinds[rows] == BALL
        self._balls = [slice(start, start + 3) for start in tree.columns[tree.kinds == BALL]]
        frames, places = tree.frames(np.zeros(len(rows))), np.arange(len(rows)) - tree.columns[rows]
        own_axes = np.where(self.in_ball[:, None], np.eye(3)[places], tree.axes[rows])
        self.axes = [
            Axis(frame[:3, :3] @ axis, frame[:3, 3])
            for frame, axis in zip(frames[rows], own_axes, strict=True)
        ]
        """A ball has three, along which its rotation vector is measured."""
        self.home = frames[-1]
        """The link's pose at zero."""

    def misses(self, q: Floats, targets: Floats) -> Floats:
        """The length of `residuals`, for any batch."""
        poses = self._chain.tree.frames(q)[..., -1, :, :]
        if not is_pose(targets):
            return lengths(targets - poses[..., :3, 3])
        return np.hypot(lengths(targets[..., :3, 3] - poses[..., :3, 3]), angles_between(targets, poses))

    def residuals(self, q: Floats, targets: Floats) -> Floats:
        """For each row, the move in m that is left and then the turn in rad, which is zero for a point."""
        return self._chain.residuals(q, targets)

    def jacobian(self, q: Floats) -> Floats:
        return self._chain.tree.jacobian(q, len(self._chain.tree.kinds) - 1)

    def fitted(self, q: Floats, near: Floats) -> Floats:
        """Each joint at its turn inside the limits that is nearest `near`, or else on its nearer limit."""
        fitted = fitted_angles(q, near, self.limits)
        for ball in self._balls:
            fitted[..., ball] = _fitted_ball(q[..., ball], near[..., ball], self.limits[ball])
        return fitted


def fitted_angles(angles: Floats, near: Floats, limits: Floats) -> Floats:
    least, most = limits.T
    fewest = np.ceil((least - ROUNDING - angles) / math.tau)
    greatest = np.floor((most + ROUNDING - angles) / math.tau)
    turned = angles + math.tau * np.round((near - angles) / math.tau).clip(fewest, greatest)
    # Where no turn fits, that leaves the one just under the range.
    is_over = (fewest > greatest) & (least - turned > turned + math.tau - most)
    return np.where(is_over, most, turned).clip(least, most)


def _fitted_ball(vectors: Floats, near: Floats, limits: Floats) -> Floats:
    """The same rotation is reached the other way round, by a vector that is a whole turn shorter."""
    ways = np.stack([vectors, vectors - math.tau * unit(vectors)])
    inside = ways.clip(*limits.T)
    beyond, distances = np.maximum(lengths(ways - inside), ROUNDING), lengths(inside - near)
    is_first = np.where(beyond[0] == beyond[1], distances[0] <= distances[1], beyond[0] < beyond[1])
    return np.where(is_first[..., None], *inside)
