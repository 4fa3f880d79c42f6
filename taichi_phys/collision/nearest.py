"""The nearest points of a vertex and a triangle, or of two edges, at rest and in motion.

The differences between the two features' points make a polygon, origin + s·first + t·second: a triangle
for a vertex and a face, and a parallelogram for two edges. The features touch when it holds the zero vector.
A polygon is a matrix with those three rows; `quad` is 1.0 for a parallelogram and 0.0 for a triangle.
"""

from taichi_phys.runtime.language import Template, Vec3, Vec4, func, ti
from taichi_phys.runtime.packs import Packs, array, clamped, cross, in_scalars, least, most, sqrt, where

TINY = 1e-36
PARALLEL = 1e-6
"""The squared sine below which two sides span no plane."""


@func
def polygon_of(first: Vec3, second: Vec3, third: Vec3, quad: float) -> Template:
    """From the lines that lead from a pair's first point to its others.

    The points are a vertex and a face's three corners, or the starts of two edges and then their ends.
    """
    return ti.Matrix.rows([-first, second if quad > 0 else first - second, first - third])


@func
def weights_of(s: float, t: float, quad: float) -> Vec4:
    """The four points' shares in the difference at (s, t)."""
    return Vec4(1 - quad * s, (1 - quad) * s + t - 1, (2 * quad - 1) * s, -t)


def heights(polygon: Packs, quad: Packs, normal: Packs) -> Packs:
    """Of the corners, along a direction."""
    origin, first, second = polygon @ normal
    return array(origin, origin + first, origin + (quad * first + second), origin + second)


@func
def nearest(polygon: Template, quad: float) -> Template:
    """The distance from zero, the unit direction to the nearest point, and that point's s and t."""
    is_inside, site = in_scalars(_on_plane, polygon, quad)
    if not is_inside:
        site = in_scalars(_on_sides, polygon, quad)
    return in_scalars(_measured, polygon, site)


def nearest_in_packs(polygon: Packs, quad: Packs) -> Packs:
    """The same, without a branch."""
    is_inside, site = _on_plane(polygon, quad)
    return _measured(polygon, where(is_inside, site, _on_sides(polygon, quad)))


def _on_plane(polygon: Packs, quad: Packs) -> Packs:
    """Whether the foot of the normal is inside; and its site, which is a direction to it, and s and t."""
    origin, first, second = polygon
    normal = cross(first, second)
    area, s, t = normal @ normal, cross(second, origin) @ normal, cross(origin, first) @ normal
    has_plane = area > PARALLEL * (first @ first) * (second @ second) + TINY
    is_inside = (least(s, t) >= 0) & (most(s + (1 - quad) * t, t) <= area) & has_plane
    return is_inside, array(*(normal * where(normal @ origin < 0, -1, 1)), s / area, t / area)


def _on_sides(polygon: Packs, quad: Packs) -> Packs:
    """The nearest site on the four sides. A triangle's last has no length."""
    origin, first, second = polygon
    sides = [
        (origin, first, (0, 0, 1, 0)),
        (origin, second, (0, 0, 0, 1)),
        (origin + first, (quad - 1) * first + second, (1, 0, quad - 1, 1)),
        (origin + second, quad * first, (0, 1, quad, 0)),
    ]
    best = None
    for start, direction, place in sides:
        along = clamped(-(start @ direction) / (direction @ direction + TINY), 0, 1)
        foot = start + along * direction
        found = array(foot @ foot, along, *place)
        best = found if best is None else where(found[0] <= best[0], found, best)
    assert best is not None
    along, (s, t), direction = best[1], best[2:4] + best[1] * best[4:], best[4:] @ polygon[1:]
    normal = origin + s * first + t * second
    # Beside a long edge, the rounding would tilt the normal.
    tilt = where((along > 0) & (along < 1), normal @ direction / (direction @ direction), 0)
    return array(*(normal - direction * tilt), s, t)


def _measured(polygon: Packs, site: Packs) -> Packs:
    normal, (s, t) = site[:3] * (1 / sqrt(site[:3] @ site[:3] + TINY)), site[3:]
    return normal @ (polygon[0] + s * polygon[1] + t * polygon[2]), normal, s, t
