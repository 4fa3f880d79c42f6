"""Streams frames to a video or to numbered images."""

import abc
import contextlib
import subprocess
from fractions import Fraction
from pathlib import Path

import imageio.v3 as imageio
import imageio_ffmpeg
import numpy as np

from taichi_phys.arrays import Pixels
from taichi_phys.errors import OutputError, SceneError
from taichi_phys.output.targets import Numbered, Target

BT709 = (
    "-pix_fmt yuv420p -vf scale=out_color_matrix=bt709,"
    "setparams=colorspace=bt709:color_primaries=bt709:color_trc=iec61966-2-1"
)
ENCODERS = {
    ".mp4": f"{BT709} -c:v libx264 -preset veryfast -crf 18 -movflags +faststart",
    ".webm": f"{BT709} -c:v libvpx-vp9 -b:v 0 -crf 28 -deadline realtime -cpu-used 6 -row-mt 1",
    # A palette for each frame: one for the whole film would hold every frame in memory.
    ".gif": "-vf split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1:dither=none",
}
SLOWEST_VIDEO, FASTEST_VIDEO = 0.01, 1000
"""Frames a second. WebM counts time in milliseconds, and a GIF holds a frame for minutes at most."""

FASTEST_GIF = 50
"""Frames a second. Players slow a faster GIF down to 10."""

FFMPEG_CURE = "Reinstall imageio-ffmpeg, or use .png."
PICTURE_SUFFIXES = *ENCODERS, ".png"


class Writer(Target, abc.ABC):
    stage = "encoding"

    @abc.abstractmethod
    def write(self, frame: Pixels) -> None: ...


def open_writer(path: Path, fps: float, size: tuple[int, int]) -> Writer:
    """For one of PICTURE_SUFFIXES."""
    suffix = path.suffix.lower()
    if suffix == ".png":
        return _Frames(path)
    if suffix == ".gif" and fps > FASTEST_GIF:
        raise SceneError(
            f"Cannot write '{path}': a GIF plays at most {FASTEST_GIF} fps. Lower fps, or use .mp4."
        )
    if not SLOWEST_VIDEO <= fps <= FASTEST_VIDEO:
        raise SceneError(
            f"Cannot write '{path}': a video plays at {SLOWEST_VIDEO} to {FASTEST_VIDEO:,} fps, "
            f"not {fps:g}. Change fps, or use .png."
        )
    return _Video(path, fps, size)


def _find_ffmpeg() -> str:
    try:
        return str(imageio_ffmpeg.get_ffmpeg_exe())
    except RuntimeError:
        raise OutputError(f"There is no ffmpeg. {FFMPEG_CURE}") from None


class _Video(Writer):
    def __init__(self, path: Path, fps: float, size: tuple[int, int]) -> None:
        self._fps, self._size, self._program = fps, size, _find_ffmpeg()
        super().__init__(path)
        is_even = self._file.suffix == ".mp4"  # H.264 needs even sides
        self._padding = [side % 2 if is_even else 0 for side in size]
        self._ffmpeg: subprocess.Popen[bytes] | None = None

    def write(self, frame: Pixels) -> None:
        self._ffmpeg = self._ffmpeg or self._start()
        assert self._ffmpeg.stdin is not None
        right, bottom = self._padding
        try:
            self._ffmpeg.stdin.write(np.pad(frame, ((0, bottom), (0, right), (0, 0)), mode="edge").data)
        except OSError:
            raise self._failure(self._ffmpeg) from None

    def seal(self) -> None:
        assert self._ffmpeg is not None
        self._ffmpeg.communicate()
        if self._ffmpeg.returncode or not self._file.exists():
            raise self._failure(self._ffmpeg)

    def discard(self) -> None:
        if self._ffmpeg is not None and self._ffmpeg.stdin is not None:
            self._ffmpeg.kill()
            self._ffmpeg.wait()
            with contextlib.suppress(OSError):
                self._ffmpeg.stdin.close()
        super().discard()

    def _start(self) -> subprocess.Popen[bytes]:
        width, height = np.add(self._size, self._padding)
        rate = Fraction(self._fps).limit_denominator(1001)
        source = f"-v error -f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {rate} -i -"
        arguments = [*source.split(), *ENCODERS[self._file.suffix].split(), str(self._file)]
        try:
            with self._log.open("wb") as log:
                # In a process group of its own it outlives Ctrl-C, and can finish the file.
                return subprocess.Popen(
                    [self._program, *arguments],
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                    creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
                )
        except OSError as error:
            raise OutputError(f"ffmpeg does not start ({error}). {FFMPEG_CURE}") from None

    @property
    def _log(self) -> Path:
        return self.staging.folder / "ffmpeg.log"

    def _failure(self, ffmpeg: subprocess.Popen[bytes]) -> OutputError:
        status = ffmpeg.wait()
        lines = self._log.read_text(errors="replace").strip().splitlines()
        reason = lines[0] if lines else f"exit status {status}"
        return OutputError(f"ffmpeg failed to write '{self.path}' ({reason}). Check the free disk space.")


class _Frames(Numbered, Writer):
    def write(self, frame: Pixels) -> None:
        # If imageio held the file, a full disk would also print a traceback as it let go.
        self._next_file().write_bytes(imageio.imwrite("<bytes>", frame, extension=".png", compress_level=3))
