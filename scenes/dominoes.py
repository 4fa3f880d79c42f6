"""Dominoes of the usual size topple along a spiral, from the outside in."""

import colorsys

import numpy as np
from scipy.spatial.transform import Rotation

import taichi_phys as tp

THICKNESS, WIDTH, HEIGHT = 0.0075, 0.024, 0.048
INNERMOST, LANE = 0.06, 0.055
"""The spiral's least radius, and what it gains in a turn, m."""


def build(count: int = 90, spacing: float = 0.026, friction: float = 0.25) -> tp.Scene:
    """`spacing` is from centre to centre, m. `friction` is between dominoes."""
    if not spacing > THICKNESS:
        raise tp.SceneError(f"dominoes: spacing must exceed their thickness, {THICKNESS} m, not {spacing}.")
    # The band that they stand in has the area of a ring, which gives each its radius.
    radii = np.sqrt(INNERMOST**2 + LANE / np.pi * spacing * np.arange(count))[::-1]
    reach = radii.max(initial=INNERMOST) + HEIGHT
    scene = tp.Scene(camera=tp.Camera(reach * np.array([0.4, -1.85, 1.45]), look_at=(0, -0.15 * reach, 0)))
    scene.add(tp.Ground(friction=1))
    domino = tp.Box((THICKNESS, WIDTH, HEIGHT))
    for index, radius in enumerate(radii):
        angle = 2 * np.pi * (radii[0] - radius) / LANE - 0.75 * np.pi
        heading = Rotation.from_euler("z", angle + np.pi / 2 + LANE / (2 * np.pi * radius))
        spin = heading.apply((0, 0 if index else 10, 0))
        body = tp.RigidBody(
            domino,
            position=(radius * np.cos(angle), radius * np.sin(angle), HEIGHT / 2),
            orientation=heading.as_quat(),
            velocity=np.cross(spin, (0, 0, HEIGHT / 2)),
            angular_velocity=spin,
            friction=friction,
            color=colorsys.hsv_to_rgb(0.8 * index / count, 0.7, 0.88),
        )
        scene.add(body)
    return scene
