"""The inside of a runner: it reads jobs from stdin, and answers on what was stdout."""

import contextlib
import faulthandler
import os
import pickle
import sys
from pathlib import Path

from taichi_phys.studies.batch.jobs import Outcome
from taichi_phys.studies.batch.tracer import Tracer


def serve() -> None:
    scratch, threads = Path(sys.argv[1]), int(sys.argv[2])
    del sys.argv[1:]
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what a scene prints goes to its log
    faulthandler.enable()

    def say(message: Outcome | str) -> None:
        replies.write(pickle.dumps(message))
        replies.flush()

    tracer = Tracer()  # first, since NumPy keeps the `open` that it finds when it is imported
    from taichi_phys.runtime import backend, compiler
    from taichi_phys.studies.batch.work import perform

    backend.share_cores(threads)
    compiler.listeners.append(lambda is_compiling: say("compiling" if is_compiling else "compiled"))
    with contextlib.suppress(EOFError):  # the owner was killed
        while job := pickle.load(requests):
            say(perform(job, scratch, tracer, on_start=lambda: say("started")))
