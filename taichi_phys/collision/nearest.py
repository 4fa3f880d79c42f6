"""The nearest points of a vertex and a triangle, or of two edges, at rest and in motion.

The differences between the two features' points make a polygon, origin + s·first + t·second: a triangle
for a vertex and a face, and a parallelogram for two edges. The features touch when it holds the zero vector.
A polygon is a matrix with those three rows; `quad` is 1.0 for a parallelogram and 0.0 for a triangle.
"""

from taichi_phys.runtime.language import Template, Vec3, Vec4, func, ti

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


@func
def heights(polygon: Template, quad: float, normal: Vec3) -> Vec4:
    """Of the corners, along a direction."""
    origin, first, second = polygon @ normal
    return origin + Vec4(0.0, first, quad * first + second, second)


@func
def nearest(polygon: Template, quad: float) -> Template:
    """The distance from zero, the unit direction to the nearest point, and that point's s and t."""
    origin, first, second = polygon[0, :], polygon[1, :], polygon[2, :]
    normal = first.cross(second)
    area = normal.norm_sqr()
    s, t = second.cross(origin).dot(normal), origin.cross(first).dot(normal)
    is_inside = (min(s, t) >= 0) & (max(s + (1 - quad) * t, t) <= area)
    if is_inside & (area > PARALLEL * first.norm_sqr() * second.norm_sqr() + TINY):
        s, t = s / area, t / area
        normal *= ti.select(normal.dot(origin) < 0, -1.0, 1.0)
    else:
        # The four sides at once. A triangle's last has no length.
        s0, t0 = Vec4(0.0, 0.0, 1.0, 0.0), Vec4(0.0, 0.0, 0.0, 1.0)
        ds, dt = Vec4(1.0, 0.0, quad - 1, quad), Vec4(0.0, 1.0, 1.0, 0.0)
        x, y, z = [origin[k] + s0 * first[k] + t0 * second[k] for k in ti.static(range(3))]
        dx, dy, dz = [ds * first[k] + dt * second[k] for k in ti.static(range(3))]
        along = ti.math.clamp(-(x * dx + y * dy + z * dz) / (dx * dx + dy * dy + dz * dz + TINY), 0.0, 1.0)
        squares = (x + along * dx) ** 2 + (y + along * dy) ** 2 + (z + along * dz) ** 2
        least, side = squares.min(), Vec4(0.0)
        for k in ti.static(range(4)):
            side = ti.select(squares[k] == least, Vec4(s0[k], t0[k], ds[k], dt[k]), side)
            s = ti.select(squares[k] == least, along[k], s)
        direction, is_within = side.z * first + side.w * second, (s > 0) & (s < 1)
        s, t = side.x + s * side.z, side.y + s * side.w
        normal = origin + s * first + t * second
        if is_within:  # beside a long edge, the rounding would tilt the normal
            normal -= direction * (normal.dot(direction) / direction.norm_sqr())
    normal *= 1 / normal.norm(TINY)
    return normal.dot(origin + s * first + t * second), normal, s, t
