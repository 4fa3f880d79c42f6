"""What a hand has hold of, and how each kind is drawn along.

For the length of a frame, what is held is made as heavy as all that hangs from it. One pull a frame is then
stable whatever the ratio of the masses, and it goes through the solvers as any other motion does: walls stop
it, and it crosses nothing. Between frames the world is as it would be with no hand.
"""

import abc
import contextlib
import math
from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Flags, Floats, Ints, lengths, read_only
from taichi_phys.particles.deformables import Deformables
from taichi_phys.particles.particle_system import ParticleSystem
from taichi_phys.particles.point_set import PointSet
from taichi_phys.particles.sheet import Sheet
from taichi_phys.particles.soft_solid import SoftSolid
from taichi_phys.rigid.layout import BUILD, EASE, FORCE, INERTIA, SPIN, TORQUE, VELOCITY
from taichi_phys.scene.goals import Pursuit
from taichi_phys.scene.matter import Matter, Particles
from taichi_phys.scene.objects import SceneItem
from taichi_phys.scene.targets import positions_of
from taichi_phys.simulation.hefting import load_on, lying_on, weighted
from taichi_phys.simulation.pull import Pull
from taichi_phys.simulation.world import World

PINCH = 0.04
"""Of a cloth's size: the radius that is held. One point would be drawn into a spike."""

GRIP, GRIP_STRAIN = (0.2, 0.6), 0.15
"""The range of that radius for a soft body, within which its weight is to strain what is held by so much."""

HANDFUL = 0.025
"""Of the view's size: the radius within which grains or fluid are held. It is at least three particles'."""

SWING, CALMING = 0.35, 0.15
"""The most radians a tick at which a held body swings, and the share of its spin that a tick takes away."""


class Hold(abc.ABC):
    item: SceneItem

    @abc.abstractmethod
    def point(self, world: World) -> Floats | None:
        """Where it is held, or None if that is gone."""

    @abc.abstractmethod
    def pulling(self, world: World, target: Floats) -> contextlib.AbstractContextManager[None]:
        """Round one frame."""

    def note_target(self, world: World, target: Floats) -> None:  # noqa: B027
        """The hand has moved."""

    def let_go(self, world: World) -> None:  # noqa: B027
        pass


class GoalHold(Hold):
    """The target moves as the hand does, and stays where it is left."""

    item: Pursuit

    def __init__(self, goal: Pursuit, target: Floats, point: Floats) -> None:
        self.item, self._target, self._point = goal, target, point

    def point(self, world: World) -> Floats:
        return self._point

    def pulling(self, world: World, target: Floats) -> contextlib.AbstractContextManager[None]:
        self.note_target(world, target)
        return contextlib.nullcontext()

    def note_target(self, world: World, target: Floats) -> None:
        moved = self._target.copy()
        positions_of(moved)[:] += target - self._point
        self._target, self._point = moved, target
        world.robots.aims.assigned[self.item] = read_only(moved)


class SkinHold(Hold):
    """Some points of a cloth, a rope or a soft body, round one that leads."""

    def __init__(self, world: World, index: int, lead: int, view_size: float) -> None:
        each = world.sets[index]
        self.item, self.index, self.lead = each.item, index, lead
        rest, now = each.skin.rest, world.point_positions()[world.parts[index][0]]
        radius = _radius_held(each, math.hypot(*world.gravity))
        is_near = np.maximum(lengths(rest - rest[lead]), lengths(now - now[lead]) / 2) <= radius
        self._points = np.flatnonzero(is_near & free_points(world, index))
        self._pull = Pull(1, world.dt, world.gravity, view_size)
        self._burden = lying_on(world, index) if isinstance(each, Sheet) else 0.0
        self._weighed: Deformables | None = None

    def point(self, world: World) -> Floats:
        return np.asarray(world.point_positions()[world.parts[self.index][0].start + self.lead])

    @contextlib.contextmanager
    def pulling(self, world: World, target: Floats) -> Iterator[None]:
        system = world.deformables
        assert system is not None
        points, velocities = world.parts[self.index][0].start + self._points, system.points.read_velocities()
        mean = velocities[points].mean(axis=0, keepdims=True)
        way = (target - self.point(world))[None]
        velocities[points] = mean + self._pull.kicks(way, mean, math.hypot(*world.gravity))
        system.points.write_velocities(velocities)
        with weighted(system.points.offsets, points, load_on(world, self.item) + self._burden):
            if system is not self._weighed:
                self._weighed = system
                system.note_masses()
            yield

    def let_go(self, world: World) -> None:
        if world.deformables and world.deformables is self._weighed:
            world.deformables.note_masses()


class MatterHold(Hold):
    """One particle, or a handful of grains or fluid, each of which keeps its place in the hand."""

    item: Matter

    def __init__(self, world: World, matter: Matter, lead: int, view_size: float) -> None:
        swarm, index = world.home_of(matter)
        cloud = swarm.cloud(index)
        arms, rows = cloud.positions - cloud.positions[lead], np.array([lead])
        if not isinstance(matter, Particles):
            rows = np.flatnonzero(lengths(arms) <= max(HANDFUL * view_size, 3 * cloud.radii[lead]))
        self.item, self._ids, self._arms = matter, cloud.ids[rows], arms[rows]
        self._pull = Pull(len(rows), world.dt, world.gravity, view_size)

    def point(self, world: World) -> Floats | None:
        _, positions = self._found(world)
        return (positions - self._arms).mean(axis=0) if len(positions) else None

    @contextlib.contextmanager
    def pulling(self, world: World, target: Floats) -> Iterator[None]:
        (places, positions), (swarm, _) = self._found(world), world.home_of(self.item)
        velocities, ways = swarm.flock.velocities.read(), target + self._arms - positions
        velocities[places, :3] += self._pull.kicks(ways, velocities[places, :3], math.hypot(*world.gravity))
        swarm.flock.velocities.write(velocities)
        swarm.walls.forget()
        # Grains and fluid change places within a frame, and nothing hangs from them.
        places = places if isinstance(swarm, ParticleSystem) else places[:0]
        with weighted(swarm.flock.offsets, places, load_on(world, self.item)):
            yield

    def _found(self, world: World) -> tuple[Ints, Floats]:
        """The places in the buffers, and the positions, of those that still live."""
        swarm, index = world.home_of(self.item)
        ids = swarm.roster.ids(index, swarm.time)
        if not (lives := np.isin(self._ids, ids)).all():
            self._ids, self._arms = self._ids[lives], self._arms[lives]
            self._pull.keep(lives)
        places = swarm.places.take(swarm.roster.slots(index, swarm.time)[ids.searchsorted(self._ids)])
        anchors, offsets = swarm.flock.anchors.take(places), swarm.flock.offsets.take(places)
        return places, np.add(anchors, offsets, dtype=float)[:, :3]


class BodyHold(Hold):
    """A dynamic body, by one point of it."""

    def __init__(self, world: World, solid: int, point: Floats, view_size: float) -> None:
        assert world.rigid is not None
        self.item, self._solid, bodies = world.colliders.solids[solid], solid, world.rigid.bodies
        self._arm = (point - bodies.positions(solid)) @ self._axes(world)
        self._pull = Pull(1, world.dt, world.gravity, view_size)

    def point(self, world: World) -> Floats:
        assert world.rigid is not None
        return np.asarray(world.rigid.bodies.positions(self._solid) + self._axes(world) @ self._arm)

    @contextlib.contextmanager
    def pulling(self, world: World, target: Floats) -> Iterator[None]:
        assert world.rigid is not None
        bodies, axes, pull = world.rigid.bodies, self._axes(world), self._pull
        mass, gravity, arm = load_on(world, self.item), math.hypot(*world.gravity), axes @ self._arm
        bodies.wake(self._solid)
        rows = bodies.changed_rows()[self._solid]
        own = rows[INERTIA : BUILD + 1].copy()
        # A frame's torque does not turn with the body, which must therefore swing slowly.
        least = mass * pull.strength(gravity) * lengths(arm) * (pull.tick / SWING) ** 2
        inertia = own[:3, :3] * (mass / bodies.masses[self._solid]) + least * np.eye(3)
        rows[INERTIA : INERTIA + 3, :3], rows[EASE : EASE + 3, :3] = inertia, np.linalg.inv(inertia)
        rows[BUILD, 0], spin = 1 / mass, rows[SPIN, :3].astype(float)

        inertia, lever = axes @ inertia @ axes.T, np.cross(np.eye(3), arm)
        mobility = np.eye(3) / mass + lever.T @ np.linalg.solve(inertia, lever)
        velocity = rows[VELOCITY, :3] + np.cross(spin, arm)
        wanted = pull.accelerations((target - self.point(world))[None], velocity[None], gravity)[0]
        force = np.linalg.solve(mobility, wanted)
        rows[FORCE, :3] += force
        rows[TORQUE, :3] += np.cross(arm, force) - CALMING / pull.tick * inertia @ spin
        try:
            yield
        finally:
            bodies.changed_rows()[self._solid, INERTIA : BUILD + 1] = own

    def _axes(self, world: World) -> Floats:
        assert world.rigid is not None
        return np.asarray(Rotation.from_quat(world.rigid.bodies.poses(self._solid).orientations).as_matrix())


def _radius_held(each: PointSet, gravity: float) -> float:
    """A rope is held by one point."""
    if isinstance(each, SoftSolid):
        area = each.masses.sum() * gravity / (GRIP_STRAIN * each.body.youngs_modulus)
        return float(np.clip(math.sqrt(area / math.pi), *np.multiply(GRIP, each.size)))
    return PINCH * each.surface.extent if isinstance(each, Sheet) else 0.0


def free_points(world: World, index: int) -> Flags:
    """Those of a set that are neither pins nor ever tied to a body."""
    assert world.deformables is not None
    span, each = world.parts[index]
    return (each.inverse_masses > 0) & ~np.isin(np.r_[span], world.deformables.ties.all_points)
