"""Prints the table, and writes it as JSON, with a chart. The exit status is 1 if a target is missed."""

import argparse
import functools
import json
import os
import platform
import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks import batch, chart, gravity, growth, ik, picture, rk4, safety, speed, startup, traffic
from benchmarks.report import Row, markdown

PARTS: dict[str, Callable[[int], list[Row]]] = {
    **{name: functools.partial(speed.race, name) for name in speed.RACES},
    "ik": ik.race,
    "ik_methods": ik.methods,
    "rk4": rk4.measure,
    "gravity": gravity.measure,
    "safety": safety.measure,
    **{name: functools.partial(growth.measure, name) for name in growth.STUDIES},
    "traffic": traffic.measure,
    "startup": startup.measure,
    "picture": picture.measure,
    "batch": batch.measure,
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
parser.add_argument("--rounds", type=int, default=5, help="how often each is timed; the median is shown")
parser.add_argument(
    "-o", "--output", type=Path, default=Path("build/benchmarks"), help="the folder for the files"
)
options = parser.parse_args()
if unknown := set(options.parts) - set(PARTS):
    parser.error(f"there is no part {unknown.pop()!r}")
rows = [row for part in options.parts or PARTS for row in PARTS[part](options.rounds)]
print(markdown(rows))
options.output.mkdir(parents=True, exist_ok=True)
machine = {"system": platform.platform(), "cores": os.cpu_count(), "python": platform.python_version()}
results = {
    "version": 1,
    "machine": machine,
    "rounds": options.rounds,
    "rows": [row._asdict() for row in rows],
}
(options.output / "results.json").write_text(json.dumps(results, indent=1))
chart.draw(rows, options.output / "speed.png")
sys.exit(any(row.met is False for row in rows))
