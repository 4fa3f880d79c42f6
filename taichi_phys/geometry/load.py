"""Loading a mesh from a file."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.arrays import Floats
from taichi_phys.errors import SceneError, warn
from taichi_phys.files import PathLike, as_path, read_bytes
from taichi_phys.geometry import topology
from taichi_phys.geometry.cells import as_tets
from taichi_phys.geometry.formats import (
    Malformed,
    collada,
    gltf,
    gmsh,
    medit,
    obj,
    ply,
    stl,
    tetgen,
    vtk,
    vtu,
)
from taichi_phys.geometry.mesh import Mesh, checked_vertices, from_polygons, require_faces
from taichi_phys.geometry.polygons import Polygons, triangulate, turned_round
from taichi_phys.geometry.tets import TetMesh, tet_mesh_from

T = TypeVar("T")

UNSCALED = 1.0
"""Told by its identity from a 1 that the user gave."""

SUSPECT_EXTENT = 30.0
"""A file that has no unit and is this large is more likely in millimetres or centimetres."""


class Format(NamedTuple):
    read: Callable[[bytes, Path], tuple[Floats, Polygons]]
    up: str | Callable[[bytes], str]
    """The upward axis, or what finds it in a file."""
    repeats_vertices: bool
    in_metres: bool = False


FORMATS = {
    ".obj": Format(obj.read, "z", repeats_vertices=False),
    ".ply": Format(ply.read, "z", repeats_vertices=False),
    ".stl": Format(stl.read, "z", repeats_vertices=True),
    ".gltf": Format(gltf.read, "y", repeats_vertices=True, in_metres=True),
    ".glb": Format(gltf.read, "y", repeats_vertices=True, in_metres=True),
    ".dae": Format(collada.read, collada.up_axis, repeats_vertices=True, in_metres=True),
}

TET_READERS = {
    ".msh": gmsh.read,
    ".vtk": vtk.read,
    ".vtu": vtu.read,
    ".mesh": medit.read,
    ".node": tetgen.read,
    ".ele": tetgen.read,
}


def load_mesh(path: PathLike, scale: ArrayLike = UNSCALED, up: str | None = None) -> Mesh:
    """Read an OBJ, PLY, STL, glTF, GLB or COLLADA file.

    OBJ and PLY keep the file's vertex order; the rest, which repeat vertices, are welded. Faces that
    are wound against their neighbours are turned round.

    `scale` is metres per unit of the file: one number, or one for each of its axes, where a negative one
    mirrors. If it is left out, a mesh that comes out 30 m or more across gets a warning.
    `up` is the file's upward axis, 'y' or 'z'. Unset, it is 'y' for glTF, what a COLLADA file says, and
    'z' for the rest.
    """
    file = as_path(path)
    factors = checks.checked("load_mesh", "scale", scale, _factors)
    up = checks.checked("load_mesh", "up", up, checks.optional(checks.one_of("y", "z")))
    kind = _format_of(file)
    vertices, polygons = _read(file, kind.read)
    up = up or (kind.up if isinstance(kind.up, str) else kind.up(read_bytes(file)))
    mesh = _finished(file, vertices, polygons, factors, up)
    if scale is UNSCALED and not kind.in_metres:
        _warn_if_huge(file, vertices)
    return mesh


def load_robot_mesh(file: Path, scale: ArrayLike, *, by_color: bool) -> list[tuple[Mesh, collada.Color]]:
    """As RViz reads it: glTF is stood upright before it is scaled, and COLLADA's up axis is ignored.

    With `by_color`, a COLLADA file gives a mesh for each colour.
    """
    kind, factors = _format_of(file), checks.checked(f"'{file}'", "scale", scale, _factors)
    up, factors = ("y", factors[[0, 2, 1]]) if kind.up == "y" else ("z", factors)
    is_split = by_color and kind.read is collada.read
    parts = _read(file, collada.read_by_color) if is_split else {None: _read(file, kind.read)}
    return [(_finished(file, *part, factors, up), color) for color, part in parts.items()]


def load_tet_mesh(path: PathLike, scale: ArrayLike = UNSCALED) -> TetMesh:
    """Read a Gmsh (.msh), VTK (.vtk, .vtu), Medit (.mesh) or TetGen (.node or .ele) file.

    Vertices keep the file's order. Bricks, wedges and pyramids are cut into tets, cells of higher order keep
    only their corners, and points, lines and surfaces are passed over. `scale` is as in `load_mesh`.
    """
    file = as_path(path)
    factors = checks.checked("load_tet_mesh", "scale", scale, _factors)
    if file.suffix.lower() in FORMATS:
        raise SceneError(
            f"'{file}' is a kind of file that holds a surface. Use load_mesh: SoftBody fills it."
        )
    if (read := TET_READERS.get(file.suffix.lower())) is None:
        raise SceneError(
            f"'{file}' is not a kind of tet mesh that can be read. Export it as {', '.join(TET_READERS)}."
        )
    points, blocks = _read(file, read)
    if not any(len(block.nodes) for block in blocks):
        raise SceneError(
            f"'{file}' holds no tets. Mesh its volume too, or export its surface as OBJ and use load_mesh."
        )
    with _blaming(file):
        vertices, tets = as_tets(checks.checked(f"'{file}'", "vertices", points, checks.points()), blocks)
    mesh = tet_mesh_from(f"'{file}'", vertices * factors, tets)
    if scale is UNSCALED:
        _warn_if_huge(file, vertices)
    return mesh


def _format_of(file: Path) -> Format:
    if file.suffix.lower() in TET_READERS:
        raise SceneError(
            f"'{file}' is a kind of file that holds tets. "
            f"Use load_tet_mesh, or export it as {', '.join(FORMATS)}."
        )
    if (kind := FORMATS.get(file.suffix.lower())) is None:
        raise SceneError(
            f"'{file}' is not a kind of mesh that can be read. Export it as {', '.join(FORMATS)}."
        )
    return kind


def _finished(file: Path, vertices: Floats, polygons: Polygons, factors: Floats, up: str) -> Mesh:
    """Welded, wound alike, scaled and upright."""
    _require_usable(file, vertices, polygons)
    if _format_of(file).repeats_vertices:
        vertices, faces = topology.welded(vertices, polygons.corners.reshape(-1, 3))
        polygons = polygons._replace(corners=faces.ravel())

    with _blaming(file):
        triangles = triangulate(vertices, polygons)
    backwards = topology.wound_backwards(vertices, polygons.corners[triangles]) ^ (factors.prod() < 0)
    polygons, triangles = turned_round(polygons, triangles, backwards)
    x, y, z = (vertices * factors).T
    placed = np.column_stack({"x": [0.0 - y, 0.0 - z, x], "y": [x, 0.0 - z, y], "z": [x, y, z]}[up])
    return from_polygons(checked_vertices(f"'{file}' once scaled", placed), polygons, triangles)


def _warn_if_huge(file: Path, vertices: Floats) -> None:
    if (extent := np.ptp(vertices, axis=0).max()) >= SUSPECT_EXTENT:
        warn(
            f"'{file}' is {extent:.4g} m across, and may not be in metres. "
            "Give scale=0.001 for millimetres, 0.01 for centimetres, or 1 if it is right."
        )


def _read(file: Path, read: Callable[[bytes, Path], T]) -> T:
    data = read_bytes(file)
    if not data.strip():
        raise SceneError(f"'{file}' is empty. Export it again.")
    if data.startswith(b"version https://git-lfs"):
        raise SceneError(f"'{file}' is a Git LFS pointer, not the mesh itself. Run 'git lfs pull'.")
    with _blaming(file), np.errstate(all="ignore"):  # what is not finite is refused afterwards, by index
        return read(data, file)


@contextlib.contextmanager
def _blaming(file: Path) -> Iterator[None]:
    try:
        yield
    except (Malformed, checks.Invalid) as problem:
        raise SceneError(f"'{file}' {problem}") from None


def _require_usable(file: Path, vertices: Floats, polygons: Polygons) -> None:
    require_faces(f"'{file}'", len(polygons.sizes))
    checks.checked(f"'{file}'", "vertices", vertices, checks.points())
    if polygons.sizes.min() < 3:
        raise SceneError(f"'{file}': face {polygons.sizes.argmin()} has under 3 corners. Export it again.")
    if polygons.uvs is not None and not np.isfinite(polygons.uvs).all():
        raise SceneError(f"'{file}' has a texture coordinate that is not finite. Export it again.")


def _factors(scale: Any) -> Floats:
    if not checks.is_sequence(scale):
        if checks.finite(scale) < 0:
            raise checks.Invalid(f"is {scale:g}. To mirror, give one for each axis, as in (-1, 1, 1).")
        return np.full(3, checks.positive(scale))
    factors = np.array(checks.vector(scale))
    if not factors.all():
        raise checks.Invalid(f"must not hold a zero, as {checks.shown(factors)} does. Use 1 to keep an axis.")
    return factors
