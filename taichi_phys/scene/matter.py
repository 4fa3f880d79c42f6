"""Loose matter: point masses, grains and fluid."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.errors import SceneError, warn
from taichi_phys.scene import limits
from taichi_phys.scene.objects import INTEGRATORS, SceneObject

BY_SPEED = "speed"

LEAST_TOLERANCE = 1e-6
"""Below this, rounding in f32 is all the error that is left."""


@dataclass(frozen=True, eq=False)
class Matter(SceneObject):
    """Small spheres. Their `color` may also be 'speed'."""

    positions: ArrayLike
    """(n, 3), m. It may be empty, for an Emitter to add to."""
    _: KW_ONLY
    velocities: ArrayLike | None = None
    """At the start, m/s: one vector, or one for each."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_fields(self, positions=limits.PARTICLES.on_rows(_positions))
        checks.check_fields(self, velocities=checks.optional(checks.vector_or_points(len_of(self))))

    def _checked_color(self, value: object) -> object:
        return value if isinstance(value, str) and value == BY_SPEED else checks.color(value)

    def _each(self, check: Callable[[Any], float]) -> Callable[[Any], Any]:
        """With no positions, any number of values will do: emitters draw from them."""
        return checks.one_or_each(len_of(self) or None, check)


@dataclass(frozen=True, eq=False, kw_only=True)
class Particles(Matter):
    """Point masses that hit all other objects, but not each other."""

    mass: ArrayLike = 1.0
    """kg: one value, or one for each."""
    radius: ArrayLike = 0.01
    """m: one value, or one for each."""
    integrator: str = "symplectic_euler"
    """'euler', 'symplectic_euler', 'verlet', 'rk2', 'rk4', 'rk45' or 'implicit_euler'."""
    tolerance: float | None = None
    """For 'rk45': the relative error that an orbit or a swing may add. Unset, it is 1e-4."""
    pins: ArrayLike = ()
    """Indices of the particles that are held."""
    restitution: float = 0.0
    """The share of its speed that a bounce keeps. A pair of objects uses the larger of theirs."""
    trail: float = 0.0
    """How much of each particle's path a picture shows, s."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_fields(
            self,
            mass=self._each(checks.positive),
            radius=self._each(checks.positive),
            integrator=checks.one_of(*INTEGRATORS),
            tolerance=checks.optional(lambda given: checks.within(0, 1)(checks.positive(given))),
            pins=lambda given: checks.particle_indices(len_of(self))(given).ravel(),
            restitution=checks.within(0, 1),
            trail=checks.non_negative,
        )
        if self.tolerance is not None and self.integrator != "rk45":
            raise SceneError(
                f"{checks.label(self)}: tolerance is for the integrator 'rk45', and this one is "
                f"'{self.integrator}'. Use 'rk45', or leave tolerance out."
            )
        if self.tolerance is not None and self.tolerance < LEAST_TOLERANCE:
            warn(
                f"{checks.label(self)}: a tolerance of {self.tolerance:g} is finer "
                "than the solver's f32 can meet, "
                f"and gives the steps of {LEAST_TOLERANCE:g}. Use that."
            )


@dataclass(frozen=True, eq=False)
class Grains(Matter):
    """Spheres that push and rub on each other, and do not roll: sand, gravel, seeds."""

    radius: ArrayLike
    """m: one value, or one for each."""
    _: KW_ONLY
    density: float = 2650.0
    """Of one grain, kg/m³. Quartz, by default."""
    restitution: float = 0.0
    """The share of its speed that a bounce keeps. A pair of objects uses the larger of theirs."""
    cohesion: float = 0.0
    """Pa: touching grains cling with this times their diameter squared. Wet sand has about 1,000."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_fields(
            self,
            radius=self._each(checks.positive),
            density=checks.positive,
            restitution=checks.within(0, 1),
            cohesion=checks.non_negative,
        )


@dataclass(frozen=True, eq=False)
class Fluid(Matter):
    """A liquid. By default, water."""

    spacing: float
    """m. Each particle stands for a cube of this side."""
    _: KW_ONLY
    density: float = 1000.0
    """kg/m³."""
    viscosity: float = 0.001
    """Pa·s. Olive oil has 0.08, and honey 10."""
    vorticity: float = 0.0
    """Vorticity confinement, which gives back swirl that the particles are too coarse to keep. Try 0.5."""
    cohesion: float = 0.0
    """Surface tension, N/m. Water has 0.072, which shows only at spacings of a few millimetres."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_fields(
            self,
            spacing=checks.positive,
            density=checks.positive,
            **dict.fromkeys(("viscosity", "vorticity", "cohesion"), checks.non_negative),
        )


def len_of(matter: Matter) -> int:
    """How many particles it starts with."""
    return len(np.asarray(matter.positions))


def _positions(value: object) -> Any:
    array = checks.numbers_array(value)
    return checks.points()(array if array.size else np.zeros((0, 3)))
