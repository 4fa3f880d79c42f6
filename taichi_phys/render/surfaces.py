"""Cloth and soft bodies as triangles, whose normals follow their points."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Floats, Ints, sums_by, unit
from taichi_phys.geometry import primitives, topology
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.geometry.surface import surface_of
from taichi_phys.particles.point_set import PointSet
from taichi_phys.particles.sheet import Sheet
from taichi_phys.particles.soft_solid import SoftSolid
from taichi_phys.render.palette import FABRIC, SOLID, colors_of
from taichi_phys.render.slabs import Slab

SLAB_THICKNESSES = 0.005, 0.1
"""Of its size. Thinner cloth would look no different, and thicker would be a lump: both are bare meshes."""


class Cover(NamedTuple):
    sources: Ints
    """The user's vertex that each of its own lies on."""
    faces: Ints
    finish: float
    slab: Slab | None = None
    """What is drawn in its place."""

    def spread(self, values: Floats) -> Floats:
        """From its own vertices to those that are drawn."""
        return values[self.slab.sources] if self.slab else values

    def posed(self, vertices: Floats) -> tuple[Floats, Floats]:
        points = vertices[self.sources]
        normals = _smooth_normals(points, self.faces)
        return self.slab.posed(points, normals) if self.slab else (points, normals)


class Surfaces:
    def __init__(self, parts: list[tuple[slice, PointSet]]) -> None:
        self.parts = parts
        self._covered = [
            (span, each, _cover(each)) for span, each in parts if isinstance(each, Sheet | SoftSolid)
        ]
        faces: list[Ints] = [np.zeros((0, 3), int)]
        paints: list[Floats] = [np.zeros((0, 4))]
        colored = colors_of([each for _, each, _ in self._covered])
        for (_, _, cover), colors in zip(self._covered, colored, strict=True):
            own = np.full((len(cover.sources), 4), cover.finish)
            own[:, :3] = colors[cover.sources] if colors.ndim > 1 else colors
            faces.append(sum(map(len, paints)) + (cover.slab or cover).faces)
            paints.append(cover.spread(own))
        self._faces, self._paints = np.concatenate(faces), np.concatenate(paints)

    def __len__(self) -> int:
        return len(self._paints)

    @cached_property
    def edges(self) -> Ints:
        return topology.edges_of(self._faces)

    def at_vertices(self, of_points: Floats) -> Floats:
        own = [
            cover.spread(each.to_vertices(of_points[span])[cover.sources])
            for span, each, cover in self._covered
        ]
        return np.concatenate([of_points[:0], *own])

    def posed(self, points: Floats) -> tuple[Floats, Floats, Floats, Ints]:
        """Positions, normals, paints and faces."""
        own = [cover.posed(each.to_vertices(points[span])) for span, each, cover in self._covered]
        positions, normals = map(np.concatenate, zip(np.zeros((2, 0, 3)), *own, strict=True))
        return positions, normals, self._paints, self._faces


def _cover(each: Sheet | SoftSolid) -> Cover:
    """A soft body keeps the creases that it has at rest."""
    surface = each.surface if isinstance(each, Sheet) else surface_of(Mesh(each.body._vertices, each.faces))
    vertices = np.unique(surface.point_of_vertex, return_index=True)[1]
    if isinstance(each, Sheet):
        faces, thickness = (
            topology.wound_alike(surface.points, surface.triangles),
            each.cloth.fabric.thickness,
        )
        least, most = np.multiply(SLAB_THICKNESSES, surface.extent)
        slab = Slab(faces, len(vertices), thickness) if least <= thickness <= most else None
        return Cover(vertices, faces, FABRIC, slab)
    outwards = topology.wound_outwards(surface.points, surface.triangles)
    points, faces = primitives.cut_at_creases(surface.points, outwards)
    return Cover(vertices[points], faces, SOLID)


def _smooth_normals(points: Floats, faces: Ints) -> Floats:
    """Averaged over each point's faces, and once more, which hides the pattern of the triangles."""

    def gathered(of_faces: Floats) -> Floats:
        return unit(sums_by(faces.ravel(), of_faces.repeat(3, axis=0), len(points)))

    return gathered(gathered(topology.area_vectors(points, faces))[faces].sum(axis=1))
