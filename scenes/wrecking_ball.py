"""A ball on a rope swings through a brick wall."""

import itertools

import numpy as np

import taichi_phys as tp

BRICK, COLUMNS, JOINT = np.array([0.2, 0.4, 0.2]), 6, 0.004
CLAY, PAINT = np.array([0.84, 0.43, 0.3]), "#e6a532"
PIVOT, LENGTH, RADIUS, POINTS = np.array([0.4, 0, 3.9]), 2.6, 0.38, 20


def build(rows: int = 10, mass: float = 600.0, angle: float = 1.1) -> tp.Scene:
    """`mass` is the ball's, kg, and a brick has 25. The ball is let go from `angle`, rad."""
    scene = tp.Scene(camera=tp.Camera((-4.7, -6.7, 3.0), look_at=(0.1, 0, 1.75)))
    scene.add(tp.Ground())
    _add_wall(scene, rows)
    reach, top = 1.9, PIVOT[2] + 0.07
    mast, jib = tp.Box((0.2, 0.2, top)), tp.Box((0.16, reach + 0.5, 0.16))
    crane = tp.Compound([(mast, (0, reach, top / 2)), (jib, (0, reach / 2, top + 0.04))])
    scene.add(tp.RigidBody(crane, position=(PIVOT[0], 0, 0), static=True, color=PAINT))

    down = np.array([np.sin(angle), 0, -np.cos(angle)])
    line = np.linspace(PIVOT, PIVOT + LENGTH * down, POINTS)
    rope = scene.add(tp.Rope(line, radius=0.03, density=4000, pins=[0], name="rope"))
    centre = line[-1] + RADIUS * down
    ball = scene.add(
        tp.RigidBody(tp.Sphere(RADIUS), position=centre, mass=mass, color="#39424e", name="ball")
    )
    scene.add(tp.Attachment(rope, [POINTS - 1], ball))
    return scene


def _add_wall(scene: tp.Scene, rows: int) -> None:
    """In running bond, with half bricks at the ends of every other row."""
    rng, half = np.random.default_rng(0), COLUMNS / 2
    for row in range(rows):
        edges = np.unique((np.arange(-half, half + 2) - row % 2 / 2).clip(-half, half)) * BRICK[1]
        for start, end in itertools.pairwise(edges):
            brick = tp.Box((BRICK[0], end - start - JOINT, BRICK[2]))
            centre, color = (-0.1, (start + end) / 2, BRICK[2] * (row + 0.5)), CLAY * rng.uniform(0.78, 1.1)
            scene.add(tp.RigidBody(brick, position=centre, density=1600, friction=0.7, color=color))
