"""A light rope with a heavy end, let go from level."""

from dataclasses import dataclass

import numpy as np

from benchmarks.crossings import Array
from benchmarks.workloads.common import Reading


@dataclass(frozen=True)
class Rope:
    """A metre of 50 links that do not stretch, pinned at one end. The other weighs as much as 100."""

    points: int = 51
    frames = 120
    radius, link_mass, last_mass = 0.004, 0.01, 1.0
    pins = (0,)

    @property
    def vertices(self) -> Array:
        return np.linspace((0.0, 0, 0), (1, 0, 0), self.points)

    @property
    def links(self) -> Array:
        return np.arange(self.points - 1)[:, None] + (0, 1)

    @property
    def masses(self) -> Array:
        return np.r_[np.full(self.points - 1, self.link_mass), self.last_mass]

    def judge(self, history: Array) -> list[Reading]:
        """An engine that buys its stiffness with damping does not swing back up."""
        lengths, end = np.linalg.norm(np.diff(history, axis=1), axis=2).sum(axis=1), history[:, -1]
        return [
            Reading("most stretch, %", 100 * (lengths.max() - 1), -np.inf, 0.02),
            Reading("far swing, m", 1 + end[end[:, 0] < -0.3, 2].max(initial=-1), 0.97, 1.05),
        ]
