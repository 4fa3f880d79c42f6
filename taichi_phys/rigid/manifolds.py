"""The narrow phase: a manifold for each candidate, with the impulses that the last one ended with.

A pair that has hardly moved keeps its manifold, which is quick, and lets a pile be truly still.
"""

import numpy as np

from taichi_phys.arrays import Floats, Ints
from taichi_phys.collision import kinds
from taichi_phys.collision.clipping import POINTS
from taichi_phys.collision.cores import FAR, core_of
from taichi_phys.collision.gjk import Margin, allowance
from taichi_phys.collision.kinds import BODY, BOX, CYLINDER, GROUND, KIND, MESH, SIZE
from taichi_phys.collision.meeting import SLOP, meet, near_part, triangle_of
from taichi_phys.collision.pieces import Pieces
from taichi_phys.motion.rotations import inverse, matrix_of, product, rotated
from taichi_phys.rigid import layout
from taichi_phys.rigid.bodies import Bodies
from taichi_phys.rigid.layout import (
    ASLEEP,
    AWAKE,
    BUILD,
    COVER,
    DRIVEN,
    HALT,
    LAYERS,
    ORIENTATION,
    REST,
    SPIN,
    at,
    way_between,
)
from taichi_phys.rigid.search import HORIZON, STEP, SWEEP, Search
from taichi_phys.runtime.backup import Copying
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
from taichi_phys.runtime.vectors import dot, length, unit

STAGE = "narrow phase"

NORMAL, PLACE, TURN, POINT, PRESS, RUB, ROLL, ROWS = 0, 1, 2, 3, 7, 8, 9, 10
"""A manifold's rows. Its geometry is in b's axes, at the pose for which it was made.

NORMAL  from b to a, and the gap
PLACE   with TURN, a's pose; and 1 if they are entangled
POINT   four rows: a point of a, from its centre of mass, and its gap
PRESS   each point's impulse in a substep
RUB     in world axes, friction's impulse; and its moment about the normal
ROLL    in world axes, the moment that resists rolling
"""

COUNT = 3
"""In a candidate: how many points it has, or -1 if its pieces were too far apart to look."""

BODY_A, BODY_B, IS_NEAR, SLOT = range(4)
"""A manifold's `ends`."""

REUSE_FLAT, REUSE_ROUND = 5e-3, 5e-4
"""Of a pair's size: how far it may move and keep its manifold. A round shape would roll as on a facet."""

OVERSHOOT = 1.25
"""Paths are followed this much further than foreseen, or a pair about to pass would be stopped short."""

WALL = 4.0
"""What cannot move, and reaches this many times as far as a body does, is a wall to it."""

ENTANGLED = 0.25
"""Of a pair's size. Pieces that start with so deep an overlap would each push their own way out, and
lock, so all that overlap push the bodies' centres apart until they are clear.
"""

VIOLENT = 0.5
"""Of its size in a substep. After an impact at this speed, a body could be through something before the
next search. So the search is redone, for paths that end at the impact and may go on from there in any way.
"""


class Manifolds:
    def __init__(
        self, memory: Memory, bodies: Bodies, pieces: Pieces, search: Search, stirred: Buffer
    ) -> None:
        self._memory, self._search = memory, search
        self.rows, self.ends = memory.zeros(0, 4), memory.zeros(0, 4, dtype=int)
        self.past_rows = memory.zeros(0, 4)
        self.past_candidates = memory.zeros(0, 4, dtype=int)
        self.past_firsts = memory.zeros(len(search.firsts), dtype=int)
        self._keep_firsts = Copying(memory, [search.firsts], [self.past_firsts]).run
        self.threatened = memory.zeros(1, dtype=int)
        """How many substeps before the span's end the first violent impact comes, or zero."""
        shapes = bodies.table, pieces.table, pieces.ids, pieces.geometry, pieces.heights
        now = search.total, search.firsts, search.candidates, self.rows, self.ends
        past = self.past_firsts, self.past_candidates, self.past_rows
        self._arguments = *shapes, *now, *past, search.times, search.threats, self.threatened, stirred

    def record(self, recorder: Recorder) -> None:
        recorder.call(self._make_room)
        recorder.add(STAGE, _touch, *self._arguments, nanoseconds=lambda: 1000 * self._search.count)

    def _make_room(self) -> None:
        self._memory.reserve(self.rows, ROWS * self._search.count)
        self._memory.reserve(self.ends, self._search.count)

    def make_room_to_keep(self) -> None:
        self._memory.reserve(self.past_rows, ROWS * self._search.count)
        self._memory.reserve(self.past_candidates, self._search.count)
        self._keep_firsts()

    @property
    def past_count(self) -> int:
        return int(self.past_firsts.take(np.array([-1]))[0])

    def read_past(self) -> tuple[Ints, Floats]:
        rows = self.past_rows.read()[: ROWS * self.past_count].reshape(-1, ROWS, 4)
        return self.past_candidates.read()[: self.past_count], rows

    def write_past(self, candidates: Ints, rows: Floats) -> None:
        self._memory.fill_start(self.past_candidates, candidates)
        self._memory.fill_start(self.past_rows, rows.reshape(-1, 4))
        self.past_firsts.write(np.searchsorted(candidates[:, 0], np.arange(len(self.past_firsts))))


@func
def relative_pose(bodies: Template, a: int, b: int) -> Template:
    """Of a, in b's axes."""
    into_b = inverse(at(bodies, b, ORIENTATION))
    return rotated(into_b, way_between(bodies, b, a)), product(into_b, at(bodies, a, ORIENTATION))


@func
def size_of_pair(size_a: float, size_b: float) -> float:
    """The ground has none."""
    return ti.select(size_b > 0, min(size_a, size_b), size_a)


@func
def _recall(past_firsts: Template, past_candidates: Template, candidate: Template, rank: int) -> int:
    """Where the same pair was last time, or -1. It is most likely to have the same rank among a's."""
    first, found = past_firsts[candidate.x], -1
    count = past_firsts[candidate.x + 1] - first
    for tried in range(count):
        index = first + (rank + tried) % count
        if (past_candidates[index].yz == candidate.yz).all():
            found = index
            break
    return found


@func
def _inherit(rows: Template, first: int, count: int, past_rows: Template, past: int, past_count: int) -> Vec4:
    """Each old point hands its impulse to the nearest new one."""
    press = Vec4(0.0)
    for old in rolled(past_count if count > 0 else 0):
        nearest, closest = 0, FAR
        for new in rolled(count):
            apart = length(rows[first + POINT + new] - past_rows[past + POINT + old])
            if apart < closest:
                nearest, closest = new, apart
        press[nearest] += past_rows[past + PRESS][old]
    return press


@func
def _turn_of(bodies: Template, body: int, into: Vec4, seconds: float) -> Vec3:
    """No more than a span can hold."""
    turn = seconds * rotated(into, at(bodies, body, SPIN).xyz)
    return turn / max(length(turn) / (2 * SWEEP), 1.0)


@func
def _is_wall(bodies: Template, a: int, b: int) -> bool:
    build = at(bodies, b, BUILD)
    return (build.x == 0) & ((build.z == 0) | (build.z > WALL * at(bodies, a, BUILD).z))


@func
def _guard_centre(points: Template, count: int, normal: Vec3, size: float) -> int:
    """Add a point near a's centre, to be solved last, for the furthest if need be. Returns the new count.

    A violent blow on a corner spins a body so fast that its centre would pass the wall within the substep.
    """
    index, level = 0, dot(points[0, :], normal) - points[0, 3]
    for other in rolled(count):
        index = ti.select(points[other, 3] > points[index, 3], other, index)
    last, guard = min(count, POINTS - 1), Vec4(-size / 2 * normal, -size / 2 - level)
    for part in ti.static(range(4)):
        if count == POINTS:
            points[index, part] = points[last, part]
        points[last, part] = guard[part]
    return last + 1


@func
def _are_intricate(bodies: Template, a: int, b: int) -> bool:
    """Whether both can move, and one has several pieces."""
    return (max(at(bodies, a, LAYERS).z, at(bodies, b, LAYERS).z) > 1) & (at(bodies, b, BUILD).x > 0)


@bulky
@kernel
def _touch(
    serial: Template,
    bodies: Vec4Array,
    table: Vec4Array,
    ids: Int4Array,
    geometry: Vec4Array,
    heights: FloatArray,
    total: IntArray,
    firsts: IntArray,
    candidates: Int4Array,
    rows: Vec4Array,
    ends: Int4Array,
    past_firsts: IntArray,
    past_candidates: Int4Array,
    past_rows: Vec4Array,
    periods: FloatArray,
    threats: Vec4Array,
    threatened: IntArray,
    stirred: IntArray,
) -> None:
    ti.loop_config(serialize=serial)
    for index in range(total[0]):
        candidate, first = candidates[index], ROWS * index
        piece_a, piece_b = candidate.x, candidate.y
        a, b, kind = ids[piece_a][BODY], ids[piece_b][BODY], ids[piece_b][KIND]
        extent = table[kinds.ROWS * piece_a + SIZE]
        size = size_of_pair(extent.y, table[kinds.ROWS * piece_b + SIZE].y)
        place, turn = relative_pose(bodies, a, b)
        cover_a, cover_b = at(bodies, a, COVER), at(bodies, b, COVER)
        into_b, slack = inverse(at(bodies, b, ORIENTATION)), cover_a.w + cover_b.w
        travel_a, travel_b = rotated(into_b, cover_a.xyz), rotated(into_b, cover_b.xyz)
        margin = Margin(slack, travel_a, travel_b)

        past = _recall(past_firsts, past_candidates, candidate, index - firsts[piece_a])
        count, is_kept, guess = 0, False, Vec3(0.0)
        for row in rolled(ROWS):
            rows[first + row] = Vec4(0.0)
            if past >= 0:
                rows[first + row] = past_rows[ROWS * past + row]
        if past >= 0:
            count, guess = past_candidates[past][COUNT], rows[first + NORMAL].xyz
            shift = place - rows[first + PLACE].xyz
            swing = 2 * extent.z * length(product(turn, inverse(rows[first + TURN])))
            tolerance = size * ti.select(min(ids[piece_a][KIND], kind) <= CYLINDER, REUSE_ROUND, REUSE_FLAT)
            is_apart = rows[first + NORMAL].w + dot(guess, shift) - swing > allowance(margin, guess)
            is_kept = ti.select(
                count < 0, is_apart, length(shift) + swing + length(travel_a - travel_b) < tolerance
            )

        if not is_kept:
            core_a = core_of(table, ids, piece_a, matrix_of(turn), Vec3(0.0))
            core_b = core_of(table, ids, piece_b, ti.Matrix.identity(float, 3), -place)
            wings, past_count = ti.Vector.zero(float, 9), count
            if kind >= MESH:
                core_b = triangle_of(geometry, heights, ids[piece_b], core_b, candidate.z, wings)
            elif (kind == BOX) | (kind == GROUND):
                core_b = near_part(core_b, 2 * (extent.z + slack + length(travel_a) + length(travel_b)))
            if dot(guess, guess) < 0.5:
                guess = unit(core_a.origin - core_b.origin + Vec3(0.0, 0.0, 1e-4 * size))
            halt = max(at(bodies, a, HALT).x, at(bodies, b, HALT).x)
            share = ti.select(halt > 0, 1 - halt, OVERSHOOT)
            turns = [_turn_of(bodies, body, into_b, share * periods[HORIZON]) for body in ti.static((a, b))]
            motion = [share * (travel_a - travel_b), turns[0], turns[1], place]
            went, normal, gap, count, points = meet(
                geometry, core_a, core_b, wings, kind, guess, motion, size, margin
            )
            were_entangled = at(bodies, a, HALT).z * at(bodies, b, HALT).z > 0
            is_deep = ti.select(were_entangled, gap < -SLOP * size, (past < 0) & (gap < -ENTANGLED * size))
            is_entangled = is_deep & _are_intricate(bodies, a, b)
            if is_entangled:
                went, normal, count = Vec3(0.0), unit(place + 1e-3 * size * Vec3(1.0, 2.0, 3.0)), 1
                points[0, :] = Vec4(0.0, 0.0, 0.0, gap)
            if halt > 0 and count > 0 and _is_wall(bodies, a, b):
                count = _guard_centre(points, count, normal, size)
            rows[first + NORMAL], rows[first + TURN] = Vec4(normal, gap), turn
            rows[first + PLACE] = Vec4(place + went, is_entangled)
            for point in rolled(POINTS):
                rows[first + POINT + point] = points[point, :]
            rows[first + PRESS] = _inherit(rows, first, count, past_rows, ROWS * past, past_count)

        normal = rows[first + NORMAL].xyz
        gap = rows[first + NORMAL].w + dot(normal, place - rows[first + PLACE].xyz)
        closing = ti.Vector([-dot(normal, travel_a), dot(normal, travel_b)])
        is_near = (count > 0) & (gap < allowance(margin, normal))
        candidates[index][COUNT], ends[index] = count, ti.Vector([a, b, int(is_near), -1])
        for side in rolled(2 if is_near else 0):
            own, other = ti.select(side, b, a), ti.select(side, a, b)
            rest, status, build = at(bodies, own, REST), at(bodies, other, REST).x, at(bodies, own, BUILD)
            bodies[layout.ROWS * own + HALT].y = 1.0
            if rows[first + PLACE].w > 0:
                bodies[layout.ROWS * own + REST].w = 1.0
            if (rest.x == ASLEEP) & ((status == AWAKE) | (status == DRIVEN)):
                stirred[int(rest.z)] = 1
            if (gap < closing.sum()) & (build.x > 0):
                substeps, left = periods[HORIZON] / periods[STEP], 1 - max(gap, 0.0) / (closing.sum() + 1e-30)
                knock = 2 * closing[1 - side] / substeps * build.x / (build.x + at(bodies, other, BUILD).x)
                if max(knock, closing[side] / substeps) > VIOLENT * build.y:
                    ti.atomic_max(threats[own].x, knock)
                    ti.atomic_max(threats[own].y, left)
                    ti.atomic_max(threatened[0], int(ti.ceil(left * substeps)))
