"""Gravity between many bodies, by an octree (Barnes and Hut 1986).

Bodies are sorted along a Morton curve, on which every cell of the octree is a run. An item is a body, or a
cell in which the tree branches. Cell k is the one whose first child ends with body k, so each is found
without the others. An item knows its first child and what follows it, so the walk needs no stack.

A far cell acts by its mass and its quadrupole. By mass alone, the errors in a flat disc all have one sign.
"""

import numpy as np

from taichi_phys.motion.fields import TINY, inverse_square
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
from taichi_phys.runtime.sort import MORTON_BITS, Sorter, morton_code

STAGE = "gravity"

WORD_LEVELS = MORTON_BITS
LEVELS = 2 * WORD_LEVELS
"""A body a kilometre from the rest still leaves them cells of a millimetre."""

FEW = 256
"""So few bodies are summed directly."""

CHILD, LAST, NEXT, LEVEL = range(4)
"""Of an item: its first child, its last body, the item that the walk skips to, and a cell's depth."""

LOW, HIGH, SQUARES, PRODUCTS, SHAPE_ROWS = range(5)
"""Of a cell: the corners of the box round its bodies, and the covariance of its mass (xx, yy, zz; xy, yz,
zx). The w of LOW is the square of how near one opens it."""

NONE = -1
FAR = 1e37


class Octree:
    def __init__(self, memory: Memory, count: int, opening_angle: float, softening: float) -> None:
        self._count, self._angle, self._softening = count, opening_angle, softening
        self._is_flat = count <= FEW or opening_angle == 0
        self.sources, self.pulls = memory.zeros(count, 4), memory.zeros(count, 4)
        """Each body's position and its mass times G; and its acceleration and potential."""
        self.remainders = memory.zeros(count, 4)
        """What f32 leaves out of each position, which matters to a close pair far from the origin."""
        bodies = np.arange(count)
        if self._is_flat:
            self._masses, self._order = self.sources, memory.upload(bodies)
            following = np.where(bodies + 1 < count, bodies + 1, NONE)
            self._items = memory.upload(np.column_stack([np.full(count, NONE), bodies, following, bodies]))
            self._tops, self._shapes = memory.zeros(1, dtype=int), memory.zeros(0, 4)
            return
        self._sorter = Sorter(memory, count, 3 * WORD_LEVELS)
        self._order, self._masses = self._sorter.order, memory.zeros(2 * count, 4)
        self._items, self._shapes = memory.zeros(2 * count, 4, dtype=int), memory.zeros(SHAPE_ROWS * count, 4)
        self._tops = memory.zeros(count + 1, dtype=int)
        """The largest item that starts with each body."""
        self._bounds, self._codes = memory.zeros(6), memory.zeros(2 * count, dtype=int)

    def record(self, recorder: Recorder) -> None:
        count = self._count
        if not self._is_flat:
            self._record_build(recorder)
        buffers = (
            self._masses,
            self.remainders,
            self._items,
            self._shapes,
            self._tops,
            self._order,
            self.pulls,
        )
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
            recorder.add(STAGE, _weigh, *tree, self._shapes, count, level, self._angle, nanoseconds=2 * count)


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
    shapes: Vec4Array,
    count: int,
    level: int,
    angle: float,
) -> None:
    """A cell whose mass lies off its centre is opened from that much further away (Barnes 1994).

    Children are merged by their shares of the mass, since a star's moments would overflow.
    """
    ti.loop_config(serialize=serial)
    for cell in range(count):
        if items[count + cell][LEVEL] == level:
            child, last = items[count + cell][CHILD], items[count + cell][LAST]
            centre, mass, low, high = masses[last].xyz, 0.0, Vec3(FAR), Vec3(-FAR)
            squares, products = Vec3(0.0), Vec3(0.0)
            while True:
                part = masses[child]
                mass += part.w
                share, way = part.w / max(mass, 1e-37), part.xyz - centre
                centre += share * way
                squares = (1 - share) * (squares + share * way * way)
                products = (1 - share) * (products + share * way * way.yzx)
                if child < count:
                    low, high = min(low, part.xyz), max(high, part.xyz)
                else:
                    row = SHAPE_ROWS * (child - count)
                    low, high = min(low, shapes[row + LOW].xyz), max(high, shapes[row + HIGH].xyz)
                    squares += share * shapes[row + SQUARES].xyz
                    products += share * shapes[row + PRODUCTS].xyz
                if items[child][LAST] == last:
                    break
                child = items[child][NEXT]
            reach, own = (high - low).max() / angle + (centre - (low + high) / 2).norm(), SHAPE_ROWS * cell
            masses[count + cell] = Vec4(centre, mass)
            shapes[own + LOW] = Vec4(low, ti.select(mass > 0, reach**2, -1.0))
            shapes[own + HIGH] = Vec4(high, 0.0)
            shapes[own + SQUARES], shapes[own + PRODUCTS] = Vec4(squares, 0.0), Vec4(products, 0.0)


@func
def _cluster_pull(
    way: Vec3, strength: float, squares: Vec3, products: Vec3, softening_squared: float
) -> Vec4:
    """As `inverse_square`, to second order in the covariance S. With n = way/r, the potential is

    −strength/r · (1 + (3·n·S·n − trace S) / 2r²)
    """
    nearness = 1 / ti.sqrt(way.norm_sqr() + (softening_squared + TINY))
    axis, depth, shrink = way * nearness, strength * nearness, nearness * nearness
    leaning = squares * axis + products * axis.yzx + products.zxy * axis.zxy
    along, trace = axis.dot(leaning), squares.sum()
    pull = axis + shrink * ((7.5 * along - 1.5 * trace) * axis - 3 * leaning)
    return Vec4(depth * nearness * pull, -depth * (1 + shrink * (1.5 * along - 0.5 * trace)))


@func
def _add(sums: Template, lane: int, pull: Vec4) -> None:
    put(sums, 0, lane, get(sums, 0, lane) + pull.xyz)
    sums[at(3, lane)] = sums[at(3, lane)] + pull.w


@kernel
def _walk(
    serial: Template,
    masses: Vec4Array,
    remainders: Vec4Array,
    items: Int4Array,
    shapes: Vec4Array,
    tops: IntArray,
    order: IntArray,
    pulls: Vec4Array,
    count: int,
    softening_squared: float,
) -> None:
    """Neighbours on the curve walk together, and open a cell if any of them must."""
    ti.loop_config(serialize=serial)
    for block in range(lanes.blocks(count)):
        positions, sums, first, item = lanes.scratch(6), lanes.scratch(4), block * width(), tops[0]
        for lane in range(width()):
            body = min(first + lane, count - 1)
            put(positions, 0, lane, masses[body].xyz)
            put(positions, 3, lane, remainders[order[body]].xyz)
        while item != NONE:
            mass, following = masses[item], items[item][NEXT]
            if item < count:
                remainder = remainders[order[item]].xyz
                for lane in range(width()):
                    way = (mass.xyz - get(positions, 0, lane)) + (remainder - get(positions, 3, lane))
                    strength = ti.select(first + lane == item, 0.0, mass.w)
                    _add(sums, lane, inverse_square(way, strength, softening_squared))
            else:
                row, opens = SHAPE_ROWS * (item - count), 0
                reach = shapes[row + LOW].w
                for lane in range(width()):
                    opens |= int((mass.xyz - get(positions, 0, lane)).norm_sqr() <= reach)
                if opens:
                    following = items[item][CHILD]
                elif mass.w > 0:
                    squares, products = shapes[row + SQUARES].xyz, shapes[row + PRODUCTS].xyz
                    for lane in range(width()):
                        way = mass.xyz - get(positions, 0, lane)
                        _add(sums, lane, _cluster_pull(way, mass.w, squares, products, softening_squared))
            item = following
        for lane in range(min(width(), count - first)):
            pulls[order[first + lane]] = Vec4(get(sums, 0, lane), sums[at(3, lane)])
