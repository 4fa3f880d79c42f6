"""The methods that step along Jᵀ·y. They differ in how the six numbers y follow from J·Jᵀ and the error."""

import functools
import operator

from taichi_phys.kinematics.block import (
    BORROWED,
    CAUTION,
    DRIFT,
    GAINED,
    MISS,
    MOTION,
    SPIN,
    TIP,
    VALUE,
    Block,
    laid_out,
    parts_of,
)
from taichi_phys.runtime.lanes import width
from taichi_phys.runtime.language import Template, func, macro, rolled, ti
from taichi_phys.runtime.vectors import cross, made, zeros

GRAM, LEFT, GUESS, PULL = laid_out(21, 6, 6, 6, after=BORROWED)
"""The lower half of J·Jᵀ, over the coordinates that are free. The error that is left for those. The y that
says which are held, and the y that moves the others."""

LOWER_HALF = [(row, column) for row in range(6) for column in range(row + 1)]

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


@func
def _damped(gram: Template, error: Template, caution: float) -> Template:
    """Levenberg and Marquardt's."""
    pull = _solved(gram, DAMPING * caution * _size(error), error)
    return pull * min(max(LONGEST_STEP, _size(error)) / _length_of_step(gram, pull), 1.0)


@func
def _downhill(gram: Template, error: Template, caution: float) -> Template:
    """As far as is best for the linear model (Buss 2004), with the damping for what that leaves out."""
    change = _times(gram, error)
    slope = _inner(error, change)
    stiffness = _inner(change, change) + DAMPING * caution * _size(error) * slope
    return error * (RELAXATION * slope / max(stiffness, 1e-36))


@func
def _dogleg(gram: Template, error: Template, caution: float) -> Template:
    """The pseudo-inverse's step. Near a singularity that is too long, and bends downhill (Powell 1970)."""
    full, short = _solved(gram, 0.0, error), _downhill(gram, error, caution)
    room = max(LONGEST_STEP, _size(error)) / (1 + caution) - _length_of_step(gram, short)
    return short + (full - short) * min(max(room, 0.0) / _length_of_step(gram, full - short), 1.0)


@func
def _length_of_step(gram: Template, pull: Template) -> float:
    return ti.sqrt(max(_inner(pull, _times(gram, pull)), 1e-30))


@func
def _step(block: Template, pull_of: Template, passes: Template) -> None:
    """The first pass holds the coordinates that the error presses against a limit. The second holds those
    that the first would take past one, and leaves the rest of the error to the others.
    """
    for lane in range(width()):
        block.put(PULL, lane, 0.01 * block.get(MISS, lane))
    for _pass in rolled(passes):
        for lane in range(width()):
            block.put(GRAM, lane, zeros(21))
            block.put(LEFT, lane, block.get(MISS, lane))
            block.put(GUESS, lane, block.get(PULL, lane))
        for coordinate in rolled(block.count):
            limits = block.coordinates[coordinate]
            block.fetch(coordinate, MOTION)
            for lane in range(width()):
                column, value = _column(block, lane), block.get(VALUE, lane)
                wish = _inner(column, block.get(GUESS, lane))
                move = min(max(wish, limits.x - value), limits.y - value)
                block.put(LEFT, lane, block.get(LEFT, lane) - ti.select(move == wish, 0.0, move) * column)
                free = ti.select(move == wish, 1.0, 0.0) * column
                block.put(GRAM, lane, block.get(GRAM, lane) + _squared(free))
        for lane in range(width()):
            pull = pull_of(block.get(GRAM, lane), block.get(LEFT, lane), block.get(CAUTION, lane))
            block.put(PULL, lane, pull)
    for coordinate in rolled(block.count):
        limits = block.coordinates[coordinate]
        block.fetch(coordinate, MOTION)
        for lane in range(width()):
            column, value = _column(block, lane), block.get(VALUE, lane)
            wish = _inner(column, block.get(GUESS, lane))
            is_held = (wish < limits.x - value) | (wish > limits.y - value)
            move = ti.select(is_held, wish, _inner(column, block.get(PULL, lane))) * block.get(GAINED, lane)
            block.put(VALUE, lane, min(max(value + move, limits.x), limits.y))
        block.store(coordinate, VALUE)


@macro
def _column(block: Block, lane: Template) -> Template:
    """Of J."""
    spin = block.get(SPIN, lane)
    velocity = block.get(DRIFT, lane) + cross(spin, block.get(TIP, lane))
    return made(parts_of(velocity) + parts_of(block.weight * spin))


@macro
def _inner(a: Template, b: Template) -> Template:
    return _sum(list(map(operator.mul, parts_of(a), parts_of(b))))


@macro
def _size(vector: Template) -> Template:
    return ti.sqrt(_inner(vector, vector))


@macro
def _squared(column: Template) -> Template:
    parts = parts_of(column)
    return made([parts[row] * parts[other] for row, other in LOWER_HALF])


@macro
def _times(gram: Template, vector: Template) -> Template:
    entries, parts = _entries(gram), parts_of(vector)
    return made([_sum([entries[max(i, j), min(i, j)] * parts[j] for j in range(6)]) for i in range(6)])


@macro
def _solved(gram: Template, damping: Template, error: Template) -> Template:
    """(J·Jᵀ + damping)⁻¹·error, by Gauss's elimination."""
    entries, parts, factors = _entries(gram), parts_of(error), {}
    damping = _named(damping + LEAST_DAMPING * _sum([entries[i, i] for i in range(6)]) + 1e-12)
    for pivot in range(6):
        ease = _named(1 / (ti.max(entries[pivot, pivot], 0.0) + damping))
        for i in range(pivot + 1, 6):
            factors[i, pivot] = _named(entries[i, pivot] * ease)
            parts[i] = _named(parts[i] - factors[i, pivot] * parts[pivot])
            for j in range(pivot + 1, i + 1):
                entries[i, j] = _named(entries[i, j] - factors[i, pivot] * entries[j, pivot])
        parts[pivot] = parts[pivot] * ease
    for pivot in reversed(range(5)):
        parts[pivot] = _named(
            parts[pivot] - _sum([factors[i, pivot] * parts[i] for i in range(pivot + 1, 6)])
        )
    return made(parts)


def _named(value: Template) -> Template:
    """So that it is worked out once."""
    return ti.lang.impl.expr_init(value)


def _entries(gram: Template) -> dict[tuple[int, int], Template]:
    return dict(zip(LOWER_HALF, parts_of(gram), strict=True))


def _sum(terms: list[Template]) -> Template:
    return functools.reduce(operator.add, terms)
