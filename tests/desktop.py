"""A display of its own, and a user of the viewer on it. Nothing here waits for a set time."""

import contextlib
import os
import subprocess
import time

import numpy as np
from PIL import ImageGrab

from taichi_phys.viewer.camera import Lens
from taichi_phys.viewer.easel import SHARP

DEADLINE = 120
"""Seconds, after which a condition will never hold. It allows for compiling on a busy machine."""


@contextlib.contextmanager
def virtual_display(bits=24):
    """Xvfb picks a free number, and tells it once it is ready."""
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", f"1400x900x{bits}", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            yield f":{int(server.stdout.readline())}"
        finally:
            server.terminate()


def xdotool(*words, check=True):
    command = ["xdotool", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, check=check, timeout=DEADLINE).stdout


def wait_for(condition, meanwhile=lambda: time.sleep(0.02)):
    deadline = time.monotonic() + DEADLINE
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        meanwhile()
    return result


def window_of(process):
    found = xdotool(
        "search", "--all", "--onlyvisible", "--pid", process, "--name", "taichi_phys", check=False
    )
    return found.strip()


def pixels_of(window):
    """As the display has them."""
    place = dict(line.split("=") for line in xdotool("getwindowgeometry", "--shell", window).split())
    x, y, width, height = (int(place[name]) for name in ("X", "Y", "WIDTH", "HEIGHT"))
    return np.asarray(ImageGrab.grab((x, y, x + width, y + height), xdisplay=os.environ["DISPLAY"]))


def count_of_color(pixels, color):
    return int((np.abs(pixels.astype(int) - color).max(axis=-1) < 12).sum())


class User:
    """The viewer's loop turns while the user waits. Pixels count from the window's top left corner."""

    def __init__(self, viewer):
        self.viewer, self.window = viewer, wait_for(lambda: window_of(os.getpid()))
        self._inputs, read = [], viewer.window.read
        viewer.window.read = lambda: self._inputs.append(read()) or self._inputs[-1]
        self.meanwhile = viewer.tick
        viewer.load({})
        self.move_to(np.subtract(viewer.window.size, (20, 150)))

    @property
    def sim(self):
        return self.viewer.playback.sim

    def until(self, condition):
        return wait_for(condition, self.meanwhile)

    def look_on(self, ticks=3):
        for _ in range(ticks):
            self.meanwhile()

    def do(self, *words, until):
        """Until the window has reported an input that meets the condition."""
        self._inputs.clear()
        xdotool(*words)
        self.until(lambda: any(map(until, self._inputs)))

    def press(self, key):
        self.do("key", key, until=lambda given: any(not went_down for _, went_down in given.changes))

    def move_to(self, pixel):
        x, y = np.round(pixel).astype(int)
        self.do(
            "mousemove",
            "--window",
            self.window,
            x,
            y,
            until=lambda given: np.allclose(given.cursor, (x, y), atol=0.5),
        )

    def turn_wheel(self, button):
        self.do("click", button, until=lambda given: given.notches)

    @contextlib.contextmanager
    def holding(self, pixel, button=1):
        self.move_to(pixel)
        self.look_on(2)  # ImGui is a frame behind
        self.do("mousedown", button, until=lambda given: given.held)
        self.look_on(2)
        try:
            yield
        finally:
            self.do("mouseup", button, until=lambda given: not given.held)
        self.look_on(2)

    def drag(self, start, end, button=1):
        with self.holding(start, button):
            self.move_to(end)
            self.look_on(2)

    def pixel_of(self, point):
        picture = self.viewer.layout.picture
        return Lens(self.viewer.camera.view, picture.size).pixels_of(np.array([point]))[0] + picture[:2]

    def pixels(self):
        return pixels_of(self.window)

    def picture(self):
        """Of a scene that is still, once the display shows what was last drawn. Notices are cut off."""
        self.look_on(2)
        self.until(lambda: self.viewer.screen.grain == SHARP)
        left, _, width, height = self.viewer.layout.picture
        expected = self.viewer.screen.composed(self.viewer.layout)
        part = slice(height // 3, height - 2), slice(left + 2, left + width)
        self.until(lambda: np.abs(self.pixels()[part].astype(int) - expected[part]).max() <= 2)
        return self.pixels()[part].astype(int)
