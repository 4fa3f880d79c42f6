"""Grains settling in a box."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from benchmarks.crossings import Array
from benchmarks.workloads.common import Reading, Slab, tank


@dataclass(frozen=True)
class Granular:
    """A loose, jittered lattice of equal spheres that falls in on itself, in an open box 1 m high."""

    count: int = 20_000
    floor: float = 0.36
    """The area of the box's square floor, m²."""
    frames = 60
    radius, density, friction = 0.01, 1000.0, 0.5
    pitch, jitter = 0.022, 9e-4

    @property
    def mass(self) -> float:
        return self.density * 4 / 3 * math.pi * self.radius**3

    @property
    def half_width(self) -> float:
        return math.sqrt(self.floor) / 2

    @property
    def walls(self) -> list[Slab]:
        return tank((-self.half_width, -self.half_width, 0), (self.half_width, self.half_width, 1))

    @cached_property
    def positions(self) -> Array:
        """Square layers, with 26 grains a side for each 0.6 m of wall. The top one may be part full."""
        side = round(26 * self.half_width / 0.3)
        layer, within = np.divmod(np.arange(self.count), side**2)
        row, column = np.divmod(within, side)
        sites = self.pitch * np.column_stack([column - (side - 1) / 2, row - (side - 1) / 2, layer + 1])
        return sites + np.random.default_rng(0).uniform(-self.jitter, self.jitter, sites.shape)

    def judge(self, history: Array) -> list[Reading]:
        """A grain's overlap is that with its nearest neighbour."""
        last = history[-1]
        overlaps = np.maximum(2 - KDTree(last).query(last, [2])[0] / self.radius, 0)
        outside = (np.abs(last[:, :2]).max(axis=1) > self.half_width) | (last[:, 2] < 0)
        return [
            Reading("worst overlap, radii", overlaps.max(), 0, 0.25),
            Reading("mean overlap, radii", overlaps.mean(), 0, 0.05),
            Reading("escaped", outside.sum(), 0, 0),
        ]
