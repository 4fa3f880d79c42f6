"""Restitution, one impact at a time, in the order in which they happen within a substep.

Each is between two bodies and so cannot add energy, and a blow runs down a row of balls as in Newton's
cradle. An impulse at the time τ changes the velocity for the whole substep, and so the start is moved back
by τ times that change. The speed is that at the time of impact, so a bounce neither gains nor loses height.
"""

from taichi_phys.collision.clipping import POINTS
from taichi_phys.rigid import contact_rows as row
from taichi_phys.rigid.colouring import COLOURS
from taichi_phys.rigid.contact_rows import CONSTANTS, IMPULSES, TINY
from taichi_phys.rigid.layout import MOVE, ROWS, START, VELOCITY, at, movers_of
from taichi_phys.rigid.slots import STATE, field
from taichi_phys.runtime.language import (
    LANES,
    IntArray,
    LaneArray,
    Template,
    Vec2,
    Vec3,
    Vec4,
    Vec4Array,
    bulky,
    func,
    kernel,
    rolled,
    ti,
)
from taichi_phys.runtime.vectors import dot, length, times, zeros

SETTLED = 3.0
"""Nothing bounces that is slower than gravity makes it in this many substeps."""

MOST_FALL = 50.0
"""m/s² beyond gravity. More than this is another contact's doing, not a steady pull."""

SWEEPS = 8

OWNER_BITS = 24
"""A bid is how early the impact is, and then these bits of its manifold's index."""


@func
def _strikes(bodies: Template, constants: Template, a: int, b: int, gravity: Vec3, step: float) -> Template:
    """For each point, when it strikes (or later than any does) and how fast; and the twist at the start."""
    twists = ti.Matrix.zero(float, 3, 6)
    for index in rolled(3):
        first = ti.select(index == 0, START, ti.select(index == 1, VELOCITY, MOVE))
        motions = [
            at(bodies, body, first + part).xyz for body in ti.static((a, b)) for part in ti.static(range(2))
        ]
        twist = row.twist_of(constants, motions)
        for part in ti.static(range(6)):
            twists[index, part] = twist[part]
    slowest = (
        SETTLED * step * abs(dot(gravity, row.vector(constants, row.AXES))) + 1e-3 * constants[row.PARTING]
    )
    moments, speeds, most_fall = Vec4(4 * step), Vec4(0.0), length(gravity) + MOST_FALL
    for point in rolled(POINTS):
        lever = row.lever_of(constants, point)
        before, now, drift = [dot(lever, twists[index, :]) for index in ti.static(range(3))]
        gap = max(constants[row.GAPS + point] + drift, 0.0)
        if gap + step * now < 0 and -before > slowest:
            fall = ti.math.clamp((before - now) / step, -most_fall, most_fall)
            speeds[point] = ti.sqrt(max(before**2 + 2 * fall * gap, 0.0))
            moments[point] = min(2 * gap / (speeds[point] - before), 2 * step)
    return moments, speeds, twists[0, :]


@func
def _bounce(constants: Template, speeds: Vec4, twist: Template) -> Template:
    """The impulses: those that would stop the points that have a speed, and more; and then friction."""
    response, impulses, pressing = row.symmetric(constants, row.RESPONSE, 6), zeros(IMPULSES), Vec3(0.0)
    for turn in rolled(SWEEPS * POINTS):
        point = turn % POINTS
        if speeds[point] > 0:
            lever = row.lever_of(constants, point)
            effect = times(response, lever)
            change = max(
                (speeds[point] - dot(lever, pressing)) / (dot(lever, effect) + TINY), -impulses[point]
            )
            impulses[point], pressing = impulses[point] + change, pressing + change * effect
    impulses *= 1 + constants[row.RESTITUTION]
    wrench, rub = row.wrench_of(constants, impulses), Vec2(0.0)
    slip = Vec2([twist[k] + dot(response[k, :], wrench) for k in ti.static((3, 4))])
    xx, xy, yy = response[3, 3], response[3, 4], response[4, 4]
    for _ in rolled(SWEEPS):
        left = slip + rub.x * Vec2(xx, xy) + rub.y * Vec2(xy, yy)
        rub = row.resisted(rub, left, xx, xy, yy, constants[row.FRICTION] * wrench[0])
    impulses[row.RUB], impulses[row.RUB + 1] = rub
    return impulses


@func
def _load(all_constants: Template, slot: int) -> Template:
    constants = zeros(CONSTANTS)
    for index in rolled(CONSTANTS):
        constants[index] = field(all_constants, CONSTANTS, slot, index)
    return constants


@bulky
@kernel
def bid(
    serial: Template,
    bodies: Vec4Array,
    pairs: IntArray,
    all_constants: LaneArray,
    starts: IntArray,
    offers: IntArray,
    bids: IntArray,
    gravity_x: float,
    gravity_y: float,
    gravity_z: float,
    step: float,
    owners: IntArray,
    any_bid: IntArray,
) -> None:
    """Each impact that is due bids for its bodies."""
    ti.loop_config(serialize=serial)
    for body in range(bids.shape[0]):
        bids[body] = 0
    ti.loop_config(serialize=serial)
    for slot in range(starts[COLOURS + 1]):
        offers[slot] = 0
        if field(all_constants, CONSTANTS, slot, row.RESTITUTION) > 0:
            a, b, gravity = pairs[2 * slot], pairs[2 * slot + 1], Vec3(gravity_x, gravity_y, gravity_z)
            moment = _strikes(bodies, _load(all_constants, slot), a, b, gravity, step)[0].min()
            if moment <= 2 * step:
                earliness, owner = 127 - int(63 * moment / step), owners[slot] & 2**OWNER_BITS - 1
                offers[slot], any_bid[0] = earliness << OWNER_BITS | owner, 1
                one, other = movers_of(bodies, a, b)
                ti.atomic_max(bids[one], offers[slot])
                ti.atomic_max(bids[other], offers[slot])


@bulky
@kernel
def strike(
    serial: Template,
    bodies: Vec4Array,
    pairs: IntArray,
    all_constants: LaneArray,
    starts: IntArray,
    offers: IntArray,
    bids: IntArray,
    gravity_x: float,
    gravity_y: float,
    gravity_z: float,
    step: float,
    all_states: LaneArray,
) -> None:
    """Each impact that is the earliest for both its bodies takes place, against the whole of their masses."""
    ti.loop_config(serialize=serial)
    for slot in range(starts[COLOURS + 1]):
        a, b = pairs[2 * slot], pairs[2 * slot + 1]
        one, other = movers_of(bodies, a, b)
        if (offers[slot] > 0) & (bids[one] == offers[slot]) & (bids[other] == offers[slot]):
            constants, gravity = _load(all_constants, slot), Vec3(gravity_x, gravity_y, gravity_z)
            moments, speeds, twist = _strikes(bodies, constants, a, b, gravity, step)
            for index in rolled(7):
                constants[row.YIELD_A + index] *= constants[row.YIELD_A + 7]
                constants[row.YIELD_B + index] *= constants[row.YIELD_B + 7]
            row.measure_response(constants)
            is_as_early = (moments - moments.min()) * speeds <= constants[row.SLOP] / 4
            impulses = _bounce(constants, ti.select(is_as_early, speeds, 0.0), twist)
            for index in rolled(row.TOTALS):
                total = field(all_states, STATE, slot, IMPULSES + index) + impulses[index]
                all_states[(slot >> 3) * STATE + IMPULSES + index][slot & LANES - 1] = total
            motions = row.motions_from(constants, row.wrench_of(constants, impulses))
            for index in ti.static(range(4)):
                first = ROWS * (a if ti.static(index < 2) else b) + index % 2
                change = Vec4(motions[index], 0.0)
                bodies[first + VELOCITY] = bodies[first + VELOCITY] + change
                bodies[first + START] = bodies[first + START] + change
                bodies[first + MOVE] = bodies[first + MOVE] - moments.min() * change
