import numpy as np
import pytest
from helpers import G, history, patch, simulate, turn
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation
from validation import validate

import taichi_phys as tp
from benchmarks.engines.ours import prepare
from benchmarks.workloads import Rope as RopeWorkload
from scenes import knot

RADIUS = 0.005
LINEAR_DENSITY = 1000 * np.pi * RADIUS**2
STEEL = {"youngs_modulus": 2e11, "density": 7800}
WEIGHTLESS = {"gravity": (0, 0, 0)}


def line(count, end=(1, 0, 0), start=(0, 0, 0)):
    return np.linspace(start, end, count)


def lone(points, **options):
    return tp.Rope(points, self_collision=False, **options)


def links(points):
    return np.linalg.norm(np.diff(points, axis=-2), axis=-1)


def resampled(points, spacing):
    along = np.r_[0, np.cumsum(links(points))]
    places = np.linspace(0, along[-1], round(along[-1] / spacing) + 1)
    return np.column_stack([np.interp(places, along, part) for part in points.T])


def self_gap(points, radius=RADIUS):
    """The least distance between places that are over four diameters apart along the rope, in diameters."""
    fine = resampled(points, radius / 2)
    return cdist(fine, fine)[np.triu_indices(len(fine), 16)].min() / (2 * radius)


def writhe(points):
    """Gauss's integral. It is over 3 for a trefoil, and changes by 2 where a strand passes through."""
    fine = resampled(points, links(points).mean() / 3)
    tangents, arms = np.diff(fine, axis=0), (fine[1:] + fine[:-1])[:, None] / 2 - (fine[1:] + fine[:-1]) / 2
    distances = np.linalg.norm(arms, axis=2) + np.eye(len(arms))
    return abs(((np.cross(tangents[:, None], tangents) * arms).sum(axis=2) / distances**3).sum()) / (
        4 * np.pi
    )


def wiggle(count=31):
    along = np.linspace(0, 1, count)
    return np.column_stack([along, 0.2 * np.sin(5 * along), 0.1 * np.cos(7 * along)])


def helix(turns, per_turn, radius, pitch):
    angles = np.linspace(0, 2 * np.pi * turns, turns * per_turn + 1)
    return np.column_stack([radius * np.cos(angles), radius * np.sin(angles), -pitch * angles / (2 * np.pi)])


# Limp ropes


def test_a_hanging_rope_is_a_catenary():
    start = resampled(np.array([(-0.4, 0, 0), (0, 0, -0.3), (0.4, 0, 0)]), 0.025)
    rope = lone(start, pins=(0, 40))
    sim = simulate(rope, tp.Drag(linear=6))
    sim.step(150)
    scale = brentq(lambda a: 2 * a * np.sinh(0.4 / a) - 1, 0.1, 10)
    x, _, z = sim[rope].positions.T
    expected = scale * (np.cosh(x / scale) - np.cosh(0.4 / scale))
    validate("Heights along a catenary, m", z, expected, abs=0.01 * -expected.min())


@pytest.mark.parametrize(("solver", "stretch"), [({}, 1e-5), ({"substeps": 1}, 0.01)])
def test_a_rope_swings_ten_thousand_times_a_links_mass(solver, stretch):
    rope = lone(line(51), pins=[0], end_mass=1e4 * LINEAR_DENSITY / 50)
    path = history(simulate(rope, **solver), rope, 75)
    assert np.abs(links(path) * 50 - 1).max() < stretch
    assert path[:, -1, 0].min() < -0.99
    assert path[45:, -1, 2].max() == pytest.approx(0, abs=0.02)


def test_the_rope_workload_passes_with_the_default_solver():
    run = prepare(workload := RopeWorkload())
    path = np.array([(run.step(), run.positions())[1] for _ in range(workload.frames)])
    assert all(reading.passes for reading in workload.judge(path))


def test_points_have_half_of_each_link_and_the_last_has_the_end_mass():
    rope = lone([(0, 0, 0), (1, 0, 0), (1, 3, 0)], end_mass=2)
    assert simulate(rope)[rope].masses == pytest.approx(LINEAR_DENSITY * np.array([0.5, 2, 1.5]) + (0, 0, 2))


@pytest.mark.parametrize("solver", [{}, {"substeps": 1}, {"substeps": 3, "iterations": 4}])
def test_a_rope_that_is_taut_between_pins_stays_straight_and_its_free_end_falls(solver):
    rope = lone(line(41, (0.6, 0.8, 0)), pins=(0, 15, 16, 30))
    sim = simulate(rope, tp.Drag(linear=10), **solver)
    sim.step(120)
    assert np.abs(sim[rope].positions[:31, 2]).max() < 0.004
    assert sim[rope].positions[-1] == pytest.approx((0.45, 0.6, -0.25), abs=0.005)


@pytest.mark.parametrize("damping", [0.001, 0.004])
def test_a_plucked_string_has_the_pitch_and_the_damping_of_theory(damping):
    """It hangs under a weight, and its second mode leaves that weight still."""
    along, weight = np.linspace(0, 1, 41), 4.0
    push = 0.1 * np.outer(np.sin(2 * np.pi * along), (1, 0, 0))
    rope = lone(line(41, (0, 0, -1)), pins=[0], end_mass=weight, damping=damping, velocity=push)
    sim = simulate(rope, dt=1 / 2400, substeps=1)
    sway = history(sim, rope, 200)[:, :, 0] @ np.sin(2 * np.pi * along)
    pitch = 2 * np.pi * np.sqrt((weight + LINEAR_DENSITY / 2) * G / LINEAR_DENSITY)
    ratio, (first, second) = damping * pitch / 2, (sway.argmax(), sway.argmin())
    validate(
        "Half period of a plucked string, π/ω, s",
        (second - first) / 2400,
        np.pi / pitch / np.sqrt(1 - ratio**2),
        rel=0.05,
    )
    validate(
        "Its decrement in that time, πζ/√(1 − ζ²)",
        np.log(-sway[first] / sway[second]),
        np.pi * ratio / np.sqrt(1 - ratio**2),
        rel=0.1,
    )


@pytest.mark.parametrize("with_cloth", [False, True])
def test_a_level_rope_falls_at_a_cylinders_terminal_speed(with_cloth):
    rope = lone(line(5), density=20)
    sim = simulate(rope, tp.Wind((0, 0, 0)), *[patch(position=(0, 2, 0))] * with_cloth)
    sim.step(60)
    expected = np.sqrt(20 * np.pi * RADIUS**2 * G / (1.2 * 1.2 * RADIUS))
    validate("Terminal velocity of a level rope, m/s", sim[rope].velocities[:, 2], -expected, rel=0.02)


def test_a_rope_that_is_put_down_too_long_shortens_gently():
    rope = lone(line(21), pins=[0])
    sim = simulate(rope, tp.Drag(linear=20), **WEIGHTLESS)
    sim[rope].positions = line(21, (1.1, 0, 0))
    path = history(sim, rope, 60)
    assert np.abs(np.diff(path, axis=0)).max() * 60 < 1
    assert links(path[-1]).sum() == pytest.approx(1, abs=0.002)


# Rods


@pytest.mark.parametrize(
    ("count", "radius", "material", "solver"),
    [
        (20, 0.005, STEEL, {}),
        (20, 0.01, {"youngs_modulus": 1e10, "density": 600}, {"substeps": 1}),
        (20, 0.015, {"youngs_modulus": 1e9, "density": 1000}, {"substeps": 2, "iterations": 3}),
        (400, 0.02, STEEL, {"substeps": 2}),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_a_cantilever_sags_as_beam_theory_says(count, radius, material, solver, order):
    points = np.outer(np.arange(-1, count + 1) / count, (0.6, 0.8, 0))[::order]
    rod = lone(points, radius=radius, pins=np.arange(count + 2)[::order][:2], damping=0.05, **material)
    sim = simulate(rod, **solver)
    sim.step(60)
    expected = material["density"] * G / (2 * material["youngs_modulus"] * radius**2)
    validate("Sag of a cantilever, qL⁴/8EI, m", -sim[rod].positions[::order][-1, 2], expected, rel=0.01)


def test_a_cantilever_rings_at_its_pitch_with_rayleighs_damping():
    rod = lone(line(22, start=(-0.05, 0, 0)), radius=0.002, pins=(0, 1), damping=0.004, **STEEL)
    sim = simulate(rod, dt=1 / 600)
    sag, pitch = 7800 * G / (2 * 2e11 * 0.002**2), 3.516 * np.sqrt(2e11 / 7800) * 0.001
    swing = history(sim, rod, 600)[:, -1, 2] + sag
    first, second = swing[:300].argmin(), 400 + swing[400:].argmin()
    validate(
        "Two periods of a cantilever, ω = 3.516√(EI/ρAL⁴), s",
        (second - first) / 600,
        2 * 2 * np.pi / pitch,
        rel=0.02,
    )
    assert np.log(swing[first] / swing[second]) == pytest.approx(4 * np.pi * 0.004 * pitch / 2, rel=0.1)


def test_a_hanging_rod_stretches_by_hookes_law_and_stores_the_work():
    rod = lone(line(11, (0, 0, -1)), youngs_modulus=1e7, density=10, pins=[0], end_mass=1, damping=0.07)
    sim = simulate(rod, substeps=4)
    start = sim.energy().total
    sim.step(60)
    stretch = G / (1e7 * np.pi * RADIUS**2)
    validate("Stretch of a rod, FL/EA, m", -1 - sim[rod].positions[-1, 2], stretch, rel=0.01)
    assert sim.energy().total - start == pytest.approx(-G * stretch / 2, rel=0.01)


@pytest.mark.parametrize("poisson_ratio", [0.0, 0.5])
def test_a_helix_is_a_spring_that_works_by_twist(poisson_ratio):
    points = np.r_[[(0, 0, 0.02), (0, 0, 0)], helix(8, 24, 0.05, 0.01), [(0, 0, -0.08)]]
    options = {"radius": 0.002, "density": 10, "pins": (0, 1), "end_mass": 0.2, "damping": 0.05}
    spring = lone(points, youngs_modulus=2e11, poisson_ratio=poisson_ratio, **options)
    sim = simulate(spring, substeps=4)
    sim.step(40)
    rate = 2e11 / (2 + 2 * poisson_ratio) * 0.004**4 / (8 * 0.1**3 * 8)
    validate(
        "Stretch of a coil spring, 8FD³n/Gd⁴, m",
        -0.08 - sim[spring].positions[-1, 2],
        0.2 * G / rate,
        rel=0.03,
    )


@pytest.mark.parametrize("rest_points", ["straight", line(41, (0, 0, 40 * 0.2 * np.sin(np.pi / 80) * 2))])
def test_a_bent_straight_rod_holds_its_energy_and_springs_back(rest_points):
    arc = helix(1, 80, 0.2, 0)[:41]
    rod = lone(arc, rest_points=rest_points, damping=0.02, **STEEL)
    sim = simulate(rod, **WEIGHTLESS)
    bending = 2e11 * np.pi * RADIUS**4 / 4
    assert sim.energy().potential == pytest.approx(bending / 2 / 0.2**2 * np.pi * 0.2 * 39 / 40, rel=0.01)
    sim.step(30)
    assert np.linalg.norm(np.subtract(*sim[rod].positions[[0, -1]])) == pytest.approx(
        links(arc).sum(), rel=1e-4
    )


def test_twist_winds_a_rod_up_between_its_clamps():
    rod = lone(line(23, (1.1, 0, 0)), pins=(0, 1, 21, 22), twist=lambda time: 1 + 8 * time, **STEEL)
    sim, stiffness = simulate(rod, **WEIGHTLESS), 2e11 / 2.6 * np.pi * RADIUS**4 / 2
    assert sim.energy().potential == pytest.approx(stiffness / 2, rel=0.01)
    sim.step(30)
    validate("Energy of a twisted rod, GJθ²/2L, J", sim.energy().potential, stiffness * 5**2 / 2, rel=0.01)


@pytest.mark.parametrize("by_pins", [False, True])
def test_a_crank_turns_with_its_clamp(by_pins):
    """Either `twist` turns two pins, or `pin_motion` turns three that are not in line."""
    points = np.r_[[(0, 0.05, 0)] * by_pins or np.zeros((0, 3)), line(11), line(5, (1, 0, 0.2), (1, 0, 0.04))]

    def angle(time):
        return 2 * (1 - np.cos(np.pi * min(2 * time, 1)))

    def turned(time):
        return Rotation.from_rotvec((angle(time), 0, 0)).apply(points.copy())

    drive = {"pins": (0, 1, 2), "pin_motion": lambda time: turned(time)[:3]}
    rod = lone(points, damping=0.02, **STEEL, **(drive if by_pins else {"pins": (0, 1), "twist": angle}))
    sim = simulate(rod, **WEIGHTLESS)
    sim.step(70)
    assert sim[rod].positions == pytest.approx(turned(1), abs=0.002)


def test_a_rod_that_is_put_elsewhere_in_its_own_shape_is_at_ease():
    spring = lone(helix(3, 12, 0.05, 0.03), **STEEL)
    sim = simulate(spring, **WEIGHTLESS)
    sim[spring].positions = moved = Rotation.from_quat(turn("xy", (70, 40))).apply(sim[spring].positions + 1)
    assert sim.energy().total < 1e-6
    sim.step(5)
    assert sim[spring].positions == pytest.approx(moved, abs=1e-4)


# Both


@pytest.mark.parametrize("youngs_modulus", [None, 1e6, 2e11])
@pytest.mark.parametrize("damping", [0.002, 0.05])
def test_a_spinning_flexing_rope_keeps_its_momentum(youngs_modulus, damping):
    points = wiggle()
    velocity = np.cross((1, 2, 6), points - points.mean(axis=0)) + (0.3, 0, 0)
    velocity[:, 2] += np.sin(6 * points[:, 0])
    rope = lone(points, radius=0.01, youngs_modulus=youngs_modulus, damping=damping, velocity=velocity)
    sim = simulate(rope, **WEIGHTLESS)
    before, energy = sim.momentum(), sim.energy().total
    sim.step(180)
    after, size = sim.momentum(), np.linalg.norm
    assert size(after.linear - before.linear) < 1e-3 * size(before.linear)
    assert size(after.angular - before.angular) < 1e-2 * size(before.angular)
    assert sim.energy().total < energy


@settings(max_examples=20)
@given(
    st.integers(0, 1000),
    st.sampled_from([2, 3, 30]),
    st.sampled_from([None, 1e4, 1e7, 2e11]),
    st.sampled_from([(0,), (0, 1), (0, -1)]),
    st.sampled_from([1, 5]),
)
def test_no_rope_gains_energy_in_long_substeps(seed, count, youngs_modulus, pins, substeps):
    points = np.cumsum(np.random.default_rng(seed).normal((1, 0, 0), 0.7, (count, 3)), axis=0) / count
    rope = lone(points, youngs_modulus=youngs_modulus, pins=np.mod(pins, count))
    sim = simulate(rope, substeps=substeps)
    start, scale = sim.energy().total, sim[rope].masses.sum() * G * links(points).sum()
    assert max((sim.step(10), sim.energy().total)[1] for _ in range(6)) < start + 0.05 * scale


def test_a_rope_swings_the_same_a_kilometre_away():
    near, far = (lone(wiggle(), pins=[0], end_mass=1, position=(x, 0, 0)) for x in (0, 1000))
    sim = simulate(near, far)
    sim.step(15)
    assert sim[far].positions - (1000, 0, 0) == pytest.approx(sim[near].positions, abs=1e-4)


def test_a_checkpoint_replays_ropes_and_rods_bit_for_bit(tmp_path):
    rod = tp.Rope(wiggle(), youngs_modulus=1e8, pins=(0, 1), twist=np.sin, position=(0, 0, 0.15))
    rope = tp.Rope(line(20, (0.3, 0.5, 0.3), (0.3, -0.3, 0.3)), pins=[0], end_mass=0.02)
    objects = rope, rod, tp.Ground(), tp.Wind((3, 0, 0), turbulence=0.3)
    sim, other = simulate(*objects), simulate(*objects)
    sim.step(20)
    sim.save(tmp_path / "ropes")
    other.restore(tmp_path / "ropes")
    for each in sim, other:
        each.step(10)
    assert all(np.array_equal(sim[each].positions, other[each].positions) for each in (rope, rod))
    other.reset()
    other.step(30)
    assert all(np.array_equal(sim[each].positions, other[each].positions) for each in (rope, rod))


@pytest.mark.core
def test_one_step_of_a_rope_and_a_rod_in_the_wind():
    rope = lone(line(4, (0, 0, -1)), pins=[0], end_mass=5)
    rod = lone(line(12, start=(-0.1, 0, 0)), pins=(0, 1), position=(0, 1, 0), damping=0, **STEEL)
    sim = simulate(rope, rod, tp.Wind((0.1, 0, 0)), dt=0.5, substeps=1)
    sim.step(2)
    assert sim[rope].positions == pytest.approx(rope.points, abs=1e-3)
    assert sim[rod].positions[-1, 2] == pytest.approx(-7800 * G / (2 * 2e11 * RADIUS**2), rel=0.03)


# Collisions


@pytest.mark.core
def test_two_links_meet_between_their_ends():
    below = tp.Rope(line(2, (0.5, 0, 0), (-0.5, 0, 0)), pins=(0, 1))
    above = tp.Rope(line(2, (0, 0.5, 0.02), (0, -0.5, 0.02)), velocity=(0, 0, -2))
    sim = simulate(below, above, dt=1 / 120, substeps=2)
    sim.step()
    assert sim[above].positions[:, 2] == pytest.approx(2 * RADIUS, rel=0.02)


@pytest.mark.parametrize("speed", [5, 100])
def test_a_fast_rope_does_not_pass_through_another(speed):
    below = tp.Rope(line(2, (0.5, 0, 0), (-0.5, 0, 0)), pins=(0, 1))
    above = tp.Rope(line(20, (0, 0.5, 0.07), (0, -0.5, 0.07)), velocity=(0, 0, -speed))
    sim = simulate(below, above, dt=0.2 / speed, **WEIGHTLESS)
    sim.step()
    assert sim[above].positions[:, 2].min() < -0.1
    assert resampled(sim[above].positions, 0.001)[:, 2].max() > RADIUS


@pytest.mark.parametrize("shape", [tp.Sphere(0.02), tp.Capsule(0.01, 0.02), tp.Box((0.04, 0.04, 0.04))])
def test_a_link_rests_on_a_shape_that_is_smaller_than_it(shape):
    rope = tp.Rope(line(4, (0, 0.3, 0.04), (0, -0.3, 0.04)))
    sim = simulate(rope, tp.RigidBody(shape, static=True))
    sim.step(10)
    assert sim[rope].positions[1:3, 2].mean() == pytest.approx(0.02 + RADIUS, abs=5e-4)


def test_a_rope_that_is_laid_exactly_on_a_mesh_stays_on_top():
    rope = tp.Rope(line(5, (0.3, 0.1, 0)))
    sim = simulate(rope, tp.RigidBody(tp.grid((2, 2), (2, 2)), static=True))
    sim.step(10)
    assert sim[rope].positions[:, 2] == pytest.approx(RADIUS, rel=0.05)


def test_a_dropped_rope_coils_on_itself_and_comes_to_rest():
    rope = tp.Rope(helix(4, 15, 0.015, -0.15), position=(0, 0, 0.02), youngs_modulus=1e5)
    sim = simulate(rope, tp.Ground())
    sim.step(90)
    points = sim[rope].positions
    assert points[:, 2].min() == pytest.approx(RADIUS, rel=0.01)
    assert 2 * RADIUS < points[:, 2].max() < 0.05
    assert self_gap(points) > 0.95
    assert np.abs(sim[rope].velocities).max() < 0.05


def test_a_rope_that_is_thicker_than_its_links_are_long_does_not_push_itself():
    rope = tp.Rope(helix(1, 100, 0.1, 0)[:70], radius=0.02)
    sim = simulate(rope, **WEIGHTLESS)
    sim.step(3)
    assert sim[rope].positions == pytest.approx(rope.points, abs=1e-6)


@pytest.mark.parametrize(("share", "slips"), [(0.93, False), (1.07, True)])
def test_a_rope_over_a_cylinder_obeys_the_capstan_equation(share, slips):
    """The weight of the half turn itself adds a term."""
    friction, bend, drop = 0.3, 0.05 + RADIUS, 0.2
    arc = np.roll(helix(1, 100, bend + 0.0002, 0)[50::-1], 1, axis=0)[1:][:, [0, 2, 1]]
    points = resampled(np.r_[[(-bend, 0, -drop)], arc, [(bend, 0, -drop)]], 0.01)
    gain = np.exp(friction * np.pi)
    most = drop * gain + 2 * friction / (1 + friction**2) * bend * (1 + gain)
    rope = tp.Rope(points, friction=friction, end_mass=LINEAR_DENSITY * (share * most - drop))
    post = tp.RigidBody(tp.Cylinder(0.05, 0.3), static=True, friction=friction, orientation=turn("x", 90))
    ends = history(simulate(rope, post), rope, 30)[:, -1, 2]
    assert ends[10] - ends[-1] > 0.02 if slips else abs(ends[10] - ends[-1]) < 1e-4


def test_an_overhand_knot_is_snatched_tight_by_a_load_and_stays_knotted():
    loose = knot.opened(laps=2, lobes=3, waves=3, size=0.04)[:, [1, 2, 0]] * (0.35, 0.35, -0.35)
    rope = tp.Rope(resampled(loose, 2 * RADIUS), pins=[0], end_mass=0.3)
    path = history(simulate(rope, tp.Drag(linear=1)), rope, 60)
    assert min(map(writhe, path[::5])) > 2.8
    assert min(map(self_gap, path[::2])) > 0.7
    assert self_gap(path[-1]) > 0.9
    # A tight overhand knot takes up about ten diameters.
    taken_up = links(rope.points).sum() - np.linalg.norm(path[-1, -1] - path[-1, 0])
    assert 9 < taken_up / (2 * RADIUS) < 13


def reef_knot(friction, **solver):
    bight = resampled(knot.bight() * 0.35, 2 * RADIUS)[:, [1, 2, 0]]
    upper = tp.Rope(bight * (1, 1, -1), pins=[0], friction=friction)
    lower = tp.Rope(bight * (1, -1, 1), end_mass=0.2, friction=friction)
    return simulate(upper, lower, tp.Drag(linear=4), **solver), lower


def test_a_reef_knot_holds_when_its_contacts_are_solved_at_once_as_on_a_gpu():
    sim, lower = reef_knot(0.8, method="jacobi")
    sim.step(60)
    tight = sim[lower].positions[-1, 2]
    sim.step(60)
    assert sim[lower].positions[-1, 2] == pytest.approx(tight, abs=RADIUS)


@pytest.mark.parametrize(("friction", "holds"), [(0.8, True), (0.0, False)])
def test_a_reef_knot_holds_by_friction(friction, holds):
    sim, lower = reef_knot(friction)
    sim.step(60)
    assert (sim[lower].positions[-1, 2] > -0.4) == holds
    assert (abs(sim[lower].velocities[-1, 2]) < 0.01) == holds


def slack(**options):
    sag = np.outer(np.sin(np.linspace(0, np.pi, 21)), (0, 0, 0.05))
    return tp.Rope(line(21, start=(-0.5, 0, 0), end=(0.5, 0, 0)) - sag, pins=[0, 20], **options)


def energy_gained(sim, frames):
    start = sim.energy().total
    return max((sim.step(), sim.energy().total)[1] for _ in range(frames)) - start


def test_a_plank_whose_edges_lie_between_points_settles_on_slack_ropes():
    plank = tp.RigidBody(tp.Box((0.23, 0.5, 0.05)), mass=10, position=(0, 0, -0.015))
    sim = simulate(plank, *(slack(position=(0, y, 0)) for y in (-0.15, 0.15)))
    assert energy_gained(sim, 15) < 0
    assert np.abs(sim[plank].velocity).max() < 0.02


@pytest.mark.parametrize("options", [{}, {"youngs_modulus": 1e8, "damping": 0.05}])
def test_a_loaded_rope_that_falls_over_another_gains_no_energy(options):
    hook = resampled(np.array([(0, -0.4, 0), (0, 0.02, 0), (0, 0.02, -0.42)]), 0.042)
    loaded = tp.Rope(hook, position=(0.01, 0, -0.02), pins=[0], end_mass=10, **options)
    assert energy_gained(simulate(slack(**options), loaded), 15) < 0


def test_an_end_mass_that_falls_on_held_cloth_gains_no_energy():
    sheet = tp.grid((0.6, 0.6), (15, 15))
    cloth = tp.Cloth(sheet, pins=np.flatnonzero(np.abs(sheet.vertices).max(axis=1) > 0.299))
    rope = tp.Rope(line(11, (0.01, 0.01, 0.3), (0.05, 0, 0.6)), end_mass=2, radius=0.01)
    assert energy_gained(simulate(cloth, rope), 25) < 0


def test_ropes_that_cross_at_the_start_are_reported_unless_at_an_end():
    first = tp.Rope(line(5, start=(-1, 0, 0)), name="warp")
    with pytest.warns(tp.SceneWarning, match="links cross at the start, between Rope 'warp' and Rope 'weft'"):
        simulate(first, tp.Rope(line(5, (0, 1, 0), (0, -1, 0)), name="weft"))
    simulate(first, tp.Rope(line(5, (0, 1, 0))))


# Bad input


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"points": [(0, 0, 0)]}, "points must hold 2 points or more"),
        ({"points": [(0, 0, 0), (1, 0, 0), (1, 0, 0)]}, "points has a link of no length, from index 1 to 2"),
        ({"radius": 0}, "radius must be greater than 0"),
        ({"end_mass": -1}, "end_mass must be 0 or more"),
        ({"pins": [3]}, "pins holds 3"),
        ({"rest_points": "straight"}, "rest_points is for a rod. Give a youngs_modulus"),
        ({"poisson_ratio": 0.3}, "poisson_ratio is for a rod"),
        ({"rest_points": line(4), **STEEL}, r"rest_points must have the shape \(3, 3\)"),
        ({"twist": np.sin, "pins": (0, 2), **STEEL}, "twist has no clamp to turn"),
        ({"twist": lambda time: np.nan, "pins": (0, 1), **STEEL}, r"twist\(0\) must be a finite number"),
    ],
)
def test_a_bad_rope_is_refused_by_name(options, message):
    with pytest.raises(tp.SceneError, match=f"Rope 'line': {message}"):
        tp.Rope(**{"points": line(3), "name": "line"} | options)


def test_a_load_that_needs_too_many_substeps_is_reported():
    with pytest.warns(tp.SceneWarning, match="Rope needs .* substeps a second"):
        simulate(lone(line(100), radius=0.001, end_mass=100), dt=1e-4)
