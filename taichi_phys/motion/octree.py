"""Gravity between many bodies, by an octree (Barnes and Hut 1986).

Bodies are sorted along a Morton curve, on which every cell of the octree is a run. An item is a body, or a
cell in which the tree branches. Cell k is the one whose first child ends with body k, so each is found
without the others. An item knows its first child and what follows it, so the walk needs no stack.
"""

import numpy as np

from taichi_phys.motion.fields import inverse_square
from taichi_phys.runtime import lanes
from taichi_phys.runtime.lanes import at, get, put, width
from taichi_phys.runtime.language import (
    FloatArray,
    Int4Array,
    IntArray,
    Template,
    Vec3,
    Vec4,
    Vec4Array,
    func,
    kernel,
    ti,
)
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.runtime.sort import Sorter, morton_code

STAGE = "gravity"

WORD_LEVELS = 10
LEVELS = 2 * WORD_LEVELS
"""A body a kilometre from the rest still leaves them cells of a millimetre."""

FEW = 256
"""So few bodies are summed directly."""

CHILD, LAST, NEXT, LEVEL = range(4)
"""Of an item: its first child, its last body, the item that the walk skips to, and a cell's depth."""

NONE = -1
FAR = 1e37


class Octree:
    def __init__(self, memory: Memory, count: int, opening_angle: float, softening: float) -> None:
        self._count, self._angle, self._softening = count, opening_angle, softening
        self._is_flat = count <= FEW or opening_angle == 0
        self.sources, self.pulls = memory.zeros(count, 4), memory.zeros(count, 4)
        """Each body's position and its mass times G; and its acceleration and potential."""
        bodies = np.arange(count)
        if self._is_flat:
            self._masses, self._order = self.sources, memory.upload(bodies)
            following = np.where(bodies + 1 < count, bodies + 1, NONE)
            self._items = memory.upload(np.column_stack([np.full(count, NONE), bodies, following, bodies]))
            self._tops, self._boxes = memory.zeros(1, dtype=int), memory.zeros(0, 4)
            return
        self._sorter = Sorter(memory, count, 3 * WORD_LEVELS)
        self._order, self._masses = self._sorter.order, memory.zeros(2 * count, 4)
        self._items, self._boxes = memory.zeros(2 * count, 4, dtype=int), memory.zeros(2 * count, 4)
        """For each cell, the corners of the box round its bodies. The first's w is how near one opens it."""
        self._tops = memory.zeros(count + 1, dtype=int)
        """The largest item that starts with each body."""
        self._bounds, self._codes = memory.zeros(6), memory.zeros(2 * count, dtype=int)

    def record(self, recorder: Recorder) -> None:
        count = self._count
        if not self._is_flat:
            self._record_build(recorder)
        buffers = self._masses, self._items, self._boxes, self._tops, self._order, self.pulls
        work = count * (1 + count / 2 if self._is_flat else 1000)
        recorder.add(STAGE, _walk, *buffers, count, self._softening**2, nanoseconds=work)

    def _record_build(self, recorder: Recorder) -> None:
        count, sorter, codes = self._count, self._sorter, self._codes
        recorder.add(STAGE, _encode, self.sources, self._bounds, codes, sorter.keys, nanoseconds=20 * count)
        sorter.record(recorder, STAGE)
        recorder.add(STAGE, _take_high_words, codes, sorter.order, sorter.keys, nanoseconds=count)
        sorter.record(recorder, STAGE, resuming=True)
        tree = self._masses, self._items
        recorder.add(
            STAGE, _branch, self.sources, codes, sorter.order, *tree, self._tops, nanoseconds=60 * count
        )
        for level in reversed(range(LEVELS + 1)):
            recorder.add(STAGE, _weigh, *tree, self._boxes, count, level, self._angle, nanoseconds=2 * count)


@kernel
def _encode(
    serial: Template, sources: Vec4Array, bounds: FloatArray, codes: IntArray, keys: IntArray
) -> None:
    """`bounds` holds the least of each coordinate, and then the least of its opposite."""
    ti.loop_config(serialize=serial)
    for side in range(6):
        bounds[side] = FAR
    ti.loop_config(serialize=serial)
    for body in range(sources.shape[0]):
        for side in ti.static(range(6)):
            value = sources[body][side % 3] * (1 if side < 3 else -1)
            if value < bounds[side]:
                ti.atomic_min(bounds[side], value)
    ti.loop_config(serialize=serial)
    for body in range(sources.shape[0]):
        low, high = Vec3(bounds[0], bounds[1], bounds[2]), -Vec3(bounds[3], bounds[4], bounds[5])
        cell = int((sources[body].xyz - low) / max((high - low).max(), 1e-30) * 2**LEVELS)
        cell = ti.math.clamp(cell, 0, 2**LEVELS - 1)
        codes[2 * body], codes[2 * body + 1] = morton_code(cell >> WORD_LEVELS), morton_code(cell)
        keys[body] = codes[2 * body + 1]


@kernel
def _take_high_words(serial: Template, codes: IntArray, order: IntArray, keys: IntArray) -> None:
    ti.loop_config(serialize=serial)
    for place in range(order.shape[0]):
        keys[place] = codes[2 * order[place]]


@func
def _shared_levels(codes: Template, order: Template, one: int, other: int) -> int:
    """The depth of the smallest cell that holds the bodies at two places. NONE, past either end."""
    levels = NONE
    if 0 <= other < order.shape[0]:
        high, low = [
            codes[2 * order[one] + word] ^ codes[2 * order[other] + word] for word in ti.static(range(2))
        ]
        differing = ti.select(high != 0, high, low)
        for shift in ti.static([1, 2, 4, 8, 16]):
            differing |= differing >> shift
        levels = ti.select(high != 0, WORD_LEVELS, LEVELS) - (ti.math.popcnt(differing) + 2) // 3
    return levels


@kernel
def _branch(
    serial: Template,
    sources: Vec4Array,
    codes: IntArray,
    order: IntArray,
    masses: Vec4Array,
    items: Int4Array,
    tops: IntArray,
) -> None:
    """Bodies are the first items, and cells follow."""
    ti.loop_config(serialize=serial)
    for body in range(order.shape[0]):
        masses[body] = sources[order[body]]
        items[body], items[order.shape[0] + body] = [NONE, body, NONE, NONE], [NONE, body, NONE, NONE]
        tops[order.shape[0]] = NONE
    ti.loop_config(serialize=serial)
    for first in range(order.shape[0]):
        item, last, outer = first, first, _shared_levels(codes, order, first, first - 1)
        level = _shared_levels(codes, order, first, last + 1)
        while level > outer:
            cell, beyond = order.shape[0] + last, order.shape[0]
            while beyond - last > 1:
                middle = (last + beyond) >> 1
                if _shared_levels(codes, order, first, middle) >= level:
                    last = middle
                else:
                    beyond = middle
            items[cell] = [item, last, NONE, level]
            item, level = cell, _shared_levels(codes, order, first, last + 1)
        tops[first] = item
    ti.loop_config(serialize=serial)
    for item in range(items.shape[0]):
        items[item][NEXT] = tops[items[item][LAST] + 1]


@kernel
def _weigh(
    serial: Template,
    masses: Vec4Array,
    items: Int4Array,
    boxes: Vec4Array,
    count: int,
    level: int,
    angle: float,
) -> None:
    """A cell whose mass lies off its centre is opened from that much further away (Barnes 1994)."""
    ti.loop_config(serialize=serial)
    for cell in range(count):
        if items[count + cell][LEVEL] == level:
            child, last = items[count + cell][CHILD], items[count + cell][LAST]
            origin, moment, mass, low, high = masses[last].xyz, Vec3(0.0), 0.0, Vec3(FAR), Vec3(-FAR)
            while True:
                part = masses[child]
                moment, mass = moment + part.w * (part.xyz - origin), mass + part.w
                if child < count:
                    low, high = min(low, part.xyz), max(high, part.xyz)
                else:
                    low, high = (
                        min(low, boxes[2 * (child - count)].xyz),
                        max(high, boxes[2 * (child - count) + 1].xyz),
                    )
                if items[child][LAST] == last:
                    break
                child = items[child][NEXT]
            centre = origin + moment / max(mass, 1e-37)
            reach = (high - low).max() / angle + (centre - (low + high) / 2).norm()
            masses[count + cell] = Vec4(centre, mass)
            boxes[2 * cell], boxes[2 * cell + 1] = (
                Vec4(low, ti.select(mass > 0, reach**2, -1.0)),
                Vec4(high, 0.0),
            )


@kernel
def _walk(
    serial: Template,
    masses: Vec4Array,
    items: Int4Array,
    boxes: Vec4Array,
    tops: IntArray,
    order: IntArray,
    pulls: Vec4Array,
    count: int,
    softening_squared: float,
) -> None:
    """Neighbours on the curve walk together, and open a cell if any of them must."""
    ti.loop_config(serialize=serial)
    for block in range(lanes.blocks(count)):
        positions, sums, first, item = lanes.scratch(3), lanes.scratch(4), block * width(), tops[0]
        for lane in range(width()):
            put(positions, 0, lane, masses[min(first + lane, count - 1)].xyz)
        while item != NONE:
            mass, opens = masses[item], 0
            if item >= count:
                reach = boxes[2 * (item - count)].w
                for lane in range(width()):
                    opens |= int((mass.xyz - get(positions, 0, lane)).norm_sqr() <= reach)
            if opens:
                item = items[item][CHILD]
            else:
                for lane in range(width()):
                    pull = inverse_square(mass.xyz - get(positions, 0, lane), mass.w, softening_squared)
                    put(sums, 0, lane, get(sums, 0, lane) + pull.xyz)
                    sums[at(3, lane)] = sums[at(3, lane)] + pull.w
                item = items[item][NEXT]
        for lane in range(min(width(), count - first)):
            pulls[order[first + lane]] = Vec4(get(sums, 0, lane), sums[at(3, lane)])
