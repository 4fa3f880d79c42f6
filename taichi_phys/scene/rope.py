"""Ropes and rods."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.arrays import Flags, Floats, lengths
from taichi_phys.errors import SceneError
from taichi_phys.scene import limits
from taichi_phys.scene.deformable import Deformable

SHORTEST_LINK = 1e-4
"""Of the mean link. A shorter one has no direction to speak of."""

ROD_FIELDS = "poisson_ratio", "rest_points", "twist"


@dataclass(frozen=True, eq=False)
class Rope(Deformable):
    """A chain of straight links with a round section.

    With no `youngs_modulus` it is limp, and does not stretch. With one it is a rod, which stretches, bends
    and twists. Two neighbouring pins clamp a rod.
    """

    points: ArrayLike
    """A polyline, (n, 3), m. These are its vertices, and each has half the mass of its links."""
    _: KW_ONLY
    radius: float = 0.005
    """m."""
    density: float = 1000.0
    """kg/m³."""
    youngs_modulus: float | None = None
    """Pa."""
    damping: float = 0.002
    """Rayleigh's coefficient, s: a vibration at ω rad/s has the damping ratio damping·ω/2."""
    end_mass: float = 0.0
    """Added to the last point, kg."""
    poisson_ratio: float | None = None
    """Of a rod, for its stiffness in twist. Unset, it is 0.3."""
    rest_points: ArrayLike | Literal["straight"] | None = None
    """The shape in which a rod is at ease: a polyline, or 'straight'. Unset, it is `points`."""
    twist: Callable[[float], float] | None = None
    """Time in s to the angle by which a rod's last clamp is turned about the rod, in radians."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_fields(
            self,
            points=limits.POINTS.on_rows(_polyline),
            radius=checks.positive,
            density=checks.positive,
            youngs_modulus=checks.optional(checks.positive),
            damping=checks.non_negative,
            end_mass=checks.non_negative,
        )
        self._check_vertex_fields()
        checks.check_fields(
            self,
            poisson_ratio=checks.optional(checks.within(-0.99, 0.5)),
            rest_points=checks.optional(self._checked_rest),
            twist=checks.optional(checks.function_of_time),
        )
        for field in ROD_FIELDS if self.youngs_modulus is None else ():
            if getattr(self, field) is not None:
                raise SceneError(
                    f"{checks.label(self)}: {field} is for a rod. Give a youngs_modulus, or leave it out."
                )
        if self.twist is not None and not self._clamped_links.any():
            raise SceneError(
                f"{checks.label(self)}: twist has no clamp to turn. Put two neighbouring points in pins."
            )
        twist_at(self, 0.0)

    def _checked_rest(self, value: object) -> object:
        if isinstance(value, str):
            return checks.one_of("straight")(value)
        return _polyline(checks.points(len(self._vertices))(value))

    @property
    def _clamped_links(self) -> Flags:
        is_pinned = np.isin(np.arange(len(self._vertices)), np.asarray(self.pins))
        return is_pinned[:-1] & is_pinned[1:]

    @property
    def _vertices(self) -> Floats:
        return np.asarray(self.points)


def twist_at(rope: Rope, time: float) -> float:
    if rope.twist is None:
        return 0.0
    return checks.checked(checks.label(rope), f"twist({time:g})", rope.twist(time), checks.finite)


def _polyline(value: object) -> Floats:
    points = checks.points()(value)
    if len(points) < 2:
        raise checks.Invalid(f"must hold 2 points or more, not {len(points)}. Try numpy.linspace(a, b, 50).")
    links = lengths(np.diff(points, axis=0))
    if len(short := np.flatnonzero(links <= SHORTEST_LINK * links.mean())):
        raise checks.Invalid(
            f"has a link of no length, from index {short[0]} to {short[0] + 1}. Drop one of the two."
        )
    return points
