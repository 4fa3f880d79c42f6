"""One cloth, turned into points and elements. NumPy only."""

import numpy as np

from taichi_phys.arrays import Floats, Ints, reciprocal
from taichi_phys.geometry.surface import Surface
from taichi_phys.particles import bending, stretch
from taichi_phys.scene.cloth import Cloth, placed

LEAST_RADIUS = 0.005
"""Of a triangle's size. Surfaces need some gap between them to tell their sides by."""


class Sheet:
    def __init__(self, cloth: Cloth, surface: Surface) -> None:
        self.cloth, self.surface = cloth, surface
        self.pins = surface.point_of_vertex[np.asarray(cloth.pins)]
        pinned = np.zeros(len(surface.points), bool)
        pinned[self.pins] = True
        self.masses = cloth.fabric.density * surface.point_areas
        self.inverse_masses = reciprocal(self.masses) * ~pinned
        self.radius = max(cloth.fabric.thickness / 2, LEAST_RADIUS * float(np.sqrt(np.median(surface.areas))))
        """Against other surfaces, m."""
        self.triangles = stretch.triangles(surface, cloth.fabric)
        self.hinges = bending.hinges(surface, cloth.fabric, pinned)

    def __len__(self) -> int:
        return len(self.masses)

    @property
    def is_torn(self) -> bool:
        return self.surface is not self.cloth._surface

    def torn(self, triangles: Ints) -> "Sheet":
        if np.array_equal(triangles, self.surface.triangles):
            return self
        return Sheet(self.cloth, self.cloth._surface.torn(triangles))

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

    def start_positions(self) -> Floats:
        return placed(self.cloth, self.surface.points)

    def start_velocities(self) -> Floats:
        given = np.broadcast_to(np.asarray(self.cloth.velocity, float), self.cloth.mesh.vertices.shape)
        return self.point_velocities(given)

    def point_velocities(self, of_vertices: Floats) -> Floats:
        """Pins and stray vertices take no velocity."""
        return self.point_means(of_vertices) * (self.inverse_masses > 0)[:, None]

    def point_means(self, of_vertices: Floats) -> Floats:
        owner = self.surface.point_of_vertex
        return np.column_stack([np.bincount(owner, part) / np.bincount(owner) for part in of_vertices.T])

    def vertex_masses(self) -> Floats:
        owner = self.surface.point_of_vertex
        shares: Floats = self.masses / np.bincount(owner)
        return shares[owner]
