"""Spheres as a camera sees them, and the exact depth at which a ray meets one.

A disc is a sphere's centre in pixels, that centre's depth, and the radius in pixels at that depth.
`spread` is one over the focal length in pixels, or zero for a parallel projection.
"""

from taichi_phys.render.tiles import pixels_within
from taichi_phys.runtime.language import Template, Vec2, Vec4, func, ti

FAR = 1e30


@func
def projected(matrix: Template, position: Template) -> Vec4:
    """(x·w, y·w, depth, w)."""
    return Vec4([matrix[row].dot(Vec4(position, 1.0)) for row in ti.static(range(4))])


@func
def disc_of(ball: Vec4, matrix: Template, focal: float, near: float) -> Vec4:
    """Its radius is zero if it is not to be drawn."""
    at, disc = projected(matrix, ball.xyz), Vec4(0.0)
    if ball.w > 0 and at.z - ball.w >= near:
        disc = Vec4(at.xy / at.w, at.z, ball.w * focal / at.w)
    return disc


@func
def disc_bounds(disc: Vec4, width: int, height: int, spread: float) -> Template:
    """Off the camera's axis, a sphere's outline is an ellipse that is stretched outwards."""
    offset, narrowing = disc.xy - Vec2(width, height) / 2, 1 - (disc.w * spread) ** 2
    centre = disc.xy + offset * (1 / narrowing - 1)
    half = disc.w * ti.sqrt(narrowing + (offset * spread) ** 2) / narrowing
    return pixels_within(centre - half, centre + half, width, height)


@func
def disc_depths(disc: Vec4, x: Vec4, y: Vec4, width: int, height: int, spread: float) -> Vec4:
    """At four samples; FAR for a miss. Rays start level with the centre, so a far sphere loses no digits."""
    slope_x, slope_y, dx, dy = (x - width / 2) * spread, (y - height / 2) * spread, disc.x - x, disc.y - y
    length, along = 1 + slope_x * slope_x + slope_y * slope_y, slope_x * dx + slope_y * dy
    chord = along * along + length * (disc.w * disc.w - dx * dx - dy * dy)
    pixel = ti.select(spread > 0, disc.z * spread, 1.0)
    return ti.select(chord > 0, disc.z + pixel * (along - ti.sqrt(max(chord, 0.0))) / length, FAR)
