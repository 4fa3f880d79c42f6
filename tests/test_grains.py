import numpy as np
import pytest
from helpers import G, history, simulate, tank
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist
from validation import validate

import taichi_phys as tp
from taichi_phys.particles import crowd

RADIUS = 0.01
WEIGHTLESS = {"gravity": (0, 0, 0)}


def overlaps(sim, *objects):
    """Of the pairs that touch, as shares of the smaller radius."""
    positions, radii = (
        np.concatenate([getattr(sim[o], part) for o in objects]) for part in ("positions", "radii")
    )
    i, j = KDTree(positions).query_pairs(2 * radii.max(), output_type="ndarray").T
    depths = radii[i] + radii[j] - np.linalg.norm(positions[i] - positions[j], axis=1)
    return np.r_[0, (depths / np.minimum(radii[i], radii[j]))[depths > 0]]


def block(size, height, **options):
    sites = tp.fill(tp.Box(size), 2.6 * RADIUS, (0, 0, height), jitter=0.29 * RADIUS)
    return tp.Grains(sites, RADIUS * np.random.default_rng(0).uniform(0.7, 1, len(sites)), **options)


@pytest.mark.core
@pytest.mark.parametrize("restitution", [0, 0.5, 1])
def test_two_grains_collide_as_newton_says(restitution):
    speeds, radii = np.array([1.0, -0.4]), np.array([RADIUS, 2 * RADIUS])
    pair = tp.Grains(
        [(0, 0, 0), (0.06, 0, 0)], radii, velocities=np.outer(speeds, (1, 0, 0)), restitution=restitution
    )
    sim = simulate(pair, substeps=10, **WEIGHTLESS)
    sim.step(3)
    shared = radii**3 @ speeds / (radii**3).sum()
    assert sim[pair].masses == pytest.approx(2650 * 4 / 3 * np.pi * radii**3)
    validate(
        "Two grains after a collision, by Newton's law, m/s",
        sim[pair].velocities[:, 0],
        shared - restitution * (speeds - shared),
        abs=0.02 * 1.4,
    )


@pytest.mark.parametrize("speed", [0.3, 3, 10, 50])
def test_grains_that_meet_head_on_bounce_back_wherever_they_start(speed):
    gaps, rows = speed * np.linspace(0.02, 0.05, 20) + RADIUS, np.arange(20.0)
    left, right = (np.column_stack([side * gaps, 5 * rows, 0 * rows]) for side in (-1, 1))
    one = tp.Grains(left, RADIUS, velocities=(speed, 0, 0), restitution=0.8)
    other = tp.Grains(right, RADIUS, velocities=(-speed, 0, 0))
    sim = simulate(one, other, **WEIGHTLESS)
    sim.step(5)
    assert sim[one].velocities[:, 0] == pytest.approx(-0.8 * speed, rel=0.01)


@given(seed=st.integers(0, 2**32 - 1), centre=st.sampled_from([0, 1000]))
def test_a_swarm_that_collides_keeps_its_momentum_and_gains_no_energy(seed, centre):
    rng, sites = np.random.default_rng(seed), tp.fill(tp.Sphere(0.08), 2.5 * RADIUS)
    velocities = rng.normal(0, 0.3, sites.shape) - 10 * sites
    radii, traits = RADIUS * rng.uniform(0.5, 1.2, len(sites)), rng.random(2)
    grains = tp.Grains(
        sites + centre, radii, velocities=velocities, friction=traits[0], restitution=traits[1]
    )
    sim = simulate(grains, **WEIGHTLESS)
    momentum, energy = sim.momentum().linear, sim.energy().total
    sim.step(6)
    assert sim.momentum().linear == pytest.approx(momentum, abs=1e-5)
    assert sim.energy().total < energy
    assert overlaps(sim, grains).max() < 0.3


def poured(friction, cohesion=0.0):
    sand = tp.Grains([], RADIUS * np.linspace(0.8, 1.2, 5), friction=friction, cohesion=cohesion)
    spout = tp.Emitter(sand, (0, 0, 0.22), (0, 0, -0.3), rate=400, stop=2.5)
    sim = simulate(sand, tp.Ground(friction=4), spout)
    sim.step(200)
    return sim, sand


def slope(positions):
    """In degrees. A cone has a quarter of its height, and half of its radius, as their means."""
    out = np.linalg.norm(positions[:, :2] - np.median(positions[:, :2], axis=0), axis=1)
    return np.degrees(np.arctan(2 * positions[:, 2].mean() / out.mean()))


def test_a_heap_is_steeper_with_friction_and_with_cohesion_and_stands():
    slippery, dry, wet = poured(0.2), poured(0.6), poured(0.6, cohesion=2000)
    slopes = [slope(sim[sand].positions) for sim, sand in (slippery, dry, wet)]
    assert slopes[0] + 5 < slopes[1] < slopes[2] - 5
    assert 30 < slopes[1] < 42
    sim, sand = dry
    before = sim[sand].positions
    sim.step(600)
    assert np.quantile(np.linalg.norm(sim[sand].positions - before, axis=1), 0.99) < 1e-4


def test_a_cohesive_grain_hangs_if_its_bond_bears_its_weight():
    """Two are pulled apart. The bond is the cohesion times the diameter squared."""
    bond = 1000 * (2 * RADIUS) ** 2 / (2650 * 4 / 3 * np.pi * RADIUS**3)
    for share, holds in (0.45, True), (1.05, False):
        low, high = (tp.Grains([(0, 0, z)], RADIUS, cohesion=1000) for z in (-RADIUS, RADIUS))
        pulls = [tp.Attractor((0, 0, 100 * z), share * bond * 1e4, on=it) for z, it in ((-1, low), (1, high))]
        sim = simulate(low, high, *pulls, **WEIGHTLESS)
        sim.step(10)
        assert (sim[high].positions[0, 2] < 1.1 * RADIUS) == holds


def test_a_dropped_bed_settles_with_little_overlap_and_bears_a_boulder():
    sand, boulder = block((0.2, 0.2, 0.3), 0.2), tp.Grains([(0, 0, 0.42)], 5 * RADIUS, density=1500)
    sim = simulate(sand, boulder, *tank(0.21, 0.21))
    sim.step(100)
    assert overlaps(sim, sand, boulder).mean() < 0.05
    assert overlaps(sim, sand, boulder).max() < 0.25
    assert np.abs(sim[sand].velocities).max() < 0.01
    assert sim[boulder].positions[0, 2] > np.median(sim[sand].positions[:, 2]) + 3 * RADIUS


@pytest.mark.parametrize("packing", ["cubic", "body-centred", "face-centred"])
def test_a_tight_crystal_is_stable(packing):
    cells, reach = np.indices((9, 9, 9)).reshape(3, -1).T, {"cubic": 1, "body-centred": 3, "face-centred": 2}
    keeps = {
        1: cells[:, 0] >= 0,
        3: (cells % 2 == cells[:, :1] % 2).all(axis=1),
        2: cells.sum(axis=1) % 2 == 0,
    }
    sites = cells[keeps[reach[packing]]] * (2 * RADIUS / np.sqrt(reach[packing]))
    shivers = np.random.default_rng(0).normal(0, 0.01, sites.shape)
    crystal = tp.Grains(sites, RADIUS, velocities=shivers, friction=10, cohesion=3e4)
    sim = simulate(crystal, **WEIGHTLESS)
    sim.step(30)
    assert np.quantile(np.abs(sim[crystal].velocities), 0.95) < 0.005, "only corners may be thrown off"


@pytest.mark.parametrize("count", [2, 60])
def test_grains_that_start_in_one_place_part_gently(count):
    grains = tp.Grains(np.zeros((count, 3)), RADIUS)
    sim = simulate(grains, **WEIGHTLESS)
    path = history(sim, grains, 60)
    assert np.linalg.norm(np.diff(path, axis=0), axis=2).max() * 60 < 0.5
    assert pdist(path[-1]).min() > 1.95 * RADIUS


def test_a_block_that_starts_squeezed_does_not_leap():
    grains = tp.Grains(tp.fill(tp.Box((0.1, 0.1, 0.1)), 1.5 * RADIUS, (0, 0, 0.055)), RADIUS)
    sim = simulate(grains, tp.Ground())
    assert history(sim, grains, 60)[..., 2].max() < 0.1 * 2 / 1.5 + 2 * RADIUS
    assert overlaps(sim, grains).max() < 0.1


def test_more_pairs_than_an_index_can_count_are_refused(monkeypatch):
    monkeypatch.setattr("taichi_phys.particles.crowd.MOST_ELEMENTS", 100)
    sim = simulate(tp.Grains(tp.fill(tp.Box((0.1, 0.1, 0.1)), 2 * RADIUS), RADIUS, name="sand"))
    with pytest.raises(tp.SimulationError, match=r"Grains 'sand'.*the limit of 100\."):
        sim.step()


def test_thousands_in_one_place_are_refused_before_they_fill_the_memory():
    sim = simulate(tp.Grains(np.zeros((6000, 3)), RADIUS, name="dust"), substeps=1)
    with pytest.raises(tp.SimulationError, match=r"Grains 'dust'.*overlaps hundreds"):
        sim.step()


def test_a_grain_a_kilometre_off_costs_no_more_searches_and_no_more_pairs(monkeypatch):
    searches, counts = [], []
    monkeypatch.setattr(crowd.Crowd, "_refuse_a_crush", lambda self: searches.append(self.neighbours.count))
    bed = block((0.1, 0.1, 0.1), 0.06)
    for strays in [], [tp.Grains([(1000, 0, 1000)], RADIUS, velocities=(0, 0, -40))]:
        searches.clear()
        sim = simulate(bed, *strays, tp.Ground())
        sim.step(30)
        counts.append((sim.solver.substeps, len(searches), searches[0]))
    assert counts[1] == pytest.approx(counts[0], rel=0.15)


def test_sand_takes_the_speed_out_of_a_shot():
    sand, shot = block((0.15, 0.15, 0.3), 0.16), tp.Grains([(0.004, 0, 1.5)], RADIUS, velocities=(0, 0, -20))
    sim = simulate(sand, shot, *tank(0.16, 0.16))
    sim.step(5)
    assert sim[shot].positions[0, 2] > 0.1
    assert np.linalg.norm(sim[shot].velocities) < 5


@pytest.mark.core
def test_a_stack_presses_on_the_ground_and_stands():
    stack = tp.Grains(np.outer(RADIUS * (1 + 2 * np.arange(4)), (0, 0, 1)), RADIUS)
    sim = simulate(stack, tp.Ground(), gravity=(0.05 * G, 0, -G), substeps=14)
    sim.step(15)
    assert sim[stack].positions == pytest.approx(np.asarray(stack.positions), abs=0.1 * RADIUS)
    assert np.abs(sim[stack].velocities).max() < 0.01


def test_iterations_stiffen_grains_as_substeps_do():
    stack, tops = tp.Grains(np.outer(RADIUS * (1 + 2 * np.arange(10)), (0, 0, 1)), RADIUS), []
    for iterations in 1, 2:
        sim = simulate(stack, tp.Ground(), substeps=10, iterations=iterations)
        sim.step(90)
        tops.append(19 * RADIUS - sim[stack].positions[-1, 2])
    assert tops[0] == pytest.approx(4 * tops[1], rel=0.05)


def test_threads_give_the_same_bits_as_one(monkeypatch):
    results = []
    for serial_below in np.inf, 1:
        monkeypatch.setattr(crowd, "SERIAL_NANOSECONDS", serial_below)
        sim = simulate(sand := block((0.3, 0.3, 0.15), 0.09), tp.Ground())
        sim.step(12)
        results.append(sim[sand].positions)
    assert np.array_equal(*results)
