"""Solves the contact rows between features, with Coulomb friction.

A CPU goes through them in order. A GPU, or Jacobi's method, takes them all at once: each point's mass is
split among the contacts that press on it (Tonge 2012), and sums are in integers, which have no order.
"""

from typing import Protocol

from taichi_phys.collision.feature_pairs import GRIP, PLACE, PLANE, ROWS, weights_at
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

SHORTEST_LEVER = 0.1
"""A contact beside a pin would fling the free points of its triangle, so it counts as this far away."""

COARSE_STEPS, FINE_STEPS, LOAD_STEPS = 2**13, 2**18, 2**12
"""Integers in a typical edge, in one of those, and in a weight of one. Moves span nine decades."""


class ContactRows(Protocol):
    """As feature_pairs.py lays them out."""

    points: Buffer
    rows: Buffer
    length: Buffer

    @property
    def count(self) -> int: ...


class Repulsion:
    def __init__(
        self,
        memory: Memory,
        offsets: Buffer,
        contacts: ContactRows,
        edge: float,
        jacobi: bool,
        stage: str = STAGE,
    ) -> None:
        self._offsets, self._contacts, self._unit = offsets, contacts, edge / COARSE_STEPS
        self._stage = stage
        self._in_order = backend.on_cpu() and not jacobi
        self._coarse, self._fine = (
            memory.zeros(0 if self._in_order else len(offsets), 4, dtype=int) for _ in range(2)
        )
        """Each point's move, in two parts. The first's `w` sums its weights in the contacts that press."""

    def record_pass(self, recorder: Recorder, elapsed: float, last: bool) -> None:
        """`elapsed` is the time since the contacts were found; `last` says whether this ends a substep."""
        contacts = self._contacts
        shared = self._offsets, contacts.points, contacts.rows, contacts.length, elapsed
        if self._in_order:
            recorder.add(
                self._stage, _in_order, *shared, last, nanoseconds=lambda: contacts.count, serial=True
            )
            return
        for left in reversed(range(JACOBI_PASSES)):
            arguments = *shared, last and not left, self._coarse, self._fine, self._unit
            recorder.add(self._stage, _all_at_once, *arguments, nanoseconds=lambda: 10 * contacts.count)


@func
def _pressed(offsets: Template, ids: Template, rows: Template, contact: int, elapsed: float) -> Template:
    """The four points as rows, their weights, the contact's arm, and how far that falls short."""
    points = ti.Matrix.rows([offsets[ids[k]] for k in ti.static(range(4))])
    place, plane = rows[ROWS * contact + PLACE], rows[ROWS * contact + PLANE]
    weights = weights_at(place)
    arm = (weights @ points).xyz
    return points, weights, arm, plane.w + min(elapsed * place.z, place.w) - plane.xyz.dot(arm)


@func
def _mass(weights: Vec4, inverse_masses: Vec4, loads: Vec4) -> float:
    """`loads` are the points' weights in all the contacts that are solved at once."""
    return 1 / max((abs(weights) * loads).dot(inverse_masses), SHORTEST_LEVER**2 * inverse_masses.max())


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
    elapsed: float,
    last_pass: int,
) -> None:
    ti.loop_config(serialize=serial)
    for contact in range(count[0]):
        ids = points[contact]
        before, weights, arm, depth = _pressed(offsets, ids, rows, contact, elapsed)
        push = _push(rows, contact, arm, depth, last_pass)
        if depth > 0:
            shares = weights * before[:, 3] * _mass(weights, before[:, 3], abs(weights))
            for k in ti.static(range(4)):
                offsets[ids[k]] = before[k, :] + shares[k] * Vec4(push, 0.0)


@kernel
def _all_at_once(
    serial: Template,
    offsets: Vec4Array,
    points: Int4Array,
    rows: Vec4Array,
    count: IntArray,
    elapsed: float,
    last_pass: int,
    coarse: Int4Array,
    fine: Int4Array,
    unit: float,
) -> None:
    ti.loop_config(serialize=serial)
    for contact in range(count[0]):
        before, weights, arm, depth = _pressed(offsets, points[contact], rows, contact, elapsed)
        if depth > 0:
            for k in ti.static(range(4)):
                coarse[points[contact][k]].w += ti.ceil(LOAD_STEPS * abs(weights[k]), int)
    ti.loop_config(serialize=serial)
    for contact in range(count[0]):
        ids = points[contact]
        before, weights, arm, depth = _pressed(offsets, ids, rows, contact, elapsed)
        push = _push(rows, contact, arm, depth, last_pass)
        if depth > 0:
            loads = Vec4([coarse[ids[k]].w for k in ti.static(range(4))]) / LOAD_STEPS
            shares = weights * before[:, 3] * _mass(weights, before[:, 3], loads)
            for k, axis in ti.static(ti.ndrange(4, 3)):
                steps = shares[k] * push[axis] / unit
                if abs(steps) > 0.5:
                    coarse[ids[k]][axis] += ti.round(steps, int)
                    steps -= ti.round(steps)
                fine[ids[k]][axis] += ti.round(steps * FINE_STEPS, int)
    ti.loop_config(serialize=serial)
    for point in range(offsets.shape[0]):
        offsets[point] = offsets[point] + Vec4(unit * (coarse[point].xyz + fine[point].xyz / FINE_STEPS), 0.0)
        coarse[point], fine[point] = ti.Vector([0] * 4), ti.Vector([0] * 4)
