"""Two discs of stars pass each other, and draw out tails."""

import numpy as np
from scipy.spatial.transform import Rotation

import taichi_phys as tp

CORE, DISC, SOFTENING = 6.0, 2.0, 0.08
"""The masses of a galaxy's core and stars, and a length, in units in which G is one."""


def build(stars: int = 20_000, seed: int = 0) -> tp.Scene:
    camera = tp.Camera((0.5, -6.5, 8.5), look_at=(0, -0.1, 0))
    scene = tp.Scene(gravity=(0, 0, 0), solver=tp.Solver(substeps=2), camera=camera)
    scene.add(tp.MutualGravity(1.0, softening=SOFTENING))
    rng, count = np.random.default_rng(seed), max(stars // 2, 1)
    for side, tilt, color in (1, 10, "#ffd9a0"), (-1, 50, "#a8c8ff"):
        radii, angles = np.sort(0.15 + rng.gamma(2, 0.24, count)), rng.uniform(0, 2 * np.pi, count)
        outwards = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(count)])
        within = CORE + DISC * np.arange(count) / count
        speeds = radii * np.sqrt(within / np.hypot(radii, SOFTENING) ** 3)
        positions = radii[:, None] * outwards + rng.normal(0, 0.015, (count, 3))
        velocities = speeds[:, None] * np.cross((0, 0, 1), outwards) + rng.normal(0, 0.08, (count, 3))
        turn = Rotation.from_euler("x", tilt, degrees=True)
        galaxy = tp.Particles(
            turn.apply(np.vstack([(0, 0, 0), positions])) + side * np.array([2.2, -0.9, 0]),
            velocities=turn.apply(np.vstack([(0, 0, 0), velocities])) + side * np.array([-0.55, 0.85, 0]),
            mass=np.r_[CORE, np.full(count, DISC / count)],
            radius=np.r_[0.05, rng.uniform(0.003, 0.007, count)],
            integrator="verlet",
            color=color,
        )
        scene.add(galaxy)
    return scene
