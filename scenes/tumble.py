"""Balls, boxes, barrels, rocks, dumbbells and jacks tumble down a valley."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

import taichi_phys as tp

LENGTH, WIDTH, CELL = 13.0, 11.0, 0.15


def build(bodies: int = 96, bumps: float = 0.09, friction: float = 0.35, seed: int = 0) -> tp.Scene:
    """`bumps` is their height, m."""
    scene = tp.Scene(camera=tp.Camera((5.6, -7.0, 4.4), look_at=(-0.3, 0, 1.5)))
    scene.add(tp.Ground())
    x, y = np.meshgrid(
        *(np.linspace(-s / 2, s / 2, round(s / CELL) + 1) for s in (LENGTH, WIDTH)), indexing="ij"
    )
    terrain = tp.Heightfield(height_at(x, y, bumps), (LENGTH, WIDTH))
    scene.add(tp.RigidBody(terrain, static=True, friction=friction, rolling_resistance=0.05, name="terrain"))
    rng = np.random.default_rng(seed)
    for index in range(bodies):
        layer, row, column = np.unravel_index(index, (bodies, 6, 8))
        x, y = np.array([-3.7 + 0.5 * row, 0.55 * (column - 3.5)])
        body = tp.RigidBody(
            shapes(rng)[index % 7],
            position=(x, y, height_at(x, y, 0) + 2 * bumps + 0.25 + 0.5 * layer),
            orientation=Rotation.from_quat(rng.normal(size=4)).as_quat(),
            velocity=(1.5, 0, 0),
            friction=friction,
        )
        scene.add(body)
    return scene


def height_at(x: NDArray[np.float64], y: NDArray[np.float64], bumps: float) -> NDArray[np.float64]:
    """A hillside that levels out and rises again, with a ridge on each side."""
    valley = 1.5 * (1 - np.cos(0.45 * (x - 2))) + 0.35 * (1 - np.cos(0.9 * y))
    knolls = np.sin(3.1 * x + np.sin(2 * y)) * np.cos(2.7 * y + 0.6 * x)
    return np.asarray(0.05 + valley + bumps * (1 + knolls))


def shapes(rng: np.random.Generator) -> list[Any]:
    corners = rng.normal(size=(16, 3))
    rock = tp.ConvexHull(corners / np.linalg.norm(corners, axis=1, keepdims=True) * (0.2, 0.17, 0.15))
    weight, spoke = tp.Sphere(0.085), tp.Capsule(0.04, 0.3)
    dumbbell = tp.Compound([tp.Cylinder(0.03, 0.2), (weight, (0, 0, 0.12)), (weight, (0, 0, -0.12))])
    jack = tp.Compound([spoke, (spoke, (0, 0, 0), (1, 0, 0, 1)), (spoke, (0, 0, 0), (0, 1, 0, 1))])
    simple = tp.Sphere(0.14), tp.Box((0.26, 0.22, 0.18)), tp.Cylinder(0.12, 0.26), tp.Capsule(0.09, 0.2)
    return [*simple, rock, dumbbell, jack]
