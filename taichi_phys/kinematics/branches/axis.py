"""A joint's axis as a line, and the turns about it that meet one condition (Paden and Kahan's subproblems).

Each gives the nearest turn where there is no exact one, and `idle` where every turn is as good as another.
Those with two answers put them on a new first axis, which broadcasts against earlier answers.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from taichi_phys.arrays import Floats, dots, lengths
from taichi_phys.geometry.poses import crossing

TOUCH = 1e-11
"""Two answers are one if the target is this near the edge of reach, m. Rounding would part them by 1e-5."""


@dataclass(frozen=True, eq=False)
class Axis:
    """In the root's frame, with every joint at zero."""

    direction: Floats
    point: Floats
    blur: float = 0.0
    """A point this near the line is on it, and leaves the joint idle."""

    def opposite(self) -> "Axis":
        return replace(self, direction=-self.direction)

    def across(self, vectors: Floats) -> Floats:
        return vectors @ self._flattening

    def distance_to(self, point: Floats) -> float:
        return float(lengths(self.across(point - self.point)))

    def foot_of(self, point: Floats) -> Floats:
        return point - self.across(point - self.point)

    def sine_to(self, other: "Axis") -> float:
        return float(lengths(self.across(other.direction)))

    def tilt_of(self, vectors: Floats) -> Floats:
        return np.arctan2(lengths(self.across(vectors)), vectors @ self.direction)

    def rotation(self, angles: Floats) -> Floats:
        angles = angles[..., None, None]
        return np.eye(3) + np.sin(angles) * self._crossing + (np.cos(angles) - 1) * self._flattening

    def turned(self, angles: Floats, vectors: Floats) -> Floats:
        sideways, angles = self._quarter_turned(vectors), angles[..., None]
        return vectors + np.sin(angles) * sideways + (np.cos(angles) - 1) * self.across(vectors)

    def carried(self, angles: Floats, points: Floats) -> Floats:
        return self.point + self.turned(angles, points - self.point)

    def turn_onto(self, vectors: Floats, goals: Floats, idle: Floats) -> Floats:
        """The turn that lines each vector up with its goal."""
        radii = np.minimum(lengths(self.across(vectors)), lengths(self.across(goals)))
        return np.where(radii > self.blur, self.angle_between(vectors, goals), idle)

    def turn_to_point(self, points: Floats, goals: Floats, idle: Floats) -> Floats:
        return self.turn_onto(points - self.point, goals - self.point, idle)

    def turns_to_distance(self, points: Floats, centre: Floats, distances: Floats, idle: Floats) -> Floats:
        """The two that put each point at a distance from `centre`."""
        radius, other = (lengths(self.across(each - self.point)) for each in (points, centre))
        rise = (points - centre) @ self.direction
        least, most = np.hypot(rise, radius - other), np.hypot(rise, radius + other)
        # The law of cosines in half angles, which keeps its digits at both ends.
        spread = _twice_arctan(
            _beyond_touch(distances - least) * (distances + least),
            _beyond_touch(most - distances) * (most + distances),
        )
        nearest = self.angle_between(points - self.point, centre - self.point)
        return np.where(np.minimum(radius, other) > self.blur, _either_side(nearest, spread), idle)

    def turns_to_height(self, vectors: Floats, up: Floats, heights: Floats, idle: Floats) -> Floats:
        """The two that give each vector a height along the unit vector `up`."""
        swing = lengths(self.across(vectors)) * lengths(self.across(up))
        wanted = heights - (vectors @ self.direction) * (up @ self.direction)
        spread = _twice_arctan(_beyond_touch(swing - wanted), _beyond_touch(swing + wanted))
        return np.where(swing > self.blur, _either_side(self.angle_between(vectors, up), spread), idle)

    def turns_to_angle(self, vectors: Floats, other: Floats, angles: Floats, idle: Floats) -> Floats:
        """The two that put each vector at an angle to `other`: a spherical triangle, from its sides."""
        a, b = self.tilt_of(vectors), self.tilt_of(other)
        half = (a + b + angles) / 2
        spread = _twice_arctan(np.sin(half - a) * np.sin(half - b), np.sin(half) * np.sin(half - angles))
        turns = _either_side(self.angle_between(vectors, other), spread)
        return np.where(lengths(self.across(vectors)) > self.blur, turns, idle)

    def angle_between(self, vectors: Floats, goals: Floats) -> Floats:
        """As seen along the axis."""
        goals = self.across(goals)
        return np.arctan2(dots(self._quarter_turned(vectors), goals), dots(self.across(vectors), goals))

    def _quarter_turned(self, vectors: Floats) -> Floats:
        return vectors @ self._crossing.T

    @cached_property
    def _crossing(self) -> Floats:
        return crossing(self.direction)

    @cached_property
    def _flattening(self) -> Floats:
        return np.eye(3) - np.outer(self.direction, self.direction)


def aimed(first: Axis, second: Axis, vectors: Floats, goals: Floats, idle: Floats) -> list[Floats]:
    """The two pairs of turns that point each vector along its goal. `idle` has a column for each axis."""
    inner = second.turns_to_angle(vectors, first.direction, first.tilt_of(goals), idle[:, 1])
    return [first.turn_onto(second.turned(inner, vectors), goals, idle[:, 0]), inner]


def meeting(axes: list[Axis]) -> tuple[Floats, float]:
    """The point nearest to some lines, and the width of the gap that they leave round it."""
    flat = [axis.across(np.eye(3)) for axis in axes]
    origin = axes[0].point
    pull = sum(plane @ (axis.point - origin) for plane, axis in zip(flat, axes, strict=True))
    point = origin + np.linalg.lstsq(sum(flat), pull, rcond=1e-9)[0]
    return point, 2 * max(axis.distance_to(point) for axis in axes)


def rejected(vectors: Floats, directions: Floats) -> Floats:
    """Without their parts along unit directions."""
    return vectors - dots(vectors, directions)[..., None] * directions


def _beyond_touch(gaps: Floats) -> Floats:
    return np.where(gaps > TOUCH, gaps, 0)


def _twice_arctan(sine_squared: Floats, cosine_squared: Floats) -> Floats:
    return 2 * np.arctan2(np.sqrt(np.maximum(sine_squared, 0)), np.sqrt(np.maximum(cosine_squared, 0)))


def _either_side(middle: Floats, spread: Floats) -> Floats:
    return np.stack([middle + spread, middle - spread])
