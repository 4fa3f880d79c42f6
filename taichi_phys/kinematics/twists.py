"""Forward kinematics for a block: where the tip is, and how each coordinate would move it."""

from taichi_phys.geometry.tree import BALL, FIXED
from taichi_phys.kinematics.block import PIVOT, TIP, TIP_TURN, TWIST, VALUE, TargetBlock
from taichi_phys.kinematics.chain import AXIS, JOINT_ROWS, ORIENTATION, POSITION, RATES
from taichi_phys.motion.turns import product, quaternion_of, rotated, spin_of
from taichi_phys.runtime.language import Template, func, macro, rolled, ti
from taichi_phys.runtime.packs import Packs, array, as_packs, cross, equal, pack, where
from taichi_phys.runtime.scalars import sincos
from taichi_phys.runtime.vectors import element


@func
def follow_chain(block: Template, with_pivots: Template) -> None:
    """Carry TIP and TIP_TURN out from the root, a joint at a time."""
    block.put(TIP, 0.0, 0.0, 0.0)
    block.put(TIP_TURN, 0.0, 0.0, 0.0, 1.0)
    met = 0
    for joint in range(block.joint_count):
        first = JOINT_ROWS * joint
        kind, coordinate = int(block.joints[first + POSITION][3]), int(block.joints[first + AXIS][3])
        _go_to_origin(block, first)
        parts = ti.select(kind == BALL, 3, ti.select(kind == FIXED, 0, 1))
        for part in rolled(parts):
            if kind == BALL:
                _turn_ball(block, coordinate, part, coordinate < met)
            else:
                _screw(block, first, coordinate, coordinate < met)
            if ti.static(with_pivots):
                keep_pivot(block, coordinate + part)
        met = max(met, coordinate + parts)


@macro
def keep_pivot(block: TargetBlock, coordinate: Template) -> None:
    block.store(coordinate, PIVOT, block[TIP])


@macro
def _go_to_origin(block: TargetBlock, first: Template) -> None:
    turn = block[TIP_TURN]
    turn *= 1.5 - 0.5 * (turn @ turn)  # or rounding would stretch a long chain
    block.put(TIP, block[TIP] + rotated(turn, _row(block, first + POSITION)[:3]))
    block.put(TIP_TURN, product(turn, _row(block, first + ORIENTATION)))


@macro
def _screw(block: TargetBlock, first: Template, coordinate: Template, is_met: Template) -> None:
    """A revolute joint has no slide, and a prismatic one no spin."""
    spin_rate, spin_offset, slide_rate, slide_offset = _row(block, first + RATES)
    axis, value, turn = _row(block, first + AXIS)[:3], block.stored(coordinate, VALUE), block[TIP_TURN]
    way = rotated(turn, axis)
    pivot, spin = block[TIP] + (slide_rate * value + slide_offset) * way, spin_rate * way
    sine, cosine = sincos(0.5 * (spin_rate * value + spin_offset))
    _keep_twist(block, coordinate, is_met, array(*spin, *(cross(pivot, spin) + slide_rate * way)))
    block.put(TIP, pivot)
    block.put(TIP_TURN, product(turn, array(*(sine * axis), cosine)))


@macro
def _turn_ball(block: TargetBlock, coordinate: Template, part: Template, is_met: Template) -> None:
    """The twist of one of its three coordinates. It turns after the last."""
    rate, turn = where(equal(pack(part), array(0, 1, 2)), 1.0, 0.0), block[TIP_TURN]
    vector = array(*(block.stored(coordinate + axis, VALUE) for axis in range(3)))
    spin = rotated(turn, spin_of(vector, rate))
    _keep_twist(block, coordinate + part, is_met, array(*spin, *cross(block[TIP], spin)))
    block.put(TIP_TURN, product(turn, quaternion_of(rate[2] * vector)))


def _keep_twist(block: TargetBlock, coordinate: Template, is_met: Template, twist: Packs) -> None:
    """A coordinate that drives several joints has the sum of their twists."""
    block.store(coordinate, TWIST, where(pack(is_met), twist + block.stored(coordinate, TWIST), twist))


def _row(block: TargetBlock, row: Template) -> Packs:
    return as_packs(element(block.joints, row))
