"""Triangle meshes."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import ConvexHull

from taichi_phys import checks
from taichi_phys.arrays import Array, Floats, Ints, read_only
from taichi_phys.checks import Invalid, checked
from taichi_phys.errors import SceneError
from taichi_phys.geometry import limits
from taichi_phys.geometry.polygons import Polygons, triangulate
from taichi_phys.geometry.topology import wound_outwards


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Mesh:
    """A surface. Faces may be given as polygons of any shape, and are cut into triangles."""

    vertices: Floats
    """Positions, (n, 3), m."""
    faces: Ints
    """Triangles as vertex indices, (m, 3)."""
    uvs: Floats | None
    """Texture coordinates of each corner of each face, (m, 3, 2). May be given per vertex, (n, 2)."""
    _polygons: Polygons = field(init=False)
    """The faces as they were given."""

    def __init__(
        self, vertices: ArrayLike, faces: ArrayLike | Iterable[Sequence[int]], *, uvs: ArrayLike | None = None
    ) -> None:
        sizes, corners = checked("Mesh", "faces", faces, limits.TRIANGLES.on_rows(_corner_lists))
        require_faces("Mesh", len(sizes))
        points = checked_vertices("Mesh", vertices)
        indices = checked("Mesh", "faces", corners, checks.vertex_indices(len(points)))
        corner_uvs = checked("Mesh", "uvs", uvs, lambda given: _per_corner(given, len(points), indices))
        polygons = Polygons(sizes, indices, corner_uvs)
        _fill(self, points, polygons, checked("Mesh", "faces", polygons, partial(triangulate, points)))

    def with_vertices(self, vertices: ArrayLike) -> "Mesh":
        """The same polygons and texture coordinates, on other positions."""
        points = checked("with_vertices", "vertices", vertices, checks.points(len(self.vertices)))
        mesh = copy.copy(self)
        vars(mesh).update(vertices=read_only(points))
        return mesh

    def __repr__(self) -> str:
        return f"Mesh({len(self.vertices)} vertices, {len(self.faces)} faces)"


def from_polygons(vertices: Floats, polygons: Polygons, triangles: Ints) -> Mesh:
    """A mesh from parts that are already checked. `triangles` index the polygons' corners."""
    mesh = object.__new__(Mesh)
    _fill(mesh, vertices, polygons, triangles)
    return mesh


def require_faces(owner: str, count: int) -> None:
    if count == 0:
        raise SceneError(f"{owner} is empty: it has no faces. Give at least one triangle.")


def checked_vertices(owner: str, vertices: object) -> Floats:
    points = checked(owner, "vertices", vertices, limits.VERTICES.on_rows(checks.points()))
    if not len(points):
        raise SceneError(f"{owner} is empty: it has no vertices. Give the points that its faces use.")
    return points


def grid(size: ArrayLike, points: ArrayLike) -> Mesh:
    """A sheet in the XY plane, centred on the origin, `size` m along X and Y.

    Vertex `i * points[1] + j` is at the i-th x and the j-th y.
    """
    extent = checked("grid", "size", size, checks.several(2, checks.positive))
    columns, rows = checked("grid", "points", points, checks.several(2, checks.whole(2)))
    checked("grid", "points", columns * rows, limits.VERTICES.require)
    uvs = np.indices((columns, rows)).reshape(2, -1).T / (columns - 1, rows - 1)
    vertices = np.column_stack([(uvs - 0.5) * extent, np.zeros(len(uvs))])
    i, j = np.indices((columns - 1, rows - 1)).reshape(2, -1, 1)
    cells = i * rows + j + (0, rows, rows + 1, 1)
    # Diagonals alternate, so that the sheet has no preferred direction to fold in.
    faces = np.where((i + j) % 2, cells[:, [0, 1, 2, 0, 2, 3]], cells[:, [0, 1, 3, 1, 2, 3]])
    return Mesh(vertices, faces.reshape(-1, 3), uvs=uvs)


def ball(radius: float, points: int = 500) -> Mesh:
    """A closed sphere about the origin, whose vertices are evenly spread."""
    radius = checked("ball", "radius", radius, checks.positive)
    points = checked("ball", "points", points, checks.whole(4))
    checked("ball", "points", points, limits.VERTICES.require)
    height, golden_angle = 1 - (2 * np.arange(points) + 1) / points, np.pi * (3 - 5**0.5)
    ring, angle = np.sqrt(1 - height**2), golden_angle * np.arange(points)
    vertices = np.column_stack([ring * np.cos(angle), ring * np.sin(angle), height])
    return Mesh(radius * vertices, wound_outwards(vertices, ConvexHull(vertices).simplices))


def _fill(mesh: Mesh, vertices: Floats, polygons: Polygons, triangles: Ints) -> None:
    def of_triangles(of_corners: Array) -> Array:
        is_as_given = np.array_equal(triangles.ravel(), np.arange(len(of_corners)))  # then share the memory
        return read_only(
            of_corners.reshape(-1, 3, *of_corners.shape[1:]) if is_as_given else of_corners[triangles]
        )

    vars(mesh).update(
        vertices=read_only(vertices),
        faces=of_triangles(polygons.corners),
        uvs=None if polygons.uvs is None else of_triangles(polygons.uvs),
        _polygons=polygons,
    )


def _corner_lists(faces: Any) -> tuple[Ints, Any]:
    if isinstance(faces, np.ndarray) and faces.ndim == 2:
        sizes, corners = np.full(len(faces), faces.shape[1]), faces.ravel()
    else:
        try:
            rows = [list(face) for face in faces]
            sizes, corners = np.array([len(row) for row in rows], int), np.array([*chain(*rows)])
        except (TypeError, ValueError):
            corners = None
        if corners is None or corners.ndim != 1:
            raise Invalid(f"must be rows of vertex indices, not {checks.shown(faces)}.")
    if len(short := np.flatnonzero(sizes < 3)):
        raise Invalid(f"has {sizes[short[0]]} corners in row {short[0]}. A face needs at least 3.")
    return sizes, corners


def _per_corner(uvs: object, vertex_count: int, corners: Ints) -> Floats | None:
    if uvs is None:
        return None
    array = checks.numbers_array(uvs)
    if not np.isfinite(array).all():
        raise Invalid("holds a value that is not finite. Give every corner a finite (u, v).")
    if array.shape == (vertex_count, 2):
        return array[corners]
    if array.shape[-1:] != (2,) or array.size != 2 * len(corners):
        raise Invalid(f"has the shape {array.shape}. Give a (u, v) for each face corner, or for each vertex.")
    return array.reshape(-1, 2)
