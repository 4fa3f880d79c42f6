"""The renderer that needs only Taichi: four samples a pixel, and a shadow map."""

import math

import numpy as np

from taichi_phys.arrays import Floats, Pixels
from taichi_phys.render import raster_kernels, shading
from taichi_phys.render.drawlist import SOLID, DrawList
from taichi_phys.render.view import HAZE, NEAR, View, axes_along
from taichi_phys.render.visibility import FAR, Visibility
from taichi_phys.runtime.compiler import launch
from taichi_phys.runtime.memory import Memory

SHADOW_PIXELS = 512


class Rasteriser:
    def __init__(self, width: int, height: int) -> None:
        self._memory = memory = Memory()
        self._seen = Visibility(memory, width, height)
        self._lit = Visibility(memory, SHADOW_PIXELS, SHADOW_PIXELS)
        self._faces = memory.zeros(0, 4, dtype=int)
        self._vertices = memory.zeros(0, 4)
        self._setup = memory.zeros(raster_kernels.SETUP_ROWS, 4)
        self._image = memory.zeros(width * height, dtype=int)

    def draw(self, scene: DrawList, view: View) -> Pixels:
        seen, lit, memory = self._seen, self._lit, self._memory
        positions = np.column_stack([scene.positions - view.target, np.ones(len(scene.positions))])
        records = np.stack([positions, np.pad(scene.normals, ((0, 0), (0, 1))), scene.paints], axis=1)
        self._vertices = memory.refill(self._vertices, records.reshape(-1, 4))
        is_solid = scene.paints[scene.faces[:, 0], 3] == SOLID
        self._faces = memory.refill(self._faces, np.column_stack([scene.faces, is_solid]))
        camera, sun = self._camera(view), _sun(scene, view)
        seen.fill(_projected(positions, camera), self._faces, NEAR * view.distance)
        lit.fill(_projected(positions, sun), self._faces, -FAR)
        self._setup.write(_setup(view, camera, sun))
        launch(
            raster_kernels.shade_pixels,
            *(self._setup, self._vertices, self._faces, seen.projected),
            *(seen.tile_order, seen.starts, seen.depths, seen.triangles, lit.starts, lit.depths),
            *(self._image, seen.width, seen.height, seen.columns, SHADOW_PIXELS),
        )
        return shading.unpacked(self._image.read(), seen.width, seen.height)

    def close(self) -> None:
        self._memory.close()

    def _camera(self, view: View) -> Floats:
        """The matrix from a position to (x·w, y·w, depth, w)."""
        width, height = self._seen.width, self._seen.height
        focal = height / 2 / math.tan(view.fov / 2)
        lens = np.array([[focal, 0, width / 2], [0, -focal, height / 2], [0, 0, 1], [0, 0, 1]])
        return lens @ np.column_stack([view.axes, view.axes @ (view.target - view.eye)])


def _projected(positions: Floats, matrix: Floats) -> Floats:
    # Not a matrix product, which would wake BLAS's threads to compete with Taichi's.
    projected: Floats = np.einsum("ij,kj->ik", positions, matrix)
    return projected


def _sun(scene: DrawList, view: View) -> Floats:
    """A parallel projection of all that is near the target, with depth in the same unit as x and y."""
    axes = axes_along(-view.light) * [[1], [-1], [1]]  # y runs down, as in the picture
    across = _projected(scene.positions - view.target, axes[:2]).clip(-view.distance, view.distance)
    low, high = (across.min(axis=0), across.max(axis=0)) if len(across) else np.zeros((2, 2))
    # The pixels change size in steps and stay on a grid, so that still shadows do not shimmer.
    needed = max((high - low).max(), NEAR * view.distance) / (SHADOW_PIXELS - 8)
    pixel = 1.2 ** math.ceil(math.log(needed, 1.2))
    phase = axes[:2] @ view.target / pixel
    shift = phase - np.round(phase + (low + high) / 2 / pixel) + SHADOW_PIXELS / 2
    return np.vstack([np.column_stack([axes / pixel, np.append(shift, 0)]), (0, 0, 0, 1)])


def _setup(view: View, camera: Floats, sun: Floats) -> Floats:
    names = raster_kernels
    rows = np.zeros((names.SETUP_ROWS, 4))
    rows[names.EYE, :3] = view.eye - view.target
    rows[names.LIGHT] = *view.light, 1 / np.linalg.norm(sun[0, :3])
    rows[names.RAY : names.RAY + 3, :3] = np.linalg.inv(camera[:3, :3]).T
    rows[names.SUN : names.SUN + 3] = sun[:3]
    if view.floor and view.eye[2] > view.floor.height:
        rows[names.FLOOR] = *view.pattern_origin, view.floor.square
        rows[names.FLOOR_COLOR, :3] = view.floor.color
        rows[names.HAZE, :2] = view.distance * np.array(HAZE)
    return rows
