import itertools

import numpy as np
import pytest
from helpers import G, cube, history, patch, path_of, simulate, tank, tilted_gravity, turn
from hypothesis import given, settings
from hypothesis import strategies as st
from validation import validate

import taichi_phys as tp

WEIGHTLESS = {"gravity": (0, 0, 0)}
KINDS = "rigid", "cloth", "rope", "soft", "grains", "fluid", "particles"


def thing(kind, centre, velocity=(0, 0, 0), degrees=0):
    """About 0.1 m across, and flat in X and Y."""
    placed = {"position": centre, "orientation": turn("z", degrees), "velocity": velocity}
    sites = tp.fill(tp.Box((0.08, 0.08, 0.04)), 0.01, centre)
    return {
        "rigid": lambda: tp.RigidBody(tp.Box((0.1, 0.08, 0.04)), density=400, **placed),
        "cloth": lambda: patch(7, 0.12, fabric=tp.Fabric(density=4), **placed),
        "rope": lambda: tp.Rope(np.linspace((-0.08, 0, 0), (0.08, 0, 0), 9), density=4000, **placed),
        "soft": lambda: tp.SoftBody(tp.tet_box((0.1, 0.08, 0.04), (3, 2, 1)), 3e4, density=400, **placed),
        "grains": lambda: tp.Grains(sites, 0.0049, density=1000, velocities=velocity),
        "fluid": lambda: tp.Fluid(sites, 0.01, density=500, velocities=velocity),
        "particles": lambda: tp.Particles(sites, radius=0.004, mass=5e-4, velocities=velocity),
    }[kind]()


def momentum_of(sim, item):
    handle = sim[item]
    return (
        handle.mass * handle.velocity if isinstance(item, tp.RigidBody) else handle.masses @ handle.velocities
    )


def held(kind):
    """Its top is at about z = 0, and there is nothing under it for 0.1 m."""
    if kind == "rigid":
        plate = tp.RigidBody(tp.Box((0.3, 0.3, 0.02)), position=(0, 0, -0.01))
        return [plate, tp.FixedJoint(plate, None)]
    if kind == "cloth":
        return [held_sheet(0.3, 9)]
    if kind == "rope":
        return [tp.Rope(np.linspace((0, -0.15, -0.01), (0, 0.15, -0.01), 11), radius=0.01, pins=(0, 10))]
    if kind == "soft":
        slab = tp.tet_box((0.3, 0.3, 0.04), (3, 3, 1))
        return [tp.SoftBody(slab, 1e5, position=(0, 0, -0.02), pins=np.flatnonzero(slab.vertices[:, 2] < 0))]
    sites = tp.fill(tp.Box((0.18, 0.18, 0.12)), 0.02, (0, 0, -0.06))
    walls = [tp.Ground(height=-0.12)] + [
        tp.RigidBody(tp.Box(np.where(side, 0.02, 0.4)), position=np.multiply(side, 0.1), static=True)
        for side in [(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0)]
    ]
    return [tp.Grains(sites, 0.01) if kind == "grains" else tp.Fluid(sites, 0.02), *walls]


def held_sheet(size, points, **options):
    mesh = tp.grid((size, size), (points, points))
    return tp.Cloth(mesh, pins=np.flatnonzero(np.abs(mesh.vertices).max(axis=1) > 0.499 * size), **options)


@pytest.mark.parametrize("below", KINDS[:-1])
@pytest.mark.parametrize("above", KINDS)
def test_each_kind_is_stopped_or_deflected_by_each_that_is_held(above, below):
    dropped = thing(above, (0.003, 0, 0.03), velocity=(0, 0, -0.5))
    sim = simulate(dropped, *held(below))
    mass = momentum_of(sim, dropped)[2] / -0.5
    sim.step(6)
    share = momentum_of(sim, dropped)[2] / (mass * (-0.5 - G * sim.time))
    is_loose = isinstance(dropped, tp.Grains | tp.Fluid | tp.Particles)
    assert share < (0.9 if is_loose and below == "rope" else 0.7)
    if below in ("rigid", "cloth", "soft"):  # free fall would have taken all of it below -0.05
        lowest = sim[dropped].position[2] - 0.02 if above == "rigid" else sim[dropped].positions[:, 2].min()
        assert lowest > -0.045


PAIRS = [pair for pair in itertools.combinations_with_replacement(KINDS, 2) if pair != ("particles",) * 2]


@pytest.mark.parametrize(("first", "second"), PAIRS)
def test_every_kind_of_pair_keeps_its_momentum(first, second):
    """An off-centre, slanting blow. The origin is 0.1 m beside it, so the lever is the objects' own size."""
    a, b = thing(first, (0.12, 0.01, 0.06), (0.1, 0, -1), 10), thing(second, (0.1, 0, 0), degrees=80)
    sim = simulate(a, b, **WEIGHTLESS)
    before = sim.momentum()
    sim.step(12)
    after, size = sim.momentum(), np.linalg.norm
    assert size(momentum_of(sim, b)) > 0.1 * size(before.linear)
    assert size(after.linear - before.linear) < 1e-3 * size(before.linear)
    assert size(after.angular - before.angular) < 1e-2 * size(before.angular)


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.sampled_from(KINDS[1:]), st.floats(-3, 3), st.sampled_from(["box", "ball"]))
def test_a_body_of_any_mass_gains_no_energy_from_a_blow(kind, log_ratio, shape):
    other = thing(kind, (0.01, 0, 0.06), (0, 0, -1))
    body = tp.RigidBody(tp.Box((0.06,) * 3) if shape == "box" else tp.Sphere(0.03), mass=0.1 * 10**log_ratio)
    sim = simulate(other, body, **WEIGHTLESS)
    energy, momentum = sim.energy().kinetic, sim.momentum().linear
    sim.step(8)
    assert sim[body].velocity[2] < 0
    assert sim.energy().kinetic < 1.001 * energy
    assert sim.momentum().linear == pytest.approx(momentum, abs=1e-3 * -momentum[2])


def test_a_plate_shares_its_momentum_with_a_sheet_of_ten_thousand_vertices():
    sheet = patch(100, 1.0, fabric=tp.Fabric(density=1))
    plate = tp.RigidBody(tp.Box((1.1, 1.1, 0.02)), mass=1, position=(0, 0, 0.02), velocity=(0, 0, -1))
    sim = simulate(sheet, plate, **WEIGHTLESS)
    sim.step(3)
    assert momentum_of(sim, sheet) + momentum_of(sim, plate) == pytest.approx((0, 0, -1), abs=1e-3)
    validate("A plate after it hits a sheet of its own mass, m/s", sim[plate].velocity[2], -0.5, abs=0.01)


@pytest.mark.parametrize("density", [500, 800])
def test_a_box_floats_as_archimedes_says(density):
    side, height, width, depth = 0.16, 0.1, 0.3, 0.12
    water = tp.Fluid(tp.fill(tp.Box((width, width, depth)), 0.02, (0, 0, depth / 2)), 0.02)
    box = tp.RigidBody(tp.Box((side, side, height)), density=density, position=(0, 0, depth + height / 2))
    sim = simulate(*tank(width, width), water, box, tp.Drag(linear=6))
    sim.step(70)
    level = depth + sim[box].mass / 1000 / width**2
    validate(
        "Share of a box under water, by Archimedes' law",
        0.5 + (level - sim[box].position[2]) / height,
        density / 1000,
        rel=0.1,
    )


def test_a_body_fifty_times_a_hammocks_mass_rests_in_it_and_the_pins_carry_both():
    mesh, stiffness = tp.grid((1, 0.5), (15, 8)), 2000
    pins = np.flatnonzero(np.abs(mesh.vertices[:, 0]) > 0.499)
    hammock = tp.Cloth(mesh, fabric=tp.Fabric(stretch=stiffness, shear=200, bend=0), pins=pins)
    ball = tp.RigidBody(tp.Sphere(0.15), mass=50 * 0.1, position=(0, 0, 0.15))
    usual = simulate(hammock, ball, tp.Drag(linear=12))
    sim = simulate(hammock, ball, tp.Drag(linear=12), substeps=130)  # for strains that tell the force
    for each in usual, sim:
        each.step(100)
    assert usual[ball].position == pytest.approx(sim[ball].position, abs=0.003)
    assert np.linalg.norm(usual[ball].velocity) < 2e-3
    positions = sim[hammock].positions
    assert np.linalg.norm(sim[ball].velocity) < 2e-3
    assert abs(sim[ball].position[2]) < 0.1
    assert np.linalg.norm(positions - sim[ball].position, axis=1).min() > 0.15

    def stored(lift):
        """By the fabric's law. Its slope as the pins are lifted is their force."""
        moved = positions.copy()
        moved[pins, 2] += lift
        rest, now = (x[mesh.faces[:, 1:]] - x[mesh.faces[:, :1]] for x in (mesh.vertices[:, :2], moved))
        u, v = np.linalg.solve(rest, now).transpose(1, 0, 2)
        stretch = (np.linalg.norm(u, axis=1) - 1) ** 2 + (np.linalg.norm(v, axis=1) - 1) ** 2
        return np.abs(np.linalg.det(rest)) / 4 @ (stiffness * stretch + 200 * (u * v).sum(axis=1) ** 2)

    assert (stored(1e-6) - stored(-1e-6)) / 2e-6 == pytest.approx(51 * 0.1 * G, rel=0.02)


def test_a_box_lies_on_two_ropes_on_a_slope_without_sinking_or_creeping():
    ropes = [tp.Rope(np.linspace((x, -0.2, 0.01), (x, 0.2, 0.01), 21), radius=0.01) for x in (-0.06, 0.06)]
    box = cube(0.2, position=(0, 0, 0.12))
    sim = simulate(tp.Ground(), *ropes, box, gravity=tilted_gravity(10))
    sim.step(30)
    settled = sim[box].position
    sim.step(30)
    assert settled[2] == pytest.approx(0.12, abs=1e-3)
    assert sim[box].position == pytest.approx(settled, abs=1e-4)


def test_sand_weighs_on_the_scale_that_holds_it():
    pan = tp.RigidBody(tp.Box((0.3, 0.3, 0.02)), mass=0.05, position=(0, 0, -0.01))
    weld, sand = tp.FixedJoint(pan, None), thing("grains", (0, 0, 0.02))
    sim = simulate(pan, weld, sand)
    sim.step(45)
    validate(
        "Weight of sand on a scale, N", abs(sim[weld].force[2]), (0.05 + sim[sand].masses.sum()) * G, rel=0.02
    )


def test_a_sleeping_body_takes_a_blow_in_full():
    box, beads = cube(0.1, mass=0.1), thing("particles", (0, 0, 1), (0, 0, -1))
    sim = simulate(box, beads, **WEIGHTLESS)
    momentum = sim.momentum().linear
    sim.step(50)
    assert sim[box].asleep
    sim.step(20)
    assert sim[box].position[2] < -0.05
    assert sim.momentum().linear == pytest.approx(momentum, abs=1e-5)


def test_a_particle_bounces_off_a_free_body_by_newtons_law():
    ball = tp.RigidBody(tp.Sphere(0.1), mass=3, restitution=0.5)
    bead = tp.Particles([(0, 0, 0.2)], velocities=(0, 0, -2))
    sim = simulate(ball, bead, **WEIGHTLESS)
    sim.step(6)
    validate(
        "A particle and a free body after a bounce, m/s",
        (sim[bead].velocities[0, 2], sim[ball].velocity[2]),
        (0.25, -0.75),
        abs=0.01,
    )


@pytest.mark.parametrize("target", ["cloth", "rope", "soft"])
@pytest.mark.parametrize("kind", ["ball", "particle"])
def test_nothing_small_tunnels_at_fifty_metres_a_second(kind, target):
    start = {"position": (0, 0.013, 0.3), "velocity": (0, 0, -50)}
    ball = tp.RigidBody(tp.Sphere(0.004), mass=0.002, **start)
    bead = tp.Particles([start["position"]], velocities=start["velocity"], radius=0.004, mass=0.002)
    sim = simulate(shot := ball if kind == "ball" else bead, *held(target), **WEIGHTLESS)
    sim.step(3)
    assert momentum_of(sim, shot)[2] / 0.002 > -1


def test_pins_stop_a_body():
    sheet, ball = patch(6, pins=range(36)), tp.RigidBody(tp.Sphere(0.2), position=(0, 0, 0.25))
    sim = simulate(sheet, ball)
    sim.step(30)
    assert sim[ball].position[2] == pytest.approx(0.2, abs=0.01)


def test_water_and_sand_stay_on_their_side_of_a_sheet():
    sand, water = thing("grains", (0.03, 0, 0.03)), thing("fluid", (0, 0, 0.08))
    sim = simulate(sheet := held_sheet(0.5, 9), sand, water)
    sim.step(25)
    assert -0.1 < sim[sheet].positions[:, 2].min() < -0.005
    for matter in sand, water:
        positions = sim[matter].positions
        assert (
            positions[np.abs(positions[:, :2]).max(axis=1) < 0.24, 2].min() > sim[sheet].positions[:, 2].min()
        )


def test_a_scene_launches_only_the_systems_that_it_has():
    def stages(*kinds):
        return set(simulate(*(thing(kind, (0, 0, i)) for i, kind in enumerate(kinds))).profile())

    assert not stages("rope") & {"stretch", "reactions", "mingling", "fittings", "grains", "advance"}
    assert stages("rope", "rigid") & {"reactions", "mingling", "fluid"} == {"reactions"}
    assert stages("rope", "fluid") & {"reactions", "mingling", "advance"} == {"mingling"}


@pytest.mark.core
@pytest.mark.parametrize("method", ["gauss_seidel", "jacobi"])
def test_a_blow_passes_from_a_body_through_a_sheet_to_particles(method):
    box = cube(0.1, mass=0.02, position=(0, 0, 0.052), velocity=(0, 0, -1))
    sheet, bead = patch(3, 0.15, self_collision=False), tp.Particles([(0.01, 0, -0.012)], mass=0.002)
    sim = simulate(box, sheet, bead, dt=0.004, substeps=4, method=method, **WEIGHTLESS)
    sim.step()
    assert sim[bead].velocities[0, 2] < -0.4
    assert sim.momentum().linear == pytest.approx((0, 0, -0.02), abs=2e-5)


@pytest.mark.core
def test_a_body_pushes_water_and_feels_it():
    water = tp.Fluid(tp.fill(tp.Box((0.03, 0.03, 0.02)), 0.01), 0.01)
    ball = tp.RigidBody(tp.Sphere(0.03), mass=0.02, position=(0, 0, 0.04), velocity=(0, 0, -1))
    sim = simulate(water, ball, dt=0.003, substeps=3, **WEIGHTLESS)
    sim.step()
    assert sim[ball].velocity[2] > -0.95
    assert sim.momentum().linear == pytest.approx((0, 0, -0.02), abs=2e-5)


def test_a_reset_recovers_from_a_divergence_that_spread_to_every_system():
    box, sheet, sand = thing("rigid", (0, 0, 0.021)), held_sheet(0.3, 5), thing("grains", (0, 0, 0.062))
    sim = simulate(box, sheet, sand)
    sim.step(2)
    expected = sim[sheet].positions
    sim[box].velocity = (0, 0, -1e30)
    with pytest.raises(tp.SimulationError, match="diverged"):
        sim.step()
    sim.reset()
    sim.step(2)
    assert np.array_equal(sim[sheet].positions, expected)


def test_a_heavy_box_comes_to_rest_on_a_mat_on_a_slope():
    mat, box = patch(6, 0.16, position=(0, 0, 0.001), self_collision=False), cube(0.2, position=(0, 0, 0.102))
    sim = simulate(tp.Ground(), mat, box, gravity=tilted_gravity(15))
    sim.step(25)
    assert sim[box].position == pytest.approx((0, 0, 0.102), abs=1e-3)
    assert np.linalg.norm(sim[box].velocity) < 1e-3


def test_a_ball_hardly_rebounds_from_ropes_on_the_floor():
    ropes = [tp.Rope(np.linspace((-0.15, y, 0.005), (0.15, y, 0.005), 7)) for y in (-0.03, 0, 0.03)]
    ball = tp.RigidBody(tp.Sphere(0.06), mass=2, position=(0.01, 0.003, 0.08), velocity=(0, 0, -2.4))
    assert path_of(simulate(tp.Ground(), *ropes, ball), ball, 8, "velocity")[:, 2].max() < 0.3


def test_particles_that_slide_over_a_hull_keep_the_momentum():
    stone = tp.RigidBody(tp.ConvexHull(np.random.default_rng(0).uniform(-0.08, 0.08, (30, 3))), mass=0.4)
    beads = thing("particles", (0.02, 0, 0.12), (0, 0, -1.5))
    sim = simulate(stone, beads, **WEIGHTLESS)
    before = sim.momentum().linear
    sim.step(20)
    assert sim.momentum().linear == pytest.approx(before, abs=1e-5 * -before[2])


@pytest.mark.parametrize(
    "kind, bounce", [("particle", 0), ("particle", 0.8), ("grain", 0.8), ("end mass", 0)]
)
def test_a_light_ball_does_not_throw_what_is_heavy_off_the_floor(kind, bounce):
    heavy = {
        "particle": tp.Particles([(0, 0, 0.02)], mass=10, radius=0.02, restitution=bounce),
        "grain": tp.Grains([(0, 0, 0.02)], 0.02, density=3e5, restitution=bounce),
        "end mass": tp.Rope(np.linspace((0.3, 0, 0.02), (0, 0, 0.02), 4), radius=0.02, end_mass=10),
    }[kind]
    ball = tp.RigidBody(tp.Sphere(0.1), position=(0, 0, 0.2), mass=0.1, velocity=(0, 0, -3))
    sim = simulate(tp.Ground(), heavy, ball)
    energy = sim.energy().total
    assert history(sim, heavy, 8)[:, -1, 2] == pytest.approx(0.02, abs=1e-3)
    assert sim.energy().total < energy


@pytest.mark.parametrize("mass", [0.01, 0.1, 1])
def test_a_particle_bounces_off_a_light_body_on_the_floor_no_faster_than_it_came(mass):
    ball = tp.Particles([(0, 0, 0.15)], velocities=(0, 0, -3), mass=1, radius=0.02, restitution=0.8)
    sim = simulate(tp.Ground(), ball, cube(0.1, mass=mass, position=(0, 0, 0.05)))
    energy = sim.energy().total
    sim.step(10)
    assert sim[ball].positions[0, 2] > 0.119
    assert sim.energy().total < energy
