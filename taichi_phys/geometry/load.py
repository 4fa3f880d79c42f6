"""Loading a mesh from a file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.arrays import Floats
from taichi_phys.errors import SceneError
from taichi_phys.files import PathLike, as_path, read_bytes
from taichi_phys.geometry import topology
from taichi_phys.geometry.formats import Malformed, gltf, obj, ply, stl
from taichi_phys.geometry.mesh import Mesh, checked_vertices, from_polygons
from taichi_phys.geometry.polygons import Polygons, triangulate


class Format(NamedTuple):
    read: Callable[[bytes, Path], tuple[Floats, Polygons]]
    up: str
    repeats_vertices: bool


FORMATS = {
    ".obj": Format(obj.read, "z", repeats_vertices=False),
    ".ply": Format(ply.read, "z", repeats_vertices=False),
    ".stl": Format(stl.read, "z", repeats_vertices=True),
    ".gltf": Format(gltf.read, "y", repeats_vertices=True),
    ".glb": Format(gltf.read, "y", repeats_vertices=True),
}


def load_mesh(path: PathLike, scale: ArrayLike = 1, up: str | None = None) -> Mesh:
    """Read an OBJ, PLY, STL, glTF or GLB file.

    OBJ and PLY keep the file's vertex order; STL and glTF, which repeat vertices, are welded. Faces that
    are wound against their neighbours are turned round.

    `scale` is metres per unit of the file: one number, or one for each of its axes, where a negative one
    mirrors. `up` is the file's upward axis, 'y' or 'z'. Unset, it is 'y' for glTF and 'z' for the rest.
    """
    file = as_path(path)
    factors = checks.checked("load_mesh", "scale", scale, _factors)
    up = checks.checked("load_mesh", "up", up, checks.optional(checks.one_of("y", "z")))
    if (kind := FORMATS.get(file.suffix.lower())) is None:
        raise SceneError(
            f"'{file}' is not a kind of mesh that can be read. Export it as {', '.join(FORMATS)}."
        )
    try:
        vertices, polygons = kind.read(read_bytes(file), file)
    except Malformed as problem:
        raise SceneError(f"'{file}' {problem}") from None
    _require_usable(file, vertices, polygons)
    if kind.repeats_vertices:
        first, renumbered = topology.first_appearances(vertices + 0.0)  # adding zero makes -0.0 into 0.0
        vertices, polygons = vertices[first], polygons._replace(corners=renumbered[polygons.corners])

    triangles = triangulate(vertices, polygons)
    reverse = topology.wound_backwards(vertices, polygons.corners[triangles]) ^ (factors.prod() < 0)
    triangles[reverse] = triangles[reverse, ::-1]
    x, y, z = (vertices * factors).T
    placed = np.column_stack([x, 0.0 - z, y] if (up or kind.up) == "y" else [x, y, z])
    return from_polygons(
        checked_vertices(f"'{file}' once scaled", placed, len(triangles)), polygons, triangles
    )


def _require_usable(file: Path, vertices: Floats, polygons: Polygons) -> None:
    checked_vertices(f"'{file}'", vertices, len(polygons.sizes))
    if polygons.sizes.min() < 3:
        raise SceneError(f"'{file}': face {polygons.sizes.argmin()} has under 3 corners. Export it again.")
    if polygons.uvs is not None and not np.isfinite(polygons.uvs).all():
        raise SceneError(f"'{file}' has a texture coordinate that is not finite. Export it again.")


def _factors(scale: Any) -> Floats:
    if not np.iterable(scale):
        return np.full(3, checks.positive(scale))
    factors = np.array(checks.vector(scale))
    if not factors.all():
        raise checks.Invalid(f"would flatten the mesh: {checks.shown(factors)} holds a zero.")
    return factors
