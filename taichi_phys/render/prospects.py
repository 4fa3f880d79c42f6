"""Where all that moves is likely to go, given what holds it up and what lies under it."""

import numpy as np

from taichi_phys.arrays import Floats, unit
from taichi_phys.render import forecast, rigging
from taichi_phys.render.body_bounds import BodyBounds
from taichi_phys.render.body_forecast import BodyForecast
from taichi_phys.render.clouds import sample_rows
from taichi_phys.render.drawlist import Snapshot
from taichi_phys.simulation.world import World


class Prospects:
    def __init__(self, world: World, start: Snapshot, bounds: BodyBounds) -> None:
        self._world, centres = world, bounds.centres(start.poses)
        rigs = rigging.rigs_of(world, start.points)
        cords = [cord for rig in rigs for cord in rigging.cords(rig)]
        self._bodies = BodyForecast(world, bounds.solids, centres, bounds.radii, cords)
        self.is_held = self._bodies.is_held
        """For each of the bodies in `bounds`."""
        held = {world.colliders.solids[index] for index in bounds.solids[self.is_held]}
        self._hung = [(rig, holders) for rig in rigs if len(holders := rig.holders(held))]
        self._nets = [rig for rig, _ in self._hung if world.gravity[2] < 0]
        self._body_catches = rigging.catches(self._nets, centres)
        self._clouds = [(cloud, self._catch(forecast.sources(world, cloud))) for cloud in start.clouds]
        loose = [rig.points[rig.each.masses > 0] for rig in rigs if not len(rig.holders(held))]
        self._loose = [(points, self._catch(points)) for points in loose]
        """Each with the height at which it is caught, if it is."""

    @property
    def something_falls(self) -> bool:
        """With nothing to hold it or catch it."""
        falls = [level is None for _, level in self._loose]
        falls += [level is None and not np.size(getattr(c.matter, "pins", ())) for c, level in self._clouds]
        falls.append(not (self.is_held | np.isfinite(self._body_catches)).all())
        return bool(self._world.gravity[2] < 0) and any(falls)

    def journeys(self, floor: float | None) -> list[Floats]:
        """Where things will fly, fall and orbit to, down to the height of `floor`."""
        parts = [self._bodies.points(floor, self._body_catches)]
        parts += [
            forecast.paths(self._world, c, floor if level is None else level) for c, level in self._clouds
        ]
        return parts + [
            points * (1, 1, 0) + (0, 0, level) for points, level in self._loose if level is not None
        ]

    def runs(self, ground: float) -> list[Floats]:
        """Where grains and fluid will spread to, on open ground."""
        return [forecast.runs(self._world, cloud, ground) for cloud, level in self._clouds if level is None]

    def swings(self) -> list[Floats]:
        """Of the cloth, ropes and soft bodies that are held up."""
        return [rigging.swings(rig, holders, unit(self._world.gravity)) for rig, holders in self._hung]

    def _catch(self, points: Floats) -> float | None:
        """The height of a cloth that is held up under most of them."""
        levels = rigging.catches(self._nets, points[sample_rows(len(points))])
        level = float(np.median(levels)) if len(levels) else -np.inf
        return level if np.isfinite(level) else None
