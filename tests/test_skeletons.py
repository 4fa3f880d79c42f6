"""Poses and Jacobians of skeletons that are built in Python, against closed forms."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from skeletons import two_links

import taichi_phys as tp
from taichi_phys import Link, Skeleton

QUARTER = np.pi / 2


def chain(*links):
    return Skeleton([Link("base"), *links])


def test_two_links_follow_the_closed_form():
    a, b = q = np.random.default_rng(0).uniform(-3, 3, (2, 50))
    arm, (x, y) = two_links(), (np.cos(a) + np.cos(a + b), np.sin(a) + np.sin(a + b))
    assert arm.pose(q.T, "tip")[:, :2, 3] == pytest.approx(np.column_stack([x, y]))
    expected = np.array([(-y, -np.sin(a + b)), (x, np.cos(a + b))]).transpose(2, 0, 1)
    assert arm.jacobian(q.T, "tip")[:, :2] == pytest.approx(expected)
    assert arm.manipulability(q.T, "tip", position_only=True) == pytest.approx(np.abs(np.sin(b)))


def test_manipulability_is_yoshikawas_and_vanishes_at_a_singularity():
    arm = Skeleton.from_dh([(0, QUARTER * (-1) ** k, 0.4 * (k % 2 == 0), 0) for k in range(7)])
    q = np.random.default_rng(0).uniform(-2, 2, (20, 7))
    jacobian = arm.jacobian(q, "tool")
    expected = np.sqrt(np.linalg.det(jacobian @ jacobian.swapaxes(1, 2)))
    assert arm.manipulability(q, "tool") == pytest.approx(expected)
    assert arm.manipulability(np.zeros(7), "tool") == pytest.approx(0, abs=1e-14)
    assert arm.manipulability(q[0], "base") == 0


def test_standard_rows_give_the_stanford_arms_closed_form():
    rows = [(0, -QUARTER, 0, 0), (0, QUARTER, 0.15, 0), (0, 0, 0.1, 0)]
    arm = Skeleton.from_dh(rows, joints=["revolute", "revolute", "prismatic"], limits=[None, (0, 2), (0, 1)])
    (c1, c2), (s1, s2), d3 = np.cos([0.4, 1.1]), np.sin([0.4, 1.1]), 0.6
    expected = [
        (c1 * c2, -s1, c1 * s2, c1 * s2 * d3 - s1 * 0.15),
        (s1 * c2, c1, s1 * s2, s1 * s2 * d3 + c1 * 0.15),
        (-s2, 0, c2, c2 * d3),
    ]
    assert arm.pose([0.4, 1.1, 0.5], "tool")[:3] == pytest.approx(np.array(expected))
    assert arm.limits.tolist() == [[-np.pi, np.pi], [0, 2], [0, 1]]


def test_modified_rows_give_the_pumas_closed_form():
    a2, a3, d3, d4 = 0.4318, 0.0203, 0.15, 0.4318
    rows = [(0, 0, 0, 0), (0, -1, 0, 0), (a2, 0, d3, 0), (a3, -1, d4, 0), (0, 1, 0, 0), (0, -1, 0, 0)]
    arm = Skeleton.from_dh(np.multiply(rows, (1, QUARTER, 1, 1)), modified=True)
    q = np.random.default_rng(0).uniform(-3, 3, 6)
    (c1, c2, c23), (s1, s2, s23) = (f([q[0], q[1], q[1] + q[2]]) for f in (np.cos, np.sin))
    out = a2 * c2 + a3 * c23 - d4 * s23
    pose = arm.pose(q, "tool")
    assert pose[:3, 3] == pytest.approx(
        [c1 * out - d3 * s1, s1 * out + d3 * c1, -a3 * s23 - a2 * s2 - d4 * c23]
    )
    assert pose[2, 2] == pytest.approx(s23 * np.cos(q[3]) * np.sin(q[4]) - c23 * np.cos(q[4]))


@pytest.mark.parametrize("modified", [False, True])
def test_theta_in_a_row_adds_to_the_joints_value(modified):
    plain, offset = (Skeleton.from_dh([(1, 0.5, 2, theta)], modified=modified) for theta in (0, 0.3))
    assert offset.pose([0.4], "tool") == pytest.approx(plain.pose([0.7], "tool"))


def test_a_ball_joints_value_is_a_rotation_vector():
    hip = chain(Link("hip", joint="ball", limits=[(-1, 1), (0, 2), (-3, 0)]))
    assert (hip.joint_names, hip.limits[1].tolist()) == (["hip.x", "hip.y", "hip.z"], [0, 2])
    assert hip.pose([1, -2, 0.5], "hip")[:3, :3] == pytest.approx(
        Rotation.from_rotvec([1, -2, 0.5]).as_matrix()
    )


@given(seed=st.integers(0, 10**6), size=st.sampled_from([0, 1e-5, 1, 3]))
def test_a_jacobian_is_the_derivative_of_the_pose(seed, size):
    rng = np.random.default_rng(seed)

    def placed(name, joint, **more):
        return Link(name, joint=joint, position=rng.normal(size=3), orientation=rng.normal(size=4), **more)

    skeleton = chain(
        placed("aside", "revolute"),
        placed("hip", "ball", parent="base"),
        placed("slide", "prismatic", axis=rng.normal(size=3)),
        placed("bracket", "fixed"),
        placed("gear", "continuous", axis=rng.normal(size=3), mimic=("aside", -2, 0.3)),
        placed("rack", "prismatic", mimic=("slide", 0.5, 1)),
        placed("wrist", "ball"),
        placed("tip", "fixed"),
    )
    q, steps = size * rng.uniform(-1, 1, 8), 1e-6 * np.eye(8)
    after, before = skeleton.pose(q + steps, "tip"), skeleton.pose(q - steps, "tip")
    turns = Rotation.from_matrix(after[:, :3, :3] @ before[:, :3, :3].swapaxes(1, 2)).as_rotvec()
    expected = np.hstack([(after - before)[:, :3, 3], turns]).T / 2e-6
    assert skeleton.jacobian(q, "tip") == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("batch", [(), (0,), (1,), (2, 3)])
def test_a_batch_keeps_its_shape(batch):
    for skeleton in two_links(), chain(Link("tip")):
        q = np.ones((*batch, len(skeleton.limits)))
        assert skeleton.pose(q, "tip").shape == (*batch, 4, 4)
        assert skeleton.jacobian(q, "tip").shape == (*batch, 6, q.shape[-1])
        assert skeleton.manipulability(q, "tip").shape == batch


def test_a_large_batch_needs_little_more_memory_than_its_answer():
    arm, q = two_links(), np.random.default_rng(0).uniform(-3, 3, (100_000, 2))
    tracemalloc.start()
    poses = arm.pose(q, "tip")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * poses.nbytes
    assert np.allclose(poses[:, 0, 3], np.cos(q.cumsum(axis=1)).sum(axis=1))


def test_mass_comes_from_a_shape_unless_it_is_given():
    box = tp.Compound([(tp.Box((0.1, 0.1, 0.2)), (1, 0, 0))])
    arm = chain(Link("a", joint="revolute", shape=box), Link("b", shape=box, mass=6, centre=(0, 0, 1)))
    assert arm.mass == pytest.approx(8)
    assert arm.centre_of_mass([[0], [QUARTER]]) == pytest.approx(np.array([(1, 0, 3), (0, 1, 3)]) / 4)


def turning(name, **more):
    return Link(name, joint="revolute", **more)


FAULTS = {
    "Near matches: upper": lambda: two_links().pose([0, 0], "UPPER"),
    "no link 3. Choose from base, upper": lambda: two_links().jacobian([0, 0], 3),
    r"shape \(2,\) or \(batch, 2\)": lambda: two_links().pose([0, 0, 0], "tip"),
    r"holds nan at \[1, 0\]": lambda: two_links().pose([[0, 0], [np.nan, 0]], "tip"),
    "none of its links has a mass": lambda: two_links().centre_of_mass([0, 0]),
    "one or more Link": lambda: Skeleton([]),
    "as the root": lambda: Skeleton([turning("a")]),
    "two links named 'base'": lambda: chain(Link("base")),
    "two joints named 'a'": lambda: chain(turning("a"), turning("b", joint_name="a")),
    "two joints named 'a.x'": lambda: chain(Link("a", joint="ball"), turning("a.x")),
    "not among the links before it": lambda: chain(Link("a", parent="b"), Link("b")),
    "no revolute or prismatic": lambda: chain(Link("a", joint="ball"), turning("b", mimic=("a", 1, 0))),
    "leads back": lambda: chain(turning("a", mimic=("b", 1, 0)), turning("b", mimic=("a", 1, 0))),
    "Did you mean 'revolute'": lambda: Link("a", joint="revolve"),
    "Link 'a': axis is zero": lambda: turning("a", axis=(0, 0, 0)),
    r"\(least, greatest\)": lambda: turning("a", limits=(1, -1)),
    "fixed, so limits would do nothing": lambda: Link("a", limits=(0, 1)),
    "mimics another, so limits would do nothing": lambda: turning("a", limits=(0, 1), mimic=("b", 1, 0)),
    "but no mass": lambda: Link("a", inertia=(1, 1, 1)),
    "both a mass and a density": lambda: Link("a", mass=1, density=500),
    "symmetric": lambda: Link("a", mass=1, inertia=np.triu(np.full((3, 3), 1e-9))),
    "rows of four numbers": lambda: Skeleton.from_dh([(0, 0, 0)]),
    "holds the angle 90": lambda: Skeleton.from_dh([(0, 90, 0, 0)]),
    "each of the 1 rows": lambda: Skeleton.from_dh([(1, 0, 0, 0)], joints=["revolute"] * 2),
    "modified must be True or False": lambda: Skeleton.from_dh([(1, 0, 0, 0)], modified="craig"),
    "joints cannot be 'ball'": lambda: Skeleton.from_dh([(1, 0, 0, 0)], joints=["ball"]),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_bad_input_is_named(cause):
    with pytest.raises(tp.SceneError, match=cause):
        FAULTS[cause]()
