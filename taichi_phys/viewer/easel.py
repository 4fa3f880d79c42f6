"""Draws the viewer's pictures, with half as many pixels each way while that makes motion smoother."""

import collections
import time

from taichi_phys.arrays import Pixels
from taichi_phys.render.drawlist import DrawList
from taichi_phys.render.raster import Rasteriser
from taichi_phys.render.view import View

SHARP, COARSE = 1, 2
"""Pixels of the window for one of the picture."""

SLOW, WORTHWHILE = 0.035, 0.25
"""Pictures are coarse if sharp ones take so many seconds, and if that saves this share of the time."""


class Easel:
    def __init__(self) -> None:
        self._size = 0, 0
        self._rasterisers: dict[int, Rasteriser] = {}
        self._costs = {grain: collections.deque[float](maxlen=3) for grain in (SHARP, COARSE)}

    def grain_in_motion(self, stepping: float) -> int:
        """`stepping` is the seconds that a picture's steps take. One slow picture may be a compile."""
        if len(self._costs[SHARP]) < 3:
            return SHARP
        sharp = min(self._costs[SHARP])
        saving = sharp - min(self._costs[COARSE], default=0.0)
        return COARSE if sharp > SLOW and saving > WORTHWHILE * (sharp + stepping) else SHARP

    def draw(self, scene: DrawList, view: View, size: tuple[int, int], grain: int) -> Pixels:
        if size != self._size:
            self.close()
            self._size = size
        if grain not in self._rasterisers:
            self._rasterisers[grain] = Rasteriser(size[0] // grain, size[1] // grain)
        started = time.perf_counter()
        picture = self._rasterisers[grain].draw(scene, view)
        self._costs[grain].append(time.perf_counter() - started)
        return picture

    def forget_costs(self) -> None:
        for costs in self._costs.values():
            costs.clear()

    def close(self) -> None:
        while self._rasterisers:
            self._rasterisers.popitem()[1].close()
        self.forget_costs()
