"""From the start of a process to the end of its first frame."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.peers import ROOT
from benchmarks.report import Row, at_most

FIRST_FRAME = """
import taichi_phys as tp
from scenes import drape
tp.Simulation(drape.build({})).step()
print(flush=True)
"""

EVERYTHING = """
import taichi_phys as tp
from scenes import playground
tp.Simulation(playground.build()).step()
print(flush=True)
"""


def measure(rounds: int) -> list[Row]:
    with tempfile.TemporaryDirectory() as cache:
        cold, warm = _cold_and_warm(cache, FIRST_FRAME.format(""), rounds)
        before = set(Path(cache).rglob("*.tic"))
        _seconds(cache, FIRST_FRAME.format("points=37, fabric='rubber'"))
        added = set(Path(cache).rglob("*.tic")) - before
    with tempfile.TemporaryDirectory() as cache:
        all_cold, all_warm = _cold_and_warm(cache, EVERYTHING, rounds)
    return [
        at_most("First frame of drape, cold cache", cold, 20, "s"),
        at_most("First frame of drape, warm cache", warm, 4, "s"),
        at_most("Compiled for another size and fabric", len(added), 0, "kernels", f"of {len(before)}"),
        at_most("First frame of playground, cold", all_cold, 60, "s"),
        at_most("First frame of playground, warm", all_warm, 10, "s"),
    ]


def _cold_and_warm(cache: str, script: str, rounds: int) -> tuple[float, float]:
    return _seconds(cache, script), statistics.median(_seconds(cache, script) for _ in range(rounds))


def _seconds(cache: str, script: str) -> float:
    """Python may keep its bytecode, as pip does for an installed copy."""
    environment = os.environ | {"TI_OFFLINE_CACHE_FILE_PATH": cache, "PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, "-c", script]
    started = time.perf_counter()
    with subprocess.Popen(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE) as child:
        assert child.stdout is not None
        if not child.stdout.readline():
            raise RuntimeError("The first frame failed.")
        return time.perf_counter() - started
