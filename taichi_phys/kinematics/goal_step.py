"""The step that a stiffness and a pull call for, within each joint's bounds."""

from taichi_phys.kinematics.goal_work import (
    BOX,
    CHANGE,
    DAMPING,
    HELD,
    LEAST_DAMPING,
    MATRICES,
    PULL,
    RANGE,
    STEP,
    Q,
)
from taichi_phys.runtime.language import Template, func, rolled, ti

MOST_CAUTION = 100.0
"""Times the damping. It outweighs any curvature."""


@func
def take_step(work: Template, caution: float, stride: float) -> Template:
    """Returns the furthest that a joint went, the work that the pull did, and the caution that it took.

    The step goes as far as the first bound, holds that joint, and goes on with the others.
    """
    values = ti.static(work.values)
    q, pull, step = work.line(Q), work.line(PULL), work.line(STEP)
    change, held = work.line(CHANGE), work.line(HELD)
    for column in rolled(work.columns):
        box, value, push = work.wish(BOX, column), values[q + column], values[pull + column]
        is_held = ((value <= box.x) & (push < 0)) | ((value >= box.y) & (push > 0)) | (box.x == box.y)
        is_idle = (values[work.line(MATRICES + column) + column] == 0) & (push == 0)
        values[held + column], values[step + column] = float(is_held | is_idle), 0.0
    left, needed = 1.0, caution
    while left > 0:
        if not _solve_free(work, left, needed) and needed < MOST_CAUTION:
            needed *= 3
            continue
        share, blocked = 1.0, -1
        for column in rolled(work.columns):
            box, move = work.wish(BOX, column), values[change + column]
            room = ti.select(move < 0, box.x, box.y) - (values[q + column] + values[step + column])
            if share * abs(move) > abs(room):
                share, blocked = abs(room / move), column
        for column in rolled(work.columns):
            values[step + column] = values[step + column] + share * values[change + column]
        left *= 1 - share
        if blocked >= 0:
            values[held + blocked] = 1.0
    strides, moved, gain = 1.0, 0.0, 0.0
    for column in rolled(work.columns):
        strides = max(strides, abs(values[step + column]) / min(work.wish(RANGE, column).z, stride))
    for column in rolled(work.columns):
        box, before = work.wish(BOX, column), values[q + column]
        after = ti.math.clamp(before + values[step + column] / strides, box.x, box.y)
        values[q + column], values[step + column] = after, after - before
        moved, gain = max(moved, abs(after - before)), gain + (after - before) * values[pull + column]
    return moved, gain, needed


@func
def _solve_free(work: Template, left: float, caution: float) -> int:
    """CHANGE, for what is left of the pull. Returns whether the matrix is safely positive.

    It is factored from the tips inwards, so that a tree's zeros stay zero.
    """
    values = ti.static(work.values)
    count = work.columns
    change, held, copy = work.line(CHANGE), work.line(HELD), work.line(MATRICES + count)
    for row in rolled(count):
        values[change + row] = 0.0
        if values[held + row] == 0:
            source, own = work.line(MATRICES + row), copy + row * count
            for column in rolled(row):
                values[own + column] = values[source + column] * (1 - values[held + column])
            damping = caution * values[work.line(DAMPING) + row]
            values[own + row] = values[source + row] * (1 + LEAST_DAMPING) + damping
            values[change + row] = left * values[work.line(PULL) + row]
    is_positive = 1
    for done in rolled(count):
        row = count - 1 - done
        if values[held + row] == 0:
            own, least = copy + row * count, caution * values[work.line(DAMPING) + row] / 4
            is_positive &= values[own + row] >= least
            ease = 1 / max(values[own + row], LEAST_DAMPING * values[work.line(MATRICES + row) + row], least)
            values[own + row] = ease
            for above in rolled(row):
                share, theirs = values[own + above] * ease, copy + above * count
                if share != 0:
                    values[change + above] = values[change + above] - share * values[change + row]
                    for column in rolled(above + 1):
                        values[theirs + column] = values[theirs + column] - share * values[own + column]
    for row in rolled(count):
        if values[held + row] == 0:
            own, total = copy + row * count, values[change + row]
            for column in rolled(row):
                total -= values[own + column] * values[change + column]
            values[change + row] = total * values[own + row]
    return is_positive
