"""Solves the contact rows between features, with Coulomb friction.

A CPU goes through them in order. A GPU, or Jacobi's method, takes them all at once: each point's mass is
split among the contacts that press on it (Tonge 2012), and sums are in integers, which have no order.
"""

from taichi_phys.collision.feature_pairs import GRIP, PACE, PLANE, ROWS, WEIGHTS, FeaturePairs
from taichi_phys.runtime import backend
from taichi_phys.runtime.language import (
    Int4Array,
    IntArray,
    Template,
    Vec3,
    Vec4,
    Vec4Array,
    func,
    kernel,
    ti,
)
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.recorder import Recorder

STAGE = "cloth contacts"

JACOBI_PASSES = 2
"""For each pass in order."""

MOVE_STEPS, LOAD_STEPS = 2**21, 2**12
"""Integers in a typical edge, and in a weight of one."""


class Repulsion:
    def __init__(
        self, memory: Memory, offsets: Buffer, contacts: FeaturePairs, edge: float, jacobi: bool
    ) -> None:
        self._offsets, self._contacts, self._unit = offsets, contacts, edge / MOVE_STEPS
        self._in_order = backend.on_cpu() and not jacobi
        self._sums = memory.zeros(0 if self._in_order else len(offsets), 4, dtype=int)
        """Each point's move, and its load: the sum of its weights in the contacts that press."""

    def record_pass(self, recorder: Recorder, progress: float, last: bool) -> None:
        """`progress` is the share of the span that has passed; `last` says whether this ends a substep."""
        contacts = self._contacts
        shared = self._offsets, contacts.points, contacts.rows, contacts.length, progress
        if self._in_order:
            recorder.add(STAGE, _in_order, *shared, last, nanoseconds=lambda: contacts.count, serial=True)
            return
        for left in reversed(range(JACOBI_PASSES)):
            arguments = *shared, last and not left, self._sums, self._unit
            recorder.add(STAGE, _all_at_once, *arguments, nanoseconds=lambda: 10 * contacts.count)


@func
def _pressed(offsets: Template, ids: Template, rows: Template, contact: int, progress: float) -> Template:
    """The four points, the contact's arm, and how far that falls short."""
    points = [offsets[ids[k]] for k in ti.static(range(4))]
    weights, plane = rows[ROWS * contact + WEIGHTS], rows[ROWS * contact + PLANE]
    arm = (
        weights[0] * points[0] + weights[1] * points[1] + weights[2] * points[2] + weights[3] * points[3]
    ).xyz
    pace = rows[ROWS * contact + PACE]
    return points, arm, plane.w + min(progress * pace.x, pace.y) - plane.xyz.dot(arm)


@func
def _push(rows: Template, contact: int, arm: Vec3, depth: float, last_pass: int) -> Vec3:
    """What contact and friction add to the arm. Where a substep leaves it is where it sticks next."""
    grip, push = rows[ROWS * contact + GRIP], Vec3(0.0)
    if depth > 0:
        normal, slip = rows[ROWS * contact + PLANE].xyz, arm - grip.xyz
        sliding = slip - slip.dot(normal) * normal
        push = depth * normal - sliding * min(grip.w * depth / sliding.norm(1e-36), 1.0)
    if last_pass:
        rows[ROWS * contact + GRIP] = Vec4(arm + push, grip.w)
    return push


@kernel
def _in_order(
    serial: Template,
    offsets: Vec4Array,
    points: Int4Array,
    rows: Vec4Array,
    count: IntArray,
    progress: float,
    last_pass: int,
) -> None:
    ti.loop_config(serialize=serial)
    for contact in range(count[0]):
        ids = points[contact]
        before, arm, depth = _pressed(offsets, ids, rows, contact, progress)
        push = _push(rows, contact, arm, depth, last_pass)
        if depth > 0:
            impulses = rows[ROWS * contact + WEIGHTS] * rows[ROWS * contact + PACE].z
            for k in ti.static(range(4)):
                offsets[ids[k]] = before[k] + (impulses[k] * before[k].w) * Vec4(push, 0.0)


@kernel
def _all_at_once(
    serial: Template,
    offsets: Vec4Array,
    points: Int4Array,
    rows: Vec4Array,
    count: IntArray,
    progress: float,
    last_pass: int,
    sums: Int4Array,
    unit: float,
) -> None:
    ti.loop_config(serialize=serial)
    for contact in range(count[0]):
        if _pressed(offsets, points[contact], rows, contact, progress)[2] > 0:
            for k in ti.static(range(4)):
                sums[points[contact][k]].w += ti.ceil(
                    LOAD_STEPS * abs(rows[ROWS * contact + WEIGHTS][k]), int
                )
    ti.loop_config(serialize=serial)
    for contact in range(count[0]):
        ids = points[contact]
        before, arm, depth = _pressed(offsets, ids, rows, contact, progress)
        push = _push(rows, contact, arm, depth, last_pass)
        if depth > 0:
            levers = rows[ROWS * contact + WEIGHTS] * Vec4([before[k].w for k in ti.static(range(4))])
            split = abs(levers).dot(Vec4([sums[ids[k]].w for k in ti.static(range(4))])) / LOAD_STEPS
            mass = min(rows[ROWS * contact + PACE].z, 1 / (split + 1e-30))
            for k, axis in ti.static(ti.ndrange(4, 3)):
                sums[ids[k]][axis] += ti.round(levers[k] * mass * push[axis] / unit, int)
    ti.loop_config(serialize=serial)
    for point in range(offsets.shape[0]):
        offsets[point] = offsets[point] + Vec4(unit * sums[point].xyz, 0.0)
        sums[point] = ti.Vector([0, 0, 0, 0])
