"""Cloth against itself and against other cloth."""

import numpy as np
import pytest
from helpers import HANGING, G, crossings, edge_strains, history, most_crossings, patch, simulate
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import taichi_phys as tp
from benchmarks.crossings import count_crossings
from scenes import drape, garment, heap, twist
from taichi_phys.particles import barrier

METHODS = ["gauss_seidel", "jacobi"]


def cloths_of(scene):
    return [item for item in scene.objects if isinstance(item, tp.Cloth)]


def test_the_independent_count_sees_a_crossing():
    flat, spike = tp.grid((1, 1), (2, 2)), np.array([(0.2, 0.1, -1), (0.2, 0.1, 1), (0.3, 0.1, 1)])
    assert count_crossings([(flat.vertices, flat.faces), (spike, np.array([(0, 1, 2)]))]) == 2
    assert count_crossings([(flat.vertices, flat.faces), (spike + (0, 0, 1.01), np.array([(0, 1, 2)]))]) == 0


@pytest.mark.parametrize(
    "scene",
    [drape.build(24, "silk"), twist.build(18, seconds=1.5), heap.build(10)],
    ids=["drape", "twist", "heap"],
)
def test_the_shipped_scenes_never_cross(scene):
    assert most_crossings(tp.Simulation(scene), *cloths_of(scene), frames=100, every=5) == 0


def falling_strip(**options):
    tilt = Rotation.from_euler("y", 85, degrees=True).as_quat()
    return tp.Cloth(tp.grid((1, 0.2), (40, 6)), position=(0, 0, 0.55), orientation=tilt, **options)


def test_it_is_on_by_default_and_can_be_turned_off():
    for options, crosses in ({}, False), ({"self_collision": False}, True):
        strip = falling_strip(**options)
        assert (most_crossings(simulate(tp.Ground(), strip), strip, frames=50, every=5) > 0) == crosses


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=12)
@given(
    seed=st.integers(0, 10_000),
    substeps=st.sampled_from([1, 4, 16]),
    thickness=st.sampled_from([0, 3e-4, 0.01]),
    scale=st.sampled_from([0.02, 1, 30]),
    origin=st.sampled_from([0, 1000]),
)
def test_no_tumult_makes_a_crossing(method, seed, substeps, thickness, scale, origin):
    rng, cloths = np.random.default_rng(seed), []
    for height in -0.1, 0, 0.1:
        flat = tp.grid((0.5, 0.5), (6, 6))
        mesh = tp.Mesh(scale * (flat.vertices + rng.uniform(-0.03, 0.03, (36, 3))), flat.faces)
        velocity = scale * (rng.normal(0, 3, (36, 3)) - (0, 0, 60 * height) - 8 * mesh.vertices / scale)
        fabric = tp.Fabric(stretch=10 ** rng.uniform(0, 4) * scale**2, bend=0, thickness=thickness * scale)
        cloths.append(tp.Cloth(mesh, fabric=fabric, velocity=velocity, position=(origin, 0, scale * height)))
    sim = simulate(*cloths, gravity=(0, 0, 0), substeps=substeps, iterations=1, method=method)
    before, mass = sim.momentum().linear, 0.15 * scale**2
    assert most_crossings(sim, *cloths, frames=12) == 0
    assert sim.momentum().linear == pytest.approx(before, abs=2e-3 * mass * scale)


@pytest.mark.core
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("push_rounds", [barrier.PUSH_ROUNDS, 0], ids=["pushed", "as one body"])
def test_sheets_that_are_shot_at_each_other_stop(method, push_rounds, monkeypatch):
    monkeypatch.setattr(barrier, "PUSH_ROUNDS", push_rounds)
    turned = Rotation.from_euler("z", 0.4).as_quat()
    lower = patch(3, position=(0, 0, -0.6), velocity=(0, 0, 50), self_collision=False)
    upper = patch(3, position=(0, 0, 0.6), velocity=(0, 0, -50), self_collision=False, orientation=turned)
    sim = simulate(lower, upper, gravity=(0, 0, 0), substeps=1, iterations=1, method=method)
    assert most_crossings(sim, lower, upper, frames=2) == 0
    assert sim[upper].positions[4, 2] > sim[lower].positions[4, 2]
    assert sim.momentum().linear == pytest.approx(0, abs=1e-4)


def test_cloth_that_is_wrung_far_too_hard_holds_its_pins_back_and_does_not_cross():
    mesh = tp.grid((0.5, 0.2), (14, 6))
    pins = np.r_[:6, 78:84]

    def wring(time):
        return Rotation.from_rotvec(np.sign(mesh.vertices[pins, :1]) * (15 * time, 0, 0)).apply(
            mesh.vertices[pins]
        )

    cloth = tp.Cloth(mesh, fabric=tp.fabrics.denim, pins=pins, pin_motion=wring)
    assert most_crossings(simulate(cloth, substeps=10, iterations=1), cloth, frames=50, every=2) == 0


@pytest.mark.parametrize("substeps", [1, None])
def test_cloth_that_touches_nothing_moves_as_if_it_could_not_collide(substeps):
    def flight(**options):
        mesh = tp.grid((1, 1), (20, 20))
        velocity = np.cross((3, 0, 5), mesh.vertices) + (30, 0, 0)
        cloth, other = (
            tp.Cloth(mesh, velocity=velocity, **options),
            patch(position=(0, 3, 0), velocity=(-30, 0, 0)),
        )
        sim = simulate(cloth, other, gravity=(0, 0, 0), substeps=substeps, iterations=8)
        return history(sim, cloth, 20), sim[cloth].masses @ sim[cloth].velocities / 0.2

    (colliding, velocity), (ghostly, _) = flight(), flight(self_collision=False)
    assert velocity == pytest.approx((30, 0, 0), abs=1e-3)
    assert np.array_equal(colliding, ghostly)


def test_a_fine_mesh_of_thick_fabric_does_not_push_itself_apart():
    cloth = patch(20, size=0.04, fabric=tp.Fabric(thickness=0.01, stretch=10, bend=0))
    sim = simulate(cloth, gravity=(0, 0, 0))
    sim.step(10)
    assert sim[cloth].positions == pytest.approx(cloth.mesh.vertices, abs=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_a_stack_comes_to_rest_a_thickness_apart(method):
    fabrics = [tp.Fabric(thickness=thickness) for thickness in (0.004, 0.002, 0.006)]
    turns = Rotation.from_euler("z", [[0], [0.5], [1.1]]).as_quat()
    sheets = [
        patch(
            9 - index,
            size=0.6 - 0.2 * index,
            fabric=fabric,
            orientation=turn,
            position=(0, 0, 0.02 + 0.03 * index),
        )
        for index, (fabric, turn) in enumerate(zip(fabrics, turns, strict=True))
    ]
    sim = simulate(tp.Ground(), *sheets, method=method)
    sim.step(90)
    for sheet, height in zip(sheets, (0.002, 0.005, 0.009), strict=True):
        assert sim[sheet].positions[:, 2] == pytest.approx(height, abs=1.5e-4)
        assert np.abs(sim[sheet].velocities).max() < 1e-3


@pytest.mark.parametrize("method", METHODS)
def test_cloth_on_cloth_sticks_or_slides_by_coulombs_law(method):
    for degrees, seconds, expected, cells in (20, 10, 0, 4), (35, 1, 0.804, 24):
        mesh = tp.grid((cells / 10, 0.4), (cells + 1, 5))
        slope = tp.Cloth(mesh, pins=range(len(mesh.vertices)), friction=1)
        rider = patch(4, 0.18, position=(0, 0, 0.002), friction=0.25)
        tilt = np.radians(degrees)
        sim = simulate(slope, rider, gravity=(G * np.sin(tilt), 0, -G * np.cos(tilt)), method=method)
        sim.step(60 * seconds)
        assert (sim[rider].positions - rider.mesh.vertices)[:, 0] == pytest.approx(
            expected, rel=0.02, abs=1e-3
        )


def test_a_crossed_start_gets_one_warning_and_stays_calm_while_the_rest_collides():
    level = patch(10, size=0.5, position=(0, 0, 0.3), pins=range(10), name="level")
    upright = patch(
        9, size=0.3, position=(-0.1, 0.01, 0.313), orientation=HANGING, pins=range(9), name="upright"
    )
    with pytest.warns(
        tp.SceneWarning, match="cross at the start, between Cloth 'level' and Cloth 'upright'"
    ) as told:
        sim = simulate(level, upright, gravity=(0, 0, 0))
    assert len(told) == 1
    start = crossings(sim, level, upright)
    sim.step(30)
    assert sim.energy().kinetic < 1e-10
    sim.reset()
    sim[level].velocities = np.tile((0, 0, -1), (100, 1))
    assert most_crossings(sim, level, upright, frames=60, every=5) < 3 * start
    assert np.abs(edge_strains(level.mesh, sim[level].positions)).max() < 0.02
    assert sim.energy().kinetic < 0.05 / 2


def test_sheets_in_the_same_place_count_as_crossed():
    with pytest.warns(tp.SceneWarning, match="cross at the start"):
        sim = simulate(*(twins := [patch(6, pins=[0, 5]), patch(6, pins=[0, 5])]))
    sim.step(30)
    assert np.abs(sim[twins[0]].velocities).max() < 4


def test_a_run_with_growing_buffers_repeats_its_bits_from_a_checkpoint(tmp_path):
    scene = heap.build(8)
    sim, other = tp.Simulation(scene), tp.Simulation(scene)
    sim.step(35)
    sim.save(tmp_path / "heap")
    other.restore(tmp_path / "heap")
    for each in sim, other:
        each.step(25)
    for cloth in cloths_of(scene):
        assert np.array_equal(sim[cloth].positions, other[cloth].positions)


def test_a_real_garment_that_starts_crossed_hangs_calmly(corpus):
    with pytest.warns(tp.SceneWarning, match="cross at the start") as told:
        sim = tp.Simulation(
            scene := garment.build(str(corpus / "cloth" / "female_elegantsuit01.obj"), sway=0)
        )
    assert sum("cross" in str(warning.message) for warning in told) == 1
    sim.step(60)
    assert np.abs(sim[cloths_of(scene)[0]].velocities).max() < 1
