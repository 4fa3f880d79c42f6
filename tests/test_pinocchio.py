"""Skeletons from URDF agree with Pinocchio, which shares no code with them."""

import warnings
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mesh_writers import row
from urdf_writers import LIMIT, inertial, joint, link, load, robot

import taichi_phys as tp

pin = pytest.importorskip("pinocchio", reason="Pinocchio has no wheel for Windows")

TOLERANCE = 1e-9


def coordinates(model, text, names, q):
    """Pinocchio's configuration, and the matrix from our velocities to its own. Its root floats, at rest."""
    mimics = {each.get("name"): each.find("mimic") for each in ElementTree.fromstring(text).findall("joint")}
    theirs, rates = pin.neutral(model), np.zeros((model.nv, len(names)))
    for name, each in list(zip(model.names, model.joints, strict=True))[2:]:
        by, plus = 1.0, 0.0
        while (mimic := mimics[name]) is not None:
            name, plus = mimic.get("joint"), plus + by * float(mimic.get("offset", 0))
            by *= float(mimic.get("multiplier", 1))
        if each.nq:
            value = by * q[names.index(name)] + plus
            theirs[each.idx_q : each.idx_q + each.nq] = (
                value if each.nq == 1 else (np.cos(value), np.sin(value))
            )
            rates[each.idx_v, names.index(name)] = by
    return theirs, rates


def worst_errors(skeleton, text, mimic, count):
    """Of poses, Jacobians, the mass and its centre, over every link and `count` configurations."""
    model = pin.buildModelFromXML(text, pin.JointModelFreeFlyer(), "the floating root", mimic=mimic)
    data, errors = model.createData(), np.zeros(4)
    bodies = {frame.name for frame in model.frames if frame.type == pin.BODY}
    drake_s = {frame.get("name") for frame in ElementTree.fromstring(text).findall("frame")}
    assert bodies | drake_s == set(skeleton.link_names)
    batch = np.random.default_rng(0).uniform(-4, 4, (count, len(skeleton.joint_names)))
    ours = {name: (skeleton.pose(batch, name), skeleton.jacobian(batch, name)) for name in bodies}
    for k, q in enumerate(batch):
        theirs, rates = coordinates(model, text, skeleton.joint_names, q)
        pin.computeJointJacobians(model, data, theirs)
        pin.updateFramePlacements(model, data)
        for name, (poses, jacobians) in ours.items():
            frame = model.getFrameId(name, pin.BODY)
            jacobian = pin.getFrameJacobian(model, data, frame, pin.LOCAL_WORLD_ALIGNED) @ rates
            gaps = poses[k] - data.oMf[frame].homogeneous, jacobians[k] - jacobian
            errors[:2] = np.maximum(errors[:2], [np.abs(gap).max(initial=0) for gap in gaps])
        if skeleton.mass:
            gap = skeleton.centre_of_mass(q) - pin.centerOfMass(model, data, theirs)
            errors[3] = np.maximum(errors[3], np.abs(gap).max())
    errors[2] = abs(skeleton.mass - pin.computeTotalMass(model))
    return errors


def test_every_robot_in_the_corpus_agrees(corpus):
    files = sorted((corpus / "robots").rglob("*.urdf"))
    assert len(files) >= 10
    for file in files:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", tp.SceneWarning)
            skeleton = tp.load_urdf(file)
        assert worst_errors(skeleton, file.read_text("utf-8"), mimic=True, count=10).max() < TOLERANCE, file


def random_robot(rng):
    """A tree with every plain kind of joint, mimics of mimics, and its elements in any order."""

    def placed():
        return f'xyz="{row(rng.normal(size=3))}" rpy="{row(rng.uniform(-4, 4, 3))}"'

    count = rng.integers(1, 12)
    parts = [link(f"l{k}", inertial(rng.random(), placed()) * (rng.random() < 0.8)) for k in range(count)]
    moving = []
    for k in rng.permutation(range(1, count)):
        kind = rng.choice(["revolute", "continuous", "prismatic", "fixed"])
        axis = rng.choice([rng.normal(size=3), np.eye(3)[k % 3], -3 * np.eye(3)[k % 3]])
        inside = [f"<origin {placed()}/>", f'<axis xyz="{row(axis)}"/>']
        inside = [each for each in inside if rng.random() < 0.8] + [LIMIT]
        if kind != "fixed":
            if moving and rng.random() < 0.3:
                by, plus = rng.normal(size=2)
                inside.append(f'<mimic joint="{rng.choice(moving)}" multiplier="{by}" offset="{plus}"/>')
            moving.append(f"to_l{k}")
        parts.append(joint(f"l{rng.integers(max(k - 3, 0), k)}", f"l{k}", kind, "".join(inside)))
    return robot(*rng.permutation(parts))


@given(seed=st.integers(0, 10**6))
def test_a_random_robot_agrees(seed):
    text = random_robot(np.random.default_rng(seed))
    # Pinocchio wants a leader before its mimic, so here it takes every joint as free.
    assert worst_errors(load(text), text, mimic=False, count=3).max() < TOLERANCE


def test_a_turned_inertia_agrees():
    moments = 'ixx="2" iyy="3" izz="4" ixy="0.1" ixz="-0.2" iyz="0.3"'
    text = robot(link("a", inertial(5, 'xyz="1 2 3" rpy="0.3 -1 2"', moments)))
    theirs = pin.buildModelFromXML(text, pin.JointModelFreeFlyer()).inertias[1]
    assert load(text).links[0].inertia == pytest.approx(theirs.inertia, abs=TOLERANCE)
