"""What sends a robot's joints where its goals and its target want them, a frame at a time."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Array, Floats
from taichi_phys.collision.colliders import Poses
from taichi_phys.geometry.poses import carried, inverted, pose_of, split
from taichi_phys.kinematics.pilot import Course, Pilot, Wants
from taichi_phys.rigid.layout import SPIN, VELOCITY
from taichi_phys.rigid.system import RigidSystem
from taichi_phys.runtime.memory import Memory
from taichi_phys.scene.bodies import Solid
from taichi_phys.scene.robot import Robot
from taichi_phys.simulation.aims import Aims


class Reading(NamedTuple):
    q: Floats
    velocities: Floats


class Driver:
    """A kinematic robot is where its course says. A dynamic one's motors aim there."""

    def __init__(
        self,
        memory: Memory,
        robot: Robot,
        aims: Aims,
        numbers: Mapping[Solid, int],
        rigid: RigidSystem | None,
    ) -> None:
        self.robot, self._aims, parts = robot, aims, robot._parts
        self.goals = [goal for goal in aims.goals if goal.robot is robot]
        self.solids = np.array([numbers[body] for body in parts.bodies])
        self._rows = [body._row for body in parts.bodies]
        self._obstacles = [numbers[solid] for solid in robot.avoid]
        self.pilot = Pilot(memory, robot, self.goals)
        self._rigid = rigid if any(body._heft for body in parts.bodies) else None
        joints = self._rigid and self._rigid.joints
        self._servos = [joints.numbers[servo.joint] for servo in parts.servos] if joints else []
        table = np.array([servo[1:] for servo in parts.servos], float).reshape(-1, 4)
        self._columns, self._is_mimic = table[:, 0].astype(int), table[:, 3] > 0
        self._multipliers, self._offsets = table[:, 1], table[:, 2]
        self.reset()

    def reset(self) -> None:
        self.course = Course.resting(np.asarray(self.robot.q))
        self.assigned: Floats | None = None
        """A target that the user has put in place of the robot's own."""

    def base(self, poses: Poses) -> Floats:
        return pose_of(*(part[self.solids[0]] for part in poses))

    def target(self, time: float) -> Floats:
        return self.robot._target_at(time) if self.assigned is None else self.assigned

    def reading(self) -> Reading:
        if not (self._rigid and self._rigid.joints and self._servos):
            return Reading(self.course.q, self.course.velocities)
        self._rigid.refresh()
        measured, leads = self._rigid.joints.reading(), ~self._is_mimic
        q, velocities = np.zeros((2, len(self.course.q)))
        q[self._columns[leads]] = (measured.positions[self._servos] - self._offsets)[leads]
        velocities[self._columns[leads]] = measured.velocities[self._servos][leads]
        return Reading(q, velocities)

    def targets(self, time: float, poses: Poses, base: Floats) -> list[Floats | None]:
        """Of its goals, in the root's frame."""
        inwards, targets = inverted(base), (self._aims.target(goal, time, poses) for goal in self.goals)
        return [t if t is None else carried(inwards, t) if t.ndim == 1 else inwards @ t for t in targets]

    def plan(self, time: float, dt: float, heading: Poses) -> Course:
        base = self.robot._base_at(time) if self.robot.motion else self.base(heading)
        obstacles = np.zeros((0, 4, 4))
        if self._obstacles:
            obstacles = inverted(base) @ pose_of(*(part[self._obstacles] for part in heading))
        wants = Wants(self.targets(time, heading, base), self.target(time), obstacles)
        course = self.pilot.steer(self.course, wants, time, dt)
        moved = slice(0 if self.robot.motion else 1, 1 if self._rigid else None)
        if len(self.solids[moved]):
            frames = self.frames(base, course.q)[moved]
            heading.positions[self.solids[moved]], heading.orientations[self.solids[moved]] = split(frames)
        return course

    def aim_motors(self, course: Course) -> None:
        """A mimic joint goes by where its leader really is, and lets go no sooner than that does."""
        if self._rigid and self._rigid.joints and self._servos:
            starts, moves = self.course.q[self._columns], (course.q - self.course.q)[self._columns]
            if self._is_mimic.any():
                leaders = self.reading().q[self._columns]
                left = np.clip(starts + moves - leaders, np.minimum(moves, 0), np.maximum(moves, 0))
                starts, moves = np.where(self._is_mimic, [leaders, left], [starts, moves])
            tops = np.where(self._is_mimic, np.inf, self.robot.skeleton.max_speeds[self._columns])
            aims = zip(
                self._multipliers * starts + self._offsets, self._multipliers * moves, tops, strict=True
            )
            self._rigid.joints.aims.update(zip(self._servos, aims, strict=True))

    def frames(self, base: Floats, q: Floats) -> Floats:
        """Of its bodies."""
        return base @ self.robot.skeleton._tree.frames(q)[self._rows]

    def halt_at(self, q: Floats) -> None:
        """Its bodies have been put there."""
        self.course = Course.resting(q.clip(*self.robot.skeleton.limits.T))
        if self._rigid:
            self._rigid.bodies.changed_rows()[self.solids[:, None], [VELOCITY, SPIN], :3] = 0
        if self._rigid and self._rigid.joints:
            self._rigid.joints.wind(self._servos, self._multipliers * q[self._columns] + self._offsets)

    def read(self) -> dict[str, Array]:
        assigned = np.zeros_like(self.course.q) if self.assigned is None else self.assigned
        course = {name: np.asarray(value) for name, value in self.course._asdict().items()}
        return course | {"target": assigned, "has_target": np.array(self.assigned is not None)}

    def write(self, state: Mapping[str, Array]) -> None:
        self.course = Course(state["q"], state["velocities"], int(state["mode"]), state["detour"])
        self.assigned = state["target"] if state["has_target"] else None
