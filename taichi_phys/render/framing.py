"""A camera that frames the action.

It starts on where the action is likely to go, so that it seldom has to move. Whatever leaves that box
widens it, and the box is dragged along by anything that goes far.
"""

import itertools
import math

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Floats, unit
from taichi_phys.render.drawlist import Model, Snapshot
from taichi_phys.render.view import Floor, View, axes_along
from taichi_phys.scene.scene import Camera
from taichi_phys.simulation.world import World

DIRECTION = unit(np.array([-0.55, 1.0, -0.42]))
MARGIN = 1.06
CONTEXT = 0.6
"""Scenery is framed as far as this many sizes of the action away from it."""

LEASH = 5.0
"""The box reaches at most this many sizes of the action from where the action is."""


class Framing:
    def __init__(self, world: World, model: Model, aspect: float) -> None:
        self._world, self._model, self._aspect = world, model, aspect
        self._drawn = world.masses > 0
        start = Snapshot.of(world)
        action = _box([*self._action(start), *self._expected(start)])
        self._size = float(np.ptp(_box(self._action(start)), axis=0).max()) or 1.0
        scenery = [self._corners(start, index) for index in model.skins]
        self._box = _box([action, *(_within(part, action, CONTEXT * self._size) for part in scenery)])

        falls_for_ever = world.gravity[2] < 0 and any(not len(sheet.pins) for sheet in world.sheets)
        lowest = min([self._box[0, 2], *(part[:, 2].min() for part in scenery)])
        self._floor: float | None = None
        if model.ground:
            self._floor = model.ground.height
        elif not falls_for_ever:  # a backdrop, which nothing touches
            self._floor = min(0.0, lowest) if 0 <= lowest < LEASH * self._size else lowest - 0.1 * self._size
        if self._floor is not None and self._box[0, 2] - self._floor < LEASH * self._size:
            self._box[0, 2] = min(self._floor, self._box[1, 2])
        self._square = _round_number(self._size / 4)

    def view(self, snapshot: Snapshot) -> View:
        action = _box(self._action(snapshot))
        self._box = _within(_box([self._box, action]), action, LEASH * self._size)
        if self._floor is not None and not self._model.ground:
            self._floor = min(self._floor, action[0, 2])
        floor = None if self._floor is None else Floor(self._floor, self._model.floor_color, self._square)
        camera = self._world.scene.camera or self._fitted()
        return View(np.asarray(camera.position, float), np.asarray(camera.look_at, float), camera.fov, floor)

    def _action(self, snapshot: Snapshot) -> list[Floats]:
        """What moves; or, if nothing does, what there is."""
        moving = self._world.colliders.kinematic
        parts = [self._corners(snapshot, index) for index in moving or ([] if self._world.sheets else self._model.skins)]
        if self._world.sheets:
            parts.append(snapshot.points[self._drawn])
        return parts or [np.array([[-0.5, -0.5, 0], [0.5, 0.5, 0.5]]) + (0, 0, getattr(self._model.ground, "height", 0))]

    def _expected(self, start: Snapshot) -> list[Floats]:
        """Where the cloth will hang or land, and how far it swings past."""
        world, down, parts = self._world, unit(self._world.gravity), []
        for span, sheet in zip(world.spans, world.sheets, strict=True):
            points = start.points[span]
            if len(sheet.pins):
                pins, points = points[sheet.pins], points[sheet.masses > 0]
                distance, nearest = KDTree(pins).query(points)
                parts += [pins[nearest] + distance[:, None] * down]
                parts += [points - 2 * np.cross(down, np.cross(points - pins[nearest], down))] * bool(down.any())
        return parts

    def _corners(self, snapshot: Snapshot, index: int) -> Floats:
        rotation = Rotation.from_quat(snapshot.poses.orientations[index])
        return _box([rotation.apply(self._model.skins[index].vertices) + snapshot.poses.positions[index]])

    def _fitted(self) -> Camera:
        """Back away from the box's centre until all its corners are in view."""
        centre = self._box.mean(axis=0)
        corners = np.array(list(itertools.product(*self._box.T))) - centre
        right, up, forward = axes_along(DIRECTION) @ corners.T
        slope = math.tan(Camera.fov / 2) / MARGIN
        distance = (np.maximum(np.abs(right) / self._aspect, np.abs(up)) / slope - forward).max()
        return Camera(centre - max(distance, self._size) * DIRECTION, centre)


def _box(parts: list[Floats]) -> Floats:
    """The lowest and the highest corner."""
    points = np.concatenate(parts)
    return np.array([points.min(axis=0), points.max(axis=0)])


def _within(box: Floats, centre: Floats, reach: float) -> Floats:
    clipped: Floats = box.clip(centre[0] - reach, centre[1] + reach)
    return clipped


def _round_number(value: float) -> float:
    """The nearest of 0.1, 0.25, 0.5, 1, 2.5 and so on."""
    decade = 10.0 ** math.floor(math.log10(value))
    return min((step * decade for step in (1, 2.5, 5, 10)), key=lambda step: abs(math.log(step / value)))
