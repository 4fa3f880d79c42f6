"""Inverse kinematics for 1,000 targets: beside TRAC-IK, and by each method. Times are means, for a target."""

import statistics
from typing import Any

from benchmarks.peers import OURS_IK, TRAC_IK
from benchmarks.report import Row, raced
from benchmarks.workloads import Reading
from benchmarks.workloads.arm import ARMS, TARGETS

RACE = [
    (TRAC_IK, "Speed", 1, None),
    (OURS_IK, "dls", TARGETS, 50),
    (OURS_IK, "dls", 1, 2),
]
"""The engine, its method, the targets in a call, and how many times faster than the first it should be."""

ITERATIVE = "dls", "pseudoinverse", "transpose", "ccd", "fabrik"
CASES = [(arm, kind, method) for kind in ("poses", "points") for arm in ARMS for method in ITERATIVE]
CASES += [("UR5", "poses", "analytic")]  # the Panda has a joint too many, and so has either for a point


def race(rounds: int) -> list[Row]:
    rows = []
    for arm in ARMS:
        turns = [
            [
                engine.run(arm, {"method": method, "kind": "poses", "batch": batch})
                for engine, method, batch, _ in RACE
            ]
            for _ in range(rounds)
        ]
        for (engine, _, batch, target), runs in zip(RACE, zip(*turns, strict=True), strict=True):
            ratio = statistics.median(
                turn[0]["ms"] / run["ms"] for turn, run in zip(turns, runs, strict=True)
            )
            what, has_quality = (
                f"ik, {arm}, {batch:,} a call: {engine.name}",
                all(Reading(*run["quality"][0]).passes for run in runs),
            )
            row = _row(what, list(runs))
            rows.append(raced(what, row.measured, ratio, target, has_quality, row.notes))
    return rows


def methods(rounds: int) -> list[Row]:
    return [
        _row(
            f"ik_methods: {arm}, {kind}, {method}",
            [OURS_IK.run(arm, {"method": method, "kind": kind, "batch": TARGETS}) for _ in range(rounds)],
        )
        for arm, kind, method in CASES
    ]


def _row(what: str, runs: list[dict[str, Any]]) -> Row:
    solved = statistics.median(Reading(*run["quality"][0]).value for run in runs)
    microseconds = 1e3 * statistics.median(run["ms"] for run in runs)
    return Row(what, f"{microseconds:.1f} µs", "", None, f"{solved:.1f}% solved")
