"""Tying points to the tets round them, so that a fine surface follows a coarse solid."""

import numpy as np
from scipy.spatial import KDTree

from taichi_phys.arrays import Floats, Ints, dots, lengths, unit
from taichi_phys.geometry.tets import EDGES, FACES, TetMesh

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
    outside, distances = weights.min(axis=1) < 0, np.zeros(len(points))
    distances[outside] = _from_tets(mesh.vertices[corners[outside]] - points[outside, None])
    return distances


def _from_tets(corners: Floats) -> Floats:
    """How far each tet is from the origin, which is outside it. The nearest point is on an edge or a face."""
    starts, ends = corners[:, EDGES[:, 0]], corners[:, EDGES[:, 1]]
    shares = (dots(starts, starts - ends) / dots(ends - starts, ends - starts)).clip(0, 1)
    to_edges = lengths(starts + shares[..., None] * (ends - starts))
    faces = corners[:, FACES]
    parts = np.cross(faces, np.roll(faces, -1, axis=2))
    normals = unit(parts.sum(axis=2))
    is_over = (dots(parts, normals[:, :, None]) >= 0).all(axis=2)
    to_faces = np.where(is_over, np.abs(dots(faces[:, :, 0], normals)), np.inf)
    return np.minimum(to_edges.min(axis=1), to_faces.min(axis=1))


def _within(corners: Floats, weights: Floats) -> Floats:
    """The point with these weights, drawn into its tet if it is outside."""
    shares = weights.clip(0)
    return np.einsum("...c,...ci->...i", shares, corners) / shares.sum(axis=-1, keepdims=True)
