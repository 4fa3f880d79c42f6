"""VTK's XML unstructured grids: text, base64 or raw, compressed or not."""

import base64
import lzma
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from taichi_phys.arrays import Array, Floats
from taichi_phys.geometry import topology
from taichi_phys.geometry.cells import Cells
from taichi_phys.geometry.formats import Malformed, decoded
from taichi_phys.geometry.formats.streams import Stream
from taichi_phys.geometry.formats.vtk import solid_cells

DECOMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    "vtkZLibDataCompressor": zlib.decompress,
    "vtkLZMADataCompressor": lzma.decompress,
}
NUMBER_TYPES = {"Float32": "f4", "Float64": "f8"} | {
    f"{name}{8 * size}": f"{letter}{size}"
    for name, letter in [("Int", "i"), ("UInt", "u")]
    for size in (1, 2, 4, 8)
}


def read(data: bytes, path: Path) -> tuple[Floats, list[Cells]]:
    try:
        grid = _Grid(data)
        pieces = [grid.piece(piece) for piece in grid.root.iterfind("UnstructuredGrid/Piece")]
    except (ElementTree.ParseError, KeyError, ValueError, zlib.error, lzma.LZMAError):
        raise Malformed("is not a VTU file, or is cut short or damaged. Export it again.") from None
    if not pieces:
        raise Malformed("holds no tets. Save it as an unstructured grid.")
    return pieces[0] if len(pieces) == 1 else _joined(pieces)


def _joined(pieces: list[tuple[Floats, list[Cells]]]) -> tuple[Floats, list[Cells]]:
    """Each piece has its own copy of the points that it shares with another."""
    points = np.concatenate([points for points, _ in pieces])
    first, numbers = topology.first_appearances(points + 0.0)
    offsets = np.cumsum([0] + [len(points) for points, _ in pieces[:-1]])
    return points[first], [
        Cells(shape, numbers[nodes + offset])
        for (_, blocks), offset in zip(pieces, offsets, strict=True)
        for shape, nodes in blocks
    ]


class _Grid:
    def __init__(self, data: bytes) -> None:
        # Raw appended data is not XML, so it is cut off before the rest is parsed.
        appendix = re.search(rb"<AppendedData([^>]*)>\s*_", data)
        self._appended = data[appendix.end() :].rpartition(b"</AppendedData>")[0] if appendix else b""
        self._is_raw = bool(appendix and b"raw" in appendix[1])
        self.root = ElementTree.fromstring(
            decoded(data[: appendix.start()] + b"</VTKFile>" if appendix else data).strip()
        )
        self._byte_order = ">" if self.root.get("byte_order") == "BigEndian" else "<"
        self._size = NUMBER_TYPES[self.root.get("header_type", "UInt32")]

    def piece(self, piece: ElementTree.Element) -> tuple[Floats, list[Cells]]:
        points = self._array(piece, "Points/DataArray").reshape(int(piece.attrib["NumberOfPoints"]), 3)
        nodes, ends, types = (
            self._array(piece, f"Cells/DataArray[@Name='{name}']").astype(int)
            for name in ("connectivity", "offsets", "types")
        )
        sizes = np.diff(ends, prepend=0)
        return points, solid_cells(len(points), nodes, ends - sizes, sizes, types)

    def _array(self, piece: ElementTree.Element, place: str) -> Array:
        if (array := piece.find(place)) is None:
            raise KeyError(place)
        name, kind = array.get("Name", "Points"), NUMBER_TYPES[array.attrib["type"]]
        text = "".join([array.text or "", *(child.tail or "" for child in array)]).encode()
        if (form := array.get("format", "ascii")) == "ascii":
            return Stream(name, text).rest(kind)
        is_appended = form == "appended"
        stored = self._appended[int(array.attrib["offset"]) :] if is_appended else text
        if not (is_appended and self._is_raw):  # a header and its data may be encoded, and padded, apart
            stored = b"".join(map(base64.b64decode, re.findall(rb"[^=]+=*", stored)))
        return Stream(name, self._unpacked(Stream(name, stored, self._byte_order)), self._byte_order).rest(
            kind
        )

    def _unpacked(self, stream: Stream) -> bytes:
        if not (compressor := self.root.get("compressor")):
            return stream.raw(stream.counts(1, self._size)[0])
        if compressor not in DECOMPRESSORS:
            raise Malformed(f"is packed by {compressor}, which cannot be read. Save it with ZLib.")
        sizes = stream.counts(stream.counts(3, self._size)[0], self._size)
        return b"".join(DECOMPRESSORS[compressor](stream.raw(size)) for size in sizes)
