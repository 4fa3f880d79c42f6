"""Meshes of tetrahedra, from arrays."""

import numpy as np
import pytest

import taichi_phys as tp
from taichi_phys.geometry import topology
from taichi_phys.geometry.tets import boundary, volumes

CORNERS = [(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1)]


def test_a_box_has_its_volume_and_a_closed_skin_of_its_area():
    box = tp.tet_box((1, 2, 3), (2, 3, 4))
    assert box.vertices == pytest.approx(
        np.indices((3, 4, 5)).reshape(3, -1).T * (1 / 2, 2 / 3, 3 / 4) - (0.5, 1, 1.5)
    )
    assert len(box.tets) == 5 * 24
    assert volumes(box.vertices, box.tets).sum() == pytest.approx(6)
    skin = boundary(box.tets)
    assert topology.volume(box.vertices, skin) == pytest.approx(6)
    assert np.linalg.norm(topology.area_vectors(box.vertices, skin), axis=1).sum() == pytest.approx(22)
    assert repr(tp.tet_box((1, 1, 1), 2)) == "TetMesh(27 vertices, 40 tets)"


def test_a_tet_wound_backwards_is_turned_and_the_arrays_are_frozen_copies():
    given = np.array(CORNERS, float)
    mesh = tp.TetMesh(given, [(1, 0, 2, 3)])
    given[:] = 0
    assert volumes(mesh.vertices, mesh.tets) == pytest.approx([1 / 6])
    assert not mesh.vertices.flags.writeable
    assert not mesh.tets.flags.writeable


def test_flat_and_repeated_tets_are_left_out_with_one_warning():
    with pytest.warns(
        tp.SceneWarning, match="2 tets with no volume.*1 tet stored again.*1 vertex in no"
    ) as seen:
        mesh = tp.TetMesh([(1, 1, 0), *CORNERS], [(0, 1, 2, 3), (1, 2, 3, 4), (4, 2, 3, 1), (1, 1, 2, 4)])
    assert len(seen) == 1
    assert mesh.tets.tolist() == [[1, 2, 3, 4]]
    assert len(mesh.vertices) == 5


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tp.TetMesh(CORNERS, []), "tets is empty"),
        (lambda: tp.TetMesh(CORNERS, [(0, 1, 2)]), "For triangles, use Mesh"),
        (lambda: tp.TetMesh(CORNERS, [(0, 1, 2, 4)]), "holds 4, but the mesh has vertices 0 to 3"),
        (lambda: tp.TetMesh(CORNERS, [(0, 1, 2, 2)]), "no tet has any volume"),
        (lambda: tp.TetMesh([*CORNERS, (0, np.nan, 0)], [(0, 1, 2, 3)]), "at index 4"),
        (lambda: tp.tet_box((1, 1, 0), 2), "size must be greater than 0"),
        (lambda: tp.tet_box((1, 1, 1), 0.5), "cells must be a whole number"),
        (lambda: tp.tet_box((1, 1, 1), 1000), "5,000,000,000 tets"),
    ],
)
def test_bad_input_is_refused(make, message):
    with pytest.raises(tp.SceneError, match=message):
        make()
