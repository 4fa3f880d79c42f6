"""Times an engine's frames, judges them, and prints the result as a line of JSON."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from benchmarks.crossings import Array
from benchmarks.workloads import WORKLOADS


class Run(NamedTuple):
    step: Callable[[], object]
    """Advances one frame, and returns when it is done."""
    positions: Callable[[], Array]
    """For rigid bodies, poses."""
    settings: str


def serve(prepare: Callable[..., Run]) -> None:
    """The arguments are a workload's name, and the engine's settings as JSON."""
    workload, settings = WORKLOADS[sys.argv[1]](), json.loads(sys.argv[2])
    run, seconds, history = prepare(workload, **settings), [], []
    for _ in range(workload.frames):
        started = time.perf_counter()
        run.step()
        seconds.append(time.perf_counter() - started)
        history.append(np.array(run.positions(), float))
    result: dict[str, Any] = {
        "ms": 1e3 * float(np.median(seconds[1:])),
        "settings": run.settings,
        "quality": [[name, *map(float, numbers)] for name, *numbers in workload.judge(np.array(history))],
    }
    print("\n" + json.dumps(result))
