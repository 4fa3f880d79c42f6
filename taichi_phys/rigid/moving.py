"""The kernels that move bodies: the kick of the forces, the advance, and the end of a span."""

from taichi_phys.motion.points import DIVERGED_SPEED, rebased
from taichi_phys.motion.rotations import inverse, rotated, spun, turned
from taichi_phys.rigid.layout import (
    ANCHOR,
    AWAKE,
    BUILD,
    COVER,
    DRIVEN,
    EASE,
    FIXED,
    FORCE,
    HALT,
    INERTIA,
    LEAD,
    MOVE,
    OFFSET,
    ORIENTATION,
    PUSH,
    PUSH_SPIN,
    REST,
    ROWS,
    SPIN,
    START,
    START_SPIN,
    SWING,
    TORQUE,
    TURN,
    TURNED,
    VELOCITY,
    at,
    matrix_at,
    yielding,
)
from taichi_phys.runtime.language import IntArray, Template, Vec3, Vec4, Vec4Array, bulky, func, kernel, ti
from taichi_phys.runtime.vectors import dot, length, times

STRAY = 0.08
"""Of a body's size. If it would go this far beyond what the search allowed for, contacts are sought again."""

CURVE = 0.08
"""Of its size. So they are if its turning surface, which they take to go straight, curves this far."""

LEAN = 0.4
"""Radians, times its slenderness. Beyond this, a spin that contacts give it about its old long axis would
be a tumble about a heavy one, with energy from nowhere.
"""

DRIVE_ROWS = 5
"""For a kinematic body: its ANCHOR, OFFSET, ORIENTATION, VELOCITY and SPIN."""


@func
def swing_of(bodies: Template, body: int, turn: Vec3) -> float:
    """How far a small turn moves the body's surface."""
    return length(rotated(inverse(at(bodies, body, ORIENTATION)), turn) * at(bodies, body, SWING).xyz)


@kernel
def drive(serial: Template, bodies: Vec4Array, which: IntArray, drives: Vec4Array) -> None:
    ti.loop_config(serialize=serial)
    for index in range(which.shape[0]):
        first = ROWS * which[index]
        for part, row in ti.static(enumerate((ANCHOR, OFFSET, ORIENTATION, VELOCITY, SPIN))):
            bodies[first + row] = drives[DRIVE_ROWS * index + part]
        moves = abs(bodies[first + VELOCITY]).sum() + abs(bodies[first + SPIN]).sum() > 0
        bodies[first + REST].x = ti.select(moves, DRIVEN, FIXED)


@kernel
def kick(
    serial: Template,
    bodies: Vec4Array,
    count: int,
    gravity_x: float,
    gravity_y: float,
    gravity_z: float,
    step: float,
    pulls: float,
) -> None:
    """If it `pulls`, gravity and the user's force act here. Otherwise an integrator applies them next."""
    ti.loop_config(serialize=serial)
    for body in range(count):
        first = ROWS * body
        velocity, spin, torque = (
            bodies[first + VELOCITY].xyz,
            bodies[first + SPIN].xyz,
            bodies[first + TORQUE],
        )
        bodies[first + START], bodies[first + START_SPIN] = Vec4(velocity, 0.0), Vec4(spin, 0.0)
        if bodies[first + REST].x == AWAKE:
            pushed = bodies[first + BUILD].x * bodies[first + FORCE].xyz
            change = pulls * step * (Vec3(gravity_x, gravity_y, gravity_z) + pushed)
            if dot(torque, torque) > 0:
                spin += step * times(yielding(bodies, body)[1], torque)
            bodies[first + VELOCITY] = Vec4(velocity + change, 0.0)
            bodies[first + SPIN] = Vec4(spin / max(torque.w, 1.0), 0.0)
            bodies[first + LEAD] = Vec4(-step / 2 * change, 0.0)


@bulky
@kernel
def advance(serial: Template, bodies: Vec4Array, count: int, step: float, expired: IntArray) -> None:
    """Raises `expired` if the contacts will not do for another substep."""
    ti.loop_config(serialize=serial)
    for body in range(count):
        first = ROWS * body
        status = bodies[first + REST].x
        if (status == AWAKE) | (status == DRIVEN):
            velocity, spin = bodies[first + VELOCITY], bodies[first + SPIN].xyz
            move = bodies[first + MOVE].xyz + step * velocity.xyz
            move += ti.select(velocity.w > 0, 0.0, bodies[first + LEAD].xyz)
            turn = bodies[first + TURN].xyz
            shift, orientation = turn - bodies[first + TURNED].xyz, bodies[first + ORIENTATION]
            turn += step * spin
            if bodies[first + SWING].w > 0 or dot(spin, spin) * step**2 > 0.04:
                inertia, ease = matrix_at(bodies, body, INERTIA), matrix_at(bodies, body, EASE)
                orientation, spin = spun(
                    orientation, spin, inertia, min(bodies[first + SWING].w, 1.0) * ease, step
                )
            else:
                shift += step * spin
            if dot(shift, shift) > 0:
                orientation = turned(orientation, shift)
            bodies[first + MOVE], bodies[first + SPIN] = Vec4(move, 0.0), Vec4(spin, 0.0)
            bodies[first + TURN], bodies[first + TURNED] = Vec4(turn, 0.0), Vec4(turn, 0.0)
            bodies[first + ORIENTATION] = orientation

            cover, size, ahead = bodies[first + COVER], bodies[first + BUILD].y, move + step * velocity.xyz
            along = ti.math.clamp(dot(ahead, cover) / (dot(cover, cover) + 1e-30), 0.0, 1.0)
            stray, turn = length(ahead - along * cover.xyz) - cover.w, turn + step * spin
            reach, slenderness = bodies[first + BUILD].z, bodies[first + SWING].w
            if length(turn) * max(reach / size, slenderness) > STRAY:
                swing = swing_of(bodies, body, turn)
                stray += min(swing, 2 * reach)
                is_stale = (swing * length(turn) / 2 > CURVE * size) | (swing * slenderness > LEAN * reach)
                if is_stale & (bodies[first + HALT].y > 0):
                    expired[0] = 1
            if stray > STRAY * size:
                expired[0] = 1


@kernel
def nudge(serial: Template, bodies: Vec4Array, count: int, step: float) -> None:
    """Move by the split impulses, and forget them."""
    ti.loop_config(serialize=serial)
    for body in range(count):
        first = ROWS * body
        move, turn = step * bodies[first + PUSH].xyz, step * bodies[first + PUSH_SPIN].xyz
        if dot(move, move) + dot(turn, turn) > 0:
            bodies[first + ORIENTATION] = turned(bodies[first + ORIENTATION], turn)
            for row, change in ti.static([(MOVE, move), (TURN, turn), (TURNED, turn)]):
                bodies[first + row] = bodies[first + row] + Vec4(change, 0.0)
        bodies[first + PUSH], bodies[first + PUSH_SPIN] = Vec4(0.0), Vec4(0.0)


@kernel
def commit(serial: Template, bodies: Vec4Array, count: int, frame: float, first_diverged: IntArray) -> None:
    """End a span; and if `frame` is not zero, a frame of that length."""
    ti.loop_config(serialize=serial)
    for body in range(count):
        first = ROWS * body
        rest, build, went = bodies[first + REST], bodies[first + BUILD], 0.0
        if (rest.x == AWAKE) | (rest.x == DRIVEN):
            went = length(bodies[first + MOVE]) + build.z * length(bodies[first + TURN])
            offset = bodies[first + OFFSET] + bodies[first + MOVE]
            bodies[first + ANCHOR], bodies[first + OFFSET] = rebased(bodies[first + ANCHOR], offset)
            bodies[first + MOVE], bodies[first + TURN], bodies[first + TURNED] = (
                Vec4(0.0),
                Vec4(0.0),
                Vec4(0.0),
            )
        if rest.x == AWAKE:
            speed = length(bodies[first + VELOCITY]) + build.z * length(bodies[first + SPIN])
            if not speed < DIVERGED_SPEED:
                ti.atomic_min(first_diverged[0], body)
            if frame > 0:
                bodies[first + REST].y = ti.select(max(speed, went / frame) <= build.w, rest.y + frame, 0.0)
                bodies[first + FORCE], bodies[first + TORQUE] = Vec4(0.0), Vec4(0.0)
