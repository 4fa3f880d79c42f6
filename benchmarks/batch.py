"""A batch's throughput with one worker and with two, and what it adds to each run."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

from benchmarks.peers import ROOT
from benchmarks.report import Row, at_most

RUNS = 16
FLAGS = "--seconds", "1"
"""The scene `flag`, with all else at its default."""
TRIFLES = "--seconds", "0.02", "--size", "64x48", "--set", "points=4"
"""Runs of one frame, whose whole cost counts as overhead: ffmpeg's start, and building the scene twice."""


def measure(rounds: int) -> list[Row]:
    cores = sorted(os.sched_getaffinity(0))[:2]
    for options in FLAGS, TRIFLES:
        _seconds(1, 1, cores, options)  # fills the kernel cache
    sides = (1, cores[:1]), (2, cores), (1, cores)
    times = [[_seconds(RUNS, *side, FLAGS) for side in sides] for _ in range(min(rounds, 3))]
    one, two, wide = map(statistics.median, zip(*times, strict=True))
    few, many = (
        statistics.median(_seconds(runs, 1, cores[:1], TRIFLES) for _ in range(rounds))
        for runs in (1, 1 + RUNS)
    )
    what, gain = f"{RUNS} runs: two workers on two cores, against one on", one / two
    return [
        Row(f"{what} one core", f"{gain:.2f}×", "≥ 1.7×", gain >= 1.7, f"{two:.1f} s and {one:.1f} s"),
        Row(f"{what} both", f"{wide / two:.2f}×", "", None, f"{two:.1f} s and {wide:.1f} s"),
        at_most("Overhead of a run, once warm", (many - few) / RUNS, 0.3, "s", f"after {few:.1f} s to start"),
    ]


def _seconds(runs: int, workers: int, cores: list[int], options: tuple[str, ...]) -> float:
    """Of the whole command. Python may keep its bytecode, as pip does for an installed copy."""
    seeds = ",".join(map(str, range(runs)))
    with tempfile.TemporaryDirectory() as output:
        line = "flag", "--sweep", f"seed={seeds}", "--workers", str(workers), "--backend", "cpu", "-o", output
        started = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "taichi_phys", "batch", *line, *options],
            cwd=ROOT,
            env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""},
            capture_output=True,
            check=True,
            preexec_fn=lambda: os.sched_setaffinity(0, cores),
        )
        return time.perf_counter() - started
