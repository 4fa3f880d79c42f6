"""The seven integrators: their order, their energy and their cost."""

import numpy as np
import pytest
import taichi as ti
from helpers import G, history, patch, simulate
from scipy.integrate import solve_ivp
from scipy.optimize import brentq
from validation import validate

import taichi_phys as tp

ORDERS = {"euler": 1, "symplectic_euler": 1, "implicit_euler": 1, "verlet": 2, "rk2": 2, "rk4": 4}
INTEGRATORS = [*ORDERS, "rk45"]
STEPS = {1: 600, 2: 100, 4: 24}
"""For each order, enough to be asymptotic, and too few for rounding to show."""
WEIGHTLESS = (0, 0, 0)


@ti.func
def oscillators(x, v, t):
    """Damped along X, driven along Y and free along Z. Each function compiles anew, so tests share this."""
    return ti.Vector([-x[0] - 0.4 * v[0], ti.cos(2 * t), -x[2]])


def state_of(sim, *objects):
    return np.vstack([np.hstack([sim[item].positions, sim[item].velocities]) for item in objects])


def exactly(acceleration, start, seconds):
    """From rows of position and velocity."""

    def rates(time, flat):
        positions, velocities = np.hsplit(flat.reshape(-1, 6), 2)
        return np.hstack([velocities, acceleration(positions, velocities, time)]).ravel()

    solution = solve_ivp(rates, (0, seconds), np.ravel(start), "DOP853", rtol=1e-11, atol=1e-11)
    return solution.y[:, -1].reshape(-1, 6)


def newtons_pulls(positions, strengths, softening=0.0):
    ways = positions - positions[:, None]
    squared = np.einsum("ijx,ijx->ij", ways, ways) + softening**2
    return np.einsum("ij,ijx->ix", strengths / np.where(squared > 0, squared, np.inf) ** 1.5, ways)


def kepler(eccentricity, time):
    """Position and velocity on an orbit of period 2π and semi-major axis 1, from its far end."""
    anomaly = brentq(lambda e: e - eccentricity * np.sin(e) - np.pi - time, time, time + 2 * np.pi)
    sine, cosine, minor = np.sin(anomaly), np.cos(anomaly), np.sqrt(1 - eccentricity**2)
    velocity = np.array([-sine, minor * cosine, 0]) / (1 - eccentricity * cosine)
    return np.r_[cosine - eccentricity, minor * sine, 0, velocity]


def particles_at(state, **options):
    return tp.Particles(state[:, :3], velocities=state[:, 3:], **options)


def damped_oscillator(seconds, **options):
    """Like those below, gives the objects, the particles first, and their exact state at the end."""
    decay, frequency = np.exp(-0.2 * seconds), np.sqrt(1 - 0.2**2)
    sine, cosine = np.sin(frequency * seconds), np.cos(frequency * seconds)
    x, v = decay * (cosine + 0.2 / frequency * sine), -decay * sine / frequency
    driven = (1 - np.cos(2 * seconds)) / 4, np.sin(2 * seconds) / 2
    mass = tp.Particles([(1, 0, 0)], **options)
    return [mass, tp.Force(oscillators, on=mass)], np.array([[x, driven[0], 0, v, driven[1], 0]])


def spring_pair(seconds, **options):
    """Stretched, spinning, damped, and of unequal masses."""

    def acceleration(x, v, _):
        axis = (x[1] - x[0]) / (length := np.linalg.norm(x[1] - x[0]))
        return np.outer((1, -1 / 3), (3 * (length - 1) + 0.1 * axis @ (v[1] - v[0])) * axis)

    start = np.array([(0, 0, 0, 0, -0.3, 0), (1.5, 0, 0, 0, 0.1, 0.1)])
    pair = particles_at(start, mass=(1, 3), **options)
    spring = tp.Springs(pair, [(0, 1)], 3, damping=0.1, rest_lengths=1)
    return [pair, spring], exactly(acceleration, start, seconds)


def planet(seconds, eccentricity=0.2, **options):
    body = particles_at(kepler(eccentricity, 0)[None], **options)
    return [body, tp.Attractor((0, 0, 0), 1, on=body)], kepler(eccentricity, seconds)[None]


def binary(seconds, eccentricity=0.2, **options):
    stars = particles_at(np.outer((0.75, -0.25), kepler(eccentricity, 0)), mass=(1, 3), **options)
    return [stars, tp.MutualGravity(0.25, on=stars)], np.outer((0.75, -0.25), kepler(eccentricity, seconds))


PROBLEMS = [damped_oscillator, spring_pair, planet, binary]


def error_of(problem, steps, seconds=4.0, frames=4, **options):
    objects, expected = problem(seconds, **options)
    with simulate(*objects, gravity=WEIGHTLESS, dt=seconds / frames, substeps=steps // frames) as sim:
        sim.step(frames)
        return np.linalg.norm(state_of(sim, objects[0]) - expected)


@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize(("integrator", "order"), ORDERS.items())
def test_halving_the_step_divides_the_error_by_two_to_the_order(problem, integrator, order):
    coarse, fine = (error_of(problem, STEPS[order] * k, integrator=integrator) for k in (1, 2))
    validate("Order of each integrator, from halving its step", np.log2(coarse / fine), order, rel=0.08)


@pytest.mark.parametrize("problem", PROBLEMS)
def test_rk45s_error_follows_its_tolerance(problem):
    tolerances = np.array([1e-2, 1e-3, 1e-4])
    errors = [error_of(problem, 1, frames=1, integrator="rk45", tolerance=each) for each in tolerances]
    assert (errors < tolerances).all()
    assert errors[0] > errors[1] > errors[2]


@pytest.mark.parametrize("problem", [planet, binary])
@pytest.mark.parametrize("tolerance", [1e-2, 1e-3, 1e-4])
def test_rk45_meets_its_tolerance_on_an_orbit_of_eccentricity_09(problem, tolerance):
    orbit = {"seconds": 2 * np.pi, "frames": 8, "eccentricity": 0.9}
    error = error_of(problem, 8, integrator="rk45", tolerance=tolerance, **orbit)
    assert error < tolerance
    assert error_of(problem, 200, integrator="rk4", **orbit) > 0.1


@pytest.mark.parametrize("problem", [planet, binary])
def test_rk45_says_when_no_step_is_short_enough(problem):
    objects, _ = problem(0, eccentricity=1 - 1e-9, integrator="rk45", name="comet")
    sim = simulate(*objects, gravity=WEIGHTLESS, dt=4, substeps=1)
    with pytest.warns(tp.SceneWarning, match="'comet'.*no step short enough.*softening"):
        sim.step()


@pytest.mark.filterwarnings("ignore:.*no step short enough")
@pytest.mark.parametrize("integrator", ["verlet", "rk45", "implicit_euler"])
@pytest.mark.parametrize("joined", [False, True])
def test_a_force_that_is_not_finite_ends_the_run_at_once(integrator, joined):
    pair = tp.Particles([(1e-3, 0, 0), (1, 0, 0)], integrator=integrator, name="pair")
    springs = [tp.Springs(pair, [(0, 1)], 1)] * joined
    sim = simulate(pair, tp.Attractor((0, 0, 0), 1e38), *springs)
    with pytest.raises(tp.SimulationError, match=r"Particles 'pair' diverged at t = 0\.01667 s"):
        sim.step()


def energies_over_1000_periods(objects, steps, energy=lambda sim: sim.energy().total):
    """As shares of that at the start, at 97 phases."""
    sim = simulate(*objects, gravity=WEIGHTLESS, dt=2000 * np.pi / 97, substeps=1000 * steps // 97)
    start = energy(sim)
    return np.array([(sim.step(), energy(sim))[1] for _ in range(97)]) / start


@pytest.mark.parametrize(("integrator", "bound"), [("symplectic_euler", 0.03), ("verlet", 1e-3)])
def test_a_symplectic_orbit_keeps_its_energy_for_1000_periods(integrator, bound):
    errors = energies_over_1000_periods(planet(0, integrator=integrator)[0], 200) - 1
    assert np.abs(errors).max() < bound
    assert abs(errors[-30:].mean() - errors[:30].mean()) < bound / 3


@pytest.mark.parametrize("integrator", ["symplectic_euler", "verlet"])
def test_a_symplectic_spring_keeps_its_energy_for_1000_periods(integrator):
    pair = tp.Particles([(0, 0, 0), (1.2, 0, 0)], integrator=integrator)
    shares = energies_over_1000_periods([pair, tp.Springs(pair, [(0, 1)], 0.5, rest_lengths=1)], 8)
    half = np.pi / 8
    least, most = (1 - half**2, 1) if integrator == "verlet" else (1 / (1 + half), 1 / (1 - half))
    assert (shares.min(), shares.max()) == pytest.approx((least, most), rel=5e-3)


@pytest.mark.parametrize(("integrator", "sign"), [("euler", 1), ("implicit_euler", -1)])
def test_over_1000_periods_explicit_euler_gains_energy_and_implicit_euler_loses_it(integrator, sign):
    """By the factor 1 + (ωh)² in each step."""
    mass = tp.Particles([(0, 0, 1e-3**sign)], integrator=integrator)
    shares = energies_over_1000_periods(
        [mass, tp.Force(oscillators)], 970, lambda sim: (state_of(sim, mass)[0, [2, 5]] ** 2).sum()
    )
    expected = sign * 10_000 * np.arange(1, 98) * np.log1p((2 * np.pi / 970) ** 2)
    assert np.log(shares) == pytest.approx(expected, rel=0.01)


def flight_with_drag(start, seconds):
    return exactly(lambda x, v, t: (0, 0, -G) - (0.3 + 0.1 * np.linalg.norm(v)) * v, start, seconds)[0]


@pytest.mark.parametrize("integrator", INTEGRATORS)
def test_a_projectile_with_drag_follows_solve_ivp(integrator):
    start = np.array([(0, 0, 0, 12, 3, 9)])
    ball = particles_at(start, integrator=integrator)
    sim = simulate(ball, tp.Drag(linear=0.3, quadratic=0.1), substeps=4)
    sim.step(90)
    allowed = {1: 0.06, 2: 5e-4, 4: 1e-5}[ORDERS.get(integrator, 4)]
    assert state_of(sim, ball)[0] == pytest.approx(flight_with_drag(start, 1.5), abs=allowed)


def test_a_thrown_cloth_follows_solve_ivp_more_closely_under_rk4_than_under_euler():
    errors = {}
    for integrator in "euler", "verlet", "rk4", "rk45":
        cloth = patch(velocity=(12, 3, 9), integrator=integrator, self_collision=False)
        sim = simulate(cloth, tp.Drag(linear=0.3, quadratic=0.1), substeps=4, iterations=1)
        sim.step(60)
        expected = flight_with_drag((0, 0, 0, 12, 3, 9), 1)
        errors[integrator] = np.abs(state_of(sim, cloth).mean(axis=0) - expected).max()
    assert max(errors["rk4"], errors["rk45"]) < 2e-5
    assert errors["euler"] > 30 * errors["verlet"] > 30 * errors["rk4"]


def test_a_step_costs_as_many_evaluations_as_it_has_new_stages():
    """Sixteen particles fill a CPU's lanes, so that none is padding."""
    calls = ti.field(ti.i32, ())

    @ti.func
    def counted(x, v, t):
        calls[None] += 1
        return -x

    for integrator, stages in {"euler": 1, "symplectic_euler": 1, "verlet": 1, "rk2": 2, "rk4": 4}.items():
        for joined in False, True:
            points = tp.Particles(np.random.default_rng(0).random((16, 3)), integrator=integrator)
            springs = [tp.Springs(points, [(0, 1)], 1)] * joined
            sim = simulate(points, tp.Force(counted), *springs, substeps=5)
            sim.step()
            calls[None] = 0
            sim.step(3)
            assert calls[None] == 15 * stages * 16, (integrator, joined)


@pytest.mark.core
@pytest.mark.parametrize("problem", [planet, spring_pair])
def test_every_integrator_is_as_accurate_as_its_order_beside_the_others(problem):
    problems = {name: problem(0.2, integrator=name) for name in INTEGRATORS}
    objects = [item for items, _ in problems.values() for item in items]
    sim = simulate(*objects, gravity=WEIGHTLESS, dt=0.1, substeps=2)
    sim.step(2)
    for name, (items, expected) in problems.items():
        allowed = {1: 2e-2, 2: 5e-4, 4: 1e-6}[ORDERS.get(name, 4)]
        assert state_of(sim, items[0]) == pytest.approx(expected, abs=allowed), name


def test_objects_move_in_a_mixed_scene_as_they_do_alone():
    groups = [PROBLEMS[index % 4](0, integrator=name)[0] for index, name in enumerate(2 * INTEGRATORS)]
    solver = {"gravity": WEIGHTLESS, "dt": 0.2, "substeps": 4}
    together = simulate(*(item for group in groups for item in group), **solver)
    together.step(5)
    for group in groups:
        (alone := simulate(*group, **solver)).step(5)
        assert state_of(together, group[0]) == pytest.approx(state_of(alone, group[0]), abs=2e-6)


@pytest.mark.parametrize(
    ("integrators", "order"),
    [(("rk4", "rk45"), 4), (("verlet", "rk4"), 2), (("rk2", "verlet"), 2), (("implicit_euler", "rk4"), 1)],
)
def test_stars_under_different_integrators_orbit_at_the_lower_order(integrators, order):
    errors, start = [], np.outer((0.75, -0.25), kepler(0.2, 0))
    for steps in STEPS[order], 2 * STEPS[order]:
        stars = [particles_at(start[[i]], mass=1 + 2 * i, integrator=integrators[i]) for i in (0, 1)]
        sim = simulate(*stars, tp.MutualGravity(0.25), gravity=WEIGHTLESS, dt=1, substeps=steps // 4)
        sim.step(4)
        errors.append(np.linalg.norm(state_of(sim, *stars) - np.outer((0.75, -0.25), kepler(0.2, 4))))
    assert np.log2(errors[0] / errors[1]) == pytest.approx(order, rel=0.1)


@pytest.mark.parametrize("joined", [False, True])
@pytest.mark.parametrize(
    ("integrator", "times"), [("euler", [0]), ("implicit_euler", [1]), ("rk2", [0.5]), ("verlet", [0, 1])]
)
def test_a_force_is_given_the_time_of_each_stage(integrator, times, joined):
    pair = tp.Particles([(0, 0, 0), (0, 1, 0)], integrator=integrator)
    springs = [tp.Springs(pair, [(0, 1)], 0.1)] * joined
    sim = simulate(pair, tp.Force(oscillators), *springs, gravity=WEIGHTLESS, dt=0.3, substeps=3)
    sim.step(7)
    quadrature = 0.1 * np.cos(0.2 * np.add.outer(np.arange(21), times)).mean(axis=1).sum()
    assert sim[pair].velocities[:, 1] == pytest.approx(quadrature, abs=2e-6)


@pytest.mark.parametrize("rate", [1e2, 1e5, 1e9])
def test_implicit_euler_is_stable_under_any_drag(rate):
    ball = tp.Particles([(0, 0, 0)], velocities=(5, 0, 0), integrator="implicit_euler")
    sim = simulate(ball, tp.Drag(linear=rate, quadratic=rate), substeps=1)
    path = history(sim, ball, 30)
    assert (np.diff(path[:, 0, 0]) > -1e-8).all()
    terminal = (np.sqrt(1 + 4 * G / rate) - 1) / 2
    assert sim[ball].velocities[0] == pytest.approx((0, 0, -terminal), rel=1e-3, abs=1e-7)


@pytest.mark.parametrize(("integrator", "substeps"), [("verlet", 40), ("rk4", 20), ("rk45", 6)])
def test_the_solar_system_runs_for_a_year_in_si_units(integrator, substeps):
    """The Sun, Earth, Moon, Jupiter and Neptune. Each step rounds the Moon's speed to 2 mm/s."""
    constant, day, unit = 6.674e-11, 86_400, 1.496e11
    masses = np.array([1.989e30, 5.972e24, 7.35e22, 1.898e27, 1.024e26])
    start = np.zeros((5, 6))
    start[:, 0], start[:, 4] = (0, unit, unit + 3.844e8, -7.785e11, 4.5e12), (0, 29780, 30802, -13070, 5430)
    bodies = particles_at(start, mass=masses, integrator=integrator)
    sim = simulate(bodies, tp.MutualGravity(constant), gravity=WEIGHTLESS, dt=5 * day, substeps=substeps)
    energy = sim.energy().total
    sim.step(73)
    expected = exactly(lambda x, v, t: newtons_pulls(x, constant * masses), start, 365 * day)
    assert sim[bodies].positions == pytest.approx(expected[:, :3], abs=1e-4 * unit)
    validate(
        "Energy of the Sun, three planets and the Moon after a year, J", sim.energy().total, energy, rel=1e-5
    )
