"""A square of cloth falls over a ball."""

import taichi_phys as tp


def build(points: int = 64, fabric: str = "cotton") -> tp.Scene:
    scene = tp.Scene(camera=tp.Camera((0.75, -1.4, 0.85), look_at=(0.03, 0, 0.32)))
    scene.add(tp.Ground())
    scene.add(tp.RigidBody(tp.Sphere(0.25), position=(0, 0, 0.3), static=True, name="ball"))
    sheet = tp.grid(size=(1, 1), points=(points, points))
    scene.add(tp.Cloth(sheet, fabric=tp.fabrics.named(fabric), position=(0, 0, 0.6), name="sheet"))
    return scene
