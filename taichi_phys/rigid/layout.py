"""A body's rows in the table of all bodies. A spare, which stands for the world, follows the last.

Vectors are in world axes, and positions are those of the centre of mass.
"""

from taichi_phys.motion.rotations import matrix_of
from taichi_phys.runtime.language import Template, Vec3, func, macro, ti
from taichi_phys.runtime.vectors import composed, element, stacked, transposed

VELOCITY, SPIN, MOVE, TURN, PUSH, PUSH_SPIN, START, START_SPIN, TURNED, HALT, LEAD, COVER = range(12)
"""What changes within a span: the substeps that one search for contacts serves.

VELOCITY  its w is above zero once a contact or a joint has held the body in this substep
MOVE      with TURN, the sum of the velocities times the step since the span began
PUSH      with PUSH_SPIN, the split impulses' velocity, which moves the body and is then forgotten
START     with START_SPIN, the velocity before this substep's forces
TURNED    how much of TURN the orientation already has
HALT      the share of the span that is left after its first violent impact; 1 if it has contacts; and
          1 if it was entangled in the last span
LEAD      what free flight adds to the substep's move, beyond the step times the velocity at its end
COVER     the travel that the search allowed for, and how far from that line
"""

ANCHOR, OFFSET, ORIENTATION, REST, FORCE, TORQUE = range(12, 18)
"""ANCHOR, OFFSET and MOVE sum to the position. REST has the status, the seconds for which the body has been
still, its island while it sleeps, and 1 if it is entangled. FORCE and TORQUE are the user's, for one frame;
the last's w is what joints raise the inertia by (see joint_rows.py).
"""

INERTIA, EASE, BUILD, SURFACE, SWING, LAYERS, ROWS = 18, 21, 24, 25, 26, 27, 28
"""Constants.

INERTIA  three rows in body axes, and EASE their inverse
BUILD    the inverse mass; the size; the reach; the speed under which it is still, or -1 if it never sleeps
SURFACE  the square root of the friction, the restitution, and the rolling resistance
SWING    how far its surface moves for a radian about each of its axes; and its slenderness: the
         root of its greatest inertia over its least, or 0 if they are equal
LAYERS   a bit for its layer; one for each that it ignores; and its count of pieces
"""

FIXED, DRIVEN, ASLEEP, AWAKE = range(4)
"""A status. A kinematic body is FIXED while it stands still."""


@macro
def at(bodies: Template, body: Template, row: Template) -> Template:
    return element(bodies, ROWS * body + row)


@func
def status_of(bodies: Template, body: int) -> int:
    return int(at(bodies, body, REST).x)


@func
def movers_of(bodies: Template, a: int, b: int) -> Template:
    """The two bodies, but that one which cannot move is replaced by the other."""
    return ti.select(status_of(bodies, a) == AWAKE, a, b), ti.select(status_of(bodies, b) == AWAKE, b, a)


@func
def position_of(bodies: Template, body: int) -> Vec3:
    return (at(bodies, body, ANCHOR) + (at(bodies, body, OFFSET) + at(bodies, body, MOVE))).xyz


@func
def way_between(bodies: Template, start: int, end: int) -> Vec3:
    """It is exact however far from the origin they are."""
    anchor, offset, move = [
        at(bodies, end, row) - at(bodies, start, row) for row in ti.static((ANCHOR, OFFSET, MOVE))
    ]
    return (anchor + (offset + move)).xyz


@macro
def matrix_at(bodies: Template, body: Template, row: int) -> Template:
    return stacked(*(at(bodies, body, row + axis) for axis in range(3)))


@func
def yielding(bodies: Template, body: int) -> Template:
    """The inverse mass, and the inverse inertia in world axes. Both are zero unless the body is awake."""
    lightness, ease = 0.0, ti.Matrix.zero(float, 3, 3)
    if at(bodies, body, REST).x == AWAKE:
        lightness, ease = at(bodies, body, BUILD).x, matrix_at(bodies, body, EASE)
        if at(bodies, body, SWING).w > 0:
            rotation = matrix_of(at(bodies, body, ORIENTATION))
            ease = composed(composed(rotation, ease), transposed(rotation))
    return lightness, ease
