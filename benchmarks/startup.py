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


def measure(rounds: int) -> list[Row]:
    with tempfile.TemporaryDirectory() as cache:
        cold = _seconds(cache)
        warm = statistics.median(_seconds(cache) for _ in range(rounds))
        before = set(Path(cache).rglob("*.tic"))
        _seconds(cache, "points=37, fabric='rubber'")
        added = set(Path(cache).rglob("*.tic")) - before
    return [
        at_most("First frame of drape, cold cache", cold, 20, "s"),
        at_most("First frame of drape, warm cache", warm, 4, "s"),
        at_most("Compiled for another size and fabric", len(added), 0, "kernels", f"of {len(before)}"),
    ]


def _seconds(cache: str, parameters: str = "") -> float:
    environment = os.environ | {"TI_OFFLINE_CACHE_FILE_PATH": cache}
    command = [sys.executable, "-c", FIRST_FRAME.format(parameters)]
    started = time.perf_counter()
    with subprocess.Popen(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE) as child:
        assert child.stdout is not None
        if not child.stdout.readline():
            raise RuntimeError("The first frame failed.")
        return time.perf_counter() - started
