"""STL, binary or text. Every triangle stores its own three corners."""

import re
from pathlib import Path

import numpy as np

from taichi_phys.arrays import Floats
from taichi_phys.geometry.formats import Malformed, decoded, triangle_soup
from taichi_phys.geometry.polygons import Polygons

HEADER_BYTES = 84
FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def read(data: bytes, path: Path) -> tuple[Floats, Polygons]:
    # A binary file's header may begin with "solid" too, so its length decides.
    count = int.from_bytes(data[HEADER_BYTES - 4 : HEADER_BYTES], "little")
    held, spare = divmod(len(data) - HEADER_BYTES, FACET.itemsize)
    if held == count or (held > count == spare == 0):  # a writer that streams may leave the count at zero
        vertices = np.frombuffer(data, FACET, held, HEADER_BYTES)["corners"].reshape(-1, 3).astype(float)
    elif "\0" not in (text := decoded(data).rstrip("\0")):
        vertices = _from_text(text.lower())
    else:
        raise Malformed(
            f"is cut short, or is not an STL file: it holds {max(held, 0):,} triangles, "
            f"but its header says {count:,}. Export it again."
        )
    return triangle_soup([(vertices, None)])


def _from_text(text: str) -> Floats:
    if not re.search(r"^[^\S\n]*solid", text, re.MULTILINE):
        raise Malformed("is not an STL file, or is cut short. Export it again.")
    facets = re.findall(r"^[^\S\n]*facet\b", text, re.MULTILINE)
    corners = re.findall(r"^[^\S\n]*vertex\s+(\S+)\s+(\S+)\s+(\S+)\s*$", text, re.MULTILINE)
    if re.findall(r"end\s?solid|^[^\S\n]*solid", text, re.MULTILINE)[-1].strip() == "solid":
        raise Malformed("is cut short: it does not end with 'endsolid'. Export it again.")
    if len(corners) != 3 * len(facets):
        raise Malformed(f"has {len(facets)} facets but {len(corners)} whole vertices. Export it again.")
    try:
        return np.array(corners, float).reshape(-1, 3)
    except ValueError as error:
        raise Malformed(f"has a bad vertex ({error!s:.80}). Write numbers like 1.5.") from None
