"""The solid cells that mesh files hold, and how they are cut into tets."""

from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Floats, Ints
from taichi_phys.geometry import limits

TET, PYRAMID, WEDGE, BRICK = 4, 5, 6, 8
"""A shape goes by its number of corners."""

SIDES: dict[int, list[tuple[int, ...]]] = {
    PYRAMID: [(0, 1, 2, 3), (0, 1, 4), (1, 2, 4), (2, 3, 4), (3, 0, 4)],
    WEDGE: [(0, 1, 2), (3, 4, 5), (0, 1, 4, 3), (1, 2, 5, 4), (2, 0, 3, 5)],
    BRICK: [(0, 1, 2, 3), (4, 5, 6, 7), (0, 1, 5, 4), (1, 2, 6, 5), (2, 3, 7, 6), (3, 0, 4, 7)],
}

TETS_IN = {TET: 1, PYRAMID: 2, WEDGE: 3, BRICK: 6}


class Cells(NamedTuple):
    shape: int
    nodes: Ints
    """A row for each cell: its corners, then the other nodes of a cell of higher order."""


def as_tets(points: Floats, blocks: list[Cells]) -> tuple[Floats, Ints]:
    """The points that are more than nodes of higher order, and tets wound either way."""
    limits.TETS.require(sum(TETS_IN[shape] * len(nodes) for shape, nodes in blocks))
    kept = np.ones(len(points), bool)
    for shape, nodes in blocks:
        kept[nodes[:, shape:]] = False
    tets = np.concatenate([_cut(shape, nodes[:, :shape]) for shape, nodes in blocks])
    kept[tets] = True
    return points[kept], (kept.cumsum() - 1)[tets]


def _cut(shape: int, corners: Ints) -> Ints:
    """Each side is cut from its lowest vertex, so that neighbours agree, and joined to the cell's lowest."""
    if shape == TET:
        return corners
    apex, tets = corners.min(axis=1), []
    for side in SIDES[shape]:
        ring = corners[:, side]
        ring = np.take_along_axis(
            ring, (ring.argmin(axis=1)[:, None] + np.arange(len(side))) % len(side), axis=1
        )
        tets += [np.column_stack([apex, ring[:, [0, k, k + 1]]]) for k in range(1, len(side) - 1)]
    joined = np.concatenate(tets)
    return joined[np.diff(np.sort(joined, axis=1), axis=1).all(axis=1)]  # a side at the apex encloses nothing
