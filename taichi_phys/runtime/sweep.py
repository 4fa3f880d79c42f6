"""A set of constraints of one kind, and the launches that solve each of them once."""

import numpy as np

from taichi_phys.arrays import Array, Flags, Floats, Ints
from taichi_phys.runtime import backend, schedule, sweep_kernels
from taichi_phys.runtime.language import BLOCK
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.runtime.sweep_kernels import Constraint


def crowding(corners: Ints, movable: Flags, jacobi: bool) -> Ints:
    """How many constraints at most pull on a point of each constraint at once.

    A Jacobi sweep divides each move by this, and so each constraint should count its points' masses as
    split that many ways (Tonge 2012). The same share for all its points keeps momentum.
    """
    if not jacobi:
        return np.ones(len(corners), int)
    pulls = np.bincount(corners.ravel(), minlength=len(movable)) * movable
    most: Ints = pulls[corners].max(axis=1, initial=1)
    return most


class Sweep:
    """Constraints among points. The last point must be an immovable spare, for empty slots to hold."""

    def __init__(
        self,
        memory: Memory,
        kind: Constraint,
        corners: Ints,
        constants: Floats,
        movable: Flags,
        positions: Floats,
        jacobi: bool,
    ) -> None:
        self._kind, self._jacobi, self._count = kind, jacobi, len(corners)
        if jacobi:
            self._schedule = schedule.all_at_once(len(corners))
        elif backend.on_cpu():
            self._schedule = schedule.by_cluster(corners, movable, positions)
        else:
            self._schedule = schedule.by_colour(corners, movable)
        self._slots = len(self._schedule.constraint_in_slot)
        slotted_corners = self._slotted(corners, empty=len(movable) - 1).ravel()
        self._corners = memory.upload(slotted_corners)
        self._task_starts = memory.upload(self._schedule.task_starts)
        self._constants = memory.upload(self._by_lane(constants))
        self._spans = memory.zeros(self._slots // BLOCK * 3 * (kind.points - 1), BLOCK)
        self.state = memory.zeros(self._slots // BLOCK * kind.state, BLOCK)
        self._pending = memory.zeros(len(slotted_corners) if jacobi else 0, 4)
        if jacobi:
            entries = np.flatnonzero(movable[slotted_corners])
            entries = entries[np.argsort(slotted_corners[entries], kind="stable")]
            starts = np.searchsorted(slotted_corners[entries], np.arange(len(movable) + 1))
            shares = self._slotted(1 / crowding(corners, movable, jacobi))[entries // kind.points]
            self._moves_of_point = [memory.upload(array) for array in (starts, entries, shares)]

    def record_spans(self, recorder: Recorder, anchors: Buffer) -> None:
        """Needed whenever the anchors have changed."""
        arguments = self._kind, anchors, self._corners, self._spans, self._slots
        recorder.add(self._kind.name, sweep_kernels.measure_spans, *arguments, nanoseconds=5 * self._slots)

    def record_pass(self, recorder: Recorder, offsets: Buffer, last: bool) -> None:
        """One iteration. `last` says whether it ends its substep."""
        kind, starts = self._kind, self._schedule.task_starts
        shared = kind, not self._jacobi, offsets, self._pending, self._corners, self._spans
        for phase in self._schedule.phases or [range(0)]:
            slots = BLOCK * int(starts[phase.start]), BLOCK * int(starts[phase.stop])
            work = kind.nanoseconds * (slots[1] - slots[0])
            extent = (phase.start, phase.stop) if backend.on_cpu() else slots
            arguments = *shared, self._constants, self.state, self._task_starts, *extent, float(last)
            # One task has nothing to share out, however long it takes.
            work = work if len(phase) > 1 else min(work, 1)
            recorder.add(kind.name, sweep_kernels.sweep, *arguments, nanoseconds=work)
        if self._jacobi:
            buffers = offsets, self._pending, *self._moves_of_point
            work = 2 * len(self._pending)
            recorder.add(kind.name, sweep_kernels.apply_pending, *buffers, nanoseconds=work)

    def read_state(self) -> Floats:
        """A row for each constraint, in the order given."""
        fields = self._kind.state
        slotted = self.state.read().reshape(-1, fields, BLOCK).transpose(0, 2, 1).reshape(-1, fields)
        constraints = self._schedule.constraint_in_slot
        state = np.empty((self._count, fields), np.float32)
        state[constraints[constraints >= 0]] = slotted[constraints >= 0]
        return state

    def write_state(self, state: Floats) -> None:
        self.state.write(self._by_lane(state))

    def _slotted(self, values: Array, empty: float = 0) -> Array:
        padding = np.full((1, *values.shape[1:]), empty, values.dtype)
        slotted: Array = np.concatenate([values, padding])[self._schedule.constraint_in_slot]
        return slotted

    def _by_lane(self, values: Floats) -> Floats:
        slotted = self._slotted(values.astype(np.float32))
        return slotted.reshape(-1, BLOCK, values.shape[1]).transpose(0, 2, 1).reshape(-1, BLOCK)
