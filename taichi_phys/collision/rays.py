"""A ray in a kernel, against the simplest things: a box along the axes, a ball and a triangle.

Its direction is a unit vector, and its origin is given relative to what it is tested against.
"""

from taichi_phys.runtime.language import Template, Vec3, func, ti
from taichi_phys.runtime.vectors import cross, dot, length, stacked, times, unit

FURTHEST = 1e18
"""m. No ray goes further."""

MISS = 2 * FURTHEST

ROUNDING = 3e-7
"""Of a distance: a ray that passes this near to an edge, or starts this near to a surface, is on it."""

PADDING = 2e-6
"""Of a coordinate: what bounding boxes are widened by, so that rounding never hides what they hold."""

Slabs = ti.types.struct(from_low=ti.math.vec3, from_high=ti.math.vec3, slowness=ti.math.vec3)
"""A ray, made ready for boxes."""

Span = ti.types.struct(enter=float, leave=float, normal=ti.math.vec3)
"""The distances between which a ray is in a convex solid, and a vector out of it where the ray enters."""


@func
def slabs_of(origin: Vec3, direction: Vec3, reach: float) -> Template:
    """For boxes within `reach` of zero, or that are padded already."""
    padding = PADDING * (length(origin) + reach)
    slowness = ti.select(direction < 0, -1.0, 1.0) / ti.max(ti.abs(direction), 1 / FURTHEST)
    return Slabs(origin + padding, origin - padding, slowness)


@func
def box_distance(slabs: Template, low: Vec3, high: Vec3, limit: float) -> float:
    """Zero from within. MISS beyond `limit`, and for an empty box, whose `low` is above its `high`."""
    lows, highs = (low - slabs.from_low) * slabs.slowness, (high - slabs.from_high) * slabs.slowness
    enters, leaves = ti.select(slabs.slowness < 0, highs, lows), ti.select(slabs.slowness < 0, lows, highs)
    enter = max(enters.x, enters.y, enters.z, 0.0)
    return ti.select(enter <= min(leaves.x, leaves.y, leaves.z, limit), enter, MISS)


@func
def ball_span(origin: Vec3, direction: Vec3, radius: float) -> Template:
    """With both vectors flattened, this serves for an endless cylinder.

    It starts from the ray's nearest point, where the usual quadratic would cancel (Haines 2019).
    """
    span, squared = Span(MISS, -MISS, Vec3(0.0)), dot(direction, direction)
    is_moving = squared > ROUNDING**2
    middle = ti.select(is_moving, -dot(origin, direction), 0.0) / max(squared, ROUNDING**2)
    nearest = origin + middle * direction
    depth = radius * radius - dot(nearest, nearest)
    if depth >= 0:
        half = ti.select(is_moving, ti.sqrt(depth / max(squared, ROUNDING**2)), FURTHEST)
        span = Span(middle - half, middle + half, nearest - half * direction)
    return span


@func
def distance_into(span: Template, origin: Vec3) -> float:
    """MISS for a ray that starts inside."""
    slack = ROUNDING * length(origin)
    return ti.select((span.enter >= -slack) & (span.enter <= span.leave + slack), max(span.enter, 0.0), MISS)


@func
def axes_along(direction: Vec3) -> Template:
    """Rows at right angles, of which the last is the direction."""
    other = ti.select(ti.abs(direction.x) < 0.5, Vec3(1.0, 0.0, 0.0), Vec3(0.0, 1.0, 0.0))
    across = unit(cross(direction, other))
    return stacked(across, cross(direction, across), direction)


@func
def triangle_distance(axes: Template, a: Vec3, b: Vec3, c: Vec3) -> float:
    """To either side of a triangle, whose corners are given from the ray's origin.

    Seen along the ray, each side's test depends on its two ends alone, so no ray slips between neighbours
    (Woop 2013). The products are compared, since a fused subtraction would round them unequally.
    """
    p, q, r = times(axes, a), times(axes, b), times(axes, c)
    x, y, depths, distance = Vec3(p.x, q.x, r.x), Vec3(p.y, q.y, r.y), Vec3(p.z, q.z, r.z), MISS
    slack = ROUNDING * ti.max(ti.abs(x), ti.abs(y), ti.abs(depths)).max()
    if max(x.min(), y.min(), -x.max(), -y.max()) <= slack:
        ahead, behind = x.yzx * y.zxy, y.yzx * x.zxy
        area = (ahead - behind).sum()
        margins = slack * (ti.abs(x.yzx - x.zxy) + ti.abs(y.yzx - y.zxy))
        if ti.abs(area) < 4 * margins.sum():  # seen edge on, the margins would be most of it
            margins = Vec3(0.0)
        side = ti.select(area < 0, -1.0, 1.0)
        weights = ti.max(side * (ahead - behind), 0.0)
        if (side * ahead + margins >= side * behind).all() and weights.sum() > 0:
            depth = dot(weights / weights.sum(), depths)
            distance = ti.select(depth >= -slack, max(depth, 0.0), MISS)
    return distance
