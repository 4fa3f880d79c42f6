"""Each workload beside its peers. The engines take turns, so that a noisy machine treats them alike."""

import statistics
from typing import NamedTuple

from benchmarks.peers import JOLT, MUJOCO, NEWTON, OURS, SPLISHSPLASH, Engine
from benchmarks.report import Row, raced
from benchmarks.workloads import Reading


class Entry(NamedTuple):
    engine: Engine
    settings: dict[str, int]
    target: float | None = None
    """The least that the first entry's time, divided by this one's, should be."""


RACES = {
    "cloth_hang": [
        Entry(MUJOCO, {"substeps": 1}),
        Entry(JOLT, {"iterations": 100}),
        Entry(OURS, {"substeps": 38, "iterations": 1}, target=3),
        Entry(OURS, {}),
    ],
    "cloth_drape": [
        Entry(MUJOCO, {"substeps": 2}),
        Entry(OURS, {"substeps": 32, "iterations": 1}, target=4),
        Entry(OURS, {}),
    ],
    "skirt": [
        Entry(MUJOCO, {"substeps": 2}),
        Entry(OURS, {}),
    ],
    "granular": [
        Entry(NEWTON, {"substeps": 10, "iterations": 2}),
        Entry(OURS, {"substeps": 25}, target=10),
        Entry(OURS, {}),
    ],
    "dam_break": [Entry(SPLISHSPLASH, {}), Entry(OURS, {})],
    "pyramid": [Entry(JOLT, {"substeps": 4}), Entry(OURS, {}, target=1)],
    "pile": [Entry(JOLT, {"substeps": 4}), Entry(OURS, {}, target=1)],
    "jumble": [Entry(JOLT, {"substeps": 4}), Entry(OURS, {})],
    "beam": [Entry(MUJOCO, {"substeps": 1}), Entry(OURS, {"substeps": 1}, target=2), Entry(OURS, {})],
    "coarse_beam": [Entry(MUJOCO, {"substeps": 1}), Entry(OURS, {"substeps": 1}), Entry(OURS, {})],
    "rope": [Entry(MUJOCO, {"substeps": 32}), Entry(OURS, {}, target=2)],
}


def race(workload: str, rounds: int) -> list[Row]:
    entries = RACES[workload]
    results = [[entry.engine.run(workload, entry.settings) for entry in entries] for _ in range(rounds)]
    rows = []
    for entry, runs in zip(entries, zip(*results, strict=True), strict=True):
        ratio = statistics.median(turn[0]["ms"] / run["ms"] for turn, run in zip(results, runs, strict=True))
        quality = [Reading(*reading) for reading in runs[-1]["quality"]]
        notes = "; ".join(f"{r.name} {r.value:.3g}{'' if r.passes else ' (fails)'}" for r in quality)
        time = f"{statistics.median(run['ms'] for run in runs):.1f} ms"
        what, has_quality = (
            f"{workload}: {entry.engine.name}, {runs[-1]['settings']}",
            all(r.passes for r in quality),
        )
        row = raced(what, time, ratio, entry.target, has_quality, notes)
        rows.append(row._replace(met=has_quality) if entry.engine is OURS and not entry.target else row)
    return rows
