"""Triangles that stand for solids in a picture."""

from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Flags, Floats, Ints, dots, sums_by, unit
from taichi_phys.geometry import topology

CREASE = np.radians(42)

SEGMENTS = 64
"""Round a circle. Facets then lie within 0.1% of the radius, inside the true surface."""


class Skin(NamedTuple):
    vertices: Floats
    normals: Floats
    faces: Ints


def capsule(radius: float, length: float, segments: int = SEGMENTS) -> Skin:
    """A sphere, if the length is zero."""
    half = np.linspace(0, np.pi / 2, segments // 4 + 1)
    latitude, centre = np.r_[half - np.pi / 2, half], np.repeat([-length / 2, length / 2], len(half))
    normals = np.column_stack([np.cos(latitude), np.sin(latitude)])
    return _revolved(radius * normals + np.outer(centre, (0, 1)), normals, segments)


def cylinder(radius: float, length: float, segments: int = SEGMENTS) -> Skin:
    outline = np.array([(0, -1), (1, -1), (1, -1), (1, 1), (1, 1), (0, 1)]) * (radius, length / 2)
    return _revolved(outline, np.repeat([(0.0, -1), (1, 0), (0, 1)], 2, axis=0), segments)


def box(size: Floats) -> Skin:
    top = np.array([(-1.0, -1, 1), (1, -1, 1), (1, 1, 1), (-1, 1, 1)])
    sides = [np.roll(side, axis, axis=1) for axis in range(3) for side in (top, -top[::-1])]
    normals = np.repeat(np.mean(sides, axis=1), 4, axis=0)
    faces = 4 * np.arange(6)[:, None] + (0, 1, 2, 0, 2, 3)
    return Skin(np.concatenate(sides) * size / 2, normals, faces.reshape(-1, 3))


def creased(vertices: Floats, faces: Ints) -> Skin:
    """A mesh from both sides, smooth but for its sharp edges."""
    faces = topology.wound_alike(vertices, faces)
    areas, (sources, front) = topology.area_vectors(vertices, faces), cut_at_creases(vertices, faces)
    normals = unit(sums_by(front.ravel(), areas.repeat(3, axis=0)))
    points = vertices[sources]
    return Skin(np.tile(points, (2, 1)), np.r_[normals, -normals], np.r_[front, len(points) + front[:, ::-1]])


def cut_at_creases(vertices: Floats, faces: Ints) -> tuple[Ints, Ints]:
    """Vertices with a copy for each side of a sharp edge: the source of each, and the faces among them."""
    pairs = topology.neighbours(faces)[0]
    is_smooth = dots(*unit(topology.area_vectors(vertices, faces))[pairs.T // 3]) > np.cos(CREASE)
    first, fan = topology.first_appearances(topology.fans(faces, pairs[is_smooth]))
    return faces.ravel()[first], fan.reshape(-1, 3)


def faceted(vertices: Floats, faces: Ints) -> Skin:
    """A closed mesh that faces out, with every edge sharp."""
    normals = np.repeat(unit(topology.area_vectors(vertices, faces)), 3, axis=0)
    return Skin(vertices[faces.ravel()], normals, np.arange(faces.size).reshape(-1, 3))


def parted(skin: Skin, marked: Flags) -> tuple[Skin, Flags]:
    """The same, with no vertex shared between the marked faces and the rest; and the marked vertices."""
    kept, faces = np.unique(2 * skin.faces + marked[:, None], return_inverse=True)
    return Skin(skin.vertices[kept // 2], skin.normals[kept // 2], faces.reshape(-1, 3)), kept % 2 == 1


def _revolved(outline: Floats, normals: Floats, segments: int) -> Skin:
    """Turn (radius, z) points, listed from the bottom up, about Z."""
    angle = np.linspace(0, 2 * np.pi, segments, endpoint=False)
    around = np.column_stack([np.cos(angle), np.sin(angle), np.ones(segments)])
    ring, step = np.indices((len(outline) - 1, segments)).reshape(2, -1)
    here, next_round = ring * segments + step, ring * segments + (step + 1) % segments
    quads = np.column_stack([here, next_round, next_round + segments, here + segments])
    vertices, turned = ((flat[:, None, [0, 0, 1]] * around).reshape(-1, 3) for flat in (outline, normals))
    return Skin(vertices, turned, quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3))
