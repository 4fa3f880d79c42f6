"""What a frame asks of a GPU: launches, and transfers between it and the host, at each of which one waits.

They are counted on Vulkan, where a software driver will do, in a frame that the CPU has led up to.
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.engines.ours import simulation_of
from benchmarks.peers import OURS, ROOT
from benchmarks.report import Row
from benchmarks.speed import RACES
from benchmarks.workloads import WORKLOADS
from taichi_phys.runtime import recorder
from taichi_phys.runtime.memory import Buffer

TRANSFERS = {"read": "reads", "take": "reads", "first": "reads", "write": "writes"}
"""The methods of a buffer that reach the device."""


def measure(rounds: int) -> list[Row]:
    rows = []
    for name in RACES:
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", "benchmarks.traffic", name, str(Path(folder, "middle.npz"))]
            for backend in "cpu", "vulkan":
                variables = os.environ | {"BENCHMARK_BACKEND": backend}
                done = subprocess.run(command, cwd=ROOT, env=variables, check=True, stdout=subprocess.PIPE)
        counts = Counter[str](json.loads(done.stdout))
        measured = f"{counts['launches']:,} launches, {counts['reads']} reads, {counts['writes']} writes"
        rows.append(Row(f"{name}: a frame on a GPU", measured, "1 read", counts["reads"] <= 1))
    return rows


def _counted(step: Callable[[], object]) -> Counter[str]:
    """Of the second of two steps."""
    counts, as_graph = Counter[str](), recorder._as_graph

    def counting(function: Callable[..., Any], what: str, count: int = 1) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            counts[what] += count
            return function(*arguments)

        return call

    with contextlib.ExitStack() as patches:
        patch = patches.enter_context
        patch(
            mock.patch.object(
                recorder, "_as_graph", lambda batch: counting(as_graph(batch), "launches", len(batch))
            )
        )
        for method, what in TRANSFERS.items():
            patch(mock.patch.object(Buffer, method, counting(getattr(Buffer, method), what)))
        step()
        counts.clear()
        step()
    return counts


if __name__ == "__main__":
    name, checkpoint = sys.argv[1], Path(sys.argv[2])
    workload, entry = WORKLOADS[name](), next(entry for entry in RACES[name] if entry.engine is OURS)
    sim, _ = simulation_of(workload, **entry.settings)
    if checkpoint.exists():
        sim.restore(checkpoint)
        print(json.dumps(_counted(sim.step)))
    else:
        sim.step(workload.frames // 2)
        sim.save(checkpoint)
