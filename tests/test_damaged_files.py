"""A mesh file that cannot be read gets one line with its name, the cause and the cure."""

import re

import numpy as np
import pytest
from mesh_writers import CUBE, TRIANGLES, WRITERS, Gltf, binary_stl, load, obj, ply, text_stl

import taichi_phys as tp

FILES = {name: write(CUBE, TRIANGLES) for name, write in WRITERS.items()}
TRIANGLE = "v 0 0 0\nv 1 0 0\nv 0 1 0\n"


def refusal(name, content):
    with pytest.raises(tp.SceneError) as caught:
        load(name, content)
    assert re.fullmatch(rf"'.*{name}'.+\. [A-Z].+\.", str(caught.value))
    return str(caught.value)


def edited(primitive=(), node=(), **top):
    file = Gltf(CUBE, TRIANGLES, **dict(node))
    file.primitive.update(primitive)
    file.json.update(top)
    return file.text()


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("\r\n", "is empty"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n", "git lfs pull"),
        ("<!DOCTYPE html>\n<html>Not found</html>\n", ""),
        (bytes(range(256)), ""),
    ],
    ids=["empty", "blank", "pointer", "web-page", "junk"],
)
def test_a_file_that_holds_no_mesh_is_refused(name, content, cause):
    assert cause in refusal(name, content)


@pytest.mark.parametrize("name", [name for name in FILES if name != "text.obj"])
def test_a_file_that_is_cut_short_anywhere_is_refused(name):
    whole = FILES[name].removesuffix(b" part\n").removesuffix(b"\n")
    for size in [*range(1, len(whole), 7), len(whole) - 1]:
        refusal(name, whole[:size])


def test_an_obj_that_is_cut_short_in_a_line_is_refused():
    """OBJ has no count and no end mark, so a cut between lines leaves a valid file."""
    sheet = tp.grid((1, 1), (12, 12))
    whole = obj(sheet.vertices, sheet.faces)
    start = whole.index(b"\nf 50 ")
    for size in range(start + 2, whole.index(b"\n", start + 1)):
        assert "cut short" in refusal("a.obj", whole[:size])
    assert "no faces" in refusal("a.obj", whole[: whole.index(b"f")])


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_coordinate_that_is_not_finite_is_refused_by_its_index(name, value):
    vertices = np.array([(0, 0, 0), (1, 0, 0), (0, value, 0)])
    assert "at index 2" in refusal(name, WRITERS[name](vertices, [(0, 1, 2)]))


def with_no_data(count):
    file = Gltf(CUBE)
    file.json["accessors"][0] = {"componentType": 5126, "count": count, "type": "VEC3"}
    return file.text()


FAULTS = [
    ("a.obj", TRIANGLE + "f 1 2 4\n", "uses vertex 4, but holds only 3"),
    ("a.obj", TRIANGLE + "f 0 1 2\n", "line 4: the index 0 is out of range"),
    ("a.obj", TRIANGLE + "f -1 -2 -4\n", "line 4: the index -4 is out of range"),
    ("a.obj", TRIANGLE + "f 1 2 3.5\n", "line 4: '3.5' is not an index"),
    ("a.obj", TRIANGLE + "vt 0 0\nf 1/1 2/1 3/2\n", "uses texture coordinate 2"),
    ("a.obj", TRIANGLE + "vt 0 nan\nf 1/1 2/1 3/1\n", "texture coordinate that is not finite"),
    ("a.obj", TRIANGLE + "v 0,5 0 0\nf 1 2 4\n", "line 4: '0,5 0 0' is not a vertex"),
    ("a.obj", TRIANGLE + "v1 1 0\nf 1 2 3\n", "line 4: 'v1' is no OBJ statement"),
    ("a.obj", TRIANGLE + "v 1 1 -1.#IND00\nf 1 2 4\n", "at index 3"),
    ("a.obj", TRIANGLE + "cstype bezier\nsurf 0 1 0 1 1 2 3\n", "free-form"),
    ("a.ply", ply(CUBE, []), "point cloud"),
    ("a.ply", ply(CUBE, [(0, 1, 8)]), "uses vertex 8, but holds 0 to 7"),
    ("a.ply", ply(CUBE, [(0, 1, -1)], "binary_big_endian"), "uses vertex -1"),
    ("a.ply", ply(CUBE, [(0, 1, 2), (0, 1)]), "face 1 has under 3 corners"),
    ("a.ply", FILES["text.ply"].replace(b"face 12", b"face 11"), "more than its header says"),
    ("a.ply", FILES["big.ply"].replace(b"face 12", b"face 99999999999"), "cut short"),
    ("a.ply", FILES["text.ply"].replace(b"float x", b"real x"), "'property real x'"),
    ("a.ply", FILES["text.ply"].replace(b"face", b"tristrips"), "triangle strips"),
    ("a.stl", binary_stl(CUBE, []), "no faces"),
    ("a.stl", FILES["binary.stl"][:-50], "holds 11 triangles, but its header says 12"),
    ("a.stl", FILES["binary.stl"] + bytes(50), "holds 13 triangles, but its header says 12"),
    ("a.stl", FILES["text.stl"].replace(b"0.5", b"0,5"), "0,5"),
    ("a.stl", FILES["text.stl"] + b"solid second\n", "endsolid"),
    ("a.stl", text_stl(CUBE, [(0, 1, 3, 2)]), "4 whole vertices"),
    ("a.gltf", '{\n"asset": {},\n}', "not JSON at line"),
    ("a.gltf", edited(extensionsRequired=["KHR_draco_mesh_compression"]), "without compression"),
    ("a.gltf", edited(primitive={"mode": 0}), "no triangles"),
    ("a.gltf", edited(primitive={"mode": 7}), "unknown mode 7"),
    ("a.gltf", edited(node={"children": [0]}), "node 0 twice"),
    ("a.gltf", edited(node={"translation": (0, None, 0)}), "not finite at node 0"),
    ("a.gltf", Gltf(CUBE, [(0, 1, 8)]).text(), "uses vertex 8, but holds 0 to 7"),
    ("a.gltf", Gltf(CUBE, TRIANGLES).text("gone.bin"), "'gone.bin'"),
    ("a.gltf", Gltf(CUBE, TRIANGLES).text("x" * 300), "cannot be read"),
    ("a.gltf", Gltf(CUBE[:6]).text("data:application/octet-stream;base64,"), "buffer 0 ends"),
    ("a.gltf", edited(node={"mesh": -1}), "the index -1"),
    ("a.gltf", edited(node={"weights": [None]}), "is damaged"),
    ("a.gltf", with_no_data(10**8 - 1), "no data for the many rows"),
    ("a.ply", FILES["text.ply"].replace(b"face 12", b"face " + b"9" * 5000), "bad header line"),
    ("a.glb", b"glTF\1" + FILES["binary.glb"][5:], "is glTF 1"),
    ("a.fbx", "Kaydara FBX Binary", ".obj, .ply, .stl, .gltf, .glb"),
]


@pytest.mark.parametrize(("name", "content", "cause"), FAULTS, ids=[cause for *_, cause in FAULTS])
def test_a_fault_in_a_file_is_named(name, content, cause):
    assert cause in refusal(name, content)


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    (tmp_path / "folder.obj").mkdir()
    for name in "gone.obj", "folder.obj":
        with pytest.raises(tp.SceneError, match=f"Cannot read '.*{name}'"):
            tp.load_mesh(tmp_path / name)
