"""Arithmetic on clouds of particles: matching them across time, and summing them up cheaply."""

import numpy as np

from taichi_phys.arrays import Flags, Floats, Ints, runs_of
from taichi_phys.particles.cloud import Cloud

SAMPLE = 4096
GOLDEN = (5**0.5 - 1) / 2

STRAY_SHARE = 0.02
"""At most this share of a cloud, on each side, may be taken for strays."""

NEAR_REACH, FAR_REACH = 0.2, 0.8
"""A stray is so many sizes of the cloud beyond the rest. Only the second keeps spray."""

STRAY_DOUBT = 20
"""This over the count is added to the reach, since one of a few is not to be given up lightly."""


def matched(ids: Ints, among: Ints) -> tuple[Ints, Flags]:
    """Each id's row in another ascending list, and whether it is there at all."""
    rows = np.searchsorted(among, ids).clip(max=len(among) - 1)
    return rows, among[rows] == ids if len(among) else np.zeros(len(ids), bool)


def between(start: Cloud, end: Cloud, share: float, seconds: float) -> Cloud:
    """`seconds` is from the start to the end, and may be negative. One that is at only one of them coasts."""
    if np.array_equal(start.ids, end.ids):
        return start._replace(
            positions=start.positions + share * (end.positions - start.positions),
            velocities=start.velocities + share * (end.velocities - start.velocities),
        )
    rows, is_in_both = matched(start.ids, end.ids)
    is_only_at_end = np.ones(len(end.ids), bool)
    is_only_at_end[rows[is_in_both]] = False
    parts = (
        between(rows_of(start, np.flatnonzero(is_in_both)), rows_of(end, rows[is_in_both]), share, seconds),
        _coasting(rows_of(start, np.flatnonzero(~is_in_both)), share, seconds),
        _coasting(rows_of(end, np.flatnonzero(is_only_at_end)), 1 - share, -seconds),
    )
    joined = Cloud(start.matter, *map(np.concatenate, zip(*(part[1:] for part in parts), strict=True)))
    return rows_of(joined, np.argsort(joined.ids, kind="stable"))


def _coasting(cloud: Cloud, share: float, seconds: float) -> Cloud:
    """Of particles that are gone in `seconds`, those that are left after a share of it.

    An emitter's have ids in a run, and are born and die evenly in that order. So a jet starts at its nozzle.
    """
    firsts = np.flatnonzero(np.diff(cloud.ids, prepend=cloud.ids[:1] - 2) > 1)
    counts = np.diff(firsts, append=len(cloud.ids))
    runs, within = runs_of(counts)
    places = (within + 0.5) / counts[runs]
    left = rows_of(cloud, np.flatnonzero((places if seconds > 0 else 1 - places) > share))
    return left._replace(positions=left.positions + share * seconds * left.velocities)


def rows_of(cloud: Cloud, rows: Ints) -> Cloud:
    positions, velocities = cloud.positions.take(rows, axis=0), cloud.velocities.take(rows, axis=0)
    return Cloud(cloud.matter, cloud.ids[rows], positions, velocities, cloud.radii[rows])


def sample_rows(count: int, most: int = SAMPLE) -> Ints:
    """Evenly spread, but with no stride, which could pick one plane of a lattice."""
    return np.arange(count) if count <= most else (np.arange(most) * GOLDEN % 1 * count).astype(int)


def core_rows(points: Floats, reach: float = NEAR_REACH) -> Ints:
    """A sample of the points, without the few that are far from the rest."""
    rows = sample_rows(len(points))
    if len(rows) < 5:
        return rows
    some, spared = points[rows], max(int(STRAY_SHARE * len(rows)), 1)
    low, high = np.sort(some, axis=0)[[spared, -1 - spared]]
    gap = (high - low).max() * (reach + STRAY_DOUBT / len(rows))
    return rows[((some >= low - gap) & (some <= high + gap)).all(axis=1)]
