"""Mesh files as tools write them."""

import struct

import numpy as np
import pytest
import trimesh
from helpers import area, volume
from hypothesis import given
from hypothesis import strategies as st
from mesh_writers import CUBE, QUADS, TRIANGLES, WRITERS, Gltf, binary_stl, load, obj, ply, text_stl
from scipy.spatial.transform import Rotation

import taichi_phys as tp

SQUARE = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)])
SQUARE_OBJ = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nf 1 2 3\nf 1 3 4\n"
HALVES = [[0, 1, 2], [0, 2, 3]]
ELL = np.array([(2, 0, 0), (2, 1, 0), (1, 1, 0), (1, 2, 0), (0, 2, 0), (0, 0, 0)])
"""Of area 3. A fan from its first corner covers 4."""


def corners(mesh):
    return mesh.vertices[mesh.faces]


def centre(mesh):
    return (mesh.vertices.min(axis=0) + mesh.vertices.max(axis=0)) / 2


# Every format


@pytest.mark.parametrize("name", WRITERS)
@given(seed=st.integers(0, 10_000), size=st.sampled_from([1e-6, 1, 1e6]))
def test_a_mesh_survives_a_round_trip(name, seed, size):
    rng = np.random.default_rng(seed)
    sheet = tp.grid((1, 1), rng.integers(2, 5, 2))
    vertices = (size * (sheet.vertices + rng.normal(0, 0.1, sheet.vertices.shape))).astype(np.float32)
    faces = rng.permutation(sheet.faces)
    mesh = load(name, WRITERS[name](vertices, faces), scale=1, up="z")
    assert len(mesh.vertices) == len(vertices)
    assert np.array_equal(corners(mesh), vertices[faces])


@pytest.mark.parametrize(
    ("name", "kind", "options"),
    [
        ("a.obj", "obj", {"include_normals": True}),
        ("a.ply", "ply", {"vertex_normal": True}),
        ("a.ply", "ply", {"encoding": "ascii"}),
        ("a.STL", "stl", {}),
        ("a.stl", "stl_ascii", {}),
        ("a.glb", "glb", {"include_normals": True}),
    ],
)
def test_what_trimesh_writes_is_read_as_it_was(name, kind, options):
    ring = trimesh.creation.torus(1, 0.3, 8, 6)
    ring.visual.vertex_colors = (200, 30, 30, 255)
    mesh = load(name, ring.export(file_type=kind, **options), up="z")
    assert len(mesh.vertices) == 48
    assert corners(mesh) == pytest.approx(ring.triangles, abs=1e-6)


@pytest.mark.parametrize("name", ["text.obj", "text.ply", "text.stl", "text.gltf"])
@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(lambda text: text.replace(" ", "\t").encode(), id="tabs"),
        pytest.param(lambda text: text.replace(" ", "   ").replace("\n", " \n\n  ").encode(), id="loose"),
        pytest.param(lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"), id="bom-crlf"),
        pytest.param(lambda text: text.replace("\n", "\r").encode(), id="cr"),
        pytest.param(lambda text: text.encode("utf-16"), id="utf-16"),
        pytest.param(lambda text: text.rstrip().encode(), id="no-last-newline"),
    ],
)
def test_how_an_editor_saves_text_makes_no_difference(name, saved):
    mesh = load(name, saved(WRITERS[name](CUBE, TRIANGLES).decode()), up="z")
    assert np.array_equal(corners(mesh), CUBE[TRIANGLES])


@pytest.mark.parametrize("name", ["text.obj", "text.ply", "big.ply"])
def test_obj_and_ply_keep_their_vertex_order_with_stray_and_coincident_vertices(name):
    vertices = np.vstack([(9, 9, 9), CUBE[::-1], CUBE[0]])
    mesh = load(name, WRITERS[name](vertices, 8 - TRIANGLES))
    assert np.array_equal(mesh.vertices, vertices)
    assert np.array_equal(mesh.faces, 8 - TRIANGLES)


@pytest.mark.parametrize("name", ["text.obj", "text.ply", "little.ply", "big.ply"])
def test_a_prism_of_concave_and_mixed_polygons_is_closed_with_every_face(name):
    walls = [(i, (i + 1) % 6, (i + 1) % 6 + 6, i + 6) for i in range(6)]
    faces = [walls[0], range(6, 12), (0, 5, 4, 3, 2, 1), (1, 2, 8), *walls[2:], (1, 8, 7)]
    mesh = load(name, WRITERS[name](np.vstack([ELL, ELL + (0, 0, 1)]), faces))
    assert trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).is_volume
    assert (len(mesh.faces), area(mesh), volume(mesh)) == pytest.approx((20, 14, 3))


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("flipped", [[0], [3, 4, 9], range(1, 12)])
def test_a_solid_of_mixed_winding_ends_up_facing_out(name, flipped):
    faces = TRIANGLES.copy()
    faces[flipped] = faces[flipped, ::-1]
    assert volume(load(name, WRITERS[name](CUBE, faces))) == pytest.approx(1)


def test_a_sheet_of_mixed_winding_faces_as_most_of_it_did():
    sheet = tp.grid((1, 1), (4, 4))
    faces = sheet.faces[:, ::-1].copy()
    faces[::4] = sheet.faces[::4]
    assert np.array_equal(load("a.obj", obj(sheet.vertices, faces)).faces, sheet.faces[:, ::-1])


@pytest.mark.parametrize("scale", [0.001, (1, 2, 3), (-0.001, 0.001, 0.001), (-1, -2, 3), (-1, -1, -1)])
def test_scale_multiplies_the_files_axes_and_a_mirrored_solid_still_faces_out(scale):
    mesh = load("a.obj", obj(100 * CUBE + 7, QUADS), scale=scale)
    assert mesh.vertices == pytest.approx((100 * CUBE + 7) * scale)
    assert volume(mesh) == pytest.approx(abs(np.prod(np.full(3, 100) * scale)))


def test_the_polygons_that_a_mesh_remembers_are_turned_with_its_triangles():
    mesh = load("a.obj", obj(CUBE, [QUADS[0, ::-1], *QUADS[1:]]), scale=(-1, 1, 1))
    assert volume(tp.Mesh(mesh.vertices, mesh._polygons.corners.reshape(6, 4))) == pytest.approx(1)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("up", [None, "y", "z"])
def test_the_files_up_axis_becomes_z_by_a_rotation(name, up):
    mesh = load(name, WRITERS[name](CUBE + (1, 2, 3), TRIANGLES), up=up, scale=(1, 10, 1))
    is_turned = up == "y" or (up is None and ".gl" in name)
    assert centre(mesh) == pytest.approx((1, -3, 20) if is_turned else (1, 20, 3))
    assert volume(mesh) == pytest.approx(10)


# Welding


@pytest.mark.parametrize("name", ["text.stl", "binary.stl", "binary.glb"])
def test_copies_of_a_vertex_that_differ_by_rounding_are_welded(name):
    angles = np.linspace(0, 2 * np.pi, 9)  # the sine of the last is not quite zero
    tube = np.array([(np.cos(angle), np.sin(angle), z) for angle in angles for z in (0, 1)])
    faces = [np.add(face, 2 * i) for i in range(8) for face in [(0, 2, 3), (0, 3, 1)]]
    assert len(load(name, WRITERS[name](tube, faces)).vertices) == 16


@pytest.mark.parametrize("offset", [(0, 0, 1e-5), (1e7, 0, 0)])
def test_welding_joins_neither_close_layers_nor_the_corners_of_distant_parts(offset):
    vertices = np.vstack([SQUARE, SQUARE + offset])
    content = text_stl(vertices, np.vstack([HALVES, np.add(HALVES, 4)]))
    assert len(load("a.stl", content, scale=1).vertices) == 8


def test_a_large_mesh_with_no_unit_gets_a_warning_unless_its_scale_is_given():
    large = obj(30 * CUBE, TRIANGLES)
    with pytest.warns(tp.SceneWarning, match="30 m across.*scale=0.001"):
        load("a.obj", large)
    load("a.obj", large, scale=1)
    load("a.obj", obj(29 * CUBE, TRIANGLES))
    load("a.glb", WRITERS["binary.glb"](30 * CUBE, TRIANGLES))


# OBJ


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("v 0 0 0\nv 1 0 0\nv 1 1 0\nf -3 -2 -1\nv 0 1 0\nf -4 -2 -1\n", id="negative"),
        pytest.param("f 1 2 3 4\nv 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\n", id="faces-first"),
        pytest.param("v 0 0 0 1\nv +1. -0 0 .2 .4 .6\nv 1e0 10E-1 0\nv 0 1 0\nf 1 2 3 4\n", id="numbers"),
        pytest.param("v 0 0 0\nv 1 0 \\\n0\nv 1 1 0 # top\nv 0 1 0\nf 1 2 \\\n 3 4\n", id="continued"),
        pytest.param(
            "mtllib gone.mtl\n" + SQUARE_OBJ.replace("f", "o a\ng\nusemtl b\ns off\nf"), id="groups"
        ),
        pytest.param(SQUARE_OBJ + "l 1 2\np 3\nvp 0.5\nvt 0 0\n", id="lines-and-points"),
        pytest.param(SQUARE_OBJ[:32] + "vn 0 0 1\nf 1//1 2//1 3//1 4//1\n", id="normals"),
        pytest.param(SQUARE_OBJ[:32] + "f 1/1/1 2/2/2 3/3/3 4/4/4\n", id="absent-uvs"),
        pytest.param(SQUARE_OBJ[:32] + "vn 0 0 1\nf 1/0/1 2/0/1 3/0/1 4/0/1\n", id="uv-zero"),
        pytest.param(("# Größe\nmtllib C:\\größe\\\n" + SQUARE_OBJ).encode("cp1252"), id="windows"),
    ],
)
def test_obj_dialects_give_the_same_square(text):
    mesh = load("a.obj", text)
    assert np.array_equal(mesh.vertices, SQUARE)
    assert (mesh.faces.tolist(), mesh.uvs) == (HALVES, None)


@pytest.mark.parametrize("second", ["1/4 3/5 4/6", "1/-3 3/-2 4/-1", "4/6 3/5 1/4"])
def test_a_uv_seam_splits_no_vertex_and_each_corner_keeps_its_own_uv(second):
    uvs = "vt 0 0\nvt 1 0\nvt 1 1 0\nvt 5\nvt 6 1\nvt 5 1\n"
    mesh = load("a.obj", f"{SQUARE_OBJ[:32]}{uvs}f 1/1 2/2 3/3\nf {second}\n")
    assert mesh.faces.tolist() == HALVES
    assert np.array_equal(mesh.uvs, corners(mesh)[..., :2] + [[(0, 0)], [(5, 0)]])


# PLY and STL


def test_ply_properties_and_elements_that_hold_no_surface_are_passed_over():
    header = (
        "ply\r\nformat binary_big_endian 1.0\r\ncomment up to end_header\r\nobj_info scan\r\n"
        "element camera 1\r\nproperty float32 focal\r\nelement vertex 4\r\nproperty uchar red\r\n"
        "property double z\r\nproperty double x\r\nproperty double y\r\n"
        "property float s\r\nproperty float t\r\n"
        "element face 1\r\nproperty short flags\r\nproperty list int uint16 vertex_index\r\n"
        "property uchar alpha\r\nelement edge 0\r\nproperty int vertex1\r\nend_header\r\n"
    )
    vertices = b"".join(struct.pack(">B3d2f", 10, z, x, y, x / 2, y / 2) for x, y, z in SQUARE)
    face = struct.pack(">hi4HB", -1, 4, 0, 1, 2, 3, 255)
    mesh = load("a.ply", header.encode() + struct.pack(">f", 35) + vertices + face)
    assert np.array_equal(corners(mesh), SQUARE[HALVES])
    assert np.array_equal(mesh.uvs, SQUARE[HALVES, :2] / 2)


def test_ply_takes_uvs_for_each_corner_as_meshlab_writes_them():
    text = ply(SQUARE, [range(4)]).replace(b"end_header", b"property list uchar float texcoord\nend_header")
    mesh = load("a.ply", text + b"8 0 0 2 0 2 2 0 2\n")
    assert np.array_equal(mesh.uvs, 2 * SQUARE[HALVES, :2])


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(binary_stl(CUBE, TRIANGLES, b"solid part\n".ljust(80)), id="binary-called-solid"),
        pytest.param(binary_stl(CUBE, TRIANGLES) + b"\r\n", id="padded"),
        pytest.param(bytes(84) + binary_stl(CUBE, TRIANGLES)[84:], id="count-left-at-zero"),
        pytest.param(text_stl(CUBE, TRIANGLES[:5]) + text_stl(CUBE, TRIANGLES[5:]), id="two-solids"),
        pytest.param(text_stl(CUBE, TRIANGLES).upper(), id="capitals"),
        pytest.param(text_stl(CUBE, TRIANGLES).replace(b"part", b"facet vertex 1 2 3"), id="awkward-name"),
    ],
)
def test_stl_dialects_give_the_same_cube(data):
    mesh = load("a.stl", data)
    assert len(mesh.vertices) == 8
    assert np.array_equal(corners(mesh), CUBE[TRIANGLES])


# glTF


def test_a_gltf_box_is_moved_by_its_node_and_stood_upright():
    mesh = load("a.glb", Gltf(CUBE * (1, 2, 3), TRIANGLES, translation=(0, 5, 0)).binary())
    assert np.ptp(mesh.vertices, axis=0) == pytest.approx((1, 3, 2))
    assert centre(mesh) == pytest.approx((0, 0, 5))


def test_a_box_that_trimesh_puts_under_a_node_is_moved_and_stood_upright():
    scene = trimesh.Scene()
    moved = trimesh.transformations.translation_matrix((0, 5, 0))
    scene.add_geometry(trimesh.creation.box((1, 2, 3)), transform=moved)
    mesh = load("a.glb", scene.export(file_type="glb"))
    assert np.ptp(mesh.vertices, axis=0) == pytest.approx((1, 3, 2))
    assert centre(mesh) == pytest.approx((0, 0, 5))


def test_gltf_nodes_scale_then_turn_then_move_inside_their_parents():
    turn = Rotation.from_rotvec((0.3, -0.5, 0.8))
    file = Gltf(CUBE, TRIANGLES, scale=(1, 2, 3), rotation=turn.as_quat().tolist(), translation=(4, 0, 0))
    file.json["nodes"].append({"children": [0], "matrix": [0, 1, 0, 0, -1, 0, 0, 0, 0, 0, 1, 0, 0, 0, 7, 1]})
    file.json["scenes"] = [{"nodes": [1]}]
    x, y, z = (turn.apply(CUBE * (1, 2, 3)) + (4, 0, 0)).T
    expected = np.column_stack([-y, x, z + 7])[TRIANGLES]
    assert corners(load("a.glb", file.binary(), up="z")) == pytest.approx(expected)


def test_every_instance_in_the_default_scene_is_read_and_a_mirrored_one_faces_out():
    file = Gltf(CUBE, TRIANGLES)
    file.json["nodes"] += [{"mesh": 0, "translation": (5, 0, 0), "scale": (-2, 1, 1)}, {"mesh": 0}]
    file.json |= {"scene": 1, "scenes": [{"nodes": [2]}, {"nodes": [0, 1]}]}
    mesh = load("a.glb", file.binary())
    assert (len(mesh.vertices), volume(mesh)) == pytest.approx((16, 3))


def test_a_skinned_mesh_ignores_its_node():
    mesh = load("a.glb", Gltf(CUBE, TRIANGLES, skin=0, scale=(0.01, 0.01, 0.01)).binary())
    assert volume(mesh) == pytest.approx(1)


@pytest.mark.parametrize(("mode", "order"), [(4, [0, 1, 2, 0, 2, 3]), (5, [0, 1, 3, 2]), (6, [0, 1, 2, 3])])
def test_gltf_lists_strips_and_fans_give_the_same_square(mode, order):
    file = Gltf(SQUARE[order])
    file.primitive["mode"] = mode
    file.json["meshes"][0]["primitives"].append(file.primitive | {"mode": 1})
    a, b, c = corners(load("a.glb", file.binary(), up="z")).swapaxes(0, 1)
    assert np.cross(b - a, c - a).tolist() == [[0, 0, 1], [0, 0, 1]]


def test_interleaved_quantised_gltf_data_is_read_with_v_upwards():
    file = Gltf(SQUARE, HALVES)
    view = file.view(np.column_stack([SQUARE * 300, SQUARE[:, 2], SQUARE[:, :2] * 65535]), "<u2")
    file.json["bufferViews"][view]["byteStride"] = 12
    file.json["extensionsRequired"] = ["KHR_mesh_quantization", "KHR_materials_unlit"]
    shorts = {"bufferView": view, "componentType": 5123, "count": 4}
    file.json["accessors"][0] = shorts | {"type": "VEC3"}
    file.json["accessors"].append(shorts | {"type": "VEC2", "byteOffset": 8, "normalized": True})
    file.primitive["attributes"]["TEXCOORD_0"] = 2
    mesh = load("a.glb", file.binary(), up="z")
    assert np.array_equal(mesh.vertices, 300 * SQUARE)
    assert np.array_equal(mesh.uvs, np.array([(0, 1), (1, 1), (1, 0), (0, 0)])[HALVES])


@pytest.mark.parametrize(("node", "height"), [({}, 2), ({"weights": [1]}, 4), ({"weights": [0]}, 0)])
def test_a_sparse_morph_target_is_applied_at_its_weight(node, height):
    file = Gltf(SQUARE, HALVES, **node)
    sparse = {
        "count": 1,
        "indices": {"bufferView": file.view([2], "u1"), "componentType": 5121},
        "values": {"bufferView": file.view([(0, 0, 4)], "<f4")},
    }
    file.json["accessors"].append({"componentType": 5126, "count": 4, "type": "VEC3", "sparse": sparse})
    file.primitive["targets"], file.json["meshes"][0]["weights"] = [{"POSITION": 2}], [0.5]
    assert load("a.glb", file.binary(), up="z").vertices[:, 2].tolist() == [0, 0, height, 0]


@pytest.mark.parametrize("uri", ["data/my%20cub%C3%A9.bin", "data/my cubé.bin", "data\\my cubé.bin"])
def test_a_gltf_buffer_is_found_relative_to_the_file(tmp_path, uri):
    file = Gltf(CUBE, TRIANGLES)
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "my cubé.bin").write_bytes(file.data)
    (tmp_path / "a.gltf").write_bytes(file.text(uri))
    assert volume(tp.load_mesh(tmp_path / "a.gltf")) == pytest.approx(1)


def test_gltf_indices_may_be_written_with_a_decimal_point():
    text = Gltf(CUBE, TRIANGLES).text().replace(b": 0", b": 0.0").replace(b": 8", b": 8.0")
    assert volume(load("a.gltf", text)) == pytest.approx(1)
