"""Several goals at once: meeting them, sharing a miss, and spending the freedom that is left."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation
from skeletons import figure, planar, two_links

import taichi_phys as tp

FIGURE = figure()
LIMBS = "left_hand", "right_hand", "left_foot", "right_foot"


def anywhere(skeleton, count, seed=0):
    return np.random.default_rng(seed).uniform(*skeleton.limits.T, (count, len(skeleton.limits)))


def assert_limbs_meet_their_goals(skeleton, links, as_poses, count):
    poses = [skeleton.pose(anywhere(skeleton, count), link) for link in links]
    targets = poses if as_poses else [pose[:, :3, 3] for pose in poses]
    result = tp.solve_goals([tp.Reach(skeleton, *pair) for pair in zip(links, targets, strict=True)])
    assert result.converged.all()
    assert (result.q == result.q.clip(*skeleton.limits.T)).all()
    for index, (link, pose) in enumerate(zip(links, poses, strict=True)):
        found = skeleton.pose(result.q, link)
        distances = np.linalg.norm((found - pose)[:, :3, 3], axis=1)
        angles = (
            Rotation.from_matrix(found[:, :3, :3].swapaxes(1, 2) @ pose[:, :3, :3]).magnitude() * as_poses
        )
        assert distances.max() < 1e-4 and angles.max() < 1e-3
        assert result.position_error[:, index] == pytest.approx(distances, abs=1e-12)
        assert result.rotation_error[:, index] == pytest.approx(angles, abs=1e-9)


@pytest.mark.parametrize("as_poses", [False, True])
def test_a_figure_meets_goals_for_both_hands_and_both_feet(as_poses):
    assert_limbs_meet_their_goals(FIGURE, LIMBS, as_poses, 60)


@pytest.mark.parametrize("as_poses", [False, True])
def test_the_g1_meets_goals_for_both_hands_and_both_feet(corpus, as_poses):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tp.SceneWarning)  # its meshes are absent
        g1 = tp.load_urdf(corpus / "robots/g1_29dof.urdf")
    links = [f"{side}_{end}" for end in ("rubber_hand", "ankle_roll_link") for side in ("left", "right")]
    assert_limbs_meet_their_goals(g1, links, as_poses, 100)


@pytest.mark.core
def test_two_goals_for_one_link_meet_at_their_weighted_mean():
    arm, points = two_links(), np.array([(1.2, 0.5, 0), (0.8, 1.1, 0)])
    goals = [tp.Reach(arm, "tip", points[0], weight=3), tp.Reach(arm, "tip", points[1])]
    result = tp.solve_goals(goals, q0=(0.2, 1.0), restarts=0)
    assert arm.pose(result.q, "tip")[:3, 3] == pytest.approx((3 * points[0] + points[1]) / 4, abs=2e-5)
    assert result.position_error == pytest.approx(np.hypot(0.4, 0.6) * np.array([0.25, 0.75]), abs=2e-5)
    assert not result.converged


@given(st.floats(-4, 4), st.floats(0.3, 2.5), st.floats(0.2, 3))
def test_a_lever_between_two_goals_points_along_their_weighted_sum(exponent, angle, distance):
    lever, weight = planar(1), 10**exponent
    points = np.array([(1, 0, 0), (distance * np.cos(angle), distance * np.sin(angle), 0)])
    goals = [tp.Reach(lever, "tip", points[0], weight=weight), tp.Reach(lever, "tip", points[1])]
    x, y, _ = weight * points[0] + points[1]
    assert tp.solve_goals(goals, restarts=2).q[0] == pytest.approx(np.arctan2(y, x), abs=1e-4)


def test_goals_that_can_all_be_met_are_met_whatever_the_weights_the_rest_and_the_margin():
    low, high = FIGURE.limits.T
    edges = np.where(
        anywhere(FIGURE, 8) < (low + high) / 2, 0.97 * low + 0.03 * high, 0.03 * low + 0.97 * high
    )
    goals = [
        tp.Reach(FIGURE, link, FIGURE.pose(edges, link), weight=weight)
        for link, weight in zip(LIMBS, (1e6, 1e-6, 1, 30), strict=True)
    ]
    assert tp.solve_goals(goals, rest=anywhere(FIGURE, 8, seed=1)).converged.all()


def test_an_eye_turns_to_its_target_while_a_hand_reaches():
    eye, axis, balls = (
        np.array([0.1, 0, 0.1]),
        np.array([0.8, 0, 0.6]),
        np.array([(1, 1, 1), (0.4, -0.3, 0.9)]),
    )
    look = tp.LookAt(FIGURE, "head", balls, axis=axis, offset=eye)
    result = tp.solve_goals([look, tp.Reach(FIGURE, "left_hand", (0.4, 0.2, 0.3))])
    heads = FIGURE.pose(result.q, "head")
    sights = balls - heads[:, :3, 3] - heads[:, :3, :3] @ eye
    assert heads[:, :3, :3] @ axis == pytest.approx(
        sights / np.linalg.norm(sights, axis=1)[:, None], abs=1e-4
    )
    assert result.converged.all() and not result.position_error[:, 0].any()


def test_an_eye_turns_round_to_a_target_straight_behind_it():
    result = tp.solve_goals(tp.LookAt(two_links(), "tip", (-5, 0, 0)), restarts=0)
    assert result.converged


def test_a_straight_arm_needs_no_restart_to_bend():
    result = tp.solve_goals(tp.Reach(two_links(), "tip", (1, 0, 0)), restarts=0)
    assert result.converged and abs(result.q[1]) == pytest.approx(np.radians(120), abs=1e-4)


def test_slides_mimics_and_wound_up_joints_are_solved():
    crane = tp.Skeleton(
        [
            tp.Link("base"),
            tp.Link("mast", joint="continuous"),
            tp.Link("boom", joint="prismatic", axis=(1, 0, 0), position=(0, 0, 1), limits=(0.2, 3)),
            tp.Link("finger", joint="revolute", axis=(0, 1, 0), limits=(0, 1)),
            tp.Link(
                "nail", joint="revolute", axis=(0, 1, 0), position=(0.3, 0, 0), mimic=("finger", 1.5, 0.1)
            ),
            tp.Link("tip", position=(0.2, 0, 0)),
        ]
    )
    q = np.array([20000.3, 2.5, 0.7])
    result = tp.solve_goals(tp.Reach(crane, "tip", crane.pose(q, "tip")), q0=(20000, 0.2, 0), restarts=0)
    assert result.converged and result.q == pytest.approx(q, abs=1e-4)


@pytest.mark.parametrize("field", ["rest", "q0"])
@pytest.mark.parametrize("posture", [(0.3, 0.9, -0.4, 0.8, 0.5), (0.2, 0.3, 0.3, 0.2, 2.0)])
def test_spare_freedom_comes_as_near_a_posture_as_scipy_can(field, posture):
    arm, target = planar(5, limit=2.8), np.array([1.5, 2.5, 0])
    meets = {"type": "eq", "fun": lambda q: (arm.pose(q, "tip")[:3, 3] - target)[:2]}
    best = minimize(lambda q: ((q - posture) ** 2).sum(), posture, constraints=meets, tol=1e-10)
    result = tp.solve_goals(tp.Reach(arm, "tip", target), **{field: posture})
    assert result.converged and result.q == pytest.approx(best.x, abs=1e-3)


def test_spare_freedom_takes_a_joint_away_from_its_limit():
    arm, q0 = planar(4, limit=1.0), np.array([0.2, 1.0, 0.3, 0.1])
    result = tp.solve_goals(tp.Reach(arm, "tip", arm.pose(q0, "tip")[:3, 3]), q0)
    assert result.converged and result.q[1] < 0.9


def test_a_rest_posture_that_meets_the_goals_is_the_answer_even_on_a_limit():
    arm, rest = planar(4, limit=1.0), np.array([0.2, 1.0, 0.3, 0.1])
    result = tp.solve_goals(tp.Reach(arm, "tip", arm.pose(rest, "tip")[:3, 3]), (0, 0.5, 0.5, 0.5), rest)
    assert result.q == pytest.approx(rest, abs=1e-3)


def test_joints_that_move_no_goal_take_the_rest_posture_exactly():
    rest = anywhere(FIGURE, 1)[0]
    result = tp.solve_goals(tp.Reach(FIGURE, "left_foot", (0.2, 0.1, -0.7)), FIGURE.limits[:, 0], rest)
    idle = ~FIGURE.jacobian(rest, "left_foot").any(axis=0)
    assert (result.q[idle] == rest[idle]).all()


def test_a_hand_out_of_reach_is_reported_and_costs_a_foot_nothing():
    goals = [tp.Reach(FIGURE, "left_hand", (0, 30, 0.1)), tp.Reach(FIGURE, "left_foot", (0.2, 0.1, -0.7))]
    result = tp.solve_goals(goals, restarts=5)
    assert not result.converged and result.position_error[0] > 28 and result.position_error[1] < 1e-5


@pytest.mark.parametrize("distance", [3, 1e3, 1e9])
def test_an_arm_points_at_a_target_however_far(distance):
    result = tp.solve_goals(tp.Reach(two_links(), "tip", (0.6 * distance, 0.8 * distance, 0)), restarts=3)
    assert result.q == pytest.approx((np.arctan2(0.8, 0.6), 0), abs=1e-3)
    assert result.position_error[0] == pytest.approx(distance - 2)


def test_targets_and_starts_broadcast_and_each_is_solved_as_if_alone():
    arm, points = planar(4), np.random.default_rng(0).uniform(-1, 1, (3, 1, 3)) * (1, 1, 0) + (2, 0, 0)
    starts = np.random.default_rng(1).uniform(-1, 1, (2, 4))
    look = tp.LookAt(arm, "tip", (9, 0, 0))
    result = tp.solve_goals([tp.Reach(arm, "tip", points), look], starts)
    assert result.q.shape == (3, 2, 4) and result.position_error.shape == (3, 2, 2)
    assert result.converged.shape == (3, 2) and result.converged.all()
    assert (tp.solve_goals([tp.Reach(arm, "tip", points[2, 0]), look], starts[1]).q == result.q[2, 1]).all()
    assert tp.solve_goals(tp.Reach(arm, "tip", np.zeros((0, 3)))).q.shape == (0, 4)


def test_a_link_that_cannot_move_gets_its_true_error():
    for skeleton in two_links(), tp.Skeleton([tp.Link("base")]):
        result = tp.solve_goals(tp.Reach(skeleton, "base", (3, 4, 0)), restarts=1)
        assert not result.converged and result.position_error == 5


GOAL = tp.Reach(two_links(), "tip", np.ones((3, 3)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"goals": []}, "one or more Reach and LookAt"),
        ({"goals": [GOAL, tp.Reach(FIGURE, "head", (0, 0, 1))]}, "at index 1 is for another skeleton"),
        ({"goals": tp.Reach(tp.Robot(FIGURE), "head", (0, 0, 1))}, "Give it the robot's skeleton"),
        ({"q0": np.zeros((2, 2))}, "do not broadcast"),
        ({"rest": (0, 9)}, "rest gives joint 'lower' the value 9"),
        ({"dt": 0.01}, "there is no q0"),
        ({"dt": 0.01, "q0": (0, 0), "restarts": 3}, "cannot restart"),
        ({"dt": 0, "q0": (0, 0)}, "dt must be"),
        ({"clearance": -1}, "clearance must"),
        ({"obstacles": [tp.RigidBody(tp.Sphere(1))]}, "is a body that moves"),
        ({"obstacles": ["wall"]}, r"or \(shape, position\)"),
    ],
)
def test_bad_input_is_explained(arguments, message):
    with pytest.raises(tp.SceneError, match=message):
        tp.solve_goals(**{"goals": GOAL} | arguments)
