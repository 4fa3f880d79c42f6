"""Runners on the workers of a Dask cluster, as the command sees them.

Each job is sent to a worker by name. Dask would give a worker a job for each of its threads, all but one
of which would wait there, however idle the others were.
"""

import contextlib
import sys
import uuid
import warnings
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, InvalidStateError
from pathlib import Path
from typing import Any

import distributed

from taichi_phys.errors import SceneError, SimulationError, warn
from taichi_phys.files import read_bytes
from taichi_phys.studies.batch import node
from taichi_phys.studies.batch.bundle import Bundle, bundle_of
from taichi_phys.studies.batch.cores import Cores, share
from taichi_phys.studies.batch.jobs import Job, Outcome, Trace, WorkerLost
from taichi_phys.version import __version__

PATIENCE = 10
"""s, for the scheduler to answer at first, and for workers to say goodbye."""

BROKEN = OSError, RuntimeError, CancelledError, distributed.TimeoutError
"""What Dask raises when the scheduler has gone."""

INSTALL = f"Install 'taichi-phys[cluster]=={__version__}' there."


class ClusterPool:
    def __init__(self, address: str) -> None:
        self._address, self._batch = address, uuid.uuid4().hex
        try:
            self._client: Any = distributed.Client(address, timeout=PATIENCE, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            cure = "Start one with 'dask scheduler', and give its address as tcp://HOST:8786."
            raise SceneError(f"No Dask scheduler answers at '{address}' ({error}). {cure}") from None
        self.traces: dict[str, Trace] = {}
        """What each job's check used."""
        self._late = Trace()
        self._bundles: dict[str, Bundle] = {}
        self._homes: dict[str, tuple[str, Cores]] = {}
        self._unfit: dict[str, str] = {}
        self._sent = defaultdict[str, set[str]](set)
        self._tasks: dict[str, Any] = {}
        self._is_waiting = False
        self._require_us_at_the_scheduler()

    def workers(self) -> list[str]:
        try:
            present = sorted(self._client.nthreads())
            if new := [each for each in present if each not in self._homes and each not in self._unfit]:
                self._survey(new)
        except BROKEN as error:
            cure = "The finished runs are kept: start it, and run the command again."
            raise SimulationError(f"The scheduler at '{self._address}' is lost ({error}). {cure}") from None
        if present and self._unfit.keys() >= set(present):
            raise SceneError(self._unfit[present[0]])
        if not present and not self._is_waiting:
            print(f"Waiting for a worker. Start one with: dask worker {self._address}", file=sys.stderr)
        self._is_waiting = not present
        self._homes = {each: self._homes[each] for each in present if each in self._homes}
        return list(self._homes)

    def submit(self, worker: str, job: Job) -> Future[Outcome]:
        bundle = self._bundles[job.name] = bundle_of(self.traces[job.name] | self._late)
        sent = self._sent[worker]
        contents = {
            digest: read_bytes(Path(name)) for name, digest in bundle.files.items() if digest not in sent
        }
        sent.update(contents)
        neighbours = [each for each, home in self._homes.items() if home == self._homes[worker]]
        cores = share(self._homes[worker][1], neighbours.index(worker), len(neighbours))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # it is sent once
            task = self._tasks[worker] = self._client.submit(
                node.do, self._batch, job, bundle, contents, cores, workers=[worker], pure=False
            )
        return _future_of(task, on_loss=sent.clear)

    def was_short_of_files(self, job: Job, outcome: Outcome) -> bool:
        """Whether it asked for files that its check had not. From now on, every job gets them."""
        if is_short := self._bundles.pop(job.name).lacks(bundle_of(outcome.trace)):
            known, used = self.traces[job.name], outcome.trace
            read = dict.fromkeys(used.read.keys() - known.read.keys())
            self._late |= Trace(dict(read), used.probed - known.probed, used.listed - known.listed)
        return is_short

    def close(self) -> None:
        with contextlib.closing(self._client), contextlib.suppress(*BROKEN):
            self._client.cancel(list(self._tasks.values()))
            used = self._tasks.keys() & self._client.nthreads().keys()
            for end in [
                self._client.submit(node.end, self._batch, workers=[each], pure=False) for each in used
            ]:
                end.result(PATIENCE)

    def _require_us_at_the_scheduler(self) -> None:
        """It unpacks each job on its way."""
        try:
            self._client.run_on_scheduler(node.describe)
        except ImportError as error:
            self._client.close()
            raise SceneError(
                f"The scheduler at '{self._address}' cannot be used: {error}. {INSTALL}"
            ) from None

    def _survey(self, workers: list[str]) -> None:
        for worker, answer in self._client.run(node.describe, workers=workers, on_error="return").items():
            if isinstance(answer, OSError):  # it has gone again
                continue
            if isinstance(answer, Exception) or answer[0] != __version__:
                found = repr(answer) if isinstance(answer, Exception) else f"it has version {answer[0]}"
                self._unfit[worker] = f"The worker {worker} cannot be used: {found}. {INSTALL}"
                warn(self._unfit[worker])
            else:
                self._homes[worker] = answer[1], tuple(answer[2])


def _future_of(task: Any, on_loss: Callable[[], object]) -> Future[Outcome]:
    """One of Python's own. Cancelling it cancels Dask's."""
    future = Future[Outcome]()

    def pass_on(task: Any) -> None:
        with contextlib.suppress(InvalidStateError):
            try:
                future.set_result(task.result(PATIENCE))
            except BaseException as error:  # Dask's cancellation is no Exception
                on_loss()
                future.set_exception(WorkerLost(f"{type(error).__name__}: {error}"))

    future.add_done_callback(lambda _: task.cancel() if future.cancelled() else None)
    task.add_done_callback(pass_on)
    return future
