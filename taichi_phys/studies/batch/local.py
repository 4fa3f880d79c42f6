"""Runners on this machine."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from taichi_phys.studies.batch.cores import core_count, share, usable_cores
from taichi_phys.studies.batch.jobs import Job, Outcome
from taichi_phys.studies.batch.runner import Runner


class LocalPool:
    def __init__(self, count: int, scratch: Path) -> None:
        names = [f"local {rank + 1}" for rank in range(count)]
        self._runners = {name: Runner(scratch) for name in names}
        self._cores = {name: share(usable_cores(), rank, count) for rank, name in enumerate(names)}
        self._threads, self._closing = ThreadPoolExecutor(count), threading.Event()

    def workers(self) -> list[str]:
        return list(self._runners)

    def submit(self, worker: str, job: Job) -> Future[Outcome]:
        return self._threads.submit(self._runners[worker].do, job, self._cores[worker], self._closing.is_set)

    def close(self) -> None:
        self._closing.set()
        self._threads.shutdown()
        with ThreadPoolExecutor(len(self._runners)) as threads:
            list(threads.map(Runner.close, self._runners.values()))


def default_workers(backend: str) -> int:
    """Whole runs keep cores busier than one run's threads do. A GPU is best left to one."""
    if backend == "auto":
        from taichi_phys.runtime.backend import best

        backend = best()
    return core_count() if backend == "cpu" else 1
