"""Leads a robot after its goals, and out of the dead ends that following them can run into."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Floats
from taichi_phys.kinematics.speeds import top_speeds
from taichi_phys.runtime.memory import Memory
from taichi_phys.scene.goals import Goal
from taichi_phys.scene.robot import Robot

MET = 1e-3
"""m, and tens of radians: a goal that is missed by less is met."""

STALLED = 1e-3
"""rad/s or m/s: joints that are slower have come to a halt."""

GLANCE = 0.02
"""rad or m: how far a joint goes between two looks for obstacles along a detour."""

FOLLOWING, HALTED, DETOUR = range(3)
"""HALTED is short of its goals, with no better configuration found."""


class Course(NamedTuple):
    q: Floats
    velocities: Floats
    """Over the last frame."""
    mode: int
    detour: Floats
    """Where a detour leads."""

    @staticmethod
    def resting(q: Floats) -> "Course":
        return Course(q, np.zeros_like(q), FOLLOWING, q)


class Pilot:
    def __init__(self, memory: Memory, robot: Robot, goals: Sequence[Goal]) -> None:
        self._speeds = top_speeds(robot.skeleton)
        self._clearance = robot.clearance if robot.avoid else None
        self.follower = None
        if goals:
            from taichi_phys.kinematics.follower import Follower

            shapes = [getattr(solid, "shape", None) for solid in robot.avoid]
            self.follower = Follower(memory, robot.skeleton, goals, shapes, robot.clearance)

    def steer(
        self, course: Course, targets: Sequence[Floats | None], rest: Floats, obstacles: Floats, dt: float
    ) -> Course:
        """One frame on. See `Follower.follow`."""
        q, mode, detour = course.q, FOLLOWING, course.detour
        if not self.follower:
            q = q + (rest - q).clip(-self._speeds * dt, self._speeds * dt)
        elif course.mode == DETOUR:
            frames = (np.abs(detour - q) / (self._speeds * dt)).max()
            q, mode = (q + (detour - q) / frames, DETOUR) if frames > 1 else (detour, FOLLOWING)
        else:
            q = self.follower.follow(q, targets, rest, obstacles, dt)
            if np.abs(q - course.q).max(initial=0) < STALLED * dt and not self._meets(q, targets):
                mode = HALTED
                if course.mode != HALTED:
                    detour = self.follower.follow(q, targets, rest, obstacles, None)
                    is_way_out = self._meets(detour, targets) and self._is_clear(q, detour)
                    mode = DETOUR if is_way_out else HALTED
        return Course(q, (q - course.q) / dt, mode, detour)

    def _is_clear(self, q: Floats, detour: Floats) -> bool:
        """Whether all of the way keeps the clearance, or as much of it as there is now."""
        assert self.follower is not None
        if self._clearance is None:
            return True
        glances = int(np.abs(detour - q).max() / GLANCE) + 2
        least = min(self._clearance, self.follower.gap(q)) - MET
        return all(self.follower.gap(step) >= least for step in np.linspace(q, detour, glances))

    def _meets(self, q: Floats, targets: Sequence[Floats | None]) -> bool:
        assert self.follower is not None
        distances, angles = self.follower.errors(q, targets)
        return bool(distances.max() < MET and angles.max() < 10 * MET)
