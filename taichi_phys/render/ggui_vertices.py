"""GGUI's vertices, handed over as NumPy arrays."""

import sys
from typing import Any

from taichi_phys.arrays import Array
from taichi_phys.runtime.language import Template, Vec4, func, ti

VERTEX_FLOATS, NORMAL, COLOR = 12, 3, 8
"""A position, a normal (or a sphere's radius), texture coordinates, then red, green, blue and opacity."""


def described(vertices: Array | None) -> Any:
    return sys.modules["taichi.ui.utils"].get_field_info(vertices)


@func
def paint_vertex(vertices: Template, index: int, color: Vec4) -> None:
    for part in ti.static(range(4)):
        vertices[VERTEX_FLOATS * index + COLOR + part] = color[part]
