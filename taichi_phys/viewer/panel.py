"""The boxes of text and sliders, in GGUI's ImGui."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from taichi_phys.viewer.knobs import Knob, parameter_knob
from taichi_phys.viewer.layout import SCROLLBAR, TITLE, Box, Layout
from taichi_phys.viewer.playback import Playback
from taichi_phys.viewer.readings import Readings
from taichi_phys.viewer.source import Source
from taichi_phys.viewer.window import Input, Window

HEADING, FAINT = (0.55, 0.75, 1.0), (0.7, 0.7, 0.7)
COLORS = {"error": (1.0, 0.45, 0.4), "warning": (1.0, 0.82, 0.3), "news": (0.6, 0.95, 0.6)}
LONGEST_LABEL = 10
"""Characters that fit beside a slider."""

Lines: TypeAlias = Sequence[tuple[str, str]]
"""Each comes with its kind of notice, or with none."""


class Panel:
    def __init__(self, window: Window) -> None:
        self.tuned: dict[str, Any] = {}
        self.parameters: dict[str, Any] = {}
        """With `tuned`: the values that sliders were moved to, and that are not yet applied."""
        self._window, self._gui = window, window.gui
        self._placing = 0
        self._pressed: tuple[Input, Box] | None = None
        self._has_slid = False

    def keep_in_place(self, given: Input, layout: Layout) -> None:
        """ImGui lets the user move, size and fold a box, and GGUI tells nothing of it. So a box that may
        have changed is put back, by making it anew: only then is it known which clicks are on it."""
        if "LMB" in given.pressed and (box := layout.box_at(given.cursor)):
            self._pressed, self._has_slid = (given, box), False
        if self._pressed and "LMB" not in given.held:
            (start, box), self._pressed = self._pressed, None
            scrollbar = Box(box.left + box.width - SCROLLBAR, box.top, SCROLLBAR - 4, box.height - SCROLLBAR)
            was_dragged = (start.cursor != given.cursor).any() and not scrollbar.holds(start.cursor)
            if start.cursor[1] < box.top + TITLE or (was_dragged and not self._has_slid):
                self._placing += 1

    def side(
        self, layout: Layout, status: Lines, source: Source, playback: Playback | None, draw_seconds: float
    ) -> None:
        with self._box(layout, "side", source.name):
            self._lines(status)
            if playback:
                self._gui.text("Live", HEADING)
                self._knobs(playback.tuning.knobs(), self.tuned)
            if knobs := [parameter_knob(*each) for each in source.parameters.items()]:
                self._gui.text("Scene (starts it again)", HEADING)
                self._knobs(knobs, self.parameters, "scene")
            if playback:
                self._readings(playback.readings, draw_seconds)

    def keys(self, layout: Layout, title: str) -> None:
        with self._box(layout, "keys", title):
            self._lines([("", line) for line in layout.legend])

    def notices(self, layout: Layout, title: str) -> None:
        with self._box(layout, "notices", title):
            self._lines(layout.notices)

    @contextlib.contextmanager
    def _box(self, layout: Layout, name: str, title: str) -> Iterator[None]:
        """ImGui knows a box by what follows ### in its title, and places it only once."""
        box = layout.boxes[name]
        shares = np.divide(box, self._window.first_size * 2)
        with self._gui.sub_window(f"{_plain(title)}###{name}{tuple(box)}{self._placing}", *shares):
            yield

    def _lines(self, lines: Lines) -> None:
        for kind, text in lines:
            self._gui.text(_plain(text), COLORS.get(kind))

    def _readings(self, readings: Readings, draw_seconds: float) -> None:
        self._gui.text("Measures", HEADING)
        for name, value in readings.measures.items():
            self._row(name, value)
        self._row("picture", f"{1000 * draw_seconds:.1f} ms")
        self._row("step", f"{1000 * readings.step_seconds:.1f} ms")
        for stage, milliseconds in readings.stages.items():
            self._row(f"  {stage}", f"{milliseconds:.2f} ms", FAINT)

    def _row(self, name: str, value: str, color: tuple[float, ...] | None = None) -> None:
        self._gui.text(f"{name:<22}{value:>14}", color)

    def _knobs(self, knobs: list[Knob], moved: dict[str, Any], group: str = "") -> None:
        for knob in knobs:
            shown = moved.get(knob.name, knob.value)
            if (value := self._knob(knob, shown, group)) is not shown:
                moved[knob.name], self._has_slid = value, True

    def _knob(self, knob: Knob, value: Any, group: str) -> Any:
        """Returns `value` itself unless the user changes it."""
        label, gui = _plain(knob.name), self._gui
        if isinstance(value, bool):
            return gui.checkbox(f"{label}##{group}", value)
        if knob.choices:
            index, last = knob.choices.index(value), len(knob.choices) - 1
            slid = gui.slider_int(f"{value}###{group}{knob.name}", index, 0, last)
            return value if slid == index else knob.choices[min(max(slid, 0), last)]
        if not knob.span:
            shown = value.name if isinstance(value, Path) else repr(value)
            gui.text(_plain(f"{knob.name} = {shown}"), FAINT)
            return value
        # A slider shows three decimals, and rounds to them.
        largest = max(map(abs, knob.span))
        is_plain = isinstance(value, int) or 0.1 <= largest < 1e4
        scale = 1 if is_plain else 1000.0 ** -math.floor(math.log10(largest) / 3)
        label += f" x{1 / scale:g}" if scale != 1 else ""
        if len(label) > LONGEST_LABEL:
            gui.text(label)
        label = f"{label * (len(label) <= LONGEST_LABEL)}##{group}{knob.name}"
        if isinstance(value, int):
            return value if (slid := gui.slider_int(label, value, *knob.span)) == value else slid
        slid = gui.slider_float(label, value * scale, *np.multiply(knob.span, scale))
        return value if slid == np.float32(value * scale) else float(f"{slid / scale:.6g}")


def _plain(text: str) -> str:
    """ImGui's font has only Latin-1."""
    return text.replace("−", "-").replace("–", "-").encode("latin-1", "replace").decode("latin-1")
