"""Ragdolls are pushed down a flight of stairs."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

import taichi_phys as tp

RISE, TREAD, LANE = 0.19, 0.27, 1.1
SKIN, TROUSERS, SHIRTS = "#e8bd94", "#39496b", ("#d9553f", "#edb33f", "#2a9aa8")


def build(dolls: int = 3, steps: int = 10, push: float = 1.5, damping: float = 0.5) -> tp.Scene:
    """`push` is a speed at the chest, m/s. `damping` is the joints', N·m·s/rad."""
    run, top = steps * TREAD, steps * RISE
    target = np.array([0.5 * run + 0.3, 0, 0.5 * top + 0.45])
    scene = tp.Scene(camera=tp.Camera(target + (top + 2.2) * np.array([1.0, -1.55, 0.4]), look_at=target))
    scene.add(tp.Ground())
    for step in range(steps):
        length = 1 + TREAD * (steps - 1 - step)
        slab, centre = tp.Box((length, LANE * dolls + 0.6, RISE)), (length / 2 - 1, 0, RISE * (step + 0.5))
        scene.add(tp.RigidBody(slab, position=centre, static=True, friction=0.25, color="#e0d6c6"))
    for index in range(dolls):
        feet = np.array([-0.15, LANE * (index - (dolls - 1) / 2), top])
        facing = Rotation.from_euler("z", 0.3 + 2.3 * index)
        add_doll(scene, feet, facing, SHIRTS[index % len(SHIRTS)], push, damping)
    return scene


def add_doll(
    scene: tp.Scene, feet: ArrayLike, facing: Rotation, shirt: str, push: float, damping: float
) -> None:
    """Points are in the doll's axes: X ahead, Y to its left, and Z up from its soles."""

    def placed(point: ArrayLike) -> ArrayLike:
        return np.asarray(facing.apply(point) + feet)

    def limb(start: ArrayLike, end: ArrayLike, radius: float, color: str) -> tp.RigidBody:
        span, middle = np.subtract(end, start), np.add(start, end) / 2
        turn, _ = Rotation.align_vectors(facing.apply(span), (0, 0, 1))
        body = tp.RigidBody(
            tp.Capsule(radius, float(np.linalg.norm(span))),
            position=placed(middle),
            orientation=turn.as_quat(),
            velocity=(push * middle[2] / 1.3, 0, 0),
            angular_velocity=(0, push / 1.3, 0),
            color=color,
        )
        return scene.add(body)

    def ball(a: tp.RigidBody, b: tp.RigidBody, anchor: ArrayLike, swing: float, twist: float) -> None:
        scene.add(
            tp.BallJoint(
                a, b, placed(anchor), swing_limit=swing, twist_limits=(-twist, twist), damping=damping
            )
        )

    def hinge(a: tp.RigidBody, b: tp.RigidBody, anchor: ArrayLike, limits: ArrayLike) -> None:
        scene.add(
            tp.HingeJoint(a, b, placed(anchor), facing.apply((0, 1, 0)), limits=limits, damping=damping)
        )

    pelvis = limb((0, -0.06, 0.96), (0, 0.06, 0.96), 0.11, TROUSERS)
    belly = limb((0, -0.05, 1.13), (0, 0.05, 1.13), 0.11, shirt)
    chest = limb((0, -0.07, 1.32), (0, 0.07, 1.32), 0.125, shirt)
    head = limb((0, 0, 1.56), (0, 0, 1.61), 0.1, SKIN)
    ball(belly, pelvis, (0, 0, 1.04), 0.5, 0.3)
    ball(chest, belly, (0, 0, 1.22), 0.5, 0.3)
    ball(head, chest, (0, 0, 1.46), 0.7, 0.9)
    for side in -1, 1:
        shoulder, elbow, hand = np.array([(0, 0.22, 1.38), (0, 0.33, 1.11), (0, 0.36, 0.83)]) * (1, side, 1)
        hip, knee, ankle = np.array([(0, 0.095, 0.88), (0, 0.11, 0.49), (0, 0.12, 0.06)]) * (1, side, 1)
        arm, forearm = limb(shoulder, elbow, 0.052, shirt), limb(elbow, hand, 0.043, SKIN)
        thigh, shin = limb(hip, knee, 0.075, TROUSERS), limb(knee, ankle, 0.058, TROUSERS)
        ball(arm, chest, shoulder, 2.2, 0.8)
        hinge(forearm, arm, elbow, (-2.4, 0))
        ball(thigh, pelvis, hip, 1.2, 0.4)
        hinge(shin, thigh, knee, (0, 2.3))
