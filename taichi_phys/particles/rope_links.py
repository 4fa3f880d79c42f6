"""Limp ropes. The unknowns are the links' pulls, which make a block-tridiagonal system.

Along a link, its pull is whatever keeps its length. Across, it is the tension times the link's turn.
"""

from taichi_phys.particles import rope_chain
from taichi_phys.particles.rope_chain import BEFORE, CHANGE, PULL, SHARED_ROWS, Chains, is_settled, link_at
from taichi_phys.runtime.language import (
    Int4Array,
    Template,
    Vec3,
    Vec4,
    Vec4Array,
    bulky,
    func,
    kernel,
    rolled,
    ti,
)
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.runtime.vectors import (
    composed,
    cross,
    dot,
    identity,
    inverted,
    length,
    outer,
    stacked,
    times,
)

DIRECTION, PIVOT, ROWS = SHARED_ROWS, SHARED_ROWS + 1, SHARED_ROWS + 4
"""A link's own rows: the DIRECTION about which it was linearised, and three for the inverse of its block."""

GIVE = 5e-7
"""A link's compliance, over its points' inverse masses. A rope taut between pins is singular without it."""


class LimpRopes(Chains):
    ROWS = ROWS
    STATE = {"tensions": (CHANGE, 3)}  # noqa: RUF012

    def record_pass(self, recorder: Recorder, first: bool) -> None:
        own = self._ropes, self.rows, self._step, first
        recorder.add("ropes", _solve, *self._points, *own, nanoseconds=100 * len(self.rows) // ROWS)


@func
def _eliminate(anchors: Template, offsets: Template, rope: Template, rows: Template, turn: Vec3) -> None:
    """Thomas's forward sweep. The rows across a link are scaled, so that a slack one's stay finite."""
    pivot, change = identity(0.0), Vec3(0.0)
    for link in rolled(rope[0], rope[1]):
        point, row, tension = rope[2] + link, ROWS * link, rows[ROWS * link + CHANGE].w
        before, pull, now = rows[row + BEFORE], rows[row + PULL], link_at(anchors, offsets, point)
        near, both = offsets[point].w, offsets[point].w + offsets[point + 1].w
        size, mass = max(length(now), 1e-6 * before.w), 1 / both if both > 0 else 0.0
        along, move, per_length = now / size, now - before.xyz, 1 / max(size, before.w)

        bent = move - cross(turn, now - move / 2)
        wanted = (max(tension, 0.0) * pull.w * bent - tension * move) * per_length - pull.xyz
        stiffness = abs(tension) * pull.w * per_length * both
        ease, axial = 1 / (1 + stiffness), outer(along, along)
        scaling = identity(stiffness * ease) + ease * axial
        excess = (size - before.w) * mass - GIVE * dot(along, pull)
        residual = excess * along + ease * (wanted - dot(wanted, along) * along)

        share = near * mass
        block = composed(scaling, identity(1 + GIVE) - share * near * pivot) + identity(ease) - ease * axial
        inverse = inverted(block)
        change = times(inverse, residual + share * times(scaling, change)) * (both > 0)
        pivot = mass * composed(inverse, scaling)
        rows[row + DIRECTION], rows[row + CHANGE] = Vec4(along, 0.0), Vec4(change, tension)
        for axis in ti.static(range(3)):
            rows[row + PIVOT + axis] = Vec4(pivot[axis, :], 0.0)


@func
def _substitute(offsets: Template, rope: Template, rows: Template) -> Template:
    """The backward sweep. Returns the most that a link would turn, and whether the tensions have settled."""
    after, beyond, along, turn, settled = Vec3(0.0), Vec3(0.0), Vec3(0.0), 0.0, True
    for count in rolled(rope[1] - rope[0]):
        link = rope[1] - 1 - count
        row, far = ROWS * link, offsets[rope[2] + link + 1].w
        pivot = stacked(rows[row + PIVOT], rows[row + PIVOT + 1], rows[row + PIVOT + 2])
        change, rest = rows[row + CHANGE].xyz + far * times(pivot, after), rows[row + BEFORE].w
        move = far * (after - change)
        turn = max(turn, length(cross(along, beyond - move)))
        tension = dot(rows[row + DIRECTION], rows[row + PULL].xyz + change)
        settled &= is_settled(tension, rows[row + CHANGE].w, far, rest)
        rows[row + CHANGE] = Vec4(change, tension)
        after, beyond, along = change, move, rows[row + DIRECTION].xyz / rest
    return max(turn, length(cross(along, beyond - offsets[rope[2] + rope[0]].w * after))), settled


@bulky
@kernel
def _solve(
    serial: Template,
    anchors: Vec4Array,
    offsets: Vec4Array,
    velocities: Vec4Array,
    predicted: Vec4Array,
    ropes: Int4Array,
    rows: Vec4Array,
    step: float,
    first_pass: int,
) -> None:
    ti.loop_config(serialize=serial, block_dim=1)
    for index in range(ropes.shape[0]):
        rope = ropes[index]
        whole = rope_chain.whole_turn(anchors, velocities, predicted, rope, rows, ROWS, step, first_pass)
        for link in rolled(rope[0], rope[1] * first_pass):
            rows[ROWS * link + PULL] = Vec4(0.0, 0.0, 0.0, rows[ROWS * link + PULL].w)
        for _ in range(rope_chain.MOST_ITERATIONS):
            _eliminate(anchors, offsets, rope, rows, whole)
            turn, settled = _substitute(offsets, rope, rows)
            rope_chain.apply(
                offsets, rope, rows, ROWS, rope_chain.LONGEST_TURN / max(turn, rope_chain.LONGEST_TURN)
            )
            if turn < rope_chain.SOLVED_TURN and settled:
                break
