"""A jet of water falls on a dish, and spills over its rim into a pool."""

from collections.abc import Sequence

import numpy as np

import taichi_phys as tp

STONE = "#cfc6b8"
POOL, DISH, DISH_HEIGHT, JET = 0.5, 0.24, 0.3, 0.022


def build(spacing: float = 0.011, speed: float = 2.6) -> tp.Scene:
    """`speed` is the jet's, m/s."""
    scene = tp.Scene(camera=tp.Camera((0.5, -1.5, 0.95), look_at=(0, 0, 0.25)))
    scene.add(tp.Ground())
    pool = [(0, 0.01), (POOL, 0.01), (POOL, 0.08), (POOL + 0.04, 0.08), (POOL + 0.04, 0)]
    dish = [
        (0, -0.02),
        (DISH / 2, -0.015),
        (DISH, 0),
        (DISH, -0.012),
        (0.04, -0.07),
        (0.03, -0.2),
        (0.07, -0.3),
    ]
    scene.add(tp.RigidBody(turned(pool), static=True, color=STONE))
    scene.add(tp.RigidBody(turned(dish), position=(0, 0, DISH_HEIGHT), static=True, color=STONE))
    water = scene.add(tp.Fluid([], spacing, friction=0.01, cohesion=0.07, name="water"))
    rate = np.pi * JET**2 * speed / spacing**3
    scene.add(tp.Emitter(water, (0, 0, DISH_HEIGHT + 0.02), (0, 0, speed), rate, spread=0.1, lifetime=8))
    return scene


def turned(profile: Sequence[tuple[float, float]], segments: int = 48) -> tp.Mesh:
    """A line of (radius, height), swept round Z."""
    sheet, (radii, heights) = tp.grid((1, 1), (len(profile), segments + 1)), np.transpose(profile)
    row, step = np.divmod(np.arange(len(sheet.vertices)), segments + 1)
    angles = 2 * np.pi * (step % segments) / segments
    points = np.column_stack([radii[row] * np.cos(angles), radii[row] * np.sin(angles), heights[row]])
    return tp.Mesh(points, sheet.faces)
