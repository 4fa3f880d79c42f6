"""Keeping Taichi's chatter off stdout, which is for results."""

import contextlib
import os
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """Point the process's stdout at nothing. Unlike `redirect_stdout`, this catches C++ too."""
    with contextlib.ExitStack() as restore:
        with contextlib.suppress(OSError, ValueError, AttributeError):  # a process may have no stdout
            sys.stdout.flush()
            original = os.dup(1)
            restore.callback(os.close, original)
            restore.callback(os.dup2, original, 1)
            restore.callback(sys.stdout.flush)
            sink = os.open(os.devnull, os.O_WRONLY)
            os.dup2(sink, 1)
            os.close(sink)
        yield
