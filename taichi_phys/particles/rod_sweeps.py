"""One step of Newton's method for a rod, in two sweeps.

The first goes along the rod and keeps the mobility of all that is behind a cut: how the cut would move and
turn under a force and a torque from ahead. The second comes back from the far end, where there are none,
and finds them at each cut. This is Kalman's filter with Bryson and Frazier's smoother. A banded factor
would lose a stiff rod's inertia, or its compliance, in f32; here each is only ever added to its like.

All is in the axes of the link at the cut, since a straight rod rolls far more easily than it bends.
"""

from taichi_phys.motion.rotations import inverse, matrix_of, product
from taichi_phys.particles.rope_chain import BEFORE, CHANGE, PULL, SHARED_ROWS, is_settled, link_at
from taichi_phys.runtime.language import Template, Vec3, Vec4, func, rolled, ti
from taichi_phys.runtime.vectors import (
    back,
    composed,
    cross,
    crossing,
    dot,
    identity,
    inverted,
    length,
    outer,
    scaled_rows,
    times,
    transposed,
)

REST, COMPLIANCE, CLAMP, FRAME, SPIN, STRAIN, KEPT, TURN, TORQUE, FORCE = range(
    SHARED_ROWS, ROWS := SHARED_ROWS + 10
)
"""A link's own rows.

REST        its joint's curvature at rest, and its frame's inertia
COMPLIANCE  to its four strains, with their dampers, over the substep squared
CLAMP       the direction of its guide in its frame's X and Y, that guide's side, and how it is held
FRAME, SPIN its quaternion, and how far that has turned in this substep
STRAIN      as the last step left them; KEPT is the share of the last substep's that the dampers hold on to
TURN        Newton's step for the frame
TORQUE      that its frame takes, and the FORCE that its far point takes, if nothing comes from ahead
"""

AXES, JOINT, YIELD, BY_TORQUE, BY_FORCE, FRAME_GAINS, POINT_GAINS, MATRICES = 0, 1, 2, 3, 4, 5, 7, 9
"""A link's matrices: its axes in the world and in the last link's; its joint's strain, and its frame's turn,
for a load; and two each for what its frame and its far point let through."""

WILD_TURN = 0.3
"""Radians in a substep. Beyond it, a link's past says little, and the step becomes plain implicit Euler."""


@func
def trust(turn: Vec3) -> float:
    return 1 / (1 + (dot(turn, turn) / WILD_TURN**2) ** 2)


@func
def _joint(relative: Vec4) -> Template:
    """The curvature between two frames, and the turn of the second for a change in that."""
    sine = max(length(relative), 1e-12)
    half, axis = max(ti.atan2(sine, relative.w), 1e-12), relative.xyz / sine
    sinc = sine / half
    jacobian = identity(sinc * relative.w) - crossing(sinc * relative.xyz)
    return 2 * half * axis, jacobian + outer((1 - sinc * relative.w) * axis, axis)


@func
def _restrain(
    own: Template, mixed: Template, other: Template, misfit: Vec3, stiffness: Vec3, ease: float
) -> Template:
    """Hang a spring of `stiffness` / `ease` on one half of a mobility: on the move, or on the turn.

    Returns the mobility's three blocks, the spring's load, and the shares of the loads from ahead, on this
    half and on the other, that are passed back.
    """
    block = identity(ease) + scaled_rows(stiffness, own)
    scale = 1 / (block[0, 0] + block[1, 1] + block[2, 2])
    gain = inverted(block * scale) * scale
    passed, turned_aside = ease * gain, composed(gain, scaled_rows(stiffness, mixed))
    own, other = composed(own, passed), other - composed(transposed(mixed), turned_aside)
    return own, composed(transposed(passed), mixed), other, times(gain, misfit), passed, turned_aside


@func
def _seen_from(axes: Template, block: Template) -> Template:
    return composed(transposed(axes), composed(block, axes))


@func
def condense(
    anchors: Template, offsets: Template, rope: Template, rows: Template, gains: Template, whole: Vec3
) -> None:
    """The cut moves by `move` + `moving`·force + `mixed`·torque, and turns likewise."""
    last_frame, move, turn = rows[ROWS * rope[0] + FRAME], Vec3(0.0), Vec3(0.0)
    moving, mixed = identity(offsets[rope[2] + rope[0]].w), identity(0.0)
    turning = identity(1 / rows[ROWS * rope[0] + REST].w)
    for link in rolled(rope[0], rope[1]):
        point, row, slot = rope[2] + link, ROWS * link, MATRICES * link
        frame, rest, kept, compliance = [rows[row + k] for k in ti.static((FRAME, REST, KEPT, COMPLIANCE))]
        relative, last_frame = product(inverse(last_frame), frame), frame
        axes, joint = matrix_of(frame), matrix_of(relative)

        # Across the joint.
        curvature, jacobian = _joint(relative)
        yielding = scaled_rows(compliance.xyz * (link > rope[0]), transposed(jacobian))
        move, turn = back(joint, move), back(joint, turn) - times(jacobian, curvature - rest.xyz - kept.xyz)
        moving, mixed = _seen_from(joint, moving), _seen_from(joint, mixed)
        turning = _seen_from(joint, turning) + composed(jacobian, yielding)
        moving, turning = (moving + transposed(moving)) / 2, (turning + transposed(turning)) / 2
        gains[slot + AXES], gains[slot + JOINT], gains[slot + YIELD] = axes, joint, yielding

        # The frame. The pull's lever is the link as it began, which keeps the angular momentum.
        before, pull, tension = rows[row + BEFORE], rows[row + PULL], rows[row + CHANGE].w
        span = Vec3(0.0, 0.0, before.w + kept.w)
        fitting = times(axes, span) + compliance.w * pull.xyz
        moved = fitting - before.xyz
        bent = moved - cross(whole, fitting - moved / 2)
        lagging = max(tension, 0.0) * cross(bent, axes[:, 2]) - cross(moved, pull)
        torque = back(axes, cross(fitting, pull) + trust(moved / span.z) * lagging)
        ease = 1.0 if rows[row + CLAMP].w == 0 else 0.0
        stiffness = rest.w + abs(tension) * before.w * Vec3(1.0, 1.0, 0.0)
        was_turning, was_mixed = turning, mixed
        turning, across, moving, load, passed, aside = _restrain(
            turning, transposed(mixed), moving, ease * torque - stiffness * turn, stiffness, ease
        )
        move, turn = move + times(was_mixed, load), ease * (turn + times(was_turning, load))
        gains[slot + BY_TORQUE], gains[slot + BY_FORCE] = turning, across
        gains[slot + FRAME_GAINS], gains[slot + FRAME_GAINS + 1] = passed, aside
        rows[row + TURN], rows[row + TORQUE] = Vec4(turn, 0.0), Vec4(load, 0.0)

        # Along the link.
        lever = crossing(-span)
        move += cross(turn, span) - back(axes, link_at(anchors, offsets, point) - fitting)
        mixed = transposed(across) + composed(lever, turning)
        moving += composed(lever, across) - composed(mixed, lever) + identity(compliance.w)

        # Its far point.
        was_moving, was_mixed = moving, mixed
        moving, mixed, turning, load, passed, aside = _restrain(
            moving, mixed, turning, -move, Vec3(1.0), offsets[point + 1].w
        )
        move, turn = move + times(was_moving, load), turn + back(was_mixed, load)
        gains[slot + POINT_GAINS], gains[slot + POINT_GAINS + 1] = passed, aside
        rows[row + FORCE] = Vec4(load, 0.0)


@func
def distribute(offsets: Template, rope: Template, rows: Template, gains: Template) -> Template:
    """Returns the most that a frame would turn, and whether the tensions have settled."""
    force, torque, most, settled = Vec3(0.0), Vec3(0.0), 0.0, True
    for count in rolled(rope[1] - rope[0]):
        link = rope[1] - 1 - count
        row, slot = ROWS * link, MATRICES * link
        axes, rest, kept = gains[slot + AXES], rows[row + BEFORE].w, rows[row + KEPT]
        force = times(gains[slot + POINT_GAINS], force) - times(gains[slot + POINT_GAINS + 1], torque)
        force += rows[row + FORCE].xyz
        torque += cross(Vec3(0.0, 0.0, rest + kept.w), force)
        turn = (
            rows[row + TURN].xyz
            + times(gains[slot + BY_TORQUE], torque)
            + times(gains[slot + BY_FORCE], force)
        )
        torque = times(gains[slot + FRAME_GAINS], torque) - times(gains[slot + FRAME_GAINS + 1], force)
        torque += rows[row + TORQUE].xyz

        tension = force.z + dot(axes[:, 2], rows[row + PULL])
        settled &= is_settled(tension, rows[row + CHANGE].w, offsets[rope[2] + link + 1].w, rest)
        most = max(most, length(turn))
        rows[row + CHANGE], rows[row + TURN] = Vec4(times(axes, force), tension), Vec4(times(axes, turn), 0.0)
        rows[row + STRAIN] = kept + Vec4(
            times(gains[slot + YIELD], torque), rows[row + COMPLIANCE].w * tension
        )
        force, torque = times(gains[slot + JOINT], force), times(gains[slot + JOINT], torque)
    return most, settled
