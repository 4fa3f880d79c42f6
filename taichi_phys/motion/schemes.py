"""The seven integrators, as tables.

Every explicit one takes the state (x, v) to a stage, or to the end of the step h, in the same way:

    x + h·c·v + h²·Σ p[j]·a[j]        v + h·Σ q[j]·a[j]

where a[j] are the accelerations at the stages before it. A scheme is its rows of (c, p, q).
"""

from dataclasses import dataclass

import numpy as np

from taichi_phys.arrays import Floats

MOST_STAGES = 7
DEFAULT_TOLERANCE = 1e-4

BEARABLE_GROWTH = 1.0
"""1/s. Euler's method and RK2 amplify any undamped vibration, so their limit is set at this rate."""


@dataclass(frozen=True, eq=False)
class Scheme:
    rows: Floats
    """(rows, MOST_STAGES, 3): c, p and q for each stage, the end, and any estimate of the error."""
    stages: int
    reuses: bool = False
    """Whether the last stage lies at the end, so that its acceleration serves as the next step's first."""
    is_adaptive: bool = False
    is_implicit: bool = False

    @property
    def has_limit(self) -> bool:
        """Whether too long a step makes it unstable."""
        return not (self.is_adaptive or self.is_implicit)

    def stable_step(self, frequency: float, damping: float, longest: float) -> float:
        """The longest step, up to `longest`, at which a = −frequency²·x − damping·v does not grow."""
        steps = np.geomspace(1e-9, 1, 4000) * longest
        # A row for x, v and the reused acceleration, as multiples of those three at the start.
        x, v, last = np.eye(3)[:, None, :] + np.zeros((len(steps), 1))
        h, rates = steps[:, None], np.zeros((MOST_STAGES, len(steps), 3))
        for stage, (c, p, q) in enumerate(self.rows.transpose(0, 2, 1)):
            at = x + h * c[0] * v + h**2 * np.tensordot(p, rates, 1), v + h * np.tensordot(q, rates, 1)
            if stage < self.stages:
                rates[stage] = (
                    last if self.reuses and not stage else -(frequency**2) * at[0] - damping * at[1]
                )
        growth = np.abs(np.linalg.eigvals(np.stack([*at, rates[self.stages - 1]], axis=1))).max(axis=1)
        grows = np.flatnonzero(growth > 1 + np.minimum(BEARABLE_GROWTH * steps, 0.01) + 1e-7)
        return float(steps[max(grows[0] - 1, 0)]) if len(grows) else longest


def _padded(rows: list[list[float]]) -> Floats:
    return np.array([row + [0.0] * (MOST_STAGES - len(row)) for row in rows], float)


def _nystrom(times: list[float], positions: list[list[float]], velocities: list[list[float]]) -> Floats:
    return np.stack([np.outer(times, np.ones(MOST_STAGES)), _padded(positions), _padded(velocities)], axis=2)


def _butcher(stages: list[list[float]], *ends: list[float]) -> Floats:
    """A Runge–Kutta tableau. The velocities that it would sum are sums of accelerations themselves."""
    q = _padded([*stages, *ends])
    return _nystrom(
        q.sum(axis=1).round(12).tolist(), (q[:, : len(stages)] @ _padded(stages)).tolist(), q.tolist()
    )


_FIFTH_ORDER = [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84]
_DORMAND_PRINCE = _butcher(
    [
        [],
        [1 / 5],
        [3 / 40, 9 / 40],
        [44 / 45, -56 / 15, 32 / 9],
        [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729],
        [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656],
        _FIFTH_ORDER,
    ],
    _FIFTH_ORDER,
    [71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40],
)
_SYMPLECTIC = _nystrom([0, 1], [[], [1]], [[], [1]])

SCHEMES = {
    "euler": Scheme(_butcher([[]], [1]), 1),
    "symplectic_euler": Scheme(_SYMPLECTIC, 1),
    "verlet": Scheme(_nystrom([0, 1, 1], [[], [1 / 2], [1 / 2]], [[], [1], [1 / 2, 1 / 2]]), 2, reuses=True),
    "rk2": Scheme(_butcher([[], [1 / 2]], [0, 1]), 2),
    "rk4": Scheme(_butcher([[], [1 / 2], [0, 1 / 2], [0, 0, 1]], [1 / 6, 1 / 3, 1 / 3, 1 / 6]), 4),
    "rk45": Scheme(_DORMAND_PRINCE, 7, reuses=True, is_adaptive=True),
    # The same step as symplectic Euler's, with the acceleration that is found at its end.
    "implicit_euler": Scheme(_SYMPLECTIC, 1, is_implicit=True),
}

KICK = Scheme(_nystrom([0, 0], [[], []], [[], [1]]), 1)
"""Symplectic Euler's change of velocity alone, for a solver that moves its points itself."""
