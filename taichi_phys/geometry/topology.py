"""How a mesh's triangles join: edges, hinges, pieces and winding."""

import numpy as np
from scipy.sparse import coo_array, csgraph
from scipy.spatial import KDTree

from taichi_phys.arrays import Array, Flags, Floats, Ints, dots, lengths

WELD_OF_EXTENT, WELD_OF_EDGE = 1e-6, 1e-3
"""Copies of a vertex may differ by rounding: by no more than these shares of the mesh and its median edge."""


def area_vectors(vertices: Floats, faces: Ints) -> Floats:
    """Each triangle's normal times its area."""
    a, b, c = vertices[faces.T]
    return np.cross(b - a, c - a) / 2


def half_edges(faces: Ints) -> Ints:
    """Row `3 * face + k` runs from that face's corner k to its next corner."""
    return np.column_stack([faces.ravel(), np.roll(faces, -1, axis=1).ravel()])


def edges_of(triangles: Ints) -> Ints:
    """Each once: its two ends, and the third corner of a triangle that it is on."""
    pairs = half_edges(triangles)
    return np.column_stack([pairs, np.roll(triangles, 1, axis=1).ravel()])[distinct_edges(pairs)]


def edge_lengths(vertices: Floats, pairs: Ints) -> Floats:
    return lengths(vertices[pairs[:, 1]] - vertices[pairs[:, 0]])


def distinct_edges(pairs: Ints) -> Ints:
    """The index of one half edge on each edge."""
    return np.unique(edge_keys(pairs), return_index=True)[1]


def neighbours(faces: Ints) -> tuple[Ints, Flags]:
    """Pairs of half edges that lie on one edge, and whether each pair has its edge to itself.

    Where more than two faces meet, each is paired with the next.
    """
    keys = edge_keys(half_edges(faces))
    order = np.argsort(keys, kind="stable")
    joined = np.r_[False, np.diff(keys[order]) == 0, False]
    first = np.flatnonzero(joined[1:-1])
    return np.column_stack([order[first], order[first + 1]]), ~joined[first] & ~joined[first + 2]


def open_edges(faces: Ints) -> Ints:
    """The half edges that have no neighbour."""
    return np.delete(half_edges(faces), neighbours(faces)[0].ravel(), axis=0)


def hinges(faces: Ints) -> tuple[Ints, Ints]:
    """Each shared edge's two ends and the two vertices opposite it, and its two half edges."""
    pairs, _ = neighbours(faces)
    opposite = np.roll(faces, 1, axis=1).ravel()[pairs]
    distinct = opposite[:, 0] != opposite[:, 1]  # a face that is stored twice is no hinge with itself
    return np.column_stack([half_edges(faces)[pairs[:, 0]], opposite])[distinct], pairs[distinct]


def components(count: int, pairs: Ints) -> Ints:
    """A label for each of `count` items, shared by those that `pairs` connect."""
    graph = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(count, count))
    labels: Ints = csgraph.connected_components(graph, directed=False)[1]
    return labels


def fans(faces: Ints, joins: Ints) -> Ints:
    """A label for each corner, shared by those that the pairs of half edges in `joins` connect."""
    starts, ends = joins, joins - joins % 3 + (joins + 1) % 3
    alike = faces.ravel()[joins[:, 0]] == faces.ravel()[joins[:, 1]]
    near = np.column_stack([starts[:, 0], np.where(alike, starts[:, 1], ends[:, 1])])
    far = np.column_stack([ends[:, 0], np.where(alike, ends[:, 1], starts[:, 1])])
    return components(faces.size, np.concatenate([near, far]))


def first_appearances(labels: Array) -> tuple[Ints, Ints]:
    """Number the distinct labels as they appear: where each is first seen, and each item's number."""
    _, first, inverse = np.unique(labels, axis=0, return_index=True, return_inverse=True)
    return np.sort(first), np.argsort(np.argsort(first))[inverse.ravel()]


def welded(vertices: Floats, faces: Ints) -> tuple[Floats, Ints]:
    """Triangles with each vertex once, numbered as they first appear."""
    first, numbers = first_appearances(vertices + 0.0)  # adding zero makes -0.0 into 0.0
    points, faces = vertices[first], numbers[faces]
    edge = np.median(edge_lengths(points, half_edges(faces)))
    reach = min(WELD_OF_EXTENT * np.ptp(points, axis=0).max(), WELD_OF_EDGE * edge)
    copies = KDTree(points).query_pairs(reach, output_type="ndarray")
    first, numbers = first_appearances(components(len(points), copies))
    return points[first], numbers[faces]


def compacted(vertices: Floats, cells: Ints) -> tuple[Floats, Ints]:
    """Without the vertices that no cell uses."""
    used, numbers = np.unique(cells, return_inverse=True)
    return vertices[used], numbers.reshape(cells.shape)


def wound_backwards(vertices: Floats, faces: Ints) -> Flags:
    """The faces to reverse so that neighbours agree.

    A piece that agrees already is left alone. One that does not ends up facing out if it is closed, and
    else as most of its faces did.
    """
    count = len(faces)
    pairs, manifold = neighbours(faces)
    pairs = pairs[manifold]
    disagree = faces.ravel()[pairs[:, 0]] == faces.ravel()[pairs[:, 1]]
    if not disagree.any():
        return np.zeros(count, bool)
    # Face f reversed is node count + f. Connected nodes are sides that belong together.
    a, b = pairs.T // 3
    links = np.column_stack([np.r_[a, a + count], np.r_[b + count * disagree, b + count * ~disagree]])
    front, back = components(2 * count, links).reshape(2, count)
    piece, backwards = np.minimum(front, back), back < front

    def total(values: Array) -> Array:
        return np.bincount(piece, values)[piece]

    sign = np.where(backwards, -1.0, 1.0)
    enclosed = total(sign * _cone_volumes(vertices, faces))
    is_closed = total(np.bincount(pairs.ravel() // 3, minlength=count) < 3) == 0
    is_mixed = (total(backwards) > 0) & (total(~backwards) > 0)
    return backwards ^ (np.where(is_closed & is_mixed, enclosed, total(sign)) < 0)


def wound_alike(vertices: Floats, faces: Ints) -> Ints:
    return np.where(wound_backwards(vertices, faces)[:, None], faces[:, ::-1], faces)


def wound_outwards(vertices: Floats, faces: Ints) -> Ints:
    """Each piece faces the way that gives it a positive volume."""
    faces = wound_alike(vertices, faces)
    piece = components(len(vertices), half_edges(faces))[faces[:, 0]]
    is_inverted = np.bincount(piece, _cone_volumes(vertices, faces))[piece] < 0
    return np.where(is_inverted[:, None], faces[:, ::-1], faces)


def volume(vertices: Floats, faces: Ints) -> float:
    return float(_cone_volumes(vertices, faces).sum())


def _cone_volumes(vertices: Floats, faces: Ints) -> Floats:
    return dots(vertices[faces[:, 0]] - vertices.mean(axis=0), area_vectors(vertices, faces)) / 3


def edge_keys(pairs: Ints) -> Ints:
    keys: Ints = pairs.min(axis=1).astype(np.int64) << 32 | pairs.max(axis=1)
    return keys
