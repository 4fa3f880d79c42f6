"""Forces that act on the objects of a scene."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.scene.bodies import RigidBody, is_dynamic
from taichi_phys.scene.deformable import Deformable
from taichi_phys.scene.matter import Matter
from taichi_phys.scene.objects import SceneItem

Movable: TypeAlias = Deformable | Matter | RigidBody


@dataclass(frozen=True, eq=False, kw_only=True)
class Influence(SceneItem):
    on: Movable | Sequence[Movable] | None = None
    """The objects that it acts on. Unset, all that forces move."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_fields(self, on=checks.optional(_movable_objects))

    @property
    def _needs(self) -> tuple[SceneItem, ...]:
        return self.on if isinstance(self.on, tuple) else ()


@dataclass(frozen=True, eq=False)
class Wind(Influence):
    """The air, which drags and lifts cloth, and drags all else. `Wind((0, 0, 0))` is still air."""

    velocity: ArrayLike
    """The mean, m/s."""
    _: KW_ONLY
    turbulence: float = 0.0
    """The gusts' standard deviation along each axis, as a share of the mean speed. Outdoors, about 0.2."""
    eddy_size: float = 2.0
    """The longest wavelength of the gusts, m."""
    seed: int = 0
    density: float = 1.2
    """Of the air, kg/m³."""
    drag: float = 1.28
    """The coefficient of a sheet that faces the flow, as measured for a flat plate."""
    lift: float = 1.28
    """At the angle α to the flow, a sheet's lift coefficient is this times sin α·cos α."""
    skin_drag: float = 0.02
    """The coefficient along the sheet, for both sides together."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_fields(
            self,
            velocity=checks.vector,
            eddy_size=checks.positive,
            seed=checks.whole(0),
            **dict.fromkeys(("turbulence", "density", "drag", "lift", "skin_drag"), checks.non_negative),
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Drag(Influence):
    """The acceleration −(linear + quadratic·|v|)·v."""

    linear: float = 0.0
    """1/s."""
    quadratic: float = 0.0
    """1/m."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_fields(self, linear=checks.non_negative, quadratic=checks.non_negative)


@dataclass(frozen=True, eq=False)
class Attractor(Influence):
    """The acceleration strength/r² towards a point."""

    position: ArrayLike
    strength: float
    """m³/s². Below zero, it repels."""
    _: KW_ONLY
    softening: float = 0.0
    """m. Its square is added to r² (Plummer's law), so that a close pass stays finite."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_fields(
            self, position=checks.vector, strength=checks.finite, softening=checks.non_negative
        )


@dataclass(frozen=True, eq=False)
class MutualGravity(Influence):
    """Newton's gravity between all the points of its objects, summed by a Barnes–Hut octree."""

    constant: float
    """m³/(kg·s²). Nature's is 6.674e-11."""
    _: KW_ONLY
    opening_angle: float = 0.55
    """A cluster that looks smaller than this acts as one mass. 0 gives the exact sum."""
    softening: float = 0.0
    """m. Its square is added to r² (Plummer's law), so that a close pass stays finite."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_fields(
            self, constant=checks.positive, opening_angle=checks.within(0, 1), softening=checks.non_negative
        )


@dataclass(frozen=True, eq=False)
class Force(Influence):
    """An acceleration of the user's own."""

    func: Callable[..., Any]
    """A `@ti.func` from a position, a velocity and the time to an acceleration."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_fields(self, func=_taichi_function)


def acts_on(force: Influence, item: SceneItem) -> bool:
    return force.on is None or item in force._needs


def wind_in(items: Iterable[SceneItem]) -> Wind | None:
    """A scene has one at the most."""
    return next((item for item in items if isinstance(item, Wind)), None)


def _movable_objects(value: Any) -> tuple[Movable, ...]:
    objects = tuple(checks.one_or_several(value))
    if not objects:
        raise checks.Invalid("is empty. Name some objects, or leave it out to act on all.")
    for item in objects:
        if isinstance(item, str):
            raise checks.Invalid(f"holds the name {item!r}. Give the object itself.")
        if not (isinstance(item, Deformable | Matter) or is_dynamic(item)):
            given = checks.label(item) if isinstance(item, SceneItem) else checks.shown(item)
            raise checks.Invalid(
                f"holds {given}, but forces move only a Cloth, Rope, SoftBody, Particles, Grains, Fluid "
                "or a dynamic RigidBody."
            )
    return objects


def _taichi_function(value: Any) -> Any:
    if not getattr(value, "_is_taichi_function", False):
        raise checks.Invalid(
            f"must be a function (x, v, t) with @ti.func above it, not {checks.shown(value)}."
        )
    return value
