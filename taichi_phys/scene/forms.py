"""What a dynamic body makes of its shape: convex parts to collide by, and its bulk."""

import weakref
from typing import NamedTuple

import numpy as np

from taichi_phys import checks
from taichi_phys.errors import SceneError, warn
from taichi_phys.geometry import bulk, topology
from taichi_phys.geometry.bulk import Bulk
from taichi_phys.geometry.hull import Hull, hull_of
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.geometry.surface import surface_of
from taichi_phys.scene.shapes import (
    Box,
    Capsule,
    ConvexHull,
    Cylinder,
    Part,
    Shape,
    Sphere,
    parts_of,
)

CONCAVE = 0.8
"""A mesh that fills less than this share of its hull would be seen to collide wrongly."""


class Form(NamedTuple):
    bulk: Bulk
    moments: tuple[float, float]
    """The least and the greatest inertia for each kg, m²."""
    hulls: dict[int, list[Hull]]
    """For each part that is a mesh, by its index: what stands for it."""


_forms: "weakref.WeakKeyDictionary[Shape | Mesh, dict[str | None, Form]]" = weakref.WeakKeyDictionary()


def form_of(owner: str, shape: Shape | Mesh, simplify: str | None) -> Form:
    """Bodies of one shape share it."""
    known = _forms.setdefault(shape, {})
    if simplify not in known:
        parts = parts_of(shape)
        meshes = {index: part.shape for index, part in enumerate(parts) if isinstance(part.shape, Mesh)}
        if simplify and not meshes:
            raise SceneError(f"{owner}: simplify is for a Mesh, and its shape has none. Leave it out.")
        simple = {index: _simplified(owner, mesh, simplify) for index, mesh in meshes.items()}
        bulks = [simple[i][0] if i in simple else _bulk_of(owner, part) for i, part in enumerate(parts)]
        if parts[0].shape is not shape:
            placed = zip(bulks, parts, strict=True)
            bulks = [bulk.joined([own.placed(np.array(p.position), p._rotation) for own, p in placed])]
        least, _, most = np.linalg.eigvalsh(bulks[0].inertia).tolist()
        known[simplify] = Form(bulks[0], (least, most), {i: hulls for i, (_, hulls) in simple.items()})
    return known[simplify]


def _bulk_of(owner: str, part: Part) -> Bulk:
    match part.shape:
        case Sphere(radius):
            return bulk.capsule(radius, 0)
        case Capsule(radius, length):
            return bulk.capsule(radius, length)
        case Cylinder(radius, length):
            return bulk.cylinder(radius, length)
        case Box(size):
            return bulk.box(np.asarray(size, float))
        case ConvexHull(_hull=hull):
            return bulk.polyhedron(hull.corners, hull.triangles)
    raise SceneError(f"{owner}: forces cannot move a Heightfield. Give static=True, or a motion.")


def _simplified(owner: str, mesh: Mesh, simplify: str | None) -> tuple[Bulk, list[Hull]]:
    """A closed mesh has its own bulk, and an open one that of its hulls."""
    surface = surface_of(mesh)
    try:
        hulls = [hull_of(surface.points[surface.point_areas > 0])]
    except checks.Invalid as problem:
        raise SceneError(f"{owner}: shape {problem} Or give static=True.") from None
    if simplify == "parts":
        from taichi_phys.geometry.decomposition import convex_parts

        hulls = checks.checked(owner, "simplify", surface, convex_parts) or hulls
    outer = bulk.joined([bulk.polyhedron(hull.corners, hull.triangles) for hull in hulls])
    own = bulk.enclosed(surface.points, surface.triangles)
    if simplify is None and (own is None or own.volume < CONCAVE * outer.volume):
        is_open = len(topology.open_edges(surface.triangles))
        fault = "is open, so it weighs and collides" if is_open else "is concave, but collides"
        warn(
            f"{owner}: its mesh {fault} as its convex hull. "
            "Give simplify='parts' to follow its form, or simplify='hull' to accept that."
        )
    return own or outer, hulls
