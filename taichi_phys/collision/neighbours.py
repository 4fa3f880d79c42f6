"""The pairs of spheres that overlap, found in a hash grid.

Each pair is found once. A sphere that fits in a cell looks only in its own row and the four after it, and
only for its like. A larger one looks all round for all that are smaller, so a few boulders do not widen the
search of all the sand.
"""

import numpy as np

from taichi_phys.arrays import Ints
from taichi_phys.collision.hash_grid import LAST_BUCKET, PER_CELL, STAGE, HashGrid, bucket_of, cell_in, row_of
from taichi_phys.runtime.language import BLOCK, IntArray, Template, Vec4, Vec4Array, func, kernel, ti
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.runtime.scan import Tally

MOST_SPHERES = 2**28
"""As a mask it tells LLVM that no index wraps, so that a sphere's parts share one address."""

REACH_MARGIN = 1.001
"""For the rounding of a cell's bounds."""


class Neighbours:
    def __init__(self, memory: Memory, grid: HashGrid, spheres: Buffer, usual: int) -> None:
        """A sphere keeps `usual` partners from the search that counts them. One with more searches again."""
        self._memory, self._grid, self._spheres, self._usual = memory, grid, spheres, usual
        self._tally, self.count = Tally(memory, STAGE), 0
        self._tally.expect(grid.count)
        self.total = self._tally.total
        """The number of pairs. So is `count`, but under a wager that is only a bound."""
        self._stash = memory.zeros(usual * grid.count, dtype=int)
        self.ends = memory.zeros(0, dtype=int)
        """Two places for each of `count` pairs."""

    @property
    def room(self) -> int:
        """For the pairs, in whole blocks."""
        return self.count + -self.count % BLOCK

    def record_count(self, recorder: Recorder) -> None:
        self._record(recorder, _count_partners, nanoseconds=30 * self._usual)
        recorder.call(lambda: setattr(self, "count", self._tally.sum_up()))

    def record_list(self, recorder: Recorder) -> None:
        recorder.call(lambda: self._memory.reserve(self.ends, 2 * self.room))
        self._record(recorder, _list_partners, self._tally.sources, self.ends, nanoseconds=3 * self._usual)

    def restore(self, pairs: Ints) -> None:
        self.count = len(pairs)
        self.total.write(np.array([self.count]))
        self._memory.reserve(self.ends, 2 * self.room)
        self._memory.fill_start(self.ends, pairs.ravel())

    def busiest(self) -> int:
        """The place that found the most partners."""
        return int(np.diff(self._tally.starts.read()[: self._grid.count + 1]).argmax())

    def _record(self, recorder: Recorder, search: Template, *outputs: Buffer, nanoseconds: float) -> None:
        grid = self._grid
        inputs = self._spheres, grid.layout, grid.buckets, grid.rows, self._stash, self._usual
        recorder.add(
            STAGE, search, *inputs, self._tally.starts, *outputs, nanoseconds=nanoseconds * grid.count
        )


@func
def search(grid: Template, place: int, sphere: Vec4, found: Template, first: int, room: int) -> int:
    """Count the pairs that a sphere is to find, and list the first `room`. `grid` is its four buffers."""
    spheres, layout, buckets, rows = ti.static(*grid)
    half_cell, count, last = 0.5001 / ti.bit_cast(layout[PER_CELL], ti.f32), 0, layout[LAST_BUCKET]
    fits, own, largest = sphere.w <= half_cell, cell_in(layout, sphere), max(sphere.w, half_cell)
    reach = Vec4(REACH_MARGIN * (sphere.w + largest))
    low, high = cell_in(layout, sphere - reach), cell_in(layout, sphere + reach)
    length = min(high.x - low.x, last) + 1
    for z in range(ti.select(fits, own.z, low.z), high.z + 1):
        for y in range(ti.select(fits & (z == own.z), own.y, low.y), high.y + 1):
            start, row = bucket_of(layout, low.x, y, z), row_of(y, z)
            is_level = (y == own.y) & (z == own.z)
            limit, after = (
                ti.select(fits & is_level, 0.0, largest),
                ti.select(fits & (not is_level), -1, place),
            )
            end = start + length
            while end > 0:  # a second time if the run wraps round the table
                for other in range(buckets[start], buckets[min(end, last + 1)]):
                    near = spheres[other & MOST_SPHERES - 1]
                    if (near - sphere).xyz.norm_sqr() < (near.w + sphere.w) ** 2:
                        is_ours = (near.w < limit) | ((near.w <= largest) & (other > after))
                        if is_ours & (rows[other] == row):
                            if count < room:
                                found[first + count] = other
                            count += 1
                start, end = 0, end - (last + 1)
    return count


@kernel
def _count_partners(
    serial: Template,
    spheres: Vec4Array,
    layout: IntArray,
    buckets: IntArray,
    rows: IntArray,
    stash: IntArray,
    usual: int,
    counts: IntArray,
) -> None:
    ti.loop_config(serialize=serial)
    for place in range(rows.shape[0]):
        count = 0
        if spheres[place].w > 0:
            count = search(
                [spheres, layout, buckets, rows], place, spheres[place], stash, usual * place, usual
            )
        counts[place] = count


@kernel
def _list_partners(
    serial: Template,
    spheres: Vec4Array,
    layout: IntArray,
    buckets: IntArray,
    rows: IntArray,
    stash: IntArray,
    usual: int,
    starts: IntArray,
    places: IntArray,
    ends: IntArray,
) -> None:
    ti.loop_config(serialize=serial)
    for place in range(places[0]):
        first, count = starts[place], starts[place + 1] - starts[place]
        if count > usual:
            search([spheres, layout, buckets, rows], place, spheres[place], ends, 2 * first, count)
        for turn in range(count):
            index = count - 1 - turn  # backwards, since a second search has left its list in the same place
            other = ends[2 * first + index] if count > usual else stash[usual * place + index]
            ends[2 * (first + index)], ends[2 * (first + index) + 1] = place, other
