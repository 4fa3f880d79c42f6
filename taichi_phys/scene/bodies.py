"""The ground and rigid bodies."""

import dataclasses
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from taichi_phys import checks
from taichi_phys.arrays import Floats
from taichi_phys.errors import SceneError
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.scene.forms import Form, form_of
from taichi_phys.scene.objects import INTEGRATORS, PlacedObject, SceneObject
from taichi_phys.scene.shapes import Shape, shape_or_mesh

LAYERS = 24
"""A float holds a bit for each."""

HEFT = 1e18
"""A mass or an inertia must lie within this factor of one, so that its square fits in f32."""

layer = checks.whole(0, LAYERS - 1)


@dataclass(frozen=True, eq=False, kw_only=True)
class Solid(SceneObject):
    """The ground, or a rigid body."""

    restitution: float = 0.0
    """The share of its speed that an impact gives back. A pair uses the larger."""
    rolling_resistance: float = 0.0
    """The force that slows a rolling body, as a share of its load. A pair uses the larger."""
    layer: int = 0
    """From 0 to 23."""
    ignores: int | Iterable[int] = ()
    """Layers. Two bodies pass through each other if either ignores the other's."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_fields(
            self,
            restitution=checks.within(0, 1),
            rolling_resistance=checks.non_negative,
            layer=layer,
            ignores=layers,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Ground(Solid):
    """An endless plane, solid below."""

    height: float = 0.0
    """m."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_fields(self, height=checks.finite)


@dataclass(frozen=True, eq=False)
class RigidBody(PlacedObject, Solid):
    """A solid that forces move; or one that stays where it is, or follows a motion."""

    shape: Shape | Mesh
    """On a static or kinematic body, a mesh is a surface with two sides. It may be open, thin or concave."""
    _: KW_ONLY
    density: float = 1000.0
    """kg/m³."""
    mass: float | None = None
    """kg. If it is given, the density follows from it."""
    velocity: ArrayLike = (0.0, 0.0, 0.0)
    """Of the centre of mass at the start, m/s."""
    angular_velocity: ArrayLike = (0.0, 0.0, 0.0)
    """At the start, in world axes, rad/s."""
    static: bool = False
    motion: Callable[[float], tuple[ArrayLike, ArrayLike]] | None = None
    """Time in s to (position, orientation). Sampled once a frame, and interpolated."""
    simplify: str | None = None
    """How a mesh on a dynamic body collides: as its 'hull', or as convex 'parts'. It is drawn in full."""
    integrator: str | None = None
    """How forces move it in free flight, as for Particles. Unset, a throw is an exact parabola."""
    visible: bool = True
    """If False, it is not drawn and casts no shadow: for a container that would hide its contents."""

    _form: Form = dataclasses.field(init=False, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_fields(
            self,
            shape=shape_or_mesh,
            density=checks.positive,
            mass=checks.optional(checks.positive),
            velocity=checks.vector,
            angular_velocity=checks.vector,
            static=checks.flag,
            motion=checks.optional(checks.function_of_time),
            simplify=checks.optional(checks.one_of("hull", "parts")),
            integrator=checks.optional(checks.one_of(*INTEGRATORS)),
            visible=checks.flag,
        )
        if is_dynamic(self):
            object.__setattr__(self, "_form", form_of(checks.label(self), self.shape, self.simplify))
            self._check_mass()
        else:
            self._check_driven()

    def _check_mass(self) -> None:
        owner, mass = checks.label(self), mass_of(self)
        if self.mass is not None and self.density != RigidBody.density:
            raise SceneError(f"{owner}: it has both a mass and a density. Leave one of them out.")
        least, most = (mass * moment for moment in self._form.moments)
        if not 1 / HEFT < min(mass, least) <= max(mass, most) < HEFT:
            raise SceneError(
                f"{owner}: a mass of {mass:.3g} kg, with an inertia of {least:.3g} kg·m², is beyond what "
                "32-bit numbers can work with. Check that its shape is in metres."
            )

    def _check_driven(self) -> None:
        owner = checks.label(self)
        if self.motion is not None and self.static:
            raise SceneError(f"{owner}: static is True, but it has a motion. Leave one of them out.")
        for field in "velocity", "angular_velocity", "simplify", "integrator":
            if getattr(self, field) != getattr(RigidBody, field):
                kind = "is static" if self.static else "follows a motion"
                raise SceneError(f"{owner}: it {kind}, so {field} would do nothing. Leave one of them out.")
        check_motion(self)


class Driven(Protocol):
    """What has a place to start from, or else a motion."""

    @property
    def position(self) -> ArrayLike: ...
    @property
    def orientation(self) -> ArrayLike: ...
    @property
    def motion(self) -> Callable[[float], tuple[ArrayLike, ArrayLike]] | None: ...


def check_motion(item: Driven) -> None:
    for field, start in zip(("position", "orientation"), motion_at(item, 0.0), strict=True):
        given = getattr(item, field)
        if given != getattr(PlacedObject, field) and not np.allclose(given, start, atol=1e-6):
            raise SceneError(
                f"{checks.label(item)}: {field} is {checks.shown(given)}, but motion(0) says "
                f"{checks.shown(start)}. A motion gives the whole pose: leave {field} out."
            )


def is_dynamic(item: object) -> bool:
    """Whether it is a body that forces move."""
    return isinstance(item, RigidBody) and not item.static and item.motion is None


def mass_of(body: RigidBody) -> float:
    return body.mass or body.density * body._form.bulk.volume


def start_centre(body: RigidBody) -> Floats:
    """Its centre of mass in the world; or its origin, if forces do not move it."""
    position, orientation = pose_at(body, 0.0)
    if not is_dynamic(body) or not (centre := body._form.bulk.centre).any():
        return position
    return position + Rotation.from_quat(orientation).apply(centre)


def layers(value: Any) -> tuple[int, ...]:
    return tuple(sorted(set(map(layer, checks.one_or_several(value)))))


def layer_mask(some: Any) -> int:
    return sum(1 << each for each in some)


def pose_at(solid: Solid, time: float) -> tuple[Floats, Floats]:
    """The position and the orientation that a descriptor asks for."""
    if isinstance(solid, Ground):
        return np.array([0, 0, solid.height], float), np.array([0, 0, 0, 1.0])
    assert isinstance(solid, RigidBody)
    return motion_at(solid, time)


def motion_at(item: Driven, time: float) -> tuple[Floats, Floats]:
    if item.motion is None:
        return np.array(item.position), np.array(item.orientation)
    return checks.checked(checks.label(item), f"motion({time:g})", item.motion(time), _pose)


def _pose(value: Any) -> tuple[Floats, Floats]:
    if not np.iterable(value) or len(parts := list(value)) != 2:
        raise checks.Invalid(f"must return (position, orientation), not {checks.shown(value)}.")
    return np.array(checks.vector(parts[0])), np.array(checks.quaternion(parts[1]))
