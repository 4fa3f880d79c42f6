"""What the kernel for several goals works on. A row is one joint's freedom, and a column an entry of q."""

from dataclasses import dataclass

from taichi_phys.geometry.tree import BALL, FIXED, PRISMATIC
from taichi_phys.kinematics.units import TURN_WEIGHT
from taichi_phys.motion.rotations import product, rotated
from taichi_phys.motion.turns import quaternion_of, spin_of
from taichi_phys.runtime.language import Template, Vec3, Vec4, func, macro, rolled, ti
from taichi_phys.runtime.packs import in_scalars
from taichi_phys.runtime.vectors import cross, dot, element, length, times

BALL_AXIS, EYE = BALL + 1, BALL + 2
"""Kinds, beyond a tree's. A ball is two BALL_AXIS rows, and then one that turns. An EYE is a LookAt's tip."""

PARENT, KIND, COLUMN, FIRST_COLUMN = range(4)
LIMB = COLUMN
"""A row's `ids`. Row 0 is the root, and the last rows are the goals' tips. Goals that share joints make a
limb, which is known by the first of them."""

ORIGIN, ORIENTATION, AXIS = range(JOINT := 3)
"""A row's entries in `joints`. ORIGIN ends with a mimic's multiplier, and AXIS with its offset."""

PLACE, TURN, SPIN, SLIDE, LINEAR, ANGULAR, BEND = range(FRAME := 7)
"""A row's entries in `frames`: its pose; what its column's rate does to it; and its part in a spring."""

BOX, BAND, RANGE = range(WISH := 3)
"""A column's entries in `wishes`.

BOX    its least and greatest value, where it starts, and where spare freedom takes it
BAND   the least and greatest that are not near a limit, the stiffness beyond them, and where a drift starts
RANGE  the least and greatest value for a restart, its longest step, and its nudge off a saddle
"""

Q, PULL, STEP, DAMPING, CHANGE, HELD, MATRICES = range(7)
"""Lines of `values`, with a number for each column. Two square matrices follow: the stiffness, and a copy."""

LEAST_DAMPING = 1e-6
"""Of a joint's stiffness. In f32, less would not keep the matrix positive."""

SHORTEST_ARM = 0.05
"""Of the skeleton's reach."""


@macro
@dataclass(frozen=True)
class Work:
    """One problem's view of the arrays, for passing round a kernel. Lengths are in the skeleton's reach."""

    ids: Template
    joints: Template
    wishes: Template
    frames: Template
    values: Template
    problem: Template
    rows: Template
    columns: Template

    @macro
    def joint(self, entry: int, row: Template) -> Template:
        return element(self.joints, row * JOINT + entry)

    @macro
    def wish(self, entry: int, column: Template) -> Template:
        return element(self.wishes, self.wishes_of(column) + entry)

    @macro
    def wishes_of(self, column: Template) -> Template:
        return (self.problem * self.columns + column) * WISH

    @macro
    def frame(self, row: Template) -> Template:
        """Where its entries start."""
        return (self.problem * self.rows + row) * FRAME

    @macro
    def line(self, number: Template) -> Template:
        """Where it starts."""
        return (self.problem * (MATRICES + 2 * self.columns) + number) * self.columns


@func
def place_joints(work: Template) -> None:
    """Forward kinematics."""
    frames, values = ti.static(work.frames, work.values)
    q = work.line(Q)
    frames[work.frame(0) + TURN] = Vec4(0.0, 0.0, 0.0, 1.0)
    for row in rolled(1, work.rows):
        ids, origin, axis = work.ids[row], work.joint(ORIGIN, row), work.joint(AXIS, row)
        above, own = work.frame(ids[PARENT]), work.frame(row)
        place = frames[above + PLACE].xyz + rotated(frames[above + TURN], origin.xyz)
        turn = product(frames[above + TURN], work.joint(ORIENTATION, row))
        if ids[KIND] != FIXED and ids[KIND] != EYE:
            way, value = axis.xyz, origin.w * values[q + ids[COLUMN]] + axis.w
            vector = way * value
            if ids[KIND] >= BALL:
                first = q + ids[FIRST_COLUMN]
                vector = Vec3(values[first], values[first + 1], values[first + 2])
                way = in_scalars(spin_of, vector, way)
            way, spin, slide = rotated(turn, way), Vec3(0.0), Vec3(0.0)
            if ids[KIND] == PRISMATIC:
                place, slide = place + way * value, way * origin.w
            else:
                spin = way * origin.w
                if ids[KIND] != BALL_AXIS:
                    turn = product(turn, in_scalars(quaternion_of, vector))
                    turn *= 1.5 - (dot(turn, turn) + turn.w * turn.w) / 2
            frames[own + SPIN], frames[own + SLIDE] = Vec4(spin, 0.0), Vec4(slide, 0.0)
        frames[own + PLACE], frames[own + TURN] = Vec4(place, 0.0), turn


Spring = ti.types.struct(
    point=Vec3, miss=Vec3, twist=Vec3, along=ti.math.mat3, about=ti.math.mat3, sight=Vec3, weight=float
)
"""It would move a point by `miss` and turn it by `twist`. It feels `along` times the point's velocity, and
`about` times the spin, to which a moving eye adds `sight` × its velocity."""


@func
def add_spring(work: Template, carrier: int, spring: Template, is_curved: int) -> None:
    """Gauss and Newton's terms, JᵀJ and Jᵀe, for a spring that rides on a row.

    Unless it `is_curved`, they leave out the curvature of the joints' arcs, which is about the miss times the
    arm. That is each joint's damping, so a goal that is far off slows no limb but its own.
    """
    frames, values = ti.static(work.frames, work.values)
    miss, twist, row = length(spring.miss), length(spring.twist), carrier
    while row > 0:
        own, column = work.frame(row), work.ids[row][COLUMN]
        spin, arm = frames[own + SPIN].xyz, spring.point - frames[own + PLACE].xyz
        velocity = cross(spin, arm) + frames[own + SLIDE].xyz
        swing = cross(spring.sight, velocity)
        linear, angular = times(spring.along, velocity), times(spring.about, spin + swing)
        frames[own + LINEAR], frames[own + ANGULAR] = Vec4(linear, 0.0), Vec4(angular, 0.0)
        bend = cross(spring.miss, velocity) + TURN_WEIGHT / 2 * cross(spring.twist, spin)
        frames[own + BEND] = Vec4(is_curved * spring.weight * bend, 0.0)
        linear, angular = spring.weight * linear, spring.weight * angular
        pull, damping = work.line(PULL) + column, work.line(DAMPING) + column
        values[pull] = values[pull] + dot(linear, spring.miss) + dot(angular, spring.twist)
        reach = length(arm) + SHORTEST_ARM
        arc = (miss * reach + LEAST_DAMPING) * dot(spin, spin)
        arc += twist * TURN_WEIGHT * (dot(spin, spin) + dot(swing, swing))
        values[damping] = values[damping] + spring.weight * arc
        other = carrier
        while other >= row:
            theirs, place = work.frame(other), work.ids[other][COLUMN]
            term = dot(linear, frames[theirs + LINEAR]) + dot(angular, frames[theirs + ANGULAR])
            term += dot(spin, frames[theirs + BEND])
            at = work.line(MATRICES + max(column, place)) + min(column, place)
            values[at] = values[at] + ti.select((place == column) & (other != row), 2 * term, term)
            other = work.ids[other][PARENT]
        row = work.ids[row][PARENT]
