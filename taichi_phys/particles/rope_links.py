"""Limp ropes: all the links of one are solved at once, by Newton's method on a block-tridiagonal system.

The unknown is each link's pull, a vector, in kg·m: its force times the substep squared. Along the link it is
whatever keeps the length. Across, it follows the link as that turns (the geometric stiffness of Tournier
2015), without which light links under a heavy load would zigzag. That is implicit, and so it damps. The
rope's turning as a whole is left out of it, so that a swing or a spin goes on.
"""

from collections.abc import Sequence

import numpy as np

from taichi_phys.motion.points import Points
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
from taichi_phys.runtime.memory import Buffer, Memory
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

BEFORE, PULL, DIRECTION, CHANGE, PIVOT = range(5)
ROWS = PIVOT + 3
"""A link's scratch rows.

BEFORE     the link as the substep begins, and its length at rest
PULL       what it has applied in this substep, and its rope's damping in substeps
DIRECTION  about which it was last linearised
CHANGE     Newton's step for the pull
PIVOT      three rows: the inverse of its block
"""

GIVE = 2e-6
"""A link's compliance, over its points' inverse masses. A rope taut between pins is singular without it."""

STRAIGHT = 1e-4
"""Keeps the fitted rotation of a straight rope finite about its own axis."""

MOST_ITERATIONS = 24
SOLVED_TURN, SOLVED_TENSION = 0.005, 0.2
"""An iteration is the last if no link turns by more radians, and no tension changes by a greater share."""

LONGEST_TURN = 0.5
"""Radians in one iteration."""


class Links:
    def __init__(
        self, memory: Memory, parts: Sequence[tuple[slice, Strand]], points: Points, step: float
    ) -> None:
        """A link has the index of its first point, less that of the first rope's."""
        self._points, self._step, origin = points, step, parts[0][0].start
        self.spans = [slice(span.start - origin, span.stop - origin - 1) for span, _ in parts]
        """Each rope's links."""
        rows = np.zeros((self.spans[-1].stop, ROWS, 4))
        for span, (_, strand) in zip(self.spans, parts, strict=True):
            rows[span, BEFORE, 3], rows[span, PULL, 3] = strand.lengths, max(strand.rope.damping / step, 1)
        self._rows = memory.upload(rows.reshape(-1, 4))
        self._ropes = memory.upload(np.array([(span.start, span.stop, origin, 0) for span in self.spans]))
        self.tensions: Buffer = memory.zeros(len(rows))
        """Times the substep squared."""

    def record_pass(self, recorder: Recorder, first: bool) -> None:
        points = self._points
        state = points.anchors, points.offsets, points.velocities, points.predicted
        own = self._ropes, self._rows, self.tensions, self._step, first
        recorder.add("ropes", _solve, *state, *own, nanoseconds=100 * len(self.tensions))


@func
def link_at(anchors: Template, offsets: Template, point: int) -> Vec3:
    return ((anchors[point + 1] - anchors[point]) + (offsets[point + 1] - offsets[point])).xyz


@func
def _whole_turn(
    anchors: Template,
    velocities: Template,
    predicted: Template,
    rope: Template,
    rows: Template,
    tensions: Template,
    step: float,
    first_pass: int,
) -> Vec3:
    """Note how the links begin, and fit one rotation to their moves. What is left then exerts no torque."""
    weights, turns, total = identity(0.0), Vec3(0.0), 1e-30
    for link in rolled(rope[0], rope[1]):
        point, row = rope[2] + link, ROWS * link
        move, rest = step * (velocities[point + 1] - velocities[point]).xyz, rows[row + BEFORE].w
        before = link_at(anchors, predicted, point) - move
        if first_pass:
            rows[row + BEFORE] = Vec4(before, rest)
            rows[row + PULL] = Vec4(0.0, 0.0, 0.0, rows[row + PULL].w)
        middle, weight = before + move / 2, max(tensions[link], 0.0) / rest
        weights += outer(weight * middle, middle)
        turns += weight * cross(middle, move)
        total += weight * dot(middle, middle)
    return times(inverted(identity(1 + STRAIGHT) - weights / total), turns / total)


@func
def _eliminate(
    anchors: Template, offsets: Template, rope: Template, rows: Template, tensions: Template, turn: Vec3
) -> None:
    """Thomas's forward sweep. The rows across a link are scaled, so that a slack one's stay finite."""
    pivot, change = identity(0.0), Vec3(0.0)
    for link in rolled(rope[0], rope[1]):
        point, row, tension = rope[2] + link, ROWS * link, tensions[link]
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
        rows[row + DIRECTION], rows[row + CHANGE] = Vec4(along, 0.0), Vec4(change, 0.0)
        for axis in ti.static(range(3)):
            rows[row + PIVOT + axis] = Vec4(pivot[axis, :], 0.0)


@func
def _substitute(offsets: Template, rope: Template, rows: Template, tensions: Template) -> Template:
    """The backward sweep. Returns the most that a link would turn, and whether the tensions have settled."""
    after, beyond, along, turn, is_settled = Vec3(0.0), Vec3(0.0), Vec3(0.0), 0.0, True
    for count in rolled(rope[1] - rope[0]):
        link = rope[1] - 1 - count
        row, far = ROWS * link, offsets[rope[2] + link + 1].w
        pivot = stacked(rows[row + PIVOT], rows[row + PIVOT + 1], rows[row + PIVOT + 2])
        change, rest = rows[row + CHANGE].xyz + far * times(pivot, after), rows[row + BEFORE].w
        move = far * (after - change)
        turn = max(turn, length(cross(along, beyond - move)))
        tension = dot(rows[row + DIRECTION], rows[row + PULL].xyz + change)
        is_settled &= abs(tension - tensions[link]) * far <= SOLVED_TENSION * (abs(tension) * far + rest)
        rows[row + CHANGE], tensions[link] = Vec4(change, 0.0), tension
        after, beyond, along = change, move, rows[row + DIRECTION].xyz / rest
    return max(turn, length(cross(along, beyond - offsets[rope[2] + rope[0]].w * after))), is_settled


@func
def _apply(offsets: Template, rope: Template, rows: Template, share: float) -> None:
    behind = Vec4(0.0)
    for link in rolled(rope[0], rope[1] + 1):
        change, offset = Vec4(0.0), offsets[rope[2] + link]
        if link < rope[1]:
            change = share * rows[ROWS * link + CHANGE]
            rows[ROWS * link + PULL] = rows[ROWS * link + PULL] + change
        offsets[rope[2] + link], behind = offset + offset.w * (change - behind), change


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
    tensions: FloatArray,
    step: float,
    first_pass: int,
) -> None:
    ti.loop_config(serialize=serial, block_dim=1)
    for index in range(ropes.shape[0]):
        rope = ropes[index]
        whole = _whole_turn(anchors, velocities, predicted, rope, rows, tensions, step, first_pass)
        for _ in range(MOST_ITERATIONS):
            _eliminate(anchors, offsets, rope, rows, tensions, whole)
            turn, is_settled = _substitute(offsets, rope, rows, tensions)
            _apply(offsets, rope, rows, LONGEST_TURN / max(turn, LONGEST_TURN))
            if turn < SOLVED_TURN and is_settled:
                break
