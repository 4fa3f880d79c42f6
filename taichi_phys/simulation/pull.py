"""How hard a hand pulls: critically damped, and no harder than some times the weight that it holds."""

import numpy as np

from taichi_phys.arrays import Flags, Floats, lengths, unit

TICK = 1 / 60
"""s, or a frame if that is longer. A hand is no quicker for short frames."""

RATE = 0.4
"""The spring's frequency, in radians a tick."""

LEARNING = 0.25
"""The share of an unforeseen acceleration that the next tick's pull makes up for."""

WEIGHTS, CROSSING = 4.0, 15.0
"""Beyond bearing its load, it can pull with so many weights; or cross the view in about so many ticks."""

BRAKING = 0.3
"""The share of that which it counts on to stop with: what hangs from it has inertia too."""


class Pull:
    """On some points, each of which is at least half of the mass that moves with it."""

    def __init__(self, count: int, dt: float, gravity: Floats, view_size: float) -> None:
        self.tick, self._dt, self._view_size = max(dt, TICK), dt, view_size
        self.bearing = np.tile(-gravity, (count, 1))
        """The acceleration that it has learnt is needed to keep each point still."""
        self._expected: Floats | None = None

    def strength(self, gravity: float) -> float:
        """The greatest acceleration, m/s²."""
        return self._agility(gravity) + 2 * gravity

    def accelerations(self, ways: Floats, velocities: Floats, gravity: float) -> Floats:
        """For the coming frame. `ways` lead from the points to where they should be."""
        if self._expected is not None:
            self.bearing = self.bearing + LEARNING * (self._expected - velocities) / self.tick
        rate, agility, distances = RATE / self.tick, self._agility(gravity), lengths(ways)
        stoppable = np.sqrt(2 * BRAKING * agility * np.minimum(distances, self._view_size))
        speeds = np.minimum(distances * rate / 2, stoppable)
        wanted = 2 * rate * (speeds[:, None] * unit(ways) - velocities) + self.bearing
        pulls = unit(wanted) * np.minimum(lengths(wanted), self.strength(gravity))[:, None]
        self._expected = velocities + self._dt * (pulls - self.bearing)
        return pulls

    def kicks(self, ways: Floats, velocities: Floats, gravity: float) -> Floats:
        """As changes of velocity at the frame's start. The load takes its share back as the frame goes on."""
        return self._dt * self.accelerations(ways + self._lead, velocities, gravity)

    def keep(self, rows: Flags) -> None:
        """The other points are gone."""
        self.bearing, self._expected = self.bearing[rows], None

    @property
    def _lead(self) -> Floats:
        """What a kicked point would settle past its place by, since it falls at the end of each frame."""
        return -self.bearing * self._dt * self.tick / RATE

    def _agility(self, gravity: float) -> float:
        return max(WEIGHTS * gravity, self._view_size / (CROSSING * self.tick) ** 2)
