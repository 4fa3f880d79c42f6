"""A user's hand in a running simulation: it drags what a ray meets, and pins cloth."""

import contextlib

import numpy as np
from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.arrays import Floats, lengths, unit
from taichi_phys.interrupts import interrupts_deferred
from taichi_phys.scene.bodies import RigidBody, is_dynamic
from taichi_phys.scene.cloth import Cloth
from taichi_phys.scene.deformable import Deformable
from taichi_phys.scene.goals import Pursuit
from taichi_phys.scene.matter import Matter, Particles
from taichi_phys.scene.objects import SceneItem
from taichi_phys.scene.targets import positions_of
from taichi_phys.scene.unfolding import whole_of
from taichi_phys.simulation import state
from taichi_phys.simulation.holds import (
    BodyHold,
    GoalHold,
    Hold,
    MatterHold,
    SkinHold,
    free_points,
)
from taichi_phys.simulation.picking import NEAR, Pick, Ray, pick
from taichi_phys.simulation.simulation import Simulation

MARKER = 2 * NEAR
"""Radians: how near a ray must pass to a goal's target."""


class Hand:
    def __init__(self, sim: Simulation) -> None:
        self._sim = sim
        self._hold: Hold | None = None
        self._target: Floats = np.zeros(3)
        self._frame = 0
        sim.raycast((0, 0, 0), (0, 0, 1))  # so that the first grab waits for no compiler

    @property
    def held(self) -> SceneItem | None:
        return whole_of(self._hold.item) if self.held_point is not None and self._hold else None

    @property
    def held_point(self) -> Floats | None:
        """Where it now is, which may be short of where it should go."""
        world = self._sim._world
        # After a reset, a restore or a divergence, there is nothing to go on from.
        is_there = self._hold and world.frame >= self._frame and not world.has_diverged
        point = self._hold.point(world) if self._hold and is_there else None
        if point is None:
            self.release()
        return point

    @property
    def pins(self) -> Floats:
        """Those of cloth."""
        world = self._sim._world
        pins = [span.start + each.pins for span, each in world.parts[: len(world.sheets)]]
        return world.point_positions()[np.concatenate([np.zeros(0, int), *pins])]

    @property
    def goal_points(self) -> Floats:
        """The targets that can be dragged."""
        return np.array([positions_of(target) for target in self._targets().values()]).reshape(-1, 3)

    def grab(self, origin: ArrayLike, direction: ArrayLike) -> Floats | None:
        """Take hold of what a ray meets, a goal's target first. Returns the point that is held."""
        ray = _checked_ray("grab", origin, direction)
        self.release()
        if not self._sim._world.has_diverged:
            self._hold, self._frame = self._hold_along(ray), self._sim._world.frame
        if (point := self.held_point) is not None:
            self._target = point.copy()
        return point

    def move(self, point: ArrayLike) -> None:
        """Say where the held point should go."""
        self._target = np.array(checks.checked("move", "point", point, checks.vector))
        if self.held and self._hold:
            self._hold.note_target(self._sim._world, self._target)

    def release(self) -> None:
        """What is let go keeps its velocity."""
        if self._hold:
            self._hold.let_go(self._sim._world)
        self._hold = None

    def toggle_pin(self, origin: ArrayLike, direction: ArrayLike) -> bool:
        """Pin the cloth that is held, and let go; or pin or unpin what a ray meets. Returns if it did."""
        ray, world = _checked_ray("toggle_pin", origin, direction), self._sim._world
        if isinstance(self.held, Cloth) and isinstance(self._hold, SkinHold):
            found: tuple[int, int] | None = self._hold.index, self._hold.lead
        else:
            found = None if world.has_diverged else self._cloth_point_along(ray)
        if found:
            self.release()
            with interrupts_deferred():
                state.repin(world, *found)
        return bool(found)

    def step(self) -> None:
        """One frame."""
        world, hold = self._sim._world, self._hold if self.held else None
        with hold.pulling(world, self._target) if hold else contextlib.nullcontext():
            self._sim.step()
        self._frame = world.frame

    def reset(self) -> None:
        """Go back to the start, with the scene's own pins and targets."""
        self.release()
        self._sim.reset()

    def _targets(self) -> dict[Pursuit, Floats]:
        world = self._sim._world
        goals = [goal for goal in world.robots.aims.goals if isinstance(goal, Pursuit)]
        return {goal: target for goal in goals if (target := self._sim[goal].target) is not None}

    def _hold_along(self, ray: Ray) -> Hold | None:
        world, targets = self._sim._world, self._targets()
        if marked := ray.nearest(self.goal_points, MARKER):
            goal = list(targets)[marked[1]]
            return GoalHold(goal, targets[goal], positions_of(targets[goal]))
        if not (picked := pick(self._sim, ray)):
            return None
        (item, point), view_size = picked, float(lengths(picked.point - ray.origin))
        for goal, target in targets.items():
            if goal._robot.link(goal.link) is item:
                return GoalHold(goal, target, point)
        if isinstance(item, Deformable):
            found = self._free_point_at(picked)
            return SkinHold(world, *found, view_size) if found else None
        if isinstance(item, Matter):
            gaps = lengths(self._sim[item].positions - point) - self._sim[item].radii
            is_pin = isinstance(item, Particles) and gaps.argmin() in np.asarray(item.pins)
            return None if is_pin else MatterHold(world, item, int(gaps.argmin()), view_size)
        if isinstance(item, RigidBody) and is_dynamic(item):
            return BodyHold(world, world.colliders.numbers[item], point, view_size)
        return None

    def _free_point_at(self, picked: Pick) -> tuple[int, int] | None:
        """The index of a set, and of its nearest point that can be moved."""
        world = self._sim._world
        index = next(index for index, each in enumerate(world.sets) if each.item is picked.item)
        free = np.flatnonzero(free_points(world, index))
        gaps = lengths(world.point_positions()[world.parts[index][0]][free] - picked.point)
        return (index, int(free[gaps.argmin()])) if len(free) else None

    def _cloth_point_along(self, ray: Ray) -> tuple[int, int] | None:
        """A pin comes before the points round it, which may be nearer on a fine mesh."""
        world, picked = self._sim._world, pick(self._sim, ray)
        if not picked or not isinstance(picked.item, Cloth):
            return None
        index = [sheet.cloth for sheet in world.sheets].index(picked.item)
        pins, positions = world.sheets[index].pins, world.point_positions()[world.parts[index][0]]
        gaps, free = lengths(positions - picked.point), self._free_point_at(picked)
        reach = max(NEAR * lengths(picked.point - ray.origin), gaps[free[1]] if free else np.inf)
        return (index, int(pins[gaps[pins].argmin()])) if (gaps[pins] <= reach).any() else free


def _checked_ray(owner: str, origin: ArrayLike, direction: ArrayLike) -> Ray:
    start = checks.checked(owner, "origin", origin, checks.vector)
    return Ray(
        np.array(start), unit(np.array(checks.checked(owner, "direction", direction, checks.direction)))
    )
