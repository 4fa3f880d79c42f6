"""What is asked of each entry of q: its bounds, its start, and where its spare freedom goes."""

import math

import numpy as np

from taichi_phys.arrays import Flags, Floats
from taichi_phys.geometry.tree import REVOLUTE
from taichi_phys.kinematics.goal_work import BAND, BOX, RANGE, WISH
from taichi_phys.kinematics.speeds import sliding, top_speeds
from taichi_phys.scene.skeleton import Skeleton

DRIFT_RATE = 2.0
"""At which spare freedom closes on the rest posture while following, 1/s."""

MARGIN, MARGIN_STIFFNESS = 0.1, 4.0
"""The share of a joint's range that is near each limit, and its push, where the rest posture's pull is 1."""

LONGEST_STEP, NUDGE = 0.6, 2e-3
"""rad."""

ENDLESS = 1e30


class Wishes:
    def __init__(self, skeleton: Skeleton, size: float) -> None:
        tree, columns = skeleton._tree, np.arange(len(skeleton.limits))
        self._low, self._high = skeleton.limits.clip(-ENDLESS, ENDLESS).T
        slides, self._speeds, ranges = (
            sliding(skeleton),
            top_speeds(skeleton),
            np.ptp(skeleton.limits, axis=1),
        )
        margins = np.where(np.isfinite(ranges), MARGIN * ranges, 0)
        self._inner = self._low + margins, self._high - margins
        self._spans = np.minimum(
            ranges, np.where(slides, np.where(np.isfinite(ranges), ranges, 2 * size), math.tau)
        )
        self._strides = np.where(slides, ENDLESS, LONGEST_STEP)
        # Unequal, so that no symmetry of the skeleton survives them.
        self._nudges = NUDGE * (1 + columns * 0.618 % 1) * ~slides
        geared = tree.columns[(tree.kinds != REVOLUTE) | (tree.multipliers % 1 != 0)]
        self._wraps = np.isinf(skeleton.limits).all(axis=1) & ~slides & ~np.isin(columns, geared)

    def bounds(
        self, q: Floats, rest: Floats | None, is_idle: Flags, dt: float | None
    ) -> tuple[Floats, Floats]:
        """An idle joint has no choice: it heads for the rest posture."""
        low, high = self._low, self._high
        if dt is not None:
            low, high = (np.clip(q + way * dt * self._speeds, low, high) for way in (-1, 1))
        fixed = np.clip(q if rest is None else rest, low, high)
        return np.where(is_idle, fixed, low), np.where(is_idle, fixed, high)

    def whole_turns(self, q: Floats) -> Floats:
        """Of continuous joints. The kernel works without them, since f32 would lose the rest."""
        return math.tau * np.rint(q / math.tau) * self._wraps

    def table(
        self,
        q: Floats,
        rest: Floats | None,
        bounds: tuple[Floats, Floats],
        is_driven: Flags,
        dt: float | None,
    ) -> Floats:
        """(problems, columns, WISH, 4), as in goal_work.py."""
        (low, high), (inner_low, inner_high), turns = bounds, self._inner, self.whole_turns(q)
        share, wanted = 1.0 if dt is None else -math.expm1(-DRIFT_RATE * dt), q if rest is None else rest
        aim, start = q + share * (wanted - q), q
        if dt is not None:  # a limb that comes back from full stretch bends to the side that it starts on
            start = q + share * (wanted.clip(inner_low, inner_high) - q)
        if rest is not None:
            inner_low, inner_high = np.minimum(inner_low, rest), np.maximum(inner_high, rest)
        least = np.clip(q - self._spans / 2, low, np.maximum(high - self._spans, low))
        lean = np.where(
            np.abs(wanted - q) > NUDGE, wanted - q, (self._low + self._high) / 2 + 1e-3 * (q + 1e-9)
        )
        table = np.zeros((*q.shape, WISH, 4))
        box, band, span = table[..., BOX, :], table[..., BAND, :], table[..., RANGE, :]
        box[..., 0], box[..., 1], box[..., 2], box[..., 3] = low, high, start.clip(low, high), aim
        band[..., 0], band[..., 1], band[..., 2] = inner_low, inner_high, share * MARGIN_STIFFNESS * is_driven
        span[..., 0], span[..., 1] = least, np.minimum(least + self._spans, high)
        span[..., 2], span[..., 3] = self._strides, np.copysign(self._nudges, lean)
        box -= turns[..., None]
        span[..., :2] -= turns[..., None]
        return table
