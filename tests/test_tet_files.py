"""Files of tetrahedra."""

import re

import numpy as np
import pytest
from tet_writers import CUBE, TETS, WRITERS, vtu_in_pieces, written

import taichi_phys as tp
from taichi_phys.geometry import topology
from taichi_phys.geometry.tets import boundary, volumes

ONE_TET = {
    "a.msh": "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n4\n7 0 0 0\n3 1.5 0 0\n9 0 1 0\n20 0 0 1\n"
    "$EndNodes\n$Elements\n2\n1 15 2 0 1 7\n2 4 2 0 1 7 3 9 20\n$EndElements\n",
    "b.msh": "$MeshFormat\n4.1 0 8\n$EndMeshFormat\n$Nodes\n2 4 1 4\n0 1 0 1\n1\n0 0 0\n1 1 1 3\n2\n3\n4\n"
    "1.5 0 0 0.1\n0 1 0 0.2\n0 0 1 0.3\n$EndNodes\n$Elements\n1 1 1 1\n3 1 4 1\n1 1 2 3 4\n$EndElements\n",
    "a.mesh": "# by hand\nMeshVersionFormatted 1\nDimension\n3\nVertices 4\n0 0 0 1\n1.5 0 0 1\n0 1 0 1\n"
    "0 0 1 1\nCorners\n1\n1\nTetrahedra\n1\n1 2 3 4 0\n",
    "a.vtk": "# vtk DataFile Version 2.0\nPOINTS 9 float\nASCII\n\nDATASET UNSTRUCTURED_GRID\n"
    "POINTS 4 float\n0 0 0 1.5 0 0\n0 1 0 0 0 1\nMETADATA\nINFORMATION 0\n\n"
    "CELLS 1 5\n4 0 1 2 3\nCELL_TYPES 1\n10\n",
}


def load(file, content, **options):
    file.write_bytes(content.encode() if isinstance(content, str) else content)
    return tp.load_tet_mesh(file, **options)


def refusal(file, content):
    with pytest.raises(tp.SceneError) as caught:
        load(file, content)
    assert re.fullmatch(rf"'.*{file.name}'.+\. [A-Z].+\.", str(caught.value))
    return str(caught.value)


def volume(mesh):
    return volumes(mesh.vertices, mesh.tets).sum()


@pytest.mark.parametrize("name", WRITERS)
def test_a_cube_of_mixed_windings_stored_with_its_surface_is_six_tets(tmp_path, name):
    assert (volumes(CUBE, TETS) < 0).sum() == 3
    mesh = tp.load_tet_mesh(written(tmp_path, name))
    assert np.array_equal(mesh.vertices, CUBE)
    assert np.array_equal(np.sort(mesh.tets), TETS)
    assert volumes(mesh.vertices, mesh.tets) == pytest.approx([1 / 6] * 6)


@pytest.mark.parametrize("name", ONE_TET)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")])
def test_text_is_read_however_an_editor_saved_it(tmp_path, name, encoding, newline):
    mesh = load(tmp_path / name.upper(), ONE_TET[name].replace("\n", newline).encode(encoding))
    assert mesh.vertices.tolist() == [[0, 0, 0], [1.5, 0, 0], [0, 1, 0], [0, 0, 1]]
    assert mesh.tets.tolist() == [[0, 1, 2, 3]]


def test_tetgen_has_comments_attributes_and_numbers_from_one(tmp_path):
    (tmp_path / "a.1.node").write_text(
        "# x\n4\t3 1 1\n1 0 0 0 .5 1 # y\n2 1 0 0 .5 1\n3 0 1 0 0 0\n4 0 0 1 0 0"
    )
    assert volume(load(tmp_path / "a.1.ele", "1 4 1\n1 1 2 3 4 -2.5\n# done")) == pytest.approx(1 / 6)
    assert "Put 'b.node' beside it" in refusal(tmp_path / "b.ele", "1 4 0\n1 1 2 3 4\n")
    (tmp_path / "b.node").touch()
    assert "no line of counts" in refusal(tmp_path / "b.ele", "1 4 0\n1 1 2 3 4\n")


def test_the_pieces_of_a_vtu_file_are_joined_and_may_be_appended_raw(tmp_path):
    mesh = load(tmp_path / "a.vtu", vtu_in_pieces())
    assert (len(mesh.vertices), volume(mesh)) == (8, pytest.approx(1))


@pytest.mark.parametrize("name", ["2.2-True.msh", "4.2-False.vtk", "zlib.vtu"])
def test_tets_of_second_order_keep_their_corners(tmp_path, name):
    middles = CUBE[TETS[:, [0, 1, 0, 0, 1, 2]]] / 2 + CUBE[TETS[:, [1, 2, 2, 3, 3, 3]]] / 2
    nodes = np.column_stack([TETS + 36, np.arange(36).reshape(6, 6)])
    mesh = tp.load_tet_mesh(
        written(tmp_path, name, np.r_[middles.reshape(-1, 3), CUBE], [("tetra10", nodes)])
    )
    assert np.array_equal(mesh.vertices, CUBE)
    assert np.array_equal(np.sort(mesh.tets), TETS)


@pytest.mark.parametrize("name", ["2.2-False.msh", "5.1-True.vtk", "medit.mesh"])
@pytest.mark.parametrize("seed", range(2))
def test_bricks_wedges_and_pyramids_are_cut_so_that_their_faces_match(tmp_path, name, seed):
    brick = np.array([0, 4, 6, 2, 1, 5, 7, 3])
    wedges = 8 + np.array([(0, 4, 6, 1, 5, 7), (0, 6, 2, 1, 7, 3)])
    bases = 4 + np.array([(0, 2, 3, 1), (4, 6, 7, 5), (0, 4, 5, 1), (2, 6, 7, 3), (0, 4, 6, 2), (1, 5, 7, 3)])
    cells = [("hexahedron", brick[None]), ("wedge", wedges), ("pyramid", np.column_stack([bases, [16] * 6]))]
    points = np.r_[np.indices((4, 2, 2)).reshape(3, -1).T, [(1.5, 0.5, 0.5)]]
    shuffle = np.random.default_rng(seed).permutation(17)
    file = written(
        tmp_path, name, points[np.argsort(shuffle)], [(kind, shuffle[nodes]) for kind, nodes in cells]
    )
    mesh = tp.load_tet_mesh(file)
    assert volume(mesh) == pytest.approx(3)
    assert np.linalg.norm(
        topology.area_vectors(mesh.vertices, boundary(mesh.tets)), axis=1
    ).sum() == pytest.approx(14)


def test_scale_may_mirror_and_a_huge_mesh_without_one_gets_a_warning(tmp_path):
    file = written(tmp_path, "medit.mesh", 100 * CUBE)
    mesh = tp.load_tet_mesh(file, scale=(-0.01, 0.02, 0.01))
    assert mesh.vertices == pytest.approx(CUBE * (-1, 2, 1))
    assert volume(mesh) == pytest.approx(2)
    with pytest.warns(tp.SceneWarning, match="100 m across"):
        tp.load_tet_mesh(file)


@pytest.mark.parametrize("name", WRITERS)
def test_junk_and_files_cut_short_are_refused(tmp_path, name):
    file = written(tmp_path, name)
    whole = file.read_bytes().removesuffix(b"\nEnd\n").removesuffix(b"\n")
    for content in [b"", b"<html>Not found</html>", bytes(range(256))]:
        refusal(file, content)
    for size in range(1, whole.rfind(b" ") if name == "tetgen.node" else len(whole) - 1, 47):
        refusal(file, whole[:size])


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("a.msh", "9 20\n", "9 21\n", "node 21, but no such node"),
        ("a.msh", "20 0 0 1", "9 0 0 1", "two nodes numbered 9"),
        ("a.msh", "2 4 2", "2 3 2", "holds no tets"),
        ("a.msh", "2 4 2", "2 35 2", "elements of type 35"),
        ("a.msh", "$Elements\n2", "$Elements\n1", "more numbers in $Elements"),
        ("a.mesh", "1.5", "1,5", "has '1,5' in Vertices"),
        ("a.mesh", "1.5", "nan", "at index 1"),
        ("a.mesh", "1 2 3 4", "0 1 2 3", "node 0"),
        ("a.mesh", "Corners", "HexahedraQ3", "has HexahedraQ3"),
        ("a.vtk", "\n10\n", "\n42\n", "VTK type 42"),
        ("a.vtk", "1 2 3\n", "1 2 2.5\n", "whole number"),
        ("a.vtk", "POINTS 4", "POINTS " + "9" * 30, "it has no POINTS"),
        ("b.msh", "1 1 1 3", "2147483647 1 1 0", "wrong count"),
        ("a.vtk", "UNSTRUCTURED_GRID", "POLYDATA", "holds POLYDATA"),
    ],
)
def test_a_refusal_gives_the_cause(tmp_path, name, old, new, cause):
    assert cause in refusal(tmp_path / name, ONE_TET[name].replace(old, new))


def test_each_loader_points_to_the_other():
    with pytest.raises(tp.SceneError, match="Use load_tet_mesh"):
        tp.load_mesh("bar.msh")
    with pytest.raises(tp.SceneError, match="Use load_mesh"):
        tp.load_tet_mesh("bar.obj")


@pytest.mark.parametrize(
    ("name", "counts", "expected"),
    [
        ("yellow_bell_pepper_no_stem_low.vtk", (667, 2519, 968), 2.58718e-4),
        ("bar-2523.msh", (886, 2523, 1618), 5),
        ("cylinder.mesh", (354, 1348, 440), 1.2246e-4),
        ("octahedron.node", (330, 1224, 464), 256 / 3),
        ("octahedron.ele", (330, 1224, 464), 256 / 3),
    ],
)
def test_third_party_files_have_their_known_counts_and_volumes(corpus, name, counts, expected):
    mesh = tp.load_tet_mesh(corpus / "tets" / name)
    assert (len(mesh.vertices), len(mesh.tets), len(boundary(mesh.tets))) == counts
    assert volume(mesh) == pytest.approx(expected, rel=1e-5)
