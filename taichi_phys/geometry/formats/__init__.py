"""Readers of mesh files. Each returns vertices and polygons, or cells, as stored, or raises `Malformed`."""

import codecs
import re

from taichi_phys.arrays import Floats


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


def transformed(points: Floats, transform: Floats) -> Floats:
    """Not by a matrix product, whose rounding may differ between equal rows and spoil the weld."""
    return sum(points[:, [axis]] * transform[:3, axis] for axis in range(3)) + transform[:3, 3]
