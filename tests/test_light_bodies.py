"""A light body that the floor or a joint holds, under something hundreds of times heavier."""

import numpy as np
import pytest
from helpers import cube, history, path_of, simulate, turn

import taichi_phys as tp

WEIGHTLESS = {"gravity": (0, 0, 0)}


def energies(sim, frames):
    """As shares of the kinetic energy at the start, from the total then."""
    start = sim.energy()
    return (
        np.array([(sim.step(), sim.energy().total)[1] for _ in range(frames)]) - start.total
    ) / start.kinetic


def test_a_heavy_slab_does_not_spin_a_smooth_ball_on_a_pivot():
    ball = tp.RigidBody(tp.Sphere(0.02), mass=0.04, friction=0)
    placed = {"position": (0.02, 0.01, 0.05), "velocity": (1, 0, -1), "orientation": turn("x", 10)}
    slab = tp.SoftBody(tp.tet_box((0.3, 0.3, 0.04), (1, 1, 1)), 1e6, friction=0, **placed)
    sim = simulate(ball, tp.BallJoint(ball, None, (0, 0, 0), axis=(0, 0, 1)), slab, **WEIGHTLESS)
    sim.step(4)
    print(sim.momentum().linear, sim[ball].angular_velocity)
    assert 0.02 * np.linalg.norm(sim[ball].angular_velocity) < 0.1


def test_a_body_that_is_struck_away_does_not_pull_what_it_leaves():
    box = cube(0.1, mass=1)
    beads = tp.Particles([(0, 0, 0.06), (0.03, 0, 0.06)], velocities=[(0, 0, -2), (0, 0, -0.1)], mass=1)
    sim = simulate(box, beads, **WEIGHTLESS)
    sim.step()
    assert sim[beads].velocities[:, 2] == pytest.approx((-1, -0.1), abs=0.01)
    assert sim[box].velocity == pytest.approx((0, 0, -1), abs=0.01)


@pytest.mark.parametrize("friction", [0.2, 0.5])
def test_heavy_grains_gain_no_energy_from_a_ball_on_the_floor(friction):
    sites = 0.05 * (np.indices((3, 3, 2)).reshape(3, -1).T - (1, 0.9, 0)) + (0, 0, 0.54)
    grains = tp.Grains(sites, 0.024, density=3e5, friction=friction, velocities=(0, 0, -3))
    ball = tp.RigidBody(tp.Sphere(0.25), position=(0, 0, 0.25), mass=1)
    gains = energies(simulate(tp.Ground(), ball, grains), 10)
    assert gains.max() < 0.01


def test_a_heavy_soft_body_gains_no_energy_from_a_thin_bar():
    bar = tp.RigidBody(tp.Box((0.1, 0.02, 0.02)), mass=0.03, orientation=turn("x", 30))
    placed = {"position": (0.02, 0.03, 0.09), "velocity": (0, 0, -2), "orientation": turn("y", 20)}
    block = tp.SoftBody(tp.tet_box((0.15, 0.12, 0.1), (3, 2, 2)), 5e6, density=1e5, **placed)
    gains = energies(simulate(bar, tp.FixedJoint(bar, None), block), 10)
    assert gains.max() < 0.01


def test_a_heavy_particle_does_not_press_a_jointed_bar_into_the_floor():
    bars = [tp.RigidBody(tp.Box((0.1, 0.04, 0.04)), position=(x, 0, 0.02), mass=0.05) for x in (0, 0.1)]
    weight = tp.Particles([(0.03, 0.005, 0.061)], velocities=(0, 0, -2), mass=30, radius=0.02)
    sim = simulate(tp.Ground(), *bars, tp.HingeJoint(*bars, (0.05, 0, 0.02), (0, 0, 1)), weight, dt=0.002)
    lowest = path_of(sim, bars[0], 30)[:, 2].min()
    assert 0.02 - lowest < 0.05 * 0.1


def test_a_heavy_body_does_not_press_a_small_one_into_the_floor():
    small = cube(0.02, mass=0.004, position=(0, 0, 0.01))
    heavy = cube(0.03, mass=8, position=(0, 0, 0.036), velocity=(0, 0, -0.3))
    lowest = path_of(simulate(tp.Ground(), small, heavy, dt=0.002), small, 15)[:, 2].min()
    assert 0.01 - lowest < 0.05 * 0.02


@pytest.mark.parametrize("kind", ["particle", "rope"])
def test_the_floor_stops_a_point_that_a_falling_body_holds_out(kind):
    points = np.linspace((0.1, 0, 0.02), (0.1, 0, 0.2), 3)
    moving = (0, 0, -2)
    item = {
        "particle": tp.Particles(points[:1], radius=0.005, mass=1e-3, velocities=moving),
        "rope": tp.Rope(points, radius=0.005, velocity=moving),
    }[kind]
    body = cube(0.1, mass=1, position=(0, 0, 0.2), velocity=moving)
    sim = simulate(tp.Ground(), item, body, tp.Attachment(item, [0], body), dt=0.002)
    lowest = history(sim, item, 15)[:, 0, 2].min()
    assert lowest == pytest.approx(0.005, abs=1e-4)
    assert sim[body].angular_velocity[1] < -1


def test_restitution_adds_nothing_to_a_soft_bodys_own_bounce():
    def speeds(restitution):
        block = tp.SoftBody(tp.tet_box((0.2, 0.2, 0.2), (2, 2, 2)), 1e8)
        shot = tp.Particles(
            [(0.01, 0.02, 0.125)], velocities=(0, 0, -2), radius=0.02, restitution=restitution
        )
        sim = simulate(block, shot, **WEIGHTLESS)
        sim.step(3)
        return sim[shot].velocities

    assert speeds(0)[0, 2] > -1
    assert speeds(0.9) == pytest.approx(speeds(0))
