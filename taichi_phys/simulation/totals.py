"""Sums over everything that forces move, and its pins."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from taichi_phys.arrays import Floats, dots, read_only
from taichi_phys.motion.fields import potential
from taichi_phys.rigid.system import RigidSystem
from taichi_phys.scene.forces import Attractor, acts_on
from taichi_phys.scene.objects import SceneItem
from taichi_phys.simulation.world import World


@dataclass(frozen=True)
class Energy:
    """J. The potential is that of gravity (from the origin), attractors, mutual gravity and elasticity."""

    kinetic: float
    potential: float

    @property
    def total(self) -> float:
        return self.kinetic + self.potential


@dataclass(frozen=True, eq=False)
class Momentum:
    linear: Floats
    """kg·m/s."""
    angular: Floats
    """About the origin, kg·m²/s."""


def energy(world: World) -> Energy:
    kinetic, stored = _of_bodies(world, world.rigid) if world.rigid else (0.0, 0.0)
    stored += sum(attraction.energy() for attraction in world.attractions)
    stored += sum(swarm.elastic_energy() for swarm in world.swarms)
    stored += world.deformables.elastic_energy() if world.deformables else 0
    for item, masses, positions, velocities in _objects(world):
        kinetic += float(masses @ dots(velocities, velocities)) / 2
        stored -= float(masses @ positions @ world.gravity)
        stored += sum(
            float(masses @ potential(force, positions)) for force in world.forces if acts_on(force, item)
        )
    return Energy(float(kinetic), float(stored))


def momentum(world: World) -> Momentum:
    linear, angular = np.zeros(3), np.zeros(3)
    for _, masses, positions, velocities in _objects(world):
        linear += masses @ velocities
        angular += masses @ np.cross(positions, velocities)
    if world.rigid:
        masses, positions, velocities, _ = (bodies := world.rigid.bodies).motion()
        linear += masses @ velocities
        angular += masses @ np.cross(positions, velocities) + bodies.angular_momenta().sum(axis=0)
    return Momentum(read_only(linear), read_only(angular))


def _of_bodies(world: World, rigid: RigidSystem) -> tuple[float, float]:
    """The kinetic and the potential energy."""
    rigid.refresh()
    masses, positions, velocities, spins = (bodies := rigid.bodies).motion()
    kinetic = masses @ dots(velocities, velocities) + dots(spins, bodies.angular_momenta()).sum()
    stored = (rigid.joints.energy() if rigid.joints else 0.0) - masses @ positions @ world.gravity
    for force in (force for force in world.forces if isinstance(force, Attractor)):
        stored += masses * [acts_on(force, body) for body in bodies.movers] @ potential(force, positions)
    return float(kinetic) / 2, float(stored)


def _objects(world: World) -> Iterator[tuple[SceneItem, Floats, Floats, Floats]]:
    """Each with its masses, positions and velocities."""
    if world.deformables:
        points = world.deformables.points
        positions, velocities = points.read_positions(), points.read_velocities()
        for span, each in world.parts:
            yield each.item, each.masses, positions[span], velocities[span]
    for swarm in world.swarms:
        for index, matter in enumerate(swarm.roster.objects):
            yield matter, swarm.masses(index), swarm.positions(index), swarm.velocities(index)
