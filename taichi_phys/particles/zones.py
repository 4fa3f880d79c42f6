"""The last resort against crossings: points that are jammed together move as one body (Harmon 2008).

A zone takes the motion v + ω × r that keeps its momentum. That is an invertible linear map at every instant,
so nothing within a zone can cross. Zones only grow, so the search for a safe motion always ends.
"""

import numpy as np

from taichi_phys.arrays import Floats, Ints, dots
from taichi_phys.geometry import topology

LEAST_INERTIA = 1e-12
"""Of a zone's mean moment: keeps the spin of points in a line finite."""


def merged(zones: Ints, contacts: Ints) -> Ints:
    """Join the four points of each contact, and the zones that they are in. Zero is no zone."""
    count, members = len(zones), np.flatnonzero(zones)
    links = [np.column_stack([members, count + zones[members]]), *(contacts[:, [0, k]] for k in (1, 2, 3))]
    labels = topology.components(2 * count + 1, np.concatenate(links))[:count]
    return np.where(np.bincount(labels)[labels] > 1, labels + 1, 0)


def rigid_moves(zones: Ints, positions: Floats, moves: Floats, masses: Floats) -> Floats:
    """For points that are all in some zone."""
    zone = np.unique(zones, return_inverse=True)[1]

    def mean(values: Floats) -> Floats:
        totals = [np.bincount(zone, masses * column) for column in values.reshape(len(zone), -1).T]
        return (np.column_stack(totals) / np.bincount(zone, masses)[:, None]).reshape(-1, *values.shape[1:])

    arms, drift = positions - mean(positions)[zone], mean(moves)[zone]
    moments = (1 + LEAST_INERTIA) * dots(arms, arms)[:, None, None] * np.eye(3) - arms[:, :, None] * arms[
        :, None
    ]
    turns = np.linalg.solve(mean(moments), mean(np.cross(arms, moves - drift))[:, :, None])[:, :, 0]
    return drift + np.cross(turns[zone], arms)
