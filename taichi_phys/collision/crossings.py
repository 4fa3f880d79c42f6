"""Which pairs of triangles cross as they stand. In f64, on the host, for the start of a run."""

import numpy as np

from taichi_phys.arrays import Flags, Floats, Ints, dots, lengths

COPLANAR = 1e-5
"""Of a triangle's size."""

BATCH = 50_000


def crossing(positions: Floats, labels: Ints, pairs: Ints) -> Flags:
    """`pairs` is (n, 2, 3). Triangles that lie one upon the other cross too, since they have no sides."""
    batches = np.split(pairs, range(BATCH, len(pairs), BATCH))
    both = [
        [_enters(positions, labels, *two) for two in (b.swapaxes(0, 1), b.swapaxes(0, 1)[::-1])]
        for b in batches
    ]
    return np.concatenate([one | other for one, other in both])


def _enters(positions: Floats, labels: Ints, visitors: Ints, hosts: Ints) -> Flags:
    corner, first, second = positions[hosts.T]
    first, second, arms = first - corner, second - corner, positions[visitors.T] - corner
    normal = np.cross(first, second)
    area = dots(normal, normal)

    def over_host(arm: Floats) -> Flags:
        s, t = dots(np.cross(arm, second), normal), dots(np.cross(first, arm), normal)
        return (s >= 0) & (t >= 0) & (s + t <= area) & (area > 0)

    heights, level = dots(arms, normal), COPLANAR * lengths(first) * np.sqrt(area)
    is_free = (labels[visitors.T][:, :, None] != labels[hosts]).all(axis=2)
    is_wire = visitors[:, 1] == visitors[:, 2]
    found = (np.abs(heights) <= level).all(axis=0) & over_host(arms.mean(axis=0)) & ~is_wire
    for start, end in (0, 1), (1, 2), (2, 0):
        passes = is_free[start] & is_free[end] & (heights[start] * heights[end] <= 0)
        passes &= np.abs(heights[start] - heights[end]) > level
        passes &= (heights[start] > 0) | (heights[end] > 0)
        share = heights[start] / np.where(passes, heights[start] - heights[end], 1)
        found |= passes & over_host(arms[start] + share[:, None] * (arms[end] - arms[start]))
    return found
