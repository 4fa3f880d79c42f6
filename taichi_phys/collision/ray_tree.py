"""The BVH as rays use it: over boxes that stand still, and walked from near to far.

The Morton curve jumps, so some runs along it have long boxes, which few neighbours touch but many rays
cross. Here the items are halved along their longest side instead, and regrouped only once they have mixed.
"""

import numpy as np

from taichi_phys.arrays import Floats, Ints
from taichi_phys.collision.bvh import CHILDREN, EMPTY, HIGH, LOW, ROWS, Bvh
from taichi_phys.collision.rays import MISS, PADDING, box_distance
from taichi_phys.runtime.language import Template, func, ti
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.recorder import replay_of

ALL_CHILDREN = 2**CHILDREN - 1

STALE = 1.25
"""Items are regrouped when the groups have spread to this many times their size."""

Walk = ti.types.struct(node=int, owed=int, near=ti.u32, far=ti.u32)
"""A node, with a bit for each child that is still to be visited; and the same bits of its ancestors."""


class RayTree(Bvh):
    def __init__(self, memory: Memory, capacity: int) -> None:
        self.capacity = max(capacity, 2)  # so that the root is no leaf
        super().__init__(memory, memory.zeros(ROWS * self.capacity, 4), 0, 1.0)
        self.nodes, self.first_leaf = self._nodes, self._levels[0].start
        self._refit, self._spread = replay_of(self.record_refit), 0.0
        self._order: Ints = np.zeros(0, int)

    def fit(self, lows: Floats, highs: Floats) -> None:
        boxes, count = np.empty((self.capacity, ROWS, 4), np.float32), len(lows)
        padding = np.maximum(-lows, highs) @ np.full((3, 1), PADDING, lows.dtype)
        boxes[:] = EMPTY.astype(np.float32)
        boxes[:count, LOW, :3], boxes[:count, HIGH, :3] = lows - padding, highs + padding
        self._boxes.write(boxes.reshape(-1, 4))
        centres = np.ascontiguousarray((lows / 2 + highs / 2).T, np.float32)
        if count != len(self._order) or _spread(centres, self._order) > STALE * self._spread:
            self._order = _halved(centres)
            self._spread = _spread(centres, self._order)
            self._sorter.order.write(np.r_[self._order, count : self.capacity])
        self._refit.run()


def _halved(centres: Floats) -> Ints:
    """The order in which every aligned run of 2ᵏ lies close together. `centres` is (3, n)."""
    count = centres.shape[1]
    order, size = np.arange(count), 1 << (count - 1).bit_length()
    while size > CHILDREN:
        placed, starts, whole = centres.take(order, axis=1), np.arange(0, count, size), count // size
        axes = _extents(placed, starts).argmax(axis=0)
        keys = placed[:, : whole * size].reshape(3, whole, size)[axes[:whole], np.arange(whole)]
        moves = np.arange(count)
        moves[: whole * size] = (keys.argpartition(size // 2) + starts[:whole, None]).ravel()
        if count % size > size // 2:
            moves[starts[-1] :] = starts[-1] + placed[axes[-1], starts[-1] :].argpartition(size // 2)
        order, size = order[moves], size // 2
    return order


def _extents(placed: Floats, starts: Ints) -> Floats:
    return np.maximum.reduceat(placed, starts, axis=1) - np.minimum.reduceat(placed, starts, axis=1)


def _spread(centres: Floats, order: Ints) -> float:
    return float(_extents(centres.take(order, axis=1), np.arange(0, len(order), CHILDREN**2)).sum())


@func
def new_walk() -> Template:
    return Walk(0, ALL_CHILDREN, ti.u32(0), ti.u32(0))


@func
def next_item(nodes: Template, first_leaf: int, slabs: Template, limit: float, walk: Template) -> int:
    """The next whose box the ray meets within `limit`, or -1."""
    item = -1
    while item < 0:
        while (walk.owed == 0) & (walk.node > 0):
            walk.node, walk.owed = (walk.node - 1) >> 2, int(walk.near & ALL_CHILDREN)
            walk.near, walk.far = walk.near >> CHILDREN | walk.far << 32 - CHILDREN, walk.far >> CHILDREN
        if walk.owed == 0:
            break
        nearest, least, met = 0, MISS, 0
        for child in ti.static(range(CHILDREN)):
            row = ROWS * (CHILDREN * walk.node + 1 + child)
            distance = box_distance(slabs, nodes[row + LOW].xyz, nodes[row + HIGH].xyz, limit)
            distance = ti.select(walk.owed & 1 << child, distance, MISS)
            met |= ti.select(distance < MISS, 1 << child, 0)
            nearest, least = ti.select(distance < least, child, nearest), min(distance, least)
        walk.owed = met & ~(1 << nearest)
        if met:
            node = CHILDREN * walk.node + 1 + nearest
            if node >= first_leaf:
                item = int(nodes[ROWS * node + HIGH].w)
            else:
                walk.far = walk.far << CHILDREN | walk.near >> 32 - CHILDREN
                walk.node, walk.owed, walk.near = (
                    node,
                    ALL_CHILDREN,
                    walk.near << CHILDREN | ti.u32(walk.owed),
                )
    return item
