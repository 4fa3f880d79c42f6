"""The broad phase for things of about one size: a spatial hash, without bounds (Teschner 2003).

The hash is linear, so a row of cells along X is one run of buckets, and neighbouring rows stay a fixed way
apart in memory. Points that are kept in the buckets' order are then searched as a few streams.
"""

import numpy as np

from taichi_phys.runtime.lanes import store
from taichi_phys.runtime.language import IntArray, Template, Vec4, Vec4Array, func, kernel, ti
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.runtime.scan import CHUNK, chunks
from taichi_phys.runtime.sort import Sorter

STAGE = "hash grid"

FURTHEST_CELL = 2.0**29
"""Cells beyond this are one, so that their index cannot overflow."""

STRIDES = 0.7548777, 0.5698403
"""Of the table, for a step along Y and along Z. These spread the rows most evenly (Roberts 2018)."""

PER_CELL, LAST_BUCKET, Y_STRIDE, Z_STRIDE = range(4)


class HashGrid:
    """Sorts spheres by their cells, in the same order on every run. One with no radius is left out."""

    def __init__(self, memory: Memory, count: int, cell: float) -> None:
        self.count, bits = count, count.bit_length()
        self._sorter = Sorter(memory, count, bits + 1)
        self.order = self._sorter.order
        """The index that each place was sorted from. The spheres that are left out come last."""
        self.rows = self._sorter.keys
        """After `record_index`, the row of cells at each place. Rows may share buckets."""
        self.buckets = memory.zeros(2**bits + 1, dtype=int)
        """Where each bucket starts."""
        strides = [int(share * 2**bits) | 1 for share in STRIDES]
        self.layout = memory.upload(np.array([np.float32(1 / cell).view(np.int32), 2**bits - 1, *strides]))

    def record_sort(self, recorder: Recorder, spheres: Buffer, places: Buffer) -> None:
        """Sort `spheres[places[index]]`, each a centre and a radius."""
        recorder.add(
            STAGE, _hash, spheres, places, self.layout, self._sorter.keys, nanoseconds=5 * self.count
        )
        self._sorter.record(recorder, STAGE)

    def record_index(self, recorder: Recorder, spheres: Buffer) -> None:
        """Once `spheres` are in the sorted order."""
        buffers = spheres, self.layout, self.rows, self.buckets
        recorder.add(STAGE, _index, *buffers, chunks(len(self.buckets)), nanoseconds=12 * self.count)


@func
def cell_of(position: Vec4, per_cell: float) -> Template:
    return ti.floor(ti.math.clamp(position.xyz * per_cell, -FURTHEST_CELL, FURTHEST_CELL), int)


@func
def cell_in(layout: Template, position: Vec4) -> Template:
    return cell_of(position, ti.bit_cast(layout[PER_CELL], ti.f32))


@func
def row_of(y: int, z: int) -> int:
    return y << 16 | z & 0xFFFF


@func
def bucket_of(layout: Template, x: int, y: int, z: int) -> int:
    x_y_z = ti.cast(ti.Vector([x, y, z]), ti.u32) * ti.cast(
        ti.Vector([1, layout[Y_STRIDE], layout[Z_STRIDE]]), ti.u32
    )
    return ti.cast(x_y_z.sum(), int) & layout[LAST_BUCKET]


@kernel
def _hash(serial: Template, spheres: Vec4Array, places: IntArray, layout: IntArray, keys: IntArray) -> None:
    ti.loop_config(serialize=serial)
    for index in range(keys.shape[0]):
        sphere = spheres[places[index]]
        x, y, z = cell_in(layout, sphere)
        keys[index] = ti.select(sphere.w > 0, bucket_of(layout, x, y, z), layout[LAST_BUCKET] + 1)


@kernel
def _index(
    serial: Template,
    spheres: Vec4Array,
    layout: IntArray,
    keys: IntArray,
    buckets: IntArray,
    chunk_count: int,
) -> None:
    ti.loop_config(serialize=serial)
    for chunk in range(chunk_count):
        place, high = 0, keys.shape[0]
        while place < high:
            middle = (place + high) >> 1
            if keys[middle] < chunk * CHUNK:
                place = middle + 1
            else:
                high = middle
        for bucket in range(chunk * CHUNK, min(chunk * CHUNK + CHUNK, buckets.shape[0])):
            buckets[bucket] = place
            while place < keys.shape[0]:
                if keys[place] > bucket:
                    break
                place += 1
    ti.loop_config(serialize=serial)
    for place in range(keys.shape[0]):
        cell = cell_in(layout, spheres[place])
        keys[place] = row_of(cell.y, cell.z)


@kernel
def renumber(serial: Template, slots: IntArray, places: IntArray, origins: IntArray) -> None:
    """Give each slot its place in the grid's order, and each place the one that it had before."""
    ti.loop_config(serialize=serial)
    for place in range(slots.shape[0]):
        origins[place] = places[slots[place]]
        places[slots[place]] = place


@kernel
def permute(serial: Template, values: Vec4Array, origins: IntArray, scratch: Vec4Array) -> None:
    ti.loop_config(serialize=serial)
    for place in range(values.shape[0]):
        store(scratch, place, values[origins[place]])
    ti.loop_config(serialize=serial)
    for place in range(values.shape[0]):
        store(values, place, scratch[place])
