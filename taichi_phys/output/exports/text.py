"""Arrays as lines of text. One % on a long template is several times quicker than a loop."""

from collections.abc import Callable, Iterator

import numpy as np

from taichi_phys.arrays import Array, Ints

AT_ONCE = 50_000
"""Lines. It bounds the memory."""


def lines(template: str, rows: Array) -> Iterator[bytes]:
    for first in range(0, len(rows), AT_ONCE):
        some = rows[first : first + AT_ONCE]
        yield (template * len(some) % tuple(some.ravel().tolist())).encode()


def ragged_lines(template_for: Callable[[int], str], sizes: Ints, values: Array) -> bytes:
    """A line for each size, filled with the values in turn."""
    templates = {size: template_for(size) for size in np.unique(sizes).tolist()}
    return ("".join(map(templates.__getitem__, sizes.tolist())) % tuple(values.ravel().tolist())).encode()
