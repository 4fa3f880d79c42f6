"""Holding Ctrl-C back for work that must not be left half done."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from types import FrameType


@contextlib.contextmanager
def interrupts_deferred() -> Iterator[None]:
    """Deliver Ctrl-C when the block ends. A second one is delivered at once."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    held: list[FrameType | None] = []

    def hold(number: int, frame: FrameType | None) -> None:
        if held:
            handler(number, held.pop())
        else:
            held.append(frame)

    signal.signal(signal.SIGINT, hold)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
    if held:
        handler(signal.SIGINT, held[0])


@contextlib.contextmanager
def termination_as_interrupt() -> Iterator[threading.Event]:
    """Treat SIGTERM, with which schedulers and containers end a job, as Ctrl-C. The event says if it came."""
    terminated = threading.Event()

    def interrupt(number: int, frame: FrameType | None) -> None:
        if not terminated.is_set():  # `timeout` sends it twice, which must not cut the saving short
            terminated.set()
            signal.raise_signal(signal.SIGINT)

    def ignore_unless_terminated(number: int, frame: FrameType | None) -> None:
        if terminated.is_set():
            raise KeyboardInterrupt

    with contextlib.ExitStack() as restore:
        restore.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, interrupt))
        if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:  # as in a shell script's background job
            signal.signal(signal.SIGINT, ignore_unless_terminated)
            restore.callback(signal.signal, signal.SIGINT, signal.SIG_IGN)
        yield terminated
