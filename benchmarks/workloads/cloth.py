"""A sheet hanging from two corners, one draped over a ball, and a skirt on that ball."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import Delaunay

from benchmarks.crossings import Array, count_crossings
from benchmarks.workloads.common import Reading


@dataclass(frozen=True)
class ClothHang:
    """A square metre of cloth with no bending stiffness, held level by two corners and let go."""

    points: int = 64
    frames = 120
    density, stiffness, thickness, friction = 0.2, 1e4, 0.004, 0.5
    height = 0.0

    @cached_property
    def vertices(self) -> Array:
        flat = np.indices((self.points, self.points)).reshape(2, -1).T / (self.points - 1) - 0.5
        return np.column_stack([flat, np.full(len(flat), self.height)])

    @cached_property
    def faces(self) -> Array:
        """The cells' diagonals alternate."""
        side = self.points
        i, j = np.indices((side - 1, side - 1)).reshape(2, -1, 1)
        cells = i * side + j + (0, side, side + 1, 1)
        return np.where((i + j) % 2, cells[:, [0, 1, 2, 0, 2, 3]], cells[:, [0, 1, 3, 1, 2, 3]]).reshape(
            -1, 3
        )

    @property
    def masses(self) -> Array:
        a, b, c = self.vertices[self.faces.T]
        areas = np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2
        return np.bincount(self.faces.ravel(), areas.repeat(3)) * self.density / 3

    @property
    def pins(self) -> list[int]:
        return [0, self.points - 1]

    def judge(self, history: Array) -> list[Reading]:
        strains, fall = self._strains(history[-1]), self.height - history[19, :, 2].min()
        return [
            Reading("mean strain, %", 100 * strains.mean(), 0, 0.2),
            Reading("worst strain, %", 100 * strains.max(), 0, 3),
            Reading("fall at frame 20, m", fall, 0.98 * 0.545, 1.02 * 0.545),
        ]

    def _strains(self, positions: Array) -> Array:
        pairs = np.column_stack([self.faces.ravel(), np.roll(self.faces, 1, axis=1).ravel()])
        start, end = np.unique(np.sort(pairs), axis=0).T
        now, rest = (np.linalg.norm(at[start] - at[end], axis=1) for at in (positions, self.vertices))
        return np.abs(now / rest - 1)


@dataclass(frozen=True)
class ClothDrape(ClothHang):
    """The same sheet, free and colliding with itself, dropped over a ball above the ground."""

    height, centre, radius = 0.6, (0.0, 0.0, 0.3), 0.25

    @property
    def pins(self) -> list[int]:
        return []

    def judge(self, history: Array) -> list[Reading]:
        depth = max(
            self.radius - np.linalg.norm(history - self.centre, axis=2).min(), -history[..., 2].min(), 0
        )
        crossings = max(count_crossings([(positions, self.faces)]) for positions in history)
        return [
            Reading("most crossings", crossings, 0, 0),
            Reading("penetration, mm", 1e3 * depth, 0, 0.5),
            Reading("mean strain, %", 100 * self._strains(history[-1]).mean(), 0, 0.5),
        ]


@dataclass(frozen=True)
class Skirt(ClothDrape):
    """A flared skirt, whose waist catches on the ball. Its mesh has no pattern and no order."""

    waist, hem, slope = 0.12, 0.55, 0.6
    """Radii, m, and its fall for each metre between them."""
    rings, height = 33, 0.66

    @cached_property
    def vertices(self) -> Array:
        """On shaken rings, with edges three times as long at the hem as at the waist."""
        random, rings = np.random.default_rng(0), []
        radii = np.linspace(self.waist**0.28, self.hem**0.28, self.rings) ** (1 / 0.28)
        for radius, spacing in zip(radii, np.gradient(radii), strict=True):
            count = round(2 * np.pi * radius / spacing)
            shakes = random.uniform(-0.27, 0.27, (2, count)) * (radii[0] < radius < radii[-1])
            angles = 2 * np.pi * (np.arange(count) + random.uniform() + shakes[0]) / count
            rings.append((radius + spacing * shakes[1]) * np.exp(1j * angles))
        flat = random.permutation(np.concatenate(rings))
        return np.column_stack([flat.real, flat.imag, self.height - self.slope * (abs(flat) - self.waist)])

    @cached_property
    def faces(self) -> Array:
        faces = Delaunay(self.vertices[:, :2]).simplices
        return faces[self.vertices[faces, 2].min(axis=1) < self.height - 1e-6]  # none across the waist
