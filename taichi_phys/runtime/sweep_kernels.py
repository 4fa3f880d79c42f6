"""The kernels that lay one constraint function over a CPU's lanes or a GPU's threads.

Per-constraint values are stored by block, then field, then lane, so that a field of one block is one
vector load. `offsets` holds each point's displacement from its anchor, and then its inverse mass.
"""

from dataclasses import dataclass

from taichi_phys.runtime import backend
from taichi_phys.runtime.blocks import Block
from taichi_phys.runtime.language import (
    BLOCK,
    BlockArray,
    Compiled,
    FloatArray,
    IntArray,
    Template,
    Vec4,
    Vec4Array,
    kernel,
    macro,
    packed,
    ti,
)
from taichi_phys.runtime.packs import array, pack

MOST_SLOTS = 2**26
"""More than the largest scene has. At up to 32 fields, every index is within 31 bits."""

CPU_LOOP_GRAIN = 512
"""Taichi gives a CPU thread no fewer iterations than this, so tasks are spaced this far apart."""


@dataclass(frozen=True, eq=False)
class Constraint:
    """A kind of constraint.

    `solve(edges, weights, constants, state, is_last_pass)` is a function of packs. `edges` lead from the
    first point to each of the others, and `weights` are the inverse masses. It returns a row for each point
    with its move per unit weight, and the new state. It must stay finite when all edges and constants are
    zero, as in an empty slot.
    """

    name: str
    solve: Compiled
    points: int
    constants: int
    state: int
    nanoseconds: float
    """What one takes on a CPU core, roughly."""


@macro
def _solve(
    kind: Constraint, arrays: Template, pending: Template, index: Template, last_pass: Template
) -> None:
    """Gather, solve and scatter: into `pending`, unless that is None."""
    (offsets, corners, spans, constants, state), block = arrays, Block(index, last_pass, MOST_SLOTS)
    ids = [block.ids(corners, kind.points, corner) for corner in range(kind.points)]
    gathered = [block.gather(offsets, own) for own in ids]
    points = array(*(each.parts for each in gathered))
    # Differences of anchors and of offsets are each exact, however far from the origin they lie.
    edges = block.read(spans, 3 * (kind.points - 1)).reshape(-1, 3) + (points[1:, :3] - points[0, :3])
    held = block.read(constants, kind.constants), block.read(state, kind.state)
    impulses, renewed = kind.solve(edges, points[:, 3], *held, pack(last_pass) > 0)
    block.write(state, renewed)
    for corner, move in enumerate(points[:, 3:] * impulses):
        if pending is None:
            block.scatter(offsets, ids[corner], move, gathered[corner])
        else:
            block.scatter(pending, block.places(kind.points, corner), move, None)


@kernel
def measure_spans(
    serial: Template, kind: Template, anchors: Vec4Array, corners: IntArray, spans: BlockArray, slots: int
) -> None:
    """Store the edges between anchors. They hold for a whole frame, so sweeps gather only offsets."""
    ti.loop_config(serialize=serial)
    for slot in range(slots):
        block, lane = slot // BLOCK, slot % BLOCK
        first = anchors[corners[slot * kind.points]]
        for edge in ti.static(range(kind.points - 1)):
            span = anchors[corners[slot * kind.points + edge + 1]] - first
            for axis in ti.static(range(3)):
                spans[(block * (kind.points - 1) + edge) * 3 + axis][lane] = span[axis]


@packed
@kernel
def sweep(
    serial: Template,
    kind: Template,
    in_place: Template,
    offsets: Vec4Array,
    pending: Vec4Array,
    corners: IntArray,
    spans: BlockArray,
    constants: BlockArray,
    state: BlockArray,
    task_starts: IntArray,
    first: int,
    end: int,
    last_pass: float,
) -> None:
    """A range of tasks on a CPU, and of slots on a GPU."""
    grain = ti.static(CPU_LOOP_GRAIN if backend.on_cpu() and not serial else 1)
    ti.loop_config(serialize=serial)
    for tick in range(first * grain, end * grain):
        arrays, target = ti.static((offsets, corners, spans, constants, state), None if in_place else pending)
        if ti.static(not backend.on_cpu()):
            _solve(kind, arrays, target, tick, last_pass)
        elif tick % grain == 0:
            for block in range(task_starts[tick // grain], task_starts[tick // grain + 1]):
                _solve(kind, arrays, target, block, last_pass)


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
