import numpy as np
import pytest
from helpers import G, box_mesh, history, simulate, tank
from scipy.spatial.distance import pdist
from validation import validate

import taichi_phys as tp
from benchmarks.workloads.dam_break import MARTIN_MOYCE, compression

WEIGHTLESS = {"gravity": (0, 0, 0)}


def pool(size, spacing, centre=(0, 0), lift=0.0, **options):
    return tp.Fluid(tp.fill(tp.Box(size), spacing, (*centre, lift + size[2] / 2)), spacing, **options)


def test_a_shaken_tank_settles_to_its_depth_uncompressed():
    spacing = 0.0125
    water = pool((0.2, 0.2, 0.1), spacing)
    sim = simulate(water, *tank(0.2, 0.2, motion=lambda t: (0.02 * np.sin(12 * min(t, np.pi / 6)), 0, 0)))
    assert history(sim, water, 60)[..., 2].max() > 0.15
    sim.step(170)
    positions = sim[water].positions
    assert sim[water].masses.sum() == pytest.approx(4)
    validate("Depth of water after shaking, V/A, m", 2 * positions[:, 2].mean(), 0.1, rel=0.02)
    assert np.sort(positions[:, 2])[-16 * 16 :].mean() + spacing / 2 == pytest.approx(0.1, rel=0.02)
    assert compression(positions, spacing) < 0.02
    assert np.linalg.norm(sim[water].velocities, axis=1).mean() < 0.02


def test_a_dam_breaks_as_martin_and_moyce_measured():
    width, spacing, depth = 2.25 * 0.0254, 2.25 * 0.0254 / 12, 6
    water = pool((width, depth * spacing, 2 * width), spacing, centre=(-0.3 + width / 2, 0))
    sides = tank(0.6, depth * spacing, friction=0)[1:]
    sim = simulate(water, tp.Ground(), *sides, dt=1 / 120)
    fronts = np.sort(history(sim, water, 34)[..., 0], axis=1)[:, -depth] + spacing / 2 + 0.3
    when, measured = np.transpose(MARTIN_MOYCE)
    times = np.arange(1, 35) / 120 * np.sqrt(2 * G / width)
    validate(
        "Front of a dam break, as Martin and Moyce measured, in widths",
        np.interp(when, times, fronts / width),
        measured,
        rel=0.2,
    )


def test_a_thick_liquid_runs_between_two_plates_at_poiseuilles_speed():
    gap, viscosity = 0.08, 20
    syrup = tp.Fluid(tp.fill(tp.Box((gap, 0.05, 0.2)), 0.01), 0.01, viscosity=viscosity)
    plates = [
        tp.RigidBody(tp.Box((0.1, 9, 9)), position=(side * 0.09, 0, 0), static=True) for side in (1, -1)
    ]
    sim = simulate(syrup, *plates, gravity=(0, 0, -1))
    sim.step(12)
    validate(
        "Poiseuille's mean speed between plates, ρgd²/12η, m/s",
        -sim[syrup].velocities[:, 2].mean(),
        1000 * gap**2 / (12 * viscosity),
        rel=0.1,
    )


def test_too_few_substeps_for_a_viscosity_get_a_warning():
    with pytest.warns(tp.SceneWarning, match=r"Fluid 'tar' needs [\d,]+ substeps for its viscosity"):
        simulate(pool((0.05, 0.05, 0.05), 0.01, viscosity=1000, name="tar"), substeps=10)


def test_surface_tension_holds_a_puddle_at_twice_the_capillary_length():
    spacing, tension = 0.0015, 0.072
    water = pool((0.018, 0.018, 0.009), spacing, cohesion=tension, friction=0)
    sim = simulate(water, tp.Ground())
    sim.step(25)
    top = np.quantile(sim[water].positions[:, 2], 0.98) + spacing / 2
    validate("Depth of a puddle, 2√(γ/ρg), m", top, 2 * np.sqrt(tension / (1000 * G)), rel=0.15)


def test_confinement_keeps_a_vortex_turning_and_leaves_still_water_still():
    sites = tp.fill(tp.Box((0.14, 0.14, 0.04)), 0.01, (0, 0, 0.02))
    swirl = np.cross((0, 0, 15), sites) * np.exp(-(sites[:, :2] ** 2).sum(axis=1) / 0.035**2)[:, None]
    spins = []
    for vorticity in 0, 1:
        sim = simulate(
            tp.Fluid(sites, 0.01, velocities=swirl, vorticity=vorticity), *tank(0.14, 0.14, friction=0)
        )
        sim.step(25)
        spins.append(sim.momentum().angular[2])
    assert spins[1] > 1.05 * spins[0] > 0
    sim = simulate(still := tp.Fluid(sites, 0.01, vorticity=1), **WEIGHTLESS)
    sim.step(5)
    assert np.abs(sim[still].velocities).max() < 1e-3


def test_oil_rises_through_water():
    oil, water = pool((0.08, 0.04, 0.04), 0.01, density=500), pool((0.08, 0.04, 0.04), 0.01, lift=0.04)
    sim = simulate(oil, water, *tank(0.08, 0.04))
    sim.step(150)
    assert sim[oil].positions[:, 2].mean() > sim[water].positions[:, 2].mean()


@pytest.mark.core
def test_two_drops_that_collide_keep_their_momentum_and_do_not_pass():
    sites, options = tp.fill(tp.Box((0.03, 0.03, 0.03)), 0.01), {"cohesion": 0.07, "viscosity": 0.1}
    one = tp.Fluid(sites, 0.01, velocities=(0.5, 0, 0), **options)
    other = tp.Fluid(sites + (0.035, 0.003, 0), 0.01, density=1500, **options)
    sim = simulate(one, other, substeps=10, **WEIGHTLESS)
    sim.step(4)
    assert sim.momentum().linear == pytest.approx((0.027 * 0.5, 0, 0), abs=1e-6)
    assert sim[other].velocities[:, 0].mean() > 0.08


@pytest.mark.core
def test_a_cup_of_water_is_held_up_by_its_walls():
    water = pool((0.04, 0.04, 0.04), 0.01, vorticity=0.5)
    sim = simulate(water, *tank(0.04, 0.04), substeps=12)
    sim.step(10)
    assert 2 * sim[water].positions[:, 2].mean() == pytest.approx(0.04, rel=0.12)


@pytest.mark.parametrize("count", [2, 60])
def test_particles_that_start_in_one_place_do_not_burst(count):
    water = tp.Fluid(np.zeros((count, 3)), 0.01)
    sim = simulate(water, **WEIGHTLESS)
    path = history(sim, water, 150)
    assert np.linalg.norm(np.diff(path, axis=0), axis=2).max() * 60 < 0.3
    assert compression(path[-1], 0.01) < 0.01
    assert pdist(path[-1]).min() > 0.001


def test_water_a_kilometre_from_the_origin_falls_as_it_does_there():
    sites, ends = tp.fill(tp.Sphere(0.03), 0.01, (0, 0, 0.05), jitter=1e-3), []
    for far in (0, 0, 0), (1000, -1000, 0):
        sim = simulate(water := tp.Fluid(sites + far, 0.01), tp.Ground())
        sim.step(7)
        ends.append(sim[water].positions - far)
    assert np.abs(ends[0] - ends[1]).mean() < 2e-4


@pytest.mark.parametrize("speed", [1, 4, 10])
@pytest.mark.parametrize("corner", ["shapes", "mesh"])
def test_water_thrown_into_a_corner_gains_no_energy(speed, corner):
    sites = tp.fill(tp.Sphere(0.05), 0.01, (0, 0, 0.1), jitter=1e-4)
    water = tp.Fluid(sites, 0.01, velocities=np.array([1, 1, -1]) * speed / np.sqrt(3), friction=0)
    box = tp.RigidBody(box_mesh((0.2, 0.2, 0.2)), position=(0, 0, 0.1), static=True)
    sim = simulate(water, *([box] if corner == "mesh" else tank(0.2, 0.2)), substeps=20)
    start = sim.energy().total
    assert max((sim.step(), sim.energy().total)[1] for _ in range(10)) < 1.01 * start
