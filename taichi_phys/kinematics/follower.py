"""A skeleton that follows its goals, a frame at a time."""

from collections.abc import Sequence

import numpy as np

from taichi_phys.arrays import Flags, Floats
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.kinematics.goal_solver import Effort, GoalSolver
from taichi_phys.runtime.memory import Memory
from taichi_phys.scene.goals import Goal
from taichi_phys.scene.shapes import Shape
from taichi_phys.scene.skeleton import Skeleton


class Follower:
    """A target is a point, a pose, or None while its goal is off. All is in the root's frame."""

    def __init__(
        self,
        memory: Memory,
        skeleton: Skeleton,
        goals: Sequence[Goal],
        obstacles: Sequence[Shape | Mesh | None],
        clearance: float,
    ) -> None:
        """The goals' own targets are not read. An obstacle that is None is the plane z = 0 of its pose."""
        self._solver = GoalSolver(memory, skeleton, goals, obstacles, clearance, Effort())
        self._no_targets = [None] * len(goals)

    def follow(
        self,
        q: Floats,
        targets: Sequence[Floats | None],
        rest: Floats,
        obstacle_poses: Floats,
        dt: float | None,
    ) -> Floats:
        """The next q, from these arguments alone. With no `dt` it is a full solve, for a start pose."""
        self._solver.obstacles.place(obstacle_poses)
        batch = [None if target is None else target[None] for target in targets]
        solved: Floats = self._solver.solve(q[None], batch, rest[None], dt, dodges=False)[0][0]
        return solved

    def drivers(self, targets: Sequence[Floats | None]) -> Flags:
        """Which entries of q move a goal that is on."""
        return np.any(self._solver.rig.drivers[[target is not None for target in targets]], axis=0)

    def gap(self, q: Floats) -> float:
        """From the links to the nearest obstacle, where those were last put, m."""
        return float(self._solver.solve(q[None], self._no_targets, None, 1.0, dodges=False)[1][0])

    def errors(self, q: Floats, targets: Sequence[Floats | None]) -> tuple[Floats, Floats]:
        """Each goal's, in m and in rad. Zero for one that is off."""
        return self._solver.rig.errors(q, targets)
