"""PLY, binary or text."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Array, Floats
from taichi_phys.geometry import limits
from taichi_phys.geometry.formats import Malformed, decoded
from taichi_phys.geometry.polygons import Polygons

TYPES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "float": "f4",
    "double": "f8",
    **{np.dtype(code).name: code for code in ("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8")},
}
BYTE_ORDERS = {"binary_little_endian": "<", "binary_big_endian": ">", "ascii": ""}
UV_NAMES = ("s", "t"), ("u", "v"), ("texture_u", "texture_v")
LIMITS = {"vertex": limits.VERTICES, "face": limits.TRIANGLES}
END_OF_HEADER = re.compile(rb"[\r\n][ \t]*end_header[ \t]*(\r\n|\n|\r)")
CUT_SHORT = "is cut short, or does not match its header. Export it again."


class Property(NamedTuple):
    name: str
    kind: str
    length_kind: str | None
    """Set for a list."""


class Element(NamedTuple):
    name: str
    rows: int
    properties: list[Property]


class Column(NamedTuple):
    values: Array
    sizes: Array
    """How many of the values each row has."""


def read(data: bytes, path: Path) -> tuple[Floats, Polygons]:
    if not END_OF_HEADER.search(data):  # it may be text in UTF-16
        data = decoded(data).encode()
    if not (end := END_OF_HEADER.search(data)):
        raise Malformed("is not a PLY file, or is cut short. Export it again.")
    order, elements = _header(decoded(data[: end.start()]))
    body = data[end.end() :]
    for name, rows, _ in elements:
        if name in LIMITS and rows <= len(body):  # or else it is cut short
            LIMITS[name].require(rows)
    if not order:
        # As a row of doubles, text is read by the same code.
        try:
            body = np.array(decoded(body).split(), np.float64).tobytes()
        except ValueError as error:
            raise Malformed(f"has a bad value ({error!s:.80}). Write numbers like 1.5.") from None
    tables, offset = {}, 0
    for element in elements:
        tables[element.name], offset = _table(body, offset, element, order)
    if body[offset:].strip() if order else len(body) > offset:
        raise Malformed("holds more than its header says. Export it again.")
    if "tristrips" in tables and "face" not in tables:
        raise Malformed("stores triangle strips. Export it with faces.")
    return _mesh(tables.get("vertex", {}), tables.get("face", {}))


def _header(text: str) -> tuple[str, list[Element]]:
    order, elements = None, list[Element]()
    for line in text.split("\n"):
        match line.lower().split():
            case ["format", name, _] if name in BYTE_ORDERS:
                order = BYTE_ORDERS[name]
            case ["element", name, rows] if rows.isdecimal() and len(rows) < 20:
                elements.append(Element(name, int(rows), []))
            case ["property", kind, name] if elements and kind in TYPES:
                elements[-1].properties.append(Property(name, TYPES[kind], None))
            case ["property", "list", length, kind, name] if elements and {length, kind} <= set(TYPES):
                elements[-1].properties.append(Property(name, TYPES[kind], TYPES[length]))
            case ["format" | "element" | "property", *_]:
                raise Malformed(f"has the bad header line {line[:60]!r}. Export it again.")
    if order is None:
        raise Malformed("has no 'format' line in its header. Export it again.")
    return order, elements


def _table(body: bytes, offset: int, element: Element, order: str) -> tuple[dict[str, Column], int]:
    """Read runs of rows whose lists are as long as those of the run's first row."""
    runs: list[Array] = []
    left = element.rows if element.properties else 0
    while left:
        layout = _row_layout(body, offset, element, order)
        most = min(left, (len(body) - offset) // layout.itemsize, 2 * len(runs[-1]) + 16 if runs else left)
        if not most:
            raise Malformed(CUT_SHORT)
        rows = np.frombuffer(body, layout, most, offset)
        for index, item in enumerate(element.properties):
            if item.length_kind:
                differs = rows[f"length{index}"] != rows[f"length{index}"][0]
                rows = rows[: differs.argmax()] if differs.any() else rows
        runs.append(rows)
        left, offset = left - len(rows), offset + rows.nbytes
    columns = {}
    for index, item in enumerate(element.properties if runs else []):
        parts = [rows[f"values{index}"] for rows in runs]
        sizes = np.repeat([part.shape[1] for part in parts], [len(part) for part in parts])
        columns[item.name] = Column(np.concatenate([part.ravel() for part in parts]).astype(float), sizes)
    return columns, offset


def _row_layout(body: bytes, offset: int, element: Element, order: str) -> np.dtype[np.void]:
    def stored(kind: str) -> np.dtype[np.generic]:
        return np.dtype(order + kind if order else np.float64)

    fields: list[tuple[str, np.dtype[np.generic], tuple[int, ...]]] = []
    for index, item in enumerate(element.properties):
        length = 1
        if item.length_kind:
            kind = stored(item.length_kind)
            if offset + kind.itemsize > len(body):
                raise Malformed(CUT_SHORT)
            given = float(np.frombuffer(body, kind, 1, offset)[0])
            if not (0 <= given * stored(item.kind).itemsize <= len(body) and given.is_integer()):
                raise Malformed(CUT_SHORT)
            length, offset = int(given), offset + kind.itemsize
            fields.append((f"length{index}", kind, ()))
        fields.append((f"values{index}", stored(item.kind), (length,)))
        offset += length * stored(item.kind).itemsize
    return np.dtype(fields)


def _mesh(vertex: dict[str, Column], face: dict[str, Column]) -> tuple[Floats, Polygons]:
    corners = face.get("vertex_indices") or face.get("vertex_index")
    if corners is None:
        raise Malformed("has no faces: it may be a point cloud. Export a surface.")
    if not all(axis in vertex and (vertex[axis].sizes == 1).all() for axis in "xyz"):
        raise Malformed("has no x, y and z for its vertices. Export it again.")
    vertices = np.column_stack([vertex[axis].values for axis in "xyz"])
    if len(unknown := corners.values[~np.isin(corners.values, np.arange(len(vertices)))]):
        raise Malformed(
            f"has a face that uses vertex {unknown[0]:.15g}, but holds 0 to {len(vertices) - 1}. "
            "Export it again."
        )
    indices, uvs = corners.values.astype(int), None
    for names in UV_NAMES:
        if all(name in vertex and (vertex[name].sizes == 1).all() for name in names):
            uvs = np.column_stack([vertex[name].values for name in names])[indices]
    if "texcoord" in face and np.array_equal(face["texcoord"].sizes, 2 * corners.sizes):
        uvs = face["texcoord"].values.reshape(-1, 2)
    return vertices, Polygons(corners.sizes, indices, uvs)
