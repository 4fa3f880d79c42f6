"""Wavefront OBJ. All of a file's objects and groups make one mesh."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from taichi_phys.arrays import Floats
from taichi_phys.geometry import limits
from taichi_phys.geometry.formats import Malformed, decoded
from taichi_phys.geometry.polygons import Polygons

KEYWORD = re.compile(r"[a-z][a-z0-9_]+|[gsolp]")
"""Statements that hold no surface. Anything else would be data that we silently lose."""

WINDOWS_NOT_FINITE = re.compile(r"1\.#(INF|IND|QNAN|SNAN)\d*")
"""How older C libraries print infinity and NaN. It would pass for the number 1 and a comment."""

FREE_FORM = {"surf"}
MOST_UNUSED = 0.1, 20
"""A file that stops in mid-line with more than this share and number of vertices unused was cut short."""


def read(data: bytes, path: Path) -> tuple[Floats, Polygons]:
    text = WINDOWS_NOT_FINITE.sub("nan", decoded(data))
    limits.VERTICES.require(text.count("\nv "))  # reading is slow, so the lines are counted first
    limits.TRIANGLES.require(text.count("\nf "))
    vertices: list[list[float]] = []
    uvs = [[0.0, 0.0]]  # for corners without any
    sizes: list[int] = []
    corners: list[tuple[int, int]] = []
    for number, (keyword, *words) in _statements(text):
        try:
            if keyword == "v":
                vertices.append(_numbers(words, "a vertex", least=3)[:3])
            elif keyword == "vt":
                uvs.append([*_numbers(words, "a texture coordinate", least=1), 0.0][:2])
            elif keyword == "f":
                corners += _face(words, len(vertices), len(uvs) - 1)
                sizes.append(len(words))
            elif keyword in FREE_FORM:
                raise Malformed("it starts a free-form surface. Export polygons instead")
            elif not KEYWORD.fullmatch(keyword) or re.match(r"[vf]\d", keyword):
                raise Malformed(f"{keyword[:20]!r} is no OBJ statement. Remove the line, or start it with #")
        except Malformed as problem:
            raise Malformed(f"cannot be read at line {number}: {problem}.") from None

    points, uv_indices = np.array(corners, int).reshape(-1, 2).T
    if len(uvs) == 1:  # some exporters write 'f 1/1/1' with no texture coordinates to refer to
        uv_indices = np.zeros_like(points)
    if points.max(initial=-1) >= len(vertices) or uv_indices.max(initial=0) >= len(uvs):
        wanted, held, what = (
            (points.max() + 1, len(vertices), "vertex")
            if points.max() >= len(vertices)
            else (uv_indices.max(), len(uvs) - 1, "texture coordinate")
        )
        raise Malformed(f"has a face that uses {what} {wanted}, but holds only {held}. Export it again.")
    unused = len(vertices) - len(np.unique(points))
    if not text.endswith("\n") and sizes and unused > max(MOST_UNUSED[0] * len(vertices), MOST_UNUSED[1]):
        raise Malformed(
            f"is cut short: it stops in mid-line with {unused} vertices unused. "
            "Export it again, or end its last line if it is whole."
        )
    corner_uvs = np.array(uvs)[uv_indices] if uv_indices.any() else None
    return np.array(vertices).reshape(-1, 3), Polygons(np.array(sizes, int), points, corner_uvs)


def _statements(text: str) -> Iterator[tuple[int, list[str]]]:
    pending: list[str] = []
    for number, line in enumerate(text.split("\n"), start=1):
        content = line.partition("#")[0].strip().lstrip("\ufeff")
        pending += content.removesuffix("\\").split()
        if pending and not (content.endswith("\\") and pending[0] in ("v", "vt", "vn", "f", "l")):
            yield number, [pending[0].lower(), *pending[1:]]
            pending = []
    if pending:
        raise Malformed("is cut short: its last line ends in a backslash. Export it again.")


def _numbers(words: list[str], what: str, least: int) -> list[float]:
    if len(words) < least:
        raise Malformed(
            f"{what} needs {least} numbers, but has {len(words)}. Is the file cut short? Export it again"
        )
    try:
        return [float(word) for word in words]
    except ValueError:
        given = " ".join(words)[:60]
        raise Malformed(f"{given!r} is not {what}. Write numbers like 1.5, with spaces between") from None


def _face(words: list[str], vertex_count: int, uv_count: int) -> list[tuple[int, int]]:
    """Each corner's vertex from 0, and its texture coordinate from 1."""
    parts = [word.split("/") for word in words]
    if len(words) < 3 or any(
        len(part) != len(parts[0]) or bool(part[-1]) != bool(parts[0][-1]) for part in parts
    ):
        raise Malformed("a face needs 3 or more corners of one form. Is the file cut short? Export it again")
    has_uv = [len(part) > 1 and part[1] not in ("", "0") for part in parts]
    return [
        (_index(part[0], vertex_count) - 1, _index(part[1], uv_count) if textured else 0)
        for part, textured in zip(parts, has_uv, strict=True)
    ]


def _index(word: str, count: int) -> int:
    """A negative index counts back from what has been read so far."""
    try:
        index = int(word)
    except ValueError:
        raise Malformed(f"{word[:20]!r} is not an index. Write whole numbers, with spaces between") from None
    if index == 0 or not -count <= index < 2**31:
        raise Malformed(f"the index {word:.20} is out of range. They count up from 1, or back from -1")
    return index if index > 0 else count + 1 + index
