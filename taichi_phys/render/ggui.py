"""The renderer that draws through Taichi's GGUI, on Vulkan.

GGUI has no shadows, textures or anti-aliasing. So corners are coloured by the shared shading and drawn
unlit, shadows are the scene flattened onto the floor, and the picture is drawn large and shrunk.
"""

import contextlib
import math
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from taichi_phys.arrays import Floats, Ints, Pixels
from taichi_phys.errors import SimulationError
from taichi_phys.render import shading
from taichi_phys.render.drawlist import DrawList
from taichi_phys.render.ggui_spheres import SphereLayer
from taichi_phys.render.ggui_vertices import COLOR, NORMAL, VERTEX_FLOATS, described, paint_vertex
from taichi_phys.render.view import HAZE, NEAR, SKY, View
from taichi_phys.runtime.compiler import launch
from taichi_phys.runtime.language import (
    FloatArray,
    IntArray,
    Template,
    Vec3,
    Vec4,
    Vec4Array,
    func,
    kernel,
    ti,
)
from taichi_phys.runtime.quiet import silenced

DRAWS_PER_WINDOW = 30
"""A window keeps about 300 kB from each mesh that it draws, until it closes."""

LARGEST_SUPERSAMPLED = 4096
FLOOR_CELLS = 48
MOST_SQUARES = 160
LAYER_GAP = 1e-4
"""Between the floor, the shadows on it and its see-through pattern, in distances to the target."""


class Ggui:
    def __init__(self, width: int, height: int) -> None:
        self._size = width, height
        self._zoom = 2 if 2 * max(width, height) <= LARGEST_SUPERSAMPLED else 1
        self._window, self._draws = _open_window(self._zoom * width, self._zoom * height), 0
        self._spheres: SphereLayer | None = None

    def draw(self, scene: DrawList, view: View) -> Pixels:
        """Very rarely a window gives back only its sky. So a blank picture is checked in a new one."""
        image = self._draw(scene, view)
        if (image == image[0]).all() and (image[0] == image[0, 0]).all():
            self._draws = DRAWS_PER_WINDOW
            return self._draw(scene, view)
        return image

    def _draw(self, scene: DrawList, view: View) -> Pixels:
        width, height = self._size
        if self._draws == DRAWS_PER_WINDOW:
            self._close_window()
            self._window, self._draws = _open_window(self._zoom * width, self._zoom * height), 0
        self._draws += 1
        scene = scene.seen_in(view, height)
        corners = scene.faces.ravel()
        surfaces = _vertices((scene.positions - view.target)[corners])
        surfaces[:, NORMAL : NORMAL + 3], surfaces[:, COLOR:] = scene.normals[corners], scene.paints[corners]
        if len(corners):
            launch(_shade_corners, surfaces.ravel(), len(corners), *(view.eye - view.target), *view.light)
        layers, spheres = [surfaces], None
        if len(scene.spheres.radii) or len(scene.lines.starts):
            spheres = self._spheres = self._spheres or SphereLayer(width, height)
        if view.floor and view.eye[2] > view.floor.height:
            casters = surfaces[:0] if spheres else surfaces  # the spheres' layer shades the floor for all
            layers += _floor_layers(casters[:, :3], view)

        target = self._window.get_scene()
        target.set_camera(_camera(view))
        target.ambient_light((1.0, 1.0, 1.0))
        vertices = np.concatenate(layers)
        if len(vertices):
            vertices[:, NORMAL : NORMAL + 3] = view.axes[2]  # away from the spheres' lights
            _add_triangles(target, vertices)
        if spheres:
            spheres.add_to(target, scene, view)
        canvas = self._window.get_canvas()
        canvas.set_background_color(view.sky)
        canvas.scene(target)
        with silenced():
            large = self._window.get_image_buffer_as_numpy()
        image = np.empty(width * height, np.int32)
        launch(_shrink, large.reshape(-1, 4), image, width, height, self._zoom)
        return shading.unpacked(spheres.finished(image, scene, view) if spheres else image, width, height)

    def close(self) -> None:
        self._close_window()
        if self._spheres:
            self._spheres.close()

    def _close_window(self) -> None:
        window, self._window = self._window, None
        if window is not None:
            with silenced(), in_scratch_folder():  # a closing window writes imgui.ini to the working folder
                window.destroy()


def _open_window(width: int, height: int) -> Any:
    try:
        with silenced():
            return ti.ui.Window("taichi_phys", (width, height), show_window=False)
    except Exception as error:  # Taichi raises several kinds, some of them bare
        raise SimulationError(
            f"GGUI cannot open ({' '.join(str(error).split())}). Use the raster renderer."
        ) from None


@contextlib.contextmanager
def in_scratch_folder() -> Iterator[None]:
    with contextlib.ExitStack() as restore:
        with contextlib.suppress(OSError):  # the working folder may be gone, or nothing writable
            scratch = restore.enter_context(tempfile.TemporaryDirectory())
            restore.callback(os.chdir, Path.cwd())
            os.chdir(scratch)
        yield


def _camera(view: View) -> Any:
    camera = ti.ui.Camera()
    camera.position(*(view.eye - view.target))
    camera.lookat(0, 0, 0)
    camera.up(*view.axes[1])
    camera.fov(math.degrees(view.fov))
    camera.z_near(NEAR * view.distance)
    camera.z_far(view.distance / NEAR)
    return camera


def _add_triangles(target: Any, vertices: Floats) -> None:
    """`Scene.mesh` takes only fields, which compile anew for each size and are never freed."""
    count = len(vertices)
    target.scene.mesh(described(vertices), True, described(None), (1, 1, 1), False, count, 0, count, 0, False)


def _vertices(positions: Floats) -> Floats:
    vertices = np.zeros((len(positions), VERTEX_FLOATS), np.float32)
    vertices[:, :3] = positions
    return vertices


def _floor_layers(casters: Floats, view: View) -> list[Floats]:
    """The plain floor, the shadows, and over both the darker squares."""
    assert view.floor is not None
    origin, square, reach = view.pattern_origin, view.floor.square, HAZE[1] * view.distance
    plain = (
        _squares(np.indices((FLOOR_CELLS, FLOOR_CELLS)).reshape(2, -1).T) * (2 * reach / FLOOR_CELLS) - reach
    )
    is_buried = (casters[:, 2] < origin[2]).reshape(-1, 3).all(axis=1)
    casters = casters[np.repeat(~is_buried, 3)]
    heights = np.maximum(casters[:, 2:] - origin[2], 0)
    shadows = casters[:, :2] - heights * view.light[:2] / view.light[2]
    half = min(math.ceil(reach / square / 2) * 2, MOST_SQUARES // 2)
    cells = np.indices((2 * half, 2 * half)).reshape(2, -1).T - half
    pattern = _squares(cells[cells.sum(axis=1) % 2 == 0]) * square + origin[:2]
    layers = []
    for layer, flat in enumerate((plain, shadows, pattern)):
        height = origin[2] + (layer - 3) * LAYER_GAP * view.distance
        vertices = _vertices(np.column_stack([flat, np.full(len(flat), height)]))
        fades = min(reach, half * square) if flat is pattern else reach
        if len(vertices):
            look = *view.floor.color, *view.light, fades * HAZE[0] / HAZE[1], fades
            launch(_shade_floor, vertices.ravel(), len(vertices), layer, *look)
        layers.append(vertices)
    return layers


def _squares(cells: Ints) -> Ints:
    return (cells[:, None] + np.array([(0, 0), (1, 0), (1, 1), (0, 0), (1, 1), (0, 1)])).reshape(-1, 2)


@func
def _parts(vertices: Template, index: int, first: int, count: Template) -> Template:
    return ti.Vector([vertices[VERTEX_FLOATS * index + first + part] for part in ti.static(range(count))])


@kernel
def _shade_corners(
    vertices: FloatArray,
    count: int,
    eye_x: float,
    eye_y: float,
    eye_z: float,
    light_x: float,
    light_y: float,
    light_z: float,
) -> None:
    """Replace each corner's paint by its colour."""
    for corner in range(count):
        a, b, c = [_parts(vertices, corner - corner % 3 + index, 0, 3) for index in ti.static(range(3))]
        to_eye = (Vec3(eye_x, eye_y, eye_z) - _parts(vertices, corner, 0, 3)).normalized()
        normal = _parts(vertices, corner, NORMAL, 3)
        normal *= ti.select((b - a).cross(c - a).dot(to_eye) < 0, -1.0, 1.0)
        color = shading.shade_surface(
            _parts(vertices, corner, COLOR, 4), normal, to_eye, Vec3(light_x, light_y, light_z), 1.0
        )
        paint_vertex(vertices, corner, Vec4(color, 1.0))


@kernel
def _shade_floor(
    vertices: FloatArray,
    count: int,
    layer: int,
    red: float,
    green: float,
    blue: float,
    light_x: float,
    light_y: float,
    light_z: float,
    clear: float,
    lost: float,
) -> None:
    for index in range(count):
        x, y = vertices[VERTEX_FLOATS * index], vertices[VERTEX_FLOATS * index + 1]
        haze = shading.haze(ti.sqrt(x * x + y * y), clear, lost)
        lit = shading.shade_floor(Vec3(red, green, blue), Vec3(light_x, light_y, light_z), float(layer == 0))
        color = Vec4(ti.math.mix(lit, Vec3(SKY), haze), 1.0)
        if layer == 2:
            color = Vec4(0.0, 0.0, 0.0, (1 - shading.DARK_SQUARE) * (1 - haze))
        paint_vertex(vertices, index, color)


@kernel
def _shrink(large: Vec4Array, image: IntArray, width: int, height: int, zoom: int) -> None:
    """GGUI's picture is in columns, each from the bottom up."""
    for turn in range(width * height):
        x, y = turn // height, turn % height
        total = Vec3(0.0)
        for across, up in ti.ndrange(zoom, zoom):
            total += large[(x * zoom + across) * height * zoom + y * zoom + up].xyz
        image[(height - 1 - y) * width + x] = shading.packed(total / zoom**2)
