"""Closed-form inverse kinematics, against forward kinematics and against SciPy."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import least_squares
from skeletons import chain_of, two_links

import taichi_phys as tp
from taichi_phys.kinematics.closed_form import nearest_solution

X, Y, Z = np.eye(3)
ORIGIN = np.zeros(3)
SEEDS = st.integers(0, 2**32)


def apart(a, b):
    """The widest difference of any joint, but for whole turns."""
    return np.abs((a - b + np.pi) % (2 * np.pi) - np.pi).max(axis=-1)


def is_inside(skeleton, q):
    return ((skeleton.limits[:, 0] <= q) & (q <= skeleton.limits[:, 1])).all()


def configurations(skeleton, count, seed=0):
    return np.random.default_rng(seed).uniform(*skeleton.limits.T, (count, len(skeleton.limits)))


def check_lists(skeleton, q, link="tool", tolerance=1e-5):
    """Each list holds the configuration that it came from, and nothing twice or wrong."""
    poses = skeleton.pose(q, link)
    lists = [tp.all_ik_solutions(skeleton, link, pose) for pose in poses]
    for original, listed in zip(q, lists, strict=True):
        assert apart(listed, original).min() < tolerance
        assert (apart(listed[:, None], listed) < 1e-5).sum() == len(listed)
    everything = np.concatenate(lists)
    assert is_inside(skeleton, everything)
    assert np.abs(skeleton.pose(everything, link) - poses.repeat(list(map(len, lists)), axis=0)).max() < 1e-6


def random_arm(family, seed):
    """Nothing in it is square or level but what the family demands."""
    rng = np.random.default_rng(seed)
    (a, b, c, d, e, f), (p, q, r, s, t, tool) = rng.normal(size=(6, 3)), rng.uniform(-0.5, 0.5, (6, 3))
    wrist = [(axis, t + axis * rng.uniform(-0.1, 0.1)) for axis in (d, e, f)]
    axes = {
        "skew": [(a, p), (b, q), (c, r), *wrist],
        "parallel elbow": [(a, p), (b, q), (-b, r), *wrist],
        "parallel shoulder": [(a, p), (a, q), (c, r), *wrist],
        "meeting shoulder": [(a, p), (b, p + b / 9), (c, r), *wrist],
        "spherical hip": [*wrist, (a, p), (a, q), (c, r)],
        "three parallel": [(a, p), (b, q), (-b, r), (b, s), *wrist[1:]],
        "five axes": [(a, p), (b, q), (b, r), *wrist[1:]],
        "plane": [(a, p), (a, q), (-a, r)],
        "ball wrist": [(a, p), (b, q), (b, r), (None, t)],
    }
    return chain_of(axes[family], tool, seed=seed)


SIX_AXES = [
    "skew",
    "parallel elbow",
    "parallel shoulder",
    "meeting shoulder",
    "spherical hip",
    "three parallel",
]


def upright_arm(limits=None):
    """At zero it is stretched out, with axes 1, 4 and 6 in line: singular in all three ways."""
    heights = 0, 0.4, 0.9, 1.1, 1.3, 1.4
    return chain_of([(a, h * Z) for a, h in zip((Z, Y, Y, Z, Y, Z), heights, strict=True)], 1.5 * Z, limits)


def offset_arm(quarter=np.pi / 2, half=0.0, limits=None):
    """Of the UR family. With `half`, axes 3 and 4 are turned by that much from axis 2."""
    a, d = (0, -0.5, -0.4, 0, 0, 0), (0.15, 0, 0, 0.12, 0.1, 0.08)
    return tp.Skeleton.from_dh(
        np.c_[a, (quarter, half, 0, quarter, -quarter, 0), d, np.zeros(6)], limits=limits
    )


def limb(shoulder, wrist=(), limits=None):
    """It hangs straight down at zero, with bones of 0.3 and 0.25 m."""
    axes = [*((a, ORIGIN) for a in shoulder), (Y, -0.3 * Z), *((a, -0.55 * Z) for a in wrist)]
    return chain_of(axes, (-0.65 if wrist else -0.55) * Z, limits)


def bearing(points, towards):
    """The direction of each point from the line through the origin."""
    line = towards / np.linalg.norm(towards, axis=-1, keepdims=True)
    across = points - (points * line).sum(axis=-1, keepdims=True) * line
    return across / np.linalg.norm(across, axis=-1, keepdims=True)


@pytest.mark.parametrize("file", ["kuka_kr16_support/urdf/kr16_2.urdf", "lrmate200id.urdf", "ur5_robot.urdf"])
@pytest.mark.filterwarnings("ignore::taichi_phys.SceneWarning")
def test_lists_of_real_arms_hold_the_original(corpus, file):
    arm = tp.load_urdf(corpus / "robots" / file)
    check_lists(arm, np.vstack([np.zeros(6), configurations(arm, 1000)]), "tool0")


@pytest.mark.parametrize("family", [*SIX_AXES, "five axes", "plane"])
@settings(max_examples=4)
@given(SEEDS)
def test_lists_of_random_arms_hold_the_original(family, seed):
    arm = random_arm(family, seed)
    check_lists(arm, configurations(arm, 4, seed))


@pytest.mark.parametrize("family", ["skew", "three parallel"])
def test_numeric_restarts_find_the_list_and_nothing_else(family):
    arm = random_arm(family, 3)
    (original, *starts), step = configurations(arm, 25), 1e-7
    pose = arm.pose(original, "tool")

    def errors(q):
        return (arm.pose(q, "tool") - pose)[..., :3, :].reshape(*q.shape[:-1], 12)

    def slopes(q):
        here, *moved = errors(q + step * np.eye(7, 6, -1))
        return (moved - here).T / step

    fits = [least_squares(errors, start, slopes, method="lm", max_nfev=25) for start in starts]
    gaps = apart(
        np.array([f.x for f in fits if f.cost < 1e-18])[:, None], tp.all_ik_solutions(arm, "tool", pose)
    )
    assert gaps.min(axis=0).max() < 1e-6
    assert gaps.min(axis=1).max() < 1e-6


@pytest.mark.parametrize(("quarter", "half"), [(1.5708, 3.1416), (1.57, 3.14)])
def test_rounded_angles_are_recognised_and_polished_away(quarter, half):
    arm = offset_arm(quarter, half)
    check_lists(arm, configurations(arm, 10), tolerance=1e-4)
    assert len(tp.all_ik_solutions(arm, "tool", arm.pose(np.zeros(6), "tool")))


@pytest.mark.parametrize("arm", [upright_arm(), offset_arm()])
def test_singular_poses_are_solved_and_leave_free_joints_where_they_were(arm):
    q = np.array(list(itertools.product([0, np.pi / 2], [0, -1], [0, 2], [0, 0.7], [0, np.pi], [0, -0.4])))
    poses = arm.pose(q, "tool")
    assert nearest_solution(arm, "tool", poses, q) == pytest.approx(q, abs=1e-6)
    assert arm.pose(nearest_solution(arm, "tool", poses, np.ones(6)), "tool") == pytest.approx(
        poses, abs=1e-6
    )
    assert tp.all_ik_solutions(arm, "tool", poses[0])[0] == pytest.approx(np.zeros(6), abs=1e-9)


def test_a_continuum_is_stood_for_by_a_member_inside_the_limits():
    arm = upright_arm({0: (-0.5, 0.5), 3: (-0.5, 0.5), 5: (-0.5, 0.5)})
    bent, straight = ([turn, lean, 0, 0.4, 0, 0.45] for turn, lean in ((0.2, 0.3), (0.45, 0)))
    listed = tp.all_ik_solutions(arm, "tool", arm.pose(bent, "tool"))
    assert listed == pytest.approx(np.array([[0.2, 0.3, 0, 0.35, 0, 0.5]]), abs=1e-6)
    listed = tp.all_ik_solutions(arm, "tool", arm.pose(straight, "tool"))
    assert listed == pytest.approx(np.array([[0.3, 0, 0, 0.5, 0, 0.5]]), abs=1e-6)


def test_the_edge_of_reach_has_one_solution_and_beyond_it_none():
    counts = [len(tp.all_ik_solutions(two_links(), "tip", (x, 0, 0))) for x in (1.9999, 2, 2.0001)]
    assert counts == [2, 1, 0]
    assert tp.all_ik_solutions(upright_arm(), "tool", np.diag([1.0, 1, 1, 1]) + 9 * np.eye(4, k=3)).shape == (
        0,
        6,
    )


def test_joints_take_the_turn_nearest_zero_or_nearest_q0():
    arm = offset_arm(limits=[(-7, 7)] * 5 + [(4, 11)])
    q = np.array([6.5, -6, 1, 4, -5, 10.5])
    listed = tp.all_ik_solutions(arm, "tool", arm.pose(q, "tool"))
    assert np.abs(listed[:, :5]).max() <= np.pi
    assert listed[:, 5].max() < 4 + 2 * np.pi
    assert nearest_solution(arm, "tool", arm.pose(q, "tool"), q + 0.2) == pytest.approx(q)


def test_following_passes_through_a_wrist_singularity():
    arm = upright_arm()
    path = np.linspace([0.2, 0.5, 0.9, 0.8, 0.3, -0.6], [0.4, 0.3, 1.1, 0.8, -0.3, -0.2], 21)
    q = path[0]
    for wanted in path:
        q = nearest_solution(arm, "tool", arm.pose(wanted, "tool"), q)
        assert q == pytest.approx(wanted, abs=1e-6)


def test_two_links_that_start_straight_bend_stretch_or_rest_on_their_limit():
    free = tp.solve_ik(two_links(), "tip", [X, 3 * X], "analytic")
    assert np.abs(free.q) == pytest.approx(np.radians([[60, 120], [0, 0]]))
    assert (free.converged.tolist(), free.position_error[1]) == ([True, False], pytest.approx(1))
    arm = two_links(elbow=(-np.pi / 2, np.pi / 2))
    held = tp.solve_ik(arm, "tip", X, "analytic")
    assert (held.converged, held.position_error) == (False, pytest.approx(np.sqrt(2) - 1))
    for start in held.q, -held.q:
        assert tp.solve_ik(arm, "tip", X, "analytic", start).q == pytest.approx(start, abs=1e-4)


def test_a_pole_picks_the_side_of_an_elbow_that_cannot_swivel():
    arm, poles = two_links(), np.array([(0, 5, 1), (3, -1, 0)], float)
    q = nearest_solution(arm, "tip", np.array([X, X]), np.array([1.0, -2.0]), poles)
    assert arm.pose(q, "lower")[:, 1, 3] == pytest.approx([np.sqrt(0.75), -np.sqrt(0.75)])
    arm = upright_arm()
    pose = arm.pose([0.3, 0.6, 1.2, 0, 0.5, 0], "tool")
    high, low = nearest_solution(arm, "tool", np.array([pose, pose]), np.zeros(6), np.array([9 * Z, -9 * Z]))
    assert arm.pose(high, "link3")[2, 3] > arm.pose(low, "link3")[2, 3] + 0.3


@pytest.mark.parametrize("shoulder", [[None], [Z, Y, Z], [X, Y, Z]])
@pytest.mark.parametrize("wrist", [[], [None], [Z, Y, Z]])
def test_a_limb_turns_its_elbow_to_the_pole(shoulder, wrist):
    arm = limb(shoulder, wrist)
    poses, poles = arm.pose(configurations(arm, 20), "tool"), np.random.default_rng(1).normal(size=(20, 3))
    targets = poses if wrist else poses[:, :3, 3]
    q = nearest_solution(arm, "tool", targets, np.zeros(len(arm.limits)), poles)
    reached = arm.pose(q, "tool")
    assert (reached if wrist else reached[:, :3, 3]) == pytest.approx(targets, abs=1e-6)
    elbows, wrists = (arm.pose(q, link)[:, :3, 3] for link in arm.link_names[len(shoulder) + 1 :][:2])
    assert bearing(elbows, wrists) == pytest.approx(bearing(poles, wrists), abs=1e-6)


def test_a_knee_faces_the_pole_out_of_reach_and_back():
    leg, q, pole = limb([None], limits={1: (0, 2.5)}), np.zeros(4), np.array([1, 0.5, 0])
    for depth in 0.7, 0.55, 0.5, 0.6, 0.05:
        q = nearest_solution(leg, "tool", -depth * Z, q, pole)
        assert leg.pose(q, "link1")[:3, 0] @ pole / np.linalg.norm(pole) > 0.4
        assert leg.pose(q, "link2")[:3, 1] @ pole == pytest.approx(0, abs=1e-6)
    assert q[3] == 2.5


def test_an_elbow_swivels_from_the_pole_only_as_far_as_the_limits_demand():
    leg = limb([Z, X, Y], limits={0: (-0.5, 0.5), 1: (-1, 1), 3: (0, 2.5)})
    q = nearest_solution(leg, "tool", -0.4 * Z, np.zeros(4), X + 2 * Y)
    assert leg.pose(q, "tool")[:3, 3] == pytest.approx(-0.4 * Z, abs=1e-6)
    assert q[:2] == pytest.approx([0.5, 0], abs=1e-6)


@pytest.mark.parametrize(
    "arm",
    [
        limb([None]),
        limb([X, Y]),
        limb([Z, Y, Z], [Z, Y, Z]),
        limb([None], [X, Y]),
        offset_arm(),
        random_arm("ball wrist", 0),
    ],
)
def test_what_is_reachable_is_reached_and_a_q0_that_is_there_stays(arm):
    q = configurations(arm, 12) / 2
    poses = arm.pose(q, "tool")
    for targets, part in (poses, np.s_[:]), (poses[:, :3, 3], np.s_[:, :3, 3]):
        assert nearest_solution(arm, "tool", targets, q) == pytest.approx(q, abs=1e-6)
        reached = arm.pose(nearest_solution(arm, "tool", targets, 0 * q), "tool")
        assert reached[part] == pytest.approx(targets, abs=1e-6)


def test_a_target_out_of_reach_gets_a_pose_that_scipy_cannot_better():
    arm = upright_arm({1: (-1, 1), 4: (-1.5, 1.5)})
    targets = np.array([(2, 1, 1), (0.3, -0.2, -1), (0, 1, 3)], float)
    for target, q in zip(targets, nearest_solution(arm, "tool", targets, np.zeros(6)), strict=True):
        errors = lambda q, target=target: arm.pose(q, "tool")[:3, 3] - target  # noqa: E731
        fit = least_squares(errors, 0.99 * q, bounds=arm.limits.T, max_nfev=15)
        assert is_inside(arm, q)
        assert np.linalg.norm(errors(q)) < np.linalg.norm(fit.fun) + 1e-4


def test_joints_off_the_chain_stay_and_batches_keep_their_shape():
    base, *rest = two_links().links
    tail = tp.Link("tail", joint="prismatic", limits=(1, 2))
    arm = tp.Skeleton([base, tail, tp.Link("mount", parent="base"), *rest])
    q = nearest_solution(arm, "tip", np.tile(X, (2, 600, 1)), np.array([1.5, 1, -1]))
    assert q == pytest.approx(np.tile([1.5, np.pi / 3, -2 * np.pi / 3], (2, 600, 1)))
    assert tp.all_ik_solutions(arm, "tip", X)[:, 0].tolist() == [1, 1]
    assert nearest_solution(arm, "tip", np.zeros((0, 3)), np.ones(3)).shape == (0, 3)


OFFSET_WRIST = [(Z, ORIGIN), (Y, Z), (Y, 2 * Z), (Z, 2.5 * Z), (Y, 3 * Z), (Z, 3 * Z + 0.088 * X)]


@pytest.mark.parametrize(
    ("skeleton", "target", "message"),
    [
        (chain_of(OFFSET_WRIST, 4 * Z), np.eye(4), "last three axes miss each other by 88 mm.*method='dls'"),
        (limb([Z, Y, Z], [Z, Y, Z]), np.eye(4), "has 7 joints, so a pose has no end of solutions.*pole"),
        (upright_arm(), X, "has 6 joints, so a point has no end of solutions. Give an orientation"),
        (chain_of([(Z, k * X) for k in range(8)], 9 * X), X, "has 8 joints"),
        (chain_of([(Z, ORIGIN), (Y, X)], 2 * X), X, "axes are not parallel"),
        (chain_of([(Z, ORIGIN), (Z, X)], X), X, "does not move the link's origin"),
        (chain_of([(Z, ORIGIN), (Z, Z), (Y, X)], 2 * X), X, "1 and 2 share one axis"),
        (tp.Skeleton.from_dh(np.eye(2, 4), joints=["revolute", "prismatic"]), X, "'joint2' is prismatic"),
        (upright_arm(), np.stack([np.eye(4)] * 2), "one 4×4 pose"),
        (upright_arm(), 2 * np.eye(4), "is no pose"),
        (two_links(), X, "has no link 'tool'"),
        ("arm.urdf", X, "must be a Skeleton"),
    ],
)
def test_what_has_no_list_is_refused_with_the_reason(skeleton, target, message):
    with pytest.raises(tp.SceneError, match=message):
        tp.all_ik_solutions(skeleton, "tool", target)


def test_a_pose_out_of_reach_is_missed_by_as_much_as_under_dls():
    arm = upright_arm({4: (-1.5, 1.5)})
    poses = arm.pose([(0.3, 0.9, 0.4, 0.5, 1.2, 0), (-1, 0.2, 0.9, 2, -0.7, 1)], "tool")
    poses[:, :3, 3] *= 1.5
    closed, iterated = (tp.solve_ik(arm, "tool", poses, method) for method in ("analytic", "dls"))
    assert not closed.converged.any()
    assert closed.position_error == pytest.approx(iterated.position_error, abs=1e-3)
    assert closed.rotation_error == pytest.approx(iterated.rotation_error, abs=1e-2)


def test_a_pose_may_be_a_position_and_an_orientation():
    arm = tp.Skeleton.from_dh([(1, 0, 0, 0), (1, 0, 0, 0)])
    result = tp.solve_ik(arm, "tool", ((1, 1, 0), (0, 0, 0.5**0.5, 0.5**0.5)), method="analytic")
    assert result.q == pytest.approx([0, np.pi / 2], abs=1e-6)
    with pytest.raises(tp.SceneError, match="array of numbers"):
        tp.Reach(arm, "tool", ((0, 0, (1, 2)), (0, 0, 0, 1)))
