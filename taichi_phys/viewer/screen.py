"""What lies behind the panel: the picture, which is drawn only when it changes, and its markers."""

import time

import numpy as np

from taichi_phys.arrays import Pixels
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
        self.seconds = 0.0
        """That the last picture took."""
        self._camera, self._whole = camera, self.picture
        self._contents: tuple[object, ...] = ()
        self._subject: tuple[object, ...] = ()
        """All that the picture depends on."""

    def update(self, playback: Playback, behind: float, layout: Layout, grain_in_motion: int) -> bool:
        """Tells whether the picture is of something new."""
        started, snapshot = time.perf_counter(), playback.snapshot(behind)
        self._camera.automatic = playback.view(snapshot, layout.aspect)
        view, size = self._camera.view, layout.picture.size
        subject = playback.version, behind, *view.eye, *view.target, view.fov, size, self.overlays
        is_new, self._subject = subject != self._subject, subject
        if is_new or self.grain != SHARP:
            grain = grain_in_motion if is_new else SHARP
            self.picture = self.easel.draw(playback.drawn(snapshot, self.overlays), view, size, grain)
            self.grain, self.seconds = grain, time.perf_counter() - started
        return is_new

    def composed(self, playback: Playback | None, layout: Layout) -> Pixels:
        """Of the whole window, at the picture's grain. While nothing changes, it is the same array."""
        marks = markers.marks_of(playback.hand) if playback and not playback.has_failed else []
        places = [points.tobytes() for _, points in marks]
        if (contents := (self._subject, self.grain, layout.window, layout.picture, places)) != self._contents:
            picture = self.picture.copy()
            markers.mark(picture, marks, Lens(self._camera.view, layout.picture.size))
            width, height = (max(side // self.grain, 1) for side in layout.window)
            self._whole, self._contents = np.full((height, width, 3), BACKDROP, np.uint8), contents
            place = self._whole[: len(picture), layout.picture.left // self.grain :][:, : picture.shape[1]]
            place[:] = picture[: place.shape[0], : place.shape[1]]
        return self._whole
