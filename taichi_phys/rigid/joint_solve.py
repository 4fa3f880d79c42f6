"""Solves each group of joints exactly: all its rows at once, by Cholesky's method within their envelope.

Sweeping over single joints leaves a chain with a heavy load, or an arm with a light wrist, as soft as its
lightest link. Here limits and motors are found by an active set: a step goes as far as the first bound.
"""

from taichi_phys.rigid.joint_loads import push, tally
from taichi_phys.rigid.joint_rows import (
    ANGULAR_A,
    ANGULAR_B,
    BOUNDS,
    EFFECT_A,
    ENDLESS,
    GIVE,
    LINEAR,
    ROWS,
)
from taichi_phys.rigid.layout import SPIN, VELOCITY, at
from taichi_phys.runtime.language import (
    FloatArray,
    Int4Array,
    IntArray,
    Template,
    Vec4Array,
    func,
    kernel,
    rolled,
    ti,
)
from taichi_phys.runtime.vectors import dot

BODY_A, BODY_B, FIRST, BASE = range(4)
"""A row's `places`: its bodies, the first row that it shares one with, and where its column 0 would be."""

ACTIVE, BARRED = 1, 2
"""A row's flags: whether the factor has it, and whether it has met a bound in this pass."""

MOST_ROUNDS = 12
"""In the last, only rows without bounds are solved, so that those always hold."""

LEAST_PIVOT = 1e-6
"""Of the diagonal. A row that repeats others would have none."""


@func
def _coupling(rows: Template, places: Template, row: int, other: int) -> float:
    """The speed of one row for a unit impulse in the other."""
    total = 0.0
    for side, other_side in ti.static(ti.ndrange(2, 2)):
        if places[row][side] == places[other][other_side]:
            effect = rows[ROWS * other + EFFECT_A + other_side]
            along = effect.w * dot(rows[ROWS * row + LINEAR], rows[ROWS * other + LINEAR])
            total += (1 - 2 * (side ^ other_side)) * (
                along + dot(rows[ROWS * row + ANGULAR_A + side], effect)
            )
    return total


@func
def _factor(
    rows: Template, places: Template, flags: Template, factor: Template, first: int, end: int
) -> None:
    """The diagonal holds reciprocals, and zero for a row that is left out."""
    for row in rolled(first, end):
        base, diagonal = places[row][BASE], rows[ROWS * row + GIVE].z
        pivot, is_active = diagonal, flags[row] & ACTIVE
        for other in rolled(places[row][FIRST], row):
            entry, other_base = 0.0, places[other][BASE]
            if is_active & flags[other]:
                entry = _coupling(rows, places, row, other)
                for column in rolled(max(places[row][FIRST], places[other][FIRST]), other):
                    entry -= factor[base + column] * factor[other_base + column]
                entry *= factor[other_base + other]
            factor[base + other], pivot = entry, pivot - entry * entry
        factor[base + row] = ti.select(is_active, 1 / ti.sqrt(max(pivot, LEAST_PIVOT * diagonal, 1e-30)), 0.0)


@func
def _substitute(places: Template, factor: Template, steps: Template, first: int, end: int) -> None:
    for row in rolled(first, end):
        base, total = places[row][BASE], steps[row]
        for column in rolled(places[row][FIRST], row):
            total -= factor[base + column] * steps[column]
        steps[row] = total * factor[base + row]
    for done in rolled(end - first):
        row = end - 1 - done
        base = places[row][BASE]
        found = steps[row] * factor[base + row]
        steps[row] = found
        for column in rolled(places[row][FIRST], row):
            steps[column] = steps[column] - factor[base + column] * found


@func
def _choose(
    bodies: Template,
    rows: Template,
    places: Template,
    impulses: Template,
    steps: Template,
    flags: Template,
    span: Template,
    turn: int,
    corrects: int,
) -> Template:
    """Put in `steps` what each row lacks. Returns if the active rows have changed, and if any has bounds."""
    changed, has_bounds = 0, 0
    for row in rolled(span[0], span[1]):
        a, b, bounds, give = places[row].x, places[row].y, rows[ROWS * row + BOUNDS], rows[ROWS * row + GIVE]
        speed = dot(rows[ROWS * row + LINEAR], at(bodies, a, VELOCITY) - at(bodies, b, VELOCITY))
        speed += dot(rows[ROWS * row + ANGULAR_A], at(bodies, a, SPIN))
        speed -= dot(rows[ROWS * row + ANGULAR_B], at(bodies, b, SPIN))
        held = impulses[row]
        lack = -(speed + ti.select(corrects, bounds.z + give.x * held, bounds.w + give.y * held))
        is_bounded = int(bounds.y - bounds.x < 1.5 * ENDLESS)
        barred = ti.select(
            turn == MOST_ROUNDS - 1, is_bounded * BARRED, ti.select(turn > 0, flags[row] & BARRED, 0)
        )
        is_active = (
            ((held > bounds.x) | (lack > 0)) & ((held < bounds.y) | (lack < 0)) & (give.z > 0) & (barred == 0)
        )
        changed |= int((flags[row] < 0) | (flags[row] & ACTIVE != int(is_active)))
        steps[row], flags[row], has_bounds = lack, int(is_active) | barred, has_bounds | is_bounded
    return changed, has_bounds


@kernel
def solve(
    serial: Template,
    bodies: Vec4Array,
    ends: Int4Array,
    joints: Vec4Array,
    broken: IntArray,
    rows: Vec4Array,
    impulses: FloatArray,
    flags: IntArray,
    places: Int4Array,
    factor: FloatArray,
    steps: FloatArray,
    group_starts: IntArray,
    first_group: int,
    end_group: int,
    frame: float,
    carried: float,
    corrects: int,
    tallied: int,
) -> None:
    """If `carried` is not below zero, nothing is solved: that share of the last impulses is applied again."""
    ti.loop_config(serialize=serial)
    for group in range(first_group, end_group):
        first, end = ends[group_starts[group]].z, ends[group_starts[group + 1] - 1].w
        was_cut_short = True
        for turn in range(MOST_ROUNDS):
            share, has_bounds = 1.0, 0
            if carried < 0:
                changed, has_bounds = _choose(
                    bodies, rows, places, impulses, steps, flags, [first, end], turn, corrects
                )
                if not (changed or was_cut_short):
                    break
                if changed:
                    _factor(rows, places, flags, factor, first, end)
                _substitute(places, factor, steps, first, end)
                for row in rolled(first, end if has_bounds else first):
                    bounds = rows[ROWS * row + BOUNDS]
                    room = ti.select(steps[row] > 0, bounds.y, bounds.x) - impulses[row]
                    if abs(steps[row]) > abs(room):
                        share = min(share, abs(room / steps[row]))
            for row in rolled(first, end):
                bounds, held = rows[ROWS * row + BOUNDS], ti.select(carried < 0, impulses[row], 0.0)
                wanted = carried * impulses[row]
                if carried < 0:
                    wanted, bound = held + share * steps[row], ti.select(steps[row] > 0, bounds.y, bounds.x)
                    if steps[row] != 0 and abs(bound - held) <= abs(share * steps[row]) * (1 + 1e-6):
                        wanted, flags[row] = bound, flags[row] | BARRED
                impulses[row] = ti.math.clamp(wanted, bounds.x, bounds.y)
                push(bodies, rows, places, row, impulses[row] - held)
            was_cut_short = share < 1
            if not has_bounds:
                break
        if tallied:
            tally(
                bodies,
                ends,
                joints,
                broken,
                rows,
                places,
                impulses,
                group_starts[group],
                group_starts[group + 1],
                frame,
            )
