"""Springs: Hooke's law, implicit Euler's solve, and the limits of the explicit integrators."""

import itertools
import re

import numpy as np
import pytest
from helpers import G, history, simulate
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import root
from scipy.spatial.transform import Rotation
from test_integrators import INTEGRATORS, WEIGHTLESS, state_of
from validation import validate

import taichi_phys as tp

IMPLICIT = {"integrator": "implicit_euler"}
STIFFNESSES = [1e4, 1e8, 1e12]
CUBE = np.indices((2, 2, 2)).reshape(3, -1).T - 0.5
BRACES = np.array(list(itertools.combinations(range(8), 2)))


def lengths_of(positions, pairs):
    return np.linalg.norm(positions[..., pairs[:, 1], :] - positions[..., pairs[:, 0], :], axis=-1)


def period_of(signal, dt):
    before = np.flatnonzero(np.diff(np.sign(signal)))
    return 2 * dt * np.diff(before + signal[before] / (signal[before] - signal[before + 1])).mean()


def network(seed, count=12):
    """Positions, masses, and three springs from each particle."""
    rng = np.random.default_rng(seed)
    first = np.repeat(np.arange(count), 3)
    pairs = np.column_stack([first, (first + rng.integers(1, count, len(first))) % count])
    return rng, rng.uniform(-1, 1, (count, 3)), rng.uniform(0.2, 5, count), pairs


@pytest.mark.parametrize("integrator", ["symplectic_euler", "implicit_euler"])
@pytest.mark.parametrize("iterations", [1, 10, 100])
@pytest.mark.parametrize("dt", [1 / 60, 1 / 600])
def test_a_springs_sag_and_period_do_not_depend_on_the_solver(integrator, iterations, dt):
    """One weight starts at the spring's rest length, and the other at its sag."""
    weights = tp.Particles([(0, 0, 0), (0, 0, -1), (0, 0, -1.0981)], pins=[0], integrator=integrator)
    springs = tp.Springs(weights, [(0, 1), (0, 2)], 100, rest_lengths=1)
    sim = simulate(weights, springs, dt=dt, iterations=iterations)
    sags = -1 - history(sim, weights, round(0.5 / dt))[:, 1:, 2]
    validate("Sag of a spring, mg/k, m", sags[:, 1], 0.0981, rel=1e-3)
    validate("Period of a spring, 2π√(m/k), s", period_of(sags[:, 0] - 0.0981, dt), 0.628, rel=2e-3)


@pytest.mark.parametrize("integrator", INTEGRATORS)
def test_damped_springs_in_series_settle_by_hookes_law(integrator):
    chain = tp.Particles(np.outer(range(3), (0, 0, -1)), mass=(1, 2, 1), pins=[0], integrator=integrator)
    upper, lower = tp.Springs(chain, [(0, 1)], 300, damping=30), tp.Springs(chain, [(2, 1)], 100, damping=15)
    sim = simulate(chain, upper, lower, substeps=2)
    before = sim.energy().total
    sim.step(200)
    assert sim[chain].positions[:, 2] == pytest.approx((0, -1 - G / 100, -2 - G / 50), abs=1e-5)
    validate(
        "Energy that damped springs lose in settling, Σkx²/2, J",
        before - sim.energy().total,
        (300 + 100) * (G / 100) ** 2 / 2,
        rel=1e-3,
    )


@pytest.mark.parametrize("seed", [pytest.param(0, marks=pytest.mark.core), 1, 2])
def test_implicit_euler_solves_its_equation_as_scipy_does(seed):
    rng, positions, masses, pairs = network(seed, 6)
    stiffness, damping = rng.uniform(1e3, 3e4, len(pairs)), rng.uniform(0, 20, len(pairs))
    rest, velocities, step = 0.98 * lengths_of(positions, pairs), rng.normal(0, 0.3, (6, 3)), 1 / 60
    velocities[0], is_free = 0, (np.arange(6) > 0)[:, None]

    def left_over(flat):
        v = flat.reshape(-1, 3)
        x, forces = positions + step * v, np.zeros((6, 3))
        axes = (x[pairs[:, 1]] - x[pairs[:, 0]]) / lengths_of(x, pairs)[:, None]
        rates = ((v[pairs[:, 1]] - v[pairs[:, 0]]) * axes).sum(axis=1)
        pulls = (stiffness * (lengths_of(x, pairs) - rest) + damping * rates)[:, None] * axes
        np.add.at(forces, pairs, np.stack([pulls, -pulls], axis=1))
        return (v - velocities - step * is_free * (forces / masses[:, None] + (0, 0, -G))).ravel()

    points = tp.Particles(positions, velocities=velocities, mass=masses, pins=[0], **IMPLICIT)
    springs = tp.Springs(points, pairs, stiffness, damping=damping, rest_lengths=rest)
    sim = simulate(points, springs, substeps=1, iterations=4)
    for _ in range(2):
        velocities = root(left_over, velocities.ravel(), tol=1e-12).x.reshape(-1, 3)
        positions = positions + step * velocities
        sim.step()
        assert state_of(sim, points) == pytest.approx(np.hstack([positions, velocities]), abs=1e-4)


@pytest.mark.parametrize("stiffness", STIFFNESSES)
def test_a_pendulum_on_a_spring_of_any_stiffness_keeps_swinging(stiffness):
    bob = tp.Particles([(0, 0, 0), (np.sin(0.2), 0, -np.cos(0.2))], pins=[0], **IMPLICIT)
    sim = simulate(bob, tp.Springs(bob, [(0, 1)], stiffness), substeps=5)
    path = history(sim, bob, 250)[:, 1]
    assert np.linalg.norm(path, axis=1) == pytest.approx(1, abs=2.1 * G / stiffness + 1e-6)
    assert period_of(path[:, 0], 1 / 60) == pytest.approx(
        2 * np.pi / np.sqrt(G) * (1 + 0.2**2 / 16), rel=2e-3
    )
    assert path[-30:, 0].max() == pytest.approx(np.sin(0.2) * np.exp(-G / 300 / 2 * 4.02), rel=0.01)


@pytest.mark.parametrize(
    ("stiffness", "load", "substeps"), [(1e12, 1, 1), (1e12, 1000, 1), (1e8, 1000, 3), (1e12, 1000, 3)]
)
def test_a_stiff_chain_with_a_heavy_end_swings_down_and_gains_no_energy(stiffness, load, substeps):
    masses, pairs = np.r_[np.full(10, 0.1), 0.1 * load], np.column_stack([range(10), range(1, 11)])
    chain = tp.Particles(np.outer(range(11), (0.1, 0, 0)), mass=masses, pins=[0], **IMPLICIT)
    sim = simulate(chain, tp.Springs(chain, pairs, stiffness), substeps=substeps)
    path, energies = zip(
        *((sim.step(), sim[chain].positions, sim.energy().total)[1:] for _ in range(60)), strict=True
    )
    assert lengths_of(np.array(path), pairs) == pytest.approx(0.1, rel=0.01)
    assert max(energies) < 0.01 * masses.sum() * G
    assert path[-1][-1, 0] < -0.6


@pytest.mark.parametrize("stiffness", [1e6, 1e12])
def test_a_stiff_cube_lands_on_the_ground_and_rests_there(stiffness):
    corners = Rotation.from_rotvec((0.2, 0.3, 0)).apply(0.2 * CUBE) + (0, 0, 0.4)
    cube = tp.Particles(corners, **IMPLICIT)
    sim = simulate(tp.Ground(), cube, tp.Springs(cube, BRACES, stiffness))
    path = history(sim, cube, 120)
    assert path[..., 2].min() > 0.0099
    assert path[..., 2].mean(axis=1).max() < 0.4
    assert np.abs(lengths_of(path, BRACES) / lengths_of(corners, BRACES) - 1).max() < 0.03
    assert np.sort(path[-1, :, 2]) == pytest.approx(np.repeat((0.01, 0.21), 4), abs=5e-4)
    assert np.abs(path[-1] - path[-10]).max() < 1e-4


@given(seed=st.integers(0, 10_000), stiffness=st.sampled_from([1e2, *STIFFNESSES]))
def test_a_network_far_from_rest_loses_energy_and_keeps_momentum_at_any_stiffness(seed, stiffness):
    rng, positions, masses, pairs = network(seed)
    points = tp.Particles(positions, velocities=rng.normal(1, 1, (12, 3)), mass=masses, **IMPLICIT)
    springs = tp.Springs(points, pairs, stiffness, rest_lengths=rng.uniform(0.2, 2, len(pairs)))
    sim = simulate(points, springs, gravity=WEIGHTLESS, substeps=1)
    energy, momentum = sim.energy().total, sim.momentum().linear
    for _ in range(6):
        sim.step()
        assert sim.energy().total < energy
    assert np.ptp(sim[points].positions, axis=0).max() < 6
    assert np.linalg.norm(sim.momentum().linear - momentum) < 1e-3 * np.linalg.norm(momentum)


@pytest.mark.parametrize("integrator", INTEGRATORS)
def test_springs_keep_momentum(integrator):
    rng, positions, masses, pairs = network(0)
    points = tp.Particles(positions, velocities=rng.normal(1, 1, (12, 3)), mass=masses, integrator=integrator)
    sim = simulate(points, tp.Springs(points, pairs, 50, damping=1), gravity=WEIGHTLESS, substeps=5)
    before = sim.momentum()
    sim.step(30)
    assert sim.momentum().linear == pytest.approx(before.linear, rel=1e-5)
    if integrator in ("symplectic_euler", "verlet", "rk4", "rk45"):
        assert sim.momentum().angular == pytest.approx(before.angular, abs=2e-4)


@pytest.mark.parametrize("integrator", ["verlet", "implicit_euler"])
def test_a_spring_whose_ends_coincide_opens_to_its_rest_length(integrator):
    pair = tp.Particles(np.zeros((2, 3)), integrator=integrator)
    sim = simulate(pair, tp.Springs(pair, [(0, 1)], 200, damping=20, rest_lengths=0.5), gravity=WEIGHTLESS)
    sim.step(60)
    assert np.linalg.norm(np.diff(sim[pair].positions, axis=0)) == pytest.approx(0.5, rel=1e-3)


@pytest.mark.parametrize(
    ("integrator", "damping", "limit"),
    [
        ("symplectic_euler", 0, 2),
        ("verlet", 0, 2),
        ("rk4", 0, np.sqrt(8)),
        ("symplectic_euler", 0.5, np.sqrt(5) - 1),
        ("euler", 0.25, 0.5),
        ("rk2", 1.25, 1),
    ],
)
def test_the_warning_gives_the_step_at_which_springs_turn_unstable(integrator, damping, limit):
    """`damping` is a share of the critical, and `limit` is ωh. A free chain's top mode is known."""
    frequency, count = 2000 * np.cos(np.pi / 10), 5
    start = np.outer(np.arange(count) + 1e-4 * (-1) ** np.arange(count), (1, 0, 0))
    chain = tp.Particles(start, integrator=integrator, name="chain")
    pairs = np.column_stack([range(count - 1), range(1, count)])
    springs = tp.Springs(chain, pairs, 1e6, damping=2e6 * damping / frequency, rest_lengths=1)

    def grows(share):
        sim = simulate(chain, springs, gravity=WEIGHTLESS, dt=share * limit / frequency * 5, substeps=5)
        return any(np.abs(lengths_of(history(sim, chain, 1), pairs) - 1).max() > 2e-3 for _ in range(100))

    assert not grows(0.97)
    with pytest.warns(tp.SceneWarning, match=f"'chain'.*'{integrator}'.* 6 substeps") as told:
        assert grows(1.05)
    assert float(re.search(r"past the (\S+) s", str(told[0].message))[1]) == pytest.approx(
        limit / frequency, rel=0.015
    )


@pytest.mark.parametrize("integrator", ["symplectic_euler", "verlet", "rk4", "rk45"])
def test_substeps_left_unset_keep_stiff_springs_stable(integrator):
    velocities = np.random.default_rng(0).normal(0, 1, (8, 3))
    cube = tp.Particles(CUBE, velocities=velocities, integrator=integrator)
    sim = simulate(cube, tp.Springs(cube, BRACES, 1e6), gravity=WEIGHTLESS)
    before = sim.energy().total
    sim.step(3)
    assert sim.energy().total < 2 * before
