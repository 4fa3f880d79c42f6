"""Each shipped scene of rigid bodies shows what it is meant to."""

import numpy as np
import pytest
from helpers import G
from scipy.interpolate import RegularGridInterpolator
from scipy.spatial.transform import Rotation

import taichi_phys as tp
from scenes import bridge, cradle, dominoes, double_pendulum, pyramid, ragdoll, tumble


def every(scene, *kinds):
    return [item for item in scene.objects if isinstance(item, kinds) and not getattr(item, "static", False)]


def positions(sim, bodies):
    return np.array([sim[body].position for body in bodies])


def turn(sim, body):
    """Since the start, in world axes."""
    return Rotation.from_quat(sim[body].orientation.copy()) * Rotation.from_quat(body.orientation).inv()


def test_the_pyramid_stands_until_the_ball_comes():
    sim = tp.Simulation(scene := pyramid.build(rows=6))
    *boxes, _ = every(scene, tp.RigidBody)
    start = positions(sim, boxes)
    sim.step(36)
    assert positions(sim, boxes) == pytest.approx(start, abs=0.01 * pyramid.SIDE)
    sim.step(84)
    assert sim[boxes[-1]].position[2] < start[-1, 2] - pyramid.SIDE


def test_every_shape_tumbles_downhill_and_stays_above_the_terrain():
    sim = tp.Simulation(scene := tumble.build(bodies=7))
    terrain, bodies = scene.objects[1].shape, every(scene, tp.RigidBody)
    sides = zip(terrain.size, terrain.heights.shape, strict=True)
    height_at = RegularGridInterpolator([np.linspace(-s / 2, s / 2, n) for s, n in sides], terrain.heights)
    start = positions(sim, bodies)
    for _ in range(40):
        sim.step(3)
        now = positions(sim, bodies)
        assert (now[:, 2] - height_at(now[:, :2])).min() > 0.06  # the thinnest reaches further than this
    assert (start - now)[:, 2].min() > 1


def test_the_dominoes_fall_in_order_to_the_last():
    sim = tp.Simulation(scene := dominoes.build(count=16))
    bodies = every(scene, tp.RigidBody)
    heights = np.array([(sim.step(2), positions(sim, bodies)[:, 2])[1] for _ in range(30)])
    is_down = heights < 0.4 * dominoes.HEIGHT
    assert is_down[-1].all()
    assert (np.diff(is_down.argmax(axis=0)[::3]) > 0).all()


@pytest.mark.parametrize("lifted", [1, 2])
def test_as_many_balls_leave_the_cradle_as_strike_it_and_rise_nearly_as_high(lifted):
    sim = tp.Simulation(scene := cradle.build(lifted=lifted))
    balls = every(scene, tp.RigidBody)
    start = positions(sim, balls)[:, 2]
    sim.step(14)  # just over a quarter of a swing
    highest = np.max([(sim.step(), positions(sim, balls)[:, 2])[1] for _ in range(14)], axis=0)
    shares = (highest - start.min()) / np.ptp(start)
    assert shares[:-lifted].max() < 0.01
    assert 0.95 < shares[-lifted:].min() <= shares.max() <= 1


@pytest.mark.parametrize(("parameters", "holds"), [({}, True), ({"break_force": 20_000}, False)])
def test_the_bridge_bears_the_ball_unless_it_is_weak(parameters, holds):
    sim = tp.Simulation(scene := bridge.build(**parameters))
    [ball] = [item for item in scene.objects if item.name == "ball"]
    sim.step(90)
    assert any(sim[hinge].broken for hinge in every(scene, tp.HingeJoint)) != holds
    assert (sim[ball].position[2] > 0.7 * bridge.HEIGHT) == holds


def test_the_ragdoll_holds_together_within_its_limits_and_comes_to_rest():
    sim = tp.Simulation(scene := ragdoll.build(dolls=1, steps=4))
    limbs, give = every(scene, tp.RigidBody), np.radians(3)
    for _ in range(30):
        sim.step(4)
        turns = {limb: turn(sim, limb) for limb in limbs}
        for joint in every(scene, tp.BallJoint, tp.HingeJoint):
            arms = {body: np.subtract(joint.anchor, body.position) for body in (joint.a, joint.b)}
            ends = [sim[body].position + turns[body].apply(arm) for body, arm in arms.items()]
            assert ends[0] == pytest.approx(ends[1], abs=0.003)
            bend = turns[joint.b].inv() * turns[joint.a]
            if isinstance(joint, tp.HingeJoint):
                assert joint.limits[0] - give < bend.as_rotvec() @ joint.axis < joint.limits[1] + give
            else:
                axis = arms[joint.a] / np.linalg.norm(arms[joint.a])
                *vector, scalar = bend.as_quat()
                assert bend.apply(axis) @ axis > np.cos(joint.swing_limit + give)
                assert 2 * np.arctan2(abs(axis @ vector), abs(scalar)) < joint.twist_limits[1] + give
    sim.step(300)
    assert all(sim[limb].asleep for limb in limbs)
    assert positions(sim, limbs)[:, 2].min() < ragdoll.RISE


def test_double_pendulums_keep_their_energy_and_part_ways():
    sim = tp.Simulation(scene := double_pendulum.build(count=2, nudge=0.03))
    arms, start = every(scene, tp.RigidBody), sim.energy().total
    scale = sum(sim[arm].mass for arm in arms) * G * double_pendulum.ARM
    apart = []
    for _ in range(12):
        sim.step(10)
        assert sim.energy().total == pytest.approx(start, abs=0.01 * scale)
        apart.append((turn(sim, arms[1]).inv() * turn(sim, arms[3])).magnitude())
    assert apart[0] < 0.1 and max(apart) > 1
