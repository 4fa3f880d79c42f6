"""Cutting polygons of any shape into triangles."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Flags, Floats, Ints, dots
from taichi_phys.geometry import limits

FLAT_CORNER = 1e-9
"""A triangle with less than this share of its polygon's area is three corners in a line."""


class Polygons(NamedTuple):
    """Faces as a file has them: all their corners in one row."""

    sizes: Ints
    corners: Ints
    uvs: Floats | None = None
    """One (u, v) for each corner."""


def triangulate(vertices: Floats, polygons: Polygons) -> Ints:
    """Rows of three positions in `polygons.corners`: n − 2 triangles for each polygon of n, in order.

    Raises `Invalid` past a limit.
    """
    limits.TRIANGLES.require(len(polygons.corners) - 2 * len(polygons.sizes))
    sizes, corner_positions = polygons.sizes, vertices[polygons.corners]
    first_corner, first_triangle = np.cumsum(sizes) - sizes, np.cumsum(sizes - 2) - (sizes - 2)
    owner = np.repeat(np.arange(len(sizes)), sizes - 2)
    hub, step = first_corner[owner], np.arange(len(owner)) - first_triangle[owner]
    triangles = np.column_stack([hub, hub + step + 1, hub + step + 2])

    # A fan from the first corner is right unless it folds back on itself.
    a, b, c = corner_positions[triangles.T]
    areas = np.cross(b - a, c - a)
    normals = np.add.reduceat(areas, first_triangle)
    folded = dots(areas, normals[owner]) < FLAT_CORNER * dots(normals, normals)[owner]
    for polygon in np.unique(owner[folded]):
        start, size, row = first_corner[polygon], sizes[polygon], first_triangle[polygon]
        limits.CONCAVE_CORNERS.require(size)
        outline = _flattened(corner_positions[start : start + size], normals[polygon])
        triangles[row : row + size - 2] = start + _clip_ears(outline)
    return triangles


def turned_round(polygons: Polygons, triangles: Ints, backwards: Flags) -> tuple[Polygons, Ints]:
    """Reverse the triangles that are `backwards`, and the polygons that they were cut from."""
    sizes = polygons.sizes
    ends, corners = np.cumsum(sizes), np.arange(len(polygons.corners))
    is_turned = np.repeat(backwards[np.cumsum(sizes - 2) - 1], sizes)
    swap = np.where(is_turned, np.repeat(2 * ends - sizes - 1, sizes) - corners, corners)
    uvs = None if polygons.uvs is None else polygons.uvs[swap]
    turned = np.where(backwards[:, None], triangles[:, ::-1], triangles)
    return Polygons(sizes, polygons.corners[swap], uvs), swap[turned]


def _flattened(points: Floats, normal: Floats) -> Floats:
    """Two coordinates of each point, in which the polygon runs anticlockwise."""
    axis = int(np.abs(normal).argmax())
    kept = [(axis + 1) % 3, (axis + 2) % 3]
    return (points - points[0])[:, kept if normal[axis] > 0 else kept[::-1]]


def _turn(a: Floats, b: Floats, c: Floats) -> Floats:
    """Twice the signed area of abc: positive when it turns left."""
    first, second = b - a, c - a
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]


def _clip_ears(outline: Floats) -> Ints:
    """A corner that is no ear is not tried again until a neighbour goes."""
    ring, triangles = np.arange(len(outline)), []
    tolerance, is_blocked = FLAT_CORNER * np.ptp(outline, axis=0).prod(), np.zeros(len(outline), bool)

    def ears(points: Floats, before: Floats, after: Floats) -> Iterator[int]:
        for i in np.flatnonzero((_turn(before, points, after) > tolerance) & ~is_blocked[ring]):
            if _is_empty(before[i], points[i], after[i], points, tolerance):
                yield int(i)
            is_blocked[ring[i]] = True

    while len(ring) > 3:
        points = outline[ring]
        before, after = np.roll(points, 1, axis=0), np.roll(points, -1, axis=0)
        # A corner that is given twice has no angle, and hides an ear until one of the two is gone.
        repeated = np.flatnonzero((points == after).all(axis=1)).tolist()
        tip = next(chain(repeated, ears(points, before, after)), 0)  # a crossed outline may have no ear
        triangles.append(ring[(tip + np.arange(-1, 2)) % len(ring)])
        is_blocked[triangles[-1]] = False
        ring = np.delete(ring, tip)
    return np.array([*triangles, ring])


def _is_empty(a: Floats, b: Floats, c: Floats, points: Floats, tolerance: float) -> bool:
    # A corner may be visited twice, where a cut leads to a hole.
    others = points[~(points[:, None] == np.array([a, b, c])).all(axis=2).any(axis=1)]
    inside = np.minimum.reduce([_turn(a, b, others), _turn(b, c, others), _turn(c, a, others)])
    return bool((inside < -tolerance).all())
