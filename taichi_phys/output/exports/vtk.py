"""VTK's unstructured grids, as XML (.vtu) and in the legacy form (.vtk)."""

import base64
import zlib
from pathlib import Path
from typing import BinaryIO, NamedTuple
from xml.etree import ElementTree

import numpy as np

from taichi_phys.arrays import Array, Ints
from taichi_phys.geometry.polygons import Polygons
from taichi_phys.geometry.tets import TetMesh
from taichi_phys.output.exports.exporter import MeshSeries, banner
from taichi_phys.output.exports.faces import as_polygons, joined
from taichi_phys.output.exports.figures import Figure, firsts_of, point_data, vertex_uvs
from taichi_phys.output.targets import numbered
from taichi_phys.scene.matter import Matter
from taichi_phys.scene.rope import Rope

VERTEX, LINE, TRIANGLE, POLYGON, QUAD, TETRA = 1, 3, 5, 7, 9, 10
XML_TYPES = {"f8": "Float64", "f4": "Float32", "i4": "Int32", "u1": "UInt8"}
LEGACY_TYPES = {"f8": "double", "f4": "float", "i4": "int", "u1": "unsigned_char"}

ROLES = {"strain": "Scalars", "velocity": "Vectors", "uv": "TCoords"}
"""What ParaView colours by, points its glyphs along, and lays a texture on, until it is told otherwise."""


class Grid(NamedTuple):
    positions: Array
    cells: Polygons
    types: Ints
    point_data: dict[str, Array]
    field_data: dict[str, Array]
    """The time, and each object's number under its key."""


class VtuSeries(MeshSeries):
    """`shot.pvd` and `shot.vtu` both give shot_0000.vtu and so on, and shot.pvd."""

    def __init__(self, path: Path) -> None:
        self._is_named_by_index = path.suffix.lower() == ".pvd"
        super().__init__(path.with_suffix(".vtu") if self._is_named_by_index else path)

    def publish(self, interrupted: bool) -> Path:
        pattern = super().publish(interrupted)
        return self._collection(pattern) if self._is_named_by_index else pattern

    def _write_frame(self, file: BinaryIO, figures: list[Figure], time: float) -> None:
        def arrays(tag: str, named: dict[str, Array]) -> None:
            roles = "".join(f' {ROLES[name]}="{name}"' for name in named if name in ROLES)
            file.write(f"<{tag}{roles}>\n".encode())
            for name, values in named.items():
                data = values.astype(values.dtype.newbyteorder("<")).tobytes()
                size = f' NumberOfComponents="{values.shape[1]}"' if values.ndim > 1 else ""
                size += f' NumberOfTuples="{len(values)}"' * (tag == "FieldData")
                kind = XML_TYPES[values.dtype.str[1:]]
                file.write(f'<DataArray type="{kind}" Name="{name}"{size} format="binary">'.encode())
                file.writelines([_compressed(data), b"</DataArray>\n"])
            file.write(f"</{tag}>\n".encode())

        grid = _grid(figures, time)
        file.write(
            b'<?xml version="1.0"?>\n<VTKFile type="UnstructuredGrid" version="1.0" '
            b'byte_order="LittleEndian" header_type="UInt64" compressor="vtkZLibDataCompressor">\n'
            b"<UnstructuredGrid>\n"
        )
        arrays("FieldData", grid.field_data)
        file.write(
            f'<Piece NumberOfPoints="{len(grid.positions)}" NumberOfCells="{len(grid.types)}">\n'.encode()
        )
        arrays("Points", {"position": grid.positions})
        ends, types = grid.cells.sizes.cumsum(dtype="i4"), grid.types.astype("u1")
        arrays("Cells", {"connectivity": grid.cells.corners.astype("i4"), "offsets": ends, "types": types})
        arrays("PointData", grid.point_data)
        file.write(b"</Piece>\n</UnstructuredGrid>\n</VTKFile>\n")

    def _indexes(self, pattern: Path) -> dict[Path, str]:
        root = ElementTree.Element("VTKFile", type="Collection", version="1.0")
        entries = ElementTree.SubElement(root, "Collection")
        for frame, time in enumerate(self._times):
            ElementTree.SubElement(
                entries, "DataSet", timestep=repr(time), file=numbered(pattern, frame).name
            )
        ElementTree.indent(root)
        collection = f'<?xml version="1.0"?>\n{ElementTree.tostring(root).decode()}\n'
        return super()._indexes(pattern) | {self._collection(pattern): collection}

    def _collection(self, pattern: Path) -> Path:
        return self._series(pattern).with_suffix("").with_suffix(".pvd")


class LegacySeries(MeshSeries):
    def _write_frame(self, file: BinaryIO, figures: list[Figure], time: float) -> None:
        def block(heading: str, values: Array) -> None:
            file.writelines(
                [f"{heading}\n".encode(), values.astype(values.dtype.newbyteorder(">")).tobytes(), b"\n"]
            )

        def fields(named: dict[str, Array]) -> None:
            file.write(f"FIELD FieldData {len(named)}\n".encode())
            for name, values in named.items():
                width = values.shape[1] if values.ndim > 1 else 1
                block(f"{name} {width} {len(values)} {LEGACY_TYPES[values.dtype.str[1:]]}", values)

        grid = _grid(figures, time)
        sizes, corners, _ = grid.cells
        file.write(
            f"# vtk DataFile Version 4.2\n{banner(time)}\nBINARY\nDATASET UNSTRUCTURED_GRID\n".encode()
        )
        fields(grid.field_data)
        block(f"POINTS {len(grid.positions)} double", grid.positions)
        cells = np.insert(corners, sizes.cumsum() - sizes, sizes).astype("i4")
        block(f"CELLS {len(sizes)} {len(cells)}", cells)
        block(f"CELL_TYPES {len(sizes)}", grid.types.astype("i4"))
        file.write(f"POINT_DATA {len(grid.positions)}\n".encode())
        fields(grid.point_data)


def _compressed(data: bytes) -> bytes:
    """As one block, after a count of blocks, the size of a full one and of the last, and its size packed."""
    packed = zlib.compress(data, level=1)
    sizes = np.array([1, len(data), len(data), len(packed)] if data else [0, 0, 0], "<u8")
    return base64.b64encode(sizes.tobytes()) + (base64.b64encode(packed) if data else b"")


def _grid(figures: list[Figure], time: float) -> Grid:
    points, (cells, types) = point_data(figures), zip(*map(_cells, figures), strict=True)
    positions, everything = points.pop("position"), joined(cells, firsts_of(figures))
    if (uvs := vertex_uvs(everything, len(positions))) is not None:
        points["uv"] = uvs.astype("f4")
    numbers = {f"object:{figure.role.key}": np.array([figure.role.number], "i4") for figure in figures}
    return Grid(
        positions, everything, np.concatenate(types), points, {"TimeValue": np.array([time]), **numbers}
    )


def _cells(figure: Figure) -> tuple[Polygons, Ints]:
    item = figure.role.item
    cells: Ints
    if isinstance(item, Matter):
        cells, kind = np.arange(len(figure.positions))[:, None], VERTEX
    elif isinstance(item, Rope):
        cells, kind = figure.links, LINE
    elif isinstance(mesh := getattr(item, "mesh", None), TetMesh):
        cells, kind = mesh.tets, TETRA
    else:
        sizes = figure.faces.sizes
        return figure.faces, np.select([sizes == 3, sizes == 4], [TRIANGLE, QUAD], POLYGON)
    return as_polygons(cells), np.full(len(cells), kind)
