"""Each shipped scene with a robot shows what it is meant to."""

import numpy as np
import pytest
from urdf_writers import joint, link, robot, save

import taichi_phys as tp
from scenes import robot as any_robot
from scenes import stack


def every(scene, kind):
    return [item for item in scene.objects if isinstance(item, kind)]


def test_the_arm_stacks_boxes_and_nothing_touches_the_pillar():
    sim = tp.Simulation(scene := stack.build(boxes=2))
    pillar, *boxes = every(scene, tp.RigidBody)
    for _ in range(360):
        sim.step()
        assert not len(sim.contacts(pillar))
    bearing, distance = stack.TOWER
    for level, box in enumerate(boxes):
        place = distance * np.cos(bearing), distance * np.sin(bearing), (level + 0.5) * stack.SIDE
        assert sim[box].position == pytest.approx(place, abs=1e-3)


@pytest.mark.parametrize(("mass", "is_lifted"), [(3, True), (7, False)])
def test_only_friction_holds_a_box(mass, is_lifted):
    """Two fingers with 40 N and a friction of 0.8 bear 6.5 kg."""
    sim = tp.Simulation(scene := stack.build(boxes=1, mass=mass))
    sim.step(66)
    assert (sim[every(scene, tp.RigidBody)[1]].position[2] > 0.1) == is_lifted


def check_the_show(frames, **settings):
    """It stands on the floor, moves, and meets its goals. Returns the links that have them."""
    with tp.Simulation(scene := any_robot.build(**settings)) as sim:
        (shown,), goals = every(scene, tp.Robot), every(scene, tp.Reach)
        assert -1e-6 < shown.bounds[0, 2] < 0.02
        for _ in range(frames // 10):
            sim.step(10)
            assert all(sim[goal].position_error < 1e-3 for goal in goals)
        assert np.abs(sim[shown].q - shown.q).max() > 0.1
    return {goal.link for goal in goals}


def test_the_shipped_arm_follows_its_marker():
    assert check_the_show(150) == {"tool"}
    assert check_the_show(40, link="wrist", dynamic=True) == {"wrist"}


def test_a_robot_with_legs_keeps_its_feet_on_the_floor(tmp_path):
    def step(parent, child, xyz, axis):
        inside = f'<origin xyz="{xyz}"/><axis xyz="{axis}"/><limit lower="-2" upper="2" velocity="9"/>'
        return link(child) + joint(parent, child, inside=inside)

    legs = [
        step("body", f"hip{y}", f"0 {y} 0", "1 0 0")
        + step(f"hip{y}", f"thigh{y}", "0 0 0", "0 1 0")
        + step(f"thigh{y}", f"shin{y}", "0 0 -0.3", "0 1 0")
        + link(f"paw{y}")
        + joint(f"shin{y}", f"paw{y}", "fixed", '<origin xyz="0 0 -0.3"/>')
        for y in (-0.1, 0.1)
    ]
    save(file := tmp_path / "biped.urdf", robot(link("body"), *legs))
    assert check_the_show(60, urdf=file) == {"paw-0.1", "paw0.1"}


@pytest.mark.filterwarnings("ignore::taichi_phys.SceneWarning")
def test_every_robot_in_the_corpus_puts_on_a_show(corpus):
    ends = {file.stem: check_the_show(40, urdf=file) for file in (corpus / "robots").rglob("*.urdf")}
    assert [len(ends[name]) for name in ("g1_29dof", "go2_description", "robotiq_arg2f_85_model")] == [
        4,
        4,
        0,
    ]
    assert (ends["kr16_2"], ends["panda"]) == ({"tool0"}, {"panda_hand_tcp"})


@pytest.mark.parametrize(
    ("settings", "words"),
    [({"urdf": "gone.urdf"}, "gone.urdf"), ({"link": "tol"}, "tool"), ({"link": "base"}, "further out")],
)
def test_the_robot_scene_says_what_is_wrong(settings, words):
    with pytest.raises(tp.SceneError, match=words):
        any_robot.build(**settings)


def test_the_bounds_of_a_robot_hold_its_links():
    bar = tp.Link("bar", joint="revolute", position=(0, 0, 1), shape=tp.Box((2, 0.2, 0.2)))
    skeleton = tp.Skeleton([tp.Link("base", shape=tp.Sphere(0.3)), bar])
    bounds = tp.Robot(skeleton, (5, 0, 0), q=[np.pi / 2]).bounds
    assert bounds == pytest.approx(np.array([(4.7, -1, -0.3), (5.3, 1, 1.1)]))
