"""What every elastic constraint shares: XPBD's update of one row, with its damper (Macklin 2016).

A row has a strain C, a compliance α = 1 / (stiffness·h²), a mobility D = Σ w·|∇C|², and γ = damping / h:

    Δλ = −(C + γ·(C − C_before) + α·λ) / ((1 + γ)·D + α)

Sweeps that have not converged act as a second spring in series with the row, because its neighbours move
after it does. After one Gauss–Seidel sweep that spring's compliance, the lag, is D/2. Two departures from
the paper make the pair behave as the material alone, wherever the lag is less than α:

- The lag is taken off α.
- C_before is the strain that the row itself left in the last substep, not the one that its neighbours made
  of it. Otherwise the damper would multiply the lag by 1 + γ, and damped cloth would sag.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Floats
from taichi_phys.runtime.packs import Packs, where

ROW_CONSTANTS = 2
"""α / (1 + γ) and γ / (1 + γ)."""

ROW_STATE = 2
"""C_before, and λ, which is zero between substeps."""

LEAST_OWN_SHARE = 0.2
"""Of its compliance, a row keeps this much however great the lag, so that its damper has room to work."""

REGULARISER = 4e-3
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


def lag_per_mobility(jacobi: bool) -> float:
    """Of one sweep. A Jacobi row sees none of its neighbours' moves; a Gauss–Seidel row sees half."""
    return 1.0 if jacobi else 0.5


class Rows(NamedTuple):
    constants: Floats
    delivered_stiffness: Floats
    """Of each row and its lag together. It is the material's own, unless that is too stiff for the pace."""


def rows(stiffness: Floats, damping: Floats, mobility: Floats, unit: Floats, pace: Pace) -> Rows:
    """`unit` is the mobility that counts as one."""
    stiffness = stiffness.astype(float)
    with np.errstate(divide="ignore"):
        compliance = np.minimum(1 / (stiffness * pace.step**2 * unit), MOST_COMPLIANCE)
    gamma = np.where(np.isfinite(stiffness) & (stiffness > 0), damping / pace.step, 0.0)
    first_lag = lag_per_mobility(pace.jacobi) * mobility / unit + REGULARISER
    # Each sweep adds this share of what the one before added to λ, and the lag is that of the last.
    ratio = np.minimum(first_lag / (first_lag + compliance / (1 + gamma)), 1 - 1e-9)
    lag = first_lag * ratio ** (pace.iterations - 1) * (1 - ratio) / (1 - ratio**pace.iterations)
    own = np.maximum(compliance - lag, LEAST_OWN_SHARE * compliance)
    gamma = gamma * compliance / np.where(own > 0, own, 1)  # a stiffer spring needs a stronger damper
    delivered = np.minimum(1 / ((own + lag) * pace.step**2 * unit), stiffness)
    return Rows(np.hstack([own / (1 + gamma), gamma / (1 + gamma)]), delivered)


def softness(constants: Packs) -> Packs:
    """What the denominator of Δλ has beyond D, once all is divided by 1 + γ."""
    return constants.reshape(ROW_CONSTANTS, -1)[0] + REGULARISER


def residual(strain: Packs, constants: Packs, state: Packs) -> Packs:
    """The numerator of −Δλ, divided likewise."""
    compliance, recall = constants.reshape(ROW_CONSTANTS, -1)
    before, multiplier = state.reshape(ROW_STATE, -1)
    return strain - recall * before + compliance * multiplier


def renewed(delta: Packs, constants: Packs, state: Packs, is_last_pass: Packs) -> Packs:
    """The state after a change in λ."""
    compliance, recall = constants.reshape(ROW_CONSTANTS, -1)
    before, multiplier = state.reshape(ROW_STATE, -1)
    total = multiplier + delta
    left = recall * before - compliance * total  # the strain at which the residual is zero
    return np.concatenate([where(is_last_pass, left, before), where(is_last_pass, 0, total)])
