"""STL, binary or text. Every triangle stores its own three corners."""

import re
from pathlib import Path

import numpy as np

from taichi_phys.arrays import Floats
from taichi_phys.geometry.formats import Malformed, decoded
from taichi_phys.geometry.polygons import Polygons

HEADER_BYTES = 84
FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def read(data: bytes, path: Path) -> tuple[Floats, Polygons]:
    # A binary file's header may begin with "solid" too, so its length decides.
    count = int.from_bytes(data[HEADER_BYTES - 4 : HEADER_BYTES], "little")
    spare = len(data) - HEADER_BYTES - count * FACET.itemsize
    if 0 <= spare < FACET.itemsize:
        vertices = np.frombuffer(data, FACET, count, HEADER_BYTES)["corners"].reshape(-1, 3).astype(float)
    else:
        vertices = _from_text(decoded(data).lower())
    return vertices, Polygons(np.full(len(vertices) // 3, 3), np.arange(len(vertices)))


def _from_text(text: str) -> Floats:
    if "\0" in text.rstrip("\0") or not re.search(r"^\s*solid", text, re.MULTILINE):
        raise Malformed("is not an STL file, or is cut short. Export it again.")
    facets = re.findall(r"^\s*facet\b", text, re.MULTILINE)
    corners = re.findall(r"^\s*vertex\s+(\S+)\s+(\S+)\s+(\S+)\s*$", text, re.MULTILINE)
    if not re.search(r"end\s?solid", text.rpartition("endfacet")[2]):
        raise Malformed("is cut short: it does not end with 'endsolid'. Export it again.")
    if len(corners) != 3 * len(facets):
        raise Malformed(f"has {len(facets)} facets but {len(corners)} whole vertices. Export it again.")
    try:
        return np.array(corners, float).reshape(-1, 3)
    except ValueError as error:
        raise Malformed(f"has a bad vertex ({error}). Write numbers like 1.5.") from None
