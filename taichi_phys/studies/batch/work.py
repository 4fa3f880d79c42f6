"""Doing one job: building the scene, running it into a video, and measuring the result."""

import contextlib
import dataclasses
import errno
import gc
import linecache
import math
import os
import statistics
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np

from taichi_phys import checks
from taichi_phys.errors import OutputError, SceneError, SceneWarning, SimulationError
from taichi_phys.inputs import scene_files
from taichi_phys.output.record import Film
from taichi_phys.render import renderers
from taichi_phys.runtime import backend
from taichi_phys.scene.scene import Scene
from taichi_phys.simulation import measures
from taichi_phys.simulation.simulation import Simulation
from taichi_phys.studies.batch.assets import imports_forgotten
from taichi_phys.studies.batch.jobs import SOLVER, Job, Metric, Outcome
from taichi_phys.studies.batch.tracer import Tracer

LONGEST_METRIC = 16
"""Values in a vector, each of which gets a column."""


def perform(job: Job, scratch: Path, tracer: Tracer, on_start: Callable[[], object]) -> Outcome:
    outcome = Outcome()
    os.chdir(job.mirror + job.place.folder)
    os.environ.update(job.place.variables)
    linecache.clearcache()
    with warnings.catch_warnings(record=True) as caught, imports_forgotten():
        warnings.simplefilter("always", SceneWarning)
        try:
            with _film_for(job, scratch / "video.mp4") as film, tracer.following(job) as outcome.trace:
                on_start()
                scene = _built(job)
                if job.task == "run":
                    _run(job, scene, film, outcome)
            if job.task == "run":
                outcome.video = (scratch / "video.mp4").read_bytes()
        except (Exception, SystemExit) as error:
            _note_failure(error, job, outcome)
    outcome.warnings = list(dict.fromkeys(str(each.message).replace(job.mirror, "") for each in caught))
    gc.freeze()  # or each collection would walk through all the kernels
    return outcome


def _film_for(job: Job, video: Path) -> Film:
    seconds, fps, size, back_end, renderer = job.options
    checks.checked("batch", "backend", back_end, checks.one_of("auto", *backend.ARCHES))
    checks.checked("batch", "renderer", renderer, checks.one_of(*renderers.NAMES))
    if job.task == "check_for_cluster":
        return Film([video], seconds, fps, size, "raster")
    backend.init(back_end)
    return Film([video], seconds, fps, size, renderer)


def _built(job: Job) -> Scene:
    path = _path_of(job)
    given = {name: value for name, value in job.values.items() if not name.startswith(SOLVER)}
    settings = {name.removeprefix(SOLVER): job.values[name] for name in job.values.keys() - given}
    scene: Scene = scene_files.built(scene_files.builder_in(path), given, path)
    object.__setattr__(scene, "solver", dataclasses.replace(scene.solver, **settings))
    return scene


def _path_of(job: Job) -> Path:
    return Path(job.mirror + job.scene if Path(job.scene).is_absolute() else job.scene)


class _TimedSimulation(Simulation):
    def __init__(self, scene: Scene, backend: str) -> None:
        super().__init__(scene, backend)
        self.frame_times: list[float] = []

    def _advance(self) -> None:
        started = time.perf_counter()
        super()._advance()
        self.frame_times.append(time.perf_counter() - started)


def _run(job: Job, scene: Scene, film: Film, outcome: Outcome) -> None:
    measure: Callable[[Simulation], object] = getattr(
        sys.modules[scene_files.MODULE], "metrics", lambda sim: {}
    )
    with (
        scene_files.blaming(_path_of(job), SimulationError),
        contextlib.closing(_TimedSimulation(scene, job.options.backend)) as sim,
    ):
        outcome.measures |= {"backend": sim.backend, "substeps_used": sim.solver.substeps}
        film.shoot(sim)
        outcome.measures |= {
            "worst_strain": measures.worst_strain(sim._world),
            "worst_penetration": measures.worst_penetration(sim._world),
            "frame_ms": round(1000 * statistics.median(sim.frame_times), 3) if sim.frame_times else None,
        }
        if not isinstance(metrics := measure(sim), Mapping):
            raise SimulationError(f"metrics() returned {checks.shown(metrics)}. Return a dict of numbers.")
        outcome.metrics = dict(cell for name in metrics for cell in _cells(str(name), metrics[name]))


def _cells(name: str, value: object) -> Iterator[tuple[str, Metric]]:
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, float) and not math.isfinite(value):
        warnings.warn(f"The metric '{name}' is {value}.", SceneWarning, stacklevel=1)
        yield name, str(value)
    elif value is None or type(value) in (bool, int, float, str):
        yield name, value  # type: ignore[misc]
    elif isinstance(value, list | tuple) and len(value) <= LONGEST_METRIC:
        for index, part in enumerate(value):
            yield from _cells(f"{name}.{index}", part)
    else:
        raise SimulationError(
            f"The metric '{name}' is {checks.shown(value)}. "
            f"Return a number, text, or a vector of at most {LONGEST_METRIC} numbers."
        )


def _note_failure(error: BaseException, job: Job, outcome: Outcome) -> None:
    """`blaming` words any exception as one of ours, and keeps the first as its context."""
    is_ours = isinstance(error, SceneError | SimulationError)
    cause = error.__context__ if is_ours and str(error).startswith(f"{_path_of(job)}:") else error
    reason = str(error) if is_ours else f"{type(error).__name__}: {error}"
    outcome.reason = " ".join(reason.replace(job.mirror, "").splitlines())
    if isinstance(error, OutputError) or _is_of_a_full_disk(error) or _is_of_a_full_disk(error.__context__):
        outcome.blame = "output"
        return
    outcome.blame = "input" if isinstance(cause, SceneError) else "code"
    if not isinstance(cause, SceneError | SimulationError):
        traceback.print_exception(cause)


def _is_of_a_full_disk(error: BaseException | None) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
