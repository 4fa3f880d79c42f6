"""A flag on a pole, in a gusty wind."""

import numpy as np
from scipy.spatial.transform import Rotation

import taichi_phys as tp

POLE, LENGTH, HOIST = 2.0, 1.2, 0.75


def build(points: int = 40, wind: float = 5.0, turbulence: float = 0.2, seed: int = 0) -> tp.Scene:
    """`wind` is its mean speed, m/s."""
    scene = tp.Scene(camera=tp.Camera((1.15, -1.9, 1.85), look_at=(0.55, 0, 1.57)))
    scene.add(tp.Ground())
    scene.add(tp.Wind((wind, 0, 0), turbulence=turbulence, eddy_size=1.5, seed=seed))
    scene.add(tp.RigidBody(tp.Cylinder(0.014, POLE), position=(-0.02, 0, POLE / 2), static=True, name="pole"))
    scene.add(tp.RigidBody(tp.Sphere(0.03), position=(-0.02, 0, POLE + 0.02), static=True, color="goldenrod"))
    bunting = tp.Fabric(density=0.12, stretch=700, shear=60, bend=4e-5)
    scene.add(
        tp.Cloth(
            tp.grid(size=(LENGTH, HOIST), points=(round(points * LENGTH / HOIST), points)),
            fabric=bunting,
            position=(LENGTH / 2, 0, POLE - HOIST / 2 - 0.03),
            orientation=Rotation.from_euler("x", 90, degrees=True).as_quat(),
            pins=range(points),
            name="flag",
        )
    )
    return scene


def metrics(sim: "tp.Simulation") -> dict[str, float]:
    """For a batch: how far the flag stands out from its pole, m, and how fast it flutters, m/s."""
    flag = sim["flag"]
    return {
        "reach": np.hypot(*flag.positions[:, :2].T).max(),
        "flutter": np.linalg.norm(flag.velocities, axis=1).mean(),
    }
