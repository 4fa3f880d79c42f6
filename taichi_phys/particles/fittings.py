"""Points that are fixed to a body: the vertices of attachments, and the outlines of dynamic bodies.

Such a point borrows a share of its body's mass for a substep (Tonge 2012), so that a rope or a contact which
pulls on it feels the body, and whatever moved the borrowed mass is then passed on as an impulse.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Floats, Ints
from taichi_phys.collision.colliders import ORIENTATION, ROWS, Track, arm_from, owner_of, swing
from taichi_phys.collision.feature_pairs import FeaturePairs
from taichi_phys.motion.touches import SLOTS, Touches
from taichi_phys.runtime.lanes import optional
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
from taichi_phys.runtime.vectors import dot, unit
from taichi_phys.scene.bodies import RigidBody, is_dynamic, mass_of

STAGE = "fittings"

POINT, COLLIDER, IS_HELD = range(3)
OWN, EASE, BORROWED = range(3)
"""A fitting's masses, kg; and the most that its body yields there to an impulse, 1/kg."""


class Fitted(NamedTuple):
    """Some points on one body."""

    body: RigidBody
    points: Ints
    places: Floats
    """In the body's axes."""


class Fittings:
    def __init__(
        self,
        memory: Memory,
        track: Track,
        flock: Sequence[Buffer],
        walls: Touches,
        points: Ints,
        masses: Floats,
        step: float,
        remainders: Buffer | None = None,
    ) -> None:
        """`flock` starts with the anchors, offsets, velocities and held accelerations.

        `points` are all that may come to be fixed, in ascending order, and `masses` their own.
        `walls` are the flock's touches of the colliders.
        """
        self._track, self._step, self._points, self._own_masses = track, step, points, masses
        self._ids, self._masses = memory.zeros(len(points), 4, dtype=int), memory.zeros(len(points), 4)
        self._seats = memory.zeros(len(points), 4)
        """In the axes of the body's first collider."""
        count = int(points[-1]) + 1
        self._targets, self._is_listed = memory.zeros(count, 4), memory.zeros(len(flock[1]), dtype=int)
        """The offset at which each point would be on its body, and whether it takes a share."""
        self._loads, self._no_contacts = memory.zeros(len(track), dtype=int), memory.zeros(1, dtype=int)
        self._remainders = remainders or memory.zeros(0, 4)
        self._flock, self._wall_stops = flock, walls.stops
        self.touches = Touches.of(memory, flock[0], flock[1], flock[2], count)._replace(are_ties=True)

    def hold(self, groups: Sequence[Fitted]) -> None:
        """Fix these, and free the rest."""
        colliders, shape = self._track.colliders, self._ids.shape
        ids, masses, seats = np.zeros(shape, int), np.zeros(shape), np.zeros(shape)
        ids[:, POINT], masses[:, OWN] = self._points, self._own_masses
        for body, points, places in groups:
            rows = np.searchsorted(self._points, points)
            collider = np.searchsorted(colliders.parts.owners, colliders.numbers[body])
            origin, orientation = (part[collider] for part in colliders.seats)
            ids[rows, COLLIDER], ids[rows, IS_HELD], masses[rows, EASE] = collider, 1, _ease(body, places)
            seats[rows, :3] = Rotation.from_quat(orientation).inv().apply(places - origin)
        for buffer, values in (self._ids, ids), (self._masses, masses), (self._seats, seats):
            buffer.write(values)

    def record_borrow(self, recorder: Recorder, contacts: FeaturePairs | None = None) -> None:
        """Share each body among its attachments, and the points of its outline that have contacts."""
        listed = (contacts.points, contacts.length) if contacts else (self._ids, self._no_contacts)
        buffers = self._ids, self._masses, *listed, self._is_listed, self._loads, self.touches.offsets
        recorder.add(STAGE, _borrow, *buffers, nanoseconds=5 * len(self._ids))

    def record_join(self, recorder: Recorder) -> None:
        """After the points have moved freely."""
        anchors, offsets, _, held, *_ = self._flock
        buffers = (
            self._ids,
            self._seats,
            self._masses,
            self._track.table,
            anchors,
            offsets,
            held,
            self._targets,
        )
        recorder.add(STAGE, _join, *buffers, self._step, nanoseconds=20 * len(self._ids))

    def record_follow(self, recorder: Recorder, moves: Buffer) -> None:
        """Just before the join, for points whose velocities and `moves` do not follow from their offsets."""
        buffers = self._ids, self._seats, self._masses, self._track.table, *self._flock[:3], moves
        recorder.add(STAGE, _follow, *buffers, self._step, nanoseconds=20 * len(self._ids))

    def record_give_back(self, recorder: Recorder) -> None:
        """Leave each point its own mass."""
        recorder.add(STAGE, _give_back, self._ids, self._masses, self._flock[1], nanoseconds=len(self._ids))

    def record_pay(self, recorder: Recorder) -> None:
        """Once the substep's velocities are known."""
        self._record_pay(recorder, self._targets, 1.0, True)

    def record_repay(self, recorder: Recorder, before: Buffer, seconds: float) -> None:
        """For a later push from the offsets `before`, which counted as a move over so many seconds."""
        self._record_pay(recorder, before, self._step / seconds, False)

    def _record_pay(self, recorder: Recorder, targets: Buffer, worth: float, puts_back: bool) -> None:
        buffers = self._ids, self._masses, self._track.table, targets, self._remainders, self._wall_stops
        arguments = *buffers, *self.touches[1:6], self._step, worth, puts_back
        recorder.add(STAGE, _pay, *arguments, nanoseconds=10 * len(self._ids))


def _ease(body: RigidBody, places: Floats) -> Floats:
    if not is_dynamic(body):
        return np.zeros(len(places))
    bulk = body._form.bulk
    levers = np.cross((places - bulk.centre)[:, None], np.eye(3))
    turning = levers @ np.linalg.inv(bulk.inertia) @ levers.transpose(0, 2, 1)
    eases: Floats = (1 + np.linalg.eigvalsh(turning)[:, -1]) / mass_of(body)
    return eases


@kernel
def _borrow(
    serial: Template,
    ids: Int4Array,
    masses: Vec4Array,
    contacts: Int4Array,
    count: IntArray,
    is_listed: IntArray,
    loads: IntArray,
    offsets: Vec4Array,
) -> None:
    ti.loop_config(serialize=serial)
    for index in range(ids.shape[0]):
        is_listed[ids[index][POINT]], loads[ids[index][COLLIDER]] = int(masses[index][OWN] > 0), 0
    ti.loop_config(serialize=serial)
    for contact in range(count[0]):
        for corner in ti.static(range(4)):
            is_listed[contacts[contact][corner]] = 1
    ti.loop_config(serialize=serial)
    for index in range(ids.shape[0]):
        loads[ids[index][COLLIDER]] += is_listed[ids[index][POINT]] * ids[index][IS_HELD]
    ti.loop_config(serialize=serial)
    for index in range(ids.shape[0]):
        own, ease = masses[index][OWN], masses[index][EASE] * max(loads[ids[index][COLLIDER]], 1)
        masses[index][BORROWED] = ti.select(ease > 0, 1 / ease, 0.0)
        offsets[ids[index][POINT]].w = (
            ease / (1 + own * ease) if ids[index][IS_HELD] else float(own > 0) / max(own, 1e-30)
        )


@kernel
def _give_back(serial: Template, ids: Int4Array, masses: Vec4Array, offsets: Vec4Array) -> None:
    ti.loop_config(serialize=serial)
    for index in range(ids.shape[0]):
        offsets[ids[index][POINT]].w = 1 / masses[index][OWN]


@func
def _way_to_seat(table: Template, row: int, seat: Vec3, anchor: Vec4, offset: Vec4) -> Vec3:
    return seat + swing(table[row + ORIENTATION], seat) - arm_from(table, row, anchor, offset.xyz, 0.0)


@kernel
def _follow(
    serial: Template,
    ids: Int4Array,
    seats: Vec4Array,
    masses: Vec4Array,
    table: Vec4Array,
    anchors: Vec4Array,
    offsets: Vec4Array,
    velocities: Vec4Array,
    moves: Vec4Array,
    step: float,
) -> None:
    ti.loop_config(serialize=serial)
    for index in range(ids.shape[0]):
        point, collider, is_held, _ = ids[index]
        if is_held:
            way = _way_to_seat(table, ROWS * collider, seats[index].xyz, anchors[point], offsets[point])
            shift = Vec4((1 - masses[index][OWN] * offsets[point].w) * way, 0.0)
            moves[point], velocities[point] = moves[point] + shift, velocities[point] + shift / step


@kernel
def _join(
    serial: Template,
    ids: Int4Array,
    seats: Vec4Array,
    masses: Vec4Array,
    table: Vec4Array,
    anchors: Vec4Array,
    offsets: Vec4Array,
    held: Vec4Array,
    targets: Vec4Array,
    step: float,
) -> None:
    """The point goes to the centre of its own mass and the borrowed one. Held forces have moved both."""
    ti.loop_config(serialize=serial)
    for index in range(ids.shape[0]):
        point, collider, is_held, _ = ids[index]
        if is_held:
            offset = offsets[point]
            way = _way_to_seat(table, ROWS * collider, seats[index].xyz, anchors[point], offset)
            lent, forced = 1 - masses[index][OWN] * offset.w, step * step * optional(held, point).xyz
            targets[point], offsets[point] = (
                offset + Vec4(way, 0.0),
                offset + Vec4(lent * (way + forced), 0.0),
            )


@kernel
def _pay(
    serial: Template,
    ids: Int4Array,
    masses: Vec4Array,
    table: Vec4Array,
    targets: Vec4Array,
    remainders: Vec4Array,
    wall_stops: Vec4Array,
    offsets: Vec4Array,
    velocities: Vec4Array,
    touched: IntArray,
    impulses: Vec4Array,
    stops: Vec4Array,
    step: float,
    worth: float,
    puts_back: int,
) -> None:
    """A vertex is put back on its body, but not into a wall that has stopped it.

    An outline stays where contacts left it, so that friction holds.
    """
    ti.loop_config(serialize=serial)
    for index in range(ids.shape[0]):
        point, collider, is_held, _ = ids[index]
        own, way = puts_back * masses[index][OWN], Vec4((targets[point] - offsets[point]).xyz, 0.0)
        if point < remainders.shape[0]:
            way, remainders[point] = way - remainders[point], Vec4(0.0)
        if is_held and own + abs(way).sum() > 0:
            stops[point] = Vec4(0.0)
            if own > 0:
                out = unit(optional(wall_stops, point).xyz)
                stops[point] = Vec4(max(-dot(way, out), 0.0) * out, 0.0)
                move = way + stops[point]
                offsets[point], velocities[point] = offsets[point] + move, velocities[point] + move / step
            touched[SLOTS * point] = max(owner_of(table, ROWS * collider), 0)
            impulses[SLOTS * point] = Vec4(worth * (own + masses[index][BORROWED]) * way.xyz, -own)
