"""A sheet is held by two edges and wrung through three full turns."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

import taichi_phys as tp

LENGTH, WIDTH, HEIGHT = 1.2, 0.6, 0.45


def build(points: int = 64, turns: float = 3, seconds: float = 2.8, give: float = 0.2) -> tp.Scene:
    """The wringing takes `seconds`, over which the hands close in by the share `give` of the length."""
    across = max(points // 2, 2)
    sheet = tp.grid(size=(LENGTH, WIDTH), points=(points, across))
    pins = np.r_[:across, len(sheet.vertices) - across : len(sheet.vertices)]
    held = sheet.vertices[pins]

    def wring(time: float) -> NDArray[np.float64]:
        done = (1 - np.cos(np.pi * min(time / seconds, 1))) / 2
        angles = np.sign(held[:, :1]) * np.pi * turns * done
        closer = held * (1 - give * done**0.5, 1, 1)
        return Rotation.from_rotvec(angles * (1, 0, 0)).apply(closer) + (0, 0, HEIGHT)

    scene = tp.Scene(camera=tp.Camera((0.45, -1.65, 0.9), look_at=(0.03, 0, 0.4)))
    scene.add(tp.Ground())
    towel = tp.Fabric(density=0.3, stretch=400, bend=5e-5, thickness=0.004)
    scene.add(
        tp.Cloth(
            sheet,
            fabric=towel,
            position=(0, 0, HEIGHT),
            pins=pins,
            pin_motion=wring,
            color="#2a8cad",
            name="towel",
        )
    )
    return scene
