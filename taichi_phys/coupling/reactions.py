"""Gives dynamic bodies the opposite of what they did to points, in the same substep.

Points meet a body as if nothing could turn it aside. Handing it their impulses back would fling one that is
lighter than they are. So the points that it touched ride on it, and all take the change of motion together:

    (M + Σ m·JᵀJ)·Δ = −Σ Jᵀ·impulse

M is the body's 6×6 mass, and J leads from its motion to a rider's: along the impulse, or every way if the
rider sticks. That solves all of a body's contacts at once, at any ratio of masses, and keeps momentum.
A contact cannot pull, so a rider from which the body draws away gets its push back, and all is solved again.

A wall may already have undone a rider's push. Then the ride only spares the wall some of that, or a light
body would throw a heavy point off the floor.
"""

from collections.abc import Sequence

from taichi_phys.motion.rotations import matrix_of
from taichi_phys.motion.touches import SLOTS, Touches
from taichi_phys.rigid.layout import (
    ANCHOR,
    ASLEEP,
    BUILD,
    INERTIA,
    MOVE,
    OFFSET,
    ORIENTATION,
    REST,
    ROWS,
    SPIN,
    VELOCITY,
    at,
    matrix_at,
)
from taichi_phys.rigid.system import RigidSystem
from taichi_phys.runtime import backend
from taichi_phys.runtime.lanes import optional
from taichi_phys.runtime.language import (
    FloatArray,
    IntArray,
    Template,
    Vec3,
    Vec4,
    Vec4Array,
    func,
    kernel,
    rolled,
    ti,
)
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.runtime.scan import chunks
from taichi_phys.runtime.vectors import composed, cross, dot, transposed, unit

STAGE = "reactions"

WIDTH, TOUCHED, SIZE = 7, 42, 43
"""A body's sums: six rows of the equation, each with its right side, and then a flag."""

ROUNDS = 2
"""Each after the first leaves out the riders that the last one would have pulled."""

PULL = 1e-5
"""Of its push: a rider is pulled if it ends with this much less than none. Any less may be rounding."""

MOST_SUMS = 2**17
"""On a GPU each thread has sums of its own for every body, so that their order is fixed."""


class Reactions:
    def __init__(
        self, memory: Memory, rigid: RigidSystem, shortfalls: Buffer, touches: Sequence[Touches]
    ) -> None:
        self._rigid, self._shortfalls, self._touches = rigid, shortfalls, touches
        self._step, count = rigid.step, rigid.bodies.count
        most = max(len(each.bodies) for each in touches)
        self._threads = 1 if backend.on_cpu() else max(min(chunks(most), MOST_SUMS // count), 1)
        self._sums = memory.zeros(self._threads * count * SIZE)
        self._changes = memory.zeros(2 * count, 4)
        """What each body's move and turn gain in this substep."""

    def record(self, recorder: Recorder) -> None:
        rigid, step, serial = self._rigid, self._step, backend.on_cpu()
        table, count = rigid.bodies.table, rigid.bodies.count
        bodies, sums = (table, self._shortfalls, self._changes), (count, self._sums, self._threads, step)
        for turn in range(ROUNDS):
            for each in self._touches:
                arguments = *each[:5], *bodies, *sums, turn > 0 and not each.are_ties
                recorder.add(STAGE, _sum, *arguments, nanoseconds=len(each.bodies), serial=serial)
            outputs = self._changes, rigid.stirred, rigid.expired, turn == ROUNDS - 1
            recorder.add(STAGE, _solve, table, *sums, *outputs, nanoseconds=1, serial=serial)
        for each in self._touches:
            riders = *each[:7], *bodies, len(each.bodies) // SLOTS, step
            recorder.add(STAGE, _ride, *riders, nanoseconds=len(each.bodies), serial=serial)


@func
def _arm(bodies: Template, shortfalls: Template, body: int, anchor: Vec4, start: Vec4) -> Vec3:
    """As the substep began, which is where an impulse must act to keep angular momentum.

    Points met the body where it was promised to be. From anywhere else, a push would spin a smooth ball.
    """
    promised = at(bodies, body, MOVE) + shortfalls[2 * body]
    return (anchor - at(bodies, body, ANCHOR) + (start - at(bodies, body, OFFSET) - promised)).xyz


@func
def _give(changes: Template, body: int, arm: Vec3) -> Vec3:
    """How far a body gives way there."""
    return changes[2 * body].xyz + cross(changes[2 * body + 1], arm)


@kernel
def _sum(
    serial: Template,
    anchors: Vec4Array,
    offsets: Vec4Array,
    velocities: Vec4Array,
    touched: IntArray,
    impulses: Vec4Array,
    bodies: Vec4Array,
    shortfalls: Vec4Array,
    changes: Vec4Array,
    count: int,
    sums: FloatArray,
    threads: int,
    step: float,
    lets_go: int,
) -> None:
    """If it `lets_go` of a rider, that one's entry in `touched` is negated."""
    ti.loop_config(serialize=serial)
    for thread in range(threads):
        share = (touched.shape[0] + threads - 1) // threads
        for slot in range(thread * share, min(thread * share + share, touched.shape[0])):
            if touched[slot] != 0:
                point, body, impulse = slot // SLOTS, abs(touched[slot]) - 1, impulses[slot]
                start = offsets[point] - step * velocities[point]
                arm = _arm(bodies, shortfalls, body, anchors[point], start)
                first = SIZE * (thread * count + body)
                sums[first + TOUCHED] = 1.0
                ridden = impulse.xyz + abs(impulse.w) * _give(changes, body, arm)
                is_pulled = lets_go & (dot(ridden + PULL * impulse.xyz, impulse) < 0)
                touched[slot] = ti.select(is_pulled, -1 - body, 1 + body)
                for axis in rolled(ti.select(is_pulled, 0, ti.select(impulse.w < 0, 3, 1))):
                    way = Vec3(axis == 0, axis == 1, axis == 2) if impulse.w < 0 else unit(impulse.xyz)
                    lever = ti.types.vector(6, ti.f32)(way, cross(arm, way))
                    for row in rolled(6):
                        for column in ti.static(range(WIDTH)):
                            term = (
                                abs(impulse.w) * lever[column % 6]
                                if ti.static(column < 6)
                                else -dot(impulse, way)
                            )
                            sums[first + WIDTH * row + column] = (
                                sums[first + WIDTH * row + column] + lever[row] * term
                            )


@func
def _eliminate(sums: Template, first: int) -> None:
    """Gauss and Jordan's method. The matrix is positive definite, so it needs no pivoting."""
    for pivot in rolled(6):
        for row in rolled(6):
            factor = sums[first + WIDTH * row + pivot] / sums[first + WIDTH * pivot + pivot]
            for column in rolled(ti.select(row == pivot, 0, WIDTH)):
                entry = first + WIDTH * row + column
                sums[entry] = sums[entry] - factor * sums[first + WIDTH * pivot + column]


@kernel
def _solve(
    serial: Template,
    bodies: Vec4Array,
    count: int,
    sums: FloatArray,
    threads: int,
    step: float,
    changes: Vec4Array,
    stirred: IntArray,
    expired: IntArray,
    is_final: int,
) -> None:
    """A sleeper keeps its new velocity, and is woken before the next substep."""
    ti.loop_config(serialize=serial)
    for body in range(count):
        first = SIZE * body
        for thread in rolled(1, threads):
            theirs = SIZE * (thread * count + body)
            for entry in rolled(ti.select(sums[theirs + TOUCHED] > 0, SIZE, 0)):
                sums[first + entry], sums[theirs + entry] = sums[first + entry] + sums[theirs + entry], 0.0
        if sums[first + TOUCHED] > 0:
            rotation = matrix_of(at(bodies, body, ORIENTATION))
            inertia = composed(composed(rotation, matrix_at(bodies, body, INERTIA)), transposed(rotation))
            for row in ti.static(range(3)):
                entry = first + (WIDTH + 1) * row
                sums[entry] = sums[entry] + 1 / at(bodies, body, BUILD).x
                for column in ti.static(range(3)):
                    entry = first + WIDTH * (3 + row) + 3 + column
                    sums[entry] = sums[entry] + inertia[row, column]
            _eliminate(sums, first)
            change = [sums[first + WIDTH * k + 6] / sums[first + WIDTH * k + k] for k in ti.static(range(6))]
            move, turn = Vec4(*change[:3], 0.0), Vec4(*change[3:], 0.0)
            changes[2 * body], changes[2 * body + 1] = move, turn
            if is_final:
                bodies[ROWS * body + VELOCITY] = Vec4((at(bodies, body, VELOCITY) + move / step).xyz, 1.0)
                bodies[ROWS * body + SPIN] = at(bodies, body, SPIN) + turn / step
                bodies[ROWS * body + REST].y = 0.0
                if at(bodies, body, REST).x == ASLEEP:
                    stirred[int(at(bodies, body, REST).z)], expired[0] = 1, 1
            for cleared in rolled(SIZE):
                sums[first + cleared] = 0.0


@kernel
def _ride(
    serial: Template,
    anchors: Vec4Array,
    offsets: Vec4Array,
    velocities: Vec4Array,
    touched: IntArray,
    impulses: Vec4Array,
    stops: Vec4Array,
    lags: Vec4Array,
    bodies: Vec4Array,
    shortfalls: Vec4Array,
    changes: Vec4Array,
    count: int,
    step: float,
) -> None:
    ti.loop_config(serialize=serial)
    for point in range(count):
        for slot in rolled(SLOTS * point, SLOTS * point + ti.select(touched[SLOTS * point] != 0, SLOTS, 0)):
            body, impulse, offset = abs(touched[slot]) - 1, impulses[slot], offsets[point]
            if body >= 0 and offset.w > 0:
                arm = _arm(bodies, shortfalls, body, anchors[point], offset - step * velocities[point])
                move, way = _give(changes, body, arm), unit(impulse.xyz)
                if touched[slot] < 0:
                    move = -offset.w * impulse.xyz
                elif impulse.w >= 0:
                    move = (impulse.w * offset.w * dot(move, way)) * way
                stop = stops[point].xyz
                spared = ti.math.clamp(dot(move, stop) / (dot(stop, stop) + 1e-30), 0.0, 1.0) * stop
                if abs(optional(lags, point).xyz).sum() > 0:  # it cannot follow
                    lags[point] = lags[point] - Vec4(move, 0.0)
                else:
                    offsets[point] = offset + Vec4(move - spared, 0.0)
                velocities[point] = velocities[point] + Vec4((move - spared) / step, 0.0)
            touched[slot] = 0
