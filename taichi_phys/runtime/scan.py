"""Prefix sums: how a list whose length depends on the data gets one order, and room for all of it."""

import numpy as np

from taichi_phys.runtime import backend, wager
from taichi_phys.runtime.language import IntArray, Template, func, kernel, macro, rolled, ti
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.recorder import Recorder

CHUNK = 256
"""Elements that one thread walks through."""

GPU_GROUP = 64
"""Chunks that one thread of a GPU sums, so that its one thread for all of those has few left."""

ROOMIER = 1.5
"""A list is expected to stay within this many times the greatest length that it has had."""


def chunks(count: int) -> int:
    return -(-count // CHUNK)


class Tally:
    """Where each of some sources starts its part of a list.

    A kernel stores in `starts` how many entries each source has. `sum_up` then turns those counts into
    starts, with the total after the last, and the caller makes room and lets the sources write.

    Under a wager the host knows only a bound on each count, so kernels go by `sources` and `total`. A list
    that passes its bound has both put at zero, and nothing is written.
    """

    def __init__(self, memory: Memory, stage: str, sources: Buffer | None = None) -> None:
        """`sources` is the `total` of another list, if its entries are the sources."""
        self._memory, self.count, self._is_told = memory, 0, sources is None
        self.sources = memory.zeros(1, dtype=int) if sources is None else sources
        """`count`, for kernels."""
        self.starts, self._chunk_sums, self.total = (memory.zeros(1, dtype=int) for _ in range(3))
        self._bound = 0
        recorder, buffers = Recorder(), (self.starts, self._chunk_sums, self.sources, self.total)
        recorder.add(stage, _scan, *buffers, nanoseconds=lambda: 1 + self.count / 2)
        self._scan = recorder.finish()

    def expect(self, sources: int) -> None:
        if sources != self.count:
            self.count = sources
            self._tell()
            if not sources:
                self.total.write(np.zeros(1, int))
            self._memory.reserve(self.starts, sources + 1)
            self._memory.reserve(self._chunk_sums, chunks(sources))

    def sum_up(self, is_usually_empty: bool = False) -> int:
        """Returns the length of the list, and so waits for the device; or under a wager, a bound on it."""
        if not self.count:
            return 0
        self._scan.run()
        if stakes := wager.current():
            bound = 0 if is_usually_empty else self._bound
            stakes.stake(self.total, 0, bound, fuse=self.sources)
            stakes.if_lost(self._tell)
            return bound
        total = self.total.first()
        if not is_usually_empty and total > self._bound / ROOMIER**0.5:
            self._bound = int(ROOMIER * total)
        return total

    def _tell(self) -> None:
        if self._is_told:
            self.sources.write(np.array([self.count]))


@func
def lowest_bit(mask: int) -> int:
    return ti.math.popcnt((mask & -mask) - 1)


@macro
def _group_size() -> int:
    return 1 if backend.on_cpu() else GPU_GROUP


@func
def scan_in_place(serial: Template, values: Template, chunk_sums: Template, count: int) -> None:
    """Replace each value by the sum of those before it, and put the total after the last."""
    ti.loop_config(serialize=serial)
    for chunk in range((count + CHUNK - 1) // CHUNK):
        total = 0
        for index in rolled(chunk * CHUNK, min(chunk * CHUNK + CHUNK, count)):
            total += values[index]
        chunk_sums[chunk] = total
    size = ti.static(_group_size())
    if ti.static(size > 1):
        for group in range((count + CHUNK * size - 1) // (CHUNK * size)):
            for chunk in range(group * size + 1, min(group * size + size, (count + CHUNK - 1) // CHUNK)):
                chunk_sums[chunk] = chunk_sums[chunk - 1] + chunk_sums[chunk]
    ti.loop_config(serialize=serial)
    for _ in range(1):
        total, last = 0, (count + CHUNK - 1) // CHUNK - 1
        for group in rolled((count + CHUNK * size - 1) // (CHUNK * size)):
            total += chunk_sums[min(group * size + size - 1, last)]
            chunk_sums[min(group * size + size - 1, last)] = total
        values[count] = total
    ti.loop_config(serialize=serial)
    for chunk in range((count + CHUNK - 1) // CHUNK):
        total, first = 0, chunk - chunk % size
        if first > 0:
            total = chunk_sums[first - 1]
        if chunk > first:  # only the last of a group counts those before the group
            total += chunk_sums[chunk - 1]
        for index in rolled(chunk * CHUNK, min(chunk * CHUNK + CHUNK, count)):
            values[index], total = total, total + values[index]


@kernel
def _scan(serial: Template, values: IntArray, chunk_sums: IntArray, count: IntArray, total: IntArray) -> None:
    scan_in_place(serial, values, chunk_sums, count[0])
    total[0] = values[count[0]]
