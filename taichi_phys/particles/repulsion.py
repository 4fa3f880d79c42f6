"""Solves the contact rows between features, with Coulomb friction.

A CPU goes through them in order. A GPU, or Jacobi's method, takes them all at once: each point's mass is
split among the contacts that press on it (Tonge 2012), and sums are in integers, which have no order.
"""

from typing import NamedTuple, Protocol

from taichi_phys.collision.feature_pairs import GRIP, PLACE, PLANE, ROWS, weights_at
from taichi_phys.collision.nearest import TINY, polygon_of, weights_of
from taichi_phys.collision.paths import between
from taichi_phys.runtime import backend
from taichi_phys.runtime.lanes import optional
from taichi_phys.runtime.language import (
    Int4Array,
    IntArray,
    Template,
    Vec2,
    Vec3,
    Vec4,
    Vec4Array,
    func,
    kernel,
    ti,
)
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.runtime.vectors import cross, dot, unit

STAGE = "cloth contacts"

SLACK = -1e30
"""The least reach of a contact that is not to act."""

JACOBI_PASSES, KNOT_PASSES = 2, 8
"""For each pass in order. With ropes it takes more, or a knot would slip."""

SHORTEST_LEVER = 0.1
"""A contact beside a pin would fling the free points of its triangle, so it counts as this far away."""

MOST_SHIFT, OBLIQUE = 0.5, 0.01
"""How far along an edge a push may be moved; and the squared sine under which the two count as parallel."""

MOST_PARTING = 0.1
"""How much farther than its contact the places of a moved push may part, as a share of the gap.

The contact cannot feel that motion, so a heavy pinch would go on driving a light point that has left it.
"""

COARSE_STEPS, FINE_STEPS, LOAD_STEPS = 2**13, 2**18, 2**12
"""Integers in a typical edge, in one of those, and in a weight of one. Moves span nine decades."""


class Nodes(NamedTuple):
    anchors: Buffer
    offsets: Buffer
    unsolved: Buffer
    """The offsets before this substep's constraints, which may fling a light point far."""
    spare: int
    """It stands in for a missing corner."""
    ropes: Buffer
    """For each point, the number of its rope from 1, negated if that has pins; else 0. May be empty."""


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
        nodes: Nodes,
        contacts: ContactRows,
        edge: float,
        jacobi: bool,
        stage: str = STAGE,
    ) -> None:
        self._nodes, self._contacts, self._grain = nodes, contacts, edge / COARSE_STEPS
        self._stage, self._passes = stage, KNOT_PASSES if nodes.ropes.read().any() else JACOBI_PASSES
        self._in_order = backend.on_cpu() and not jacobi
        self.remainders = memory.zeros(len(nodes.offsets) * (len(nodes.offsets) > nodes.spare + 1), 4)
        """What rounding kept from each point after the spare. An outline is heavy, and moves very little."""
        self._coarse, self._fine = (
            memory.zeros(0 if self._in_order else len(nodes.offsets), 4, dtype=int) for _ in range(2)
        )
        """Each point's move, in two parts. The first's `w` sums its weights in the contacts that press."""

    def record_pass(self, recorder: Recorder, elapsed: float, last: bool) -> None:
        """`elapsed` is the time since the contacts were found; `last` says whether this ends a substep."""
        contacts = self._contacts
        shared = *self._nodes, contacts.points, contacts.rows, contacts.length, elapsed
        if self._in_order:
            recorder.add(
                self._stage,
                _in_order,
                *shared,
                last,
                self.remainders,
                nanoseconds=lambda: contacts.count,
                serial=True,
            )
            return
        for left in reversed(range(self._passes)):
            arguments = *shared, last and not left, self._coarse, self._fine, self._grain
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


@func
def _needs_aim(ropes: Template, ids: Template, moving_count: int) -> bool:
    """Not against what is static, which takes up any torque. Nor in a knot, which it would shake loose."""
    ours, theirs = optional(ropes, ids[0]), optional(ropes, ids[1])
    may_knot = (ours * theirs != 0) & ((ours == theirs) | (min(ours, theirs) < 0))
    return (ids.max() < moving_count) & (not may_knot)


@func
def _aimed(
    anchors: Template, offsets: Template, spare: int, ids: Template, inverses: Vec4, place: Vec4, push: Vec3
) -> Vec4:
    """The weights, shifted to two places that the push's own line joins, so that it adds no torque.

    Without that, friction across a thickness, or a contact that has slid, would change the angular momentum.
    """
    quad, weights = ti.select(place.x < -0.5, 1.0, 0.0), weights_at(place)
    lines = [between(anchors, offsets, ids[0], ids[k]) for k in ti.static(range(1, 4))]
    sides, way = polygon_of(*lines, quad), unit(push)
    first, second = [float(ids[k + 1] != spare) * sides[k, :] for k in ti.static(range(1, 3))]
    across = sides[0, :] + (place.x + 2 * quad) * first + place.y * second
    torque, by_s, by_t = cross(across, way), cross(first, way), cross(second, way)
    ss, tt, st = (
        dot(by_s, by_s) + OBLIQUE * dot(first, first) + TINY,
        dot(by_t, by_t) + OBLIQUE * dot(second, second) + TINY,
        dot(by_s, by_t),
    )
    t = (st / ss * dot(by_s, torque) - dot(by_t, torque)) / (tt - st / ss * st)
    shift = Vec2(-(dot(by_s, torque) + st * t) / ss, t)
    shift *= MOST_SHIFT / max(abs(shift).max(), MOST_SHIFT)
    extra = weights_of(place.x + 2 * quad + shift.x, place.y + shift.y, quad) - weights
    parted = dot((extra @ ti.Matrix.rows([offsets[ids[k]] for k in ti.static(range(4))])).xyz, way)
    allowed = MOST_PARTING * across.norm(TINY)
    aimed = weights + extra * (allowed / max(parted, allowed))
    plain = (weights * weights).dot(inverses)
    return aimed * (
        plain / max((aimed * weights).dot(inverses), max(plain, (aimed * aimed).dot(inverses)) / 2, 1e-30)
    )


@kernel
def _in_order(
    serial: Template,
    anchors: Vec4Array,
    offsets: Vec4Array,
    unsolved: Vec4Array,
    spare: int,
    ropes: IntArray,
    points: Int4Array,
    rows: Vec4Array,
    count: IntArray,
    elapsed: float,
    last_pass: int,
    remainders: Vec4Array,
) -> None:
    ti.loop_config(serialize=serial)
    for contact in range(count[0]):
        if rows[ROWS * contact + PLANE].w == SLACK:
            continue
        ids = points[contact]
        before, weights, arm, depth = _pressed(offsets, ids, rows, contact, elapsed)
        push = _push(rows, contact, arm, depth, last_pass)
        if depth > 0:
            aimed, place = weights, rows[ROWS * contact + PLACE]
            if _needs_aim(ropes, ids, unsolved.shape[0]):
                aimed = _aimed(anchors, unsolved, spare, ids, before[:, 3], place, push)
            shares = aimed * before[:, 3] * _mass(weights, before[:, 3], abs(weights))
            for k in ti.static(range(4)):
                move = shares[k] * Vec4(push, 0.0)
                offsets[ids[k]] = before[k, :] + move
                if ids[k] > spare and shares[k] != 0:
                    remainders[ids[k]] = remainders[ids[k]] + (move - (offsets[ids[k]] - before[k, :]))


@kernel
def _all_at_once(
    serial: Template,
    anchors: Vec4Array,
    offsets: Vec4Array,
    unsolved: Vec4Array,
    spare: int,
    ropes: IntArray,
    points: Int4Array,
    rows: Vec4Array,
    count: IntArray,
    elapsed: float,
    last_pass: int,
    coarse: Int4Array,
    fine: Int4Array,
    grain: float,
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
            aimed, place = weights, rows[ROWS * contact + PLACE]
            if _needs_aim(ropes, ids, unsolved.shape[0]):
                aimed = _aimed(anchors, unsolved, spare, ids, before[:, 3], place, push)
            shares = aimed * before[:, 3] * _mass(weights, before[:, 3], loads)
            for k, axis in ti.static(ti.ndrange(4, 3)):
                steps = shares[k] * push[axis] / grain
                if abs(steps) > 0.5:
                    coarse[ids[k]][axis] += ti.round(steps, int)
                    steps -= ti.round(steps)
                fine[ids[k]][axis] += ti.round(steps * FINE_STEPS, int)
    ti.loop_config(serialize=serial)
    for point in range(offsets.shape[0]):
        offsets[point] = offsets[point] + Vec4(
            grain * (coarse[point].xyz + fine[point].xyz / FINE_STEPS), 0.0
        )
        coarse[point], fine[point] = ti.Vector([0] * 4), ti.Vector([0] * 4)
