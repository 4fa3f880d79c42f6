"""The tests' comparisons with closed forms. Run this file to run them, and write docs/validation.md."""

import ast
import sys
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pytest
from helpers import ROOT

PAGE = ROOT / "docs/validation.md"
SECTIONS = {
    "Particles and forces": "integrators forces springs walls",
    "Grains and fluid": "grains fluid",
    "Cloth": "motion fabric air contact",
    "Ropes and rods": "ropes",
    "Soft bodies": "soft_bodies",
    "Rigid bodies and joints": "bodies body_contacts stacks joints",
    "One kind against another": "coupling attachments",
    "Kinematics": "solve_ik urdf",
}
"""Each with its files of tests."""

INTRODUCTION = """# Validation

Each row is a test against a closed form, or a value from outside the solver. `make validation` runs those \
tests on the CPU, and writes this page. `make test` fails if any is further off than is allowed here.

A test may try several meshes, materials and solver settings, and compare many values. Its row shows the \
value that came nearest to what is allowed, of those that should not be zero. The tests also check \
thresholds, such as when a block or a rope round a capstan slips, and that momentum and energy are kept.
"""


class Comparison(NamedTuple):
    used: float
    """The share of the tolerance."""
    expected: float
    ours: float
    tolerance: float


COMPARISONS = defaultdict(list)


def validate(law, ours, expected, **tolerances):
    """Asserts as with `pytest.approx`, and notes the figures. `law` names a row, and ends with its unit."""
    __tracebackhide__ = True
    assert ours == pytest.approx(expected, **tolerances), f"{law}: {ours} is not {expected}, {tolerances}"
    for one, due in np.broadcast(ours, expected):
        tolerance = pytest.approx(float(due), **tolerances).tolerance
        if abs(due) > tolerance:
            COMPARISONS[law].append(Comparison(abs(one - due) / tolerance, due, one, tolerance))


def laws_in(path):
    """Each test that calls `validate`, with the law."""
    for test in ast.parse(path.read_text("utf-8")).body:
        calls = [node for node in ast.walk(test) if isinstance(node, ast.Call)]
        for call in sorted(calls, key=lambda call: call.lineno):
            if getattr(call.func, "id", None) == "validate":
                yield f"{path}::{test.name}", call.args[0].value


def laws_of(section):
    return [each for stem in SECTIONS[section].split() for each in laws_in(ROOT / f"tests/test_{stem}.py")]


def percent(share):
    return f"{float(f'{100 * share:.2g}'):g}%" if share >= 1e-6 else "< 0.0001%"


def row(law):
    _, expected, ours, tolerance = max(COMPARISONS[law])
    figures = (
        f"{expected:.5g}",
        f"{ours:.5g}",
        *(percent(abs(x / expected)) for x in (ours - expected, tolerance)),
    )
    return f"| {law} | {' | '.join(figures)} |"


def write_page():
    tests = dict.fromkeys(test for section in SECTIONS for test, _ in laws_of(section))
    if status := pytest.main(["-q", *tests]):
        sys.exit(status)
    lines = [INTRODUCTION]
    for section in SECTIONS:
        lines += [
            f"## {section}\n",
            "| Closed form | Expected | Ours | Off by | Allowed |",
            "|---|---|---|---|---|",
        ]
        lines += [*(row(law) for _, law in laws_of(section)), ""]
    PAGE.write_text("\n".join(lines), "utf-8")


if __name__ == "__main__":
    import validation  # the module in which the tests note their figures

    validation.write_page()
