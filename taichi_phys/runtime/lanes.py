"""Scratch rows for a kernel that works on a block of elements at once.

A loop over a block's lanes that touches only such rows is one that LLVM turns into vector instructions. So
whatever varies in length, such as stages or forces, loops outside it. On a GPU a block is one element.
"""

from taichi_phys.runtime import backend
from taichi_phys.runtime.language import BLOCK, Template, Vec3, Vec4, func, macro, ti
from taichi_phys.runtime.vectors import element, made, zeros


@macro
def width() -> int:
    """How many elements a thread takes at once."""
    return BLOCK if backend.on_cpu() else 1


@macro
def blocks(count: Template) -> Template:
    return (count + (width() - 1)) >> (width().bit_length() - 1)


@macro
def scratch(rows: int) -> Template:
    return zeros(rows * width())


@macro
def at(row: Template, lane: Template) -> Template:
    return row * width() + lane


@macro
def get(cells: Template, row: Template, lane: Template) -> Vec3:
    """From three rows."""
    return _read(cells, [at(row + axis, lane) for axis in range(3)])


@macro
def put(cells: Template, row: Template, lane: Template, value: Vec3) -> None:
    _write(cells, [at(row + axis, lane) for axis in range(3)], value)


@macro
def load(cells: Template, row: int, lane: Template, value: Vec4) -> None:
    """Into four rows, as it lies in memory. When `loaded` reads it back, LLVM transposes the block."""
    _write(cells, [at(row, 4 * lane + part) for part in range(4)], value)


@macro
def loaded(cells: Template, row: int, lane: Template) -> Vec4:
    return _read(cells, [at(row, 4 * lane + part) for part in range(4)])


@func
def store(array: Template, index: int, value: Vec4) -> None:
    """`array[index] = value`, in one instruction. Taichi merges the four stores only after a load."""
    array[index] = ti.select((index & 1) == 2, array[index], value)


@func
def optional(array: Template, index: int) -> Template:
    """From a buffer that is left empty, and so reads as zeros, in a scene with no use for it."""
    return array[min(index, array.shape[0] - 1)]


def _read(cells: Template, places: list[Template]) -> Template:
    return made([element(cells, place) for place in places])


def _write(cells: Template, places: list[Template], value: Template) -> None:
    value = ti.lang.impl.expr_init(value)
    for part, place in enumerate(places):
        element(cells, place)._assign(element(value, part))
