"""Where the picture and the panel's boxes lie in the window, in pixels from its top left corner."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from taichi_phys.arrays import Floats
from taichi_phys.viewer.notices import Notice

CHARACTER, LINE, TITLE, PADDING, SCROLLBAR = 7, 17, 19, 8, 14
"""ImGui's own measures."""

SIDE_WIDTH, SMALLEST_PICTURE = 288, 32

OVERLAY_KEYS = {"t": "strain", "w": "wireframe", "c": "contacts", "b": "boxes", "j": "frames"}
LEGEND = (
    "Drag: grab or orbit",
    "Right-drag: pan",
    "Wheel, Ctrl-drag: zoom",
    "Arrows: orbit, zoom",
    "F frame",
    "P pin",
    "Space pause",
    "N step",
    "S slow",
    "R reset",
    *(f"{key.upper()} {name}" for key, name in OVERLAY_KEYS.items()),
    "I screenshot",
    "V video",
    "K checkpoint",
    "H hide panel",
    "Esc quit",
)


class Box(NamedTuple):
    left: int
    top: int
    width: int
    height: int

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    def holds(self, cursor: Floats, margin: int = 0) -> bool:
        x, y = cursor - (self.left, self.top)
        return bool(-margin <= x < self.width + margin and -margin <= y < self.height + margin)


class Layout(NamedTuple):
    window: tuple[int, int]
    picture: Box
    boxes: dict[str, Box]
    """Those of 'side', 'keys' and 'notices' that are shown."""
    legend: list[str]
    notices: list[Notice]
    """One for each line."""

    @property
    def aspect(self) -> float:
        return self.picture.width / self.picture.height

    def box_at(self, cursor: Floats) -> Box | None:
        """With the margin in which ImGui takes a drag for a change of size."""
        return next((box for box in self.boxes.values() if box.holds(cursor, margin=4)), None)


def laid_out(window: tuple[int, int], has_panel: bool, notices: Sequence[Notice]) -> Layout:
    """The picture is beside the panel, so that none of it is hidden. Notices lie over its top."""
    left = SIDE_WIDTH if has_panel else 0
    width = max(window[0] - left, SMALLEST_PICTURE)
    columns = max((width - 2 * PADDING) // CHARACTER, 20)
    legend = _flowed(LEGEND, columns) if has_panel else []
    height = max(window[1] - has_panel * _height_of(len(legend)), SMALLEST_PICTURE)
    lines = [Notice(kind, line) for kind, text in notices for line in textwrap.wrap(text, columns)]
    boxes: dict[str, Box] = {}
    if has_panel:
        boxes |= {"side": Box(0, 0, left, window[1]), "keys": Box(left, height, width, window[1] - height)}
    if lines:
        boxes["notices"] = Box(left, 0, width, min(_height_of(len(lines)), height))
    return Layout(window, Box(left, 0, width, height), boxes, legend, lines)


def _height_of(lines: int) -> int:
    return TITLE + 2 * PADDING + LINE * lines


def _flowed(items: Sequence[str], columns: int) -> list[str]:
    lines = [items[0]]
    for item in items[1:]:
        if len(longer := f"{lines[-1]} | {item}") <= columns:
            lines[-1] = longer
        else:
            lines.append(item)
    return lines
