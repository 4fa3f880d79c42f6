"""Triangles that stand for solids in a picture."""

from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Floats, Ints, dots, unit
from taichi_phys.geometry import topology

CREASE = np.radians(42)

SEGMENTS = 64
"""Round a circle. Facets then lie within 0.1% of the radius, inside the true surface."""


class Skin(NamedTuple):
    vertices: Floats
    normals: Floats
    faces: Ints


def capsule(radius: float, length: float) -> Skin:
    """A sphere, if the length is zero."""
    half = np.linspace(0, np.pi / 2, SEGMENTS // 4 + 1)
    latitude, centre = np.r_[half - np.pi / 2, half], np.repeat([-length / 2, length / 2], len(half))
    normals = np.column_stack([np.cos(latitude), np.sin(latitude)])
    return _revolved(radius * normals + np.outer(centre, (0, 1)), normals)


def cylinder(radius: float, length: float) -> Skin:
    outline = np.array([(0, -1), (1, -1), (1, -1), (1, 1), (1, 1), (0, 1)]) * (radius, length / 2)
    return _revolved(outline, np.repeat([(0.0, -1), (1, 0), (0, 1)], 2, axis=0))


def box(size: Floats) -> Skin:
    top = np.array([(-1.0, -1, 1), (1, -1, 1), (1, 1, 1), (-1, 1, 1)])
    sides = [np.roll(side, axis, axis=1) for axis in range(3) for side in (top, -top[::-1])]
    normals = np.repeat(np.mean(sides, axis=1), 4, axis=0)
    faces = 4 * np.arange(6)[:, None] + (0, 1, 2, 0, 2, 3)
    return Skin(np.concatenate(sides) * size / 2, normals, faces.reshape(-1, 3))


def creased(vertices: Floats, faces: Ints) -> Skin:
    """A mesh from both sides, smooth but for its sharp edges."""
    faces = topology.wound_alike(vertices, faces)
    areas, pairs = topology.area_vectors(vertices, faces), topology.neighbours(faces)[0]
    is_smooth = dots(*unit(areas)[pairs.T // 3]) > np.cos(CREASE)
    first, fan = topology.first_appearances(topology.fans(faces, pairs[is_smooth]))
    normals = unit(np.column_stack([np.bincount(fan, np.repeat(part, 3)) for part in areas.T]))
    points, front = vertices[faces.ravel()[first]], fan.reshape(-1, 3)
    return Skin(np.tile(points, (2, 1)), np.r_[normals, -normals], np.r_[front, len(points) + front[:, ::-1]])


def _revolved(outline: Floats, normals: Floats) -> Skin:
    """Turn (radius, z) points, listed from the bottom up, about Z."""
    angle = np.linspace(0, 2 * np.pi, SEGMENTS, endpoint=False)
    around = np.column_stack([np.cos(angle), np.sin(angle), np.ones(SEGMENTS)])
    ring, step = np.indices((len(outline) - 1, SEGMENTS)).reshape(2, -1)
    here, next_round = ring * SEGMENTS + step, ring * SEGMENTS + (step + 1) % SEGMENTS
    quads = np.column_stack([here, next_round, next_round + SEGMENTS, here + SEGMENTS])
    vertices, turned = ((flat[:, None, [0, 0, 1]] * around).reshape(-1, 3) for flat in (outline, normals))
    return Skin(vertices, turned, quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3))
