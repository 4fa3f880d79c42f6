"""Medit's text format: keywords, each followed by a count and that many rows."""

import re
from pathlib import Path

import numpy as np

from taichi_phys.arrays import Array, Floats
from taichi_phys.geometry.cells import BRICK, PYRAMID, TET, WEDGE, Cells
from taichi_phys.geometry.formats import Malformed, uncommented
from taichi_phys.geometry.formats.streams import Stream, rows_named

SOLIDS = {
    "tetrahedra": (TET, 4),
    "tetrahedrap2": (TET, 10),
    "tetrahedrap3": (TET, 20),
    "pyramids": (PYRAMID, 5),
    "prisms": (WEDGE, 6),
    "pentahedra": (WEDGE, 6),
    "hexahedra": (BRICK, 8),
    "hexaedra": (BRICK, 8),
    "hexahedraq2": (BRICK, 27),
}
"""Each keyword's shape, and its number of nodes."""


def read(data: bytes, path: Path) -> tuple[Floats, list[Cells]]:
    _, *parts = re.split(r"(?i)(?<!\S)(?!nan|inf)([a-z]\w+)", uncommented(data))
    sections = list(zip(parts[::2], parts[1::2], strict=True))
    bodies = {keyword.lower(): body for keyword, body in sections}
    if not {"meshversionformatted", "vertices"} <= bodies.keys():
        raise Malformed("is not a Medit file, or is cut short. Export it again.")
    if bodies.get("dimension", "3").split() != ["3"]:
        raise Malformed("is not a mesh in three dimensions. Export a solid.")
    points, blocks = _table("Vertices", bodies["vertices"], 3, "f8"), []
    for keyword, body in sections:
        if keyword.lower() in SOLIDS:
            shape, width = SOLIDS[keyword.lower()]
            blocks.append(
                Cells(shape, rows_named(np.arange(len(points)) + 1, _table(keyword, body, width, "i8")))
            )
        elif re.fullmatch(r"(?i)(tetrahedra|pyramids|prisms|hexahedra)[pq]\d|polyhedra", keyword):
            raise Malformed(f"has {keyword}, which cannot be read. Mesh it with tets of order 1.")
    return points, blocks


def _table(keyword: str, body: str, width: int, kind: str) -> Array:
    """Without the label that ends each row."""
    stream = Stream(keyword, body.encode())
    rows = stream.rows(stream.written_count(), width + 1, kind)
    stream.finish()
    return rows[:, :width]
