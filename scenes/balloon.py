"""Three inflated balls drop on each other, squash and bounce."""

import numpy as np
from scipy.spatial import ConvexHull

import taichi_phys as tp

STARTS = (0, 0, 0.45), (0.05, 0.02, 1.1), (-0.06, 0.05, 1.9)


def build(points: int = 1000, pressure: float = 80.0, tear_strain: float | None = None) -> tp.Scene:
    """`pressure` is in Pa. With a `tear_strain` of about 0.2, they burst."""
    scene = tp.Scene(camera=tp.Camera((1.2, -2.9, 1.1), look_at=(0, 0, 0.55)))
    scene.add(tp.Ground())
    scene.add(tp.Wind((0, 0, 0), drag=0.3, lift=0))
    skin = tp.Fabric(density=0.4, stretch=120, shear=60, bend=1e-5, tear_strain=tear_strain)
    for index, start in enumerate(STARTS):
        scene.add(
            tp.Cloth(
                ball(0.22, points), fabric=skin, pressure=pressure, position=start, name=f"ball {index + 1}"
            )
        )
    return scene


def ball(radius: float, points: int) -> tp.Mesh:
    """Points on a spiral that turns by the golden angle are evenly spread."""
    if not (points >= 4 and points == int(points)):
        raise tp.SceneError(f"balloon: points must be a whole number of 4 or more, not {points}.")
    height, angle = 1 - (2 * np.arange(points) + 1) / points, np.pi * (3 - 5**0.5) * np.arange(points)
    ring = np.sqrt(1 - height**2)
    vertices = radius * np.column_stack([ring * np.cos(angle), ring * np.sin(angle), height])
    return tp.Mesh(vertices, ConvexHull(vertices).simplices)
