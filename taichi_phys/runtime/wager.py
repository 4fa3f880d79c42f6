"""Lets a GPU go through a frame with one wait, however many questions the host has on the way.

Most questions have a usual answer: a flag is clear, a list fits the room that it had before. The host takes
that answer without asking, and the device notes if it was wrong. The host reads that note at the end, and
only then goes back and does the frame again, asking. Either way the result is the same, bit for bit.
"""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import TypeVar

from taichi_phys.runtime import backend
from taichi_phys.runtime.backup import Backup
from taichi_phys.runtime.language import IntArray, Template, kernel, ti
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.recorder import Recorder, Replay

LONGEST_PAUSE = 16
"""Frames without a wager after one is lost. The pause doubles up to this with each loss in a row."""

Result = TypeVar("Result")

_running: ContextVar["Wager | None"] = ContextVar("wager", default=None)


def is_worthwhile() -> bool:
    """A CPU's answers are free."""
    return not backend.on_cpu()


def current() -> "Wager | None":
    return _running.get()


def answer(buffer: Buffer, usual: int) -> int:
    """The value of a count or a flag. Under a wager it is `usual`, and the work must survive a wrong one."""
    if wager := current():
        wager.stake(buffer, usual, usual)
        return usual
    return buffer.first()


def is_raised(flag: Buffer) -> bool:
    """`take_flag`, for one that is usually clear."""
    return bool(answer(flag, 0)) if current() else flag.take_flag()


class Wager:
    def __init__(
        self, memory: Memory, changing: Sequence[Buffer], is_idle: Callable[[], bool] = bool
    ) -> None:
        """`changing` is all that the work both reads and writes, its flags included."""
        self._start, self._is_idle = Backup(memory, changing), is_idle
        self._is_lost, self._spare = memory.zeros(1, dtype=int), memory.zeros(1, dtype=int)
        self._checks: dict[tuple[Buffer, Buffer, int, int], Replay] = {}
        self._undoings: list[Callable[[], object]] = []
        self._pause, self._paused = 1, 0

    def run(self, work: Callable[[], Result]) -> Result:
        if self._paused or self._is_idle():
            self._paused = max(self._paused - 1, 0)
            return work()
        self._start.save()
        self._undoings.clear()
        token = _running.set(self)
        try:
            result = work()
        finally:
            _running.reset(token)
        if not self._is_lost.take_flag():
            self._pause = 1
            return result
        self._paused, self._pause = self._pause - 1, min(2 * self._pause, LONGEST_PAUSE)
        self._start.restore()
        for undo in reversed(self._undoings):
            undo()
        return work()

    def stake(self, value: Buffer, least: int, most: int, fuse: Buffer | None = None) -> None:
        """That a value lies in a range. If not, it is put at `least`, and the `fuse` at zero."""
        key = value, self._spare if fuse is None else fuse, least, most
        if key not in self._checks:
            recorder = Recorder()
            recorder.add("wager", _check, self._is_lost, *key, nanoseconds=1, serial=True)
            self._checks[key] = recorder.finish()
        self._checks[key].run()

    def if_lost(self, undo: Callable[[], object]) -> None:
        """For what the work has changed on the host."""
        self._undoings.append(undo)


@kernel
def _check(
    serial: Template, is_lost: IntArray, value: IntArray, fuse: IntArray, least: int, most: int
) -> None:
    ti.loop_config(serialize=serial)
    for _ in range(1):
        if not least <= value[0] <= most:
            value[0], fuse[0], is_lost[0] = least, 0, 1
