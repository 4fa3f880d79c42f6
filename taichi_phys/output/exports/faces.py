"""The faces of a cloth or a soft body as the user gave them, but for where a tear runs."""

from collections.abc import Sequence

import numpy as np

from taichi_phys.arrays import Flags, Ints
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.geometry.polygons import Polygons
from taichi_phys.particles.point_set import PointSet
from taichi_phys.particles.sheet import Sheet
from taichi_phys.particles.soft_solid import SoftSolid

NO_FACES = Polygons(np.zeros(0, int), np.zeros(0, int))


def faces_of(each: PointSet) -> Polygons:
    if isinstance(each, Sheet):
        return _torn(each) if each.is_torn else each.cloth.mesh._polygons
    if isinstance(each, SoftSolid):
        return each.body.mesh._polygons if isinstance(each.body.mesh, Mesh) else as_polygons(each.faces)
    return NO_FACES


def as_polygons(cells: Ints) -> Polygons:
    return Polygons(np.full(len(cells), cells.shape[1]), cells.ravel())


def joined(parts: Sequence[Polygons], firsts: Sequence[int]) -> Polygons:
    """`firsts` are added to the parts' vertices. If some have texture coordinates, the rest get zeros."""
    sizes = np.concatenate([NO_FACES.sizes, *(part.sizes for part in parts)])
    corners = [part.corners + first for part, first in zip(parts, firsts, strict=True)]
    uvs = None
    if any(part.uvs is not None for part in parts):
        uvs = np.concatenate([np.zeros((len(p.corners), 2)) if p.uvs is None else p.uvs for p in parts])
    return Polygons(sizes, np.concatenate([NO_FACES.corners, *corners]), uvs)


def _torn(sheet: Sheet) -> Polygons:
    """A polygon stays whole unless the tear runs through it. Then its triangles follow all the rest."""
    mesh, triangles = sheet.cloth.mesh, sheet.faces()
    sizes, corners, uvs = mesh._polygons
    polygons, count = np.arange(len(sizes)), len(mesh.vertices)
    owners = np.repeat(polygons, sizes - 2)
    # A place is one vertex in one polygon. Its triangles may have been given different vertices for it.
    places, of_corners = np.unique(np.repeat(polygons, sizes) * count + corners, return_inverse=True)
    of_triangles = places.searchsorted(owners[:, None] * count + mesh.faces)
    vertices = np.zeros(len(places), int)
    vertices[of_triangles] = triangles
    is_lost = _bridges(sheet)
    is_cut = np.isin(polygons, owners[(vertices[of_triangles] != triangles).any(axis=1) | is_lost])
    kept, loose = np.repeat(~is_cut, sizes), is_cut[owners] & ~is_lost
    whole = Polygons(sizes[~is_cut], vertices[of_corners][kept], None if uvs is None else uvs[kept])
    loose_uvs = None if mesh.uvs is None else mesh.uvs[loose].reshape(-1, 2)
    return joined([whole, as_polygons(triangles[loose])._replace(uvs=loose_uvs)], [0, 0])


def _bridges(sheet: Sheet) -> Flags:
    """Flat and repeated faces are not simulated, and do not tear. Those at a tear would span the gap."""
    whole = sheet.cloth._surface
    is_split = np.isin(whole.point_of_vertex, whole.triangles[whole.triangles != sheet.surface.triangles])
    is_bridge = np.asarray(is_split[sheet.cloth.mesh.faces].any(axis=1))
    is_bridge[whole.face_of_triangle] = False
    return is_bridge
