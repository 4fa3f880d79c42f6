"""Polygons, and what cloth makes of meshes that are not clean."""

import numpy as np
import pytest
from helpers import area, simulate
from hypothesis import given
from hypothesis import strategies as st
from mesh_writers import CUBE, QUADS, TRIANGLES, Gltf, binary_stl, load, obj
from scipy.spatial.transform import Rotation

import taichi_phys as tp


def shoelace(outline):
    x, y = np.transpose(outline)
    return abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2


def polygon(outline, start=0):
    return tp.Mesh(np.column_stack([outline, np.zeros(len(outline))]), [np.roll(range(len(outline)), start)])


def untangled(points):
    """The points in an order that makes a simple polygon: a shortest tour never crosses itself."""
    tour = list(points @ (1, 1j))
    for _ in range(len(tour) ** 2):
        before = tour.copy()
        for i, j in zip(*np.triu_indices(len(tour), 1), strict=True):
            a, b, c, d = tour[i - 1], tour[i], tour[j - 1], tour[j]
            if abs(a - c) + abs(b - d) < abs(a - b) + abs(c - d) - 1e-12:
                tour[i:j] = tour[i:j][::-1]
        if tour == before:
            break
    return np.column_stack([np.real(tour), np.imag(tour)])


def warned_cloth(mesh, **options):
    with pytest.warns(tp.SceneWarning) as caught:
        cloth = tp.Cloth(mesh, name="rag", **options)
    (warning,) = caught
    assert str(warning.message).startswith("Cloth 'rag'")
    assert "\n" not in str(warning.message)
    return cloth, str(warning.message)


def test_a_grid_numbers_its_vertices_along_y_first_and_faces_up():
    mesh = tp.grid((2, 3), (3, 4))
    assert mesh.vertices == pytest.approx(np.array([(i - 1, j - 1.5, 0) for i in range(3) for j in range(4)]))
    a, b, c = mesh.vertices[mesh.faces.T]
    assert np.cross(b - a, c - a) == pytest.approx(np.tile((0, 0, 1), (12, 1)))
    assert mesh.uvs == pytest.approx(mesh.vertices[mesh.faces, :2] / (2, 3) + 0.5)


def test_a_ball_is_closed_and_faces_out_and_has_a_spheres_volume():
    mesh = tp.ball(2, 1000)
    assert np.linalg.norm(mesh.vertices, axis=1) == pytest.approx(2)
    assert len(mesh.faces) == 2 * 1000 - 4  # Euler
    assert np.linalg.det(mesh.vertices[mesh.faces]).sum() / 6 == pytest.approx(4 / 3 * np.pi * 8, rel=0.01)


def test_a_mesh_keeps_a_copy_that_cannot_be_changed():
    vertices, faces = CUBE.copy(), TRIANGLES.copy()
    mesh = tp.Mesh(vertices, faces, uvs=vertices[:, :2])
    vertices[:], faces[:] = 0, 0
    assert np.array_equal(mesh.vertices[mesh.faces], CUBE[TRIANGLES])
    assert not any(array.flags.writeable for array in (mesh.vertices, mesh.faces, mesh.uvs))


@pytest.mark.parametrize("uvs", [CUBE[:, :2], CUBE[QUADS, :2]], ids=["per-vertex", "per-corner"])
def test_uvs_follow_their_corners_into_the_triangles(uvs):
    mesh = tp.Mesh(CUBE, QUADS, uvs=uvs)
    assert np.array_equal(mesh.uvs, CUBE[mesh.faces, :2])


@given(seed=st.integers(0, 10_000), count=st.integers(3, 30), size=st.sampled_from([1e-4, 1, 1e4]))
def test_cutting_a_simple_polygon_into_triangles_keeps_its_area(seed, count, size):
    rng = np.random.default_rng(seed)
    outline = size * untangled(rng.random((count, 2)))
    placed = Rotation.from_rotvec(rng.normal(size=3)).apply(np.column_stack([outline, np.full(count, size)]))
    mesh = tp.Mesh(placed, [range(count)])
    assert len(mesh.faces) == count - 2
    assert area(mesh) == pytest.approx(shoelace(outline), rel=1e-9, abs=0)


@given(heights=st.lists(st.integers(1, 4), min_size=1, max_size=8), start=st.integers(0, 40))
def test_corners_in_a_line_stay_in_the_mesh_and_make_no_flat_triangle(heights, start):
    roofs = [(x + side, height) for x, height in enumerate(heights) for side in (0, 1)]
    outline = list(dict.fromkeys([(x, 0) for x in range(len(heights) + 1)] + roofs[::-1]))
    mesh = polygon(outline, start)
    a, b, c = mesh.vertices[mesh.faces.T]
    assert np.cross(b - a, c - a)[:, 2].min() >= 1
    assert area(mesh) == sum(heights)


@pytest.mark.parametrize(
    ("outline", "expected"),
    [
        ([(0, 0), (4, 0), (4, 4), (0, 4), (0, 0), (1, 1), (1, 3), (3, 3), (3, 1), (1, 1)], 12),
        (np.repeat([(0, 0), (2, 0), (2, 1), (1, 1), (1, 2), (0, 2)], 2, axis=0), 3),
        ([(0, 0), (1, 0), (2, 0), (3, 0)], 0),
    ],
    ids=["hole", "repeated-corners", "line"],
)
def test_an_awkward_polygon_keeps_its_area_from_whichever_corner_it_starts(outline, expected):
    assert {area(polygon(outline, start)) for start in range(len(outline))} == {expected}


def test_a_cube_stored_with_24_or_36_vertices_is_one_piece_of_8_particles():
    split = Gltf(CUBE[QUADS.ravel()], np.arange(24).reshape(6, 4)[:, [0, 1, 2, 0, 2, 3]])
    split.primitive["attributes"]["TEXCOORD_0"] = split.accessor([(0, 0), (1, 0), (1, 1), (0, 1)] * 6)
    for mesh in load("a.glb", split.binary()), load("a.stl", binary_stl(CUBE, TRIANGLES)):
        cloth = tp.Cloth(mesh, pins=[0])
        sim = simulate(cloth)
        sim.step(60)
        assert sim[cloth].masses.shape == (8,)
        assert sim[cloth].masses.sum() == pytest.approx(0.2 * 6)
        assert np.linalg.norm(sim[cloth].positions - mesh.vertices[0], axis=1).max() < 2.3  # √5 round a cube


def test_an_obj_that_is_split_at_its_seams_is_left_so_with_a_warning():
    mesh = load("a.obj", obj(CUBE[QUADS.ravel()], np.arange(24).reshape(6, 4)))
    assert len(mesh.vertices) == 24
    assert "12 edges split in two" in warned_cloth(mesh)[1]


def test_a_sheet_stored_once_for_each_side_weighs_as_one_sheet():
    sheet = tp.grid((1, 1), (3, 3))
    both = Gltf(sheet.vertices, np.vstack([sheet.faces, sheet.faces[:, ::-1]]))
    cloth, message = warned_cloth(load("a.glb", both.binary()))
    assert message.endswith("has 8 faces stored again (counted once).")
    assert simulate(cloth)[cloth].masses.sum() == pytest.approx(0.2)


@pytest.mark.parametrize("sliver", [0, 1e-9, 1e-6, 1e-3])
def test_degenerate_faces_get_one_warning_and_the_cloth_keeps_its_mass_and_hangs(sliver):
    square = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)]
    vertices = [*square, (0.5, 0.5, 0.5), (0.5, -sliver, 0)]
    faces = [(0, 1, 2), (0, 2, 3), (0, 2, 4), (0, 0, 1), (1, 0, 5)]
    cloth, message = warned_cloth(load("a.obj", obj(vertices, faces)), pins=[2, 3])
    assert "with no area" in message
    assert "1 edge with over two faces" in message
    sim = simulate(cloth)
    assert sim[cloth].masses.sum() == pytest.approx(0.2 * (1 + 2**0.5 / 4 + sliver / 2), rel=1e-5)
    sim.step(1000)
    assert np.abs(sim[cloth].positions).max() < 2.1
    assert np.isfinite(sim[cloth].velocities).all()


def test_a_seam_of_faces_with_no_area_holds():
    vertices = [(x, y, 0) for x in (0, 0.1, 0.1, 0.2) for y in (0, 0.1)]
    cloth, message = warned_cloth(tp.Mesh(vertices, np.add((0, 2, 3, 1), [[0], [2], [4]])), pins=[0, 1])
    assert "2 vertices joined" in message
    sim = simulate(cloth)
    sim.step(30)
    assert np.array_equal(sim[cloth].positions[2:4], sim[cloth].positions[4:6])
    assert sim[cloth].masses.sum() == pytest.approx(0.2 * 0.02)


def test_a_stray_vertex_shifts_no_pin_and_stays_where_it_is():
    vertices = np.array([(0, 0, 0), (1, 0, 0), (7, 7, 7), (1, 1, 0), (0, 1, 0)])
    cloth, message = warned_cloth(load("a.obj", obj(vertices, [(0, 1, 3, 4)])), pins=[3])
    assert "1 vertex in no face" in message
    sim = simulate(cloth)
    sim.step(15)
    moved = np.linalg.norm(sim[cloth].positions - vertices, axis=1)
    assert moved[[2, 3]].tolist() == [0, 0]
    assert moved[[0, 1, 4]].min() > 0.1
    assert sim[cloth].masses[2] == 0
