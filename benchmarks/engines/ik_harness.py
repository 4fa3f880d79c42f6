"""Times a solver of inverse kinematics, judges its answers, and prints the result as a line of JSON."""

import json
import sys
import time
from collections.abc import Callable

import numpy as np

from benchmarks.crossings import Array
from benchmarks.workloads.arm import ARMS, Arm


def serve(prepare: Callable[[Arm, str], Callable[[Array], Array]]) -> None:
    """The arguments are an arm's name and the settings. A solver gives a q for each of some targets."""
    arm, settings = ARMS[sys.argv[1]], json.loads(sys.argv[2])
    solve, position_only = prepare(arm, settings["method"]), settings["kind"] == "points"
    targets = arm.targets()[:, :3, 3] if position_only else arm.targets()
    calls = np.split(targets, len(targets) // settings["batch"])
    solve(calls[0])
    started = time.perf_counter()
    answers = [solve(call) for call in calls]
    milliseconds = 1e3 * (time.perf_counter() - started) / len(targets)
    solved = arm.judge(np.concatenate(answers), position_only=position_only)
    print("\n" + json.dumps({"ms": milliseconds, "quality": [solved]}))
