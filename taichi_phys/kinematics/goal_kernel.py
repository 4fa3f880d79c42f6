"""Several goals on one tree: a thread for each problem.

Levenberg and Marquardt's method meets the goals. To spend the spare freedom, weak springs towards the rest
posture and stiff ones away from obstacles are added, weakened in stages, and taken off. The last stage
feels the goals alone, so nothing else costs them any accuracy.
"""

from taichi_phys.kinematics.goal_springs import (
    MISS,
    TARGET,
    Scenery,
    pull_to_goals,
    pull_to_rest,
    push_from_obstacles,
)
from taichi_phys.kinematics.goal_step import take_step
from taichi_phys.kinematics.goal_work import (
    BOX,
    COLUMN,
    DAMPING,
    MATRICES,
    PARENT,
    PULL,
    RANGE,
    STEP,
    Q,
    Work,
    place_joints,
)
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

PROBLEMS, COLUMNS, GOALS, BALLS, OBSTACLES, ITERATIONS, RESTARTS, SEED, FOLLOWS = range(9)
"""The `counts`."""

POSITION_TOLERANCE, ROTATION_TOLERANCE, CLEARANCE = range(3)
"""The `measures`."""

GAP, WORST = range(VERDICT := 2)
"""What follows q in a problem's `answers`: the least gap to an obstacle, and the worst error in tolerances."""

STAGES, FIRST_EASE, EASE_RATIO = 3, 3e-2, 0.05
"""The weight of the rest posture starts at FIRST_EASE, where that of the lightest goal is 1."""

FOLLOWING_EASE, FOLLOWING_EASINGS = 1e-3, 10
"""A step of following has one such stage, of this many iterations."""

PADDING = 0.005
"""Balls are pushed this far beyond the clearance, since their springs give a little."""

MET, FINE = 0.9, 0.02
"""Of the tolerances: what passes, with room for rounding; and where a descent stops."""

STILL = 1e-5
"""A descent also stops at a step this short."""

PATIENCE, PROGRESS = 8, 0.9
"""A search is given up unless so many iterations bring its cost down to this share."""

SAME = 1e-4
"""Costs within this share of each other are equal."""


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
        rows, columns, ball_count, obstacle_count = (
            ids.shape[0],
            counts[COLUMNS],
            counts[BALLS],
            counts[OBSTACLES],
        )
        _solve_one(
            Work(ids, joints, wishes, frames, values, problem, rows, columns),
            Scenery(balls, carriers, obstacles, trees, ball_count, obstacle_count),
            targets,
            counts,
            measures,
            answers,
        )


@func
def _solve_one(
    work: Template,
    scenery: Template,
    targets: Template,
    counts: Template,
    measures: Template,
    answers: Template,
) -> None:
    """Each round is a search for the goals from a new start, or an easing of what a search has found."""
    values = ti.static(work.values)
    count = work.columns
    q, best = work.line(Q), work.problem * (count + VERDICT)
    for column in rolled(count):
        values[q + column] = work.wish(BOX, column).z
    follows, tries = counts[FOLLOWS], 0
    eases, least_cost, least_lack = follows, 3e38, 0.0
    while True:
        cost, worst, gap, is_still = _descend(work, scenery, targets, counts, measures, eases)
        cost, lack = ti.select(worst < MET, 0.0, cost), max(measures[CLEARANCE] - gap, 0.0)
        is_same = cost <= least_cost * (1 + SAME)
        if cost < least_cost * (1 - SAME) or (
            is_same and (lack < least_lack or eases) and lack <= least_lack
        ):
            least_cost, least_lack = min(cost, least_cost), lack
            answers[best + count + GAP], answers[best + count + WORST] = gap, worst
            for column in rolled(count):
                answers[best + column] = values[q + column]
        is_last = tries >= counts[RESTARTS]
        if follows:
            if cost == 0 or not eases or not is_still:
                break
            _nudge(work)
            eases = 0
        elif not eases and (cost == 0 or (is_last and least_cost > 0)):
            if cost > 0:
                for column in rolled(count):
                    values[q + column] = answers[best + column]
            eases = 1
        elif is_last or least_cost + least_lack == 0:
            break
        else:
            tries, eases = tries + 1, 0
            _restart(work, targets, counts[GOALS], counts[SEED] + tries * count, cost == 0)


@func
def _descend(
    work: Template, scenery: Template, targets: Template, counts: Template, measures: Template, eases: int
) -> Template:
    """Returns the cost, the worst error, the least gap, and whether it came to a stop."""
    tolerances, follows = Vec2(measures[POSITION_TOLERANCE], measures[ROTATION_TOLERANCE]), counts[FOLLOWS]
    cost, worst, gap, moved = 0.0, 0.0, 0.0, 0.0
    stages, ease = ti.select(follows, 1, STAGES) * eases, ti.select(follows, FOLLOWING_EASE, FIRST_EASE)
    for stage in rolled(stages + 1):
        is_easing, is_search = stage < stages, (eases | follows) == 0
        most = ti.select(is_easing & follows, FOLLOWING_EASINGS, counts[ITERATIONS])
        caution, gain, earlier = ti.select(is_search, 0.2, 1.0), 0.0, 3e38
        moved = 1.0
        for iteration in rolled(most + 1):
            _clear(work)
            place_joints(work)
            cost, worst = pull_to_goals(work, targets, counts[GOALS], tolerances)
            is_done = (iteration == most) | (moved < STILL) | ((worst < FINE) & (stage == stages))
            if is_search and iteration % PATIENCE == 0:
                is_done, earlier = is_done | (cost > PROGRESS * earlier), cost
            if is_easing != is_done:
                gap = push_from_obstacles(work, scenery, measures[CLEARANCE] + PADDING, is_easing)
            if is_done:
                break
            if is_easing:
                pull_to_rest(work, ease)
            if gain > 0:
                caution = _adapted(work, caution, gain)
            moved, gain = take_step(work, caution)
        ease *= EASE_RATIO
    return cost, worst, gap, moved < STILL


@func
def _clear(work: Template) -> None:
    values = ti.static(work.values)
    for row in rolled(work.columns):
        values[work.line(PULL) + row], values[work.line(DAMPING) + row] = 0.0, 0.0
        own = work.line(MATRICES + row)
        for column in rolled(row + 1):
            values[own + column] = 0.0


@func
def _adapted(work: Template, caution: float, gain: float) -> float:
    """Less damping if the pull is still along the last step, and more if that overshot.

    The cost itself could not tell: in f32, one far goal would hide the others' gains.
    """
    ahead = 0.0
    for column in rolled(work.columns):
        ahead += work.values[work.line(PULL) + column] * work.values[work.line(STEP) + column]
    return ti.math.clamp(caution * ti.math.clamp(1 - ahead / gain, 0.6, 4.0), 0.02, 100.0)


@func
def _nudge(work: Template) -> None:
    """A straight limb feels no pull from a target on its own line, until it is bent a little."""
    for column in rolled(work.columns):
        at, box = work.line(Q) + column, work.wish(BOX, column)
        work.values[at] = ti.math.clamp(work.values[at] + work.wish(RANGE, column).w, box.x, box.y)


@func
def _restart(work: Template, targets: Template, goals: int, key: int, moves_all: int) -> None:
    """Only the limbs that missed start afresh, so that they need not all be lucky at once."""
    for goal in rolled(goals):
        if moves_all or targets[(work.problem * goals + goal) * TARGET + MISS].x >= MET:
            row = work.ids[work.rows - goals + goal][PARENT]
            while row > 0:
                column = work.ids[row][COLUMN]
                span = work.wish(RANGE, column)
                work.values[work.line(Q) + column] = span.x + (span.y - span.x) * random(key + column, 0)
                row = work.ids[row][PARENT]
