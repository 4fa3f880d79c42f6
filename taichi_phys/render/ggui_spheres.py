"""Spheres for GGUI, which draws them as its particles, under point lights that imitate the shared shading.

GGUI gives a frame's colours or its depths, but not both. So the stage finds the depths: they say which
spheres are hidden and need not be sent, where the floor shows a shadow, and what hides specks and lines.
"""

from typing import Any

import numpy as np

from taichi_phys.arrays import Array, Floats, lengths, unit
from taichi_phys.render import shading
from taichi_phys.render.clouds import sample_rows
from taichi_phys.render.discs import FAR, disc_bounds
from taichi_phys.render.drawlist import DrawList
from taichi_phys.render.ggui_vertices import COLOR, NORMAL, VERTEX_FLOATS, described
from taichi_phys.render.ink import Ink
from taichi_phys.render.stage import (
    EYE,
    FLOOR_COLOR,
    HAZE,
    LIGHT,
    RAY,
    SHADOW_PIXELS,
    Stage,
    depth_of_floor,
    sunlit_share,
)
from taichi_phys.render.tiles import TILE_BITS
from taichi_phys.render.view import View
from taichi_phys.runtime.compiler import launch
from taichi_phys.runtime.language import IntArray, Template, Vec3, Vec4, Vec4Array, func, kernel, ti
from taichi_phys.runtime.memory import Memory

LAMPS = (0, 0, -1), (0.9, 0.3, -0.3), (-0.9, 0.3, -0.3), (0, 1, -0.2), (0, -1, -0.3)
"""To the right, up and forward. None is beyond the target, so triangles that face that way stay unlit."""

LAMP_DISTANCE = 1e3
GREY = 0.6


class SphereLayer:
    def __init__(self, width: int, height: int) -> None:
        self._memory = memory = Memory()
        self._stage = Stage(memory, width, height)
        self._ink = Ink(memory, self._stage)
        self._colors = memory.zeros(0, 4)
        self._image = memory.zeros(width * height, dtype=int)

    def add_to(self, target: Any, scene: DrawList, view: View) -> None:
        stage, seen, lit, count = self._stage, self._stage.seen, self._stage.lit, len(scene.spheres.radii)
        stage.set(scene, view)
        self._memory.reserve(self._colors, count)
        launch(
            _color_spheres,
            *(
                stage.setup,
                stage.balls,
                stage.paints,
                stage.reliefs,
                count,
                seen.discs,
                seen.busy,
                seen.depths,
            ),
            *(lit.busy, lit.depths, self._colors, seen.width, seen.height, seen.columns, seen.spread),
        )
        colors = self._colors.read()[:count]
        if not len(shown := np.flatnonzero(colors[:, 3])):
            return
        reliefs = scene.spheres.reliefs[shown[sample_rows(len(shown))]]
        ambient = _add_lamps(target, view, float(lengths(reliefs[:, :3]).mean()))
        vertices = _vertices(stage.balls.read()[shown], view, seen.width / seen.height)
        vertices[:, COLOR:] = colors[shown] * np.append(ambient, 1)
        target.scene.particles(described(vertices), True, True, (1, 1, 1), 1.0, len(vertices), 0)

    def finished(self, image: Array, scene: DrawList, view: View) -> Array:
        """GGUI's picture, with shadows on the floor, specks and lines."""
        stage, seen, lit = self._stage, self._stage.seen, self._stage.lit
        self._image.write(image)
        launch(
            _shade_floor,
            *(stage.setup, seen.busy, seen.depths, lit.busy, lit.depths),
            *(self._image, seen.width, seen.height, seen.columns),
        )
        self._ink.draw(self._image, scene.lines, view)
        return self._image.read()

    def close(self) -> None:
        self._memory.close()


def _vertices(balls: Floats, view: View, aspect: float) -> Floats:
    """GGUI widens a particle by the aspect ratio, and sizes it by its distance instead of its depth.

    So it is given another radius, and is moved along the line of sight to have its surface where it was.
    """
    eye = view.eye - view.target
    sights = balls[:, :3] - eye
    distances = lengths(sights)
    radii = balls[:, 3] / aspect * distances / np.einsum("ij,j->i", sights, view.axes[2])
    nearer = 1 - 0.7 * (balls[:, 3] - radii) / distances  # a disc's mean height is about 0.7 radii
    vertices = np.zeros((len(balls), VERTEX_FLOATS), np.float32)
    vertices[:, :3], vertices[:, NORMAL] = eye + sights * nearer[:, None], radii * nearer
    return vertices


def _add_lamps(target: Any, view: View, smoothness: float) -> Floats:
    """Fit lights to how a sphere's shade varies about its middle. Returns what to scale its colour by."""
    across = np.mgrid[-1:1:15j, -1:1:15j].reshape(2, -1).T
    across = across[lengths(across) < 0.99]
    normals = np.column_stack([across, -np.sqrt(1 - lengths(across) ** 2)]) @ view.axes
    shades = np.zeros((len(normals), 4), np.float32)
    shades[:, :3] = unit((1 - smoothness) * normals - smoothness * view.axes[2])
    launch(_shade_normals, shades, *-view.axes[2], *view.light)
    lamps = unit(np.array(LAMPS) @ view.axes)
    lighting = np.column_stack([np.ones(len(normals)), np.maximum(normals @ lamps.T, 0)])
    ambient, *strengths = np.linalg.lstsq(lighting, shades[:, :3] / shades[len(shades) // 2, :3], rcond=None)[
        0
    ]
    for lamp, strength in zip(lamps, strengths, strict=True):  # the ambient light is one, for the triangles
        target.point_light(lamp * LAMP_DISTANCE * view.distance, strength / ambient)
    return np.asarray(ambient)


@kernel
def _shade_normals(
    normals: Vec4Array,
    eye_x: float,
    eye_y: float,
    eye_z: float,
    light_x: float,
    light_y: float,
    light_z: float,
) -> None:
    for index in range(normals.shape[0]):
        to_eye, light = Vec3(eye_x, eye_y, eye_z), Vec3(light_x, light_y, light_z)
        paint = Vec4(GREY, GREY, GREY, 1.0)
        normals[index] = Vec4(shading.shade_surface(paint, normals[index].xyz, to_eye, light, 1.0), 0.0)


@func
def _depths_at(busy: Template, depths: Template, x: int, y: int, width: int, columns: int) -> Vec4:
    held = Vec4(FAR)
    if busy[(y >> TILE_BITS) * columns + (x >> TILE_BITS)]:
        held = depths[y * width + x]
    return held


@kernel
def _color_spheres(
    setup: Vec4Array,
    balls: Vec4Array,
    paints: Vec4Array,
    reliefs: Vec4Array,
    count: int,
    discs: Vec4Array,
    busy: IntArray,
    depths: Vec4Array,
    sun_busy: IntArray,
    sun_depths: Vec4Array,
    colors: Vec4Array,
    width: int,
    height: int,
    columns: int,
    spread: float,
) -> None:
    """The colour in the middle of each sphere, or zeros if something nearer covers all its pixels."""
    for index in range(count):
        ball, disc, color, is_shown = balls[index], discs[index], Vec4(0.0), False
        if disc.w > 0:
            low, high = disc_bounds(disc, width, height, spread)
            for y in range(low.y, high.y):
                for x in range(low.x, high.x):
                    is_shown |= (disc.z - ball.w < _depths_at(busy, depths, x, y, width, columns)).any()
                if is_shown:
                    break
        if is_shown:
            to_eye, light, relief = (setup[EYE].xyz - ball.xyz).normalized(), setup[LIGHT], reliefs[index]
            sunniest = ball.xyz + light.xyz * (ball.w + light.w) + relief.xyz * (ball.w + 2 * light.w)
            sunlit = sunlit_share(setup, sun_busy, sun_depths, SHADOW_PIXELS, sunniest)
            # GGUI's particles all face the same way, wherever they are in the picture.
            forward = (width / 2 * setup[RAY] + height / 2 * setup[RAY + 1] + setup[RAY + 2]).xyz
            normal = shading.smoothed(-forward, relief)
            color = Vec4(shading.shade_sphere(paints[index], relief, normal, to_eye, light.xyz, sunlit), 1.0)
        colors[index] = color


@kernel
def _shade_floor(
    setup: Vec4Array,
    busy: IntArray,
    depths: Vec4Array,
    sun_busy: IntArray,
    sun_depths: Vec4Array,
    image: IntArray,
    width: int,
    height: int,
    columns: int,
) -> None:
    for pixel in range(width * height):
        x, y = pixel % width, pixel // width
        depth = depth_of_floor(setup, y)
        bare = ti.select(_depths_at(busy, depths, x, y, width, columns) > depth, Vec4(0.25), 0.0).sum()
        if bare > 0:
            ray, light = (x + 0.5) * setup[RAY] + (y + 0.5) * setup[RAY + 1] + setup[RAY + 2], setup[LIGHT]
            position = (setup[EYE] + depth * ray).xyz + Vec3(0.0, 0.0, light.w)
            shade = bare * (1 - sunlit_share(setup, sun_busy, sun_depths, SHADOW_PIXELS, position))
            if shade > 0:
                shade *= 1 - shading.haze(position.xy.norm(), setup[HAZE].x, setup[HAZE].y)
                dark, lit = [
                    shading.shade_floor(setup[FLOOR_COLOR].xyz, light.xyz, sun) for sun in (0.0, 1.0)
                ]
                dimming = ti.math.mix(1.0, dark / max(lit, 1e-6), shade)
                image[pixel] = shading.packed(shading.color_of(image[pixel]) * dimming)
