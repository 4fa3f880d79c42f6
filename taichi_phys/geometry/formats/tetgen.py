"""TetGen's pair of files, .node and .ele: a line of counts, then numbered rows."""

from pathlib import Path

from taichi_phys.arrays import Floats
from taichi_phys.files import read_bytes
from taichi_phys.geometry.cells import TET, Cells
from taichi_phys.geometry.formats import Malformed, uncommented
from taichi_phys.geometry.formats.streams import Stream, rows_named


def read(data: bytes, path: Path) -> tuple[Floats, list[Cells]]:
    stream, count, dimensions, extras = _table(data, path, ".node")
    if dimensions != 3:
        raise Malformed(f"has nodes in {dimensions} dimensions. Export a solid.")
    names, points = stream.named_rows(count, 3 + extras)
    stream.finish()

    stream, count, width, extras = _table(data, path, ".ele")
    if width not in (4, 10):
        raise Malformed(f"has cells of {width} nodes, and a tet has 4 or 10. Export a solid.")
    nodes = stream.whole(stream.named_rows(count, width + extras)[1][:, :width])
    stream.finish()
    return points[:, :3], [Cells(TET, rows_named(names, nodes))]


def _table(data: bytes, given: Path, suffix: str) -> tuple[Stream, int, int, int]:
    """One file's rows, their count, the values that matter in each, and the attributes that follow them."""
    if given.suffix.lower() != suffix:
        partner = given.with_suffix(suffix.upper() if given.suffix.isupper() else suffix)
        if not partner.exists():
            raise Malformed(f"is half of a TetGen mesh. Put '{partner.name}' beside it.")
        data = read_bytes(partner)
    name = f"the {suffix} file"
    header, _, body = uncommented(data).lstrip().encode().partition(b"\n")
    counts = Stream(name, header).rest("i8").tolist()
    if not 2 <= len(counts) <= 4 or min(counts) < 0:
        raise Malformed(f"has no line of counts at the top of {name}. Export it again.")
    return Stream(name, body), counts[0], counts[1], sum(counts[2:])
