"""Cloth and soft bodies that lie level with a body's edges: on a table, under a dish, or over a joint."""

import numpy as np
import pytest
from helpers import G, box_mesh, simulate

import taichi_phys as tp

DISHES = {
    "box": tp.Box((0.1, 0.1, 0.02)),
    "cylinder": tp.Cylinder(0.06, 0.02),
    "hull": tp.ConvexHull(box_mesh((0.1, 0.1, 0.02)).vertices),
}


def tablecloth(speed, friction):
    """It lies still for 0.4 s, and is then drawn away by one edge."""
    mesh, pins = tp.grid((0.6, 0.6), (16, 16)), range(240, 256)

    def hand(time):
        time = max(time - 0.4, 0)
        return mesh.vertices[pins] + (speed * (time - 0.05 if time > 0.1 else 5 * time**2), 0, 0.001)

    laid = {"fabric": tp.fabrics.cotton, "position": (0, 0, 0.001), "friction": friction}
    return tp.Cloth(mesh, pins=pins, pin_motion=hand, **laid)


@pytest.mark.parametrize("dish", DISHES)
def test_a_dish_that_drops_on_a_smooth_cloth_stays_when_the_cloth_is_drawn_away(dish):
    cloth = tablecloth(speed=1, friction=0)
    body = tp.RigidBody(DISHES[dish], position=(0, 0, 0.017), mass=0.3, friction=0)
    sim = simulate(tp.Ground(), cloth, body)
    sim.step(24)
    assert sim[cloth].positions[:240, 2].max() < 1e-3
    fastest = max((sim.step(), np.linalg.norm(sim[body].velocity))[1] for _ in range(36))
    assert fastest < 0.2
    assert sim[body].position[2] == pytest.approx(0.01, abs=3e-4)


def test_a_rough_cloth_drags_a_dish_by_coulombs_law():
    body = tp.RigidBody(DISHES["box"], position=(0, 0, 0.017), mass=0.3, friction=0.2)
    sim = simulate(tp.Ground(friction=0.2), tablecloth(speed=1, friction=0.2), body)
    sim.step(24 + 9)
    assert sim[body].velocity[0] == pytest.approx(0.2 * G * 9 / 60, rel=0.15)


@pytest.mark.parametrize("beside_cloth", [False, True])
@pytest.mark.parametrize("dish", DISHES)
def test_a_body_that_starts_exactly_on_a_soft_body_can_be_lifted_off(dish, beside_cloth):
    mesh = tp.tet_box((0.5, 0.3, 0.04), (10, 6, 1))
    slab = tp.SoftBody(mesh, 1e6, pins=np.flatnonzero(mesh.vertices[:, 2] < 0))
    body = tp.RigidBody(DISHES[dish], position=(-0.037, 0, 0.03), mass=0.3)
    sim = simulate(slab, body, *[tp.Cloth(tp.grid((0.1, 0.1), (3, 3)), position=(2, 0, 0))] * beside_cloth)
    sim.step(20)
    assert sim[body].position[2] == pytest.approx(0.03, abs=1.5e-3)
    sim[body].velocity = (0, 0, 2)
    sim.step(12)
    assert sim[body].position[2] == pytest.approx(0.03 + 2 * 0.2 - G * 0.2**2 / 2, abs=2e-3)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("modulus", "substeps"), [(1e5, None), (1e7, None), (1e5, 200)])
def test_a_soft_body_slides_over_the_level_joint_between_two_boxes(modulus, substeps, order):
    plank = tp.Box((1.6, 1, 0.1))
    floor = [tp.RigidBody(plank, position=(x, 0, -0.05), static=True, friction=0) for x in (-0.5, 1.1)]
    cube = tp.SoftBody(tp.tet_box((0.1, 0.1, 0.1), 3), modulus, position=(0, 0, 0.052), velocity=(1, 0, 0))
    sim = simulate(*floor[::order], cube, substeps=substeps)
    sim.step(30)
    assert sim.momentum().linear[0] == pytest.approx(sim[cube].masses.sum(), rel=0.03)


def test_a_soft_body_rests_exactly_on_a_box_that_is_narrower():
    stand = tp.RigidBody(tp.Box((0.23, 0.23, 0.1)), position=(0, 0, -0.05), static=True)
    pad = tp.SoftBody(tp.tet_box((0.4, 0.4, 0.1), (4, 4, 1)), 1e6, position=(0, 0, 0.053))
    sim = simulate(stand, pad)
    sim.step(60)
    is_over = np.abs(pad.mesh.vertices - (0, 0, -0.05)).max(axis=1) < 0.101
    assert sim[pad].positions[is_over, 2].min() == pytest.approx(0, abs=3e-4)


@pytest.mark.parametrize(
    "table", [tp.Box((0.5, 0.5, 0.1)), tp.ConvexHull(box_mesh((0.5, 0.5, 0.1)).vertices)]
)
def test_a_cloth_that_is_laid_exactly_on_a_table_hangs_over_its_edges(table):
    cloth = tp.Cloth(tp.grid((0.8, 0.8), (14, 14)), position=(0, 0, 0.5))
    sim = simulate(tp.RigidBody(table, position=(0, 0, 0.45), static=True), cloth)
    sim.step(60)
    corners = sim[cloth].positions[sim[cloth].faces]
    samples = np.random.default_rng(0).dirichlet([0.5] * 3, 200) @ corners
    assert ((0.25, 0.25, 0.05) - np.abs(samples - (0, 0, 0.45))).min(axis=2).max() < 5e-4
    assert corners[:, :, 2].min() < 0.4


@pytest.mark.parametrize("speed", [1.1, 1.5, 2])
def test_the_seams_of_a_flat_face_do_not_kick_the_cloth_that_it_meets(speed):
    slab = tp.ConvexHull(box_mesh((1, 1, 0.2)).vertices)
    body = tp.RigidBody(slab, velocity=(0, 0, speed), angular_velocity=(0, 0, 1))
    cloth = tp.Cloth(tp.grid((0.3, 0.3), (4, 4)), position=(0, 0, 0.15))
    sim = simulate(body, cloth, gravity=(0, 0, 0))
    sim.step(10)
    assert sim[cloth].velocities[:, 2] == pytest.approx(sim[body].velocity[2], abs=0.01)
