"""What lies behind the panel: the picture, which is drawn only when it changes, and its markers.

Only `look` reads the simulation, so the rest can be done in the middle of a step.
"""

import time

import numpy as np

from taichi_phys.arrays import Floats, Pixels
from taichi_phys.render.drawlist import DrawList
from taichi_phys.viewer import markers
from taichi_phys.viewer.camera import Lens, OrbitCamera
from taichi_phys.viewer.easel import SHARP, Easel
from taichi_phys.viewer.layout import Layout
from taichi_phys.viewer.playback import Playback

BACKDROP = 24


class Screen:
    def __init__(self, camera: OrbitCamera) -> None:
        self.easel, self.overlays = Easel(), frozenset[str]()
        self.picture: Pixels = np.full((1, 1, 3), BACKDROP, np.uint8)
        self.grain = SHARP
        self.seconds = self._posing = 0.0
        """That the last picture took, and its draw list."""
        self.subject: tuple[object, ...] = ()
        """All that the picture depends on."""
        self._camera, self._whole = camera, self.picture
        self._drawn: DrawList | None = None
        self._marks: list[tuple[markers.Dot, Floats]] = []
        self._moment: tuple[object, ...] = ()
        self._contents: tuple[object, ...] = ()

    def look(self, playback: Playback, behind: float, aspect: float) -> None:
        started, snapshot = time.perf_counter(), playback.snapshot(behind)
        self._camera.automatic = playback.view(snapshot, aspect)
        self._marks = [] if playback.has_failed else markers.marks_of(playback.hand)
        if (moment := (playback.version, behind, self.overlays)) != self._moment:
            self._drawn, self._moment = playback.drawn(snapshot, self.overlays), moment
            self._posing = time.perf_counter() - started

    def paint(self, layout: Layout, grain_in_motion: int) -> None:
        """What has come to rest is drawn once more, sharp."""
        started, view, size = time.perf_counter(), self._camera.view, layout.picture.size
        subject = self._moment, *view.eye, *view.target, view.fov, size
        is_new, self.subject = subject != self.subject, subject
        if self._drawn and (is_new or self.grain != SHARP):
            grain = grain_in_motion if is_new else SHARP
            self.picture = self.easel.draw(self._drawn, view, size, grain)
            self.grain, self.seconds = grain, self._posing + time.perf_counter() - started

    def composed(self, layout: Layout) -> Pixels:
        """Of the whole window, at the picture's grain. While nothing changes, it is the same array."""
        places = [points.tobytes() for _, points in self._marks]
        if (contents := (self.subject, self.grain, layout.window, layout.picture, places)) != self._contents:
            picture = self.picture.copy()
            markers.mark(picture, self._marks, Lens(self._camera.view, layout.picture.size))
            width, height = (max(side // self.grain, 1) for side in layout.window)
            self._whole, self._contents = np.full((height, width, 3), BACKDROP, np.uint8), contents
            place = self._whole[: len(picture), layout.picture.left // self.grain :][:, : picture.shape[1]]
            place[:] = picture[: place.shape[0], : place.shape[1]]
        return self._whole
