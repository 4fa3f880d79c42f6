"""All the rigid bodies in a world, and their frame."""

import functools
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from taichi_phys.arrays import Array, split_precision
from taichi_phys.collision.colliders import Colliders, Poses, difference
from taichi_phys.collision.pieces import Pieces
from taichi_phys.motion.points import NO_POINT
from taichi_phys.rigid import flight, joint_rows, moving, pacing, sleep
from taichi_phys.rigid.bodies import STATE, Bodies
from taichi_phys.rigid.contacts import Contacts
from taichi_phys.rigid.flight import BodyFlight
from taichi_phys.rigid.joints import Joints
from taichi_phys.rigid.layout import AWAKE
from taichi_phys.rigid.passes import Pass, passes_of
from taichi_phys.rigid.search import Search
from taichi_phys.rigid.sleep import Sleep
from taichi_phys.runtime import wager
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.recorder import Recorder, Replay, replay_of
from taichi_phys.scene.bodies import Solid
from taichi_phys.scene.forces import Force, Influence, MutualGravity, Wind, acts_on
from taichi_phys.scene.joints import Joint
from taichi_phys.scene.robot import Robot
from taichi_phys.scene.scene import Scene

Plan: TypeAlias = tuple[int, bool, bool]
"""See `Contacts.plan`."""


class RigidSystem:
    """A frame is one or more spans. Each starts with a search for contacts, and lasts while they will do."""

    def __init__(
        self,
        scene: Scene,
        colliders: Colliders,
        pace: pacing.Pace,
        is_coupled: bool,
    ) -> None:
        self._is_coupled = is_coupled
        self.memory, self._colliders, self._frame = (memory := Memory()), colliders, scene.solver.dt
        self.pace, self._gravity = pace, np.asarray(scene.gravity, float)
        self.step, solver, solids = self._frame / self.pace.substeps, scene.solver, colliders.solids
        forces = [item for item in scene.objects if isinstance(item, Influence)]
        joints = [item for item in scene.objects if isinstance(item, Joint)]
        self.pieces = pieces = Pieces(memory, solids)
        weight = float(np.linalg.norm(self._gravity))
        self.bodies = bodies = Bodies(memory, solids, pieces, weight, _restless(solids, forces, joints))
        timing = self._frame, *self.pace
        self.joints = (
            Joints(memory, joints, bodies, colliders.numbers, colliders.poses, timing) if joints else None
        )
        self.flight = None
        if flight.is_needed(bodies.movers, forces):
            self.flight = BodyFlight(memory, bodies, forces, self._gravity, self.step)

        joint_ends = self.joints.ends if self.joints else memory.zeros(0, 4, dtype=int)
        broken = self.joints.broken if self.joints else memory.zeros(0, dtype=int)
        robots = [item for item in scene.objects if isinstance(item, Robot)]
        apart = self.joints.kept_apart(robots, colliders.numbers) if self.joints else []
        search = Search(memory, bodies, pieces, self._gravity, apart, broken)
        self._sleep = Sleep(memory, bodies, solver.sleeping)
        self.contacts = Contacts(
            memory, bodies, pieces, search, self._sleep, solver, self._gravity, self.step
        )
        self._sleep.connect(search.total, self.contacts.manifolds.ends, joint_ends, broken, len(joints))
        self._passes = passes_of(solver, self.step, self.pace.iterations)

        self._kinematic = memory.upload(np.array(colliders.kinematic, int))
        self._drives = memory.zeros(moving.DRIVE_ROWS * len(colliders.kinematic), 4)
        self.expired, self._diverged = memory.zeros(1, dtype=int), memory.upload(np.array([NO_POINT]))
        self._substeps: dict[tuple[Plan, bool], list[Replay]] = {}
        self._substep((0, True, False), is_violent=False)
        self.stirred, self._wake = self._sleep.stirred, replay_of(self._sleep.record_wake)
        self._start, self._refresh = replay_of(self._record_frame_start), replay_of(self._record_refresh)
        self._end_span = replay_of(lambda recorder: self._record_commit(recorder, 0.0))
        self._end_frame = replay_of(lambda recorder: self._record_commit(recorder, self._frame))
        self._quiet_looks, self._is_fresh = 0, False
        """How many looks running have found every body asleep. After two, frames change nothing."""

    def start_frame(self, frame: int, end: Poses) -> None:
        """Sample the user's functions. `end` has the kinematic bodies where this frame leaves them."""
        if self.joints:
            self.joints.head_for(frame * self._frame)
        if self.flight:
            self.flight.head_for(frame * self._frame, self._frame)
        is_driven = self._drive(end)
        if self.bodies.send() or is_driven:
            self._quiet_looks, self._is_fresh = 0, False
        self._is_time_to_look = frame % max(round(sleep.INTERVAL / self._frame), 1) == 0
        self._begin_frame(self._quiet_looks)
        if not self.is_at_rest():
            self._start.run()

    def is_at_rest(self) -> bool:
        return self._quiet_looks >= 2

    def _begin_frame(self, quiet_looks: int) -> None:
        self._left, self._taken, self._quiet_looks = self.pace.substeps, 0, quiet_looks
        if not self.is_at_rest():
            self.contacts.forget_readings()

    @property
    def changing(self) -> list[Buffer]:
        """All that a frame both reads and writes."""
        buffers = [self.bodies.table, self.stirred, *self.contacts.changing]
        return buffers + [buffer for part in (self.joints, self.flight) if part for buffer in part.changing]

    def run_frame(self) -> None:
        """With no other system in the world."""
        if stakes := wager.current():
            stakes.if_lost(functools.partial(self._begin_frame, self._quiet_looks))
        while self._left and not self.is_at_rest():
            self.begin_substep()
            self.end_substep()

    def begin_substep(self) -> None:
        if self._left and not self._taken:
            if self._is_coupled:
                self._wake.run()
            self._longest = self.contacts.find(self._left)
            self._stages = self._substep(self.contacts.plan, self.contacts.is_violent)
        if self._left:
            self._stages[0].run()

    def solve_again(self) -> None:
        """After other systems have pushed."""
        if self._left:
            self._stages[1].run()

    def end_substep(self) -> None:
        if not self._left:
            return
        self._stages[2].run()
        self._taken += 1
        if wager.is_raised(self.expired) or self._taken == self._longest:
            self._end_span_now()

    def _end_span_now(self) -> None:
        taken, self._taken = self._taken, 0
        self._left -= taken
        self.contacts.keep(taken, is_last=not self._left)
        (self._end_span if self._left else self._end_frame).run()
        if self._left and self.has_diverged:
            self._left = 0
        if not self._left:
            self._look_for_sleepers()
            self._is_fresh = False

    def _look_for_sleepers(self) -> None:
        """Other systems may stir a body at any time, so with them no frame is skipped."""
        if self._is_coupled:
            self._wake.run()
        if self._sleep.is_allowed and self._is_time_to_look:
            is_quiet = self._sleep.look() and not self._is_coupled
            self._quiet_looks = self._quiet_looks + 1 if is_quiet else 0

    def _record_kick(self, recorder: Recorder, plan: Plan, is_violent: bool) -> None:
        """A substep, up to where other systems have their turn."""
        count, pulls = self.bodies.count, (*self._gravity, self.step, float(not self.flight))
        recorder.add("predict", moving.kick, self.bodies.table, count, *pulls, nanoseconds=8 * count)
        if self.flight:
            self.flight.record_predict(recorder)
        self._record_passes(recorder, plan, [self._passes.carry])
        if self.contacts.bounces and any(plan):
            recorder.call(self.contacts.strike)
        if is_violent:
            self._record_passes(recorder, plan, self._passes.brace)
        # A pass that tallies ends the substep's impulses.
        laws = [law._replace(tallied=0.0) if self._is_coupled else law for law in self._passes.solve]
        self._record_passes(recorder, plan, laws)

    def _record_move(self, recorder: Recorder, plan: Plan) -> None:
        table, count, passes = self.bodies.table, self.bodies.count, self._passes
        recorder.add("advance", moving.advance, table, count, self.step, self.expired, nanoseconds=50 * count)
        if passes.push:
            self._record_passes(recorder, plan, passes.push)
            recorder.add("advance", moving.nudge, table, count, self.step, nanoseconds=10 * count)
        if self.joints:
            self.joints.record_aim(recorder, joint_rows.TURN)
        self._record_passes(recorder, plan, passes.relax)

    def _record_passes(self, recorder: Recorder, plan: Plan, laws: list[Pass]) -> None:
        for law in laws:
            self.contacts.record_pass(recorder, plan, law)
            if self.joints:
                self.joints.record_pass(recorder, law)

    def _substep(self, plan: Plan, is_violent: bool) -> list[Replay]:
        if (plan, is_violent) not in self._substeps:
            again = self._passes.solve * self._is_coupled
            self._substeps[plan, is_violent] = [
                replay_of(lambda recorder: self._record_kick(recorder, plan, is_violent)),
                replay_of(lambda recorder: self._record_passes(recorder, plan, again)),
                replay_of(lambda recorder: self._record_move(recorder, plan)),
            ]
        return self._substeps[plan, is_violent]

    def _record_frame_start(self, recorder: Recorder) -> None:
        buffers = self.bodies.table, self._kinematic, self._drives
        recorder.add("predict", moving.drive, *buffers, nanoseconds=5 * len(self._kinematic))
        if self.joints:
            self.joints.record_aim(recorder, joint_rows.START)
        if self.flight:
            self.flight.record_frame_start(recorder)

    def _record_refresh(self, recorder: Recorder) -> None:
        if self.joints:
            self.joints.record_aim(recorder, joint_rows.LOOK)
        if self.flight:
            self.flight.record_gather(recorder)

    def _record_commit(self, recorder: Recorder, frame: float) -> None:
        arguments = self.bodies.table, self.bodies.count, frame, self._diverged
        recorder.add("commit", moving.commit, *arguments, nanoseconds=10 * self.bodies.count)

    def _drive(self, end: Poses) -> bool:
        """Returns whether any kinematic body moves."""
        if not (which := self._colliders.kinematic):
            return False
        start = Poses(*(part[which] for part in self._colliders.poses))
        travel, turn = difference(start, Poses(*(part[which] for part in end)))
        rows = np.zeros((len(which), moving.DRIVE_ROWS, 4))
        rows[:, 0, :3], rows[:, 1, :3] = split_precision(start.positions)
        rows[:, 2], rows[:, 3, :3], rows[:, 4, :3] = (
            start.orientations,
            travel / self._frame,
            turn / self._frame,
        )
        self._drives.write(rows.reshape(-1, 4))
        return bool(travel.any() or turn.any())

    def refresh(self) -> None:
        """Bring what joints and forces measure up to date, for the host to read."""
        if self.bodies.is_changed:
            self.bodies.send()
            self._quiet_looks, self._is_fresh = 0, False
        if not self._is_fresh:
            self._refresh.run()
            if self.joints:
                self.joints.forget_reading()
        self._is_fresh = True

    def poses(self, others: Poses) -> Poses:
        """`others`, with the dynamic bodies where they now are."""
        poses, dynamic = Poses(*(part.copy() for part in others)), self.bodies.dynamic
        poses.positions[dynamic], poses.orientations[dynamic] = self.bodies.poses(dynamic)
        return poses

    @property
    def has_diverged(self) -> bool:
        return wager.answer(self._diverged, usual=NO_POINT) != NO_POINT

    def take_first_diverged(self) -> Solid | None:
        if (body := wager.answer(self._diverged, usual=NO_POINT)) == NO_POINT:
            return None
        self._diverged.write(np.array([NO_POINT]))
        return self.bodies.solids[body]

    def reset(self) -> None:
        self.bodies.reset(self._colliders.poses)
        self.contacts.manifolds.write_past(np.zeros((0, 4), int), np.zeros((0, 1, 4)))
        self.contacts.forget_readings()
        if self.joints:
            self.joints.reset()

    def read(self) -> dict[str, Array]:
        rows = self.bodies.rows[self.bodies.dynamic]
        state: dict[str, Array] = {
            f"bodies.{name}": rows[:, row, :width] for name, (row, width) in STATE.items()
        }
        state["contacts.pairs"], state["contacts.manifolds"] = self.contacts.manifolds.read_past()
        return state | (self.joints.read() if self.joints else {})

    def accepts(self, state: Mapping[str, Array]) -> bool:
        """Whether every index in a stored state is one that kernels can follow."""
        (status, _, island, _), (a, b, _, count) = state["bodies.rest"].T, state["contacts.pairs"].T
        in_order = (np.diff(a, prepend=0, append=self.pieces.dynamic_count - 1) >= 0).all()
        sound_pairs = in_order and ((b >= 0) & (b < self.pieces.count) & (count >= -1) & (count <= 4)).all()
        return bool(
            sound_pairs
            and (np.isin(status, (AWAKE - 1, AWAKE)) & (island >= 0) & (island < self.bodies.count)).all()
        )

    def write(self, state: Mapping[str, Array]) -> None:
        """The colliders must have been put where the state has them."""
        self.reset()
        rows = self.bodies.changed_rows()
        for name, (row, width) in STATE.items():
            rows[self.bodies.dynamic, row, :width] = state[f"bodies.{name}"]
        self.contacts.manifolds.write_past(state["contacts.pairs"], state["contacts.manifolds"])
        if self.joints:
            self.joints.write(state)


def _restless(solids: Sequence[Solid], forces: list[Influence], joints: list[Joint]) -> set[Solid]:
    """Those that could start to move with nothing touching them."""
    changing = [force for force in forces if isinstance(force, Force | MutualGravity | Wind)]
    restless = {solid for solid in solids if any(acts_on(force, solid) for force in changing)}
    for joint in joints:
        bodies = [body for body in (joint.a, joint.b) if body]
        if getattr(joint, "motor", None) or any(body.motion for body in bodies):
            restless.update(bodies)
    return restless
