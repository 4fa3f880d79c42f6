"""Solid shapes, each centred on its own origin."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.arrays import Flags, Floats
from taichi_phys.geometry.mesh import Mesh


class Shape:
    """The form of a rigid body."""


@dataclass(frozen=True, eq=False)
class Sphere(Shape):
    radius: float
    """m."""

    def __post_init__(self) -> None:
        checks.check_fields(self, radius=checks.positive)


@dataclass(frozen=True, eq=False)
class Box(Shape):
    size: ArrayLike
    """The full extent along X, Y and Z, m."""

    def __post_init__(self) -> None:
        checks.check_fields(self, size=checks.several(3, checks.positive))


@dataclass(frozen=True, eq=False)
class Capsule(Shape):
    radius: float
    """m."""
    length: float
    """Along Z, without the caps, m."""

    def __post_init__(self) -> None:
        checks.check_fields(self, radius=checks.positive, length=checks.non_negative)


@dataclass(frozen=True, eq=False)
class Cylinder(Shape):
    radius: float
    """m."""
    length: float
    """Along Z, m."""

    def __post_init__(self) -> None:
        checks.check_fields(self, radius=checks.positive, length=checks.positive)


def extent_of(shape: Shape) -> Floats:
    """The sides of the box round it."""
    match shape:
        case Box(size):
            return np.asarray(size, float)
        case Sphere(radius):
            return np.full(3, 2 * radius)
        case Capsule(radius, length):
            return np.array([0, 0, length]) + 2 * radius
        case Cylinder(radius, length):
            return np.array([2 * radius, 2 * radius, length])
    raise TypeError(shape)


def contains(shape: Shape | Mesh, points: Floats) -> Flags:
    """In the shape's axes. A mesh is a surface, and has no inside."""
    radial, axial = np.hypot(points[:, 0], points[:, 1]), np.abs(points[:, 2])
    match shape:
        case Box(size):
            return np.asarray((np.abs(points) <= np.asarray(size, float) / 2).all(axis=1))
        case Sphere(radius):
            return np.hypot(radial, axial) <= radius
        case Capsule(radius, length):
            return np.hypot(radial, (axial - length / 2).clip(0)) <= radius
        case Cylinder(radius, length):
            return (radial <= radius) & (axial <= length / 2)
    return np.zeros(len(points), bool)
