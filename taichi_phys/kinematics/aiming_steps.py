"""The methods that move one coordinate at a time, so as to aim some point at where it is wanted.

Moving a joint leaves the twists on either side of it true of their own side, so a sweep needs only one
pass of forward kinematics.
"""

from taichi_phys.kinematics.block import (
    BORROWED,
    DRIFT,
    GAINED,
    GOAL,
    GOAL_TURN,
    MOTION,
    PIVOT,
    SETTLING,
    SPIN,
    TIP,
    TIP_TURN,
    VALUE,
    laid_out,
)
from taichi_phys.kinematics.turns import quaternion_of, spin_of, vector_of
from taichi_phys.kinematics.twists import follow_chain
from taichi_phys.motion.rotations import inverse, product, rotated
from taichi_phys.runtime.lanes import width
from taichi_phys.runtime.language import Template, Vec3, Vec4, func, rolled, ti
from taichi_phys.runtime.scalars import angle_of
from taichi_phys.runtime.vectors import cross, dot, length, unit

GAP, GAP_TURN = laid_out(3, 4, after=BORROWED)
"""The rigid motion that takes the link at hand to where FABRIK's other pass left it."""

BONE_WEIGHT = 1.5
"""In FABRIK, the length that a link's turning by a radian counts as, over the length of the mean link."""

OVERSHOOT = 1.5
"""CCD is Gauss–Seidel, and gains as much from over-relaxation."""


@func
def ccd_step(block: Template) -> None:
    """Cyclic coordinate descent (Wang and Chen 1991): from the tip inwards, each joint aims the tip."""
    for index in range(block.count):
        coordinate = block.count - 1 - index
        limits = block.coordinates[coordinate]
        block.fetch(coordinate, MOTION)
        for lane in range(width()):
            spin, value = block.get(SPIN, lane), block.get(VALUE, lane)
            tip, turn = block.get(TIP, lane), block.get(TIP_TURN, lane)
            velocity = block.get(DRIFT, lane) + cross(spin, tip)
            turn_left = product(block.get(GOAL_TURN, lane), inverse(turn))
            wish = OVERSHOOT * _best_move(
                spin, velocity, block.get(GOAL, lane) - tip, turn_left, block.weight
            )
            moved = min(max(value + wish * block.get(GAINED, lane), limits.x), limits.y)
            move = moved - value
            block.put(VALUE, lane, moved)
            block.put(TIP, lane, tip + spin_of(move * spin, move * velocity))
            block.put(TIP_TURN, lane, product(quaternion_of(move * spin), turn))
        block.store(coordinate, VALUE)


@func
def fabrik_step(block: Template) -> None:
    """Forward and backward reaching (Aristidou and Lasenby 2011), with links that are whole frames.

    The tip is put on the goal, and drags the links after it: each joint, within its freedom and its limits,
    aims the next at where that was. Then the root is put back, and drags them the other way.
    """
    _aim_last_link(block)
    for outwards in rolled(2):
        if outwards:
            follow_chain(block, True)
        _span_gap(block, outwards)
        for index in range(block.count):
            _drag(block, ti.select(outwards, index, block.count - 1 - index), outwards)


@func
def _aim_last_link(block: Template) -> None:
    """A goal that is a point leaves the last link free to point from where its joint was."""
    block.fetch(int(block.coordinates[block.count].z), PIVOT)
    for lane in range(width()):
        pivot = block.get(PIVOT, lane)
        before, after = unit(block.get(TIP, lane) - pivot), unit(block.get(GOAL, lane) - pivot)
        arc = Vec4(cross(after, before), 1.000001 + dot(before, after))
        block.put(GAP_TURN, lane, arc / ti.sqrt(dot(arc, arc) + arc.w * arc.w))


@func
def _span_gap(block: Template, outwards: int) -> None:
    """Outwards it takes the tip to the goal, and inwards the goal to the tip."""
    for lane in range(width()):
        tip, goal = block.get(TIP, lane), block.get(GOAL, lane)
        whole = product(block.get(GOAL_TURN, lane), inverse(block.get(TIP_TURN, lane)))
        gap = block.get(GAP_TURN, lane)
        turn = ti.select(block.weight > 0, whole, inverse(gap))
        shift = goal - rotated(turn, tip)
        block.put(GAP, lane, ti.select(outwards, shift, -rotated(inverse(turn), shift)))
        block.put(GAP_TURN, lane, ti.select(outwards, turn, inverse(turn)))
        block.put(PIVOT, lane, tip)
    block.store(block.count, PIVOT)


@func
def _drag(block: Template, coordinate: int, outwards: int) -> None:
    """The passes come to rest short of the nearest pose, so in settling only the tip is aimed."""
    entry, sense = block.coordinates[coordinate], ti.select(outwards, 1.0, -1.0)
    block.fetch(coordinate, MOTION)
    block.fetch(int(ti.select(outwards, entry.w, entry.z)), PIVOT)
    bone_weight = BONE_WEIGHT * block.coordinates[block.count].x
    for lane in range(width()):
        spin, drift = block.get(SPIN, lane), block.get(DRIFT, lane)
        value, is_settling = block.get(VALUE, lane), block.get(SETTLING, lane) > 0
        gap, turn = block.get(GAP, lane), block.get(GAP_TURN, lane)
        point = ti.select(is_settling, block.get(TIP, lane), block.get(PIVOT, lane))
        miss, weight = rotated(turn, point) + gap - point, ti.select(is_settling, block.weight, bone_weight)
        share = block.get(GAINED, lane) * ti.select(is_settling, OVERSHOOT * outwards, sense)
        wish = share * _best_move(spin, drift + cross(spin, point), miss, turn, weight)
        moved = min(max(value + wish, entry.x), entry.y)
        back = sense * (value - moved)
        closing = quaternion_of(back * spin)
        block.put(VALUE, lane, moved)
        block.put(GAP, lane, rotated(closing, gap) + spin_of(back * spin, back * drift))
        block.put(GAP_TURN, lane, product(closing, turn))
    block.store(coordinate, VALUE)


@func
def _best_move(spin: Vec3, velocity: Vec3, miss: Vec3, turn: Vec4, weight: float) -> float:
    """For a point that has this velocity and must move by `miss`, on a link that must make this turn.

    Round a hinge the squared miss is a sinusoid, whose lowest point the arctangent finds. With no spin,
    that becomes a slide's slope over its curvature.
    """
    slope = dot(velocity, miss) + weight * weight * dot(spin, vector_of(turn))
    curvature = dot(velocity, velocity) - dot(cross(spin, velocity), miss) + weight * weight * dot(spin, spin)
    rate = max(length(spin), 1e-6)
    # The last term keeps rounding from swinging a joint that has the point on its axis.
    return angle_of(rate * slope, curvature + 1e-3 * length(miss)) / rate
