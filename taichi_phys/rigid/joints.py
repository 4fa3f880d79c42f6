"""All the joints in a world, on the device."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Array, Floats, runs_of
from taichi_phys.collision.colliders import Poses
from taichi_phys.rigid import joint_kinds, joint_rows, joint_solve, mechanisms
from taichi_phys.rigid.bodies import Bodies
from taichi_phys.rigid.joint_rows import (
    ANGLE,
    ARM_A,
    ENDLESS,
    FRAME_A,
    JOINT_ROWS,
    KIND,
    LENGTH,
    LIMIT,
    LINEAR,
    LOCK,
    ROWS,
    SPRING,
    STRENGTH,
    TERMS,
)
from taichi_phys.rigid.layout import BUILD, PUSH, SPIN, VELOCITY
from taichi_phys.rigid.passes import SOFT_RATE, Pass, softness_for
from taichi_phys.runtime import backend
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.scene.bodies import Solid
from taichi_phys.scene.joints import DrivenJoint, Joint, Motor, motor_at
from taichi_phys.scene.robot import Robot

STAGE = "joints"

RATE = 1.0
"""The share of its error that a substep undoes, in a mechanism that is solved whole."""

LOOP_SOFTNESS = 1e-5
"""Rows round a loop may repeat or contradict each other. With this they share the load, and do not fight."""


class Reading(NamedTuple):
    """For each joint. The force and the torque are the frame's means."""

    forces: Floats
    torques: Floats
    positions: Floats
    velocities: Floats


class Joints:
    def __init__(
        self,
        memory: Memory,
        joints: Sequence[Joint],
        bodies: Bodies,
        numbers: Mapping[Solid, int],
        start: Poses,
        timing: tuple[float, int, int],
    ) -> None:
        """`timing` is the frame's length, its substeps and their iterations."""
        self._bodies, self._frame, self._step = bodies, timing[0], timing[0] / timing[1]
        ends = np.array([(numbers[j.a], numbers[j.b] if j.b else bodies.count) for j in joints])
        grouping = mechanisms.grouped(ends, np.append(bodies.masses > 0, False))
        self.joints, self._given = [joints[index] for index in grouping.order], np.argsort(grouping.order)
        self.numbers = {joint: index for index, joint in enumerate(self.joints)}
        self._ends, self._phases = (ends := ends[grouping.order]), grouping.phases

        own_rows = [list(joint_kinds.rows_of(joint)) for joint in self.joints]
        counts = np.array([len(rows) for rows in own_rows])
        self._starts, (joint_of, _) = np.r_[0, counts.cumsum()], runs_of(counts)
        self._given_rows = np.argsort(grouping.order[joint_of], kind="stable")
        rows = np.zeros((len(joint_of), ROWS, 4))
        rows[:, KIND, :3] = [row[:3] for some in own_rows for row in some]
        rows[:, TERMS, :3] = [(*row.terms, 0, 0, 0)[:3] for some in own_rows for row in some]
        firsts = self._starts[grouping.firsts][joint_of]
        widths = np.arange(len(rows)) - firsts + 1
        places = np.column_stack([ends[joint_of], firsts, widths.cumsum() - widths - firsts])

        table = self._placed(start)
        table[:, STRENGTH, :2] = np.minimum([(j.break_force, j.break_torque) for j in self.joints], ENDLESS)
        table[:, STRENGTH, 2] = np.where(
            grouping.is_alone, softness_for(timing[2]), LOOP_SOFTNESS * grouping.is_looped
        )
        table[:, STRENGTH, 3] = np.where(grouping.is_alone, SOFT_RATE, RATE)
        self.ends = memory.upload(np.column_stack([ends, self._starts[:-1], self._starts[1:]]))
        self._table, self._rows = memory.upload(table.reshape(-1, 4)), memory.upload(rows.reshape(-1, 4))
        self.broken, self._motors = memory.zeros(len(ends), dtype=int), memory.zeros(len(ends), 4)
        self._impulses, flags = memory.zeros(len(rows)), memory.zeros(len(rows), dtype=int)
        shared = self.broken, self._rows, self._impulses, flags
        self.changing = [self._table, self._motors, *shared]
        self._aimed = bodies.table, self.ends, self._table, self._motors, *shared
        scratch = memory.upload(places), memory.zeros(int(widths.sum())), memory.zeros(len(rows))
        self._solved = (
            bodies.table,
            self.ends,
            self._table,
            *shared,
            *scratch,
            memory.upload(grouping.group_starts),
        )
        self.motors: dict[int, Motor] = {}
        self.aims: dict[int, tuple[float, float, float]] = {}
        """What robots' motors follow: the target, its move in the frame, and the top speed."""
        self._reading: Reading | None = None

    def _placed(self, start: Poses) -> Floats:
        table = np.zeros((len(self.joints), JOINT_ROWS, 4))
        anchors = np.array([joint_kinds.anchors_of(joint) for joint in self.joints])
        frames = np.array([joint_kinds.frames_of(joint) for joint in self.joints])
        origins, orientations = (
            np.vstack([start.positions, (0, 0, 0)]),
            np.vstack([start.orientations, (0, 0, 0, 1)]),
        )
        centres, moves = (
            np.vstack([self._bodies.centres, (0, 0, 0)]),
            np.append(self._bodies.masses > 0, False),
        )
        uses = np.bincount(self._ends.ravel(), minlength=len(moves))
        for side, bodies in enumerate(self._ends.T):
            inwards = Rotation.from_quat(orientations[bodies]).inv()
            table[:, ARM_A + side, :3] = inwards.apply(anchors[:, side] - origins[bodies]) - centres[bodies]
            table[:, ARM_A + side, 3] = moves[bodies] & (uses[bodies] > 1)
            table[:, FRAME_A + side] = (inwards * Rotation.from_matrix(frames[:, side])).as_quat()
        return table

    def kept_apart(self, robots: Sequence[Robot], numbers: Mapping[Solid, int]) -> list[tuple[int, int, int]]:
        """Two bodies that do not collide, and their joint."""
        pairs = enumerate(zip(self.joints, self._ends.tolist(), strict=True))
        apart = [(a, b, index) for index, (joint, (a, b)) in pairs if joint.b and not joint.collide]
        for parts in (robot._parts for robot in robots if robot._parts.joints):
            links, unbreakable = [numbers[body] for body in parts.bodies], self.numbers[parts.joints[0]]
            apart += [(a, b, unbreakable) for a, b in itertools.combinations(links, 2)]
        return apart

    def head_for(self, time: float) -> None:
        """Sample the motors for the frame that starts then."""
        rows = np.zeros(self._motors.shape)
        for index, motor in self.motors.items():
            most = min(motor.max_force, ENDLESS / self._step)
            if aim := self.aims.get(index):
                rows[index] = aim[1] / self._frame, aim[0], most, min(aim[2], ENDLESS)
                continue
            velocity, target = motor_at(
                self.joints[index], motor, time + self._frame / 2 * (motor.target is None)
            )
            if target is None:
                rows[index] = velocity, 0, most, -1
            else:
                later = motor_at(self.joints[index], motor, time + self._frame)[1] or 0.0
                top = ENDLESS if velocity is None else abs(velocity)
                rows[index] = (later - target) / self._frame, target, most, top
        if self.motors:
            self._motors.write(rows)

    def record_aim(self, recorder: Recorder, reason: int) -> None:
        arguments = *self._aimed, self._step, reason
        recorder.add(STAGE, joint_rows.aim, *arguments, nanoseconds=1, serial=backend.on_cpu())

    def record_pass(self, recorder: Recorder, law: Pass) -> None:
        """A CPU takes all the groups in order."""
        phases = [range(self._phases[-1].stop)] if backend.on_cpu() else self._phases
        for phase in phases if law.velocities != PUSH else []:
            arguments = (
                phase.start,
                phase.stop,
                self._frame,
                law.carried,
                not law.spares_open,
                bool(law.tallied),
            )
            recorder.add(
                STAGE, joint_solve.solve, *self._solved, *arguments, nanoseconds=1, serial=backend.on_cpu()
            )

    def wind(self, joints: Sequence[int], angles: Floats) -> None:
        """Their bodies were put where they have these angles, which may be any number of turns away."""
        table = self._table.read()
        table[JOINT_ROWS * np.array(joints, int) + ANGLE, 0] = angles
        self._table.write(table)

    def forget_reading(self) -> None:
        self._reading = None

    def reading(self) -> Reading:
        """The rows must have been aimed."""
        if self._reading is None:
            table, bodies = self._table.read().reshape(-1, JOINT_ROWS, 4), self._bodies.rows[:, :, :3]
            last, (a, b) = self._read_rows()[self._starts[1:] - 1], self._ends.T
            speeds = last[:, LINEAR, :3] * (bodies[a, VELOCITY] - bodies[b, VELOCITY])
            speeds += last[:, joint_rows.ANGULAR_A, :3] * bodies[a, SPIN]
            speeds -= last[:, joint_rows.ANGULAR_B, :3] * bodies[b, SPIN]
            borne = (
                table[:, row, :3].astype(float) / self._frame for row in (joint_rows.FORCE, joint_rows.TORQUE)
            )
            self._reading = Reading(next(borne), next(borne), last[:, LINEAR, 3], speeds.sum(axis=1))
        return self._reading

    def energy(self) -> float:
        """In the springs. The rows must have been aimed."""
        rows = self._read_rows()
        is_spring = (rows[:, KIND, 2] == SPRING) & (np.repeat(self.broken.read(), np.diff(self._starts)) == 0)
        return (
            float(rows[is_spring, TERMS, 0] @ (rows[is_spring, LINEAR, 3] - rows[is_spring, TERMS, 2]) ** 2)
            / 2
        )

    def worst_error(self) -> float:
        """The most that any is open or past a limit, in rad or in sizes. The rows must have been aimed."""
        rows, counts = self._read_rows(), np.diff(self._starts)
        measures, _, laws = rows[:, KIND, :3].T
        least, greatest = rows[:, TERMS, 0], np.where(laws == LOCK, *rows[:, TERMS, :2].T)
        errors = np.abs(rows[:, LINEAR, 3] - rows[:, LINEAR, 3].clip(least, greatest))
        moves = np.append(self._bodies.masses > 0, False)
        sizes = (2 * self._bodies.rows[:, BUILD, 2] * moves)[self._ends].max(axis=1)
        errors /= np.where(measures <= LENGTH, sizes.repeat(counts), 1)
        return float(errors[(laws <= LIMIT) & (self.broken.read().repeat(counts) == 0)].max(initial=0))

    def _read_rows(self) -> Floats:
        return self._rows.read().reshape(-1, ROWS, 4).astype(float)

    def reset(self) -> None:
        self.write({name: np.zeros_like(values) for name, values in self.read().items()})

    def read(self) -> dict[str, Array]:
        """In the scene's order. A motor is all zeros unless the user has replaced it."""
        motors = np.zeros((len(self.joints), 5))
        for index, motor in self.motors.items():
            if motor is not getattr(self.joints[index], "motor", None):
                velocity, target = motor_at(self.joints[index], motor, 0.0)
                given = velocity is not None, target is not None
                motors[index] = *given, velocity or 0, target or 0, min(motor.max_force, ENDLESS)
        return {
            "joints.broken": self.broken.read()[self._given] > 0,
            "joints.angles": self._table.read()[ANGLE::JOINT_ROWS, 0][self._given],
            "joints.impulses": self._impulses.read()[self._given_rows],
            "joints.motors": motors[self._given],
        }

    def write(self, state: Mapping[str, Array]) -> None:
        order, table = np.argsort(self._given), self._table.read().reshape(-1, JOINT_ROWS, 4)
        table[:, ANGLE:], table[:, ANGLE, 0] = 0, state["joints.angles"][order]
        self._table.write(table.reshape(-1, 4))
        self.broken.write(state["joints.broken"][order].astype(int))
        self._impulses.write(state["joints.impulses"][np.argsort(self._given_rows)])
        self.motors = {
            i: j.motor for i, j in enumerate(self.joints) if isinstance(j, DrivenJoint) and j.motor
        }
        for index, (has_velocity, has_target, velocity, target, most) in enumerate(
            state["joints.motors"][order]
        ):
            if index in self.motors and (has_velocity or has_target):
                self.motors[index] = Motor(
                    velocity=velocity if has_velocity else None,
                    target=target if has_target else None,
                    max_force=most if most < ENDLESS else np.inf,
                )
        self._reading = None
