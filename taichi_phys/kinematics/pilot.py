"""Leads a robot after its goals, and out of the dead ends that following them can run into."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Floats
from taichi_phys.kinematics.speeds import top_speeds
from taichi_phys.runtime.memory import Memory
from taichi_phys.scene.goals import Goal, Plant
from taichi_phys.scene.robot import Robot

MET = 1e-3
"""m, and tens of radians: a goal that is missed by less is met."""

STALLED = 1e-3
"""rad/s or m/s: joints that are slower have come to a halt."""

GLANCE = 0.02
"""rad or m: how far a joint goes between two looks for obstacles along a detour."""

PATIENCE = 0.5
"""s between a halted robot's looks for a way out. Its goals or its obstacles may have moved."""

FOLLOWING, HALTED, DETOUR, PLANTED_DETOUR = range(4)
"""HALTED is short of its goals, with no better configuration found. The last leaves the feet to theirs."""


class Wants(NamedTuple):
    """See `Follower.follow`."""

    targets: Sequence[Floats | None]
    rest: Floats
    obstacles: Floats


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

    def on_to(self, q: Floats, dt: float, mode: int) -> "Course":
        return Course(q, (q - self.q) / dt, mode, self.detour)


class Pilot:
    def __init__(self, memory: Memory, robot: Robot, goals: Sequence[Goal]) -> None:
        self._speeds = top_speeds(robot.skeleton)
        self._clearance = robot.clearance if robot.avoid else None
        self._feet = [isinstance(goal, Plant) for goal in goals]
        self.follower = None
        if goals:
            from taichi_phys.kinematics.follower import Follower

            shapes = [getattr(solid, "shape", None) for solid in robot.avoid]
            self.follower = Follower(memory, robot.skeleton, goals, shapes, robot.clearance)

    def steer(self, course: Course, wants: Wants, time: float, dt: float) -> Course:
        """Through the frame that ends at `time`."""
        if not self.follower:
            q = course.q + (wants.rest - course.q).clip(-self._speeds * dt, self._speeds * dt)
            return course.on_to(q, dt, FOLLOWING)
        if course.mode in (DETOUR, PLANTED_DETOUR) and (further := self._along_detour(course, wants, dt)):
            return further
        q = self.follower.follow(course.q, *wants, dt)
        if not _has_stalled(course.q, q, dt) or self._meets(q, wants.targets):
            return course.on_to(q, dt, FOLLOWING)
        if course.mode == HALTED and time // PATIENCE == (time - dt) // PATIENCE:
            return course.on_to(q, dt, HALTED)
        detour = self.follower.follow(q, *wants, None)
        mode = PLANTED_DETOUR if any(self._feet) and self._meets(q, self._of_feet(wants)) else DETOUR
        is_way_out = self._meets(detour, wants.targets) and self._is_clear(q, detour)
        return course._replace(detour=detour).on_to(q, dt, mode if is_way_out else HALTED)

    def _along_detour(self, course: Course, wants: Wants, dt: float) -> Course | None:
        """Its end follows the goals meanwhile. None if that has lost them, or the way is blocked."""
        assert self.follower is not None
        end = self.follower.follow(course.detour, *wants, dt)
        kept = self._of_feet(wants) if course.mode == PLANTED_DETOUR else [None] * len(self._feet)
        is_needed = self.follower.drivers(wants.targets)
        is_led = is_needed & ~self.follower.drivers(kept)
        frames = (np.abs(end - course.q) / (self._speeds * dt))[is_led].max(initial=0)
        on_line = course.q + (end - course.q) / max(frames, 1)
        rest = np.select([is_led, is_needed], [on_line, end], wants.rest)
        q = self.follower.follow(course.q, kept, rest, wants.obstacles, dt)
        is_blocked = _has_stalled(course.q[is_led], q[is_led], dt) or not self._is_clear(course.q, q)
        if is_blocked or not self._meets(end, wants.targets):
            return None
        return course._replace(detour=end).on_to(q, dt, course.mode if frames > 1 else FOLLOWING)

    def _of_feet(self, wants: Wants) -> list[Floats | None]:
        return [each if is_foot else None for each, is_foot in zip(wants.targets, self._feet, strict=True)]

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


def _has_stalled(before: Floats, after: Floats, dt: float) -> bool:
    return bool(np.abs(after - before).max(initial=0) < STALLED * dt)
