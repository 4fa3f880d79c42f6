"""Cloth and soft bodies as triangles, whose normals follow their points."""

import itertools
from functools import cached_property
from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Floats, Ints, unit
from taichi_phys.geometry import primitives, topology
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.geometry.surface import surface_of
from taichi_phys.particles.point_set import PointSet
from taichi_phys.particles.sheet import Sheet
from taichi_phys.particles.soft_solid import SoftSolid
from taichi_phys.render.palette import COLORS, FABRIC, SOLID


class Cover(NamedTuple):
    sources: Ints
    """The user's vertex that each of its own lies on."""
    faces: Ints
    finish: float


class Surfaces:
    def __init__(self, parts: list[tuple[slice, PointSet]]) -> None:
        self.parts = parts
        self._covered = [
            (span, each, _cover(each)) for span, each in parts if isinstance(each, Sheet | SoftSolid)
        ]
        faces: list[Ints] = [np.zeros((0, 3), int)]
        paints: list[Floats] = [np.zeros((0, 4))]
        for (_, each, cover), default in zip(self._covered, itertools.cycle(COLORS)):
            color = np.asarray(default if each.item.color is None else each.item.color, float)
            faces.append(sum(map(len, paints)) + cover.faces)
            paints.append(np.tile(np.append(color, cover.finish), (len(cover.sources), 1)))
        self._faces, self._paints = np.concatenate(faces), np.concatenate(paints)

    def __len__(self) -> int:
        return len(self._paints)

    @cached_property
    def edges(self) -> Ints:
        return topology.edges_of(self._faces)

    def at_vertices(self, of_points: Floats) -> Floats:
        own = [each.to_vertices(of_points[span])[cover.sources] for span, each, cover in self._covered]
        return np.concatenate([of_points[:0], *own])

    def posed(self, points: Floats) -> tuple[Floats, Floats, Floats, Ints]:
        """Positions, normals, paints and faces."""
        positions = self.at_vertices(points)
        return positions, _smooth_normals(positions, self._faces), self._paints, self._faces


def _cover(each: Sheet | SoftSolid) -> Cover:
    """A soft body keeps the creases that it has at rest."""
    surface = each.surface if isinstance(each, Sheet) else surface_of(Mesh(each.body._vertices, each.faces))
    vertices = np.unique(surface.point_of_vertex, return_index=True)[1]
    if isinstance(each, Sheet):
        return Cover(vertices, topology.wound_alike(surface.points, surface.triangles), FABRIC)
    outwards = topology.wound_outwards(surface.points, surface.triangles)
    points, faces = primitives.cut_at_creases(surface.points, outwards)
    return Cover(vertices[points], faces, SOLID)


def _smooth_normals(points: Floats, faces: Ints) -> Floats:
    """Averaged over each point's faces, and once more, which hides the pattern of the triangles."""

    def gathered(of_faces: Floats) -> Floats:
        columns = [np.bincount(faces.ravel(), np.repeat(part, 3), len(points)) for part in of_faces.T]
        return unit(np.column_stack(columns).astype(float))

    return gathered(gathered(topology.area_vectors(points, faces))[faces].sum(axis=1))
