"""Drag, wind, attractors, the user's own forces, and mutual gravity."""

import numpy as np
import pytest
from helpers import G, history, patch, simulate
from hypothesis import given
from hypothesis import strategies as st
from test_integrators import WEIGHTLESS, kepler, newtons_pulls, oscillators, particles_at, state_of
from validation import validate

import taichi_phys as tp


def one_of_each_kind(shift=(0, 0, 0), velocity=(0, 0, 0), apart=1.0):
    """Each is about a point, and has about a kilogram."""
    at = shift + apart * np.array([(1, 0, 0), (0, 1, 0), (-1, 0, 0.2), (0, -1, 0.4)])
    fabric = tp.Fabric(density=400)
    return [
        patch(2, 0.05, position=at[0], velocity=velocity, fabric=fabric, self_collision=False),
        tp.Particles(at[[1]], velocities=velocity),
        tp.Grains(at[[2]], 0.05, velocities=velocity),
        tp.Fluid(at[[3]], 0.1, velocities=velocity),
    ]


def test_linear_and_quadratic_drag_slow_a_particle_by_their_closed_forms():
    one, other = (tp.Particles([(0, 0, 0)], velocities=(3, 0, 4), integrator="rk4") for _ in range(2))
    sim = simulate(one, other, tp.Drag(linear=2, on=one), tp.Drag(quadratic=2, on=other), gravity=WEIGHTLESS)
    sim.step(60)
    validate(
        "Place and speed under linear drag, v = v₀·exp(−kt), m and m/s",
        state_of(sim, one)[0],
        np.kron(((1 - np.exp(-2)) / 2, np.exp(-2)), (3, 0, 4)),
        rel=1e-5,
    )
    validate(
        "Place and speed under quadratic drag, v = v₀/(1 + kv₀t), m and m/s",
        state_of(sim, other)[0],
        np.kron((np.log(11) / 10, 1 / 11), (3, 0, 4)),
        rel=1e-5,
    )


@pytest.mark.parametrize("rate", [10, 2000])
def test_everything_falls_at_drags_terminal_speed_however_strong_it_is(rate):
    sim = simulate(*(objects := one_of_each_kind()), tp.Drag(linear=rate))
    sim.step(45 if rate == 10 else 1)
    assert state_of(sim, *objects)[:, 5] == pytest.approx(-G / rate, rel=2e-3)


def test_a_sphere_goes_with_the_wind_and_falls_through_it_at_its_terminal_speed():
    radii, masses = np.array([0.02, 0.05]), np.array([2.7e-4, 1e-3])
    balls = tp.Particles(np.zeros((2, 3)), radius=radii, mass=masses)
    bead = tp.Grains([(0, 1, 0)], 0.002, density=200)
    drop = tp.Fluid([(0, 2, 0)], 0.004, density=100)
    sim = simulate(balls, bead, drop, tp.Wind((3, 0, 0), density=1.1), dt=0.05, substeps=8)
    sim.step(80)
    radii, masses = np.r_[radii, 0.002, 0.002], np.r_[masses, 200 * 4 / 3 * np.pi * 0.002**3, 100 * 0.004**3]
    terminal = np.sqrt(2 * masses * G / (1.1 * 0.47 * np.pi * radii**2))
    expected = (3, 0, 0) - np.outer(terminal, (0, 0, 1))
    validate(
        "Velocity of a sphere in wind: the wind's, and √(2mg/ρCA) down, m/s",
        state_of(sim, balls, bead, drop)[:, 3:],
        expected,
        abs=2e-3,
    )


@pytest.mark.parametrize(("strength", "softening"), [(2, 0), (-2, 0), (2, 0.5)])
def test_an_attractor_pulls_by_plummers_law_and_stores_its_potential(strength, softening):
    centre = np.array([1000.0, 2, 3])
    ways = np.vstack([np.random.default_rng(0).normal(0, 1, (20, 3)), (0, 0, 0)])
    points = tp.Particles(centre - ways, mass=3)
    attractor = tp.Attractor(centre, strength, softening=softening)
    sim = simulate(points, attractor, gravity=WEIGHTLESS, dt=1e-3, substeps=1)
    distances = np.hypot(np.linalg.norm(ways, axis=1), softening)
    distances[distances == 0] = np.inf
    validate(
        "Plummer's potential, −km/√(r² + ε²), J", sim.energy().potential, (-3 * strength / distances).sum()
    )
    sim.step()
    assert sim[points].velocities == pytest.approx(1e-3 * strength * ways / distances[:, None] ** 3, rel=1e-5)


def test_an_orbit_keeps_its_energy_and_angular_momentum():
    body = particles_at(kepler(0.6, 0)[None], mass=2, integrator="rk4")
    sim = simulate(body, tp.Attractor((0, 0, 0), 1), gravity=WEIGHTLESS, dt=0.5, substeps=50)
    for _ in range(13):
        sim.step()
        assert sim.energy().total == pytest.approx(-1, rel=2e-5)
        assert sim.momentum().angular == pytest.approx((0, 0, 1.6), rel=1e-5)


FIELDS = {
    "drag": (lambda on: tp.Drag(linear=2, on=on), lambda x, v: -2 * v),
    "attractor": (lambda on: tp.Attractor((0, 0, 1e4), 3e8, on=on), lambda x, v: (0, 0, 3)),
    "own": (lambda on: tp.Force(oscillators, on=on), lambda x, v: (-x[0] - 0.4 * v[0], 1, -x[2])),
}


@pytest.mark.parametrize("field", ["drag", "attractor", pytest.param("own", marks=pytest.mark.core)])
def test_a_force_acts_on_all_kinds_unless_it_names_some(field):
    force, acceleration = FIELDS[field]
    objects = one_of_each_kind(velocity=(1, 0, 0)) + one_of_each_kind((0, 0, 2), (1, 0, 0))
    for named in None, objects[:2] + objects[6:], objects[2]:
        sim = simulate(*objects, force(named), gravity=WEIGHTLESS, dt=1e-3, substeps=1, iterations=1)
        before = [state_of(sim, item).mean(axis=0) for item in objects]
        sim.step()
        for item, start in zip(objects, before, strict=True):
            acts = named is None or item is named or (isinstance(named, list) and item in named)
            expected = acts * np.array(acceleration(start[:3], start[3:]))
            assert (sim[item].velocities.mean(axis=0) - start[3:]) / 1e-3 == pytest.approx(expected, abs=5e-3)


def test_wind_blows_only_on_what_it_names():
    objects = one_of_each_kind() + one_of_each_kind((0, 0, 2))
    named = objects[:2] + objects[6:]
    sim = simulate(*objects, tp.Wind((0, 0, 10), on=named), gravity=WEIGHTLESS)
    sim.step(2)
    assert [item for item in objects if sim[item].velocities[:, 2].max() > 1e-5] == named


def test_forces_add_up_and_move_no_pin():
    points = tp.Particles([(1, 0, 0), (1, 0, 0)], velocities=(0, 0, 2), pins=[1])
    forces = tp.Drag(linear=1), tp.Drag(quadratic=1), tp.Attractor((0, 0, 0), 5), tp.Force(oscillators)
    sim = simulate(points, *forces, dt=0.01, substeps=1)
    sim.step()
    assert sim[points].velocities[0] == pytest.approx((-0.06, 0.01, 2 - 0.06 - G / 100))
    assert np.array_equal(state_of(sim, points)[1], (1, 0, 0, 0, 0, 0))


def cloud(kind, count=1000):
    rng = np.random.default_rng(0)
    gaussian = rng.normal(0, 1, (count, 3))
    ways = gaussian / np.linalg.norm(gaussian, axis=1, keepdims=True)
    turns, radii = rng.uniform(0, 2 * np.pi, count), rng.gamma(2, 1, count)
    positions = {
        "uniform": rng.uniform(-1, 1, (count, 3)),
        "gaussian": gaussian,
        "plummer": ways / np.sqrt(rng.random((count, 1)) ** (-2 / 3) - 1),
        "disc": np.column_stack([radii * np.cos(turns), radii * np.sin(turns), 0.05 * gaussian[:, 0]]),
        "outlier": np.vstack([gaussian[1:], (1000, 0, 0)]),
        "duplicates": np.vstack([gaussian[: count // 3]] * 2 + [np.zeros((count - count // 3 * 2, 3))]),
    }[kind]
    return positions.astype(np.float32).astype(float), rng.uniform(0.5, 2, count) / count


def error_of_gravity(positions, masses, **options):
    """The rms of each body's relative error."""
    bodies = tp.Particles(positions, mass=masses)
    gravity = tp.MutualGravity(3, **options)
    with simulate(bodies, gravity, gravity=WEIGHTLESS, dt=2**-20, substeps=1) as sim:
        sim.step()
        found, exact = sim[bodies].velocities * 2**20, newtons_pulls(positions, 3 * masses, gravity.softening)
    return np.sqrt((((found - exact) ** 2).sum(axis=1) / (exact**2).sum(axis=1)).mean())


@pytest.mark.parametrize(
    "kind",
    ["uniform", "gaussian", "plummer", pytest.param("disc", marks=pytest.mark.core), "outlier", "duplicates"],
)
def test_barnes_hut_is_within_one_percent_of_the_direct_sum(kind):
    assert 1e-5 < error_of_gravity(*cloud(kind)) < 0.01


@pytest.mark.core
@pytest.mark.parametrize("angle", [0, 1e-4])
def test_barnes_hut_is_the_direct_sum_at_no_angle_and_at_a_tiny_one(angle):
    assert error_of_gravity(*cloud("duplicates", 300), opening_angle=angle) < 3e-6


@given(seed=st.integers(0, 10_000), count=st.integers(2, 400), flat=st.sets(st.integers(0, 2), max_size=2))
def test_the_tree_counts_each_body_once_on_lines_planes_and_lattices(seed, count, flat):
    rng = np.random.default_rng(seed)
    positions = rng.integers(-8, 9, (count + 250, 3)) * 2.0 ** rng.integers(-12, 4, (count + 250, 1))
    positions[:, list(flat)] = 0
    assert error_of_gravity(positions, rng.uniform(1, 2, count + 250), opening_angle=1e-6, softening=1) < 2e-5


@pytest.mark.parametrize("count", [30, 600])
@pytest.mark.parametrize("softening", [0, 1e-9, 0.1])
def test_the_energy_of_mutual_gravity_is_the_sum_over_pairs(count, softening):
    positions, masses = cloud("gaussian", count)
    sim = simulate(
        tp.Particles(positions, mass=masses), tp.MutualGravity(3, softening=softening), gravity=WEIGHTLESS
    )
    a, b = np.triu_indices(count, 1)
    distances = np.hypot(np.linalg.norm(positions[a] - positions[b], axis=1), softening)
    expected = -3 * (masses[a] * masses[b] / distances).sum()
    assert sim.energy().potential == pytest.approx(expected, rel=1e-6 if count == 30 else 1e-3)


def test_a_binary_orbits_alike_near_the_origin_and_far_from_it():
    ends = []
    for centre in (0, 0, 0), (1e4, -2e4, 3e4):
        start = np.outer((0.005, -0.005), kepler(0.2, 0)) + np.r_[centre, 0, 0, 0]
        stars = particles_at(start, integrator="rk4")
        sim = simulate(stars, tp.MutualGravity(0.5e-6), gravity=WEIGHTLESS, dt=0.5, substeps=10)
        ends.append(history(sim, stars, 12) - centre)
    assert ends[1] == pytest.approx(ends[0], abs=1e-6)


@pytest.mark.parametrize("frames", [pytest.param(2, marks=pytest.mark.core), 60])
def test_gravity_across_kinds_follows_newton_and_keeps_momentum_and_energy(frames):
    objects = [
        *one_of_each_kind(velocity=(0.1, 0, 0)),
        tp.Particles([(0, 0, 1)], velocities=(0.1, 0, 0), mass=2),
    ]
    bystander = tp.Particles([(0, 0, -1)], mass=1e6)
    gravity = tp.MutualGravity(0.2, on=objects, softening=0.5)
    sim = simulate(*objects, bystander, gravity, gravity=WEIGHTLESS, substeps=2, iterations=1)
    masses = np.concatenate([sim[item].masses for item in objects])
    start, momentum, energy = state_of(sim, *objects), sim.momentum().linear, sim.energy().total
    sim.step()
    pulls = (state_of(sim, *objects) - start)[4:, 3:] * 60
    assert pulls == pytest.approx(newtons_pulls(start[:, :3], 0.2 * masses, 0.5)[4:], abs=2e-5)
    sim.step(frames - 1)
    assert sim.momentum().linear == pytest.approx(momentum, abs=1e-5)
    assert sim.energy().total == pytest.approx(energy, abs=0.02 * sim.energy().kinetic)
    assert not sim[bystander].velocities.any()


def test_a_pinned_mass_pulls_like_an_attractor():
    start = np.vstack([np.zeros(6), kepler(0.2, 0)])
    bodies = particles_at(start, mass=(4, 100), pins=[0], integrator="rk4")
    sim = simulate(bodies, tp.MutualGravity(0.25), gravity=WEIGHTLESS, dt=1, substeps=30)
    sim.step(4)
    assert state_of(sim, bodies) == pytest.approx(np.vstack([np.zeros(6), kepler(0.2, 4)]), abs=1e-5)
