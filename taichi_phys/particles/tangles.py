"""Surfaces that cross at the start.

No side is the right one there, so the triangles round a crossing ignore each other. The crossing can slide
within that patch, and out of the cloth at an edge, but it cannot spread. A solid that is put down crushed
ignores itself altogether, until it has sprung out.
"""

from collections.abc import Sequence

import numpy as np

from taichi_phys import checks
from taichi_phys.arrays import Flags, Floats, Ints, unit, upward
from taichi_phys.collision.crossings import crossing, links_cross
from taichi_phys.collision.search import Search
from taichi_phys.errors import count_of, warn
from taichi_phys.geometry import topology
from taichi_phys.motion.points import Points
from taichi_phys.particles.point_set import PointSet
from taichi_phys.particles.scenery import Scenery
from taichi_phys.runtime.recorder import replay_of

MOST_NAMED = 3

DRAWN_IN = 0.3
"""Of its radius: enough to give a skin a side."""


class Tangles:
    def __init__(
        self,
        sets: Sequence[tuple[slice, PointSet]],
        points: Points,
        scenery: Scenery,
        search: Search,
        labels: Ints,
    ) -> None:
        self._points, self._scenery, self._search, self._labels = points, scenery, search, labels
        self._sets = sets
        self._objects = [each.item for _, each in sets] + scenery.bodies
        self._first_points = [span.start for span, _ in sets] + [part.first_point for part in scenery.parts]
        self._pose = replay_of(lambda recorder: scenery.record_poses(recorder, points, scenery.count, 0, 1.0))
        self._crossed = np.zeros((0, 2, 3), int)
        self._is_tied = np.zeros(len(labels), bool)
        self.leaving: list[int] = []
        """The solids of attachments that hold nothing."""
        self.flags: tuple[Flags, Flags]
        """The points of cloth, and the solids, that are tangled."""

    def find(self, was_placed: bool = True) -> None:
        """Go on from wherever things are. What `was_placed` exactly on a surface is given a side."""
        count = self._points.count
        positions = self._points.read_positions()
        points, solids = self._scenery.engulfed(positions, positions + self._clearing())
        for span in self._crushed(self._sets):
            points[span] = True
        for may_lift in was_placed, False:
            pairs = self.resume(points, solids)
            pierces, lies_on = crossing(self._points.read_all_positions(), self._labels, pairs, count)
            on_mesh = pairs[lies_on & (pairs[:, 1, 0] > count), 0, 0]
            if not (may_lift and self._part(on_mesh, pairs[pierces | lies_on][:, :, 0])):
                break
        ends = np.ravel([(span.start, span.stop - 1) for span, _ in self._sets])
        pierces |= links_cross(self._points.read_all_positions(), pairs, ends) & (pairs[:, 1, 0] < count)
        self._crossed = crossed = pairs[pierces | lies_on]
        points[crossed[crossed < count]] = True
        solids[self._scenery.solid_of_point[crossed[crossed > count] - count - 1]] = True
        self._flag(points, solids)

    def tie(self, points: Ints, solids: Sequence[int]) -> None:
        """The triangles round these points pass through these solids, and still meet each other."""
        self._is_tied, count = np.isin(np.arange(len(self._labels)), points), self._points.count
        self._search.soup.tie(
            self._is_tied, np.pad(np.isin(self._scenery.solid_of_point, solids), (count + 1, 0))
        )

    def heal(self) -> None:
        """After a frame: let solids collide again that have regained their shape, or left what they held."""
        loose = [
            (span, each) for span, each in self._sets if each.skin.is_solid and self.flags[0][span].all()
        ]
        if len(self._crushed(loose)) < len(loose):
            self.find()
        elif self.flags[1][self.leaving].any():
            self.find(was_placed=False)

    def resume(self, points: Flags, solids: Flags) -> Ints:
        """Go on from a state in which these were tangled. Returns the other triangles that are near."""
        self._flag(points, solids)
        self._pose.run()
        return self._search.survey()

    def warn(self) -> None:
        """Things that are tied at one place are meant to meet there."""
        crossed = self._crossed[~np.all(self._is_tied[self._crossed].any(axis=2), axis=1)]
        owners = np.searchsorted(self._first_points, crossed[:, :, 0], "right") - 1
        made = [index for index, (_, each) in enumerate(self._sets) if each.skin.is_made]
        owners = owners[(owners[:, 0] != owners[:, 1]) | ~np.isin(owners[:, 0], made)]
        pairs = list(
            dict.fromkeys((self._objects[a], self._objects[b]) for a, b in np.unique(owners, axis=0))
        )
        names = [
            f"{checks.label(a)} and {'itself' if a is b else checks.label(b)}" for a, b in pairs[:MOST_NAMED]
        ]
        pieces = "triangles or links" if self._search.soup.has_ropes else "triangles"
        if names:
            warn(
                f"{count_of(len(owners), 'pair')} of {pieces} cross at the start, between "
                f"{', between '.join(names)}{', and more' * (len(pairs) > MOST_NAMED)}. Those places pass "
                "through each other, and the rest collides. To mend it, part them by their thickness."
            )

    def _crushed(self, sets: Sequence[tuple[slice, PointSet]]) -> list[slice]:
        solids = [(span, each) for span, each in sets if each.skin.is_solid]
        return [span for span, each in solids if each.is_crushed(self._points.read_positions()[span])]

    def _clearing(self) -> Floats:
        """The moves that give a side to skins that touch: a solid's is drawn in, and any other lifted."""
        points = self._points
        positions, moves = points.read_positions(), np.zeros((points.count, 3))
        up = upward(points.gravity)
        for span, skin in ((span, each.skin) for span, each in self._sets):
            if skin.is_solid:
                areas = topology.area_vectors(positions[span], skin.triangles)
                np.add.at(moves[span], skin.triangles, areas[:, None])
            moves[span] = skin.radius * (-DRAWN_IN * unit(moves[span]) if skin.is_solid else up)
        return moves

    def _part(self, on_mesh: Ints, crossed: Ints) -> bool:
        """Cloth laid exactly on a mesh is meant to be on top of it, and what touches a solid to be outside.

        Returns whether anything was moved.
        """
        points, moves = self._points, self._clearing()
        for span, each in self._sets:
            touching = crossed if each.skin.is_solid else on_mesh
            is_touched = ((touching >= span.start) & (touching < span.stop)).any()
            moves[span] *= is_touched * points.movable[span, None]
        anchors, offsets = points.read_split_positions()
        points.write_split_positions(anchors, offsets + moves)
        return bool(moves.any())

    def _flag(self, points: Flags, solids: Flags) -> None:
        self.flags = points, solids
        self._search.soup.tangle(np.concatenate([points, [False], solids[self._scenery.solid_of_point]]))
