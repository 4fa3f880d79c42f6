"""A column of water collapsing in a tank, and the experiment that it is held to."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from benchmarks.crossings import Array
from benchmarks.workloads.common import FRAME, GRAVITY, Reading, Slab, tank

MARTIN_MOYCE = (
    (0.832, 1.217),
    (1.219, 1.474),
    (1.997, 2.292),
    (2.547, 2.995),
    (3.345, 4.134),
    (4.034, 4.944),
    (4.418, 5.881),
    (5.091, 6.980),
)
"""The surge front of a column a wide and 2a high, as (t √(2g/a), x/a), with x from the wall behind it.

J. C. Martin and W. J. Moyce 1952, "An experimental study of the collapse of liquid columns on a rigid
horizontal plane", Phil. Trans. R. Soc. A 244, 312–324, doi:10.1098/rsta.1952.0007. These are the first
points of figure 3 for n² = 2 and a = 2.25 in, as digitised in PySPH's db_exp_data.py.
"""

FRONT_TOLERANCE = 0.2

SUPPORT = 2.5
"""The reach of the density estimate, in spacings. A shorter one reads disorder as compression."""


@dataclass(frozen=True)
class DamBreak:
    """A column twice as high as it is wide, let go at one end of a closed tank with slippery walls."""

    across: int = 25
    """Particles along the column's width, which is the way that it runs."""
    deep: int = 24
    """Particles from one side wall to the other."""
    frames = 60
    spacing, density, viscosity, friction = 0.02, 1000.0, 0.001, 0.0

    @property
    def width(self) -> float:
        return self.across * self.spacing

    @property
    def inside(self) -> Array:
        """The tank reaches from the origin to here."""
        return np.array([5 * self.width, self.deep * self.spacing, 3 * self.width])

    @property
    def walls(self) -> list[Slab]:
        return tank((0, 0, 0), self.inside, lid=True)

    @cached_property
    def positions(self) -> Array:
        return self.spacing * (np.indices((self.across, self.deep, 2 * self.across)).reshape(3, -1).T + 0.5)

    def judge(self, history: Array) -> list[Reading]:
        """Walls may be soft, so a particle has escaped only when it is a spacing past one."""
        outside = np.maximum(-history, history - self.inside).max(axis=2) > self.spacing
        error, limit = max(self.front_errors(history), key=abs), 100 * FRONT_TOLERANCE
        return [
            Reading("most escaped", outside.sum(axis=1).max(), 0, 0),
            Reading("compression, %", 100 * compression(history[-1], self.spacing), 0, 2),
            Reading("worst lead of the front, %", 100 * error, -limit, limit),
        ]

    def front_errors(self, history: Array) -> Array:
        """The front's lead over each measured one, as a share of it, until the far wall could hide a miss.

        The front is the edge of the foremost row's worth of particles, so that spray does not count.
        """
        fronts = np.sort(history[..., 0], axis=1)[:, -self.deep] + self.spacing / 2
        times = FRAME * np.arange(1, len(history) + 1) * math.sqrt(2 * GRAVITY / self.width)
        when, measured = np.transpose(MARTIN_MOYCE)
        errors = np.interp(when, times, fronts) / (measured * self.width) - 1
        return errors[(1 + FRONT_TOLERANCE) * measured * self.width < self.inside[0]]


def compression(positions: Array, spacing: float) -> float:
    """The mean share by which the density at a particle exceeds one particle to a cube of side `spacing`.

    The kernel is (1 − r²/h²)³, whose integral is 64πh³/315. A shortfall, as at a surface, counts as zero,
    so that shallow water reads low.
    """
    scaled = positions / (SUPPORT * spacing)
    pairs = KDTree(scaled).query_pairs(1, output_type="ndarray")
    weights = (1 - np.square(scaled[pairs[:, 0]] - scaled[pairs[:, 1]]).sum(axis=1)) ** 3
    sums = 1 + np.bincount(pairs.ravel(), np.repeat(weights, 2), len(positions))
    return float(np.maximum(sums * 315 / (64 * math.pi * SUPPORT**3) - 1, 0).mean())
