"""Gmsh's MSH 2, 4.0 and 4.1, text or binary."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from taichi_phys.arrays import Floats, Ints
from taichi_phys.geometry.cells import BRICK, PYRAMID, TET, WEDGE, Cells
from taichi_phys.geometry.formats import Malformed, decoded
from taichi_phys.geometry.formats.streams import Stream, rows_named

SOLIDS = {
    TET: {4: 4, 11: 10, 29: 20, 30: 35, 31: 56},
    PYRAMID: {7: 5, 14: 14, 19: 13, 118: 30},
    WEDGE: {6: 6, 13: 18, 18: 15, 90: 40},
    BRICK: {5: 8, 12: 27, 17: 20, 92: 64, 93: 125},
}
"""For each shape, its element types and their numbers of nodes."""

POINTS_AND_LINES = {15: 1, 1: 2, 8: 3, 26: 4, 27: 5, 28: 6}
SURFACES = {2: 3, 9: 6, 20: 9, 21: 10, 22: 12, 23: 15, 24: 15, 25: 21, 3: 4, 10: 9, 16: 8, 36: 16, 37: 25}
NODE_COUNTS = (
    POINTS_AND_LINES | SURFACES | {kind: n for kinds in SOLIDS.values() for kind, n in kinds.items()}
)


def read(data: bytes, path: Path) -> tuple[Floats, list[Cells]]:
    header = re.search(r"\$MeshFormat\s+([24](?:\.\d)?)\s+([01])\s+([48])\s", decoded(data[:65536]))
    if not header:
        raise Malformed("is not a Gmsh file of version 2 or 4. Export it again.")
    version, is_binary = float(header[1]), header[2] == "1"
    byte_order = (
        (">" if b"\n\0\0\0\1" in data.partition(b"$EndMeshFormat")[0] else "<") if is_binary else None
    )
    data = data if is_binary else decoded(data).encode()
    layout = _Version2(is_binary) if version < 4 else _Version4(version < 4.1, f"u{header[3]}")

    nodes = [block for stream in _sections(data, "Nodes", byte_order) for block in layout.nodes(stream)]
    elements = defaultdict(list)
    for stream in _sections(data, "Elements", byte_order):
        for kind, rows in layout.elements(stream):
            elements[kind].append(rows)
    if not nodes:
        raise Malformed("has no nodes. Mesh the model before saving it.")
    names, points = (np.concatenate(column) for column in zip(*nodes, strict=True))
    return points, [
        Cells(shape, rows_named(names, np.concatenate(elements[kind])))
        for shape, kinds in SOLIDS.items()
        for kind in kinds
        if kind in elements
    ]


def _sections(data: bytes, name: str, byte_order: str | None) -> Iterator[Stream]:
    starts = [found.end() for found in re.finditer(rf"\${name}[ \t\r]*\n".encode(), data)]
    if not starts:
        cure = "Save it with Mesh.SaveParametric = 0" if b"$ParametricNodes" in data else "Export it again"
        raise Malformed(f"has no ${name} section. {cure}.")
    for start in starts:
        if (end := data.find(f"$End{name}".encode(), start)) < 0:
            raise Malformed(f"is cut short: it has no $End{name}. Export it again.")
        yield (stream := Stream(f"${name}", data[start:end], byte_order))
        stream.finish()


def _node_count(kind: int) -> int:
    if kind not in NODE_COUNTS:
        raise Malformed(f"has elements of type {kind}, which cannot be read. Mesh it with tets of order 1.")
    return NODE_COUNTS[kind]


class _Version2:
    """One list of nodes and one of elements. Their counts are text, even in a binary file."""

    def __init__(self, is_binary: bool) -> None:
        self._is_binary = is_binary

    def nodes(self, stream: Stream) -> Iterator[tuple[Ints, Floats]]:
        yield stream.named_rows(stream.written_count(), 3)

    def elements(self, stream: Stream) -> Iterator[tuple[int, Ints]]:
        left = stream.written_count()
        while left > 0:
            if self._is_binary:
                kind, count, tags = stream.counts(3)
                skipped = 1 + tags
            else:
                (_, kind, skipped), count = stream.counts(3), 1
            width = _node_count(kind)
            yield kind, stream.rows(count, max(skipped, 0) + width, "i4")[:, -width:]
            left -= count


class _Version4:
    """A block for each entity of the model. 4.1 gave nodes' numbers a list of their own, and more bits."""

    def __init__(self, is_early: bool, size: str) -> None:
        self._is_early, self._size = is_early, size

    def nodes(self, stream: Stream) -> Iterator[tuple[Ints, Floats]]:
        for dimension, is_parametric, count in self._blocks(stream):
            width = 3 + (abs(dimension) if is_parametric else 0)
            if self._is_early:
                names, places = stream.named_rows(count, width)
            else:
                names, places = stream.take(count, self._size), stream.rows(count, width, "f8")
            yield names, places[:, :3]

    def elements(self, stream: Stream) -> Iterator[tuple[int, Ints]]:
        for _, kind, count in self._blocks(stream):
            yield (
                kind,
                stream.rows(count, 1 + _node_count(kind), "i4" if self._is_early else self._size)[:, 1:],
            )

    def _blocks(self, stream: Stream) -> Iterator[tuple[int, int, int]]:
        for _ in range(stream.counts(2 if self._is_early else 4, self._size)[0]):
            first, second, kind = stream.counts(3)
            yield second if self._is_early else first, kind, stream.counts(1, self._size)[0]
