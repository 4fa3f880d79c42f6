"""Boxes of three densities fall into water. The tank's glass is not drawn."""

import itertools

import numpy as np

import taichi_phys as tp

TANK, DEPTH, WALL = np.array([1.0, 0.3, 0.45]), 0.25, 0.03
BOX, COLORS = np.array([0.2, 0.2, 0.12]), ("#f0c75e", "#d9734e", "#4a525e")


def build(
    spacing: float = 0.025, light: float = 250.0, middling: float = 500.0, heavy: float = 2000.0
) -> tp.Scene:
    """The boxes' densities are in kg/m³, and water has 1,000."""
    scene = tp.Scene(camera=tp.Camera((0.2, -1.3, 0.56), look_at=(0.02, 0, 0.21)))
    scene.add(tp.Ground())
    for axis, side in (0, -1), (0, 1), (1, -1), (1, 1):
        size, centre = TANK + (2 * WALL, 2 * WALL, 0), np.array([0, 0, TANK[2] / 2])
        size[axis] = WALL
        centre[axis] += side * (TANK[axis] + WALL) / 2
        scene.add(tp.RigidBody(tp.Box(size), position=centre, static=True, friction=0, visible=False))
    scene.add(tp.RigidBody(_frame(), position=(0, 0, TANK[2] / 2), static=True, color="#8d97a5"))
    sites = tp.fill(tp.Box((*TANK[:2], DEPTH)), spacing, (0, 0, DEPTH / 2))
    scene.add(tp.Fluid(sites, spacing, friction=0.01, name="water"))
    densities = {"light": light, "middling": middling, "heavy": heavy}
    for x, (name, density), color in zip((-0.31, 0, 0.31), densities.items(), COLORS, strict=True):
        # Against the glass, so that one sees how deep it lies.
        position = x, (BOX[1] - TANK[1]) / 2 + 0.002, DEPTH + 0.12
        scene.add(tp.RigidBody(tp.Box(BOX), position=position, density=density, color=color, name=name))
    return scene


def _frame() -> tp.Compound:
    """A bar outside each edge of the tank."""
    bar, bars = 0.012, []
    for axis, signs in itertools.product(range(3), itertools.product((-1, 1), repeat=2)):
        size = np.where(np.arange(3) == axis, TANK + 2 * bar, bar)
        bars.append((tp.Box(size), np.insert(signs, axis, 0) * (TANK + (bar, bar, 0)) / 2))
    return tp.Compound(bars)
