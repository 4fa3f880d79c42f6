"""URDF as people write it: joints, masses, and files that must be refused."""

import re
import warnings
from itertools import pairwise

import numpy as np
import pytest
from urdf_writers import LIMIT, collision, inertial, joint, link, load, pair, robot, visual
from validation import validate

import taichi_phys as tp

FREE = [-np.inf, np.inf]
ARM = robot(
    link(
        "base",
        inertial(2),
        visual('<box size="1 2 3"/>', '<material name=""><color rgba="1 0 0 1"/></material>'),
    ),
    link("épaule", collision('<cylinder radius="0.1" length="1"/>')),
    link("hand"),
    joint("base", "épaule", inside='<origin xyz="0 0 1" rpy="0 1 0"/><axis xyz="0 0 1"/>' + LIMIT),
    joint("épaule", "hand", "prismatic", '<mimic joint="to_épaule" multiplier="2"/>'),
)


def place(skeleton, q, name):
    return skeleton.pose(q, name)[:3, 3]


# Joints


def test_a_mimic_joint_is_no_degree_of_freedom():
    about_z, along_x = '<axis xyz="0 0 1"/>' + LIMIT, '<origin xyz="1 0 0"/>'
    follows = '<mimic joint="to_b" multiplier="-2" offset="0.1"/>'
    joints = joint("a", "b", inside=about_z), joint("b", "c", inside=along_x + about_z + follows)
    skeleton = load(robot(*map(link, "abcd"), *joints, joint("c", "d", "fixed", along_x)))
    assert skeleton.joint_names == ["to_b"]
    validate(
        "Tip of two links with a mimic joint, m", place(skeleton, [0.3], "d"), [1.9354, 0.0969, 0], abs=5e-5
    )


def test_mimics_may_chain_come_first_and_leave_their_own_limits():
    skeleton = load(
        robot(
            *map(link, "abcd"),
            joint("a", "b", "prismatic", LIMIT + '<mimic joint="to_c" multiplier="-3" offset="1"/>'),
            joint("a", "c", "prismatic", LIMIT + '<mimic joint="to_d"/>'),
            joint("a", "d", "prismatic"),
        )
    )
    assert skeleton.limits.tolist() == [[-1, 2]]
    assert [place(skeleton, [2], name)[0] for name in "bcd"] == [-5, 2, 2]


def test_a_mimic_of_a_fixed_joint_stays_at_its_offset():
    follows = '<origin xyz="0 1 0"/><mimic joint="to_b" multiplier="3" offset="0.5"/>'
    skeleton = load(robot(*map(link, "abc"), joint("a", "b", "fixed"), joint("a", "c", "prismatic", follows)))
    assert place(skeleton, [], "c") == pytest.approx([0.5, 1, 0])


def test_q_runs_depth_first_in_the_order_of_the_joints():
    joints = joint("c", "d"), joint("a", "e"), joint("a", "c"), joint("e", "b")
    skeleton = load(robot(*joints, *map(link, "bcdea")))
    assert skeleton.link_names == list("aebcd")
    assert skeleton.joint_names == ["to_e", "to_b", "to_c", "to_d"]


@pytest.mark.parametrize(
    ("kind", "limit", "expected", "remark"),
    [
        ("revolute", 'lower="0.8" upper="5.4"', [0.8, 5.4], None),
        ("revolute", 'upper="1"', [0, 1], None),
        ("continuous", 'lower="-1" upper="1"', FREE, None),
        ("revolute", 'lower="-1e16" upper="1.79769e+308"', FREE, None),
        ("prismatic", 'lower="0" upper="inf"', [0, np.inf], None),
        ("revolute", 'lower="0" upper="0" effort="0" velocity="0"', FREE, "without limit: 'to_b'"),
        ("revolute", 'effort="1" velocity="1"', FREE, "without limit: 'to_b'"),
        ("prismatic", 'lower="0" upper="-1"', FREE, "without limit: 'to_b'"),
        ("revolute", 'lower="0" upper="0" effort="1" velocity="1"', [0, 0], "cannot move.*'to_b'"),
    ],
)
def test_limits_are_read_as_their_authors_mean_them(kind, limit, expected, remark):
    with pytest.warns(tp.SceneWarning, match=remark) if remark else warnings.catch_warnings():
        assert load(pair(kind, f"<limit {limit}/>")).limits.tolist() == [expected]


def test_ratings_are_kept_and_zero_is_unknown():
    rated = load(pair(inside=LIMIT + '<dynamics damping="0.7" friction="0"/>')).links[1]
    assert (rated.max_force, rated.max_speed, rated.damping) == (30, 4, 0.7)
    unknown = load(pair(inside='<limit upper="1" effort="0" velocity="-1"/>')).links[1]
    assert unknown.max_force == unknown.max_speed == np.inf


def test_a_fixed_joint_may_carry_what_only_a_moving_one_needs():
    assert not load(pair("fixed", '<axis xyz="0 0 0"/><mimic joint="gone"/>' + LIMIT)).joint_names


def test_an_origin_may_be_a_quaternion():
    pose = load(pair("fixed", '<origin quat_xyzw="0 0 1 1"/>')).pose([], "b")
    assert pose[:3, 0] == pytest.approx([0, 1, 0])


@pytest.mark.parametrize(
    ("kind", "endings", "q", "position", "new_x"),
    [
        ("spherical", "x y z", [0, 0, np.pi / 2], [0, 0, 5], [0, 1, 0]),
        ("ball", "x y z", [0, np.pi / 2, 0], [0, 0, 5], [0, 0, -1]),
        ("universal", "x y", [np.pi / 2, np.pi / 2], [0, 0, 5], [0, 1, 0]),
        ("planar", "u v turn", [1, 2, np.pi / 2], [1, 2, 5], [0, 1, 0]),
        ("floating", "x y z turn.x turn.y turn.z", [1, 2, 3, 0, 0, np.pi / 2], [1, 2, 8], [0, 1, 0]),
    ],
)
def test_a_joint_of_several_axes_has_a_value_for_each(kind, endings, q, position, new_x):
    skeleton = load(pair(kind, '<origin xyz="0 0 5"/><axis xyz="0 0 1"/>'))
    assert skeleton.joint_names == [f"to_b.{ending}" for ending in endings.split()]
    assert pytest.approx(np.array([position, new_x])) == skeleton.pose(q, "b")[:3, [3, 0]].T


@pytest.mark.parametrize(("kind", "count"), [("ball", 3), ("universal", 2)])
def test_a_range_holds_for_each_angle_of_a_joint(kind, count):
    assert load(pair(kind)).limits.tolist() == [[-1, 2]] * count


@pytest.mark.parametrize("kind", ["planar", "floating"])
def test_one_range_for_both_metres_and_radians_is_passed_over_aloud(kind):
    with pytest.warns(tp.SceneWarning, match="lower and upper were passed over: 'to_b'"):
        load(pair(kind))


def test_a_frame_of_drake_s_is_a_link_to_aim():
    frames = [
        f'<frame name="{name}" link="{on}" xyz="1 0 0" rpy="0 0 {np.pi / 2}"/>'
        for name, on in [("grip", "b"), ("tip", "grip"), ("a", "b"), ("lost", "c")]
    ]
    with pytest.warns(tp.SceneWarning, match="passed over: 'a' at line 7, 'lost' at line 8"):
        skeleton = load(robot(link("a"), link("b"), joint("a", "b"), *frames))
    assert skeleton.link_names == ["a", "b", "grip", "tip"]
    assert place(skeleton, [1], "tip") == pytest.approx([1, np.cos(1), np.sin(1)])


def test_a_geared_mimic_s_speed_holds_its_leader_back():
    follower = joint("b", "c", inside=LIMIT + '<mimic joint="to_b" multiplier="-8"/>')
    assert load(robot(*map(link, "abc"), joint("a", "b"), follower)).max_speeds.tolist() == [0.5]


def test_a_planar_joint_stays_in_a_tilted_plane():
    jacobian = load(pair("planar", '<axis xyz="1 -2 2"/>')).jacobian([1, 2, 3], "b")
    assert np.cross(jacobian[:3, 0], jacobian[:3, 1]) == pytest.approx(np.array([1, -2, 2]) / 3)
    assert jacobian[3:, 2] == pytest.approx(np.array([1, -2, 2]) / 3)


@pytest.mark.parametrize("world", [link("world"), ""], ids=["declared", "implied"])
def test_a_base_that_floats_in_the_world_is_left_to_the_robot(world):
    with pytest.warns(tp.SceneWarning, match="'to_a' is no part of q.*fixed_base=False"):
        skeleton = load(robot(world, *map(link, "ab"), joint("world", "a", "floating", ""), joint("a", "b")))
    assert (skeleton.link_names, skeleton.joint_names) == (["world", "a", "b"], ["to_b"])


def test_a_chain_deeper_than_the_recursion_limit_loads():
    names = [f"l{k}" for k in range(1200)]
    joints = [joint(*ends, "fixed", '<origin xyz="1 0 0"/>') for ends in pairwise(names)]
    nested = "<gazebo>" * 5000 + "</gazebo>" * 5000
    assert place(load(robot(nested, *map(link, names), *joints[::-1])), [], names[-1])[0] == 1199


# Masses


def test_massless_links_keep_their_poses_and_add_no_mass():
    half = '<origin xyz="0.5 0 0"/>'
    links = link("a"), link("b", inertial(1)), link("c", inertial(0)), link("d", inertial(1)), link("e")
    joints = [joint(*ends, "fixed", half * (ends in ("bc", "cd"))) for ends in ("ab", "bc", "cd", "de")]
    skeleton = load(robot(*links, *joints))
    assert skeleton.mass == 2
    assert skeleton.centre_of_mass([]) == pytest.approx([0.5, 0, 0])
    assert [place(skeleton, [], name)[0] for name in "abcde"] == [0, 0, 0.5, 1, 1]


def test_a_link_with_no_inertial_has_an_unknown_mass():
    skeleton = load(pair(holds=collision('<box size="1 1 1"/>')))
    assert (skeleton.links[1].mass, skeleton.links[1].density, skeleton.mass) == (None, None, 1)


def test_a_mass_with_no_inertia_leaves_that_to_the_shape():
    hand = load(pair(holds='<inertial><mass value="3"/></inertial>')).links[1]
    assert (hand.mass, hand.centre, hand.inertia) == (3, (0, 0, 0), None)


def test_an_arm_with_neither_inertia_nor_meshes_has_kinematics(corpus):
    with pytest.warns(tp.SceneWarning, match="Not found"):
        skeleton = tp.load_urdf(corpus / "robots/lrmate200id.urdf")
    assert skeleton.mass == 0
    assert place(skeleton, np.zeros(6), "tool0") == pytest.approx([0.465, 0, 0.695])


# Files

DECLARED = '<?xml version="1.0" encoding="{}"?>\n' + ARM
TRANSMISSION = '<transmission name="t"><joint name="to_hand"/><link name="x"/></transmission>'
VENDORS = '<drake:x a:b="1"/><gazebo><plugin path="${HOME}"><![CDATA[<!-- ]]></plugin></gazebo>'
SAVED = {
    "bom-crlf": DECLARED.format("utf-8").replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": DECLARED.format("utf-16").encode("utf-16"),
    "utf-16-called-8": DECLARED.format("utf-8").encode("utf-16"),
    "utf-8-called-16": DECLARED.format("utf-16"),
    "latin-1": DECLARED.format("ISO-8859-1").encode("latin-1"),
    "latin-1-called-utf-8": DECLARED.format("utf-8").encode("latin-1"),
    "chinese": DECLARED.format("gb2312").encode("gb2312"),
    "late-declaration": "\n  <!-- a licence -->\n" + DECLARED.format("utf-8"),
    "comments": ARM.replace("\n", "<!-- ---- <link name='${x}'/> --->\n"),
    "doctype": '<!DOCTYPE robot SYSTEM "urdf.dtd">' + ARM,
    "vendors": ARM.replace("\n", TRANSMISSION + VENDORS, 1),
    "expanded": ARM.replace("<robot", '<robot xmlns:xacro="http://ros.org/wiki/xacro" xmlns="urn:urdf"'),
    "loose-numbers": ARM.replace('"0 0 1"', '" +0.,  .0\n\t1E0 "'),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_reads_alike_however_it_was_saved(name):
    skeleton = load(SAVED[name])
    assert skeleton.link_names == ["base", "épaule", "hand"]
    assert np.array_equal(skeleton.pose([1], "hand"), load(ARM).pose([1], "hand"))


def test_a_misspelling_is_not_taken_for_a_vendors_tag():
    with pytest.warns(tp.SceneWarning, match=r"'orign' in the <joint> at line 4 \('origin'\?\), 'ryp' in"):
        load(pair("fixed", '<orign xyz="1 0 0"/><origin ryp="1 0 0"/>'))


def refusal(content, name="robot.urdf"):
    with pytest.raises(tp.SceneError) as caught:
        load(content, name)
    assert re.fullmatch(rf"'.*{name}' .+\.", str(caught.value))
    return str(caught.value)


LAUGHS = "".join(f'<!ENTITY e{k + 1} "{f"&e{k};" * 10}">' for k in range(3))
FAULTS = [
    (f'<!DOCTYPE robot [<!ENTITY e0 "ha">{LAUGHS}]>' + robot(link("&e3;")), "entities or a DTD at line 1"),
    ('\n<!DOCTYPE r [<!ENTITY e SYSTEM "other.txt">]>' + robot("&e;"), "entities or a DTD at line 2"),
    ('<!DOCTYPE r SYSTEM "r.dtd">' + robot(link("a&e;")), "line 2: undefined entity"),
    (robot(*map(link, "ab"), joint("a", "b"), joint("b", "a")), "cycle, through 'b', 'a'"),
    (robot(*map(link, "rabc"), joint("c", "a"), joint("c", "b"), joint("b", "c")), "cycle, through 'b', 'c'"),
    (robot(link("a"), joint("a", "a")), "line 3: its joints form a cycle, through 'a'"),
    (robot(*map(link, "abc"), joint("a", "c"), joint("b", "c", name="j")), "'j', and of 'to_c' at line 5"),
    (robot(*map(link, "abc"), joint("a", "b")), "'a', 'c' as its child, so there are 2 roots"),
    (robot(link("base_link"), link("b"), joint("Base", "b")), "Near matches: base_link"),
    (robot(link("a"), link("a")), "line 3: the link at line 2 is named 'a' too"),
    (robot(*map(link, "abc"), joint("a", "b"), joint("a", "c", name="to_b")), "named 'to_b' too"),
    (robot("<link/>"), '<link name="..."> is missing'),
    (robot(link("a"), '<joint name="j" type="fixed"/>'), 'line 3: <parent link="..."> is missing'),
    (robot(), "has no <link>"),
    (pair("revolve"), "Did you mean 'revolute'?"),
    (pair(inside='<origin xyz="0,5 0 0"/>' + LIMIT), "line 4: xyz in <origin> is '0,5 0 0'"),
    (pair(inside='<origin rpy="0 pi/2 0"/>' + LIMIT), "rpy in <origin> is '0 pi/2 0'"),
    (pair(inside='<origin xyz="0 nan 0"/>' + LIMIT), "is '0 nan 0'"),
    (pair(inside='<origin xyz="0 1e999 0"/>' + LIMIT), "must be a finite number"),
    (pair(inside='<origin xyz="1 2"/>' + LIMIT), "must be 3 numbers"),
    (pair(inside='<origin rpy="0 0 0" quat_xyzw="0 0 0 1"/>' + LIMIT), "both rpy and quat_xyzw"),
    (pair(inside='<axis xyz="0 0 0"/>' + LIMIT), "xyz in <axis> is zero"),
    (pair(inside='<limit lower="2" upper="1"/>'), "runs from 2 to 1"),
    (pair(inside='<mimic joint="to_b"/>'), "leads back to it"),
    (ARM.replace('joint="to_épaule"', 'joint="épaule"'), "which is no joint. Near matches: to_épaule"),
    (pair("planar", '<mimic joint="to_b"/>'), "cannot mimic"),
    (pair(holds=inertial(-1)), "line 3: value in <mass> must be 0 or more"),
    (pair(holds=inertial(1, moments='ixx="1"')), '<inertia iyy="..."> is missing'),
    (pair(holds=collision('<sphere radius="-1"/>')), "radius in <sphere> must be 0 or more"),
    (pair().replace("</link>", "</Link>", 1), "line 2: mismatched tag"),
    (pair(inside='<origin xyz="${side * 2} 0 0"/>'), "xacro template: it has '${side * 2} 0 0' at line 4"),
    (robot('<xacro:include filename="a"/>'), "'xacro robot.urdf -o robot.expanded.urdf'"),
    ('<sdf version="1.7"><model name="a"/></sdf>', "is SDFormat"),
    ("<mujoco><worldbody/></mujoco>", "is MJCF"),
    ("<!DOCTYPE html>\n<html><meta charset=utf-8><br></html>", "is a web page"),
    ("<launch/>", "starts with <launch>"),
    ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    (" \n", "is empty"),
    (bytes(range(256)), "is not XML"),
]


@pytest.mark.parametrize(("content", "cause"), FAULTS, ids=[cause for _, cause in FAULTS])
def test_a_fault_is_named(content, cause):
    assert cause in refusal(content)


def test_a_xacro_file_is_told_how_to_expand():
    assert "'xacro arm.urdf.xacro -o arm.urdf'" in refusal(ARM, "arm.urdf.xacro")


def test_a_file_that_is_cut_short_anywhere_is_refused():
    for size in range(1, len(ARM), 11):
        assert "cut short" in refusal(ARM[:size])


def test_a_missing_file_and_bad_options_are_named(tmp_path):
    with pytest.raises(tp.SceneError, match=r"Cannot read '.*gone\.urdf'"):
        tp.load_urdf(tmp_path / "gone.urdf")
    with pytest.raises(tp.SceneError, match="gone', which is no folder"):
        load(ARM, packages={"arm": tmp_path / "gone"})
    with pytest.raises(tp.SceneError, match="meshes must be True or False"):
        load(ARM, meshes="no")
    with pytest.raises(tp.SceneError, match="the text of a URDF"):
        tp.load_urdf(ARM)
