"""results.csv. See docs/formats.md."""

import csv
import io
import re

from taichi_phys.studies.batch.cases import text_of
from taichi_phys.studies.batch.run import Run

VERSION = 1

FIRST = "version", "run", "status"
MEASURES = (
    "worst_strain",
    "worst_penetration",
    "substeps_used",
    "frame_ms",
    "wall_seconds",
    "backend",
    "worker",
)
LAST = "video", "reason", "warnings"

NUMBER = re.compile(r"-?(\d+\.?\d*(e[-+]?\d+)?|inf)")
ACTIVE = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20']|[\t\r\n]")
"""The starts that a spreadsheet takes for a formula's, and the mark that disarms them."""


def parameters_of(runs: list[Run]) -> list[str]:
    return list(dict.fromkeys(name for run in runs for name in run.parameters))


def metrics_of(runs: list[Run]) -> list[str]:
    return list(dict.fromkeys(name for run in runs for name in run.metrics))


def results_table(runs: list[Run]) -> bytes:
    parameters, metrics = parameters_of(runs), metrics_of(runs)
    taken = {*FIRST, *MEASURES, *LAST}
    names = [_free_name(name, "parameter.", taken) for name in parameters]
    names += [_free_name(name, "metric.", taken) for name in metrics]
    rows: list[list[object]] = [[*FIRST, *names, *MEASURES, *LAST]]
    for run in runs:
        rows.append(
            [
                *(VERSION, run.name, run.status),
                *(text_of(run.parameters.get(name, "")) for name in parameters),
                *map(run.metrics.get, metrics),
                *map(run.measures.get, MEASURES),
                *(run.video and f"runs/{run.name}/{run.video.name}", run.reason, " ".join(run.warnings)),
            ]
        )
    csv.writer(text := io.StringIO()).writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode(errors="backslashreplace")


def _free_name(name: str, prefix: str, taken: set[str]) -> str:
    while name in taken:
        name = prefix + name
    taken.add(name)
    return name


def _cell(value: object) -> str:
    text = "" if value is None else text_of(value).replace("\0", r"\0")
    return f"'{text}" if ACTIVE.match(text) and not NUMBER.fullmatch(text) else text
