"""An arm folds a towel in half in three seconds, and in half again by the seventh."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import PchipInterpolator
from scipy.spatial.transform import Rotation

import taichi_phys as tp

LENGTH, WIDTH, THICKNESS, TABLE, BASE = 0.72, 0.28, 0.008, 0.2, (0, 0.34, 0.1)
END = LENGTH / 2 - 0.01
"""Where the fingers take the towel, which overhangs the table to let one of them under."""

OPEN, AJAR, ONE_LAYER, TWO_LAYERS = 0.03, 0.014, THICKNESS / 2, THICKNESS
MOVES = [
    # The time; the tool's x, its height over the table and its tilt in degrees; half the fingers' gap.
    (0.0, 0, 0.34, 0, OPEN),
    (0.1, 0, 0.34, 0, OPEN),
    (0.45, 0.22, 0.2, 28, OPEN),
    (0.8, END + 0.02, 0.035, 58, OPEN),
    (1.0, END, 0.004, 62, OPEN),
    (1.2, END, 0.004, 62, ONE_LAYER),
    (1.7, 0.22, 0.15, 25, ONE_LAYER),
    (2.1, 0, 0.19, -25, ONE_LAYER),
    (2.5, -0.23, 0.11, -55, ONE_LAYER),
    (3.0, -END, 0.035, -62, ONE_LAYER),
    (3.15, -END, 0.035, -62, AJAR),
    (3.45, -END - 0.045, 0.04, -58, AJAR),
    (3.7, -END - 0.04, 0.015, -58, OPEN),
    (3.95, -END, 0.004, -62, OPEN),
    (4.15, -END, 0.004, -62, TWO_LAYERS),
    (4.7, -0.27, 0.11, -15, TWO_LAYERS),
    (5.2, -0.13, 0.125, 45, TWO_LAYERS),
    (5.7, -0.015, 0.07, 75, TWO_LAYERS),
    (5.85, -0.015, 0.07, 75, AJAR),
    (6.25, 0.05, 0.085, 70, AJAR),
    (6.9, 0.2, 0.24, 25, OPEN),
    (7.0, 0.2, 0.24, 25, OPEN),
]
PLAN = PchipInterpolator([move[0] for move in MOVES], [move[1:] for move in MOVES])


def build(points: int = 49, bend: float = 1.5e-4, dynamic: bool = False) -> tp.Scene:
    """`points` are along the towel, and `bend` is its stiffness, N·m. A `dynamic` arm has motors."""
    scene = tp.Scene(camera=tp.Camera((0.25, -1.35, 0.9), look_at=(0, 0.1, 0.35)))
    scene.add(tp.Ground())
    _add_furniture(scene)
    mesh = tp.grid((LENGTH, WIDTH), (points, 2 * (points // 5) + 1))
    x, y, _ = mesh.vertices.T
    terry = tp.Fabric(density=0.5, stretch=600, bend=bend, thickness=THICKNESS, damping=0.02)
    stripes = np.where((abs(abs(x) - 0.2925) < 0.016) | (abs(abs(x) - 0.2325) < 0.016), "#f4f1e8", "#2a8cad")
    place = 0, 0, TABLE + THICKNESS / 2
    towel = scene.add(tp.Cloth(mesh, position=place, fabric=terry, friction=1, color=stripes, name="towel"))

    skeleton, facing = tp.load_urdf(Path(__file__).with_name("arm.urdf")), (0, 0, -1, 1)
    arm = tp.Robot(skeleton, BASE, orientation=facing, q=_grip(0), target=_grip, dynamic=dynamic)
    scene.add(tp.Reach(scene.add(arm), "tool", _pose, name="reach"))
    pinched = (abs(x) > END - 0.01) & (abs(y) < 0.018)
    scene.add(tp.Attachment(towel, np.flatnonzero(pinched & (x > 0)), arm.link("tool"), during=(1.2, 3.0)))
    scene.add(tp.Attachment(towel, np.flatnonzero(pinched), arm.link("tool"), during=(4.15, 5.7)))
    return scene


def _add_furniture(scene: tp.Scene) -> None:
    top, leg = tp.Box((LENGTH - 0.08, 0.38, 0.02)), tp.Box((0.03, 0.03, TABLE - 0.02))
    legs = [(leg, (x, y, TABLE / 2 - 0.01)) for x in (-0.28, 0.28) for y in (-0.15, 0.15)]
    table = tp.Compound([(top, (0, 0, TABLE - 0.01)), *legs])
    scene.add(tp.RigidBody(table, static=True, friction=1, color="#c9a578", name="table"))
    plinth = tp.Box((0.26, 0.26, BASE[2]))
    scene.add(tp.RigidBody(plinth, position=np.multiply(BASE, (1, 1, 0.5)), static=True, color="#cfc6b8"))


def _pose(time: float) -> tuple[ArrayLike, ArrayLike]:
    x, height, tilt, _ = PLAN(min(time, PLAN.x[-1]))
    return (x, 0, TABLE + height), Rotation.from_euler("xzy", (180, -90, tilt), degrees=True).as_quat()


def _grip(time: float) -> dict[str, float]:
    return {"grip": PLAN(min(time, PLAN.x[-1]))[-1]}
