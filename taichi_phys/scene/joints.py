"""Joints between rigid bodies.

Anchors and axes are in the world at the start. Angles and travels are those of `a` relative to `b`, from
where they start, and positive along the axis or anticlockwise about it.
"""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass

import numpy as np
from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.errors import SceneError, warn
from taichi_phys.scene.bodies import RigidBody, is_dynamic
from taichi_phys.scene.objects import SceneItem


@dataclass(frozen=True, eq=False, kw_only=True)
class Motor:
    """Drives a joint at a velocity, or to a target. Each is a number, or a function of time."""

    velocity: float | Callable[[float], float] | None = None
    """rad/s or m/s. With a target, it is the top speed on the way there."""
    target: float | Callable[[float], float] | None = None
    """rad or m."""
    max_force: float = math.inf
    """N·m or N."""

    def __post_init__(self) -> None:
        setting = checks.optional(lambda value: value if callable(value) else checks.finite(value))
        checks.check_fields(self, velocity=setting, target=setting, max_force=checks.non_negative_or_infinite)
        if self.velocity is None and self.target is None:
            raise SceneError("Motor: it has nothing to aim for. Give it a velocity, or a target.")


@dataclass(frozen=True, eq=False)
class Joint(SceneItem):
    a: RigidBody
    b: RigidBody | None
    """None is the world."""
    _: KW_ONLY
    break_force: float = math.inf
    """N. A joint that has to bear more, as the mean over a frame, is gone for good."""
    break_torque: float = math.inf
    """N·m, about the anchor."""
    collide: bool = False
    """Whether its two bodies still collide with each other."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_fields(
            self,
            a=checks.instance_of(RigidBody, "a RigidBody"),
            b=checks.optional(checks.instance_of(RigidBody, "a RigidBody, or None for the world")),
            break_force=checks.positive_or_infinite,
            break_torque=checks.positive_or_infinite,
            collide=checks.flag,
        )
        if self.a is self.b:
            raise SceneError(f"{checks.label(self)}: a and b are the same body. Give None for the world.")
        if not (is_dynamic(self.a) or is_dynamic(self.b)):
            raise SceneError(
                f"{checks.label(self)}: forces move neither a nor b. Leave out static or motion on one."
            )

    @property
    def _needs(self) -> tuple[SceneItem, ...]:
        return (self.a,) if self.b is None else (self.a, self.b)


@dataclass(frozen=True, eq=False, kw_only=True)
class SprungJoint(Joint):
    stiffness: float = 0.0
    """Of a spring on the motion that the joint allows, N/m or N·m/rad."""
    damping: float = 0.0
    """N·s/m or N·m·s/rad."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_fields(self, stiffness=checks.non_negative, damping=checks.non_negative)


@dataclass(frozen=True, eq=False, kw_only=True)
class DrivenJoint(SprungJoint):
    """One with a single coordinate: an angle, a travel or a length."""

    limits: ArrayLike | None = None
    """The least and the greatest, rad or m. Either may be infinite."""
    motor: Motor | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        motor = checks.optional(checks.instance_of(Motor, "a Motor"))
        checks.check_fields(self, limits=checks.optional(checks.interval), motor=motor)
        if self.motor:
            motor_at(self, self.motor, 0.0)


@dataclass(frozen=True, eq=False)
class FixedJoint(Joint):
    """Welds two bodies together."""

    _: KW_ONLY
    anchor: ArrayLike | None = None
    """Where the weld is, for its torque. Unset, midway between the centres of the bodies that can move."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_fields(self, anchor=checks.optional(checks.vector))


@dataclass(frozen=True, eq=False)
class BallJoint(SprungJoint):
    """Holds one point of each body together. Its spring turns them back to how they started."""

    anchor: ArrayLike
    _: KW_ONLY
    axis: ArrayLike | None = None
    """What swing and twist are measured from. Unset, it leads from the anchor to a's centre of mass."""
    swing_limit: float | None = None
    """How far the axis may tilt, rad."""
    twist_limits: ArrayLike | None = None
    """The least and the greatest turn about the axis, rad."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_fields(
            self,
            anchor=checks.vector,
            axis=checks.optional(checks.direction),
            swing_limit=checks.optional(lambda given: checks.within(0, math.pi)(checks.positive(given))),
            twist_limits=checks.optional(checks.interval),
        )
        _doubt_degrees(self, "twist_limits", self.twist_limits)


@dataclass(frozen=True, eq=False)
class AxialJoint(DrivenJoint):
    anchor: ArrayLike
    axis: ArrayLike
    _: KW_ONLY
    rest: float = 0.0
    """Where the spring is slack, rad or m."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_fields(self, anchor=checks.vector, axis=checks.direction, rest=checks.finite)
        if self.rest and not self.stiffness:
            raise SceneError(f"{checks.label(self)}: rest is for a spring. Give a stiffness too.")


@dataclass(frozen=True, eq=False)
class HingeJoint(AxialJoint):
    """Lets `a` turn about one axis."""

    def __post_init__(self) -> None:
        super().__post_init__()
        _doubt_degrees(self, "limits", self.limits)


@dataclass(frozen=True, eq=False)
class SliderJoint(AxialJoint):
    """Lets `a` move along one axis, without turning."""


@dataclass(frozen=True, eq=False)
class Swivel(DrivenJoint):
    """Drives one component of a robot's ball joint: Z, of the rotation vector from b's frame to a's."""

    anchor: ArrayLike
    frames: ArrayLike
    """A quaternion for each body, in the world at the start."""


@dataclass(frozen=True, eq=False)
class DistanceJoint(DrivenJoint):
    """A massless rod between a point of each body. Limits, a spring or a motor free its length."""

    anchor_a: ArrayLike
    anchor_b: ArrayLike
    _: KW_ONLY
    length: float | None = None
    """Of the rod, or of the slack spring, m. Unset, it is as they start."""

    def __post_init__(self) -> None:
        super().__post_init__()
        length = checks.optional(checks.non_negative)
        checks.check_fields(self, anchor_a=checks.vector, anchor_b=checks.vector, length=length)
        owner = checks.label(self)
        if self.length is not None and not (is_rod(self) or self.stiffness):
            raise SceneError(f"{owner}: length is for a rod or a spring, and this is neither. Leave it out.")
        if (is_rod(self) and not length_of(self)) or (self.limits and np.max(self.limits) <= 0):
            raise SceneError(f"{owner}: its length is zero, so it has no direction. Use a BallJoint.")


def is_rod(joint: DistanceJoint) -> bool:
    return not (joint.limits or joint.stiffness or joint.damping or joint.motor)


def length_of(joint: DistanceJoint) -> float:
    start = float(np.linalg.norm(np.subtract(joint.anchor_a, joint.anchor_b)))
    return start if joint.length is None else joint.length


def motor_at(joint: Joint, motor: Motor, time: float) -> tuple[float | None, float | None]:
    """Its velocity and its target."""
    velocity, target = (
        checks.checked(checks.label(joint), f"motor.{name}({time:g})", value(time), checks.finite)
        if callable(value)
        else value
        for name, value in (("velocity", motor.velocity), ("target", motor.target))
    )
    return velocity, target


def _doubt_degrees(joint: Joint, field: str, limits: ArrayLike | None) -> None:
    """Several turns in radians are seldom a whole number."""
    for end in np.ravel(() if limits is None else limits).tolist():
        if checks.LEAST_DEGREES <= abs(end) <= 360 and end.is_integer():
            warn(
                f"{checks.label(joint)}: {field} are in radians, so {end:g} is {abs(end) / math.tau:.1f} "
                f"turns. For degrees, use math.radians({end:g})."
            )
            return
