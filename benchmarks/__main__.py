"""Prints the table. The exit status is 1 if a target is missed."""

import argparse
import functools
import sys
from collections.abc import Callable

from benchmarks import batch, gravity, growth, ik, picture, rk4, safety, speed, startup
from benchmarks.report import Row, markdown

PARTS: dict[str, Callable[[int], list[Row]]] = {
    **{name: functools.partial(speed.race, name) for name in speed.RACES},
    "ik": ik.race,
    "ik_methods": ik.methods,
    "rk4": rk4.measure,
    "gravity": gravity.measure,
    "safety": safety.measure,
    **{name: functools.partial(growth.measure, name) for name in growth.STUDIES},
    "startup": startup.measure,
    "picture": picture.measure,
    "batch": batch.measure,
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
parser.add_argument("--rounds", type=int, default=5, help="how often each is timed; the median is shown")
options = parser.parse_args()
if unknown := set(options.parts) - set(PARTS):
    parser.error(f"there is no part {unknown.pop()!r}")
rows = [row for part in options.parts or PARTS for row in PARTS[part](options.rounds)]
print(markdown(rows))
sys.exit(any(row.met is False for row in rows))
