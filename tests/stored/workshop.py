"""The scene of checkpoint-1-workshop.npz, which was deflated after it was saved. Neither may change."""

import numpy as np

import taichi_phys as tp

THROW = 1, 0, 2


def build():
    scene = tp.Scene(solver=tp.Solver(substeps=20, iterations=1))
    scene.add(tp.Ground())

    def body(name, position, **options):
        return scene.add(
            tp.RigidBody(tp.Box((0.2, 0.2, 0.2)), position=position, mass=2, name=name, **options)
        )

    body("resting", (0, 0, 0.1))
    body("thrown", (0, 1, 2), velocity=THROW)
    motor = tp.Motor(velocity=0)
    scene.add(tp.HingeJoint(body("wheel", (0, 2, 1)), None, (0, 2, 1), (0, 0, 1), motor=motor, name="axle"))
    scene.add(tp.FixedJoint(body("dropped", (0, 3, 2)), None, break_force=1, name="weld"))

    rope = scene.add(tp.Rope(np.linspace((0, 4, 2), (0, 4, 1.1), 4), radius=0.02, pins=[0], name="rope"))
    scene.add(tp.Attachment(rope, [3], body("load", (0, 4, 1)), name="knot"))
    line = np.linspace((-0.2, 0, 0), (0.2, 0, 0), 4)
    scene.add(tp.Rope(line, youngs_modulus=1e6, position=(0, 5, 2), velocity=THROW, name="rod"))
    for y, name, modulus in (6, "jelly", 1e3), (7, "wood", 1e9):
        cube = tp.tet_box((0.2, 0.2, 0.2), 1)
        scene.add(tp.SoftBody(cube, modulus, position=(0, y, 2), velocity=THROW, name=name))

    arm = tp.Link("arm", joint="revolute", shape=tp.Sphere(0.1))
    skeleton = tp.Skeleton([tp.Link("base"), arm, tp.Link("hand", position=(0.3, 0, 0))])
    scene.add(tp.Robot(skeleton, (0, 8, 1), dynamic=True, name="driven"))
    scene.add(
        tp.Reach(scene.add(tp.Robot(skeleton, (0, 9, 1), name="led")), "hand", (0.3, 9, 1), name="goal")
    )
    return scene


def play(sim):
    """What was done before it was saved."""
    sim["axle"].motor = tp.Motor(velocity=20)
    sim["driven"].target = [0.5]
    sim["goal"].target = 0, 9.3, 1
    sim.step(30)
