"""A rigid body's surface for other tools: the user's meshes as they came, and simple shapes closed."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from taichi_phys.arrays import Floats
from taichi_phys.geometry import topology
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.geometry.polygons import Polygons
from taichi_phys.output.exports.faces import as_polygons
from taichi_phys.render.skins import STILL_COLOR, fineness_for, identity_of, outfit_of, skin_of
from taichi_phys.scene.bodies import RigidBody
from taichi_phys.scene.shapes import Heightfield, Shape, parts_of

SAME_PLACE = 12
"""Vertices that agree to so many decimals of the size are one."""

Surface: TypeAlias = tuple[Floats, Polygons, Floats | None]


class Shell(NamedTuple):
    """One part of a body, in the body's axes."""

    vertices: Floats
    faces: Polygons
    normals: Floats | None
    """At each corner. The user's own meshes have none."""
    color: Floats


def shells_of(bodies: Sequence[RigidBody], colors: Sequence[Any], detail: float) -> list[list[Shell]]:
    """A body whose colour is None shows those of its parts."""
    fineness, surfaces = detail * fineness_for(bodies), dict[object, Surface]()

    def shells(body: RigidBody, color: Any) -> Iterator[Shell]:
        for shape, own in outfit_of(body):
            paint = np.asarray(next(each for each in (color, own, STILL_COLOR) if each is not None), float)
            for part in parts_of(shape):
                if (identity := identity_of(part.shape)) not in surfaces:
                    surfaces[identity] = _surface(part.shape, fineness)
                vertices, faces, normals = surfaces[identity]
                turned = None if normals is None else normals @ part._rotation.T
                yield Shell(vertices @ part._rotation.T + part.position, faces, turned, paint)

    return [list(shells(body, color)) for body, color in zip(bodies, colors, strict=True)]


def _surface(shape: Shape | Mesh, fineness: float) -> Surface:
    if isinstance(shape, Mesh | Heightfield):
        mesh = shape if isinstance(shape, Mesh) else shape._surface
        return mesh.vertices, mesh._polygons, None
    skin = skin_of(shape, fineness)
    rounded = np.round(skin.vertices / np.abs(skin.vertices).max(), SAME_PLACE) + 0.0
    first, numbers = topology.first_appearances(rounded)
    faces = numbers[skin.faces]
    has_area = (faces != np.roll(faces, 1, axis=1)).all(axis=1)
    return skin.vertices[first], as_polygons(faces[has_area]), skin.normals[skin.faces[has_area].ravel()]
