"""What every elastic constraint shares: XPBD's update of one row (Macklin 2016), with its damper.

A row has a strain C, a compliance α̃ = 1 / (stiffness·h²) and a mobility D = Σ w·|∇C|². XPBD takes

    Δλ = −(C + α̃·λ) / (D + α̃).

Two things differ here. Neither changes what the iterations converge to.

The denominator. One Gauss–Seidel sweep leaves a smooth load with the compliance α̃ + D/2, because each
row has seen only half of its neighbours move. So the denominator is α̃ + D/2, but never under D: a row
with α̃ ≥ D/2 then has its true stiffness after a single sweep.

The damper. A substep can carry a stiffness of at most 1/D, and XPBD's damper takes its part of that from
the spring, so that damped cloth sags. Ours takes only what the spring leaves, by comparing C with a running
mean of it instead of its last value. That is Rayleigh's damper in series with a spring: exact for slow
vibrations, and weaker for the fastest, which the integrator damps anyway.
"""

from dataclasses import dataclass

import numpy as np

from taichi_phys.arrays import Floats
from taichi_phys.runtime.language import Template, func, ti

ROW_CONSTANTS = 4
"""Softness, compliance, recall and blend: see `row_constants`."""

ROW_STATE = 2
"""The damper's memory, and the multiplier λ."""

LEAST_DAMPER_SHARE = 0.05
"""The damper may take this much even from a spring that is too stiff for the substep."""

MOST_OVERRELAXATION = 1.5
LEAST_SOFTNESS = 4e-3
"""Keeps a block solvable when its rows depend on each other, as in a sliver or between two pins."""

MOST_COMPLIANCE = 1e8
"""Stands in for zero stiffness; its cube fits in f32."""


@dataclass(frozen=True)
class Pace:
    """How constraints are visited."""

    step: float
    """s."""
    iterations: int
    jacobi: bool


def row_constants(stiffness: Floats, damping: Floats, mobility: Floats, unit: Floats, pace: Pace) -> Floats:
    """The constants of each constraint's rows, side by side. `unit` is the mobility that counts as one.

    softness    what the denominator has beyond D
    compliance  α̃
    recall      the share of a steady strain that the memory holds
    blend       how fast the memory follows
    """
    with np.errstate(divide="ignore"):
        compliance = np.minimum(1 / (stiffness * pace.step**2 * unit), MOST_COMPLIANCE)
    mobility = np.maximum(mobility / unit, LEAST_SOFTNESS)
    rayleigh = np.where(np.isfinite(stiffness) & (stiffness > 0), damping / pace.step, 0.0)
    room = np.maximum(pace.iterations * compliance / (2 * mobility) - 1, pace.iterations * LEAST_DAMPER_SHARE)
    gain = np.minimum(rayleigh, room)
    blend = gain / np.where(gain > 0, rayleigh, 1)
    # The row's force is that of the strain C + gain·(C − mean). Everything is divided by 1 + gain.
    factor = 1 + gain
    # A Jacobi sweep sees no neighbour move, so its one pass is exact with α̃ alone.
    own_share = 0.0 if pace.jacobi and pace.iterations == 1 else 0.5
    denominator = compliance + own_share * mobility
    if pace.iterations > 1:
        denominator = np.maximum(denominator, (factor * mobility + compliance) / MOST_OVERRELAXATION)
    softness = np.maximum(denominator / factor - mobility, LEAST_SOFTNESS)
    return np.hstack([softness, compliance / factor, gain / factor, blend])


def recall(constants: Floats) -> Floats:
    return np.split(constants, ROW_CONSTANTS, axis=1)[2]


def stored_energy(stiffness: Floats, strains: Floats) -> float:
    """An infinitely stiff row is a constraint, and stores none."""
    return float(np.sum(np.where(np.isfinite(stiffness), stiffness, 0) * strains**2) / 2)


@func
def _part(values: Template, index: Template, rows: Template) -> Template:
    return ti.Vector([values[index * rows + row] for row in ti.static(range(rows))])


@func
def softness(constants: Template) -> Template:
    return _part(constants, 0, constants.n // ROW_CONSTANTS)


@func
def residual(strain: Template, constants: Template, state: Template, first_pass: float) -> Template:
    """The numerator of Δλ."""
    memory, multiplier = _part(state, 0, strain.n), _part(state, 1, strain.n)
    return strain - memory + (1 - first_pass) * _part(constants, 1, strain.n) * multiplier


@func
def state_change(
    strain: Template, delta: Template, constants: Template, state: Template, first_pass: float, last_pass: float
) -> Template:
    memory, multiplier = _part(state, 0, strain.n), _part(state, 1, strain.n)
    steady, blend = _part(constants, 2, strain.n) * strain, _part(constants, 3, strain.n)
    return ti.types.vector(state.n, ti.f32)(last_pass * blend * (steady - memory), delta - first_pass * multiplier)
