"""Small spheres against the ground, shapes and meshes, with friction and restitution.

As for cloth (contact.py), each substep's whole move is traced, so nothing tunnels. The velocity has its own
response, because an integrator of higher order does not end a step with its mean velocity.
"""

import numpy as np

from taichi_phys.arrays import Floats
from taichi_phys.collision import distance
from taichi_phys.collision.colliders import (
    ORIENTATION,
    ROWS,
    SIZE,
    SURFACE,
    TRAITS,
    TRAVEL,
    TURN,
    UNBOUNDED,
    Track,
    arm_from,
    is_still,
    owner_of,
    swing,
    tree_root,
)
from taichi_phys.collision.mesh_trees import distance_to_mesh
from taichi_phys.motion.flight import Flock
from taichi_phys.motion.touches import PIN_MASS, Touches, note, slot_for
from taichi_phys.particles.contact import MOST_PUSHES, RECOVERY_SPEED
from taichi_phys.particles.squeezing import mere_lift, pressed_out, rubbed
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

WATCH_RADII, WATCH_AHEAD = 2.0, 8.0
"""A collider is watched if it could be that near within this many substeps."""

MOST_STRIDES = 4096
CORNER_PUSHES = 4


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
        below zero for what never bounces. One with no radius meets nothing.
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
            *self.touches[3:5],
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
        recorder.add(
            "contacts", _collide, *self._arguments, step, float(moving), nanoseconds=20 * self._count
        )


@func
def _trace_mesh(
    trees: Template,
    root: int,
    start: Vec3,
    move: Vec3,
    radius: float,
    friction: float,
    slop: float,
    gap: float,
) -> Template:
    """In strides too short to cross anything, each pushed back out. `gap` is a least value for the start.

    Returns the push with its friction, the normal, how deep the move went, and the gap at the end.
    """
    total, lifted, normal = Vec3(0.0), Vec3(0.0), Vec3(0.0)
    reached, left, length = start, 1.0, move.norm()
    away = max(radius + gap, 0.0)
    for turn in range(MOST_STRIDES):
        share = min(
            max(away - radius / 2, away / 2, ti.select(turn > 0, radius / 16, 0.0)) / (length + 1e-30), left
        )
        stride = share * move
        for _ in range(CORNER_PUSHES):
            away, normal = distance_to_mesh(
                trees, root, reached + stride, 2 * radius + 2 * WATCH_AHEAD * length
            )
            depth = min(radius - away + slop, -normal.dot(stride))
            if depth <= 1e-4 * share * length:
                break
            push = depth * normal - rubbed(stride - stride.dot(normal) * normal, friction * depth)
            stride, total, lifted = stride + push, total + push, lifted + depth * normal
        reached, left = reached + stride, left - share
        if left <= 0:
            break
    depth = lifted.norm()
    return total - left * move, lifted / depth if depth > 0 else normal, depth, away - radius


@func
def _rebound(
    stride: Vec3, slip: Vec3, push: Vec3, normal: Vec3, depth: float, load: float, fall: float, bounce: float
) -> float:
    """What to add along the normal to `stride + push`. All are relative to the surface, and times the step.

    A bounce is worked out from the speed at the time of impact, so that it neither gains nor loses height.
    `fall` is gravity's part, and `load` the square of all that the substep added to the velocity.
    """
    wanted, approach = 0.0, -slip.dot(normal)
    if bounce > 0 and depth > 0 and approach > 2 * ti.sqrt(load):
        at_end = approach + fall / 2
        wanted = bounce * ti.sqrt(max(at_end**2 - 2 * fall * depth, 0.0)) + (at_end + stride.dot(normal))
    return max(wanted - (stride + push).dot(normal), 0.0)


@func
def _meet(
    has_meshes: Template,
    table: Template,
    trees: Template,
    row: int,
    arm: Vec3,
    move: Vec4,
    stride: Vec3,
    traits: Vec4,
    least_gap: float,
    fall: Vec3,
    moving: float,
) -> Template:
    """What to add to the move and the stride; the normal, depth and gap; the last gap; and the slip."""
    kind, root_friction, _, slop = table[row + TRAITS]
    turned, orientation = moving * swing(table[row + TURN], arm), table[row + ORIENTATION]
    carried, friction = moving * table[row + TRAVEL].xyz + turned, root_friction * traits.y
    slip, inverse = move.xyz - carried, Vec4(-orientation.xyz, orientation.w)
    start, way = arm + turned + swing(inverse, arm + turned), slip + swing(inverse, slip)
    push, normal, depth, gap, last_gap = Vec3(0.0), Vec3(0.0), 0.0, 0.0, 0.0
    if kind != distance.MESH:
        normal, depth, gap = distance.first_contact(int(kind), table[row + SIZE], start, way, traits.x, slop)
        push = depth * normal - rubbed(way - way.dot(normal) * normal, friction * depth)
        last_gap = max(gap - way.norm(), min(gap, 0.0))
    elif ti.static(has_meshes):
        push, normal, depth, gap = _trace_mesh(
            trees, tree_root(table, row), start, way, traits.x, friction, slop, least_gap
        )
        last_gap = gap
    push, normal = push + swing(orientation, push), normal + swing(orientation, normal)
    kick = push
    if depth > 0 or gap < slop:
        relative, bounce = (
            stride - carried,
            ti.select(traits.z < 0, 0.0, max(traits.z, table[row + SURFACE].x)),
        )
        extra = _rebound(relative, slip, push, normal, depth, move.w, -fall.dot(normal), bounce)
        relative += push
        kick += extra * normal - rubbed(relative - relative.dot(normal) * normal, friction * extra)
    return push, kick, normal, depth, gap, last_gap, slip


@func
def watch_bit(collider: int) -> int:
    return 1 << (collider & WATCH_BITS - 1)


@func
def nearest_surface(
    has_meshes: Template, table: Template, trees: Template, row: int, arm: Vec3, furthest: float
) -> Template:
    """The distance from a collider, or anything from `furthest` up; and the direction in which it grows."""
    kind, orientation = int(table[row + TRAITS].x), table[row + ORIENTATION]
    point, away, normal = arm + swing(Vec4(-orientation.xyz, orientation.w), arm), furthest, Vec3(0.0)
    if kind != distance.MESH:
        away, normal = distance.signed_distance(kind, table[row + SIZE], point)
    elif ti.static(has_meshes):
        away, normal = distance_to_mesh(trees, tree_root(table, row), point, furthest)
    return away, normal + swing(orientation, normal)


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
    count: int,
    gravity_x: float,
    gravity_y: float,
    gravity_z: float,
    step: float,
    moving: float,
) -> None:
    """Go round the colliders until all the others have been tried since the last push.

    If that does not end, the still ones get the last word, so that nothing is pressed through a floor. A
    dynamic one pushes once, and is the only kind that a pin meets.
    """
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
            visit, end, collider, repeats = 0, count, 0, 0
            squeezer, outward, dent, pushes_then = -1, Vec3(0.0), 0.0, Vec3(0.0)
            while visit < end:
                row, bit = ROWS * collider, watch_bit(collider)
                slot, is_met = (
                    -1,
                    watched & bit and offset.w > 0 and (repeats < MOST_PUSHES or is_still(table, row)),
                )
                if ti.static(reacts):  # noqa: SIM102
                    if watched & bit and owner_of(table, row) > 0:
                        slot = slot_for(touched, point, owner_of(table, row))
                        is_met = (visit < count) & (slot >= 0)
                if is_met:
                    arm = arm_from(table, row, anchors[point], (offset - move).xyz, moving)
                    push, kick, normal, depth, gap, last_gap, slip = _meet(
                        has_meshes,
                        table,
                        trees,
                        row,
                        arm,
                        move + Vec4(pushes, 0.0),
                        stride + kicks,
                        own,
                        watch[NEAR],
                        fall,
                        moving,
                    )
                    slop = table[row + TRAITS].w
                    overlap = max(-gap - slop, 0.0)
                    if ti.static(reacts):  # noqa: SIM102
                        if slot >= 0 and depth + overlap > 0 and moving > 0:
                            # One layer of fluid must not hold a body off the floor.
                            most = ti.select(offset.w > 0, (own.z >= 0) * own.x / 2, RECOVERY_SPEED * step)
                            pressing, friction = (
                                min(overlap, most * (squeezer < 0)),
                                table[row + TRAITS].y * own.y,
                            )
                            added, extra, sticks = pressed_out(
                                slip, push, Vec3(0.0), normal, pressing, friction
                            )
                            push, kick, depth = push + added, kick + added, depth + extra
                            mass = 1 / offset.w if offset.w > 0 else PIN_MASS * table[row + TRAVEL].w
                            if depth > 0:
                                rider = ti.select(sticks, -mass, mass)
                                note(touched, impulses, slot, owner_of(table, row), mass * kick, rider)
                            if extra > 0 and offset.w > 0:
                                squeezer, outward, dent, pushes_then, overlap = (
                                    slot,
                                    normal,
                                    extra,
                                    pushes + push,
                                    0.0,
                                )
                    near = min(near - push.norm(), last_gap - slop)
                    pushes, kicks = pushes + push, kicks + kick
                    if visit < count:
                        lift += min(overlap, RECOVERY_SPEED * step, own.x / 4) * normal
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
            if ti.static(reacts):  # noqa: SIM102
                if squeezer >= 0:
                    eased = mere_lift(outward, dent, pushes - pushes_then)
                    impulses[squeezer] = impulses[squeezer] - Vec4(eased / offset.w, 0.0)
                    kicks -= eased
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
