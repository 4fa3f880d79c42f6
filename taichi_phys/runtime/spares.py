"""Filling a cold cache, on another core, with the forms of kernels that only a scene of another size needs.

Taichi holds the interpreter's lock as it compiles, so this takes a second process. Nothing here waits for
its work until the exit, and if it fails, a later run compiles whatever it then misses.
"""

import atexit
import contextlib
import functools
import pickle
import sys
from subprocess import DEVNULL, PIPE, Popen
from typing import IO, Any

from taichi_phys.runtime import backend
from taichi_phys.runtime.compiler import compile_kernel, samples_of
from taichi_phys.runtime.fingerprint import fingerprint
from taichi_phys.runtime.language import Compiled

_SERVE = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as spares; spares.serve()"

_asked: set[tuple[Compiled, int]] = set()


def compile_spare(kernel: Compiled, *arguments: object) -> None:
    """Have a kernel in the disk cache by the time that this process ends."""
    if backend.shares_cores():
        return  # no core is spare
    function: Any = kernel._primal  # type: ignore[attr-defined]
    samples = samples_of(arguments)
    instance, _ = function.mapper.lookup(samples)
    is_compiled = (function.func, instance, function.autodiff_mode) in function.compiled_kernels
    if backend.has_cache() and not is_compiled and (kernel, instance) not in _asked:
        _asked.add((kernel, instance))
        if not _handed_over(kernel, samples):
            compile_kernel(kernel, *samples)


def serve() -> None:
    """The second process."""
    backend.init("cpu")
    with contextlib.suppress(EOFError):  # the first was killed
        while request := pickle.load(sys.stdin.buffer):
            compile_kernel(*request)


def _handed_over(kernel: Compiled, samples: list[Any]) -> bool:
    """Another process would lack a user's settings and functions, and take up a GPU's memory."""
    if not (backend.on_cpu() and backend.was_started_here() and fingerprint(kernel, samples)):
        return False
    try:
        request = pickle.dumps((kernel, *samples))
        _requests().write(request)
        _requests().flush()
    except (OSError, pickle.PicklingError, AttributeError):  # the last is for a function inside another
        return False
    return True


@functools.cache
def _requests() -> IO[bytes]:
    process = Popen([sys.executable, "-c", _SERVE, *sys.path], stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL)
    assert process.stdin is not None
    atexit.register(_finish, process)
    return process.stdin


def _finish(process: Popen[bytes]) -> None:
    """It is told to stop, since a forked child of ours may be holding the pipe open."""
    with contextlib.suppress(KeyboardInterrupt):
        process.communicate(pickle.dumps(None))
