"""Where particles are likely to go, and how fast, from how they start. Collisions and drag are left out."""

import math
from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Floats, Ints, dots, lengths, unit
from taichi_phys.particles.cloud import Cloud
from taichi_phys.render.clouds import core_rows, sample_rows
from taichi_phys.render.view import axes_along
from taichi_phys.scene.emitter import emitters_of
from taichi_phys.scene.forces import Attractor, acts_on
from taichi_phys.scene.matter import Fluid, Particles
from taichi_phys.scene.springs import Springs
from taichi_phys.simulation.world import World

FOLLOWED, STOPS = 256, 16
"""How many particles are followed, and at how many places along each path."""

HORIZON = 1.0
"""How long a flight that nothing ends is followed, s."""

WIDEST_ORBIT = 5.0
"""An orbit is followed to this many times the distance at which it starts."""

GRAINS_SPREAD, FLUID_SPREAD = 0.25, 0.5
"""How far from where it lands something runs over open ground, as a share of the height of its fall."""


class Launches(NamedTuple):
    positions: Floats
    velocities: Floats
    lifetimes: Floats


def paths(world: World, cloud: Cloud, floor: float | None) -> Floats:
    """Points along the ways that the particles will take, down to the height of `floor`."""
    launches = _launches(world, cloud)
    pulling = [item for item in world.objects if isinstance(item, Attractor) and acts_on(item, cloud.matter)]
    pulling = [item for item in pulling if item.strength > 0]
    if not len(launches.positions):
        return launches.positions
    if pulling and not world.gravity.any():
        return _orbits(launches, pulling)
    is_sprung = any(isinstance(item, Springs) and item.particles is cloud.matter for item in world.objects)
    if is_sprung and len(pins := _pins(cloud)):
        return _hanging(launches.positions, cloud.positions[pins[sample_rows(len(pins), FOLLOWED)]], world)
    return _flights(launches, world.gravity, floor)


def sources(world: World, cloud: Cloud) -> Floats:
    """Where some of the particles start, or will be poured from."""
    return _launches(world, cloud).positions


def runs(world: World, cloud: Cloud, floor: float) -> Floats:
    """Where grains or a fluid will spread to, if nothing holds them."""
    launches = _launches(world, cloud)
    if isinstance(cloud.matter, Particles) or world.gravity[2] >= 0 or not len(launches.positions):
        return np.zeros((0, 3))
    flights = _flights(launches, world.gravity, floor).reshape(-1, STOPS, 3)
    spread = FLUID_SPREAD if isinstance(cloud.matter, Fluid) else GRAINS_SPREAD
    ways = np.array([(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0)])
    return (flights[:, -1:] + spread * np.ptp(flights[..., 2], axis=1)[:, None, None] * ways).reshape(-1, 3)


def top_speed(world: World, cloud: Cloud, floor: float | None) -> float:
    """What the fastest will have once they have fallen."""
    positions, velocities, _ = _launches(world, cloud)
    if not len(positions):
        return 0.0
    drops = np.maximum(positions[:, 2] - (positions[:, 2].min() if floor is None else floor), 0)
    return math.sqrt(np.quantile(dots(velocities, velocities) + 2 * max(-world.gravity[2], 0) * drops, 0.98))


def flight_times(starts: Floats, velocities: Floats, gravity: Floats, floor: float | None) -> Floats:
    """To the floor; with none, back to the height of the start."""
    if (pull := -gravity[2]) <= 0:
        return np.full(len(starts), HORIZON)
    drops, rises = (starts[:, 2] - (np.inf if floor is None else floor)).clip(0), velocities[:, 2]
    return (rises + np.sqrt(rises**2 + 2 * pull * drops)) / pull


def parabolas(starts: Floats, velocities: Floats, gravity: Floats, times: Floats, stops: int) -> Floats:
    moments = times[:, None, None] * np.linspace(0, 1, stops)[:, None]
    return starts[:, None] + moments * (velocities[:, None] + moments * gravity / 2)


def _pins(cloud: Cloud) -> Ints:
    return np.asarray(cloud.matter.pins if isinstance(cloud.matter, Particles) else (), int)


def _launches(world: World, cloud: Cloud) -> Launches:
    """Some of the particles, and from each emitter some at the edge of its cone."""
    rows = core_rows(cloud.positions)
    rows = rows[sample_rows(len(rows), FOLLOWED)]
    pinned = np.isin(rows, _pins(cloud))
    parts = [Launches(cloud.positions[rows], cloud.velocities[rows], np.where(pinned, 0, np.inf))]
    for emitter in emitters_of(cloud.matter, world.objects):
        velocity, turns = np.asarray(emitter.velocity, float), np.arange(24) * (math.pi / 4)
        right, up, forward = axes_along(velocity if velocity.any() else np.array([0, 0, -1.0]))
        outwards = np.cos(turns)[:, None] * right + np.sin(turns)[:, None] * up
        angles = np.repeat(emitter.spread * np.array([1, 0.5, 0.25]), 8)[:, None]
        velocities = lengths(velocity) * (np.cos(angles) * forward + np.sin(angles) * outwards)
        positions = np.asarray(emitter.position, float) + emitter.radius * outwards
        parts.append(Launches(positions, velocities, np.full(len(turns), emitter.lifetime)))
    return Launches(*map(np.concatenate, zip(*parts, strict=True)))


def _flights(launches: Launches, gravity: Floats, floor: float | None) -> Floats:
    positions, velocities, lifetimes = launches
    times = np.minimum(flight_times(positions, velocities, gravity, floor), lifetimes)
    return parabolas(positions, velocities, gravity, times, STOPS).reshape(-1, 3)


def _hanging(positions: Floats, pins: Floats, world: World) -> Floats:
    """Below the nearest pin, and as far up on its other side."""
    nearest, down = pins[lengths(positions[:, None] - pins).argmin(axis=1)], unit(world.gravity)
    arms = positions - nearest
    mirrored = 2 * dots(arms, down)[:, None] * down - arms
    return np.concatenate([nearest + lengths(arms)[:, None] * down, nearest + mirrored * down.any()])


def _orbits(launches: Launches, attractors: list[Attractor]) -> Floats:
    """Kepler's conic about whichever attractor pulls hardest: r = p / (1 + e·direction)."""
    centres = np.array([item.position for item in attractors], float)
    strengths = np.array([item.strength for item in attractors])
    strongest = (lengths(launches.positions[:, None] - centres) ** 2 / strengths).argmin(axis=1)
    arms, strength = launches.positions - centres[strongest], strengths[strongest, None]
    spins = np.cross(arms, launches.velocities)
    eccentricities = np.cross(launches.velocities, spins) / strength - unit(arms)
    turns = np.linspace(0, 2 * math.pi, 2 * STOPS, endpoint=False)[:, None, None]
    directions = np.cos(turns) * unit(arms) + np.sin(turns) * unit(np.cross(spins, arms))
    radii = dots(spins, spins) / strength[:, 0] / np.maximum(1 + dots(eccentricities, directions), 1e-9)
    points = centres[strongest] + radii[..., None] * directions
    return np.concatenate([centres, points[radii <= WIDEST_ORBIT * lengths(arms)]])
