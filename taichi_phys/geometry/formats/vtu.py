"""VTK's XML unstructured grids: text, base64 or raw, compressed or not."""

import base64
import itertools
import lzma
import re
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from taichi_phys.arrays import Array, Floats
from taichi_phys.geometry import limits, topology
from taichi_phys.geometry.cells import Cells
from taichi_phys.geometry.formats import Malformed, markup
from taichi_phys.geometry.formats.streams import Stream
from taichi_phys.geometry.formats.vtk import solid_cells

DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "vtkZLibDataCompressor": zlib.decompressobj,
    "vtkLZMADataCompressor": partial(lzma.LZMADecompressor, memlimit=2**27),  # twice the highest preset's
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
    except (KeyError, ValueError, zlib.error, lzma.LZMAError):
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
        appended = data[appendix.end() :].rpartition(b"</AppendedData>")[0] if appendix else b""
        self._is_raw = bool(appendix and b"raw" in appendix[1])
        self.root = markup.parse(data[: appendix.start()] + b"</VTKFile>" if appendix else data)
        arrays = self.root.iterfind(".//DataArray[@format='appended']")
        offsets = sorted({int(array.attrib["offset"]) for array in arrays} | {len(appended)})
        self._appended = {start: appended[start:end] for start, end in itertools.pairwise(offsets)}
        self._numbers = 0
        self._byte_order = ">" if self.root.get("byte_order") == "BigEndian" else "<"
        self._size = NUMBER_TYPES[self.root.get("header_type", "UInt32")]

    def piece(self, piece: Element) -> tuple[Floats, list[Cells]]:
        points = self._array(piece, "Points/DataArray").reshape(int(piece.attrib["NumberOfPoints"]), 3)
        nodes, ends, types = (
            self._array(piece, f"Cells/DataArray[@Name='{name}']").astype(int)
            for name in ("connectivity", "offsets", "types")
        )
        sizes = np.diff(ends, prepend=0)
        return points, solid_cells(len(points), nodes, ends - sizes, sizes, types)

    def _array(self, piece: Element, place: str) -> Array:
        if (array := piece.find(place)) is None:
            raise KeyError(place)
        name, kind = array.get("Name", "Points"), NUMBER_TYPES[array.attrib["type"]]
        text = "".join([array.text or "", *(child.tail or "" for child in array)]).encode()
        if (form := array.get("format", "ascii")) == "ascii":
            return Stream(name, text).rest(kind)
        is_appended = form == "appended"
        stored = self._appended[int(array.attrib["offset"])] if is_appended else text
        if not (is_appended and self._is_raw):  # a header and its data may be encoded, and padded, apart
            stored = b"".join(map(base64.b64decode, re.findall(rb"[^=]+=*", stored)))
        unpacked = self._unpacked(Stream(name, stored, self._byte_order), np.dtype(kind).itemsize)
        return Stream(name, unpacked, self._byte_order).rest(kind)

    def _unpacked(self, stream: Stream, number_size: int) -> bytes:
        if not (compressor := self.root.get("compressor")):
            data = stream.raw(stream.counts(1, self._size)[0])
            self._count(len(data) // number_size)
            return data
        if compressor not in DECOMPRESSORS:
            raise Malformed(f"is packed by {compressor!r:.40}, which cannot be read. Save it with ZLib.")
        count, usual, last = stream.counts(3, self._size)
        blocks = [stream.raw(size) for size in stream.counts(count, self._size)]
        sizes = [usual] * (count - 1) + [last or usual] * bool(count)
        self._count(sum(map(abs, sizes)) // number_size)
        return b"".join(_inflated(compressor, *each) for each in zip(blocks, sizes, strict=True))

    def _count(self, numbers: int) -> None:
        self._numbers += numbers
        limits.UNPACKED_NUMBERS.require(self._numbers)


def _inflated(compressor: str, block: bytes, size: int) -> bytes:
    """It stops at the size that the header gave, however much more the block would make."""
    decompressor = DECOMPRESSORS[compressor]()
    data = decompressor.decompress(block, abs(size) + 1)
    if len(data) > size or not decompressor.eof:
        raise ValueError(size)
    return data
