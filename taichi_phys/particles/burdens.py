"""What each object may have to bear, as far as the start of a scene tells. It sets the substeps."""

import itertools
import math
from functools import cached_property

import numpy as np

from taichi_phys.arrays import Floats, unit
from taichi_phys.particles import roster
from taichi_phys.particles.point_set import Burden, PointSet
from taichi_phys.scene.attachment import Attachment
from taichi_phys.scene.bodies import RigidBody, is_dynamic, mass_of, start_centre
from taichi_phys.scene.emitter import Emitter
from taichi_phys.scene.matter import Matter, len_of
from taichi_phys.scene.scene import Scene

POURING = 10.0
"""s. An emitter that does not stop is reckoned with for this long."""


class Burdens:
    """A load counts if it starts above the object, or is tied to it."""

    def __init__(self, scene: Scene) -> None:
        self._items, gravity = scene.objects, np.asarray(scene.gravity, float)
        self._gravity = math.hypot(*gravity)
        up = -unit(gravity) if gravity.any() else np.array([0, 0, 1.0])
        across = unit(np.cross(up, np.eye(3)[np.abs(up).argmin()]))
        self._axes = np.column_stack([across, np.cross(up, across), up])

    def on(self, each: PointSet) -> Burden:
        ties = (item for item in self._items if isinstance(item, Attachment) and item.obj is each.item)
        tied = {tie.body for tie in ties if is_dynamic(tie.body)}
        positions = each.start_positions()
        bodies = tied.union(self.bodies_over(positions))
        places, masses = self._loose
        loose = masses @ self._are_over(places, np.zeros(len(places)), positions)
        return Burden(self._gravity, math.fsum(map(mass_of, bodies)) + float(loose))

    def bodies_over(self, positions: Floats) -> list[RigidBody]:
        bodies, centres, sizes = self._bodies
        return list(itertools.compress(bodies, self._are_over(centres, sizes, positions)))

    @cached_property
    def _bodies(self) -> tuple[list[RigidBody], Floats, Floats]:
        bodies = [item for item in self._items if isinstance(item, RigidBody) and is_dynamic(item)]
        sizes = np.array([math.sqrt(2 * np.trace(body._form.bulk.spread)) for body in bodies])
        return bodies, np.array([*map(start_centre, bodies)]).reshape(-1, 3), sizes

    @cached_property
    def _loose(self) -> tuple[Floats, Floats]:
        """The places and masses of particles, and of what each emitter pours."""
        places, masses = [np.zeros((0, 3))], [np.zeros(0)]
        for item in self._items:
            if isinstance(item, Matter):
                places.append(np.asarray(item.positions, float))
                masses.append(np.resize(roster.mass_of(item), len_of(item)))
            elif isinstance(item, Emitter):
                places.append(np.array([item.position], float))
                masses.append(np.array([poured(item)]))
        return np.concatenate(places), np.concatenate(masses)

    def _are_over(self, places: Floats, reaches: Floats, positions: Floats) -> Floats:
        ours, theirs = positions @ self._axes, places @ self._axes
        low, high = ours.min(axis=0, initial=np.inf), ours.max(axis=0, initial=-np.inf)
        within = (theirs >= low - reaches[:, None]) & (theirs <= high + reaches[:, None])
        return np.asarray(within[:, :2].all(axis=1) & (theirs[:, 2] >= low[2]))


def poured(emitter: Emitter) -> float:
    """kg."""
    count = roster.born(emitter, emitter.start + min(POURING, emitter.lifetime))
    return float(count * roster.mass_of(emitter.obj).mean())
