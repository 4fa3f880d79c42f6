"""A pyramid of boxes stands, until a heavy ball goes through it."""

import numpy as np

import taichi_phys as tp

SIDE, PITCH, FLIGHT = 0.2, 0.22, 0.8
FOOT, TOP = np.array([0.78, 0.27, 0.2]), np.array([0.99, 0.82, 0.36])


def build(rows: int = 16, speed: float = 9.0, mass: float = 150.0) -> tp.Scene:
    """`speed` is the ball's, m/s: with 0 there is none. `mass` is in kg, and a box has 4."""
    height = SIDE * max(rows, 4)
    scene = tp.Scene(
        camera=tp.Camera(height * np.array([1.25, -2.0, 0.8]), look_at=(-0.1 * height, 0, 0.36 * height))
    )
    scene.add(tp.Ground(rolling_resistance=0.1))
    box, rng = tp.Box((SIDE, SIDE, SIDE)), np.random.default_rng(0)
    for row in range(rows):
        for x in PITCH * (np.arange(rows - row) - (rows - row - 1) / 2):
            color = (FOOT + (TOP - FOOT) * row / rows) * rng.uniform(0.84, 1)
            scene.add(tp.RigidBody(box, position=(x, 0, SIDE * (row + 0.5)), mass=4, color=color))
    if speed:
        # It is lobbed from behind, so that the boxes fly towards the camera.
        velocity = np.array([0, -speed, 9.81 * FLIGHT / 2])
        start = 0, speed * FLIGHT, 0.3 * height
        ball = tp.Sphere(0.12 * height)
        scene.add(
            tp.RigidBody(ball, position=start, velocity=velocity, mass=mass, color="#39424e", name="ball")
        )
    return scene
