"""Where a picture is taken from, how it is lit, and what lies behind it."""

import math
from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Floats, dots, unit

UP = np.array([0.0, 0.0, 1.0])
LIGHT = -0.85, 0.3, 0.9
"""Towards the sun: to the camera's right, towards the camera, and up."""

SKY, NIGHT = (0.93, 0.94, 0.96), (0.035, 0.04, 0.075)
"""Backgrounds. The floor fades into the first."""

NEAR = 0.01
"""Nothing is drawn closer than this share of the distance to the target."""

HAZE = 1.3, 4.0
"""The floor fades out between these distances from the target, in distances from the eye to the target."""


class Floor(NamedTuple):
    height: float
    color: Floats
    square: float
    """The side of one square of its pattern, m."""


class View(NamedTuple):
    """Renderers work with the target as their origin, so that f32 serves anywhere in the world."""

    eye: Floats
    target: Floats
    fov: float
    floor: Floor | None
    sky: tuple[float, float, float] = SKY

    @property
    def distance(self) -> float:
        return float(np.linalg.norm(self.target - self.eye))

    @property
    def axes(self) -> Floats:
        return axes_along(self.target - self.eye)

    @property
    def light(self) -> Floats:
        right = self.axes[0]
        return unit(np.array(LIGHT) @ np.array([right, np.cross(right, UP), UP]))

    @property
    def pattern_origin(self) -> Floats:
        """A corner of the floor's pattern near the target, relative to it."""
        assert self.floor is not None
        return np.append(-self.target[:2] % (2 * self.floor.square), self.floor.height - self.target[2])

    def pixel_sizes(self, offsets: Floats, height: int) -> Floats:
        """What a pixel spans at each of these places from the target, in a picture so many pixels high."""
        depths = dots(offsets, self.axes[2].astype(offsets.dtype)) + self.distance
        return np.maximum(depths, 0) * (math.tan(self.fov / 2) / (height / 2))


def axes_along(direction: Floats) -> Floats:
    """Rows of right, up and forward. Looking straight up or down, X is to the right."""
    forward = unit(direction)
    right = unit(np.cross(forward, UP)) if np.hypot(*forward[:2]) > 1e-9 else np.array([1.0, 0.0, 0.0])
    return np.array([right, np.cross(right, forward), forward])
