"""Gives each manifold a slot, such that those of one colour share no body that can move.

Manifolds for which no colour is left form a last group, which is solved by Jacobi's method with its bodies'
masses split (Tonge 2012). With `method="jacobi"` there are no colours, and that group has them all.
"""

import itertools

import numpy as np

from taichi_phys.rigid.bodies import Bodies
from taichi_phys.rigid.layout import AWAKE, movers_of, status_of
from taichi_phys.rigid.manifolds import BODY_A, BODY_B, IS_NEAR, SLOT, Manifolds
from taichi_phys.rigid.search import Search
from taichi_phys.runtime import backend, wager
from taichi_phys.runtime.language import (
    LANES,
    Int4Array,
    IntArray,
    Template,
    Vec4Array,
    func,
    kernel,
    rolled,
    ti,
)
from taichi_phys.runtime.links import Links, take_next
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.recorder import Recorder, replay_of
from taichi_phys.runtime.scan import Tally, lowest_bit
from taichi_phys.runtime.wager import Wager

STAGE = "colouring"

COLOURS = 30
WAITING = COLOURS + 1
"""In `counts`, after the colours and the last group: whether any manifold has yet to be placed."""

GROUP_BITS = 5

ROUNDS = 4
"""Of bidding on a GPU, before the host asks whether that was enough."""


class Colouring:
    def __init__(
        self, memory: Memory, bodies: Bodies, search: Search, manifolds: Manifolds, jacobi: bool
    ) -> None:
        self._memory, self._search = memory, search
        self._counts, self.starts = (memory.zeros(COLOURS + 2, dtype=int) for _ in range(2))
        """Each group's first slot. It starts a block."""
        self.counts, self.slots = np.zeros(COLOURS + 1, int), 0
        self._asked, self._most_again = self.counts, 0
        self._groups = memory.zeros(1, dtype=int)
        """How many of `counts` there are, up to the last that is not zero."""
        self.owners = memory.zeros(0, dtype=int)
        """Each slot's manifold, or -1."""
        self.splits, masks, bids = (memory.zeros(bodies.count + 1, dtype=int) for _ in range(3))
        """How many manifolds of the last group each body is in."""
        self._ranks, self._shared_ends = Tally(memory, STAGE), memory.zeros(0, dtype=int)
        self.links = Links(memory, bodies.count, self._shared_ends, self._ranks.total)
        """From each body to its manifolds in the last group. One that cannot move has none."""

        lists = bodies.table, search.total, manifolds.ends, self._counts, masks, bids, self.splits
        free, in_order = 0 if jacobi else 2**COLOURS - 1, backend.on_cpu()

        def record_rounds(recorder: Recorder, starting: bool) -> None:
            for turn in range(1 if in_order else ROUNDS):
                arguments = *lists, free, starting and not turn
                recorder.add(STAGE, _colour, *arguments, nanoseconds=1, serial=in_order)

        self._first_rounds = replay_of(lambda recorder: record_rounds(recorder, starting=True))
        self._more_rounds = replay_of(lambda recorder: record_rounds(recorder, starting=False))
        laid_out = self._counts, search.total, self.starts, self._groups
        self._lay_out = replay_of(lambda r: r.add(STAGE, _lay_out, *laid_out, nanoseconds=1, serial=True))
        ranked = search.total, manifolds.ends, self._ranks.starts
        placed = bodies.table, *ranked, self.starts, self.owners, self._shared_ends

        def record_places(recorder: Recorder) -> None:
            recorder.add(STAGE, _mark, *ranked, nanoseconds=lambda: self.counts[COLOURS] and search.count)
            recorder.call(lambda: self.counts[COLOURS] and self._ranks.sum_up())
            recorder.add(STAGE, _place, *placed, nanoseconds=lambda: 3 * search.count)

        self._places = replay_of(record_places)
        self._linking = replay_of(lambda recorder: self.links.record_build(recorder, STAGE))

    def run(self) -> None:
        self._first_rounds.run()
        if (stakes := wager.current()) and not self._asked[COLOURS]:
            self._guess(stakes)
        else:
            self._ask()
        self._memory.reserve(self.owners, self.slots)
        if shared := int(self.counts[COLOURS]):
            self._ranks.expect(self._search.count)
            self._memory.reserve(self._shared_ends, 2 * shared)
        self._places.run()
        if shared:
            self._linking.run()

    def _ask(self) -> None:
        for again in itertools.count():
            if not (counts := self._counts.read())[WAITING]:
                self._most_again = max(self._most_again, again)
                break
            self._more_rounds.run()
        self.counts = self._asked = counts[:WAITING]
        self.slots = int(np.sum(self.counts + -self.counts % LANES))
        self._lay_out.run()

    def _guess(self, stakes: Wager) -> None:
        """That as many rounds do as ever did, and one colour more than when the host last asked."""
        for _ in range(self._most_again):
            self._more_rounds.run()
        colours = min(int(np.count_nonzero(self._asked)) + 1, COLOURS)
        self.counts = np.maximum(self._asked, np.arange(WAITING) < colours)
        self.slots = self._search.count + LANES * colours
        self._lay_out.run()
        stakes.stake(self._groups, 0, colours, fuse=self._search.total)
        self._lay_out.run()


@kernel
def _colour(
    serial: Template,
    bodies: Vec4Array,
    total: IntArray,
    ends: Int4Array,
    counts: IntArray,
    masks: IntArray,
    bids: IntArray,
    splits: IntArray,
    free: int,
    starting: int,
) -> None:
    """Each takes the lowest colour that its bodies lack.

    A CPU goes through them in order. On a GPU they bid for their bodies, and those that win both take their
    turn (Jones and Plassmann 1993). A slot is left as a group, and above that a rank within it.
    """
    ti.loop_config(serialize=serial)
    for body in range(masks.shape[0]):
        bids[body] = 0
        if starting:
            masks[body], splits[body] = 0, 0
    ti.loop_config(serialize=serial)
    for group in range(WAITING + 1):
        if starting or group == WAITING:
            counts[group] = 0
    if ti.static(not serial):
        for index in range(total[0]):
            a, b = movers_of(bodies, ends[index][BODY_A], ends[index][BODY_B])
            if ends[index][IS_NEAR] and ends[index][SLOT] == -1 and status_of(bodies, a) == AWAKE:
                if free & ~(masks[a] | masks[b]):
                    ti.atomic_max(bids[a], _bid(index))
                    ti.atomic_max(bids[b], _bid(index))
                else:
                    ends[index][SLOT] = -2
    ti.loop_config(serialize=serial)
    for index in range(total[0]):
        a, b = movers_of(bodies, ends[index][BODY_A], ends[index][BODY_B])
        slot = ends[index][SLOT]
        if ends[index][IS_NEAR] and slot < 0 and status_of(bodies, a) == AWAKE:
            if ti.static(serial) or slot == -2 or ((bids[a] == _bid(index)) & (bids[b] == _bid(index))):
                group = lowest_bit(ti.select(slot == -2, 0, free & ~(masks[a] | masks[b])) | 1 << COLOURS)
                ends[index][SLOT] = group | take_next(serial, counts, group) << GROUP_BITS
                if group < COLOURS:
                    masks[a], masks[b] = masks[a] | 1 << group, masks[b] | 1 << group
                else:
                    take_next(serial, splits, a)
                    if b != a:
                        take_next(serial, splits, b)
            else:
                counts[WAITING] = 1


@func
def _bid(index: int) -> int:
    """Scrambled, and never the same for two."""
    return (index + 1) * 0x1E3779B1 & 0x7FFFFFFF


@kernel
def _lay_out(serial: Template, counts: IntArray, total: IntArray, starts: IntArray, groups: IntArray) -> None:
    """With a `total` of zero, which is what a lost wager leaves, every group is empty."""
    ti.loop_config(serialize=serial)
    for _ in range(1):
        slots, groups[0] = 0, 0
        for group in rolled(WAITING + 1):
            starts[group], count = slots, counts[group] * int(total[0] > 0)
            slots += count + -count % LANES
            if count:
                groups[0] = group + 1


@kernel
def _mark(serial: Template, total: IntArray, ends: Int4Array, marks: IntArray) -> None:
    """The last group is summed over, so its order must not depend on which thread came first."""
    ti.loop_config(serialize=serial)
    for index in range(total[0]):
        marks[index] = int(ends[index][SLOT] & 2**GROUP_BITS - 1 == COLOURS)


@kernel
def _place(
    serial: Template,
    bodies: Vec4Array,
    total: IntArray,
    ends: Int4Array,
    ranks: IntArray,
    starts: IntArray,
    owners: IntArray,
    shared_ends: IntArray,
) -> None:
    ti.loop_config(serialize=serial)
    for slot in range(starts[COLOURS + 1]):
        owners[slot] = -1
    ti.loop_config(serialize=serial)
    for index in range(total[0]):
        if ends[index][SLOT] >= 0:
            group, rank = ends[index][SLOT] & 2**GROUP_BITS - 1, ends[index][SLOT] >> GROUP_BITS
            if group == COLOURS:
                rank = ranks[index]
                shared_ends[2 * rank], shared_ends[2 * rank + 1] = movers_of(
                    bodies, ends[index][BODY_A], ends[index][BODY_B]
                )
            ends[index][SLOT], owners[starts[group] + rank] = starts[group] + rank, index
