"""The broad phase for things of one size: a spatial hash, without bounds (Teschner 2003)."""

from taichi_phys.runtime.language import IntArray, Template, Vec4, Vec4Array, func, kernel, ti
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.runtime.scan import Tally
from taichi_phys.runtime.sort import Sorter

STAGE = "hash grid"

CELL_MARGIN = 1.001
"""Cells are a little wider than the radius, for the rounding of the distance."""

FURTHEST_CELL = 2.0**30
"""Cells beyond this are one, so that their index cannot overflow."""


class HashGrid:
    """Lists each point's neighbours within a radius, in the same order on every run."""

    def __init__(self, memory: Memory, positions: Buffer, radius: float) -> None:
        self._memory, count = memory, len(positions)
        bits = count.bit_length() + 1
        sorter, bucket_starts = Sorter(memory, count, bits), memory.zeros(2**bits + 1, dtype=int)
        self._tally = Tally(memory, STAGE)
        self._tally.expect(count)
        self.starts, self.neighbours = self._tally.starts, memory.zeros(0, dtype=int)
        """Point i has `neighbours[starts[i] : starts[i + 1]]`."""

        grid = positions, count, 1 / (CELL_MARGIN * radius), 2**bits - 1
        lists = sorter.order, bucket_starts, self.starts, self.neighbours
        recorder = Recorder()
        recorder.add(STAGE, _hash, *grid, sorter.keys, nanoseconds=5 * count)
        sorter.record(recorder, STAGE)
        recorder.add(STAGE, _find_buckets, sorter.keys, count, bucket_starts, nanoseconds=60 * count)
        recorder.add(STAGE, _gather, *grid, *lists, radius, False, nanoseconds=300 * count)
        recorder.call(lambda: memory.reserve(self.neighbours, self._tally.sum_up()))
        recorder.add(STAGE, _gather, *grid, *lists, radius, True, nanoseconds=300 * count)
        self.update = recorder.finish().run
        """Find the neighbours of the positions as they now are."""


@func
def cell_of(position: Vec4, per_cell: float) -> Template:
    return ti.floor(ti.math.clamp(position.xyz * per_cell, -FURTHEST_CELL, FURTHEST_CELL), int)


@func
def _bucket(cell: Template, last_bucket: int) -> int:
    """Cells along X have buckets side by side, which the cache likes."""
    return (cell.x + (cell.y * 19349663 ^ cell.z * 83492791)) & last_bucket


@kernel
def _hash(
    serial: Template, positions: Vec4Array, count: int, per_cell: float, last_bucket: int, keys: IntArray
) -> None:
    ti.loop_config(serialize=serial)
    for point in range(count):
        keys[point] = _bucket(cell_of(positions[point], per_cell), last_bucket)


@kernel
def _find_buckets(serial: Template, sorted_keys: IntArray, count: int, bucket_starts: IntArray) -> None:
    ti.loop_config(serialize=serial)
    for bucket in range(bucket_starts.shape[0]):
        low, high = 0, count
        while low < high:
            middle = (low + high) >> 1
            if sorted_keys[middle] < bucket:
                low = middle + 1
            else:
                high = middle
        bucket_starts[bucket] = low


@kernel
def _gather(
    serial: Template,
    positions: Vec4Array,
    count: int,
    per_cell: float,
    last_bucket: int,
    order: IntArray,
    bucket_starts: IntArray,
    starts: IntArray,
    neighbours: IntArray,
    radius: float,
    storing: int,
) -> None:
    ti.loop_config(serialize=serial)
    for point in range(count):
        here, found = positions[point], 0
        for z, y, x in ti.ndrange((-1, 2), (-1, 2), (-1, 2)):
            cell = cell_of(here, per_cell) + ti.Vector([x, y, z])
            bucket = _bucket(cell, last_bucket)
            for place in range(bucket_starts[bucket], bucket_starts[bucket + 1]):
                other = order[place]
                is_near = other != point and (positions[other] - here).xyz.norm_sqr() <= radius * radius
                if is_near and (cell_of(positions[other], per_cell) == cell).all():  # buckets collide
                    if storing:
                        neighbours[starts[point] + found] = other
                    found += 1
        if not storing:
            starts[point] = found
