"""Newton's cradle: as many balls fly off one end as strike the other."""

import numpy as np

import taichi_phys as tp

RADIUS, DROP, TOP, DEPTH = 0.015, 0.12, 0.17, 0.05
"""A ball's radius, how far it hangs below the rails, their height, and their distance from the middle, m."""


def build(balls: int = 5, lifted: int = 1, angle: float = 0.8, restitution: float = 0.995) -> tp.Scene:
    """The first `lifted` balls are let go from `angle`, rad."""
    half = RADIUS * (balls + 1)
    scene = tp.Scene(camera=tp.Camera((0.06, -0.27 - 1.2 * half, 0.17), look_at=(0, 0, 0.082)))
    scene.add(tp.Ground())
    base = tp.Box((2 * half + 0.03, 2 * DEPTH + 0.03, 0.014))
    scene.add(tp.RigidBody(base, position=(0, 0, 0.007), static=True, color="#7a4b2a"))
    rail, post = tp.Capsule(0.003, 2 * half), tp.Capsule(0.003, TOP)
    hoop = tp.Compound([(rail, (0, 0, TOP), (0, 1, 0, 1)), *((post, (x, 0, TOP / 2)) for x in (-half, half))])
    for y in -DEPTH, DEPTH:
        scene.add(tp.RigidBody(hoop, position=(0, y, 0), static=True, color="#4a525e"))
    for index in range(balls):
        x, swing = 2 * RADIUS * (index - (balls - 1) / 2), angle if index < lifted else 0
        up = np.array([np.sin(swing), 0, np.cos(swing)])
        centre = (x, 0, TOP) - DROP * up
        ball = tp.RigidBody(
            tp.Sphere(RADIUS),
            position=centre,
            density=8500,
            restitution=restitution,
            friction=0,
            color="#e0a838",
            name=f"ball {index + 1}",
        )
        scene.add(ball)
        for y in -DEPTH, DEPTH:
            scene.add(tp.DistanceJoint(ball, None, centre + RADIUS * up, (x, y, TOP)))
    return scene
