"""Meshes of tetrahedra."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.arrays import Flags, Floats, Ints, dots, lengths, read_only, reciprocal
from taichi_phys.checks import Invalid, checked
from taichi_phys.errors import SceneError, count_of, warn
from taichi_phys.geometry import limits
from taichi_phys.geometry.surface import NEGLIGIBLE, is_repeated

FACES = np.array([(1, 2, 3), (0, 3, 2), (0, 1, 3), (0, 2, 1)])
"""The face opposite each corner, wound outwards."""

EDGES = np.array([(0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3)])


@dataclass(frozen=True, eq=False, init=False, repr=False)
class TetMesh:
    """A solid of tets. Its vertices stay as given; flat or repeated tets are left out, with a warning."""

    vertices: Floats
    """Positions, (n, 3), m. Some may be in no tet."""
    tets: Ints
    """Tetrahedra as vertex indices, (m, 4), each wound to have a positive volume."""

    def __init__(self, vertices: ArrayLike, tets: ArrayLike) -> None:
        _fill(self, "TetMesh", vertices, tets)

    def __repr__(self) -> str:
        return f"TetMesh({len(self.vertices)} vertices, {len(self.tets)} tets)"


def tet_mesh_from(source: str, vertices: ArrayLike, tets: ArrayLike) -> TetMesh:
    """A TetMesh whose errors and warnings name where it came from."""
    mesh = object.__new__(TetMesh)
    _fill(mesh, source, vertices, tets)
    return mesh


def tet_box(size: ArrayLike, cells: ArrayLike) -> TetMesh:
    """A box centred on the origin, `size` m along each axis, with five tets in each of its cells.

    `cells` is one count, or one for each axis. Vertices are numbered with z changing fastest, then y.
    """
    extent = checked("tet_box", "size", size, checks.several(3, checks.positive))
    each_axis = cells if checks.is_sequence(cells) else [cells] * 3
    nx, ny, nz = counts = checked("tet_box", "cells", each_axis, checks.several(3, checks.whole(1)))
    checked("tet_box", "cells", 5 * nx * ny * nz, limits.TETS.require)
    sites = np.indices((nx + 1, ny + 1, nz + 1)).reshape(3, -1).T
    origins = np.indices(counts).reshape(3, -1).T
    cube = np.indices((2, 2, 2)).reshape(3, -1).T
    corners = (origins[:, None] + cube) @ ((ny + 1) * (nz + 1), nz + 1, 1)
    # One tet on four corners of a cell, and one at each other corner. Neighbours swap the two sets, so
    # that they cut the face between them along the same diagonal.
    even, odd = (0, 3, 5, 6), (1, 2, 4, 7)
    cuts = np.array(
        [[core, *[(c, c ^ 1, c ^ 2, c ^ 4) for c in tips]] for core, tips in [(odd, even), (even, odd)]]
    )
    tets = np.take_along_axis(corners, cuts[origins.sum(axis=1) % 2].reshape(-1, 20), axis=1)
    return tet_mesh_from("tet_box", (sites / counts - 0.5) * extent, tets.reshape(-1, 4))


def volumes(vertices: Floats, tets: Ints) -> Floats:
    """Negative where a tet is wound backwards."""
    a, b, c, d = vertices[tets.T]
    return dots(np.cross(b - a, c - a), d - a) / 6


def heights(corners: Floats) -> Floats:
    """The least height of each tet, from corners of shape (4, ..., 3). Negative if it is wound backwards."""
    u, v, w = corners[1:] - corners[0]
    a, b, c = np.cross(v, w), np.cross(w, u), np.cross(u, v)
    largest = np.max([dots(face, face) for face in (a, b, c, a + b + c)], axis=0)
    return dots(u, a) * reciprocal(np.sqrt(largest))


def boundary(tets: Ints) -> Ints:
    """The triangles that only one tet has, facing out."""
    faces = tets[:, FACES].reshape(-1, 3)
    return faces[~is_repeated(faces) & ~is_repeated(faces[::-1])[::-1]]


def wound_positively(vertices: Floats, tets: Ints) -> Ints:
    return np.where(volumes(vertices, tets)[:, None] < 0, tets[:, [0, 2, 1, 3]], tets)


def _fill(mesh: TetMesh, owner: str, vertices: object, tets: object) -> None:
    checked(owner, "tets", tets, limits.TETS.on_rows(_require_rows_of_four))
    points = checked(owner, "vertices", vertices, limits.VERTICES.on_rows(checks.points()))
    if not len(points):
        raise SceneError(f"{owner} is empty: it has no vertices. Give the points that its tets use.")
    given = checked(owner, "tets", tets, checks.vertex_indices(len(points)))
    flat = _is_flat(points, given)
    if flat.all():
        raise SceneError(f"{owner}: no tet has any volume. Check the vertices.")
    repeated = is_repeated(given) & ~flat
    kept = wound_positively(points, given[~flat & ~repeated])
    findings = [
        (int(flat.sum()), "tet", "tets", "with no volume (left out)"),
        (int(repeated.sum()), "tet", "tets", "stored again (counted once)"),
        (len(points) - len(np.unique(kept)), "vertex", "vertices", "in no tet (massless, and still)"),
    ]
    if repairs := [f"{count_of(count, one, many)} {what}" for count, one, many, what in findings if count]:
        warn(f"{owner} has {'; '.join(repairs)}.")
    vars(mesh).update(vertices=points, tets=read_only(kept))


def _require_rows_of_four(tets: object) -> None:
    array = checks.numbers_array(tets)
    if not array.size:
        raise Invalid("is empty. Give at least one row of four vertex indices.")
    if array.ndim != 2 or array.shape[1] != 4:
        cure = " For triangles, use Mesh." if array.shape[1:] == (3,) else ""
        raise Invalid(f"must have the shape (m, 4), not {array.shape}.{cure}")


def _is_flat(vertices: Floats, tets: Ints) -> Flags:
    """Whether a tet's least height, or the width of its largest face, is negligible beside its length."""
    corners = vertices[tets.T]
    longest = np.max([lengths(corners[i] - corners[j]) for i, j in EDGES], axis=0)
    area = np.max([lengths(np.cross(b - a, c - a)) / 2 for a, b, c in corners[FACES]], axis=0)
    is_low = 3 * np.abs(volumes(vertices, tets)) <= NEGLIGIBLE * longest * area
    return is_low | (2 * area <= NEGLIGIBLE * longest**2)
