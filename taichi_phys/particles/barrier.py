"""Keeps cloth, ropes and soft bodies from passing through each other, meshes, and the corners of shapes.

A frame is cut into spans of some substeps. Before a span, the pairs that are expected to touch become
contacts, which every substep solves. After it, each point's straight path is checked against the others.
If a fast pair would cross, the span is done again in shorter ones. Slow pairs are pushed apart, and those
that stay jammed move as one body, until none is left.
"""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from taichi_phys.arrays import Ints
from taichi_phys.collision.link_contacts import record_renewal
from taichi_phys.collision.search import Search
from taichi_phys.collision.soup import SOLID, Part
from taichi_phys.geometry import topology
from taichi_phys.motion.points import Points
from taichi_phys.particles.contact import Contacts
from taichi_phys.particles.pacing import Pacing, cut
from taichi_phys.particles.point_set import PointSet
from taichi_phys.particles.repulsion import Nodes, Repulsion
from taichi_phys.particles.scenery import Scenery
from taichi_phys.particles.tangles import Tangles
from taichi_phys.particles.zones import Zones
from taichi_phys.runtime.backup import Backup
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.recorder import Recorder, Replay, replay_of
from taichi_phys.scene.rope import Rope

PUSH_ROUNDS, PUSH_PASSES = 12, 4

SHORTER_SPANS = 4
"""For one that is done again. A push strains cloth, which recoils the harder the more substeps it spans."""


class Barrier:
    def __init__(
        self,
        memory: Memory,
        sets: Sequence[tuple[slice, PointSet]],
        sewn: Ints,
        points: Points,
        scenery: Scenery,
        shapes: Contacts,
        plan: Pacing,
    ) -> None:
        self._points, self._scenery, self._shapes, self._plan = points, scenery, shapes, plan
        parts = [_part_of(*part) for part in sets] + scenery.parts
        labels = topology.components(len(points.offsets), sewn)
        self.search = search = Search(memory, points, parts, labels)
        ropes = np.zeros(points.count + 1, int)
        for number, (span, each) in enumerate(sets, 1):
            ropes[span] = isinstance(each.item, Rope) * (-number if len(each.pins) else number)
        self.repulsion = Repulsion(
            memory,
            Nodes(points.anchors, points.offsets, points.predicted, points.count, memory.upload(ropes)),
            search.contacts,
            search.soup.typical_edge,
            plan.jacobi,
        )
        self.zones = Zones(sets, points, shapes, search)
        self.tangles = Tangles(sets, points, scenery, search, labels)

    def record_spans(
        self, recorder: Recorder, record_span: Callable[[Recorder, range], None], start: Backup
    ) -> None:
        """`start` holds all that substeps change."""

        @functools.cache
        def replays(span: range) -> tuple[Replay, Replay]:
            return replay_of(lambda r: record_span(r, span)), replay_of(lambda r: self.record_pushes(r, span))

        def advance(span: range) -> None:
            attempt, push = replays(span)
            start.save()
            attempt.run()
            if not self.search.find_unsafe(first_look=True):
                return
            if self.search.contacts.any_is_fast() and len(span) > 1:
                start.restore()
                for shorter in cut(span, SHORTER_SPANS):
                    advance(shorter)
            else:
                self._repair(push)

        for span in self._plan.spans:
            replays(span)
            recorder.call(functools.partial(advance, span))

    def record_expected(self, recorder: Recorder, span: range) -> None:
        seconds, scenery = len(span) * self._plan.pace.step, self._scenery
        scenery.record_poses(recorder, self._points, scenery.moving_count, len(span), seconds)
        self.search.record_expected(recorder, seconds, rebuild=span.start == 0)

    def record_substep_start(self, recorder: Recorder, substeps: int) -> None:
        """So many after the span's start."""
        search = self.search
        if search.soup.has_ropes:
            record_renewal(
                recorder, self._points, search.soup, search.contacts, substeps * self._plan.pace.step
            )

    def record_pass(self, recorder: Recorder, substeps: int, last: bool) -> None:
        """In a substep that ends so many after the span's start."""
        self.repulsion.record_pass(recorder, substeps * self._plan.pace.step, last)

    def check(self, push: Replay) -> None:
        """End a span that cannot be done again."""
        if self.search.find_unsafe(first_look=True):
            self._repair(push)

    def _repair(self, push: Replay) -> None:
        for _ in range(PUSH_ROUNDS):
            push.run()
            if not self.search.find_unsafe(first_look=False):
                return
        while self.zones.grow() and self.search.find_unsafe(first_look=False):
            pass
        self.zones.dissolve()

    def record_pushes(self, recorder: Recorder, span: range) -> None:
        """What they add to a path, they add to the velocity."""
        self._points.record_hold(recorder)
        for _ in range(PUSH_PASSES):
            self.repulsion.record_pass(recorder, elapsed=0.0, last=False)
        self._shapes.record_clip(recorder, 1 / len(span))
        self._points.record_velocities(recorder, len(span) * self._plan.pace.step)


def _part_of(span: slice, each: PointSet) -> Part:
    skin, item = each.skin, each.item
    radii, traits = np.full(len(each), skin.radius), SOLID * skin.is_solid
    habits = {"deforms": True, "meets_itself": item.self_collision, "moves": True}
    return Part(span.start, skin.rest, skin.triangles, radii, item.friction, traits=traits, **habits)
