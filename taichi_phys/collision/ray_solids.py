"""A ray against a convex piece (see kinds.py), in the piece's own axes."""

from taichi_phys.collision.kinds import BOX, CYLINDER, ENTRY, HULL, KIND, ROUND
from taichi_phys.collision.rays import MISS, ROUNDING, Span, ball_span, distance_into
from taichi_phys.runtime.language import Template, Vec3, Vec4, func, ti
from taichi_phys.runtime.vectors import dot, length


@func
def _clip(span: Template, origin: Vec3, direction: Vec3, normal: Vec3, offset: float) -> None:
    """Keep what lies behind a plane."""
    height, rate = dot(normal, origin) - offset, dot(normal, direction)
    if rate > ROUNDING:
        span.leave = min(span.leave, -height / rate)
    elif rate < -ROUNDING:
        if -height / rate > span.enter:
            span.enter, span.normal = -height / rate, normal
    elif height > ROUNDING * length(origin):
        span.leave = -MISS


@func
def rod_span(origin: Vec3, direction: Vec3, radius: float, half_length: float, is_capped: int) -> Template:
    """A cylinder along Z, or a capsule."""
    span = ball_span(Vec3(origin.xy, 0.0), Vec3(direction.xy, 0.0), radius)
    for end in range(2):
        _clip(span, origin, direction, Vec3(0.0, 0.0, 2 * end - 1), half_length)
    if is_capped:  # it is convex, so the spans of its shaft and its caps join into one
        if (span.enter > span.leave) | (half_length == 0):
            span = Span(MISS, -MISS, Vec3(0.0))
        for end in range(1 + int(half_length > 0)):
            cap = ball_span(origin - Vec3(0.0, 0.0, (2 * end - 1) * half_length), direction, radius)
            span.leave = max(span.leave, cap.leave)
            if cap.enter <= span.enter:
                span.enter, span.normal = cap.enter, cap.normal
    return span


@func
def convex_hit(geometry: Template, ids: Template, size: Vec4, origin: Vec3, direction: Vec3) -> Vec4:
    """An outward vector, and the distance. `size` is the piece's half extents and its rounding radius."""
    kind, span = ids[KIND], Span(-MISS, MISS, Vec3(0.0))
    if (kind == BOX) | (kind == HULL):
        counts = ti.cast(geometry[ids[ENTRY]], int)
        for face in range(counts.y):
            plane = geometry[ids[ENTRY] + 1 + counts.x + 2 * face]
            offset = ti.select(kind == BOX, dot(ti.abs(plane), size), plane.w)
            _clip(span, origin, direction, plane.xyz, offset)
    else:
        radius = ti.select(kind == CYLINDER, size.x, size.w)
        span = rod_span(origin, direction, radius, size.z, kind == ROUND)
    return Vec4(span.normal, distance_into(span, origin))
