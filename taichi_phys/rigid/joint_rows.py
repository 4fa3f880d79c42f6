"""A joint as rows. A row measures one coordinate of a relative to b, and holds it to one law.

Its speed is  linear·(vₐ − v_b) + angularₐ·ωₐ − angular_b·ω_b.  The solver looks for the impulse λ, within
the row's bounds, at which  speed + bias + softness·λ = 0.
"""

import math

from taichi_phys.motion.rotations import inverse, matrix_of, product, rotated
from taichi_phys.rigid import layout
from taichi_phys.rigid.layout import BUILD, INERTIA, ORIENTATION, at, way_between, yielding
from taichi_phys.runtime.language import (
    FloatArray,
    Int4Array,
    IntArray,
    Template,
    Vec3,
    Vec4,
    Vec4Array,
    bulky,
    func,
    kernel,
    rolled,
    ti,
)
from taichi_phys.runtime.vectors import cross, dot, length, times, unit

ARM_A, ARM_B, FRAME_A, FRAME_B, STRENGTH, ANGLE, FORCE, TORQUE, STRAIN, _, JOINT_ROWS = range(11)
"""A joint's rows in its table.

ARM_A     the anchor from a's centre of mass, in its axes; and 1 if a has other joints too
FRAME_A   the joint's axes in a's, as a quaternion. Z is the joint's axis
STRENGTH  the force and the torque that break it; its softness; the share of an error that a substep undoes
ANGLE     the twist, through any number of turns
FORCE     with TORQUE, the frame's impulse on a
STRAIN    two rows: the same, since a joint of its group last broke
"""

KIND, TERMS, LINEAR, ANGULAR_A, ANGULAR_B, EFFECT_A, EFFECT_B, BOUNDS, GIVE, ROWS = range(10)
"""A row's own rows.

KIND      its measure, the axis of that, and its law
LINEAR    and the coordinate's value
EFFECT_A  the spin that a unit impulse gives a, and its inverse mass
BOUNDS    the least and the greatest impulse; the bias; and the bias when errors are left alone
GIVE      the softness; that when errors are left alone; and the diagonal entry of the matrix
"""

SHIFT, LENGTH, TILT, ROTATION, TWIST, SWING = range(6)
"""Measures. SHIFT is between the anchors along an axis; TILT between the Z axes about X or Y."""

LOCK, LIMIT, SPRING, MOTOR = range(4)
"""Laws. Their terms: a value; the least and the greatest; stiffness, damping and rest; and as for LIMIT."""

LOOK, START, TURN = range(3)
"""Why rows are aimed: for the host to read, at a frame's start, or because the bodies have moved."""

ENDLESS = 1e30

SERVO = 0.05
"""s. A motor closes on its target with this time constant."""

FREEING = 2.0
"""rad/s, or sizes a second: the top speed at which a joint that is past its limit comes back."""

LONGEST_FIX = 0.25
"""rad, or sizes: the most of an error that one substep tries to undo."""

ROUNDING = 2e-7
"""An error under this share of the arms is noise. Rows that repeat each other would fight over it."""


@func
def _measure(kind: Vec4, gap: Vec3, axes_a: Template, axes_b: Template, turn: Vec4, twist: float) -> Template:
    """The value, and the direction in which it grows. `turn` is a's frame in b's, and `gap` leads to a."""
    own = ti.select(ti.Vector([0, 1, 2]) == int(kind.y), 1.0, 0.0)
    z_a, z_b, direction = axes_a[:, 2], axes_b[:, 2], times(axes_a, own)
    value = dot(direction, gap)
    if kind.x == LENGTH:
        value, direction = length(gap), unit(gap)
    elif kind.x == TILT:
        across = cross(times(axes_b, own), z_b)
        value, direction = dot(z_a, across), cross(z_a, across)
        if dot(z_a, z_b) < 0.5:  # or it would be as content upside down
            direction = times(axes_b, own)
            value = dot(direction, unit(cross(z_b, z_a + 1e-3 * axes_b[:, 0])))
    elif kind.x == ROTATION:
        angle = 2 * ti.atan2(length(turn), abs(turn.w)) * ti.select(turn.w < 0, -1.0, 1.0)
        axis, half = unit(turn.xyz), angle / 2
        aside, level = cross(axis, own), ti.select(abs(half) > 1e-3, half / ti.tan(half), 1.0)
        # The gradient of a rotation vector's component leans away from its axis as the angle grows.
        value = angle * dot(axis, own)
        direction = times(axes_b, own + half * aside + (1 - level) * cross(axis, aside))
    elif kind.x == TWIST:
        value, direction = twist, (z_a + z_b) / max(1 + dot(z_a, z_b), 0.05)
    elif kind.x == SWING:
        hinge = cross(z_b, z_a)
        value, direction = ti.atan2(length(hinge), dot(z_a, z_b)), unit(hinge)
    return value, direction


@func
def _held(
    law: int, terms: Vec4, motor: Vec4, value: float, ease: float, scale: float, rate: float, step: float
) -> Template:
    """BOUNDS, and the softness that the law itself has. `scale` is 1 for an angle, and else a size."""
    error = ti.math.clamp(value - terms.x, -LONGEST_FIX * scale, LONGEST_FIX * scale)
    bounds, softness = Vec4(-ENDLESS, ENDLESS, rate * error, 0.0), 0.0
    # How fast it may near each limit, or must leave it.
    room = ti.Vector([value - terms.x, terms.y - value])
    speeds = ti.max(room, 0.0) / step + max(rate * min(room, 0.0), -FREEING * scale)
    if law == LIMIT:
        bounds = Vec4(0.0, ENDLESS, speeds.x, max(speeds.x, 0.0))
        if room.y < room.x:
            bounds = -Vec4(ENDLESS, 0.0, speeds.y, max(speeds.y, 0.0))
    elif law == SPRING:
        # Taking the force at the step's end is stable but damps, so it is leant towards only as needed.
        stiff = terms.x * ease * step**2
        drag = max(terms.y + terms.x * step * stiff / (1 + stiff), 1e-9 / (ease * step + 1e-20))
        bias, softness = terms.x * (value - terms.z) / drag, 1 / (step * drag)
        bounds.zw = ti.Vector([bias, bias])
    elif law == MOTOR:
        wanted, target, most, top = motor
        if top >= 0:
            wanted = ti.math.clamp(wanted + (target - value) / max(SERVO, 2 * step), -top, top)
        wanted = ti.math.clamp(wanted, -speeds.x, speeds.y)
        bounds = Vec4(-most * step, most * step, -wanted, -wanted)
    return bounds, softness


@bulky
@kernel
def aim(
    serial: Template,
    bodies: Vec4Array,
    ends: Int4Array,
    joints: Vec4Array,
    motors: Vec4Array,
    broken: IntArray,
    rows: Vec4Array,
    impulses: FloatArray,
    flags: IntArray,
    step: float,
    reason: int,
) -> None:
    """A motor is (velocity, target, greatest force, top speed), with a top speed below zero for no target.

    A light link under great tension would zigzag faster than the step can follow. Its inertia is raised to
    where it cannot, and the kick damps its spin to match (Andrews 2017).
    """
    ti.loop_config(serialize=serial)
    for joint in range(ends.shape[0]):
        for side in ti.static(range(2)):
            bodies[layout.ROWS * ends[joint][side] + layout.TORQUE].w = 1.0
    ti.loop_config(serialize=serial)
    for joint in range(ends.shape[0]):
        pull = 0.0
        for row in rolled(ends[joint].z, ends[joint].w):
            pull += ti.select(rows[ROWS * row + KIND].x <= LENGTH, impulses[row] ** 2, 0.0)
        for side in rolled(2):
            body, arm = ends[joint][side], joints[JOINT_ROWS * joint + ARM_A + side]
            moments = (
                at(bodies, body, INERTIA).x
                + at(bodies, body, INERTIA + 1).y
                + at(bodies, body, INERTIA + 2).z
            )
            raised = 2.5 * arm.w * step * ti.sqrt(pull) * length(arm) / (moments + 1e-30)
            if raised > 1:
                ti.atomic_max(bodies[layout.ROWS * body + layout.TORQUE].w, raised)
    ti.loop_config(serialize=serial)
    for joint in range(ends.shape[0]):
        a, b, first, end = ends[joint]
        own = JOINT_ROWS * joint
        arm_a, arm_b = [
            rotated(at(bodies, body, ORIENTATION), joints[own + part].xyz)
            for body, part in ti.static([(a, ARM_A), (b, ARM_B)])
        ]
        frame_a = product(at(bodies, a, ORIENTATION), joints[own + FRAME_A])
        frame_b = product(at(bodies, b, ORIENTATION), joints[own + FRAME_B])
        axes_a, axes_b, turn = matrix_of(frame_a), matrix_of(frame_b), product(inverse(frame_b), frame_a)
        gap, twist = way_between(bodies, b, a) + (arm_a - arm_b), 2 * ti.atan2(turn.z, turn.w)
        twist += 2 * math.pi * ti.round((joints[own + ANGLE].x - twist) / (2 * math.pi))
        joints[own + ANGLE].x = twist
        lightness_a, ease_a = yielding(bodies, a)
        lightness_b, ease_b = yielding(bodies, b)
        ease_a, ease_b = ease_a / at(bodies, a, layout.TORQUE).w, ease_b / at(bodies, b, layout.TORQUE).w
        size, strength = max(at(bodies, a, BUILD).z, at(bodies, b, BUILD).z), joints[own + STRENGTH]
        if reason == START:
            for part in rolled(FORCE, JOINT_ROWS):
                joints[own + part] = Vec4(0.0)
        force, torque = Vec3(0.0), Vec3(0.0)
        turns = (reason == TURN) & (lightness_a + lightness_b > 0)
        if turns:
            motors[joint].y = motors[joint].y + step * motors[joint].x
            for row in rolled(first, end):  # what locks bear keeps its direction, as their axes turn
                if rows[ROWS * row + KIND].z == LOCK:
                    force += impulses[row] * rows[ROWS * row + LINEAR].xyz
                    if rows[ROWS * row + KIND].x > LENGTH:
                        torque += impulses[row] * rows[ROWS * row + ANGULAR_A].xyz

        for row in rolled(first, end):
            kind, terms = rows[ROWS * row + KIND], rows[ROWS * row + TERMS]
            value, direction = _measure(kind, gap, axes_a, axes_b, turn, twist)
            linear, angular_a, angular_b, scale, noise = Vec3(0.0), direction, direction, 1.0, 2 * ROUNDING
            if kind.x <= LENGTH:
                linear, scale, noise = direction, size, ROUNDING * (length(arm_a) + length(arm_b))
                angular_a, angular_b = cross(arm_a - gap, direction), cross(arm_b, direction)
            if turns and kind.z == LOCK and kind.x != LENGTH:
                impulses[row] = dot(direction, ti.select(kind.x == SHIFT, force, torque))
            effect_a, effect_b = times(ease_a, angular_a), times(ease_b, angular_b)
            ease = (
                (lightness_a + lightness_b) * dot(linear, linear)
                + dot(effect_a, angular_a)
                + dot(effect_b, angular_b)
            )
            heard = value - ti.select(kind.z == LOCK, ti.math.clamp(value - terms.x, -noise, noise), 0.0)
            bounds, softness = _held(
                int(kind.z), terms, motors[joint], heard, ease, scale, strength.w / step, step
            )
            if kind.z == SPRING:  # in the substep that has moved it, it stays as it was, or it would damp
                bounds.w = rows[ROWS * row + BOUNDS].z
            loose = ti.select(kind.z <= LIMIT, strength.z * ease, softness)
            rows[ROWS * row + LINEAR] = Vec4(linear, value)
            rows[ROWS * row + ANGULAR_A], rows[ROWS * row + ANGULAR_B] = (
                Vec4(angular_a, 0.0),
                Vec4(angular_b, 0.0),
            )
            rows[ROWS * row + EFFECT_A] = Vec4(effect_a, lightness_a)
            rows[ROWS * row + EFFECT_B] = Vec4(effect_b, lightness_b)
            rows[ROWS * row + BOUNDS] = (1 - broken[joint]) * bounds
            diagonal = ease * ti.select(kind.z == LIMIT, 1 + 1e-4, 1 + 1e-6) + loose
            rows[ROWS * row + GIVE], flags[row] = (
                Vec4(loose, softness, ti.select(ease > 0, diagonal, 0.0), 0.0),
                -1,
            )
