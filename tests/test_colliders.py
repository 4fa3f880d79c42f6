"""Cloth against meshes, and against whatever could slip between its vertices."""

import numpy as np
import pytest
from helpers import G, box_mesh, history, most_crossings, patch, points_on, simulate
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

import taichi_phys as tp

UPRIGHT = (0, 0, 0, 1)


@pytest.mark.parametrize("self_collision", [True, False])
@pytest.mark.parametrize("shape", [tp.Sphere(0.3), tp.ball(0.3, 600)], ids=["analytic", "mesh"])
def test_no_option_lets_a_sheet_into_a_sphere(shape, self_collision):
    cloth = patch(20, size=1, position=(0, 0, 0.4), self_collision=self_collision)
    frames = history(simulate(tp.RigidBody(shape, static=True), cloth), cloth, 60)
    if isinstance(shape, tp.Mesh):
        planes = ConvexHull(shape.vertices).equations
        assert (frames[::3] @ planes[:, :3].T + planes[:, 3]).max(axis=2).min() > 0
    else:
        assert np.linalg.norm(frames, axis=2).min() > 0.3
    assert frames[-1, :, 2].max() == pytest.approx(0.302, abs=0.004)


def tube(radius, around, rows=4, height=0.086):
    ring, step = np.indices((rows, around)).reshape(2, -1)
    angle = 2 * np.pi * step / around
    vertices = np.column_stack([radius * np.cos(angle), radius * np.sin(angle), height * ring / (rows - 1)])
    here, beside = (ring * around + step)[:-around], (ring * around + (step + 1) % around)[:-around]
    return tp.Mesh(vertices, np.column_stack([here, beside, beside + around, here + around]))


@pytest.mark.parametrize(
    ("around", "shape"), [*[(n, tp.Cylinder(0.1, 1)) for n in (16, 32, 64)], (64, tube(0.1, 48, 2, 0.7))]
)
def test_a_tight_tube_on_a_cylinder_neither_shivers_nor_slides(around, shape):
    sleeve = tp.Cloth(tube(0.095, around), fabric=tp.Fabric(stretch=500))
    sim = simulate(tp.RigidBody(shape, position=(0, 0, -0.2), static=True), sleeve)
    start = sleeve.mesh.vertices * (*[0.101 / np.cos(np.pi / around) / 0.095] * 2, 1)
    sim[sleeve].positions = start
    sim.step(60)
    settled = sim[sleeve].positions
    sim.step(180)
    assert (
        max((sim.step(), np.linalg.norm(sim[sleeve].velocities, axis=1).max())[1] for _ in range(60)) < 1e-3
    )
    assert sim[sleeve].positions[:, 2] == pytest.approx(start[:, 2], abs=1e-3)
    if isinstance(shape, tp.Cylinder):
        assert sim[sleeve].positions == pytest.approx(settled, abs=1e-6)


def spike():
    return tp.Mesh(
        [(0, 0, 0.3), (0.02, 0, 0), (-0.01, 0.02, 0), (-0.01, -0.02, 0)], [(0, 1, 2), (0, 2, 3), (0, 3, 1)]
    )


CORNER_UP = Rotation.align_vectors([(0, 0, 1)], [(1, 1, 1)])[0].as_quat()
POKERS = {
    "spike": (spike(), (0, 0, 0), UPRIGHT),
    "pole": (tp.Cylinder(0.003, 0.6), (0, 0, 0), UPRIGHT),
    "needle": (tp.Capsule(0.002, 0.596), (0, 0, 0), UPRIGHT),
    "bead": (tp.Sphere(0.01), (0, 0, 0.29), UPRIGHT),
    "corner": (tp.Box((0.1, 0.1, 0.1)), (0, 0, 0.3 - 0.05 * 3**0.5), CORNER_UP),
    "wire": (tp.Capsule(0.001, 2), (0, 0, 0.299), (0.5**0.5, 0, 0, 0.5**0.5)),
    "blade": (tp.grid((0.6, 2), (2, 2)), (0, 0, 0), (0, 0.5**0.5, 0, 0.5**0.5)),
}


@pytest.mark.parametrize("name", POKERS)
@pytest.mark.parametrize("speed", [0, 20])
def test_nothing_sharp_or_thin_pokes_between_the_vertices_of_coarse_cloth(name, speed):
    shape, position, orientation = POKERS[name]
    body = tp.RigidBody(shape, position=position, orientation=orientation, static=True, friction=2)
    cloth = patch(8, size=0.7, position=(0.011, 0.017, 0.35), velocity=(0, 0, -speed), friction=2)
    sim = simulate(body, cloth)
    for _ in range(1 if speed else 25):
        sim.step()
        corners = sim[cloth].positions[cloth.mesh.faces, :2]
        is_near = ((corners.min(axis=1) < 0.002) & (corners.max(axis=1) > -0.002)).all(axis=1)
        surface = points_on(sim[cloth].positions, cloth.mesh.faces[is_near], steps=60)
        assert surface[np.hypot(*surface[:, :2].T) < 0.002, 2].max() > 0.299
    assert sim[cloth].positions[:, 2].min() < 0.2


def test_a_tablecloth_covers_the_edges_of_its_table():
    cloth = patch(24, size=1, position=(0.03, 0.02, 0.35), fabric=tp.fabrics.cotton)
    sim = simulate(tp.Ground(), tp.RigidBody(tp.Box((0.5, 0.5, 0.6)), static=True), cloth)
    sim.step(90)
    surface = points_on(sim[cloth].positions, cloth.mesh.faces, steps=20)
    assert (np.abs(surface) - (0.25, 0.25, 0.3)).max(axis=1).min() > 0
    assert surface[:, 2].max() > 0.3


@pytest.mark.core
@pytest.mark.parametrize("moving", ["cloth", "quad"])
@pytest.mark.parametrize("side", [1, -1])
def test_nothing_tunnels_through_either_side_of_a_single_quad(moving, side):
    speed = 50 * side
    motion = {"static": True} if moving == "cloth" else {"motion": lambda t: ((1000, 0, speed * t), UPRIGHT)}
    quad = tp.RigidBody(tp.grid((20, 20), (2, 2)), position=(1000, 0, 0), **motion)
    cloth = patch(2, position=(1000.3, 0.1, 1.3 * side), velocity=(0, 0, -speed * (moving == "cloth")))
    sim = simulate(quad, cloth, gravity=(0, 0, 0), substeps=1, iterations=1)
    sim.step(2)
    assert side * (sim[cloth].positions[:, 2] - sim[quad].position[2]) == pytest.approx(0.001, abs=3e-4)


@pytest.mark.parametrize(
    "floor", [tp.grid((6, 2), (2, 2)), tp.grid((6, 2), (91, 31))], ids=["coarse", "fine"]
)
def test_cloth_on_a_mesh_sticks_or_slides_by_coulombs_law(floor):
    for degrees, seconds, expected in (20, 10, 0), (35, 1, 0.804):
        cloth, tilt = patch(6, position=(0, 0, 0.001)), np.radians(degrees)
        sim = simulate(
            tp.RigidBody(floor, static=True), cloth, gravity=(G * np.sin(tilt), 0, -G * np.cos(tilt))
        )
        sim.step(60 * seconds)
        assert (sim[cloth].positions - cloth.mesh.vertices)[:, 0] == pytest.approx(
            expected, rel=0.02, abs=1e-3
        )


def test_cloth_rides_a_mesh_that_speeds_up_gently_and_turns():
    def pose(time):
        return np.array([500 + time**2 / 2, 0, 0]), Rotation.from_euler("z", time**2 / 2).as_quat()

    cloth = patch(position=(500.2, 0, 0.051))
    sim = simulate(tp.RigidBody(box_mesh((2, 2, 0.1)), motion=pose), cloth)
    start = sim[cloth].positions - (500, 0, 0)
    sim.step(60)
    assert sim[cloth].positions == pytest.approx(
        Rotation.from_quat(pose(1)[1]).apply(start) + pose(1)[0], abs=2e-3
    )


def test_cloth_stays_inside_a_closed_box_that_tumbles():
    drum = tp.RigidBody(
        box_mesh((0.5, 0.4, 0.4)),
        motion=lambda t: ((0, 0, 0), Rotation.from_rotvec((7 * t, 2 * t, 0)).as_quat()),
    )
    cloth = patch(10)
    sim = simulate(drum, cloth)
    assert most_crossings(sim, drum, cloth, frames=90, every=3) == 0
    assert np.abs(sim[cloth].positions).max() < 0.4


def test_a_paddle_that_spins_fast_never_crosses_the_cloth_that_falls_on_it():
    def spin(time):
        return (0, 0, 0.2), Rotation.from_euler("z", 15 * time).as_quat()

    paddle = tp.RigidBody(box_mesh((0.8, 0.02, 0.2)), motion=spin)
    cloth = patch(14, size=0.6, position=(0.1, 0, 0.35), fabric=tp.fabrics.cotton)
    assert most_crossings(simulate(paddle, cloth), paddle, cloth, frames=45) == 0


@pytest.mark.parametrize("height", [0, 1e-6, 1e-4])
@pytest.mark.parametrize("table", [box_mesh((0.4, 0.4, 0.2)), tp.grid((30, 30), (2, 2))], ids=["box", "quad"])
def test_cloth_that_is_laid_exactly_on_a_mesh_rests_on_it(table, height):
    top = table.vertices[:, 2].max()
    cloth = patch(9, size=0.5, position=(0, 0, top + height))
    sim = simulate(tp.RigidBody(table, static=True), cloth)
    sim.step(30)
    assert sim[cloth].positions[40, 2] == pytest.approx(top + 0.001, abs=2e-4)


def test_cloth_that_is_crushed_between_meshes_gets_one_warning():
    press = tp.RigidBody(tp.ball(0.1, 100), motion=lambda t: ((0, 0, 0.16 - 0.5 * t), UPRIGHT))
    sim = simulate(tp.RigidBody(box_mesh((1, 1, 0.1)), static=True), press, patch(position=(0, 0, 0.051)))
    with pytest.warns(tp.SceneWarning, match="Cloth is crushed between bodies or fixed pins at t = ") as told:
        sim.step(10)
    assert len(told) == 1


def test_a_static_mesh_can_be_put_elsewhere():
    table, cloth = (
        tp.RigidBody(box_mesh((1, 1, 0.1)), position=(5, 0, 0), static=True),
        patch(position=(0, 0, 0.5)),
    )
    sim = simulate(table, cloth)
    sim.step(5)
    sim[table].position = (0, 0, 0.2)
    sim.step(40)
    assert sim[cloth].positions[:, 2] == pytest.approx(0.251, abs=1e-4)


def test_cloth_that_starts_just_inside_a_box_is_lifted_over_its_edges():
    cloth = patch(8, size=0.6, position=(0, 0, 0.095))
    sim = simulate(tp.RigidBody(tp.Box((0.45, 0.45, 0.2)), static=True), cloth)
    sim.step(40)
    assert sim[cloth].positions[27, 2] > 0.1


def test_a_skirt_never_crosses_the_cow_that_it_falls_on(corpus):
    skirt = tp.load_mesh(corpus / "cloth" / "skirt4K.obj", up="y")
    cow = tp.RigidBody(
        tp.load_mesh(corpus / "solids" / "spot_low_resolution.obj", scale=0.4, up="y"), static=True
    )
    height = cow.shape.vertices[:, 2].max() - skirt.vertices[:, 2].min() + 0.02
    cloth = tp.Cloth(skirt, position=(0, 0, height))
    assert (
        most_crossings(simulate(cow, cloth, substeps=20, iterations=1), cow, cloth, frames=30, every=10) == 0
    )
