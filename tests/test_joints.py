"""Joints against closed forms."""

import numpy as np
import pytest
from helpers import G, cube, path_of, simulate, turn
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation
from scipy.special import ellipk
from validation import validate

import taichi_phys as tp

NONE, X, Y, Z = (0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1)


def bar(centre=(0.5, 0, 0), mass=2, **options):
    """1 m along X."""
    return tp.RigidBody(tp.Box((1, 0.1, 0.1)), position=centre, mass=mass, **options)


ABOUT_END = 2 * (1.01 / 12 + 0.25)
"""A bar's moment of inertia."""


def period(values):
    rising = np.flatnonzero((values[:-1] < 0) & (values[1:] >= 0))
    return np.diff(rising - values[rising] / np.diff(values)[rising]).mean() / 60


@pytest.mark.parametrize("kind", ["hinge", "ball"])
def test_a_compound_pendulum_has_its_period_and_keeps_swinging(kind):
    rod = bar()
    joint = tp.HingeJoint(rod, None, NONE, Y) if kind == "hinge" else tp.BallJoint(rod, None, NONE)
    path = path_of(simulate(rod, joint), rod, 400)
    validate(
        "Period of a bar that swings from level, by the elliptic integral, s",
        period(path[:, 0]),
        4 * ellipk(0.5) * np.sqrt(ABOUT_END / G),
        rel=1e-3,
    )
    assert path[-120:, 2].max() == pytest.approx(0, abs=1e-3)
    assert np.linalg.norm(path, axis=1) == pytest.approx(0.5, abs=2e-5)


@pytest.mark.parametrize("radius", [0.1, 0.001])
def test_a_small_bob_on_a_long_arm_or_a_rod_is_a_simple_pendulum(radius):
    start = np.array([np.sin(0.1), 0, -np.cos(0.1)])
    bobs = [tp.RigidBody(tp.Sphere(radius), position=start, mass=1, ignores=0) for _ in range(3)]
    joints = (
        tp.DistanceJoint(bobs[0], None, start, NONE),
        tp.BallJoint(bobs[1], None, NONE),
        tp.HingeJoint(bobs[2], None, NONE, Y),
    )
    sim = simulate(*bobs, *joints, substeps=8, iterations=1)
    across = np.array([(sim.step(), *(sim[bob].position[0] for bob in bobs))[1:] for _ in range(250)])
    for values, gyration in zip(across.T, [0, 0.4 * radius**2, 0.4 * radius**2], strict=True):
        validate(
            "Period of a simple pendulum, s",
            period(values),
            4 * ellipk(np.sin(0.05) ** 2) * np.sqrt((1 + gyration) / G),
            rel=1e-3,
        )
        assert values[-130:].max() == pytest.approx(start[0], rel=0.01)


def test_a_double_pendulum_follows_lagranges_equations_and_keeps_its_energy():
    upper, lower = bar(), bar((1.5, 0, 0))
    shoulder, elbow = tp.HingeJoint(upper, None, NONE, Y), tp.HingeJoint(lower, upper, X, Y)
    sim = simulate(upper, lower, shoulder, elbow, substeps=32)

    def rates(_, state):
        a, b, u, v = state
        masses = [[ABOUT_END + 2, np.cos(a - b)], [np.cos(a - b), ABOUT_END]]
        forces = 3 * G * np.cos(a) - v**2 * np.sin(a - b), G * np.cos(b) + u**2 * np.sin(a - b)
        return u, v, *np.linalg.solve(masses, forces)

    a, b = solve_ivp(rates, (0, 1.5), np.zeros(4), rtol=1e-10, atol=1e-10).y[:2, -1]
    sim.step(90)
    assert (sim[shoulder].position, sim[elbow].position) == pytest.approx((a, b - a), abs=0.02)
    sim.step(210)
    assert abs(sim.energy().total) < 0.002 * 4 * G


@pytest.mark.core
def test_a_welded_cantilever_is_rigid_and_each_weld_bears_what_lies_beyond():
    blocks = [cube(0.1, position=(0.1 * k + 0.05, 0, 0), mass=1) for k in range(10)]
    welds = [
        tp.FixedJoint(block, blocks[k - 1] if k else None, anchor=(0.1 * k, 0, 0))
        for k, block in enumerate(blocks)
    ]
    sim = simulate(*blocks, *welds[::-1], substeps=2, iterations=1)
    sim.step(2)
    assert sim[blocks[-1]].position == pytest.approx(blocks[-1].position, abs=1e-4)
    for beyond, weld in zip(range(10, 0, -1), welds, strict=True):
        assert sim[weld].force == pytest.approx((0, 0, beyond * G), abs=0.1)
        validate(
            "Moment in each weld of a cantilever, N·m",
            sim[weld].torque,
            (0, -beyond * G * beyond * 0.05, 0),
            abs=0.05,
        )


def test_jointed_bodies_in_free_flight_keep_their_momentum():
    rng = np.random.default_rng(0)
    bodies = [
        bar((k, 0, 0), k + 1, velocity=rng.normal(size=3), angular_velocity=rng.normal(size=3), ignores=0)
        for k in range(6)
    ]
    joints = [
        tp.BallJoint(bodies[0], bodies[1], (0.5, 0, 0), swing_limit=0.5, twist_limits=(-0.2, 0.2)),
        tp.HingeJoint(bodies[1], bodies[2], (1.5, 0, 0), (0, 1, 1), motor=tp.Motor(velocity=2, max_force=1)),
        tp.SliderJoint(bodies[2], bodies[3], (2.5, 0, 0), (1, 1, 0), stiffness=50, limits=(-0.1, 0.1)),
        tp.FixedJoint(bodies[3], bodies[4]),
        tp.DistanceJoint(bodies[4], bodies[5], (4.3, 0, 0), (4.7, 0, 0)),
    ]
    sim = simulate(*bodies, *joints, gravity=NONE)
    start = sim.momentum()
    sim.step(120)
    assert sim.momentum().linear == pytest.approx(start.linear, abs=1e-3)
    assert sim.momentum().angular == pytest.approx(start.angular, abs=1e-3 * np.linalg.norm(start.angular))


def test_a_slider_runs_down_its_axis_and_stops_at_its_limit():
    block = cube(0.2, mass=3)
    slider = tp.SliderJoint(block, None, (0, 0.3, 0), axis := np.array([0.8, 0, -0.6]), limits=(-np.inf, 1))
    sim = simulate(block, slider)
    sim.step(30)
    validate(
        "Travel and speed down a slider, m and m/s",
        (sim[slider].position, sim[slider].velocity),
        (0.6 * G / 8, 0.6 * G / 2),
        rel=0.005,
    )
    assert path_of(sim, slider, 30).max() == pytest.approx(1, abs=1e-5)
    assert sim[block].position == pytest.approx(axis, abs=1e-5)
    assert sim[slider].force == pytest.approx((0, 0, 3 * G), abs=0.01)


def test_limits_stop_a_hinge_a_ball_joint_and_a_rope():
    bars = [bar((0.5, y, 0)) for y in range(4)]
    hinge = tp.HingeJoint(bars[0], None, NONE, (0, -1, 0), limits=(-0.4, 0.1))
    cone = tp.BallJoint(bars[1], None, Y, swing_limit=0.3)
    twist = tp.BallJoint(bars[2], None, (0, 2, 0), axis=Y, twist_limits=(-0.1, 0.6))
    rope = tp.DistanceJoint(bars[3], None, (0.5, 3, 0), (0.5, 3, 0), limits=(0, 0.7))
    sim = simulate(*bars, hinge, cone, twist, rope)
    sim.step(50)
    assert [-sim[body].position[2] for body in bars] == pytest.approx(
        [*(0.5 * np.sin([0.4, 0.3, 0.6])), 0.7], abs=1e-4
    )
    assert sim[hinge].position == pytest.approx(-0.4, abs=1e-4)
    assert sim[hinge].torque[1] == pytest.approx(-G * np.cos(0.4), rel=1e-3)
    assert sim[rope].force == pytest.approx((0, 0, 2 * G), rel=1e-3)


@pytest.mark.parametrize(("dt", "iterations"), [(1 / 60, 1), (1 / 60, 10), (1 / 600, 1)])
def test_a_spring_has_its_stiffness_whatever_the_solver(dt, iterations):
    weights = [cube(0.2, position=(x, 0, 0), mass=1) for x in range(2)]
    springs = [
        tp.SliderJoint(weights[0], None, NONE, Z, stiffness=100),
        tp.DistanceJoint(weights[1], None, X, (1, 0, 1), stiffness=100, damping=15),
    ]
    sim = simulate(*weights, *springs, dt=dt, iterations=iterations)
    heights = np.array([(sim.step(round(1 / 60 / dt)), sim[weights[0]].position[2])[1] for _ in range(90)])
    validate("Period of a sprung joint, 2π√(m/k), s", period(heights + 0.0981), 0.2 * np.pi, rel=2e-3)
    assert heights[-40:].min() == pytest.approx(-2 * 0.0981, rel=3e-3)
    assert sim[springs[1]].position == pytest.approx(1.0981, abs=1e-4)
    assert sim.energy().total == pytest.approx(-50 * 0.0981**2, abs=0.01)


def test_springs_on_a_hinge_and_a_ball_joint_twist_by_torque_over_stiffness():
    bodies = [cube(0.2, position=(x, 0, 0), mass=1) for x in range(3)]
    hinge = tp.HingeJoint(bodies[0], None, NONE, Z, stiffness=2, damping=0.2, rest=1)
    socket = tp.BallJoint(bodies[1], None, X, stiffness=2, damping=0.2)
    stiff = tp.HingeJoint(bodies[2], None, (2, 0, 0), Z, stiffness=1e9)
    sim = simulate(*bodies, hinge, socket, stiff)
    for _ in range(60):
        for body in bodies:
            sim[body].apply_torque((0.6, 0, 0.8))
        sim.step()
    assert (sim[hinge].position, sim[stiff].position) == pytest.approx((1.4, 0), abs=1e-3)
    validate(
        "Turn of a sprung ball joint, τ/k, rad",
        Rotation.from_quat(sim[bodies[1]].orientation.copy()).as_rotvec(),
        (0.3, 0, 0.4),
        abs=1e-3,
    )


def test_a_velocity_motor_speeds_up_by_its_torque_and_counts_its_turns():
    hinge = tp.HingeJoint(rod := bar(), None, NONE, Z, motor=tp.Motor(velocity=10, max_force=20 * ABOUT_END))
    sim = simulate(rod, hinge)
    sim.step(15)
    validate(
        "Speed and torque of a motor at its limit, rad/s and N·m",
        (sim[hinge].velocity, sim[hinge].torque[2]),
        (5, 20 * ABOUT_END),
        rel=2e-3,
    )
    sim.step(75)
    assert (sim[hinge].position, sim[rod].angular_velocity[2]) == pytest.approx((12.5, 10), rel=2e-3)
    sim[hinge].motor = tp.Motor(velocity=0, max_force=10 * ABOUT_END)
    sim.step(30)
    assert sim[hinge].velocity == pytest.approx(5, rel=5e-3)


def test_position_motors_hold_an_arm_with_a_light_elbow_unless_they_are_too_weak():
    links = [bar(), cube(0.05, position=(1.0, 0, 0), mass=0.02), bar((1.5, 0, 0), mass=5)]
    motors = [tp.Motor(target=target, velocity=2, max_force=500) for target in (0.5, -0.2, -0.3)]
    joints = [
        tp.HingeJoint(link, links[k - 1] if k else None, (min(k, 1), 0, 0), Y, motor=motor)
        for k, (link, motor) in enumerate(zip(links, motors, strict=True))
    ]
    sim = simulate(
        *links,
        *joints,
        tp.DistanceJoint(links[0], links[2], NONE, X, limits=(0, 9)),
        substeps=8,
        iterations=1,
    )
    assert path_of(sim, joints[0], 60, "velocity").max() == pytest.approx(2, abs=0.05)
    assert [sim[joint].position for joint in joints] == pytest.approx([0.5, -0.2, -0.3], abs=1e-4)
    assert sim[joints[2]].torque[1] == pytest.approx(-2.5 * G, rel=2e-3)
    sim[joints[2]].motor = tp.Motor(target=-0.3, max_force=2 * G)
    sim.step(20)
    assert sim[joints[2]].position > -0.2 and sim[joints[2]].torque[1] == pytest.approx(-2 * G, rel=1e-3)


def test_a_motor_follows_a_function_of_time_and_stays_within_its_limits():
    blocks = [cube(position=(0, y, 0)) for y in range(2)]
    wave = tp.Motor(target=lambda time: np.sin(3 * time))
    free, held = (
        tp.SliderJoint(block, None, NONE, Z, motor=wave, limits=limits)
        for block, limits in zip(blocks, [None, (-0.5, 0.5)], strict=True)
    )
    sim = simulate(*blocks, free, held)
    travels = np.array([(sim.step(), sim[free].position, sim[held].position)[1:] for _ in range(120)])
    assert travels[:, 0] == pytest.approx(np.sin(np.arange(1, 121) / 20), abs=1e-3)
    assert np.abs(travels[:, 1]).max() == pytest.approx(0.5, abs=1e-5)
    with pytest.raises(tp.SceneError, match="could not hold this motor's function"):
        sim[free].motor = tp.Motor(target=np.cos)


def test_a_joint_breaks_only_beyond_its_strength_and_takes_no_more_than_that():
    bodies = [bar((0.5, y, 0)) for y in range(5)]
    strengths = [
        {"break_force": 2.02 * G},
        {"break_force": 1.98 * G},
        {"break_torque": 1.02 * G},
        {"break_torque": 0.98 * G},
    ]
    joints = [
        tp.FixedJoint(bodies[y], None, anchor=(0, y, 0), **strength) for y, strength in enumerate(strengths)
    ]
    sim = simulate(*bodies, *joints, struck := tp.FixedJoint(bodies[4], None, break_force=100))
    sim[bodies[4]].velocity = 10, 0, 0
    sim.step(30)
    assert [sim[joint].broken for joint in [*joints, struck]] == [False, True, False, True, True]
    assert (
        sim[bodies[1]].velocity[2] == pytest.approx(-G * 29 / 60, rel=0.01) and not sim[joints[1]].force.any()
    )
    assert sim[bodies[4]].velocity[0] == pytest.approx(10 - 100 / 60 / 2, rel=1e-3)
    sim.reset()
    assert not sim[struck].broken


def test_a_chain_snaps_in_one_place():
    links = [cube(0.1, position=(0, 0, -0.1 * k - 0.05), mass=0.1 if k < 9 else 20) for k in range(10)]
    joints = [
        tp.BallJoint(link, links[k - 1] if k else None, (0, 0, -0.1 * k), break_force=1000 - 50 * (k == 4))
        for k, link in enumerate(links)
    ]
    sim = simulate(*links, *joints)
    sim[links[-1]].velocity = 0, 0, -5
    sim.step(5)
    assert [sim[joint].broken for joint in joints] == [k == 4 for k in range(10)]


def test_joined_bodies_collide_if_asked_or_once_the_joint_breaks():
    objects, tops = [], []
    for x, options in enumerate([{}, {"collide": True}, {"break_force": 1, "motor": tp.Motor(velocity=0)}]):
        base, top = cube(position=(x, 0, 0), static=True), cube(position=(x, 0, 0.6))
        objects, tops = [*objects, base, top, tp.SliderJoint(top, base, NONE, Z, **options)], [*tops, top]
    sim = simulate(*objects)
    sim.step(30)
    assert [sim[top].position[2] for top in tops] == pytest.approx([0.6 - G / 8, 0.5, 0.5], abs=0.01)


def test_a_hinge_that_is_put_upside_down_rights_itself():
    sim = simulate(body := cube(), tp.HingeJoint(body, None, NONE, Z))
    sim[body].orientation = turn("x", 170)
    sim.step(10)
    assert Rotation.from_quat(sim[body].orientation.copy()).apply(Z) == pytest.approx(Z, abs=1e-3)


def test_a_door_on_two_hinges_swings_freely_and_they_share_its_weight():
    door = tp.RigidBody(
        tp.Box((1, 0.05, 2)), position=(0.5, 0, 0), mass=20, velocity=(0, 1, 0), angular_velocity=(0, 0, 2)
    )
    hinges = [tp.HingeJoint(door, None, (0, 0, z), Z) for z in (-0.8, 0.8)]
    sim = simulate(door, *hinges)
    sim.step(120)
    assert sim[hinges[0]].position == pytest.approx(4, rel=1e-3)
    assert [sim[hinge].force[2] for hinge in hinges] == pytest.approx([10 * G] * 2, rel=0.1)


def test_a_driven_parallelogram_keeps_its_top_level():
    legs = [bar((x, 0, 0.5), orientation=turn("y", 90)) for x in (0, 1)]
    top = bar((0.5, 0, 1))
    drive = tp.HingeJoint(legs[0], None, NONE, Y, motor=tp.Motor(velocity=1))
    pins = [tp.HingeJoint(top, leg, (x, 0, 1), Y) for x, leg in enumerate(legs)]
    sim = simulate(*legs, top, drive, tp.HingeJoint(legs[1], None, X, Y), *pins)
    sim.step(60)
    assert sim[top].position == pytest.approx((0.5 + np.sin(1), 0, np.cos(1)), abs=1e-3)
    assert sim[drive].torque[1] == pytest.approx(-4 * G * np.sin(1 - 1 / 120), rel=0.01)


def test_a_net_too_wide_to_solve_whole_still_holds():
    knot, side = tp.Sphere(0.03), 16
    knots = {
        site: tp.RigidBody(knot, position=(site[0] / 10, 0, -site[1] / 10), mass=0.1)
        for site in np.ndindex(side, side)
    }
    ties = [
        tp.DistanceJoint(body, other, body.position, other.position)
        for (i, j), body in knots.items()
        for other in (knots.get((i + 1, j)), knots.get((i, j + 1)))
        if other
    ]
    pins = [tp.BallJoint(knots[i, 0], None, knots[i, 0].position) for i in range(side)]
    sim = simulate(*knots.values(), *ties, *pins)
    assert len(sim._world.rigid.joints._phases) > 1
    sim.step(40)
    assert sim[knots[8, side - 1]].position[2] == pytest.approx(-1.5, rel=0.003)
    assert sum(sim[pin].force[2] for pin in pins) == pytest.approx(side**2 * 0.1 * G, rel=0.02)


def test_a_cart_on_driven_wheels_goes_at_their_rim_speed():
    chassis = tp.RigidBody(tp.Box((1.2, 0.6, 0.1)), position=(0, 0, 0.2), mass=40)
    places = [(x, y, 0.2) for x in (-0.5, 0.5) for y in (-0.4, 0.4)]
    wheels = [
        tp.RigidBody(tp.Cylinder(0.2, 0.1), position=place, orientation=turn("x", 90), mass=2, friction=1)
        for place in places
    ]
    axles = [
        tp.HingeJoint(wheel, chassis, wheel.position, Y, motor=tp.Motor(velocity=50, max_force=15))
        for wheel in wheels
    ]
    sim = simulate(tp.Ground(friction=1), chassis, *wheels, *axles)
    sim.step(60)
    assert sim[chassis].velocity[0] == pytest.approx(4 * 15 / 0.2 / (48 + 4), rel=0.01)
    sim.step(90)
    assert sim[chassis].velocity == pytest.approx((10, 0, 0), abs=0.03)
    assert abs(sum(sim[axle].torque[1] for axle in axles)) < 1


def test_a_joint_to_a_kinematic_body_tows_and_never_sleeps():
    tug = cube(motion=lambda time: ((max(time - 1.5, 0), 0, 0.25), (0, 0, 0, 1)))
    load = cube(position=(-1, 0, 0.25), mass=4)
    sim = simulate(tp.Ground(), tug, load, rod := tp.DistanceJoint(load, tug, load.position, (0, 0, 0.25)))
    sim.step(150)
    assert sim[load].position[0] == pytest.approx(0, abs=1e-3)
    assert sim[rod].force[0] == pytest.approx(0.5 * 4 * G, rel=0.01)
