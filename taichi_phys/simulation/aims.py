"""Where each goal of a running scene wants its link."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from taichi_phys import checks
from taichi_phys.arrays import Array, Floats, upward
from taichi_phys.collision.colliders import Poses
from taichi_phys.errors import SceneError
from taichi_phys.geometry.poses import pose_of
from taichi_phys.kinematics.gait import Gait
from taichi_phys.scene.bodies import RigidBody, layers
from taichi_phys.scene.goals import Goal, Plant, Pursuit
from taichi_phys.scene.robot import Robot
from taichi_phys.simulation.ray_checks import checked_rays

if TYPE_CHECKING:
    from taichi_phys.simulation.raycast import RayCaster
    from taichi_phys.simulation.world import World

AS_DESCRIBED, OFF, POINT, POSE = range(4)
"""What the user has assigned to a goal."""

THINNEST_ROOF = 1e-3
"""m. A surface that is met at one height from above and from below is the ground's."""


class Aims:
    def __init__(self, world: "World") -> None:
        self._world = world
        self._caster: RayCaster | None = None
        self.goals = [item for item in world.objects if isinstance(item, Goal)]
        self.assigned: dict[Goal, Floats | None] = {}
        self._up = upward(world.gravity)
        self.gaits = {
            goal: Gait(goal, self._up, partial(self._sound, goal), partial(self._base_at, goal._robot))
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
        self.forget_ground()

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

    def _base_at(self, robot: Robot, time: float) -> Floats:
        """That its feet go by. A fixed one may have been put somewhere else."""
        if robot.motion or not robot.fixed_base:
            return robot._base_at(time)
        root = self._world.colliders.numbers[robot._parts.bodies[0]]
        return pose_of(*(part[root] for part in self._world.poses))

    def _sound(self, goal: Goal, points: Floats, reach: float) -> tuple[Floats, Floats]:
        """Of grounds and static bodies: see `gait.Sounding`. A point over a hole gets the others' mean."""
        heights, normals = self._surfaces(goal, points, reach, -reach)
        if (heights > (knee := reach / 2)).any():  # what has an underside so high is a table, and no floor
            is_roofed = self._surfaces(goal, points, knee, reach)[0] < heights - THINNEST_ROOF
            heights[is_roofed], normals[is_roofed] = (
                below[is_roofed] for below in self._surfaces(goal, points, knee, -reach)
            )
        if (is_hole := np.isinf(heights)).all():
            raise SceneError(
                f"{checks.label(goal)}: there is nothing for {goal.link!r} to stand on within {reach:.2g} m "
                f"of {checks.shown(points[0].round(3))}. Put a Ground or a static body there."
            )
        heights[is_hole], normals[is_hole] = heights[~is_hole].mean(), self._up
        return heights, normals

    def _surfaces(self, goal: Goal, points: Floats, start: float, end: float) -> tuple[Floats, Floats]:
        """The height and the normal of the first between two heights over each point; or infinity."""
        # Imported here, so that a scene with no feet starts no later for them.
        from taichi_phys.simulation.raycast import RayCaster

        self._caster = self._caster or RayCaster(self._world, only_solids=True)
        moving = self._world.solid_objects[self._world.colliders.moving].tolist()
        way = np.sign(end - start)
        rays = checked_rays(points + start * self._up, way * self._up, abs(end - start))
        hits = self._caster.cast(rays, layers(goal._robot.ignores), moving)
        return start + way * hits.distances, hits.normals.copy()
