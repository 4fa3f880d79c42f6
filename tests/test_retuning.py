"""Changing the solver, gravity and wind of a running simulation."""

import numpy as np
import pytest
from helpers import G, cube, fastest, patch, simulate

import taichi_phys as tp
from taichi_phys.simulation.retuning import retune


def tune(sim, **changes):
    retune(sim, **{"substeps": None, "iterations": None, "gravity": (0, 0, -G), "wind": None} | changes)


@pytest.mark.core
def test_a_flight_goes_on_from_where_it_was_under_the_new_gravity():
    bead = tp.Particles([(0, 0, 0)], velocities=[(1, 0, 0)], integrator="verlet")
    sim = simulate(bead, substeps=1)
    sim.step(2)
    tune(sim, substeps=2, gravity=(0, 4, 0))
    sim.step(2)
    time = 2 / 60
    assert (sim.time, sim.solver.substeps) == (2 * time, 2)
    assert sim[bead].positions[0] == pytest.approx((2 * time, 2 * time**2, -1.5 * G * time**2), abs=1e-6)


def test_the_same_values_change_nothing_in_a_scene_of_every_kind():
    rope = tp.Rope(np.linspace((0, 0.5, 0.3), (0.3, 0.5, 0.3), 5), pins=[0])
    jelly = tp.SoftBody(tp.tet_box((0.1, 0.1, 0.1), (1, 1, 1)), 1e7, position=(1, 0, 0.05))
    items = patch(position=(0, 0, 0.01)), rope, jelly, tp.Grains([(0, 0, 0.05), (0, 0, 0.09)], radius=0.02)
    tuned, left = (simulate(*items, tp.Ground(), cube(position=(2, 0, 0.25)), substeps=8) for _ in range(2))
    tuned.step(5), left.step(10)
    tune(tuned, substeps=8)
    tuned.step(5)
    for item in items:
        assert np.array_equal(tuned[item].positions, left[item].positions)


@pytest.mark.parametrize("substeps", [5, 80])
def test_a_hanging_chain_and_a_stack_stay_at_rest(substeps):
    links = [cube(0.1, position=(2, 0, 1 - 0.2 * row)) for row in range(2)]
    joints = [
        tp.BallJoint(a, b, anchor=a.position + np.array([0, 0, 0.1]))
        for a, b in zip(links, [None, links[0]], strict=True)
    ]
    stack = [cube(position=(0, 0, 0.25 + 0.5 * row)) for row in range(2)]
    sim = simulate(tp.Ground(), *links, *joints, *stack, substeps=20, sleeping=False)
    sim.step(10)
    tune(sim, substeps=substeps)
    sim.step()
    assert fastest(sim, links + stack) < 0.01
    assert sim[joints[0]].force[2] == pytest.approx(2 * G, rel=0.01)


def test_a_loaded_rope_is_not_jolted():
    points = np.linspace((0, 0, 1), (0, 0, 0.5), 6)
    sim = simulate(
        rope := tp.Rope(points, pins=[0], end_mass=2, youngs_modulus=1e8, damping=0.1), substeps=10
    )
    sim.step(40)
    tune(sim, substeps=40)
    sim.step()
    assert np.abs(sim[rope].velocities).max() < 0.03


def test_a_column_of_grains_that_gets_stiffer_eases_out_of_its_squeeze_without_a_hop():
    grains = tp.Grains([(0, 0, 0.01 + 0.02 * row) for row in range(8)], radius=0.01)
    sim = simulate(grains, tp.Ground(), substeps=10)
    sim.step(40)
    squeezed = sim[grains].positions[-1, 2]
    tune(sim, substeps=40)
    tops = [(sim.step(), sim[grains].positions[-1, 2])[1] for _ in range(15)]
    assert squeezed < 0.146 and 0.149 < tops[-1] <= max(tops) < 0.1505


def test_a_soft_body_goes_from_one_solver_to_the_other_and_back():
    jelly = tp.SoftBody(tp.tet_box((0.2, 0.2, 0.2), (1, 1, 1)), 1e6, velocity=(1, 0, 0), self_collision=False)
    sim = simulate(jelly, gravity=(0, 0, 0), substeps=2)
    start = sim[jelly].positions
    for substeps in 60, 2, 3:
        tune(sim, substeps=substeps, gravity=(0, 0, 0))
        sim.step()
    assert sim[jelly].positions == pytest.approx(start + np.array([0.05, 0, 0]), abs=1e-5)


def test_sleeping_bodies_wake_to_the_new_gravity():
    sim = simulate(tp.Ground(), box := cube(position=(0, 0, 0.25)))
    sim.step(60)
    assert sim[box].asleep
    tune(sim, gravity=(0, 0, 2))
    sim.step(6)
    assert sim[box].velocity[2] == pytest.approx(0.2, abs=0.01)


def test_wind_blows_in_a_scene_that_had_none_and_leaves_no_air_behind():
    cloth = patch(self_collision=False)
    sim, blown = simulate(cloth), simulate(cloth, tp.Wind((0, 0, 5)))
    tune(sim, wind=(0, 0, 5))
    sim.step(5), blown.step(5)
    assert np.array_equal(sim[cloth].positions, blown[cloth].positions)
    tune(sim, wind=(0, 0, 0))
    before = sim.momentum().linear[2]
    sim.step(6)
    assert sim.momentum().linear[2] - before == pytest.approx(-0.1 * G * sim[cloth].masses.sum(), rel=1e-4)


@pytest.mark.parametrize(
    "bad", [{"substeps": 0}, {"iterations": 1.5}, {"gravity": (0, np.nan, 0)}, {"wind": 3}]
)
def test_a_refused_value_leaves_the_simulation_as_it_was(bad):
    sim = simulate(box := cube(), substeps=3)
    handle = sim[box]
    with pytest.raises(tp.SceneError, match=next(iter(bad))):
        tune(sim, **bad)
    sim.step()
    assert (sim.solver.substeps, handle.velocity[2]) == (3, pytest.approx(-G / 60))
