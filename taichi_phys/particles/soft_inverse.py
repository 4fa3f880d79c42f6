"""The inverse of a soft body's matrix at rest, as a run of sparse products. NumPy only.

The points are ordered by nested dissection and factored front by front. Each front's own triangle is
inverted, so that all the fronts of one height are a single product with no order among its rows, which suits
a GPU. A body too large for that is factored on a coarse lattice, and the diagonal does the rest.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from taichi_phys.arrays import Floats, Ints

LEAF = 12
"""Points in a front that is not cut further."""

MOST_BLOCKS = 2_000_000
"""Of 3×3, in a factor. Each takes 104 bytes."""

COARSE_POINTS = 1500

NEGLIGIBLE = 1e-3
"""A block is left out if it is less than this, over the root of its point's stiffness per mass."""

RESTRICT, FORWARD, MIDDLE, BACKWARD, PROLONG = 0, 1, 100, 200, 201
"""The order of the products. A front's height is added going forward, and taken off going backward."""


class Terms(NamedTuple):
    """In its stage, the slot of a row becomes the sum of its blocks times the slots of their columns."""

    stages: Ints
    rows: Ints
    columns: Ints
    blocks: Floats


class Front(NamedTuple):
    own: Ints
    border: Ints
    """The later points that it and its descendants touch."""
    children: int
    height: int


def inverse_of(
    matrix: sparse.csr_array, masses: Floats, places: Floats, slots: Ints, spare: int
) -> tuple[list[Terms], int]:
    """Products that turn the vectors in `slots` into the matrix's inverse times them, or nearly.

    They use the slots from `spare` up to the one returned.
    """
    fronts, ease = _dissection(matrix, places), 1 / matrix.diagonal().reshape(-1, 3).mean(axis=1)
    if sum(len(front.own) * (len(front.own) / 2 + len(front.border)) for front in fronts) <= MOST_BLOCKS:
        floors = NEGLIGIBLE * np.sqrt(masses * ease)
        return list(_factored(matrix, fronts, floors, slots, spare)), spare + len(slots)
    weights, sites = _lattice(places)
    spread, coarse_slots = sparse.kron(weights, np.eye(3), "csr"), spare + np.arange(len(sites))
    coarse = spread.T @ matrix @ spread
    coarse = sparse.csr_array(coarse + sparse.diags_array(1e-7 * coarse.diagonal()))  # sites may depend
    fine, site, shares = slots[weights.row], coarse_slots[weights.col], weights.data
    return [
        _scaling(RESTRICT, site, fine, shares),
        *_factored(
            coarse, _dissection(coarse, sites), np.zeros(len(sites)), coarse_slots, spare + len(sites)
        ),
        _scaling(PROLONG, fine, site, shares),
        _scaling(PROLONG, slots, slots, ease),
    ], spare + 2 * len(sites)


def _dissection(matrix: sparse.csr_array, places: Floats) -> list[Front]:
    """Children come before their parent."""
    graph, fronts = matrix.tobsr((3, 3)), list[Front]()
    links = sparse.csr_array((np.ones(len(graph.indices), bool), graph.indices, graph.indptr))

    def round_about(points: Ints) -> Ints:
        return np.setdiff1d(links[points].indices, points)

    def cut(points: Ints) -> int:
        own, halves = points, []
        if len(points) > LEAF:
            along = places[points, np.ptp(places[points], axis=0).argmax()]
            low, high = np.array_split(points[np.argsort(along, kind="stable")], 2)
            own = min(np.intersect1d(round_about(low), high), np.intersect1d(round_about(high), low), key=len)
            own = own if len(own) else low[:1]
            halves = [rest for half in (low, high) if len(rest := np.setdiff1d(half, own))]
        height = max((cut(half) + 1 for half in halves), default=0)
        fronts.append(Front(own, round_about(points), len(halves), height))
        return height

    cut(np.arange(len(places)))
    return fronts


def _factored(
    matrix: sparse.csr_array, fronts: list[Front], floors: Floats, slots: Ints, spare: int
) -> Iterator[Terms]:
    """With a front's own part L·Lᵀ, and W its border's part over that:

    forward, border −= W·own;  between, y = L⁻¹·own;  backward, own = L⁻ᵀ·y − Wᵀ·border.
    """
    updates: list[tuple[Ints, Floats]] = []
    heights, place = np.zeros(len(slots), int), np.zeros(matrix.shape[0], int)
    for front in fronts:
        heights[front.own] = front.height
    for own, border, children, height in fronts:
        unknowns, size = (3 * np.r_[own, border][:, None] + np.arange(3)).ravel(), 3 * len(own)
        place[unknowns] = np.arange(len(unknowns))
        dense = np.zeros((len(unknowns), len(unknowns)))
        dense[:size] = matrix[unknowns[:size]][:, unknowns].toarray()
        for touched, update in (updates.pop() for _ in range(children)):
            dense[np.ix_(place[touched], place[touched])] += update
        root = np.tril(np.linalg.inv(np.linalg.cholesky(dense[:size, :size])))
        half = root @ dense[:size, size:]
        updates.append((unknowns[size:], dense[size:, size:] - half.T @ half))

        rows, columns, blocks = _blocks(root, np.zeros(len(own)))
        between, inner = spare + own[rows], slots[own[columns]]
        yield Terms(np.full(len(rows), MIDDLE), between, inner, blocks)
        yield Terms(np.full(len(rows), BACKWARD - height), inner, between, blocks.transpose(0, 2, 1))
        rows, columns, blocks = _blocks(-half.T @ root, floors[own])
        outer, inner = slots[border[rows]], slots[own[columns]]
        yield Terms(FORWARD + heights[border[rows]], outer, inner, blocks)
        yield Terms(np.full(len(rows), BACKWARD - height), inner, outer, blocks.transpose(0, 2, 1))
    later = slots[heights > 0]
    yield _scaling(FORWARD + heights[heights > 0], later, later, np.ones(len(later)))


def _blocks(dense: Floats, floors: Floats) -> tuple[Ints, Ints, Floats]:
    """Those that are above their column's floor."""
    blocks = dense.astype(np.float32).reshape(-1, 3, len(floors), 3).transpose(0, 2, 1, 3)
    rows, columns = np.nonzero(np.einsum("rcij,rcij->rc", blocks, blocks) > floors**2)
    return rows, columns, blocks[rows, columns]


def _scaling(stages: Ints | int, rows: Ints, columns: Ints, factors: Floats) -> Terms:
    blocks = (factors[:, None, None] * np.eye(3)).astype(np.float32)
    return Terms(np.broadcast_to(stages, len(rows)), rows, columns, blocks)


def _lattice(places: Floats) -> tuple[sparse.coo_array, Floats]:
    """Each point's trilinear weights on the sites round it, and those sites."""
    cell, cube = float(np.ptp(places, axis=0).max()), np.indices((2, 2, 2)).reshape(3, -1).T
    shifted = places - places.min(axis=0)
    while 2 * len(np.unique(shifted // cell @ (1, 2**16, 2**32))) < min(COARSE_POINTS, len(places) / 4):
        cell *= 0.9
    origins, within = np.divmod(shifted / cell + 0.01, 1)
    shares = np.where(cube, within[:, None], 1 - within[:, None]).prod(axis=2).ravel().clip(1e-9)
    sites, columns = np.unique((origins[:, None] + cube).reshape(-1, 3), axis=0, return_inverse=True)
    return sparse.coo_array((shares, (np.arange(len(places)).repeat(8), columns.ravel()))), sites
