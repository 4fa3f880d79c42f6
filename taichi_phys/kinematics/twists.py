"""Forward kinematics for a block: where the tip is, and how each coordinate would move it."""

from taichi_phys.geometry.tree import BALL, FIXED
from taichi_phys.kinematics.block import BORROWED, PLACED_TWIST, TIP, TIP_TURN, TWIST, VALUE
from taichi_phys.kinematics.chain import AXIS, JOINT_ROWS, ORIENTATION, POSITION, RATES
from taichi_phys.kinematics.turns import quaternion_of, spin_of
from taichi_phys.motion.rotations import product, rotated
from taichi_phys.runtime.lanes import width
from taichi_phys.runtime.language import Template, Vec3, Vec4, func, rolled, ti
from taichi_phys.runtime.scalars import sincos
from taichi_phys.runtime.vectors import cross, dot


@func
def follow_chain(block: Template, with_pivots: Template) -> None:
    """Carry TIP and TIP_TURN out from the root, a joint at a time."""
    for lane in range(width()):
        block.put(TIP, lane, Vec3(0.0))
        block.put(TIP_TURN, lane, Vec4(0.0, 0.0, 0.0, 1.0))
    met = 0
    for joint in range(block.joint_count):
        first = JOINT_ROWS * joint
        position, axis = block.joints[first + POSITION], block.joints[first + AXIS]
        kind, coordinate = int(position.w), int(axis.w)
        _go_to_origin(block, position.xyz, block.joints[first + ORIENTATION])
        parts = ti.select(kind == BALL, 3, ti.select(kind == FIXED, 0, 1))
        for part in rolled(parts):
            block.fetch(coordinate + part, VALUE, BORROWED.first + part)
        for part in rolled(parts):
            if kind == BALL:
                _turn_ball(block, part)
            else:
                _screw(block, axis.xyz, block.joints[first + RATES])
            if coordinate < met:  # one that drives several joints has the sum of their twists
                block.fetch(coordinate, TWIST, BORROWED.first)
                for lane in range(width()):
                    block.put(TWIST, lane, block.get(TWIST, lane) + block.get(BORROWED, lane))
            block.store(coordinate + part, PLACED_TWIST if ti.static(with_pivots) else TWIST)
        met = max(met, coordinate + parts)


@func
def _go_to_origin(block: Template, position: Vec3, orientation: Vec4) -> None:
    for lane in range(width()):
        turn = block.get(TIP_TURN, lane)
        turn *= 1.5 - 0.5 * (dot(turn, turn) + turn.w * turn.w)  # or rounding would stretch a long chain
        block.put(TIP, lane, block.get(TIP, lane) + rotated(turn, position))
        block.put(TIP_TURN, lane, product(turn, orientation))


@func
def _screw(block: Template, axis: Vec3, rates: Vec4) -> None:
    """A revolute joint has no slide, and a prismatic one no spin."""
    spin_rate, spin_offset, slide_rate, slide_offset = rates
    for lane in range(width()):
        value, turn = block.get(BORROWED, lane)[0], block.get(TIP_TURN, lane)
        way = rotated(turn, axis)
        pivot, spin = block.get(TIP, lane) + (slide_rate * value + slide_offset) * way, spin_rate * way
        sine, cosine = sincos(0.5 * (spin_rate * value + spin_offset))
        block.put(PLACED_TWIST, lane, spin, cross(pivot, spin) + slide_rate * way, pivot)
        block.put(TIP, lane, pivot)
        block.put(TIP_TURN, lane, product(turn, Vec4(sine * axis, cosine)))


@func
def _turn_ball(block: Template, part: int) -> None:
    """The twist of one of its three coordinates. It turns after the last."""
    rate = Vec3(float(part == 0), float(part == 1), float(part == 2))
    for lane in range(width()):
        vector, pivot, turn = block.get(BORROWED, lane)[:3], block.get(TIP, lane), block.get(TIP_TURN, lane)
        spin = rotated(turn, spin_of(vector, rate))
        block.put(PLACED_TWIST, lane, spin, cross(pivot, spin), pivot)
        block.put(TIP_TURN, lane, product(turn, quaternion_of(rate.z * vector)))
