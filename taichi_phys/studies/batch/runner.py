"""A process that compiles once and does many jobs, as its owner sees it. See `service.py` for its inside."""

import contextlib
import os
import pickle
import queue
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO

from taichi_phys.studies.batch.cores import THREAD_COUNTS, Cores, confine, threads_for
from taichi_phys.studies.batch.jobs import Job, Outcome

GLANCE = 0.1
"""s between looks at the clock, and at whether the job is still wanted."""

LINKING = 0.1
"""s that a run is allowed for each new kernel, whose machine code is made at its first launch."""

EXIT = 60
"""s that a process may take to write the kernel cache and end."""

LONGEST_LOG = 1_000_000
"""Bytes, from its end."""

_SERVE = f"import sys; sys.path[:] = sys.argv[3:]; from {__package__}.service import serve; serve()"


class Runner:
    """Starts its process when it needs one: at first, after a crash, and for another back end or share."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._process: _Process | None = None

    def do(self, job: Job, cores: Cores, is_cancelled: Callable[[], bool]) -> Outcome:
        purpose = cores, job.options.backend
        if self._process and (self._process.purpose != purpose or self._process.has_ended()):
            self.close()
        try:
            process = self._process = self._process or _Process(self._scratch, purpose)
        except OSError as error:
            return Outcome(f"Its process cannot start: {error.strerror}.", "output")
        try:
            outcome = process.do(job, is_cancelled)
        except _Stopped as stop:
            outcome, self._process = Outcome(str(stop)), None
        outcome.log, outcome.measures["wall_seconds"] = process.take_log(), round(process.spent, 3)
        if not self._process:
            process.kill()
        return outcome

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            process.finish()


class _Stopped(Exception):
    """Why a process is of no more use."""


class _Process:
    def __init__(self, scratch: Path, purpose: tuple[Cores, str]) -> None:
        self.purpose, threads = purpose, str(threads_for(purpose[0]))
        self._folder = Path(tempfile.mkdtemp(prefix="runner-", dir=scratch))
        self._log = (self._folder / "log").open("ab+")
        self._lifeline = os.pipe() if sys.platform == "linux" else ()
        self._child = subprocess.Popen(
            [sys.executable, "-u", "-c", _SERVE, self._folder, threads, *map(os.path.abspath, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | dict.fromkeys(THREAD_COUNTS, threads) | {"PYTHONIOENCODING": "utf-8"},
            pass_fds=self._lifeline[:1],
            start_new_session=True,
        )
        confine(self._child.pid, purpose[0])
        if self._lifeline:
            _kill_at_hangup(self._lifeline[0], self._child.pid)
        self._messages = queue.SimpleQueue[Outcome | str]()
        threading.Thread(target=self._listen, args=[self._child.stdout], daemon=True).start()

    def do(self, job: Job, is_cancelled: Callable[[], bool]) -> Outcome:
        """The clock stands while the process starts, and while it compiles."""
        self._send(job)
        self.spent, allowance, is_ticking, then = 0.0, 0.0, False, time.monotonic()
        while True:
            message = self._next_message()
            now = time.monotonic()
            self.spent, then = self.spent + is_ticking * (now - then), now
            if isinstance(message, Outcome):
                return message
            if message:
                is_ticking = message != "compiling"
                allowance += LINKING * (message == "compiled")
            elif self.has_ended():
                raise _Stopped(self._cause_of_death())
            if job.time_limit and self.spent > job.time_limit + allowance:
                raise _Stopped(f"It passed its time limit of {job.time_limit:g} s.")
            if is_cancelled():
                raise _Stopped("It was cancelled.")

    def has_ended(self) -> bool:
        return self._child.poll() is not None

    def take_log(self) -> str:
        text = self._read_log()
        self._log.truncate(0)
        return text

    def finish(self) -> None:
        """Taichi writes its cache only at a clean exit."""
        try:
            self._send(None)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._child.wait(EXIT)
        finally:
            self.kill()

    def kill(self) -> None:
        for end in reversed(self._lifeline):  # which ends whatever the scene started, too
            os.close(end)
        self._child.kill()
        self._child.wait()
        for file in self._child.stdin, self._log:
            with contextlib.suppress(OSError):
                assert file
                file.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _send(self, job: Job | None) -> None:
        assert self._child.stdin
        with contextlib.suppress(OSError):  # its death is told by its status
            self._child.stdin.write(pickle.dumps(job))
            self._child.stdin.flush()

    def _listen(self, replies: IO[bytes]) -> None:
        with replies, contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._messages.put(pickle.load(replies))

    def _next_message(self) -> Outcome | str:
        try:
            return self._messages.get(timeout=GLANCE)
        except queue.Empty:
            return ""

    def _read_log(self) -> str:
        self._log.seek(max(self._log.seek(0, os.SEEK_END) - LONGEST_LOG, 0))
        return re.sub(r"\x1b\[[\d;]*m", "", self._log.read().decode(errors="replace"))

    def _cause_of_death(self) -> str:
        if (status := self._child.returncode) >= 0:
            last = self._read_log().strip().rpartition("\n")[2][:200]
            return (
                f"Its process crashed, with exit status {status}. {last and f'Its last line: {last}'}".strip()
            )
        hint = " It may have run out of memory." if -status == signal.SIGKILL else ""
        return f"Its process crashed, with signal {-status} ({signal.strsignal(-status)}).{hint}"


def _kill_at_hangup(pipe: int, group: int) -> None:
    """Have Linux kill a process group when a pipe's other end closes, as it does however its owner dies.

    A thread that watched for this would have to wait for the interpreter's lock, which a kernel holds.
    """
    import fcntl

    fcntl.fcntl(pipe, fcntl.F_SETOWN, -group)
    fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)
