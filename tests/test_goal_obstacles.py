"""Spare freedom keeps the links clear of obstacles, and the result says when it cannot."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from skeletons import planar, two_links

import taichi_phys as tp
from taichi_phys.kinematics.covers import cover_of
from taichi_phys.scene.shapes import bounds_of, contains

RADIUS, CLEARANCE, HAND = 0.04, 0.03, (0.6, 0, 0)
BONE = tp.Compound([(tp.Capsule(RADIUS, 0.4), (0.2, 0, 0), Rotation.from_euler("y", np.pi / 2).as_quat())])
ARM = tp.Skeleton(
    [
        tp.Link("base"),
        tp.Link("upper", joint="ball", shape=BONE),
        tp.Link("elbow", joint="revolute", position=(0.4, 0, 0), axis=(0, -1, 0), limits=(0, 3), shape=BONE),
        tp.Link("hand", position=(0.4, 0, 0)),
    ]
)
BEND = np.arccos(0.75)
HANGING = np.array([0.1, BEND, 0, 2 * BEND])
"""The hand is about at HAND, and the elbow is near UNDER."""
UNDER = np.array([0.3, 0, -0.3])
CUBE = np.indices((2, 2, 2)).reshape(3, -1).T * 0.2 - 0.1


def bones(q):
    joints = [ARM.pose(q, link)[..., :3, 3] for link in ("upper", "elbow", "hand")]
    return np.concatenate([np.linspace(*joints[:2], 200), np.linspace(*joints[1:], 200)])


def to_ball(points, centre=UNDER):
    return np.linalg.norm(points - centre, axis=-1) - 0.1


def to_cube(points):
    return np.linalg.norm((np.abs(points - UNDER) - 0.1).clip(0), axis=-1)


def to_log(points):
    return np.linalg.norm((points - UNDER)[:, ::2], axis=1) - 0.1


def to_floor(points):
    return points[:, 2] + 0.2


ON_ITS_SIDE = Rotation.from_euler("x", np.pi / 2).as_quat()
OBSTACLES = {
    "sphere": ((tp.Sphere(0.1), UNDER), to_ball),
    "box": (tp.RigidBody(tp.Box((0.2, 0.2, 0.2)), position=UNDER, static=True), to_cube),
    "capsule": ((tp.Capsule(0.1, 2), UNDER, ON_ITS_SIDE), to_log),
    "cylinder": ((tp.Cylinder(0.1, 2), UNDER, ON_ITS_SIDE), to_log),
    "hull": ((tp.ConvexHull(CUBE), UNDER), to_cube),
    "compound": (tp.Compound([(tp.Sphere(0.1), (0, 0, 3)), (tp.Sphere(0.1), UNDER)]), to_ball),
    "ground": (tp.Ground(height=-0.2), to_floor),
    "heightfield": (tp.Heightfield(np.full((5, 4), -0.2), (3, 3)), to_floor),
    "mesh": ((tp.grid((3, 3), (4, 4)), (0, 0, -0.2)), to_floor),
}


@pytest.mark.parametrize("kind", OBSTACLES)
def test_an_elbow_clears_an_obstacle_while_the_hand_holds(kind):
    (obstacle, distances), goal = OBSTACLES[kind], tp.Reach(ARM, "hand", HAND)
    assert distances(bones(tp.solve_goals(goal, rest=HANGING).q)).min() < RADIUS
    result = tp.solve_goals(goal, rest=HANGING, obstacles=[obstacle], clearance=CLEARANCE)
    gap = distances(bones(result.q)).min() - RADIUS
    assert result.converged and result.clear and result.position_error < 1e-5
    assert CLEARANCE <= result.gap <= gap < CLEARANCE + 0.01


@pytest.mark.core
def test_bare_bones_clear_a_ball():
    arm, q0 = planar(3), (0.8, -0.8, -0.8)
    goal = tp.Reach(arm, "tip", arm.pose(q0, "tip")[:3, 3])
    result = tp.solve_goals(goal, q0, obstacles=[(tp.Sphere(0.1), (0.6, 0.8, 0))], restarts=0, iterations=12)
    elbow = np.array([np.cos(result.q[0]), np.sin(result.q[0])])
    assert result.converged and abs(0.8 * elbow[0] - 0.6 * elbow[1]) > 0.11


def test_restarts_find_the_branch_that_is_clear():
    goal, ball = tp.Reach(two_links(), "tip", (1, 1, 0)), (tp.Sphere(0.2), (1, 0, 0))
    result = tp.solve_goals(goal, (0, np.pi / 2), obstacles=[ball])
    assert result.converged and result.q == pytest.approx((np.pi / 2, -np.pi / 2), abs=1e-4)


@pytest.mark.parametrize(
    "obstacle", [(tp.Sphere(0.1), HAND), tp.ConvexHull(CUBE * 30), tp.Heightfield(np.full((2, 2), 2), (9, 9))]
)
def test_the_goal_comes_first_and_the_result_says_that_it_is_not_clear(obstacle):
    result = tp.solve_goals(tp.Reach(ARM, "hand", HAND), obstacles=[obstacle], restarts=2)
    assert result.position_error < 1e-5 and result.gap < -0.1
    assert not result.clear and not result.converged


def test_a_touch_that_cannot_be_helped_does_not_cost_the_rest_posture():
    arm, rest = planar(5), (0.3, 0.9, -0.4, 0.8, 0.5)
    goal = tp.Reach(arm, "tip", (1.5, 2.5, 0))
    result = tp.solve_goals(goal, rest=rest, obstacles=[tp.Ground()], restarts=10)
    assert not result.clear and result.q == pytest.approx(tp.solve_goals(goal, rest=rest).q, abs=0.02)


def test_an_elbow_makes_way_for_a_ball_that_comes_by_and_then_settles():
    goal, q = tp.Reach(ARM, "hand", HAND), tp.solve_goals(tp.Reach(ARM, "hand", HAND), rest=HANGING).q
    for y in np.r_[np.linspace(-0.3, 0.05, 20), np.full(10, 0.05)]:
        centre, before = UNDER + np.array([0, y, 0]), q
        result = tp.solve_goals(goal, q, HANGING, [(tp.Sphere(0.1), centre)], clearance=CLEARANCE, dt=1 / 30)
        q = result.q
        assert result.converged and to_ball(bones(q), centre).min() > RADIUS + CLEARANCE
    assert np.abs(q - before).max() < 2e-3


@pytest.mark.parametrize("weight", [1, 1e4])
def test_a_hand_that_follows_a_target_through_a_ball_goes_round_it(weight):
    centre, q = np.array([0.68, 0, 0]), tp.solve_goals(tp.Reach(ARM, "hand", (0.6, -0.4, 0)), rest=HANGING).q
    misses = []
    for y in np.linspace(-0.4, 0.6, 40).clip(max=0.4):
        goals = [tp.Reach(ARM, "hand", (0.6, y, 0), weight=weight), tp.Reach(ARM, "elbow", UNDER)]
        ball = tp.Sphere(0.1), centre
        result = tp.solve_goals(goals[: 1 + (weight > 1)], q, HANGING, [ball], clearance=CLEARANCE, dt=1 / 30)
        q = result.q
        misses.append(result.position_error[0])
        assert to_ball(bones(q), centre).min() > RADIUS + CLEARANCE
    assert max(misses) > 0.08 and misses[-1] < 1e-4


@pytest.mark.core
def test_a_step_of_following_brakes_before_the_floor():
    slider = tp.Link("slider", joint="prismatic", limits=(-1, 1), max_speed=50, shape=tp.Sphere(0.1))
    goal = tp.Reach(tp.Skeleton([tp.Link("base"), slider]), "slider", (0, 0, -0.2))
    result = tp.solve_goals(goal, [0.5], obstacles=[tp.Ground()], clearance=0.05, dt=0.1, iterations=8)
    assert result.q == pytest.approx([0.15 + 0.35 * np.exp(-1.2)], abs=1e-3)
    assert result.clear and not result.converged


CLOUD = np.random.default_rng(0).normal(size=(40, 3))


@pytest.mark.parametrize(
    "shape",
    [
        BONE,
        tp.Sphere(0.1),
        tp.Capsule(0.1, 0),
        tp.Box((0.3, 0.2, 0.02)),
        tp.Cylinder(0.05, 0.3),
        tp.Cylinder(0.2, 0.03),
        tp.ConvexHull(CLOUD * (0.1, 0.02, 0.02) + 0.3),
        tp.ConvexHull(CLOUD * (0.1, 0.07, 0.01)),
        tp.ConvexHull(CLOUD / np.linalg.norm(CLOUD, axis=1)[:, None] * 0.1),
    ],
)
def test_balls_cover_a_link(shape):
    balls = cover_of(tp.Skeleton([tp.Link("base", shape=shape)]), 0, 1.0)
    points = np.random.default_rng(0).uniform(*bounds_of(shape), (3000, 3))
    inside = points[contains(shape, points)]
    assert (np.linalg.norm(inside[:, None] - balls[:, :3], axis=2) <= balls[:, 3]).any(axis=1).all()
