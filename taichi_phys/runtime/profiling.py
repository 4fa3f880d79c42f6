"""Counting where the time goes, by stage. It costs nothing unless it is asked for."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from contextvars import ContextVar
from time import perf_counter_ns

START_UP = "start-up"
"""The stage of what is done once: building, compiling, and the first launch of each kernel."""

ledger: ContextVar[Counter[str] | None] = ContextVar("ledger", default=None)


@contextlib.contextmanager
def profiling() -> Iterator[Counter[str]]:
    """Run launches one by one, and count the nanoseconds that each stage takes."""
    token = ledger.set(spent := Counter[str]())
    try:
        yield spent
    finally:
        ledger.reset(token)


@contextlib.contextmanager
def charged_to(stage: str) -> Iterator[None]:
    """The host's time in this block, less what other stages count within it. So all add up to the whole."""
    if (spent := ledger.get()) is None:
        yield
        return
    uncounted = perf_counter_ns() - spent.total()
    try:
        yield
    finally:
        spent[stage] += perf_counter_ns() - spent.total() - uncounted
