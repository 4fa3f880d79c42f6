"""Rigid bodies against each other: bounces, friction, rolling, and every pair of shapes."""

import itertools

import numpy as np
import pytest
from helpers import G, box_mesh, cube, fastest, path_of, simulate, tank, tilted_gravity, turn
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from validation import validate

import taichi_phys as tp

NONE = 0, 0, 0


def ball(radius=0.1, **options):
    return tp.RigidBody(tp.Sphere(radius), **options)


@pytest.mark.parametrize("method", ["gauss_seidel", "jacobi"])
@pytest.mark.parametrize("restitution", [0, 0.5, 1])
def test_two_bodies_collide_as_the_closed_form_says(restitution, method):
    pairs = [
        [
            tp.RigidBody(shape, position=(x, y, 0), velocity=(v, 0, 0), mass=mass, restitution=restitution)
            for x, v, mass in ((0, 3, 1), (0.4, -1, 3))
        ]
        for y, shape in enumerate([tp.Sphere(0.1), tp.Box((0.2, 0.2, 0.2))])
    ]
    sim = simulate(*itertools.chain(*pairs), gravity=NONE, method=method)
    sim.step(6)
    for light, heavy in pairs:
        validate(
            "A body after a collision, by Newton's law, m/s",
            sim[light].velocity,
            (-3 * restitution, 0, 0),
            abs=2e-3,
        )
        assert sim[heavy].velocity == pytest.approx((restitution, 0, 0), abs=2e-3)
        assert sim[heavy].position[0] == pytest.approx(0.35 + 0.05 * restitution, abs=1e-3)
    assert sim.momentum().linear == pytest.approx(NONE, abs=1e-5)


@given(seed=st.integers(0, 10_000), restitution=st.sampled_from([0, 0.6, 1]))
def test_a_collision_keeps_momentum_and_adds_no_energy(seed, restitution):
    rng = np.random.default_rng(seed)
    kinds = [*CONVEX.values(), COMPOUND]
    bodies = [
        tp.RigidBody(
            kinds[rng.integers(len(kinds))],
            position=(0.6 * side, *rng.uniform(-0.05, 0.05, 2)),
            orientation=rng.normal(size=4),
            velocity=(-3 * side, 0, 0),
            angular_velocity=rng.normal(size=3) * 3,
            mass=rng.uniform(1, 5),
            restitution=restitution,
        )
        for side in (-1, 1)
    ]
    sim = simulate(*bodies, gravity=NONE)
    energy, momentum = sim.energy().kinetic, sim.momentum()
    sim.step(24)
    assert abs(sim[bodies[0]].velocity[0] - 3) > 0.2
    assert sim.momentum().linear == pytest.approx(momentum.linear, abs=1e-4)
    assert sim.momentum().angular == pytest.approx(momentum.angular, abs=0.05 * 0.2 * 3 * 3)
    assert sim.energy().kinetic < 1.01 * energy


def peaks(sim, body, frames):
    """The height that each flight reaches, from the energy at its top."""
    heights, speeds = np.array(
        [(sim.step(), sim[body].position[2], sim[body].velocity[2])[1:] for _ in range(frames)]
    ).T
    tops = np.flatnonzero((speeds[:-1] > 0) & (speeds[1:] <= 0))
    return heights[tops] + speeds[tops] ** 2 / (2 * G) - 0.1


def test_a_ball_bounces_to_the_height_that_its_restitution_gives():
    sim = simulate(tp.Ground(), perfect := ball(position=(0, 0, 1.1), restitution=1), substeps=4)
    validate("Heights of 20 elastic bounces, m", peaks(sim, perfect, 1100)[:20], [1] * 20, rel=0.002)
    sim = simulate(tp.Ground(restitution=0.8), lossy := ball(position=(0, 0, 1.1)))
    validate("Heights of bounces, e²ⁿh, m", peaks(sim, lossy, 160)[:3], [0.640, 0.410, 0.262], rel=0.005)
    sim.step(200)
    assert sim[lossy].asleep and sim[lossy].position[2] == pytest.approx(0.1, abs=1e-4)


def test_a_box_that_lands_flat_neither_turns_nor_wanders():
    boxes = [
        tp.RigidBody(tp.Box((0.1, 0.3, 0.5)), position=(index, 0, 1.25), restitution=restitution)
        for index, restitution in enumerate([0, 0.5])
    ]
    sim = simulate(tp.Ground(), *boxes)
    sim.step(28)
    heights = np.array([(sim.step(), *(sim[box].position[2] for box in boxes))[1:] for _ in range(80)])
    assert heights.max(axis=0) - 0.25 == pytest.approx([0, 0.25], abs=2e-3)
    for box in boxes:
        assert sim[box].position[:2] == pytest.approx(box.position[:2], abs=1e-3)


@pytest.mark.parametrize("gap", [0, 1e-3, 0.05])
def test_a_blow_passes_down_a_row_of_balls(gap):
    row = [ball(position=(index * (0.2 + gap), 0, 0), restitution=1) for index in range(6)]
    sim = simulate(
        first := ball(position=(-0.5, 0, 0), velocity=(5, 0, 0), restitution=1), *row, gravity=NONE
    )
    sim.step(12)
    assert [sim[body].velocity[0] for body in (first, *row)] == pytest.approx([0] * 6 + [5], abs=0.01)


@pytest.mark.parametrize("restitution", [0, 1])
@pytest.mark.parametrize("obstacle", ["wall", "quad", "ball", "ball before a wall"])
def test_nothing_tunnels_at_50_metres_a_second(obstacle, restitution):
    lanes = np.arange(20) * 0.2
    bullets = [
        ball(0.01, position=(y, 0, 0.2 + y / 4.7), velocity=(0, 0, -50), restitution=restitution)
        for y in lanes
    ]
    wall = tp.grid((10, 10), (2, 2)) if obstacle == "quad" else tp.Box((10, 10, 0.01))
    walls = [tp.RigidBody(wall, static=True)] * (obstacle != "ball")
    targets = [ball(0.01, position=(y, 0, 0.05)) for y in lanes if obstacle.startswith("ball")]
    sim = simulate(*bullets, *targets, *walls, gravity=NONE)
    for _ in range(4):
        sim.step()
        heights = np.array([sim[body].position[2] for body in bullets + targets]).reshape(-1, 20)
        assert not walls or heights.min() > 0
        assert not targets or (heights[0] - heights[1]).min() > 0.015


@pytest.mark.core
@pytest.mark.parametrize("iterations", [1, 32])
def test_a_ball_that_drives_another_into_a_wall_stays_behind_it_and_in_line(iterations):
    lanes = np.arange(20) * 0.2
    bullets = [ball(0.01, position=(x, 0, -0.2 - x / 4.7), velocity=(0, 0, 50)) for x in lanes]
    targets = [ball(0.01, position=(x, 0, -0.05)) for x in lanes]
    wall = tp.RigidBody(tp.Box((20, 20, 0.01)), position=(-0.1, -0.1, 0), static=True)
    sim = simulate(*bullets, *targets, wall, gravity=NONE, iterations=iterations)
    sim.step(2)
    behind, ahead = (np.array([sim[body].position for body in row]) for row in (bullets, targets))
    assert ahead[:, 2].max() < -0.01
    assert (ahead - behind)[:, 2].min() > 0.015
    assert np.abs(ahead - behind)[:, :2].max() < 1e-4


def test_a_fast_ball_stays_in_a_thin_closed_box_and_keeps_its_speed():
    walls = [(tp.Box(np.where(axis, 0.01, 0.4)), 0.2 * side * axis) for axis in np.eye(3) for side in (-1, 1)]
    bullet = ball(0.01, velocity=(40, 25, 17), restitution=1, friction=0)
    sim = simulate(tp.RigidBody(tp.Compound(walls), static=True), bullet, gravity=NONE)
    assert np.abs(path_of(sim, bullet, 30)).max() < 0.186
    assert np.abs(sim[bullet].velocity) == pytest.approx((40, 25, 17), rel=1e-3)


@pytest.mark.parametrize("shape", [tp.Box((0.04, 0.04, 0.1)), tp.Cylinder(0.02, 0.1)])
def test_nothing_tumbles_through_a_quad(shape):
    rng = np.random.default_rng(0)
    thrown = [
        tp.RigidBody(
            shape,
            position=(k, 0, 0.2 + k / 50),
            orientation=rng.normal(size=4),
            velocity=(0, 0, -50),
            ignores=1,
            layer=1,
        )
        for k in range(40)
    ]
    sim = simulate(
        tp.RigidBody(tp.grid((200, 200), (2, 2)), static=True),
        *thrown,
        gravity=NONE,
        substeps=4,
        iterations=1,
    )
    sim.step(3)
    assert min(sim[body].position[2] for body in thrown) > 0


@pytest.mark.parametrize("shape", [tp.Box((0.02, 0.02, 1)), tp.Capsule(0.01, 1)])
def test_a_spinning_rod_gains_no_energy_from_the_ground(shape):
    rng = np.random.default_rng(0)
    for _ in range(8):
        spin = 15 * rng.normal(size=3)
        rod = tp.RigidBody(
            shape,
            position=(0, 0, 0.55),
            orientation=rng.normal(size=4),
            velocity=(0, 0, -5),
            angular_velocity=spin,
        )
        sim = simulate(tp.Ground(), rod, gravity=NONE, substeps=4, iterations=1)
        start = sim.energy().kinetic
        assert max((sim.step(), sim.energy().kinetic)[1] for _ in range(10)) < 1.01 * start


def test_a_box_stays_on_a_turntable_and_dice_on_its_rim():
    table = tp.RigidBody(tp.Cylinder(1, 0.2), motion=lambda time: ((0, 0, -0.1), turn("z", np.degrees(time))))
    places = [(0.6, 0, 0.1), *((0.98 * np.cos(angle), 0.98 * np.sin(angle), 0.01) for angle in range(7))]
    riders = [
        cube(2 * z, position=(x, y, z), velocity=(-y, x, 0), angular_velocity=(0, 0, 1)) for x, y, z in places
    ]
    sim = simulate(table, *riders, substeps=16, iterations=1)
    sim.step(150)
    for body in riders:
        assert np.linalg.norm(sim[body].position) == pytest.approx(np.linalg.norm(body.position), abs=1e-3)


def test_a_near_miss_is_a_miss():
    passers = [
        ball(0.05, position=(-1 - y / 7, 0.31, y / 50), velocity=(40, 0, 0), ignores=1, layer=1)
        for y in range(7)
    ]
    sim = simulate(cube(static=True), *passers, gravity=NONE)
    sim.step(5)
    for body in passers:
        assert sim[body].velocity == pytest.approx((40, 0, 0), abs=1e-4)


@pytest.mark.parametrize(("dt", "mass"), [(1 / 60, 1), (1 / 240, 100)])
def test_a_block_holds_on_20_degrees_and_slides_on_35_at_the_coulomb_rate(dt, mass):
    for degrees, seconds, distance in (20, 10, 0), (35, 1, 0.804):
        tilt = Rotation.from_quat(turn("y", degrees))
        slope = tp.RigidBody(tp.Box((6, 2, 0.2)), orientation=tilt.as_quat(), static=True)
        block = cube(0.2, position=tilt.apply((0, 0, 0.2)), orientation=tilt.as_quat(), mass=mass)
        sim = simulate(slope, block, dt=dt, sleeping=False)
        sim.step(round(seconds / dt))
        validate(
            "Slide of a block, g(sin θ − μ cos θ)t²/2, m",
            np.linalg.norm(sim[block].position - block.position),
            distance,
            abs=1e-4,
            rel=0.01,
        )


def test_friction_is_a_round_cone_with_the_geometric_mean():
    ways = Rotation.from_euler("z", [[0], [30], [45], [200]], degrees=True).apply((1, 0, 0))
    slab = tp.Box((0.6, 0.2, 0.1))
    blocks = [
        tp.RigidBody(slab, position=(5 * i, 0, 0.05), velocity=3 * way, friction=0.2)
        for i, way in enumerate(ways)
    ]
    sim = simulate(tp.Ground(friction=0.8), *blocks)
    sim.step(60)
    for block, way in zip(blocks, ways, strict=True):
        assert sim[block].position - block.position == pytest.approx(way * 9 / (2 * 0.4 * G), abs=0.01)


@pytest.mark.parametrize("floor", ["ground", "box", "mesh", "heightfield"])
def test_a_sphere_and_a_cylinder_roll_down_a_slope_at_their_rates(floor):
    sphere, cylinder = (
        ball(position=(0, 0, 0.1)),
        tp.RigidBody(tp.Cylinder(0.1, 0.3), position=(0, 0.63, 0.1), orientation=turn("x", 90)),
    )
    sim = simulate(FLOORS[floor], sphere, cylinder, gravity=tilted_gravity(20))
    sim.step(60)
    for body, share in (sphere, 5 / 7), (cylinder, 2 / 3):
        speed = share * G * np.sin(np.radians(20))
        validate(
            "Rolling of a ball and a cylinder, (5/7 or 2/3)·gt sin θ, m/s",
            sim[body].velocity,
            (speed, 0, 0),
            abs=0.005 * speed,
        )
        assert sim[body].angular_velocity == pytest.approx((0, speed / 0.1, 0), abs=0.05 * speed)


def test_a_ball_rolls_for_ever_unless_it_has_rolling_resistance():
    free, resisted = (
        ball(
            position=(0, y, 0.1), velocity=(0.5, 0, 0), angular_velocity=(0, 5, 0), rolling_resistance=y / 50
        )
        for y in (0, 1)
    )
    sim = simulate(tp.Ground(), free, resisted)
    sim.step(300)
    assert sim[free].velocity[0] == pytest.approx(0.5, rel=0.002)
    validate(
        "Way to a stop under rolling resistance, 7v²/10cg, m",
        sim[resisted].position[0],
        0.5**2 / (2 * 5 / 7 * 0.02 * G),
        rel=0.02,
    )
    assert sim[resisted].asleep


CONVEX = {
    "sphere": tp.Sphere(0.2),
    "box": tp.Box((0.4, 0.4, 0.4)),
    "capsule": tp.Capsule(0.1, 0.2),
    "cylinder": tp.Cylinder(0.2, 0.4),
    "hull": tp.ConvexHull(
        [(0.2 * np.cos(k), 0.2 * np.sin(k), z) for k in np.arange(5) * 1.2566 for z in (-0.2, 0.2)]
    ),
}
"""Each reaches 0.2 m along Z."""
COMPOUND = tp.Compound([(tp.Box((0.4, 0.4, 0.2)), (0, 0, -0.1)), (tp.Cylinder(0.2, 0.2), (0, 0, 0.1))])
FLOORS = {
    "ground": tp.Ground(),
    "box": tp.RigidBody(tp.Box((200, 200, 1)), position=(3, 7, -0.5), static=True),
    "mesh": tp.RigidBody(tp.grid((9, 9), (60, 47)), orientation=turn("z", 17), static=True),
    "heightfield": tp.RigidBody(tp.Heightfield(np.zeros((53, 70)), (9, 9)), static=True),
}


def test_every_shape_lands_on_every_other():
    shapes = [*CONVEX.values(), COMPOUND]
    fixed = [*shapes, box_mesh(0.4), tp.Heightfield(np.full((4, 3), 0.2), (0.5, 0.5))]
    objects, tops = [tp.Ground(height=-0.2)], []
    for (x, upper), (y, lower) in itertools.product(enumerate(shapes), enumerate(shapes + fixed)):
        objects.append(tp.RigidBody(lower, position=(x, y, 0), static=y >= len(shapes), mass=10))
        tops.append(tp.RigidBody(upper, position=(x, y, 0.42), mass=10))
    sim = simulate(*objects, *tops, substeps=8, iterations=1)
    sim.step(8)
    assert np.array([sim[top].position - top.position for top in tops]) == pytest.approx(
        np.tile((0, 0, -0.02), (len(tops), 1)), abs=2e-3
    )
    assert fastest(sim, tops) < 0.02


@pytest.mark.core
@pytest.mark.parametrize(
    "options",
    [{"iterations": 1}, {"iterations": 8, "method": "jacobi", "stabilization": "split_impulse"}],
    ids=["soft", "jacobi"],
)
def test_shapes_stop_or_bounce_on_others(options):
    """Few launches, for Vulkan in software."""
    lowers = [*CONVEX.values(), box_mesh(0.4), tp.Heightfield(np.full((2, 2), 0.2), (3, 3))]
    uppers = [*list(CONVEX.values())[::-1], CONVEX["sphere"], CONVEX["sphere"]]
    floors = [tp.RigidBody(shape, position=(3 * x, 0, 0), static=True) for x, shape in enumerate(lowers)]
    falling = [
        tp.RigidBody(shape, position=(3 * x + 0.1 * (x > 4), 0, 0.41), velocity=(0, 0, -1), restitution=x % 2)
        for x, shape in enumerate(uppers)
    ]
    pair = [ball(position=(0.21 * k, 5, 0), velocity=(1 - k, 0, 0), mass=1 + 2 * k) for k in range(2)]
    sim = simulate(*floors, *falling, *pair, gravity=NONE, substeps=1, **options)
    sim.step(2)
    assert [sim[body].velocity[2] for body in falling] == pytest.approx([0, 1] * 3 + [0], abs=0.01)
    assert [sim[body].position[2] for body in falling] == pytest.approx([0.4, 0.4233] * 3 + [0.4], abs=1e-3)
    assert [sim[body].velocity[0] for body in pair] == pytest.approx([0.25, 0.25], abs=1e-3)


@pytest.mark.parametrize("floor", FLOORS)
def test_shapes_that_fall_anyhow_come_to_lie_on_the_floor(floor):
    rng = np.random.default_rng(1)
    bodies = [
        tp.RigidBody(
            shape,
            position=(1.5 * x - 3, 2 * y - 1, 0.6),
            orientation=rng.normal(size=4),
            rolling_resistance=0.1,
        )
        for x, shape in enumerate(CONVEX.values())
        for y in range(2)
    ]
    sim = simulate(FLOORS[floor], *bodies)
    sim.step(200)
    resting = [[0.2], [0.2], [0.1], [0.2], [0.2, 0.2 * np.cos(np.pi / 5)]]
    for index, body in enumerate(bodies):
        assert np.abs(sim[body].position[2] - resting[index // 2]).min() < 5e-4
        assert sim[body].asleep


@pytest.mark.parametrize("floor", ["mesh", "heightfield", "tiles"])
def test_nothing_snags_on_the_inner_edges_of_a_floor(floor):
    tiles = tp.Compound([(tp.Box((0.5, 9, 0.2)), (x / 2, 0, -0.1)) for x in range(-9, 9)])
    lying = [(tp.Capsule(0.2, 0.4), turn("y", 90)), (tp.Cylinder(0.2, 0.4), turn("y", 90))]
    posed = [(CONVEX[name], turn("z", 25)) for name in ("sphere", "box", "cylinder", "hull")] + lying
    bodies = [
        tp.RigidBody(shape, position=(-3, y - 3, 0.2), orientation=facing, velocity=(4, 0.3, 0), friction=0)
        for y, (shape, facing) in enumerate(posed)
    ]
    sim = simulate(FLOORS.get(floor) or tp.RigidBody(tiles, static=True), *bodies)
    sim.step(80)
    for body in bodies:
        assert sim[body].velocity == pytest.approx((4, 0.3, 0), abs=0.01)
        assert sim[body].angular_velocity == pytest.approx(NONE, abs=0.05)


@pytest.mark.parametrize("as_mesh", [False, True])
def test_a_ball_slides_to_and_fro_in_a_bowl_with_the_period_of_its_curve(as_mesh):
    flat = tp.grid((2, 2), (201, 41))
    heights = 2 - np.sqrt(4 - flat.vertices[:, 0] ** 2)
    shape = tp.Heightfield(heights.reshape(201, 41), (2, 2))
    shape = tp.Mesh(np.column_stack([flat.vertices[:, :2], heights]), flat.faces) if as_mesh else shape
    body = ball(position=(1.9 * np.sin(0.2), 0, 2 - 1.9 * np.cos(0.2)), friction=0)
    sim = simulate(tp.RigidBody(shape, static=True), body)
    across = path_of(sim, body, 100)[:, 0]
    assert across.min() == pytest.approx(-1.9 * np.sin(0.2), rel=0.01)
    validate(
        "Half period in a bowl, π√(R/g), s", (across.argmin() + 1) / 60, np.pi * np.sqrt(1.9 / G), rel=0.02
    )


@pytest.mark.parametrize("stabilization", ["soft", "baumgarte", "split_impulse"])
def test_bodies_that_start_overlapped_part_gently(stabilization):
    shapes = [*CONVEX.values(), COMPOUND]
    pairs = [
        [tp.RigidBody(shape, position=(3 * x + side * apart, 3 * y, 0)) for side, shape in enumerate(pair)]
        for x, pair in enumerate(itertools.combinations_with_replacement(shapes, 2))
        for y, apart in enumerate([0, 0.1])
    ]
    sim = simulate(*itertools.chain(*pairs), gravity=NONE, stabilization=stabilization)
    for _ in range(30):
        sim.step(5)
        assert fastest(sim, itertools.chain(*pairs)) < (1.6 if stabilization == "baumgarte" else 0.4)
    assert min(np.linalg.norm(sim[a].position - sim[b].position) for a, b in pairs) > 0.195


def test_a_body_that_starts_underground_rises_and_does_not_jump():
    sim = simulate(tp.Ground(), body := cube(position=(0, 0, -0.3)))
    heights = path_of(sim, body, 180)[:, 2]
    assert heights.max() < 0.251 and heights[-1] == pytest.approx(0.25, abs=1e-3)


def test_layers_say_what_passes_through_what():
    shelf = tp.RigidBody(tp.Box((9, 2, 0.2)), position=(0, 0, 0.9), static=True, layer=23, ignores=[2])
    options = [{}, {"layer": 2}, {"ignores": 23}, {"layer": 3, "ignores": {2, 3}}]
    bodies = [ball(position=(x, 0, 1.2), **given) for x, given in enumerate(options)]
    sim = simulate(tp.Ground(), shelf, *bodies)
    sim.step(40)
    assert [sim[body].position[2] for body in bodies] == pytest.approx([1.1, 0.1, 0.1, 1.1], abs=1e-3)


def test_kinematic_bodies_carry_and_bat():
    def rising(time):
        return (0, 0, 0.5 * time**2), Rotation.from_rotvec((0, 0, 0.5 * time**2)).as_quat()

    table, rider = tp.RigidBody(tp.Cylinder(2, 0.2), motion=rising), cube(0.2, position=(1, 0, 0.2))
    bat = cube(motion=lambda time: ((20 * time, 9, 0), (0, 0, 0, 1)))
    sim = simulate(table, rider, bat, struck := ball(position=(0.6, 9, 0), restitution=0.5))
    sim.step(60)
    assert sim[rider].position == pytest.approx((np.cos(0.5), np.sin(0.5), 0.7), abs=2e-3)
    assert sim[struck].velocity[0] == pytest.approx(30, rel=0.01)


def test_a_thousand_balls_fall_into_a_box_and_none_is_lost():
    sites = tp.fill(tp.Box((1.6, 1.6, 1.6)), 0.16, (0, 0, 0.9), jitter=0.02)
    shape = tp.Sphere(0.05)
    balls = [tp.RigidBody(shape, position=site) for site in sites]
    sim = simulate(*tank(1.7, 1.7, height=2), *balls, substeps=8, iterations=1)
    sim.step(60)
    centres = np.array([sim[body].position for body in balls])
    apart = np.linalg.norm(centres[:, None] - centres, axis=2) + np.eye(1000)
    assert apart.min() > 0.098 and centres[:, 2].min() > 0.049 and np.abs(centres[:, :2]).max() < 0.801
    assert len(sim.contacts()) > 1500


def test_a_plate_bears_more_bodies_than_there_are_colours():
    plate = tp.RigidBody(tp.Box((2, 2, 0.1)), position=(0, 0, 0.05), mass=50)
    riders = [cube(0.2, position=site, mass=1) for site in tp.fill(tp.Box((1.8, 1.8, 0.3)), 0.3, (0, 0, 0.2))]
    sim = simulate(ground := tp.Ground(), plate, *riders, substeps=8, iterations=1)
    sim.step(20)
    assert sim.contacts(ground).forces.sum(axis=0) == pytest.approx((0, 0, -86 * G), abs=0.01 * 86 * G)
    assert fastest(sim, riders) < 1e-3


def test_the_contacts_of_a_frame_account_for_its_change_of_momentum():
    body = ball(position=(0, 0, 0.5), velocity=(3, 0, -40), restitution=0.5, mass=2)
    sim = simulate(tp.Ground(), body)
    assert not len(sim.contacts())
    sim.step()
    contacts = sim.contacts()
    assert contacts.bodies.tolist() == [[1, 0]] and contacts.normals[0] == pytest.approx((0, 0, 1))
    assert contacts.points[0] == pytest.approx((0.03, 0, 0), abs=2e-3)
    assert contacts.forces[0] == pytest.approx(
        2 * ((sim[body].velocity - body.velocity) * 60 + (0, 0, G)), rel=1e-3
    )
    assert sim[body].velocity[0] == pytest.approx(3 * 5 / 7, rel=0.01)
    sim.step()
    assert not len(sim.contacts())


def test_a_hull_that_rocks_on_a_nearly_flat_side_stays_above_the_floor():
    corners = np.indices((2, 2, 2)).reshape(3, -1).T - 0.5
    corners[0, 2] += 0.03
    thrown = {"velocity": (0, 0, -3), "angular_velocity": (6, -6, 0)}
    stone = tp.RigidBody(tp.ConvexHull(corners), position=(0, 0, 0.51), **thrown)
    sim = simulate(tp.Ground(friction=0), stone)
    for _ in range(10):
        sim.step()
        turned = Rotation.from_quat(sim[stone].orientation.copy()).apply(corners)
        assert (sim[stone].position + turned)[:, 2].min() > -0.005
