"""One cloth, turned into points and elements. NumPy only."""

import math
from collections.abc import Mapping

import numpy as np

from taichi_phys.arrays import Floats, Ints, reciprocal
from taichi_phys.geometry.surface import Surface
from taichi_phys.particles import bending, stretch
from taichi_phys.particles.point_set import MOST_RATE_FOR_BLOWS, Burden, PointSet, Skin
from taichi_phys.scene.cloth import Cloth

STIFFEST = 1e4
"""N/m. Beyond this, a blow meets the solver's compliance rather than the fabric's."""

LEAST_RADIUS = 0.005
"""Of a triangle's size. Surfaces need some gap between them to tell their sides by."""


class Sheet(PointSet):
    def __init__(
        self, cloth: Cloth, surface: Surface | None = None, repinned: Mapping[int, bool] | None = None
    ) -> None:
        """`repinned` has the points that were pinned where they stood (True) or let go, while running."""
        self.cloth, self.surface = cloth, (surface := surface or cloth._surface)
        margin = cloth.fabric.thickness / 2
        radius = max(margin, LEAST_RADIUS * float(np.sqrt(np.median(surface.areas))))
        skin = Skin(surface.points, surface.triangles, surface.point_spreads, radius, margin)
        super().__init__(cloth, surface.points, cloth.fabric.density * surface.point_areas, skin)
        self.repinned = dict(sorted((repinned or {}).items()))
        self._is_as_described = ~np.isin(self.pins, list(self.repinned))
        if self.repinned:
            kept = self.pins[self._is_as_described]
            self.pins = np.r_[kept, [point for point, is_pin in self.repinned.items() if is_pin]].astype(int)
            self.driven = kept if cloth.pin_motion else kept[:0]
            self.inverse_masses = reciprocal(self.masses)
            self.inverse_masses[self.pins] = 0
        self.triangles = stretch.triangles(surface, cloth.fabric)
        self.hinges = bending.hinges(surface, cloth.fabric, np.isin(np.arange(len(self)), self.pins))

    def least_rate(self, burden: Burden) -> float:
        """The fabric draws a struck point back in each substep, and must not draw it past the striker."""
        masses, speeds, radii = burden.blows.T
        if not (len(self.pins) or burden.is_tied):
            masses = np.minimum(masses, self.masses.sum())
        forces = speeds * np.sqrt(masses * min(np.max(self.cloth.fabric.stretch), STIFFEST))
        area = np.median(self.surface.point_areas[self.masses > 0])
        struck = self.cloth.fabric.density * np.maximum(area, np.pi * radii**2)
        return min(math.sqrt((forces / (struck * radii)).max(initial=0)), MOST_RATE_FOR_BLOWS)

    @property
    def is_torn(self) -> bool:
        return self.surface is not self.cloth._surface

    def torn(self, triangles: Ints) -> "Sheet":
        if np.array_equal(triangles, self.surface.triangles):
            return self
        return Sheet(self.cloth, self.cloth._surface.torn(triangles), self.repinned)

    def with_pins(self, repinned: Mapping[int, bool]) -> "Sheet":
        return self if repinned == self.repinned else Sheet(self.cloth, self.surface, repinned)

    def pin_targets(self, time: float) -> Floats:
        return super().pin_targets(time)[self._is_as_described]

    def faces(self) -> Ints:
        """The mesh's faces, with the vertices that tearing has appended."""
        faces, triangles, whole = (
            self.cloth.mesh.faces.copy(),
            self.surface.triangles,
            len(self.cloth._surface.points),
        )
        kept, appended = self.surface.face_of_triangle, triangles - whole + len(self.cloth.mesh.vertices)
        faces[kept] = np.where(triangles < whole, faces[kept], appended)
        return faces

    def points_of(self, vertices: Ints) -> Ints:
        return self.surface.point_of_vertex[vertices]

    def to_vertices(self, of_points: Floats) -> Floats:
        return of_points[self.surface.point_of_vertex]

    def to_points(self, of_vertices: Floats) -> Floats:
        owner = self.surface.point_of_vertex
        return np.column_stack([np.bincount(owner, part) / np.bincount(owner) for part in of_vertices.T])

    def vertex_masses(self) -> Floats:
        owner = self.surface.point_of_vertex
        shares: Floats = self.masses / np.bincount(owner)
        return shares[owner]
