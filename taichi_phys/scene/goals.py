"""What inverse kinematics aims for. In a scene, it follows them each frame."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.arrays import Floats, read_only
from taichi_phys.errors import SceneError
from taichi_phys.scene.bodies import RigidBody
from taichi_phys.scene.objects import SceneItem
from taichi_phys.scene.robot import Robot
from taichi_phys.scene.skeleton import Skeleton
from taichi_phys.scene.targets import points_or_poses, positions_of


@dataclass(frozen=True, eq=False)
class Goal(SceneItem):
    robot: Robot | Skeleton
    """A Robot in a scene, or a Skeleton for `solve_goals`."""
    link: str
    _: KW_ONLY
    weight: float = 1.0
    """Goals that cannot all be met share the miss: the sum of weight × error² is least."""
    offset: ArrayLike = (0.0, 0.0, 0.0)
    """The point of the link that counts, in its own frame, m."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.robot, Robot):
            checks.check_fields(self, robot=checks.instance_of(Skeleton, "a Robot, or a Skeleton"))
        checks.check_fields(self, weight=checks.positive, offset=checks.vector)
        self._skeleton._index(checks.label(self), self.link)

    @property
    def _skeleton(self) -> Skeleton:
        return self.robot.skeleton if isinstance(self.robot, Robot) else self.robot

    @property
    def _robot(self) -> Robot:
        if not isinstance(self.robot, Robot):
            raise SceneError(
                f"{checks.label(self)}: robot is a bare Skeleton, which is in no world. Give Robot(skeleton)."
            )
        return self.robot

    @property
    def _needs(self) -> tuple[SceneItem, ...]:
        return (self._robot,)


@dataclass(frozen=True, eq=False)
class Pursuit(Goal):
    target: ArrayLike | RigidBody | Callable[[float], Any]
    """For a Robot it is in the world, and may be a body, or a function of time that gives None for no goal.
    For a Skeleton it is in the root's frame, and may be a batch."""

    def __post_init__(self) -> None:
        super().__post_init__()
        is_moving = callable(self.target) or isinstance(self.target, RigidBody)
        if not is_moving:
            checks.check_fields(self, target=self._checked_target)
        elif isinstance(self.robot, Skeleton):
            raise SceneError(
                f"{checks.label(self)}: a target that moves is for a Robot in a scene. Give points or poses."
            )
        elif callable(self.target):
            self._target_at(0.0)

    @property
    def _needs(self) -> tuple[SceneItem, ...]:
        return super()._needs + ((self.target,) if isinstance(self.target, RigidBody) else ())

    def _target_at(self, time: float) -> Floats | None:
        if not callable(self.target):
            return np.asarray(self.target)
        check = checks.optional(self._checked_target)
        return checks.checked(checks.label(self), f"target({time:g})", self.target(time), check)

    def _checked_target(self, value: Any) -> Floats:
        targets = points_or_poses(value).copy()
        if isinstance(self.robot, Robot) and targets.shape not in ((3,), (4, 4)):
            raise checks.Invalid(f"must be one point or pose for a Robot, not a batch of {targets.shape}.")
        return read_only(targets)


@dataclass(frozen=True, eq=False)
class Reach(Pursuit):
    """Puts a link at a point; or in a pose, which is 4×4 or (position, orientation)."""


@dataclass(frozen=True, eq=False)
class LookAt(Pursuit):
    """Turns one axis of a link towards a point."""

    _: KW_ONLY
    axis: ArrayLike = (1.0, 0.0, 0.0)
    """In the link's own frame."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_fields(self, axis=checks.direction)

    def _checked_target(self, value: Any) -> Floats:
        return positions_of(super()._checked_target(value))


@dataclass(frozen=True, eq=False)
class Plant(Goal):
    """Keeps a foot on the ground, under where the robot's `q` has it. `offset` is a point of its sole."""

    _: KW_ONLY
    weight: float = 1000.0
    """Heavy, so that a hand that cannot reach does not drag the feet."""
    period: float | None = None
    """From one of its steps to the next, as the robot's motion carries it along, s. Unset, it stays."""
    phase: float = 0.0
    """The share of a period at which it is halfway through a stance."""
    stance: float = 0.6
    """The share of a period for which it is down."""
    lift: float = 0.06
    """Of a step, over the ground, m."""
    flat: bool = True
    """Whether it also turns, to lie flat on the ground. False is for a point, such as a paw."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_fields(
            self,
            period=checks.optional(checks.positive),
            phase=checks.within(0, 1),
            stance=checks.within(0.05, 0.95),
            lift=checks.non_negative,
            flat=checks.flag,
        )
        owner, robot = checks.label(self), self._robot
        if self.period and not robot.motion:
            raise SceneError(
                f"{owner}: it has a period, but {checks.label(robot)} goes nowhere. Give that a motion."
            )
        for field in ("phase", "stance", "lift") if self.period is None else ():
            if getattr(self, field) != getattr(Plant, field):
                raise SceneError(f"{owner}: {field} is for a foot that steps. Give a period too.")
