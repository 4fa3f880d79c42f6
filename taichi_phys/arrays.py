"""Names for NumPy array types, and small helpers that every layer needs."""

from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]
Pixels: TypeAlias = NDArray[np.uint8]
"""An image: rows from the top, columns, then red, green and blue."""

AnyArray = TypeVar("AnyArray", bound=Array)


def read_only(values: AnyArray) -> AnyArray:
    values.flags.writeable = False
    return values


def lengths(vectors: Floats) -> Floats:
    return np.sqrt(dots(vectors, vectors))


def dots(a: Floats, b: Floats) -> Floats:
    products: Floats = np.einsum("...i,...i->...", a, b)
    return products


def unit(vectors: Floats) -> Floats:
    """Each vector scaled to length one. Zero stays zero."""
    size = lengths(vectors)[..., None]
    return vectors / np.where(size > 0, size, 1)


def reciprocal(values: Floats) -> Floats:
    """One over each value. Zero stays zero."""
    return 1 / np.where(values != 0, values, np.inf)


def split_precision(values: Floats) -> tuple[Floats, Floats]:
    """Two f32 arrays whose exact sum holds f64 `values` to 48 bits."""
    high = values.astype(np.float32)
    return high, (values - high).astype(np.float32)
