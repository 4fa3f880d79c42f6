"""The methods that move one coordinate at a time, so as to aim some point at where it is wanted.

Moving a joint leaves the twists on either side of it true of their own side, so a sweep needs only one
pass of forward kinematics.
"""

from taichi_phys.kinematics.block import (
    DRIFT,
    ENDED,
    GAINED,
    GOAL,
    GOAL_TURN,
    PIVOT,
    SETTLING,
    SPIN,
    TIP,
    TIP_TURN,
    VALUE,
    TargetBlock,
    laid_out,
)
from taichi_phys.kinematics.twists import follow_chain, keep_pivot
from taichi_phys.motion.turns import inverse, product, quaternion_of, rotated, spin_of, vector_of
from taichi_phys.runtime.language import Template, func, macro, rolled, ti
from taichi_phys.runtime.packs import Packs, array, clamped, cross, length, most, pack, where
from taichi_phys.runtime.scalars import arctangent

GAP, GAP_TURN = laid_out(3, 4, after=ENDED)
"""The rigid motion that takes the link at hand to where FABRIK's other pass left it."""

BONE_WEIGHT = 1.5
"""In FABRIK, the length that a link's turning by a radian counts as, over the length of the mean link."""

OVERSHOOT = 1.5
"""CCD is Gauss–Seidel, and gains as much from over-relaxation."""


@func
def ccd_step(block: Template) -> None:
    """Cyclic coordinate descent (Wang and Chen 1991): from the tip inwards, each joint aims the tip."""
    for index in range(block.count):
        _aim_tip(block, block.count - 1 - index)


@func
def fabrik_step(block: Template) -> None:
    """Forward and backward reaching (Aristidou and Lasenby 2011), with links that are whole frames.

    The tip is put on the goal, and drags the links after it: each joint, within its freedom and its limits,
    aims the next at where that was. Then the root is put back, and drags them the other way.
    """
    _aim_last_link(block, int(block.coordinates[block.count][2]))
    bone_weight = BONE_WEIGHT * block.coordinates[block.count][0]
    for outwards in rolled(2):
        if outwards:
            follow_chain(block, True)
        _span_gap(block, outwards)
        keep_pivot(block, block.count)
        for index in range(block.count):
            coordinate = ti.select(outwards, index, block.count - 1 - index)
            _drag(block, coordinate, int(block.coordinates[coordinate][2 + outwards]), outwards, bone_weight)


@macro
def _aim_tip(block: TargetBlock, coordinate: Template) -> None:
    spin, drift, value = (block.stored(coordinate, rows) for rows in (SPIN, DRIFT, VALUE))
    tip, turn = block[TIP], block[TIP_TURN]
    velocity, turn_left = drift + cross(spin, tip), product(block[GOAL_TURN], inverse(turn))
    wish = OVERSHOOT * _best_move(spin, velocity, block[GOAL] - tip, turn_left, pack(block.weight))
    moved = clamped(value + wish * block[GAINED], *block.limits(coordinate))
    move = moved - value
    block.store(coordinate, VALUE, moved)
    block.put(TIP, tip + spin_of(move * spin, move * velocity))
    block.put(TIP_TURN, product(quaternion_of(move * spin), turn))


@macro
def _aim_last_link(block: TargetBlock, coordinate: Template) -> None:
    """A goal that is a point leaves the last link free to point from where its joint was."""
    arms = (block[end] - block.stored(coordinate, PIVOT) for end in (TIP, GOAL))
    before, after = (arm * (1 / most(length(arm), 1e-18)) for arm in arms)
    arc = array(*cross(after, before), 1.000001 + before @ after)
    block.put(GAP_TURN, arc / length(arc))


@macro
def _span_gap(block: TargetBlock, outwards: Template) -> None:
    """Outwards it takes the tip to the goal, and inwards the goal to the tip."""
    whole, is_out = product(block[GOAL_TURN], inverse(block[TIP_TURN])), pack(outwards > 0)
    turn = where(pack(block.weight) > 0, whole, inverse(block[GAP_TURN]))
    shift = block[GOAL] - rotated(turn, block[TIP])
    block.put(GAP, where(is_out, shift, -rotated(inverse(turn), shift)))
    block.put(GAP_TURN, where(is_out, turn, inverse(turn)))


@macro
def _drag(
    block: TargetBlock, coordinate: Template, aimed: Template, outwards: Template, bone_weight: Template
) -> None:
    """The passes come to rest short of the nearest pose, so in settling only the tip is aimed."""
    spin, drift, value = (block.stored(coordinate, rows) for rows in (SPIN, DRIFT, VALUE))
    gap, turn, is_settling, sense = block[GAP], block[GAP_TURN], block[SETTLING] > 0, pack(2.0 * outwards - 1)
    point = where(is_settling, block[TIP], block.stored(aimed, PIVOT))
    miss, weight = (
        rotated(turn, point) + gap - point,
        where(is_settling, pack(block.weight), pack(bone_weight)),
    )
    share = block[GAINED] * where(is_settling, pack(OVERSHOOT * outwards), sense)
    wish = share * _best_move(spin, drift + cross(spin, point), miss, turn, weight)
    moved = clamped(value + wish, *block.limits(coordinate))
    back = sense * (value - moved)
    closing = quaternion_of(back * spin)
    block.store(coordinate, VALUE, moved)
    block.put(GAP, rotated(closing, gap) + spin_of(back * spin, back * drift))
    block.put(GAP_TURN, product(closing, turn))


def _best_move(spin: Packs, velocity: Packs, miss: Packs, turn: Packs, weight: Packs) -> Packs:
    """For a point that has this velocity and must move by `miss`, on a link that must make this turn.

    Round a hinge the squared miss is a sinusoid, whose lowest point the arctangent finds. With no spin,
    that becomes a slide's slope over its curvature.
    """
    slope = velocity @ miss + weight * weight * (spin @ vector_of(turn))
    curvature = velocity @ velocity - cross(spin, velocity) @ miss + weight * weight * (spin @ spin)
    rate = most(length(spin), 1e-6)
    # The last term keeps rounding from swinging a joint that has the point on its axis.
    return arctangent(rate * slope, curvature + 1e-3 * length(miss)) / rate
