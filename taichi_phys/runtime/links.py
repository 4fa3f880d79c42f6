"""For each point, the pairs that it is an end of: how it sums what they do to it, without float atomics."""

from taichi_phys.runtime import backend
from taichi_phys.runtime.lanes import store
from taichi_phys.runtime.language import IntArray, Template, Vec4, Vec4Array, func, kernel, rolled, ti
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.recorder import Recorder, Work
from taichi_phys.runtime.scan import chunks, scan_in_place


class Links:
    """A link is an index into `ends`: twice a pair, plus one for its second end."""

    def __init__(self, memory: Memory, points: int, ends: Buffer, pair_count: Buffer) -> None:
        self._memory, self._points, self._ends, self._pair_count = memory, points, ends, pair_count
        self.starts, self.links = memory.zeros(points + 2, dtype=int), memory.zeros(0, dtype=int)
        """Point i has `links[starts[i] : starts[i + 1]]`, in ascending order."""
        self._chunk_sums = memory.zeros(chunks(points + 1), dtype=int)

    def make_room(self) -> None:
        self._memory.match(self.links, self._ends)

    def record_build(self, recorder: Recorder, stage: str) -> None:
        recorder.call(self.make_room)
        buffers = self._ends, self._pair_count, self.starts, self._chunk_sums, self.links
        # On a CPU, atomics would cost more than threads gain.
        recorder.add(stage, _link, *buffers, self._points, nanoseconds=1, serial=backend.on_cpu())

    def record_sum(
        self, recorder: Recorder, stage: str, shares: Buffer, sums: Buffer, opposed: bool, work: Work
    ) -> None:
        """If `opposed`, a pair's second end gets the opposite of its x, y and z."""
        sign = -1.0 if opposed else 1.0
        recorder.add(stage, _sum, self.starts, self.links, shares, sign, sums, self._points, nanoseconds=work)


@func
def take_next(serial: Template, counters: Template, index: int) -> int:
    taken = 0
    if ti.static(serial):
        taken = counters[index]
        counters[index] = taken + 1
    else:
        taken = ti.atomic_add(counters[index], 1)
    return taken


@func
def _shell_sort(values: Template, first: int, end: int) -> None:
    gap = end - first
    while gap > 1:
        gap = max(gap * 5 // 11, 1)
        for entry in range(first + gap, end):
            value, place = values[entry], entry
            while place - gap >= first:
                if values[place - gap] < value:
                    break
                values[place], place = values[place - gap], place - gap
            values[place] = value


@kernel
def _link(
    serial: Template,
    ends: IntArray,
    pair_count: IntArray,
    starts: IntArray,
    chunk_sums: IntArray,
    links: IntArray,
    points: int,
) -> None:
    """A point's start is first kept one place late, where filling its list turns it into the next point's."""
    ti.loop_config(serialize=serial)
    for point in range(points + 2):
        starts[point] = 0
    ti.loop_config(serialize=serial)
    for link in range(2 * pair_count[0]):
        take_next(serial, starts, ends[link] + 1)
    scan_in_place(serial, starts, chunk_sums, points + 1)
    ti.loop_config(serialize=serial)
    for link in range(2 * pair_count[0]):
        links[take_next(serial, starts, ends[link] + 1)] = link
    if ti.static(not serial):
        for point in range(points):
            _shell_sort(links, starts[point], starts[point + 1])


@kernel
def _sum(
    serial: Template,
    starts: IntArray,
    links: IntArray,
    shares: Vec4Array,
    sign: float,
    sums: Vec4Array,
    points: int,
) -> None:
    ti.loop_config(serialize=serial)
    for point in range(points):
        total = Vec4(0.0)
        for entry in rolled(starts[point], starts[point + 1]):
            own = ti.select(links[entry] & 1, sign, 1.0)
            total += shares[links[entry] >> 1] * Vec4(own, own, own, 1.0)
        store(sums, point, total)
