"""Distances along a surface."""

import numpy as np
from scipy.sparse import coo_array, csgraph

from taichi_phys.arrays import Floats, Ints, dots, lengths
from taichi_phys.geometry import topology


def along_edges(count: int, edges: Ints, sizes: Floats, sources: Ints) -> tuple[Floats, Ints]:
    """Each vertex's shortest path to a source, and that source. Infinite and negative if there is none."""
    graph = coo_array((sizes, tuple(edges.T.astype(np.int32))), shape=(count, count))
    distances, _, nearest = csgraph.dijkstra(
        graph, directed=False, indices=sources, min_only=True, return_predecessors=True
    )
    return distances, nearest


def straightened(vertices: Floats, faces: Ints, distances: Floats, nearest: Ints) -> Floats:
    """Shorten paths along edges by letting them cross triangles. Exact on a flat sheet.

    Each triangle is laid flat with the point that lies at the right distances from two of its corners,
    and its third corner is measured from there (Novotni and Klein 2002).
    """
    corners = np.concatenate([np.roll(faces, shift, axis=1) for shift in range(3)])
    source = nearest[corners]
    corners = corners[(source >= 0).all(axis=1) & (source == source[:, :1]).all(axis=1)]
    distances = distances.copy()
    if not len(corners):
        return distances
    # Bands one edge wide, from the sources outwards, stand in for a priority queue.
    band = distances[corners[:, 2]] // topology.edge_lengths(vertices, corners[:, :2]).mean()
    order = np.argsort(band, kind="stable")
    previous = corners[:0]
    for batch in np.split(corners[order], np.flatnonzero(np.diff(band[order])) + 1):
        both = np.concatenate([previous, batch])
        for _ in range(2):
            np.minimum.at(distances, both[:, 2], _across(vertices[both.T], distances[both[:, :2].T]))
        previous = batch
    return distances


def _across(corners: Floats, known: Floats) -> Floats:
    """The distance to corner c by a straight line through edge ab; infinite if the line misses ab."""
    (a, b, c), (to_a, to_b) = corners, known
    base = lengths(b - a)
    x, y = dots(c - a, b - a) / base, lengths(np.cross(c - a, b - a)) / base
    source_x = (to_a**2 - to_b**2 + base**2) / (2 * base)
    source_depth = np.sqrt(np.maximum(to_a**2 - source_x**2, 0))
    crossing = source_x + (x - source_x) * source_depth / (source_depth + y)
    hits = (crossing >= 0) & (crossing <= base)
    return np.where(hits, np.hypot(x - source_x, y + source_depth), np.inf)
