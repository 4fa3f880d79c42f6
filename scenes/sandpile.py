"""Dry sand and wet sand, poured side by side."""

import numpy as np

import taichi_phys as tp


def build(radius: float = 0.004, friction: float = 0.55, cohesion: float = 500.0) -> tp.Scene:
    """`radius` is a grain's mean, m, and `cohesion` the wet sand's, Pa."""
    scene = tp.Scene(camera=tp.Camera((0.1, -0.85, 0.36), look_at=(0, 0, 0.08)))
    scene.add(tp.Ground(friction=2))
    radii, rate = radius * np.linspace(0.75, 1.25, 11), 1.2e-4 / radius**3
    for x, wetness, color in (-0.13, 0.0, None), (0.2, cohesion, "#9c7a4b"):
        sand = scene.add(tp.Grains([], radii, friction=friction, cohesion=wetness, color=color))
        scene.add(
            tp.Emitter(sand, (x, 0, 0.3), (0, 0, -0.8), rate / (2 if wetness else 1), stop=6, spread=0.05)
        )
    return scene
