"""The points, edges and faces with which a rigid body meets the edges and faces of cloth.

A mesh is its own outline. A simple shape already meets cloth's vertices exactly, so its outline is only
what could poke between them: corners, edges, rims, and the core of whatever is thin.

An outline is drawn into its body, and padded to make up for that. So a skin that is laid exactly on the body
has a side, and a body that lands on cloth is stopped by the floor before its outline is through the cloth.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Floats, Ints, lengths, sums_by, unit
from taichi_phys.collision.distance import BLUNT
from taichi_phys.geometry import topology
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.geometry.surface import surface_of
from taichi_phys.scene.shapes import Box, Capsule, Cylinder, Shape, Sphere

RIM_SEGMENTS = 6, 64

STUB = 0.002
"""Of its radius: the core of a ball. Only an edge can meet a rope."""

MOST_INSET = 0.4
"""Of a shape's least width."""

FLAT, LONGEST_MITRE = 0.01, 2.0
"""The squared angle under which faces count as one plane; and in insets, how far a sharp tip is drawn in."""


class Outline(NamedTuple):
    points: Floats
    triangles: Ints
    """An edge repeats its second point."""
    radii: Floats


class Fit(NamedTuple):
    """What an outline must suit in the skins that meet it. All in m."""

    spread: float
    """How far their triangles reach from their centres."""
    gap: float
    """The least of their radii."""
    inset: float
    surplus: float
    """The most that a radius is above the margin which the skin's vertices keep from a simple shape."""


def wires_of(shape: Shape, fit: Fit) -> Outline | None:
    """A skin that lies on a face just grazes them."""

    def is_thin(radius: float) -> bool:
        return fit.spread >= BLUNT * radius

    def core(radius: float, length: float) -> Outline:
        ends = np.array([(0, 0, -length / 2), (0, 0, length / 2)])
        return _wires(ends, np.array([(0, 1)]), radius - fit.surplus)

    match shape:
        case Box(size):
            inset = min(fit.inset, MOST_INSET * float(np.min(size)))
            half = np.asarray(size) / 2 - inset
            corners = np.array(list(itertools.product((-1, 1), repeat=3))) * half
            edges = [(low, low | bit) for low in range(8) for bit in (1, 2, 4) if not low & bit]
            return _wires(corners, np.array(edges), inset - fit.surplus)
        case Sphere(radius) | Capsule(radius, 0.0) if is_thin(radius):
            return core(radius, STUB * radius)
        case Capsule(radius, length) if is_thin(radius):
            return core(radius, length)
        case Cylinder(radius, length):
            inset = min(fit.inset, MOST_INSET * min(2 * radius, length))
            rims = _wires(*_rims(radius - inset, length - 2 * inset, fit.gap), inset - fit.surplus)
            if length <= 2 * radius or not is_thin(radius):
                return rims
            axis = core(radius, length - 2 * radius)
            triangles = np.r_[rims.triangles, axis.triangles + len(rims.points)]
            return Outline(np.r_[rims.points, axis.points], triangles, np.r_[rims.radii, axis.radii])
    return None


def faces_of(mesh: Mesh, inset: float) -> Outline:
    """An open mesh has no inside to be drawn into."""
    surface = surface_of(mesh)
    points, triangles = surface.points, surface.triangles
    if not inset or len(topology.open_edges(triangles)):
        return Outline(points, triangles, np.zeros(len(points)))
    inset = min(inset, MOST_INSET * float(np.ptp(points, axis=0).min()))
    return Outline(points - inset * _mitres(points, triangles), triangles, np.full(len(points), inset))


def _mitres(points: Floats, triangles: Ints) -> Floats:
    """Each point's least move that takes the faces round it out by one, as nearly as can be."""
    normals = unit(topology.area_vectors(points, topology.wound_outwards(points, triangles)))
    corners, normals = triangles.ravel(), normals.repeat(3, axis=0)
    squares = sums_by(corners, (normals[:, :, None] * normals[:, None]).reshape(-1, 9), len(points))
    sums = sums_by(corners, normals, len(points))
    moves = np.linalg.solve(squares.reshape(-1, 3, 3) + FLAT * np.eye(3), sums[:, :, None])[:, :, 0]
    return unit(moves) * lengths(moves).clip(0, LONGEST_MITRE)[:, None]


def _wires(points: Floats, edges: Ints, radius: float) -> Outline:
    return Outline(points, edges[:, [0, 1, 1]], np.full(len(points), max(float(radius), 0)))


def _rims(radius: float, length: float, gap: float) -> tuple[Floats, Ints]:
    """The points and edges of two polygons, which fall short of the circles by less than the gap."""
    count = int(np.clip(math.ceil(math.pi * math.sqrt(radius / gap)), *RIM_SEGMENTS))
    side, step = np.indices((2, count)).reshape(2, -1)
    angle = 2 * np.pi * step / count
    points = np.column_stack([radius * np.cos(angle), radius * np.sin(angle), (side - 0.5) * length])
    return points, np.column_stack([side * count + step, side * count + (step + 1) % count])
