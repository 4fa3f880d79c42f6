"""Robots that carry cloth and ropes, and sweep particles."""

import numpy as np
import pytest
from helpers import HANGING, G, crossings, history, patch, simulate

import taichi_phys as tp
from scenes import fold


def hoist(**options):
    """Its hook is 1 m up at q = 0, where a finger on each side of it is shut on the plane x = 0."""
    finger = {"parent": "hook", "joint": "prismatic", "shape": tp.Box((0.01, 0.03, 0.04)), "mass": 0.1}
    links = [
        tp.Link("base", shape=tp.Box((1, 1, 0.1)), mass=10),
        tp.Link(
            "mast", joint="prismatic", position=(0, 0, 1.1), shape=tp.Sphere(0.05), mass=2, max_speed=0.5
        ),
        tp.Link("hook", position=(0, 0, -0.1)),
        tp.Link("left", position=(-0.0055, 0, 0), axis=(-1, 0, 0), **finger),
        tp.Link("right", position=(0.0055, 0, 0), axis=(1, 0, 0), **finger),
    ]
    return tp.Robot(tp.Skeleton(links), **options)


def rope():
    return tp.Rope(np.linspace((0, 0, 0.96), (0, 0, 0.66), 5), radius=0.01, end_mass=0.5), [0]


def cloth():
    fabric = tp.Fabric(density=4, thickness=0.004)
    return patch(fabric=fabric, position=(0, 0, 0.85), orientation=HANGING), range(4)


@pytest.mark.parametrize("load", [rope, cloth])
@pytest.mark.parametrize("dynamic", [False, True])
def test_a_link_lifts_its_load_as_far_as_it_goes_itself(load, dynamic):
    robot, (item, held) = hoist(dynamic=dynamic, target={"mast": 0.1}), load()
    sim = simulate(robot, item, tp.Attachment(item, held, robot.link("hook")))
    start = sim[item].positions
    sim.step(30)
    assert sim[item].positions - start == pytest.approx(np.tile((0, 0, 0.1), (len(start), 1)), abs=0.01)
    assert (sim[item].positions - start)[held, 2] == pytest.approx(0.1, abs=1e-4)


@pytest.mark.parametrize("load", [rope, cloth])
def test_the_base_bears_the_weight_of_the_load(load):
    robot, (item, held) = hoist(position=(0, 0, 0.05), fixed_base=False), load()
    sim = simulate(ground := tp.Ground(), robot, item, tp.Attachment(item, held, robot.link("hook")))
    sim.step(20)
    borne = np.mean([(sim.step(), sim.contacts(of=ground).forces[:, 2].sum())[1] for _ in range(20)])
    assert abs(borne) / G - robot.skeleton.mass == pytest.approx(sim[item].masses.sum(), rel=0.03)


def test_fingers_that_squeeze_held_cloth_do_not_shake_it():
    sheet = patch(5, 0.1, fabric=tp.Fabric(thickness=0.004), position=(0.0003, 0, 0.935), orientation=HANGING)
    robot = hoist()
    sim = simulate(robot, sheet, tp.Attachment(sheet, range(5), robot.link("hook")))
    assert np.ptp(history(sim, sheet, 20)[10:], axis=0).max() < 1e-4


def test_layers_that_are_held_together_do_not_pass_through_each_other():
    lower, upper = patch(), patch(position=(0, 0, 0.002), velocity=(0, 0, -1))
    body = tp.RigidBody(tp.Sphere(0.01), position=(0, 0, 1), static=True)
    ties = [tp.Attachment(lower, range(16), body), tp.Attachment(upper, [0, 3, 4, 7, 8, 11, 12, 15], body)]
    sim = simulate(body, lower, upper, *ties)
    assert history(sim, upper, 10)[..., 2].min() > 0


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_link_sweeps_particles_before_it(dynamic):
    blade = tp.Link(
        "blade", joint="prismatic", axis=(1, 0, 0), shape=tp.Box((0.02, 0.4, 0.1)), mass=1, max_speed=0.3
    )
    robot = tp.Robot(
        tp.Skeleton([tp.Link("base", shape=tp.Sphere(0.001)), blade]),
        (0, 0, 0.052),
        dynamic=dynamic,
        target=[1],
    )
    beads = tp.Particles([(0.05, -0.1, 0.01), (0.08, 0.1, 0.01), (0.05, 0.3, 0.01)], mass=0.01, radius=0.01)
    sim = simulate(tp.Ground(), robot, beads)
    sim.step(30)
    assert sim[beads].positions[:, 0] == pytest.approx([0.17, 0.17, 0.05], abs=2e-3)


def test_the_towel_ends_folded_in_four():
    scene = fold.build(points=25)
    sim, (towel,) = tp.Simulation(scene), (item for item in scene.objects if item.name == "towel")
    sim.step(390)
    along, (x, y, z) = towel.mesh.vertices[:, 0] / fold.LENGTH, sim[towel].positions.T
    assert (np.ptp(x), np.ptp(y)) == pytest.approx((fold.LENGTH / 4, fold.WIDTH), abs=0.025)
    layers = [z[np.isclose(along, middle)].mean() for middle in (-1 / 8, 1 / 8, 3 / 8, -3 / 8)]
    assert np.diff([fold.TABLE, *layers]) == pytest.approx(0.01, abs=0.01)
    assert crossings(sim, towel) == 0
