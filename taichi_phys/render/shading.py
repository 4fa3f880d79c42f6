"""The look that both renderers share.

Colours come in and go out as they are shown on a screen. Light adds up between squaring them and taking
the root again, which is close to sRGB's curve and far cheaper.
"""

import numpy as np

from taichi_phys.arrays import Array, Pixels
from taichi_phys.runtime.language import Vec3, Vec4, func, ti

DARK_SQUARE = 0.95
"""The brightness of the floor's darker squares."""

SKY_LIGHT, FLOOR_LIGHT = (0.5, 0.53, 0.6), (0.22, 0.22, 0.21)
SUN_LIGHT = 0.78, 0.73, 0.64
FILL_LIGHT, HEAD_LIGHT = 0.5, 0.14
TRANSLUCENCY, SHEEN, GLOSS = 0.3, 0.1, 0.22
MIRROR, GLINT, MIRRORED_SKY = (0.05, 0.7), 0.3, (0.84, 0.95, 1.0)

SHOULDER = 0.8
"""Light above this eases towards white instead of clipping, so that white cloth keeps its folds."""


@func
def _diffuse(normal: Vec3, light: Vec3, sunlit: float) -> Vec3:
    ambient = ti.math.mix(Vec3(FLOOR_LIGHT), Vec3(SKY_LIGHT), 0.5 + 0.5 * normal.z)
    # A weak, level light from opposite the sun gives the shaded side its form.
    fill = FILL_LIGHT * max(-normal.xy.dot(light.xy), 0.0) ** 2
    return ambient + fill + Vec3(SUN_LIGHT) * (sunlit * max(normal.dot(light), 0.0))


@func
def shade_surface(paint: Vec4, normal: Vec3, to_eye: Vec3, light: Vec3, sunlit: float) -> Vec3:
    """`normal` is that of the side in view. Fabric glows against the sun; solids have a highlight."""
    solid, facing = paint.w, max(normal.dot(to_eye), 0.0)
    albedo = paint.xyz * paint.xyz
    through = (1 - solid) * TRANSLUCENCY * sunlit * max(-normal.dot(light), 0.0)
    lit = _diffuse(normal, light, sunlit)
    sheen = (1 - solid) * SHEEN * (1 - facing) ** 3 * lit
    highlight = solid * GLOSS * sunlit * max(normal.dot((light + to_eye).normalized(1e-6)), 0.0) ** 48
    total = albedo * (lit + HEAD_LIGHT * facing + through) + sheen + highlight
    excess = max(total - SHOULDER, 0.0)
    return ti.sqrt(min(total, SHOULDER) + excess / (1 + excess * (1 / (1 - SHOULDER))))


@func
def smoothed(normal: Vec3, relief: Vec4) -> Vec3:
    """A sphere's normal, turned towards that of the heap or liquid that it is part of."""
    return (normal * (1 - relief.xyz.norm()) + relief.xyz).normalized(1e-9)


@func
def shade_sphere(paint: Vec4, relief: Vec4, normal: Vec3, to_eye: Vec3, light: Vec3, sunlit: float) -> Vec3:
    """`normal` is already `smoothed`. A liquid mirrors the sky, most of all at a glancing angle."""
    color = relief.w * shade_surface(Vec4(paint.xyz, min(paint.w, 1.0)), normal, to_eye, light, sunlit)
    facing = max(normal.dot(to_eye), 0.0)
    mirrored = 2 * facing * normal - to_eye
    sky = ti.math.smoothstep(-0.1, 0.4, mirrored.z) * (MIRROR[0] + MIRROR[1] * (1 - facing) ** 3)
    glint = GLINT * sunlit * max(mirrored.dot(light), 0.0) ** 32
    return ti.math.mix(color, Vec3(MIRRORED_SKY), max(paint.w - 1, 0.0) * min(sky + glint, 1.0))


@func
def shade_floor(color: Vec3, light: Vec3, sunlit: float) -> Vec3:
    return min(color * ti.sqrt(_diffuse(Vec3(0.0, 0.0, 1.0), light, sunlit)), 1.0)


@func
def haze(distance: float, clear: float, lost: float) -> float:
    """How much of the sky's colour the floor has at this distance from the target."""
    return ti.math.smoothstep(clear, lost, distance)


@func
def packed(color: Vec3) -> int:
    red, green, blue = ti.cast(color * 255 + 0.5, int)
    return red | green << 8 | blue << 16


@func
def color_of(pixel: int) -> Vec3:
    return Vec3(pixel & 255, pixel >> 8 & 255, pixel >> 16 & 255) / 255


def unpacked(image: Array, width: int, height: int) -> Pixels:
    return image.view(np.uint8).reshape(height, width, 4)[:, :, :3]
