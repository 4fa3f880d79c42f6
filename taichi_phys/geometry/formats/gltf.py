"""glTF 2 and GLB: the triangles of the default scene, where its nodes put them."""

import base64
import functools
import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Array, Floats, Ints
from taichi_phys.geometry.formats import Malformed, decoded
from taichi_phys.geometry.polygons import Polygons

COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3}
TRIANGLES, STRIP, FAN = 4, 5, 6
HARMLESS_EXTENSIONS = ("material", "texture", "lights", "KHR_mesh_quantization")
DAMAGE = (LookupError, TypeError, ValueError, AttributeError, struct.error, RecursionError, OverflowError)


def read(data: bytes, path: Path) -> tuple[Floats, Polygons]:
    try:
        parts = list(_Document(data, path).primitives())
    except DAMAGE as error:
        raise Malformed(f"is not glTF 2, or is cut short ({error!r:.80}). Export it again.") from None
    if not parts:
        raise Malformed("has no triangles in its scene. Export a mesh.")
    vertices = np.concatenate([corners for corners, _ in parts])
    uvs = None
    if any(part is not None for _, part in parts):
        uvs = np.concatenate([np.zeros((len(at), 2)) if part is None else part for at, part in parts])
    return vertices, Polygons(np.full(len(vertices) // 3, 3), np.arange(len(vertices)), uvs)


class _Document:
    def __init__(self, data: bytes, path: Path) -> None:
        self._folder, self._binary = path.parent, b""
        if data.startswith(b"glTF"):
            total, text_size = struct.unpack_from("<2I", data, 8)
            if len(data) < total:
                raise Malformed(f"is cut short: it has {len(data):,} of {total:,} bytes. Export it again.")
            data, self._binary = data[20 : 20 + text_size], data[28 + text_size : total]
        self._json = json.loads(decoded(data).rstrip("\0"))
        self._buffer = functools.cache(self._load_buffer)
        for name in self._json.get("extensionsRequired", []):
            if not any(word in name for word in HARMLESS_EXTENSIONS):
                raise Malformed(f"needs the extension {name}. Export it without compression or instancing.")

    def primitives(self) -> Iterator[tuple[Floats, Floats | None]]:
        """The position and the texture coordinates of each triangle's corners."""
        for mesh, transform in self._placed_meshes():
            for primitive in self._json["meshes"][mesh]["primitives"]:
                mode, attributes = primitive.get("mode", TRIANGLES), primitive["attributes"]
                if mode < TRIANGLES or "POSITION" not in attributes:
                    continue
                points = self._accessor(attributes["POSITION"]).astype(float)
                indexed = "indices" in primitive
                order = self._accessor(primitive["indices"]).ravel() if indexed else np.arange(len(points))
                triangles = _triangles(order.astype(int), mode)
                corners = (triangles[:, ::-1] if np.linalg.det(transform) < 0 else triangles).ravel()
                uvs = None
                if "TEXCOORD_0" in attributes:  # glTF's v runs downwards
                    uvs = self._accessor(attributes["TEXCOORD_0"])[corners] * (1, -1) + (0, 1)
                # Not a matrix product, whose rounding may differ between equal rows and spoil the weld.
                placed = sum(points[:, [axis]] * transform[:3, axis] for axis in range(3)) + transform[:3, 3]
                yield placed[corners], uvs

    def _placed_meshes(self) -> Iterator[tuple[int, Floats]]:
        nodes = self._json.get("nodes", [])
        if scenes := self._json.get("scenes"):
            roots = scenes[self._json.get("scene", 0)].get("nodes", [])
        else:
            children = {child for node in nodes for child in node.get("children", [])}
            roots = [index for index in range(len(nodes)) if index not in children]
        if not nodes:
            yield from ((mesh, np.eye(4)) for mesh in range(len(self._json.get("meshes", []))))
        pending, seen = [(root, np.eye(4)) for root in reversed(roots)], set()
        while pending:
            index, parent = pending.pop()
            if index in seen:
                raise Malformed(f"reaches node {index} twice, but nodes must form a tree. Export it again.")
            seen.add(index)
            node = nodes[index]
            transform = parent @ _local_transform(node)
            if "mesh" in node:
                # A skinned mesh is stored in its bind pose, and ignores its node's transform.
                yield node["mesh"], np.eye(4) if "skin" in node else transform
            pending += [(child, transform) for child in reversed(node.get("children", []))]

    def _accessor(self, index: int) -> Array:
        accessor = self._json["accessors"][index]
        kind, shape = (
            np.dtype(COMPONENTS[accessor["componentType"]]),
            (accessor["count"], WIDTHS[accessor["type"]]),
        )
        values = self._view(accessor, kind, shape) if "bufferView" in accessor else np.zeros(shape, kind)
        if sparse := accessor.get("sparse"):
            index_kind = np.dtype(COMPONENTS[sparse["indices"]["componentType"]])
            rows = self._view(sparse["indices"], index_kind, (sparse["count"], 1)).ravel()
            values[rows] = self._view(sparse["values"], kind, (sparse["count"], shape[1]))
        return np.maximum(values / np.iinfo(kind).max, -1) if accessor.get("normalized") else values

    def _view(self, user: dict[str, Any], kind: np.dtype[Any], shape: tuple[int, int]) -> Array:
        view = self._json["bufferViews"][user["bufferView"]]
        start = view.get("byteOffset", 0)
        data = memoryview(self._buffer(view["buffer"]))[start : start + view["byteLength"]]
        strides = view.get("byteStride") or shape[1] * kind.itemsize, kind.itemsize
        return np.ndarray(shape, kind, data, user.get("byteOffset", 0), strides).copy()

    def _load_buffer(self, index: int) -> bytes:
        address = self._json["buffers"][index].get("uri")
        if address is None:
            return self._binary
        if address.startswith("data:"):
            return base64.b64decode(address.partition(",")[2])
        file = self._folder / unquote(address)
        if not file.is_file():
            raise Malformed(
                f"keeps its data in {address!r}, which is not beside it. Put it there, or use GLB."
            )
        return file.read_bytes()


def _local_transform(node: dict[str, Any]) -> Floats:
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    transform = np.eye(4)
    rotation = Rotation.from_quat(node.get("rotation", (0, 0, 0, 1))).as_matrix()
    transform[:3, :3], transform[:3, 3] = rotation * node.get("scale", 1), node.get("translation", 0)
    return transform


def _triangles(order: Ints, mode: int) -> Ints:
    if mode == TRIANGLES:
        return order.reshape(-1, 3)
    step = np.arange(len(order) - 2)
    if mode == FAN:
        return order[np.column_stack([0 * step, step + 1, step + 2])]
    return order[np.column_stack([step, step + 1 + step % 2, step + 2 - step % 2])]
