"""What arms are made of: joints that place a point, and joints about one point that give a rotation."""

import math
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple, Protocol

import numpy as np

from taichi_phys.arrays import Floats, Ints, dots, lengths, unit
from taichi_phys.geometry.poses import rotation_vectors, turned_by
from taichi_phys.kinematics.branches.axis import Axis, aimed, meeting, rejected
from taichi_phys.kinematics.branches.linkage import fitted_angles

NUDGE = 1e-5
"""A straight or folded limb is bent this much, rad, to see which way its elbow points."""
OVERSTRETCH = 0.3
"""An elbow that goes no further than this past straight, rad, does not bend that way."""


class Wish(NamedTuple):
    """A row for each target."""

    targets: Floats
    near: Floats
    """The values of joints that the target leaves free."""
    swivels: Floats
    """How far a limb's elbow is to turn about the line from shoulder to wrist, away from its pole."""
    poles: Floats | None

    def rows(self, index: Ints) -> "Wish":
        poles = None if self.poles is None else self.poles[index]
        return Wish(self.targets[index], self.near[index], self.swivels[index], poles)


@dataclass(frozen=True)
class Joints:
    """Hinges in a row, or one ball."""

    axes: list[Axis]
    is_ball: bool = False

    def backwards(self) -> "Joints":
        """Those that undo these, with the same values in the opposite order."""
        return replace(self, axes=[axis.opposite() for axis in self.axes[::-1]])

    def rotation(self, values: list[Floats]) -> Floats:
        if self.is_ball:
            return turned_by(np.stack(values, axis=-1) @ self._directions())
        return reduce(np.matmul, map(Axis.rotation, self.axes, values))

    def values_for(self, rotations: Floats, idle: Floats) -> list[Floats]:
        """Three hinges have two answers. Where the outer two line up, the first is idle."""
        if self.is_ball:
            return list(np.moveaxis(rotation_vectors(rotations) @ self._directions().T, -1, 0))
        *outer, last = self.axes
        goals, values = rotations @ last.direction, []
        if len(outer) == 2:
            values = aimed(outer[0], outer[1], last.direction, goals, idle)
        elif outer:
            values = [outer[0].angle_between(last.direction, goals)]
        mark = last.across(np.eye(3)[np.abs(last.direction).argmin()])
        marked: Floats = rotations @ mark
        for axis, value in zip(outer, values, strict=True):
            marked = axis.turned(-value, marked)
        return [*values, last.angle_between(mark, marked)]

    def _directions(self) -> Floats:
        return np.array([axis.direction for axis in self.axes])


class Placer(Protocol):
    """The first joints of a chain. The last of them is the elbow."""

    @property
    def axes(self) -> list[Axis]: ...

    def place(self, points: Floats, goals: Floats, wish: Wish) -> list[Floats]:
        """The values of each joint, in every branch, that carry points to their goals."""


@dataclass(frozen=True)
class Hinges:
    """Two parallel hinges, or any three."""

    axes: list[Axis]
    special: str
    """'plane' for two. Of three: 'last parallel', 'first parallel', 'first meet' or 'skew'."""

    def place(self, points: Floats, goals: Floats, wish: Wish) -> list[Floats]:
        if self.special == "plane":
            return in_plane(self.axes[0], self.axes[1], points, goals, wish.near)
        (first, second, third), idle = self.axes, wish.near
        if self.special == "last parallel":
            base = turns_into_plane(first, second.direction, points, goals, idle[:, 0])
            return [base, *in_plane(second, third, points, first.carried(-base, goals), idle[:, 1:])]
        if self.special == "first parallel":
            heights = (goals - third.point) @ first.direction
            elbow = third.turns_to_height(points - third.point, first.direction, heights, idle[:, 2])
            return [*in_plane(first, second, third.carried(elbow, points), goals, idle), elbow]
        if self.special == "first meet":
            centre, _ = meeting([first, second])
            elbow = third.turns_to_distance(points, centre, lengths(goals - centre), idle[:, 2])
            return [*aimed(first, second, third.carried(elbow, points) - centre, goals - centre, idle), elbow]
        return self._place_skew(np.broadcast_to(points, goals.shape), goals, idle)

    def _place_skew(self, points: Floats, goals: Floats, idle: Floats) -> list[Floats]:
        """Pieper's quartic. The first joint changes neither a point's height along it nor its distance.

        Those two say where the second must put the point, for any angle of the third. That has to be as far
        from the second's axis as the point is, which is an equation in sines of up to twice the angle.
        """
        first, second, third = self.axes
        offset, goal = second.point - first.point, goals - first.point
        duals = np.linalg.inv([first.direction, offset, second.direction]).T

        def arms(elbows: Floats) -> tuple[Floats, Floats]:
            """From the second joint to the point, before it turns and after."""
            before = third.carried(elbows, points) - second.point
            along_offset = (dots(goal, goal) - offset @ offset - dots(before, before)) / 2
            parts = (goal - offset) @ first.direction, along_offset, before @ second.direction
            return before, np.stack(np.broadcast_arrays(*parts), axis=-1) @ duals

        before, after = arms(np.arange(5)[:, None] * math.tau / 5)
        elbow = _zeros_of_waves(dots(after, after) - dots(before, before))
        before, after = arms(elbow)
        shoulder = second.turn_onto(before, after, idle[:, 1])
        base = first.turn_onto(offset + second.turned(shoulder, before), goal, idle[:, 0])
        return [base, shoulder, elbow]


@dataclass(frozen=True)
class Limb:
    """A shoulder that turns every way, and a hinge. The elbow is left free to swivel."""

    shoulder: Joints
    centre: Floats
    elbow: Axis
    elbow_limits: Floats

    @property
    def axes(self) -> list[Axis]:
        return [*self.shoulder.axes, self.elbow]

    def place(self, points: Floats, goals: Floats, wish: Wish) -> list[Floats]:
        reach, idle = goals - self.centre, wish.near[:, 3]
        elbow = self.elbow.turns_to_distance(points, self.centre, lengths(reach), idle)
        elbow = fitted_angles(elbow, idle, self.elbow_limits)
        own = self._frames(points, elbow)
        was = self.shoulder.rotation(list(wish.near[:, :3].T)) @ own
        along = np.where(lengths(reach)[:, None] > self.elbow.blur, unit(reach), was[..., 0])
        # Without a pole, the limb takes the shortest turn from where it was.
        side = was[..., 1]
        halfway = unit(was[..., 0] + along)
        side = np.where(dots(halfway, along)[..., None] > NUDGE, 2 * rejected(side, halfway) - side, side)
        if wish.poles is not None:
            to_pole = rejected(wish.poles - self.centre, along)
            side = np.where(lengths(to_pole)[..., None] > self.elbow.blur, to_pole, side)
        turns = turned_by(wish.swivels[:, None] * along) @ _frames_of(along, side) @ own.swapaxes(-1, -2)
        return [*self.shoulder.values_for(turns, wish.near), elbow]

    def _frames(self, points: Floats, angles: Floats) -> Floats:
        """With the shoulder at zero: the first column towards the wrist, the second towards the elbow."""
        axis, centre = self.elbow, self.centre
        straight = axis.angle_between(points - axis.point, axis.point - centre)
        bends = (angles - straight + math.pi) % math.tau - math.pi
        sizes = np.abs(bends).clip(NUDGE, math.pi - NUDGE)
        ways = np.array([[-1], [1]]) * np.ones_like(bends)
        trial = straight + OVERSTRETCH * ways
        is_open = np.cos(fitted_angles(trial, trial, self.elbow_limits) - trial) > math.cos(NUDGE)
        ways = np.where(sizes == np.abs(bends), np.sign(bends), np.where(is_open, ways, -ways))
        arm, bent = (axis.carried(each, points) - centre for each in (angles, straight + ways * sizes))
        along = unit(np.where(lengths(arm)[..., None] > axis.blur, arm, bent))
        return _frames_of(along, rejected(axis.point - centre, unit(bent)))


def in_plane(first: Axis, second: Axis, points: Floats, goals: Floats, idle: Floats) -> list[Floats]:
    """Two parallel hinges, with the elbow bent each way. They cannot change a point's height along them."""
    centres = first.foot_of(points)
    elbow = second.turns_to_distance(points, centres, lengths(first.across(goals - first.point)), idle[:, 1])
    return [first.turn_to_point(second.carried(elbow, points), goals, idle[:, 0]), elbow]


def turns_into_plane(base: Axis, normal: Floats, points: Floats, goals: Floats, idle: Floats) -> Floats:
    """The two that take the plane through each point, square to `normal`, through its goal."""
    return base.opposite().turns_to_height(goals - base.point, normal, (points - base.point) @ normal, idle)


def _frames_of(along: Floats, side: Floats) -> Floats:
    side = unit(rejected(side, along))
    return np.stack([along, side, np.cross(along, side)], axis=-1)


def _zeros_of_waves(samples: Floats) -> Floats:
    """The four zeros of each column, which is five even samples of sines of an angle and of twice it.

    They are roots of a quartic on the unit circle. A root that lies off it gives a near miss.
    """
    waves = np.fft.fft(samples, axis=0)[[2, 1, 0, -1, -2]].T
    floor = 1e-12 * np.abs(waves).max(axis=1, keepdims=True) + 1e-100
    companions = np.tile(np.eye(4, k=-1, dtype=complex), (len(waves), 1, 1))
    companions[:, 0] = -waves[:, 1:] / np.where(np.abs(waves[:, :1]) > floor, waves[:, :1], floor)
    return np.sort(np.angle(np.linalg.eigvals(companions))).T
