"""Points against colliders, with Coulomb friction.

Each point's whole move in a substep is traced in the collider's frame, so that nothing tunnels at any
speed. The move is cut back to the surface, and friction takes up to μ times that push off what is left.
"""

from collections.abc import Sequence

import numpy as np

from taichi_phys.arrays import Flags, Floats, Ints
from taichi_phys.collision import distance
from taichi_phys.collision.colliders import (
    ORIENTATION,
    ROWS,
    SIZE,
    TRAITS,
    TRAVEL,
    TURN,
    UNBOUNDED,
    Track,
    arm_from,
    owner_of,
    swing,
)
from taichi_phys.motion.points import Points
from taichi_phys.motion.touches import SLOTS, Touches
from taichi_phys.particles.point_set import PointSet
from taichi_phys.particles.squeezing import (
    MOST_PUSHES,
    PASSED,
    Squeeze,
    damped,
    press,
    role_of,
    rubbed,
    take_back_lift,
)
from taichi_phys.runtime.language import (
    FloatArray,
    IntArray,
    Template,
    Vec3,
    Vec4,
    Vec4Array,
    func,
    kernel,
    ti,
)
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.recorder import Recorder

DENT = 0.25
"""Of its spread: with its thickness, the most of a point's overlap with a body that pushes."""

RECOVERY_SPEED = 0.5
"""m/s at which a point that starts inside a shape is lifted out. The lift never becomes velocity."""


class Contacts:
    def __init__(self, memory: Memory, points: Points, colliders: Track, sets: Sequence[PointSet]) -> None:
        self._points, self._colliders = points, colliders
        colliders.open()
        self._skins = memory.upload(np.concatenate([*map(_skins_of, sets)]))
        self._pushes = memory.zeros(points.count, 4)
        self._clearances = memory.zeros(points.count)
        """How much further each point can go before it must be tested again."""
        touching = points.count * colliders.is_led
        self.touches = Touches.of(
            memory, points.anchors, points.offsets, points.velocities, touching, remembers=True
        )

    def ignore(self, marks: Ints) -> None:
        """For each point: the mark of a solid that it passes through, or zero."""
        self._skins.write(np.column_stack([self._skins.read()[:, :3], marks]))

    def record_start(self, recorder: Recorder) -> None:
        """Of a run of passes, before which anything may have been put anywhere."""
        recorder.add(
            "contacts", _forget, self._clearances, nanoseconds=self._points.count * bool(self._colliders)
        )

    def touching(self) -> Flags:
        """As of the last pass."""
        return (self._clearances.read() <= 0) & bool(self._colliders)

    def record_clip(self, recorder: Recorder, worth: float = 0.0) -> None:
        """Trace only the moves since `Points.record_hold`, with the colliders standing still."""
        self.record_start(recorder)
        self.record_pass(recorder, 0.0, first=True, last=True, worth=worth)

    def record_pass(
        self, recorder: Recorder, step: float, first: bool, last: bool, worth: float = 1.0
    ) -> None:
        """`worth` is the step over the time in which a push counts as a move."""
        points, colliders = self._points, self._colliders
        recorder.add(
            "contacts",
            _collide,
            colliders.is_led,
            *(points.anchors, points.offsets, points.velocities, points.predicted),
            *(self._skins, self._pushes, self._clearances, colliders.table, colliders.fastest),
            *self.touches[3:7],
            *(len(colliders), step, float(first), float(last), worth, float(points.masses.sum())),
            nanoseconds=5 * points.count * len(colliders),
        )


def _skins_of(each: PointSet) -> Floats:
    """Each point's radius, the square root of its friction, and the spread of its triangles."""
    skins = np.tile((each.skin.margin, np.sqrt(each.item.friction), 0, 0), (len(each), 1))
    skins[:, 2] = each.skin.spreads
    return skins


@func
def _respond(table: Template, row: int, arm: Vec3, move: Vec3, skin: Vec4, moving: float) -> Template:
    """One point against one collider. `arm` leads from the collider to the point as the substep begins.

    Returns the push that contact and friction add to the move, the normal, how deep the move went, the gap
    at the start, and the move of a point that sticks.
    """
    kind, root_friction, bounding_radius, slop = table[row + TRAITS]
    turned = moving * swing(table[row + TURN], arm)
    carried = moving * table[row + TRAVEL].xyz + turned
    slip = move - carried
    push, normal, depth = Vec3(0.0), Vec3(0.0), 0.0
    size = distance.widened(int(kind), table[row + SIZE], skin.x, skin.z)
    gap = arm.z - skin.x
    if kind != distance.HALF_SPACE:
        gap = arm.norm() - (bounding_radius + (size - table[row + SIZE]).max()) - skin.x
    if gap < abs(slip).sum() + slop:
        orientation = table[row + ORIENTATION]
        inverse, start = Vec4(-orientation.xyz, orientation.w), arm + turned
        normal, depth, gap = distance.first_contact(
            int(kind),
            size,
            start + swing(inverse, start),
            slip + swing(inverse, slip),
            skin.x,
            slop,
        )
        normal += swing(orientation, normal)
        if depth > 0:
            push = depth * normal - rubbed(slip - slip.dot(normal) * normal, root_friction * skin.y * depth)
    return push, normal, depth, gap, carried


@func
def _resolve(
    reacts: Template,
    table: Template,
    touches: Template,
    point: int,
    count: int,
    anchor: Vec4,
    start: Vec4,
    move: Vec3,
    skin: Vec4,
    most_lift: float,
    moving: float,
    worth: float,
    heft: float,
    fastest: float,
) -> Template:
    """Go round the colliders until all the others have been tried since the last push.

    Returns the whole push, the lift out of overlaps, and the least gap at the start.
    """
    touched, impulses, stops, lags = ti.static(*touches)
    total, lift, least_gap, squeeze = Vec3(0.0), Vec3(0.0), UNBOUNDED, Squeeze()
    visit, end, repeats, dent, stop = 0, count, 0, 0.0, Vec3(0.0)
    while visit < end:
        row = ROWS * (visit if visit < count else visit % count)
        role = role_of(reacts, table, row, touched, point, start.w > 0, ti.select(visit < count, -1, repeats))
        if role != PASSED and owner_of(table, row) != skin.w:
            slop, arm = table[row + TRAITS].w, arm_from(table, row, anchor, start.xyz, moving)
            push, normal, depth, gap, carried = _respond(table, row, arm, move + total, skin, moving)
            overlap = max(-gap - slop, 0.0)
            if reacts and role >= 0 and depth + overlap > 0:
                pressing, mass = overlap, table[row + TRAVEL].w
                if dent == 0 and overlap > 0:
                    dent, pressing = overlap, damped(overlap, lags[point].w, mass, start.w, heft, most_lift)
                most = max(float(start.w > 0 and most_lift > 0) * (2 * skin.x + DENT * skin.z), most_lift)
                contact, own = (
                    [normal, move + total - carried, push, push, total],
                    Vec3(start.w, skin.y, worth),
                )
                more = press(
                    [table, touched, impulses],
                    squeeze,
                    row,
                    role,
                    own,
                    contact,
                    min(pressing, most),
                    lags[point].xyz,
                )
                push, depth, overlap = push + more.xyz, depth + more.w, overlap * (more.w == 0)
            total += push
            if reacts and role < 0:
                stop += push
            are_out_of_reach = visit < count and abs(move + total).sum() + fastest < least_gap
            if visit < count:
                lift += min(overlap, most_lift) * normal
                least_gap = min(least_gap, gap - slop)
            if depth > slop and not are_out_of_reach:  # those before it
                repeats += visit >= count
                end = ti.select(repeats < 2 * MOST_PUSHES, visit + count, visit)
                if repeats >= MOST_PUSHES and depth > skin.x:  # wedged
                    total = carried - move
        visit += 1
    if ti.static(reacts):
        stops[point] = Vec4(stop, 0.0)
        if most_lift > 0:
            lags[point] = Vec4((squeeze.depth > 0) * (total - squeeze.pushes), dent)
        eased = take_back_lift(impulses, squeeze, total, start.w)
        total, lift = total - eased, lift + min(eased.dot(squeeze.normal), most_lift) * squeeze.normal
    return total, lift, least_gap


@kernel
def _collide(
    serial: Template,
    reacts: Template,
    anchors: Vec4Array,
    offsets: Vec4Array,
    velocities: Vec4Array,
    predicted: Vec4Array,
    skins: Vec4Array,
    pushes: Vec4Array,
    clearances: FloatArray,
    table: Vec4Array,
    fastest: FloatArray,
    touched: IntArray,
    impulses: Vec4Array,
    stops: Vec4Array,
    lags: Vec4Array,
    count: int,
    step: float,
    first_pass: float,
    last_pass: float,
    worth: float,
    heft: float,
) -> None:
    """A later pass takes back the earlier push first, so that friction sees the substep's whole load."""
    ti.loop_config(serialize=serial)
    for point in range(skins.shape[0]):
        offset, clearance = offsets[point], clearances[point]
        start = Vec4((predicted[point] - step * velocities[point]).xyz, offset.w)
        closing = abs(offset - start).sum() + fastest[0]
        if closing < clearance:
            clearances[point] = clearance - last_pass * closing
        elif offset.w > 0 or (reacts and skins[point].z > 0):
            if ti.static(reacts):
                touched[SLOTS * point], touched[SLOTS * point + 1] = 0, 0
            free = offset - (1 - first_pass) * pushes[point]
            move, most_lift = (free - start).xyz, last_pass * RECOVERY_SPEED * step
            push, lift, gap = _resolve(
                reacts,
                table,
                [touched, impulses, stops, lags],
                point,
                count,
                anchors[point],
                start,
                move,
                skins[point],
                most_lift,
                float(step > 0),
                worth,
                heft,
                fastest[0],
            )
            if offset.w > 0:
                pushes[point] = Vec4(push, 0.0)
                offsets[point] = free + Vec4(push + lift, 0.0)
                predicted[point] = predicted[point] + Vec4(lift, 0.0)
            clearances[point] = last_pass * (gap - abs(move).sum() - fastest[0])


@kernel
def _forget(serial: Template, clearances: FloatArray) -> None:
    ti.loop_config(serialize=serial)
    for point in range(clearances.shape[0]):
        clearances[point] = 0.0
