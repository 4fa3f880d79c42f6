"""The renderer that needs only Taichi: four samples a pixel, and a shadow map."""

import numpy as np

from taichi_phys.arrays import Pixels
from taichi_phys.render import raster_kernels, shading
from taichi_phys.render.drawlist import DrawList
from taichi_phys.render.ink import Ink
from taichi_phys.render.stage import SHADOW_PIXELS, Stage
from taichi_phys.render.view import View
from taichi_phys.runtime.compiler import launch
from taichi_phys.runtime.memory import Memory


class Rasteriser:
    def __init__(self, width: int, height: int) -> None:
        self._memory = memory = Memory()
        self._stage = Stage(memory, width, height)
        self._ink = Ink(memory, self._stage)
        self._vertices = memory.zeros(0, 4)
        self._image = memory.zeros(width * height, dtype=int)

    def draw(self, scene: DrawList, view: View) -> Pixels:
        stage, seen, lit = self._stage, self._stage.seen, self._stage.lit
        scene = scene.seen_in(view, seen.height)
        stage.set(scene, view)
        rows = [np.pad(part, ((0, 0), (0, 1))) for part in (scene.positions - view.target, scene.normals)]
        records = np.stack([*rows, scene.paints], axis=1)
        self._vertices = self._memory.refill(self._vertices, records.reshape(-1, 4))
        launch(
            raster_kernels.shade_pixels,
            *(len(scene.spheres.radii) > 0, stage.setup, stage.balls, stage.paints, stage.reliefs),
            *(self._vertices, stage.faces, seen.projected),
            *(seen.tile_order, seen.busy, seen.depths, seen.holders, lit.busy, lit.depths),
            *(self._image, seen.width, seen.height, seen.columns, SHADOW_PIXELS),
        )
        self._ink.draw(self._image, scene.lines, view)
        return shading.unpacked(self._image.read(), seen.width, seen.height)

    def close(self) -> None:
        self._memory.close()
