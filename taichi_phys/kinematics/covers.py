"""Balls that cover a skeleton's links. Obstacles are kept clear of these."""

import numpy as np

from taichi_phys.arrays import Floats, lengths
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.geometry.poses import carried, pose_of
from taichi_phys.scene.shapes import Box, Capsule, Cylinder, Shape, Sphere, mesh_of, parts_of
from taichi_phys.scene.skeleton import Skeleton

FINEST = 0.02
"""Of the skeleton's reach: the least spacing of balls."""

MOST_ACROSS = 4
"""Balls across a flat part."""


def cover_of(skeleton: Skeleton, row: int, reach: float) -> Floats:
    """Rows of (centre, radius) in a link's frame. One with no shape is a bone to each of its children."""
    shape, tree, finest = skeleton.links[row].shape, skeleton._tree, FINEST * reach
    if shape is None:
        ends = tree.origins[tree.parents == row, :3, 3]
        return np.vstack([np.zeros((1, 4)), *(_rod(0 * end, end, 0, finest) for end in ends if end.any())])
    covers = []
    for part in parts_of(shape):
        covers.append(balls := _cover(part.shape, finest))
        balls[:, :3] = carried(pose_of(part.position, part.orientation), balls[:, :3])
    return np.vstack(covers)


def _cover(shape: Shape | Mesh, finest: float) -> Floats:
    match shape:
        case Sphere(radius):
            return np.array([[0.0, 0, 0, radius]])
        case Capsule(radius, length):
            return _rod(np.array([0, 0, -length / 2]), np.array([0, 0, length / 2]), radius, finest)
        case Cylinder(radius, length) if length >= radius:
            count = int(np.ceil(length / max(radius / 2, finest)))
            heights = length * ((np.arange(count) + 0.5) / count - 0.5)
            return np.outer(heights, (0, 0, 1, 0)) + np.array([0, 0, 0, np.hypot(radius, length / count / 2)])
        case Cylinder(radius, length):
            return _lattice(np.array([2 * radius, 2 * radius, length]), finest)
        case Box(size):
            return _lattice(np.asarray(size, float), finest)
    mesh = mesh_of(shape)
    assert mesh is not None
    return _round_points(mesh.vertices[np.unique(mesh.faces)], finest)


def _rod(start: Floats, end: Floats, radius: float, finest: float) -> Floats:
    """A capsule."""
    length = float(lengths(end - start))
    gaps = int(np.ceil(length / max(radius / 2, finest)))
    swollen = np.hypot(radius, length / max(gaps, 1) / 2)
    return np.column_stack([np.linspace(start, end, gaps + 1), np.full(gaps + 1, swollen)])


def _lattice(size: Floats, finest: float) -> Floats:
    """A box."""
    thinnest, middle, _ = np.sort(size)
    counts = np.ceil(size / max(thinnest / 2, middle / MOST_ACROSS, finest)).astype(int)
    centres = (np.indices(tuple(counts)).reshape(3, -1).T + 0.5) * size / counts - size / 2
    return np.column_stack([centres, np.full(len(centres), lengths(size / counts) / 2)])


def _round_points(points: Floats, finest: float) -> Floats:
    """The box on their principal axes, or the capsule along its length if that is the slimmer."""
    axes = np.linalg.eigh(np.cov(points.T))[1]
    low, high = (own := points @ axes).min(axis=0), own.max(axis=0)
    own, size = own - (low + high) / 2, high - low
    radius = lengths(own[:, :2]).max()
    balls = _lattice(size, finest)
    if np.pi * radius**2 < 1.5 * size[0] * size[1]:
        slack = np.sqrt((radius**2 - lengths(own[:, :2]) ** 2).clip(0))
        ends = np.outer([(own[:, 2] + slack).min(), (own[:, 2] - slack).max()], (0, 0, 1))
        balls = _rod(ends[0], ends[1], radius, finest)
    balls[:, :3] = (balls[:, :3] + (low + high) / 2) @ axes.T
    return balls
