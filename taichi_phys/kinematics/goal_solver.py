"""Runs the kernel for several goals."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Floats
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.geometry.poses import quaternions_of
from taichi_phys.kinematics import goal_kernel
from taichi_phys.kinematics.goal_kernel import COUNTS, MEASURES, MET
from taichi_phys.kinematics.goal_rig import Rig
from taichi_phys.kinematics.goal_springs import ORIENTATION, POINT, TARGET
from taichi_phys.kinematics.goal_wishes import Wishes
from taichi_phys.kinematics.goal_work import FRAME, MATRICES, WISH
from taichi_phys.kinematics.obstacles import Obstacles
from taichi_phys.kinematics.units import drawn_in, scrambled
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.scene.goals import Goal
from taichi_phys.scene.shapes import Shape
from taichi_phys.scene.skeleton import Skeleton

ITERATIONS, RESTARTS = 100, 200

HEAVIEST = 1e8
"""Of the lightest weight. In f32, more would make no difference."""

BRAKING_RATE = 12.0
"""While following, the gap beyond the clearance closes no faster than this, 1/s."""

NANOSECONDS = 10_000
"""For each column of a problem."""


class Effort(NamedTuple):
    position_tolerance: float = 1e-4
    rotation_tolerance: float = 1e-3
    iterations: int = ITERATIONS
    restarts: int = RESTARTS
    seed: int = 0


class GoalSolver:
    """For up to `capacity` problems at a time. It keeps nothing from one solve to the next."""

    def __init__(
        self,
        memory: Memory,
        skeleton: Skeleton,
        goals: Sequence[Goal],
        obstacles: Sequence[Shape | Mesh | None],
        clearance: float,
        effort: Effort,
        capacity: int = 1,
    ) -> None:
        self.rig = rig = Rig(skeleton, goals, is_covered=bool(obstacles))
        self.obstacles = Obstacles(memory, obstacles, rig.reach)
        self._memory, self._effort, self._wishes = memory, effort, Wishes(skeleton, rig.reach)
        self._weights, self._columns = np.array([goal.weight for goal in goals]), len(skeleton.limits)
        self._margins = (
            effort.position_tolerance / rig.reach,
            effort.rotation_tolerance,
            clearance / rig.reach,
        )
        self._measures = memory.zeros(MEASURES)
        columns = capacity * self._columns
        self._counts, self._key = memory.zeros(COUNTS, dtype=int), scrambled(effort.seed)
        self._answers = memory.zeros(columns + capacity * (len(goals) + 1))
        self._targets = memory.zeros(capacity * len(goals) * TARGET, 4)
        self._table = memory.zeros(columns * WISH, 4)
        recorder = Recorder()
        recorder.add(
            "goals",
            goal_kernel.solve,
            self._counts,
            self._measures,
            *map(memory.upload, (rig.ids, rig.joints, rig.balls, rig.carriers)),
            self.obstacles.table,
            self.obstacles.trees,
            self._targets,
            self._table,
            memory.zeros(capacity * len(rig.ids) * FRAME, 4),
            memory.zeros(columns * (MATRICES + 2 * self._columns)),
            self._answers,
            nanoseconds=NANOSECONDS * max(columns, 1) if capacity > 1 else 1,
        )
        self._replay = recorder.finish()

    def solve(
        self, q: Floats, targets: Sequence[Floats | None], rest: Floats | None, dt: float | None, dodges: bool
    ) -> tuple[Floats, Floats]:
        """Each array starts with an axis along the problems. Returns q, and the least gap to an obstacle.

        If it `dodges`, even joints that move no goal make way for obstacles.
        """
        weights = self._weights * [target is not None for target in targets]
        is_driven = self.rig.drivers[weights > 0].any(axis=0)
        bounds = self._wishes.bounds(q, rest, ~(is_driven | dodges), dt)
        wishes, aims = self._wishes.table(q, rest, bounds, is_driven, dt), self._aims(len(q), targets)
        # Goals that can all be met need no weights, and great ones would slow the light goals down.
        answers = self._run(wishes, aims, np.sign(weights), dt)
        if (is_missed := answers[:, self._columns : -1] >= MET).any():
            weights = self._within_limbs(weights)
            if (again := is_missed @ np.isin(self.rig.limbs, self.rig.limbs[weights > 1])).any():
                answers[again] = self._run(wishes[again], aims[again], weights, dt)
        strains = (answers[:, self._columns : -1] >= MET) @ self.rig.drivers
        solved = self._wishes.restored(answers[:, : self._columns], q, bounds, strains)
        return solved, answers[:, -1] * self.rig.reach

    def _within_limbs(self, weights: Floats) -> Floats:
        """Weights for which each limb's lightest is 1."""
        limbs, lightest = self.rig.limbs, np.full(len(weights), np.inf)
        np.minimum.at(lightest, limbs[weights > 0], weights[weights > 0])
        return np.minimum(weights / lightest[limbs], HEAVIEST)

    def _aims(self, count: int, targets: Sequence[Floats | None]) -> Floats:
        aims = np.zeros((count, len(targets), TARGET, 4))
        poses = {}
        for index, target in enumerate(targets):
            if target is not None:
                if target.ndim == 3:
                    poses[index], target = target[:, :3, :3], target[:, :3, 3]
                aims[:, index, POINT, :3] = target
        aims[:, :, POINT, :3] = drawn_in(aims[:, :, POINT, :3] / self.rig.reach)
        if poses:
            turns = quaternions_of(np.concatenate(list(poses.values())))
            aims[:, list(poses), ORIENTATION] = turns.reshape(-1, count, 4).swapaxes(0, 1)
        return aims

    def _run(self, wishes: Floats, aims: Floats, weights: Floats, dt: float | None) -> Floats:
        count, effort, width = len(aims), self._effort, self._columns + len(weights) + 1
        aims[:, :, POINT, 3] = weights
        sizes = count, self._columns, len(weights), len(self.rig.balls), len(self.obstacles)
        self._counts.write(np.array([*sizes, effort.iterations, effort.restarts, self._key, dt is not None]))
        braking = math.exp(-BRAKING_RATE * (dt or 0))
        self._measures.write(np.array([*self._margins, weights.max(initial=1), braking]))
        self._memory.fill_start(self._targets, aims.reshape(-1, 4))
        self._memory.fill_start(self._table, wishes.reshape(-1, 4))
        self._replay.run()
        return self._answers.read()[: count * width].reshape(count, width).astype(float)
