"""What joints do to their bodies, what they have borne in a frame, and when they break."""

from taichi_phys.rigid import layout
from taichi_phys.rigid.joint_rows import (
    ANGULAR_A,
    BOUNDS,
    EFFECT_A,
    FORCE,
    JOINT_ROWS,
    KIND,
    LENGTH,
    LINEAR,
    ROWS,
    STRAIN,
    STRENGTH,
)
from taichi_phys.rigid.layout import SPIN, VELOCITY
from taichi_phys.runtime.language import Template, Vec4, func, rolled, ti
from taichi_phys.runtime.vectors import length


@func
def push(bodies: Template, rows: Template, places: Template, row: int, impulse: float) -> None:
    for side in ti.static(range(2)):
        effect, first = rows[ROWS * row + EFFECT_A + side], layout.ROWS * places[row][side]
        if effect.w > 0:
            signed = (1 - 2 * side) * impulse
            change = Vec4(signed * effect.w * rows[ROWS * row + LINEAR].xyz, float(impulse != 0))
            bodies[first + VELOCITY] = bodies[first + VELOCITY] + change
            bodies[first + SPIN] = bodies[first + SPIN] + Vec4(signed * effect.xyz, 0.0)


@func
def _add_load(
    ends: Template, joints: Template, rows: Template, impulses: Template, joint: int, share: float
) -> None:
    for row in rolled(ends[joint].z, ends[joint].w):
        is_torque = int(rows[ROWS * row + KIND].x > LENGTH)
        load = Vec4(
            share * impulses[row] * rows[ROWS * row + ti.select(is_torque, ANGULAR_A, LINEAR)].xyz, 0.0
        )
        for total in ti.static((FORCE, STRAIN)):
            joints[JOINT_ROWS * joint + total + is_torque] = (
                joints[JOINT_ROWS * joint + total + is_torque] + load
            )


@func
def _strain(joints: Template, joint: int, frame: float) -> float:
    """As a share of what breaks it."""
    own = JOINT_ROWS * joint
    strength = frame * joints[own + STRENGTH]
    return max(length(joints[own + STRAIN]) / strength.x, length(joints[own + STRAIN + 1]) / strength.y)


@func
def tally(
    bodies: Template,
    ends: Template,
    joints: Template,
    broken: Template,
    rows: Template,
    places: Template,
    impulses: Template,
    first: int,
    end: int,
    frame: float,
) -> None:
    """Add a substep to the loads of a group. A joint breaks once it has had a whole frame's strength.

    Only the first to give way breaks, which relieves the others: the group takes back what it bore after
    that moment, and starts to count anew.
    """
    weakest, borne = -1, 1.0
    for joint in rolled(first, end):
        before = _strain(joints, joint, frame)
        _add_load(ends, joints, rows, impulses, joint, 1.0)
        after = _strain(joints, joint, frame)
        if after > 1 and (1 - before) / (after - before) < borne:
            weakest, borne = joint, (1 - before) / (after - before)
    for joint in rolled(first, end if weakest >= 0 else first):
        _add_load(ends, joints, rows, impulses, joint, borne - 1)
        joints[JOINT_ROWS * joint + STRAIN], joints[JOINT_ROWS * joint + STRAIN + 1] = Vec4(0.0), Vec4(0.0)
        for row in rolled(ends[joint].z, ends[joint].w):
            push(bodies, rows, places, row, (borne - 1) * impulses[row])
            impulses[row] = 0.0
            if joint == weakest:
                rows[ROWS * row + BOUNDS], broken[joint] = Vec4(0.0), 1
