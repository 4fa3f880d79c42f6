"""The rasteriser's colours: surfaces, the floor and their shadows."""

from taichi_phys.render import shading
from taichi_phys.render.discs import FAR
from taichi_phys.render.stage import (
    EYE,
    FLOOR,
    FLOOR_COLOR,
    HAZE,
    LIGHT,
    RAY,
    SETUP_ROWS,
    SKY,
    depth_of_floor,
    sunlit_share,
)
from taichi_phys.render.tiles import TILE
from taichi_phys.render.visibility import FIRST_SPHERE, NOTHING, SAMPLE_X, SAMPLE_Y, edge_functions
from taichi_phys.runtime.language import (
    Int4Array,
    IntArray,
    Template,
    Vec3,
    Vec4,
    Vec4Array,
    func,
    kernel,
    ti,
)

SHADOW_LIFT = 2.0
"""Shadow pixels by which a surface is lifted, so that it does not shade itself."""

SAME_SURFACE, CREASE = 2e-3, 0.8
"""Samples take one colour if their depths differ by less than this share, their paints are the same, and
the cosine between their normals is above this."""


@func
def _floor_style(setup: Template, ray: Vec3, depth: float) -> Template:
    """What hardly changes along a short run of pixels: how many squares a pixel spans, and two colours."""
    across, down, slope = setup[RAY], setup[RAY + 1], ray.xy / ray.z
    blur = depth * (abs(across.xy - across.z * slope) + abs(down.xy - down.z * slope)) / setup[FLOOR].w + 1e-3
    color, light = setup[FLOOR_COLOR].xyz, setup[LIGHT].xyz
    return blur, shading.shade_floor(color, light, 0.0), shading.shade_floor(color, light, 1.0)


@func
def _floor(
    setup: Template, style: Template, position: Vec3, busy: Template, depths: Template, size: int
) -> Vec3:
    blur, shaded, lit = style
    color, haze = setup[SKY].xyz, shading.haze(position.xy.norm(), setup[HAZE].x, setup[HAZE].y)
    if haze < 1:
        # A square wave's mean over the pixel is a difference of its integral, a triangle wave.
        at = (position.xy - setup[FLOOR].xy) * (1 / setup[FLOOR].w)
        ends = abs(ti.math.fract(Vec4(at - blur / 2, at + blur / 2) / 2) - 0.5)
        stripes = (ends.xy - ends.zw) * (2 / blur)
        brightness = ti.math.mix(1.0, shading.DARK_SQUARE, 0.5 + 0.5 * stripes.x * stripes.y)
        sunlit = sunlit_share(setup, busy, depths, size, position + Vec3(0.0, 0.0, setup[LIGHT].w))
        color = ti.math.mix(brightness * ti.math.mix(shaded, lit, sunlit), color, haze)
    return color


@func
def _surface(
    setup: Template,
    vertices: Template,
    corners: Template,
    weights: Vec3,
    busy: Template,
    depths: Template,
    size: int,
) -> Vec3:
    a, b, c = [vertices[3 * corners[corner]].xyz for corner in ti.static(range(3))]
    position, normal, paint = weights.x * a + weights.y * b + weights.z * c, Vec3(0.0), Vec4(0.0)
    for corner in ti.static(range(3)):
        normal += weights[corner] * vertices[3 * corners[corner] + 1].xyz
        paint += weights[corner] * vertices[3 * corners[corner] + 2]
    to_eye, light = (setup[EYE].xyz - position).normalized(), setup[LIGHT]
    normal = normal.normalized(1e-9) * ti.select((b - a).cross(c - a).dot(to_eye) < 0, -1.0, 1.0)
    lift = normal * ti.select(normal.dot(light.xyz) < 0, -SHADOW_LIFT, SHADOW_LIFT) * light.w
    sunlit = sunlit_share(setup, busy, depths, size, position + lift)
    return shading.shade_surface(paint, normal, to_eye, light.xyz, sunlit)


@func
def _sphere(setup: Template, look: Template, at: Vec3, busy: Template, depths: Template, size: int) -> Vec3:
    """`at` is the sample's (x·depth, y·depth, depth)."""
    ball, paint, relief = look
    sight, light = (at.x * setup[RAY] + at.y * setup[RAY + 1] + at.z * setup[RAY + 2]).xyz, setup[LIGHT]
    position = setup[EYE].xyz + sight
    normal = shading.smoothed((position - ball.xyz).normalized(1e-30), relief)
    lifted = position + normal * (SHADOW_LIFT * light.w) + relief.xyz * ball.w
    sunlit = sunlit_share(setup, busy, depths, size, lifted)
    return shading.shade_sphere(paint, relief, normal, -sight.normalized(), light.xyz, sunlit)


@func
def _looks_different(vertices: Template, one: int, other: int) -> int:
    is_crease = vertices[3 * one + 1].dot(vertices[3 * other + 1]) < CREASE
    return is_crease | (vertices[3 * one + 2] != vertices[3 * other + 2]).any()


@kernel
def shade_pixels(
    has_spheres: Template,
    settings: Vec4Array,
    balls: Vec4Array,
    paints: Vec4Array,
    reliefs: Vec4Array,
    vertices: Vec4Array,
    faces: Int4Array,
    projected: Vec4Array,
    tile_order: IntArray,
    busy: IntArray,
    depths: Vec4Array,
    holders: Int4Array,
    sun_busy: IntArray,
    sun_depths: Vec4Array,
    image: IntArray,
    width: int,
    height: int,
    columns: int,
    sun_size: int,
) -> None:
    """`vertices` has three rows for each: its position, its normal and its paint."""
    for turn in range(tile_order.shape[0] * TILE):
        tile = tile_order[turn // TILE]
        left, y = tile % columns * TILE, tile // columns * TILE + turn % TILE
        setup = [settings[row] for row in ti.static(range(SETUP_ROWS))]
        is_busy = busy[tile]
        row_ray = ((y + 0.5) * setup[RAY + 1] + setup[RAY + 2]).xyz
        floor_depth = depth_of_floor(setup, y)
        floor = _floor_style(setup, row_ray + (left + TILE / 2) * setup[RAY].xyz, floor_depth)
        for x in range(left, min(left + TILE, width) if y < height else left):
            total, covered = Vec3(0.0), 0
            if is_busy:
                color, shaded_depth, shaded_face = Vec3(0.0), -FAR, NOTHING
                for sample in range(4):
                    face, depth = holders[y * width + x][sample], depths[y * width + x][sample]
                    if ti.static(has_spheres):  # noqa: SIM102, since only this test is made when compiling
                        if face <= FIRST_SPHERE and depth < floor_depth:
                            if face != shaded_face:
                                at = Vec3(x + Vec4(SAMPLE_X)[sample], y + Vec4(SAMPLE_Y)[sample], 1.0)
                                sphere = FIRST_SPHERE - face
                                look = balls[sphere], paints[sphere], reliefs[sphere]
                                color = _sphere(setup, look, at * depth, sun_busy, sun_depths, sun_size)
                                shaded_depth, shaded_face = -FAR, face
                            total += color
                            covered += 1
                    if face > NOTHING and depth < floor_depth * (1 + SAME_SURFACE):
                        is_new = int(abs(depth - shaded_depth) > SAME_SURFACE * depth)
                        if not is_new and face != shaded_face:
                            is_new = _looks_different(vertices, faces[face].x, faces[shaded_face].x)
                        if is_new:
                            a, b, c = [projected[faces[face][corner]] for corner in ti.static(range(3))]
                            at = Vec3(Vec4(SAMPLE_X)[sample], Vec4(SAMPLE_Y)[sample], 1.0)
                            weights = ti.max(edge_functions(a, b, c, x, y) @ at, 1e-30)
                            weights /= weights.sum()
                            color = _surface(
                                setup, vertices, faces[face], weights, sun_busy, sun_depths, sun_size
                            )
                            shaded_depth, shaded_face = depth, face
                        total += color
                        covered += 1
            if covered < 4:
                color = setup[SKY].xyz
                if floor_depth < FAR:
                    position = setup[EYE].xyz + floor_depth * (row_ray + (x + 0.5) * setup[RAY].xyz)
                    color = _floor(setup, floor, position, sun_busy, sun_depths, sun_size)
                total += (4 - covered) * color
            image[y * width + x] = shading.packed(total / 4)
