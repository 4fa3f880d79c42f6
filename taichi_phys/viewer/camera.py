"""A camera that follows the action until the user takes it over, and the way from pixels to the world."""

import math
from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Floats, unit
from taichi_phys.render.view import View

STEEPEST = math.radians(89)
"""Z stays up, so the camera stops short of the poles."""

TURN = math.pi
"""Radians for a drag as long as the picture is high."""

ZOOM_RANGE = 1e3
"""How much nearer or farther than the automatic view the camera may go."""


class Lens(NamedTuple):
    """A view on a picture. Pixels count from its top left corner."""

    view: View
    size: tuple[int, int]

    def ray(self, pixel: Floats) -> tuple[Floats, Floats]:
        """Its origin and its direction."""
        return self.view.eye, unit(self._sight(pixel))

    def point_at(self, pixel: Floats, depth: float) -> Floats:
        return self.view.eye + depth * self._sight(pixel)

    def depth_of(self, point: Floats) -> float:
        return float((point - self.view.eye) @ self.view.axes[2])

    def pixels_of(self, points: Floats) -> Floats:
        """Of those in front of the eye."""
        seen = (points - self.view.eye) @ self.view.axes.T
        seen = seen[seen[:, 2] > 0]
        return np.divide(self.size, 2) + seen[:, :2] / seen[:, 2:] * (self._focal, -self._focal)

    @property
    def _focal(self) -> float:
        return self.size[1] / 2 / math.tan(self.view.fov / 2)

    def _sight(self, pixel: Floats) -> Floats:
        right, down = (pixel - np.divide(self.size, 2)) / self._focal
        return np.array([right, -down, 1]) @ self.view.axes


class OrbitCamera:
    """Drags are to the right and down, in heights of the picture."""

    def __init__(self) -> None:
        self.automatic = View(np.array([1.0, -2, 1]), np.zeros(3), math.radians(35), None)
        """What frames the scene. Its floor and sky serve the user's view too."""
        self._chosen: View | None = None

    @property
    def view(self) -> View:
        if not self._chosen:
            return self.automatic
        return self._chosen._replace(floor=self.automatic.floor, sky=self.automatic.sky)

    @property
    def is_following(self) -> bool:
        return self._chosen is None

    def follow(self) -> None:
        self._chosen = None

    def stay(self) -> None:
        self._chosen = self.view

    def orbit(self, right: float, down: float) -> None:
        view = self.view
        across, _, forward = view.axes
        yaw = math.atan2(-across[0], across[1]) - TURN * right
        pitch = np.clip(math.asin(np.clip(-forward[2], -1, 1)) + TURN * down, -STEEPEST, STEEPEST)
        outward = np.array(
            [math.cos(yaw) * math.cos(pitch), math.sin(yaw) * math.cos(pitch), math.sin(pitch)]
        )
        self._chosen = view._replace(eye=view.target + view.distance * outward)

    def pan(self, right: float, down: float) -> None:
        """What is as far away as the target stays under the cursor."""
        view = self.view
        shift = np.array([-right, down]) @ view.axes[:2] * 2 * view.distance * math.tan(view.fov / 2)
        self._chosen = view._replace(eye=view.eye + shift, target=view.target + shift)

    def zoom(self, factor: float) -> None:
        """Things look this much larger."""
        view, usual = self.view, self.automatic.distance
        distance = np.clip(view.distance / factor, usual / ZOOM_RANGE, usual * ZOOM_RANGE)
        self._chosen = view._replace(eye=view.target - distance * view.axes[2])
