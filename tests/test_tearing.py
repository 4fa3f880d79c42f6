"""Cloth that tears."""

import imageio.v3 as imageio
import numpy as np
import pytest
from helpers import crossings, history, is_red, most_crossings, patch, simulate
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import taichi_phys as tp
from taichi_phys.geometry import topology
from taichi_phys.geometry.cracks import cracked


def pulled(tear_strain, rate=0.3, points=(15, 7), weave=0.0, **options):
    """A strip 1 m long, whose ends part at `rate` m/s. The warp lies at the angle `weave` to it."""
    flat = tp.grid((1, 0.4), points)
    uvs = Rotation.from_euler("z", weave).apply(flat.vertices.copy())[:, :2]
    mesh, pins = (
        tp.Mesh(flat.vertices, flat.faces, uvs=uvs),
        np.flatnonzero(np.abs(flat.vertices[:, 0]) == 0.5),
    )
    fabric = tp.Fabric(stretch=200, shear=100, damping=0.01, tear_strain=tear_strain)
    return tp.Cloth(
        mesh,
        fabric=fabric,
        pins=pins,
        pin_motion=lambda t: mesh.vertices[pins] * (1 + rate * t, 1, 1),
        **options,
    )


def pieces(handle):
    return len(np.unique(topology.components(len(handle.positions), topology.half_edges(handle.faces))))


@pytest.mark.parametrize(("limit", "weave"), [(0.05, 0), (0.2, 0), (0.2, np.pi / 2), (0.05, np.pi / 4)])
def test_a_strip_tears_at_its_stated_strain_and_keeps_its_mass(limit, weave):
    strip = pulled(limit, rate=limit, weave=weave)
    sim = simulate(strip, gravity=(0, 0, 0))
    while len(sim[strip].positions) == 105 and sim.time < 2:
        sim.step()
    assert sim.time == pytest.approx(1, rel=0.05)
    sim.step(60)
    assert pieces(sim[strip]) >= 2
    assert sim[strip].masses.sum() == pytest.approx(0.08, rel=1e-12)
    assert sim[strip].masses.min() > 0
    assert sim.energy().potential < 0.01 * 200 * limit**2 / 2 * 0.4
    assert crossings(sim, strip) == 0


def test_vertices_are_appended_and_the_old_ones_keep_their_meaning():
    whole = pulled(0.1)
    with pytest.warns(tp.SceneWarning, match="in no face"):
        mesh = tp.Mesh(np.r_[whole.mesh.vertices, [(9, 9, 9)]], whole.mesh.faces)
        strip = tp.Cloth(mesh, fabric=whole.fabric, pins=whole.pins, pin_motion=whole.pin_motion)
    bystander = patch(position=(0, 5, 0), velocity=(1, 0, 0))
    sim = simulate(strip, bystander, gravity=(0, 0, 0))
    sim.step(40)
    faces, positions = sim[strip].faces, sim[strip].positions
    assert len(positions) == len(sim[strip].velocities) == faces.max() + 1 > 106
    assert np.all((faces == mesh.faces) | (faces > 105))
    assert positions[105] == pytest.approx((9, 9, 9))
    assert positions[strip.pins] == pytest.approx(strip.pin_motion(sim.time), abs=1e-6)
    assert sim[bystander].positions.mean(axis=0) == pytest.approx((40 / 60, 5, 0), abs=1e-5)
    sim[strip].velocities = np.zeros_like(positions)


@pytest.mark.core
def test_a_sheet_that_bursts_keeps_its_momentum():
    mesh = tp.grid((0.3, 0.3), (3, 3))
    sheet = tp.Cloth(
        mesh, fabric=tp.Fabric(stretch=1, tear_strain=0.1), velocity=(0, 1, 0) + mesh.vertices * (30, 0, 0)
    )
    sim = simulate(sheet, gravity=(0, 0, 0), substeps=1, iterations=1)
    sim.step(3)
    assert pieces(sim[sheet]) == 2
    assert sim.momentum().linear == pytest.approx((0, 0.018, 0), abs=1e-7)


def test_cloth_under_its_limit_does_not_tear_nor_does_a_skewed_weave():
    cloth = patch(16, size=1, pins=[0], fabric=tp.Fabric(stretch=5000, shear=5, tear_strain=0.1))
    frames = history(simulate(cloth), cloth, 60)
    assert frames.shape == (60, 256, 3)
    assert np.linalg.norm(frames[:, -1] - frames[:, 0], axis=1).max() > 1.15 * 2**0.5


def test_a_torn_run_is_saved_restored_and_reset_to_the_bit(tmp_path):
    strip = pulled(0.1)
    sim, fresh = simulate(strip), simulate(strip)
    sim.save(tmp_path / "whole")
    while len(sim[strip].positions) == 105:
        sim.step()
    sim.save(tmp_path / "torn")
    frames = round(sim.time * 60)
    sim.step(15)
    end = sim[strip].positions
    fresh.restore(tmp_path / "torn")
    fresh.step(15)
    assert np.array_equal(fresh[strip].positions, end)
    for go_back in sim.reset, lambda: sim.restore(tmp_path / "whole"):
        go_back()
        assert np.array_equal(sim[strip].faces, strip.mesh.faces)
        sim.step(frames + 15)
        assert np.array_equal(sim[strip].positions, end)

    with np.load(tmp_path / "torn") as archive:
        np.savez(
            tmp_path / "bad.npz", **dict(archive) | {"cloth0.triangles": archive["cloth0.triangles"][::-1]}
        )
    with pytest.raises(tp.SceneError, match="its triangles are not the scene's"):
        sim.restore(tmp_path / "bad.npz")
    assert np.array_equal(sim[strip].positions, end)


def test_a_balloon_that_bursts_goes_limp():
    balloon = tp.Cloth(
        tp.ball(0.2, 100),
        fabric=tp.Fabric(stretch=100, shear=50, tear_strain=0.1),
        pressure=120,
        position=(0, 0, 0.25),
    )
    sim = simulate(tp.Ground(), balloon)
    sim.step(70)
    assert len(sim[balloon].positions) > 100
    assert sim[balloon].positions[:, 2].mean() < 0.08
    assert crossings(sim, balloon) == 0


def test_the_lips_of_a_tear_never_cross():
    mesh = tp.grid((0.6, 0.6), (16, 16))
    rim = np.flatnonzero(np.abs(mesh.vertices).max(axis=1) > 0.299)
    drum = tp.Cloth(mesh, fabric=tp.Fabric(stretch=300, tear_strain=0.1), pins=rim)
    sim = simulate(drum, tp.RigidBody(tp.Sphere(0.1), motion=lambda t: ((0, 0, 0.15 - t), (0, 0, 0, 1))))
    assert most_crossings(sim, drum, frames=40) == 0
    assert len(sim[drum].positions) > 256


def test_the_tear_shows_in_the_picture(tmp_path):
    camera = tp.Camera((0, -0.01, 3), (0, 0, 0))
    for limit in None, 0.1:
        sim = simulate(pulled(limit, color="red"), gravity=(0, 0, 0), camera=camera)
        tp.record(sim, tmp_path / "f.png", 1.5, fps=14 / 3, size=(160, 90), renderer="raster")
        columns = np.flatnonzero(is_red(imageio.imread(tmp_path / "f_0006.png")).any(axis=0))
        assert (np.diff(columns).max() > 4) == bool(limit)


@given(seed=st.integers(0, 10_000))
def test_cracks_only_split_vertices_and_leave_no_piece_hanging_by_a_point(seed):
    rng, mesh = np.random.default_rng(seed), tp.grid((1, 1), (7, 7))
    loads, pulls = rng.uniform(0.3, 2.2, 72), rng.normal(size=(72, 3)) * (1, 1, 0)
    faces = cracked(mesh.faces, mesh.vertices, loads, pulls, np.zeros(49, bool))
    assert np.array_equal(np.unique(faces), np.arange(faces.max() + 1))
    assert (
        len(np.unique(np.column_stack([faces.ravel(), mesh.faces.ravel()]), axis=0)) == faces.max() + 1 > 49
    )
    assert len(np.unique(topology.fans(faces, topology.neighbours(faces)[0]))) == faces.max() + 1
