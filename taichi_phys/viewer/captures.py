"""Screenshots, videos and checkpoints, each under a name that is still free in the working folder."""

import itertools
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from taichi_phys.arrays import Pixels
from taichi_phys.files import replacing
from taichi_phys.interrupts import interrupts_deferred
from taichi_phys.output.writers import Writer, open_writer
from taichi_phys.simulation.simulation import Simulation

VIDEO_FPS = 30


class Captures:
    def __init__(self, name: str, tell: Callable[[str], None]) -> None:
        self._name, self._tell = name, tell
        self._video: Writer | None = None
        self._video_size = 0, 0
        self.frames = 0
        """Of the video so far."""

    @property
    def is_filming(self) -> bool:
        return self._video is not None

    def screenshot(self, picture: Pixels) -> None:
        with replacing(path := self._free_path(".png")) as file:
            Image.fromarray(picture).save(file, "png")
        self._saved(path)

    def checkpoint(self, sim: Simulation) -> None:
        sim.save(path := self._free_path(".npz"))
        self._saved(path)

    def start_video(self, picture: Pixels) -> None:
        self._video_size, self.frames = (picture.shape[1], picture.shape[0]), 0
        self._video = open_writer(self._free_path(".mp4"), VIDEO_FPS, self._video_size)
        self.film(picture)

    def film(self, picture: Pixels) -> None:
        """If the window has changed its size, the picture is fitted into the video's."""
        assert self._video is not None
        if picture.shape[1::-1] != self._video_size:
            picture = np.asarray(ImageOps.pad(Image.fromarray(picture), self._video_size))
        with interrupts_deferred():
            try:
                self._video.write(picture)
            except Exception:
                self._video.discard()
                self._video = None
                raise
        self.frames += 1

    def end_video(self) -> None:
        video, self._video = self._video, None
        if video:
            with interrupts_deferred():
                try:
                    video.seal()
                    self._saved(video.publish(interrupted=True))  # so that it spares a file made meanwhile
                finally:
                    video.discard()

    def _free_path(self, suffix: str) -> Path:
        paths = (Path(f"{self._name}-{number:03}{suffix}") for number in itertools.count(1))
        return next(path for path in paths if not os.path.lexists(path))

    def _saved(self, path: Path) -> None:
        print(path, flush=True)
        self._tell(f"Saved {path.absolute()}")
