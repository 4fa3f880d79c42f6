"""Noting the files that a scene uses; and on a cluster, finding them where they have been put."""

import builtins
import contextlib
import functools
import importlib.util
import io
import os
import pathlib
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FrameType
from typing import Any

from taichi_phys.studies.batch.assets import PACKAGE, digest_of, is_library
from taichi_phys.studies.batch.jobs import Job, Trace

WRITING = os.O_WRONLY | os.O_RDWR


class Tracer:
    """One serves a process, for good. It heeds only calls that have a user's code somewhere above them."""

    def __init__(self) -> None:
        self._job: Job | None = None
        self._trace, self._written = Trace(), set[str]()
        self._thread = threading.local()
        sys.addaudithook(self._audit)
        sys.meta_path.insert(0, self)
        accessor = getattr(pathlib, "_normal_accessor", None)  # Python 3.10's own copies
        for name, owners in {"open": [builtins, io], "stat": [os], "listdir": [os], "scandir": [os]}.items():
            stand_in = self._watched(getattr(owners[0], name))
            for owner in filter(None, [*owners, accessor]):
                setattr(owner, name, stand_in)

    @contextlib.contextmanager
    def following(self, job: Job) -> Iterator[Trace]:
        self._trace, self._written = Trace({job.scene: digest_of(job.scene)}), set()
        self._job = job
        try:
            yield self._trace
        finally:
            self._job = None
            for name in self._written:  # they are no input
                self._trace.read.pop(name, None)
                self._trace.probed.discard(name)

    def name_of(self, path: str) -> str:
        """As the command would find it: relative if it starts from the command's folder, else absolute."""
        assert self._job
        whole = str(Path.cwd() / path).removeprefix(self._job.mirror)
        return whole.removeprefix(self._job.place.folder.rstrip(os.sep) + os.sep)

    def find_spec(self, module: str, *_: object) -> None:
        """A module that is imported late has not travelled, and its absence opens no file."""
        with self._heeding("") as job:
            if job and job.mirror:
                stem = Path(job.scene).parent.joinpath(*module.split("."))
                self._trace.probed |= {f"{stem}.py", str(stem / "__init__.py")}

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or not (path := _text_of(arguments[0])):
            return
        with self._heeding(path) as job:
            if job and arguments[2] & WRITING:
                self._written.add(self.name_of(path))
            elif job:
                with contextlib.suppress(ValueError):  # bytecode is read in place of its source
                    path = importlib.util.source_from_cache(path)
                if (name := self.name_of(path)) not in self._trace.read:
                    self._trace.read[name] = digest_of(path)

    def _watched(self, function: Callable[..., Any]) -> Callable[..., Any]:
        kind = function.__name__

        @functools.wraps(function)
        def stand_in(*arguments: Any, **options: Any) -> Any:
            given = arguments[0] if arguments else None if kind in ("open", "stat") else os.curdir
            mode = options.get("mode", arguments[1] if len(arguments) > 1 else "r")
            if self._job and "r" in str(mode) and "dir_fd" not in options and (path := _text_of(given)):
                with self._heeding(path) as job:
                    if job and (moved := _in_mirror(path, job)):
                        arguments, path = (moved, *arguments[1:]), moved
                    if job and kind == "stat":
                        self._trace.probed.add(self.name_of(path))
                    elif job and kind != "open" and not _is_our_own_search():
                        self._trace.listed.add(self.name_of(path))
            return function(*arguments, **options)

        return stand_in

    @contextlib.contextmanager
    def _heeding(self, path: str) -> Iterator[Job | None]:
        """The job, if this is a call to heed. Those made meanwhile are ours, and are not."""
        if not self._job or getattr(self._thread, "is_busy", False) or is_library(path):
            yield None
            return
        self._thread.is_busy = True
        try:
            yield None if all(map(is_library, _callers())) else self._job
        finally:
            self._thread.is_busy = False


def _text_of(path: object) -> str:
    return os.fsdecode(path) if isinstance(path, str | bytes | os.PathLike) else ""


def _callers() -> Iterator[str]:
    """Their files, the nearest first."""
    frame: FrameType | None = sys._getframe()
    while frame := frame and frame.f_back:
        yield frame.f_code.co_filename


def _is_our_own_search() -> bool:
    """A URDF's packages are sought far and wide, and only what is found matters."""
    callers = (file for file in _callers() if file != __file__)
    return is_library(next(file for file in callers if file.startswith(PACKAGE) or not is_library(file)))


def _in_mirror(path: str, job: Job) -> str | None:
    """Relative paths, and those made from `__file__`, lead there by themselves."""
    if not job.mirror or not Path(path).is_absolute() or path.startswith(job.mirror):
        return None
    at_home = path.replace(str(Path.home()), job.place.home, 1)
    return next(filter(os.path.lexists, (job.mirror + path, job.mirror + at_home)), None)
