"""Sharing a machine's cores among runners."""

import contextlib
import math
import os
from pathlib import Path
from typing import TypeAlias

Cores: TypeAlias = tuple[int, ...]

THREAD_COUNTS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "LP_NUM_THREADS",  # Mesa's Vulkan in software
)


def usable_cores() -> Cores:
    """Those that this process may run on."""
    is_known = hasattr(os, "sched_getaffinity")
    return tuple(sorted(os.sched_getaffinity(0)) if is_known else range(os.cpu_count() or 1))


def core_count() -> int:
    """How many can be kept busy. A container may see every core, and have the time of a few."""
    with contextlib.suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        return min(math.ceil(quota / period), len(usable_cores()))
    return len(usable_cores())


def share(cores: Cores, rank: int, among: int) -> Cores:
    """Shares overlap only if there are more of them than cores."""
    start, end = (len(cores) * edge // among for edge in (rank, rank + 1))
    return cores[start : max(end, start + 1)]


def threads_for(cores: Cores) -> int:
    return max(len(cores) * core_count() // len(usable_cores()), 1)


def confine(process: int, cores: Cores) -> None:
    """Its children follow, and ffmpeg counts its threads by this. Only Linux can do it."""
    with contextlib.suppress(AttributeError, OSError):
        os.sched_setaffinity(process, cores)
