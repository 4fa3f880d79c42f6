"""Manifolds as the solver holds them: filled in at the start of a span, and kept at its end.

Values are stored by block, then field, then lane, so that a field of one block is one vector load.
"""

from taichi_phys.collision.clipping import POINTS
from taichi_phys.collision.cores import FAR
from taichi_phys.collision.meeting import SLOP
from taichi_phys.motion.rotations import inverse, matrix_of, product
from taichi_phys.rigid import contact_rows as row
from taichi_phys.rigid import manifolds
from taichi_phys.rigid.colouring import COLOURS
from taichi_phys.rigid.contact_rows import CONSTANTS, IMPULSES, NO_POINT, TOTALS
from taichi_phys.rigid.layout import BUILD, ORIENTATION, SURFACE, at, position_of, yielding
from taichi_phys.rigid.manifolds import (
    BODY_A,
    BODY_B,
    COUNT,
    IS_NEAR,
    NORMAL,
    PLACE,
    POINT,
    PRESS,
    SLOT,
    TURN,
)
from taichi_phys.runtime.language import (
    LANES,
    Int4Array,
    IntArray,
    LaneArray,
    Template,
    Vec3,
    Vec4,
    Vec4Array,
    bulky,
    func,
    kernel,
    macro,
    rolled,
    ti,
)
from taichi_phys.runtime.vectors import back, cross, dot, element, stacked, times, unit, zeros

STATE = IMPULSES + TOTALS

PARTING = 0.8
"""√m/s. Times the root of its size, the top speed at which a pair is parted: 0.4 m/s for 0.5 m cubes."""

READING_ROWS = 2 + POINTS
"""What a span leaves for the user: the normal, friction's impulse, and each point with its push."""


@macro
def field(array: Template, fields: int, slot: Template, index: Template) -> Template:
    block = element(array, (slot >> 3) * fields + index)
    return element(block, slot & LANES - 1)


@func
def _put(values: Template, first: int, parts: Template) -> None:
    for part in ti.static(range(parts.n)):
        values[first + part] = parts[part]


@func
def _axes(normal: Vec3) -> Template:
    tangent = unit(cross(normal, ti.select(abs(normal.x) < 0.6, Vec3(1.0, 0.0, 0.0), Vec3(0.0, 1.0, 0.0))))
    return stacked(normal, tangent, cross(normal, tangent))


@func
def _measure(
    constants: Template, bodies: Template, rows: Template, first: int, count: int, a: int, b: int
) -> Template:
    """Fill in the geometry, for the pose that the pair now has. Returns the axes."""
    place, turn = manifolds.relative_pose(bodies, a, b)
    since, normal = matrix_of(product(turn, inverse(rows[first + TURN]))), rows[first + NORMAL].xyz
    lift, least = dot(normal, place - rows[first + PLACE].xyz), FAR
    for index in rolled(POINTS):
        point = rows[first + POINT + index]
        gap = ti.select(
            index < count, point.w + lift + dot(normal, times(since, point) - point.xyz), NO_POINT
        )
        constants[row.GAPS + index], least = gap, min(least, gap)
    # Friction acts amid the points that touch, not those that only may.
    centre, total = Vec4(0.0), 0.0
    for index in rolled(count):
        weight = 1 / (1 + ((constants[row.GAPS + index] - least) / constants[row.SLOP]) ** 4)
        centre, total = centre + weight * rows[first + POINT + index], total + weight
    centre /= total
    rotation = matrix_of(at(bodies, b, ORIENTATION))
    axes = _axes(times(rotation, normal))
    for index in rolled(count):
        offset = times(axes, times(rotation, times(since, rows[first + POINT + index] - centre)))
        constants[row.LEVERS + index], constants[row.LEVERS + POINTS + index] = offset.z, -offset.y
    for axis in ti.static(range(3)):
        _put(constants, row.AXES + 3 * axis, axes[axis, :])
    arm_a, arm_b = times(since, centre), rows[first + PLACE].xyz + centre.xyz - centre.w * normal
    for part, way in ti.static([(row.ARM_A, arm_a), (row.ARM_B, arm_b), (row.APART, place + arm_a - arm_b)]):
        _put(constants, part, times(rotation, way))
    return axes


@bulky
@kernel
def fill(
    serial: Template,
    bodies: Vec4Array,
    candidates: Int4Array,
    rows: Vec4Array,
    ends: Int4Array,
    starts: IntArray,
    owners: IntArray,
    splits: IntArray,
    world: int,
    pairs: IntArray,
    all_constants: LaneArray,
    all_states: LaneArray,
) -> None:
    """An empty slot is all zeros, and joins the world to itself."""
    ti.loop_config(serialize=serial)
    for slot in range(starts[COLOURS + 1]):
        constants, state, owner, a, b = zeros(CONSTANTS), zeros(STATE), owners[slot], world, world
        if owner >= 0:
            a, b, first = ends[owner][BODY_A], ends[owner][BODY_B], manifolds.ROWS * owner
            size = manifolds.size_of_pair(at(bodies, a, BUILD).y, at(bodies, b, BUILD).y)
            constants[row.SLOP], constants[row.PARTING] = SLOP * size, PARTING * ti.sqrt(size)
            axes = _measure(constants, bodies, rows, first, candidates[owner][COUNT], a, b)
            for side in rolled(2):
                body = ti.select(side, b, a)
                lightness, ease = yielding(bodies, body)
                parts = float(ti.select(slot < starts[COLOURS], 1, max(splits[body], 1)))
                half = ti.Vector(
                    [lightness, ease[0, 0], ease[1, 0], ease[1, 1], ease[2, 0], ease[2, 1], ease[2, 2]]
                )
                _put(constants, ti.select(side, row.YIELD_B, row.YIELD_A), parts * half)
                constants[ti.select(side, row.YIELD_B, row.YIELD_A) + 7] = 1 / parts
            row.measure_response(constants)
            row.measure_together(constants, candidates[owner][COUNT])
            surface_a, surface_b = at(bodies, a, SURFACE), at(bodies, b, SURFACE)
            radius = abs(dot(axes[0, :], row.vector(constants, row.ARM_A)))
            constants[row.FRICTION], constants[row.RESTITUTION] = (
                surface_a.x * surface_b.x,
                max(surface_a.y, surface_b.y),
            )
            constants[row.ROLLING] = radius * max(surface_a.z, surface_b.z)
            rub, roll = times(axes, rows[first + manifolds.RUB]), times(axes, rows[first + manifolds.ROLL])
            _put(state, 0, rows[first + PRESS])
            _put(state, row.RUB, ti.Vector([rub.y, rub.z, rows[first + manifolds.RUB].w, roll.y, roll.z]))
        pairs[2 * slot], pairs[2 * slot + 1] = a, b
        for index in rolled(CONSTANTS):
            all_constants[(slot >> 3) * CONSTANTS + index][slot & LANES - 1] = constants[index]
        for index in rolled(STATE):
            all_states[(slot >> 3) * STATE + index][slot & LANES - 1] = state[index]


@bulky
@kernel
def keep(
    serial: Template,
    bodies: Vec4Array,
    total: IntArray,
    candidates: Int4Array,
    rows: Vec4Array,
    ends: Int4Array,
    all_states: LaneArray,
    all_constants: LaneArray,
    substeps: IntArray,
    past_candidates: Int4Array,
    past_rows: Vec4Array,
    readings: Vec4Array,
) -> None:
    """A pair that sleeps goes on bearing what it bore."""
    ti.loop_config(serialize=serial)
    for index in range(total[0]):
        first, slot, b = manifolds.ROWS * index, ends[index][SLOT], ends[index][BODY_B]
        press, rub, roll = [
            ends[index][IS_NEAR] * rows[first + part]
            for part in ti.static((PRESS, manifolds.RUB, manifolds.ROLL))
        ]
        pressed, rubbed = substeps[0] * press, substeps[0] * rub.xyz
        if slot >= 0:
            state, values = zeros(STATE), zeros(9)
            for part in rolled(STATE):
                state[part] = field(all_states, STATE, slot, part)
            for part in rolled(9):
                values[part] = field(all_constants, CONSTANTS, slot, row.AXES + part)
            axes = row.axes_of(values)
            press, pressed = row.vector(state, 0, 4), row.vector(state, IMPULSES, 4)
            rub = Vec4(back(axes, Vec3(0.0, row.vector(state, row.RUB, 2))), state[row.TWIRL])
            roll = Vec4(back(axes, Vec3(0.0, row.vector(state, row.ROLL, 2))), 0.0)
            rubbed = back(axes, Vec3(0.0, row.vector(state, IMPULSES + row.RUB, 2)))
        past_candidates[index] = candidates[index]
        for part in rolled(PRESS):
            past_rows[first + part] = rows[first + part]
        past_rows[first + PRESS], past_rows[first + manifolds.RUB], past_rows[first + manifolds.ROLL] = (
            press,
            rub,
            roll,
        )

        rotation, normal = matrix_of(at(bodies, b, ORIENTATION)), rows[first + NORMAL].xyz
        readings[READING_ROWS * index] = Vec4(times(rotation, normal), 0.0)
        readings[READING_ROWS * index + 1] = Vec4(rubbed, 0.0)
        for part in rolled(POINTS):
            point = rows[first + POINT + part]
            arm = times(rotation, rows[first + PLACE].xyz + point.xyz - point.w * normal)
            readings[READING_ROWS * index + 2 + part] = Vec4(position_of(bodies, b) + arm, pressed[part])
