"""Islands: bodies that touch or are joined fall asleep together, and wake together."""

from taichi_phys.rigid.bodies import Bodies
from taichi_phys.rigid.layout import ASLEEP, AWAKE, REST, ROWS, SPIN, VELOCITY, at, status_of
from taichi_phys.rigid.manifolds import BODY_A, BODY_B, IS_NEAR
from taichi_phys.runtime import backend
from taichi_phys.runtime.language import Int4Array, IntArray, Template, Vec4, Vec4Array, func, kernel, ti
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.recorder import Recorder, replay_of

STAGE = "sleep"

DROWSE = 0.5
"""s. An island sleeps when all of it has been still for this long."""

INTERVAL = 0.125
"""s between looks."""


class Sleep:
    def __init__(self, memory: Memory, bodies: Bodies, is_allowed: bool) -> None:
        self._memory, self._bodies, self.is_allowed = memory, bodies, is_allowed
        self.stirred = memory.zeros(bodies.count, dtype=int)
        """Raised for an island that something is about to touch."""

    def record_wake(self, recorder: Recorder) -> None:
        work = 2 * self._bodies.count * self.is_allowed
        recorder.add(STAGE, _wake, self._bodies.table, self.stirred, nanoseconds=work)

    def connect(self, total: Buffer, ends: Buffer, joint_ends: Buffer, broken: Buffer, joints: int) -> None:
        """To the lists of manifolds and of joints."""
        memory, table, work = self._memory, self._bodies.table, float(self.is_allowed)
        leaders, self._flag = memory.zeros(self._bodies.count, dtype=int), memory.zeros(1, dtype=int)
        edges = table, total, ends, joint_ends, broken, joints, leaders, self._flag

        def record(recorder: Recorder, starting: bool) -> None:
            recorder.add(STAGE, _join, *edges, starting, nanoseconds=work, serial=backend.on_cpu())

        self._start = replay_of(lambda recorder: record(recorder, starting=True))
        self._go_on = replay_of(lambda recorder: record(recorder, starting=False))
        arguments = table, leaders, self.stirred, self._flag
        self._doze = replay_of(
            lambda r: r.add(STAGE, _doze, *arguments, nanoseconds=work, serial=backend.on_cpu())
        )

    def look(self) -> bool:
        """Put the islands that are at rest to sleep. Returns whether that leaves none awake."""
        self._start.run()
        while self._flag.take_flag():
            self._go_on.run()
        self._doze.run()
        return not self._flag.take_flag()


@func
def _leader(leaders: Template, body: int) -> int:
    while leaders[body] != body:
        body = leaders[body]
    return body


@kernel
def _join(
    serial: Template,
    bodies: Vec4Array,
    total: IntArray,
    ends: Int4Array,
    joint_ends: Int4Array,
    broken: IntArray,
    joints: int,
    leaders: IntArray,
    changed: IntArray,
    starting: int,
) -> None:
    """When nothing changes any more, each island is led by its first body, however the threads ran."""
    ti.loop_config(serialize=serial)
    for body in range(leaders.shape[0]):
        leaders[body] = body if starting else _leader(leaders, body)
    ti.loop_config(serialize=serial)
    for index in range(total[0] + joints):
        edge = ti.Vector([0, 0, 0, 0])
        if index < joints:
            edge = joint_ends[index]
            edge[IS_NEAR] = 1 - broken[index]
        else:
            edge = ends[index - joints]
        if (
            edge[IS_NEAR]
            and status_of(bodies, edge[BODY_A]) == AWAKE
            and status_of(bodies, edge[BODY_B]) == AWAKE
        ):
            a, b = _leader(leaders, edge[BODY_A]), _leader(leaders, edge[BODY_B])
            if a != b:
                ti.atomic_min(leaders[max(a, b)], min(a, b))
                changed[0] = 1


@kernel
def _doze(
    serial: Template, bodies: Vec4Array, leaders: IntArray, stirred: IntArray, any_awake: IntArray
) -> None:
    ti.loop_config(serialize=serial)
    for body in range(leaders.shape[0]):
        if status_of(bodies, body) == AWAKE and at(bodies, body, REST).y < DROWSE:
            stirred[leaders[body]], any_awake[0] = 1, 1
    ti.loop_config(serialize=serial)
    for body in range(leaders.shape[0]):
        if status_of(bodies, body) == AWAKE and not stirred[leaders[body]]:
            bodies[ROWS * body + REST] = Vec4(ASLEEP, 0.0, leaders[body], 0.0)
            bodies[ROWS * body + VELOCITY], bodies[ROWS * body + SPIN] = Vec4(0.0), Vec4(0.0)
    ti.loop_config(serialize=serial)
    for body in range(leaders.shape[0]):
        stirred[body] = 0


@kernel
def _wake(serial: Template, bodies: Vec4Array, stirred: IntArray) -> None:
    ti.loop_config(serialize=serial)
    for body in range(stirred.shape[0]):
        if status_of(bodies, body) == ASLEEP and stirred[int(at(bodies, body, REST).z)]:
            bodies[ROWS * body + REST] = Vec4(AWAKE, 0.0, 0.0, 0.0)
    ti.loop_config(serialize=serial)
    for body in range(stirred.shape[0]):
        stirred[body] = 0
