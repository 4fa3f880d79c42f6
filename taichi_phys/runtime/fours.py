"""Vec4s four to an element on a CPU, and singly on a GPU: for a `packed` kernel that treats all alike."""

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from taichi_phys.runtime import backend
from taichi_phys.runtime.language import BLOCK, Template, Vec4, macro, ti
from taichi_phys.runtime.memory import Buffer
from taichi_phys.runtime.vectors import element, made


class Fours(Buffer):
    """A view of a buffer. Its last element may reach into the room that follows every buffer."""

    def __init__(self, buffer: Buffer) -> None:
        self._buffer = buffer

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._buffer, name)
        if name != "storage" or not isinstance(value, np.ndarray):
            return value
        shape = -(-value.size // BLOCK), BLOCK
        return np.lib.stride_tricks.as_strided(value, shape, (BLOCK * value.itemsize, value.itemsize))


if TYPE_CHECKING:
    FoursArray: TypeAlias = Any
else:

    class _FoursArray(ti.types.ndarray):
        """Its element is settled when a kernel compiles."""

        dtype = property(
            lambda _: ti.types.vector(BLOCK, ti.f32) if backend.on_cpu() else Vec4, lambda _, value: None
        )

    FoursArray = _FoursArray(ndim=1)


@macro
def across(fours: Template, *parts: Template) -> Template:
    """A Vec4, once for each that the element holds."""
    return made([*parts] * (fours.get_shape()[0] // 4))


@macro
def fourths(fours: Template, part: int = 3) -> Template:
    """Each Vec4's `w`, or another part, in all its four places."""
    return made([element(fours, place & ~3 | part) for place in range(fours.get_shape()[0])])


@macro
def ending_in(fours: Template, others: Template) -> Template:
    """Each Vec4's x, y and z, and the `w` of another."""
    return made([element(others if at % 4 == 3 else fours, at) for at in range(fours.get_shape()[0])])
