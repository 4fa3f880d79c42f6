"""cloth_drape at ten times the vertices, with the same substeps. Each size runs in a process of its own."""

import json
import statistics
import subprocess
import sys
import time
import tracemalloc

from benchmarks.engines.ours import prepare
from benchmarks.peers import ROOT
from benchmarks.report import Row, at_most
from benchmarks.workloads import ClothDrape

SMALL, LARGE, SUBSTEPS = 64, 202, 24


def measure(rounds: int) -> list[Row]:
    small, large = (_in_a_process(points) for points in (SMALL, LARGE))

    def growth(what: str, key: str, unit: str) -> Row:
        notes = f"{small[key]:.3g} and {large[key]:.3g} {unit}"
        return at_most(f"{what}, {LARGE}² over {SMALL}²", large[key] / small[key], 13, "times", notes)

    return [
        growth("Median frame", "frame", "ms"),
        growth("Building", "build", "s"),
        growth("Building and 120 frames", "whole", "s"),
        growth("Peak memory", "peak", "MB"),
        *(
            at_most(
                f"Memory a vertex, {points}²",
                1e3 * run["held"] / points**2,
                2,
                "kB",
                f"{1e3 * run['peak'] / points**2:.2f} at the peak",
            )
            for points, run in ((SMALL, small), (LARGE, large))
        ),
    ]


def _in_a_process(points: int) -> dict[str, float]:
    command = [sys.executable, "-m", "benchmarks.growth", str(points)]
    return json.loads(subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout)


def _run(points: int) -> dict[str, float]:
    """On a CPU every buffer is a NumPy array, so tracemalloc sees the host's memory and the device's."""
    warm_up = prepare(ClothDrape(SMALL), SUBSTEPS, 1)
    for _ in range(40):
        warm_up.step()
    workload = ClothDrape(points)
    workload.vertices, workload.faces  # noqa: B018
    prepare(workload, SUBSTEPS, 1).step()  # loads the kernels in the forms for this size
    started = time.perf_counter()
    prepare(workload, SUBSTEPS, 1)
    build, seconds = time.perf_counter() - started, []
    tracemalloc.start()
    run = prepare(workload, SUBSTEPS, 1)
    for _ in range(workload.frames):
        started = time.perf_counter()
        run.step()
        seconds.append(time.perf_counter() - started)
    held, peak = (size / 1e6 for size in tracemalloc.get_traced_memory())
    frame = 1e3 * statistics.median(seconds)
    return {"build": build, "frame": frame, "whole": build + sum(seconds), "held": held, "peak": peak}


if __name__ == "__main__":
    print(json.dumps(_run(int(sys.argv[1]))))
