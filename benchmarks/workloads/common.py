"""What the workloads share."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from benchmarks.crossings import Array

GRAVITY = 9.81
FRAME = 1 / 60

WALL = 0.2
"""The thickness of a tank's walls, m."""


class Reading(NamedTuple):
    """One measure of quality, and the range in which it must lie."""

    name: str
    value: float
    low: float
    high: float

    @property
    def passes(self) -> bool:
        return self.low <= self.value <= self.high


class Slab(NamedTuple):
    """A static box, aligned with the axes."""

    centre: Array
    size: Array


def tank(low: ArrayLike, high: ArrayLike, *, lid: bool = False) -> list[Slab]:
    """The walls round the space between two corners. They overlap where they meet; the floor is left out."""
    inside, middle = np.subtract(high, low), np.add(high, low) / 2
    outside = inside + 2 * WALL * np.array([1, 1, 0])
    x, y, z = np.eye(3)
    return [
        Slab(middle + outward * (inside + WALL) / 2, np.where(outward, WALL, outside))
        for outward in [x, -x, y, -y] + [z] * lid
    ]
