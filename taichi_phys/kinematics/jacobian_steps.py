"""The methods that step along Jᵀ·y. They differ in how the six numbers y follow from J·Jᵀ and the error."""

import numpy as np

from taichi_phys.kinematics.block import (
    CAUTION,
    DRIFT,
    ENDED,
    GAINED,
    MISS,
    SPIN,
    TIP,
    VALUE,
    TargetBlock,
    laid_out,
)
from taichi_phys.runtime.language import Compiled, Template, func, macro, rolled
from taichi_phys.runtime.packs import (
    Packs,
    array,
    clamped,
    cross,
    equal,
    least,
    length,
    most,
    pack,
    sqrt,
    where,
)

GRAM, LEFT, GUESS, PULL = laid_out(21, 6, 6, 6, after=ENDED)
"""The lower half of J·Jᵀ, over the coordinates that are free. The error that is left for those. The y that
says which are held, and the y that moves the others."""

ROWS, COLUMNS = np.tril_indices(6)

DAMPING = 0.1
"""Per unit of error, at a caution of 1. Damping in proportion to the error keeps Newton's rate (Fan and
Yuan 2005), and matches the curvature that J·Jᵀ lacks when a target is out of reach."""

LEAST_DAMPING = 1e-6
"""As a share of the trace of J·Jᵀ. Less would be lost in f32."""

LONGEST_STEP = 1.0
"""rad. The linear model says little beyond it. Only a slide can mend an error that is longer."""

RELAXATION = 0.9
"""Steepest descent zigzags if each step goes all the way to the lowest point (Raydan and Svaiter 2002)."""


@func
def damped_step(block: Template) -> None:
    _step(block, _damped, 2)


@func
def pseudoinverse_step(block: Template) -> None:
    _step(block, _dogleg, 2)


@func
def transpose_step(block: Template) -> None:
    _step(block, _downhill, 1)


def _damped(gram: Packs, error: Packs, caution: Packs) -> Packs:
    """Levenberg and Marquardt's."""
    size = length(error)
    pull = _solved(gram, DAMPING * caution * size, error)
    return pull * least(most(size, LONGEST_STEP) / _length_of_step(gram, pull), 1.0)


def _downhill(gram: Packs, error: Packs, caution: Packs) -> Packs:
    """As far as is best for the linear model (Buss 2004), with the damping for what that leaves out."""
    change = gram @ error
    slope = error @ change
    stiffness = change @ change + DAMPING * caution * length(error) * slope
    return error * (RELAXATION * slope / most(stiffness, 1e-36))


def _dogleg(gram: Packs, error: Packs, caution: Packs) -> Packs:
    """The pseudo-inverse's step. Near a singularity that is too long, and bends downhill (Powell 1970)."""
    short = _downhill(gram, error, caution)
    rest = _solved(gram, 0.0, error) - short
    room = most(length(error), LONGEST_STEP) / (1 + caution) - _length_of_step(gram, short)
    return short + rest * least(most(room, 0.0) / _length_of_step(gram, rest), 1.0)


def _length_of_step(gram: Packs, pull: Packs) -> Packs:
    return sqrt(most(pull @ (gram @ pull), 1e-30))


@func
def _step(block: Template, pull_of: Template, passes: Template) -> None:
    """The first pass holds the coordinates that the error presses against a limit. The second holds those
    that the first would take past one, and leaves the rest of the error to the others.
    """
    _begin_step(block)
    for _pass in rolled(passes):
        _begin_pass(block)
        for coordinate in rolled(block.count):
            _hold_or_free(block, coordinate)
        _end_pass(block, pull_of)
    for coordinate in rolled(block.count):
        _move(block, coordinate)


@macro
def _begin_step(block: TargetBlock) -> None:
    block.put(PULL, 0.01 * block[MISS])


@macro
def _begin_pass(block: TargetBlock) -> None:
    block.put(GRAM, np.zeros(GRAM.count))
    block.put(LEFT, block[MISS])
    block.put(GUESS, block[PULL])


@macro
def _hold_or_free(block: TargetBlock, coordinate: Template) -> None:
    column = _column(block, coordinate)
    wish = column @ block[GUESS]
    move = clamped(wish, *(block.limits(coordinate) - block.stored(coordinate, VALUE)))
    is_free = equal(move, wish)
    free = where(is_free, 1.0, 0.0) * column
    block.put(LEFT, block[LEFT] - where(is_free, 0.0, move) * column)
    block.put(GRAM, block[GRAM] + free[ROWS] * free[COLUMNS])


@macro
def _end_pass(block: TargetBlock, pull_of: Compiled) -> None:
    gram = np.empty((6, 6), object)
    gram[ROWS, COLUMNS] = gram[COLUMNS, ROWS] = block[GRAM]
    block.put(PULL, pull_of(gram, block[LEFT], block[CAUTION]))


@macro
def _move(block: TargetBlock, coordinate: Template) -> None:
    column, value, (low, high) = (
        _column(block, coordinate),
        block.stored(coordinate, VALUE),
        block.limits(coordinate),
    )
    wish = column @ block[GUESS]
    move = where((wish < low - value) | (wish > high - value), wish, column @ block[PULL])
    block.store(coordinate, VALUE, clamped(value + move * block[GAINED], low, high))


def _column(block: TargetBlock, coordinate: Template) -> Packs:
    """Of J."""
    spin = block.stored(coordinate, SPIN)
    return array(*(block.stored(coordinate, DRIFT) + cross(spin, block[TIP])), *(pack(block.weight) * spin))


def _solved(gram: Packs, damping: Packs, error: Packs) -> Packs:
    """(J·Jᵀ + damping)⁻¹·error, by Gauss's elimination. Its factors are kept in the upper half."""
    entries, parts = gram.copy(), error.copy()
    damping = damping + LEAST_DAMPING * gram.trace() + 1e-12
    for pivot in range(6):
        ease = 1 / (most(entries[pivot, pivot], 0.0) + damping)
        for row in range(pivot + 1, 6):
            entries[pivot, row] = factor = entries[row, pivot] * ease
            parts[row] -= factor * parts[pivot]
            entries[row, pivot + 1 : row + 1] -= factor * entries[pivot + 1 : row + 1, pivot]
        parts[pivot] *= ease
    for pivot in reversed(range(5)):
        parts[pivot] -= entries[pivot, pivot + 1 :] @ parts[pivot + 1 :]
    return parts
