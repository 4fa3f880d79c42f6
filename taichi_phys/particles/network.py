"""Particles that springs or gravity join, under one integrator. They go through its stages together.

They work on a copy of their state. Where gravity joins objects of several integrators, each integrator's
copy also has the others' particles, as guests, and drops them afterwards.
"""

import functools
from collections.abc import Sequence

import numpy as np

from taichi_phys.arrays import Floats, Ints
from taichi_phys.motion import gravitation, integrators
from taichi_phys.motion.clock import Clock
from taichi_phys.motion.flight import Flight, Flock
from taichi_phys.motion.gravitation import Bodies, Gravitation
from taichi_phys.particles.spring_solve import SpringSolve
from taichi_phys.particles.springs import SpringForces, Web
from taichi_phys.runtime.lanes import optional
from taichi_phys.runtime.language import IntArray, Template, Vec4, Vec4Array, kernel, ti
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.recorder import Recorder, replay_of
from taichi_phys.scene.forces import MutualGravity

STAGE = "predict"


class Network:
    def __init__(
        self,
        memory: Memory,
        flight: Flight,
        source: Flock,
        memos: Buffer,
        slots: Ints,
        guests: int,
        web: Web,
        gravities: Sequence[tuple[MutualGravity, Ints, Floats]],
    ) -> None:
        """The guests' `slots` come last. `web` and each gravity's bodies go by index into `slots`."""
        self.flight, self.slots, self._source, self._memos = flight, slots, source, memos
        self._count, self._own, scheme = len(slots), len(slots) - guests, flight.scheme
        self._slots = memory.upload(slots)
        self._flock = flock = Flock(*(memory.zeros(self._count, 4) for _ in Flock._fields))
        self._rates, self._guessed = (
            memory.zeros(scheme.stages * self._count, 4),
            memory.zeros(self._count, 4),
        )
        """The acceleration at each stage; and that which the last substep left."""
        self._trial = (memory.zeros(self._count, 4), memory.zeros(self._count, 4))
        self._state = flock[:3] if scheme.is_implicit else (flock.anchors, *self._trial)
        self._error, self._unused = memory.zeros(1), memory.zeros(0, 4)
        self._springs = SpringForces(memory, web, self._count)
        self._gravities = [
            Gravitation(memory, force, [Bodies(*self._state, bodies, masses)])
            for force, bodies, masses in gravities
        ]
        self.solve = None
        if scheme.is_implicit and len(web.pairs):
            self.solve = SpringSolve(
                memory, self._springs, flock.offsets, flock.velocities, flight.clock.step
            )
            self._newton_step = replay_of(self._record_correction)
        self.is_stale = True
        """Whether the memos are of no use, because the particles were put where they are."""
        if not scheme.is_implicit:
            self._first_stage = replay_of(lambda recorder: self._record_rows(recorder, range(1)))
        if scheme.is_adaptive:
            self._attempt = replay_of(
                lambda recorder: self._record_rows(recorder, range(1, scheme.stages + 1))
            )
            self._accept = replay_of(self._record_accept)

    def record_copy(self, recorder: Recorder) -> None:
        """For all networks, before any steps."""
        inputs = self._slots, *self._source[:3], *self._source[4:], self._memos, self._own
        outputs = *self._flock, self._rates, self._guessed, self.flight.scheme.is_implicit
        recorder.add(STAGE, _copy, *inputs, *outputs, nanoseconds=10 * self._count)

    def record_step(
        self,
        recorder: Recorder,
        clock: Clock,
        substep: int,
        iterations: int,
        is_disturbed: bool,
        moves: Buffer,
    ) -> None:
        """If it `is_disturbed`, the last substep's acceleration no longer holds."""
        scheme = self.flight.scheme
        if scheme.is_implicit:
            self._record_implicit(recorder, iterations)
        else:
            if not scheme.reuses or is_disturbed or self._own < self._count:
                self._record_rows(recorder, range(1))
            elif substep == 0:
                recorder.call(self._refresh)
            if scheme.is_adaptive:
                recorder.call(functools.partial(self._adapt, clock, substep))
            else:
                self._record_rows(recorder, range(1, scheme.stages + 1))
                self._record_accept(recorder)
        inputs = (
            self._slots,
            self._own,
            *self._flock[1:3],
            self._guessed if scheme.is_implicit else self._rates,
        )
        outputs = *self._source[1:3], self._memos, moves, clock.step
        recorder.add(STAGE, _return, *inputs, *outputs, nanoseconds=6 * self._own)

    def _record_rows(self, recorder: Recorder, rows: range) -> None:
        for row in rows:
            self.flight.record_row(recorder, self._flock, row, self._rates, self._trial, self._error)
            if row < self.flight.scheme.stages:
                self._record_forces(recorder, row * self._count)

    def _record_forces(self, recorder: Recorder, first: int) -> None:
        self._springs.record_add(recorder, self._state, self._rates, first)
        for gravity in self._gravities:
            gravity.record_solve(recorder)
            gravity.record_add(recorder, 0, self._rates, first)

    def _record_accept(self, recorder: Recorder) -> None:
        last = (self.flight.scheme.stages - 1) * self._count
        recorder.add(
            STAGE, _accept, *self._trial, *self._flock[1:3], self._rates, last, nanoseconds=3 * self._count
        )

    def _record_implicit(self, recorder: Recorder, iterations: int) -> None:
        """First the fields, with the last substep's other forces held (Douglas and Rachford 1956)."""
        self.flight.record(recorder, self._flock, slice(0, self._count), self._unused, self._unused)
        if self.solve:
            recorder.call(
                functools.partial(self.solve.converge, self._newton_step, iterations, self._guessed)
            )
        else:
            for _ in range(1 + iterations):
                self._record_correction(recorder)

    def _record_correction(self, recorder: Recorder) -> None:
        gravitation.record_clear(recorder, self._rates)
        self._record_forces(recorder, 0)
        if self.solve:
            self.solve.record(recorder, self._rates, self._guessed)
        else:
            buffers = self._rates, self._guessed, *self._flock[1:3]
            recorder.add(STAGE, _adopt, *buffers, self.flight.clock.step, nanoseconds=3 * self._count)

    def _refresh(self) -> None:
        if self.is_stale:
            self._first_stage.run()
        self.is_stale = False

    def _adapt(self, clock: Clock, substep: int) -> None:
        """Cover a substep in steps that all the particles can take. The flight has a clock of its own."""
        start, whole = clock.time + substep * clock.step, clock.step
        left = wish = whole
        while left > 0:
            step = min(max(wish, integrators.SHORTEST * whole), left)
            self.flight.clock.set(start + whole - left, step)
            self._error.write(np.zeros(1))
            self._attempt.run()
            error = float(self._error.read()[0])
            if error <= 1 or step <= integrators.SHORTEST * whole:
                self._accept.run()
                left -= step if error < integrators.HOPELESS else left
                if error > 1:
                    self.flight.forced.write(np.ones(1, int))
            wish = step * float(integrators.growth(error))
        self.flight.clock.set(start + whole)


@kernel
def _copy(
    serial: Template,
    slots: IntArray,
    from_anchors: Vec4Array,
    from_offsets: Vec4Array,
    from_velocities: Vec4Array,
    from_pulls: Vec4Array,
    from_air: Vec4Array,
    memos: Vec4Array,
    own: int,
    anchors: Vec4Array,
    offsets: Vec4Array,
    velocities: Vec4Array,
    held: Vec4Array,
    pulls: Vec4Array,
    air: Vec4Array,
    rates: Vec4Array,
    guessed: Vec4Array,
    is_implicit: int,
) -> None:
    ti.loop_config(serialize=serial)
    for point in range(slots.shape[0]):
        slot = slots[point]
        anchors[point], offsets[point], velocities[point] = (
            from_anchors[slot],
            from_offsets[slot],
            from_velocities[slot],
        )
        pulls[point], air[point] = optional(from_pulls, slot), optional(from_air, slot)
        memo = Vec4(memos[slot].xyz, 0.0) * ti.select((point < own) & (offsets[point].w > 0), 1.0, 0.0)
        rates[point], guessed[point], held[point] = memo, memo, memo * is_implicit


@kernel
def _accept(
    serial: Template,
    trial_offsets: Vec4Array,
    trial_velocities: Vec4Array,
    offsets: Vec4Array,
    velocities: Vec4Array,
    rates: Vec4Array,
    last_stage: int,
) -> None:
    ti.loop_config(serialize=serial)
    for point in range(offsets.shape[0]):
        offsets[point], velocities[point] = trial_offsets[point], trial_velocities[point]
        rates[point] = rates[last_stage + point]


@kernel
def _adopt(
    serial: Template,
    found: Vec4Array,
    guessed: Vec4Array,
    offsets: Vec4Array,
    velocities: Vec4Array,
    step: float,
) -> None:
    """Gravity is not stiff, so implicit Euler needs no more than to put back in what it found."""
    ti.loop_config(serialize=serial)
    for point in range(offsets.shape[0]):
        change = found[point] - guessed[point]
        guessed[point] = found[point]
        offsets[point], velocities[point] = (
            offsets[point] + step * step * change,
            velocities[point] + step * change,
        )


@kernel
def _return(
    serial: Template,
    slots: IntArray,
    own: int,
    offsets: Vec4Array,
    velocities: Vec4Array,
    rates: Vec4Array,
    to_offsets: Vec4Array,
    to_velocities: Vec4Array,
    memos: Vec4Array,
    moves: Vec4Array,
    step: float,
) -> None:
    ti.loop_config(serialize=serial)
    for point in range(own):
        slot = slots[point]
        if slot < moves.shape[0]:
            load = (step * (velocities[point] - to_velocities[slot])).norm_sqr()
            moves[slot] = Vec4((offsets[point] - to_offsets[slot]).xyz, load)
        to_offsets[slot], to_velocities[slot], memos[slot] = offsets[point], velocities[point], rates[point]
