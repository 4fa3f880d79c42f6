"""Signed distances to convex shapes, and where a moving point first meets one. All in the shape's axes."""

import numpy as np

from taichi_phys.geometry.mesh import Mesh
from taichi_phys.runtime.language import Template, Vec2, Vec3, Vec4, func, ti
from taichi_phys.scene.shapes import Box, Capsule, Cylinder, Shape, Sphere

HALF_SPACE, ROUNDED_BOX, CYLINDER, MESH = range(4)

BLUNT = 0.5
"""Of a shape's radius. Triangles of a greater spread cannot rest on it by their corners alone."""

SKEWED = 1.15
"""Draped triangles spread this much more than they do at rest."""

LEVEL = 2.0
"""In slops: how far under a face's plane a point may start and still be on it."""

MOST_ADVANCES = 16
"""Newton's method needs one for a face, and about ten to graze a curve."""


def form_of(shape: Shape | Mesh | None) -> tuple[int, tuple[float, ...]]:
    """The kind of a shape, and its half extents and rounding radius. None is the ground."""
    match shape:
        case None:
            return HALF_SPACE, (0, 0, 0, 0)
        case Mesh():
            return MESH, (0, 0, 0, 0)
        case Sphere(radius):
            return ROUNDED_BOX, (0, 0, 0, radius)
        case Capsule(radius, length):
            return ROUNDED_BOX, (0, 0, length / 2, radius)
        case Box(size):
            return ROUNDED_BOX, (*(np.asarray(size) / 2), 0)
        case Cylinder(radius, length):
            return CYLINDER, (radius, radius, length / 2, 0)
    raise TypeError(shape)


@func
def _to_box(point: Template, half: Template) -> Template:
    """In any number of dimensions: the distance, and the direction in which it grows."""
    beyond = abs(point) - half
    outward = ti.max(beyond, 0.0)
    distance = outward.norm()
    if distance > 0:
        outward /= distance
    else:
        distance = beyond.max()
        outward = ti.select(beyond == distance, 1.0, 0.0).normalized()
    return distance, ti.select(point < 0, -outward, outward)


@func
def signed_distance(kind: int, size: Vec4, point: Vec3) -> Template:
    """The distance from the surface, negative inside, and the outward normal."""
    distance, normal = point.z, Vec3(0.0, 0.0, 1.0)
    if kind == ROUNDED_BOX:
        distance, normal = _to_box(point, size.xyz)
        distance -= size.w
    elif kind == CYLINDER:
        radius, radial = point.xy.norm(), Vec2(1.0, 0.0)
        if radius > 0:
            radial = point.xy / radius
        distance, outward = _to_box(Vec2(radius, point.z), size.xz)
        normal = Vec3(outward.x * radial, outward.y)
    return distance, normal


@func
def widened(kind: int, size: Vec4, margin: float, spread: float) -> Vec4:
    """A round shape, grown until it does not bulge through triangles of that spread which rest on it."""
    radius = ti.select(kind == CYLINDER, size.x, size.w)
    growth, span_squared = 0.0, (SKEWED * spread) ** 2
    if 2 * radius * margin < span_squared and spread < BLUNT * radius:
        growth = span_squared / (2 * radius) - margin
    return size + ti.select(kind == CYLINDER, Vec4(growth, growth, 0.0, 0.0), Vec4(0.0, 0.0, 0.0, growth))


@func
def first_contact(kind: int, size: Vec4, start: Vec3, move: Vec3, margin: float, slop: float) -> Template:
    """Follow a point until it comes within `margin` of a shape.

    Returns the normal there, how far the whole move goes past that tangent plane (zero if it misses), and
    the gap at the start. The distance to a convex shape is convex along a line, so Newton's
    steps never overshoot, at any speed.
    """
    normal, depth, first_gap, travelled = Vec3(0.0), 0.0, 0.0, 0.0
    for advance in range(MOST_ADVANCES):
        distance, normal = signed_distance(kind, size, start + travelled * move)
        gap, approach = distance - margin, -normal.dot(move)
        if advance == 0:
            first_gap = gap
        depth = max(approach * (1 - travelled) - max(gap, 0.0), 0.0)
        if depth == 0 or gap < slop:
            break
        travelled += gap / approach
    if margin == 0 and depth > 0 and kind != HALF_SPACE:
        # A bare point that dips as it slides on to a level neighbour lands on its top, and not its side.
        distance, outward = signed_distance(kind, size, start + move)
        if 0 < -distance < min(depth, LEVEL * slop - outward.dot(move)):
            normal, depth = outward, -distance
    return normal, depth, first_gap
