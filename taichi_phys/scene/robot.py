"""A skeleton in the world."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.arrays import Floats, read_only
from taichi_phys.errors import SceneError, suggestion
from taichi_phys.geometry.poses import pose_of
from taichi_phys.scene.bodies import RigidBody, Solid, check_motion, layer, layers, motion_at
from taichi_phys.scene.objects import SceneItem, SceneObject
from taichi_phys.scene.robot_parts import Parts, parts_of_robot
from taichi_phys.scene.shapes import Compound, bounds_of
from taichi_phys.scene.skeleton import Skeleton

Posture: TypeAlias = ArrayLike | Mapping[str, float]
"""A value for each joint; or for some, by name."""

CLEARANCE = 0.02


@dataclass(frozen=True, eq=False)
class Robot(SceneObject):
    """A skeleton in the world. Its links are rigid bodies, which do not collide with each other."""

    skeleton: Skeleton
    position: ArrayLike = (0.0, 0.0, 0.0)
    """Of the root link at the start, m."""
    _: KW_ONLY
    orientation: ArrayLike = (0.0, 0.0, 0.0, 1.0)
    q: Posture | None = None
    """At the start. Unset, each joint is as near zero as its limits allow."""
    fixed_base: bool = True
    """If False, the root is a body that forces move, and so the robot is dynamic."""
    dynamic: bool | None = None
    """Whether links have mass and are driven by motors. If not, they go exactly where they are sent."""
    target: Posture | Callable[[float], Posture] | None = None
    """Where the joints are sent, as far as goals leave them free. Unset, to where they start."""
    motion: Callable[[float], tuple[ArrayLike, ArrayLike]] | None = None
    """Time in s to the (position, orientation) of a fixed base."""
    avoid: Any = ()
    """Bodies and grounds that it keeps clear of as it follows its goals."""
    clearance: float = CLEARANCE
    """m."""
    layer: int = 0
    ignores: Any = ()
    """As for a RigidBody."""

    _parts: Parts = field(init=False, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_fields(
            self,
            skeleton=checks.instance_of(Skeleton, "a Skeleton, such as load_urdf returns"),
            position=checks.vector,
            orientation=checks.quaternion,
            fixed_base=checks.flag,
            dynamic=lambda given: not self.fixed_base if given is None else checks.flag(given),
            motion=checks.optional(checks.function_of_time),
            avoid=_solids,
            clearance=checks.non_negative,
            layer=layer,
            ignores=layers,
        )
        start = self._posture("q", self.q, self.skeleton._home)
        checks.check_fields(
            self,
            q=lambda _: start,
            target=lambda given: given if callable(given) else self._posture("target", given, start),
        )
        self._check_together()
        self._target_at(0.0)
        object.__setattr__(self, "_parts", parts_of_robot(self, self._base_at(0.0)))

    def link(self, name: str) -> RigidBody:
        """The body of a link, for an Attachment, a joint or `sim[...]`. Links fixed together share one."""
        return self._parts.body_of[self.skeleton._index(checks.label(self), name)]

    @property
    def bounds(self) -> Floats:
        """The lowest and the highest corner of a box round it at the start, m: to stand it on a floor."""
        return bounds_of(
            Compound(
                [
                    (shape, body.position, body.orientation)
                    for body in self._parts.bodies
                    for shape in (body.shape, *(visual.shape for visual in body._visuals))
                ]
            )
        )

    @property
    def _needs(self) -> tuple[SceneItem, ...]:
        return tuple(self.avoid)

    def _check_together(self) -> None:
        owner = checks.label(self)
        if not self.fixed_base and (self.motion or not self.dynamic):
            given = "a motion" if self.motion else "dynamic=False"
            raise SceneError(
                f"{owner}: forces move a base that is not fixed, but it has {given}. Leave one out."
            )
        if self.clearance != CLEARANCE and not self.avoid:
            raise SceneError(f"{owner}: clearance is from what it avoids. Give avoid too.")
        check_motion(self)

    def _base_at(self, time: float) -> Floats:
        """4×4, as described."""
        return pose_of(*motion_at(self, time))

    def _target_at(self, time: float) -> Floats:
        if not callable(self.target):
            return np.asarray(self.target)
        return self._posture(f"target({time:g})", self.target(time), np.asarray(self.q))

    def _posture(self, field: str, given: Posture | None, others: Floats) -> Floats:
        """`others` has the values of joints that are not named."""
        owner, values = checks.label(self), others if given is None else given
        if isinstance(given, Mapping):
            names, values = self.skeleton.joint_names, others.copy()
            for name, value in given.items():
                if name not in names:
                    raise SceneError(f"{owner}: {field} names no joint {name!r}. {suggestion(name, names)}")
                values[names.index(name)] = checks.checked(owner, f"{field}[{name!r}]", value, checks.finite)
        posture = self.skeleton._within_limits(owner, field, values)
        if posture.ndim > 1:
            raise SceneError(f"{owner}: {field} must be one configuration, not a batch of {posture.shape}.")
        return read_only(posture)


def _solids(value: Any) -> tuple[Solid, ...]:
    return tuple(
        map(checks.instance_of(Solid, "a list of RigidBody or Ground"), checks.one_or_several(value))
    )
