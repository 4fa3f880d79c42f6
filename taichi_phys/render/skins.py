"""How each body looks, in its own axes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Floats
from taichi_phys.geometry import primitives
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.geometry.primitives import SEGMENTS, Skin
from taichi_phys.geometry.surface import surface_of
from taichi_phys.render import terrain
from taichi_phys.render.palette import EARTH, SOLID
from taichi_phys.scene.bodies import RigidBody, is_dynamic
from taichi_phys.scene.robot_parts import RobotLink
from taichi_phys.scene.segments import Visual
from taichi_phys.scene.shapes import (
    Box,
    Capsule,
    ConvexHull,
    Cylinder,
    Heightfield,
    Shape,
    Sphere,
    parts_of,
)

ROUND_TRIANGLES = 200_000
"""About the most that all the round shapes get between them."""

FEWEST_SEGMENTS = 8

STILL_COLOR = 0.45, 0.53, 0.63

PALER = 0.22
"""Alternate quarters of what can roll go this share of the way to white, so that it is seen to turn."""


class Look(NamedTuple):
    skin: Skin
    paints: Floats
    """Each vertex's colour if nothing else gives one, and its finish."""
    paleness: Floats


def looks_of(bodies: Sequence[RigidBody]) -> list[Look]:
    """Bodies of equal shapes share one."""
    fineness = fineness_for(bodies)
    keys = [(identity_of(body.shape), is_dynamic(body)) for body in bodies]
    looks = {key: _joined(body, fineness) for key, body in dict(zip(keys, bodies, strict=True)).items()}
    return [looks[key] for key in keys]


def fineness_for(bodies: Sequence[RigidBody]) -> float:
    """The triangles that a round shape gets for each metre of its radius."""
    shapes = [visual.shape for body in bodies for visual in outfit_of(body)]
    radii = (getattr(part.shape, "radius", 0.0) for shape in shapes for part in parts_of(shape))
    return ROUND_TRIANGLES / (sum(radii) or 1.0)


def is_loose(body: RigidBody) -> bool:
    """Whether it gets a colour of its own from the palette, and marks to show its rolling."""
    return is_dynamic(body) and not isinstance(body, RobotLink)


def outfit_of(body: RigidBody) -> Sequence[Visual]:
    return getattr(body, "_visuals", None) or [Visual(body.shape, None)]


def identity_of(shape: Shape | Mesh) -> object:
    is_simple = isinstance(shape, Sphere | Capsule | Cylinder | Box)
    return (type(shape), *vars(shape).values()) if is_simple else shape


def _joined(body: RigidBody, fineness: float) -> Look:
    placed, first, rolls = [], 0, is_loose(body)
    for part, color in ((part, color) for shape, color in outfit_of(body) for part in parts_of(shape)):
        skin, paints, paleness = _look(part.shape, fineness, rolls)
        if color is not None:
            paints[:, :3] = color
        vertices, normals = (np.einsum("ij,vj->vi", part._rotation, own) for own in skin[:2])
        placed.append((vertices + part.position, normals, skin.faces + first, paints, paleness))
        first += len(vertices)
    vertices, normals, faces, paints, paleness = map(np.concatenate, zip(*placed, strict=True))
    return Look(Skin(vertices, normals, faces), paints, paleness)


def _look(shape: Shape | Mesh, fineness: float, rolls: bool) -> Look:
    if isinstance(shape, Heightfield):
        skin, colors = terrain.land(shape)
        return Look(skin, np.column_stack([colors, np.full(len(colors), EARTH)]), np.zeros(len(colors)))
    skin = skin_of(shape, fineness)
    is_pale = np.zeros(len(skin.vertices), bool)
    if rolls and isinstance(shape, Sphere | Cylinder):
        sides = skin.vertices[skin.faces].sum(axis=1)[:, : 3 if isinstance(shape, Sphere) else 2] > 0
        skin, is_pale = primitives.parted(skin, sides.sum(axis=1) % 2 == 1)
    return Look(skin, np.tile((*STILL_COLOR, SOLID), (len(is_pale), 1)), PALER * is_pale)


def skin_of(shape: Shape | Mesh, fineness: float) -> Skin:
    def segments(radius: float) -> int:
        """A ball has about their square in triangles. So shared out, all facets sag alike."""
        return min(max(4 * int(math.sqrt(fineness * radius) / 4), FEWEST_SEGMENTS), SEGMENTS)

    match shape:
        case Sphere(radius):
            return primitives.capsule(radius, 0, segments(radius))
        case Capsule(radius, length):
            return primitives.capsule(radius, length, segments(radius))
        case Cylinder(radius, length):
            return primitives.cylinder(radius, length, min(2 * segments(radius), SEGMENTS))
        case Box(size):
            return primitives.box(np.asarray(size, float))
        case ConvexHull(_hull=hull):
            return primitives.faceted(hull.corners, hull.triangles)
        case Mesh():
            surface = surface_of(shape)
            return primitives.creased(surface.points, surface.triangles)
    raise TypeError(shape)
