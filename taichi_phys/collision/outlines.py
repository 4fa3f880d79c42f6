"""The points, edges and faces with which a rigid body meets the edges and faces of cloth.

A mesh is its own outline. A simple shape already meets cloth's vertices exactly, so its outline is only
what could poke between them: corners, edges, rims, and the core of whatever is thin.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Floats, Ints
from taichi_phys.collision.distance import BLUNT
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.geometry.surface import surface_of
from taichi_phys.scene.shapes import Box, Capsule, Cylinder, Shape, Sphere

RIM_SEGMENTS = 6, 64

STUB = 0.002
"""Of its radius: the core of a ball. Only an edge can meet a rope."""


class Outline(NamedTuple):
    points: Floats
    triangles: Ints
    """An edge repeats its second point."""
    radii: Floats


def outline_of(shape: Shape | Mesh, spread: float, gap: float) -> Outline | None:
    """For cloth whose triangles reach `spread` from their centres, and whose vertices stay `gap` away."""

    def is_thin(radius: float) -> bool:
        return spread >= BLUNT * radius

    match shape:
        case Mesh():
            surface = surface_of(shape)
            return Outline(surface.points, surface.triangles, np.zeros(len(surface.points)))
        case Box(size):
            corners = np.array(list(itertools.product((-0.5, 0.5), repeat=3))) * np.asarray(size, float)
            edges = [(low, low | bit) for low in range(8) for bit in (1, 2, 4) if not low & bit]
            return _wires(corners, np.array(edges), 0)
        case Sphere(radius) | Capsule(radius, 0.0) if is_thin(radius):
            return _core(radius, STUB * radius)
        case Capsule(radius, length) if is_thin(radius):
            return _core(radius, length)
        case Cylinder(radius, length):
            rims = _rims(radius, length, gap)
            if length <= 2 * radius or not is_thin(radius):
                return rims
            core = _core(radius, length - 2 * radius)
            triangles = np.r_[rims.triangles, core.triangles + len(rims.points)]
            return Outline(np.r_[rims.points, core.points], triangles, np.r_[rims.radii, core.radii])
    return None


def _wires(points: Floats, edges: Ints, radius: float) -> Outline:
    return Outline(points, edges[:, [0, 1, 1]], np.full(len(points), float(radius)))


def _core(radius: float, length: float) -> Outline:
    return _wires(np.array([(0, 0, -length / 2), (0, 0, length / 2)]), np.array([(0, 1)]), radius)


def _rims(radius: float, length: float, gap: float) -> Outline:
    """Two polygons, which fall short of the circles by less than the gap."""
    count = int(np.clip(math.ceil(math.pi * math.sqrt(radius / gap)), *RIM_SEGMENTS))
    side, step = np.indices((2, count)).reshape(2, -1)
    angle = 2 * np.pi * step / count
    points = np.column_stack([radius * np.cos(angle), radius * np.sin(angle), (side - 0.5) * length])
    return _wires(points, np.column_stack([side * count + step, side * count + (step + 1) % count]), 0)
