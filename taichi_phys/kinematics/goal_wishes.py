"""What is asked of each entry of q: its bounds, its start, and where its spare freedom goes."""

import math

import numpy as np

from taichi_phys.arrays import Flags, Floats
from taichi_phys.kinematics.goal_work import WISH
from taichi_phys.kinematics.speeds import sliding, top_speeds
from taichi_phys.kinematics.units import UNLIMITED, periodic, windings
from taichi_phys.scene.skeleton import Skeleton

DRIFT_RATE = 2.0
"""At which spare freedom closes on the rest posture while following, 1/s."""

MARGIN, MARGIN_STIFFNESS = 0.1, 4.0
"""The share of a joint's range that is near each limit, and its push, where the rest posture's pull is 1."""

LONGEST_STEP, NUDGE, LEAN = 0.6, 2e-3, 0.1
"""rad."""

STRAIGHT, TRACE = 1e-5, 1e-12
"""A hinge that is pulled this near zero is left a trace short of it, so that q tells how it was bent."""


class Wishes:
    def __init__(self, skeleton: Skeleton, reach: float) -> None:
        tree, columns = skeleton._tree, np.arange(len(skeleton.limits))
        self._turns = turns = ~sliding(skeleton)
        self._low, self._high = skeleton.limits.clip(-UNLIMITED, UNLIMITED).T
        self._speeds, ranges = top_speeds(skeleton), np.ptp(skeleton.limits, axis=1)
        margins = np.where(np.isfinite(ranges), MARGIN * ranges, 0)
        self._inner = self._low + margins, self._high - margins
        self._spans = np.where(turns, ranges.clip(0, math.tau), np.where(ranges < np.inf, ranges, 2 * reach))
        self._strides = np.where(turns, LONGEST_STEP, UNLIMITED)
        self._nudges = NUDGE * (1 + columns * 0.618 % 1) * turns  # unequal, to break every symmetry
        self._is_endless = periodic(tree, len(columns)) & np.isinf(skeleton.limits).all(axis=1)

    def bounds(
        self, q: Floats, rest: Floats | None, is_idle: Flags, dt: float | None
    ) -> tuple[Floats, Floats]:
        """An idle joint has no choice: it heads for the rest posture."""
        low, high = self._low, self._high
        if dt is not None:
            low, high = np.maximum(q - dt * self._speeds, low), np.minimum(q + dt * self._speeds, high)
        fixed = _between(q if rest is None else rest, low, high)
        return np.where(is_idle, fixed, low), np.where(is_idle, fixed, high)

    def table(
        self,
        q: Floats,
        rest: Floats | None,
        bounds: tuple[Floats, Floats],
        is_driven: Flags,
        dt: float | None,
    ) -> Floats:
        """(problems, columns, WISH, 4), as in goal_work.py."""
        (low, high), (inner_low, inner_high) = bounds, self._inner
        share, wanted = 1.0 if dt is None else -math.expm1(-DRIFT_RATE * dt), q if rest is None else rest
        # A limb that comes back from full stretch bends to the side that its drift starts on.
        lean = _between(wanted, inner_low, inner_high) - q
        is_torn = np.abs(lean) < NUDGE
        habit = np.copysign(LEAN, q) * (is_torn & (np.abs(q) == TRACE))
        aim, lead = q + share * (wanted - q) + habit, q + share * lean + habit
        nudges = np.copysign(self._nudges, np.where(is_torn, q, lean))
        if rest is not None:
            inner_low, inner_high = np.minimum(inner_low, rest), np.maximum(inner_high, rest)
        least = _between(q - self._spans / 2, low, np.maximum(high - self._spans, low))
        turns = windings(q, self._is_endless)
        box = low - turns, high - turns, _between(q, low, high) - turns, aim - turns
        band = inner_low, inner_high, share * MARGIN_STIFFNESS * is_driven, _between(lead, low, high) - turns
        span = least - turns, np.minimum(least + self._spans, high) - turns, self._strides, nudges
        table = np.empty((*q.shape, WISH * 4))
        for index, entry in enumerate(box + band + span):
            table[..., index] = entry
        return table.reshape(*q.shape, WISH, 4)

    def restored(self, answer: Floats, q: Floats, bounds: tuple[Floats, Floats], strains: Flags) -> Floats:
        """The kernel's answer to a problem that started at q, in f64 and within the bounds.

        A joint `strains` if it moves a goal that is missed.
        """
        answer = answer + windings(q, self._is_endless)
        has_straightened = (np.abs(answer) < STRAIGHT) & ((np.abs(q) > STRAIGHT) | (np.abs(q) == TRACE))
        return _between(
            np.where(has_straightened & self._turns & strains, np.copysign(TRACE, q), answer), *bounds
        )


def _between(values: Floats, low: Floats, high: Floats) -> Floats:
    """Far quicker than `clip`, for a short array."""
    return np.minimum(np.maximum(values, low), high)
