"""Filling closed surfaces with tets, and binding points to tets."""

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

import taichi_phys as tp
from taichi_phys.checks import Invalid
from taichi_phys.geometry import topology
from taichi_phys.geometry.binding import bound, gaps
from taichi_phys.geometry.lattice import filled
from taichi_phys.geometry.tets import EDGES, boundary, heights, volumes

BOX, BALL = trimesh.creation.box((1, 1, 1)), trimesh.creation.icosphere(3)


def mesh_of(*parts):
    whole = trimesh.util.concatenate(parts)
    return tp.Mesh(whole.vertices, whole.faces)


def moved(part, scale=1, offset=0):
    return trimesh.Trimesh(part.vertices * scale + offset, part.faces, process=False)


def volume(solid):
    return volumes(solid.vertices, solid.tets).sum()


def evenness(solid):
    sizes = heights(solid.vertices[solid.tets.T])
    return sizes.min() / np.median(sizes)


def piece_count(solid):
    return topology.components(len(solid.vertices), solid.tets[:, EDGES].reshape(-1, 2)).max() + 1


def test_the_height_of_a_tet_is_that_over_its_largest_face():
    assert heights(np.r_[np.zeros((1, 3)), np.eye(3)]) == pytest.approx(3**-0.5)


@pytest.mark.parametrize("size", [(1, 0.6, 0.3), (1, 1, 0.02)], ids=["brick", "plate"])
def test_a_tilted_box_keeps_its_faces_and_corners(size):
    turn = Rotation.from_rotvec((0.3, 0.5, 0.7))
    corners = turn.apply(BOX.vertices * size)
    solid = filled(tp.Mesh(corners, BOX.faces))
    middles = turn.inv().apply(solid.vertices[boundary(solid.tets)].mean(axis=1))
    assert np.abs(2 * middles / size).max(axis=1) == pytest.approx(1)
    assert gaps(corners, solid).max() < 1e-9
    assert volume(solid) == pytest.approx(np.prod(size))
    assert 1000 < len(solid.tets) < 3000
    assert evenness(solid) > 0.5


def test_a_ball_is_round_and_does_not_reach_below_its_lowest_point():
    solid = filled(mesh_of(BALL))
    skin = trimesh.Trimesh(solid.vertices, boundary(solid.tets))
    assert skin.is_volume
    assert np.linalg.norm(np.r_[skin.vertices, skin.triangles_center], axis=1) == pytest.approx(1, abs=0.025)
    assert volume(solid) == pytest.approx(BALL.volume, rel=0.005)
    assert solid.vertices[:, 2].min() >= -1
    assert evenness(solid) > 0.5


def test_thin_spikes_are_covered():
    spiky = moved(BALL, 1 + 1.5 * np.exp(100 * (np.abs(BALL.vertices).max(axis=1, keepdims=True) - 1)))
    solid = filled(mesh_of(spiky))
    assert gaps(spiky.vertices, solid).max() < 0.03 * 5
    assert piece_count(solid) == 1


def test_a_fill_is_repeatable():
    first, second = filled(mesh_of(BALL), 4), filled(mesh_of(BALL), 4)
    assert np.array_equal(first.vertices, second.vertices)
    assert np.array_equal(first.tets, second.tets)


@pytest.mark.parametrize(
    "mesh",
    [
        tp.Mesh(BOX.vertices, BOX.faces[:, ::-1]),
        tp.Mesh(BOX.vertices, np.r_[BOX.faces[:5], BOX.faces[5:, ::-1]]),
        tp.Mesh(BOX.triangles.reshape(-1, 3), np.arange(36).reshape(-1, 3)),
        tp.Mesh(BOX.vertices, np.r_[BOX.faces, BOX.faces[:, ::-1], [(0, 0, 1)]]),
        tp.Mesh(np.r_[BOX.vertices + 1e4, [(9, 9, 9)]], BOX.faces),
    ],
    ids=["inside-out", "mixed", "split", "two-sided", "far-with-a-stray"],
)
def test_the_way_a_surface_is_stored_does_not_matter(mesh):
    assert volume(filled(mesh, 2)) == pytest.approx(1)


@pytest.mark.parametrize(
    ("other", "expected", "pieces"),
    [
        (moved(BOX, 1, (1.01, 0, 0)), 2, 2),
        (moved(BOX, 0.05, (1, 0, 0)), 1 + 0.05**3, 2),
        (moved(BOX, 0.5), 7 / 8, 1),
        (moved(BOX, -0.5), 7 / 8, 1),
    ],
    ids=["close", "tiny", "cavity", "cavity-facing-in"],
)
def test_each_piece_is_filled_apart_and_cavities_stay_empty(other, expected, pieces):
    solid = filled(mesh_of(BOX, other), 4)
    assert volume(solid) == pytest.approx(expected, rel=1e-3)
    assert piece_count(solid) == pieces


@pytest.mark.parametrize(("offset", "pieces"), [((1, 0, 0), 1), ((1, 1, 0), 2), ((1, 1, 1), 2)])
def test_boxes_that_share_vertices_are_one_piece_only_if_they_share_a_face(offset, pieces):
    both = mesh_of(BOX, trimesh.Trimesh(BOX.vertices * (-1, 1, 1) + offset, BOX.faces[:, ::-1]))
    solid = filled(tp.Mesh(*topology.welded(both.vertices, both.faces)), 6)
    assert volume(solid) == pytest.approx(2, rel=1e-3)
    assert piece_count(solid) == pieces


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(8, 60), st.sampled_from([1e-3, 1, 1e3]))
def test_any_convex_solid_is_filled_to_its_volume_without_slivers(seed, count, scale):
    hull = ConvexHull(np.random.default_rng(seed).normal(size=(count, 3)) * scale)
    solid = filled(tp.Mesh(hull.points, hull.simplices))
    assert volume(solid) == pytest.approx(hull.volume, rel=0.03)
    assert topology.volume(solid.vertices, boundary(solid.tets)) == pytest.approx(volume(solid))
    assert evenness(solid) > 0.3


def test_what_cannot_be_filled_is_refused_and_a_poor_fill_gets_a_warning():
    with pytest.raises(Invalid, match=r"has 3 open edges.*Close its holes"):
        filled(tp.Mesh(BOX.vertices, BOX.faces[1:]))
    with pytest.raises(Invalid, match="encloses no volume"):
        filled(mesh_of(moved(BOX, (1, 1, 0))))
    with pytest.raises(Invalid, match="Use fewer cells"):
        filled(mesh_of(BOX), 1000)
    with pytest.warns(tp.SceneWarning, match="Give more cells"):
        filled(mesh_of(BALL), 1)
    with pytest.warns(tp.SceneWarning, match=r"detail only .* m thick at \(2, 2, 2\)"):
        filled(mesh_of(BOX, moved(BOX, 1e-3, 2)), 2)


def test_bound_points_follow_any_affine_motion_and_those_inside_are_interpolated():
    box, rng = tp.tet_box((2, 2, 2), 3), np.random.default_rng(0)
    points, motion = rng.uniform(-1.2, 1.2, (9000, 3)), rng.normal(size=(3, 3))
    corners, weights = bound(points, box)
    assert np.allclose(
        np.einsum("pc,pci->pi", weights, (box.vertices @ motion + 1)[corners]), points @ motion + 1
    )
    assert weights[np.abs(points).max(axis=1) < 1].min() > -1e-9
    assert weights.min() > -1.5
    assert bound(points[:2], tp.TetMesh(box.vertices[box.tets[0]], [range(4)]))[0].shape == (2, 4)


def test_a_gap_is_the_distance_to_a_face_an_edge_or_a_corner_of_a_flat_tet():
    flat = tp.TetMesh([(0, 0, 0), (1, 0, 0), (0, 1, 0), (0.3, 0.3, 0.05)], [range(4)])
    points = np.array([(0.3, 0.3, 0.01), (0.1, 0.1, -0.2), (0.5, -0.3, -0.4), (-0.3, -0.4, 0)])
    assert gaps(points, flat) == pytest.approx([0, 0.2, 0.5, 0.5])


def test_third_party_solids_are_filled_closely(corpus):
    for file in corpus.glob("solids/*"):
        mesh = tp.load_mesh(file, scale=1)
        solid, reference = filled(mesh), trimesh.Trimesh(mesh.vertices, mesh.faces)
        assert volume(solid) == pytest.approx(reference.volume, rel=0.03), file.name
        assert piece_count(solid) == reference.body_count, file.name
        assert 1000 < len(solid.tets) < 3000, file.name
        assert evenness(solid) > 0.3, file.name
