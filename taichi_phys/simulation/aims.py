"""Where each goal of a running scene wants its link."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from taichi_phys import checks
from taichi_phys.arrays import Array, Floats, unit
from taichi_phys.collision.colliders import Poses
from taichi_phys.errors import SceneError
from taichi_phys.kinematics.gait import Gait
from taichi_phys.scene.bodies import RigidBody, layers
from taichi_phys.scene.goals import Goal, Plant, Pursuit
from taichi_phys.simulation.ray_checks import checked_rays

if TYPE_CHECKING:
    from taichi_phys.simulation.raycast import RayCaster
    from taichi_phys.simulation.world import World

AS_DESCRIBED, OFF, POINT, POSE = range(4)
"""What the user has assigned to a goal."""


class Aims:
    def __init__(self, world: "World") -> None:
        self._world = world
        self._caster: RayCaster | None = None
        self.goals = [item for item in world.objects if isinstance(item, Goal)]
        self.assigned: dict[Goal, Floats | None] = {}
        self._up = -unit(world.gravity) if world.gravity.any() else np.array([0, 0, 1.0])
        self.gaits = {
            goal: Gait(goal, self._up, partial(self._sound, goal))
            for goal in self.goals
            if isinstance(goal, Plant)
        }

    def target(self, goal: Goal, time: float, poses: Poses) -> Floats | None:
        """In the world, where the solids have these poses. None while the goal is off."""
        if goal in self.assigned:
            return self.assigned[goal]
        if isinstance(goal, Plant):
            return self.gaits[goal].target(time)
        assert isinstance(goal, Pursuit)
        if isinstance(goal.target, RigidBody):
            return poses.positions[self._world.colliders.numbers[goal.target]]
        return goal._target_at(time)

    def reset(self) -> None:
        self.assigned = {}

    def close(self) -> None:
        if self._caster:
            self._caster.close()

    def forget_ground(self) -> None:
        for gait in self.gaits.values():
            gait.forget()

    def read(self) -> dict[str, Array]:
        kinds, targets = np.full(len(self.goals), AS_DESCRIBED), np.zeros((len(self.goals), 4, 4))
        for index, goal in enumerate(self.goals):
            if (target := self.assigned.get(goal)) is None:
                kinds[index] = OFF if goal in self.assigned else AS_DESCRIBED
            elif target.ndim == 1:
                kinds[index], targets[index, :3, 3] = POINT, target
            else:
                kinds[index], targets[index] = POSE, target
        return {"goals.kinds": kinds.astype(np.int32), "goals.targets": targets} if self.goals else {}

    def write(self, state: Mapping[str, Array]) -> None:
        stored = zip(self.goals, state.get("goals.kinds", ()), state.get("goals.targets", ()), strict=False)
        self.assigned = {
            goal: {POINT: target[:3, 3], POSE: target}.get(int(kind))
            for goal, kind, target in stored
            if kind != AS_DESCRIBED
        }
        self.forget_ground()

    def _sound(self, goal: Goal, points: Floats, reach: float) -> tuple[Floats, Floats]:
        """Of grounds and static bodies: see `gait.Sounding`. A point over a hole gets the others' mean."""
        # Imported here, so that a scene with no feet starts no later for them.
        from taichi_phys.simulation.raycast import RayCaster

        self._caster = self._caster or RayCaster(self._world, only_solids=True)
        moving = self._world.solid_objects[self._world.colliders.moving].tolist()
        rays = checked_rays(points + reach * self._up, -self._up, 2 * reach)
        hits = self._caster.cast(rays, layers(goal._robot.ignores), moving)
        if not hits.hit.any():
            raise SceneError(
                f"{checks.label(goal)}: there is nothing for {goal.link!r} to stand on within {reach:.2g} m "
                f"of {checks.shown(points[0].round(3))}. Put a Ground or a static body there."
            )
        heights = reach - hits.distances
        return np.where(hits.hit, heights, heights[hits.hit].mean()), np.where(
            hits.hit[:, None], hits.normals, self._up
        )
