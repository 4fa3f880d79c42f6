"""Cloth and particles against hulls, heightfields and compounds."""

import numpy as np
import pytest
from helpers import box_mesh, patch, simulate
from scipy.spatial.transform import Rotation

import taichi_phys as tp

SLAB = (1.0, 1.0, 0.2)
ON_END = Rotation.from_euler("x", np.pi / 2).as_quat()
FAR = np.array([3.0, 0, 0])

TOPS = {
    "hull": tp.ConvexHull(box_mesh(SLAB)),
    "heightfield": tp.Heightfield(np.full((4, 3), 0.1), (1, 1)),
    "boxes": tp.Compound([(tp.Sphere(0.1), FAR), (tp.Box((1, 0.1, 1)), (0, 0, 0.05), ON_END)]),
    "hull in a compound": tp.Compound([(tp.ConvexHull(box_mesh((1, 0.1, 1))), (0, 0, 0.05), ON_END)]),
}
"""Each has a level top, 0.1 m above its origin."""


def rising(time):
    return (0, 0, 0.2 * time), Rotation.from_rotvec((0, 0, time)).as_quat()


@pytest.mark.parametrize("name", TOPS)
def test_cloth_and_particles_ride_on_a_shape_that_rises_and_turns(name):
    cloth, bead = patch(position=(0, 0, 0.12)), tp.Particles([(0.3, 0, 0.13)], radius=0.01)
    sim = simulate(tp.RigidBody(TOPS[name], motion=rising), cloth, bead)
    sim.step(30)
    assert sim[cloth].positions[:, 2] == pytest.approx(0.2 + cloth.fabric.thickness / 2, abs=1e-3)
    assert sim[bead].positions[0, 2] == pytest.approx(0.21, abs=1e-3)
    assert 0.1 < np.arctan2(*sim[bead].positions[0, 1::-1]) < 0.5


def test_a_particle_slides_to_the_bottom_of_a_heightfields_hollow():
    x, y = np.meshgrid(np.linspace(-1, 1, 9), np.linspace(-0.5, 0.5, 5), indexing="ij")
    land = tp.Heightfield(np.abs(x - 0.25) + np.abs(y + 0.25), (2, 1))
    bead = tp.Particles([(0, 0, 0.6)], radius=0.01, friction=0.1)
    sim = simulate(tp.RigidBody(land, position=(0, 0, -0.1), static=True), bead)
    sim.step(120)
    assert sim[bead].positions[0] == pytest.approx((0.25, -0.25, -0.1 + 0.01 * np.sqrt(3)), abs=2e-3)


@pytest.mark.parametrize("kind", [tp.Grains, tp.Fluid])
def test_a_cup_of_boxes_and_hulls_holds_what_is_put_in_it(kind):
    side = tp.ConvexHull(box_mesh((0.02, 0.14, 0.2)))
    turns = [Rotation.from_euler("z", quarter * np.pi / 2) for quarter in range(4)]
    walls = [(side, turn.apply((0.06, 0, 0.1)), turn.as_quat()) for turn in turns]
    cup = tp.RigidBody(tp.Compound([(tp.Box((0.14, 0.14, 0.02)), (0, 0, -0.01)), *walls]), static=True)
    sites = tp.fill(tp.Box((0.1, 0.1, 0.06)), 0.02, (0, 0, 0.04))
    matter = kind(sites, 0.009 if kind is tp.Grains else 0.02)
    sim = simulate(cup, matter)
    sim.step(20)
    assert (np.abs(sim[matter].positions - (0, 0, 0.05)) < 0.05).all()


def test_cloth_that_starts_through_a_compound_names_it_once_and_flags_its_solid():
    post = tp.ConvexHull(box_mesh((0.05, 0.05, 0.2)))
    posts = tp.RigidBody(tp.Compound([(post, (x, 0.01, 0)) for x in (-0.1, 0.1)]), static=True, name="posts")
    with pytest.warns(tp.SceneWarning, match="cross at the start") as caught:
        sim = simulate(tp.Ground(height=-1), posts, patch())
    assert str(caught[0].message).count("posts") == 1
    assert sim._world.barrier.tangles.flags[1].tolist() == [False, True]


def test_a_dynamic_body_sweeps_up_cloth_and_particles():
    slab = tp.ConvexHull(box_mesh(SLAB).vertices + FAR)
    body = tp.RigidBody(slab, position=-FAR, velocity=(0, 0, 1.2), angular_velocity=(0, 0, 1))
    cloth, bead = patch(position=(0, 0, 0.15)), tp.Particles([(0.3, 0, 0.15)], radius=0.01)
    sim = simulate(body, cloth, bead, gravity=(0, 0, 0))
    sim.step(10)
    assert sim[cloth].positions[:, 2] == pytest.approx(0.3 + cloth.fabric.thickness / 2, abs=5e-3)
    assert sim[bead].positions[0, 2] == pytest.approx(sim[body].centre_of_mass[2] + 0.11, abs=1e-3)


def test_a_spinning_body_turns_about_its_centre_of_mass_wherever_its_origin_is():
    spin = 30
    disc = tp.ConvexHull(box_mesh(SLAB).vertices + FAR)
    body = tp.RigidBody(disc, position=-FAR, angular_velocity=(0, 0, spin), friction=1e6)
    bead = tp.Particles([(0.001, 0, SLAB[2] / 2 + 0.0101)], velocities=(0, 0, -1), friction=1e6)
    sim = simulate(body, bead, gravity=(0, 0, 0), dt=1 / 6000, substeps=1)
    sim.step()
    assert sim[bead].velocities[0, :2] == pytest.approx((0, 0.001 * spin), abs=1e-4 * spin)


@pytest.mark.parametrize("kind", ["particles", "rope"])
@pytest.mark.parametrize("origin", [0 * FAR, FAR], ids=["centred", "far"])
def test_a_body_that_spins_over_half_a_turn_a_frame_sweeps_points_its_own_way(kind, origin):
    spin, blade = 240, tp.ConvexHull(box_mesh((0.4, 0.02, 0.2)).vertices + origin)
    paddle = tp.RigidBody(blade, mass=1000, position=-origin, angular_velocity=(0, 0, spin))
    line = np.linspace((0, 0.1, -0.02), (0, 0.1, 0.02), 2)
    item = tp.Particles(line) if kind == "particles" else tp.Rope(line)
    sim = simulate(paddle, item, gravity=(0, 0, 0), substeps=40)
    sim.step()
    turning = np.cross(sim[item].positions, sim[item].velocities)[:, 2]
    assert (turning > 0.9 * spin * 0.1**2).all()
    assert (turning < 1.1 * spin * 0.21**2).all()


def test_no_collider_is_made_where_no_cloth_or_particle_could_meet_it():
    land = tp.Heightfield(np.zeros((3, 3)), (1, 1))
    colliders = simulate(tp.RigidBody(land, motion=rising))._world.colliders
    assert not colliders.tracks
    assert "parts" not in vars(colliders)
    assert "_surface" not in vars(land)


def test_fill_takes_a_hull_and_a_compound_where_they_lie():
    corner = tp.ConvexHull(np.vstack([np.zeros(3), np.eye(3)]) + FAR)
    sites = tp.fill(corner, 0.03)
    assert len(sites) * 0.03**3 == pytest.approx(1 / 6, rel=0.05)
    assert sites.mean(axis=0) == pytest.approx(FAR + 0.25, abs=0.01)

    parts = [(tp.Cylinder(0.2, 1), (0, 0, 1), ON_END), (box_mesh((0.2, 0.4, 0.8)), (1, 0, 0), ON_END)]
    sites = tp.fill(tp.Compound(parts), 0.02)
    rod, brick = sites[sites[:, 0] < 0.5], sites[sites[:, 0] > 0.5]
    assert len(rod) * 0.02**3 == pytest.approx(np.pi * 0.2**2, rel=0.02)
    assert np.ptp(rod, axis=0) + 0.02 == pytest.approx((0.4, 1, 0.4))
    assert np.ptp(brick, axis=0) + 0.02 == pytest.approx((0.2, 0.8, 0.4))


@pytest.mark.parametrize("shape", [TOPS["heightfield"], tp.Compound([tp.Sphere(1), TOPS["heightfield"]])])
def test_fill_refuses_a_heightfield(shape):
    with pytest.raises(tp.SceneError, match="Heightfield is a surface"):
        tp.fill(shape, 0.1)
