"""Particles, grains and fluid against each other, and against the skins of cloth, ropes and soft bodies.

Each substep copies all their points into one row of nodes, as it begins and once they have moved. A sphere
and a triangle, a link or another sphere that were near make a contact, with the normal that they began with.
Those are solved as the contacts between skins are (repulsion.py), and the nodes' changes are handed back.
The pairs last until a node leaves the path that they were found for.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Floats, Ints
from taichi_phys.collision import bvh
from taichi_phys.collision.bvh import Bvh
from taichi_phys.collision.feature_pairs import ROWS
from taichi_phys.coupling import mingling_kernels as kernels
from taichi_phys.particles.deformables import Deformables
from taichi_phys.particles.repulsion import Nodes, Repulsion
from taichi_phys.particles.swarm import Swarm
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.recorder import Recorder, replay_of

STAGE = "mingling"

LEASH = 0.25
"""Of its spread: how far a skin's point may leave its path. A sphere may by its radius."""

SEARCHES = 2
"""The fewest in a frame."""


class _Group(NamedTuple):
    """The points of one system. Kernels find a node's point through `places`."""

    anchors: Buffer
    offsets: Buffer
    places: Buffer
    follow: tuple[Buffer, Buffer, Buffer]
    """The velocities, moves and memos that change with an offset. Any may be empty."""
    skins: Floats
    """For each node: its radius, the square root of its friction, its restitution or -1, and its leash."""
    features: Ints
    """Three nodes each. A link repeats its second, and a sphere is all three."""


class Mingling:
    def __init__(
        self, memory: Memory, swarms: Sequence[Swarm], deformables: Deformables | None, jacobi: bool
    ) -> None:
        self._memory, self._step = memory, swarms[0].clock.step
        groups = [_of_swarm(swarm) for swarm in sorted(swarms, key=lambda swarm: -swarm.roster.count)]
        groups += [_of_skins(memory, deformables)] if deformables else []
        firsts = np.cumsum([0, *(len(group.skins) for group in groups)]).tolist()
        self._groups = list(zip(firsts, groups, strict=False))
        # A feature pairs only with those of later groups, so the first and largest stays out of the tree.
        ends = np.cumsum([len(group.features) for group in groups]).tolist()
        features = [
            np.column_stack([first + group.features, np.full(len(group.features), end)])
            for (first, group), end in zip(self._groups, ends, strict=True)
        ]
        skins = np.concatenate([*(group.skins for group in groups), np.zeros((1, 4))])
        self._features, self._skins = memory.upload(np.concatenate(features)), memory.upload(skins)
        self._origins, self._begins, self._nodes, self._expected, self._strides = (
            memory.zeros(len(skins), 4) for _ in range(5)
        )
        """A node is an offset from its origin, which holds for a frame. The last is an immovable spare."""
        size = 4 * float(np.median(skins[firsts[1] : -1, 3]))
        self._boxes = memory.zeros(bvh.ROWS * ends[-1], 4)
        self._tree = Bvh(memory, self._boxes, ends[-2], size, unlisted=ends[0])
        self.points, self.rows = memory.zeros(0, 4, dtype=int), memory.zeros(0, 4)
        self.length = self._tree.total
        nodes = Nodes(self._origins, self._nodes, self._begins, len(skins) - 1, memory.zeros(0, dtype=int))
        self._repulsion = Repulsion(memory, nodes, self, size, jacobi, STAGE)

        self._strayed = memory.zeros(1, dtype=int)
        self._horizon, self._left = -(-swarms[0].substeps // SEARCHES), 0
        """The substeps that a search serves, and those that the last one still will."""
        self._begin = replay_of(lambda recorder: self._record_take(recorder, self._begins))
        self._begin_frame = replay_of(lambda recorder: self._record_take(recorder, self._begins, anew=True))
        self._look, self._search = replay_of(self._record_look), replay_of(self._record_search)
        self._solve = replay_of(self._record_solve)

    @property
    def count(self) -> int:
        return self._tree.pair_count

    def begin_frame(self) -> None:
        self._begin_frame.run()
        self._left = 0

    def begin_substep(self) -> None:
        self._begin.run()

    def solve(self) -> None:
        """Once all the systems have moved their points."""
        self._look.run()
        if self._strayed.take_flag() or not self._left:
            self._search.run()
            self._left = self._horizon
        self._left -= 1
        if self.count:
            self._solve.run()

    def _record_take(self, recorder: Recorder, nodes: Buffer, anew: bool = False) -> None:
        for first, group in self._groups:
            arguments = *group[:3], first, self._origins, nodes, anew
            recorder.add(STAGE, kernels.take, *arguments, nanoseconds=2 * len(group.skins))

    def _record_look(self, recorder: Recorder) -> None:
        self._record_take(recorder, self._nodes)
        buffers = self._nodes, self._expected, self._strides, self._skins, self._strayed
        recorder.add(STAGE, kernels.watch, *buffers, nanoseconds=2 * len(self._nodes))

    def _record_search(self, recorder: Recorder) -> None:
        nodes = self._origins, self._begins, self._nodes, self._skins, self._expected, self._strides
        arguments = *nodes, self._features, self._horizon, self._boxes
        recorder.add(STAGE, kernels.bound, *arguments, nanoseconds=20 * len(self._features))
        self._tree.record_build(recorder)
        self._tree.record_refit(recorder)
        self._tree.record_pairs(recorder)
        recorder.call(self._make_room)
        buffers = self._tree.pairs, self.length, self._features, len(self._nodes) - 1, self.points, self.rows
        recorder.add(STAGE, kernels.name_nodes, *buffers, nanoseconds=lambda: 5 * self.count)

    def _make_room(self) -> None:
        self._memory.reserve(self.points, self.count)
        self._memory.reserve(self.rows, ROWS * self.count)

    def _record_solve(self, recorder: Recorder) -> None:
        nodes = self._origins, self._begins, self._nodes, self._skins
        arguments = *nodes, self.points, self.length, self._step, self.rows
        recorder.add(STAGE, kernels.meet, *arguments, nanoseconds=lambda: 20 * self.count)
        self._repulsion.record_pass(recorder, elapsed=0.0, last=False)
        for first, group in self._groups:
            changed = *group[:3], first, self._origins, self._nodes, *group.follow, self._step
            recorder.add(STAGE, kernels.give, *changed, nanoseconds=2 * len(group.skins))


def _of_swarm(swarm: Swarm) -> _Group:
    skins, slots = swarm.skins(), np.arange(swarm.roster.count)
    follow = swarm.flock.velocities, swarm.moves, swarm.memos
    return _Group(
        *swarm.flock[:2],
        swarm.places,
        follow,
        np.column_stack([skins, skins[:, 0]]),
        np.tile(slots, (3, 1)).T,
    )


def _of_skins(memory: Memory, deformables: Deformables) -> _Group:
    """Their velocities follow from their offsets later in the substep.

    They bounce by their own elasticity. Restitution would act on a dent's recoil, and deepen it each time.
    """
    points, parts, unused = deformables.points, deformables.parts, memory.zeros(0, 4)
    skins = np.zeros((points.count, 4))
    for span, each in parts:
        skins[span, :3] = each.skin.margin, np.sqrt(each.item.friction), -1
        skins[span, 3] = LEASH * np.where(each.skin.spreads > 0, each.skin.spreads, each.skin.spreads.max())
    features = np.concatenate([span.start + each.skin.triangles for span, each in parts])
    places = memory.upload(np.arange(points.count))
    return _Group(points.anchors, points.offsets, places, (unused, unused, unused), skins, features)
