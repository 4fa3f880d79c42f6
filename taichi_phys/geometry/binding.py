"""Tying points to the tets round them, so that a fine surface follows a coarse solid."""

import numpy as np
from scipy.spatial import KDTree

from taichi_phys.arrays import Floats, Ints, lengths
from taichi_phys.geometry.tets import TetMesh

CANDIDATES = 24
"""The tets tried for each point: those with the nearest centres."""

BATCH = 8192
"""Points at a time, to bound the memory."""


def bound(points: Floats, mesh: TetMesh) -> tuple[Ints, Floats]:
    """Four vertices for each point, and weights that sum to one and give the point from them.

    They are of the tet that holds the point. Outside the mesh they are of the nearest, and some are negative.
    """
    corners = mesh.vertices[mesh.tets]
    inverses = np.linalg.inv(corners[:, 1:] - corners[:, :1])
    centres = KDTree(corners.mean(axis=1))
    chosen, weights = np.zeros(len(points), int), np.zeros((len(points), 4))
    for start in range(0, len(points), BATCH):
        batch = slice(start, start + BATCH)
        here = points[batch, None]
        near = centres.query(points[batch], range(1, min(CANDIDATES, len(corners)) + 1))[1]
        along = np.einsum("pti,ptij->ptj", here - corners[near, 0], inverses[near])
        tried = np.concatenate([1 - along.sum(axis=2, keepdims=True), along], axis=2)
        best = np.arange(len(near)), lengths(_within(corners[near], tried) - here).argmin(axis=1)
        chosen[batch], weights[batch] = near[best], tried[best]
    return mesh.tets[chosen], weights


def gaps(points: Floats, mesh: TetMesh) -> Floats:
    """About how far outside the mesh each point is, and never less than it is, m."""
    corners, weights = bound(points, mesh)
    return lengths(_within(mesh.vertices[corners], weights) - points)


def _within(corners: Floats, weights: Floats) -> Floats:
    """The point with these weights, drawn into its tet if it is outside."""
    shares = weights.clip(0)
    return np.einsum("...c,...ci->...i", shares, corners) / shares.sum(axis=-1, keepdims=True)
