"""Emitters, and `fill`."""

import numpy as np
import pytest
from helpers import G, box_mesh, simulate
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation
from scipy.stats import kstest
from test_integrators import INTEGRATORS, WEIGHTLESS, state_of

import taichi_phys as tp
from taichi_phys.runtime.memory import Buffer

KINDS = {
    "particles": lambda: tp.Particles([]),
    "grains": lambda: tp.Grains([], 0.01),
    "fluid": lambda: tp.Fluid([], 0.02),
}


def ages_at(time, rate, lifetime=np.inf, start=0.0, stop=np.inf):
    """Of the living, the oldest first."""
    births = np.arange(start, min(time, stop), 1 / rate)
    return time - births[time - births <= lifetime]


@given(seed=st.integers(0, 10_000))
def test_particles_are_born_at_the_rate_between_start_and_stop_and_live_for_their_lifetime(seed):
    rng = np.random.default_rng(seed)
    rate, lifetime, start = 10 ** rng.uniform(0.5, 3.5), 10 ** rng.uniform(-2.5, 0), rng.uniform(0, 0.1)
    timing = {"lifetime": lifetime, "start": start, "stop": start + rng.uniform(0.01, 0.5)}
    spray = tp.Particles([], mass=2, integrator="verlet")
    sim = simulate(spray, tp.Emitter(spray, (1, 2, 3), (4, 0, 5), rate, **timing), substeps=2)
    for _ in range(8):
        sim.step(3)
        ages = ages_at(sim.time, rate, **timing)[:, None]
        parabola = (1, 2, 3) + ages * (4, 0, 5) + ages**2 / 2 * (0, 0, -G)
        assert sim[spray].positions == pytest.approx(parabola, abs=1e-5)
        assert sim.momentum().linear[0] == pytest.approx(8 * len(ages), rel=1e-5)


@pytest.mark.core
def test_every_kind_is_emitted_after_what_it_starts_with():
    first = [(0, 5, 0)]
    objects = tp.Particles(first), tp.Grains(first, 0.01), tp.Fluid(first, 0.02)
    emitters = [
        tp.Emitter(item, (0, 0, height), (10, 0, 0), rate, lifetime=0.04)
        for item in objects
        for height, rate in ((1, 110), (2, 70))
    ]
    jets = [(10 * age, 0, z) for z, rate in ((1, 110), (2, 70)) for age in ages_at(4 / 60, rate, 0.04)]
    for item in objects:
        sim = simulate(item, *(each for each in emitters if each.obj is item), gravity=WEIGHTLESS, substeps=1)
        sim.step(4)
        assert sim[item].positions == pytest.approx(np.vstack([first, jets]), abs=0.005)


@pytest.mark.parametrize("integrator", INTEGRATORS)
def test_a_slot_that_is_used_again_remembers_nothing(integrator):
    """So every particle of one age is in the same state."""
    spray = tp.Particles([], integrator=integrator)
    emitter = tp.Emitter(spray, (0, 0, 0), (4, 0, 5), 60, lifetime=0.11)
    sim = simulate(spray, emitter, tp.Drag(quadratic=1), substeps=4)
    sim.step(6)
    first = state_of(sim, spray)
    sim.step(25)
    assert state_of(sim, spray) == pytest.approx(first, abs=1e-5)


def test_only_the_living_pull_and_are_pulled():
    star, spray = tp.Particles([(0, 0, 0)], mass=1e-9, integrator="rk4"), tp.Particles([], integrator="rk4")
    emitter = tp.Emitter(spray, (10, 0, 0), (0, 0, 0), 1, start=0.45, stop=1, lifetime=0.5)
    sim = simulate(star, spray, emitter, tp.MutualGravity(1), gravity=WEIGHTLESS, dt=0.1, substeps=2)
    sim.step(4)
    assert not sim[star].velocities.any()
    sim.step(12)
    assert sim[star].velocities[0] == pytest.approx((0.5 / 100, 0, 0), rel=1e-3)
    assert sim.energy().potential == 0


def burst(**options):
    spray = tp.Particles([])
    sim = simulate(spray, tp.Emitter(spray, (0, 0, 0), (0, 3, 4), 120_000, **options), gravity=WEIGHTLESS)
    sim.step()
    return state_of(sim, spray)


def test_a_seed_fixes_the_spray():
    first, again, other = (burst(spread=0.3, radius=0.1, seed=seed) for seed in (7, 7, 8))
    assert np.array_equal(first, again)
    assert abs(np.corrcoef(first[:, 3], other[:, 3])[0, 1]) < 0.1


@pytest.mark.parametrize("spread", [0.002, 0.4, np.pi])
def test_a_spray_is_uniform_over_its_disc_and_its_cone(spread):
    positions, velocities = np.hsplit(burst(spread=spread, radius=0.1), 2)
    axis, side = np.array([0, 0.6, 0.8]), np.array([0, 0.8, -0.6])
    origins = positions - ages_at(1 / 60 - 1e-12, 120_000)[:, None] * velocities
    assert np.linalg.norm(velocities, axis=1) == pytest.approx(5, rel=1e-6)
    assert origins @ axis == pytest.approx(0, abs=1e-6)
    shares = [
        (origins**2).sum(axis=1) / 0.1**2,
        ((velocities / 5 - axis) ** 2).sum(axis=1) / (2 * np.sin(spread / 2)) ** 2,
        *(np.arctan2(each @ side, each[:, 0]) / (2 * np.pi) + 0.5 for each in (origins, velocities)),
    ]
    for share in shares:
        assert share.max() < 1.001
        assert kstest(share, "uniform").pvalue > 0.01
    assert np.abs(np.corrcoef(shares) - np.eye(4)).max() < 0.08


def test_emitted_particles_draw_from_the_objects_values():
    spray = tp.Particles([], mass=(1, 3), radius=(0.01, 0.02))
    sim = simulate(spray, tp.Emitter(spray, (0, 0, 0), (1, 0, 0), 30_000))
    sim.step()
    assert sim[spray].masses.mean() == pytest.approx(2, abs=0.15)
    assert set(zip(sim[spray].masses, sim[spray].radii, strict=True)) == {(1, 0.01), (3, 0.02)}


@pytest.mark.parametrize("kind", ["grains", "fluid"])
@pytest.mark.parametrize(
    ("velocity", "rate", "radius"),
    [
        ((0, 0, -2), 3000, 0),
        ((3, 0, 1), 100, 0),
        ((1, 0, 0), 1234, 0),
        ((0, 0, -1), 500, 0.1),
        ((0, 0, 0), 500, 0),
    ],
)
def test_grains_and_fluid_come_out_without_overlap(kind, velocity, rate, radius):
    matter = KINDS[kind]()
    gravity = WEIGHTLESS if velocity[0] else (0, 0, -G)  # a jet that bends runs into itself
    emitter = tp.Emitter(matter, (0, 0, 0), velocity, rate, radius=radius)
    sim = simulate(matter, emitter, gravity=gravity, substeps=4)
    for _ in range(5):
        sim.step(2)
        assert pdist(sim[matter].positions).min() > (0.0199 if kind == "grains" else 0.019)
    falling = velocity + np.outer(ages_at(sim.time - 1e-12, rate), gravity)
    assert sim[matter].velocities == pytest.approx(falling, abs=0.05)


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_is_allocated_while_a_lifetime_bounds_the_count(kind, monkeypatch):
    matter = KINDS[kind]()
    emitter = tp.Emitter(matter, (0, 0, 0), (1, 0, 0), 10, lifetime=0.5)
    sim = simulate(matter, emitter, gravity=WEIGHTLESS, dt=0.1, substeps=2)
    monkeypatch.setattr(Buffer, "_allocate", lambda *_: pytest.fail(f"allocated at t = {sim.time}"))
    sim.step(80)
    assert len(sim[matter].positions) == 5


@pytest.mark.parametrize("kind", ["verlet", "rk4", "rk45", "grains", "fluid"])
def test_an_endless_emitter_outgrows_its_first_ring_without_a_change_in_the_motion(kind):
    """Against a second emitter that takes over before the first needs more room."""
    ends = []
    for spans in [(0, np.inf)], [(0, 6), (6, 12), (12, 18)]:
        matter = KINDS[kind]() if kind in KINDS else tp.Particles([], integrator=kind)
        emitters = [tp.Emitter(matter, (0, 0, 0), (1, 0, 2), 4, start=a, stop=b) for a, b in spans]
        sim = simulate(matter, *emitters, tp.Drag(linear=0.5), dt=0.25, substeps=2)
        handle = sim[matter]
        sim.step(70)
        ends.append(np.hstack([handle.positions, handle.velocities]))
    assert ends[0].shape == (70, 6)
    assert ends[0][:, 3:] == pytest.approx(ends[1][:, 3:], abs=1e-5)
    assert ends[0][:, :3] == pytest.approx(ends[1][:, :3], abs=1e-4 if kind not in KINDS else 0.01)


@pytest.mark.parametrize(
    ("shape", "volume"),
    [
        (tp.Sphere(0.5), np.pi / 6),
        (tp.Capsule(0.3, 0.4), np.pi * 0.09 * 0.8),
        (tp.Cylinder(0.4, 0.6), np.pi * 0.16 * 0.6),
    ],
)
def test_fill_gives_a_site_for_each_cube_of_a_shapes_volume(shape, volume):
    sites = tp.fill(shape, 0.02, (1, 2, 3))
    assert len(sites) * 0.02**3 == pytest.approx(volume, rel=0.02)
    assert sites.mean(axis=0) == pytest.approx((1, 2, 3), abs=1e-3)


def test_fill_packs_a_box_to_half_a_spacing_from_its_sides():
    expected = 0.1 * np.indices((3, 7, 2)).reshape(3, -1).T - (0.1, 0.3, 0.05)
    for shape in tp.Box((0.3, 0.7, 0.2)), box_mesh((0.3, 0.7, 0.2)):
        assert tp.fill(shape, 0.1) == pytest.approx(expected)


@given(seed=st.integers(0, 10_000))
def test_fill_leaves_the_hollow_of_a_mesh_empty(seed):
    turn, outer, inner = Rotation.random(random_state=seed), box_mesh(1), box_mesh(0.6)
    vertices = turn.apply(np.vstack([outer.vertices, inner.vertices]))
    sites = tp.fill(tp.Mesh(vertices, np.vstack([outer.faces, inner.faces + 8])), 0.05)
    reach = np.abs(turn.inv().apply(sites)).max(axis=1)
    assert 0.3 - 1e-6 < reach.min() < reach.max() < 0.5 + 1e-6
    assert len(sites) * 0.05**3 == pytest.approx(1 - 0.6**3, rel=0.02)


@given(seed=st.integers(0, 10_000))
def test_fill_takes_pieces_of_a_mesh_that_overlap_as_their_union(seed):
    turn, box, shift = Rotation.random(random_state=seed), box_mesh(1), (0.5, 0.3, 0.1)
    vertices = turn.apply(np.vstack([box.vertices, box.vertices + shift]))
    sites = turn.inv().apply(tp.fill(tp.Mesh(vertices, np.vstack([box.faces, box.faces[:, ::-1] + 8])), 0.05))
    assert np.minimum(np.abs(sites).max(axis=1), np.abs(sites - shift).max(axis=1)).max() < 0.5 + 1e-6
    assert len(sites) * 0.05**3 == pytest.approx(2 - 0.5 * 0.7 * 0.9, rel=0.02)


def test_fill_closes_the_split_seams_of_a_mesh():
    box = box_mesh((0.3, 0.7, 0.2))
    loose = tp.Mesh(box.vertices[box.faces.ravel()], np.arange(box.faces.size).reshape(-1, 3))
    assert tp.fill(loose, 0.1) == pytest.approx(tp.fill(box, 0.1))


def test_fills_jitter_is_bounded_and_seeded():
    plain = tp.fill(tp.Sphere(0.5), 0.1)
    first, again, other = (tp.fill(tp.Sphere(0.5), 0.1, jitter=0.01, seed=seed) for seed in (1, 1, 2))
    assert 0.009 < np.abs(first - plain).max() <= 0.01
    assert np.array_equal(first, again) and not np.array_equal(first, other)
