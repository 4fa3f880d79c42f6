"""Sand is poured on a sheet that is held by its corners."""

import numpy as np

import taichi_phys as tp

SIDE, HEIGHT = 0.5, 0.3
WOOD = "#96653a"
SACKING = tp.Fabric(density=1.0, stretch=3000, shear=60, bend=1e-4, thickness=0.003, damping=0.01)


def build(points: int = 17, radius: float = 0.007, seconds: float = 3.0) -> tp.Scene:
    """`radius` is a grain's mean, m, and the sand runs for `seconds`."""
    scene = tp.Scene(camera=tp.Camera((0.42, -1.05, 0.75), look_at=(0, 0, 0.2)))
    scene.add(tp.Ground())
    sheet = tp.grid((SIDE, SIDE), (points, points))
    corners = [0, points - 1, points * (points - 1), points**2 - 1]
    bag = tp.Cloth(
        sheet, position=(0, 0, HEIGHT), fabric=SACKING, pins=corners, color="#2a7f9e", name="sheet"
    )
    scene.add(bag)
    for x, y, _ in 1.02 * sheet.vertices[corners]:
        scene.add(
            tp.RigidBody(tp.Capsule(0.008, HEIGHT), position=(x, y, HEIGHT / 2), static=True, color=WOOD)
        )
    sand = scene.add(tp.Grains([], radius * np.linspace(0.75, 1.25, 11), friction=0.55, name="sand"))
    rate = 2.2e-4 / radius**3
    scene.add(tp.Emitter(sand, (0, 0, HEIGHT + 0.25), (0, 0, -0.8), rate, stop=seconds, spread=0.05))
    return scene
