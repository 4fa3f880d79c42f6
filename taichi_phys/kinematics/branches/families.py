"""The families of chains that have a closed form, as products of exponentials.

A pose comes as the motion from the link's pose at zero, which is the product of each joint's own.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from taichi_phys.arrays import Floats
from taichi_phys.geometry.poses import carried, inverted
from taichi_phys.kinematics.branches.axis import Axis
from taichi_phys.kinematics.branches.parts import Joints, Limb, Placer, Wish, in_plane, turns_into_plane


class Family(Protocol):
    def values(self, wish: Wish) -> list[Floats]:
        """Of each joint, in every branch. They broadcast to (..., targets)."""


@dataclass(frozen=True)
class WristedArm:
    """The wrist's axes meet in a point, which the joints before it place whatever the wrist does."""

    placer: Placer
    wrist: Joints
    """It may have no axes."""
    centre: Floats

    def values(self, wish: Wish) -> list[Floats]:
        values = self.placer.place(self.centre, carried(wish.targets, self.centre), wish)
        if not self.wrist.axes:
            return values
        left = self._rotation(values).swapaxes(-1, -2) @ wish.targets[:, :3, :3]
        return values + self.wrist.values_for(left, wish.near[:, len(values) :])

    def _rotation(self, values: list[Floats]) -> Floats:
        if isinstance(self.placer, Limb):
            return self.placer.shoulder.rotation(values[:3]) @ self.placer.elbow.rotation(values[3])
        return Joints(self.placer.axes).rotation(values)


@dataclass(frozen=True)
class PointingArm:
    """For a target that is a point. The wrist is free, and so is taken as part of the forearm."""

    placer: Placer
    wrist: Joints
    tip: Floats

    def values(self, wish: Wish) -> list[Floats]:
        held, tips = list(wish.near[:, len(self.placer.axes) :].T), self.tip
        if self.wrist.is_ball:
            centre = self.wrist.axes[0].point
            tips = centre + self.wrist.rotation(held) @ (tips - centre)
        else:
            for axis, angles in zip(self.wrist.axes[::-1], held[::-1], strict=True):
                tips = axis.carried(angles, tips)
        return self.placer.place(tips, wish.targets, wish) + held


@dataclass(frozen=True)
class ThreeParallel:
    """The UR family: axes 2, 3 and 4 are parallel, and 5 and 6 meet."""

    axes: list[Axis]
    centre: Floats
    """Where 5 and 6 meet."""

    def values(self, wish: Wish) -> list[Floats]:
        (base, shoulder, elbow, pitch, yaw, roll), motions, idle = self.axes, wish.targets, wish.near
        q1 = turns_into_plane(
            base, shoulder.direction, self.centre, carried(motions, self.centre), idle[:, 0]
        )
        # The three turn as one. Going backwards makes joint 6 the idle one when it lines up with them.
        undone = motions[:, :3, :3].swapaxes(-1, -2) @ base.rotation(q1)
        q6, q5, sweep = Joints([pitch, yaw, roll]).backwards().values_for(undone, idle[:, ::-1])
        goals = base.carried(-q1, carried(motions, roll.carried(-q6, yaw.carried(-q5, pitch.point))))
        q2, q3 = in_plane(shoulder, elbow, pitch.point, goals, idle[:, 1:])
        signs = [np.sign(axis.direction @ pitch.direction) for axis in (shoulder, elbow)]
        return [q1, q2, q3, sweep - signs[0] * q2 - signs[1] * q3, q5, q6]


@dataclass(frozen=True)
class Backwards:
    """A chain that is of a family when it is read from its tip, as a leg with a spherical hip is."""

    family: Family

    def values(self, wish: Wish) -> list[Floats]:
        return self.family.values(wish._replace(targets=inverted(wish.targets), near=wish.near[:, ::-1]))[
            ::-1
        ]
