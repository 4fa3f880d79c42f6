"""Surfaces that cross at the start.

No side is the right one there, so the triangles round a crossing ignore each other. The crossing can slide
within that patch, and out of the cloth at an edge, but it cannot spread.
"""

from collections.abc import Sequence

import numpy as np

from taichi_phys import checks
from taichi_phys.arrays import Flags, Ints, unit
from taichi_phys.collision.crossings import crossing
from taichi_phys.collision.search import Search
from taichi_phys.errors import count_of, warn
from taichi_phys.motion.points import Points
from taichi_phys.particles.point_set import PointSet
from taichi_phys.particles.scenery import Scenery
from taichi_phys.runtime.recorder import replay_of

MOST_NAMED = 3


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
        self.tied = np.zeros(0, int), np.zeros(0, int)
        """The points and the solids of attachments, which pass through each other likewise."""
        self.flags: tuple[Flags, Flags]
        """The points of cloth, and the solids, that are tangled."""

    def find(self) -> None:
        """Go on from wherever things have been put."""
        count = self._points.count
        points, solids = self._scenery.engulfed(self._points.read_positions())
        points[self.tied[0]], solids[self.tied[1]] = True, True
        for may_lift in True, False:
            pairs = self.resume(points, solids)
            pierces, lies_on = crossing(self._points.read_all_positions(), self._labels, pairs)
            on_mesh = pairs[lies_on & (pairs[:, 1, 0] > count), 0, 0]
            if not (may_lift and len(on_mesh)):
                break
            self._lift(on_mesh)
        self._crossed = crossed = pairs[pierces | lies_on]
        points[crossed[crossed < count]] = True
        solids[self._scenery.solid_of_point[crossed[crossed > count] - count - 1]] = True
        self._flag(points, solids)

    def resume(self, points: Flags, solids: Flags) -> Ints:
        """Go on from a state in which these were tangled. Returns the other triangles that are near."""
        self._flag(points, solids)
        self._pose.run()
        return self._search.survey()

    def warn(self) -> None:
        owners = np.unique(np.searchsorted(self._first_points, self._crossed[:, :, 0], "right") - 1, axis=0)
        pairs = list(dict.fromkeys((self._objects[a], self._objects[b]) for a, b in owners))
        names = [
            f"{checks.label(a)} and {'itself' if a is b else checks.label(b)}" for a, b in pairs[:MOST_NAMED]
        ]
        if names:
            warn(
                f"{count_of(len(self._crossed), 'pair')} of triangles cross at the start, between "
                f"{', between '.join(names)}{', and more' * (len(pairs) > MOST_NAMED)}. Those places pass "
                "through each other, and the rest collides. To mend it, part them by their thickness."
            )

    def _lift(self, touching: Ints) -> None:
        """Cloth that is laid exactly on a mesh is meant to be on top of it."""
        points = self._points
        up, (anchors, offsets) = (
            -unit(points.gravity) if points.gravity.any() else (0, 0, 1),
            points.read_split_positions(),
        )
        for span, each in self._sets:
            if ((touching >= span.start) & (touching < span.stop)).any():
                offsets[span] += np.outer(points.movable[span], up) * each.skin.radius
        points.write_split_positions(anchors, offsets)

    def _flag(self, points: Flags, solids: Flags) -> None:
        self.flags = points, solids
        self._search.soup.tangle(np.concatenate([points, [False], solids[self._scenery.solid_of_point]]))
