"""Third-party meshes, from the folder that TAICHI_PHYS_CORPUS names."""

import numpy as np
import pytest
import trimesh
from helpers import area, simulate, volume
from mesh_writers import load

import taichi_phys as tp

COUNTS = {
    "cloth/dress-handsup-drape.obj": (3634, 7026),
    "cloth/female_elegantsuit01.obj": (2205, 2 * 2096),
    "cloth/flag001.obj": (540, 1026),
    "cloth/skirt4K.obj": (4004, 7496),
    "cloth/tshirt1000-tri.obj": (1426, 2745),
    "cloth/tshirt_0.obj": (588, 1106),
    "solids/cloud.glb": (104, 204),
    "solids/evo_bowl_col.obj": (3957, 2 * 3950 + 3 * 2 + 4),
    "solids/fixed_top.ply": (2374, 4772),
    "solids/multibody.stl": (20, 32),
    "solids/spot_control_mesh.obj": (188, 2 * 160 + 3 * 16 + 4),
    "solids/spot_low_resolution.obj": (829, 1654),
    "solids/torus.STL": (4350, 8700),
}
"""Vertices and triangles."""

VOLUMES = {
    "cloud.glb": pytest.approx(0.89386, rel=1e-4),
    "evo_bowl_col.obj": pytest.approx(1.0085e-4, rel=1e-4),
    "fixed_top.ply": pytest.approx(26449, rel=1e-4),
    "multibody.stl": pytest.approx(0.0074232, rel=1e-4),
    "spot_control_mesh.obj": pytest.approx(0.845, rel=0.01),  # its polygons are bent, so the cut matters
    "spot_low_resolution.obj": pytest.approx(0.67973, rel=1e-4),
    "torus.STL": pytest.approx(4.9175, rel=1e-4),
}


def unprocessed(mesh):
    return trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)


def vertex_lines(lines):
    return [row for row, line in enumerate(lines) if line.startswith("v ")]


def test_every_file_loads_with_its_known_counts(corpus):
    files = [*corpus.glob("cloth/*"), *corpus.glob("solids/*")]
    meshes = {file.relative_to(corpus).as_posix(): tp.load_mesh(file, scale=1) for file in files}
    assert {name: (len(mesh.vertices), len(mesh.faces)) for name, mesh in meshes.items()} == COUNTS


@pytest.mark.parametrize("name", VOLUMES)
def test_a_solid_is_closed_and_faces_out(corpus, name):
    mesh = tp.load_mesh(corpus / "solids" / name, scale=1)
    assert unprocessed(mesh).is_volume
    assert volume(mesh) == VOLUMES[name]


def test_a_shirt_with_uv_seams_is_one_piece_in_the_files_order(corpus):
    file = corpus / "cloth/tshirt1000-tri.obj"
    lines, cloth = file.read_text().splitlines(), tp.Cloth(tp.load_mesh(file))
    stored = np.array([lines[row].split()[1:] for row in vertex_lines(lines)], float)
    assert unprocessed(cloth.mesh).body_count == 1
    assert cloth.mesh.uvs.shape == (2745, 3, 2)
    assert simulate(cloth, substeps=1)[cloth].positions == pytest.approx(stored)


def test_a_shirt_with_degenerate_faces_gets_one_warning_and_keeps_its_mass_and_hangs(corpus):
    mesh = tp.load_mesh(corpus / "cloth/tshirt_0.obj", up="y")
    with pytest.warns(tp.SceneWarning, match="88 faces with no area.*44 vertices joined") as caught:
        cloth = tp.Cloth(mesh, pins=np.argsort(mesh.vertices[:, 2])[-20:])
        sim = simulate(cloth)
    assert len(caught) == 1
    assert sim[cloth].masses.sum() == pytest.approx(0.2 * area(mesh))
    sim.step(1000)
    assert np.abs(sim[cloth].positions - mesh.vertices).max() < 2
    assert np.isfinite(sim[cloth].velocities).all()


def test_a_stray_vertex_in_a_flag_shifts_no_pin_and_a_nan_is_refused_by_index(corpus):
    flag = tp.load_mesh(corpus / "cloth/flag001.obj", scale=0.002)
    mesh = tp.Mesh(np.insert(flag.vertices, 100, 5, axis=0), flag.faces + (flag.faces >= 100))
    with pytest.warns(tp.SceneWarning, match="1 vertex in no face"):
        cloth = tp.Cloth(mesh, pins=[300])
    sim = simulate(cloth)
    sim.step(10)
    moved = np.linalg.norm(sim[cloth].positions - mesh.vertices, axis=1)
    assert np.flatnonzero(moved < 1e-6).tolist() == [100, 300]

    lines = (corpus / "cloth/flag001.obj").read_text().splitlines()
    lines[vertex_lines(lines)[300]] = "v 1 nan 2"
    with pytest.raises(tp.SceneError, match="at index 300"):
        load("flag.obj", "\n".join(lines), scale=0.002)


def test_a_glb_is_placed_as_trimesh_places_it_and_stood_upright(corpus):
    file = corpus / "solids/cloud.glb"
    x, y, z = np.moveaxis(trimesh.load(file, force="mesh", process=False).triangles, -1, 0)
    mesh = tp.load_mesh(file)
    assert mesh.vertices[mesh.faces] == pytest.approx(np.stack([x, -z, y], axis=-1), abs=1e-6)
