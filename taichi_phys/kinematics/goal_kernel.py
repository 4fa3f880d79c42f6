"""Several goals on one tree: a thread for each problem, which chooses its descents and keeps the best."""

from taichi_phys.kinematics.goal_descent import (
    CREEP,
    DODGE,
    DRIFT,
    EASE,
    GLANCE,
    PADDING,
    PROBE,
    RETRY,
    SEARCH,
    descend,
)
from taichi_phys.kinematics.goal_springs import MISS, Aims, Scenery
from taichi_phys.kinematics.goal_work import BAND, BOX, COLUMN, LIMB, PARENT, RANGE, STEP, Q, Work
from taichi_phys.runtime.language import (
    FloatArray,
    Int4Array,
    IntArray,
    Template,
    Vec2,
    Vec4Array,
    bulky,
    func,
    kernel,
    rolled,
    ti,
)
from taichi_phys.runtime.scalars import random

PROBLEMS, COLUMNS, GOALS, BALLS, OBSTACLES, ITERATIONS, RESTARTS, SEED, FOLLOWS = range(COUNTS := 9)
"""The `counts`."""

POSITION_TOLERANCE, ROTATION_TOLERANCE, CLEARANCE, FIRMNESS, BRAKING = range(MEASURES := 5)
"""The `measures`."""

DONE = -1
"""In place of the next kind of descent."""

MET = 0.9
"""Of the tolerances: what passes, with room for rounding."""

ROUNDING = 1e-5
"""Misses are equal within this share of themselves, and of a fifth of the reach."""

SETTLED = 5e-5
"""A limb that misses, and whose probe goes no further than this, is as near as it can be."""


@bulky
@kernel
def solve(
    serial: Template,
    counts: IntArray,
    measures: FloatArray,
    ids: Int4Array,
    joints: Vec4Array,
    balls: Vec4Array,
    carriers: IntArray,
    obstacles: Vec4Array,
    trees: Vec4Array,
    targets: Vec4Array,
    wishes: Vec4Array,
    frames: Vec4Array,
    values: FloatArray,
    answers: FloatArray,
) -> None:
    ti.loop_config(serialize=serial)
    for problem in range(counts[PROBLEMS]):
        rows, columns, goals = ids.shape[0], counts[COLUMNS], counts[GOALS]
        tolerances = Vec2(measures[POSITION_TOLERANCE], measures[ROTATION_TOLERANCE])
        _solve_one(
            Work(ids, joints, wishes, frames, values, problem, rows, columns),
            Aims(targets, problem, goals, tolerances),
            Scenery(
                balls,
                carriers,
                obstacles,
                trees,
                counts[BALLS],
                counts[OBSTACLES],
                measures[CLEARANCE],
                measures[FIRMNESS],
                measures[BRAKING],
            ),
            counts,
            answers,
        )


@func
def _solve_one(
    work: Template, aims: Template, scenery: Template, counts: Template, answers: Template
) -> None:
    """One loop serves both a full solve and following, so that the descent is compiled once.

    The lack is of clearance. The best answer is raw until it has been eased.
    """
    values = ti.static(work.values)
    q, best = work.line(Q), work.problem * (work.columns + aims.count + 1)
    _start_afresh(work)
    kind, tries = ti.select(counts[FOLLOWS], PROBE, SEARCH), 0
    least_miss, least_lack, is_raw = 3e38, 0.0, False
    berth, kept_gap, tightest, gone = 0.0, 0.0, 0.0, 0.0
    while kind != DONE:
        outcome = descend(work, aims, scenery, kind, counts[ITERATIONS], berth)
        miss, lack = _total_miss(work, aims), max(scenery.clearance - outcome.gap, 0.0)
        blur, has_eased = ROUNDING * (miss + 0.2) * (miss > 0), (kind == EASE) | (kind == CREEP)
        # Of two that miss by as much: the clearer, or else the first that has spent its spare freedom.
        slack = PADDING * (least_lack > 0)
        is_clearer = (kind != RETRY) & (lack < least_lack - slack * (lack > 0))
        wins_tie = is_clearer | (has_eased & is_raw & (lack <= least_lack + slack))
        is_better = (miss < least_miss - blur) | ((miss <= least_miss + blur) & wins_tie)
        if kind == DODGE or (kind != PROBE and kind != GLANCE and is_better):
            kept_gap = outcome.gap
            least_miss, least_lack, is_raw = min(miss, least_miss), lack, not has_eased
            _keep(work, aims, answers, outcome.gap)
        is_last = tries >= counts[RESTARTS]
        if (kind == PROBE) | (kind == GLANCE):
            gone += max(outcome.gap, PADDING)  # so far, no ball can touch anything
        may_dodge = counts[FOLLOWS] & (kind != DODGE)
        if kind == PROBE:
            berth = scenery.clearance + scenery.braking * max(outcome.gap - scenery.clearance, 0.0)
            tightest = min(outcome.gap, scenery.clearance) - PADDING
            _start_drift(work, aims)
            kind = DRIFT
        elif kind == DRIFT and miss > 0 and outcome.is_still:
            _nudge(work)
            kind = RETRY
        elif kind == SEARCH and miss == 0:
            kind = EASE
        elif is_raw and (kind == EASE or (kind == SEARCH and is_last)):
            for column in rolled(work.columns):
                values[q + column] = answers[best + column]
            _nudge(work)
            kind = ti.select(kind == EASE, CREEP, EASE)
        elif may_dodge and (kept_gap < berth or (kind == GLANCE and outcome.gap < tightest)):
            _start_afresh(work)
            kind = DODGE
        elif may_dodge and _go_towards(work, answers, best, gone) > gone + kept_gap:
            kind = GLANCE
        elif counts[FOLLOWS] or is_last or least_miss + least_lack == 0:
            kind = DONE
        else:
            kind, tries = SEARCH, tries + 1
            _restart(work, aims, counts[SEED] + tries * work.columns, miss == 0)


@func
def _start_afresh(work: Template) -> None:
    for column in rolled(work.columns):
        work.values[work.line(Q) + column] = work.wish(BOX, column).z
        work.values[work.line(STEP) + column] = 0.0


@func
def _go_towards(work: Template, answers: Template, best: int, gone: float) -> float:
    """So far from the start to the best answer. Returns the whole way: no ball goes further than that."""
    way = 1e-30
    for column in rolled(work.columns):
        way += abs(answers[best + column] - work.wish(BOX, column).z)
    for column in rolled(work.columns):
        start = work.wish(BOX, column).z
        work.values[work.line(Q) + column] = start + min(gone / way, 1.0) * (answers[best + column] - start)
    return way


@func
def _total_miss(work: Template, aims: Template) -> float:
    """Zero if all is met. Each limb adds the root of its cost, or one that is far off would hide the rest."""
    total = 0.0
    for limb in rolled(aims.count):
        cost, worst = 0.0, 0.0
        for goal in rolled(limb, aims.count):
            if work.ids[aims.tip(work, goal)][LIMB] == limb:
                cost, worst = cost + aims.targets[aims.start(goal) + MISS].y, max(worst, aims.error(goal))
        total += ti.select(worst < MET, 0.0, ti.sqrt(cost))
    return total


@func
def _keep(work: Template, aims: Template, answers: Template, gap: float) -> None:
    """An answer is q, each goal's error in tolerances, and the least gap to an obstacle."""
    best = work.problem * (work.columns + aims.count + 1)
    for column in rolled(work.columns):
        answers[best + column] = work.values[work.line(Q) + column]
    for goal in rolled(aims.count):
        answers[best + work.columns + goal] = aims.error(goal)
    answers[best + work.columns + aims.count] = gap


@func
def _start_drift(work: Template, aims: Template) -> None:
    """A limb that has settled short of its goal is left alone, or the drift would keep stirring it."""
    values, wishes = ti.static(work.values, work.wishes)
    for goal in rolled(aims.count):
        longest, row = 0.0, work.ids[aims.tip(work, goal)][PARENT]
        while row > 0:
            longest = max(longest, abs(values[work.line(STEP) + work.ids[row][COLUMN]]))
            row = work.ids[row][PARENT]
        if aims.error(goal) >= MET and longest < SETTLED:
            row = work.ids[aims.tip(work, goal)][PARENT]
            while row > 0:
                at = work.wishes_of(work.ids[row][COLUMN])
                start = wishes[at + BOX].z
                wishes[at + BOX].w, wishes[at + BAND].z, wishes[at + BAND].w = start, 0.0, start
                row = work.ids[row][PARENT]
    for column in rolled(work.columns):
        values[work.line(Q) + column] = work.wish(BAND, column).w


@func
def _nudge(work: Template) -> None:
    """A straight limb feels no pull from a target on its own line, until it is bent a little."""
    for column in rolled(work.columns):
        at, box = work.line(Q) + column, work.wish(BOX, column)
        work.values[at] = ti.math.clamp(work.values[at] + work.wish(RANGE, column).w, box.x, box.y)


@func
def _restart(work: Template, aims: Template, key: int, moves_all: int) -> None:
    """Only the limbs that missed start afresh, so that they need not all be lucky at once."""
    for goal in rolled(aims.count):
        if moves_all or aims.error(goal) >= MET:
            row = work.ids[aims.tip(work, goal)][PARENT]
            while row > 0:
                column = work.ids[row][COLUMN]
                span = work.wish(RANGE, column)
                work.values[work.line(Q) + column] = span.x + (span.y - span.x) * random(key + column, 0)
                row = work.ids[row][PARENT]
