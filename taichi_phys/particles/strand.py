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

CANTILEVER = 3.516
"""Its slowest vibration, in rad/s, over √(EI/μL⁴)."""

LEAST_DAMPING, LEAST_DAMPING_RATIO = 1e-4, 0.002
"""In seconds, and for that vibration. No substeps are spent on getting below either."""


class Strand(PointSet):
    def __init__(self, rope: Rope) -> None:
        self.rope, points = rope, rope._vertices
        at_ease = rope.rest_points if isinstance(rope.rest_points, np.ndarray) else points
        self.lengths = lengths(np.diff(at_ease, axis=0))
        """Of the links, at rest."""
        self.shares = halved(self.lengths)
        """The length that each point stands for."""
        self.linear_density = rope.density * math.pi * rope.radius**2
        masses = self.linear_density * self.shares
        masses[-1] += rope.end_mass
        straight: Floats = np.r_[0, np.cumsum(self.lengths)][:, None] * (1.0, 0.0, 0.0)
        self.at_ease = straight if isinstance(rope.rest_points, str) else at_ease
        """A rod's shape at rest."""
        links = np.arange(len(self.lengths))[:, None] + (0, 1, 1)
        spreads = np.maximum(np.r_[0, self.lengths], np.r_[self.lengths, 0]) / 2
        super().__init__(rope, points, masses, Skin(straight, links, spreads, rope.radius, rope.radius))

    def bearing_rate(self, burden: Burden) -> float:
        """In a substep h, a tension T moves a point of mass m by about T·h²/m where the rope bends."""
        tension = max(burden.gravity, STANDARD_GRAVITY) * (self.masses.sum() + burden.mass)
        mass = self.linear_density * float(np.median(self.lengths))
        return math.sqrt(tension / (mass * SINKING * self.rope.radius))

    def least_rate(self, burden: Burden) -> float:
        rope, rate = self.rope, self.bearing_rate(burden)
        if rate > MOST_RATE:
            warn(
                f"{checks.label(rope)} needs {rate:,.0f} substeps a second to bear its load round a corner, "
                f"and asks for {MOST_RATE:,.0f}. It may sink into what it touches. "
                "Make it thicker or denser, give it fewer points, or set Solver(substeps=...)."
            )
        return max(min(rate, MOST_RATE), self._ringing_rate())

    def _ringing_rate(self) -> float:
        """A substep damps as `damping` of its own length would. A rod that asks for less gets short ones."""
        rope = self.rope
        wave_speed = math.sqrt((rope.youngs_modulus or 0) / rope.density)
        slowest = CANTILEVER * wave_speed * rope.radius / 2 / float(self.lengths.sum()) ** 2
        return min(slowest / (2 * LEAST_DAMPING_RATIO), 1 / max(rope.damping, LEAST_DAMPING))


def halved(of_links: Floats) -> Floats:
    """Give each point half of what each of its links has."""
    shares: Floats = (np.r_[0, of_links] + np.r_[of_links, 0]) / 2
    return shares
