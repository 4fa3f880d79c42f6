"""What a Dask worker does. Kernels would hold its interpreter's lock, so it drives one runner."""

import dataclasses
import shutil
import socket
import tempfile
import threading
from pathlib import Path
from typing import Any

from distributed import get_worker

from taichi_phys.studies.batch.bundle import Bundle
from taichi_phys.studies.batch.cores import Cores, usable_cores
from taichi_phys.studies.batch.jobs import Job, Outcome
from taichi_phys.studies.batch.runner import Runner
from taichi_phys.version import __version__

IDLE = 600
"""s after which a runner is let go, if the command that used it never said goodbye."""


class _Node:
    def __init__(self, worker: Any) -> None:
        self.folder = Path(worker.local_directory).resolve() / "taichi-phys"
        self.folder.mkdir(exist_ok=True)
        self.runner, self.lock = Runner(self.folder), threading.Lock()
        self.timer: threading.Timer | None = None

    def rest_soon(self) -> None:
        if self.timer:
            self.timer.cancel()
        self.timer = threading.Timer(IDLE, self.rest)
        self.timer.daemon = True
        self.timer.start()

    def rest(self) -> None:
        """Write the kernel cache and free the GPU, unless another batch is at work."""
        if self.lock.acquire(blocking=False):
            try:
                self.runner.close()
            finally:
                self.lock.release()


_nodes: dict[str, _Node] = {}
_making = threading.Lock()


def describe() -> tuple[str, str, Cores]:
    return __version__, socket.gethostname(), usable_cores()


def do(batch: str, job: Job, bundle: Bundle, contents: dict[str, bytes], cores: Cores) -> Outcome:
    """`contents` are the files that this worker has not been sent before, by their digests."""
    worker: Any = get_worker()
    node, task = _node_of(worker), worker.state.tasks[worker.get_current_task()]
    with node.lock, tempfile.TemporaryDirectory(dir=node.folder, ignore_cleanup_errors=True) as mirror:
        (store := node.folder / batch).mkdir(exist_ok=True)
        for digest, content in contents.items():
            (store / digest).write_bytes(content)
        bundle.unpack(mirror, store)
        job = dataclasses.replace(job, mirror=mirror)
        outcome = node.runner.do(job, cores, is_cancelled=lambda: task.state == "cancelled")
        node.rest_soon()
        return outcome


def end(batch: str) -> None:
    node = _node_of(get_worker())
    shutil.rmtree(node.folder / batch, ignore_errors=True)
    node.rest()


def _node_of(worker: Any) -> _Node:
    with _making:
        if worker.id not in _nodes:
            _nodes[worker.id] = _Node(worker)
        return _nodes[worker.id]
