"""VTK's legacy format, text or binary, and the cells that it shares with VTU."""

import re
from pathlib import Path

import numpy as np

from taichi_phys.arrays import Array, Floats, Ints
from taichi_phys.geometry.cells import BRICK, PYRAMID, TET, WEDGE, Cells
from taichi_phys.geometry.formats import Malformed, decoded
from taichi_phys.geometry.formats.streams import Stream, rows_named

VOXEL = 11
SOLIDS = {
    TET: (10, 24, 71, 78),
    PYRAMID: (14, 27),
    WEDGE: (13, 26, 31, 32, 73, 80),
    BRICK: (VOXEL, 12, 25, 29, 33, 72, 79),
}
"""The cell types of each shape."""

NOT_SOLID = (*range(10), 21, 22, 23, 28, 30, 34, 35, 36, 68, 69, 70, 75, 76, 77)
NUMBER_TYPES = {"float": "f4", "double": "f8", "int": "i4", "vtktypeint32": "i4", "vtktypeint64": "i8"}


def read(data: bytes, path: Path) -> tuple[Floats, list[Cells]]:
    pattern = r"(?i)\s*# vtk.*\n.*\n\s*(ascii|binary)\s+dataset\s+(\w+)"
    if not (header := re.match(pattern, decoded(data[:4096]))):
        raise Malformed("is not a VTK file, or is cut short. Export it again.")
    if header[2].upper() != "UNSTRUCTURED_GRID":
        raise Malformed(f"holds {header[2]:.40}, not tets. Save it as an unstructured grid.")
    file = _Legacy(data, is_binary=header[1].lower() == "binary")

    count, kind = file.find(r"POINTS\s+(\d{1,18})\s+(\w+)")
    points = file.numbers("POINTS", 3 * int(count), kind).reshape(-1, 3)
    count, size, offset_kind = file.find(r"CELLS\s+(\d{1,18})\s+(\d{1,18})(?:\s+OFFSETS\s+(\w+))?")
    if offset_kind:  # since version 5.1
        offsets = file.numbers("OFFSETS", int(count), offset_kind).astype(int)
        nodes = file.numbers("CONNECTIVITY", int(size), *file.find(r"CONNECTIVITY\s+(\w+)")).astype(int)
        starts, sizes = offsets[:-1], np.diff(offsets)
    else:
        nodes = file.numbers("CELLS", int(size), "int")
        starts = _after_each_size(nodes.tolist())
        sizes = nodes[starts - 1]
    types = file.numbers("CELL_TYPES", int(*file.find(r"CELL_TYPES\s+(\d{1,18})")), "int")
    return points, solid_cells(len(points), nodes, starts, sizes, types)


def solid_cells(point_count: int, nodes: Ints, starts: Ints, sizes: Ints, types: Ints) -> list[Cells]:
    """Each cell's nodes are a run of `nodes`."""
    damaged = Malformed("has cells that do not match their counts or types. Export it again.")
    if (
        len(types) != len(starts)
        or (np.minimum(starts, sizes) < 0).any()
        or (sizes > len(nodes) - starts).any()
    ):
        raise damaged
    blocks = []
    for kind in np.setdiff1d(types, NOT_SOLID).tolist():
        if not (shape := next((shape for shape, kinds in SOLIDS.items() if kind in kinds), None)):
            raise Malformed(f"has cells of VTK type {kind}, which cannot be read. Cut them into tets first.")
        for size in np.unique(sizes[types == kind]):
            if size < shape:
                raise damaged
            rows = nodes[starts[(types == kind) & (sizes == size), None] + np.arange(size)]
            rows = rows[:, [0, 1, 3, 2, 4, 5, 7, 6]] if kind == VOXEL else rows
            blocks.append(Cells(shape, rows_named(np.arange(point_count), rows)))
    return blocks


def _after_each_size(numbers: list[int]) -> Ints:
    starts, at = [], 0
    while at < len(numbers):
        starts.append(at + 1)
        at += 1 + max(numbers[at], 0)
    return np.array(starts, int)


class _Legacy:
    """Reads on from one keyword to another, past whatever lies between."""

    def __init__(self, data: bytes, is_binary: bool) -> None:
        self._is_binary = is_binary
        self._rest = (data if is_binary else decoded(data).encode()).lstrip().split(b"\n", 2)[-1]

    def find(self, heading: str) -> list[str]:
        found = re.search(heading.encode() + (rb"[ \r]*\n" if self._is_binary else b""), self._rest, re.I)
        if not found:
            keyword = heading.partition("\\")[0]
            raise Malformed(f"is cut short, or holds no tets: it has no {keyword}. Export it again.")
        self._rest = self._rest[found.end() :]
        return [group.decode() for group in found.groups(b"")]

    def numbers(self, name: str, count: int, kind: str) -> Array:
        if (stored := NUMBER_TYPES.get(kind.lower())) is None:
            raise Malformed(f"stores {name} as '{kind:.40}'. Save it with {', '.join(NUMBER_TYPES)}.")
        if self._is_binary:
            return Stream(name, self._rest, ">").take(count, stored)
        stream = Stream(name, re.split(rb"\s[A-Za-z_]{4}", self._rest, maxsplit=1)[0])
        values = stream.take(count, stored)
        stream.finish()
        return values
