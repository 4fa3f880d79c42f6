"""One step of each kind of integrator, for a block of points.

`cells` has the rows of block.py, and `rates` three rows for each stage's acceleration. `scheme` is the
buffer of a Scheme's rows, its count of stages, whether it reuses the last, the tolerance, and whether any
field heeds a stage's place and time.
"""

from taichi_phys.motion.block import (
    ANCHOR,
    KNOWN,
    LEFT,
    OFFSET,
    STEP,
    TIME,
    TRIAL_OFFSET,
    TRIAL_TIME,
    TRIAL_VELOCITY,
    VELOCITY,
    WISH,
    rows_of,
)
from taichi_phys.motion.fields import TINY, accelerate
from taichi_phys.motion.schemes import MOST_STAGES
from taichi_phys.runtime.lanes import at, get, put, width
from taichi_phys.runtime.language import Template, Vec3, func, macro, rolled, ti

SLOW = 0.1
"""m/s. A tolerance is a share of the speed plus this, so that it can be met at rest."""

STEP_SHARE = 0.01
"""Of the tolerance, for one step. An orbit ends 30 to 80 times as wrong as each of its steps."""

ROUNDING = 1e-8
"""No less is asked of a step, since an estimate in f32 is then only rounding."""

SHORTEST = 2.0**-16
"""Of a substep. An adaptive step this short is taken whatever its error."""

HOPELESS = 1e30
"""An error, as a multiple of what is allowed, that only a force that is not finite gives."""

SPARE = MOST_STAGES - 1
"""The stage whose rates are needed last, and so can be borrowed."""

MOST_NEWTON_STEPS = 12
SOLVED = 2e-6
"""What implicit Euler may leave of its equation, as a share of the terms."""


@func
def try_row(cells: Template, rates: Template, rows: Template, row: int, stages: int, places: int) -> None:
    """Put the state at one row of a scheme in the trial rows: the velocity, and the rest if it `places`."""
    if places:
        _sum_row(cells, rates, rows, row, stages, 1, TRIAL_OFFSET, _place)
    _sum_row(cells, rates, rows, row, stages, 2, TRIAL_VELOCITY, _speed_up)


@func
def _sum_row(
    cells: Template,
    rates: Template,
    rows: Template,
    row: int,
    stages: int,
    part: Template,
    total: Template,
    finish: Template,
) -> None:
    """Hand `finish` the stages' rates, weighted by one part of a row. Often only the last has any weight."""
    last, is_begun = max(min(row, stages) - 1, 0), False
    for stage in rolled(last):
        weight = rows[MOST_STAGES * row + stage][part]
        if weight != 0:
            if is_begun:
                for lane in range(width()):
                    put(
                        cells,
                        total,
                        lane,
                        get(cells, total, lane) + weight * get(rates, rows_of(stage), lane),
                    )
            else:
                for lane in range(width()):
                    put(cells, total, lane, weight * get(rates, rows_of(stage), lane))
            is_begun = True
    time, weight = rows[MOST_STAGES * row + last][0], rows[MOST_STAGES * row + last][part]
    if is_begun:
        for lane in range(width()):
            finish(cells, lane, time, get(cells, total, lane) + weight * get(rates, rows_of(last), lane))
    else:
        for lane in range(width()):
            finish(cells, lane, time, weight * get(rates, rows_of(last), lane))


@func
def _place(cells: Template, lane: int, time: float, rate: Vec3) -> None:
    step = cells[at(STEP, lane)]
    move = step * (time * get(cells, VELOCITY, lane) + step * rate)
    put(cells, TRIAL_OFFSET, lane, get(cells, OFFSET, lane) + move)
    cells[at(TRIAL_TIME, lane)] = cells[at(TIME, lane)] + time * step


@func
def _speed_up(cells: Template, lane: int, time: float, rate: Vec3) -> None:
    put(cells, TRIAL_VELOCITY, lane, get(cells, VELOCITY, lane) + cells[at(STEP, lane)] * rate)


@func
def _try_step(
    cells: Template, rates: Template, scheme: Template, functions: Template, fields: Template, first: int
) -> None:
    rows = ti.static(scheme[0])
    stages = scheme[1]
    for row in range(first, stages + 1):
        try_row(cells, rates, rows, row, stages, scheme[4] | (row == stages))
        if row < stages:
            may_be_known = (row == 0) & (scheme[2] != 0)
            accelerate(cells, rates, ti.select(may_be_known, SPARE, row), functions, fields)
            if may_be_known:
                for lane in range(width()):
                    _renew_first_stage(rates, lane, SPARE, cells[at(KNOWN, lane)] <= 0)


@func
def _renew_first_stage(rates: Template, lane: int, stage: int, renews: Template) -> None:
    put(rates, 0, lane, ti.select(renews, get(rates, rows_of(stage), lane), get(rates, 0, lane)))


@func
def _take_trial(cells: Template, lane: int, takes: Template) -> None:
    for row, trial in ti.static([(OFFSET, TRIAL_OFFSET), (VELOCITY, TRIAL_VELOCITY)]):
        put(cells, row, lane, ti.select(takes, get(cells, trial, lane), get(cells, row, lane)))


@func
def explicit_step(
    cells: Template, rates: Template, scheme: Template, functions: Template, fields: Template, known: int
) -> None:
    """`known` says whether `rates` already has the first stage."""
    _try_step(cells, rates, scheme, functions, fields, known)
    if scheme[2]:
        for lane in range(width()):
            _renew_first_stage(rates, lane, scheme[1] - 1, True)
    for lane in range(width()):
        _take_trial(cells, lane, True)


@func
def estimate_errors(cells: Template, rates: Template, scheme: Template) -> None:
    """After `try_row` for the end: leave each error, as a multiple of what is allowed, in TRIAL_TIME."""
    rows = ti.static(scheme[0])
    stages, allowed = scheme[1], max(STEP_SHARE * scheme[3], ROUNDING)
    for lane in range(width()):
        speed = ti.sqrt(
            max(get(cells, VELOCITY, lane).norm_sqr(), get(cells, TRIAL_VELOCITY, lane).norm_sqr())
        )
        errors = [Vec3(0.0), Vec3(0.0)]
        for stage, part in ti.static(ti.ndrange(MOST_STAGES, 2)):
            errors[part] += rows[MOST_STAGES * (stages + 1) + stage][1 + part] * get(rates, 3 * stage, lane)
        error = cells[at(STEP, lane)] * ti.sqrt(max(errors[0].norm_sqr(), errors[1].norm_sqr()))
        cells[at(TRIAL_TIME, lane)] = error / (allowed * (speed + SLOW))


@macro
def growth(error: Template) -> Template:
    """What to multiply an adaptive step by, in a kernel or outside. A fourth root serves for the fifth."""
    return ti.select(error < 400, ti.min(0.9 / ti.sqrt(ti.sqrt(error + TINY)), 5.0), 0.2)


@func
def adaptive_step(
    cells: Template, rates: Template, scheme: Template, functions: Template, fields: Template, known: int
) -> None:
    """Each point covers the step in as many of its own as it needs. WISH is negative if one was forced."""
    whole, first, is_busy = cells[at(STEP, 0)], known, 1
    for lane in range(width()):
        cells[at(LEFT, lane)] = whole
    while is_busy:
        for lane in range(width()):
            left, wish = cells[at(LEFT, lane)], abs(cells[at(WISH, lane)])
            cells[at(STEP, lane)] = left - max(left - max(wish, SHORTEST * whole), 0.0)
        _try_step(cells, rates, scheme, functions, fields, first)
        estimate_errors(cells, rates, scheme)
        first, is_busy = 1, 0
        for lane in range(width()):
            step, left, error = cells[at(STEP, lane)], cells[at(LEFT, lane)], cells[at(TRIAL_TIME, lane)]
            wish, is_good = cells[at(WISH, lane)], error <= 1
            takes = (is_good | (step < 1.5 * SHORTEST * whole)) & (step > 0)
            _take_trial(cells, lane, takes)
            _renew_first_stage(rates, lane, MOST_STAGES - 1, takes)
            cells[at(LEFT, lane)] = left - ti.select(takes, ti.select(error < HOPELESS, step, left), 0.0)
            cells[at(TIME, lane)] = cells[at(TIME, lane)] + ti.select(takes, step, 0.0)
            was_cut_short = is_good & (step == left)
            wished = max(step * growth(error), ti.select(was_cut_short, abs(wish), 0.0))
            cells[at(WISH, lane)] = ti.select((wish < 0) | (takes & (not is_good)), -wished, wished)
            is_busy |= int(cells[at(LEFT, lane)] > 0)
    for lane in range(width()):
        cells[at(STEP, lane)] = whole


@func
def implicit_step(
    cells: Template, rates: Template, scheme: Template, functions: Template, fields: Template, known: int
) -> None:
    """Newton's method for a = f(x + h·v + h²·a, v + h·a). The user's f is opaque, so its slopes are probed.

    `rates` holds the guess that is tried, the best so far, what it leaves over, and a slope for each axis.
    """
    tried, best, residual, slopes, found = ti.static(0, 3, 6, 9, 3 * SPARE)
    for lane in range(width()):
        put(rates, tried, lane, Vec3(0.0))
        put(rates, best, lane, Vec3(0.0))
    for turn in range(4 * MOST_NEWTON_STEPS + 1):
        try_row(cells, rates, scheme[0], 1, 1, 1)
        accelerate(cells, rates, SPARE, functions, fields)
        axis, is_open = turn & 3, 0
        if axis == 0:
            for lane in range(width()):
                guess, step = get(rates, best, lane), cells[at(STEP, lane)]
                put(rates, residual, lane, get(rates, found, lane) - guess)
                scale = get(cells, VELOCITY, lane).norm() / step + guess.norm()
                is_open |= int(get(rates, residual, lane).norm() > SOLVED * ti.select(turn > 0, scale, 0.0))
                position = get(cells, ANCHOR, lane) + get(cells, OFFSET, lane)
                # A stiff force leaves over far more than the answer, so only the first probe heeds that.
                push = ti.select(turn > 0, 0.0, get(rates, residual, lane).norm())
                probe = 1e-3 * scale + 1e-4 * push + 1e-5 * position.norm() / step**2
                cells[at(WISH, lane)] = probe + 1e-15
            if not is_open or turn == 4 * MOST_NEWTON_STEPS:
                break
        else:
            for lane in range(width()):
                change = get(rates, found, lane) - get(rates, tried, lane) - get(rates, residual, lane)
                put(rates, slopes + 3 * (axis - 1), lane, change / cells[at(WISH, lane)])
        if axis == 3:
            for lane in range(width()):
                jacobian = ti.Matrix.cols([get(rates, slopes + 3 * k, lane) for k in ti.static(range(3))])
                shrink = 1 / (abs(jacobian).max() + TINY)  # or the determinant overflows
                change = (shrink * jacobian).inverse() @ (shrink * get(rates, residual, lane))
                put(rates, best, lane, get(rates, best, lane) - change)
        direction = Vec3([ti.select(axis == k, 1.0, 0.0) for k in ti.static(range(3))])
        for lane in range(width()):
            put(rates, tried, lane, get(rates, best, lane) + cells[at(WISH, lane)] * direction)
    for lane in range(width()):
        _take_trial(cells, lane, True)
