"""glTF 2 and GLB: the triangles of the default scene, where its nodes put them."""

import base64
import contextlib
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
DAMAGE = (
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    struct.error,
    RecursionError,
    OverflowError,
    MemoryError,
)


def read(data: bytes, path: Path) -> tuple[Floats, Polygons]:
    try:
        parts = list(_Document(data, path).primitives())
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise Malformed(f"is cut short, or is not JSON at {place}. Export it again.") from None
    except DAMAGE as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise Malformed(f"is damaged, or is not glTF 2 ({cause:.80}). Export it again.") from None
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
            version, total, text_size = struct.unpack_from("<3I", data, 4)
            if version != 2:
                raise Malformed(f"is glTF {version}. Export it as glTF 2.")
            if len(data) < total:
                raise Malformed(f"is cut short: it has {len(data):,} of {total:,} bytes. Export it again.")
            data, self._binary = data[20 : 20 + text_size], data[28 + text_size : total]
        self._json = json.loads(decoded(data).rstrip("\0"), parse_float=_number)
        self._buffer = functools.cache(self._load_buffer)
        for name in self._json.get("extensionsRequired", []):
            if not any(word in name for word in HARMLESS_EXTENSIONS):
                raise Malformed(f"needs the extension {name!r}. Export it without compression or instancing.")

    def primitives(self) -> Iterator[tuple[Floats, Floats | None]]:
        """The position and the texture coordinates of each triangle's corners."""
        for node, transform in self._placed_meshes():
            mesh = self._json["meshes"][node["mesh"]]
            for primitive in mesh["primitives"]:
                mode, attributes = primitive.get("mode", TRIANGLES), primitive["attributes"]
                if mode < TRIANGLES or "POSITION" not in attributes:
                    continue
                points = self._points(primitive, node.get("weights", mesh.get("weights", [])))
                indexed = "indices" in primitive
                order = self._accessor(primitive["indices"]).ravel() if indexed else np.arange(len(points))
                triangles = _triangles(order.astype(int), mode)
                corners = (triangles[:, ::-1] if np.linalg.det(transform) < 0 else triangles).ravel()
                if len(unknown := corners[(corners < 0) | (corners >= len(points))]):
                    raise Malformed(
                        f"has a face that uses vertex {unknown[0]}, but holds 0 to {len(points) - 1}. "
                        "Export it again."
                    )
                uvs = None
                if "TEXCOORD_0" in attributes:  # glTF's v runs downwards
                    uvs = self._accessor(attributes["TEXCOORD_0"])[corners] * (1, -1) + (0, 1)
                # Not a matrix product, whose rounding may differ between equal rows and spoil the weld.
                placed = sum(points[:, [axis]] * transform[:3, axis] for axis in range(3)) + transform[:3, 3]
                yield placed[corners], uvs

    def _points(self, primitive: dict[str, Any], weights: list[float]) -> Floats:
        """With morph targets applied, as a viewer shows them."""
        points = self._accessor(primitive["attributes"]["POSITION"]).astype(float)
        for weight, target in zip(weights, primitive.get("targets", []), strict=False):
            if weight and "POSITION" in target:
                points += float(weight) * self._accessor(target["POSITION"])
        return points

    def _placed_meshes(self) -> Iterator[tuple[dict[str, Any], Floats]]:
        """Each node that has a mesh, and its transform."""
        nodes = self._json.get("nodes", [])
        if scenes := self._json.get("scenes"):
            roots = scenes[self._json.get("scene", 0)].get("nodes", [])
        else:
            children = {child for node in nodes for child in node.get("children", [])}
            roots = [index for index in range(len(nodes)) if index not in children]
        if not nodes:
            yield from (({"mesh": mesh}, np.eye(4)) for mesh in range(len(self._json.get("meshes", []))))
        pending, seen = [(root, np.eye(4)) for root in reversed(roots)], set()
        while pending:
            index, parent = pending.pop()
            if index in seen:
                raise Malformed(f"reaches node {index} twice, but nodes must form a tree. Export it again.")
            seen.add(index)
            node = nodes[index]
            transform = parent @ _local_transform(node)
            if not np.isfinite(transform).all():
                raise Malformed(f"has a transform that is not finite at node {index}. Export it again.")
            if "mesh" in node:
                # A skinned mesh is stored in its bind pose, and ignores its node's transform.
                yield node, np.eye(4) if "skin" in node else transform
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
        offset = user.get("byteOffset", 0)
        # NumPy checks this too, but not when the buffer is empty.
        if offset + (shape[0] - 1) * strides[0] + shape[1] * kind.itemsize > len(data) or strides[0] < 0:
            raise Malformed(f"is cut short: buffer {view['buffer']} ends before its data. Export it again.")
        return np.ndarray(shape, kind, data, offset, strides).copy()

    def _load_buffer(self, index: int) -> bytes:
        address = self._json["buffers"][index].get("uri")
        if address is None:
            return self._binary
        if address.startswith("data:"):
            return base64.b64decode(address.partition(",")[2])
        file = self._folder / unquote(address).replace("\\", "/")
        with contextlib.suppress(OSError):
            if file.is_file():
                return file.read_bytes()
        raise Malformed(
            f"keeps its data in {address!r:.200}, which cannot be read. Put it there, or use GLB."
        )


def _number(text: str) -> float:
    """glTF lets an index be written as 1.0."""
    number = float(text)
    return int(number) if number.is_integer() and abs(number) < 2**32 else number


def _local_transform(node: dict[str, Any]) -> Floats:
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    transform = np.eye(4)
    rotation = Rotation.from_quat(node.get("rotation", (0, 0, 0, 1))).as_matrix()
    transform[:3, :3], transform[:3, 3] = rotation * node.get("scale", 1), node.get("translation", 0)
    return transform


def _triangles(order: Ints, mode: int) -> Ints:
    if mode > FAN:
        raise Malformed(f"has a primitive of the unknown mode {mode}. Export it again.")
    if mode == TRIANGLES:
        return order.reshape(-1, 3)
    step = np.arange(len(order) - 2)
    if mode == FAN:
        return order[np.column_stack([0 * step, step + 1, step + 2])]
    return order[np.column_stack([step, step + 1 + step % 2, step + 2 - step % 2])]
