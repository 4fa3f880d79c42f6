"""A fabric's numbers mean what they say, on any mesh and under any converged solver."""

import numpy as np
import pytest
from helpers import HANGING, G, edge_strains, history, patch, simulate
from scipy.spatial import Delaunay
from validation import validate

import taichi_phys as tp

GROWTH = 0.2 * G / (2 * 100)
"""Of a 1 m sheet of 0.2 kg/m² and 100 N/m under its own weight: ρgL²/2k."""


def hung(mesh, **fabric):
    top = np.flatnonzero(mesh.vertices[:, 0] == -0.5)
    return tp.Cloth(
        mesh, fabric=tp.Fabric(**{"stretch": 100, "damping": 0.03} | fabric), pins=top, orientation=HANGING
    )


def growth(cloth, frames=20, **solver):
    """Over one period. By default it waits for a `hung` sheet's bounce to fall to 0.2%."""
    sim = simulate(cloth, **solver)
    sim.step(frames)
    return -0.5 - history(sim, cloth, 11)[:, cloth.mesh.vertices[:, 0] == 0.5, 2].mean()


def irregular_square(cells):
    regular = tp.grid((1, 1), (cells + 1, cells + 1)).vertices
    inside = np.abs(regular[:, :2]) < 0.499
    flat = regular[:, :2] + inside * np.random.default_rng(1).uniform(-0.3, 0.3, inside.shape) / cells
    return tp.Mesh(np.pad(flat, ((0, 0), (0, 1))), Delaunay(flat).simplices)


@pytest.mark.parametrize("cells", [10, 40, 80])
def test_a_hanging_sheet_grows_the_same_on_any_grid(cells):
    cloth = hung(tp.grid((1, 1), (cells + 1, cells + 1)))
    assert simulate(cloth)[cloth].masses.sum() == pytest.approx(0.2)
    validate("Growth of a hanging sheet, σgL²/2k, m", growth(cloth), GROWTH, rel=0.05)


@pytest.mark.parametrize("method", ["gauss_seidel", "jacobi"])
def test_a_hanging_sheet_grows_the_same_on_an_irregular_mesh(method):
    assert growth(hung(irregular_square(20)), method=method) == pytest.approx(GROWTH, rel=0.05)


@pytest.mark.parametrize("method", ["gauss_seidel", "jacobi"])
@pytest.mark.parametrize(("substeps", "iterations"), [(40, 1), (20, 2), (10, 10), (4, 100), (4, 300)])
def test_a_finite_stiffness_gives_the_same_sag_at_any_converged_count(method, substeps, iterations):
    cloth = hung(tp.grid((1, 1), (7, 7)))
    assert growth(cloth, substeps=substeps, iterations=iterations, method=method) == pytest.approx(
        GROWTH, rel=0.02
    )


@pytest.mark.core
@pytest.mark.parametrize("method", ["gauss_seidel", "jacobi"])
def test_a_coarse_sheet_rests_at_its_true_length(method):
    cloth = hung(tp.grid((1, 1), (3, 3)), bend=0)
    sim = simulate(cloth, substeps=4, iterations=1, method=method)
    sim.step(18)
    assert -0.5 - sim[cloth].positions[-3:, 2].mean() == pytest.approx(GROWTH, rel=0.04)


@pytest.mark.parametrize("tethers", [False, True])
def test_an_infinite_stiffness_stretches_less_as_iterations_rise(tethers):
    cloth = patch(
        11, size=1, fabric=tp.Fabric(stretch=np.inf), pins=range(11), orientation=HANGING, tethers=tethers
    )
    sags = [growth(cloth, frames=30, substeps=2, iterations=count) for count in (1, 4, 16, 64, 256)]
    assert np.all(np.diff(sags) < 0)
    assert sags[-1] < sags[0] / 2


def test_unset_counts_add_under_a_fifth_of_a_percent_of_stretch():
    cloth = patch(
        33, size=1, fabric=tp.Fabric(stretch=np.inf), pins=range(33), orientation=HANGING, tethers=False
    )
    for solver in {}, {"method": "jacobi"}, {"iterations": 4}, {"substeps": 10}, {"dt": 1 / 240}:
        assert 0 < growth(cloth, frames=40, **solver) < 0.002, solver


def test_the_warp_follows_u_and_else_x():
    mesh = tp.grid((1, 1), (6, 6))
    plain, turned = (
        tp.Mesh(mesh.vertices, mesh.faces),
        tp.Mesh(mesh.vertices, mesh.faces, uvs=3 * mesh.uvs[..., ::-1]),
    )
    sags = [growth(hung(shape, stretch=(100, 50)), frames=60) for shape in (mesh, plain, turned)]
    assert sags == pytest.approx([GROWTH, GROWTH, 2 * GROWTH], rel=0.02)


def test_shear_stiffness_is_in_newtons_per_metre():
    # A long band, held along one side and pulled along it, is in pure shear.
    mesh = tp.grid((4, 0.2), (81, 5))
    fabric = tp.Fabric(stretch=1000, shear=20, damping=0.02)
    cloth = tp.Cloth(mesh, fabric=fabric, pins=range(0, 405, 5))
    sim = simulate(cloth, gravity=(G, 0, 0))
    sim.step(60)
    validate(
        "Shear of a band under its weight, σgw²/2G, m",
        (sim[cloth].positions - mesh.vertices)[204, 0],
        0.2 * G * 0.2**2 / (2 * 20),
        rel=0.03,
    )


@pytest.mark.parametrize("cells", [10, 30])
@pytest.mark.parametrize("bend", [0.02, 0.06])
def test_a_strip_droops_as_a_cantilever_of_its_bending_stiffness(cells, bend):
    length, across = 0.2, cells // 5 + 1
    mesh = tp.grid((length * (1 + 1 / cells), length / 5), (cells + 2, across))
    cloth = tp.Cloth(mesh, fabric=tp.Fabric(bend=bend, damping=0.02), pins=range(2 * across))
    sim = simulate(cloth)
    sim.step(round(0.5 / bend))  # its swing dies away at a rate in proportion to its stiffness
    validate(
        "Droop of a strip, σgL⁴/8B, m",
        -history(sim, cloth, 8)[:, -across:, 2].mean(),
        0.2 * G * length**4 / (8 * bend),
        rel=0.1,
    )


def test_cotton_overhangs_as_in_peirces_test():
    fabric = tp.fabrics.cotton
    length = 2 * (fabric.bend / (fabric.density * G)) ** (1 / 3)
    cloth = tp.Cloth(tp.grid((length * 17 / 16, length / 4), (18, 5)), fabric=fabric, pins=range(10))
    sim = simulate(cloth)
    sim.step(60)
    tip = history(sim, cloth, 60)[:, -3].mean(axis=0) - cloth.mesh.vertices[7]
    validate(
        "Peirce's overhang at twice the bending length, degrees",
        np.degrees(np.arctan2(-tip[2], tip[0])),
        42,
        abs=2.5,
    )


def test_a_curved_mesh_rests_in_its_own_shape_whatever_its_winding():
    flat = tp.grid((3, 0.5), (12, 4))
    x, y, _ = flat.vertices.T
    faces = np.where(np.arange(len(flat.faces))[:, None] % 3, flat.faces, flat.faces[:, ::-1])
    cloth = tp.Cloth(tp.Mesh(np.column_stack([np.cos(x), y, np.sin(x)]), faces), fabric=tp.Fabric(bend=0.1))
    sim = simulate(cloth, gravity=(0, 0, 0))
    sim.step(30)
    assert sim[cloth].positions == pytest.approx(cloth.mesh.vertices, abs=1e-4)


def test_elastic_energy_matches_the_continuum():
    mesh = tp.grid((1, 1), (41, 41))
    cloth = tp.Cloth(mesh, fabric=tp.Fabric(stretch=(300, 100), shear=40, bend=1e-3))
    sim = simulate(cloth, gravity=(0, 0, 0))
    x, y, z = mesh.vertices.T
    shapes = {
        300 * 0.01**2 / 2: (1.01 * x, y, z),
        100 * 0.02**2 / 2: (x, 0.98 * y, z),
        40 * 0.01**2 / 2: (x + 0.01 * y, y, z),
    }
    for energy, shape in shapes.items():
        sim[cloth].positions = np.column_stack(shape)
        validate("Energy of warp, weft and shear, kAε²/2, J", sim.energy().potential, energy, rel=0.03)


def test_a_cantilever_stores_half_the_work_that_its_weight_did():
    cloth = tp.Cloth(tp.grid((0.22, 0.04), (12, 3)), fabric=tp.Fabric(bend=0.02, damping=0.02), pins=range(6))
    sim = simulate(cloth)
    sim.step(120)
    work = -G * sim[cloth].masses @ sim[cloth].positions[:, 2]
    assert sim.energy().potential + work == pytest.approx(work / 2, rel=0.03)


@pytest.mark.parametrize("damping", [0, 0.002, 0.006])
@pytest.mark.parametrize("solver", [{"substeps": 100}, {"substeps": 50, "iterations": 4}])
def test_vibration_dies_away_at_rayleighs_rate(damping, solver):
    cloth = hung(tp.grid((1, 1), (11, 11)), damping=damping)
    sim = simulate(cloth, gravity=(0, 0, 0), **solver)
    sim[cloth].velocities = np.outer(np.sin(np.pi / 2 * (cloth.mesh.vertices[:, 0] + 0.5)), (0, 0, 0.01))
    frequency, before = np.pi / 2 * np.sqrt(100 / 0.2), sim.energy().total
    sim.step(30)
    # An implicit step of h damps as a Rayleigh coefficient of h does.
    expected = (damping + 1 / 60 / solver["substeps"]) * frequency**2
    validate(
        "Rayleigh's decay of a sheet's vibration, βω², 1/s",
        np.log(before / sim.energy().total) / 0.5,
        expected,
        rel=0.05,
        abs=0.1,
    )


def test_setting_a_strained_shape_is_not_felt_as_a_sudden_move():
    cloth = patch(6, fabric=tp.Fabric(stretch=10, damping=0.05))
    sim = simulate(cloth, gravity=(0, 0, 0), dt=1e-3)
    sim[cloth].positions = 1.05 * cloth.mesh.vertices
    before = sim.energy().total
    sim.step(3)
    assert sim.energy().total < before


def test_tethers_hold_stiff_cloth_that_has_few_substeps():
    worst = {}
    for tethers in False, True:
        cloth = patch(24, size=1, fabric=tp.Fabric(stretch=1e5, shear=1e5), pins=[0, 23], tethers=tethers)
        frames = history(simulate(cloth, substeps=8, iterations=1), cloth, 60)
        worst[tethers] = np.linalg.norm(frames[:, -24] - frames[:, 0], axis=1).max() - 1
    assert worst[True] < 0.01 < 0.04 < worst[False]


def test_tethers_leave_room_for_shear_on_the_bias():
    sags = []
    for tethers in False, True:
        fabric = tp.Fabric(stretch=1e4, shear=10, damping=0.05)
        cloth = patch(12, size=1, fabric=fabric, pins=[0], tethers=tethers)
        sim = simulate(cloth, gravity=(G / 2**0.5, G / 2**0.5, 0), substeps=30)
        sim.step(90)
        sags.append(np.linalg.norm(sim[cloth].positions[-1] - cloth.mesh.vertices[-1]))
    assert sags[0] > 0.03
    assert sags[1] == pytest.approx(sags[0], rel=0.05)


def test_pins_that_part_stretch_stiff_cloth_evenly():
    mesh = tp.grid((1, 0.3), (21, 7))
    pins = np.r_[0:7, 140:147]
    cloth = tp.Cloth(
        mesh,
        fabric=tp.fabrics.denim,
        pins=pins,
        pin_motion=lambda t: mesh.vertices[pins] * (1 + 0.1 * min(t, 1), 1, 1),
    )
    sim = simulate(cloth)
    sim.step(90)
    assert np.diff(sim[cloth].positions[:, 0].reshape(21, 7)[::5].mean(axis=1)) == pytest.approx(
        0.275, rel=0.02
    )


@pytest.mark.parametrize("name", ["silk", "cotton", "denim", "leather", "rubber"])
def test_each_preset_hangs_without_gaining_energy(name):
    cloth = patch(20, size=0.6, fabric=tp.fabrics.named(name), pins=range(20))
    sim = simulate(cloth)
    sim.step(120)
    assert sim.energy().total < 0
    assert np.abs(edge_strains(cloth.mesh, sim[cloth].positions)).mean() < 0.01


def test_a_fabric_too_stiff_for_any_affordable_count_says_so():
    with pytest.warns(tp.SceneWarning, match="Cloth 'plate' needs .* substeps"):
        assert simulate(patch(20, name="plate", fabric=tp.Fabric(bend=1e4))).solver.substeps == 2000
