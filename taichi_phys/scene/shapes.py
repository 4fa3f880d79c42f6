"""Solid shapes, each centred on its own origin."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from taichi_phys import checks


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
