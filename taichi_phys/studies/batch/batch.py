"""A batch from start to end: keep what is done, check the rest, run it, and report."""

import contextlib
import dataclasses
import math
import os
import sys
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

from taichi_phys.errors import SceneError, count_of, warn
from taichi_phys.scene.urdf_paths import SEARCH_PATHS
from taichi_phys.studies.batch.cases import Case, described, printable
from taichi_phys.studies.batch.cores import core_count
from taichi_phys.studies.batch.dispatch import Pool, outcomes
from taichi_phys.studies.batch.folder import Folder
from taichi_phys.studies.batch.jobs import Job, Options, Outcome, Place, Trace
from taichi_phys.studies.batch.local import LocalPool, default_workers
from taichi_phys.studies.batch.page import results_page
from taichi_phys.studies.batch.results import results_table
from taichi_phys.studies.batch.run import Run

TABLE, PAGE = "results.csv", "index.html"

CHECKS_A_PROCESS = 50
"""Fewer do not repay the start of another."""

REPORTING = 0.02
"""The share of the time that may go on keeping the table and the page up to date."""


class Batch:
    def __init__(
        self, scene: str, cases: list[Case], options: Options, time_limit: float | None, folder: Folder
    ) -> None:
        self._title, self._options, self._folder = Path(scene).stem, options, folder
        self._runs = {case.name: folder.finished(case) or Run(*case) for case in cases}
        variables = {name: os.environ[name] for name in SEARCH_PATHS if name in os.environ}
        place = Place(str(Path.cwd()), str(Path.home()), variables)
        self._missing = [
            Job(run.name, "run", scene, run.parameters, options, time_limit, place)
            for run in self.runs
            if run.status == "pending"
        ]
        self._ended, self._told = len(cases) - len(self._missing), set[str]()
        self._next_report = 0.0

    @property
    def runs(self) -> list[Run]:
        return list(self._runs.values())

    def complete(self, workers: int | None, scheduler: str | None) -> None:
        if self._ended:
            _say(f"{self._ended:,} of {count_of(len(self._runs), 'run')} done before, and kept.")
        if not self._missing:
            return self._report()
        if scheduler:
            self._on_cluster(scheduler)
        else:
            self._here(workers)
        if any(self._runs[job.name].video and not self._folder.finished(_case(job)) for job in self._missing):
            warn(
                "The scene or its files changed during the batch. Run it again to bring every run up to date."
            )

    def _here(self, workers: int | None) -> None:
        count = min(workers or default_workers(self._options.backend), len(self._missing))
        with contextlib.closing(LocalPool(count, self._folder.scratch)) as pool:
            self._run(pool, self._checked(pool, for_cluster=False))

    def _on_cluster(self, scheduler: str) -> None:
        try:
            from taichi_phys.studies.batch.cluster import ClusterPool
        except ModuleNotFoundError:
            raise SceneError("A scheduler needs an extra. Run: pip install 'taichi-phys[cluster]'") from None
        count = min(math.ceil(len(self._missing) / CHECKS_A_PROCESS), core_count())
        with contextlib.closing(ClusterPool(scheduler)) as cluster:
            with contextlib.closing(LocalPool(count, self._folder.scratch)) as pool:
                cluster.traces = self._checked(pool, for_cluster=True)
            self._run(cluster, cluster.traces, cluster.was_short_of_files)

    def _checked(self, pool: Pool, for_cluster: bool) -> dict[str, Trace]:
        """Build every scene before any is run. Returns the files that each used, if it passed."""
        _say(f"Checking {count_of(len(self._missing), 'run')}.")
        checks = deque(
            dataclasses.replace(job, task="check_for_cluster" if for_cluster else "check")
            for job in self._missing
        )
        traces, failures = {}, []
        for job, outcome in outcomes(pool, checks):
            if outcome.blame == "input":
                raise SceneError(self._refusal(job, outcome))
            if outcome.reason:
                failures.append((job, outcome))
            else:
                traces[job.name] = outcome.trace
        if len(failures) == len(self._runs) and all(outcome.blame == "code" for _, outcome in failures):
            raise SceneError(failures[0][1].reason)
        for job, outcome in failures:
            self._note(job, outcome)
        return traces

    def _refusal(self, job: Job, outcome: Outcome) -> str:
        """Options are checked before the scene is read."""
        is_of_the_values = job.values and outcome.trace.read
        return f"With {described(job.values)}: {outcome.reason}" if is_of_the_values else outcome.reason

    def _run(
        self,
        pool: Pool,
        traces: dict[str, Trace],
        needs_redoing: Callable[[Job, Outcome], bool] | None = None,
    ) -> None:
        waiting = deque(job for job in self._missing if job.name in traces)
        self._report()
        try:
            for job, outcome in outcomes(pool, waiting):
                if needs_redoing and needs_redoing(job, outcome):
                    waiting.appendleft(job)
                    continue
                self._note(job, outcome)
                if time.monotonic() > self._next_report:
                    self._report()
        finally:
            self._report()

    def _note(self, job: Job, outcome: Outcome) -> None:
        self._runs[job.name] = self._folder.store(_case(job), outcome)
        self._ended += 1
        verdict = (
            f"failed. {outcome.reason}" if outcome.reason else f"{outcome.measures['wall_seconds']:.1f} s"
        )
        _say(f"[{self._ended}/{len(self._runs)}] {described(job.values)}: {verdict}")
        for warning in [each for each in outcome.warnings if each not in self._told]:
            self._told.add(warning)
            _say(f"warning: {warning}")

    def _report(self) -> None:
        started = time.monotonic()
        page = results_page(self._title, self._options, self.runs)
        self._folder.write(self._folder.path, {TABLE: results_table(self.runs), PAGE: page})
        self._next_report = started + (time.monotonic() - started) / REPORTING


def _case(job: Job) -> Case:
    return Case(job.name, job.values)


def _say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)
