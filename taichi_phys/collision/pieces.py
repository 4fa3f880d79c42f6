"""Every ground and body as pieces: convex solids, meshes and heightfields. kinds.py gives the layout."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Floats, dots, lengths
from taichi_phys.collision import triangle_sets
from taichi_phys.collision.kinds import (
    BODY,
    BOX,
    CYLINDER,
    GROUND,
    HEIGHTFIELD,
    HULL,
    KIND,
    MESH,
    ROUND,
    ROWS,
    SIZE,
)
from taichi_phys.geometry.hull import Hull, hull_of
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.runtime.memory import Memory
from taichi_phys.scene.bodies import RigidBody, Solid, is_dynamic
from taichi_phys.scene.shapes import Box, Capsule, ConvexHull, Cylinder, Heightfield, Shape, Sphere, parts_of

SLENDER = 0.1
"""A piece's size is half its thickness, but no less than this share of its reach."""

CUBE = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))


class _Piece(NamedTuple):
    kind: int
    entry: int
    matrix: Floats
    origin: Floats
    radius: float
    girth: float
    """Half its thickness."""
    reach: float
    """From its origin."""
    heights: int = 0


class Pieces:
    """Those of dynamic bodies come first, from the smallest body up."""

    def __init__(self, memory: Memory, solids: Sequence[Solid]) -> None:
        self._entries, self._heights = list[Floats](), [np.zeros(0, np.float32)]
        self._rows, self._hulls = 0, dict[Hull, _Piece]()
        self._add(_triangle_entry())
        self._line = self._add(_entry(np.array([(0, 0, -1.0), (0, 0, 1.0)])))
        self._cube = self._add(_hull_entry(_cube(), np.zeros(3)))
        known: dict[object, tuple[Floats, Floats]] = {}
        own = []
        for solid in solids:
            key = (solid.shape, solid.simplify, is_dynamic(solid)) if isinstance(solid, RigidBody) else None
            if key not in known:
                known[key] = self._rows_of(solid)
            own.append(known[key])

        self.sizes = np.array([table[:, SIZE, 1].max() for table, _ in own])
        self.reaches = np.array([table[:, SIZE, 2].max() for table, _ in own])
        """For each solid: the size of its largest piece, and its bounding radius."""
        is_moved, counts = (
            np.array([*map(is_dynamic, solids)], bool),
            np.array([len(ids) for _, ids in own], int),
        )
        order = np.argsort(np.where(is_moved, self.sizes, np.inf), kind="stable")
        table = np.concatenate([np.zeros((0, ROWS, 4)), *(own[index][0] for index in order)])
        ids = np.concatenate([np.zeros((0, 4)), *(own[index][1] for index in order)]).astype(int)
        ids[:, BODY] = np.repeat(order, counts[order])
        table[:, SIZE, 3] = np.repeat(counts[order].cumsum(), counts[order])
        self.count, self.dynamic_count = len(ids), int(counts[is_moved].sum())
        self.bodies = ids[:, BODY].copy()
        self.table, self.ids = memory.upload(table.reshape(-1, 4)), memory.upload(ids)
        self.geometry = memory.upload(np.concatenate(self._entries))
        self.heights = memory.upload(np.concatenate(self._heights))
        del self._entries, self._heights, self._hulls

    def _add(self, rows: Floats) -> int:
        self._entries.append(rows.astype(np.float32))
        self._rows += len(rows)
        return self._rows - len(rows)

    def _rows_of(self, solid: Solid) -> tuple[Floats, Floats]:
        pieces = list(self._pieces_of(solid))
        table, ids = np.zeros((len(pieces), ROWS, 4)), np.zeros((len(pieces), 4))
        for rows, row, piece in zip(table, ids, pieces, strict=True):
            rows[:SIZE, :3], rows[:SIZE, 3] = piece.matrix, piece.origin
            rows[SIZE, :3] = (
                piece.radius,
                max(piece.girth, SLENDER * piece.reach),
                piece.reach + np.linalg.norm(piece.origin),
            )
            row[KIND:] = piece.kind, piece.entry, piece.heights
        return table, ids

    def _pieces_of(self, solid: Solid) -> Iterator[_Piece]:
        if not isinstance(solid, RigidBody):
            yield _Piece(GROUND, self._cube, np.eye(3), np.zeros(3), 0, 0, 0)
            return
        hulls, centre = (solid._form.hulls, solid._form.bulk.centre) if is_dynamic(solid) else ({}, 0)
        for index, part in enumerate(parts_of(solid.shape)):
            rotation = part._rotation
            for piece in map(self._of_hull, hulls[index]) if index in hulls else [self._of_shape(part.shape)]:
                origin = rotation @ piece.origin + part.position - centre
                yield piece._replace(matrix=rotation @ piece.matrix, origin=origin)

    def _of_shape(self, shape: Shape | Mesh) -> _Piece:
        origin = np.zeros(3)
        match shape:
            case Sphere(radius) | Capsule(radius):
                half = getattr(shape, "length", 0.0) / 2
                return _Piece(ROUND, self._line, np.diag([0, 0, half]), origin, radius, radius, radius + half)
            case Cylinder(radius, length):
                matrix, reach = np.diag([radius, radius, length / 2]), np.hypot(radius, length / 2)
                return _Piece(CYLINDER, self._cube, matrix, origin, 0, min(radius, length / 2), reach)
            case Box(size):
                halves = np.asarray(size, float) / 2
                return _Piece(
                    BOX, self._cube, np.diag(halves), origin, 0, halves.min(), float(lengths(halves))
                )
            case ConvexHull(_hull=hull):
                return self._of_hull(hull)
            case Mesh():
                return self._of_triangles(
                    MESH, shape.vertices[shape.faces.ravel()], triangle_sets.mesh_rows(shape)
                )
            case Heightfield(heights, size):
                rows, values = triangle_sets.heightfield_rows(shape)
                half = np.asarray(size, float) / 2
                bounds = np.array([(*-half, np.min(heights)), (*half, np.max(heights))])
                self._heights.append(values)
                first = sum(map(len, self._heights[:-1]))
                return self._of_triangles(HEIGHTFIELD, bounds, rows)._replace(heights=first)
        raise TypeError(shape)

    def _of_hull(self, hull: Hull) -> _Piece:
        if hull not in self._hulls:
            middle = hull.corners.mean(axis=0)
            arms = hull.corners - middle
            girth = np.ptp(arms @ hull.normals.T, axis=0).min() / 2
            entry = self._add(_hull_entry(hull, middle))
            self._hulls[hull] = _Piece(HULL, entry, np.eye(3), middle, 0, girth, lengths(arms).max())
        return self._hulls[hull]

    def _of_triangles(self, kind: int, points: Floats, rows: Floats) -> _Piece:
        corners = np.where(CUBE < 0, points.min(axis=0), points.max(axis=0))
        entry = self._add(np.concatenate([_entry(corners), rows]))
        return _Piece(kind, entry, np.eye(3), np.zeros(3), 0, 0, lengths(corners).max())


@functools.cache
def _cube() -> Hull:
    return hull_of(CUBE)


def _entry(corners: Floats, faces: int = 0, edges: int = 0) -> Floats:
    return np.vstack([(len(corners), faces, edges, 0), np.column_stack([corners, np.zeros(len(corners))])])


def _hull_entry(hull: Hull, middle: Floats) -> Floats:
    start = _entry(hull.corners - middle, len(hull.normals), len(hull.edges))
    loops, firsts = start[1 + hull.loops], hull.loop_sizes.cumsum() - hull.loop_sizes
    faces = np.zeros((len(firsts), 2, 4))
    faces[:, 0, :3], faces[:, 0, 3] = hull.normals, dots(hull.normals, loops[firsts, :3])
    faces[:, 1, 0], faces[:, 1, 1] = len(start) + 2 * len(faces) + len(hull.edges) + firsts, hull.loop_sizes
    return np.concatenate([start, faces.reshape(-1, 4), hull.edges, loops])


def _triangle_entry() -> Floats:
    """The first entry, with a face on each side."""
    corners, normals = np.array([(0.0, 0, 0), (1, 0, 0), (0, 1, 0)]), np.array([(0.0, 0, 1), (0, 0, -1)])
    loops, none = np.array([0, 1, 2, 0, 2, 1]), np.zeros((0, 4), int)
    return _hull_entry(Hull(corners, none, normals, loops, np.array([3, 3]), none), np.zeros(3))
