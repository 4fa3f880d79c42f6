"""How far a run is from the reference, by five measures. Each is a fraction, and a mean over time."""

import itertools
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from taichi_phys.arrays import Floats, dots, lengths, reciprocal, unit
from taichi_phys.studies.tuning.readings import Markers, Reading

Errors: TypeAlias = dict[str, float]
Readings: TypeAlias = Sequence[Reading]

NUDGE = 1e-5
"""A twin is a run whose frames are longer by this share."""

PARTED = 20 * NUDGE
"""Once twins are this far apart, chaos has begun, and paths are no longer compared."""

STIR = 0.1
"""What lies still counts as moving this share of its size, or its energy would be compared with rounding."""


class Yardstick:
    def __init__(self, reference: Readings, gravity: Floats) -> None:
        self._reference = reference
        objects = list(zip(*(each.markers for each in reference), strict=True))
        self._reaches = [_spans(over_time, np.eye(3)) for over_time in objects]
        """For each object, the diagonal of the box that it sweeps through."""
        reaches = np.concatenate(self._reaches)
        self._size = min(reference[0].body_size, reaches[reaches > 0].min(initial=np.inf))

        masses = np.concatenate([np.max([each.masses for each in some], axis=0) for some in objects])
        heights = np.concatenate([_spans(over_time, unit(gravity)[:, None]) for over_time in objects])
        lift = masses @ np.maximum(heights, STIR * reaches) * lengths(gravity)
        stir = masses @ (STIR * reaches / reference[-1].time) ** 2
        self._energy = max(lift, stir, *(each.kinetic for each in reference)) or np.inf
        """What is in play."""

    def early(self, run: Readings, twin: Readings) -> int:
        """How many readings come before chaos, with the start. At least one more is compared."""
        together = itertools.takewhile(lambda apart: apart <= PARTED, map(self._apart, run, twin))
        return max(len(list(together)), 2)

    def errors(self, run: Readings, early: int) -> Errors:
        def excess(field: str) -> float:
            ours, theirs = ([getattr(each, field) for each in side[1:]] for side in (run, self._reference))
            return float(np.abs(np.subtract(ours, theirs).mean(axis=0)).max(initial=0))

        return {
            "path": float(np.mean(list(map(self._apart, run[1:early], self._reference[1:])))),
            "strain": excess("strains"),
            "penetration": max(excess("penetration") / float(self._size), excess("overlaps")),
            "joints": excess("joint_error"),
            "energy": excess("energy") / float(self._energy),
        }

    def _apart(self, one: Reading, other: Reading) -> float:
        """The root mean square distance in reaches, of the object that is furthest out. Bodies are pooled."""
        misses = [
            (ours.positions - theirs.positions) * reciprocal(reaches)[:, None, None]
            for ours, theirs, reaches in zip(one.markers, other.markers, self._reaches, strict=True)
        ]
        return max((float(np.sqrt(dots(miss, miss).mean())) for miss in misses if miss.size), default=0.0)


def _spans(over_time: Sequence[Markers], axes: Floats) -> Floats:
    """For each object, the diagonal of its box along some axes, which are columns."""
    positions = np.concatenate([each.positions for each in over_time], axis=1)
    if not positions.size:
        return np.zeros(len(positions))
    return lengths(np.ptp(positions @ axes, axis=1)) + max(each.thickness for each in over_time)
