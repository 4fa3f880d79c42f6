"""What each object may have to bear, as far as the start of a scene tells. It sets the substeps."""

import itertools
import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from taichi_phys.arrays import Floats, lengths, perpendicular, upward
from taichi_phys.particles import roster
from taichi_phys.particles.point_set import Burden, PointSet
from taichi_phys.scene.attachment import Attachment
from taichi_phys.scene.bodies import RigidBody, is_dynamic, mass_of, start_centre
from taichi_phys.scene.emitter import Emitter
from taichi_phys.scene.matter import Matter, len_of
from taichi_phys.scene.rope import Rope
from taichi_phys.scene.scene import Scene

MASS, SPEED, RADIUS, COUNT = range(3, 7)
"""The columns of a load, after its position."""

POURING = 10.0
"""s. An emitter that does not stop is reckoned with for this long."""


class Burdens:
    """A load counts if it starts above the object, or is ever tied to it. So does a thrown thing's blow."""

    def __init__(self, scene: Scene, sets: Sequence[PointSet] = ()) -> None:
        self._sets, self._lumps = sets, [each for each in sets if _is_lump(each)]
        self._items, gravity = scene.objects, np.asarray(scene.gravity, float)
        self._gravity = math.hypot(*gravity)
        up = upward(gravity)
        across = perpendicular(up)
        self._axes = np.column_stack([across, np.cross(up, across), up])
        self._bodies = [item for item in self._items if isinstance(item, RigidBody) and is_dynamic(item)]

    def on(self, each: PointSet) -> Burden:
        tied = {item.body for item in self._items if isinstance(item, Attachment) and item.obj is each.item}
        loads, falls = self._loads, self._falls(each.start_positions())
        is_other = np.ones(len(loads), bool)
        is_other[len(self._bodies) :][: len(self._lumps)] = [lump is not each for lump in self._lumps]
        counts = is_other & (falls >= 0)
        counts[: len(self._bodies)] |= np.array([body in tied for body in self._bodies], bool)
        speeds = np.sqrt(loads[:, SPEED] ** 2 + 2 * self._gravity * falls.clip(0))
        blows = np.column_stack([loads[:, MASS], speeds, loads[:, RADIUS]])[is_other & (speeds > 0)]
        return Burden(self._gravity, float(loads[counts, MASS] @ loads[counts, COUNT]), blows, bool(tied))

    def heaviest(self) -> float:
        """Of the cloths, ropes and soft bodies, and of single particles, kg."""
        particle = self._loads[len(self._bodies) :, MASS].max(initial=0)
        return float(max([particle, *(each.masses.sum() for each in self._sets)]))

    def bodies_over(self, positions: Floats) -> list[RigidBody]:
        return list(itertools.compress(self._bodies, self._falls(positions) >= 0))

    @cached_property
    def _loads(self) -> Floats:
        """A row for each dynamic body, loose soft body and end mass, and then each particle and emitter."""
        found = [_rows((), (), (), ())]
        for body in self._bodies:
            radius = math.sqrt(5 / 3 * np.trace(body._form.bulk.spread))  # as of a ball
            found.append(_rows(start_centre(body), mass_of(body), body.velocity, radius))
        found += map(_row_of_lump, self._lumps)
        for item in self._items:
            if isinstance(item, Matter) and len_of(item):
                velocities = (0, 0, 0) if item.velocities is None else item.velocities
                found.append(_rows(item.positions, roster.mass_of(item), velocities, roster.radius_of(item)))
            elif isinstance(item, Emitter):
                mass, radius = roster.mass_of(item.obj).mean(), roster.radius_of(item.obj).mean()
                found.append(_rows(item.position, mass, item.velocity, radius, poured(item)))
        return np.concatenate(found)

    def _falls(self, positions: Floats) -> Floats:
        """How far each load is above the lowest of them; below zero if it is beside or under them."""
        ours, theirs, reaches = (
            positions @ self._axes,
            self._loads[:, :3] @ self._axes,
            self._loads[:, [RADIUS]],
        )
        low, high = ours.min(axis=0, initial=np.inf), ours.max(axis=0, initial=-np.inf)
        is_over = ((theirs >= low - reaches) & (theirs <= high + reaches))[:, :2].all(axis=1)
        return np.where(is_over, theirs[:, 2] - low[2], -1)


def _is_lump(each: PointSet) -> bool:
    if isinstance(each.item, Rope):
        return each.item.end_mass > 0 and each.inverse_masses[-1] > 0
    return each.skin.is_solid and not len(each.pins)


def _row_of_lump(each: PointSet) -> Floats:
    positions, velocities, mass = each.start_positions(), each.start_velocities(), each.masses.sum()
    if isinstance(each.item, Rope):
        return _rows(positions[-1], each.masses[-1], velocities[-1], each.item.radius)
    radius = np.ptp(positions, axis=0).mean() / 2
    return _rows(each.masses @ positions / mass, mass, each.masses @ velocities / mass, radius)


def _rows(
    places: ArrayLike, masses: ArrayLike, velocities: ArrayLike, radii: ArrayLike, count: int = 1
) -> Floats:
    places = np.reshape(np.asarray(places, float), (-1, 3))
    speeds = lengths(np.reshape(np.asarray(velocities, float), (-1, 3)))
    return np.column_stack(
        [places, *(np.broadcast_to(each, len(places)) for each in (masses, speeds, radii, count))]
    )


def poured(emitter: Emitter) -> int:
    return roster.born(emitter, emitter.start + min(POURING, emitter.lifetime))
