"""Dots for what can be taken hold of. They are drawn over everything, and are not in saved pictures."""

from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Floats, Pixels, lengths
from taichi_phys.simulation.hand import Hand
from taichi_phys.viewer.camera import Lens


class Dot(NamedTuple):
    color: tuple[int, int, int]
    radius: float
    """In pixels of the window."""


PIN, TARGET, HELD = Dot((255, 255, 255), 3.5), Dot((0, 225, 120), 8), Dot((255, 215, 0), 6)
RIM = Dot((25, 25, 35), 1.5)


def marks_of(hand: Hand) -> list[tuple[Dot, Floats]]:
    held = np.zeros((0, 3)) if hand.held_point is None else hand.held_point[None]
    return [(PIN, hand.pins), (TARGET, hand.goal_points), (HELD, held)]


def mark(picture: Pixels, marks: list[tuple[Dot, Floats]], lens: Lens) -> None:
    """The picture may be coarser than the lens's."""
    scale = len(picture) / lens.size[1]
    for dot, points in marks:
        centres = lens.pixels_of(points) * scale
        centres = centres[((centres >= 0) & (centres < picture.shape[1::-1])).all(axis=1)]
        _stamp(picture, centres, RIM.color, dot.radius * scale)
        _stamp(picture, centres, dot.color, (dot.radius - RIM.radius) * scale)


def _stamp(picture: Pixels, centres: Floats, color: tuple[int, int, int], radius: float) -> None:
    reach = int(radius) + 1
    offsets = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1).T
    covers = np.clip(radius + 0.5 - lengths(offsets.astype(float)), 0, 1)
    offsets, covers = offsets[covers > 0], covers[covers > 0, None]
    pixels = np.unique(centres.astype(int), axis=0)[:, None] + offsets
    x, y = np.moveaxis(pixels.clip(0, np.subtract(picture.shape[1::-1], 1)), -1, 0)
    picture[y, x] = picture[y, x] * (1 - covers) + covers * color
