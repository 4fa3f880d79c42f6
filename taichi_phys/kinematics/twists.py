"""Forward kinematics for a block: where the tip is, and how each coordinate would move it."""

from taichi_phys.geometry.tree import BALL, FIXED
from taichi_phys.kinematics.block import (
    DRIFT,
    PLACED_TWIST,
    SPIN,
    STAGED,
    TIP,
    TIP_TURN,
    TWIST,
    VALUE,
    store,
)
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
            if kind == BALL:
                _turn_ball(block, coordinate, part)
            else:
                _screw(block, coordinate, axis.xyz, block.joints[first + RATES])
            if coordinate < met:
                _add_leader(block, coordinate)
            store(block, coordinate + part, PLACED_TWIST if ti.static(with_pivots) else TWIST)
        met = max(met, coordinate + parts)


@func
def _go_to_origin(block: Template, position: Vec3, orientation: Vec4) -> None:
    for lane in range(width()):
        turn = block.get(TIP_TURN, lane)
        turn *= 1.5 - 0.5 * (dot(turn, turn) + turn.w * turn.w)  # or rounding would stretch a long chain
        block.put(TIP, lane, block.get(TIP, lane) + rotated(turn, position))
        block.put(TIP_TURN, lane, product(turn, orientation))


@func
def _screw(block: Template, coordinate: int, axis: Vec3, rates: Vec4) -> None:
    """A revolute joint has no slide, and a prismatic one no spin."""
    spin_rate, spin_offset, slide_rate, slide_offset = rates
    for lane in range(width()):
        value, turn = block.read(coordinate, VALUE, lane), block.get(TIP_TURN, lane)
        way = rotated(turn, axis)
        pivot, spin = block.get(TIP, lane) + (slide_rate * value + slide_offset) * way, spin_rate * way
        sine, cosine = sincos(0.5 * (spin_rate * value + spin_offset))
        block.put(STAGED, lane, spin, cross(pivot, spin) + slide_rate * way, pivot)
        block.put(TIP, lane, pivot)
        block.put(TIP_TURN, lane, product(turn, Vec4(sine * axis, cosine)))


@func
def _turn_ball(block: Template, first: int, part: int) -> None:
    """Stage one of its three coordinates. It turns after the last."""
    rate = Vec3(part == 0, part == 1, part == 2)
    for lane in range(width()):
        vector = Vec3([block.read(first + axis, VALUE, lane) for axis in ti.static(range(3))])
        pivot, turn = block.get(TIP, lane), block.get(TIP_TURN, lane)
        spin = rotated(turn, spin_of(vector, rate))
        block.put(STAGED, lane, spin, cross(pivot, spin), pivot)
        block.put(TIP_TURN, lane, product(turn, quaternion_of(rate.z * vector)))


@func
def _add_leader(block: Template, coordinate: int) -> None:
    """A coordinate that drives several joints has the sum of their twists."""
    for lane in range(width()):
        staged = block.get(STAGED, lane)
        spin, drift = block.read(coordinate, SPIN, lane), block.read(coordinate, DRIFT, lane)
        block.put(STAGED, lane, staged[:3] + spin, staged[3:6] + drift)
