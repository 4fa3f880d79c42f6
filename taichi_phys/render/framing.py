"""A camera that frames the action.

It starts on where the action is likely to go, so that it seldom has to move. Each side of the picture is
a plane: whatever crosses one pushes it out, and whatever goes far drags the opposite one along.
"""

import math

import numpy as np

from taichi_phys.arrays import Floats, unit
from taichi_phys.render.body_bounds import BodyBounds
from taichi_phys.render.clouds import core_rows
from taichi_phys.render.drawlist import Model, Snapshot
from taichi_phys.render.prospects import Prospects
from taichi_phys.render.view import NIGHT, SKY, Floor, View, axes_along
from taichi_phys.scene.bodies import is_dynamic
from taichi_phys.scene.emitter import Emitter
from taichi_phys.scene.forces import Attractor, MutualGravity
from taichi_phys.scene.matter import Particles
from taichi_phys.scene.scene import Camera
from taichi_phys.simulation.world import World

AXES = axes_along(np.array([-0.55, 1.0, -0.42]))
SPACE_AXES = axes_along(np.array([-0.3, 1.0, -1.1]))
"""From higher up, since orbits tend to be level."""

MARGIN = 1.15

CONTEXT = 0.6
"""Scenery is framed as far as this many sizes of the action away from it."""

VESSEL = 3.0
"""The same for grains and fluid, which run as far as what holds them lets them."""

FEWEST_RADII = 16
"""The action is at least this many radii of a particle in size."""

DARKEST_STAR = 0.3
"""A colour whose strongest part is below this would not show at night."""

LEASH = 6.0
"""The picture reaches at most this many sizes of the action from where the action is."""

EASING, PARTICLES_LAG, SPLASH_LAG = 0.4, 0.04, 0.25
"""Particles push the sides out by fits and starts, so the picture follows over this many seconds. It lags
by at most so many sizes of the action: for point masses and bodies, and for grains and fluid."""

LOST = 0.05
"""A loose body that has fallen this many sizes of the action below all the scenery is let go."""

EMPTY_STAGE = np.array([(-0.5, -0.5, 0), (0.5, 0.5, 0.5)])

FOCUS = 1.5
"""A chosen camera's target is kept within this factor of the action's distance."""


class Framing:
    def __init__(self, world: World, model: Model, aspect: float, ignores_camera: bool = False) -> None:
        self._world, self._model = world, model
        self._slopes = math.tan(Camera.fov / 2) / MARGIN * np.array([aspect, 1])
        self._is_in_space = _is_in_space(world, model)
        self._axes = axes = SPACE_AXES if self._is_in_space else AXES
        self._sides = (
            np.array([[axes[0], -axes[0]], [axes[1], -axes[1]]]) - self._slopes[:, None, None] * axes[2]
        )
        """The outward normals of the right and left sides, and of the top and bottom."""

        start = Snapshot.of(world)
        solids, bodies = world.colliders.solids, model.bodies
        fixtures = bodies.carried([i for i in bodies.vertices if not is_dynamic(solids[i])]).points(
            start.poses
        )
        self._bottom = float(fixtures[:, 2].min()) if len(fixtures) else None
        """Of the static and kinematic bodies."""
        self._driven = bodies.carried(sorted(set(world.colliders.kinematic) & set(bodies.shown)))
        self._bounds = bounds = BodyBounds(world.colliders, bodies)
        self._prospects = Prospects(world, start, bounds)
        self._lost_below = -math.inf
        self._latest = fixtures if len(fixtures) else EMPTY_STAGE + (0, 0, getattr(model.ground, "height", 0))
        action = self._action(start)
        journeys = self._journeys()
        largest = max((cloud.radii.max(initial=0) for cloud in start.clouds), default=0)
        self._size = float(
            max(np.ptp(np.concatenate([action, *journeys]), axis=0).max(), FEWEST_RADII * largest)
        )
        self._size = self._size or 1.0
        expected = np.concatenate([action, *journeys, *self._above_ground(self._prospects.swings())])
        scenery = np.concatenate([expected, fixtures])
        if self._bottom is not None and not model.ground:
            self._lost_below = scenery[:, 2].min() - LOST * self._size
        self._floor = self._floor_height(lowest=scenery[:, 2].min())
        low, high = expected.min(axis=0), expected.max(axis=0)
        framed = [scenery.clip(low - CONTEXT * self._size, high + CONTEXT * self._size)]
        splashes = not all(isinstance(cloud.matter, Particles) for cloud in start.clouds)
        is_fitful = bool(start.clouds) or len(bounds.solids) > 0
        self._lag = self._size * (SPLASH_LAG if splashes else PARTICLES_LAG * is_fitful)
        if splashes:
            reach = VESSEL * self._size * np.array([1, 1, 0])
            framed.append(scenery.clip(low - reach, high + reach))
        if self._floor is not None and 0 < low[2] - self._floor < LEASH * self._size:
            landing = action if self._prospects.something_falls else (low + high)[None] / 2
            framed.append(np.column_stack([landing[:, :2], np.full(len(landing), self._floor)]))
        self._reach = self._shown = self._reach_of(np.concatenate(framed))
        self._time = start.time
        camera = None if ignores_camera else world.scene.camera
        self._chosen = camera and self._focused(camera, action.mean(axis=0))
        colors = [cloud.matter.color for cloud in start.clouds]
        is_dark = any(isinstance(color, tuple) and max(color) < DARKEST_STAR for color in colors)
        self._sky = NIGHT if self._is_in_space and not is_dark else SKY

    def view(self, snapshot: Snapshot) -> View:
        action = self._action(snapshot)
        reach = self._reach_of(action)
        self._reach = self._reach.clip(reach, reach + LEASH * self._size)
        behind = (self._shown - self._reach) * math.exp(-abs(snapshot.time - self._time) / EASING)
        self._shown, self._time = self._reach + behind.clip(-self._lag, self._lag), snapshot.time
        floor = None
        if self._floor is not None:
            if not self._model.ground:
                self._floor = min(self._floor, action[:, 2].min())
            floor = Floor(self._floor, self._model.floor_color, _round_number(self._size / 4))
        camera = self._chosen or self._fitted(action.mean(axis=0))
        return View(
            np.asarray(camera.position, float),
            np.asarray(camera.look_at, float),
            camera.fov,
            floor,
            self._sky,
        )

    def _floor_height(self, lowest: float) -> float | None:
        """Without a Ground, the floor is a backdrop, and is left out if something would fall through it."""
        if self._model.ground:
            return self._model.ground.height
        if self._prospects.something_falls or self._is_in_space:
            return None
        return 0.0 if 0 <= lowest < LEASH * self._size else lowest - 0.1 * self._size

    def _action(self, snapshot: Snapshot) -> Floats:
        """The points of what moves. If there are none, the last that there were; at first, the scenery."""
        poses = snapshot.poses
        has_mass = np.concatenate([np.zeros(0), *(each.masses for _, each in snapshot.parts)]) > 0
        parts = [snapshot.points[has_mass], *self._matter(snapshot), self._driven.points(poses)]
        is_held = self._prospects.is_held & (not snapshot.broken_joints)
        parts.append(self._bounds.points(poses, self._lost_below, is_held))
        if len(points := np.concatenate(parts)):
            self._latest = points
        return self._latest

    def _matter(self, snapshot: Snapshot) -> list[Floats]:
        """The nozzles, and the bounds of some of the particles, without strays."""
        parts = [
            np.array([item.position], float) for item in self._world.objects if isinstance(item, Emitter)
        ]
        for cloud in snapshot.clouds:
            if len(rows := core_rows(cloud.positions)):
                offsets = cloud.radii[rows, None] * self._axes[:2, None]
                parts += [*(cloud.positions[rows] + offsets), *(cloud.positions[rows] - offsets)]
        return parts

    def _journeys(self) -> list[Floats]:
        """Where things will fly, fall, orbit and spread to."""
        ground = self._model.ground
        parts = self._prospects.journeys(ground.height if ground else self._bottom)
        if ground and self._bottom is None:
            parts += self._prospects.runs(ground.height)
        return self._above_ground(parts)

    def _above_ground(self, parts: list[Floats]) -> list[Floats]:
        ground = self._model.ground
        return [np.maximum(part, (-np.inf, -np.inf, ground.height)) for part in parts] if ground else parts

    def _reach_of(self, points: Floats) -> Floats:
        reach: Floats = np.einsum("abx,px->abp", self._sides, points).max(axis=2)
        return reach

    def _focused(self, camera: Camera, centre: Floats) -> Camera:
        """The same view, with its target slid to near the action: haze, shadows and clipping go by it."""
        eye = np.asarray(camera.position, float)
        sight = np.asarray(camera.look_at, float) - eye
        distance = max(float(np.linalg.norm(centre - eye)), self._size)
        reach = np.clip(np.linalg.norm(sight), distance / FOCUS, distance * FOCUS)
        return Camera(eye, eye + reach * unit(sight), camera.fov)

    def _fitted(self, centre: Floats) -> Camera:
        """The nearest eye that has all four planes inside its view."""
        across = (self._shown[:, 0] - self._shown[:, 1]) / 2
        depth = min(*(-self._shown.mean(axis=1) / self._slopes), centre @ self._axes[2] - self._size)
        return Camera(
            np.append(across, depth) @ self._axes, np.append(across, centre @ self._axes[2]) @ self._axes
        )


def _is_in_space(world: World, model: Model) -> bool:
    """Whether it is a scene of orbits, which has no floor and a dark sky."""
    orbits = any(isinstance(item, Attractor | MutualGravity) for item in world.objects)
    return orbits and not (world.gravity.any() or model.ground or world.sets)


def _round_number(value: float) -> float:
    """The nearest of 0.1, 0.25, 0.5, 1, 2.5 and so on."""
    decade = 10.0 ** math.floor(math.log10(value))
    return min((step * decade for step in (1, 2.5, 5, 10)), key=lambda step: abs(math.log(step / value)))
