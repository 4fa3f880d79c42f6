"""The kernels that lay one constraint function over a CPU's lanes or a GPU's threads.

Per-constraint values are stored by block, then field, then lane, so that a field of one block is one
vector load. `offsets` holds each point's displacement from its anchor, and then its inverse mass.
"""

from dataclasses import dataclass

from taichi_phys.runtime.language import (
    LANES,
    Compiled,
    FloatArray,
    IntArray,
    LaneArray,
    Template,
    Vec4,
    Vec4Array,
    func,
    kernel,
    ti,
)

MOST_BLOCKS = 2**23
"""Keeps every index within 31 bits, at up to 32 fields."""

CPU_LOOP_GRAIN = 512
"""Taichi gives a CPU thread no fewer iterations than this, so tasks are spaced this far apart."""


@dataclass(frozen=True, eq=False)
class Constraint:
    """A kind of constraint.

    `solve(edges, weights, constants, state, last_pass)` is a pure `ti.func` in scalars.
    `edges` lead from the first point to each of the others, `weights` are the inverse masses, and the
    flag is 1.0 or 0.0. It returns a matrix with each point's move per unit weight in a row, and the
    change in `state`. It must stay finite when all edges and constants are zero, as in an empty slot.
    """

    name: str
    solve: Compiled
    points: int
    constants: int
    state: int
    nanoseconds: float
    """What one takes on a CPU core, roughly."""


@func
def _fields(array: Template, count: Template, block: int, lane: int) -> Template:
    return ti.Vector([array[block * count + field][lane] for field in ti.static(range(count))])


@func
def _solve_slot(
    kind: Template, points: Template, spans: Template, constants: Template, state: Template, last_pass: float
) -> Template:
    # Differences of anchors and of offsets are each exact, however far from the origin they lie.
    edges = [
        spans[3 * edge : 3 * edge + 3] + (points[edge + 1].xyz - points[0].xyz)
        for edge in ti.static(range(kind.points - 1))
    ]
    weights = ti.Vector([points[corner].w for corner in ti.static(range(kind.points))])
    impulses, change = kind.solve(edges, weights, constants, state, last_pass)
    moves = [weights[corner] * impulses[corner, :] for corner in ti.static(range(kind.points))]
    return ti.Matrix.rows(moves), change


@kernel
def measure_spans(
    serial: Template, kind: Template, anchors: Vec4Array, corners: IntArray, spans: LaneArray, slots: int
) -> None:
    """Store the edges between anchors. They hold for a whole frame, so sweeps gather only offsets."""
    ti.loop_config(serialize=serial)
    for slot in range(slots):
        block, lane = slot // LANES, slot % LANES
        first = anchors[corners[slot * kind.points]]
        for edge in ti.static(range(kind.points - 1)):
            span = anchors[corners[slot * kind.points + edge + 1]] - first
            for axis in ti.static(range(3)):
                spans[(block * (kind.points - 1) + edge) * 3 + axis][lane] = span[axis]


@kernel
def sweep_in_lanes(
    serial: Template,
    kind: Template,
    in_place: Template,
    offsets: Vec4Array,
    pending: Vec4Array,
    corners: IntArray,
    spans: LaneArray,
    constants: LaneArray,
    state: LaneArray,
    task_starts: IntArray,
    first_task: int,
    end_task: int,
    last_pass: float,
) -> None:
    """Solve a block at a time: gather, solve, scatter.

    LLVM turns the middle loop into vector instructions, provided that it writes only to small local
    arrays. Every store to a device array follows a load from the same element, which is what lets
    Taichi's four scalar stores merge into one.
    """
    grain = ti.static(1 if serial else CPU_LOOP_GRAIN)
    ti.loop_config(serialize=serial)
    for tick in range(first_task * grain, end_task * grain):
        if tick % grain == 0:
            gathered = [ti.Vector([0.0] * (4 * LANES)) for _ in ti.static(range(kind.points))]
            moved = [ti.Vector([0.0] * LANES) for _ in ti.static(range(3 * kind.points))]
            changed = [ti.Vector([0.0] * LANES) for _ in ti.static(range(kind.state))]
            for unbounded in range(task_starts[tick // grain], task_starts[tick // grain + 1]):
                block = unbounded & (MOST_BLOCKS - 1)  # tells LLVM that no index wraps, so loads can be wide
                for lane in range(LANES):
                    first = (block * LANES + lane) * kind.points
                    ids = [corners[first + corner] for corner in ti.static(range(kind.points))]
                    if ids[0] < 0:  # never, but an exit keeps LLVM from splitting the 16-byte loads
                        break
                    points = [offsets[ids[corner]] for corner in ti.static(range(kind.points))]
                    for corner, part in ti.static(ti.ndrange(kind.points, 4)):
                        gathered[corner][4 * lane + part] = points[corner][part]
                for lane in range(LANES):
                    moves, change = _solve_slot(
                        kind,
                        [
                            Vec4([gathered[corner][4 * lane + part] for part in ti.static(range(4))])
                            for corner in ti.static(range(kind.points))
                        ],
                        _fields(spans, 3 * (kind.points - 1), block, lane),
                        _fields(constants, kind.constants, block, lane),
                        _fields(state, kind.state, block, lane),
                        last_pass,
                    )
                    for corner, axis in ti.static(ti.ndrange(kind.points, 3)):
                        moved[3 * corner + axis][lane] = moves[corner, axis]
                    for row in ti.static(range(kind.state)):
                        changed[row][lane] = change[row]
                for lane in range(LANES):
                    first = (block * LANES + lane) * kind.points
                    targets = ti.static(offsets if in_place else pending)
                    ids = [
                        corners[first + corner] if ti.static(in_place) else first + corner
                        for corner in ti.static(range(kind.points))
                    ]
                    points = [
                        targets[ids[corner]]
                        + Vec4([moved[3 * corner + axis][lane] for axis in ti.static(range(3))], 0.0)
                        for corner in ti.static(range(kind.points))
                    ]
                    for corner in ti.static(range(kind.points)):
                        targets[ids[corner]] = points[corner]
                for row in ti.static(range(kind.state)):
                    state[block * kind.state + row] = state[block * kind.state + row] + changed[row]


@kernel
def sweep_in_threads(
    serial: Template,
    kind: Template,
    in_place: Template,
    offsets: Vec4Array,
    pending: Vec4Array,
    corners: IntArray,
    spans: LaneArray,
    constants: LaneArray,
    state: LaneArray,
    first_slot: int,
    end_slot: int,
    last_pass: float,
) -> None:
    """Solve one constraint in each thread."""
    ti.loop_config(serialize=serial)
    for slot in range(first_slot, end_slot):
        block, lane = slot // LANES, slot % LANES
        ids = [corners[slot * kind.points + corner] for corner in ti.static(range(kind.points))]
        points = [offsets[ids[corner]] for corner in ti.static(range(kind.points))]
        held = _fields(state, kind.state, block, lane)
        moves, change = _solve_slot(
            kind,
            points,
            _fields(spans, 3 * (kind.points - 1), block, lane),
            _fields(constants, kind.constants, block, lane),
            held,
            last_pass,
        )
        for corner in ti.static(range(kind.points)):
            if ti.static(not in_place):
                pending[slot * kind.points + corner] = Vec4(moves[corner, :], 0.0)
            elif points[corner].w > 0:
                offsets[ids[corner]] = points[corner] + Vec4(moves[corner, :], 0.0)
        for row in ti.static(range(kind.state)):
            state[block * kind.state + row][lane] = held[row] + change[row]


@kernel
def apply_pending(
    serial: Template,
    offsets: Vec4Array,
    pending: Vec4Array,
    starts: IntArray,
    entries: IntArray,
    shares: FloatArray,
) -> None:
    """Jacobi's second half: each point sums its moves, always in the same order."""
    ti.loop_config(serialize=serial)
    for point in range(starts.shape[0] - 1):
        total = Vec4(0.0)
        for entry in range(starts[point], starts[point + 1]):
            total += shares[entry] * pending[entries[entry]]
            pending[entries[entry]] = Vec4(0.0)
        offsets[point] = offsets[point] + total
