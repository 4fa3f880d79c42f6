"""The kernels that lay a pass over the manifolds' slots: in blocks of 8 on a CPU, one a thread on a GPU."""

from taichi_phys.rigid import contact_rows as row
from taichi_phys.rigid.colouring import COLOURS
from taichi_phys.rigid.contact_rows import CONSTANTS, IMPULSES, TOTALS, Law
from taichi_phys.rigid.layout import MOVE, ROWS
from taichi_phys.rigid.slots import STATE
from taichi_phys.runtime import backend
from taichi_phys.runtime.language import (
    LANES,
    IntArray,
    LaneArray,
    Template,
    Vec4,
    Vec4Array,
    func,
    kernel,
    macro,
    ti,
)
from taichi_phys.runtime.vectors import element, made, zeros

MOST_BLOCKS = 2**21
"""Keeps every index within 31 bits."""


@macro
def _width() -> int:
    return LANES if backend.on_cpu() else 1


@macro
def _column(array: Template, fields: int, count: int, tick: Template, lane: Template) -> Template:
    """A slot's first fields."""
    block, lane = (tick, lane) if backend.on_cpu() else (tick >> 3, tick & LANES - 1)
    first = ti.lang.impl.expr_init(block * fields)
    parts = [element(element(array, first + index), lane) for index in range(count)]
    return made(parts)


@macro
def _scratch(rows: int) -> list[Template]:
    """Each row is an array of its own. LLVM gives up proving that one with many uses overlaps no buffer."""
    return [zeros(_width()) for _ in range(rows)]


@macro
def _get(rows: list[Template], lane: Template) -> Template:
    return made([element(row, lane) for row in rows])


@macro
def _set(rows: list[Template], lane: Template, value: Template) -> None:
    value = ti.lang.impl.expr_init(value)
    for part, own in enumerate(rows):
        element(own, lane)._assign(element(value, part))


@func
def _store(array: Template, index: int, tick: int, values: Template, kept: float) -> None:
    if ti.static(backend.on_cpu()):
        array[index] = kept * array[index] + values
    else:
        array[index][tick & LANES - 1] = kept * array[index][tick & LANES - 1] + values[0]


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
    haste: float,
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
        gathered, changes = [
            [_scratch(width) for _ in ti.static(range(count))] for width, count in ti.static([(3, 8), (4, 4)])
        ]
        impulses = _scratch(IMPULSES)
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
                    _set(gathered[index], lane, values[index])
            for lane in range(_width()):
                constants = _column(all_constants, CONSTANTS, CONSTANTS, tick, lane)
                before = _column(all_states, STATE, IMPULSES, tick, lane)
                parts = [_get(gathered[index], lane) for index in ti.static(range(8))]
                twist, drift = row.twist_of(constants, parts[:4]), row.twist_of(constants, parts[4:])
                moved = parts[4] - parts[6] + (1 - spares_open) / (2 * per_step) * (parts[0] - parts[2])
                twist[3:5] = twist[3:5] - grip * row.veer_of(constants, parts[3], moved)
                law = Law(per_step, rate, softness, haste, slop, grip, spares_open)
                _set(impulses, lane, row.solved(constants, before, twist, row.vector(drift, 0), law))
        for lane in range(_width()):
            constants = _column(all_constants, CONSTANTS, row.RESPONSE, tick, lane)
            before = _column(all_states, STATE, IMPULSES, tick, lane)
            after = _get(impulses, lane) + max(carried, 0.0) * before
            motions = row.motions_from(
                constants, row.wrench_of(constants, after - float(carried < 0) * before)
            )
            load = after[0] + after[1] + after[2] + after[3]
            _set(impulses, lane, after)
            for index in ti.static(range(4)):
                own = ti.static(row.YIELD_A if index < 2 else row.YIELD_B)
                _set(changes[index], lane, Vec4(constants[own + 7] * motions[index], load * constants[own]))
        states = (tick >> 3 - shift) * STATE
        for index in ti.static(range(IMPULSES)):
            _store(all_states, states + index, tick, impulses[index], 0.0)
        if tallied > 0:
            for index in ti.static(range(TOTALS)):
                _store(all_states, states + IMPULSES + index, tick, impulses[index], 1.0)
        for lane in range(_width()):
            slot, moves = tick * _width() + lane, [_get(changes[k], lane) for k in ti.static(range(4))]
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
