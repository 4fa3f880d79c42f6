"""A sheet is held by two edges, and pulled apart from the top until it rips."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

import taichi_phys as tp

WIDTH, HEIGHT, HEM = 1.0, 0.7, 0.25


def build(points: int = 48, tear_strain: float = 0.15, speed: float = 0.045) -> tp.Scene:
    """Each top corner moves outwards at `speed`, m/s."""
    rows = max(round(points * HEIGHT / WIDTH), 2)
    flat = tp.grid(size=(WIDTH, HEIGHT), points=(points, rows))
    # Uneven vertices, as real cloth is uneven: a crack in a perfect grid runs dead straight.
    x, y, _ = flat.vertices.T
    is_inside = (np.abs(x) < 0.499 * WIDTH) & (np.abs(y) < 0.499 * HEIGHT)
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, (len(x), 3)) * (1, 1, 0) * WIDTH / points
    notch = np.outer(np.exp(-((x / 0.03) ** 2)) * (y / HEIGHT + 0.5).clip(0) ** 8, (0, -0.04, 0))
    upright = Rotation.from_euler("x", 88, degrees=True).apply(
        flat.vertices + is_inside[:, None] * jitter + notch
    )
    sheet = tp.Mesh(upright + (0, 0, HEM + HEIGHT / 2), flat.faces, uvs=flat.uvs)
    pins = np.r_[:rows, len(x) - rows : len(x)]
    outwards = np.outer(np.sign(x) * (0.7 + 0.6 * y / HEIGHT), (speed, 0, 0))[pins]

    def pull(time: float) -> NDArray[np.float64]:
        return sheet.vertices[pins] + outwards * min(time, 3.0)

    scene = tp.Scene(camera=tp.Camera((0.35, -1.85, 0.9), look_at=(0, 0, 0.56)))
    scene.add(tp.Ground())
    scene.add(tp.Wind((0, 1.5, 0), turbulence=0.4))
    fabric = tp.Fabric(stretch=300, shear=100, bend=2e-5, tear_strain=tear_strain)
    scene.add(tp.Cloth(sheet, fabric=fabric, pins=pins, pin_motion=pull, color="#e8a020", name="sheet"))
    return scene
