"""The GGUI window. It shows a finished picture and the panel, and reports the mouse and the keys.

GGUI could draw the triangles itself, but keeps 300 kB from each mesh until the window closes: a gigabyte a
minute. A picture leaves nothing behind.
"""

import os
import sys
import time
from typing import Any, NamedTuple

import numpy as np

from taichi_phys.arrays import Floats, Pixels
from taichi_phys.errors import SimulationError
from taichi_phys.render.ggui import in_scratch_folder
from taichi_phys.render.ggui_vertices import described
from taichi_phys.render.renderers import ggui_obstacle
from taichi_phys.runtime.language import ti
from taichi_phys.runtime.quiet import silenced
from taichi_phys.viewer import x11
from taichi_phys.viewer.trial import window_works

USES_X11 = sys.platform == "linux"
INSTEAD = "use 'taichi-phys run' or record(), which need no window."


class Input(NamedTuple):
    cursor: Floats
    """In pixels from the top left corner."""
    changes: tuple[tuple[str, bool], ...] = ()
    """Keys and buttons in order, and whether each went down. GGUI reports no digits or signs."""
    held: frozenset[str] = frozenset()
    notches: int = 0
    """Of the wheel, upwards."""
    elapsed: float = 0.0
    """Seconds since the last input."""

    @property
    def pressed(self) -> list[str]:
        return [name for name, went_down in self.changes if went_down]

    @property
    def is_idle(self) -> bool:
        return not (self.changes or self.held or self.notches)


def require_window(backend: str = "cpu") -> None:
    """GGUI aborts the process where it cannot open a window, so what it needs is checked first."""
    if obstacle := window_obstacle(backend):
        raise SimulationError(f"{obstacle} Or {INSTEAD}")


def window_obstacle(backend: str) -> str | None:
    """Why no window can open beside this back end, with the cure; None if one can."""
    display = os.environ.get("DISPLAY", "")
    if USES_X11 and not display:
        return "There is no display. Set DISPLAY, as a desktop, Xwayland or ssh -X does."
    if USES_X11 and not x11.display_answers():
        return f"The display '{display}' does not answer. Check DISPLAY."
    if obstacle := ggui_obstacle(backend):
        return obstacle
    if USES_X11 and not window_works(display):
        return (
            f"Vulkan cannot draw on the display '{display}'. "
            "It needs 24 bits of colour, and if it is remote, mesa-vulkan-drivers."
        )
    return None


class Window:
    def __init__(self, title: str, size: tuple[int, int]) -> None:
        try:
            with silenced():
                self._window = ti.ui.Window(title, size, pos=(40, 60))
        except Exception as error:  # Taichi raises several kinds, some of them bare
            problem = " ".join(str(error).split())
            raise SimulationError(
                f"The window cannot open ({problem}). Check the Vulkan driver, or {INSTEAD}"
            ) from None
        self.first_size = size
        """GGUI places its boxes in shares of this, whatever the size is now."""
        self._wheel = x11.Wheel() if USES_X11 else None
        self._held, self._read_at = set[str](), time.perf_counter()
        self._picture: Pixels | None = None
        self._columns = np.zeros((1, 1), np.uint32)

    @property
    def is_open(self) -> bool:
        return bool(self._window.running)

    def ask_to_close(self) -> None:
        self._window.running = False

    @property
    def size(self) -> tuple[int, int]:
        width, height = self._window.get_window_shape()
        return width, height

    @property
    def gui(self) -> Any:
        return self._window.get_gui()

    def read(self) -> Input:
        changes = []
        for event in self._window.get_events():  # an event does not say whether it is a press
            self._held ^= {event.key}
            changes.append((event.key, event.key in self._held))
        # Two keys may share a name, as the two Shifts do.
        self._held = {key for key in self._held | dict(changes).keys() if self._window.is_pressed(key)}
        across, up = self._window.get_cursor_pos()
        notches = self._wheel.notches() if self._wheel else 0
        before, self._read_at = self._read_at, time.perf_counter()
        cursor = np.multiply((across, 1 - up), self.size)
        return Input(cursor, tuple(changes), frozenset(self._held), notches, self._read_at - before)

    def take_wheel(self, is_wanted: bool) -> None:
        if self._wheel:
            self._wheel.take(is_wanted)

    def set_picture(self, picture: Pixels) -> None:
        """It is stretched over the whole window. GGUI wants columns, each from the bottom up."""
        if picture is self._picture:
            return
        self._picture = picture
        packed = np.full((*picture.shape[:2], 4), 255, np.uint8)
        for channel in range(3):
            packed[..., channel] = picture[..., channel]
        self._columns = np.ascontiguousarray(packed.view(np.uint32)[::-1, :, 0].T)

    def show(self) -> None:
        self._window.get_canvas().canvas.set_image(described(self._columns))
        with in_scratch_folder():
            self._window.show()

    def close(self) -> None:
        if self._wheel:
            self._wheel.close()
        with silenced(), in_scratch_folder():
            self._window.destroy()
