"""taichi-phys ik, and the tables that it reads."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from test_cli import command, refusal  # noqa: F401 - they are fixtures

import taichi_phys as tp
from taichi_phys.cli.target_files import read_targets

# ruff: noqa: F811

JOINTS = [("0 0 .3", "0 0 1"), (".1 0 0", "0 1 0"), ("0 0 .4", "0 1 0")]
JOINTS += [(".4 0 0", "1 0 0"), ("0 0 0", "0 1 0"), (".1 0 0", "1 0 0")]
POINTS = [[0.4, -0.1, 0.3], [-0.25, 0.0015, 1]]


def urdf(joints, more=""):
    parts = [
        '<link name="l0"><visual><geometry><mesh filename="package://a/b.stl"/></geometry></visual></link>'
    ]
    for k, (place, axis) in enumerate(joints, 1):
        parts.append(
            f'<link name="l{k}"/><joint name="j{k}" type="revolute"><parent link="l{k - 1}"/>'
            f'<child link="l{k}"/><origin xyz="{place}"/><axis xyz="{axis}"/>'
            '<limit lower="-3.2" upper="3.2" effort="1" velocity="1"/></joint>'
        )
    return f'<robot name="arm">{"".join(parts)}{more}</robot>'


@pytest.fixture
def arm(command):
    Path("arm.urdf").write_text(urdf(JOINTS))
    camera = '<link name="eye"/><joint name="e" type="fixed"><parent link="l2"/><child link="eye"/></joint>'
    Path("forked.urdf").write_text(urdf(JOINTS, camera))
    Path("seven.urdf").write_text(urdf([*JOINTS, (".1 0 .088", "0 1 0")]))
    return tp.load_urdf("arm.urdf", meshes=False)


def columns_of(text):
    """The printed table, by the name of each line."""
    return {name: [json.loads(cell) for cell in cells] for name, *cells in map(str.split, text.splitlines())}


@pytest.mark.parametrize(
    "target", ["--target -0.4 -.1 3e-1", "--target=-0.4,-0.1,0.3", "--target '-0.4, -0.1, 0.3'"]
)
def test_a_point_is_reached_with_the_only_leaf(command, arm, target):
    status, out, err = command(f"ik {target} arm.urdf --q0 -3 0 0 0 -0.5 0")
    table = columns_of(out)
    assert (status, err, table["converged"]) == (0, [], [True])
    q = [table[name][0] for name in arm.joint_names]
    assert arm.pose(q, "l6")[:3, 3] == pytest.approx([-0.4, -0.1, 0.3], abs=1.1e-4)
    assert q[0] < -2


@pytest.mark.parametrize("turn", ["--rpy 1.570796327 0 -1.570796327", "--quaternion 0.5 -0.5 -0.5 0.5"])
def test_all_lists_every_branch_of_a_pose(command, arm, turn):
    status, out, _ = command(f"ik arm.urdf --target 0.3 0.1 0.5 {turn} --all --json")
    report = json.loads(out)
    assert (status, report["joint_names"], len(report["solutions"])) == (0, arm.joint_names, 8)
    expected = [[0, 0, -1, 0.3], [-1, 0, 0, 0.1], [0, 1, 0, 0.5], [0, 0, 0, 1]]
    for solution in report["solutions"]:
        assert arm.pose(solution["q"], "l6") == pytest.approx(np.array(expected), abs=1e-8)
    assert len(columns_of(command(f"ik arm.urdf --target 0.3 0.1 0.5 {turn} --all")[1])["j1"]) == 8


@pytest.mark.parametrize("how", ["", "--method analytic", "--all"])
def test_a_target_out_of_reach_is_marked_and_gets_the_nearest_answer(command, arm, how):
    status, out, err = command(f"ik arm.urdf --target 2 0 0.3 --rpy 0 0 0 {how}")
    table = columns_of(out)
    assert (status, table["converged"], table["position_error"]) == (1, [False], [pytest.approx(1, abs=0.01)])
    assert "not reached" in err[0]


def test_a_file_of_targets_gives_a_row_for_each(command, arm):
    Path("many.csv").write_text("x,y,z\n0.4,-0.1,0.3\n3,0,0.3\n0,0.5,0.5\n")
    status, out, err = command("ik arm.urdf --targets many.csv --method analytic --pole 0 0 9")
    rows = list(csv.DictReader(out.splitlines()))
    assert [(row["target"], row["converged"]) for row in rows] == [
        ("1", "true"),
        ("2", "false"),
        ("3", "true"),
    ]
    assert (status, len(err)) == (1, 1)
    reached = arm.pose([[float(row[name]) for name in arm.joint_names] for row in rows], "l6")[:, :3, 3]
    assert reached == pytest.approx(np.array([[0.4, -0.1, 0.3], [1, 0, 0.3], [0, 0.5, 0.5]]), abs=1e-4)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("arm.urdf", "No target was given"),
        ("gone.urdf --target 1 0 0", "Cannot read 'gone.urdf'"),
        ("forked.urdf --target 1 0 0", "ends in 2 links: l6, eye"),
        ("arm.urdf --target 1 0 0 --link l66", "Near matches: l6"),
        ("arm.urdf --target 1 0", "--target needs 3 numbers"),
        ("arm.urdf --target 1 0 nan", "--target needs 3 numbers"),
        ("arm.urdf --target 1 0 0 --q0 0,1 0,2 0,3", "--q0 needs 6 numbers (j1 j2"),
        ("arm.urdf --target 1 0 0 --q0 9 0 0 0 0 0", "'j1'"),
        ("arm.urdf --target 1 0 0 --rpy 0 90 0", "angles are in radians"),
        ("arm.urdf --target 1 0 0 --quaternion 0 0 0 0", "zero quaternion"),
        ("arm.urdf --target 1 0 0 --rpy 0 0 0 --quaternion 0 0 0 1", "Leave one of them out"),
        ("arm.urdf --target 1 0 0 --targets a.csv", "Leave out --target"),
        ("arm.urdf --target 1 0 0 --method dsl", "Did you mean 'dls'"),
        ("arm.urdf --target 1 0 0 --position-tolerance -1", "--position-tolerance"),
        ("arm.urdf --target 1 0 0 --all", "Give an orientation"),
        ("arm.urdf --target 1 0 0 --rpy 0 0 0 --all --seed 1", "--seed would do nothing"),
        ("arm.urdf --target 1 0 0 --rpy 0 0 0 --all --method ccd", "Leave out --method"),
        ("seven.urdf --target 1 0 0 --rpy 0 0 0 --all", "has 7 joints"),
    ],
)
def test_bad_input_is_refused_in_one_line(refusal, arm, line, message):
    assert message in refusal(f"ik {line}")


def test_the_manual_names_every_option(command):
    options = set(re.findall(r"--[a-z0-9]+", re.sub(r"\x1b\[[\d;]*m", "", command("ik --help")[1])))
    manual = (ROOT / "docs/command-line.md").read_text("utf-8")
    assert len(options) > 10
    assert [option for option in options if option not in manual] == []


@pytest.fixture
def read(tmp_path):
    def targets(text, encoding="utf-8"):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return read_targets(tmp_path / "t.csv")

    return targets


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "0.4,-0.1,0.3\n-.25,1.5e-3,1",
        "  0.4  -0.1   0.3\r\r-.25 1.5e-3 +1.\r",
        "sep=;\r\n0,4;-0,1;0,3\r\n;;\r\n-0,25;1,5E-03;1\r\n",
        "# x y z\n0.4 -0.1 0.3\n# the shelf\n−0.25 0.0015 1\n",
        'Picks, cell 2\n\n"Z" , "Y", "X",\n"0,3" ,"-0,1","0,4",\n"1","0,0015","-0,25",\n',
        "Position X (mm)\tpos_y [cm]\tz_m\n400\t-10\t0,3\n-250\t0,15\t1\n",
        ",x,y,z\n0,0.4,-0.1,0.3\n,x,y,z\n1,-0.25,0.0015,1\n",
    ],
)
def test_tables_are_read_as_people_save_them(read, text, encoding):
    assert read(text, encoding) == pytest.approx(np.array(POINTS))


def test_other_columns_are_named_in_a_warning(read):
    with pytest.warns(tp.SceneWarning, match="not used: #, note"):
        assert read('#;x;y;z;note\n#1;0,4;-0,1;0,3;"é;\nb"\n#2;-0,25;0,0015;1\n', "cp1252").tolist() == POINTS


@pytest.mark.parametrize(
    "text",
    [
        "1,2,3,0,0.6,0,0.8",
        "qw,qx,qy,qz,x,y,z\n0.8,0,0.6,0,1,2,3",
        "position.x,position.y,position.z,orientation.x,orientation.y,orientation.z,orientation.w\n1,2,3,0,.6,0,.8",
        "1,2,3,0,1.28700222,0",
        "x,y,z,Yaw (deg),Pitch (°),roll_deg\n1,2,3,0,73.7397953,0",
    ],
)
def test_orientations_are_found_by_name_or_by_width(read, text):
    (pose,) = read(text)
    assert pose[:3, 3].tolist() == [1, 2, 3]
    assert Rotation.from_matrix(pose[:3, :3]).as_quat() == pytest.approx([0, 0.6, 0, 0.8])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "is empty"),
        ("PK\0\0", "is not text"),
        ("x,y,z\n", "no rows"),
        ("x,y\n1,2", ":1: 'x,y' is neither a header"),
        ("x,y,z\n\n1,2,3\n1,,3", ":4: column 'y' is empty"),
        ("x,y,z\n#N/A,2,3", ":2: column 'x' holds '#N/A'"),
        ("1,2,3\n1,nan,3", ":2: column 2 holds 'nan'"),
        ("1,2,3\n1,1e999,3", ":2: 1e999 is too large"),
        ("1,2,3\n1,2", ":2: it has 2 cells"),
        ("1,2,3,4.5", ":1: it has 4 numbers"),
        ("x,y,z\n0,4,0,1,0,3", ":2: it has 6 cells"),
        ("0,4,-0,1,0,3", ":1: its commas may part cells or mark decimals"),
        ("x;y;z\n1,5;2;3\n1.500;2;3", ":2: 1,5 has a comma, but 1.500 on line 3"),
        ('x,y,z\n"1,500",2,3', ":2: the comma in 1,500 may mark decimals or thousands"),
        ('x,y,z,note\n1,2,3,"open\n4,5,6,shut', ":2: unexpected end of data"),
        ("1,2,3\nx,y,z\n1,2,3", ":1: these numbers are above the header"),
        ("n,x,y,z\na,1,2,3\nTotal,1,2,3", ":3: 'Total' seems to sum up"),
        ("x,y,z,X\n1,2,3,4", ":1: it has 2 columns for x"),
        ("x,y,z,qx,qy,qz\n1,2,3,0,0,0", ":1: it has no column for qw"),
        ("x,y,z,qw,yaw\n1,2,3,1,0", "both a quaternion and roll"),
        ("x,y,z,rx,ry,rz\n1,2,3,0,0,1", "rx, ry, rz would mean is unclear"),
        ("x (ft),y,z\n1,2,3", "the unit of 'x (ft)' is not known"),
        ("x (mm),y,z\n1,2,3", "only some of x,y,z have a unit"),
        ("x,y,z,roll,pitch,yaw\n1,2,3,0,90,0", ":2: the orientation holds the angle 90"),
        ("1,0.4,0.1,0.3,0,0,1.5", ":1: the orientation is a quaternion of length 1.53"),
    ],
)
def test_a_table_that_is_wrong_or_unclear_is_refused_with_its_line(read, text, message):
    with pytest.raises(tp.SceneError, match=re.escape(message)):
        read(text)


@pytest.mark.filterwarnings("ignore::taichi_phys.SceneWarning")
@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(["", "x,y,z\n", "x;y;z;n\n", "1 2 3\n"]), st.text('12.,;-e \t\n"#x', max_size=20))
def test_any_text_gives_finite_targets_or_a_scene_error(read, start, rest):
    try:
        assert np.isfinite(read(start + rest)).all()
    except tp.SceneError as error:
        assert "t.csv" in str(error)
