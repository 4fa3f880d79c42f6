"""What each stabilisation does in a substep, as passes over the contacts."""

from typing import NamedTuple

from taichi_phys.rigid.layout import PUSH, VELOCITY
from taichi_phys.scene.scene import Solver

SOFT_RATE, BAUMGARTE_RATE, SPLIT_RATE = 0.02, 0.1, 0.2
"""The share of an overlap that a substep undoes. For a soft contact, less damps a tall stack's sway more."""

HASTE = 6.0

BRACING = 16
"""Passes. Each passes only half a blow on through a body, unless the colours fall in a lucky order."""

STIFFNESS = 0.9
"""Of a soft contact, in its effective mass over the step squared, for each iteration.

With warm starting, the slowest motions of a stack are damped less as this rises, and grow at about 1.2.
"""


class Pass(NamedTuple):
    """The last arguments of `sweeps.sweep`. `contact_rows.Law` says what most of them mean."""

    velocities: int = VELOCITY
    carried: float = -1.0
    per_step: float = 0.0
    rate: float = 0.0
    softness: float = 0.0
    haste: float = 0.0
    slop: float = 0.0
    grip: float = 1.0
    spares_open: float = 0.0
    tallied: float = 0.0


class Passes(NamedTuple):
    carry: Pass
    brace: list[Pass]
    """Before those that solve, in a span with a violent impact."""
    solve: list[Pass]
    push: list[Pass]
    """After the advance, on velocities of their own that move the bodies and are then forgotten."""
    relax: list[Pass]
    """After the advance, to take back the speed that undoing overlaps gave."""


def passes_of(solver: Solver, step: float, iterations: int) -> Passes:
    plain, push, relax = Pass(per_step=1 / step), list[Pass](), list[Pass]()
    if solver.stabilization == "soft":
        solve = [
            plain._replace(rate=SOFT_RATE / step, softness=softness_for(iterations), haste=HASTE)
        ] * iterations
        relax = [plain._replace(spares_open=1.0)] * iterations
    elif solver.stabilization == "baumgarte":
        solve = [plain._replace(rate=BAUMGARTE_RATE / step, slop=1.0)] * iterations
    else:
        solve = [plain] * iterations
        pushing = plain._replace(velocities=PUSH, rate=SPLIT_RATE / step, slop=1.0, grip=0.0)
        push = [Pass(velocities=PUSH, carried=0.0), *[pushing] * iterations]
    last = relax or solve
    last[-1] = last[-1]._replace(tallied=1.0)
    return Passes(Pass(carried=float(solver.warm_start)), [plain] * BRACING, solve, push, relax)


def softness_for(iterations: int) -> float:
    return SOFT_RATE / (STIFFNESS * iterations)
