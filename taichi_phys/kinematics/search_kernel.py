"""The kernel that iterates a method on blocks of targets. A lane that has finished one takes up the next."""

from dataclasses import dataclass

from taichi_phys.kinematics import block as rows
from taichi_phys.kinematics import tries
from taichi_phys.kinematics.block import TargetBlock, variables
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
from taichi_phys.kinematics.twists import follow_chain
from taichi_phys.motion.turns import inverse, product, vector_of
from taichi_phys.runtime.lanes import width
from taichi_phys.runtime.language import (
    BlockArray,
    Compiled,
    FloatArray,
    IntArray,
    Template,
    Vec4Array,
    func,
    kernel,
    macro,
    packed,
    rolled,
    ti,
)
from taichi_phys.runtime.packs import clamped, equal, floor, least, pack, where
from taichi_phys.runtime.sweep_kernels import CPU_LOOP_GRAIN
from taichi_phys.runtime.vectors import element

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


@packed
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
    storage: BlockArray,
    unfinished: IntArray,
) -> None:
    """A goal is a point or a pose, in m. An answer begins as q0, and gets q0's error at its end."""
    grain = ti.static(1 if serial or width() == 1 else CPU_LOOP_GRAIN)
    ti.loop_config(serialize=serial)
    for tick in range(counts[WORKERS] * grain):
        if tick % grain == 0:
            worker = tick // grain
            joint_count, count, weight = counts[JOINTS], counts[COORDINATES], measures[WEIGHT]
            _work(
                TargetBlock(
                    variables(method.rows), storage, worker, joints, joint_count, coordinates, count, weight
                ),
                method,
                [counts, measures, goals, answers],
                unfinished,
            )


@func
def _work(block: Template, method: Template, task: Template, unfinished: Template) -> None:
    counts, measures = ti.static(task[0], task[1])
    if counts[RESUMES]:
        block.resume()
    else:
        block.put(rows.ENDED, 1.0)
        block.put(rows.TARGET, -1.0)
        block.set(rows.NEXT, 0, float(block.worker))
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
        for coordinate in rolled(block.count):
            _keep_or_retreat(block, coordinate)
        method.step(block)
    block.suspend()
    if is_busy:
        unfinished[0] = 1


@macro
def _judge(block: TargetBlock, method: Method, counts: Template, measures: Template) -> None:
    near, aligned = (pack(element(measures, each)) for each in (POSITION_TOLERANCE, ROTATION_TOLERANCE))
    targets, iterations, restarts = (
        pack(ti.cast(element(counts, each), ti.f32)) for each in (TARGETS, ITERATIONS, RESTARTS)
    )
    used, best, mark, caution, setbacks, settling = block[rows.TRY]
    miss, attempt = block[rows.GOAL] - block[rows.TIP], block[rows.ATTEMPT]
    turn = vector_of(product(block[rows.GOAL_TURN], inverse(block[rows.TIP_TURN])))
    has_arrived = (miss @ miss <= near * near) & (turn @ turn <= aligned * aligned)
    turn *= pack(block.weight)
    cost = where(has_arrived, 0.0, miss @ miss + turn @ turn)
    has_gained = (cost <= best) | (setbacks > 1)
    is_stuck, best = equal(cost, best) & equal(setbacks, 0), least(cost, best)
    is_due = is_stuck | equal(used, method.window * floor((used + 0.5) / method.window))
    mark = where(is_stuck, best, mark)
    is_slow, is_restart = is_due & (best > SLOW * mark), (attempt > NUDGED) & (attempt <= NUDGED + restarts)
    is_at_rest = is_due & (best > AT_REST * mark)  # twice, since setbacks alone may fill one window
    is_spent = (is_slow & is_restart) | (is_at_rest & (settling > 1))
    settling = where(is_at_rest, settling + 1, where(is_due & (is_slow | (settling > 0)), 1.0, settling))
    has_ended = (has_arrived | is_spent | (used >= iterations)) & (block[rows.TARGET] < targets)
    caution = clamped(caution * where(has_gained, 0.5, 4.0), 1e-3, 1e6)
    block.put(rows.MISS, miss, turn)
    block.put(rows.GAINED, where(has_gained, 1.0, 0.0))
    block.put(rows.ENDED, where(has_ended, 1.0, 0.0))
    block.put(rows.OPENING, where(equal(used + attempt, 0), cost, block[rows.OPENING]))
    mark, setbacks = where(is_due, best, mark), where(has_gained, 0.0, setbacks + 1)
    block.put(rows.TRY, used + 1, best, mark, caution, setbacks, settling)


@macro
def _keep_or_retreat(block: TargetBlock, coordinate: Template) -> None:
    """A step that did harm is halved. If that does harm too, it is taken back."""
    (kept, value), setbacks = block.stored(coordinate, rows.VALUES), block[rows.SETBACKS]
    kept = where(equal(setbacks, 0), value, kept)
    block.store(coordinate, rows.VALUES, kept, where(equal(setbacks, 1), 0.5 * (value + kept), kept))
