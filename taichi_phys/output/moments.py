"""What the outputs need of a simulation, read at its steps and interpolated to the frames' times."""

import math
from collections.abc import Callable, Iterator, Mapping, Set
from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Floats
from taichi_phys.particles.point_set import PointSet
from taichi_phys.render.drawlist import Model, Snapshot
from taichi_phys.runtime.profiling import charged_to
from taichi_phys.simulation import totals
from taichi_phys.simulation.simulation import Simulation
from taichi_phys.simulation.world import World

ROUNDING = 1e-6
"""Of a step: a time this close to a step's end is that step's end."""


def _velocities(world: World) -> Floats:
    """Of the points of cloth, ropes and soft bodies."""
    return world.deformables.points.read_velocities() if world.deformables else np.zeros((0, 3))


def _speeds(world: World) -> Floats:
    """(2, solids, 3): the velocities of the centres of mass, and the spins."""
    speeds = np.zeros((2, len(world.colliders.solids), 3))
    if len(world.colliders.kinematic):
        speeds[:] = world.kinematic_speeds()
    if world.rigid:
        speeds[:, world.rigid.bodies.dynamic] = world.rigid.bodies.motion()[2:]
    return speeds


def _postures(world: World) -> Floats:
    """(2, joints): every robot's q in turn, and its rates."""
    return np.hstack([np.zeros((2, 0)), *(driver.reading() for driver in world.robots.drivers.values())])


def _totals(world: World) -> Floats:
    """The kinetic and the potential energy, and the linear and the angular momentum."""
    energy, momentum = totals.energy(world), totals.momentum(world)
    return np.r_[energy.kinetic, energy.potential, momentum.linear, momentum.angular]


READINGS: dict[str, Callable[[World], Floats]] = {
    "velocities": _velocities,
    "speeds": _speeds,
    "postures": _postures,
    "totals": _totals,
}
"""What a picture does without. Each is taken only if an output asks for it."""


class Moment(NamedTuple):
    snapshot: Snapshot
    readings: Mapping[str, Floats]

    def towards(self, earlier: "Moment", share: float) -> "Moment":
        """Cloth that tore in between is torn."""
        earlier = earlier._torn_as(self.snapshot.parts)
        readings = {name: own + share * (earlier.readings[name] - own) for name, own in self.readings.items()}
        return Moment(self.snapshot.towards(earlier.snapshot, share), readings)

    def _torn_as(self, parts: list[tuple[slice, PointSet]]) -> "Moment":
        if parts == self.snapshot.parts:
            return self
        parents = np.zeros(parts[-1][0].stop, int)
        for (was, old), (span, new) in zip(self.snapshot.parts, parts, strict=True):
            parents[span] = was.start + np.arange(len(new))
            parents[span][new.skin.triangles] = was.start + old.skin.triangles
        readings = {
            name: own[parents] if name == "velocities" else own for name, own in self.readings.items()
        }
        return Moment(self.snapshot._replace(points=self.snapshot.points[parents], parts=parts), readings)


class Source:
    """A simulation that is stepped as far as it is asked. Steps count from where it stood at first."""

    def __init__(self, sim: Simulation, readings: Set[str]) -> None:
        self._sim, self._readings, self._first = sim, readings, sim._world.frame
        self.dt, self.start = sim.solver.dt, sim.time

    def advance(self, step: int) -> None:
        with charged_to("host"):
            self._sim.step(max(self._first + step - self._sim._world.frame, 0))

    def at(self, step: int) -> Moment:
        self.advance(step)
        world = self._sim._world
        readings = {name: np.array(READINGS[name](world), float) for name in sorted(self._readings)}
        return Moment(Snapshot.of(world), readings)


def moments(source: Source, model: Model, frames: int, fps: float, seconds: float) -> Iterator[Moment]:
    """One for each frame. Afterwards the simulation runs on to `seconds`."""
    stepped, latest = 0, source.at(0)
    model.note((earlier := latest).snapshot)
    for frame in range(frames):
        due = frame / fps / source.dt
        if (ahead := math.ceil(due - ROUNDING) - stepped) > 0:
            stepped += ahead
            # Reading the state is dear, so it is skipped where neither a frame nor a trail needs it.
            needed = ahead if model.trails else 1 if stepped - due < ROUNDING else min(ahead, 2)
            for step in range(stepped + 1 - needed, stepped + 1):
                earlier, latest = latest, source.at(step)
                model.note(latest.snapshot)
        snapshot, readings = latest if stepped - due < ROUNDING else latest.towards(earlier, stepped - due)
        yield Moment(snapshot._replace(time=source.start + frame / fps), readings)
    source.advance(round(seconds / source.dt))
