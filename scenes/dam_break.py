"""A column of water falls, and breaks on a pillar. The tank's walls are not drawn."""

import numpy as np

import taichi_phys as tp

TANK, COLUMN, WALL = np.array([1.6, 0.6, 1.4]), np.array([0.4, 0.6, 0.6]), 0.1


def build(spacing: float = 0.017, viscosity: float = 0.001, vorticity: float = 0.5) -> tp.Scene:
    """`viscosity` is in Pa·s: try 100."""
    scene = tp.Scene(camera=tp.Camera((0.75, -1.95, 1.15), look_at=(0.05, 0, 0.2)))
    scene.add(tp.Ground())
    for axis, side in (0, -1), (0, 1), (1, -1), (1, 1), (2, 1):
        size, centre = TANK + 2 * WALL, np.array([0, 0, TANK[2] / 2])
        size[axis] = WALL
        centre[axis] += side * (TANK[axis] + WALL) / 2
        scene.add(tp.RigidBody(tp.Box(size), position=centre, static=True, friction=0, visible=False))
    scene.add(tp.RigidBody(tp.Cylinder(0.07, 0.5), position=(0.25, 0, 0.25), static=True, color="#d9734e"))
    sites = tp.fill(tp.Box(COLUMN), spacing, ((COLUMN[0] - TANK[0]) / 2, 0, COLUMN[2] / 2))
    scene.add(tp.Fluid(sites, spacing, viscosity=viscosity, vorticity=vorticity, friction=0.01, name="water"))
    return scene
