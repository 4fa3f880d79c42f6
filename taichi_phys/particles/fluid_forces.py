"""What two particles of fluid do to each other, and what a wall does to one.

Lengths are in spacings, and densities in rest densities, which makes each particle's volume one. A spot ends
with the radius at which it meets walls. A particle's liquid is its viscosity, cohesion, density and pressure.
"""

import math

from taichi_phys.particles.pair_pass import Interaction
from taichi_phys.runtime.lanes import least, most
from taichi_phys.runtime.language import Template, Vec3, Vec4, func, ti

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
def weight(distance: float) -> float:
    """The cubic spline that reaches two spacings. On a cubic lattice its values sum to one."""
    return (most(2 - distance, 0.0) ** 3 - 4 * most(1 - distance, 0.0) ** 3) * (OWN_DENSITY / 4)


@func
def steepness(distance: float) -> float:
    """The spline's slope, kept at its greatest up to the centre so that particles do not pair off."""
    far = most(distance, 2 / 3)
    return (most(2 - far, 0.0) ** 2 - 4 * most(1 - far, 0.0) ** 2) * (3 * OWN_DENSITY / 4)


@func
def wall_density(distance: float) -> Template:
    """Of a lattice's mirror image in a wall, and its slope. Both are matched at the first layer."""
    nearness = most(1 + 2 * (STAND_OFF - most(distance, RADIUS)), 0.0)
    rise = nearness**2 * ti.sqrt(nearness)
    return 0.15 * nearness * rise, 1.05 * rise


@func
def _spacing(a: Template, b: Template) -> float:
    return (a[0].w + b[0].w) * (0.5 / RADIUS)


@func
def _crowd(normal: Vec3, length: float, a: Template, b: Template, memory: Vec4, step: float) -> Template:
    """The direction and the rate at which the density falls, and the density."""
    distance = length / _spacing(a, b)
    return Vec4(steepness(distance) * normal, weight(distance)), memory


@func
def _press(normal: Vec3, length: float, a: Template, b: Template, memory: Vec4, step: float) -> Template:
    """Pressure, cohesion and viscosity, which is XSPH with the weights of a true Laplacian (Morris 1997)."""
    spacing = _spacing(a, b)
    distance, flow, lighter = length / spacing, (b[1] - a[1]).xyz, least(a[2].z, b[2].z)
    slope, finest = steepness(distance), least(a[0].w, b[0].w) * (1 / RADIUS)
    push = (a[2].w + b[2].w) * slope * spacing**2
    parting = PARTING * spacing * most(CLOSE - distance, 0.0)
    lag = least(most(parting + flow.dot(normal), 0.0), parting)
    push += lag * lighter * finest**3 * (PARTING_SHARE / step)
    pull = TENSION * least(a[2].y, b[2].y) * spacing * most((distance - 1) * (2 - distance), 0.0)
    viscosity = 2 * a[2].x * b[2].x / (a[2].x + b[2].x + 1e-30) + EDDIES * lighter * spacing * flow.norm()
    inertia = lighter * finest**2 * (1 / step)
    viscosity = least(most(viscosity, LEAST_DIFFUSION * inertia), MOST_DIFFUSION * inertia)
    return Vec4(
        (push - pull) * normal + 2 * viscosity * finest * slope / most(distance, 2 / 3) * flow, 0.0
    ), memory


@func
def _curl(normal: Vec3, length: float, a: Template, b: Template, memory: Vec4, step: float) -> Template:
    spacing = _spacing(a, b)
    return Vec4((b[1] - a[1]).xyz.cross(normal) * (steepness(length / spacing) / spacing), 0.0), memory


@func
def _climb(normal: Vec3, length: float, a: Template, b: Template, memory: Vec4, step: float) -> Template:
    """The gradient of the size of the curl, which is the third input."""
    return Vec4(
        (a[2].xyz.norm() - b[2].xyz.norm()) * steepness(length / _spacing(a, b)) * normal, 0.0
    ), memory


DENSITY = Interaction(_crowd, inputs=1)
FORCE = Interaction(_press, inputs=3)
CURL = Interaction(_curl, inputs=2, is_opposed=False)
CURL_SLOPE = Interaction(_climb, inputs=3, is_opposed=False)
