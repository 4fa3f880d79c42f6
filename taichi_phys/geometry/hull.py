"""Convex polyhedra, with whole faces and the edges between them."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull

from taichi_phys.arrays import Floats, Ints, dots, lengths, perpendicular, sums_by, unit
from taichi_phys.checks import Invalid
from taichi_phys.geometry import topology

MOST_CORNERS = 256
"""A hull with more keeps those that matter most. A sphere's then lies within 2% of its radius."""

DETAIL = 3e-4
"""Of a hull's size. A corner that stands out less than this is left out, and a thinner hull is flat."""

COPLANAR = 1e-3
"""Radians. Neighbouring triangles within this angle are one face, as those of a file in f32 should be."""


@dataclass(frozen=True, eq=False)
class Hull:
    corners: Floats
    triangles: Ints
    """Facing out."""
    normals: Floats
    """Of the faces."""
    loops: Ints
    """Each face's corners in turn, anticlockwise from outside."""
    loop_sizes: Ints
    edges: Ints
    """Two corners, and the two faces that meet there."""


def hull_of(points: Floats) -> Hull:
    """Raises Invalid unless the points span a volume."""
    if len(points) < 4:
        raise Invalid(f"has {len(points)} points, and a solid needs 4 or more.")
    centred = points - points.mean(axis=0)
    extent = np.ptp(centred @ np.linalg.eigh(centred.T @ centred)[1], axis=0)
    if extent.min() <= DETAIL * extent.max():
        raise Invalid("is flat: its points lie in one plane. Give it some thickness, or use a thin Box.")
    kept = _essential(centred, DETAIL * np.sqrt(extent.min() * extent.max()))
    found = ConvexHull(centred[kept])
    used, triangles = np.unique(found.simplices, return_inverse=True)
    corners, triangles = points[kept[used]], triangles.reshape(-1, 3)
    outwards = found.equations[:, :3]
    is_inward = dots(topology.area_vectors(corners, triangles), outwards) < 0
    return _with_faces(corners, np.where(is_inward[:, None], triangles[:, ::-1], triangles), outwards)


def _essential(points: Floats, tolerance: float) -> Ints:
    """Grow a hull by the points that lie furthest outside it."""
    whole = ConvexHull(points)
    sides = topology.edge_lengths(points, topology.half_edges(whole.simplices))
    if len(whole.vertices) <= MOST_CORNERS // 8 and sides.min() > 10 * tolerance:
        return np.asarray(whole.vertices)
    outer = points[whole.vertices]
    kept = _tetrahedron(outer)
    while len(kept) < MOST_CORNERS:
        planes = ConvexHull(outer[kept]).equations
        heights = outer @ planes[:, :3].T + planes[:, 3]
        worst = np.argsort(-heights.max(axis=0), kind="stable")[: max(len(kept) // 8, 1)]
        added = np.unique(heights.argmax(axis=0)[worst[heights[:, worst].max(axis=0) > tolerance]])
        if not len(added):
            break
        kept += added.tolist()[: MOST_CORNERS - len(kept)]
    return np.asarray(whole.vertices[kept])


def _tetrahedron(points: Floats) -> list[int]:
    """Each corner is the furthest from the space that the others span."""
    chosen = [int(lengths(points).argmax())]
    rest = points - points[chosen[0]]
    for _ in range(3):
        chosen.append(int(lengths(rest).argmax()))
        way = unit(rest[chosen[-1]])
        rest = rest - np.outer(rest @ way, way)
    return chosen


def _with_faces(corners: Floats, triangles: Ints, outwards: Floats) -> Hull:
    twins = topology.neighbours(triangles)[0]
    is_flat = dots(*outwards[twins.T // 3]) > np.cos(COPLANAR)
    face = topology.components(len(triangles), twins[is_flat] // 3)
    areas = topology.area_vectors(corners, triangles)
    normals = unit(sums_by(face, areas))
    twins = twins[face[twins[:, 0] // 3] != face[twins[:, 1] // 3]]
    ends = topology.half_edges(triangles)

    owner, corner = face[twins.ravel() // 3], ends[twins.ravel(), 0]
    sizes = np.bincount(owner)
    centres = sums_by(owner, corners[corner]) / sizes[:, None]
    across = perpendicular(normals)[owner]
    arms = corners[corner] - centres[owner]
    angles = np.arctan2(dots(arms, np.cross(normals[owner], across)), dots(arms, across))
    edges = np.column_stack([ends[twins[:, 0]], face[twins // 3]])
    return Hull(corners, triangles, normals, corner[np.lexsort([angles, owner])], sizes, edges)
