"""Handing jobs to workers, one at a time each, as they come free."""

import time
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Protocol

from taichi_phys.studies.batch.jobs import Job, Outcome, WorkerLost

TRIES = 3
"""A job that loses so many workers is taken to be the cause."""

GLANCE = 0.25
"""s between looks for workers that have come or gone."""


class Pool(Protocol):
    def workers(self) -> list[str]:
        """Those that are there now."""

    def submit(self, worker: str, job: Job) -> Future[Outcome]: ...

    def close(self) -> None: ...


def outcomes(pool: Pool, waiting: deque[Job]) -> Iterator[tuple[Job, Outcome]]:
    """In the order in which they end. The caller may add to `waiting` meanwhile."""
    busy: dict[str, tuple[Job, Future[Outcome]]] = {}
    losses = Counter[str]()
    while waiting or busy:
        present = pool.workers()
        for worker in present:
            if waiting and worker not in busy:
                job = waiting.popleft()
                busy[worker] = job, pool.submit(worker, job)
        if not busy:
            time.sleep(GLANCE)
        wait([future for _, future in busy.values()], GLANCE, FIRST_COMPLETED)
        for worker in [each for each, (_, future) in busy.items() if future.done() or each not in present]:
            job, future = busy.pop(worker)
            try:
                if future.cancel():
                    raise WorkerLost("it left the cluster")
                outcome = future.result()
            except WorkerLost as loss:
                losses[job.name] += 1
                if losses[job.name] < TRIES:
                    waiting.appendleft(job)
                    continue
                outcome = Outcome(f"It lost its worker {TRIES} times. The last time, {loss}.")
            outcome.measures["worker"] = worker
            yield job, outcome
