"""The tries that a target goes through, until one arrives.

    1. From q0.
    2. From a little way off that answer, in case it is balanced on a singularity.
    3. The restarts, from anywhere within the limits. Each is dropped as soon as it slows down.
    4. If a restart came nearest, from there again, until it is at rest.

Every target gets the same starts, so its answer does not depend on the batch or on the threads.
"""

import math

from taichi_phys.kinematics import block as rows
from taichi_phys.kinematics.block import TargetBlock
from taichi_phys.kinematics.units import FARTHEST, UNLIMITED
from taichi_phys.motion.turns import quaternion_from
from taichi_phys.runtime.language import Template, func, macro, rolled, ti
from taichi_phys.runtime.packs import Packs, array, most, pack
from taichi_phys.runtime.scalars import random
from taichi_phys.runtime.vectors import element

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
        block.set(rows.NEXT, 0, float(target + counts[WORKERS]))
    block.set(rows.TARGET, lane, float(target))
    block.set(rows.ATTEMPT, lane, float(attempt))
    block.set(rows.TRY, lane, used, WORST, WORST, 1.0, 0.0, float(attempt == last))
    target = min(target, counts[TARGETS] - 1)  # a lane with nothing left to do works on, unheeded
    if is_done:
        if block.weight > 0:
            _take_up_pose(block, lane, goals, target, measures[REACH])
        else:
            _take_up_point(block, lane, goals, target, measures[REACH])
    spread = ti.select(is_following, min(WIDENING * attempt, WIDEST), UNLIMITED)
    for coordinate in rolled(block.count):
        value = answers[target * (block.count + 1) + coordinate]
        low, high = block.coordinates[coordinate][0], block.coordinates[coordinate][1]
        if FIRST < attempt < last:
            luck = random(counts[SEED] + attempt * block.count + coordinate, 0)
            value = ti.select(
                attempt == NUDGED, _nudged(value, low, high, luck), _drawn(value, low, high, spread, luck)
            )
        block.write(coordinate, rows.VALUE, lane, min(max(value, low), high))


@macro
def _take_up_pose(
    block: TargetBlock, lane: Template, goals: Template, target: Template, reach: Template
) -> None:
    pose = array(*(pack(element(goals, 16 * target + entry)) for entry in range(12))).reshape(3, 4)
    _take_up(block, lane, pose[:, 3], reach)
    block.set(rows.GOAL_TURN, lane, *(part.value for part in quaternion_from(pose[:, :3])))


@macro
def _take_up_point(
    block: TargetBlock, lane: Template, goals: Template, target: Template, reach: Template
) -> None:
    _take_up(block, lane, array(*(pack(element(goals, 3 * target + axis)) for axis in range(3))), reach)
    block.set(rows.GOAL_TURN, lane, 0.0, 0.0, 0.0, 1.0)


def _take_up(block: TargetBlock, lane: Template, place: Packs, reach: Template) -> None:
    """A goal is drawn in until its squared error fits."""
    scale = most(most(*abs(place)) / FARTHEST, pack(reach))
    block.set(rows.GOAL, lane, *(part.value for part in place / scale))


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
        block.set(rows.BAR, lane, error - ti.select(attempt <= NUDGED, loyalty, 0.0))
        block.set(rows.RESTARTED, lane, float(attempt > NUDGED))


@func
def _distance(block: Template, lane: int, answers: Template) -> float:
    """The most that a coordinate differs, between this try and the answer so far."""
    first, widest = int(block.get(rows.TARGET, lane)) * (block.count + 1), 0.0
    for coordinate in rolled(block.count):
        widest = max(widest, abs(block.read(coordinate, rows.KEPT, lane) - answers[first + coordinate]))
    return widest


@func
def _nudged(value: float, low: float, high: float, luck: float) -> float:
    nudge = NUDGE * (luck - float(luck < 0.5))
    return value + ti.select(low <= value + nudge <= high, nudge, -nudge)


@func
def _drawn(value: float, low: float, high: float, spread: float, luck: float) -> float:
    """From a range round the value, that lies inside the limits."""
    span = min(spread, ti.select(high - low < UNLIMITED / 2, high - low, math.tau))
    return min(max(value - span / 2, low), high - span) + luck * span
