"""The broad phase for things of mixed size: a bounding volume hierarchy of moving boxes.

Items are sorted along a Morton curve, and the tree over them is implicit: node k has the children 4k + 1
to 4k + 4. A box is given at both ends of a span of time, and its sides move at a constant rate in between.
Things that travel together then stay apart however fast they go, which a box round each whole path would
not show.
"""

import numpy as np

from taichi_phys.collision.hash_grid import cell_of
from taichi_phys.runtime.language import IntArray, Template, Vec4, Vec4Array, func, kernel, macro, packed, ti
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.packs import Packs, above, either, pack
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.runtime.scan import Tally, lowest_bit
from taichi_phys.runtime.sort import MORTON_BITS, Sorter, morton_code
from taichi_phys.runtime.vectors import element

STAGE = "broad phase"

LOW, HIGH, END_LOW, END_HIGH = range(ROWS := 4)
"""The rows of a box. An item's `LOW.w` is its first partner: it pairs only with items from that one on. It is
marked if its `END_HIGH.w` is 1."""

CHILDREN = 4

STASH = 16
"""An item keeps this many partners from the search that counts them. One with more searches again."""

NOWHERE = 1e30
EMPTY = np.array([[NOWHERE] * 3 + [0], [-NOWHERE] * 3 + [-1]] * 2)


class Bvh:
    def __init__(
        self, memory: Memory, boxes: Buffer, askers: int, typical_size: float, unlisted: int = 0
    ) -> None:
        """Only the first `askers` items look for partners. The first `unlisted` are nobody's."""
        self._unlisted = unlisted
        self._memory, self._boxes, self._count = memory, boxes, len(boxes) // ROWS - unlisted
        self._per_cell, self.pair_count = 1 / typical_size, 0
        self._levels = [range(self._count)]
        """The nodes that are in use, from the leaves up."""
        while len(self._levels[-1]) > 1 or len(self._levels) == 1:
            self._levels.append(range(-(-len(self._levels[-1]) // CHILDREN)))
        firsts = [(CHILDREN**depth - 1) // (CHILDREN - 1) for depth in reversed(range(len(self._levels)))]
        self._levels = [
            range(first, first + len(used)) for first, used in zip(firsts, self._levels, strict=True)
        ]
        self._nodes = memory.upload(np.tile(EMPTY, (self._levels[0].stop + CHILDREN, 1)))
        """Boxes whose `HIGH.w` is the last item that they hold."""
        self._sorter, self._tally = Sorter(memory, self._count, 3 * MORTON_BITS), Tally(memory, STAGE)
        self._tally.expect(askers)
        self.starts = self._tally.starts
        """Where each asker's pairs start."""
        self.total = self._tally.total
        """`pair_count`, for kernels."""
        self._stash = memory.zeros(STASH * askers, dtype=int)
        self.pairs = memory.zeros(0, dtype=int)
        """Two items for each of `pair_count` pairs."""

    def record_build(self, recorder: Recorder) -> None:
        """Group the items by where they now are. A tree that is out of date is slower, but never wrong."""
        recorder.add(
            STAGE,
            _encode,
            self._boxes,
            self._sorter.keys,
            self._unlisted,
            self._per_cell,
            nanoseconds=8 * self._count,
        )
        self._sorter.record(recorder, STAGE)

    def record_refit(self, recorder: Recorder) -> None:
        leaves, *parents = self._levels
        buffers = self._boxes, self._sorter.order, self._nodes
        recorder.add(STAGE, _fit_leaves, *buffers, self._unlisted, leaves.start, nanoseconds=8 * self._count)
        for level in parents:
            recorder.add(
                STAGE, _fit_parents, self._nodes, level.start, level.stop, nanoseconds=15 * len(level)
            )

    def record_pairs(self, recorder: Recorder, only_marked: bool = False) -> None:
        """All of them, or only those that hold a marked item."""
        tally = self._tally
        arguments = (
            self._boxes,
            self._nodes,
            self._levels[0].start,
            tally.sources,
            tally.starts,
            self._stash,
            self.pairs,
            1.0 if only_marked else -NOWHERE,
        )
        recorder.add(
            STAGE, _find_pairs, *arguments, False, nanoseconds=(100 if only_marked else 500) * tally.count
        )
        recorder.call(self._make_room)
        recorder.add(STAGE, _find_pairs, *arguments, True, nanoseconds=30 * tally.count)

    def _make_room(self) -> None:
        self.pair_count = self._tally.sum_up()
        self._memory.reserve(self.pairs, 2 * self.pair_count)


@func
def box_at(boxes: Template, index: int) -> Template:
    return [boxes[ROWS * index + row] for row in ti.static(range(ROWS))]


def stay_apart(a: Packs, b: Packs) -> Packs:
    """Along each axis, for two boxes."""
    return either(*(above(p[LOW], q[HIGH]) & above(p[END_LOW], q[END_HIGH]) for p, q in ((a, b), (b, a))))


@macro
def _children_met(nodes: Template, node: Template, box: Template, least_mark: Template) -> Template:
    """A bit for each. There is no branch here to guess wrong."""
    apart, passed = [], []
    for child in range(CHILDREN):
        other = [pack(element(nodes, ROWS * (CHILDREN * node + 1 + child) + row)) for row in range(ROWS)]
        bit = ti.lang.matrix.make_matrix([1 << child] * 3 + [0], ti.i32)
        apart.append(ti.select(stay_apart([*map(pack, box)], other).value, bit, 0))
        last, mark = (element(other[row].value, 3) for row in (HIGH, END_HIGH))
        is_passed = (element(box[LOW], 3) > last) | (element(box[END_HIGH], 3) + mark < least_mark)
        passed.append(ti.select(is_passed, 1 << child, 0))
    by_axis = pack(either(*apart)).value
    return either(*passed, *(element(by_axis, axis) for axis in range(3))) ^ 2**CHILDREN - 1


@kernel
def _encode(serial: Template, boxes: Vec4Array, keys: IntArray, first: int, per_cell: float) -> None:
    """The curve wraps round, so it needs no bounds, and a far outlier spoils nothing."""
    ti.loop_config(serialize=serial)
    for index in range(keys.shape[0]):
        item = first + index
        keys[index] = morton_code(
            cell_of((boxes[ROWS * item + LOW] + boxes[ROWS * item + HIGH]) / 2, per_cell)
        )


@kernel
def _fit_leaves(
    serial: Template, boxes: Vec4Array, order: IntArray, nodes: Vec4Array, first: int, first_leaf: int
) -> None:
    ti.loop_config(serialize=serial)
    for leaf in range(order.shape[0]):
        item = first + order[leaf]
        for row in ti.static(range(ROWS)):
            side = boxes[ROWS * item + row]
            nodes[ROWS * (first_leaf + leaf) + row] = (
                side if ti.static(row == END_HIGH) else Vec4(side.xyz, item)
            )


@kernel
def _fit_parents(serial: Template, nodes: Vec4Array, first: int, end: int) -> None:
    ti.loop_config(serialize=serial)
    for node in range(first, end):
        for row in ti.static(range(ROWS)):
            sides = [
                nodes[ROWS * (CHILDREN * node + 1 + child) + row] for child in ti.static(range(CHILDREN))
            ]
            nodes[ROWS * node + row] = min(*sides) if ti.static(row in (LOW, END_LOW)) else max(*sides)


@packed
@kernel
def _find_pairs(
    serial: Template,
    boxes: Vec4Array,
    nodes: Vec4Array,
    first_leaf: int,
    askers: IntArray,
    starts: IntArray,
    stash: IntArray,
    pairs: IntArray,
    least_mark: float,
    storing: int,
) -> None:
    ti.loop_config(serialize=serial)
    for item in range(askers[0]):
        box, found, node = box_at(boxes, item), 0, 0
        is_stashed = storing and starts[item + 1] - starts[item] <= STASH
        for index in range(starts[item + 1] - starts[item] if is_stashed else 0):
            place = 2 * (starts[item] + index)
            pairs[place], pairs[place + 1] = item, stash[STASH * item + index]
        later, much_later = 0, 0  # four bits a level: the children that are met, and not yet visited
        while not is_stashed:
            met = _children_met(nodes, node, box, least_mark)
            while met and CHILDREN * node + 1 >= first_leaf:
                other = int(nodes[ROWS * (CHILDREN * node + 1 + lowest_bit(met)) + HIGH].w)
                if storing:
                    place = 2 * (starts[item] + found)
                    pairs[place], pairs[place + 1] = item, other
                elif found < STASH:
                    stash[STASH * item + found] = other
                found, met = found + 1, met & met - 1
            while not met and node > 0:
                node, met = node - 1 >> 2, later & 15
                later, much_later = later >> 4 | (much_later & 15) << 24, much_later >> 4
            if not met:
                break
            node = CHILDREN * node + 1 + lowest_bit(met)
            later, much_later = (later & 2**24 - 1) << 4 | met & met - 1, much_later << 4 | later >> 24
        if not storing:
            starts[item] = found
