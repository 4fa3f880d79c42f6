"""The scene of export-1 and run-1. It may not change."""

import taichi_phys as tp


def build():
    square = tp.Mesh(
        [(0, 0, 0), (0.1, 0, 0), (0.1, 0.1, 0), (0, 0.1, 0)], [range(4)], uvs=[(0, 0), (1, 0), (1, 1), (0, 1)]
    )
    fabric = tp.Fabric(density=0.2, stretch=500, shear=50, bend=1e-4, thickness=0.002, damping=0.002)
    scene = tp.Scene(solver=tp.Solver(substeps=10, iterations=1))
    scene.add(tp.Cloth(square, position=(0, 0, 1), velocity=(1, 0, 0), fabric=fabric, name="a square"))
    scene.add(tp.RigidBody(tp.Box((1, 1, 1)), position=(3, 0, 0), static=True))
    sparks = scene.add(tp.Particles([], name="sparks"))
    scene.add(tp.Emitter(sparks, (6, 0, 0), (0, 0, 1), 60))
    return scene
