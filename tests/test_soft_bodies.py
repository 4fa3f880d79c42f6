"""Soft bodies against elasticity's closed forms, by sweeps and by the implicit step."""

import itertools

import numpy as np
import pytest
from helpers import G, box_mesh, history, simulate, tilted_gravity, turn, volume
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.transform import Rotation
from validation import validate

import taichi_phys as tp
from benchmarks.crossings import count_crossings
from benchmarks.workloads import Beam
from scenes import jelly
from taichi_phys.geometry.tets import boundary, volumes
from taichi_phys.particles import soft_inverse
from taichi_phys.particles.soft_solid import SoftSolid

JELLY, STIFF = 5e4, 1e8
WEIGHTLESS = {"gravity": (0, 0, 0)}
on_both_paths = pytest.mark.parametrize("modulus", [JELLY, STIFF])


def block(modulus, size=(0.2, 0.2, 0.2), cells=2, **options):
    return tp.SoftBody(tp.tet_box(size, cells), modulus, **{"self_collision": False} | options)


def face(mesh, axis, side):
    """The vertices at the low (−1) or the high (1) end of an axis."""
    along = side * mesh.vertices[:, axis]
    return np.flatnonzero(along > along.max() - 1e-9)


def centre(sim, body):
    return np.average(sim[body].positions, axis=0, weights=sim[body].masses)


def misshape(sim, body):
    """The furthest that a vertex is from the rest shape, wherever that is put."""
    now, rest = (points - points.mean(axis=0) for points in (sim[body].positions, body.mesh.vertices))
    return np.abs(Rotation.align_vectors(now, rest)[0].apply(rest) - now).max()


def skin_crossings(sim, *bodies):
    return count_crossings((sim[body].positions, boundary(body.mesh.tets)) for body in bodies)


def is_implicit(sim):
    return sim._world.deformables.materials[-1].implicit is not None


def hanging_bar(modulus=1e6, **options):
    mesh = tp.tet_box((0.2, 0.2, 1), (1, 1, 5))
    return tp.SoftBody(mesh, modulus, poisson_ratio=0, pins=face(mesh, 2, 1), self_collision=False, **options)


def growth(sim, bar):
    return (bar.mesh.vertices - sim[bar].positions)[face(bar.mesh, 2, -1), 2].mean()


# The material


@pytest.mark.core
@on_both_paths
@pytest.mark.parametrize("method", ["gauss_seidel", "jacobi"])
def test_a_stretched_body_pulls_itself_in_and_keeps_its_momentum(modulus, method):
    body = block(modulus / 10, cells=1, velocity=(1, 0, 0))
    sim = simulate(body, tp.Wind((1, 0, 0)), dt=1 / 600, substeps=1, method=method, **WEIGHTLESS)
    sim[body].positions = body.mesh.vertices * (1, 1, 1.1)
    stored = sim.energy().potential
    sim.step()
    assert is_implicit(sim) == (modulus == STIFF)
    assert np.all(sim[body].velocities[:, 2] * body.mesh.vertices[:, 2] < 0)
    assert sim.energy().potential < stored
    assert sim.momentum().linear == pytest.approx((8, 0, 0), abs=1e-3)


@pytest.mark.parametrize("substeps", [None, 1])
@pytest.mark.parametrize("dt", [1 / 60, 1 / 600])
@pytest.mark.parametrize("iterations", [1, 10, 100])
def test_a_hanging_bar_grows_alike_under_any_solver(iterations, dt, substeps):
    bar = hanging_bar(damping=0.04)
    sim = simulate(bar, dt=dt, substeps=substeps, iterations=iterations)
    sim.step(round(0.2 / dt))
    validate("Growth of a hanging bar, ρgL²/2E, m", growth(sim, bar), 4.905e-3, rel=0.02)


def test_jacobi_sweeps_give_the_same_bar():
    bar = hanging_bar(damping=0.04)
    sim = simulate(bar, substeps=60, method="jacobi")
    sim.step(15)
    assert not is_implicit(sim)
    assert growth(sim, bar) == pytest.approx(4.905e-3, rel=0.02)


@pytest.mark.parametrize("modulus", [2e5, 1e9])
@pytest.mark.parametrize("ratio", [0, 0.3, 0.49])
def test_a_pulled_bar_narrows_by_poissons_ratio_and_stores_hookes_energy(modulus, ratio):
    mesh, strain = tp.tet_box((0.2, 0.2, 1), (2, 2, 10)), 0.01
    pins, stretch = np.r_[face(mesh, 2, 1), face(mesh, 2, -1)], 1 + strain * np.array([-ratio, -ratio, 1])
    bar = tp.SoftBody(mesh, modulus, poisson_ratio=ratio, pins=pins, damping=0.02, self_collision=False)
    sim, pulled = simulate(bar, **WEIGHTLESS), mesh.vertices * (1, 1, 1 + strain)
    pulled[pins] = mesh.vertices[pins] * stretch
    sim[bar].positions = pulled
    sim.step(30)
    assert is_implicit(sim) == (modulus > 1e6)
    waist = np.abs(mesh.vertices[:, 2]) < 0.15
    narrowing = 1 - np.abs(sim[bar].positions[waist, :2]).sum() / np.abs(mesh.vertices[waist, :2]).sum()
    validate("Poisson's ratio of a pulled bar", narrowing / strain, ratio, abs=0.01)
    validate(
        "Energy of a pulled bar, EVε²/2, J", sim.energy().potential, modulus * strain**2 / 2 * 0.04, rel=0.02
    )


@pytest.mark.parametrize(("modulus", "substeps"), [(2e5, None), (5e7, None), (5e7, 1)])
def test_a_cantilever_sags_as_finite_elements_on_its_mesh_do(modulus, substeps):
    beam = Beam(cells=(10, 2, 2))
    mesh, lighter = tp.TetMesh(beam.vertices, beam.tets), modulus / beam.youngs_modulus
    body = tp.SoftBody(mesh, modulus, pins=beam.pins, damping=0.09 / lighter**0.5, self_collision=False)
    sim = simulate(body, gravity=(0, 0, -G * lighter), substeps=substeps)
    sim.step(round(25 / lighter**0.5))
    validate(
        "Sag of a beam, by linear finite elements on its mesh, m",
        beam.sag(sim[body].positions),
        beam.exact_sag(),
        rel=0.03,
    )


def test_a_body_too_large_to_factor_sags_the_same(monkeypatch):
    monkeypatch.setattr(soft_inverse, "MOST_BLOCKS", 0)
    beam = Beam(cells=(20, 4, 4))
    body = tp.SoftBody(tp.TetMesh(beam.vertices, beam.tets), 5e7, pins=beam.pins, self_collision=False)
    sim = simulate(body, dt=0.1, substeps=1)
    sim.step(8)
    assert beam.sag(sim[body].positions) == pytest.approx(beam.exact_sag(), rel=0.01)


@settings(max_examples=8)
@given(st.tuples(*[st.integers(1, 3)] * 3), st.floats(0, 0.49), st.integers(0, 99))
def test_the_products_invert_the_matrix(cells, ratio, seed):
    solid = SoftSolid(block(STIFF, cells=cells, poisson_ratio=ratio))
    matrix = sparse.csr_array(
        solid.tets.matrix(len(solid)) * 1e-6 + sparse.diags_array(solid.masses.repeat(3))
    )
    terms, end = soft_inverse.inverse_of(matrix, solid.masses, solid.rest, np.arange(len(solid)), len(solid))
    stages, rows, columns, blocks = map(np.concatenate, zip(*terms, strict=True))
    answer, vectors = np.random.default_rng(seed).normal(size=(len(solid), 3)), np.zeros((end, 3))
    vectors[: len(solid)] = (matrix @ answer.ravel()).reshape(-1, 3)
    for now in stages == np.unique(stages)[:, None]:
        products = np.einsum("tij,tj->ti", blocks[now], vectors[columns[now]])
        vectors[rows[now]] = 0
        np.add.at(vectors, rows[now], products)
    assert vectors[: len(solid)] == pytest.approx(answer, abs=0.02)


@pytest.mark.parametrize("substeps", [40, 10])
def test_a_bar_rings_at_its_frequency_and_dies_away_by_its_damping(substeps):
    bar, speed = hanging_bar(damping=0.004), np.pi / 2 * np.sqrt(1e6 / 1000)
    sim = simulate(bar, dt=1 / 60, substeps=substeps, **WEIGHTLESS)
    sim[bar].positions = bar.mesh.vertices - np.outer(
        np.sin(np.pi / 2 * (0.5 - bar.mesh.vertices[:, 2])), (0, 0, 1e-3)
    )
    tip = np.array([(sim.step(), growth(sim, bar))[1] for _ in range(24)])
    root = np.roots([1, *-np.linalg.lstsq(np.column_stack([tip[1:-1], tip[:-2]]), tip[2:])[0]])[0]
    assert is_implicit(sim) == (substeps == 10)
    validate("Pitch of a bar, π√(E/ρ)/2L, rad/s", abs(np.log(root)) * 60, speed, rel=0.02)
    validate(
        "Rayleigh's decay of a bar's vibration, βω²/2, 1/s",
        -np.log(abs(root)) * 60,
        (0.004 + 1 / 60 / substeps) * speed**2 / 2,
        rel=0.1,
    )


@on_both_paths
def test_six_tets_of_either_winding_weigh_a_tonne_and_are_at_rest(modulus):
    corners = np.indices((2, 2, 2)).reshape(3, -1).T
    tets = [np.cumsum([0, *steps]) for steps in itertools.permutations((1, 2, 4))]
    assert (volumes(corners.astype(float), np.array(tets)) < 0).sum() == 3
    body = tp.SoftBody(tp.TetMesh(corners, tets), modulus, orientation=turn("xy", (20, 50)))
    sim = simulate(body, **WEIGHTLESS)
    start = sim[body].positions
    sim.step(30)
    assert len(body.mesh.tets) == 6
    assert sim[body].masses.sum() == pytest.approx(1000)
    assert sim[body].positions == pytest.approx(start, abs=2e-6)


@pytest.mark.parametrize(("modulus", "substeps"), [(JELLY, None), (STIFF, None), (STIFF, 1), (2e11, None)])
def test_a_tumbling_body_keeps_its_momentum_and_spin(modulus, substeps):
    mesh = tp.tet_box((0.4, 0.3, 0.2), (3, 2, 2))
    velocity = np.cross((1, 5, 0.5), mesh.vertices) + np.array([1, 0, 0])
    sim = simulate(
        tp.SoftBody(mesh, modulus, velocity=velocity, self_collision=False), substeps=substeps, **WEIGHTLESS
    )
    momentum, energy = sim.momentum(), sim.energy().total
    sim.step(180)
    assert sim.momentum().linear == pytest.approx(momentum.linear, abs=1e-4 * 24)
    assert sim.momentum().angular == pytest.approx(momentum.angular, abs=1e-3 * momentum.angular[1])
    assert sim.energy().total == pytest.approx(energy, rel=0.01)


@pytest.mark.parametrize("modulus", [2e4, 1e7])
@pytest.mark.parametrize("ratio", [0.3, 0.49])
@pytest.mark.parametrize("scale", [(1, 1, 0), (1, 1, -1), (0, 0, 0)], ids=["flat", "inside out", "a point"])
def test_a_crushed_body_regains_its_shape_and_then_collides_with_itself_again(modulus, ratio, scale):
    body = block(modulus, cells=3, poisson_ratio=ratio, damping=0.02, self_collision=True)
    sim = simulate(body, **WEIGHTLESS)
    sim[body].positions = body.mesh.vertices * scale
    sim.step(50 if modulus < 1e6 else 15)
    assert misshape(sim, body) < 1e-3
    assert volumes(sim[body].positions, body.mesh.tets).min() > 0
    assert not sim._world.barrier.tangles.flags[0].any()


@on_both_paths
def test_a_body_pressed_flat_by_a_plate_regains_its_shape(modulus):
    def press(time):
        return (0, 0, 0.05 + np.interp(time, (0, 0.2, 0.25, 0.3), (0.21, 0.002, 0.002, 2))), (0, 0, 0, 1)

    body = block(modulus, cells=3, position=(0, 0, 0.1), damping=0.02, self_collision=True)
    sim = simulate(body, tp.Ground(), tp.RigidBody(tp.Box((3, 3, 0.1)), motion=press), **WEIGHTLESS)
    sim.step(14)
    assert np.ptp(sim[body].positions[:, 2]) < 0.003
    sim.step(40)
    assert misshape(sim, body) < 1e-3


@on_both_paths
def test_a_vertex_in_no_tet_is_massless_and_still(modulus):
    box = tp.tet_box((0.2, 0.2, 0.2), 1)
    with pytest.warns(tp.SceneWarning, match="in no tet"):
        body = tp.SoftBody(tp.TetMesh(np.r_[[(5, 5, 5)], box.vertices], box.tets + 1), modulus)
    sim = simulate(body)
    sim.step(30)
    assert sim[body].masses[0] == 0
    assert sim[body].positions[0] == pytest.approx(5)
    assert centre(sim, body)[2] == pytest.approx(-G / 8, rel=0.01)


@pytest.mark.parametrize("modulus", [2e3, STIFF])
def test_wind_drags_it_as_a_sphere_of_its_area(modulus):
    body = block(modulus, density=50)
    sim = simulate(body, tp.Wind((5, 0, 0)), **WEIGHTLESS)
    sim.step(60)
    drag = 0.47 * 1.2 / 2 * (0.24 / 4) / 0.4
    assert sim.momentum().linear[0] / 0.4 == pytest.approx(5 - 5 / (1 + 5 * drag), rel=0.02)


# Contacts


@pytest.mark.parametrize("modulus", [1e6, STIFF])
@pytest.mark.parametrize(("dt", "heavier"), [(1 / 60, 1), (1 / 240, 100)])
@pytest.mark.parametrize(("slope", "seconds", "slide"), [(20, 10, 0), (35, 1, 0.804)])
def test_a_cube_sticks_or_slides_by_coulombs_law(modulus, dt, heavier, slope, seconds, slide):
    cube = block(modulus * heavier, position=(0, 0, 0.1), density=1000 * heavier)
    sim = simulate(cube, tp.Ground(), gravity=tilted_gravity(slope), dt=dt)
    sim.step(round(seconds / dt))
    validate(
        "Slide of a soft cube, g(sin θ − μ cos θ)t²/2, m", centre(sim, cube)[0], slide, rel=0.02, abs=1e-3
    )


@pytest.mark.parametrize("modulus", [STIFF, 2e11])
def test_a_stiff_body_lands_bounces_lower_and_rests(modulus):
    body = block(modulus, cells=3, position=(0, 0, 0.6))
    sim = simulate(body, tp.Ground())
    heights = history(sim, body, 120)[:, :, 2].mean(axis=1)
    assert heights[20:].max() < 0.45
    assert heights[-1] == pytest.approx(0.1, abs=3e-4)
    assert np.abs(sim[body].velocities).max() < 1e-3


@pytest.mark.parametrize("modulus", [3e5, STIFF])
def test_cubes_put_face_to_face_stand_in_a_stack(modulus):
    cubes = [block(modulus, position=(0, 0, 0.1 + 0.2 * level), self_collision=True) for level in range(3)]
    sim = simulate(*cubes, tp.Ground())
    sim.step(60)
    assert skin_crossings(sim, *cubes) == 0
    assert centre(sim, cubes[-1]) == pytest.approx((0, 0, 0.5), abs=0.01)


@pytest.mark.parametrize("self_collision", [True, False])
def test_a_bar_folded_on_itself_lies_on_itself(self_collision):
    mesh = tp.tet_box((1, 0.1, 0.04), (20, 2, 1))
    bar = tp.SoftBody(mesh, 2e4, damping=0.02, self_collision=self_collision)
    x, y, z = mesh.vertices.T
    angle = (x / 0.06).clip(0, np.pi)
    along, radius = np.where(x < 0, x, 0.06 * angle - x), 0.06 - z
    sim = simulate(bar, tp.Ground())
    sim[bar].positions = np.column_stack([along + radius * np.sin(angle), y, 0.08 - radius * np.cos(angle)])
    sim.step(40)
    assert (skin_crossings(sim, bar) == 0) == self_collision
    assert sim[bar].positions[face(mesh, 0, 1), 2].mean() == pytest.approx(
        0.06 if self_collision else 0.02, abs=0.005
    )


@pytest.mark.parametrize("modulus", [1e6, 1e9])
def test_a_bar_tied_to_a_static_body_hangs_as_from_pins_until_released(modulus):
    mesh, hook = (
        tp.tet_box((0.2, 0.2, 1), (2, 2, 5)),
        tp.RigidBody(tp.Sphere(0.01), position=(0, 0, 2), static=True),
    )
    bar = tp.SoftBody(mesh, modulus, poisson_ratio=0, damping=0.04, self_collision=False)
    tie = tp.Attachment(bar, face(mesh, 2, 1), hook)
    sim = simulate(bar, hook, tie)
    sim.step(20)
    assert growth(sim, bar) == pytest.approx(4905 / modulus, rel=0.02)
    sim[tie].release()
    sim.step(30)
    assert growth(sim, bar) == pytest.approx(G / 8, rel=0.01)


# Filled meshes


@pytest.fixture(scope="module")
def egg():
    sphere = tp.ball(0.1, 400)
    x, y, z = sphere.vertices.T
    faces = np.where(
        np.linalg.det(sphere.vertices[sphere.faces])[:, None] > 0, sphere.faces, sphere.faces[:, ::-1]
    )
    return tp.Mesh(np.column_stack([x * (1 - 2 * z), y * (1 - 2 * z), 1.3 * z]), faces)


def test_a_filled_mesh_is_read_and_set_by_its_own_vertices(egg):
    body = tp.SoftBody(egg, JELLY, cells=5, position=(1, 2, 3))
    sim, warp = simulate(body, **WEIGHTLESS), np.random.default_rng(0).normal(np.eye(3), 0.1)
    handle = sim[body]
    assert handle.positions == pytest.approx(egg.vertices + np.array([1, 2, 3]), abs=1e-6)
    assert handle.masses.min() > 0
    assert handle.masses.sum() == pytest.approx(1000 * volume(egg), rel=0.03)
    handle.positions, handle.velocities = egg.vertices @ warp, egg.vertices @ warp.T + 1
    assert handle.positions == pytest.approx(egg.vertices @ warp, abs=1e-6)
    assert handle.velocities == pytest.approx(egg.vertices @ warp.T + 1, abs=1e-6)
    assert handle.masses @ handle.velocities == pytest.approx(sim.momentum().linear, rel=1e-5)
    bent = egg.vertices + np.outer(egg.vertices[:, 2] ** 2, (2, 0, 0))
    handle.positions = bent
    assert handle.positions == pytest.approx(bent, abs=2e-3)


def test_a_filled_mesh_lands_and_its_surface_rests_on_the_ground(egg):
    body = tp.SoftBody(egg, JELLY, cells=5, position=(0, 0, 0.2), orientation=turn("x", 90), damping=0.02)
    sim = simulate(body, tp.Ground())
    sim.step(40)
    assert sim[body].positions[:, 2].min() == pytest.approx(0, abs=0.005)
    assert volume(tp.Mesh(sim[body].positions, egg.faces)) == pytest.approx(volume(egg), rel=0.02)


def test_a_filled_meshs_pins_follow_their_motion():
    mesh = box_mesh((0.2, 0.2, 0.2))
    pins = face(mesh, 2, 1)

    def carried(time):
        return Rotation.from_rotvec((time, 0, 2 * time)).apply(mesh.vertices[pins]) + time

    body = tp.SoftBody(mesh, 1e6, cells=2, pins=pins, pin_motion=carried, self_collision=False)
    sim = simulate(body)
    sim.step(30)
    assert sim[body].positions[pins] == pytest.approx(carried(0.5), abs=1e-5)
    assert misshape(sim, body) < 3e-3


def test_the_jellies_tumble_and_stay_in_their_dish():
    sim = tp.Simulation(scene := jelly.build())
    energy = sim.energy().total
    sim.step(45)
    bodies = [item for item in scene.objects if isinstance(item, tp.SoftBody)]
    positions = np.concatenate([sim[body].positions for body in bodies])
    assert sim.energy().total < 0.8 * energy
    assert positions[:, 2].min() > 0
    assert np.hypot(*positions.T[:2]).max() < 0.8


# State and input


def test_a_checkpoint_replays_both_paths_bit_for_bit(tmp_path):
    bodies = [
        block(modulus, position=(0.05 * level, 0, 0.15 + 0.3 * level), orientation=turn("x", 20))
        for level, modulus in enumerate([STIFF, JELLY, 1e10])
    ]
    first, second = (simulate(*bodies, tp.Ground(), tp.Wind((3, 0, 0), turbulence=0.2)) for _ in range(2))
    first.step(15)
    first.save(tmp_path / "state.npz")
    first.step(15)
    second.restore(tmp_path / "state.npz")
    second.step(15)
    ends = [first[body].positions for body in bodies]
    first.reset()
    first.step(30)
    for sim in first, second:
        assert np.array_equal([sim[body].positions for body in bodies], ends)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"youngs_modulus": 0}, "youngs_modulus"),
        ({"poisson_ratio": 0.5}, "poisson_ratio must be from 0 to 0.49"),
        ({"density": -1}, "density"),
        ({"damping": np.nan}, "damping"),
        ({"pins": [8]}, "pins holds 8"),
        ({"cells": 3}, "cells is for filling a Mesh"),
        ({"mesh": tp.Sphere(1)}, "mesh must be a TetMesh"),
        ({"mesh": tp.grid((1, 1), (3, 3))}, "mesh .*open"),
    ],
)
def test_bad_input_is_refused_by_name(options, message):
    with pytest.raises(tp.SceneError, match=f"SoftBody 'pudding': .*{message}"):
        tp.SoftBody(**{"mesh": tp.tet_box((1, 1, 1), 1), "youngs_modulus": 1e5, "name": "pudding"} | options)


@pytest.mark.parametrize("modulus", [1e5, 3e7])
@pytest.mark.parametrize(
    "name", ["bar-2523.msh", "cylinder.mesh", "octahedron.node", "yellow_bell_pepper_no_stem_low.vtk"]
)
def test_every_corpus_file_lands_keeps_its_volume_and_rests(corpus, name, modulus):
    mesh = tp.load_tet_mesh(corpus / "tets" / name)
    mesh = tp.TetMesh(mesh.vertices * 0.3 / np.ptp(mesh.vertices, axis=0).max(), mesh.tets)
    tilt = Rotation.from_euler("xy", (0.3, 0.1))
    lift = 0.02 - tilt.apply(mesh.vertices.copy())[:, 2].min()
    body = tp.SoftBody(mesh, modulus, position=(0, 0, lift), orientation=tilt.as_quat(), self_collision=False)
    sim = simulate(body, tp.Ground(), tp.Drag(linear=4))
    for _ in range(7):
        if max((sim.step(5), np.abs(sim[body].velocities).max())[1] for _ in range(4)) < 0.02:
            break
    now = volumes(sim[body].positions, mesh.tets)
    assert now.sum() == pytest.approx(volumes(mesh.vertices, mesh.tets).sum(), rel=0.02)
    assert sim[body].positions[:, 2].min() == pytest.approx(0, abs=1e-4)
    assert np.abs(sim[body].velocities).max() < 0.02
