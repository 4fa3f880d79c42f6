"""Finds which features of a pair of triangles come near each other: on a CPU, all fifteen pairs at once.

A pair of features has a bit. The first three are our vertices against their face, the next three theirs
against ours, and then come our edges, each against their three.
"""

import itertools

import numpy as np

from taichi_phys.collision import spacing
from taichi_phys.collision.nearest import heights, nearest_in_packs
from taichi_phys.collision.soup import FACE
from taichi_phys.collision.triangle_pairs import owned_pairs
from taichi_phys.runtime import backend
from taichi_phys.runtime.language import (
    FloatArray,
    IntArray,
    Template,
    Vec4Array,
    func,
    kernel,
    macro,
    packed,
    ti,
)
from taichi_phys.runtime.packs import Packs, array, as_packs, either, least, length, most, pack, where
from taichi_phys.runtime.registers import bits_of, least_of, picker
from taichi_phys.runtime.scan import lowest_bit
from taichi_phys.runtime.vectors import element

SLOW = 0.25
"""Of its distance: a pair that moves less than this keeps the normal that it has."""

FAR = 1e30

FIRST_QUAD = 6
POINTS = np.array(
    [
        *([vertex, 3, 4, 5] for vertex in range(3)),
        *([3 + vertex, 0, 1, 2] for vertex in range(3)),
        *([a, 3 + b, (a + 1) % 3, 3 + (b + 1) % 3] for a, b in np.ndindex(3, 3)),
        [0, 3, 1, 4],
    ]
)
"""For each bit, its four points among the six corners, in the order of nearest.py. The last fills a lane."""

_SIDES, _CORNERS = ((4 ** np.arange(15) @ part[:15]).tolist() for part in np.divmod(POINTS, 3))
"""The same as words, with two bits for each: whose the point is, and which of their corners."""


@func
def points_of(triangles: Template, one: int, other: int, bit: int) -> Template:
    sides, corners = ti.Vector(_SIDES) >> 2 * bit & 1, ti.Vector(_CORNERS) >> 2 * bit & 3
    places = 4 * (one + sides * (other - one)) + corners
    return ti.Vector([triangles[places[k]] for k in ti.static(range(4))])


@macro
def _joined(corners: Template) -> Template:
    """The bits of the features that share a point."""
    bits = []
    for ours, theirs in itertools.product(range(3), range(3, 6)):
        holds_both = np.isin(POINTS, (ours, theirs)).sum(axis=1) == 2
        mask = int(holds_both @ 2 ** np.arange(len(POINTS)))
        bits.append(ti.select(corners[ours] == corners[theirs], mask, 0))
    return either(*bits)


def _polygon(corners: Packs, turn: Template, any_number: Template) -> Packs:
    a, b, c, d = POINTS.T
    is_quad = np.arange(len(POINTS)) >= FIRST_QUAD
    sides = (a, b), (np.where(is_quad, c, b), np.where(is_quad, a, c)), (b, d)
    picks = [picker(corners[:, axis], turn, any_number) for axis in range(3)]
    return array(
        *([pick([*map(int, end)]) - pick([*map(int, start)]) for pick in picks] for end, start in sides)
    )


@macro
def _screened(
    arrays: Template, corners: Template, flags: Template, untried: Template, turn: Template
) -> Template:
    """The bits of those that are wanted, and the least that any stays above its floor."""
    anchors, begins, moves, rest, skins = (
        array(*(as_packs(element(values, corner)) for corner in corners)) for values in arrays
    )
    (expected, has_faces, is_link), any_number = flags, skins[0, 0].value
    start = _polygon((anchors - anchors[0]) + (begins - begins[0]), turn, any_number)
    move = _polygon(moves, turn, any_number)
    quad = picker([pack(0.0), pack(1.0)], turn, any_number)([bit >= FIRST_QUAD for bit in range(len(POINTS))])

    ours, theirs = (spacing.centre_in_packs(rest[3 * k : 3 * k + 3, :3], pack(is_link[k])) for k in range(2))
    widest = spacing.widest_thickness(skins[0, 0] + skins[3, 0], rest[0, 3], rest[3, 3], ours - theirs)
    slack_of = picker(skins[:, 2], turn, any_number)
    slack = slack_of(POINTS[:, 0].tolist()) + slack_of(POINTS[:, 1].tolist())
    leeway = spacing.leeway_of(slack, skins[0, 3] + skins[3, 3], length(move[0]))
    reach = where(pack(expected) > 0, widest + leeway, spacing.FLOOR * widest)

    # The pair is at least this far apart all along its path.
    gap, direction, s, t = nearest_in_packs(start, quad)
    height = least(*heights(start, quad, direction), *heights(start + move, quad, direction))
    # Where the end of an edge stays nearest, that vertex has its own contact with a face.
    is_at_end = (quad > 0) & ((least(s, t) <= 0) | (most(s, t) >= 1)) & (height > (1 - SLOW) * gap)
    clear = bits_of(height > reach, turn) | ti.select(expected & has_faces, bits_of(is_at_end, turn), 0)
    return untried & ~clear, least_of(height - spacing.FLOOR * widest, untried, FAR)


@packed
@kernel
def screen(
    serial: Template,
    anchors: Vec4Array,
    begins: Vec4Array,
    moves: Vec4Array,
    rest: Vec4Array,
    skins: Vec4Array,
    strays: FloatArray,
    triangles: IntArray,
    pairs: IntArray,
    clearances: FloatArray,
    sources: IntArray,
    masks: IntArray,
    expected: int,
) -> None:
    """A pair that has strayed less than its clearance needs no second look."""
    ti.loop_config(serialize=serial)
    for pair in range(sources[0]):
        one, other, wanted = 4 * pairs[2 * pair], 4 * pairs[2 * pair + 1], 0
        corners = [triangles[(one if ti.static(k < 3) else other) + k % 3] for k in ti.static(range(6))]
        astray = [strays[corners[k]] for k in ti.static(range(6))]
        strayed = max(*astray[:3]) + max(*astray[3:])
        if not strayed < clearances[pair]:
            ours, theirs = triangles[one + 3], triangles[other + 3]
            untried, clearance = owned_pairs(ours, theirs) & ~_joined(corners), FAR
            flags = (
                expected,
                int(ours & theirs & FACE != 0),
                (corners[1] == corners[2], corners[4] == corners[5]),
            )
            while untried:
                turn = lowest_bit(untried)
                tried = untried if ti.static(backend.on_cpu()) else 1 << turn
                near, room = _screened((anchors, begins, moves, rest, skins), corners, flags, tried, turn)
                wanted, clearance, untried = wanted | near, min(clearance, room), untried ^ tried
            clearances[pair] = clearance - strayed
        masks[pair] = wanted
