"""The volume, centre and inertia of uniform solids."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Floats, Ints, lengths
from taichi_phys.geometry import topology


class Bulk(NamedTuple):
    volume: float
    centre: Floats
    spread: Floats
    """The mean of r·rᵀ about the centre, m²."""
    area: float

    @property
    def inertia(self) -> Floats:
        """About the centre, for each kg, m²."""
        return np.trace(self.spread) * np.eye(3) - self.spread

    def placed(self, position: Floats, rotation: Floats) -> "Bulk":
        centre, spread = position + rotation @ self.centre, rotation @ self.spread @ rotation.T
        return Bulk(self.volume, centre, spread, self.area)


def box(size: Floats) -> Bulk:
    x, y, z = size.tolist()
    return Bulk(x * y * z, np.zeros(3), np.diag(size**2 / 12), 2 * (x * y + y * z + z * x))


def cylinder(radius: float, length: float) -> Bulk:
    spread = np.diag([radius**2 / 4, radius**2 / 4, length**2 / 12])
    return Bulk(np.pi * radius**2 * length, np.zeros(3), spread, 2 * np.pi * radius * (radius + length))


def capsule(radius: float, length: float) -> Bulk:
    """A sphere, if the length is zero. A cap's centre lies 3/8 of the radius beyond its base."""
    caps, middle = 4 / 3 * np.pi * radius**3, cylinder(radius, length)
    of_caps = np.diag(radius**2 / 5 + np.array([0, 0, length**2 / 4 + 3 * length * radius / 8]))
    spread = (caps * of_caps + middle.volume * middle.spread) / (caps + middle.volume)
    return Bulk(caps + middle.volume, np.zeros(3), spread, 2 * np.pi * radius * (2 * radius + length))


def polyhedron(vertices: Floats, triangles: Ints) -> Bulk:
    """A sum over the tetrahedra from one point to each triangle. They must face out."""
    apex = vertices[triangles[:, 0]].mean(axis=0)
    arms = vertices[triangles] - apex
    volumes, sums = np.linalg.det(arms) / 6, arms.sum(axis=1)
    shares = volumes / volumes.sum()
    centre = shares @ sums / 4
    about_apex = (np.einsum("t,tci,tcj->ij", shares, arms, arms) + (shares * sums.T) @ sums) / 20
    area = lengths(topology.area_vectors(vertices, triangles)).sum()
    return Bulk(float(volumes.sum()), apex + centre, about_apex - np.outer(centre, centre), float(area))


def enclosed(vertices: Floats, triangles: Ints) -> Bulk | None:
    """Of a mesh wound in any way; None if it encloses nothing. A shell inside the largest may be a cavity."""
    if len(topology.open_edges(triangles)):
        return None
    triangles = topology.wound_alike(vertices, triangles)
    shell = topology.components(len(vertices), topology.half_edges(triangles))[triangles[:, 0]]
    corners = vertices[triangles]
    volumes = np.bincount(shell, np.linalg.det(corners - corners.mean(axis=(0, 1))))
    largest = np.abs(volumes).argmax()
    if abs(volumes[largest]) < 1e-9 * np.ptp(corners, axis=(0, 1)).max() ** 3:
        return None
    outer = corners[shell == largest]
    is_outside = (corners <= outer.min(axis=(0, 1))) | (corners >= outer.max(axis=(0, 1)))
    leader = np.where(np.bincount(shell, is_outside.any(axis=(1, 2))) > 0, volumes, volumes[largest])
    return polyhedron(vertices, np.where(leader[shell, None] < 0, triangles[:, ::-1], triangles))


def joined(parts: Sequence[Bulk]) -> Bulk:
    volume = sum(part.volume for part in parts)
    centre = np.sum([part.volume * part.centre for part in parts], axis=0) / volume
    spreads = [p.volume * (p.spread + np.outer(p.centre - centre, p.centre - centre)) for p in parts]
    return Bulk(volume, centre, np.sum(spreads, axis=0) / volume, sum(part.area for part in parts))
