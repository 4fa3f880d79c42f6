"""What the mouse and the keys mean."""

import math
from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Floats
from taichi_phys.simulation.hand import Hand
from taichi_phys.viewer.camera import Lens, OrbitCamera
from taichi_phys.viewer.layout import Layout
from taichi_phys.viewer.window import Input

BUTTONS = "LMB", "MMB", "RMB"

NOTCH, ZOOM_DRAG = 0.15, 3.0
"""The logarithm of the zoom for a notch of the wheel, and for a drag as long as the picture is high."""

ARROW_TAP, ARROW_RATE = 0.03, 0.5
"""An arrow key stands for a drag of so many heights of the picture at once, and so many a second."""


class Drag(NamedTuple):
    button: str
    kind: str
    """'grab', 'orbit', 'pan', 'zoom', or 'panel', which is ImGui's business."""
    depth: float = 0.0
    """At which a held point moves, m."""


class Controls:
    """Moves the camera and the hand. Other keys are the viewer's."""

    def __init__(self, camera: OrbitCamera) -> None:
        self.drag: Drag | None = None
        self._camera = camera
        self._cursor: Floats = np.zeros(2)

    @property
    def is_moving_camera(self) -> bool:
        return self.drag is not None and self.drag.kind in ("orbit", "pan", "zoom")

    def needs_hand(self, given: Input, layout: Layout) -> bool:
        """Whether it may take hold of something, move it or let it go."""
        if self.drag:
            return self.drag.kind == "grab" or "LMB" in given.pressed
        is_plain = not (given.held & {"Shift", "Control"} or layout.box_at(given.cursor))
        return is_plain and "LMB" in given.pressed

    def handle(self, given: Input, layout: Layout, hand: Hand | None) -> list[str]:
        """Returns the keys that went down. `hand` is None while nothing can be grabbed."""
        pixel = given.cursor - layout.picture[:2]
        self._continue(pixel, (given.cursor - self._cursor) / layout.picture.height, layout, hand)
        self._cursor = given.cursor
        for name, went_down in given.changes:
            if name in BUTTONS and went_down and not self.drag:
                self.drag = self._begun(name, given, layout, hand)
            elif self.drag and name == self.drag.button and not went_down:
                self._end(hand)
        if self.drag and self.drag.button not in given.held:
            self._end(hand)
        pressed = [name for name in given.pressed if name not in BUTTONS]
        if not self.drag:
            self._steer(given)
        return pressed

    def ray(self, layout: Layout) -> tuple[Floats, Floats]:
        """Through the cursor."""
        return self._lens(layout).ray(self._cursor - layout.picture[:2])

    def _lens(self, layout: Layout) -> Lens:
        return Lens(self._camera.view, layout.picture.size)

    def _begun(self, button: str, given: Input, layout: Layout, hand: Hand | None) -> Drag:
        if layout.box_at(given.cursor):
            return Drag(button, "panel")
        if button == "RMB" or "Shift" in given.held:
            return Drag(button, "pan")
        if "Control" in given.held:
            return Drag(button, "zoom")
        if button == "LMB" and hand and (point := hand.grab(*self.ray(layout))) is not None:
            self._camera.stay()  # or it would follow what is dragged, and drag it further
            return Drag(button, "grab", self._lens(layout).depth_of(point))
        return Drag(button, "orbit")

    def _continue(self, pixel: Floats, move: Floats, layout: Layout, hand: Hand | None) -> None:
        if not self.drag or not move.any():
            return
        if self.drag.kind == "grab" and hand and hand.held is not None:
            hand.move(self._lens(layout).point_at(pixel, self.drag.depth))
        elif self.drag.kind == "orbit":
            self._camera.orbit(*move)
        elif self.drag.kind == "pan":
            self._camera.pan(*move)
        elif self.drag.kind == "zoom":
            self._camera.zoom(math.exp(-ZOOM_DRAG * move[1]))

    def _end(self, hand: Hand | None) -> None:
        if self.drag and self.drag.kind == "grab" and hand:
            hand.release()
        self.drag = None

    def _steer(self, given: Input) -> None:
        def push(key: str) -> float:
            held_for = min(given.elapsed, 0.1) * (key in given.held)
            return ARROW_TAP * given.pressed.count(key) or ARROW_RATE * held_for

        if turn := push("Left") - push("Right"):
            self._camera.orbit(turn, 0)
        if zoom := NOTCH * given.notches + ZOOM_DRAG * (push("Up") - push("Down")):
            self._camera.zoom(math.exp(min(max(zoom, -5), 5)))
