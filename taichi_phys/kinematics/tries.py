"""The tries that a target goes through, until one arrives.

    1. From q0.
    2. From a little way off that answer, in case it is balanced on a singularity.
    3. The restarts, from anywhere within the limits. Each is dropped as soon as it slows down.
    4. If a restart came nearest, from there again, until it is at rest.

Every target gets the same starts, so its answer does not depend on the batch or on the threads.
"""

import math

from taichi_phys.kinematics import block as rows
from taichi_phys.kinematics.turns import quaternion_from
from taichi_phys.kinematics.units import FARTHEST, UNLIMITED
from taichi_phys.runtime.language import (
    Template,
    Vec3,
    Vec4,
    func,
    rolled,
    ti,
)
from taichi_phys.runtime.scalars import random

TARGETS, WORKERS, JOINTS, COORDINATES, ROUNDS, RESUMES, ITERATIONS, RESTARTS, SEED = range(9)
"""The counts. A worker has one block, and a launch ends after ROUNDS iterations, to be resumed."""

POSITION_TOLERANCE, ROTATION_TOLERANCE, WEIGHT, LOYALTY, BLUR, REACH = range(6)
"""The measures. LOYALTY is how much nearer than the first try a restart must come, if it does not arrive.
An error below BLUR is left for f64 to remove."""

FIRST, NUDGED = range(2)

NUDGE = 0.05
"""rad."""

WIDENING, WIDEST = 0.1, 1.5
"""If q0 is within LOYALTY of the target, that is being followed. Restarts are then drawn from round the
first answer, in a range that grows by this much each time, and none is taken that ends further off than
WIDEST, rad."""

WORST = 1e36


@func
def move_on(block: Template, lane: int, task: Template) -> None:
    """From a try that has ended, to the target's next or to another target."""
    counts, measures, goals, answers = ti.static(*task)
    target, attempt = int(block.get(rows.TARGET, lane)), int(block.get(rows.ATTEMPT, lane))
    error, last = ti.sqrt(block.get(rows.LEAST, lane)), NUDGED + counts[RESTARTS] + 1
    used, is_done = 0.0, error <= measures[BLUR]
    is_following = block.get(rows.OPENING, lane) < measures[LOYALTY] ** 2
    if target >= 0:
        if is_following and NUDGED < attempt < last and _distance(block, lane, answers) > WIDEST:
            is_done = False
        else:
            _keep_if_better(block, lane, task, is_done | (attempt == FIRST) | (attempt == last))
        if attempt == FIRST:  # the nudge shares its iterations
            used = block.get(rows.USED, lane) - 1
            if used >= counts[ITERATIONS]:
                used, attempt = 0.0, NUDGED
        attempt += 1
        is_done |= attempt >= last + block.get(rows.RESTARTED, lane)
    if is_done:
        target, attempt, used = int(block.get(rows.NEXT, 0)), FIRST, 0.0
        block.put(rows.NEXT, 0, float(target + counts[WORKERS]))
    block.put(rows.TARGET, lane, float(target))
    block.put(rows.ATTEMPT, lane, float(attempt))
    block.put(rows.TRY, lane, used, WORST, WORST, 1.0, 0.0, float(attempt == last))
    target = min(target, counts[TARGETS] - 1)  # a lane with nothing left to do works on, unheeded
    if is_done:
        _take_up(block, lane, goals, target, measures[REACH])
    spread = ti.select(is_following, min(WIDENING * attempt, WIDEST), UNLIMITED)
    for coordinate in rolled(block.count):
        value, limits = answers[target * (block.count + 1) + coordinate], block.coordinates[coordinate]
        if FIRST < attempt < last:
            luck = random(counts[SEED] + attempt * block.count + coordinate, 0)
            value = ti.select(
                attempt == NUDGED, _nudged(value, limits, luck), _drawn(value, limits, spread, luck)
            )
        block.write(coordinate, rows.VALUE, lane, min(max(value, limits.x), limits.y))


@func
def _take_up(block: Template, lane: int, goals: Template, target: int, reach: float) -> None:
    """A goal is drawn in until its squared error fits."""
    place, turn = Vec3(0.0), Vec4(0.0, 0.0, 0.0, 1.0)
    if block.weight > 0:
        pose = ti.Matrix([[goals[16 * target + 4 * row + part] for part in range(4)] for row in range(3)])
        place, turn = pose[:, 3], quaternion_from(pose)
    else:
        place = Vec3([goals[3 * target + axis] for axis in range(3)])
    block.put(rows.GOAL, lane, place / max(reach, abs(place).max() / FARTHEST))
    block.put(rows.GOAL_TURN, lane, turn)


@func
def _keep_if_better(block: Template, lane: int, task: Template, is_sure: int) -> None:
    measures, answers = ti.static(task[1], task[3])
    attempt, error = block.get(rows.ATTEMPT, lane), ti.sqrt(block.get(rows.LEAST, lane))
    bar, loyalty = block.get(rows.BAR, lane), measures[LOYALTY]
    if attempt == NUDGED:  # it need only beat the first by more than rounding
        bar = 0.999 * (bar + loyalty) - 1e-6
    if is_sure or error < bar:
        first = int(block.get(rows.TARGET, lane)) * (block.count + 1)
        for coordinate in rolled(block.count):
            answers[first + coordinate] = block.read(coordinate, rows.KEPT, lane)
        answers[first + block.count] = ti.sqrt(block.get(rows.OPENING, lane))
        block.put(rows.BAR, lane, error - ti.select(attempt <= NUDGED, loyalty, 0.0))
        block.put(rows.RESTARTED, lane, float(attempt > NUDGED))


@func
def _distance(block: Template, lane: int, answers: Template) -> float:
    """The most that a coordinate differs, between this try and the answer so far."""
    first, most = int(block.get(rows.TARGET, lane)) * (block.count + 1), 0.0
    for coordinate in rolled(block.count):
        most = max(most, abs(block.read(coordinate, rows.KEPT, lane) - answers[first + coordinate]))
    return most


@func
def _nudged(value: float, limits: Vec4, luck: float) -> float:
    nudge = NUDGE * (luck - float(luck < 0.5))
    return value + ti.select(limits.x <= value + nudge <= limits.y, nudge, -nudge)


@func
def _drawn(value: float, limits: Vec4, spread: float, luck: float) -> float:
    """From a range round the value, that lies inside the limits."""
    span = min(spread, ti.select(limits.y - limits.x < UNLIMITED / 2, limits.y - limits.x, math.tau))
    return min(max(value - span / 2, limits.x), limits.y - span) + luck * span
