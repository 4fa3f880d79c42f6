"""Lists of what touches each tile of a picture. One thread fills a tile, so drawing needs no atomics."""

import numpy as np

from taichi_phys.arrays import Flags, runs_of
from taichi_phys.runtime import backend
from taichi_phys.runtime.language import Template, func, ti
from taichi_phys.runtime.memory import Buffer, Memory

TILE_BITS = 4
TILE = 1 << TILE_BITS

VULKAN_BATCH = 200
"""Mesa's software Vulkan ends a thread's loops after 65,535 turns in all, and an item may take 300."""


class TileLists:
    def __init__(self, memory: Memory, columns: int, rows: int) -> None:
        self._memory, self._columns, self._count, self._longest = memory, columns, 0, 0
        self.starts = memory.zeros(columns * rows + 1, dtype=int)
        """Each tile's range of `listed`."""
        self.listed = memory.zeros(0, dtype=int)
        self._reaches = memory.zeros(0, 4, dtype=int)

    def reaches(self, count: int) -> Buffer:
        """Room for a kernel to write each item's `reach`."""
        self._count = count
        self._memory.reserve(self._reaches, count)
        return self._reaches

    def sort(self) -> Flags:
        """Returns which tiles hold something.

        On the host: on Mesa's software Vulkan, a loop that holds an atomic add stops after two turns.
        """
        first, across, counts, _ = self._reaches.read()[: self._count].T
        owners, steps = runs_of(counts)
        rows, columns = np.divmod(steps, across[owners])
        tiles = (first[owners] + rows * self._columns + columns).astype(np.min_scalar_type(len(self.starts)))
        held = np.bincount(tiles, minlength=len(self.starts) - 1)
        self.starts.write(np.r_[0, np.cumsum(held)])
        self._memory.reserve(self.listed, len(owners))
        listed = np.zeros(len(self.listed), np.int32)
        listed[: len(owners)] = owners[np.argsort(tiles, kind="stable")]
        self.listed.write(listed)
        self._longest = int(held.max())
        return held > 0

    def batches(self) -> list[tuple[int, int]]:
        """Ranges of places in every tile's list, each for one launch."""
        size = VULKAN_BATCH if backend.current() == "vulkan" else max(self._longest, 1)
        return [(first, first + size) for first in range(0, self._longest, size)]


@func
def pixels_within(low: Template, high: Template, width: int, height: int) -> Template:
    """The first pixel that a box touches, and the one past the last."""
    screen = ti.Vector([width, height])
    return ti.floor(min(max(low, 0.0), screen), int), ti.ceil(min(max(high, 0.0), screen), int)


@func
def reach(low: Template, high: Template, is_seen: int, columns: int) -> Template:
    """The block of tiles over a block of pixels: the first, how many across, and how many in all."""
    first = low >> TILE_BITS
    across, down = ((high - 1) >> TILE_BITS) - first + 1
    count = ti.select(is_seen and (low < high).all(), across * down, 0)
    return ti.Vector([first.y * columns + first.x, across, count, 0])
