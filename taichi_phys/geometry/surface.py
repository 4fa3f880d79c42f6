"""The part of a mesh that can be simulated: what is left without stray vertices and degenerate faces."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from taichi_phys.arrays import Flags, Floats, Ints, lengths
from taichi_phys.errors import count_of
from taichi_phys.geometry import topology
from taichi_phys.geometry.mesh import Mesh

NEGLIGIBLE = 1e-4
"""An edge this much shorter than the mean, or a face this much thinner than long, has no size in f32."""


@dataclass(frozen=True, eq=False)
class Surface:
    """Points and the sound triangles among them. A stray vertex is a point in no triangle."""

    points: Floats
    triangles: Ints
    uvs: Floats | None
    point_of_vertex: Ints
    """Vertices that an edge of no length joins are one point, so a seam made of such faces holds."""
    face_of_triangle: Ints
    flat_faces: int
    repeated_faces: int
    """A sheet that is stored once for each side weighs and stretches as one sheet."""

    @cached_property
    def areas(self) -> Floats:
        return lengths(topology.area_vectors(self.points, self.triangles))

    @cached_property
    def point_areas(self) -> Floats:
        """A third of each triangle that a point is in."""
        return np.bincount(self.triangles.ravel(), np.repeat(self.areas / 3, 3), len(self.points)) * 1.0

    @cached_property
    def point_spreads(self) -> Floats:
        return spreads_of(self.points, self.triangles)

    @cached_property
    def extent(self) -> float:
        """The longest side of the box round the triangles."""
        return float(np.ptp(self.points[self.point_areas > 0], axis=0).max())

    def torn(self, triangles: Ints) -> "Surface":
        """The same triangles, some of whose corners are new points. Each of those is a new vertex too."""
        added = np.arange(len(self.points), triangles.max() + 1)
        points = np.pad(self.points, ((0, len(added)), (0, 0)))
        points[triangles] = self.points[self.triangles]
        return replace(
            self, points=points, triangles=triangles, point_of_vertex=np.r_[self.point_of_vertex, added]
        )

    def repairs(self) -> list[str]:
        """What was wrong with the mesh, and what was done about it."""
        pairs, manifold = topology.neighbours(self.triangles)
        crowded = topology.half_edges(self.triangles)[pairs[~manifold, 0]]
        open_edges = topology.open_edges(self.triangles)
        places = topology.first_appearances(self.points[open_edges.ravel()] + 0.0)[1].reshape(-1, 2)
        split = len(places) - len(topology.distinct_edges(places))
        merged = len(self.point_of_vertex) - len(self.points)
        findings = [
            (self.flat_faces, "face", "faces", "with no area (left out of the simulation)"),
            (self.repeated_faces, "face", "faces", "stored again (counted once)"),
            (merged, "vertex", "vertices", "joined to another by an edge of no length (moving as one)"),
            (len(topology.distinct_edges(crowded)), "edge", "edges", "with over two faces (all kept joined)"),
            (split, "edge", "edges", "split in two (left open: merge the vertices, unless it is a slit)"),
            (int((self.point_areas == 0).sum()), "vertex", "vertices", "in no face (massless, and still)"),
        ]
        return [f"{count_of(count, one, many)} {what}" for count, one, many, what in findings if count]


def surface_of(mesh: Mesh) -> Surface:
    pairs = topology.half_edges(mesh.faces)
    sizes = topology.edge_lengths(mesh.vertices, pairs)
    clusters = topology.components(len(mesh.vertices), pairs[sizes <= NEGLIGIBLE * sizes.mean()])
    first, point_of_vertex = topology.first_appearances(clusters)
    points, triangles = mesh.vertices[first], point_of_vertex[mesh.faces]
    longest = sizes.reshape(-1, 3).max(axis=1)
    sound = 2 * lengths(topology.area_vectors(points, triangles)) > NEGLIGIBLE * longest**2
    kept = sound & ~is_repeated(triangles)
    uvs = None if mesh.uvs is None else mesh.uvs[kept]
    flat, repeated = int((~sound).sum()), int((sound & ~kept).sum())
    if len(points) == len(mesh.vertices) and kept.all():  # as in most meshes, so share the arrays
        return Surface(
            mesh.vertices, mesh.faces, mesh.uvs, point_of_vertex, np.arange(len(kept), dtype=np.int32), 0, 0
        )
    return Surface(
        points, triangles[kept], uvs, point_of_vertex, np.flatnonzero(kept).astype(np.int32), flat, repeated
    )


def is_repeated(cells: Ints) -> Flags:
    """Whether an earlier triangle, or tet, has the same corners."""
    corners = np.sort(cells, axis=1)
    order = np.lexsort(corners.T)
    repeated = np.zeros(len(cells), bool)
    repeated[order[1:]] = ~np.diff(corners[order], axis=0).any(axis=1)
    return repeated


def spreads_of(points: Floats, triangles: Ints) -> Floats:
    """The radius of the greatest of the least circles round each point's triangles."""
    sides = np.sort(topology.edge_lengths(points, topology.half_edges(triangles)).reshape(-1, 3))
    is_acute = sides[:, 2] < np.hypot(sides[:, 0], sides[:, 1])
    areas = lengths(topology.area_vectors(points, triangles))
    radii = np.where(is_acute, sides.prod(axis=1) / (4 * areas), sides[:, 2] / 2)
    spreads = np.zeros(len(points))
    np.maximum.at(spreads, triangles.ravel(), np.repeat(radii, 3))
    return spreads
