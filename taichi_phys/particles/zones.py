"""The last resort against crossings: points that are jammed together move as one body (Harmon 2008).

A zone turns and shifts so as to keep its momentum. On the straight way there its points are an invertible
linear map of their starts, so nothing within it can cross. Zones only grow, so the search always ends.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Floats, Ints, dots, lengths, unit
from taichi_phys.collision.search import Search
from taichi_phys.geometry import topology
from taichi_phys.motion.points import Points
from taichi_phys.particles.contact import Contacts
from taichi_phys.particles.point_set import PointSet
from taichi_phys.runtime.recorder import replay_of

RESTING, DRIVEN, FIXED = 1e2, 1e5, 1e9
"""These count as so many of the heaviest point: cloth on a shape, moving pins, and all else that is held."""

MOST_SHIFTS = 3

MOST_TURN = 2.0
"""Radians. The straight way through half a turn would flatten a zone."""

LEAST_INERTIA = 1e-12
"""Of a zone's mean moment: keeps the spin of points in a line finite."""


class Zones:
    """They are rare and mostly small, and are worked out on the host."""

    def __init__(
        self, sets: Sequence[tuple[slice, PointSet]], points: Points, shapes: Contacts, search: Search
    ) -> None:
        self._points, self._shapes, self._paths, self._contacts = (
            points,
            shapes,
            search.paths,
            search.contacts,
        )
        self._sets = sets
        self.crushed: PointSet | None = None
        """The first that was caught between bodies or fixed pins, and so may have been forced through."""
        self._is_driven = np.zeros(len(points.offsets), bool)
        for span, each in sets:
            self._is_driven[span.start + each.driven] = True
        self._hold, self._clip = replay_of(points.record_hold), replay_of(shapes.record_clip)

    def grow(self) -> bool:
        """Take in the points of the unsafe contacts. Returns whether there were any to take."""
        if not len(jammed := self._jammed()):
            return False
        points, zones = self._points, _merged(self._contacts.zones.read(), jammed)
        self._contacts.zones.write(zones)
        members, offsets, velocities = np.flatnonzero(zones), points.offsets.read(), points.velocities.read()
        zones, begins = zones[members], self._paths.begins.read()[members, :3].astype(float)
        bodies = _Bodies(zones, points.anchors.read()[members, :3] + begins, self._masses()[members])
        ends = begins + bodies.moves(offsets[members, :3] - begins)
        is_free = offsets[members, 3] > 0
        yields = is_free | self._is_driven[members]

        self._note_crushing(members, zones, lengths(ends - offsets[members, :3]) * ~yields)
        self._hold.run()
        for shifts_left in reversed(range(MOST_SHIFTS + 1)):
            offsets[members[yields], :3] = ends[yields]
            points.offsets.write(offsets)
            if shifts_left:  # a free zone that has gone into a shape is shifted out as a whole
                self._clip.run()
                pushes = (points.offsets.read() - offsets)[members, :3]
                ends += _greatest(zones, pushes) * ~np.isin(zones, zones[~is_free])[:, None]
        velocities[members[yields], :3] = bodies.velocities(velocities[members, :3].astype(float))[yields]
        points.velocities.write(velocities)
        return True

    def _jammed(self) -> Ints:
        """The unsafe contacts, but for those with an outline that is lighter than what presses on it.

        Such a one is crushed out of shape, and is let through. A zone would bend the heavy side to fit it,
        and the strain of that would be energy from nowhere.
        """
        contacts = self._contacts.read_points()
        inverses, is_outline = self._points.offsets.read()[contacts, 3], contacts > self._points.count
        jammed: Ints = contacts[(inverses * is_outline).max(axis=1) <= (inverses * ~is_outline).max(axis=1)]
        return jammed

    def dissolve(self) -> None:
        self._contacts.zones.write(np.zeros(len(self._is_driven), int))

    def _note_crushing(self, members: Ints, zones: Ints, misfits: Floats) -> None:
        """`misfits` is how far each point that cannot yield is from its zone's motion."""
        first = members[zones == zones[misfits.argmax()]][0]
        each = next(each for span, each in self._sets if first < span.stop)
        if misfits.max() > each.skin.radius and self.crushed is None:
            self.crushed = each

    def _masses(self) -> Floats:
        points, heaviest = self._points, self._points.masses.max()
        masses = heaviest * np.where(self._is_driven, DRIVEN, FIXED)
        inverses = points.offsets.read()[:, 3]
        masses[inverses > 0] = 1 / inverses[inverses > 0]
        resting = np.flatnonzero(self._shapes.touching() & (inverses[: points.count] > 0))
        masses[resting] = np.maximum(masses[resting], RESTING * heaviest)
        return masses


def _merged(zones: Ints, contacts: Ints) -> Ints:
    """Join the four points of each contact, and the zones that they are in. Zero is no zone."""
    count, members = len(zones), np.flatnonzero(zones)
    links = [np.column_stack([members, count + zones[members]]), *(contacts[:, [0, k]] for k in (1, 2, 3))]
    labels = topology.components(2 * count + 1, np.concatenate(links))[:count]
    return np.where(np.bincount(labels)[labels] > 1, labels + 1, 0)


class _Bodies:
    """Points that are all in some zone."""

    def __init__(self, zones: Ints, positions: Floats, masses: Floats) -> None:
        self._zone, self._masses = np.unique(zones, return_inverse=True)[1], masses
        self._arms = arms = positions - self._mean(positions)
        squares = (1 + LEAST_INERTIA) * dots(arms, arms)
        self._inertia = self._mean(squares[:, None, None] * np.eye(3) - arms[:, :, None] * arms[:, None])

    def moves(self, wanted: Floats) -> Floats:
        """The rigid moves nearest to those wanted (Kabsch 1976)."""
        drift = self._mean(wanted)
        left, _, right = np.linalg.svd(
            self._mean((self._arms + wanted - drift)[:, :, None] * self._arms[:, None])
        )
        left[:, :, 2] *= np.linalg.det(left @ right)[:, None]
        turns = Rotation.from_matrix(left @ right).as_rotvec()
        turns = unit(turns) * lengths(turns).clip(0, MOST_TURN)[:, None]
        return drift + Rotation.from_rotvec(turns).apply(self._arms) - self._arms

    def velocities(self, given: Floats) -> Floats:
        """The rigid velocities with the same momentum, which never have more energy."""
        drift = self._mean(given)
        moment = self._mean(np.cross(self._arms, given - drift))
        return drift + np.cross(np.linalg.solve(self._inertia, moment[:, :, None])[:, :, 0], self._arms)

    def _mean(self, values: Floats) -> Floats:
        """For each point, over its zone."""
        totals = [np.bincount(self._zone, self._masses * part) for part in values.reshape(len(values), -1).T]
        means = np.column_stack(totals) / np.bincount(self._zone, self._masses)[:, None]
        return means[self._zone].reshape(values.shape)


def _greatest(zones: Ints, vectors: Floats) -> Floats:
    """For each point, the longest of the vectors in its zone."""
    order = np.lexsort([-dots(vectors, vectors), zones])
    return vectors[order[np.searchsorted(zones[order], zones)]]
