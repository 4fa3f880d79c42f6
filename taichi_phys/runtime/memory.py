"""The one owner of device memory.

On a CPU a buffer is a NumPy array that kernels work on in place. On a GPU it is a Taichi ndarray, which
the garbage collector would never free (Taichi issue 8763).
"""

import math
import weakref
from typing import Any

import numpy as np

from taichi_phys.arrays import Array
from taichi_phys.errors import SimulationError
from taichi_phys.runtime import backend
from taichi_phys.runtime.language import ti

GROWTH = 1.125
"""A buffer that is full grows to this many times what it must hold."""

ALIGNMENT = 64
"""Bytes. A `packed` kernel takes it that each vector lies at a multiple of its size."""


class Buffer:
    """A row of f32 or i32 scalars, vectors or matrices. The first axis of `values` runs along the row."""

    def __init__(self, shape: tuple[int, ...], is_float: bool) -> None:
        self.dtype = np.dtype(np.float32 if is_float else np.int32)
        self.version = 0
        """Rises whenever the storage is freed, after which its address must not be used."""
        self._allocate(shape)

    def _allocate(self, shape: tuple[int, ...]) -> None:
        """Zeros, on every back end."""
        self.shape, self._content = shape, b""
        # Taichi refuses an empty array, so an empty buffer holds one unused element.
        length, element = max(shape[0], 1), shape[1:]
        self.storage: Any = (
            _aligned_zeros((length, *element), self.dtype)
            if backend.on_cpu()
            else ti.ndarray(element_type(element, ti.f32 if self.dtype == np.float32 else ti.i32), length)
        )

    def __len__(self) -> int:
        return int(self.shape[0])

    @property
    def python_type(self) -> type:
        return float if self.dtype == np.float32 else int

    def read(self) -> Array:
        values: Array = self.storage.copy() if self._is_on_host else self.storage.to_numpy()
        return values[: len(self)]

    def take(self, indices: Array) -> Array:
        """Some of the elements."""
        return (self.storage if self._is_on_host else self.storage.to_numpy()).take(indices, axis=0)

    def first(self) -> int:
        """The value of a count or a flag."""
        return int((self.storage if self._is_on_host else self.storage.to_numpy())[0])

    def write(self, values: Array) -> None:
        assert values.shape == self.shape, (values.shape, self.shape)
        if self._is_on_host:
            self.storage[: len(self)] = values
        elif len(self):
            self.storage.from_numpy(np.ascontiguousarray(values, self.dtype))

    def update(self, values: Array) -> None:
        """`write`, for a buffer that nothing else writes to. The same values again cost no wait."""
        if (content := values.tobytes()) != self._content:
            self.write(values)
            self._content = content

    def take_flag(self) -> bool:
        """Whether a kernel has raised it since it was last taken."""
        if is_raised := bool(self.first()):
            self.write(np.zeros(1, int))
        return is_raised

    @property
    def _is_on_host(self) -> bool:
        return isinstance(self.storage, np.ndarray)


class Memory:
    """Allocates buffers, and frees them all when it is closed or collected."""

    def __init__(self) -> None:
        self._buffers: list[Buffer] = []
        self._program = weakref.ref(backend.program())
        self._finalizer = weakref.finalize(self, _free, self._buffers, self._program)
        self._finalizer.atexit = False

    def upload(self, values: Array) -> Buffer:
        return self.refill(
            self.zeros(*values.shape, dtype=float if values.dtype.kind == "f" else int), values
        )

    def zeros(self, *shape: int, dtype: type = float) -> Buffer:
        self._buffers.append(Buffer(shape, is_float=dtype is float))
        return self._buffers[-1]

    def refill(self, buffer: Buffer, values: Array) -> Buffer:
        """Write values of any length."""
        if len(values) != len(buffer):
            self._resize(buffer, len(values))
        buffer.write(values)
        return buffer

    def reserve(self, buffer: Buffer, length: int) -> None:
        """Make room for `length` elements. If the buffer has to grow, what it held is lost."""
        if length > len(buffer):
            self._resize(buffer, int(GROWTH * length))

    def fill_start(self, buffer: Buffer, values: Array) -> None:
        """Write the first elements, and zeros after them."""
        self.reserve(buffer, len(values))
        buffer.write(
            np.concatenate([values, np.zeros((len(buffer) - len(values), *buffer.shape[1:]), values.dtype)])
        )

    def match(self, buffer: Buffer, other: Buffer) -> None:
        """Make it as long as another. If that changes its length, what it held is lost."""
        if len(buffer) != len(other):
            self._resize(buffer, len(other))

    def _resize(self, buffer: Buffer, length: int) -> None:
        """Recorded launches follow the buffer to its new storage."""
        _free([buffer], self._program)
        buffer._allocate((length, *buffer.shape[1:]))

    def close(self) -> None:
        self._finalizer()

    def require_open(self, owner: str) -> None:
        if not self._finalizer.alive:
            raise SimulationError(f"This {owner} is closed. Make a new one.")
        if not _is_running(self._program):
            raise SimulationError(f"Taichi was restarted, which destroyed this {owner}. Call ti.init first.")


def element_type(shape: tuple[int, ...], scalar: Any) -> Any:
    if not shape:
        return scalar
    return ti.types.vector(*shape, scalar) if len(shape) == 1 else ti.types.matrix(*shape, scalar)


def _aligned_zeros(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """With room after it for fours.py."""
    count = math.prod(shape)
    room = np.zeros(count + 2 * ALIGNMENT // dtype.itemsize, dtype)
    first = -room.ctypes.data % ALIGNMENT // dtype.itemsize
    return room[first : first + count].reshape(shape)


def _is_running(program: weakref.ref[Any]) -> bool:
    return program() is not None and program() is backend.program()


def _free(buffers: list[Buffer], program: weakref.ref[Any]) -> None:
    for buffer in buffers:
        if isinstance(buffer.storage, ti.VectorNdarray | ti.MatrixNdarray) and _is_running(program):
            backend.program().delete_ndarray(buffer.storage.arr)
        buffer.storage, buffer.version = None, buffer.version + 1
    buffers.clear()
