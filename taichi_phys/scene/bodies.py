"""The ground and rigid bodies."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.arrays import Floats
from taichi_phys.errors import SceneError
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.geometry.surface import surface_of
from taichi_phys.scene.objects import PlacedObject, SceneObject
from taichi_phys.scene.shapes import Shape


@dataclass(frozen=True, eq=False, kw_only=True)
class Ground(SceneObject):
    """An endless plane, solid below."""

    height: float = 0.0
    """m."""
    restitution: float = 0.0
    """The share of their speed that particles and grains keep in a bounce. A pair uses the larger."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_fields(self, height=checks.finite, restitution=checks.within(0, 1))


@dataclass(frozen=True, eq=False)
class RigidBody(PlacedObject):
    """A solid that stays where it is, or follows a motion."""

    shape: Shape | Mesh
    """A mesh is a surface with two sides. It may be open, thin or concave."""
    _: KW_ONLY
    static: bool = False
    motion: Callable[[float], tuple[ArrayLike, ArrayLike]] | None = None
    """Time in s to (position, orientation). Sampled once a frame, and interpolated."""
    restitution: float = 0.0
    """The share of their speed that particles and grains keep in a bounce. A pair uses the larger."""
    visible: bool = True
    """If False, it is not drawn and casts no shadow: for a container that would hide its contents."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_fields(
            self,
            shape=_shape,
            static=checks.flag,
            visible=checks.flag,
            restitution=checks.within(0, 1),
            motion=checks.optional(checks.function_of_time),
        )
        owner = checks.label(self)
        if self.motion is None and not self.static:
            raise SceneError(f"{owner}: forces cannot move a rigid body. Give static=True, or a motion.")
        if self.motion is not None and self.static:
            raise SceneError(f"{owner}: static is True, but it has a motion. Leave one of them out.")
        for field, start in zip(("position", "orientation"), pose_at(self, 0.0), strict=True):
            given = getattr(self, field)
            if given != getattr(PlacedObject, field) and not np.allclose(given, start, atol=1e-6):
                raise SceneError(
                    f"{owner}: {field} is {checks.shown(given)}, but motion(0) says {checks.shown(start)}. "
                    f"A motion gives the whole pose: leave {field} out."
                )


Solid: TypeAlias = Ground | RigidBody


def pose_at(solid: Solid, time: float) -> tuple[Floats, Floats]:
    """The position and the orientation that a descriptor asks for."""
    if isinstance(solid, Ground):
        return np.array([0, 0, solid.height], float), np.array([0, 0, 0, 1.0])
    if solid.motion is None:
        return np.array(solid.position), np.array(solid.orientation)
    return checks.checked(checks.label(solid), f"motion({time:g})", solid.motion(time), _pose)


def _shape(value: Any) -> Shape | Mesh:
    if not isinstance(value, Mesh):
        return checks.instance_of(Shape, "a Sphere, Box, Capsule, Cylinder or Mesh")(value)
    if not len(surface_of(value).triangles):
        raise checks.Invalid("is a mesh in which no face has any area. Check its vertices.")
    return value


def _pose(value: Any) -> tuple[Floats, Floats]:
    if not np.iterable(value) or len(parts := list(value)) != 2:
        raise checks.Invalid(f"must return (position, orientation), not {checks.shown(value)}.")
    return np.array(checks.vector(parts[0])), np.array(checks.quaternion(parts[1]))
