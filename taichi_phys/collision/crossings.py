"""Which pairs of triangles cross as they stand. In f64, on the host, for the start of a run."""

import numpy as np

from taichi_phys.arrays import Flags, Floats, Ints, dots, lengths, reciprocal

COPLANAR = 1e-3
"""Of the smaller triangle's size."""

BATCH = 50_000


def crossing(positions: Floats, labels: Ints, pairs: Ints, count: int) -> tuple[Flags, Flags]:
    """Of (n, 2, 3) pairs: those that pierce each other, and those of which one lies upon the other.

    The first `count` points deform.
    """
    batches = [batch.swapaxes(0, 1) for batch in np.split(pairs, range(BATCH, len(pairs), BATCH))]
    pierces, lies_on = np.hstack(
        [_meet(positions, labels, a, b, count) | _meet(positions, labels, b, a, count) for a, b in batches]
    )
    return pierces, lies_on


def links_cross(positions: Floats, pairs: Ints, ends: Ints) -> Flags:
    """Those pairs that are links whose axes meet, except at the `ends` of ropes."""
    crosses = (pairs[:, :, 1] == pairs[:, :, 2]).all(axis=1) & (pairs[:, :, 0] != pairs[:, ::-1, 1]).all(
        axis=1
    )
    corners = pairs[crosses, :, :2].reshape(-1, 4)
    a, b, c, d = positions[corners.T]
    normal = np.cross(b - a, d - c)
    s, t = (dots(np.cross(c - a, side), normal) * reciprocal(dots(normal, normal)) for side in (d - c, b - a))
    within = np.column_stack([s, 1 - s, t, 1 - t]) > np.where(np.isin(corners, ends), COPLANAR, -COPLANAR)
    gaps = lengths(a + s[:, None] * (b - a) - c - t[:, None] * (d - c))
    crosses[crosses] = within.all(axis=1) & (gaps <= COPLANAR * lengths(b - a)) & normal.any(axis=1)
    return np.asarray(crosses)


def _meet(positions: Floats, labels: Ints, visitors: Ints, hosts: Ints, count: int) -> Flags:
    corner, first, second = positions[hosts.T]
    first, second, arms = first - corner, second - corner, positions[visitors.T] - corner
    normal = np.cross(first, second)
    area = dots(normal, normal)

    def over_host(arm: Floats) -> Flags:
        s, t = dots(np.cross(arm, second), normal), dots(np.cross(first, arm), normal)
        return (s >= 0) & (t >= 0) & (s + t <= area) & (area > 0)

    size = np.minimum(lengths(first), lengths(arms[1] - arms[0]))
    heights, level = dots(arms, normal), COPLANAR * size * np.sqrt(area)
    is_free = (labels[visitors.T][:, :, None] != labels[hosts]).all(axis=2)
    is_wire = (visitors[:, 1] == visitors[:, 2]) & (visitors[:, 0] >= count)
    lies_on = (np.abs(heights) <= level).all(axis=0) & over_host(arms.mean(axis=0)) & ~is_wire
    pierces = np.zeros(len(hosts), bool)
    for start, end in (0, 1), (1, 2), (2, 0):
        passes = is_free[start] & is_free[end] & (heights[start] * heights[end] <= 0)
        passes &= np.abs(heights[start] - heights[end]) > level
        passes &= (heights[start] > 0) | (heights[end] > 0)
        share = heights[start] / np.where(passes, heights[start] - heights[end], 1)
        pierces |= passes & over_host(arms[start] + share[:, None] * (arms[end] - arms[start]))
    return np.array([pierces, lies_on])
