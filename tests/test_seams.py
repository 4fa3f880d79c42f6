"""Sewing panels together."""

import numpy as np
import pytest
from helpers import HANGING, G, most_crossings, patch, simulate

import taichi_phys as tp


@pytest.mark.core
@pytest.mark.parametrize("method", ["gauss_seidel", "jacobi"])
def test_stitches_close_at_a_constant_speed_and_keep_momentum(method):
    fabric = tp.Fabric(stretch=0, bend=0)
    light, heavy = (
        patch(2, fabric=fabric),
        patch(2, position=(0, 0, 0.3), fabric=tp.Fabric(stretch=0, bend=0, density=0.4)),
    )
    seam = tp.Seam(light, range(4), heavy, range(4), seconds=0.05)
    sim = simulate(light, heavy, seam, gravity=(0, 0, 0), substeps=1, iterations=1, method=method)
    for gap in 0.2, 0.1, 0:
        sim.step()
        assert sim[light].positions[:, 2] == pytest.approx(0.2 - 2 * gap / 3, abs=1e-5)
        assert sim[heavy].positions[:, 2] == pytest.approx(0.2 + gap / 3, abs=1e-5)


def test_two_sewn_halves_hang_as_one_sheet(tmp_path):
    fabric, half = tp.Fabric(stretch=100, damping=0.03), tp.grid((0.5, 1), (6, 11))
    top = tp.Cloth(half, fabric=fabric, pins=range(11), orientation=HANGING, position=(0, 0, -0.25))
    bottom = tp.Cloth(half, fabric=fabric, orientation=HANGING, position=(0, 0, -0.85))
    sim = simulate(tp.Seam(top, range(55, 66), bottom, range(11)), top, bottom)
    sim.step(15)
    sim.save(tmp_path / "half closed")
    sim.step(100)
    end = sim[bottom].positions
    assert sim[top].positions[55:] == pytest.approx(end[:11], abs=1e-6)
    assert -1 - end[55:, 2].mean() == pytest.approx(0.2 * G / 200, rel=0.05)
    for go_back, frames in (lambda: sim.restore(tmp_path / "half closed"), 100), (sim.reset, 115):
        go_back()
        sim.step(frames)
        assert np.array_equal(sim[bottom].positions, end)


def test_two_panels_are_sewn_round_a_body_and_hang_on_it():
    panel, facing = tp.grid((0.42, 0.3), (15, 11)), (0.5**0.5, 0, 0, 0.5**0.5)
    front, back = (tp.Cloth(panel, orientation=facing, position=(0, y, 0)) for y in (-0.13, 0.13))
    sides_and_shoulders = np.r_[:10, 154:164, 10:165:11]
    seam = tp.Seam(front, sides_and_shoulders, back, sides_and_shoulders, seconds=0.15)
    sim = simulate(tp.RigidBody(tp.Capsule(0.1, 1), position=(0, 0, -0.6), static=True), front, back, seam)
    sim.step(60)
    assert sim[front].positions[sides_and_shoulders] == pytest.approx(
        sim[back].positions[sides_and_shoulders], abs=1e-3
    )
    assert sim[front].positions[:, 2].max() > 0
    assert sim[front].positions[:, 1].min() < -0.09 < 0.09 < sim[back].positions[:, 1].max()


def test_an_open_stitch_does_not_let_its_ends_pass_through_cloth():
    lower, upper = patch(5, pins=range(25)), patch(5, position=(0.11, 0.02, 0.05))
    sim = simulate(lower, upper, tp.Seam(lower, [12], upper, [12], seconds=100))
    assert most_crossings(sim, lower, upper, frames=30, every=3) == 0
    assert sim[upper].positions[12, 2] > 0


def test_a_cloth_is_sewn_to_itself_as_a_tube():
    flat = tp.grid((2.5, 0.2), (20, 4))
    x, y, _ = flat.vertices.T
    arch = tp.Cloth(tp.Mesh(np.column_stack([0.2 * np.sin(x), y, 0.2 * np.cos(x)]), flat.faces))
    sim = simulate(arch, tp.Seam(arch, range(4), arch, range(76, 80)), gravity=(0, 0, 0))
    assert most_crossings(sim, arch, frames=25, every=5) == 0
    sim.step(20)
    assert sim[arch].positions[:4] == pytest.approx(sim[arch].positions[76:], abs=1e-5)


@pytest.mark.parametrize(
    ("make", "told"),
    [
        (
            lambda a, b: tp.Seam(a, [0, 1], b, [0], name="hem"),
            "Seam 'hem': indices_a has 2 .* indices_b has 1",
        ),
        (lambda a, b: tp.Seam(a, [], b, []), "at least one"),
        (lambda a, b: tp.Seam(a, [0], b, [16]), "indices_b holds 16, but the mesh has vertices 0 to 15"),
        (lambda a, b: tp.Seam(a.mesh, [0], b, [0]), "cloth_a must be a Cloth"),
        (lambda a, b: tp.Seam(a, [0], b, [0], seconds=0), "seconds must be greater than 0"),
        (lambda a, b: simulate(a, tp.Seam(a, [0], b, [0])), "Seam: Cloth 'back' is not in the scene. Add it"),
    ],
)
def test_a_bad_seam_is_refused(make, told):
    with pytest.raises(tp.SceneError, match=told):
        make(patch(), patch(name="back"))
