"""The kernels that lay a pass over the manifolds' slots: in blocks of 8 on a CPU, one a thread on a GPU."""

from taichi_phys.rigid import contact_rows as row
from taichi_phys.rigid.colouring import COLOURS
from taichi_phys.rigid.contact_rows import CONSTANTS, IMPULSES, TOTALS, Law
from taichi_phys.rigid.layout import MOVE, ROWS
from taichi_phys.rigid.slots import STATE, zeros
from taichi_phys.runtime import backend
from taichi_phys.runtime.language import (
    LANES,
    IntArray,
    LaneArray,
    Template,
    Vec4,
    Vec4Array,
    kernel,
    macro,
    ti,
)

MOST_BLOCKS = 2**22
"""Keeps every index within 31 bits."""


@macro
def _width() -> int:
    return LANES if backend.on_cpu() else 1


@macro
def _column(array: Template, fields: int, count: int, tick: Template, lane: Template) -> Template:
    """A slot's first fields."""
    block, lane = (tick, lane) if backend.on_cpu() else (tick >> 3, tick & LANES - 1)
    subscript, first = ti.lang.impl.subscript, ti.lang.impl.expr_init(block * fields)
    parts = [subscript(None, subscript(None, array, first + index), lane) for index in range(count)]
    return ti.lang.matrix.make_matrix(parts, ti.f32)


@macro
def _cells(scratch: Template, first: int, count: int, lane: Template, apart: bool) -> list[Template]:
    """A lane's values: one in each row if they lie `apart`, else side by side as in memory."""
    places = [
        (first + part) * _width() + lane if apart else first * _width() + 4 * lane + part
        for part in range(count)
    ]
    return [ti.lang.impl.subscript(None, scratch, place) for place in places]


@macro
def _get(scratch: Template, first: int, count: int, lane: Template, apart: bool = True) -> Template:
    return ti.lang.matrix.make_matrix(_cells(scratch, first, count, lane, apart), ti.f32)


@macro
def _set(
    scratch: Template, first: int, count: int, lane: Template, value: Template, apart: bool = True
) -> None:
    value = ti.lang.impl.expr_init(value)
    for part, cell in enumerate(_cells(scratch, first, count, lane, apart)):
        cell._assign(ti.lang.impl.subscript(None, value, part))


@kernel
def sweep(
    serial: Template,
    bodies: Vec4Array,
    pairs: IntArray,
    all_constants: LaneArray,
    all_states: LaneArray,
    shares: Vec4Array,
    starts: IntArray,
    first_group: int,
    end_group: int,
    velocities: int,
    carried: float,
    per_step: float,
    rate: float,
    softness: float,
    slop: float,
    grip: float,
    spares_open: float,
    tallied: float,
) -> None:
    """Gather, solve, scatter. `velocities` is the row of the velocities that it works on.

    If `carried` is not below zero, nothing is solved: that share of the last impulses is applied again.
    LLVM turns each loop over lanes that writes only to scratch into vector instructions.
    """
    shift = ti.static(_width().bit_length() - 1)
    ti.loop_config(serialize=serial)
    for unbounded in range(starts[first_group] >> shift, starts[end_group] >> shift):
        tick = unbounded & (MOST_BLOCKS * LANES // _width() - 1)  # tells LLVM that no index wraps
        gathered, impulses, changes = zeros(32 * _width()), zeros(IMPULSES * _width()), zeros(14 * _width())
        if carried < 0:
            for lane in range(_width()):
                a, b = pairs[2 * (tick * _width() + lane)], pairs[2 * (tick * _width() + lane) + 1]
                if a < 0:  # never, but an exit keeps LLVM from splitting the 16-byte loads
                    break
                values = [
                    bodies[ROWS * body + first + part]
                    for first in ti.static((velocities, MOVE))
                    for body in ti.static((a, b))
                    for part in ti.static(range(2))
                ]
                for index in ti.static(range(8)):
                    _set(gathered, 4 * index, 4, lane, values[index], False)
            for lane in range(_width()):
                constants = _column(all_constants, CONSTANTS, CONSTANTS, tick, lane)
                before = _column(all_states, STATE, IMPULSES, tick, lane)
                twist, drift = [
                    row.twist_of(
                        constants,
                        [_get(gathered, first + 4 * k, 3, lane, False) for k in ti.static(range(4))],
                    )
                    for first in ti.static((0, 16))
                ]
                law = Law(per_step, rate, softness, slop, grip, spares_open)
                after = row.solved(constants, before, twist, row.vector(drift, 0), law)
                _set(impulses, 0, IMPULSES, lane, after)
        for lane in range(_width()):
            constants = _column(all_constants, CONSTANTS, CONSTANTS, tick, lane)
            before = _column(all_states, STATE, IMPULSES, tick, lane)
            after = _get(impulses, 0, IMPULSES, lane) + max(carried, 0.0) * before
            motions = row.motions_from(
                constants, row.wrench_of(constants, after - float(carried < 0) * before)
            )
            _set(impulses, 0, IMPULSES, lane, after)
            for index in ti.static(range(4)):
                share = constants[(row.YIELD_A if index < 2 else row.YIELD_B) + 7]
                _set(changes, 3 * index, 3, lane, share * motions[index])
            load = after[0] + after[1] + after[2] + after[3]
            _set(
                changes,
                12,
                2,
                lane,
                float(load * ti.Vector([constants[row.YIELD_A], constants[row.YIELD_B]]) > 0),
            )
        for index in range(IMPULSES):
            first = (tick >> 3 - shift) * STATE + index
            for lane in range(_width()):
                all_states[first][tick * _width() + lane & LANES - 1] = impulses[index * _width() + lane]
        for index in range(TOTALS if tallied > 0 else 0):
            first = (tick >> 3 - shift) * STATE + IMPULSES + index
            for lane in range(_width()):
                place = tick * _width() + lane & LANES - 1
                all_states[first][place] = all_states[first][place] + impulses[index * _width() + lane]
        for lane in range(_width()):
            slot = tick * _width() + lane
            held = _get(changes, 12, 2, lane)
            moves = [Vec4(_get(changes, 3 * k, 3, lane), held[k // 2]) for k in ti.static(range(4))]
            if first_group == COLOURS:
                for index in ti.static(range(4)):
                    shares[4 * (slot - starts[COLOURS]) + index] = moves[index]
            else:
                a, b = ROWS * pairs[2 * slot] + velocities, ROWS * pairs[2 * slot + 1] + velocities
                sums = [
                    bodies[place] + move
                    for place, move in ti.static(zip((a, a + 1, b, b + 1), moves, strict=True))
                ]
                bodies[a], bodies[a + 1], bodies[b], bodies[b + 1] = sums


@kernel
def gather_shares(
    serial: Template,
    bodies: Vec4Array,
    link_starts: IntArray,
    links: IntArray,
    shares: Vec4Array,
    count: int,
    velocities: int,
) -> None:
    """Jacobi's second half: each body takes the mean of its parts, always summed in the same order."""
    ti.loop_config(serialize=serial)
    for body in range(count):
        if link_starts[body] < link_starts[body + 1]:
            velocity, spin = Vec4(0.0), Vec4(0.0)
            for entry in range(link_starts[body], link_starts[body + 1]):
                velocity, spin = velocity + shares[2 * links[entry]], spin + shares[2 * links[entry] + 1]
            first = ROWS * body + velocities
            bodies[first], bodies[first + 1] = bodies[first] + velocity, bodies[first + 1] + spin
