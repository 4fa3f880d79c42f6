"""Counts the edges that pass through triangles, in f64, sharing no code with the simulator."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

Array: TypeAlias = NDArray[Any]


def count_crossings(surfaces: Iterable[tuple[Array, Array]]) -> int:
    """Among surfaces given as positions and faces: the pairs that share no vertex, and cross."""
    positions, faces = np.zeros((0, 3)), np.zeros((0, 3), int)
    for points, triangles in surfaces:
        positions, faces = np.r_[positions, points], np.r_[faces, triangles + len(positions)]
    ends = np.sort(np.column_stack([faces.ravel(), np.roll(faces, 1, axis=1).ravel()]))
    edges = np.column_stack(np.divmod(np.unique(ends @ (len(positions), 1)), len(positions)))
    face_groups = list(_by_size(positions, faces))
    total = 0
    for some_edges, edge_tree, edge_reach in _by_size(positions, edges):
        for some_faces, face_tree, face_reach in face_groups:
            near = edge_tree.sparse_distance_matrix(face_tree, edge_reach + face_reach, output_type="ndarray")
            i, j = near["i"], near["j"]
            for along in positions.T:  # their boxes must overlap
                ours, theirs = along[some_edges.T], along[some_faces.T]
                meet = (ours.min(0)[i] <= theirs.max(0)[j]) & (ours.max(0)[i] >= theirs.min(0)[j])
                i, j = i[meet], j[meet]
            edge, face = some_edges[i], some_faces[j]
            apart = (edge[:, :, None] != face[:, None]).all(axis=(1, 2))
            total += int(_pierces(*positions[edge[apart].T], *positions[face[apart].T]).sum())
    return total


def _by_size(positions: Array, cells: Array) -> Iterable[tuple[Array, KDTree, float]]:
    centres = positions[cells].mean(axis=1)
    radii = np.linalg.norm(positions[cells] - centres[:, None], axis=2).max(axis=1)
    classes = np.floor(np.log2(np.maximum(radii / np.median(radii), 1)))
    for chosen in (classes == size for size in np.unique(classes)):
        yield cells[chosen], KDTree(centres[chosen]), radii[chosen].max()


def _pierces(p: Array, q: Array, a: Array, b: Array, c: Array) -> Array:
    def side(origin: Array, u: Array, v: Array, w: Array) -> Array:
        volume = (np.cross(u - origin, v - origin) * (w - origin)).sum(axis=1)
        return np.sign(volume) * (np.abs(volume) > 1e-14)

    winds = side(p, q, a, b) + side(p, q, b, c) + side(p, q, c, a)
    return (np.abs(winds) == 3) & (side(a, b, c, p) * side(a, b, c, q) < 0)
