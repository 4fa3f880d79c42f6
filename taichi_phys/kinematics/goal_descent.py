"""One descent towards the goals.

Levenberg and Marquardt's method meets them. To spend the spare freedom, weak springs towards the rest
posture and stiff ones away from obstacles are added, weakened in stages, and taken off. The last stage
feels the goals alone, so nothing else costs them any accuracy. Only a dodge has no such stage.
"""

from taichi_phys.kinematics.goal_springs import MISS, pull_to_goals, pull_to_rest, push_from_obstacles
from taichi_phys.kinematics.goal_step import MOST_CAUTION, take_step
from taichi_phys.kinematics.goal_work import DAMPING, MATRICES, PULL, STEP, place_joints
from taichi_phys.runtime.language import Template, func, rolled, ti

SEARCH, EASE, CREEP, PROBE, DRIFT, RETRY, GLANCE, DODGE = range(8)
"""Kinds of descent. The first three make a full solve, and the others a step of following.

SEARCH  for the goals alone, from afar
EASE    spends the spare freedom
CREEP   does so more gently, where that has lost the goals
PROBE   one step, which shows the limbs that have nowhere to go
DRIFT   spends a little of the spare freedom
RETRY   for the goals alone, from nearby
GLANCE  no step: the gap somewhere on the way, lest a fast link jump an obstacle
DODGE   gives up as much of the goals as it takes to keep clear of obstacles
"""

STAGES, FIRST_EASE, EASE_RATIO = 3, 1e-2, 0.08
"""The weight of the rest posture starts at FIRST_EASE, where that of the lightest goal is 1."""

CREEP_EASE, DRIFT_EASE, DRIFT_ITERATIONS = 2e-4, 1e-3, 10
"""A creep or a drift has one such stage."""

DODGE_STAGES, DODGE_RATIO, DODGE_EASE = 5, 4.0, 1e-2
"""Obstacles stiffen in each stage. Stiff from the start, they would throw balls in and out of touch for
ever. The ease keeps the bumps of the balls from shaking a wrist."""

DODGE_STRIDE = 0.02
"""The longest step of a dodge, and about the deepest that the goals pull a ball in its first stage."""

PADDING, DODGE_PADDING = 0.005, 0.001
"""Balls are pushed this far beyond the clearance, since their springs give a little."""

FINE, STILL = 0.02, 1e-5
"""A search stops at this share of the tolerances, and any descent at a step this short."""

PATIENCE, PROGRESS = 8, 0.9
"""A search is given up unless so many iterations bring some goal's cost down to this share."""

PLAIN_ITERATIONS = 3
"""Goals that these have not met are likely to be missed, and then need Newton's method in full."""

LEAST_CAUTION = 0.1
"""Times the damping."""

Outcome = ti.types.struct(worst=float, gap=float, is_still=int)
"""The greatest error in tolerances, the least gap to an obstacle (for a probe, before its step), and
whether it came to a stop."""


@func
def descend(
    work: Template, aims: Template, scenery: Template, kind: int, iterations: int, berth: float
) -> Template:
    """`berth` is the gap that a dodge keeps."""
    outcome = Outcome()
    stages, ease = int(kind == DRIFT), DRIFT_EASE
    room, firmness, stride = scenery.clearance + PADDING, 1.0, 3e38
    if kind == DODGE:
        stages, ease, stride = DODGE_STAGES, DODGE_EASE, DODGE_STRIDE
        room = max(berth, scenery.clearance + DODGE_PADDING)
    if kind == EASE:
        stages, ease = STAGES, FIRST_EASE
    if kind == CREEP:
        stages, ease = 1, CREEP_EASE
    for stage in rolled(stages + 1):
        is_easing, most = stage < stages, ti.select(kind == PROBE, 1, iterations)
        if is_easing and kind == DRIFT:
            most = DRIFT_ITERATIONS
        if not is_easing and kind >= GLANCE:
            most = 0
        caution, moved, gain = ti.select(kind == SEARCH, 0.2, 1.0), 1.0, 0.0
        for iteration in rolled(most + 1):
            is_curved = (kind != SEARCH) & (iteration >= PLAIN_ITERATIONS)
            _clear(work)
            place_joints(work)
            outcome.worst = pull_to_goals(work, aims, is_curved)
            if kind == DODGE and stage + iteration == 0:
                firmness = _first_firmness(aims, scenery.firmness)
            outcome.is_still = moved < STILL
            is_done = (iteration == most) | outcome.is_still
            if kind == SEARCH:
                is_done |= outcome.worst < FINE
                if iteration % PATIENCE == 0:
                    is_done |= not _has_progressed(aims, iteration == 0)
            if ti.select(kind == PROBE, iteration == 0, is_easing != is_done):
                outcome.gap = push_from_obstacles(work, scenery, room, is_easing * firmness, is_curved)
            if is_done:
                break
            if is_easing:
                pull_to_rest(work, ease)
            if gain > 0:
                caution = _adapted(work, caution, gain, is_curved)
            moved, gain, caution = take_step(work, caution, stride)
        if kind == DODGE:
            firmness *= DODGE_RATIO
        else:
            ease *= EASE_RATIO
    return outcome


@func
def _first_firmness(aims: Template, heaviest: float) -> float:
    """Enough to hold a ball against goals that lie far beyond the obstacle."""
    cost = 0.0
    for goal in rolled(aims.count):
        cost += aims.targets[aims.start(goal) + MISS].y
    return max(heaviest, ti.sqrt(heaviest * cost) / DODGE_STRIDE)


@func
def _clear(work: Template) -> None:
    values = ti.static(work.values)
    for row in rolled(work.columns):
        values[work.line(PULL) + row], values[work.line(DAMPING) + row] = 0.0, 0.0
        own = work.line(MATRICES + row)
        for column in rolled(row + 1):
            values[own + column] = 0.0


@func
def _has_progressed(aims: Template, is_first: int) -> int:
    progressed = is_first
    for goal in rolled(aims.count):
        at = aims.start(goal) + MISS
        error, cost, least, _ = aims.targets[at]
        if is_first or (error > FINE and cost < PROGRESS * least):
            aims.targets[at].z, progressed = cost, 1
    return progressed


@func
def _adapted(work: Template, caution: float, gain: float, is_curved: int) -> float:
    """Less damping if the pull is still along the last step, and more if that overshot.

    The cost itself could not tell: in f32, one far goal would hide the others' gains.
    """
    ahead = 0.0
    for column in rolled(work.columns):
        ahead += work.values[work.line(PULL) + column] * work.values[work.line(STEP) + column]
    factor = ti.math.clamp(1 - ahead / gain, 0.6, 4.0)
    if is_curved:
        factor = ti.select(factor < 1.3, 0.4, factor * factor)
    return ti.math.clamp(caution * factor, LEAST_CAUTION, MOST_CAUTION)
