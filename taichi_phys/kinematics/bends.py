"""Which way a straight limb bends, when a target that it follows comes back within reach.

Rounding would decide it, and half the time an elbow would bend backwards, meet its limit, and have to jump.
"""

import dataclasses

import numpy as np

from taichi_phys.arrays import Floats, Ints, dots
from taichi_phys.kinematics.chain import Chain
from taichi_phys.kinematics.polish import polished_errors
from taichi_phys.kinematics.search import Effort, search

LEVERAGE = 6
"""Joints that turn by this many radians, for each reach that the tip moves, are near a singularity."""

LONGEST = 1.0
"""rad. A move that is longer was not made in following."""


def cramped(chain: Chain, starts: Floats, values: Floats, first_errors: Floats) -> Ints:
    """The rows that have left a singularity in a direction with less room than the opposite one."""
    if not len(near := (first_errors < LONGEST / LEVERAGE).nonzero()[0]):
        return near
    starts, values, first_errors = (each.take(near, axis=0) for each in (starts, values, first_errors))
    moves = values - starts
    sizes = np.abs(moves / chain.units)
    longest = sizes.max(axis=1)
    if not len(rows := np.flatnonzero((longest > LEVERAGE * first_errors) & (longest < LONGEST))):
        return rows
    is_main = sizes[rows] > longest[rows, None] / 4
    limits = np.array([chain.low - starts[rows], chain.high - starts[rows]])
    rooms = np.where(is_main, limits / np.where(is_main, moves[rows], 1), [[[-np.inf]], [[np.inf]]])
    return near[rows[1.5 * rooms.max(axis=0).min(axis=1) < -rooms.min(axis=0).max(axis=1)]]


def reversed_if_as_good(
    chain: Chain, targets: Floats, starts: Floats, values: Floats, errors: Floats, effort: Effort
) -> tuple[Floats, Floats]:
    """The values and their errors. Away from a singularity, the opposite start leads back to the same."""
    moves = values - starts
    opposite = (starts - moves).clip(chain.low, chain.high)
    others, _ = search(chain, targets, opposite, dataclasses.replace(effort, restarts=0))
    misses = polished_errors(chain, others, targets, effort.tolerances)
    is_taken = (misses <= np.maximum(errors, effort.tolerances)).all(axis=0) & (
        dots(others - starts, moves) < 0
    )
    return np.where(is_taken[:, None], others, values), np.where(is_taken, misses, errors)
