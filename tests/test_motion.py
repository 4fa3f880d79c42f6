"""Free flight, conservation and pins."""

import numpy as np
import pytest
from helpers import HANGING, G, edge_strains, history, patch, simulate
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from scipy.special import j0, jn_zeros
from validation import validate

import taichi_phys as tp

METHODS = ["gauss_seidel", "jacobi"]


@pytest.mark.parametrize("start", [(0, 0, 0), (0, 0, 1000), (1000, -1000, 1000)])
def test_free_fall_is_right_far_from_the_origin(start):
    cloth = patch(8, position=start)
    sim = simulate(cloth, substeps=100)
    before = sim[cloth].positions
    sim.step(60)
    validate(
        "Free fall of cloth, up to 1 km from the origin, gt²/2, m",
        before - sim[cloth].positions,
        np.tile((0, 0, G / 2), (64, 1)),
        rel=1e-3,
        abs=1e-4,
    )
    assert sim[cloth].velocities[:, 2] == pytest.approx(-G, rel=1e-3)


@pytest.mark.core
def test_a_thrown_cloth_follows_symplectic_eulers_parabola_at_a_kilometre():
    cloth = patch(3, position=(1000, 0, 1000), velocity=(3, 0, 1), fabric=tp.Fabric(damping=0.1))
    sim = simulate(cloth, substeps=3, iterations=1)
    before, time, step = sim[cloth].positions, 0.1, 1 / 180
    sim.step(6)
    expected = 3 * time, 0, time - G * time * (time + step) / 2
    assert sim[cloth].positions - before == pytest.approx(np.tile(expected, (9, 1)), abs=1e-6)


def test_a_hanging_cloth_moves_alike_near_the_origin_and_far_from_it():
    ends = []
    for start in (0, 0, 0), (1000, 2000, 3000):
        cloth = patch(8, position=start, pins=range(8))
        ends.append(history(simulate(cloth), cloth, 8)[-1] - start)
    assert ends[0] == pytest.approx(ends[1], abs=2e-5)


@pytest.mark.parametrize("method", METHODS)
@given(seed=st.integers(0, 10_000), size=st.sampled_from([0.02, 1, 50]))
def test_internal_forces_keep_momentum(method, seed, size):
    rng = np.random.default_rng(seed)
    flat = tp.grid((size, size), (6, 6))
    mesh = tp.Mesh(flat.vertices + rng.normal(0, size / 30, (36, 3)), flat.faces)
    velocity = size * (rng.normal(0, 0.3, (36, 3)) + (1, 0, 0) + np.cross((0, 1, 1), mesh.vertices / size))
    fabric = tp.Fabric(stretch=(200 * size**2, 90 * size**2), bend=1e-4 * size**4, damping=0.01)
    sim = simulate(
        tp.Cloth(mesh, fabric=fabric, velocity=velocity), gravity=(0, 0, 0), method=method, substeps=40
    )
    before, energy = sim.momentum(), sim.energy().total
    sim.step(20)
    assert np.linalg.norm(sim.momentum().linear - before.linear) < 1e-4 * np.linalg.norm(before.linear)
    assert np.linalg.norm(sim.momentum().angular - before.angular) < 0.01 * np.linalg.norm(before.angular)
    assert sim.energy().total < energy


def test_energy_and_momentum_are_those_of_a_moving_mass():
    cloth = patch(5, size=1, position=(0, 2, 3), velocity=(4, 0, 0))
    sim = simulate(cloth)
    assert sim[cloth].masses.sum() == pytest.approx(0.2)
    assert (sim.energy().kinetic, sim.energy().potential) == pytest.approx((1.6, 0.2 * G * 3))
    assert sim.momentum().linear == pytest.approx((0.8, 0, 0))
    assert sim.momentum().angular == pytest.approx(np.cross((0, 2, 3), (0.8, 0, 0)))
    total = sim.energy().total
    sim.step(30)
    assert sim.energy().total == pytest.approx(total, rel=2e-3)


def test_a_hanging_strip_swings_at_the_hanging_chains_period_and_keeps_swinging():
    cloth = tp.Cloth(tp.grid((1, 0.1), (21, 3)), fabric=tp.Fabric(bend=0), pins=range(3), orientation=HANGING)
    sim = simulate(cloth)
    root, height = jn_zeros(0, 1)[0], sim[cloth].positions[:, 2] + 0.5
    sim[cloth].velocities = np.outer(0.1 * j0(root * np.sqrt(height.clip(0))), (1, 0, 0))
    tip = history(sim, cloth, 400)[..., 0].mean(axis=1)
    crossings = np.flatnonzero(np.diff(np.sign(tip)))
    validate(
        "Period of a hanging chain, 4π√(L/g)/2.405, s",
        2 * np.diff(crossings).mean() / 60,
        4 * np.pi / root / np.sqrt(G),
        rel=0.01,
    )
    assert np.abs(tip[-100:]).max() > 0.93 * np.abs(tip[:100]).max()


@pytest.mark.core
def test_pins_stay_or_follow_their_motion():
    mesh = tp.grid((0.3, 0.3), (3, 3))
    start = np.array([500.0, 0, 0])

    def circle(time):
        return start + mesh.vertices[[2, 0]] + 0.05 * np.array([np.sin(9 * time), 0, 1 - np.cos(9 * time)])

    still = tp.Cloth(mesh, pins=[8, 6], velocity=(0, 0, 1))
    moved = tp.Cloth(mesh, pins=[2, 0], pin_motion=circle, position=start)
    sim = simulate(still, moved, substeps=2, iterations=1)
    for _ in range(4):
        sim.step()
        assert sim[moved].positions[[2, 0]] == pytest.approx(circle(sim.time), abs=1e-6)
        assert sim[still].positions[[8, 6]] == pytest.approx(mesh.vertices[[8, 6]], abs=1e-9)
    assert sim[moved].velocities[[2, 0]] == pytest.approx(
        (circle(sim.time) - circle(sim.time - 1 / 60)) * 60, abs=1e-4
    )


def test_cloths_in_one_scene_keep_their_own_fabrics():
    cloths = [
        patch(
            6,
            size=1,
            fabric=tp.Fabric(stretch=stretch, damping=0.03),
            pins=range(6),
            orientation=HANGING,
            position=(stretch, 0, 0),
        )
        for stretch in (50, 200)
    ]
    sim = simulate(*cloths, substeps=30)
    sim.step(120)
    growth = [-0.5 - sim[cloth].positions[-6:, 2].mean() for cloth in cloths]
    assert growth == pytest.approx([0.2 * G / 2 / 50, 0.2 * G / 2 / 200], rel=0.02)


@pytest.mark.parametrize("method", METHODS)
def test_two_runs_give_the_same_bits(method):
    cloth, ends = patch(12, position=(0, 0, 0.3), pins=[0]), []
    for _ in range(2):
        sim = simulate(
            cloth, tp.Ground(), tp.RigidBody(tp.Sphere(0.2), static=True), method=method, substeps=20
        )
        ends.append(history(sim, cloth, 40))
    assert np.array_equal(*ends)


def test_a_sheet_large_enough_for_threads_repeats_its_bits_and_holds_together():
    cloth, ends = patch(150, size=1, pins=[0, 149]), []
    for _ in range(2):
        ends.append(history(simulate(cloth, substeps=60, iterations=1), cloth, 6)[-1])
    assert np.array_equal(*ends)
    assert np.abs(edge_strains(cloth.mesh, ends[0])).mean() < 0.003
    assert ends[0][:, 2].min() == pytest.approx(-G * 0.1**2 / 2, rel=0.02)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("stiffness", [0, 1e3, np.inf])
def test_a_crumpled_cloth_stays_finite_and_gains_no_great_speed(method, stiffness):
    cloth = patch(10, size=1, fabric=tp.Fabric(stretch=stiffness, bend=stiffness and 1e-4 * stiffness))
    sim = simulate(cloth, gravity=(0, 0, 0), substeps=5, iterations=1, method=method)
    positions = np.random.default_rng(0).uniform(-0.1, 0.1, (100, 3))
    positions[:30] = 0
    sim[cloth].positions = positions
    sim.step(200)
    assert np.ptp(sim[cloth].positions, axis=0).max() < 3


def test_a_cloths_orientation_turns_its_mesh():
    turn = Rotation.from_rotvec((0.3, -1, 2))
    cloth = patch(position=(1, 2, 3), orientation=2 * turn.as_quat())
    assert simulate(cloth)[cloth].positions == pytest.approx(
        turn.apply(cloth.mesh.vertices.copy()) + (1, 2, 3)
    )
