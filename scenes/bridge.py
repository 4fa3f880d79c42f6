"""A heavy ball rolls over a bridge of hinged planks, and through the crates that fall on it."""

import itertools

import numpy as np
from scipy.spatial.transform import Rotation

import taichi_phys as tp

SPAN, WIDTH, HEIGHT, SAG = 5.0, 1.2, 1.6, 0.4
WOODS = "#b07d4a", "#96653a"


def build(planks: int = 20, crates: int = 8, mass: float = 200.0, break_force: float = 100_000.0) -> tp.Scene:
    """`mass` is the ball's, kg. A hinge gives way beyond `break_force`, N: try 15000."""
    if planks < 2:
        raise tp.SceneError(f"bridge: planks must be 2 or more, not {planks}.")
    scene = tp.Scene(camera=tp.Camera((1.5, -6.5, 3.5), look_at=(0, 0, 1.2)))
    scene.add(tp.Ground())
    pier = tp.Box((1.2, WIDTH + 0.5, HEIGHT))
    for side in -1, 1:
        centre = side * (SPAN / 2 + 0.6), 0, HEIGHT / 2
        scene.add(tp.RigidBody(pier, position=centre, static=True, color="#cfc6b8"))

    along = np.linspace(-1, 1, planks + 1)
    hinges = np.column_stack([along * SPAN / 2, 0 * along, HEIGHT - 0.03 - SAG * (1 - along**2)])
    deck = []
    for index, (start, end) in enumerate(itertools.pairwise(hinges)):
        run, _, rise = end - start
        plank = tp.RigidBody(
            tp.Box((0.9 * np.hypot(run, rise), WIDTH, 0.05)),
            position=(start + end) / 2,
            orientation=Rotation.from_euler("y", -np.arctan2(rise, run)).as_quat(),
            density=600,
            color=WOODS[index % 2],
            name=f"plank {index + 1}",
        )
        deck.append(scene.add(plank))
    for a, b, anchor in zip([*deck, deck[-1]], [None, *deck[:-1], None], hinges, strict=True):
        scene.add(tp.HingeJoint(a, b, anchor, (0, 1, 0), damping=10, break_force=break_force))

    start = -SPAN / 2 - 0.7, 0, HEIGHT + 0.4
    ball = tp.RigidBody(
        tp.Sphere(0.4), position=start, velocity=(4, 0, 0), mass=mass, color="#39424e", name="ball"
    )
    scene.add(ball)
    crate, rng = tp.Box((0.3, 0.3, 0.3)), np.random.default_rng(0)
    for index in range(crates):
        position = 0.65 * (index // 2 % 4 - 0.5), 0.55 * (index % 2 - 0.5), HEIGHT + 0.2 + 0.15 * index
        turn = Rotation.from_rotvec(rng.normal(0, 0.25, 3)).as_quat()
        scene.add(tp.RigidBody(crate, position=position, orientation=turn, mass=5))
    return scene
