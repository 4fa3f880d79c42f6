"""A heavy ball and some boxes fall into a hammock that is slung between posts."""

import numpy as np
from scipy.spatial.transform import Rotation

import taichi_phys as tp

SPAN, WIDTH, HEIGHT, SAG, BELLY = 2.2, 1.0, 1.05, 0.14, 0.36
"""The sag is along the hammock and the belly across it, m."""
WOOD = "#96653a"
CANVAS = tp.Fabric(density=0.6, stretch=20_000, shear=300, bend=1e-3, thickness=0.008, damping=0.02)


def build(points: int = 29, mass: float = 20.0, boxes: int = 5) -> tp.Scene:
    """`points` are along the hammock. `mass` is the ball's, kg: the cloth has about 1."""
    scene = tp.Scene(camera=tp.Camera((0.75, -2.9, 2.6), look_at=(0, 0, 0.66)))
    scene.add(tp.Ground())
    sheet = tp.grid((2, 2), (points, points // 2 + 1))
    along, across, _ = sheet.vertices.T
    widths, dips = WIDTH * (1 - 0.4 * along**2), (1 - along**2) * (SAG + BELLY * (1 - across**2))
    slung = np.column_stack([along * SPAN / 2, across * widths / 2, HEIGHT - dips])
    ends = np.flatnonzero(np.isclose(abs(along), 1))
    scene.add(
        tp.Cloth(tp.Mesh(slung, sheet.faces), fabric=CANVAS, pins=ends, color="#d9584a", name="hammock")
    )

    rail, post = tp.Capsule(0.03, 0.72 * WIDTH), tp.Cylinder(0.04, HEIGHT + 0.1)
    posts = [(post, (0, side * 0.36 * WIDTH, (HEIGHT + 0.1) / 2)) for side in (-1, 1)]
    trestle = tp.Compound([(rail, (0, 0, HEIGHT), (1, 0, 0, 1)), *posts])
    for side in -1, 1:
        scene.add(tp.RigidBody(trestle, position=(side * (SPAN / 2 + 0.035), 0, 0), static=True, color=WOOD))

    scene.add(
        tp.RigidBody(tp.Sphere(0.17), position=(-0.25, 0, 0.95), mass=mass, color="#39424e", name="ball")
    )
    box, rng = tp.Box((0.16, 0.16, 0.16)), np.random.default_rng(0)
    for index in range(boxes):
        position = 0.75 - 0.27 * (index % 4), 0.08 * (-1) ** index, 1.2 + 0.1 * index
        turn = Rotation.from_rotvec(rng.normal(0, 0.4, 3)).as_quat()
        scene.add(tp.RigidBody(box, position=position, orientation=turn, mass=1))
    return scene
