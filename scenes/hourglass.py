"""Sand runs through an hourglass, whose near half is not drawn."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

import taichi_phys as tp

HALF, BULB, NECK, BASE = 0.2, 0.1, 0.02, 0.02
WOOD = "#7a4b2a"


def build(radius: float = 0.003, friction: float = 0.45) -> tp.Scene:
    """`radius` is a grain's mean, m."""
    middle = BASE + HALF
    scene = tp.Scene(camera=tp.Camera((0.0, -0.85, 0.38), look_at=(0, 0, middle - 0.005)))
    scene.add(tp.Ground())
    for height in BASE / 2, middle + HALF + BASE / 2:
        scene.add(tp.RigidBody(tp.Cylinder(0.13, BASE), position=(0, 0, height), static=True, color=WOOD))
    for x, y in (-0.118, 0), (0.118, 0), (0, 0.118):
        scene.add(
            tp.RigidBody(tp.Cylinder(0.006, 2 * HALF), position=(x, y, middle), static=True, color=WOOD)
        )
    for side in 1, -1:
        glass = half_of_glass(side)
        scene.add(
            tp.RigidBody(
                glass, position=(0, 0, middle), static=True, friction=0.1, color="#dcecf0", visible=side > 0
            )
        )
    sites = tp.fill(tp.Cylinder(BULB, 0.14), 2.25 * radius, (0, 0, 0.1), jitter=0.35 * radius)
    sites = sites[np.hypot(sites[:, 0], sites[:, 1]) < width_at(sites[:, 2]) - 2 * radius]
    radii = np.random.default_rng(0).uniform(0.8, 1.2, len(sites)) * radius
    scene.add(tp.Grains(sites + (0, 0, middle), radii, friction=friction, name="sand"))
    return scene


def width_at(heights: ArrayLike) -> NDArray[np.float64]:
    return NECK + (BULB - NECK) * np.sin(np.pi / 2 * np.minimum(np.abs(heights) / (0.7 * HALF), 1)) ** 1.5


def half_of_glass(side: int) -> tp.Mesh:
    sheet = tp.grid((np.pi, 2 * HALF), (21, 41))
    angles, heights, _ = sheet.vertices.T
    widths = width_at(heights)
    return tp.Mesh(
        np.column_stack([widths * np.sin(angles), side * widths * np.cos(angles), heights]), sheet.faces
    )
