"""What all the things in a scene have in common."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from taichi_phys import checks

INTEGRATORS = "euler", "symplectic_euler", "verlet", "rk2", "rk4", "rk45", "implicit_euler"


@dataclass(frozen=True, eq=False, kw_only=True)
class SceneItem:
    name: str | None = None
    """Used in messages, and as `sim[name]`."""

    def __post_init__(self) -> None:
        checks.check_fields(self, name=checks.optional(checks.instance_of(str, "text")))

    @property
    def _needs(self) -> tuple["SceneItem", ...]:
        """What must be in a scene for this to be."""
        return ()


@dataclass(frozen=True, eq=False, kw_only=True)
class SceneObject(SceneItem):
    color: str | ArrayLike | None = None
    """Red, green and blue from 0 to 1, a CSS name, or '#rrggbb'. Unset, one is picked."""
    friction: float = 0.5
    """Coulomb's coefficient. A pair of objects uses the geometric mean of theirs."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_fields(self, color=checks.optional(self._checked_color), friction=checks.non_negative)

    def _checked_color(self, value: object) -> object:
        return checks.color(value)


@dataclass(frozen=True, eq=False, kw_only=True)
class PlacedObject(SceneObject):
    position: ArrayLike = (0.0, 0.0, 0.0)
    """Where the origin of the mesh or shape starts, m."""
    orientation: ArrayLike = (0.0, 0.0, 0.0, 1.0)
    """A quaternion (x, y, z, w)."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_fields(self, position=checks.vector, orientation=checks.quaternion)
