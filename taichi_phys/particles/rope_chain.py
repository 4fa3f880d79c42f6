"""What the solvers of limp ropes and of rods share. Each gives a rope one thread, and Newton's method.

A link's pull is its force on its first point, times the substep squared. Across the link, that force turns
with it (the geometric stiffness of Tournier 2015), or light links under a heavy load would zigzag. That is
implicit, and so it damps by one substep's worth; rope_damping.py adds the rest. The rope's turning as a whole
is left out of both, so that a swing or a spin goes on.
"""

import abc
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from taichi_phys.arrays import Array, Floats
from taichi_phys.motion.points import Points
from taichi_phys.particles.strand import Strand
from taichi_phys.runtime.language import Template, Vec3, Vec4, func, rolled
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.runtime.vectors import cross, dot, identity, inverted, outer, times

BEFORE, PULL, CHANGE = range(SHARED_ROWS := 3)
"""A link's first rows.

BEFORE  the link as the substep begins, and its length at rest
PULL    what it has applied in this substep, and its rope's damping in substeps
CHANGE  Newton's step for the pull, and the tension that it leads to
"""

STRAIGHT = 1e-4
"""Keeps the fitted rotation of a straight rope finite about its own axis."""

MOST_ITERATIONS = 24
SOLVED_TURN, SOLVED_TENSION = 0.005, 0.2
"""An iteration is the last if no link turns by more radians, and no tension changes by a greater share."""

LONGEST_TURN = 0.5
"""Radians in one iteration."""


class Chains(abc.ABC):
    """Some ropes, whose links are laid end to end."""

    ROWS: ClassVar[int]
    STATE: ClassVar[dict[str, tuple[int, int | slice]]]
    """By name in a checkpoint: the row and the columns that outlast a substep."""

    def __init__(
        self, memory: Memory, parts: Sequence[tuple[slice, Strand]], points: Points, step: float
    ) -> None:
        self.strands, self._step = [strand for _, strand in parts], step
        ends = np.cumsum([len(strand.lengths) for strand in self.strands]).tolist()
        self._spans = {s: slice(end - len(s.lengths), end) for end, s in zip(ends, self.strands, strict=True)}
        self.rows: Buffer = memory.upload(np.concatenate([*map(self._rows_of, self.strands)]).reshape(-1, 4))
        self._ropes = memory.upload(
            np.array(
                [
                    (self._spans[s].start, self._spans[s].stop, p.start - self._spans[s].start, 0)
                    for p, s in parts
                ]
            )
        )
        """For each: its first link, the end of its links, and what leads from a link to its first point."""
        self._points = points.anchors, points.offsets, points.velocities, points.predicted
        self._fall = points.gravity * step**2

    def _rows_of(self, strand: Strand) -> Floats:
        rows = np.zeros((len(strand.lengths), self.ROWS, 4))
        rows[:, BEFORE, 3] = strand.lengths
        rows[:, PULL, 3] = max(
            strand.rope.damping / self._step, 1
        )  # an implicit step damps so much by itself
        return rows

    @abc.abstractmethod
    def record_pass(self, recorder: Recorder, first: bool) -> None: ...

    def still(self, strand: Strand, positions: Floats) -> dict[str, Array]:
        """The state of one that was put at `positions`."""
        rows = self._rows_of(strand)
        return {name: rows[:, row, columns] for name, (row, columns) in self.STATE.items()}

    def read(self) -> dict[Strand, dict[str, Array]]:
        rows = self.rows.read().reshape(-1, self.ROWS, 4)
        return {
            strand: {name: rows[span, row, columns] for name, (row, columns) in self.STATE.items()}
            for strand, span in self._spans.items()
        }

    def write(self, states: dict[Strand, dict[str, Array]]) -> None:
        rows = self.rows.read().reshape(-1, self.ROWS, 4)
        for strand, state in states.items():
            for name, (row, columns) in self.STATE.items():
                rows[self._spans[strand], row, columns] = state[name]
        self.rows.write(rows.reshape(-1, 4))


@func
def link_at(anchors: Template, offsets: Template, point: int) -> Vec3:
    return ((anchors[point + 1] - anchors[point]) + (offsets[point + 1] - offsets[point])).xyz


@func
def whole_turn(
    anchors: Template,
    velocities: Template,
    predicted: Template,
    rope: Template,
    rows: Template,
    width: int,
    step: float,
    first_pass: int,
) -> Vec3:
    """Note how the links begin, and fit one rotation to their moves. What is left then exerts no torque."""
    weights, turns, total = identity(0.0), Vec3(0.0), 1e-30
    for link in rolled(rope[0], rope[1]):
        point, row = rope[2] + link, width * link
        move, rest = step * (velocities[point + 1] - velocities[point]).xyz, rows[row + BEFORE].w
        if first_pass:
            rows[row + BEFORE] = Vec4(link_at(anchors, predicted, point) - move, rest)
        middle, weight = rows[row + BEFORE].xyz + move / 2, max(rows[row + CHANGE].w, 0.0) / rest
        weights += outer(weight * middle, middle)
        turns += weight * cross(middle, move)
        total += weight * dot(middle, middle)
    return fitted_turn(weights, turns, total)


@func
def fitted_turn(weights: Template, turns: Vec3, total: float) -> Vec3:
    """By least squares, from the weighted sums of link ⊗ link, link × move and link · link."""
    return times(inverted(identity(1 + STRAIGHT) - weights / total), turns / total)


@func
def is_settled(tension: float, last: float, inverse_mass: float, rest: float) -> bool:
    return abs(tension - last) * inverse_mass <= SOLVED_TENSION * (abs(tension) * inverse_mass + rest)


@func
def apply(offsets: Template, rope: Template, rows: Template, width: int, share: float) -> None:
    """A share of Newton's step. Each pull acts on both its points, which keeps the momentum."""
    behind = Vec4(0.0)
    for link in rolled(rope[0], rope[1] + 1):
        change, offset = Vec4(0.0), offsets[rope[2] + link]
        if link < rope[1]:
            change = Vec4(share * rows[width * link + CHANGE].xyz, 0.0)
            rows[width * link + PULL] = rows[width * link + PULL] + change
        offsets[rope[2] + link], behind = offset + offset.w * (change - behind), change
