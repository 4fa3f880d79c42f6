"""Names for NumPy array types, and small helpers that every layer needs."""

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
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

SLICE = 4096
"""Rows whose temporaries stay in a core's cache."""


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


def perpendicular(vectors: Floats) -> Floats:
    """Some unit vector at right angles to each."""
    return unit(np.cross(vectors, np.eye(3)[np.abs(vectors).argmin(axis=-1)]))


def upward(gravity: Floats) -> Floats:
    """Against gravity; or along Z, if there is none."""
    return -unit(gravity) if gravity.any() else np.array([0.0, 0.0, 1.0])


def sums_by(groups: Ints, rows: Floats, count: int = 0) -> Floats:
    """The sum of the rows in each group, for at least `count` groups."""
    return np.column_stack([np.bincount(groups, column, count) for column in rows.T]).astype(
        float, copy=False
    )


def reciprocal(values: Floats) -> Floats:
    """One over each value. Zero stays zero."""
    return 1 / np.where(values != 0, values, np.inf)


def runs_of(counts: Ints) -> tuple[Ints, Ints]:
    """For each element of runs of these lengths, laid end to end: its run, and its place in that run."""
    kind = np.result_type(counts, np.int32)
    runs = np.repeat(np.arange(len(counts), dtype=kind), counts)
    return runs, np.arange(len(runs), dtype=kind) - (np.cumsum(counts, dtype=kind) - counts)[runs]


def order_along_longest_sides(points: Floats, starts: Ints) -> Ints:
    """The order that sorts each run of points along the longest side of its box."""
    runs, _ = runs_of(np.diff(starts, append=len(points)))
    axes = (np.maximum.reduceat(points, starts) - np.minimum.reduceat(points, starts)).argmax(axis=1)
    order: Ints = np.lexsort([points[np.arange(len(points)), axes[runs]], runs])
    return order


def in_rows(values: Floats, batch: tuple[int, ...], each: tuple[int, ...]) -> Floats:
    """Broadcast to a batch of things of one shape, with a single axis along the batch."""
    whole = values if values.shape == batch + each else np.broadcast_to(values, batch + each)
    return whole.reshape(math.prod(batch), *each)


def in_slices(function: Callable[..., Array], *arrays: Array) -> Array:
    """For a function that takes each row by itself: long arrays go through it in slices, on every core."""
    if (count := len(arrays[0])) <= SLICE:
        return function(*arrays)
    first = function(*(each[:1] for each in arrays))
    results = np.empty((count, *first.shape[1:]), first.dtype)

    def fill(start: int) -> None:
        results[start : start + SLICE] = function(*(each[start : start + SLICE] for each in arrays))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(fill, range(0, count, SLICE)))
    return results


def split_precision(values: Floats) -> tuple[Floats, Floats]:
    """Two f32 arrays whose exact sum holds f64 `values` to 48 bits."""
    high = values.astype(np.float32)
    return high, (values - high).astype(np.float32)
