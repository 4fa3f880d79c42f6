"""Stanford PLY: all the objects as one mesh, whose vertices say which they belong to."""

from typing import BinaryIO

import numpy as np

from taichi_phys.arrays import Array, Floats
from taichi_phys.geometry.polygons import Polygons, triangulate
from taichi_phys.output.exports import text
from taichi_phys.output.exports.exporter import MeshSeries, banner
from taichi_phys.output.exports.faces import as_polygons, joined
from taichi_phys.output.exports.figures import Figure, firsts_of, point_data, vertex_uvs

TYPES = {"f8": "double", "f4": "float", "i4": "int", "u1": "uchar"}
COLUMNS = {"position": "x y z", "velocity": "vx vy vz", "color": "red green blue", "uv": "s t"}


class PlySeries(MeshSeries):
    def _write_frame(self, file: BinaryIO, figures: list[Figure], time: float) -> None:
        firsts, points = firsts_of(figures), point_data(figures)
        faces = joined([figure.faces for figure in figures], firsts)
        links = np.concatenate([first + figure.links for figure, first in zip(figures, firsts, strict=True)])
        if (uvs := vertex_uvs(faces, len(points["position"]))) is not None:
            points["uv"] = uvs.astype("f4")
            if (uvs[faces.corners] == faces.uvs).all():  # only a seam needs those of the corners
                faces = faces._replace(uvs=None)
            elif np.ptp(faces.sizes):  # and readers fail on two lists that both vary in length
                faces = _in_triangles(faces, points["position"])
        columns = {
            name: column
            for field, values in points.items()
            for name, column in zip(COLUMNS.get(field, field).split(), np.atleast_2d(values.T), strict=True)
        }
        # Some readers take every binary list to be as long as the first.
        is_binary = len(np.unique(faces.sizes)) < 2
        count = "u1" if faces.sizes.max(initial=0) < 128 else "i4"
        header = [
            "ply",
            f"format {'binary_little_endian' if is_binary else 'ascii'} 1.0",
            f"comment {banner(time)}",
            f"element vertex {len(points['position'])}",
            *(f"property {TYPES[column.dtype.str[1:]]} {name}" for name, column in columns.items()),
        ]
        if len(faces.sizes):
            header += [f"element face {len(faces.sizes)}", f"property list {TYPES[count]} int vertex_indices"]
            header += [f"property list {TYPES[count]} float texcoord"] * (faces.uvs is not None)
        if len(links):
            header += [f"element edge {len(links)}", "property int vertex1", "property int vertex2"]
        file.write("\n".join([*header, "end_header\n"]).encode())
        if is_binary:
            file.writelines(
                [_records(*columns.values()), _binary_faces(faces, count), links.astype("<i4").tobytes()]
            )
        else:
            line = " ".join("%.9g" if column.dtype.kind == "f" else "%d" for column in columns.values())
            file.writelines(text.lines(f"{line}\n", np.column_stack([*columns.values()])))
            file.write(text.ragged_lines(lambda size: f"{size}{' %d' * size}\n", faces.sizes, faces.corners))
            file.writelines(text.lines("%d %d\n", links))


def _records(*columns: Array) -> bytes:
    fields = [(f"f{k}", column.dtype.newbyteorder("<"), column.shape[1:]) for k, column in enumerate(columns)]
    records = np.empty(len(columns[0]), fields)
    for (name, *_), column in zip(fields, columns, strict=True):
        records[name] = column
    return records.tobytes()


def _binary_faces(faces: Polygons, count: str) -> bytes:
    if not (rows := len(faces.sizes)):
        return b""
    columns = [faces.sizes.astype(count), faces.corners.reshape(rows, -1).astype("i4")]
    if faces.uvs is not None:
        columns += [(2 * faces.sizes).astype(count), faces.uvs.reshape(rows, -1).astype("f4")]
    return _records(*columns)


def _in_triangles(faces: Polygons, positions: Floats) -> Polygons:
    corners = triangulate(positions, faces)
    uvs = None if faces.uvs is None else faces.uvs[corners.ravel()]
    return as_polygons(faces.corners[corners])._replace(uvs=uvs)
