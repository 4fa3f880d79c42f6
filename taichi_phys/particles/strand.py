"""One rope, turned into points and links. NumPy only."""

import math

import numpy as np

from taichi_phys import checks
from taichi_phys.arrays import Floats, lengths
from taichi_phys.errors import warn
from taichi_phys.particles.pacing import MOST_RATE, STANDARD_GRAVITY
from taichi_phys.particles.point_set import Burden, PointSet, Skin
from taichi_phys.scene.rope import Rope

SINKING = 0.1
"""Of its radius: how far its load may pull a rope into what it is bent round, before contacts push back."""


class Strand(PointSet):
    def __init__(self, rope: Rope) -> None:
        self.rope, points = rope, rope._vertices
        self.lengths = lengths(np.diff(points, axis=0))
        """Of the links."""
        self.shares = halved(self.lengths)
        """The length that each point stands for."""
        masses = rope.density * math.pi * rope.radius**2 * self.shares
        masses[-1] += rope.end_mass
        straight = np.outer(np.r_[0, np.cumsum(self.lengths)], (1, 0, 0))
        links = np.arange(len(self.lengths))[:, None] + (0, 1, 1)
        spreads = np.maximum(np.r_[0, self.lengths], np.r_[self.lengths, 0]) / 2
        super().__init__(rope, points, masses, Skin(straight, links, spreads, rope.radius, rope.radius))

    def least_rate(self, burden: Burden) -> float:
        """In a substep h, a tension T moves a point of mass m by about T·h²/m where the rope bends."""
        rope = self.rope
        tension = max(burden.gravity, STANDARD_GRAVITY) * (self.masses.sum() + burden.mass)
        mass = rope.density * math.pi * rope.radius**2 * float(np.median(self.lengths))
        rate = math.sqrt(tension / (mass * SINKING * rope.radius))
        if rate > MOST_RATE:
            warn(
                f"{checks.label(rope)} needs {rate:,.0f} substeps a second to bear its load round a corner, "
                f"and asks for {MOST_RATE:,.0f}. It may sink into what it touches. "
                "Make it thicker or denser, or give it fewer points."
            )
        return min(rate, MOST_RATE)


def halved(of_links: Floats) -> Floats:
    """Give each point half of what each of its links has."""
    shares: Floats = (np.r_[0, of_links] + np.r_[of_links, 0]) / 2
    return shares
