"""`solve_ik` by its iterative methods, judged by NumPy's forward kinematics and by trigonometry."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from skeletons import figure, two_links
from validation import validate

import taichi_phys as tp
from benchmarks.workloads.arm import ARMS
from taichi_phys import arrays
from taichi_phys.kinematics import search

METHODS = ["dls", "pseudoinverse", "transpose", "ccd", "fabrik"]
every_method = pytest.mark.parametrize("method", METHODS)


def arm_of(name):
    return tp.Skeleton.from_dh(
        [(*row, 0) for row in ARMS[name].rows], modified=True, limits=ARMS[name].limits
    )


def random_q(skeleton, *batch, seed=0):
    low, high = skeleton.limits.clip(-4, 4).T
    return np.random.default_rng(seed).uniform(low, high, (*batch, len(low)))


def solved(skeleton, link, targets, *arguments, **options):
    """The result, once its limits, errors and flags have been checked."""
    result, targets = tp.solve_ik(skeleton, link, targets, *arguments, **options), np.asarray(targets, float)
    poses, (low, high) = skeleton.pose(result.q, link), skeleton.limits.T
    is_pose = targets.shape[-2:] == (4, 4)
    distances = np.linalg.norm(poses[..., :3, 3] - (targets[..., :3, 3] if is_pose else targets), axis=-1)
    angles = np.zeros_like(distances)
    if is_pose:
        turns = targets[..., :3, :3] @ poses[..., :3, :3].swapaxes(-1, -2)
        angles = Rotation.from_matrix(turns.reshape(-1, 3, 3)).magnitude().reshape(distances.shape)
    near, aligned = options.get("position_tolerance", 1e-4), options.get("rotation_tolerance", 1e-3)
    assert result.q.dtype == np.float64
    assert ((low <= result.q) & (result.q <= high)).all()
    assert result.position_error == pytest.approx(distances, abs=1e-12, rel=1e-12)
    assert result.rotation_error == pytest.approx(angles, abs=1e-7)
    assert np.array_equal(result.converged, (distances <= near) & (angles <= aligned))
    return result


def medley(scale=1.0):
    """Every kind of joint on the way to 'tip', and a branch beside them."""
    x, y, z = scale * np.eye(3)
    return tp.Skeleton(
        [
            tp.Link("base"),
            tp.Link("branch", joint="revolute", position=y),
            tp.Link("turret", parent="base", joint="continuous", position=0.2 * z),
            tp.Link("boom", joint="prismatic", axis=(1, 0, 0), limits=(0, 0.5 * scale), position=0.1 * x),
            tp.Link("knuckle", joint="revolute", axis=(0, 1, 0), limits=(-1, 1), position=0.3 * x),
            tp.Link(
                "finger", joint="revolute", axis=(0, 1, 0), mimic=("knuckle", 0.5, 0.1), position=0.2 * x
            ),
            tp.Link("wrist", joint="ball", limits=(-1, 1), position=0.2 * x),
            tp.Link("tip", position=0.1 * x, orientation=(1, 2, 3, 4)),
        ]
    )


def tentacle(count, length):
    step, axes = (length / count, 0, 0), [(0, 0, 1), (0, 1, 0)]
    links = [
        tp.Link(f"link{k}", joint="revolute", axis=axes[k % 2], limits=(-0.3, 0.3), position=step)
        for k in range(count)
    ]
    return tp.Skeleton([tp.Link("base"), *links, tp.Link("tip", position=step)])


@every_method
@pytest.mark.parametrize("restarts", [None, 0])
def test_two_links_that_start_straight(method, restarts):
    options = {"q0": (0, 0), "restarts": restarts}
    near = solved(two_links(), "tip", (1, 0, 0), method, **options)
    assert near.converged
    validate("Elbow of two links, by the law of cosines, degrees", abs(np.degrees(near.q[1])), 120, abs=0.01)

    far = solved(two_links(), "tip", (3, 0, 0), method, **options)
    assert not far.converged
    assert far.position_error == pytest.approx(1, abs=1e-6)

    stiff = two_links(elbow=(-np.pi / 2, np.pi / 2))
    held = solved(stiff, "tip", (1, 0, 0), method, **options)
    assert not held.converged
    validate("Miss when the elbow is held to 90°, √2 − 1, m", held.position_error, np.sqrt(2) - 1, abs=1e-5)
    assert abs(held.q[1]) == pytest.approx(np.pi / 2, abs=1e-6)
    again = solved(stiff, "tip", (1, 0, 0), method, q0=held.q, restarts=restarts)
    assert again.q == pytest.approx(held.q, abs=1e-3)


@pytest.mark.core
@every_method
def test_every_kind_of_joint_reaches_points_and_poses(method):
    skeleton = medley()
    q = 0.5 * random_q(skeleton, 3)
    poses, q0 = skeleton.pose(q, "tip"), q + 0.1
    for targets in poses, poses[:, :3, 3]:
        result = solved(skeleton, "tip", targets, method, q0=q0)
        assert result.converged.all()
        assert np.array_equal(result.q[:, 0], q0[:, 0])  # the branch


@every_method
@pytest.mark.parametrize("scale", [0.02, 30])
def test_any_scale_is_solved(method, scale):
    skeleton = medley(scale)
    q = random_q(medley(), 20) * [1, 1, scale, 1, 1, 1, 1]
    assert solved(skeleton, "tip", skeleton.pose(q, "tip")[:, :3, 3], method).converged.all()


@every_method
def test_a_long_tentacle_reaches_and_stretches(method):
    skeleton = tentacle(100, 2.0)
    assert solved(skeleton, "tip", skeleton.pose(random_q(skeleton, 4), "tip"), method).converged.all()
    way = np.array([np.cos(0.2), np.sin(0.2), 0])
    far = solved(skeleton, "tip", (0.02, 0, 0) + 3 * way, method, restarts=0)
    assert far.position_error == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("name", ARMS)
def test_real_arms_reach_nearly_every_pose(name):
    result = solved(arm_of(name), "tool", ARMS[name].targets())
    assert ARMS[name].judge(result.q, position_only=False).passes


@pytest.mark.parametrize("method", METHODS[1:])
def test_the_other_methods_reach_most_poses_of_a_real_arm(method):
    assert solved(arm_of("Panda"), "tool", ARMS["Panda"].targets()[:50], method).converged.mean() >= 0.95


def test_the_benchmarks_arms_are_the_real_ones(corpus):
    for name, file, link in ("Panda", "panda.urdf", "panda_link8"), ("UR5", "ur5_robot.urdf", "ee_link"):
        with pytest.warns(tp.SceneWarning):
            real = tp.load_urdf(corpus / "robots" / file)
        q, count = random_q(real, 20), len(ARMS[name].rows)
        base = np.diag([-1, -1, 1, 1]) if name == "UR5" else np.eye(4)
        tools = np.linalg.inv(base @ ARMS[name].poses(q[:, :count])) @ real.pose(q, link)
        assert np.ptp(tools, axis=0).max() < 1e-9
        assert np.abs(tools[:, :3, 3]).max() < 1e-9
        assert real.limits[:count] == pytest.approx(np.array(ARMS[name].limits))


@given(
    kinds=st.lists(
        st.sampled_from(["revolute", "continuous", "prismatic", "ball", "fixed", "mimic"]),
        min_size=1,
        max_size=8,
    ),
    method=st.sampled_from(METHODS),
    seed=st.integers(0, 1000),
    is_pose=st.booleans(),
)
def test_random_chains_get_true_answers(kinds, method, seed, is_pose):
    rng, links = np.random.default_rng(seed), [tp.Link("base"), tp.Link("first", joint="revolute")]
    for k, kind in enumerate(kinds):
        joint = {"joint": kind, "axis": rng.normal(size=3), "limits": (-rng.uniform(0, 2), rng.uniform(0, 2))}
        if kind == "mimic":
            joint |= {"joint": "revolute", "mimic": ("first", rng.uniform(-1.5, 1.5), 0.2)}
        idle = {"fixed": "axis limits", "continuous": "limits", "mimic": "limits", "ball": "axis"}.get(
            kind, ""
        )
        joint = {field: value for field, value in joint.items() if field not in idle.split()}
        links.append(tp.Link(f"{k}", position=rng.normal(0, 0.3, 3), orientation=rng.normal(size=4), **joint))
    skeleton, link = tp.Skeleton(links), links[-1].name
    poses = skeleton.pose(random_q(skeleton, 8, seed=seed), link)
    poses[0, :3, 3] += 100
    result = solved(skeleton, link, poses if is_pose else poses[:, :3, 3], method)
    assert not result.converged[0]
    assert result.converged[1:].sum() >= (7 if method == "dls" else 5)


@every_method
def test_tolerances_finer_than_f32_are_met(method):
    skeleton = arm_of("Panda")
    q = ARMS["Panda"].home + np.random.default_rng(0).uniform(-0.8, 0.8, (10, 7))
    fine = {"position_tolerance": 1e-11, "rotation_tolerance": 1e-11}
    assert solved(skeleton, "tool", skeleton.pose(q, "tool"), method, **fine).converged.all()


def test_a_tolerance_finer_than_f64_is_reported_as_missed():
    targets = np.random.default_rng(0).uniform(0.3, 1, (20, 3)) * (1, 1, 0)
    result = tp.solve_ik(two_links(), "tip", targets, position_tolerance=1e-30)
    assert np.array_equal(result.converged, result.position_error == 0)
    assert 0 < result.position_error.max() < 1e-14


@pytest.mark.parametrize("distance", [2.001, 3, 1000])
def test_a_target_out_of_reach_is_pointed_at(distance):
    result = solved(two_links(), "tip", (0, distance, 0), q0=(1, 1))
    assert not result.converged
    assert result.position_error == pytest.approx(distance - 2, abs=5e-6 * distance)


@every_method
def test_the_farthest_target_gets_finite_answers(method):
    assert solved(medley(), "tip", (3e38, -3e38, 0), method).position_error < np.inf


def test_an_answer_depends_on_the_seed_but_not_on_the_batch_or_the_launches(monkeypatch):
    skeleton, targets = arm_of("Panda"), ARMS["Panda"].targets()[:300]
    whole = tp.solve_ik(skeleton, "tool", targets).q
    assert not np.array_equal(tp.solve_ik(skeleton, "tool", targets, seed=1).q, whole)
    assert np.array_equal([tp.solve_ik(skeleton, "tool", target).q for target in targets[:20]], whole[:20])
    monkeypatch.setattr(search, "TARGETS_PER_THREAD", 1000)
    monkeypatch.setattr(search, "BATCH", 1)
    monkeypatch.setattr(search, "CPU_LAUNCH", 100)
    monkeypatch.setattr(arrays, "SLICE", 70)
    assert np.array_equal(tp.solve_ik(skeleton, "tool", targets).q, whole)


@pytest.mark.core
def test_a_search_resumes_where_a_launch_left_it(monkeypatch):
    skeleton, targets = arm_of("Panda"), ARMS["Panda"].targets()[:20]
    whole = solved(skeleton, "tool", targets)
    assert whole.converged.all()
    monkeypatch.setattr(search, "CPU_LAUNCH", 300)
    monkeypatch.setattr(search, "GPU_LAUNCH", 300)
    monkeypatch.setattr(search, "GPU_THREADS", 50)
    monkeypatch.setattr(search, "_searchers", {})
    assert np.array_equal(tp.solve_ik(skeleton, "tool", targets).q, whole.q)


def test_an_interrupted_search_leaves_the_next_unharmed(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("taichi_phys.runtime.memory.Buffer._allocate", interrupt)
        tp.solve_ik(two_links(), "tip", np.ones((7, 3)))
    assert solved(two_links(), "tip", (1, 1, 0)).converged


@pytest.mark.parametrize(
    ("skeleton", "link", "q0", "is_pose"),
    [
        (two_links(), "tip", (0.3, 1), False),
        (two_links(elbow=(-0.2, 2.5)), "tip", (0.3, 1), False),
        (arm_of("Panda"), "tool", (0.2, 0.1, 0.1, -2, 0.1, 2, 0.5), False),
        (arm_of("Panda"), "tool", (0.2, 0.1, 0.1, -2, 0.1, 2, 0.5), True),
        (arm_of("UR5"), "tool", (0.2, -1.2, 1.5, -1, 1, 0), True),
    ],
)
def test_following_out_of_reach_and_back_is_continuous(skeleton, link, q0, is_pose):
    q = q0 + np.random.default_rng(0).uniform(-0.2, 0.2, (8, len(q0)))
    poses = skeleton.pose(q, link)
    shoulder = skeleton.pose(q0, skeleton.link_names[1])[:3, 3]
    outwards, moves, reached = poses[:, :3, 3] - shoulder, [], []
    for stretch in np.r_[np.linspace(1, 1.9, 90), np.full(5, 1.9), np.linspace(1.9, 1, 90)]:
        poses[:, :3, 3] = shoulder + stretch * outwards
        result = tp.solve_ik(skeleton, link, poses if is_pose else poses[:, :3, 3], q0=q)
        moves.append(np.abs(result.q - q).max())
        reached.append(result.converged)
        q = result.q
    assert max(moves) < 0.5  # an elbow's last bend goes as the square root of the distance
    assert max(moves[91:95]) < 3e-3
    assert not np.any(reached[90]) and np.all(reached[-1])


def test_a_start_that_is_right_is_kept_exactly():
    skeleton = figure()
    q = random_q(skeleton, 5)
    assert np.array_equal(tp.solve_ik(skeleton, "left_hand", skeleton.pose(q, "left_hand"), q0=q).q, q)


def test_a_continuous_joint_comes_back_at_the_turn_nearest_its_start():
    wheel = tp.Skeleton(
        [tp.Link("base"), tp.Link("hub", joint="continuous"), tp.Link("rim", position=(1, 0, 0))]
    )
    angles, start = np.linspace(-3, 3, 7), 2 * np.pi * 10**5
    result = solved(wheel, "rim", np.c_[np.cos(angles), np.sin(angles), 0 * angles], q0=[start])
    assert result.q[:, 0] == pytest.approx(start + angles, abs=1e-4, rel=0)


@every_method
def test_a_slide_with_no_end_goes_as_far_as_it_must(method):
    rail = tp.Link("carriage", joint="prismatic", axis=(1, 0, 0))
    skeleton = tp.Skeleton(
        [tp.Link("base"), rail, tp.Link("arm", joint="revolute"), tp.Link("tip", position=(0.1, 0, 0))]
    )
    assert solved(skeleton, "tip", [(40, 0.05, 0), (-900, -0.02, 0)], method).converged.all()


def test_results_keep_the_leading_shape():
    skeleton, point = two_links(), np.array([1.0, 1, 0])
    for targets, q0, batch in [
        (point, None, ()),
        (np.tile(point, (2, 3, 1)), np.ones((3, 2)), (2, 3)),
        (point, np.ones((4, 2)), (4,)),
        (np.zeros((0, 4, 4)), None, (0,)),
    ]:
        result = tp.solve_ik(skeleton, "tip", targets, q0=q0)
        assert result.q.shape == (*batch, 2)
        assert result.converged.shape == result.position_error.shape == result.rotation_error.shape == batch


def test_a_link_that_nothing_moves_stays_where_it_is():
    result = solved(two_links(), "base", [(0, 0, 0), (0, 0, 2)], q0=(1, 1))
    assert result.converged.tolist() == [True, False]
    assert (result.q == 1).all()


def test_iterations_and_restarts_bound_the_search():
    skeleton, targets = arm_of("Panda"), ARMS["Panda"].targets()[:100]
    efforts = [{"iterations": 2, "restarts": 0}, {"restarts": 0}, {"restarts": 2}, {}]
    rates = [solved(skeleton, "tool", targets, **effort).converged.mean() for effort in efforts]
    assert rates[0] == 0 < rates[1] < rates[2] < rates[3] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"skeleton": "arm.urdf"}, "skeleton must be a Skeleton"),
        ({"link": "tipp"}, "Near matches: tip"),
        ({"targets": (1, 0)}, r"targets must be points \(..., 3\)"),
        ({"targets": (1, np.nan, 0)}, "targets holds nan"),
        ({"targets": 2 * np.eye(4)}, "is no pose"),
        ({"method": "dsl"}, "method cannot be 'dsl'"),
        ({"q0": (0, 90)}, "q0 gives joint 'lower' the value 90"),
        ({"q0": (0, 0, 0)}, "q0 must have the shape"),
        ({"q0": np.zeros((3, 2)), "targets": np.ones((2, 3))}, "q0 has the shape"),
        ({"position_tolerance": 0}, "position_tolerance must be greater than 0"),
        ({"iterations": 0}, "iterations must be a whole number of 1 or more"),
        ({"restarts": -1}, "restarts must be a whole number"),
        ({"seed": 0.5}, "seed must be a whole number"),
        ({"pole": (0, 1, 0)}, "pole would do nothing"),
        ({"method": "analytic", "pole": (0, 1)}, "pole must be a point"),
        ({"method": "analytic", "restarts": 3}, "restarts would do nothing"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(tp.SceneError, match=message):
        tp.solve_ik(**{"skeleton": two_links(), "link": "tip", "targets": (1, 1, 0), **options})


def test_settings_that_were_checked_before_do_not_vouch_for_their_equals():
    assert tp.solve_ik(two_links(), "tip", (1, 1, 0), restarts=1, position_tolerance=np.array(1e-3)).converged
    assert tp.solve_ik(two_links(), "tip", (1, 1, 0), restarts=1).converged
    with pytest.raises(tp.SceneError, match="restarts must be a number"):
        tp.solve_ik(two_links(), "tip", (1, 1, 0), restarts=True)


@pytest.mark.parametrize("entry", [entry for entry in np.ndindex(4, 4) if entry[1] < 3 or entry[0] == 3])
def test_a_pose_is_refused_whichever_entry_is_wrong(entry):
    poses = ARMS["Panda"].targets()[:3]
    poses[1][entry] += 0.05
    with pytest.raises(tp.SceneError, match=r"at \[1\] is no pose"):
        tp.solve_ik(arm_of("Panda"), "tool", poses)
