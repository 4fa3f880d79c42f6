"""What a point's contact with a dynamic body has beyond one with a wall.

A wall only stops a point's approach, and lifts it out of an overlap with no force. But a point that lies
between a body and the floor must bear the body. So here an overlap pushes too, as a spring. Whatever of that
push nothing undoes was only a lift, and is taken back from the impulse.
"""

from taichi_phys.collision.colliders import OFFSET, TRAITS, TRAVEL, is_still, owner_of
from taichi_phys.motion.touches import PIN_MASS, note, slot_for
from taichi_phys.runtime.language import Template, Vec3, Vec4, func, ti
from taichi_phys.runtime.vectors import dot, length

MOST_PUSHES = 8
"""A push off one shape may drive a point into another. After this many it is wedged, and stops."""

PASSED, WALL = -1, -2

DAMPING, MOST_DAMPING = 0.25, 0.1
"""The first is critical for 64 points. The second keeps the damper stable for any number."""

REBOUND = 0.3
"""Of the recovery speed: an overlap that opens faster than this does not push."""

STUCK = 1e-3
"""Of its push: a point that is left with less slip than this sticks."""

Squeeze = ti.types.struct(slot=ti.i32, normal=Vec3, depth=ti.f32, added=Vec3, pushes=Vec3)
"""The one overlap that has pushed, if its depth is above zero; and the point's pushes up to then."""


@func
def rubbed(sliding: Vec3, grip: float) -> Vec3:
    """As much of a slide as friction takes off."""
    slid = length(sliding)
    return sliding if slid <= grip else sliding * (grip / slid)


@func
def role_of(
    reacts: Template, table: Template, row: int, touched: Template, point: int, is_free: bool, repeats: int
) -> int:
    """Whether a collider is PASSED or is a WALL on this visit; or else the point's slot for its body.

    `repeats` is below zero in the first round. A dynamic body pushes only then, and is all that a pin meets.
    If the rounds do not end, still walls get the last word, so that nothing is pressed through a floor.
    """
    role = PASSED
    if reacts and owner_of(table, row) > 0:
        role = slot_for(touched, point, owner_of(table, row)) if repeats < 0 else PASSED
    elif is_free and (repeats < MOST_PUSHES or is_still(table, row)):
        role = WALL
    return role


@func
def damped(
    overlap: float, before: float, body_mass: float, inverse_mass: float, heft: float, most_lift: float
) -> float:
    """The overlap that pushes. Undamped, a heavy body would bounce and rock on its springs.

    `before` is the last substep's, and `heft` all the mass that the body could squeeze.
    """
    steps = min(DAMPING * ti.sqrt(body_mass * inverse_mass), MOST_DAMPING * body_mass / heft)
    pushing = overlap + ti.select(before > 0, steps * (overlap - before), 0.0)
    return ti.select(before - overlap > REBOUND * most_lift, 0.0, pushing)


@func
def _riding_share(push: Vec3, slip: Vec3, made_up: float) -> float:
    """Of a sliding point's mass: what rides on the body, along the push (see reactions.py).

    Such a push falls short of the body's approach along it. If a light body only approaches to make up a
    shortfall, and then gives way again, a whole ride would leave a heavy point with the difference.
    """
    pushed = length(push)
    return pushed / (pushed + ti.math.clamp(-dot(slip, push) / pushed - pushed, 0.0, made_up))


@func
def press(
    buffers: Template,
    squeeze: Template,
    row: int,
    slot: int,
    point: Vec3,
    contact: Template,
    overlap: float,
    lag: Vec3,
) -> Vec4:
    """Note a touch. Returns what to add to a wall's push, and how far out that goes.

    `point` is the inverse mass, the root of the friction, and the worth of an impulse. `contact` is the
    normal, the move relative to the body, its push and its kick, and the point's pushes before them. `lag` is
    what it has slipped before against its will.
    """
    table, touched, impulses = ti.static(*buffers)
    normal, slip, push, kick, pushes = contact
    left, friction = slip + push, table[row + TRAITS].y * point.y
    depth = max(overlap - dot(left, normal), 0.0) if overlap > 0 and squeeze.depth == 0 else 0.0
    sliding = (left + lag) - dot(left + lag, normal) * normal
    added = depth * normal - rubbed(sliding, friction * depth)
    sticks = (friction > 0) & (length(sliding) <= friction * depth + STUCK * length(push))
    mass = 1 / point.x if point.x > 0 else PIN_MASS * table[row + TRAVEL].w
    if point.z * length(kick + added) > 0:
        impulse = point.z * mass * (kick + added)
        rider = ti.select(sticks, -mass, mass * _riding_share(kick + added, slip, table[row + OFFSET].w))
        note(touched, impulses, slot, owner_of(table, row), impulse, rider)
    if depth > 0 and point.x > 0:
        squeeze.slot, squeeze.normal, squeeze.depth = slot, normal, depth
        squeeze.added, squeeze.pushes = added, pushes + push + added
    return Vec4(added, depth)


@func
def take_back_lift(impulses: Template, squeeze: Template, pushes: Vec3, inverse_mass: float) -> Vec3:
    """Once all of a point's pushes are known. Its friction goes with it."""
    lift = Vec3(0.0)
    if squeeze.depth > 0:
        undone = -dot(squeeze.normal, pushes - squeeze.pushes)
        lift = ti.math.clamp(1 - undone / squeeze.depth, 0.0, 1.0) * squeeze.added
        impulses[squeeze.slot] = impulses[squeeze.slot] - Vec4(lift / inverse_mass, 0.0)
    return lift
