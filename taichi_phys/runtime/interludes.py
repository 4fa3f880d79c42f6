"""Moments between two launches, or two compiles, in which a window can answer its user."""

import contextlib
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar, copy_context


class Interludes:
    def __init__(self, function: Callable[[], object], period: float) -> None:
        self.seconds = 0.0
        """That they have taken."""
        self._function, self._period, self._due = function, period, time.perf_counter() + period
        self._outside = copy_context()  # so that its own launches are neither interrupted nor profiled

    def offer(self) -> None:
        if (started := time.perf_counter()) >= self._due:
            self._outside.run(self._function)
            ended = time.perf_counter()
            self.seconds, self._due = self.seconds + ended - started, ended + self._period


_current: ContextVar[Interludes | None] = ContextVar("interludes", default=None)
current_interludes = _current.get


@contextlib.contextmanager
def interludes(function: Callable[[], object], period: float) -> Iterator[None]:
    """Call `function` after each `period` seconds of the block's work.

    A simulation is then in the middle of a frame: the function must not touch it.
    """
    token = _current.set(Interludes(function, period))
    try:
        yield
    finally:
        _current.reset(token)


def working_time() -> float:
    """Seconds on a clock that stands still during an interlude."""
    current = _current.get()
    return time.perf_counter() - (current.seconds if current else 0.0)
