"""Cloth that is thick enough to show it: two sides, and a round rim between them."""

import itertools

import numpy as np

from taichi_phys.arrays import Floats, Ints, unit
from taichi_phys.geometry import topology

RIM_ANGLES = np.radians([30, -30])
"""Of the rim's rings, above the mesh."""


class Slab:
    """Its vertices are the front's, the back's, and then each ring's."""

    def __init__(self, faces: Ints, count: int, thickness: float) -> None:
        """The `faces`, among `count` points, are wound alike."""
        self._edges, self._radius = topology.open_edges(faces), thickness / 2
        self._rim, ends = np.unique(self._edges, return_inverse=True)
        self._ends = ends.reshape(-1, 2)
        self.sources = np.concatenate([np.tile(np.arange(count), 2), np.tile(self._rim, len(RIM_ANGLES))])
        """The point that each vertex stands off from."""
        rings = [2 * count + ring * len(self._rim) + self._ends for ring in range(len(RIM_ANGLES))]
        bands = [
            np.column_stack([upper, lower])[:, [1, 0, 2, 1, 2, 3]].reshape(-1, 3)
            for upper, lower in itertools.pairwise([self._edges, *rings, count + self._edges])
        ]
        self.faces = np.concatenate([faces, count + faces[:, ::-1], *bands])

    def posed(self, points: Floats, normals: Floats) -> tuple[Floats, Floats]:
        """The positions and normals of its vertices."""
        along = np.zeros((len(self._rim), 3))
        np.add.at(along, self._ends, unit(np.diff(points[self._edges], axis=1)))
        outwards = unit(np.cross(along, normals[self._rim]))
        rings = [np.cos(angle) * outwards + np.sin(angle) * normals[self._rim] for angle in RIM_ANGLES]
        ways = np.concatenate([normals, -normals, *rings])
        return points[self.sources] + self._radius * ways, ways
