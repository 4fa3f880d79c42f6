"""Three inflated balls drop into a bowl, squash and bounce."""

import numpy as np

import taichi_phys as tp

STARTS = (0.25, 0, 0.5), (-0.2, 0.05, 0.8), (0.02, -0.05, 1.3)


def build(points: int = 1000, pressure: float = 50.0, tear_strain: float | None = None) -> tp.Scene:
    """`pressure` is in Pa. With a `tear_strain` of about 0.2, they burst."""
    scene = tp.Scene(camera=tp.Camera((0.9, -2.3, 1.75), look_at=(0, 0, 0.38)))
    scene.add(tp.Ground())
    scene.add(tp.Wind((0, 0, 0), drag=0.3, lift=0))
    scene.add(tp.RigidBody(bowl(), static=True, color="#e6e2da", friction=0.2, name="bowl"))
    skin = tp.Fabric(density=0.4, stretch=120, shear=60, bend=1e-5, tear_strain=tear_strain)
    mesh = tp.ball(0.22, points)
    for number, start in enumerate(STARTS, 1):
        scene.add(tp.Cloth(mesh, fabric=skin, pressure=pressure, position=start, name=f"ball {number}"))
    return scene


def bowl(radius: float = 0.8, depth: float = 0.36, rings: int = 12, around: int = 48) -> tp.Mesh:
    ring, step = np.indices((rings, around)).reshape(2, -1)
    share, angle = (ring + 1) / rings, 2 * np.pi * step / around
    wall = np.column_stack(
        [radius * share * np.cos(angle), radius * share * np.sin(angle), depth * share**3 + 0.01]
    )
    here, beside = (ring * around + step)[:-around], (ring * around + (step + 1) % around)[:-around]
    return tp.Mesh(wall, [range(around), *np.column_stack([here, here + around, beside + around, beside])])
