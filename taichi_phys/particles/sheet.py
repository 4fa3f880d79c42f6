"""One cloth, turned into points and elements. NumPy only."""

import numpy as np

from taichi_phys.arrays import Floats, reciprocal
from taichi_phys.particles import bending, stretch
from taichi_phys.scene.cloth import Cloth, placed


class Sheet:
    def __init__(self, cloth: Cloth) -> None:
        self.cloth, self.surface = cloth, cloth._surface
        surface = self.surface
        self.pins = surface.point_of_vertex[np.asarray(cloth.pins)]
        pinned = np.zeros(len(surface.points), bool)
        pinned[self.pins] = True
        self.masses = cloth.fabric.density * surface.point_areas
        self.inverse_masses = reciprocal(self.masses) * ~pinned
        self.triangles = stretch.triangles(surface, cloth.fabric)
        self.hinges = bending.hinges(surface, cloth.fabric, pinned)

    def __len__(self) -> int:
        return len(self.masses)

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
