"""Wavefront OBJ: an `o` for each object, with its polygons and texture coordinates."""

from typing import BinaryIO, NamedTuple

import numpy as np

from taichi_phys.arrays import Floats
from taichi_phys.geometry import topology
from taichi_phys.geometry.polygons import Polygons
from taichi_phys.output.exports import names, text
from taichi_phys.output.exports.cast import Cast, full_name
from taichi_phys.output.exports.exporter import MeshSeries
from taichi_phys.output.exports.figures import Figure, firsts_of
from taichi_phys.scene.matter import Matter
from taichi_phys.scene.rope import Rope

UNSAFE = " #\\/"
"""A space parts words, a hash starts a comment, a backslash joins lines, and importers make paths."""


class ObjSeries(MeshSeries):
    readings = ("velocities",)

    def begin(self, cast: Cast) -> None:
        super().begin(cast)
        given = (full_name(role.item)[: names.LONGEST] for role in self._figures.roles)
        self._names = names.distinct(names.escaped(name, UNSAFE) for name in given)
        self._known: dict[int, _Written] = {}

    def _write_frame(self, file: BinaryIO, figures: list[Figure], time: float) -> None:
        file.write(f"# taichi_phys: metres, Z up, at {time:.9g} s\n".encode())
        uv_count = 0
        for index, (figure, first) in enumerate(zip(figures, firsts_of(figures), strict=True)):
            file.write(f"o {self._names[index]}\n".encode())
            file.writelines(text.lines("v %.9g %.9g %.9g\n", figure.positions))
            if isinstance(figure.role.item, Matter):
                file.writelines(text.lines("p %d\n", first + 1 + np.arange(len(figure.positions))))
            elif isinstance(figure.role.item, Rope):
                file.writelines(text.lines("l %d %d\n", first + 1 + figure.links))
            else:
                known = self._known.get(index)
                if not known or known.faces is not figure.faces or known.firsts != (first, uv_count):
                    known = self._known[index] = _written(figure.faces, first, uv_count)
                file.write(known.lines)
                uv_count += known.uv_count


class _Written(NamedTuple):
    """Faces as text, which lasts until a cloth tears."""

    faces: Polygons
    firsts: tuple[int, int]
    """The vertices and the texture coordinates that come before its own."""
    lines: bytes
    uv_count: int


def _written(faces: Polygons, first: int, first_uv: int) -> _Written:
    corner, indices = " %d", first + 1 + faces.corners
    uvs: Floats = np.zeros((0, 2))
    if faces.uvs is not None:
        rows, numbers = topology.first_appearances(faces.uvs + 0.0)
        corner, indices, uvs = " %d/%d", np.column_stack([indices, first_uv + 1 + numbers]), faces.uvs[rows]
    polygons = text.ragged_lines(lambda size: f"f{corner * size}\n", faces.sizes, indices)
    return _Written(faces, (first, first_uv), b"".join([*text.lines("vt %r %r\n", uvs), polygons]), len(uvs))
