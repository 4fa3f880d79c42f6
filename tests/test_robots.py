"""Robots in the world: kinematic ones go where they are sent, and dynamic ones obey mechanics."""

import warnings

import numpy as np
import pytest
from helpers import G, cube, path_of, simulate, turn
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation
from skeletons import two_links

import taichi_phys as tp


def pendulum(**joint):
    """2 kg at 0.5 m along X, on a hinge about Y. It hangs at π/2."""
    bob = {"mass": 2, "centre": (0.5, 0, 0), "inertia": (0.01, 0.1, 0.1)}
    return tp.Skeleton([tp.Link("base"), tp.Link("bob", joint="revolute", axis=(0, 1, 0), **bob, **joint)])


def paddle(**joint):
    shape = tp.Box((0.1, 0.4, 0.2))
    return tp.Skeleton(
        [tp.Link("base"), tp.Link("paddle", joint="prismatic", axis=(1, 0, 0), shape=shape, **joint)]
    )


def published(corpus, name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tp.SceneWarning)  # their meshes are absent
        return tp.load_urdf(corpus / "robots" / name)


def test_kinematic_links_are_where_the_joints_and_the_base_put_them():
    def base(time):
        return (time, 0, 1), turn("z", 90)

    robot = tp.Robot(two_links(), motion=base, target=lambda time: {"lower": time})
    sim = simulate(robot)
    sim.step(30)
    assert sim[robot].q == pytest.approx([0, 0.5])
    assert sim[robot].velocities == pytest.approx([0, 1])
    assert sim[robot].pose("tip")[:3, 3] == pytest.approx([0.5 - np.sin(0.5), 1 + np.cos(0.5), 1])
    lower = sim[robot.link("tip")]
    assert lower.position == pytest.approx([0.5, 1, 1])
    assert (*lower.velocity, *lower.angular_velocity) == pytest.approx([1, 0, 0, 0, 0, 1])


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_link_pushes_a_box_at_its_own_top_speed(dynamic):
    robot = tp.Robot(paddle(max_speed=0.5), (0, 0, 0.11), dynamic=dynamic, target=[1], friction=0)
    sim = simulate(tp.Ground(), robot, box := cube(0.2, position=(0.2, 0, 0.1)))
    sim.step(30)
    assert sim[robot].q == pytest.approx([0.25], abs=1e-3)
    assert sim[box].position[0] == pytest.approx(0.4, abs=2e-3)
    contacts = sim.contacts(of=robot)
    assert contacts.forces.sum(axis=0)[0] == pytest.approx(-0.5 * 8 * G, rel=0.03)
    assert (contacts.bodies == (1, 2)).all()
    assert (contacts.links == (1, -1)).all()
    hit = sim.raycast((0.25, 0.15, 1), (0, 0, -1))
    assert (hit.objects, hit.elements) == (1, 1)
    assert sim.raycast((0.25, 0.15, 1), (0, 0, -1), exclude=robot).objects == 0


def test_a_link_with_no_motor_swings_as_a_damped_pendulum_of_its_given_inertia():
    robot = tp.Robot(pendulum(max_force=0, damping=0.3), (0, 0, 1), q=[0.2], dynamic=True)
    angles = path_of(simulate(robot), robot, 60, "q")[:, 0]

    def rates(_, state):
        return state[1], (2 * G * 0.5 * np.cos(state[0]) - 0.3 * state[1]) / (0.1 + 2 * 0.5**2)

    exact = solve_ivp(rates, (0, 1), (0.2, 0), t_eval=np.arange(1, 61) / 60, rtol=1e-9)
    assert angles == pytest.approx(exact.y[0], abs=0.01)


@pytest.mark.core
def test_a_motor_that_is_too_weak_gives_all_that_it_has():
    robot = tp.Robot(pendulum(max_force=4), dynamic=True)
    sim = simulate(robot, substeps=2)
    sim.step(2)
    assert sim[robot].velocities == pytest.approx([(G - 4) / 0.6 * sim.time], rel=0.01)


def test_a_falling_link_stops_at_its_limit_wherever_it_started():
    robot = tp.Robot(pendulum(max_force=0, limits=(-1, 0.4)), q=[-0.5], dynamic=True)
    sim = simulate(robot)
    sim.step(40)
    assert sim[robot].q == pytest.approx([0.4], abs=1e-3)


def test_a_dynamic_ball_joint_follows_a_rotation_vector():
    limb = tp.Link(
        "limb",
        joint="ball",
        orientation=turn("x", 30),
        shape=tp.Compound([(tp.Box((0.4, 0.1, 0.1)), (0.2, 0, 0))]),
    )
    skeleton, start, way = tp.Skeleton([tp.Link("base"), limb]), np.array([0.3, -1, 0.5]), np.array([2, 4, 1])
    robot = tp.Robot(skeleton, q=start, dynamic=True, target=lambda time: start + time * way)
    sim = simulate(robot)
    sim.step(30)
    assert sim[robot].q == pytest.approx(start + way / 2, abs=2e-3)
    wanted = Rotation.from_quat(turn("x", 30)) * Rotation.from_rotvec(start + way / 2)
    assert (Rotation.from_quat(sim[robot.link("limb")].orientation.copy()) * wanted.inv()).magnitude() < 3e-3


def test_mimicking_fingers_centre_a_box_and_hold_it_by_friction():
    def finger(name, side, **more):
        place = {"position": (0, 0.01 * side, 0), "axis": (0, side, 0), "shape": tp.Box((0.06, 0.02, 0.06))}
        return tp.Link(name, parent="lift", joint="prismatic", max_force=20, max_speed=0.2, **place, **more)

    fingers = finger("left", 1), finger("right", -1, mimic=("left", 1, 0))
    palm = tp.Compound([(tp.Box((0.06, 0.2, 0.04)), (0, 0, 0.06))])
    hand = tp.Skeleton([tp.Link("base"), tp.Link("lift", joint="prismatic", shape=palm), *fingers])
    robot = tp.Robot(hand, (0, 0, 0.04), q=(0, 0.06), dynamic=True, target=lambda t: (max(t - 0.5, 0) / 2, 0))
    sim = simulate(tp.Ground(), robot, box := cube(0.06, position=(0, -0.015, 0.03)))
    sim.step(55)
    assert sim[robot].q[1] == pytest.approx(0.03, abs=1e-3)
    assert sim[box].position == pytest.approx([0, 0, 0.03 + sim[robot].q[0]], abs=2e-3)


def test_a_free_robot_that_bends_in_space_keeps_its_momentum_and_does_not_hit_itself():
    bar = tp.Compound([(tp.Box((0.5, 0.1, 0.1)), (0.25, 0, 0))])
    links = [tp.Link(name, joint="revolute", position=(0.5, 0, 0), shape=bar, max_speed=5) for name in "bc"]
    skeleton = tp.Skeleton([tp.Link("a", shape=bar), *links])
    robot = tp.Robot(skeleton, fixed_base=False, target=(2.4, 2.4))
    sim = simulate(robot, gravity=(0, 0, 0))
    sim.step(45)
    assert sim[robot].q == pytest.approx([2.4, 2.4], abs=1e-3)
    centre = sim[robot].pose("a") @ (*skeleton.centre_of_mass(sim[robot].q), 1)
    assert centre[:3] == pytest.approx([0.75, 0, 0], abs=1e-4)
    assert np.abs(sim.momentum().angular).max() < 0.01


@pytest.mark.parametrize("kind", [{}, {"dynamic": True}, {"fixed_base": False}])
def test_setting_the_state_puts_a_robot_there_at_rest(kind):
    links = [
        tp.Link("base", shape=tp.Sphere(0.2)),
        tp.Link("wheel", joint="continuous", shape=tp.Box((1, 1, 1))),
    ]
    robot = tp.Robot(tp.Skeleton(links), target=[3], **kind)
    sim = simulate(robot, gravity=(0, 0, 0))
    sim.step(3)
    sim[robot].q, sim[robot].position, sim[robot].orientation = [-20], (1, 2, 3), turn("x", 90)
    sim.step(3)
    assert (*sim[robot].q, *sim[robot].velocities) == pytest.approx([-20, 0], abs=1e-3)
    assert sim[robot.link("wheel")].position == pytest.approx([1, 2, 3], abs=1e-5)
    wanted = Rotation.from_euler("XZ", (np.pi / 2, -20)).as_matrix()
    assert sim[robot].pose("wheel")[:3, :3] == pytest.approx(wanted, abs=1e-4)
    sim.reset()
    assert (*sim[robot].q, *sim[robot].target, *sim[robot].position) == pytest.approx([0, 3, 0, 0, 0])


def test_links_that_are_fixed_together_are_one_body():
    """Case 22."""
    weight = {"mass": 1, "inertia": (0.1, 0.1, 0.1)}
    links = [tp.Link("frame"), tp.Link("a", **weight), tp.Link("gap", position=(0.3, 0, 0))]
    robot = tp.Robot(tp.Skeleton([*links, tp.Link("b", position=(0.7, 0, 0), **weight)]), fixed_base=False)
    body = (sim := simulate(robot))[robot.link("gap")]
    assert (body.mass, *body.centre_of_mass) == pytest.approx([2, 0.5, 0, 0])
    assert body.inertia == pytest.approx(np.diag([0.2, 0.7, 0.7]))
    assert sim[robot].pose("gap")[:3, 3] == pytest.approx([0.3, 0, 0], abs=1e-6)


@pytest.mark.parametrize(("given", "mass"), [({"density": None}, 8), ({"mass": 3, "inertia": (0, 0, 0)}, 3)])
def test_a_missing_inertia_comes_from_the_shape_with_a_warning(given, mass):
    """Case 22."""
    with pytest.warns(tp.SceneWarning, match="no usable inertia.*: paddle"):
        robot = tp.Robot(paddle(**given), dynamic=True)
    body = simulate(robot)[robot.link("paddle")]
    assert (body.mass, body.inertia[0, 0]) == pytest.approx([mass, mass * (0.4**2 + 0.2**2) / 12])


def test_a_robot_with_no_masses_is_kinematic_or_an_error(corpus):
    """Case 22."""
    skeleton = published(corpus, "lrmate200id.urdf")
    assert simulate(robot := tp.Robot(skeleton))[robot].q.shape == (6,)
    with pytest.raises(tp.SceneError, match="link_1, link_2, link_3, link_4, link_5, link_6"):
        tp.Robot(skeleton, dynamic=True)


def test_the_dynamic_iiwa_holds_a_pose_under_gravity(corpus):
    q = np.array([0.3, 1.4, 0.2, -0.3, 0.4, 0.8, 0.1])
    robot = tp.Robot(published(corpus, "iiwa14_spheres_collision.urdf"), q=q, dynamic=True)
    assert np.degrees(np.abs(path_of(simulate(robot), robot, 90, "q") - q)).max() < 1


def test_the_dynamic_go2_stands_for_ten_seconds(corpus):
    skeleton, q = published(corpus, "go2_description.urdf"), np.tile([0, 0.8, -1.5], 4)
    robot = tp.Robot(skeleton, (0, 0, 0.36), q=q, fixed_base=False)
    sim = simulate(tp.Ground(), robot)
    sim.step(600)
    assert np.abs(sim[robot].position[:2]).max() < 0.005
    assert sim[robot].position[2] > 0.33
    assert np.degrees(np.abs(sim[robot].q - q)).max() < 1
    assert sim.contacts(of=robot).forces.sum(axis=0) == pytest.approx([0, 0, skeleton.mass * G], abs=0.5)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tp.Robot("arm.urdf"), "skeleton must be a Skeleton, such as load_urdf"),
        (lambda: tp.Robot(two_links(), q=[0]), r"q must have the shape \(2,\)"),
        (lambda: tp.Robot(two_links(), q=[[0, 0]]), "one configuration"),
        (lambda: tp.Robot(two_links(), q=[0, 90]), "'lower' the value 90.*radians"),
        (lambda: tp.Robot(two_links(), target=lambda t: {"lowr": 1}), r"target\(0\).*Did you mean 'lower'"),
        (lambda: tp.Robot(two_links()).link("tp"), "no link 'tp'.*tip"),
        (lambda: tp.Robot(two_links(), dynamic=True), "neither a mass nor a shape: upper, lower"),
        (lambda: tp.Robot(paddle(), fixed_base=False, dynamic=False), "Leave one out"),
        (lambda: tp.Robot(paddle(), clearance=0.1), "Give avoid too"),
        (lambda: simulate(ground := tp.Ground(), tp.Robot(paddle(), avoid=ground)), "Add a Reach"),
        (lambda: simulate(tp.Robot(paddle()).link("paddle")), "comes with its Robot"),
        (lambda: simulate(tp.Reach(paddle(), "paddle", (0, 0, 0))), "bare Skeleton"),
        (lambda: simulate(tp.Reach(tp.Robot(paddle()), "paddle", (0, 0, 0))), "Robot is not in the scene"),
        (lambda: tp.Reach(tp.Robot(paddle()), "paddle", np.zeros((2, 3))), "one point or pose"),
        (lambda: tp.Reach(paddle(), "paddle", lambda t: (0, 0, 0)), "is for a Robot"),
        (lambda: tp.Plant(tp.Robot(paddle()), "paddle", period=1), "goes nowhere"),
        (lambda: tp.Plant(tp.Robot(paddle()), "paddle", lift=1), "Give a period"),
    ],
)
def test_bad_robots_and_goals_are_refused_with_the_cure(make, message):
    with pytest.raises(tp.SceneError, match=message):
        make()
