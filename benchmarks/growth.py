"""A workload at ten times the elements, with the same substeps. Each size runs in a process of its own."""

import gc
import json
import statistics
import subprocess
import sys
import time
import timeit
import tracemalloc
from typing import NamedTuple

from benchmarks.engines.ours import prepare
from benchmarks.peers import ROOT
from benchmarks.report import Row, at_most
from benchmarks.workloads import ClothDrape, Granular, Pile, Workload


class Size(NamedTuple):
    label: str
    elements: int
    workload: Workload


class Study(NamedTuple):
    sizes: tuple[Size, Size]
    """The small one, and the large."""
    settings: dict[str, int]
    element: str
    most_kb: float
    """The target for the memory of one element."""


def _sheet(points: int) -> Size:
    return Size(f"{points}²", points**2, ClothDrape(points))


def _bed(times: int) -> Size:
    """The floor grows with the count, so that the depth stays the same."""
    workload = Granular(times * Granular.count, times * Granular.floor)
    return Size(f"{workload.count:,} grains", workload.count, workload)


def _pile(across: int, along: int) -> Size:
    workload = Pile((across, along))
    return Size(f"{len(workload.poses):,} boxes", len(workload.poses), workload)


STUDIES = {
    "growth": Study((_sheet(64), _sheet(202)), {"substeps": 24, "iterations": 1}, "vertex", 2),
    "grain_growth": Study((_bed(1), _bed(10)), {"substeps": 25}, "grain", 0.5),
    "box_growth": Study((_pile(10, 10), _pile(25, 40)), {}, "box", 4),
}


def measure(name: str, rounds: int) -> list[Row]:
    study = STUDIES[name]
    small, large = runs = [_in_a_process(name, which, rounds) for which in range(2)]
    sizes = " over ".join(size.label for size in reversed(study.sizes))

    def growth(what: str, key: str, unit: str) -> Row:
        notes = f"{small[key]:.3g} and {large[key]:.3g} {unit}"
        return at_most(f"{what}, {sizes}", large[key] / small[key], 13, "times", notes)

    return [
        growth("Median frame", "frame", "ms"),
        growth("Building", "build", "s"),
        growth(f"Building and {study.sizes[0].workload.frames} frames", "whole", "s"),
        growth("Peak memory", "peak", "MB"),
        *(
            at_most(
                f"Memory a {study.element}, {size.label}",
                1e3 * run["held"] / size.elements,
                study.most_kb,
                "kB",
                f"{1e3 * run['peak'] / size.elements:.2f} at the peak",
            )
            for size, run in zip(study.sizes, runs, strict=True)
        ),
    ]


def _in_a_process(name: str, which: int, rounds: int) -> dict[str, float]:
    command = [sys.executable, "-m", "benchmarks.growth", name, str(which), str(rounds)]
    return json.loads(subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout)


def _run(study: Study, which: int, rounds: int) -> dict[str, float]:
    """On a CPU every buffer is a NumPy array, so tracemalloc sees the host's memory and the device's."""
    warm_up = prepare(study.sizes[0].workload, **study.settings)
    for _ in range(40):
        warm_up.step()
    workload = study.sizes[which].workload
    prepare(workload, **study.settings).step()  # loads the kernels in the forms for this size
    builds = timeit.repeat(lambda: prepare(workload, **study.settings), gc.enable, repeat=rounds, number=1)
    build, seconds = statistics.median(builds), []
    tracemalloc.start()
    run = prepare(workload, **study.settings)
    for _ in range(workload.frames):
        started = time.perf_counter()
        run.step()
        seconds.append(time.perf_counter() - started)
    held, peak = (size / 1e6 for size in tracemalloc.get_traced_memory())
    frame = 1e3 * statistics.median(seconds)
    return {"build": build, "frame": frame, "whole": build + sum(seconds), "held": held, "peak": peak}


if __name__ == "__main__":
    print(json.dumps(_run(STUDIES[sys.argv[1]], *map(int, sys.argv[2:]))))
