"""Keeps each of Taichi's worker threads on a core of its own, on Linux.

A virtual machine's kernel wakes them all on the core of the thread that calls them, and parts them only after
a millisecond or so. Most of our loops are over by then.
"""

import contextlib
import itertools
import os
import sys
from pathlib import Path


def thread_ids() -> set[int]:
    """Of this process. Empty where they cannot be listed."""
    return {int(task.name) for task in Path("/proc/self/task").glob("*")}


def pin_workers(started: set[int], compilers: int, workers: int) -> None:
    """Taichi starts its compilers first. With any more, one may be the user's, so all are left alone."""
    if sys.platform == "linux" and len(started) == compilers + workers:
        cores = itertools.cycle(sorted(os.sched_getaffinity(0)))
        with contextlib.suppress(OSError):
            for thread in sorted(started)[compilers:]:
                os.sched_setaffinity(thread, {next(cores)})
