"""Rods: links with frames, which stretch, bend and twist (Kugelstadt 2016), in implicit steps."""

from collections.abc import Sequence

import numpy as np

from taichi_phys.arrays import Array, Floats
from taichi_phys.motion.points import Points
from taichi_phys.motion.rotations import product, rotated, turned
from taichi_phys.particles import rod_sweeps, rope_chain
from taichi_phys.particles.rod_frames import RodFrames
from taichi_phys.particles.rod_sweeps import CLAMP, COMPLIANCE, FRAME, KEPT, REST, ROWS, SPIN, STRAIN, TURN
from taichi_phys.particles.rope_chain import CHANGE, PULL, Chains, link_at
from taichi_phys.particles.rope_damping import damp
from taichi_phys.particles.strand import Strand
from taichi_phys.runtime.language import (
    FloatArray,
    Int4Array,
    Mat3Array,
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
from taichi_phys.runtime.vectors import cross, dot, unit
from taichi_phys.scene.rope import twist_at

INERTIA = 0.01
"""Of a frame, over its link's m·(l² + r²). It is small, so that the points carry the angular momentum."""

LEAST_COMPLIANCE = 1e-12
"""Over a link's inverse mass, or inverse inertia. Anything stiffer is as good as rigid."""

FREE, HELD, TWISTED = range(3)


class Rods(Chains):
    ROWS = ROWS
    STATE = {  # noqa: RUF012
        "tensions": (CHANGE, 3),
        "pulls": (PULL, slice(3)),
        "frames": (FRAME, slice(4)),
        "spins": (SPIN, slice(3)),
        "strains": (STRAIN, slice(4)),
    }

    def __init__(
        self, memory: Memory, parts: Sequence[tuple[slice, Strand]], points: Points, step: float
    ) -> None:
        self._frames = {strand: RodFrames(strand) for _, strand in parts}
        super().__init__(memory, parts, points, step)
        self._gains = memory.zeros(len(self.rows) // ROWS * rod_sweeps.MATRICES, 3, 3)
        self.twists = dict.fromkeys(self.strands, 0.0)
        """How far each one's `twist` has got."""
        self._twist_steps = memory.zeros(len(parts))

    def _rows_of(self, strand: Strand) -> Floats:
        rows, frames, rope = super()._rows_of(strand), self._frames[strand], strand.rope
        masses = strand.linear_density * strand.lengths
        inertias = INERTIA * masses * (strand.lengths**2 + rope.radius**2)
        least = LEAST_COMPLIANCE / np.column_stack([inertias, inertias, inertias, masses])
        rows[:, COMPLIANCE] = np.maximum(frames.compliances / (rows[:, PULL, 3:] * self._step**2), least)
        rows[:, REST] = np.column_stack([frames.rest_curvatures, inertias])
        sides, guides = frames.guides()
        rows[:, CLAMP] = np.column_stack([guides[:, :2], sides, frames.clamped * HELD + frames.twisted])
        return rows

    def still(self, strand: Strand, positions: Floats) -> dict[str, Array]:
        frames, strains = self._frames[strand].fitted(positions, self.twists[strand])
        return super().still(strand, positions) | {"frames": frames, "strains": strains}

    def energy(self, strand: Strand) -> float:
        return self._frames[strand].energy(self.rows.take(ROWS * np.r_[self._spans[strand]] + STRAIN))

    def wind_up(self, start: float, end: float) -> None:
        """Prepare the frame between two times."""
        if any(strand.rope.twist for strand in self.strands):
            starts, ends = ([twist_at(s.rope, time) for s in self.strands] for time in (start, end))
            self.twists = dict(zip(self.strands, ends, strict=True))
            self._twist_steps.write(np.subtract(ends, starts) * self._step / (end - start))

    def record_pass(self, recorder: Recorder, first: bool) -> None:
        own = self._ropes, self._twist_steps, self.rows, self._gains, self._step, *self._fall, first
        recorder.add("ropes", _solve, *self._points, *own, nanoseconds=400 * len(self.rows) // ROWS)


@func
def _clamp_turn(
    anchors: Template, offsets: Template, point: int, frame: Vec4, clamp: Vec4, twist: float
) -> Vec4:
    """Take a clamped link's frame along with its pins."""
    was, now = rotated(frame, Vec3(0.0, 0.0, 1.0)), unit(link_at(anchors, offsets, point))
    frame = product(Vec4(cross(was, now), 1 + 1e-6 + dot(was, now)), frame).normalized()
    roll = twist if clamp.w == TWISTED else 0.0
    if clamp.z != 0:
        held, guide = rotated(frame, Vec3(clamp.xy, 0.0)), link_at(anchors, offsets, point + int(clamp.z))
        roll = ti.atan2(dot(cross(held, guide), now), dot(held, guide))
    return product(frame, Vec4(0.0, 0.0, ti.sin(roll / 2), ti.cos(roll / 2)))


@func
def _begin(anchors: Template, offsets: Template, rope: Template, rows: Template, twist: float) -> None:
    """Make the first step: the frames turn and the links pull as they did in the last substep."""
    for link in rolled(rope[0], rope[1]):
        row = ROWS * link
        pull, clamp, spin = rows[row + PULL], rows[row + CLAMP], rows[row + SPIN]
        if clamp.w != FREE:
            rows[row + FRAME] = _clamp_turn(anchors, offsets, rope[2] + link, rows[row + FRAME], clamp, twist)
        rows[row + KEPT] = rows[row + STRAIN] * (1 - 1 / pull.w)
        rows[row + TURN], rows[row + SPIN] = rod_sweeps.trust(spin.xyz) * spin, Vec4(0.0)
        rows[row + CHANGE], rows[row + PULL] = (
            Vec4(pull.xyz, rows[row + CHANGE].w),
            Vec4(0.0, 0.0, 0.0, pull.w),
        )


@func
def _turn_frames(rope: Template, rows: Template, share: float) -> None:
    for link in rolled(rope[0], rope[1]):
        row = ROWS * link
        turn = share * rows[row + TURN]
        rows[row + FRAME], rows[row + SPIN] = turned(rows[row + FRAME], turn.xyz), rows[row + SPIN] + turn


@bulky
@kernel
def _solve(
    serial: Template,
    anchors: Vec4Array,
    offsets: Vec4Array,
    velocities: Vec4Array,
    predicted: Vec4Array,
    ropes: Int4Array,
    twists: FloatArray,
    rows: Vec4Array,
    gains: Mat3Array,
    step: float,
    fall_x: float,
    fall_y: float,
    fall_z: float,
    first_pass: int,
) -> None:
    ti.loop_config(serialize=serial)
    for index in range(ropes.shape[0]):
        rope = ropes[index]
        whole = rope_chain.whole_turn(anchors, velocities, predicted, rope, rows, ROWS, step, first_pass)
        for iteration in range(-first_pass, rope_chain.MOST_ITERATIONS):
            turn, settled = 0.0, False
            if iteration < 0:
                fall = Vec3(fall_x, fall_y, fall_z)
                damp(anchors, offsets, velocities, predicted, rope, rows, ROWS, TURN, step, fall)
                _begin(anchors, offsets, rope, rows, twists[index])
            else:
                rod_sweeps.condense(anchors, offsets, rope, rows, gains, whole)
                turn, settled = rod_sweeps.distribute(offsets, rope, rows, gains)
            share = rope_chain.LONGEST_TURN / max(turn, rope_chain.LONGEST_TURN)
            rope_chain.apply(offsets, rope, rows, ROWS, share)
            _turn_frames(rope, rows, share)
            if turn < rope_chain.SOLVED_TURN and settled:
                break
