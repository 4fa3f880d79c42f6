"""Readers of mesh files. Each returns vertices and polygons, or cells, as stored, or raises `Malformed`."""

import codecs
import re
from collections.abc import Sequence

import numpy as np

from taichi_phys.arrays import Floats
from taichi_phys.geometry.polygons import Polygons


class Malformed(Exception):
    """What is wrong with a file, worded to follow its name."""


def decoded(data: bytes) -> str:
    """Text as editors save it. Only comments and names can hold bytes that are not UTF-8."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", errors="replace")
    else:
        text = data.decode("utf-8-sig", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")


def uncommented(data: bytes) -> str:
    return re.sub(r"#.*", "", decoded(data))


def triangle_soup(parts: Sequence[tuple[Floats, Floats | None]]) -> tuple[Floats, Polygons]:
    """From the positions and any texture coordinates of corners, three to a triangle."""
    vertices, uvs = np.concatenate([corners for corners, _ in parts]), None
    if any(own is not None for _, own in parts):
        uvs = np.concatenate([np.zeros((len(corners), 2)) if own is None else own for corners, own in parts])
    return vertices, Polygons(np.full(len(vertices) // 3, 3), np.arange(len(vertices)), uvs)


def transformed(points: Floats, transform: Floats) -> Floats:
    """Not by a matrix product, whose rounding may differ between equal rows and spoil the weld."""
    return sum(points[:, [axis]] * transform[:3, axis] for axis in range(3)) + transform[:3, 3]
