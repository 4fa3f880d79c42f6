"""What is noted of a simulation at one moment."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Floats
from taichi_phys.particles.cloud import Cloud
from taichi_phys.scene.matter import Fluid, Grains, Particles
from taichi_phys.simulation import measures
from taichi_phys.simulation.simulation import Simulation
from taichi_phys.simulation.world import World

MOST_MARKERS = 2000
"""Of one object's points, that are followed."""

QUANTILES = (np.arange(64) + 0.5) / 64

AXES = np.vstack([np.eye(3), -np.eye(3)])

NEIGHBOURS = 48
"""More than lie within two spacings of a particle of fluid."""


class Markers(NamedTuple):
    """Where some objects of one kind are."""

    positions: Floats
    """(objects, markers, 3)."""
    masses: Floats
    thickness: float = 0.0
    """The diameter of a marker, m."""


class Reading(NamedTuple):
    time: float
    markers: list[Markers]
    """Those of each object that is made of points, and then of all the dynamic bodies."""
    strains: list[float]
    overlaps: list[float]
    """For each Grains: the mean overlap with the nearest neighbour, in diameters."""
    penetration: float
    """m."""
    joint_error: float
    kinetic: float
    energy: float
    body_size: float
    """The median, m. It is infinite with no dynamic bodies."""


def read(sim: Simulation) -> Reading:
    world, energy = sim._world, sim.energy()
    points, clouds, bodies = world.point_positions(), world.clouds(), _of_bodies(world)
    markers = [
        Markers(_some(points[span][: len(whole)])[None].copy(), whole.masses.sum(keepdims=True))
        for (span, _), whole in zip(world.parts, world.whole_sets, strict=True)  # a tear appends points
    ]
    markers += [_of_cloud(cloud, sim[cloud.matter].masses) for cloud in clouds]
    squeezes = [_squeeze(cloud) for cloud in clouds if isinstance(cloud.matter, Fluid)]
    return Reading(
        time=sim.time,
        markers=markers + [bodies[0]] if bodies else markers,
        strains=measures.typical_strains(world) + squeezes,
        overlaps=[_overlap(cloud) for cloud in clouds if isinstance(cloud.matter, Grains)],
        penetration=measures.worst_penetration(world),
        joint_error=measures.worst_joint_error(world),
        kinetic=energy.kinetic,
        energy=energy.total,
        body_size=bodies[1] if bodies else math.inf,
    )


def _some(values: Floats) -> Floats:
    return values[:: max(math.ceil(len(values) / MOST_MARKERS), 1)]


def _of_cloud(cloud: Cloud, masses: Floats) -> Markers:
    """Grains and fluid mix at once, so what is followed is their spread along each axis."""
    is_crowd = len(cloud.positions) and not isinstance(cloud.matter, Particles)
    positions = np.quantile(cloud.positions, QUANTILES, axis=0) if is_crowd else _some(cloud.positions).copy()
    return Markers(positions[None], masses.sum(keepdims=True), 2 * float(cloud.radii.max(initial=0)))


def _of_bodies(world: World) -> tuple[Markers, float] | None:
    """The centres of the faces of a cube of each one's volume, so that a turn counts; and the median side."""
    if not world.rigid:
        return None
    bodies = world.rigid.bodies
    masses, centres, _, _ = bodies.motion()
    sides = np.cbrt([body._form.bulk.volume for body in bodies.movers])
    turns = Rotation.from_quat(bodies.poses(bodies.dynamic).orientations).as_matrix()
    arms = np.einsum("b,bij,aj->bai", sides / 2, turns, AXES)
    return Markers(centres[:, None] + arms, masses), float(np.median(sides))


def _overlap(grains: Cloud) -> float:
    if len(grains.positions) < 2:
        return 0.0
    distances, nearest = KDTree(grains.positions).query(_some(grains.positions), k=[2])
    return float((1 - distances[:, 0] / (_some(grains.radii) + grains.radii[nearest[:, 0]])).clip(0).mean())


def _squeeze(fluid: Cloud) -> float:
    """The mean excess of density, by the poly6 kernel (Müller 2003) with a radius of two spacings."""
    if not len(fluid.positions):
        return 0.0
    distances, _ = KDTree(fluid.positions).query(_some(fluid.positions), k=NEIGHBOURS)
    weights = (1 - (distances / (4 * fluid.radii[0])) ** 2).clip(0) ** 3
    return float((315 / (512 * math.pi) * weights.sum(axis=1) - 1).clip(0).mean())
