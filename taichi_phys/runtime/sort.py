"""A parallel counting sort, a byte at a time. It is stable and has no atomics, so its order never varies."""

from taichi_phys.runtime.language import IntArray, Template, func, kernel, rolled, ti
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.runtime.scan import CHUNK, chunks, scan_in_place

DIGIT_BITS = 8
DIGITS = 1 << DIGIT_BITS

MORTON_BITS = 10
"""For each axis, so that a code fits in 32 bits."""


class Sorter:
    """A kernel fills `keys`. After the sort they ascend, and `order` says which item each came from."""

    def __init__(self, memory: Memory, count: int, key_bits: int) -> None:
        self._count = count
        self._passes = 2 * -(-key_bits // (2 * DIGIT_BITS))  # even, so that the result ends where it began
        self.keys, self.order, self._other_keys, self._other_order = (
            memory.zeros(count, dtype=int) for _ in range(4)
        )
        self._places = memory.zeros(DIGITS * chunks(count) + 1, dtype=int)
        self._chunk_sums = memory.zeros(chunks(len(self._places)), dtype=int)

    def record(self, recorder: Recorder, stage: str, resuming: bool = False) -> None:
        """If `resuming`, the keys are the leading part of longer ones, listed in the last sort's order."""
        source, target = (self.keys, self.order), (self._other_keys, self._other_order)
        for digit in range(self._passes):
            scratch = self._places, self._chunk_sums, self._count, chunks(self._count)
            recorder.add(
                stage,
                _sort_by_digit,
                *source,
                *target,
                *scratch,
                digit * DIGIT_BITS,
                digit == 0 and not resuming,
                nanoseconds=4 * self._count,
            )
            source, target = target, source


@func
def morton_code(cell: Template) -> int:
    """The place of a cell on a curve that fills space, from the last MORTON_BITS of each coordinate."""
    bits = cell & 2**MORTON_BITS - 1
    for shift, mask in ti.static([(16, 0x030000FF), (8, 0x0300F00F), (4, 0x030C30C3), (2, 0x09249249)]):
        bits = (bits | bits << shift) & mask  # in the end, two zeros follow each bit
    return bits.x | bits.y << 1 | bits.z << 2


@kernel
def _sort_by_digit(
    serial: Template,
    keys: IntArray,
    order: IntArray,
    sorted_keys: IntArray,
    sorted_order: IntArray,
    places: IntArray,
    chunk_sums: IntArray,
    count: int,
    chunk_count: int,
    shift: int,
    is_first: int,
) -> None:
    """`places` has a row for each digit and a column for each chunk of the keys."""
    ti.loop_config(serialize=serial)
    for chunk in range(chunk_count):
        for digit in rolled(DIGITS):
            places[digit * chunk_count + chunk] = 0
        for index in rolled(chunk * CHUNK, min(chunk * CHUNK + CHUNK, count)):
            cell = (keys[index] >> shift & DIGITS - 1) * chunk_count + chunk
            places[cell] = places[cell] + 1
    scan_in_place(serial, places, chunk_sums, DIGITS * chunk_count)
    ti.loop_config(serialize=serial)
    for chunk in range(chunk_count):
        for index in rolled(chunk * CHUNK, min(chunk * CHUNK + CHUNK, count)):
            cell = (keys[index] >> shift & DIGITS - 1) * chunk_count + chunk
            place = places[cell]
            places[cell], sorted_keys[place] = place + 1, keys[index]
            sorted_order[place] = index if is_first else order[index]
