"""The direction that best separates two cores, by the method of Gilbert, Johnson and Keerthi (1988).

A normal leads from b to a. The separation along it is below zero if the cores' shadows on it overlap.
"""

from taichi_phys.collision.cores import FAR, furthest, placed
from taichi_phys.collision.nearest import nearest
from taichi_phys.runtime.language import Template, Vec3, func, rolled, ti
from taichi_phys.runtime.vectors import dot, length, stacked, times, unit

MOST_STEPS = 32
MOST_LIFTS = 6

PRECISION = 1e-5
"""Of the pair's size."""

STAND_OFF = 0.02
"""Of the pair's size. Nearer than this, rounding would tilt the normal."""

SHALLOW = 0.002
"""Of the pair's size. For a deeper overlap, each core's own axes are tried as ways out."""


Margin = ti.types.struct(slack=float, travel_a=ti.math.vec3, travel_b=ti.math.vec3)
"""Each core may go any part of its travel, and they may close by the slack besides."""


@func
def allowance(margin: Template, normal: Vec3) -> float:
    """The most that they can close along a normal."""
    return margin.slack + max(-dot(normal, margin.travel_a), 0.0) + max(dot(normal, margin.travel_b), 0.0)


@func
def _extremes(geometry: Template, a: Template, b: Template, normal: Vec3) -> Template:
    """The lowest point of a, and the way to it from the highest of b."""
    lowest = placed(a, furthest(geometry, a, -normal))
    return lowest, lowest - placed(b, furthest(geometry, b, normal))


@func
def _search(
    geometry: Template, a: Template, b: Template, lift: Vec3, guess: Vec3, margin: Template, precision: float
) -> Template:
    """With a moved by `lift`: the best normal that was met, the separation along it, and a's nearest point.

    The simplex is always a triangle, whose corners may repeat. If the cores overlap, it stops getting nearer.
    """
    normal, best, separation, distance = guess, guess, -FAR, FAR
    ways, points, witness = ti.Matrix.zero(float, 3, 3), ti.Matrix.zero(float, 3, 3), Vec3(0.0)
    for step in range(MOST_STEPS):
        point, way = _extremes(geometry, a, b, normal)
        if dot(way, normal) > separation + ti.select(step == 1, precision, 0.0):
            best, separation = normal, dot(way, normal)
        if step == 0:
            ways, points, witness = stacked(way, way, way), stacked(point, point, point), point
        if distance - dot(way + lift, normal) < precision or separation > allowance(margin, best):
            break
        dropped = -1
        for corner in rolled(ti.select(step < 3, step, 0), min(step + 1, 3)):
            second, third = (corner + 1) % 3, (corner + 2) % 3
            found, towards, s, t = nearest(
                stacked(way + lift, ways[second, :] - way, ways[third, :] - way), 0.0
            )
            if found < distance:
                distance, normal, dropped = found, towards, corner
                witness = point + s * (points[second, :] - point) + t * (points[third, :] - point)
        if dropped < 0 or distance < precision:
            break
        for axis in ti.static(range(3)):
            ways[dropped, axis], points[dropped, axis] = way[axis], point[axis]
    return best, separation, witness


@func
def separate(
    geometry: Template, a: Template, b: Template, guess: Vec3, size: float, margin: Template, delves: int
) -> Template:
    """The normal, the separation, and a's nearest or deepest point. It may stop once beyond the margin.

    If it `delves` into an overlap, a is lifted clear along the best normal so far, and the nearest points
    give a better one. That ends at the nearest way out, or for a deep overlap at one that is near it.
    """
    normal, separation, witness, lift = guess, -FAR, Vec3(0.0), Vec3(0.0)
    for attempt in range(MOST_LIFTS):
        before = separation
        normal, separation, witness = _search(geometry, a, b, lift, normal, margin, PRECISION * size)
        if (
            not delves
            or separation > min(STAND_OFF * size, allowance(margin, normal))
            or separation < before + PRECISION * size
        ):
            break
        for probe in rolled(12 if attempt == 0 and separation < -SHALLOW * size else 0):
            own = ti.select(ti.Vector([0, 1, 2]) == probe % 3, ti.select(probe & 1, 1.0, -1.0), 0.0)
            axis = times(ti.select(probe < 6, b.matrix, a.matrix), own)
            if length(axis) > 0:
                along = dot(_extremes(geometry, a, b, unit(axis))[1], unit(axis))
                if along > separation:
                    normal, separation = unit(axis), along
        lift = (STAND_OFF * size - separation) * normal
    return normal, separation, witness
