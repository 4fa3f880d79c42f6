"""A caped figure walks round a hill, plants its feet on the uneven ground, and watches a ball."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import taichi_phys as tp

LAND, CELL, RING = 14.0, 0.1, 2.0
HIPS, THIGH, SHIN, ANKLE = 0.87, 0.42, 0.4, 0.08
SUIT, DARK, SKIN = "#3d6fb4", "#2b3240", "#f0e2cf"
SIDES = {"left": 1, "right": -1}


def build(speed: float = 0.8, period: float = 1.1, bumps: float = 0.07) -> tp.Scene:
    """`speed` is in m/s, `period` is the seconds that two steps take, and `bumps` is their height, m."""
    scene = tp.Scene(camera=tp.Camera((1.9, -6.0, 2.7), look_at=(0.3, -1.7, 1.0)))
    x, y = np.meshgrid(*[np.linspace(-LAND / 2, LAND / 2, round(LAND / CELL) + 1)] * 2, indexing="ij")
    scene.add(tp.Ground())
    scene.add(tp.RigidBody(tp.Heightfield(height_at(x, y, bumps), (LAND, LAND)), static=True, name="land"))

    def bearing(time: float) -> float:
        """Round the hill. It sets off from rest."""
        return float(speed * (time - 0.4 * np.tanh(time / 0.4)) / RING - 2.3)

    def stroll(time: float) -> tuple[ArrayLike, ArrayLike]:
        x, y, half_turn = *on_ring(RING, bearing(time)), bearing(time) / 2 + np.pi / 4
        return (x, y, height_at(x, y, 0) + bumps), (0, 0, np.sin(half_turn), np.cos(half_turn))

    def hop(time: float) -> tuple[ArrayLike, ArrayLike]:
        x, y = on_ring(RING + 0.35 + 0.8 * np.sin(1.5 * time), bearing(time) + 0.6)
        share = (time + 0.5) % 1
        return (x, y, height_at(x, y, bumps) + 0.11 + 5.0 * share * (1 - share)), (0, 0, 0, 1)

    def swing_arms(time: float) -> dict[str, float]:
        swing = 0.45 * np.tanh(2 * time) * np.sin(2 * np.pi * time / period)
        return {f"{side} arm.y": -sign * swing for side, sign in SIDES.items()}

    stance = {"hip.y": -0.25, "knee": 0.5, "foot.y": -0.25, "elbow": -0.5}
    q = {f"{side} {joint}": angle for side in SIDES for joint, angle in stance.items()}
    walker = scene.add(tp.Robot(figure(), q=q, motion=stroll, target=swing_arms, color=SUIT, name="walker"))
    for side, phase in ("left", 0.0), ("right", 0.5):
        scene.add(
            tp.Plant(walker, f"{side} foot", offset=(0, 0, -ANKLE), period=period, phase=phase, lift=0.09)
        )
    ball = scene.add(tp.RigidBody(tp.Sphere(0.11), motion=hop, color="#f2b632", name="ball"))
    scene.add(tp.LookAt(walker, "head", ball, offset=(0, 0, 0.13), weight=1e-3))
    _add_cape(scene, walker)
    return scene


def height_at(x: Any, y: Any, bumps: float) -> Any:
    hills = 0.5 * np.exp(-(x**2 + y**2) / 5) + 0.12 * (1 + np.sin(1.3 * x + 0.5) * np.cos(0.9 * y))
    knolls = 1 + np.sin(3.3 * x + np.sin(2 * y)) * np.cos(2.9 * y + 0.6 * x)
    shore = np.clip((LAND / 2 - np.hypot(x, y)) / 2, 0, 1)
    return (hills + bumps * knolls) * shore**2 * (3 - 2 * shore) - 0.002


def on_ring(radius: float, bearing: float) -> NDArray[np.float64]:
    return radius * np.array([np.cos(bearing), np.sin(bearing)])


def figure() -> tp.Skeleton:
    """It faces +X. Its root is on the ground, and its pelvis slides up and down to let the feet reach."""
    across = 1, 0, 0, 1
    hips = placed(tp.Capsule(0.105, 0.1), 0, 0.03, across)
    chest = tp.Compound(
        [placed(tp.Capsule(0.115, 0.16), 0, 0.16), placed(tp.Capsule(0.095, 0.2), 0, 0.31, across)]
    )
    skull = tp.Compound([placed(tp.Sphere(0.115), 0, 0.13), tp.Capsule(0.04, 0.06)])
    face = [(skull, SKIN), (placed(tp.Capsule(0.045, 0.07), 0.078, 0.14, across), DARK)]
    boot = tp.Compound(
        [placed(tp.Box((0.24, 0.1, 0.05)), 0.045, 0.025 - ANKLE), placed(tp.Sphere(0.052), 0, -0.015)]
    )
    ball, hinge = partial(tp.Link, joint="ball"), partial(tp.Link, joint="revolute", axis=(0, 1, 0))
    links = [
        tp.Link("root"),
        tp.Link("pelvis", joint="prismatic", position=(0, 0, HIPS), shape=hips, color=DARK),
        tp.Link("chest", position=(0, 0, 0.08), shape=chest),
        ball("head", position=(0, 0, 0.42), limits=(-1.2, 1.2), max_speed=8, shape=skull, visuals=face),
    ]
    for side, y in SIDES.items():
        links += [
            ball(f"{side} hip", parent="pelvis", position=(0, 0.095 * y, 0), shape=bone(0.072, THIGH)),
            hinge(f"{side} knee", position=(0, 0, -THIGH), limits=(0.1, 2.4), shape=bone(0.055, 0.37)),
            ball(f"{side} foot", position=(0, 0, -SHIN), shape=boot, color=DARK),
            ball(f"{side} arm", parent="chest", position=(0, 0.22 * y, 0.32), shape=bone(0.048, 0.27)),
            hinge(f"{side} elbow", position=(0, 0, -0.27), shape=bone(0.04, 0.22)),
            tp.Link(f"{side} hand", position=(0, 0, -0.27), shape=tp.Sphere(0.05), color=SKIN),
        ]
    return tp.Skeleton(links)


def placed(shape: Any, x: float, z: float, orientation: ArrayLike = (0, 0, 0, 1)) -> tp.Compound:
    return tp.Compound([(shape, (x, 0, z), orientation)])


def bone(radius: float, length: float) -> tp.Compound:
    return placed(tp.Capsule(radius, length), 0, -length / 2)


def _add_cape(scene: tp.Scene, walker: tp.Robot) -> None:
    """A piece of a cone, whose collar runs round the back of the neck."""
    columns, rows = 21, 26
    sheet = tp.grid((1, 1), (columns, rows))
    around, down = sheet.vertices[:, 0] * 2.6, sheet.vertices[:, 1] + 0.5
    flare = 0.09 + 0.17 * np.sqrt(down) + 0.2 * down
    points = np.column_stack(
        [-flare * np.cos(around), 1.15 * flare * np.sin(around), 0.515 - 1.05 * down**1.3]
    )
    chest = walker.link("chest")
    mesh = tp.Mesh(points, sheet.faces)
    fabric = tp.Fabric(density=0.25, stretch=1500, shear=30, bend=2e-5, thickness=0.006, damping=0.005)
    cape = tp.Cloth(
        mesh,
        position=chest.position,
        orientation=chest.orientation,
        fabric=fabric,
        friction=0.1,
        color="#c8372d",
        name="cape",
    )
    scene.add(tp.Attachment(scene.add(cape), np.flatnonzero(down == 0), chest))
    scene.add(tp.Wind((-1.2, -0.3, 0), turbulence=0.4))
