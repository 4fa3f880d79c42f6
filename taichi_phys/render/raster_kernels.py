"""The rasteriser's colours: surfaces, the floor and their shadows."""

from taichi_phys.render import shading
from taichi_phys.render.visibility import FAR, NOTHING, SAMPLE_X, SAMPLE_Y, TILE, TILE_BITS, edge_functions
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

EYE, LIGHT, FLOOR, FLOOR_COLOR, HAZE = range(5)
RAY, SUN, SETUP_ROWS = 5, 8, 11
"""The rows of `setup`.

EYE     its position
LIGHT   the direction to the sun, and the size of a shadow pixel
FLOOR   a corner of its pattern, and the side of a square: zero if there is no floor
HAZE    the distances at which it starts and ends
RAY     three rows: a ray of unit depth is x·first + y·second + third
SUN     three rows: the shadow map's x, y and depth of a position
"""

SHADOW_LIFT = 2.0
"""Shadow pixels by which a surface is lifted, so that it does not shade itself."""

SAME_SURFACE, CREASE = 2e-3, 0.8
"""Samples take one colour if their depths differ by less than this share, their paints are the same, and
the cosine between their normals is above this."""


@func
def _casters(starts: Template, size: int, x: int, y: int) -> int:
    """How many triangles the shadow map's tile at a pixel holds."""
    tile = (y >> TILE_BITS) * (size >> TILE_BITS) + (x >> TILE_BITS)
    return starts[tile + 1] - starts[tile]


@func
def _sunlit(setup: Template, starts: Template, depths: Template, size: int, position: Vec3) -> float:
    """The share of the 36 nearest shadow samples that do not hide a position, under a tent's weights."""
    x, y, depth = [setup[SUN + row].dot(Vec4(position, 1.0)) for row in ti.static(range(3))]
    share = 1.0
    if min(x, y) >= 1 and max(x, y) < size - 1:
        left, top, casters = int(x) - 1, int(y) - 1, 0
        for row, column in ti.static(ti.ndrange(2, 2)):
            casters |= _casters(starts, size, left + 2 * column, top + 2 * row)
        if casters:
            hidden, total = Vec4(0.0), Vec4(0.0)
            for row in range(top, top + 3):
                down = max(1.1 - abs(Vec4(SAMPLE_Y) + (row - y)), 0.0)
                for column in range(left, left + 3):
                    weight = down * max(1.1 - abs(Vec4(SAMPLE_X) + (column - x)), 0.0)
                    total += weight
                    if _casters(starts, size, column, row):
                        hidden += ti.select(depths[row * size + column] < depth - 1, weight, 0.0)
            share -= hidden.sum() / total.sum()
    return share


@func
def _floor_style(setup: Template, ray: Vec3, depth: float) -> Template:
    """What hardly changes along a short run of pixels: how many squares a pixel spans, and two colours."""
    across, down, slope = setup[RAY], setup[RAY + 1], ray.xy / ray.z
    blur = depth * (abs(across.xy - across.z * slope) + abs(down.xy - down.z * slope)) / setup[FLOOR].w + 1e-3
    color, light = setup[FLOOR_COLOR].xyz, setup[LIGHT].xyz
    return blur, shading.shade_floor(color, light, 0.0), shading.shade_floor(color, light, 1.0)


@func
def _floor(
    setup: Template, style: Template, position: Vec3, starts: Template, depths: Template, size: int
) -> Vec3:
    blur, shaded, lit = style
    color, haze = Vec3(shading.SKY), shading.haze(position.xy.norm(), setup[HAZE].x, setup[HAZE].y)
    if haze < 1:
        # A square wave's mean over the pixel is a difference of its integral, a triangle wave.
        at = (position.xy - setup[FLOOR].xy) * (1 / setup[FLOOR].w)
        ends = abs(ti.math.fract(Vec4(at - blur / 2, at + blur / 2) / 2) - 0.5)
        stripes = (ends.xy - ends.zw) * (2 / blur)
        brightness = ti.math.mix(1.0, shading.DARK_SQUARE, 0.5 + 0.5 * stripes.x * stripes.y)
        sunlit = _sunlit(setup, starts, depths, size, position + Vec3(0.0, 0.0, setup[LIGHT].w))
        color = ti.math.mix(brightness * ti.math.mix(shaded, lit, sunlit), color, haze)
    return color


@func
def _surface(
    setup: Template,
    vertices: Template,
    corners: Template,
    weights: Vec3,
    starts: Template,
    depths: Template,
    size: int,
) -> Vec3:
    a, b, c = [vertices[3 * corners[corner]].xyz for corner in ti.static(range(3))]
    position, normal = weights.x * a + weights.y * b + weights.z * c, Vec3(0.0)
    for corner in ti.static(range(3)):
        normal += weights[corner] * vertices[3 * corners[corner] + 1].xyz
    to_eye, light = (setup[EYE].xyz - position).normalized(), setup[LIGHT]
    normal = normal.normalized(1e-9) * ti.select((b - a).cross(c - a).dot(to_eye) < 0, -1.0, 1.0)
    lift = normal * ti.select(normal.dot(light.xyz) < 0, -SHADOW_LIFT, SHADOW_LIFT) * light.w
    sunlit = _sunlit(setup, starts, depths, size, position + lift)
    return shading.shade_surface(vertices[3 * corners[0] + 2], normal, to_eye, light.xyz, sunlit)


@func
def _looks_different(vertices: Template, one: int, other: int) -> int:
    is_crease = vertices[3 * one + 1].dot(vertices[3 * other + 1]) < CREASE
    return is_crease | (vertices[3 * one + 2] != vertices[3 * other + 2]).any()


@kernel
def shade_pixels(
    settings: Vec4Array,
    vertices: Vec4Array,
    faces: Int4Array,
    projected: Vec4Array,
    tile_order: IntArray,
    starts: IntArray,
    depths: Vec4Array,
    triangles: Int4Array,
    sun_starts: IntArray,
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
        is_busy = starts[tile] < starts[tile + 1]
        # The camera is level, so the floor has one depth along a row of pixels.
        row_ray = ((y + 0.5) * setup[RAY + 1] + setup[RAY + 2]).xyz
        floor_depth = FAR
        if setup[FLOOR].w > 0 and row_ray.z < 0:
            floor_depth = (setup[FLOOR].z - setup[EYE].z) / row_ray.z
        floor = _floor_style(setup, row_ray + (left + TILE / 2) * setup[RAY].xyz, floor_depth)
        for x in range(left, min(left + TILE, width) if y < height else left):
            total, covered = Vec3(0.0), 0
            if is_busy:
                color, shaded_depth, shaded_face = Vec3(0.0), -FAR, NOTHING
                for sample in range(4):
                    face, depth = triangles[y * width + x][sample], depths[y * width + x][sample]
                    if face != NOTHING and depth < floor_depth * (1 + SAME_SURFACE):
                        is_new = int(abs(depth - shaded_depth) > SAME_SURFACE * depth)
                        if not is_new and face != shaded_face:
                            is_new = _looks_different(vertices, faces[face].x, faces[shaded_face].x)
                        if is_new:
                            a, b, c = [projected[faces[face][corner]] for corner in ti.static(range(3))]
                            at = Vec3(Vec4(SAMPLE_X)[sample], Vec4(SAMPLE_Y)[sample], 1.0)
                            weights = ti.max(edge_functions(a, b, c, x, y) @ at, 1e-30)
                            weights /= weights.sum()
                            color = _surface(
                                setup, vertices, faces[face], weights, sun_starts, sun_depths, sun_size
                            )
                            shaded_depth, shaded_face = depth, face
                        total += color
                        covered += 1
            if covered < 4:
                color = Vec3(shading.SKY)
                if floor_depth < FAR:
                    position = setup[EYE].xyz + floor_depth * (row_ray + (x + 0.5) * setup[RAY].xyz)
                    color = _floor(setup, floor, position, sun_starts, sun_depths, sun_size)
                total += (4 - covered) * color
            image[y * width + x] = shading.packed(total / 4)
