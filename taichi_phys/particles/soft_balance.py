"""Takes back any push or twist that a pass gave to a free piece of a soft body.

Inner forces give none. But a solve that stops early is not in balance, a sweep under steady stress has a
steady torque, and forces that act at a step's end lose (ω·h)² of a spin in every step.
"""

from collections.abc import Sequence

import numpy as np

from taichi_phys.motion.points import Points
from taichi_phys.particles.soft_solid import SoftSolid
from taichi_phys.runtime.language import IntArray, Template, Vec3, Vec4, Vec4Array, func, kernel, rolled, ti
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.runtime.scan import CHUNK
from taichi_phys.runtime.vectors import cross, dot, length

SUMS = 5
"""Rows for a chunk: Σm·r and Σm; Σm·Δ and the held points; Σm·r×Δ; the diagonal and the rest of Σm·r·rᵀ."""

MOST_TURN = 0.1
"""Radians. It is made along tangents, so more would swell a body that is springing out of a crush."""

ROUNDING = 1e-6
"""Of the inertia about the piece's first point. It keeps that about a very heavy point above zero."""


class Balance:
    def __init__(self, memory: Memory, parts: Sequence[tuple[slice, SoftSolid]], points: Points) -> None:
        self._points, self.before = points, memory.zeros(points.count, 4)
        """The offsets that the pass began with."""
        pieces = [span.start + piece for span, solid in parts for piece in solid.free_pieces()]
        cuts = [np.split(piece, range(CHUNK, len(piece), CHUNK)) for piece in pieces]
        chunks = [chunk for cut in cuts for chunk in cut]
        self._members = memory.upload(np.concatenate([np.zeros(0, int), *chunks]))
        self._layout = [
            memory.upload(np.cumsum([0, *map(len, chunks)])),
            memory.upload(np.cumsum([0, *map(len, cuts)])),
            memory.upload(np.arange(len(cuts)).repeat([len(cut) for cut in cuts])),
        ]
        self._counts, self._sums = (len(chunks), len(pieces)), memory.zeros(SUMS * len(chunks), 4)

    def record_copy(self, recorder: Recorder) -> None:
        buffers = self._members, self._points.offsets, self.before
        recorder.add("balance", _copy, *buffers, nanoseconds=len(self._members))

    def record(self, recorder: Recorder, step: float) -> None:
        points = self._points
        state = points.anchors, points.offsets, points.predicted, points.velocities, self.before
        layout = self._members, *self._layout, self._sums, *self._counts
        recorder.add("balance", _balance, *state, *layout, step, nanoseconds=12 * len(self._members))


@kernel
def _copy(serial: Template, members: IntArray, offsets: Vec4Array, before: Vec4Array) -> None:
    ti.loop_config(serialize=serial)
    for member in range(members.shape[0]):
        before[members[member]] = offsets[members[member]]


@func
def _spin(squares: Vec3, products: Vec3, moment: Vec3, floor: float) -> Vec3:
    """The moment over the inertia, from the points' second moments."""
    diagonal = squares.yzx + squares.zxy + floor
    scale = 1 / max(diagonal.sum(), 1e-20)
    first = Vec3(diagonal[0], -products[0], -products[2]) * scale
    second = Vec3(-products[0], diagonal[1], -products[1]) * scale
    third = Vec3(-products[2], -products[1], diagonal[2]) * scale
    a, b, c = cross(second, third), cross(third, first), cross(first, second)
    return (a * moment[0] + b * moment[1] + c * moment[2]) * (scale / max(dot(first, a), 1e-12))


@kernel
def _balance(
    serial: Template,
    anchors: Vec4Array,
    offsets: Vec4Array,
    predicted: Vec4Array,
    velocities: Vec4Array,
    before: Vec4Array,
    members: IntArray,
    chunk_starts: IntArray,
    piece_starts: IntArray,
    piece_of_chunk: IntArray,
    sums: Vec4Array,
    chunk_count: int,
    piece_count: int,
    step: float,
) -> None:
    """Arms lead from the piece's first anchor to where the points began the substep."""
    ti.loop_config(serialize=serial)
    for chunk in range(chunk_count):
        origin = anchors[members[chunk_starts[piece_starts[piece_of_chunk[chunk]]]]]
        totals = [Vec4(0.0) for _ in ti.static(range(SUMS))]
        for member in rolled(chunk_starts[chunk], chunk_starts[chunk + 1]):
            point = members[member]
            arm = ((anchors[point] - origin) + (predicted[point] - step * velocities[point])).xyz
            move, weight = (offsets[point] - before[point]).xyz, offsets[point].w
            mass = ti.select(weight > 0, 1 / weight, 1.0)
            lever = mass * arm
            totals[0] += Vec4(lever, mass)
            totals[1] += Vec4(mass * move, float(weight <= 0))
            totals[2] += Vec4(cross(lever, move), 0.0)
            totals[3] += Vec4(lever * arm, 0.0)
            totals[4] += Vec4(lever * arm.yzx, 0.0)
        for row in ti.static(range(SUMS)):
            sums[SUMS * chunk + row] = totals[row]
    ti.loop_config(serialize=serial)
    for piece in range(piece_count):
        first = SUMS * piece_starts[piece]
        for row in rolled(first + SUMS, SUMS * piece_starts[piece + 1]):
            sums[first + row % SUMS] = sums[first + row % SUMS] + sums[row]
        centre, shift, moment, squares, products = [
            sums[first + row].xyz / sums[first].w for row in ti.static(range(SUMS))
        ]
        own = squares - centre * centre, products - centre * centre.yzx, moment - cross(centre, shift)
        spin = _spin(own[0], own[1], own[2], ROUNDING * squares.sum())
        spin *= MOST_TURN / max(length(spin), MOST_TURN)
        is_free = float(sums[first + 1].w == 0)
        sums[first], sums[first + 1] = (
            Vec4(shift - cross(spin, centre), 0.0) * is_free,
            Vec4(spin, 0.0) * is_free,
        )
    ti.loop_config(serialize=serial)
    for chunk in range(chunk_count):
        first = piece_starts[piece_of_chunk[chunk]]
        origin, shift, spin = (
            anchors[members[chunk_starts[first]]],
            sums[SUMS * first],
            sums[SUMS * first + 1],
        )
        for member in rolled(chunk_starts[chunk], chunk_starts[chunk + 1]):
            point = members[member]
            arm = (anchors[point] - origin) + (predicted[point] - step * velocities[point])
            offsets[point] = offsets[point] - (shift + Vec4(cross(spin, arm), 0.0))
