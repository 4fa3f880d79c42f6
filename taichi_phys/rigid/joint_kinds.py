"""What each kind of joint is made of: its anchors, its axes and its rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Floats, perpendicular, unit
from taichi_phys.rigid.joint_rows import (
    LENGTH,
    LIMIT,
    LOCK,
    MOTOR,
    ROTATION,
    SHIFT,
    SPRING,
    SWING,
    TILT,
    TWIST,
)
from taichi_phys.scene.bodies import is_dynamic, start_centre
from taichi_phys.scene.joints import (
    AxialJoint,
    BallJoint,
    DistanceJoint,
    DrivenJoint,
    FixedJoint,
    HingeJoint,
    Joint,
    SliderJoint,
    Swivel,
    is_rod,
    length_of,
)

NO_LIMITS = -1e20, 1e20


class Row(NamedTuple):
    measure: int
    axis: int
    law: int
    terms: tuple[float, ...] = ()


def anchors_of(joint: Joint) -> tuple[Floats, Floats]:
    """In the world, at the start."""
    if isinstance(joint, DistanceJoint):
        return np.asarray(joint.anchor_a, float), np.asarray(joint.anchor_b, float)
    assert isinstance(joint, AxialJoint | BallJoint | FixedJoint | Swivel)
    if joint.anchor is None:
        middle = np.mean(
            [start_centre(body) for body in (joint.a, joint.b) if body and is_dynamic(body)], axis=0
        )
        return middle, middle
    return np.asarray(joint.anchor, float), np.asarray(joint.anchor, float)


def frames_of(joint: Joint) -> Floats:
    """The joint's axes as each body holds them, in the world at the start."""
    if isinstance(joint, Swivel):
        return Rotation.from_quat(joint.frames).as_matrix()
    return np.array([_axes_of(joint)] * 2)


def _axes_of(joint: Joint) -> Floats:
    """As columns. One lies along a's arm where it can, which keeps a small body on a long arm well posed."""
    arm = start_centre(joint.a) - anchors_of(joint)[0]
    given = getattr(joint, "axis", None)
    z = unit(np.asarray(given or (arm if arm.any() else (0, 0, 1)), float))
    y = np.cross(z, arm)
    if np.linalg.norm(y) <= 1e-6 * np.linalg.norm(arm):
        y = perpendicular(z)
    return np.column_stack([np.cross(unit(y), z), unit(y), z])


def rows_of(joint: Joint) -> Iterator[Row]:
    """The last row of a joint with one coordinate measures that."""
    if not isinstance(joint, DistanceJoint | Swivel):
        yield from (Row(SHIFT, axis, LOCK) for axis in range(2 if isinstance(joint, SliderJoint) else 3))
    if isinstance(joint, FixedJoint | SliderJoint):
        yield from (Row(ROTATION, axis, LOCK) for axis in range(3))
    match joint:
        case BallJoint():
            if joint.stiffness or joint.damping:
                yield from (
                    Row(ROTATION, axis, SPRING, (joint.stiffness, joint.damping)) for axis in range(3)
                )
            if joint.swing_limit:
                yield Row(SWING, 0, LIMIT, (NO_LIMITS[0], joint.swing_limit))
            if joint.twist_limits:
                yield _limited(TWIST, joint.twist_limits)
        case HingeJoint():
            yield from (Row(TILT, axis, LOCK) for axis in range(2))
            yield from _driven(joint, TWIST, joint.rest)
        case SliderJoint():
            yield from _driven(joint, SHIFT, joint.rest)
        case Swivel():
            yield from _driven(joint, ROTATION, 0.0)
        case DistanceJoint() if is_rod(joint):
            yield Row(LENGTH, 0, LOCK, (length_of(joint),))
        case DistanceJoint():
            yield from _driven(joint, LENGTH, length_of(joint))


def _driven(joint: DrivenJoint, measure: int, rest: float) -> Iterator[Row]:
    limit, is_sprung = _limited(measure, joint.limits or NO_LIMITS), bool(joint.stiffness or joint.damping)
    if is_sprung:
        yield Row(measure, 2, SPRING, (joint.stiffness, joint.damping, rest))
    if joint.motor:
        yield Row(measure, 2, MOTOR, (limit.terms * 2)[:2])
    if joint.limits or not (is_sprung or joint.motor):
        yield limit


def _limited(measure: int, limits: object) -> Row:
    low, high = np.clip(np.asarray(limits, float), *NO_LIMITS).tolist()
    return Row(measure, 2, LOCK, (low,)) if low == high else Row(measure, 2, LIMIT, (low, high))
