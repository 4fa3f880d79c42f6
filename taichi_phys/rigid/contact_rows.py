"""One manifold's rows: four pushes, friction, and rolling resistance. Pure functions, with no branches.

All of them act on the twist of a relative to b, at the manifold's centre and in its axes (n, t₁, t₂), which
is ordered (vₙ, ω₁, ω₂, v₁, v₂, ωₙ). A wrench is the impulse on a, in the same order.
"""

from taichi_phys.collision.clipping import POINTS
from taichi_phys.runtime.language import Template, Vec2, Vec3, func, macro, rolled, ti
from taichi_phys.runtime.vectors import back, cross, dot, element, made, stacked, times

AXES, ARM_A, ARM_B, YIELD_A, YIELD_B, LEVERS, RESPONSE, GAPS, TOGETHER, APART = (
    0,
    9,
    12,
    15,
    23,
    31,
    39,
    60,
    64,
    74,
)
FRICTION, ROLLING, SLOP, PARTING, RESTITUTION, CONSTANTS = range(77, 83)
"""Where each part starts in a manifold's constants. Symmetric matrices keep their lower halves.

YIELD_A   its inverse mass and inertia, times the count that Jacobi's method splits it into; and one over that
RESPONSE  the twist for each unit of wrench
LEVERS    each point's speed along the normal for a unit of ω₁; and then for ω₂
TOGETHER  the pushes that change the points' speeds by a unit
APART     from the end of b's arm to the end of a's, as the span begins
ROLLING   the moment that resists rolling for each unit of load, m
PARTING   the top speed at which an overlap is undone
"""

RUB, TWIRL, ROLL, IMPULSES = 4, 6, 7, 9
"""After the four pushes in a manifold's impulses: friction, its moment about the normal, and rolling."""

TOTALS = 6
"""Sums over a span, of the pushes and the friction. They follow the impulses."""

PATCH = 0.6
"""Pressure that is even over a patch rubs at about this share of its corners' radius."""

GIVE = 0.03
"""Four points have three ways to move. Their effects on each other are this much weaker, to invert them."""

NEARLY = 0.05
"""Of that step. If no point would pull by more, the step is taken, and those points let go."""

EDGE_SOFTNESS = 0.6
"""One or two points may be this much stiffer than three or four, whose springs add up."""

NO_POINT = 1e9
"""The gap of a point that a manifold does not have."""

TINY = 1e-30

Law = ti.types.struct(
    per_step=float, rate=float, softness=float, haste=float, slop=float, grip=float, spares_open=float
)
"""How a pass treats its rows.

rate         the share of an overlap that it undoes in a second
softness     how much of its own impulse a row gives way by (Catto 2011)
haste        how many times faster it also undoes what the load does not account for, if that shows
slop         1 if the slop is left alone, else 0
grip         1 if there is friction, else 0
spares_open  1 if points that bear nothing and do not touch are left out
"""


@macro
def vector(values: Template, first: int, count: int = 3) -> Template:
    parts = [element(values, first + part) for part in range(count)]
    return made(parts)


@macro
def symmetric(values: Template, first: int, size: int) -> Template:
    def entry(row: int, column: int) -> Template:
        return element(values, first + row * (row + 1) // 2 + column)

    rows = [[entry(max(row, column), min(row, column)) for column in range(size)] for row in range(size)]
    return made(rows)


@macro
def axes_of(constants: Template) -> Template:
    return stacked(*(vector(constants, AXES + 3 * row) for row in range(3)))


@func
def twist_of(constants: Template, motions: Template) -> Template:
    """From a's velocity and spin, and b's."""
    velocity_a, spin_a, velocity_b, spin_b = motions
    at_a, at_b = cross(spin_a, vector(constants, ARM_A)), cross(spin_b, vector(constants, ARM_B))
    axes = axes_of(constants)
    linear, angular = times(axes, velocity_a - velocity_b + at_a - at_b), times(axes, spin_a - spin_b)
    return ti.Vector([linear.x, angular.y, angular.z, linear.y, linear.z, angular.x])


@func
def veer_of(constants: Template, spin_b: Vec3, moved: Vec3) -> Vec2:
    """What b's surface has gained in speed, since a's centre has `moved` about b's. The arms do not follow,
    and without this a box would creep off a turntable. A gap that has yet to close is no such move.
    """
    axes = axes_of(constants)
    way = times(axes, moved + vector(constants, APART))
    return dot(axes[0, :], spin_b) * Vec2(-way.z, way.y)


@func
def motions_from(constants: Template, wrench: Template) -> Template:
    """What it adds to a's velocity and spin, and to b's."""
    axes = axes_of(constants)
    force, torque = (
        back(axes, Vec3(wrench[0], wrench[3], wrench[4])),
        back(axes, Vec3(wrench[5], wrench[1], wrench[2])),
    )
    return [
        constants[YIELD_A] * force,
        times(symmetric(constants, YIELD_A + 1, 3), torque + cross(vector(constants, ARM_A), force)),
        -constants[YIELD_B] * force,
        -times(symmetric(constants, YIELD_B + 1, 3), torque + cross(vector(constants, ARM_B), force)),
    ]


@func
def measure_response(constants: Template) -> None:
    for row in rolled(6):
        wrench = ti.select(ti.Vector([0, 1, 2, 3, 4, 5]) == row, 1.0, 0.0)
        twist = twist_of(constants, motions_from(constants, wrench))
        for column in rolled(row + 1):
            constants[RESPONSE + row * (row + 1) // 2 + column] = twist[column]


@func
def measure_together(constants: Template, count: int) -> None:
    """Invert the points' effects on each other, by Gauss–Jordan elimination."""
    response, matrix = symmetric(constants, RESPONSE, 3), ti.Matrix.zero(float, POINTS, POINTS)
    for row in rolled(count):
        for column in rolled(count):
            effect = dot(lever_of(constants, row), times(response, lever_of(constants, column)))
            matrix[row, column] = effect / ti.select(row == column, 1.0, 1 + GIVE)
    for pivot in rolled(count):
        scale, matrix[pivot, pivot] = 1 / matrix[pivot, pivot], 1.0
        for column in rolled(count):
            matrix[pivot, column] *= scale
        for row in rolled(count):
            if row != pivot:
                share, matrix[row, pivot] = matrix[row, pivot], 0.0
                for column in rolled(count):
                    matrix[row, column] -= share * matrix[pivot, column]
    for row in rolled(POINTS):
        for column in rolled(row + 1):
            constants[TOGETHER + row * (row + 1) // 2 + column] = matrix[row, column]


@func
def lever_of(constants: Template, point: int) -> Vec3:
    """A point's speed along the normal, for the first three parts of a twist."""
    return Vec3(1.0, constants[LEVERS + point], constants[LEVERS + POINTS + point])


@func
def wrench_of(constants: Template, impulses: Template) -> Template:
    pushes = vector(impulses, 0, POINTS)
    ahead, aside = [
        impulses[ROLL + k] + pushes.dot(vector(constants, LEVERS + k * POINTS, POINTS))
        for k in ti.static(range(2))
    ]
    return ti.Vector([pushes.sum(), ahead, aside, impulses[RUB], impulses[RUB + 1], impulses[TWIRL]])


@func
def resisted(held: Vec2, slip: Vec2, xx: float, xy: float, yy: float, most: float) -> Vec2:
    """Coulomb's cone. One mass serves both directions, so that the impulse ends up against the slip."""
    ease = (xx + yy) / 2 + ti.sqrt(((xx - yy) / 2) ** 2 + xy * xy)
    wanted = held - slip * (1 / (ease + TINY))
    return wanted * min(most / ti.sqrt(wanted.x**2 + wanted.y**2 + TINY), 1.0)


@func
def solved(constants: Template, impulses: Template, twist: Template, drift: Vec3, law: Template) -> Template:
    """The impulses after one sweep. `drift` is how the pair has moved in this span, as a twist's start."""
    response, pressing, held = (
        symmetric(constants, RESPONSE, 6),
        vector(twist, 0),
        vector(impulses, 0, POINTS),
    )
    ahead, aside = vector(constants, LEVERS, POINTS), vector(constants, LEVERS + POINTS, POINTS)
    effects = [
        response[row, 0] + response[row, 1] * ahead + response[row, 2] * aside for row in ti.static(range(3))
    ]
    eases = effects[0] + effects[1] * ahead + effects[2] * aside
    gaps = vector(constants, GAPS, POINTS) + drift.x + drift.y * ahead + drift.z * aside
    softness = law.softness * ti.select(constants[GAPS + 2] < NO_POINT, 1.0, EDGE_SOFTNESS)
    overlaps = law.rate * min(gaps + law.slop * constants[SLOP], 0.0)
    overlaps += softness * eases * held
    overlaps += law.haste * min(overlaps + law.rate * constants[SLOP] / 4, 0.0)
    biases = law.per_step * max(gaps, 0.0) + max(overlaps, -constants[PARTING])
    biases += ti.select(law.spares_open * gaps > held * 1e30, NO_POINT, 0.0)
    excess = pressing.x + pressing.y * ahead + pressing.z * aside + biases

    # All the points at once, if they all then push. One by one, they would rock a box that lands flat.
    together = -(symmetric(constants, TOGETHER, POINTS) @ excess)
    change = ti.select((held + together).min() >= -NEARLY * abs(together).max(), max(together, -held), 0.0)
    stiffness, after = 1 / (eases * (1 + softness) + TINY), impulses
    excess += softness * eases * change
    moved = Vec3([effect.dot(change) for effect in ti.static(effects)])
    for point in ti.static(range(POINTS)):
        left = excess[point] + moved.x + moved.y * ahead[point] + moved.z * aside[point]
        after[point] = max(held[point] + change[point] - left * stiffness[point], 0.0)
        moved += (after[point] - held[point] - change[point]) * Vec3(
            [effect[point] for effect in ti.static(effects)]
        )
    pushes, pressing = vector(after, 0, POINTS), pressing + moved
    load, spread = pushes.sum(), pushes.dot(ti.sqrt(ahead * ahead + aside * aside))

    most = law.grip * constants[ROLLING] * load
    held_roll = vector(impulses, ROLL, 2)
    after[ROLL], after[ROLL + 1] = resisted(
        held_roll, pressing.yz, response[1, 1], response[1, 2], response[2, 2], most
    )
    pressed = wrench_of(constants, after - impulses)
    rubbing = vector(twist, 3) + Vec3([dot(response[row, :], pressed) for row in ti.static(range(3, 6))])

    friction, held_rub = law.grip * constants[FRICTION], vector(impulses, RUB, 2)
    rub = resisted(held_rub, rubbing.xy, response[3, 3], response[3, 4], response[4, 4], friction * load)
    twirl = rubbing.z + response[5, 3] * (rub - held_rub).x + response[5, 4] * (rub - held_rub).y
    most += PATCH * friction * spread
    after[RUB], after[RUB + 1] = rub
    after[TWIRL] = ti.math.clamp(impulses[TWIRL] - twirl / (response[5, 5] + TINY), -most, most)
    return after
