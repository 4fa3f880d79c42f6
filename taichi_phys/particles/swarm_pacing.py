"""Picks the substeps of particles, grains and fluid, where the user left them unset.

Grains and fluid are as stiff as their step allows, so it is chosen from the pressure that they will bear.
"""

import math
from collections.abc import Sequence

import numpy as np

from taichi_phys import checks
from taichi_phys.arrays import Floats, lengths, reciprocal, upward
from taichi_phys.errors import warn
from taichi_phys.motion.schemes import SCHEMES
from taichi_phys.particles import fluid_forces, grain_contact, springs
from taichi_phys.particles.air import SPHERE_DRAG
from taichi_phys.particles.burdens import Burdens, poured
from taichi_phys.particles.pacing import LEAST_RATE, STANDARD_GRAVITY, rate_under_drag
from taichi_phys.particles.roster import mass_of, radius_of
from taichi_phys.scene import bodies
from taichi_phys.scene.bodies import Ground, RigidBody, pose_at
from taichi_phys.scene.emitter import emitters_of
from taichi_phys.scene.forces import Drag, Wind, acts_on
from taichi_phys.scene.matter import Fluid, Grains, Matter, Particles, len_of
from taichi_phys.scene.scene import Scene
from taichi_phys.scene.springs import Springs

MOST_SUBSTEPS = 2000

ENOUGH_FOR_FLIGHT = 32
"""Substeps. A frame may be a day long, and then it is the user who knows the pace."""

GRAIN_OVERLAP = 0.06
"""Radii, at the bottom of a heap."""

COMPRESSION = 0.012
"""Of fluid, at the bottom."""

IMPACT = 0.25
"""Arriving at a speed counts as this share of the depth that it would take a fall to reach."""

BULK = 0.99
"""The quantile of the particles that stands for them all, so that a few strays do not set the pace."""


def for_particles(scene: Scene, objects: Sequence[Matter]) -> int:
    solver, limits = scene.solver, {}
    all_springs = [item for item in scene.objects if isinstance(item, Springs)]
    explicit = [
        item for item in objects if isinstance(item, Particles) and SCHEMES[item.integrator].has_limit
    ]
    for particles in explicit:
        if len((web := springs.web_of(particles, all_springs)).pairs):
            inverse_masses = reciprocal(np.broadcast_to(mass_of(particles), len_of(particles)))
            inverse_masses[np.asarray(particles.pins)] = 0
            mode = web.fastest_mode(np.asarray(particles.positions, float), inverse_masses)
            limits[particles] = SCHEMES[particles.integrator].stable_step(*mode, 2 * solver.dt)
    rate = max(
        [0, *(2 / limit for limit in limits.values()), *(_drag_rate(scene, item) for item in explicit)]
    )
    substeps = solver.substeps or _substeps(scene, rate)
    for particles, limit in limits.items():
        if solver.dt / substeps > limit:
            warn(
                f"{checks.label(particles)}: its step of "
                f"{solver.dt / substeps:.3g} s is past the {limit:.3g} s "
                f"up to which its springs are stable under '{particles.integrator}'. Use "
                f"{math.ceil(solver.dt / limit):,} substeps or more, softer springs, or 'implicit_euler'."
            )
    return substeps


def for_grains(scene: Scene, objects: Sequence[Matter]) -> int:
    """A contact bears the pressure on about 4r², and its stiffness is a share of half the mass over step²."""
    grains = [item for item in objects if isinstance(item, Grains)]
    pressure = _pressure(scene, grains, packing=0.6) + max(item.cohesion for item in grains)
    pressure += _pressure_of_bodies(scene, grains)
    inertia = min(item.density * np.quantile(radius_of(item), 1 - BULK) ** 2 for item in grains) * math.pi / 6
    return _crowd_substeps(
        scene,
        grains,
        math.sqrt(
            pressure / (GRAIN_OVERLAP * grain_contact.STIFFNESS * (1 - grain_contact.RELAXED) * inertia)
        ),
    )


def for_fluid(scene: Scene, objects: Sequence[Matter]) -> int:
    fluids = [item for item in objects if isinstance(item, Fluid)]
    pressure = _pressure(scene, fluids, packing=1.0) + max(
        4 * item.cohesion / item.spacing for item in fluids
    )
    inertia = min(item.density * item.spacing**2 for item in fluids)
    thickest = max(fluids, key=lambda item: item.viscosity / (item.density * item.spacing**2))
    viscous_rate = thickest.viscosity / (thickest.density * thickest.spacing**2 * fluid_forces.MOST_DIFFUSION)
    rate = math.sqrt(pressure / (COMPRESSION * fluid_forces.STIFFNESS * inertia))
    substeps = _crowd_substeps(scene, fluids, rate, min(viscous_rate, MOST_SUBSTEPS / scene.solver.dt))
    if (
        wanted := math.ceil(scene.solver.dt * viscous_rate / (scene.solver.iterations or 1) - 1e-9)
    ) > substeps:
        warn(
            f"{checks.label(thickest)} needs {wanted:,} substeps for its viscosity, "
            f"and with {substeps:,} flows "
            f"as {thickest.viscosity * substeps / wanted:.3g} Pa·s. Use a wider spacing, "
            "or set more substeps."
        )
    return substeps


def _substeps(scene: Scene, rate: float) -> int:
    dt = scene.solver.dt
    return math.ceil(min(max(dt * rate, min(dt * LEAST_RATE, ENOUGH_FOR_FLIGHT)), MOST_SUBSTEPS) - 1e-9)


def _crowd_substeps(scene: Scene, objects: Sequence[Matter], rate: float, least_rate: float = 0.0) -> int:
    solver = scene.solver
    if solver.substeps:
        return solver.substeps
    if solver.dt * rate > MOST_SUBSTEPS:
        warn(
            f"{checks.label(objects[0])} needs {math.ceil(solver.dt * rate):,} "
            "substeps to bear its own weight, and "
            f"gets {MOST_SUBSTEPS:,}. Use larger particles or a shorter dt, or set Solver(substeps=...)."
        )
    substeps = _substeps(scene, max(rate, least_rate, *(_drag_rate(scene, item) for item in objects)))
    return math.ceil(substeps / (solver.iterations or 1))


def _pressure_of_bodies(scene: Scene, objects: Sequence[Matter]) -> float:
    """Pa, under the one that presses hardest of those that start above."""
    over = Burdens(scene).bodies_over(np.concatenate([np.asarray(item.positions, float) for item in objects]))
    loads = [bodies.mass_of(body) / body._form.bulk.volume ** (2 / 3) for body in over]
    return float(max(loads, default=0) * lengths(np.asarray(scene.gravity, float)))


def _speeds(scene: Scene, matter: Matter) -> Floats:
    """Of the particles that it starts with, and then of its emitters."""
    own = np.broadcast_to(0 if matter.velocities is None else matter.velocities, (len_of(matter), 3))
    return lengths(
        np.vstack([own, *(emitter.velocity for emitter in emitters_of(matter, scene.objects))]).astype(float)
    )


def _drag_rate(scene: Scene, matter: Matter) -> float:
    """Twice the rate at which drag changes a velocity, 1/s."""
    linear, quadratic, speed = 0.0, 0.0, _speeds(scene, matter).max(initial=0)
    for force in scene.objects:
        if isinstance(force, Drag) and acts_on(force, matter):
            linear, quadratic = linear + force.linear, quadratic + force.quadratic
        elif isinstance(force, Wind) and acts_on(force, matter):
            quadratic += SPHERE_DRAG * force.density * radius_of(matter).max() ** 2 / mass_of(matter).min()
            speed += float(np.linalg.norm(np.asarray(force.velocity))) * (1 + 3 * force.turbulence)
    return rate_under_drag(linear, quadratic, speed, float(np.linalg.norm(np.asarray(scene.gravity))))


def _pressure(scene: Scene, objects: Sequence[Grains] | Sequence[Fluid], packing: float) -> float:
    """The most that the bulk will bear, Pa: from its depth after a straight fall, or from its impact."""
    gravity = np.asarray(scene.gravity, float)
    weight, up = float(lengths(gravity)), upward(gravity)
    density = max(item.density for item in objects)
    positions = np.concatenate([np.asarray(item.positions, float) for item in objects])
    volumes = np.concatenate(
        [
            np.broadcast_to(mass_of(item) / item.density if len_of(item) else 0, len_of(item))
            for item in objects
        ]
    )
    nozzles = [emitter for item in objects for emitter in emitters_of(item, scene.objects)]
    volume = sum(
        poured(each) * mass_of(item).mean() / item.density
        for item in objects
        for each in emitters_of(item, scene.objects)
    )
    depth = np.cbrt(volume / packing)
    if len(positions):
        side = 4 * np.cbrt(np.quantile(volumes, BULK) / packing)
        across = np.delete(positions, np.abs(up).argmax(), axis=1)
        _, column = np.unique(
            np.floor((across - across.min(axis=0)) / side) @ (1, 2.0**26), return_inverse=True
        )
        depth += np.quantile(np.bincount(column, volumes)[column], 0.9) / packing / side**2

    heights = np.vstack([positions, *(emitter.position for emitter in nozzles)]) @ up
    speeds = [_speeds(scene, item) for item in objects]
    own = [speed[: len_of(item)] for item, speed in zip(objects, speeds, strict=True)]
    jets = [speed[len_of(item) :] for item, speed in zip(objects, speeds, strict=True)]
    floors = [pose_at(item, 0.0)[0] @ up for item in scene.objects if isinstance(item, Ground | RigidBody)]
    heads = np.concatenate([*own, *jets]) ** 2 / 2 + weight * (heights - min(floors, default=np.inf)).clip(0)
    head = max(
        [
            np.quantile(heads[: len(positions)], BULK, method="lower") if len(positions) else 0,
            *heads[len(positions) :],
        ]
    )
    return float(packing * density * max(max(weight, STANDARD_GRAVITY) * depth, IMPACT * head))
