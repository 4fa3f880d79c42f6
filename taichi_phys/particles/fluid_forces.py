"""What two particles of fluid do to each other, and what a wall does to one.

Lengths are in spacings, and densities in rest densities, which makes each particle's volume one. A spot ends
with the radius at which it meets walls. A particle's liquid is its viscosity, cohesion, density and pressure.
"""

import math

from taichi_phys.particles.pair_pass import Interaction
from taichi_phys.runtime.language import Template, func, ti
from taichi_phys.runtime.packs import Packs, array, clamped, cross, least, length, most

RADIUS = 0.45
"""Spacings. Pressure holds the fluid half a spacing from a wall; this stops what has none."""

STAND_OFF = 0.555
"""Spacings. The first layer packs closer than a lattice, and from here it leaves the fluid its volume."""

OWN_DENSITY = 1 / math.pi

STIFFNESS = 0.7
"""The bulk modulus times step², over density times spacing²: about the most that one Jacobi pass bears."""

LEAST_DIFFUSION = 0.001
"""Kinematic viscosity times the step, over spacing²: what it takes to still the particles' own jostling."""

EDDIES = 0.04
"""The viscosity of the swirls that are too small to simulate, per density, spacing and relative speed."""

MOST_DIFFUSION = 0.12
"""What one pass can apply."""

CLOSE, PARTING, PARTING_SHARE = 0.6, 5.0, 0.02
"""Two particles alone have no pressure to part them. Within this many spacings they are urged apart, towards
that speed for each metre that they lack, by that share of it in a step."""

TENSION = 2.9
"""Scales the pull between particles so that it gives the stated surface tension."""


@func
def wall_density(distance: float) -> Template:
    """Of a lattice's mirror image in a wall, and its slope. Both are matched at the first layer."""
    nearness = max(1 + 2 * (STAND_OFF - max(distance, RADIUS)), 0.0)
    rise = nearness**2 * ti.sqrt(nearness)
    return 0.15 * nearness * rise, 1.05 * rise


def _weight(distance: Packs) -> Packs:
    """The cubic spline that reaches two spacings. On a cubic lattice its values sum to one."""
    outer, inner = most(2 - distance, 0.0), most(1 - distance, 0.0)
    return (outer * outer * outer - 4 * (inner * inner * inner)) * (OWN_DENSITY / 4)


def _steepness(distance: Packs) -> Packs:
    """The spline's slope, kept at its greatest up to the centre so that particles do not pair off."""
    far = most(distance, 2 / 3)
    outer, inner = most(2 - far, 0.0), most(1 - far, 0.0)
    return (outer * outer - 4 * (inner * inner)) * (3 * OWN_DENSITY / 4)


def _spacing(a: Packs, b: Packs) -> Packs:
    return (a[0][3] + b[0][3]) * (0.5 / RADIUS)


def _crowd(normal: Packs, apart: Packs, a: Packs, b: Packs, memory: None, step: Packs) -> Packs:
    """The direction and the rate at which the density falls, and the density."""
    distance = apart / _spacing(a, b)
    return array(*(_steepness(distance) * normal), _weight(distance)), memory


def _press(normal: Packs, apart: Packs, a: Packs, b: Packs, memory: None, step: Packs) -> Packs:
    """Pressure, cohesion and viscosity, which is XSPH with the weights of a true Laplacian (Morris 1997)."""
    (thick, other_thick), cohesions, densities, pressures = zip(a[2], b[2], strict=True)
    spacing, flow, lighter = _spacing(a, b), b[1][:3] - a[1][:3], least(*densities)
    distance, finest = apart / spacing, least(a[0][3], b[0][3]) * (1 / RADIUS)
    slope, inertia = _steepness(distance), lighter * (finest * finest) * (1 / step)
    parting = PARTING * spacing * most(CLOSE - distance, 0.0)
    lag = clamped(parting + flow @ normal, 0.0, parting)
    push = (pressures[0] + pressures[1]) * slope * (
        spacing * spacing
    ) + PARTING_SHARE * lag * inertia * finest
    pull = TENSION * least(*cohesions) * spacing * most((distance - 1) * (2 - distance), 0.0)
    viscosity = 2 * thick * other_thick / (thick + other_thick + 1e-30) + EDDIES * lighter * spacing * length(
        flow
    )
    viscosity = clamped(viscosity, LEAST_DIFFUSION * inertia, MOST_DIFFUSION * inertia)
    drag = 2 * viscosity * finest * slope / most(distance, 2 / 3)
    return array(*((push - pull) * normal + drag * flow), 0.0), memory


def _curl(normal: Packs, apart: Packs, a: Packs, b: Packs, memory: None, step: Packs) -> Packs:
    spacing = _spacing(a, b)
    return array(*(cross(b[1][:3] - a[1][:3], normal) * (_steepness(apart / spacing) / spacing)), 0.0), memory


def _climb(normal: Packs, apart: Packs, a: Packs, b: Packs, memory: None, step: Packs) -> Packs:
    """The gradient of the size of the curl, which is the third input."""
    rise = length(a[2][:3]) - length(b[2][:3])
    return array(*(rise * _steepness(apart / _spacing(a, b)) * normal), 0.0), memory


DENSITY = Interaction(_crowd, inputs=1)
FORCE = Interaction(_press, inputs=3)
CURL = Interaction(_curl, inputs=2, is_opposed=False)
CURL_SLOPE = Interaction(_climb, inputs=3, is_opposed=False)
