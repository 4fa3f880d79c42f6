"""The kernel that iterates a method on blocks of targets. A lane that has finished one takes up the next."""

from dataclasses import dataclass

from taichi_phys.kinematics import block as rows
from taichi_phys.kinematics import tries
from taichi_phys.kinematics.block import Block, RowArray
from taichi_phys.kinematics.tries import (
    COORDINATES,
    ITERATIONS,
    JOINTS,
    NUDGED,
    POSITION_TOLERANCE,
    RESTARTS,
    RESUMES,
    ROTATION_TOLERANCE,
    ROUNDS,
    TARGETS,
    WEIGHT,
    WORKERS,
)
from taichi_phys.kinematics.turns import vector_of
from taichi_phys.kinematics.twists import follow_chain
from taichi_phys.motion.rotations import inverse, product
from taichi_phys.runtime import lanes
from taichi_phys.runtime.lanes import width
from taichi_phys.runtime.language import (
    Compiled,
    FloatArray,
    IntArray,
    Template,
    Vec4Array,
    func,
    kernel,
    rolled,
    ti,
)
from taichi_phys.runtime.sweep_kernels import CPU_LOOP_GRAIN
from taichi_phys.runtime.vectors import dot

SLOW, AT_REST = 0.8, 1 - 1e-5
"""The shares of the squared error that a window leaves, in a try that has slowed down or come to rest."""


@dataclass(frozen=True, eq=False)
class Method:
    step: Compiled
    """Changes the VALUE of each lane that has GAINED."""
    rows: int
    """Of cells, with its own."""
    window: int
    """How many iterations its progress is judged over."""
    iterations: int
    restarts: int
    """The defaults."""
    uses_pivots: bool = False


@kernel
def work_through(
    serial: Template,
    method: Template,
    joints: Vec4Array,
    coordinates: Vec4Array,
    counts: IntArray,
    measures: FloatArray,
    goals: FloatArray,
    answers: FloatArray,
    storage: RowArray,
    unfinished: IntArray,
) -> None:
    """A goal is a point or a pose, in m. An answer begins as q0, and gets q0's error at its end."""
    grain = ti.static(1 if serial or width() == 1 else CPU_LOOP_GRAIN)
    ti.loop_config(serialize=serial)
    for tick in range(counts[WORKERS] * grain):
        if tick % grain == 0:
            worker, cells = tick // grain, lanes.scratch(method.rows)
            joint_count, count, weight = counts[JOINTS], counts[COORDINATES], measures[WEIGHT]
            _work(
                Block(cells, storage, worker, joints, joint_count, coordinates, count, weight),
                method,
                [counts, measures, goals, answers],
                unfinished,
            )


@func
def _work(block: Template, method: Template, task: Template, unfinished: Template) -> None:
    counts, measures = ti.static(task[0], task[1])
    if counts[RESUMES]:
        block.fetch(block.count + 1, rows.LASTING)
    else:
        for lane in rolled(width()):
            block.put(rows.ENDED, lane, 1.0)
            block.put(rows.TARGET, lane, -1.0)
        block.put(rows.NEXT, 0, float(block.worker))
    rounds, is_busy = counts[ROUNDS], 1
    while is_busy:
        is_busy = 0
        for lane in rolled(width()):
            if block.get(rows.ENDED, lane) > 0:
                tries.move_on(block, lane, task)
            is_busy |= int(block.get(rows.TARGET, lane) < counts[TARGETS])
        if rounds == 0 or not is_busy:
            break
        rounds -= 1
        follow_chain(block, method.uses_pivots)
        _judge(block, method, counts, measures)
        _keep_or_retreat(block)
        method.step(block)
    block.store(block.count + 1, rows.LASTING)
    if is_busy:
        unfinished[0] = 1


@func
def _judge(block: Template, method: Template, counts: Template, measures: Template) -> None:
    near, aligned = measures[POSITION_TOLERANCE] ** 2, measures[ROTATION_TOLERANCE] ** 2
    targets, iterations, restarts = float(counts[TARGETS]), float(counts[ITERATIONS]), float(counts[RESTARTS])
    for lane in range(width()):
        miss = block.get(rows.GOAL, lane) - block.get(rows.TIP, lane)
        turn = vector_of(product(block.get(rows.GOAL_TURN, lane), inverse(block.get(rows.TIP_TURN, lane))))
        has_arrived = (dot(miss, miss) <= near) & (dot(turn, turn) <= aligned)
        turn *= block.weight
        cost = ti.select(has_arrived, 0.0, dot(miss, miss) + dot(turn, turn))
        least, setbacks = block.get(rows.LEAST, lane), block.get(rows.SETBACKS, lane)
        has_gained = (cost <= least) | (setbacks > 1)
        is_stuck, least = (cost == least) & (setbacks == 0), min(least, cost)
        used, settling = block.get(rows.USED, lane), block.get(rows.SETTLING, lane)
        is_due = is_stuck | (used == method.window * ti.floor((used + 0.5) / method.window))
        mark = ti.select(is_stuck, least, block.get(rows.MARK, lane))
        is_slow = is_due & (least > SLOW * mark)
        attempt = block.get(rows.ATTEMPT, lane)
        is_restart = (attempt > NUDGED) & (attempt <= NUDGED + restarts)
        is_at_rest = is_due & (least > AT_REST * mark)  # twice, since setbacks alone may fill one window
        is_spent = (is_slow & is_restart) | (is_at_rest & (settling > 1))
        settling = ti.select(
            is_at_rest, settling + 1, ti.select(is_due & (is_slow | (settling > 0)), 1.0, settling)
        )
        has_ended = (has_arrived | is_spent | (used >= iterations)) & (block.get(rows.TARGET, lane) < targets)
        caution = block.get(rows.CAUTION, lane) * ti.select(has_gained, 0.5, 4.0)
        block.put(rows.MISS, lane, miss, turn)
        block.put(rows.GAINED, lane, ti.select(has_gained, 1.0, 0.0))
        block.put(rows.ENDED, lane, ti.select(has_ended, 1.0, 0.0))
        block.put(rows.OPENING, lane, ti.select(used + attempt == 0, cost, block.get(rows.OPENING, lane)))
        block.put(rows.USED, lane, used + 1)
        block.put(rows.LEAST, lane, least)
        block.put(rows.MARK, lane, ti.select(is_due, least, mark))
        block.put(rows.CAUTION, lane, min(max(caution, 1e-3), 1e6))
        block.put(rows.SETBACKS, lane, ti.select(has_gained, 0.0, setbacks + 1))
        block.put(rows.SETTLING, lane, settling)


@func
def _keep_or_retreat(block: Template) -> None:
    """A step that did harm is halved. If that does harm too, it is taken back."""
    for coordinate in rolled(block.count):
        block.fetch(coordinate, rows.VALUES)
        for lane in range(width()):
            value, setbacks = block.get(rows.VALUE, lane), block.get(rows.SETBACKS, lane)
            kept = ti.select(setbacks == 0, value, block.get(rows.KEPT, lane))
            block.put(rows.VALUES, lane, kept, ti.select(setbacks == 1, 0.5 * (value + kept), kept))
        block.store(coordinate, rows.VALUES)
