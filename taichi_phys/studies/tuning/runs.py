"""One run of a scene: what each frame cost, and readings along the way."""

import contextlib
import math
import statistics
import warnings
from collections.abc import Iterator
from time import perf_counter
from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Floats
from taichi_phys.errors import SceneWarning, SimulationError
from taichi_phys.scene.scene import Scene, Solver
from taichi_phys.simulation.simulation import Simulation
from taichi_phys.studies.tuning.readings import Reading, read

READINGS = 30
"""In a run, after the one at its start."""

PATIENCE = 5
"""Frames. One slow frame may be a kernel that is being compiled."""


class Run(NamedTuple):
    seconds: Floats
    """That each frame took."""
    readings: list[Reading]
    warnings: list[str]


def run(scene: Scene, frames: int, reads: bool = True, slowest: float = math.inf) -> Run:
    """It is given up if its frames come to take over `slowest` seconds each."""
    due = set(np.linspace(0, frames, READINGS + 1).round().tolist()) if reads else set()
    with _overheard() as told, Simulation(scene) as sim:
        sim.step()  # most kernels are loaded, or compiled, by their first launch
        sim.reset()
        seconds, readings = [], [read(sim)] if reads else []
        for frame in range(1, frames + 1):
            started = perf_counter()
            sim.step()
            seconds.append(perf_counter() - started)
            if frame in due:
                readings.append(read(sim))
            if frame >= PATIENCE and statistics.median(seconds[-PATIENCE:]) > slowest:
                raise SimulationError("It was far slower than the reference, and was given up.")
    return Run(np.array(seconds), readings, told)


def picked(scene: Scene) -> Solver:
    """Its solver, with the counts that it would get."""
    with _overheard(), Simulation(scene) as sim:
        return sim.solver


@contextlib.contextmanager
def _overheard() -> Iterator[list[str]]:
    """Keeps SceneWarnings from the user, and lists them once it is over."""
    told: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", SceneWarning)
        yield told
    told += [str(each.message) for each in caught if issubclass(each.category, SceneWarning)]
