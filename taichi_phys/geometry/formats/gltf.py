"""glTF 2 and GLB: the triangles of the default scene, where its nodes put them."""

import base64
import functools
import json
import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Array, Floats, Ints
from taichi_phys.errors import SceneError
from taichi_phys.files import read_bytes
from taichi_phys.geometry import limits
from taichi_phys.geometry.formats import Malformed, decoded, transformed, triangle_soup
from taichi_phys.geometry.polygons import Polygons

COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3}
TRIANGLES, FAN = 4, 6
"""Modes. That between them is a strip, and those before are points and lines."""
HARMLESS_EXTENSIONS = ("material", "texture", "lights", "KHR_mesh_quantization")
DAMAGE = (LookupError, TypeError, ValueError, AttributeError, struct.error, RecursionError, OverflowError)


def read(data: bytes, path: Path) -> tuple[Floats, Polygons]:
    try:
        parts = list(_Document(data, path).primitives())
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise Malformed(f"is cut short, or is not JSON at {place}. Export it again.") from None
    except SceneError:  # of the file that holds a buffer
        raise
    except DAMAGE as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise Malformed(f"is damaged, or is not glTF 2 ({cause:.80}). Export it again.") from None
    if not parts:
        raise Malformed("has no triangles in its scene. Export a mesh.")
    return triangle_soup(parts)


class _Document:
    def __init__(self, data: bytes, path: Path) -> None:
        self._folder, self._binary = path.parent, b""
        self._most_rows = len(data)
        """For an accessor with no data: as many as the file has bytes, or as one with data has rows."""
        if data.startswith(b"glTF"):
            version, total, text_size = struct.unpack_from("<3I", data, 4)
            if version != 2:
                raise Malformed(f"is glTF {version}. Export it as glTF 2.")
            if len(data) < total:
                raise Malformed(f"is cut short: it has {len(data):,} of {total:,} bytes. Export it again.")
            data, self._binary = data[20 : 20 + text_size], data[28 + text_size : total]
        self._json = json.loads(decoded(data).rstrip("\0"), parse_float=_number)
        self._buffer, self._table = (
            functools.cache(self._load_buffer),
            functools.lru_cache(8)(self._read_table),
        )
        for name in self._json.get("extensionsRequired", []):
            if not any(word in name for word in HARMLESS_EXTENSIONS):
                raise Malformed(f"needs the extension {name!r}. Export it without compression or instancing.")

    def primitives(self) -> Iterator[tuple[Floats, Floats | None]]:
        """The position and the texture coordinates of each triangle's corners."""
        for primitive, weights, transform in self._placed_primitives():
            attributes, count = primitive["attributes"], self._count(primitive["attributes"]["POSITION"])
            indexed = "indices" in primitive
            order = self._accessor(primitive["indices"]).ravel() if indexed else np.arange(count)
            triangles = _triangles(order.astype(int), primitive.get("mode", TRIANGLES))
            corners = (triangles[:, ::-1] if np.linalg.det(transform) < 0 else triangles).ravel()
            if len(unknown := corners[(corners < 0) | (corners >= count)]):
                raise Malformed(
                    f"has a face that uses vertex {unknown[0]}, but holds 0 to {count - 1}. Export it again."
                )
            uvs = None
            if "TEXCOORD_0" in attributes:  # glTF's v runs downwards
                uvs = self._accessor(attributes["TEXCOORD_0"], corners) * (1, -1) + (0, 1)
            yield transformed(self._points(primitive, weights, corners), transform), uvs

    def _placed_primitives(self) -> list[tuple[dict[str, Any], list[float], Floats]]:
        """Each use of triangles, with its morph weights and its transform. None is unpacked yet."""
        placed, uses, triangles = [], 0, 0
        for node, transform in self._placed_meshes():
            mesh = _item(self._json["meshes"], node["mesh"])
            limits.PLACEMENTS.require(uses := uses + len(mesh["primitives"]))
            for primitive in mesh["primitives"]:
                mode, attributes = primitive.get("mode", TRIANGLES), primitive["attributes"]
                if mode >= TRIANGLES and "POSITION" in attributes:
                    corners = self._count(primitive.get("indices", attributes["POSITION"]))
                    triangles += corners // 3 if mode == TRIANGLES else corners
                    placed.append((primitive, node.get("weights", mesh.get("weights", [])), transform))
        limits.TRIANGLES.require(triangles)
        return placed

    def _points(self, primitive: dict[str, Any], weights: list[float], rows: Ints) -> Floats:
        """With morph targets applied, as a viewer shows them."""
        points = self._accessor(primitive["attributes"]["POSITION"], rows).astype(float)
        for weight, target in zip(map(float, weights), primitive.get("targets", []), strict=False):
            if weight and "POSITION" in target:
                points += weight * self._accessor(target["POSITION"], rows)
        return points

    def _placed_meshes(self) -> Iterator[tuple[dict[str, Any], Floats]]:
        """Each node that has a mesh, and its transform."""
        nodes = self._json.get("nodes", [])
        if scenes := self._json.get("scenes"):
            roots = _item(scenes, self._json.get("scene", 0)).get("nodes", [])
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
            node = _item(nodes, index)
            transform = parent @ _local_transform(node)
            if not np.isfinite(transform).all():
                raise Malformed(f"has a transform that is not finite at node {index}. Export it again.")
            if "mesh" in node:
                # A skinned mesh is stored in its bind pose, and ignores its node's transform.
                yield node, np.eye(4) if "skin" in node else transform
            pending += [(child, transform) for child in reversed(node.get("children", []))]

    def _count(self, accessor: int) -> int:
        return len(self._table(accessor))

    def _accessor(self, index: int, rows: Ints | slice = slice(None)) -> Array:
        values = self._table(index)[rows]
        is_normalized = self._json["accessors"][index].get("normalized")
        return np.maximum(values / np.iinfo(values.dtype).max, -1) if is_normalized else values

    def _read_table(self, index: int) -> Array:
        """An accessor's rows as they are stored. One with no view starts as zeros."""
        accessor = _item(self._json["accessors"], index)
        kind, shape = (
            np.dtype(COMPONENTS[accessor["componentType"]]),
            (accessor["count"], WIDTHS[accessor["type"]]),
        )
        if "bufferView" in accessor:
            values = self._view(accessor, kind, shape)
        elif shape[0] <= self._most_rows:
            values = np.zeros(shape, kind)
        else:
            raise Malformed(f"has no data for the many rows of accessor {index}. Export it again.")
        if sparse := accessor.get("sparse"):
            index_kind = np.dtype(COMPONENTS[sparse["indices"]["componentType"]])
            rows = self._view(sparse["indices"], index_kind, (sparse["count"], 1)).ravel()
            values = values.copy()
            values[rows] = self._view(sparse["values"], kind, (sparse["count"], shape[1]))
        return values

    def _view(self, user: dict[str, Any], kind: np.dtype[Any], shape: tuple[int, int]) -> Array:
        view = _item(self._json["bufferViews"], user["bufferView"])
        start = view.get("byteOffset", 0)
        data = memoryview(self._buffer(view["buffer"]))[start : start + view["byteLength"]]
        strides = view.get("byteStride") or shape[1] * kind.itemsize, kind.itemsize
        offset = user.get("byteOffset", 0)
        # NumPy checks this too, but not when the buffer is empty.
        if (
            offset + (shape[0] - 1) * strides[0] + shape[1] * kind.itemsize > len(data)
            or min(start, strides[0]) < 0
        ):
            raise Malformed(f"is cut short: buffer {view['buffer']} ends before its data. Export it again.")
        self._most_rows = max(self._most_rows, shape[0])
        return np.ndarray(shape, kind, data, offset, strides)

    def _load_buffer(self, index: int) -> bytes:
        address = _item(self._json["buffers"], index).get("uri")
        if address is None:
            return self._binary
        if address.startswith("data:"):
            return base64.b64decode(address.partition(",")[2])
        file = self._folder / unquote(address).replace("\\", "/")
        if os.path.isfile(file):  # noqa: PTH113 - pathlib's fails on a long name
            return read_bytes(file)
        raise Malformed(
            f"keeps its data in {address!r:.200}, which cannot be read. Put it there, or use GLB."
        )


def _item(items: list[Any], index: int) -> Any:
    if index < 0:  # Python would count back from the end
        raise IndexError(f"it has the index {index}")
    return items[index]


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
