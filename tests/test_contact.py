"""Cloth against the ground and against shapes."""

from itertools import product

import numpy as np
import pytest
from helpers import G, history, patch, points_on, simulate
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from validation import validate

import taichi_phys as tp

UPRIGHT = (0, 0, 0, 1)
SHAPES = [tp.Sphere(0.2), tp.Box((0.4, 0.3, 0.2)), tp.Capsule(0.12, 0.3), tp.Cylinder(0.15, 0.3)]


def distance_to(shape, points):
    """Outside the shape only, by the nearest point in it."""
    if isinstance(shape, tp.Box):
        return np.linalg.norm(
            points - points.clip(-np.array(shape.size) / 2, np.array(shape.size) / 2), axis=-1
        )
    half, radial = getattr(shape, "length", 0) / 2, np.hypot(points[..., 0], points[..., 1])
    axial = (np.abs(points[..., 2]) - half).clip(0)
    if isinstance(shape, tp.Cylinder):
        return np.hypot((radial - shape.radius).clip(0), axial)
    return np.hypot(radial, axial) - shape.radius


def slide(degrees, seconds, on="box", density=0.2, frictions=(0.5, 0.5), origin=(0, 0, 0), **solver):
    tilt = Rotation.from_euler("y", degrees, degrees=True)
    options = {"fabric": tp.Fabric(density=density), "friction": frictions[0]}
    if on == "box":
        slope = tp.RigidBody(
            tp.Box((6, 2, 0.2)),
            position=origin,
            orientation=tilt.as_quat(),
            static=True,
            friction=frictions[1],
        )
        cloth = patch(6, position=origin + tilt.apply((0, 0, 0.101)), orientation=tilt.as_quat(), **options)
        sim = simulate(slope, cloth, **solver)
    else:
        cloth = patch(6, position=np.add(origin, (0, 0, 0.001)), **options)
        sim = simulate(
            tp.Ground(friction=frictions[1]), cloth, gravity=tilt.inv().apply((0, 0, -G)), **solver
        )
    before = sim[cloth].positions
    sim.step(round(seconds / sim.solver.dt))
    return np.linalg.norm(sim[cloth].positions - before, axis=1)


VARIATIONS = [
    {},
    {"dt": 1 / 240, "substeps": 12},
    {"dt": 1 / 240, "substeps": 12, "density": 20},
    {"density": 20},
    {"on": "ground"},
    {"origin": (1000, 0, 0)},
    {"substeps": 2, "iterations": 5},
]
COSTLY = [{"substeps": 200}, {"method": "jacobi"}]


@pytest.mark.parametrize(
    ("variation", "seconds"), [*product(VARIATIONS, [10]), *product(COSTLY, [2])], ids=str
)
def test_a_patch_does_not_creep_on_a_gentle_slope(variation, seconds):
    assert slide(20, seconds, **variation).max() < 1e-4 * seconds


@pytest.mark.parametrize("variation", VARIATIONS + COSTLY, ids=str)
def test_a_patch_slides_down_a_steep_slope_at_the_coulomb_rate(variation):
    validate(
        "Slide of a patch of cloth, g(sin θ − μ cos θ)t²/2, m", slide(35, 1, **variation), 0.804, rel=0.02
    )


def test_a_pair_uses_the_geometric_mean_of_its_frictions():
    assert slide(35, 1, frictions=(0.25, 1)) == pytest.approx(0.804, rel=0.02)
    assert slide(35, 1, frictions=(0, 1)) == pytest.approx(G * np.sin(np.radians(35)) / 2, rel=0.01)


@pytest.mark.core
def test_friction_holds_or_lets_go_by_coulombs_law():
    time, step, slope = 0.05, 1 / 120, np.radians(35)
    assert slide(20, time, substeps=2, iterations=1).max() < 1e-6
    expected = G * (np.sin(slope) - 0.5 * np.cos(slope)) * time * (time + step) / 2
    assert slide(35, time, substeps=2, iterations=1) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: type(shape).__name__)
@pytest.mark.parametrize("solver", [{}, {"substeps": 2, "iterations": 20}], ids=str)
def test_a_draped_cloth_rests_half_its_thickness_off_any_shape(shape, solver):
    turn, centre = Rotation.from_euler("x", 1.5), np.array([0.01, 0, 0.25])
    body = tp.RigidBody(shape, position=centre, orientation=turn.as_quat(), static=True, friction=2)
    cloth = patch(24, size=1, position=(0, 0, 0.5), fabric=tp.Fabric(thickness=0.004))
    frames = history(simulate(tp.Ground(), body, cloth, **solver), cloth, 90)
    assert distance_to(shape, (frames - centre) @ turn.as_matrix()).min() > 0.002 - 1e-4
    surface = points_on(frames[-1], cloth.mesh.faces)
    assert 0 < distance_to(shape, (surface - centre) @ turn.as_matrix()).min() < 0.002 + 1e-4
    assert frames[..., 2].min() > 0.002 - 1e-4
    assert frames[-1, :, 2].max() > 0.36


@pytest.mark.parametrize("substeps", [1, None])
@pytest.mark.parametrize("moving", ["cloth", "wall"])
def test_nothing_tunnels_through_a_thin_wall_at_50_metres_a_second(substeps, moving):
    motion = {"static": True} if moving == "cloth" else {"motion": lambda t: ((0, 0, 50 * t), UPRIGHT)}
    wall = tp.RigidBody(tp.Box((2, 2, 0.01)), **motion)
    cloth = patch(position=(0, 0, 1), velocity=(0, 0, -50 * (moving == "cloth")))
    sim = simulate(wall, cloth, substeps=substeps)
    for offset in np.linspace(1, 1.83, 20):
        sim.reset()
        sim[cloth].positions = cloth.mesh.vertices + (0, 0, offset)
        sim.step(4)
        assert sim[cloth].positions[:, 2] - sim[wall].position[2] == pytest.approx(0.006, abs=1e-3)


@pytest.mark.core
@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: type(shape).__name__)
def test_a_shape_that_sweeps_past_in_one_step_takes_the_cloth_along(shape):
    cloth = patch(2, size=0.01)
    body = tp.RigidBody(shape, motion=lambda t: ((0, 0, 120 * t - 1), UPRIGHT))
    sim = simulate(body, cloth, gravity=(0, 0, 0), substeps=1, iterations=1)
    sim.step()
    gaps = distance_to(shape, sim[cloth].positions - (0, 0, 1))
    assert np.all((gaps > 0.00099) & (gaps < 0.01))
    assert np.all(sim[cloth].positions[:, 2] > 1)


@given(seed=st.integers(0, 10_000), shape=st.sampled_from(SHAPES))
def test_a_fast_point_is_deflected_exactly_when_its_line_meets_the_shape(seed, shape):
    rng, turn = np.random.default_rng(seed), Rotation.random(random_state=seed)
    centres = Rotation.random(40, random_state=seed).apply((1, 0, 0))
    starts = (centres[:, None] + 1e-4 * np.eye(3)).reshape(-1, 3)
    ends = starts + np.repeat(rng.normal(-2 * centres, 0.3), 3, axis=0)
    mesh, velocity = tp.Mesh(starts, np.arange(120).reshape(40, 3)), (ends - starts) * 60
    dust = tp.Cloth(mesh, fabric=tp.Fabric(stretch=0), velocity=velocity, self_collision=False)
    body = tp.RigidBody(shape, orientation=turn.as_quat(), static=True)
    sim = simulate(body, dust, gravity=(0, 0, 0), substeps=1)
    sim.step()
    paths = starts + np.linspace(0, 1, 2000)[:, None, None] * (ends - starts)
    nearest = distance_to(shape, paths @ turn.as_matrix()).min(axis=0)
    deflected = np.linalg.norm(sim[dust].positions - ends, axis=1) > 1e-5
    assert deflected[nearest < 0.0008].all()
    assert not deflected[nearest > 0.0012].any()


def test_a_glancing_blow_off_the_ground_does_not_carry_cloth_under_a_wall():
    wall = tp.RigidBody(tp.Box((0.01, 2, 1)), position=(1, 0, 0.5), static=True)
    cloth = patch(size=0.1, position=(0.4, 0, 0.1), velocity=(80, 0, -40), friction=0)
    frames = history(simulate(wall, tp.Ground(), cloth, substeps=1, iterations=1), cloth, 3)
    assert frames[..., 0].max() < 0.995
    assert frames[..., 2].min() > 0


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("speed", [0.3, 3])
def test_a_moving_shape_presses_no_cloth_through_a_still_one(order, speed):
    cloth = tp.Cloth(tp.grid((0.3, 0.3), (11, 11)), position=(0, 0, 0.002))
    shelf = tp.RigidBody(tp.Box((2, 2, 0.004)), position=(0, 0, -0.002), static=True)
    press = tp.RigidBody(
        tp.Sphere(0.1), motion=lambda t: ((0, 0, 0.095 + speed * abs(t - 0.1)), (0, 0, 0, 1))
    )
    sim = simulate(cloth, *(shelf, press)[::order])
    assert history(sim, cloth, 20)[..., 2].min() > 0


def test_cloth_rides_a_platform_that_speeds_up_gently_and_turns():
    def pose(time):
        return np.array([500 + time**2 / 2, 0, 0]), Rotation.from_euler("z", time**2 / 2).as_quat()

    cloth = patch(position=(500.2, 0, 0.051))
    platform = tp.RigidBody(tp.Cylinder(1, 0.1), motion=pose)
    sim = simulate(platform, cloth)
    start = sim[cloth].positions - (500, 0, 0)
    sim.step(60)
    expected = Rotation.from_quat(pose(1)[1]).apply(start) + pose(1)[0]
    assert sim[cloth].positions == pytest.approx(expected, abs=2e-3)
    assert sim[platform].position == pytest.approx(pose(1)[0])
    assert sim[platform].velocity == pytest.approx((1, 0, 0), abs=0.01)
    assert sim[platform].angular_velocity == pytest.approx((0, 0, 1), abs=0.01)


def test_a_platform_that_is_snatched_away_drags_by_friction_alone():
    cloth = patch(position=(0, 0, 0.051))
    sim = simulate(tp.RigidBody(tp.Box((20, 1, 0.1)), motion=lambda t: ((10 * t, 0, 0), UPRIGHT)), cloth)
    sim.step(30)
    assert sim[cloth].velocities[:, 0] == pytest.approx(0.5 * G * 0.5, rel=0.01)


@pytest.mark.parametrize("depth", [0, 0.1])
def test_cloth_that_starts_inside_is_lifted_out_and_not_launched(depth):
    cloth = patch(position=(0, 0, 2 - depth))
    sim = simulate(tp.Ground(height=2), cloth)
    assert history(sim, cloth, 30)[..., 2].max() < 2.001 + 1e-5
    assert sim[cloth].positions[:, 2] == pytest.approx(2.001, abs=1e-5)


def test_a_draped_cloth_comes_to_rest():
    cloth = patch(16, size=0.5, position=(0, 0, 0.11), fabric=tp.Fabric(damping=0.02))
    sim = simulate(tp.Ground(), tp.RigidBody(tp.Sphere(0.2), position=(0, 0, -0.1), static=True), cloth)
    sim.step(300)
    frames = history(sim, cloth, 120)
    assert np.abs(frames[-1] - frames[0]).max() < 1e-4
    assert np.abs(sim[cloth].velocities).max() < 1e-3


def test_a_static_body_can_be_put_elsewhere():
    table, cloth = (
        tp.RigidBody(tp.Box((1, 1, 0.1)), position=(5, 0, 0), static=True),
        patch(position=(0, 0, 0.5)),
    )
    sim = simulate(table, cloth)
    sim.step(5)
    sim[table].position = (0, 0, 0.2)
    sim.step(40)
    assert sim[cloth].positions[:, 2] == pytest.approx(0.251, abs=1e-4)
