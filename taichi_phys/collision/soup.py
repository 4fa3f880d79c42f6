"""All the triangles that must not cross, laid out for the device.

Triangles get slots, and a run of LANES slots is a cluster: a compact patch of one object. Each vertex and
each edge is owned by one of its triangles (Curtis 2008), so that no pair of them is tested twice.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Flags, Floats, Ints, dots, order_along_longest_sides, unit
from taichi_phys.geometry import topology
from taichi_phys.runtime.language import LANES
from taichi_phys.runtime.memory import Memory

FIRST_VERTEX, FIRST_EDGE, FACE, TANGLED = 1 << 0, 1 << 3, 1 << 6, 1 << 7
"""A triangle's traits: three bits for the corners that it owns, three for the edges, and these two."""

TIED, HOLDS = 1 << 8, 1 << 9
"""Two more: it has a point in an attachment; it is of a body in one."""

WIRE, SOLID = 1 << 10, 1 << 11
"""It is of a simple shape; it is of a soft body, or is a wire that only those meet."""

SLACK = 0.15
"""Of its edges' length: how far a point may stray from its expected path before pairs are found again."""

ROPE_SLACK = 3.0
"""The least for a rope, in radii. However short its links are, it moves on the scale of its thickness."""

WIDEST_OPEN_STAR = 1.1 * np.pi
"""Round a point on the boundary. A wider fan of triangles might close on itself in its own plane."""


class Part(NamedTuple):
    """One object. What deforms comes first, then bodies that move, and then static ones."""

    first_point: int
    rest: Floats
    triangles: Ints
    radii: Floats
    friction: float
    deforms: bool
    meets_itself: bool
    moves: bool
    traits: int
    """Those that all its triangles have."""


class Soup:
    def __init__(self, memory: Memory, parts: Sequence[Part], labels: Ints) -> None:
        """Points that share one of the `labels` count as joined."""
        rest, skins = np.zeros((2, len(labels), 4), np.float32)
        slots, first_partners, stars = [], [], [(np.zeros(0, int), np.zeros(0, int))]
        self.cloth_clusters = self.moving_clusters = clusters = 0
        self.has_ropes = any(part.deforms and part.triangles[0, 1] == part.triangles[0, 2] for part in parts)
        for index, part in enumerate(parts):
            span = slice(part.first_point, part.first_point + len(part.rest))
            has_faces = part.deforms and part.triangles[0, 1] != part.triangles[0, 2]
            wound = topology.wound_alike(part.rest, part.triangles) if has_faces else part.triangles
            triangles = _clustered(part.rest, wound)
            rest[span, :3], rest[span, 3] = part.rest - part.rest.mean(axis=0), index
            skins[span, 0], skins[span, 1] = part.radii, np.sqrt(part.friction)
            if part.deforms:
                skins[span, 2] = SLACK * _edge_length_at(part.rest, triangles)
            if part.deforms and not has_faces:
                skins[span, 2], skins[span, 3] = np.maximum(skins[span, 2], ROPE_SLACK * part.radii), 1
            if has_faces:
                corners = np.flatnonzero(_can_lie_flat(part.rest, triangles)[triangles.ravel()])
                stars.append((part.first_point + triangles.ravel()[corners], LANES * clusters + corners // 3))
            traits = _traits(triangles, self.has_ropes) | part.traits
            rows = np.column_stack([part.first_point + triangles, traits])
            slots += [rows, np.tile(rows[-1] * (1, 1, 1, 0), (-len(rows) % LANES, 1))]
            own = np.arange(clusters, clusters := clusters + -(-len(rows) // LANES))
            first_partners.append(own if part.meets_itself else np.full(len(own), clusters))
            self.cloth_clusters = clusters if part.deforms else self.cloth_clusters
            self.moving_clusters = clusters if part.moves else self.moving_clusters

        self.clusters, self.first_partners = clusters, np.concatenate(first_partners)
        self.typical_edge = float(np.median(skins[skins[:, 2] > 0, 2])) / SLACK
        self.triangles = memory.upload(np.concatenate([*slots, np.zeros((LANES, 4), int)]).ravel())
        """Three points and the traits, for each slot. An empty slot has no traits. The last fill a block."""
        self.rest = memory.upload(rest)
        """Each point's position at rest, and its part."""
        self.skins = memory.upload(skins)
        """Each point's radius, the square root of its friction, its slack, and whether it is a rope's."""
        self.labels = memory.upload(labels)
        centres, members = (np.concatenate(column) for column in zip(*stars, strict=True))
        self.star_starts = memory.upload(np.r_[0, np.cumsum(np.bincount(centres, minlength=len(labels)))])
        self.stars = memory.upload(members[np.argsort(centres, kind="stable")])
        """The slots round each point that can lie flat."""

    def read_slots(self) -> Ints:
        return self.triangles.read().reshape(-1, 4)

    def tangle(self, tangled: Flags) -> None:
        """Two triangles that each have one of these points do not collide."""
        self._mark(TANGLED, tangled)

    def tie(self, tied: Flags, holding: Flags) -> None:
        """Nor does a triangle that has one of the first points with one that has one of the second."""
        self._mark(TIED, tied)
        self._mark(HOLDS, holding)

    def _mark(self, trait: int, points: Flags) -> None:
        slots = self.read_slots()
        slots[:, 3] &= ~trait
        slots[points[slots[:, :3]].any(axis=1), 3] |= trait
        self.triangles.write(slots.ravel())


def _clustered(points: Floats, triangles: Ints) -> Ints:
    """Halve each run of triangles across its longest side, again and again."""
    centres = points[triangles].min(axis=1) + points[triangles].max(axis=1)
    order, starts = np.arange(len(triangles)), np.zeros(1, int)
    while (sizes := np.diff(starts, append=len(order))).max() > LANES:
        order = order[order_along_longest_sides(centres[order], starts)]
        starts = np.union1d(starts, (starts + LANES * -(-sizes // (2 * LANES)))[sizes > LANES])
    return triangles[order]


def _traits(triangles: Ints, has_ropes: bool) -> Ints:
    """A rope's links meet only edges, so for them a lone point is an edge of no length."""
    edges = topology.half_edges(triangles)
    owns_vertex, owns_edge = np.zeros((2, triangles.size), bool)
    owns_vertex[np.unique(triangles.ravel(), return_index=True)[1]] = True
    owns_edge[topology.distinct_edges(edges)] = True
    owns_edge &= edges[:, 0] != edges[:, 1]
    owns_edge[::3] |= has_ropes & (triangles[:, 0] == triangles[:, 1])
    bits = (FIRST_VERTEX * owns_vertex + FIRST_EDGE * owns_edge).reshape(-1, 3) << np.arange(3)
    return bits.sum(axis=1) + FACE * (triangles[:, 1] != triangles[:, 2])


def _edge_length_at(points: Floats, triangles: Ints) -> Floats:
    edges = topology.half_edges(triangles)
    total = np.bincount(edges[:, 0], topology.edge_lengths(points, edges), len(points))
    return total / np.bincount(edges[:, 0], minlength=len(points)).clip(1)


def _can_lie_flat(points: Floats, triangles: Ints) -> Flags:
    """Whether the triangles round each point cannot meet as long as they all face one way."""
    pairs, manifold = topology.neighbours(triangles)
    fan = topology.fans(triangles, pairs[manifold])
    fan_count = np.bincount(triangles.ravel()[np.unique(fan, return_index=True)[1]], minlength=len(points))
    sides = unit(np.roll(points[triangles], -1, axis=1) - points[triangles])
    angles = np.arccos(-dots(sides, np.roll(sides, 1, axis=1)).clip(-1, 1))
    is_open = np.zeros(len(points), bool)
    is_open[topology.open_edges(triangles)] = True
    is_narrow = np.bincount(triangles.ravel(), angles.ravel(), len(points)) < WIDEST_OPEN_STAR
    return (fan_count == 1) & (~is_open | is_narrow)
