import numpy as np
import pytest
from helpers import box_mesh, cube, patch, simulate, turn
from scipy.spatial.transform import Rotation

import taichi_phys as tp
from taichi_phys.simulation.measures import point_strains, worst_penetration, worst_strain

TURNED = Rotation.from_rotvec((0.3, -1.1, 0.7)).as_matrix()


def vertex_strains(world):
    span, each = world.parts[0]
    return each.to_vertices(point_strains(each, world.point_positions()[span]))


def deformed(item, matrix):
    sim = simulate(item)
    sim[item].positions = sim[item].positions @ (TURNED @ matrix).T
    return sim._world


def test_sheared_cloth_has_the_strain_of_the_greater_singular_value():
    shear = np.array([[1, 0.2, 0], [0, 1, 0], [0, 0, 1]])
    world, expected = deformed(patch(), shear), (0.2 + np.sqrt(4.04)) / 2 - 1
    assert vertex_strains(world) == pytest.approx(np.full(16, expected), abs=1e-5)
    assert worst_strain(world) == pytest.approx(expected, abs=1e-5)


def test_shrunken_cloth_has_a_negative_strain():
    assert vertex_strains(deformed(patch(), np.diag([0.9, 0.8, 1]))) == pytest.approx(-0.1, abs=1e-5)


@pytest.mark.parametrize(("scales", "expected"), [((1.2, 0.9, 1), 0.2), ((1.1, 0.7, 1), -0.3)])
def test_a_solid_has_the_principal_strain_that_is_furthest_from_zero(scales, expected):
    world = deformed(tp.SoftBody(box_mesh(0.2), 1e4, cells=2), np.diag(scales))
    assert vertex_strains(world) == pytest.approx(np.full(8, expected), abs=1e-4)
    assert worst_strain(world) == pytest.approx(abs(expected), abs=1e-4)


def test_a_rope_shares_a_links_strain_between_its_ends():
    rope = tp.Rope([(0, 0, 0), (0.1, 0, 0), (0.2, 0, 0)])
    sim = simulate(rope)
    sim[rope].positions = (0, 0, 0), (0.1, 0, 0), (0.1, 0.12, 0)
    assert vertex_strains(sim._world) == pytest.approx([0, 0.1, 0.2], abs=1e-6)
    assert worst_strain(sim._world) == pytest.approx(0.2)


def test_springs_are_strained_and_bodies_are_not():
    beads = tp.Particles([(0, 0, 0), (1, 0, 0), (3, 0, 0)])
    springs = tp.Springs(beads, [(0, 1), (1, 2)], stiffness=10, rest_lengths=[0.8, 0])
    assert worst_strain(simulate(beads, springs)._world) == pytest.approx(0.25)
    assert worst_strain(simulate(cube())._world) is None


@pytest.mark.parametrize(
    ("shape", "place", "depth"),
    [
        (tp.Sphere(0.5), (0.3, 0, 0), 0.2),
        (tp.Box((1, 2, 3)), (0.1, 0.9, 0), 0.1),
        (tp.Box((1, 2, 3)), (0.503, 1.004, 0), -0.005),
        (tp.Capsule(0.5, 2), (0, 0.24, 1.32), 0.1),
        (tp.Cylinder(0.5, 2), (0.1, 0, -0.95), 0.05),
        (tp.ConvexHull(box_mesh(1)), (0.1, 0.2, -0.4), 0.1),
        (tp.Compound([(tp.Sphere(0.1), (0, 0, 0)), (tp.Sphere(0.5), (2, 0, 0))]), (2.4, 0, 0), 0.1),
    ],
)
def test_a_particle_is_as_deep_in_a_shape_as_its_geometry_says(shape, place, depth):
    body = tp.RigidBody(shape, position=(5, 1, 2), orientation=turn("x", 90), static=True)
    x, y, z = place
    bead = tp.Particles([(5 + x, 1 - z, 2 + y), (9, 9, 9)], radius=0.01)
    assert worst_penetration(simulate(body, bead)._world) == pytest.approx(depth + 0.01, abs=1e-6)


def test_cloth_sinks_into_the_ground_by_its_thickness_and_pins_do_not_count():
    cloth = patch(position=(0, 0, 1), pins=[0])
    sim = simulate(cloth, tp.Ground(height=0.5))
    assert worst_penetration(sim._world) == 0
    positions = sim[cloth].positions.copy()
    positions[[0, 15], 2] = 0.1, 0.49
    sim[cloth].positions = positions
    assert worst_penetration(sim._world) == pytest.approx(0.01 + cloth.fabric.thickness / 2, abs=1e-6)


def test_stacked_bodies_overlap_by_what_their_heights_lack():
    lower, upper = cube(position=(0, 0, 0.25)), cube(position=(0, 0, 0.75), density=30_000)
    sim = simulate(tp.Ground(), lower, upper, substeps=4)
    sim.step(60)
    low, high = sim[lower].position[2], sim[upper].position[2]
    assert worst_penetration(sim._world) == pytest.approx(max(0.25 - low, 0.5 + low - high), rel=0.05)
    assert worst_penetration(sim._world) > 1e-4
