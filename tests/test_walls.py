"""Particles, grains and fluid against the ground, shapes and meshes."""

import numpy as np
import pytest
from helpers import G, box_mesh, history, simulate
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from validation import validate

import taichi_phys as tp
from taichi_phys.scene.objects import INTEGRATORS

RADIUS = 0.01
KINDS = {
    "particles": lambda x, **options: tp.Particles(x, radius=RADIUS, **options),
    "grains": lambda x, **options: tp.Grains(x, RADIUS, **options),
    "fluid": lambda x, **options: tp.Fluid(x, 2 * RADIUS, **options),
}
SLABS = {"box": tp.Box((8, 8, 0.2)), "mesh": box_mesh((8, 8, 0.2))}


def peaks(heights):
    """Through the parabola that three frames make."""
    before, top, after = heights[:-2], heights[1:-1], heights[2:]
    found = (top > before) & (top >= after)
    return top[found] + (after - before)[found] ** 2 / (8 * (2 * top - before - after)[found])


@pytest.mark.parametrize("integrator", INTEGRATORS)
def test_nothing_falls_through_the_floor_and_what_lies_on_it_is_still(integrator):
    speeds = np.geomspace(0.1, 500, 9)
    starts = np.column_stack([np.arange(9), np.zeros(9), np.full(9, 0.3)])
    balls = tp.Particles(
        starts, velocities=np.outer(speeds, (0, 0, -1)), radius=RADIUS, integrator=integrator
    )
    sim = simulate(balls, tp.Ground())
    assert history(sim, balls, 30)[..., 2].min() > RADIUS - 1e-5
    assert sim[balls].positions[:, 2] == pytest.approx(RADIUS, abs=1e-5)
    assert np.abs(sim[balls].velocities).max() < 1e-4


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("wall", [tp.Box((9, 9, 0.01)), tp.grid((9, 9), (2, 2))], ids=["box", "quad"])
def test_nothing_tunnels_at_50_metres_a_second(kind, wall):
    starts = np.column_stack([np.linspace(-2, 2, 20), np.zeros(20), np.linspace(0.5, 1.4, 20)])
    balls = KINDS[kind](starts, velocities=(0, 3, -50))
    sim = simulate(balls, tp.RigidBody(wall, static=True), gravity=(0, 0, 0), substeps=4)
    assert history(sim, balls, 4)[..., 2].min() > 0.8 * RADIUS


@pytest.mark.parametrize(
    ("kind", "options"), [("grains", {})] + [("particles", {"integrator": name}) for name in INTEGRATORS]
)
def test_a_bounce_keeps_the_share_of_its_speed_that_the_restitution_says(kind, options):
    lively, dull = (KINDS[kind]([(x, 0, 1 + RADIUS)], restitution=x, **options) for x in (1, 0))
    sim = simulate(lively, dull, tp.Ground(restitution=0.8), dt=1 / 20, substeps=30)
    heights = np.array(
        [(sim.step(), [sim[b].positions[0, 2] for b in (lively, dull)])[1] for _ in range(200)]
    )
    assert peaks(heights[:, 0]) - RADIUS == pytest.approx(np.ones(11), rel=0.002)
    validate(
        "Heights of a particle's bounces, e²ⁿh, m",
        peaks(heights[:, 1])[:3] - RADIUS,
        [0.64, 0.41, 0.262],
        rel=0.01,
    )


def test_water_does_not_bounce():
    drop = tp.Fluid([(0, 0, 0.2)], 0.01)
    sim = simulate(drop, tp.Ground(restitution=1))
    assert history(sim, drop, 25)[15:, 0, 2].max() < 0.01


@pytest.mark.parametrize("slab", SLABS)
@pytest.mark.parametrize(
    ("kind", "options"), [("grains", {}), ("particles", {}), ("particles", {"integrator": "rk4"})]
)
def test_friction_holds_on_20_degrees_and_gives_the_coulomb_rate_on_35(slab, kind, options):
    for degrees, seconds, expected in (20, 5, 0), (35, 1, 0.804):
        tilt = Rotation.from_euler("y", degrees, degrees=True)
        ball = KINDS[kind]([tilt.apply((-0.3, 0.01, 0.1 + RADIUS))], **options)
        sim = simulate(ball, tp.RigidBody(SLABS[slab], orientation=tilt.as_quat(), static=True))
        sim.step(60 * seconds)
        validate(
            "Slide of a particle, g(sin θ − μ cos θ)t²/2, m",
            np.linalg.norm(sim[ball].positions - ball.positions),
            expected,
            rel=0.01,
            abs=1e-4,
        )


def test_sliding_over_the_inner_edges_of_a_mesh_is_smooth():
    puck = tp.Particles([(-0.9, -0.3, RADIUS)], velocities=(3, 1, 0), radius=RADIUS, friction=0)
    sim = simulate(puck, tp.RigidBody(tp.grid((2, 2), (40, 40)), static=True))
    assert history(sim, puck, 30)[:, 0, 2] == pytest.approx(RADIUS, abs=1e-5)
    assert sim[puck].velocities[0] == pytest.approx((3, 1, 0), abs=2e-3)


@pytest.mark.core
def test_a_ball_comes_to_rest_in_the_corner_of_a_mesh():
    ball = tp.Particles([(0.05, 0, 0.03)], radius=RADIUS, friction=0)
    sim = simulate(ball, tp.RigidBody(box_mesh((0.2, 0.2, 0.2)), static=True), gravity=(20, 15, -25))
    sim.step(12)
    assert sim[ball].positions[0] == pytest.approx(np.array([1, 1, -1]) * (0.1 - RADIUS), abs=2e-5)
    assert np.abs(sim[ball].velocities).max() < 1e-3


@pytest.mark.parametrize("slab", SLABS)
def test_a_turntable_carries_what_lies_on_it(slab):
    def motion(time):
        return (0, 0, 0.3 * time**2), Rotation.from_euler("z", 0.5 * time**2).as_quat()

    ball = tp.Particles([(0.5, 0, 0.1 + RADIUS)], radius=RADIUS, friction=2)
    sim = simulate(ball, tp.RigidBody(SLABS[slab], motion=motion))
    sim.step(60)
    assert sim[ball].positions[0] == pytest.approx((0.5 * np.cos(0.5), 0.5 * np.sin(0.5), 0.41), abs=3e-3)


@pytest.mark.parametrize("slab", SLABS)
def test_a_bat_sends_an_elastic_ball_off_at_twice_its_speed(slab):
    ball = tp.Particles([(0, 0.3, 0.5)], radius=RADIUS, restitution=1)
    bat = tp.RigidBody(SLABS[slab], motion=lambda time: ((0, 0, 7 * time), (0, 0, 0, 1)))
    sim = simulate(ball, bat, gravity=(0, 0, 0))
    sim.step(8)
    validate(
        "An elastic ball leaves a bat at twice its speed, m/s", sim[ball].velocities[0], (0, 0, 14), abs=0.01
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("slab", SLABS)
def test_what_starts_in_a_wall_is_lifted_out_and_gains_no_speed(kind, slab):
    ball = KINDS[kind]([(0.2, 0.1, 0.1 + RADIUS / 3)])
    sim = simulate(ball, tp.RigidBody(SLABS[slab], static=True), gravity=(0, 0, 0))
    sim.step(10)
    assert 0.89 * RADIUS < sim[ball].positions[0, 2] - 0.1 < 1.01 * RADIUS
    assert np.abs(sim[ball].velocities).max() < 1e-3


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("floor", ["ground", "quad"])
@pytest.mark.parametrize("press", [tp.Sphere(0.1), box_mesh((0.2, 0.2, 0.2))], ids=["ball", "mesh"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_moving_body_presses_nothing_through_a_still_one(kind, floor, press, order):
    balls = KINDS[kind]([(x, 0, RADIUS) for x in (-0.03, 0, 0.025)])
    still = tp.Ground() if floor == "ground" else tp.RigidBody(tp.grid((9, 9), (2, 2)), static=True)
    moving = tp.RigidBody(press, motion=lambda t: ((0, 0, 0.1 + 0.3 * abs(t - 0.1) - 0.005), (0, 0, 0, 1)))
    sim = simulate(balls, *(still, moving)[::order])
    assert history(sim, balls, 15)[..., 2].min() > 0.7 * RADIUS


def test_a_body_that_is_put_elsewhere_is_met_there():
    ball, shelf = (
        tp.Particles([(0, 0, 1)]),
        tp.RigidBody(tp.Box((1, 1, 0.1)), position=(50, 0, 0), static=True),
    )
    sim = simulate(ball, shelf)
    sim.step(2)
    sim[shelf].position = 0, 0, 0.5
    sim.step(40)
    assert sim[ball].positions[0, 2] == pytest.approx(0.56, abs=1e-4)


@given(seed=st.integers(0, 2**32 - 1))
def test_balls_stay_in_a_closed_mesh_and_out_of_many_shapes(seed):
    rng = np.random.default_rng(seed)
    centres = np.column_stack([rng.uniform(-0.4, 0.4, (30, 2)), rng.uniform(-0.45, 0, 30)])
    starts = np.column_stack([rng.uniform(-0.4, 0.4, (40, 2)), np.full(40, 0.3)])
    balls = tp.Particles(
        starts, velocities=rng.normal(0, 10, (40, 3)), radius=RADIUS, restitution=rng.random()
    )
    pegs = [tp.RigidBody(tp.Sphere(0.08), position=centre, static=True) for centre in centres]
    sim = simulate(balls, tp.RigidBody(box_mesh((1, 1, 1)), static=True), *pegs)
    energy, path = sim.energy().total, history(sim, balls, 15)
    assert np.abs(path).max() < 0.5 - RADIUS / 2
    assert np.linalg.norm(path[:, :, None] - centres, axis=3).min() > 0.08 + RADIUS / 2
    assert sim.energy().total < energy + 0.01 * 40 * G


def tumbler(radius=0.07, segments=24):
    """A hemisphere of no thickness."""
    sheet = tp.grid((np.pi / 2, 2 * np.pi), (8, segments + 1))
    down, around = sheet.vertices[:, 0] + np.pi / 4, sheet.vertices[:, 1]
    points = np.column_stack([np.sin(down) * np.cos(around), np.sin(down) * np.sin(around), -np.cos(down)])
    corners = points[sheet.faces]
    has_area = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
    return tp.Mesh(radius * points, sheet.faces[has_area > 1e-9])


def through(mesh, starts, ends):
    """How many of some straight moves cross a triangle."""
    a, b, c = mesh.vertices[mesh.faces.T]
    count = 0
    for start, end in zip(starts, ends, strict=True):
        sides = [np.cross(p - start, q - start) @ (end - start) for p, q in ((a, b), (b, c), (c, a))]
        heights = [np.einsum("ij,ij->i", np.cross(b - a, c - a), at - a) for at in (start, end)]
        count += ((np.abs(np.sign(sides).sum(axis=0)) == 3) & (heights[0] * heights[1] < 0)).any()
    return count


@pytest.mark.parametrize("bowl", ["thin", "scanned"])
@pytest.mark.parametrize("kind", ["grains", "fluid"])
def test_a_bowl_holds_water_and_sand(request, bowl, kind):
    if bowl == "thin":
        mesh, seconds, centre = tumbler(), 1, -0.03
    else:
        mesh = tp.load_mesh(request.getfixturevalue("corpus") / "solids" / "evo_bowl_col.obj")
        seconds, centre = 10, 0.001
    sites = tp.fill(tp.Cylinder(0.035, 0.04), 0.0095, (0, 0, centre), jitter=2e-4)
    matter = tp.Grains(sites, 0.0045) if kind == "grains" else tp.Fluid(sites, 0.0095)
    sim = simulate(matter, tp.RigidBody(mesh, static=True))
    sim.step(60 * seconds)
    assert through(mesh, sites, sim[matter].positions) == 0
    assert np.abs(sim[matter].positions).max() < 0.07
    assert np.abs(sim[matter].velocities).max() < 0.3
