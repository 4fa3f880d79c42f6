"""Limp ropes. The unknowns are the links' pulls, which make a block-tridiagonal system.

Along a link, its pull is whatever keeps its length. Across, it is the tension times the link's turn.
"""

from collections.abc import Sequence

import numpy as np

from taichi_phys.arrays import Array, Floats, lengths
from taichi_phys.motion.points import Points
from taichi_phys.particles import rope_chain
from taichi_phys.particles.point_set import Burden
from taichi_phys.particles.rope_chain import BEFORE, CHANGE, PULL, SHARED_ROWS, Chains, is_settled, link_at
from taichi_phys.particles.rope_damping import damp
from taichi_phys.particles.strand import Strand
from taichi_phys.runtime.language import (
    FloatArray,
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
from taichi_phys.runtime.memory import Memory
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
"""A link's own rows: the DIRECTION about which it was linearised, with its excused stretch; and three for the
inverse of its block."""

GIVE = 5e-7
"""A link's compliance, over its points' inverse masses. A rope taut between pins is singular without it."""

YIELD, MOST_EXCUSED = 0.2, 0.5
"""Of its radius: what contacts may stretch a link by before it yields. Of its length: how far it yields."""

LEAST_JUMP = 0.01
"""Of its length. A link that changes by more between substeps was put there, as in parting a jam."""

RECOVERY_TIME = 0.2
"""Seconds in which a link takes back most of the stretch that it was excused."""


class LimpRopes(Chains):
    ROWS = ROWS
    STATE = {"tensions": (CHANGE, 3), "links": (BEFORE, slice(3)), "excused": (DIRECTION, 3)}  # noqa: RUF012

    def __init__(
        self, memory: Memory, parts: Sequence[tuple[slice, Strand]], points: Points, step: float
    ) -> None:
        super().__init__(memory, parts, points, step)
        # In substeps that are longer than it wants, its own weight stretches it further.
        unladen = Burden(float(lengths(points.gravity)), 0.0)
        excesses = [max(strand.bearing_rate(unladen) * step, 1) ** 2 for strand in self.strands]
        self._yields = memory.upload(YIELD * np.multiply([s.rope.radius for s in self.strands], excesses))

    def still(self, strand: Strand, positions: Floats) -> dict[str, Array]:
        links = np.diff(positions, axis=0)
        return super().still(strand, positions) | {"links": links, "excused": lengths(links) - strand.lengths}

    def record_pass(self, recorder: Recorder, first: bool) -> None:
        own = self._ropes, self._yields, self.rows, self._step, *self._fall, first
        recorder.add("ropes", _solve, *self._points, *own, nanoseconds=100 * len(self.rows) // ROWS)


@func
def _begin(
    anchors: Template,
    velocities: Template,
    predicted: Template,
    rope: Template,
    rows: Template,
    step: float,
    most_stretch: float,
) -> None:
    """Excuse the stretch that a shock or a jump has left.

    To undo it in one substep would fling the rope's load, and pull the strands of a knot through each other.
    """
    for link in rolled(rope[0], rope[1]):
        point, row = rope[2] + link, ROWS * link
        move, last = step * (velocities[point + 1] - velocities[point]).xyz, rows[row + BEFORE]
        size, excused = length(link_at(anchors, predicted, point) - move), rows[row + DIRECTION].w
        jump, stretch = size - length(last.xyz + move), size - last.w
        if abs(jump) > LEAST_JUMP * last.w:
            excused = min(max(excused + jump, min(excused, stretch)), max(excused, stretch))
        excused = max(excused, min(stretch - most_stretch, MOST_EXCUSED * last.w))
        excused = excused * RECOVERY_TIME / (RECOVERY_TIME + step) if abs(excused) > 1e-9 * last.w else 0.0
        rows[row + DIRECTION], rows[row + PULL] = (
            Vec4(0.0, 0.0, 0.0, excused),
            Vec4(0.0, 0.0, 0.0, rows[row + PULL].w),
        )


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
        wanted = (max(tension, 0.0) * bent - tension * move) * per_length - pull.xyz
        stiffness = abs(tension) * per_length * both
        ease, axial = 1 / (1 + stiffness), outer(along, along)
        scaling = identity(stiffness * ease) + ease * axial
        excused = rows[row + DIRECTION].w
        excess = (size - before.w - excused) * mass - GIVE * dot(along, pull)
        residual = excess * along + ease * (wanted - dot(wanted, along) * along)

        share = near * mass
        block = composed(scaling, identity(1 + GIVE) - share * near * pivot) + identity(ease) - ease * axial
        inverse = inverted(block)
        change = times(inverse, residual + share * times(scaling, change)) * (both > 0)
        pivot = mass * composed(inverse, scaling)
        rows[row + DIRECTION], rows[row + CHANGE] = Vec4(along, excused), Vec4(change, tension)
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
    yields: FloatArray,
    rows: Vec4Array,
    step: float,
    fall_x: float,
    fall_y: float,
    fall_z: float,
    first_pass: int,
) -> None:
    ti.loop_config(serialize=serial)
    for index in range(ropes.shape[0]):
        rope = ropes[index]
        if first_pass:
            fall = Vec3(fall_x, fall_y, fall_z)
            damp(anchors, offsets, velocities, predicted, rope, rows, ROWS, PIVOT, step, fall)
            _begin(anchors, velocities, predicted, rope, rows, step, yields[index])
        whole = rope_chain.whole_turn(anchors, velocities, predicted, rope, rows, ROWS, step, first_pass)
        for _ in range(rope_chain.MOST_ITERATIONS):
            _eliminate(anchors, offsets, rope, rows, whole)
            turn, settled = _substitute(offsets, rope, rows)
            rope_chain.apply(
                offsets, rope, rows, ROWS, rope_chain.LONGEST_TURN / max(turn, rope_chain.LONGEST_TURN)
            )
            if turn < rope_chain.SOLVED_TURN and settled:
                break
