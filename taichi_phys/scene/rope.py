"""Ropes and rods."""

from dataclasses import KW_ONLY, dataclass

import numpy as np
from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.arrays import Floats, lengths
from taichi_phys.scene.deformable import Deformable

SHORTEST_LINK = 1e-4
"""Of the mean link. A shorter one has no direction to speak of."""


@dataclass(frozen=True, eq=False)
class Rope(Deformable):
    """A chain of straight links with a round section. It is limp, and does not stretch."""

    points: ArrayLike
    """A polyline, (n, 3), m. These are its vertices, and each has half the mass of its links."""
    _: KW_ONLY
    radius: float = 0.005
    """m."""
    density: float = 1000.0
    """kg/m³."""
    damping: float = 0.002
    """Rayleigh's coefficient, s: a vibration at ω rad/s has the damping ratio damping·ω/2."""
    end_mass: float = 0.0
    """Added to the last point, kg."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_fields(
            self,
            points=_polyline,
            radius=checks.positive,
            density=checks.positive,
            damping=checks.non_negative,
            end_mass=checks.non_negative,
        )
        self._check_vertex_fields()

    @property
    def _vertices(self) -> Floats:
        return np.asarray(self.points)


def _polyline(value: object) -> Floats:
    points = checks.points()(value)
    if len(points) < 2:
        raise checks.Invalid(f"must hold 2 points or more, not {len(points)}. Try numpy.linspace(a, b, 50).")
    links = lengths(np.diff(points, axis=0))
    if len(short := np.flatnonzero(links <= SHORTEST_LINK * links.mean())):
        raise checks.Invalid(
            f"has a link of no length, from index {short[0]} to {short[0] + 1}. Drop one of the two."
        )
    return points
