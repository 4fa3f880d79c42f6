"""Three sheets fall edge first on each other, and fold."""

from scipy.spatial.transform import Rotation

import taichi_phys as tp


def build(points: int = 40, sheets: int = 3) -> tp.Scene:
    scene = tp.Scene(camera=tp.Camera((0.75, -1.1, 0.7), look_at=(0.03, 0, 0.13)))
    scene.add(tp.Ground())
    mesh = tp.grid(size=(0.9, 0.55), points=(3 * points // 2, points))
    flannel = tp.Fabric(density=0.25, stretch=1500, bend=1.2e-4, thickness=0.004, damping=0.004)
    for index in range(sheets):
        upright = Rotation.from_euler("yz", (84, 20 + 65 * index), degrees=True).as_quat()
        height = 0.5 + 0.95 * index
        scene.add(
            tp.Cloth(
                mesh, fabric=flannel, position=(0, 0, height), orientation=upright, name=f"sheet {index + 1}"
            )
        )
    return scene
