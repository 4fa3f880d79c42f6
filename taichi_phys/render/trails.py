"""Particles' recent paths: knots kept as the simulation steps, and curves through them."""

import collections
import math
from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Floats, dots, lengths, runs_of, unit
from taichi_phys.particles.cloud import Cloud
from taichi_phys.render.clouds import matched, rows_of
from taichi_phys.render.palette import Palette, scrambled

MOST_PIECES = 400_000
"""Of one object's trails. It bounds both the memory and the time to draw them."""

KNOTS = 8, 512
"""The fewest and the most in a trail. If not all particles can have the fewest, only some get a trail."""

TURN, FADE_STEPS, FINEST = 0.06, 24, 32
"""A curve is cut into straight pieces: one for each such angle, in radians, and at least so many in a whole
trail, but at most so many between two knots."""


class Lines(NamedTuple):
    starts: Floats
    ends: Floats
    paints: Floats
    """Red, green, blue and opacity."""
    lifts: Floats
    """How far behind a surface each still shows, in the pixels that such a length would span."""


NO_LINES = Lines(np.zeros((0, 3)), np.zeros((0, 3)), np.zeros((0, 4)), np.zeros(0))


class Trail:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._knots: collections.deque[tuple[float, Cloud]] = collections.deque()

    def note(self, time: float, cloud: Cloud) -> None:
        """Times must rise."""
        knots, cloud = self._knots, _followed(cloud)
        spacing = self._seconds / min(MOST_PIECES / max(len(cloud.ids), 1), KNOTS[1])
        if not knots or time - knots[-1][0] >= spacing:
            knots.append((time, cloud))
        while len(knots) > 3 and knots[2][0] <= time - self._seconds:  # a picture may be of a step ago
            knots.popleft()

    def lines(self, time: float, cloud: Cloud, palette: Palette) -> Lines:
        """Up to where `cloud` has the particles at `time`."""
        head = _followed(cloud)
        knots = [knot for knot in self._knots if knot[0] < time and len(knot[1].ids)] + [(time, head)]
        times = np.array([moment for moment, _ in knots])
        found = [matched(head.ids, knot.ids) for _, knot in knots]
        lives = np.array([is_there for _, is_there in found])
        spans, owners = np.nonzero(lives[:-1] & lives[1:] & (times[1:, None] > time - self._seconds))
        if not len(spans):
            return NO_LINES
        aligned = [rows_of(knot, rows) for (_, knot), (rows, _) in zip(knots, found, strict=True)]
        points, velocities = (
            np.array([k.positions for k in aligned]),
            np.array([k.velocities for k in aligned]),
        )
        start, chord = points[spans, owners], np.diff(points, axis=0)[spans, owners]
        durations = np.diff(times)[spans]
        first, last = (_tangent(velocities[spans + end, owners], durations, chord) for end in (0, 1))

        turns = sum(np.arccos(dots(unit(end), unit(chord)).clip(-1, 1)) for end in (first, last))
        wanted = np.maximum(turns / TURN, FADE_STEPS * durations / self._seconds) * chord.any(axis=1)
        counts = np.ceil(wanted.clip(max=min(FINEST, max(MOST_PIECES // len(spans), 1)))).astype(int)
        span, piece = runs_of(counts)
        expired = np.maximum((time - self._seconds - times[spans]) / durations, 0)[span]
        shares = [expired + (1 - expired) * (piece + end) / counts[span] for end in (0, 1)]
        starts, ends = (start[span] + _hermite(chord[span], first[span], last[span], s) for s in shares)

        paints = palette.paints(head.ids[owners], velocities[spans + 1, owners])[span]
        ages = (time - times[spans][span] - durations[span] * sum(shares) / 2) / self._seconds
        paints[:, 3] = 1 - ages**2
        return Lines(starts, ends, paints, np.zeros(len(paints)))


def _followed(cloud: Cloud) -> Cloud:
    """All, or a share that halves as needed, so that the same particles keep their trails."""
    excess = len(cloud.ids) * KNOTS[0] / MOST_PIECES
    if excess <= 1:
        return cloud
    return rows_of(cloud, np.flatnonzero(scrambled(cloud.ids) >> 32 - math.ceil(math.log2(excess)) == 0))


def _tangent(velocities: Floats, durations: Floats, chords: Floats) -> Floats:
    """Limited, or a particle that stopped between two knots would be drawn overshooting."""
    return unit(velocities) * np.minimum(lengths(velocities) * durations, 2 * lengths(chords))[:, None]


def _hermite(chord: Floats, first: Floats, last: Floats, shares: Floats) -> Floats:
    s = shares[:, None]
    return s * s * (3 - 2 * s) * chord + s * (1 - s) ** 2 * first - s * s * (1 - s) * last
