"""Raising the least heights of tets, which set the solver's step, by flipping edges and moving vertices."""

import numpy as np

from taichi_phys.arrays import Flags, Floats, Ints, dots, runs_of, unit
from taichi_phys.geometry.sites import SHARP, Sites
from taichi_phys.geometry.tets import EDGES, boundary, heights
from taichi_phys.geometry.topology import edge_keys, half_edges

LOW, TOO_LOW = 0.7, 0.4
"""Shares of the median height. A low tet is worked on; one that stays too low may leave the surface."""

ROUNDS, MOVES_PER_ROUND, TRIES = 8, 5, 10

REACH = 0.3
"""Of a cell: how far a vertex may move from its site."""

FOLD = np.radians(50)
"""An edge of the boundary may be flipped if the faces beside it fold by less, unless it is on a crease."""


def without_slivers(sites: Sites, tets: Ints, cell: float, rng: np.random.Generator) -> tuple[Floats, Ints]:
    """No change lowers the least height among the tets that it touches (Freitag 1997)."""
    points = sites.points.copy()
    is_sharp = np.trace(sites.freedoms, axis1=1, axis2=2) < 1.5
    median = float(np.median(heights(points[tets.T])))
    for _ in range(ROUNDS):
        for _ in range(2):
            tets = _flipped(points, tets, LOW * median, is_sharp)
        for _ in range(MOVES_PER_ROUND):
            _move(points, tets, LOW * median, sites, REACH * cell, rng)
    # A detail that is much finer than a cell gives way, rather than set the step for the whole body.
    loosened = Sites(sites.points, np.broadcast_to(np.eye(3), sites.freedoms.shape))
    for _ in range(ROUNDS):
        if heights(points[tets.T]).min() > TOO_LOW * median:
            break
        for _ in range(MOVES_PER_ROUND):
            _move(points, tets, TOO_LOW * median, loosened, REACH * cell, rng)
        tets = _flipped(points, tets, TOO_LOW * median, np.zeros_like(is_sharp))
    return points, tets


def _move(
    points: Floats, tets: Ints, low: float, sites: Sites, reach: float, rng: np.random.Generator
) -> None:
    """Take vertices of low tets, no two in one tet, each to the best of a few places at random."""
    worst = np.full(len(points), np.inf)
    np.minimum.at(worst, tets, heights(points[tets.T])[:, None])
    is_wanted = (worst < low) & sites.freedoms.any(axis=(1, 2))
    rank = np.where(is_wanted, (low - worst.clip(max=low)) * rng.random(len(points)), 0)
    is_wanted[tets[rank[tets] < rank[tets].max(axis=1, keepdims=True)]] = False
    movers = np.flatnonzero(is_wanted)
    steps = rng.normal(size=(len(movers), TRIES, 3)) * reach * np.geomspace(0.1, 0.6, TRIES)[:, None]
    places = points[movers, None] + steps @ sites.freedoms[movers]

    tet, corner = np.nonzero(is_wanted[tets])
    mover = np.searchsorted(movers, tets[tet, corner])
    corners = points[tets[tet].T][:, :, None].repeat(TRIES, axis=2)
    corners[corner, np.arange(len(tet))] = places[mover]
    strays = places - sites.points[movers, None]
    least = np.where(dots(strays, strays) < reach**2, np.inf, -np.inf)
    np.minimum.at(least, mover, heights(corners))
    better = least.max(axis=1) > worst[movers]
    points[movers[better]] = places[better, least[better].argmax(axis=1)]


def _flipped(points: Floats, tets: Ints, low: float, is_sharp: Flags) -> Ints:
    """Remove edges of low tets, where that helps.

    The tets round an edge are its star, and their other vertices its ring. One vertex of the ring, the apex,
    takes the place of each end of the edge in turn, in every tet of the star that it is not yet in.
    """
    before, keys = heights(points[tets.T]), edge_keys(tets[:, EDGES].reshape(-1, 2))
    members = np.flatnonzero(np.isin(keys, keys.reshape(-1, 6)[before < low]))
    members = members[np.argsort(keys[members], kind="stable")]
    _, starts, star, sizes = np.unique(
        keys[members], return_index=True, return_inverse=True, return_counts=True
    )
    tet, ends, ring = members // 6, EDGES[members % 6], EDGES[5 - members % 6]
    options, uses = np.unique(star[:, None] * len(points) + tets[tet[:, None], ring], return_counts=True)
    edge, apex = np.divmod(options, len(points))
    edges = tets[tet[starts, None], ends[starts]]
    allowed = _keeps_boundary(points, tets, edges, edge, apex, uses == 1, is_sharp)
    edge, apex = edge[allowed], apex[allowed]

    option, place = runs_of(sizes[edge])
    member = starts[edge[option]] + place
    is_split = (tets[tet[member]] != apex[option, None]).all(axis=1)
    maker, split = option[is_split].repeat(2), member[is_split]
    made = tets[tet[split]].repeat(2, axis=0)
    made[np.arange(len(made)), ends[split].ravel()] = apex[maker]

    old, new = np.full((2, len(edge)), np.inf)
    np.minimum.at(old, option, before[tet[member]])
    np.minimum.at(new, maker, heights(points[made.T]))
    # Where stars overlap, the option with the best outcome goes ahead.
    is_taken = new > np.maximum(old, 0) + 1e-3 * low
    rank = np.where(is_taken, 1 + np.argsort(np.argsort(new, kind="stable")), 0)
    claims = np.zeros(len(tets), int)
    np.maximum.at(claims, tet[member], rank[option])
    is_taken[option[claims[tet[member]] != rank[option]]] = False
    flipped = np.r_[np.delete(tets, tet[member[is_taken[option]]], axis=0), made[is_taken[maker]]]
    return flipped if len(flipped) else tets


def _keeps_boundary(
    points: Floats, tets: Ints, edges: Ints, edge: Ints, apex: Ints, is_loose_end: Flags, is_sharp: Flags
) -> Flags:
    """Which pairs of an edge and an apex leave the boundary much as it is.

    The ring of an edge on the boundary has two loose ends. Either may be the apex, and the edge then turns
    to join them.
    """
    loose_ends = np.bincount(edge[is_loose_end], minlength=len(edges))[edge]
    allowed = loose_ends == 0
    pairs = np.flatnonzero(is_loose_end & (loose_ends == 2)).reshape(-1, 2)
    old, new = edges[edge[pairs[:, 0]]], apex[pairs]
    (a, b), (c, d) = points[old.T], points[new.T]
    flatness = dots(unit(np.cross(b - a, c - a)), unit(np.cross(d - a, b - a)))
    is_gentle = flatness > np.cos(np.where(is_sharp[old].all(axis=1), SHARP / 2, FOLD))
    would_pinch = np.isin(edge_keys(new), edge_keys(half_edges(boundary(tets))))
    allowed[pairs[is_gentle & ~would_pinch]] = True
    return allowed
