"""The colliders' table, led by the rigid solver from one substep to the next.

Points push a body as if it were free, and then its own supports may hold it back. The table keeps that
shortfall, and makes it up in the next substep. So a light body on the floor is a stiff spring to its load.
"""

import numpy as np

from taichi_phys.collision import colliders as table_rows
from taichi_phys.collision.colliders import Colliders, Track, swing
from taichi_phys.motion.rotations import product, rotated, turned
from taichi_phys.rigid.bodies import Bodies
from taichi_phys.rigid.layout import (
    ANCHOR,
    BUILD,
    FIXED,
    MOVE,
    OFFSET,
    ORIENTATION,
    SPIN,
    VELOCITY,
    at,
    status_of,
)
from taichi_phys.runtime.language import Compiled, FloatArray, Template, Vec4, Vec4Array, kernel, ti
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.runtime.vectors import dot, length

MOST_MOVE, MOST_TURN = 1.0, 0.3
"""Of a shortfall, in reaches and in rad. Beyond these the spring yields, and its load sinks into the body.

Points ride on a body in straight lines. Turned much further, it would swing back through them instead.
"""


class BodyTrack(Track):
    """All systems share it."""

    is_led = True

    def __init__(
        self, memory: Memory, colliders: Colliders, bodies: Bodies, substeps: int, step: float
    ) -> None:
        super().__init__(memory, colliders, substeps)
        self.open()
        parts, self._bodies, self._step = colliders.parts, bodies, step
        origins, orientations = parts.posed(-bodies.centres, np.tile([0, 0, 0, 1.0], (bodies.count, 1)))
        seats = np.column_stack([origins, colliders.constants.radii, orientations])
        self._seats = memory.upload(seats.reshape(-1, 4))
        """For each collider, from its body's centre: its origin and its radius; and its orientation."""
        self.shortfalls = memory.zeros(2 * bodies.count, 4)
        """The move and the turn that points saw each body make in the last substep, and that it did not."""

    def record_advance(self, recorder: Recorder) -> None:
        """No system advances it by itself."""

    def record_aim(self, recorder: Recorder) -> None:
        """Put the colliders where the bodies are, heading on as those now move."""
        arguments = (
            self._bodies.table,
            self.shortfalls,
            self._seats,
            self.table,
            self.strides,
            len(self),
            self._step,
            self.fastest,
        )
        recorder.add("colliders", _aim, *arguments, nanoseconds=30 * len(self))

    def record_lead(self, recorder: Recorder) -> None:
        super().record_advance(recorder)

    def record_promise(self, recorder: Recorder) -> None:
        """While the bodies have the velocities that points have seen."""
        self._record_strides(recorder, _promise)

    def record_shortfall(self, recorder: Recorder) -> None:
        self._record_strides(recorder, _fall_short)

    def _record_strides(self, recorder: Recorder, own: Compiled) -> None:
        arguments = self._bodies.table, self._bodies.count, self._step, self.shortfalls
        recorder.add("colliders", own, *arguments, nanoseconds=3 * self._bodies.count)


@kernel
def _promise(serial: Template, bodies: Vec4Array, count: int, step: float, shortfalls: Vec4Array) -> None:
    ti.loop_config(serialize=serial)
    for body in range(count):
        for part, row in ti.static(enumerate((VELOCITY, SPIN))):
            shortfalls[2 * body + part] = Vec4(step * at(bodies, body, row).xyz, 0.0)


@kernel
def _fall_short(serial: Template, bodies: Vec4Array, count: int, step: float, shortfalls: Vec4Array) -> None:
    ti.loop_config(serialize=serial)
    for body in range(count):
        most = MOST_MOVE * at(bodies, body, BUILD).z, MOST_TURN
        for part, row in ti.static(enumerate((VELOCITY, SPIN))):
            owed = (shortfalls[2 * body + part] - step * at(bodies, body, row)).xyz
            shortfalls[2 * body + part] = Vec4(owed * min(most[part] / (length(owed) + 1e-30), 1.0), 0.0)


@kernel
def _aim(
    serial: Template,
    bodies: Vec4Array,
    shortfalls: Vec4Array,
    seats: Vec4Array,
    table: Vec4Array,
    strides: Vec4Array,
    count: int,
    step: float,
    fastest: FloatArray,
) -> None:
    ti.loop_config(serialize=serial)
    for _ in range(1):
        fastest[0] = 0.0
    ti.loop_config(serialize=serial)
    for collider in range(count):
        row, seat = table_rows.ROWS * collider, seats[2 * collider]
        body = abs(table_rows.owner_of(table, row)) - 1
        strides[2 * collider], strides[2 * collider + 1] = Vec4(0.0), Vec4(0.0, 0.0, 0.0, 1.0)
        if status_of(bodies, body) != FIXED:
            owed, owed_turn = shortfalls[2 * body].xyz, shortfalls[2 * body + 1].xyz
            own, turn = (
                turned(at(bodies, body, ORIENTATION), owed_turn),
                step * at(bodies, body, SPIN).xyz - owed_turn,
            )
            arm, rotation = rotated(own, seat.xyz), turned(Vec4(0.0, 0.0, 0.0, 1.0), turn)
            anchor, orientation = at(bodies, body, ANCHOR), product(own, seats[2 * collider + 1])
            offset = (at(bodies, body, OFFSET) + at(bodies, body, MOVE)).xyz + owed + arm
            travel = step * at(bodies, body, VELOCITY).xyz - owed + swing(rotation, arm)
            steady = turned(Vec4(0.0, 0.0, 0.0, 1.0), turn + owed_turn)
            strides[2 * collider] = Vec4(step * at(bodies, body, VELOCITY).xyz + swing(steady, arm), 0.0)
            strides[2 * collider + 1] = steady
            # The body did not end the last substep quite where it was heading, and that counts as travel too.
            before = table[row + table_rows.ORIENTATION]
            twist = orientation - before * ti.select(
                dot(orientation, before) + orientation.w * before.w < 0, -1.0, 1.0
            )
            missed = length(table_rows.arm_from(table, row, anchor, offset, 0.0))
            swung = length(turn) + 2 * (length(twist) + abs(twist.w))
            ti.atomic_max(fastest[0], missed + length(travel) + swung * seat.w)
            made_up = length(owed) + length(owed_turn) * (length(arm) + seat.w)
            table[row + table_rows.ANCHOR], table[row + table_rows.OFFSET] = anchor, Vec4(offset, made_up)
            table[row + table_rows.ORIENTATION], table[row + table_rows.TURN] = orientation, rotation
            table[row + table_rows.TRAVEL].xyz = travel
