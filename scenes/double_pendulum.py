"""Double pendulums on one axle start almost alike, and soon have nothing in common."""

import colorsys

import numpy as np
from scipy.spatial.transform import Rotation

import taichi_phys as tp

ARM, HEIGHT, PITCH = 0.2, 0.47, 0.024


def build(count: int = 9, angle: float = 2.3, nudge: float = 0.005) -> tp.Scene:
    """The first starts straight at `angle` from hanging, and each of the others `nudge` higher, rad."""
    scene = tp.Scene(camera=tp.Camera((0.45, -1.45, 0.66), look_at=(0, 0, 0.395)))
    scene.add(tp.Ground())
    back, along_y = PITCH * count / 2 + 0.03, (1, 0, 0, 1)
    stand = [
        (tp.Cylinder(0.11, 0.016), (0, back, 0.008)),
        (tp.Capsule(0.012, HEIGHT - 0.012), (0, back, HEIGHT / 2 + 0.006)),
        (tp.Capsule(0.004, 2 * back - 0.03), (0, 0.015, HEIGHT), along_y),
    ]
    # The arms are in layer 0, and must pass through the axle that they turn on.
    scene.add(tp.RigidBody(tp.Compound(stand), static=True, color="#4a525e", ignores=0))
    bob = tp.Cylinder(0.022, 0.009), (0, 0, -ARM), along_y
    arm = tp.Compound([(tp.Box((0.014, 0.005, ARM + 0.014)), (0, 0, -ARM / 2)), bob])
    for index in range(count):
        turn = Rotation.from_euler("y", angle + nudge * index)
        color = colorsys.hsv_to_rgb(0.75 * index / count, 0.7, 0.88)
        pivot, above = np.array([0, PITCH * (index - count / 2), HEIGHT]), None
        for _ in range(2):
            body = scene.add(tp.RigidBody(arm, position=pivot, orientation=turn.as_quat(), color=color))
            scene.add(tp.HingeJoint(body, above, pivot, (0, 1, 0)))
            pivot, above = pivot + turn.apply((0, PITCH / 2, -ARM)), body
    return scene
