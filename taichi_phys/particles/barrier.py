"""Keeps cloth from passing through cloth, meshes, and the corners of shapes.

A frame is cut into spans of some substeps. Before a span, the pairs that are expected to touch become
contacts, which every substep solves. After it, each point's straight path is checked against the others.
Pairs that would cross are pushed apart, and those that stay jammed move as one body, until none is left.
"""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from taichi_phys import checks
from taichi_phys.arrays import Flags, Ints
from taichi_phys.collision.crossings import crossing
from taichi_phys.collision.feature_pairs import FeaturePairs
from taichi_phys.collision.paths import Paths
from taichi_phys.collision.soup import Part, Soup
from taichi_phys.collision.triangle_pairs import TrianglePairs
from taichi_phys.errors import count_of, warn
from taichi_phys.geometry import topology
from taichi_phys.motion.points import Points
from taichi_phys.particles import zones
from taichi_phys.particles.contact import Contacts
from taichi_phys.particles.pacing import Pacing
from taichi_phys.particles.repulsion import Repulsion
from taichi_phys.particles.scenery import Scenery
from taichi_phys.particles.sheet import Sheet
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.recorder import Recorder, Replay, replay_of

PUSH_ROUNDS, PUSH_PASSES = 12, 4

RESTING, DRIVEN, FIXED = 1e2, 1e5, 1e9
"""In a zone, these count as so many of the heaviest point: cloth on a shape, moving pins, and the rest."""


class Barrier:
    def __init__(
        self,
        memory: Memory,
        sheets: Sequence[tuple[slice, Sheet]],
        sewn: Ints,
        points: Points,
        scenery: Scenery,
        contacts: Contacts,
        plan: Pacing,
    ) -> None:
        self._points, self._scenery, self._contacts, self._plan = points, scenery, contacts, plan
        self._parts = [_part_of(span, sheet) for span, sheet in sheets] + scenery.parts
        self._objects = [sheet.cloth for _, sheet in sheets] + scenery.bodies
        self._labels = topology.components(len(points.offsets), sewn)
        self._driven = np.zeros(len(points.offsets), bool)
        for span, sheet in sheets:
            self._driven[span.start + sheet.pins] = sheet.cloth.pin_motion is not None
        self._soup = soup = Soup(memory, self._parts, self._labels)
        self._paths = Paths(memory, points, soup)
        self._near = TrianglePairs(memory, soup, self._paths)
        self._features = FeaturePairs(memory, points, soup, self._paths, self._near)
        self._repulsion = Repulsion(memory, points.offsets, self._features, soup.typical_edge, plan.jacobi)
        self.tangled: tuple[Flags, Flags]
        """The points of cloth, and the solids, that crossed something at the start. They ignore each other."""
        self._crossed = np.zeros((0, 2, 3), int)

        self._list_everything = replay_of(self._record_everything)
        self._list_again = replay_of(self._record_listing)
        self._list_astray = replay_of(lambda recorder: self._record_listing(recorder, only_astray=True))
        self._look_back = replay_of(self._paths.record_outcome)
        self._find_unsafe = replay_of(lambda recorder: self._features.record_search(recorder, expected=False))

    def record_expected_contacts(self, recorder: Recorder, substeps: range) -> None:
        span = len(substeps) * self._plan.pace.step
        self._scenery.record_poses(recorder, self._points, self._scenery.moving_count, len(substeps), span)
        self._paths.record_forecast(recorder, self._points.moving_count, span)
        self._record_listing(recorder, rebuild=substeps.start == 0)
        self._features.record_search(recorder, expected=True)

    def record_pass(self, recorder: Recorder, substeps: range, substep: int) -> None:
        self._repulsion.record_pass(recorder, progress=(substep + 1 - substeps.start) / len(substeps))

    def record_prevent_crossings(self, recorder: Recorder, substeps: range) -> None:
        span = len(substeps) * self._plan.pace.step
        push = replay_of(lambda inner: self._record_repair(inner, self._record_pushes, span))
        join = replay_of(lambda inner: self._record_repair(inner, lambda it: it.call(self._join_zones), span))
        recorder.call(lambda: self._prevent_crossings(push.run, join.run))

    def start(self) -> None:
        """Go on from wherever things have been put."""
        count, positions = self._points.count, self._points.read_positions()
        self.resume(*self._scenery.engulfed(positions))
        pairs = self._soup.slots[self._near.read(), :3]
        self._crossed = pairs[crossing(self._points.read_all_positions(), self._labels, pairs)]
        points, solids = self.tangled
        points[self._crossed[self._crossed < count]] = True
        solids[self._scenery.solid_of_point[self._crossed[self._crossed > count] - count - 1]] = True
        self._tangle(points, solids)

    def resume(self, points: Flags, solids: Flags) -> None:
        """Go on from a state in which these were tangled."""
        self._tangle(points, solids)
        self._list_everything.run()

    def warn_of_crossings(self) -> None:
        firsts = [part.first_point for part in self._parts]
        if owners := np.unique(np.searchsorted(firsts, self._crossed[:, :, 0], "right") - 1, axis=0).tolist():
            names = [
                f"{checks.label(self._objects[a])} and {'itself' if a == b else checks.label(self._objects[b])}"
                for a, b in owners[:3]
            ]
            warn(
                f"{count_of(len(self._crossed), 'pair')} of triangles cross at the start, between "
                f"{', between '.join(names)}{', and more' * (len(owners) > 3)}. Those places pass through each "
                "other, and the rest collides. To mend it, move them apart by the fabric's thickness."
            )

    def _prevent_crossings(self, push: Callable[[], None], join: Callable[[], None]) -> None:
        self._look_back.run()
        strayed = self._paths.have_strayed()
        # Mostly the listed pairs are safe, and so are those of the few points that strayed.
        if not (self._count_unsafe() or (strayed and self._count_unsafe(self._list_astray))):
            STATS.append((0, self._near.count))
            return
        for attempt in itertools.count():
            if not self._count_unsafe(self._list_again if strayed else None):
                break
            (push if attempt < PUSH_ROUNDS else join)()
            self._look_back.run()
            strayed = self._paths.have_strayed()
        if attempt > PUSH_ROUNDS:
            self._features.zones.write(np.zeros(len(self._labels), int))
        STATS.append((attempt, self._near.count))

    def _count_unsafe(self, listing: Replay | None = None) -> int:
        if listing:
            listing.run()
        self._find_unsafe.run()
        return self._features.count

    def _join_zones(self) -> None:
        points, features = self._points, self._features
        zone = zones.merged(features.zones.read(), features.read_points())
        masses, members = np.full(len(zone), FIXED * points.masses.max()), np.flatnonzero(zone)
        resting = np.where(self._contacts.touching(), RESTING * points.masses.max(), points.masses)
        masses[: points.count] = np.where(points.movable[:-1], resting, masses[: points.count])
        masses[self._driven] = DRIVEN * points.masses.max()
        begins, offsets = self._paths.begins.read()[members, :3].astype(float), points.offsets.read()
        starts, moves = points.anchors.read()[members, :3] + begins, offsets[members, :3] - begins
        ends = begins + zones.rigid_moves(zone[members], starts, moves, masses[members])
        yields = (offsets[members, 3] > 0) | self._driven[members]
        offsets[members[yields], :3] = ends[yields]
        points.offsets.write(offsets)
        features.zones.write(zone)

    def _tangle(self, points: Flags, solids: Flags) -> None:
        self.tangled = points, solids
        self._soup.tangle(np.concatenate([points, [False], solids[self._scenery.solid_of_point]]))

    def _record_everything(self, recorder: Recorder) -> None:
        """The static scenery too, and with no motion."""
        count = len(self._points.offsets)
        self._scenery.record_poses(recorder, self._points, self._scenery.count, 0, 1.0)
        self._paths.record_forecast(recorder, count, 0.0)
        self._paths.record_listing(recorder, count)
        self._near.record_boxes(recorder, self._soup.clusters)
        self._near.record_search(recorder, rebuild=True)

    def _record_listing(self, recorder: Recorder, rebuild: bool = False, only_astray: bool = False) -> None:
        self._paths.record_listing(recorder, self._points.moving_count)
        self._near.record_boxes(recorder, self._soup.moving_clusters)
        self._near.record_search(recorder, rebuild, only_astray)

    def _record_pushes(self, recorder: Recorder) -> None:
        self._contacts.record_start(recorder)
        for _ in range(PUSH_PASSES):
            self._repulsion.record_pass(recorder, progress=1.0)
        self._contacts.record_pass(recorder, 0.0, first=True, last=True)

    def _record_repair(self, recorder: Recorder, moves: Callable[[Recorder], None], span: float) -> None:
        """What the moves add to a path, they add to the velocity."""
        self._points.record_hold(recorder)
        moves(recorder)
        self._points.record_velocities(recorder, span)


STATS = []


def _part_of(span: slice, sheet: Sheet) -> Part:
    surface, cloth, radii = sheet.surface, sheet.cloth, np.full(len(sheet), sheet.radius)
    return Part(
        span.start, surface.points, surface.triangles, radii, cloth.friction, True, cloth.self_collision, True
    )
