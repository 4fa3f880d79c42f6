"""Small spheres against the ground, shapes and meshes, with friction and restitution.

As for cloth (contact.py), each substep's whole move is traced, so nothing tunnels. The velocity has its own
response, because an integrator of higher order does not end a step with its mean velocity.
"""

import numpy as np

from taichi_phys.arrays import Floats
from taichi_phys.collision.colliders import (
    ROWS,
    TRAITS,
    UNBOUNDED,
    Track,
    arm_from,
    owner_of,
)
from taichi_phys.motion.flight import Flock
from taichi_phys.motion.touches import Touches
from taichi_phys.particles.contact import RECOVERY_SPEED
from taichi_phys.particles.squeezing import (
    MOST_PUSHES,
    PASSED,
    Squeeze,
    press,
    role_of,
    take_back_lift,
)
from taichi_phys.particles.wall_tracing import WATCH_AHEAD, WATCH_RADII, meet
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
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.recorder import Recorder

NEAR, FAR, WATCHED = range(3)
"""A point's watch: the least that its gap to any collider can be; the same for those that it does not test
in every substep; and a bit for each of those that it does."""

WATCH_BITS = 16
"""A float holds this many. Further colliders share them."""


class Walls:
    def __init__(
        self,
        memory: Memory,
        track: Track,
        flock: Flock,
        traits: Buffer,
        moves: Buffer,
        memos: Buffer,
        gravity: Floats,
    ) -> None:
        """`traits` starts with each radius, the square root of the friction, and the restitution:
        below zero for what never bounces. One with no radius meets nothing. The last, if it is below zero,
        is minus the mark of a dynamic body that it passes through.
        """
        track.open()
        self.track, self._count = track, len(traits) * bool(track)
        self.watches, self.trees = (
            memory.zeros(self._count, 4),
            memory.upload(track.colliders.constants.trees),
        )
        points = flock.anchors, flock.offsets, flock.velocities, moves, traits, memos, self.watches
        self.touches = Touches.of(memory, *flock[:3], self._count * track.is_led)
        self._arguments = (
            bool(len(self.trees)),
            track.is_led,
            *points,
            track.table,
            track.fastest,
            self.trees,
            *self.touches[3:6],
            len(track),
            *gravity,
        )

    def forget(self) -> None:
        """Anything may have been put anywhere."""
        self.watches.write(np.broadcast_to([-UNBOUNDED, -UNBOUNDED, 0, 0], self.watches.shape))

    def record_frame_start(self, recorder: Recorder) -> None:
        """A watch sets the strides against a mesh, and is in no checkpoint, so it lasts only a frame."""
        is_needed = len(self.trees) or self.track.is_led
        recorder.add("contacts", _forget, self.watches, nanoseconds=self._count * bool(is_needed))

    def record_pass(self, recorder: Recorder, step: float, moving: bool = True) -> None:
        """Trace the moves. If the colliders are not `moving`, only those that have any length."""
        recorder.add("contacts", _collide, *self._arguments, step, float(moving), nanoseconds=5 * self._count)


@func
def watch_bit(collider: int) -> int:
    return 1 << (collider & WATCH_BITS - 1)


@kernel
def _collide(
    serial: Template,
    has_meshes: Template,
    reacts: Template,
    anchors: Vec4Array,
    offsets: Vec4Array,
    velocities: Vec4Array,
    moves: Vec4Array,
    traits: Vec4Array,
    memos: Vec4Array,
    watches: Vec4Array,
    table: Vec4Array,
    fastest: FloatArray,
    trees: Vec4Array,
    touched: IntArray,
    impulses: Vec4Array,
    stops: Vec4Array,
    count: int,
    gravity_x: float,
    gravity_y: float,
    gravity_z: float,
    step: float,
    moving: float,
) -> None:
    """Go round the colliders until all the others have been tried since the last push."""
    ti.loop_config(serialize=serial)
    for point in range(watches.shape[0]):
        move, watch = moves[point], watches[point]
        closing = move.xyz.norm() + moving * fastest[0]
        if closing < watch[NEAR] or closing + moving == 0:
            watches[point] = watch - Vec4(closing, closing, 0.0, 0.0)
        elif (offsets[point].w > 0 or (reacts and offsets[point].w == 0)) and traits[point].x > 0:
            offset, own, stride = offsets[point], traits[point], step * velocities[point].xyz
            is_thorough, fall = closing >= watch[FAR], Vec3(gravity_x, gravity_y, gravity_z) * step**2
            watched, near = ti.select(is_thorough, -1, int(watch[WATCHED])), UNBOUNDED
            pushes, kicks, lift, newly_watched = Vec3(0.0), Vec3(0.0), Vec3(0.0), 0
            far = ti.select(is_thorough, UNBOUNDED, watch[FAR] - closing)
            visit, end, collider, repeats, squeeze = 0, count, 0, 0, Squeeze()
            stop, wall_traits, most_lift = Vec3(0.0), own, min(RECOVERY_SPEED * step, own.x / 4)
            while visit < end:
                row, bit, role = ROWS * collider, watch_bit(collider), PASSED
                if watched & bit:
                    role = role_of(
                        reacts,
                        table,
                        row,
                        touched,
                        point,
                        offset.w > 0,
                        ti.select(visit < count, -1, repeats),
                    )
                if reacts and own.w < 0 and owner_of(table, row) == -own.w:
                    role = PASSED
                if role != PASSED:
                    arm = arm_from(table, row, anchors[point], (offset - move).xyz, moving)
                    push, kick, normal, depth, gap, last_gap, slip = meet(
                        has_meshes,
                        table,
                        trees,
                        row,
                        arm,
                        move + Vec4(pushes, 0.0),
                        stride + kicks,
                        wall_traits if ti.static(reacts) and role < 0 else own,
                        watch[NEAR],
                        fall,
                        moving,
                    )
                    slop = table[row + TRAITS].w
                    overlap = max(-gap - slop, 0.0)
                    if reacts and role >= 0 and kick.norm_sqr() + overlap > 0 and moving > 0:
                        # One layer of fluid must not hold a body off the floor.
                        most = ti.select(offset.w > 0, (own.z >= 0) * own.x / 2, RECOVERY_SPEED * step)
                        contact, mass = [normal, slip, push, kick, pushes], Vec3(offset.w, own.y, 1.0)
                        more = press(
                            [table, touched, impulses],
                            squeeze,
                            row,
                            role,
                            mass,
                            contact,
                            min(overlap, most),
                            Vec3(0.0),
                        )
                        push, kick, depth = push + more.xyz, kick + more.xyz, depth + more.w
                        overlap *= more.w == 0
                    if ti.static(reacts):
                        if role < 0:
                            stop += kick
                        elif depth > 0:  # the body has yet to give way, so this is no speed to bounce with
                            wall_traits.z = -1.0
                    near = min(near - push.norm(), last_gap - slop)
                    pushes, kicks = pushes + push, kicks + kick
                    if visit < count:
                        lift += min(overlap, most_lift) * normal
                    if gap < WATCH_RADII * own.x + WATCH_AHEAD * closing:
                        newly_watched |= bit
                    else:
                        far = min(far, gap - slop - closing)
                    if depth > slop:
                        end, repeats = visit + count, repeats + int(visit >= count)
                        if repeats >= MOST_PUSHES and depth > own.x / 2:  # wedged
                            end, pushes, kicks = visit, -move.xyz, -stride
                        elif repeats == 2 * MOST_PUSHES:
                            end = visit
                visit, collider = visit + 1, ti.select(collider + 1 < count, collider + 1, 0)
            if ti.static(reacts):
                # A sudden lift would press it into its neighbours, which would spring apart.
                eased = take_back_lift(impulses, squeeze, pushes, offset.w)
                lift += min(eased.dot(squeeze.normal), most_lift) * squeeze.normal
                pushes, kicks = pushes - eased, kicks - eased
                stops[point] = Vec4(stop, 0.0)
            watches[point] = Vec4(min(near, far) - lift.norm(), far - lift.norm(), newly_watched, 0.0)
            if offset.w > 0 and (pushes + lift).norm_sqr() + kicks.norm_sqr() > 0:
                offsets[point] = offset + Vec4(pushes + lift, 0.0)
                velocities[point] = velocities[point] + Vec4(kicks / step, 0.0)
                if point < memos.shape[0]:
                    memos[point].w = 0.0


@kernel
def _forget(serial: Template, watches: Vec4Array) -> None:
    ti.loop_config(serialize=serial)
    for point in range(watches.shape[0]):
        watches[point] = Vec4(-UNBOUNDED, -UNBOUNDED, 0.0, 0.0)
