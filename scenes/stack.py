"""An arm with motors pinches boxes, carries them round a pillar, and stacks them."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.interpolate import PchipInterpolator
from scipy.spatial.transform import Rotation

import taichi_phys as tp

SIDE, OPEN, SHUT = 0.07, 0.055, 0.028
"""Of a box; and from the tool to each finger, m. A box stops the fingers short, so they squeeze."""

# A place is a bearing and a distance from the arm, and a twist from that bearing: rad, m and rad.
PLACES = (-0.55, 0.6, 0.4), (-0.78, 0.47, -0.3), (-0.8, 0.66, -0.4), (-1.0, 0.55, 0.2)
TOWER, MIDWAY, TWIST = (0.72, 0.58), (0.0, 0.505, 0.0), 0.2
"""The way through MIDWAY would run into the pillar. It is `avoid` that bends it round."""

COLORS = "#2f7fc1", "#3aa99a", "#f2c14e", "#d9534f"


def build(boxes: int = 4, mass: float = 0.3, friction: float = 0.8) -> tp.Scene:
    """A box takes about 3 s, and has `mass`, kg. Only friction holds it, in a grip of 40 N."""
    if boxes not in range(1, len(PLACES) + 1):
        raise tp.SceneError(f"stack: boxes must be from 1 to {len(PLACES)}, not {boxes}.")
    scene = tp.Scene(camera=tp.Camera((1.8, 0.36, 1.0), look_at=(0.25, 0, 0.25)))
    scene.add(tp.Ground())
    pillar = tp.RigidBody(tp.Cylinder(0.05, 0.36), position=(0.58, 0, 0.18), static=True, color="#cfc6b8")
    scene.add(pillar)
    box = tp.Box((SIDE, SIDE, SIDE))
    for place, color in zip(PLACES[:boxes], COLORS, strict=False):
        position, turn = _pose(*place, SIDE / 2)
        scene.add(
            tp.RigidBody(box, position=position, orientation=turn, mass=mass, friction=friction, color=color)
        )

    plan = _plan(boxes)
    arm = tp.Robot(
        tp.load_urdf(Path(__file__).with_name("arm.urdf")),
        q={"grip": OPEN},
        target=lambda time: {"grip": plan(time)[-1]},
        dynamic=True,
        avoid=pillar,
        clearance=0.04,  # with room for the box in its hand
        friction=friction,
    )
    scene.add(arm)
    scene.add(tp.Reach(arm, "tool", lambda time: _pose(*plan(time)[:-1])))
    return scene


def _plan(boxes: int) -> Callable[[float], NDArray[np.float64]]:
    """Time to the hand's place, height and grip. It glides through the steps, and never overshoots one."""
    home = 0, 0.34, 0, 0.44, OPEN
    steps: list[tuple[float, ...]] = [(0, *home), (0.02, *home)]
    for level, place in enumerate(PLACES[:boxes]):
        tower, low, top = (*TOWER, TWIST * level), SIDE / 2, SIDE * (level + 0.5) + 0.001
        steps += [  # seconds to get there, and where
            (0.52, *place, low + 0.11, OPEN),
            (0.22, *place, low, OPEN),
            (0.13, *place, low, SHUT),
            (0.2, *place, low + 0.1, SHUT),
            (0.52, *MIDWAY, (low + top) / 2 + 0.13, SHUT),
            (0.52, *tower, top + 0.06, SHUT),
            (0.23, *tower, top, SHUT),
            (0.13, *tower, top, OPEN),
            (0.2, *tower, top + 0.08, OPEN),
            (0.52, *MIDWAY, (low + top) / 2 + 0.14, OPEN),
        ]
    steps[-1:] = (0.8, *home), (0.1, *home)
    table = np.array(steps)
    path = PchipInterpolator(table[:, 0].cumsum(), table[:, 1:])
    return lambda time: path(min(time, path.x[-1]))


def _pose(bearing: float, distance: float, twist: float, height: float) -> tuple[ArrayLike, ArrayLike]:
    """Its z axis points down."""
    position = distance * np.cos(bearing), distance * np.sin(bearing), height
    return position, Rotation.from_euler("xz", (np.pi, bearing + twist)).as_quat()
