"""Wavefront OBJ: an `o` for each object, with its polygons and texture coordinates."""

from typing import BinaryIO, NamedTuple

import numpy as np

from taichi_phys.arrays import Floats
from taichi_phys.geometry.polygons import Polygons
from taichi_phys.output.exports import names, text
from taichi_phys.output.exports.cast import Cast, full_name
from taichi_phys.output.exports.exporter import MeshSeries, banner
from taichi_phys.output.exports.figures import Figure, firsts_of
from taichi_phys.scene.matter import Matter
from taichi_phys.scene.rope import Rope


class ObjSeries(MeshSeries):
    readings = ("velocities",)

    def begin(self, cast: Cast) -> None:
        super().begin(cast)
        self._names = names.distinct(names.word(full_name(role.item)) for role in self._figures.roles)
        self._known: dict[int, _Written] = {}

    def _write_frame(self, file: BinaryIO, figures: list[Figure], time: float) -> None:
        file.write(f"# {banner(time)}\n".encode())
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
        # One for each vertex, in their order, and more at a seam. Islands that overlap stay apart.
        table, numbers = np.unique(np.column_stack([faces.corners, faces.uvs]), axis=0, return_inverse=True)
        corner, indices, uvs = " %d/%d", np.column_stack([indices, first_uv + 1 + numbers]), table[:, 1:]
    polygons = text.ragged_lines(lambda size: f"f{corner * size}\n", faces.sizes, indices)
    return _Written(faces, (first, first_uv), b"".join([*text.lines("vt %r %r\n", uvs), polygons]), len(uvs))
