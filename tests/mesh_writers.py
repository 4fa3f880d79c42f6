"""Mesh files written from the formats' specifications."""

import base64
import json
import struct
import tempfile
from pathlib import Path

import numpy as np

import taichi_phys as tp

CUBE = np.array([(x, y, z) for x in (-0.5, 0.5) for y in (-0.5, 0.5) for z in (-0.5, 0.5)])
QUADS = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])
TRIANGLES = QUADS[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
"""A unit cube, facing out."""


def load(name, content, **options):
    """Save text or bytes in a file of that name, and load it."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, name)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return tp.load_mesh(file, **options)


def row(values):
    return " ".join(map(str, np.asarray(values).tolist()))


def obj(vertices, faces):
    lines = [f"v {row(vertex)}" for vertex in vertices] + [f"f {row(np.add(face, 1))}" for face in faces]
    return "\n".join([*lines, ""]).encode()


def ply(vertices, faces, encoding="ascii"):
    header = (
        f"ply\nformat {encoding} 1.0\ncomment made for a test\nelement vertex {len(vertices)}\n"
        "property float x\nproperty float y\nproperty float z\n"
        f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    )
    if encoding == "ascii":
        lines = [row(vertex) for vertex in vertices] + [row([len(face), *face]) for face in faces]
        return (header + "\n".join([*lines, ""])).encode()
    order = ">" if "big" in encoding else "<"
    lists = b"".join(struct.pack(f"{order}B{len(face)}i", len(face), *face) for face in faces)
    return header.encode() + np.asarray(vertices, f"{order}f4").tobytes() + lists


def text_stl(vertices, faces):
    lines = ["solid part"]
    for face in faces:
        corners = [f"    vertex {row(vertices[index])}" for index in face]
        lines += ["facet normal 0 0 0", "  outer loop", *corners, "  endloop", "endfacet"]
    return "\n".join([*lines, "endsolid part", ""]).encode()


def binary_stl(vertices, faces, header=b""):
    facets = [struct.pack("<12fH", 0, 0, 0, *np.ravel(vertices[list(face)]), 0) for face in faces]
    return struct.pack("<80sI", header, len(faces)) + b"".join(facets)


def collada(vertices, faces, asset="<up_axis>Z_UP</up_axis>", nodes=None):
    """`faces` are triangles, triangles by material, or XML. Of the materials, only 'red' has a colour."""
    if not isinstance(faces, str):
        faces = "".join(
            f'<triangles material="{name}"><input semantic="VERTEX" source="#points" offset="0"/>'
            f"<p>{row(np.ravel(triangles))}</p></triangles>"
            for name, triangles in (faces if isinstance(faces, dict) else {"plain": faces}).items()
        )
    bound = '<bind_material><instance_material symbol="red" target="#paint"/></bind_material>'
    nodes = nodes or f'<node><instance_geometry url="#shape">{bound}</instance_geometry></node>'
    return f"""<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema"><asset>{asset}</asset>
<library_effects><effect id="fx"><diffuse><color>1 0 0 1</color></diffuse></effect></library_effects>
<library_materials><material id="paint"><instance_effect url="#fx"/></material></library_materials>
<library_geometries><geometry id="shape"><mesh>
<source id="xyz"><float_array>{row(np.ravel(vertices))}</float_array><accessor stride="3"/></source>
<vertices id="points"><input semantic="POSITION" source="#xyz"/></vertices>
{faces}</mesh></geometry></library_geometries>
<library_visual_scenes><visual_scene id="all">{nodes}</visual_scene></library_visual_scenes>
<scene><instance_visual_scene url="#all"/></scene></COLLADA>""".encode()


class Gltf:
    """One node with one mesh. A test edits `json` and `primitive` to make it into more."""

    def __init__(self, vertices, faces=None, **node):
        self.data = b""
        self.primitive = {}
        self.json = {
            "asset": {"version": "2.0"},
            "scene": 0,
            "scenes": [{"nodes": [0]}],
            "nodes": [{"mesh": 0, **node}],
            "meshes": [{"primitives": [self.primitive]}],
            "accessors": [],
            "bufferViews": [],
        }
        self.primitive["attributes"] = {"POSITION": self.accessor(vertices)}
        if faces is not None:
            self.primitive["indices"] = self.accessor(np.reshape(faces, (-1, 1)), "<u2")

    def view(self, values, kind):
        data = np.asarray(values, kind).tobytes()
        self.json["bufferViews"].append({"buffer": 0, "byteOffset": len(self.data), "byteLength": len(data)})
        self.data += data + bytes(-len(data) % 4)
        return len(self.json["bufferViews"]) - 1

    def accessor(self, values, kind="<f4", **more):
        count, width = np.shape(values)
        component = {"u1": 5121, "<i2": 5122, "<u2": 5123, "<u4": 5125, "<f4": 5126}[kind]
        facts = {"componentType": component, "count": count, "type": f"VEC{width}" if width > 1 else "SCALAR"}
        self.json["accessors"].append({"bufferView": self.view(values, kind), **facts, **more})
        return len(self.json["accessors"]) - 1

    def text(self, uri=None):
        uri = uri or "data:application/octet-stream;base64," + base64.b64encode(self.data).decode()
        return json.dumps(self.json | {"buffers": [{"byteLength": len(self.data), "uri": uri}]}).encode()

    def binary(self):
        text = json.dumps(self.json | {"buffers": [{"byteLength": len(self.data)}]}).encode()
        text += b" " * (-len(text) % 4)
        chunks = struct.pack("<I4s", len(text), b"JSON") + text
        chunks += struct.pack("<I4s", len(self.data), b"BIN") + self.data
        return struct.pack("<4s2I", b"glTF", 2, 12 + len(chunks)) + chunks


WRITERS = {
    "text.obj": obj,
    "text.ply": ply,
    "little.ply": lambda *mesh: ply(*mesh, "binary_little_endian"),
    "big.ply": lambda *mesh: ply(*mesh, "binary_big_endian"),
    "text.stl": text_stl,
    "binary.stl": binary_stl,
    "text.gltf": lambda *mesh: Gltf(*mesh).text(),
    "binary.glb": lambda *mesh: Gltf(*mesh).binary(),
    "text.dae": collada,
}
"""A file's name, and what makes its bytes from vertices and triangles."""
