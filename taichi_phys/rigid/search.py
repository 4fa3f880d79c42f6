"""The broad phase: pairs of pieces that could touch within a span, with a mesh's triangles taken singly."""

from collections.abc import Sequence

import numpy as np

from taichi_phys.arrays import Floats
from taichi_phys.collision import bvh, kinds
from taichi_phys.collision.bvh import STAGE, Bvh
from taichi_phys.collision.cores import core_of, placed
from taichi_phys.collision.kinds import BODY, ENTRY, GROUND, KIND, MESH, SIZE
from taichi_phys.collision.pieces import Pieces
from taichi_phys.collision.triangle_sets import next_triangle
from taichi_phys.motion.rotations import matrix_of
from taichi_phys.rigid.bodies import Bodies
from taichi_phys.rigid.layout import (
    ASLEEP,
    BUILD,
    COVER,
    FORCE,
    HALT,
    LAYERS,
    ORIENTATION,
    REST,
    ROWS,
    SPIN,
    VELOCITY,
    at,
    position_of,
)
from taichi_phys.rigid.moving import swing_of
from taichi_phys.runtime.language import (
    FloatArray,
    Int4Array,
    IntArray,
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
from taichi_phys.runtime.scan import Tally
from taichi_phys.runtime.vectors import back, length

SLACK = 0.01
"""Of a body's size: the least margin round it."""

SWEEP = 0.25
"""Of its reach: the most that is allowed for a body's turning, beyond a step's worth."""

VEER = 0.1
"""Of its travel: what is allowed for a body being turned aside."""

ENDLESS = 1e15

HORIZON, STEP = range(2)


class Search:
    def __init__(
        self,
        memory: Memory,
        bodies: Bodies,
        pieces: Pieces,
        gravity: Floats,
        joined: Sequence[tuple[int, int, int]],
        broken: Buffer,
    ) -> None:
        """`joined` lists bodies that do not collide, and the joint that must be `broken` before they do."""
        self._memory, self._bodies, self._pieces, self._gravity = memory, bodies, pieces, gravity
        self.times, self.threats = memory.zeros(2), memory.zeros(bodies.count, 4)
        """The span's length and the step; and for each body, how far a knock could send it, and its HALT."""
        self._boxes = memory.zeros(bvh.ROWS * pieces.count, 4)
        typical = 2 * float(np.median(pieces.sizes[bodies.dynamic]))
        self._tree = Bvh(memory, self._boxes, pieces.dynamic_count, typical)
        self._tally = Tally(memory, STAGE, self._tree.total)
        mates = np.array(sorted([*joined, *((b, a, joint) for a, b, joint in joined)]), int).reshape(-1, 3)
        starts = np.searchsorted(mates[:, 0], np.arange(bodies.count + 1))
        self._mates = memory.upload(starts), memory.upload(mates[:, 1:].ravel()), broken
        self.count, self.total = 0, self._tally.total
        self.candidates = memory.zeros(0, 4, dtype=int)
        """Piece a, which is dynamic; piece b; b's triangle; and a place for the narrow phase's count."""
        self.firsts = memory.zeros(pieces.dynamic_count + 1, dtype=int)
        """Where the candidates of each piece a start."""

    def record(self, recorder: Recorder, regrouping: bool) -> None:
        """The tree need only be regrouped once a frame."""
        bodies, pieces, tree = self._bodies, self._pieces, self._tree
        shapes = bodies.table, pieces.table, pieces.ids, pieces.geometry, self._boxes
        arguments = *shapes, self.times, self.threats, *self._gravity
        recorder.add(STAGE, _bound, *arguments, nanoseconds=100 * pieces.count)
        if regrouping:
            tree.record_build(recorder)
        tree.record_refit(recorder)
        tree.record_pairs(recorder)
        recorder.call(lambda: self._tally.expect(tree.pair_count))
        lists = tree.pairs, tree.starts, self._tally.sources, self._tally.starts, self.candidates, self.firsts
        for storing in False, True:
            if storing:
                recorder.call(self._make_room)
            arguments = *shapes, pieces.heights, *self._mates, *lists, storing
            recorder.add(STAGE, _list, *arguments, nanoseconds=lambda: 1 + 10 * tree.pair_count)

    def _make_room(self) -> None:
        self.count = self._tally.sum_up()
        self._memory.reserve(self.candidates, self.count)


@bulky
@kernel
def _bound(
    serial: Template,
    bodies: Vec4Array,
    table: Vec4Array,
    ids: Int4Array,
    geometry: Vec4Array,
    boxes: Vec4Array,
    periods: FloatArray,
    threats: Vec4Array,
    gravity_x: float,
    gravity_y: float,
    gravity_z: float,
) -> None:
    """A body is covered along its path, and for a step's travel in any direction, in case it bounces."""
    ti.loop_config(serialize=serial)
    for body in range(threats.shape[0]):
        horizon, step, build = periods[HORIZON], periods[STEP], at(bodies, body, BUILD)
        velocity, swing = at(bodies, body, VELOCITY).xyz, swing_of(bodies, body, at(bodies, body, SPIN).xyz)
        slack = min(swing * horizon, SWEEP * build.z + swing * step, 2 * build.z)
        if at(bodies, body, REST).x >= ASLEEP:
            pull = length(Vec3(gravity_x, gravity_y, gravity_z) + build.x * at(bodies, body, FORCE).xyz)
            slack += (
                SLACK * build.y
                + pull * horizon * (horizon + step) / 2
                + length(velocity) * (step + VEER * horizon)
            )
        bodies[ROWS * body + COVER] = Vec4(horizon * velocity, slack + threats[body].x)
        bodies[ROWS * body + HALT], threats[body] = (
            Vec4(threats[body].y, 0.0, at(bodies, body, REST).w, 0.0),
            Vec4(0.0),
        )
        bodies[ROWS * body + REST].w = 0.0
    ti.loop_config(serialize=serial)
    for piece in range(ids.shape[0]):
        body, entry, size = ids[piece][BODY], ids[piece][ENTRY], table[kinds.ROWS * piece + SIZE]
        position, cover = position_of(bodies, body), at(bodies, body, COVER)
        core = core_of(table, ids, piece, matrix_of(at(bodies, body, ORIENTATION)), position)
        low, high = Vec3(ENDLESS), Vec3(-ENDLESS)
        for row in rolled(entry + 1, entry + 1 + int(geometry[entry].x)):
            corner = placed(core, geometry[row])
            low, high = min(low, corner), max(high, corner)
        if core.kind == GROUND:
            low, high = Vec3(-ENDLESS), Vec3(ENDLESS, ENDLESS, position.z)
        margin = size.x + cover.w + 3e-7 * abs(position)
        low, high = low + min(cover.xyz, 0.0) - margin, high + max(cover.xyz, 0.0) + margin
        for row in ti.static(range(bvh.ROWS)):
            boxes[bvh.ROWS * piece + row] = Vec4(
                low if ti.static(row in (bvh.LOW, bvh.END_LOW)) else high, size.w
            )


@func
def _collide(bodies: Template, mates: Template, a: int, b: int) -> int:
    starts, others, broken = ti.static(*mates)
    layers_a, layers_b = ti.cast(at(bodies, a, LAYERS), int), ti.cast(at(bodies, b, LAYERS), int)
    collide = int((layers_a.x & layers_b.y | layers_b.x & layers_a.y) == 0)
    for mate in rolled(starts[a], starts[a + 1]):
        if others[2 * mate] == b and not broken[others[2 * mate + 1]]:
            collide = 0
    return collide


@bulky
@kernel
def _list(
    serial: Template,
    bodies: Vec4Array,
    table: Vec4Array,
    ids: Int4Array,
    geometry: Vec4Array,
    boxes: Vec4Array,
    heights: FloatArray,
    mate_starts: IntArray,
    mates: IntArray,
    broken: IntArray,
    pairs: IntArray,
    pair_starts: IntArray,
    pair_count: IntArray,
    starts: IntArray,
    candidates: Int4Array,
    firsts: IntArray,
    storing: int,
) -> None:
    ti.loop_config(serialize=serial)
    for pair in range(pair_count[0]):
        a, b, found, triangle = pairs[2 * pair], pairs[2 * pair + 1], 0, -1
        other, has_triangles = ids[b][BODY], ids[b][KIND] >= MESH
        low, high = boxes[bvh.ROWS * a + bvh.LOW].xyz, boxes[bvh.ROWS * a + bvh.HIGH].xyz
        if has_triangles:
            rotation, cover = matrix_of(at(bodies, other, ORIENTATION)), at(bodies, other, COVER)
            whole = core_of(table, ids, b, rotation, position_of(bodies, other))
            centre = back(whole.matrix, (low + high - cover.xyz) / 2 - whole.origin)
            halves = back(abs(whole.matrix), (high - low + abs(cover.xyz)) / 2) + cover.w
            low, high = centre - halves, centre + halves
        more = _collide(bodies, [mate_starts, mates, broken], ids[a][BODY], other)
        while more:
            more = 0
            if has_triangles:
                triangle = next_triangle(geometry, heights, ids[b], low, high, triangle)
                more = int(triangle >= 0)
            if more or not has_triangles:
                if storing:
                    candidates[starts[pair] + found] = ti.Vector([a, b, triangle, 0])
                found += 1
        if not storing:
            starts[pair] = found
    ti.loop_config(serialize=serial)
    for piece in range(firsts.shape[0]):
        firsts[piece] = 0
        if storing and pair_count[0] > 0:
            firsts[piece] = starts[pair_starts[piece]]
