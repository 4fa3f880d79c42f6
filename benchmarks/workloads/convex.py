"""Convex solids for the rigid workloads: their inertia, and how deeply two overlap."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import nnls
from scipy.spatial import ConvexHull

from benchmarks.crossings import Array

DENSITY = 1000.0


@dataclass(frozen=True, eq=False)
class Convex:
    """All that is within `radius` of the hull of some corners. Its centre of mass is the origin."""

    corners: Array
    radius: float = 0.0

    @cached_property
    def reach(self) -> float:
        return float(np.linalg.norm(self.corners, axis=1).max()) + self.radius

    @cached_property
    def mass(self) -> float:
        return DENSITY * float(_tetrahedra(self.corners)[1].sum())

    @cached_property
    def inertia(self) -> Array:
        """Over a tetrahedron, the mean of r·rᵀ is (Σ p·pᵀ + Σp·Σpᵀ) / 20."""
        corners, volumes = _tetrahedra(self.corners)
        terms = np.concatenate([corners, corners.sum(axis=1, keepdims=True)], axis=1)
        spread = DENSITY * np.einsum("t,tpi,tpj->ij", volumes, terms, terms) / 20
        return np.asarray(np.trace(spread) * np.eye(3) - spread)


class Cube(Convex):
    def __init__(self, side: float) -> None:
        super().__init__(side * np.array(list(itertools.product((-0.5, 0.5), repeat=3))))

    @property
    def side(self) -> float:
        return float(np.ptp(self.corners))


class Pill(Convex):
    """A capsule along Z."""

    def __init__(self, radius: float, length: float) -> None:
        super().__init__(np.outer((-0.5, 0.5), (0, 0, length)), radius)

    @property
    def length(self) -> float:
        return float(np.ptp(self.corners))

    @cached_property
    def mass(self) -> float:
        return DENSITY * math.pi * self.radius**2 * (self.length + 4 / 3 * self.radius)

    @cached_property
    def inertia(self) -> Array:
        r, h = self.radius, self.length
        caps = DENSITY * 4 / 3 * math.pi * r**3
        tube = self.mass - caps
        across = tube * (r**2 / 4 + h**2 / 12) + caps * (2 * r**2 / 5 + h**2 / 4 + 3 * h * r / 8)
        return np.diag([across, across, (tube / 2 + 2 * caps / 5) * r**2])


def stone(corners: int, reach: float) -> Convex:
    """Points spread evenly over a ball, and shaken a little."""
    steps, rng = np.arange(corners), np.random.default_rng(corners)
    heights, angles = 1 - (2 * steps + 1) / corners, steps * math.pi * (3 - math.sqrt(5))
    rings = np.sqrt(1 - heights**2)
    points = np.column_stack([rings * np.cos(angles), rings * np.sin(angles), heights])
    points += rng.uniform(-0.15, 0.15, points.shape)
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    tetrahedra, volumes = _tetrahedra(points)
    points -= volumes @ tetrahedra.sum(axis=1) / 4 / volumes.sum()
    return Convex(points * reach / np.linalg.norm(points, axis=1).max())


def overlap(one: Array, other: Array, radii: float) -> float:
    """The shortest move that parts two solids, given their corners. Zero or less if they are apart.

    They meet where the hull of their corners' differences holds the origin.
    """
    differences = (one[:, None] - other).reshape(-1, 3)
    # Scaled to a sum of one, these weights give the hull's nearest point (Lawson and Hanson, ch. 23).
    weights = nnls(np.vstack([differences.T, np.ones(len(differences))]), np.array([0, 0, 0, 1.0]))[0]
    gap = float(np.linalg.norm(weights @ differences / weights.sum()))
    if gap > 1e-9 or len(differences) == 4:  # two segments give a flat hull
        return radii - gap
    return radii - float(ConvexHull(differences).equations[:, 3].max())


def _tetrahedra(corners: Array) -> tuple[Array, Array]:
    """From the origin to each triangle of the hull: the other three corners, and the volume."""
    triangles = corners[ConvexHull(corners).simplices]
    return triangles, np.abs(np.linalg.det(triangles)) / 6
