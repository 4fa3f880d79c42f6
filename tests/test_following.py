"""Following goals a step at a time: continuous, within the joints' speeds, and still when they are."""

import numpy as np
import pytest
from skeletons import figure, planar, two_links

import taichi_phys as tp
from taichi_phys.kinematics.follower import Follower
from taichi_phys.kinematics.speeds import top_speeds
from taichi_phys.runtime.memory import Memory

DT, NO_OBSTACLES = 1 / 60, np.zeros((0, 4, 4))
FIGURE = figure()
STANCE = FIGURE.limits.mean(axis=1)
QUARTER = np.pi / 2
SIX_AXES = tp.Skeleton.from_dh(
    [
        (0, QUARTER, 0.4, 0),
        (0.5, 0, 0, 0),
        (0, QUARTER, 0, QUARTER),
        (0, -QUARTER, 0.5, 0),
        (0, QUARTER, 0, 0),
        (0, 0, 0.1, 0),
    ]
)


def followed(skeleton, goals, q, steps, rest, dt=DT):
    """Each step's q, and its errors. `steps` has the targets of each."""
    follower, path = Follower(Memory(), skeleton, goals, [], 0.0), [np.asarray(q, float)]
    for targets in steps:
        path.append(follower.follow(path[-1], targets, np.asarray(rest, float), NO_OBSTACLES, dt))
    path = np.array(path)
    assert (np.abs(np.diff(path, axis=0)) <= top_speeds(skeleton) * dt + 1e-12).all()
    assert (path == path.clip(*skeleton.limits.T)).all()
    return path[1:], *follower.errors(path[1:], [np.array(each) for each in zip(*steps, strict=True)])


def reaches(skeleton, *links):
    return [tp.Reach(skeleton, link, (0, 0, 0)) for link in links]


def reversals(path):
    """The most that any joint makes, of moves that could be seen."""
    moves = [moves[np.abs(moves) > 1e-4] for moves in np.diff(path, axis=0).T]
    return max(int((each[1:] * each[:-1] < 0).sum()) for each in moves)


def out_and_back(sweep):
    phases = np.linspace(0, 2 * np.pi, 80)
    radii = 2 - 0.5 * np.cos(phases)
    return radii, radii[:, None] * np.c_[np.cos(sweep * phases), np.sin(sweep * phases), 0 * phases]


@pytest.mark.parametrize("sweep", [0, 0.1, -0.1])
@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("rest", [0, 1])
def test_an_arm_goes_out_of_reach_and_comes_back_bent_the_same_way(sweep, side, rest):
    arm, (radii, points), bend = two_links(), out_and_back(sweep), side * np.arccos(0.75)
    steps, start = points[:, None], (-bend, 2 * bend)
    path, distances, _ = followed(arm, reaches(arm, "tip"), start, steps, (0, side * rest), dt=1 / 20)
    assert distances[:, 0] == pytest.approx((radii - 2).clip(0), abs=1e-5)
    assert path[-1, 1] == pytest.approx(2 * bend, abs=1e-5) and (side * path[:, 1]).min() >= 0
    assert reversals(path) <= 3


def test_a_straight_arm_bends_for_a_target_on_its_own_line():
    arm, q = two_links(), np.zeros(2)
    for _ in range(5):
        q = (result := tp.solve_goals(tp.Reach(arm, "tip", (1.9, 0, 0)), q, dt=DT)).q
    assert result.converged and abs(q[1]) == pytest.approx(2 * np.arccos(0.95), abs=1e-4)


@pytest.mark.core
def test_a_step_goes_no_faster_than_a_joint_may():
    lever = tp.Skeleton([tp.Link("base"), tp.Link("arm", joint="revolute", max_speed=1.5)])
    result = tp.solve_goals(tp.Reach(lever, "arm", (0, 1, 0), offset=(1, 0, 0)), [0.2], dt=0.1)
    assert result.q == pytest.approx([0.35]) and not result.converged


def test_a_wrist_goes_straight_through_its_singularity():
    truth = np.linspace((0, 0.6, -1.0, 0.3, 0.5, 0.2), (0.4, 0.8, -1.2, 0.5, -0.5, -0.1), 61)
    steps = SIX_AXES.pose(truth, "tool")[:, None]
    path, distances, angles = followed(SIX_AXES, reaches(SIX_AXES, "tool"), truth[0], steps, truth[0])
    assert distances.max() < 1e-5 and angles.max() < 1e-4
    assert np.abs(path - truth).max() < 0.02 and reversals(path) <= 2


def test_a_wrist_that_passes_by_its_singularity_lags_and_catches_up():
    truth = np.linspace((0, 0.6, -1.0, 0, 0.5, 0), (0, 0.6, -1.0, 0, -0.5, 0), 90)
    poses = SIX_AXES.pose(truth, "tool")
    poses[:, 1, 3] += 0.002
    path, distances, angles = followed(
        SIX_AXES, reaches(SIX_AXES, "tool"), truth[0], poses[:, None], truth[0]
    )
    assert distances.max() < 2e-3 and distances[-20:].max() < 1e-5 and angles[-20:].max() < 1e-4
    assert reversals(path) <= 3


@pytest.mark.parametrize("as_pose", [False, True])
def test_a_still_target_out_of_reach_gives_a_still_arm(as_pose):
    pose = SIX_AXES.pose(np.full(6, 0.7), "tool")
    pose[:3, 3] = 1.5, -0.7, 1.2
    steps = [[pose if as_pose else pose[:3, 3]]] * 80
    path, distances, _ = followed(SIX_AXES, reaches(SIX_AXES, "tool"), np.full(6, 0.3), steps, np.ones(6))
    assert distances[-1] > 0.5 and np.ptp(path[-20:], axis=0).max() < 1e-5


def test_an_eye_that_cannot_turn_far_enough_keeps_still():
    goals, steps = [tp.LookAt(FIGURE, "head", (0, 0, 0))], [[np.array([-2, 0.5, 0.4])]] * 80
    path, _, angles = followed(FIGURE, goals, STANCE, steps, STANCE)
    assert angles[-1] > 0.1 and np.ptp(path[-20:], axis=0).max() < 1e-5


def test_feet_stay_planted_as_the_pelvis_sways_and_a_hand_strains():
    links = "left_foot", "right_foot", "left_hand"
    steps = np.tile([FIGURE.pose(STANCE, link) for link in links], (90, 1, 1, 1))
    steps[:, :, :3, 3] += 0.06 * np.sin(np.arange(90)[:, None, None] * DT * np.array([5, 7, 9]))
    steps[:, 2, 0, 3] += 2
    _, distances, angles = followed(FIGURE, reaches(FIGURE, *links), STANCE, steps, STANCE)
    assert distances[:, :2].max() < 2e-6 and angles[:, :2].max() < 1e-5 and distances[:, 2].min() > 1


@pytest.mark.parametrize("dt", [1 / 15, 1 / 240])
def test_spare_freedom_drifts_at_a_rate_that_does_not_depend_on_the_step(dt):
    joints = [tp.Link(name, joint="revolute") for name in ("one", "other")]
    twins = tp.Skeleton([tp.Link("base"), *joints, tp.Link("tip", position=(1, 0, 0))])
    steps = [[np.array([1.0, 0, 0])]] * round(0.4 / dt)
    path, distances, _ = followed(twins, reaches(twins, "tip"), (1, -1), steps, (0, 0), dt)
    assert path[-1, 0] == pytest.approx(np.exp(-2 * 0.4), rel=1e-3) and distances.max() < 1e-6


def test_joints_with_no_goal_go_to_rest_at_their_top_speed():
    arm, rest = planar(2), np.array([1.0, -0.1])
    for goals in [], reaches(arm, "tip"):
        follower = Follower(Memory(), arm, goals, [], 0.0)
        q = follower.follow(np.zeros(2), [None] * len(goals), rest, NO_OBSTACLES, DT)
        assert q.tolist() == [top_speeds(arm)[0] * DT, -0.1]


def test_a_step_depends_on_its_arguments_alone():
    follower = Follower(Memory(), FIGURE, reaches(FIGURE, "left_hand", "right_hand"), [None], 0.02)
    pose, floor = FIGURE.pose(0.9 * STANCE, "left_hand"), np.eye(4)[None]
    first = follower.follow(STANCE, [pose, None], STANCE, floor, DT)
    follower.follow(0 * STANCE, [np.ones(3), pose], STANCE, floor, None)
    assert (follower.follow(STANCE, [pose, None], STANCE, floor, DT) == first).all()
