"""Where two convex pieces touch, or are about to. All is in b's axes, about a's centre of mass."""

from taichi_phys.collision.clipping import POINTS, touching_points
from taichi_phys.collision.cores import FAR, Core, corner_at, furthest, placed, put_corner
from taichi_phys.collision.gjk import allowance, separate
from taichi_phys.collision.kinds import BOX, GROUND, HEIGHTFIELD, HULL, ROUND, TRIANGLE
from taichi_phys.collision.sat import best_axis
from taichi_phys.collision.triangle_sets import triangle_corner
from taichi_phys.runtime.language import Template, Vec3, Vec4, func, rolled, ti
from taichi_phys.runtime.vectors import back, composed, cross, dot, length, stacked, times, transposed, unit

SLOP = 0.004
"""Of a pair's size: an overlap that does not matter."""

MOST_ADVANCES = 8

LEVEL = 0.02
"""The sine within which a normal leans squarely over a triangle's side."""

STEEPEST = 0.6
"""The sine of the greatest tilt that brings a corner down within a span."""


@func
def near_part(box: Template, reach: float) -> Template:
    """Of a box or the ground, what lies within reach. Its far corners would swamp the rounding."""
    matrix, origin = reach * ti.Matrix.identity(float, 3), Vec3(0.0, 0.0, box.origin.z - reach)
    if box.kind == BOX:
        axes = transposed(box.matrix)
        halves = Vec3([length(axes[row, :]) for row in ti.static(range(3))])
        own = -back(box.matrix, box.origin) / halves**2
        kept = ti.select((abs(own) < 1).all(), 1.0, min(reach / halves, 1.0))
        matrix = box.matrix * stacked(kept, kept, kept)
        origin = placed(box, ti.math.clamp(own, kept - 1, 1 - kept))
    return Core(matrix, origin, 0.0, box.kind, box.entry)


@func
def triangle_of(
    geometry: Template, heights: Template, ids: Template, whole: Template, triangle: int, wings: Template
) -> Template:
    """It faces the origin, unless it is part of a heightfield. Returns it, and fills in its wings."""
    corners = ti.Vector.zero(float, 18)
    for index in rolled(6):
        corner = triangle_corner(geometry, heights, ids, triangle, index)
        put_corner(corners, index, corner.xyz)
        if index >= 3:
            start, end = corner_at(corners, index - 3), corner_at(corners, (index - 2) % 3)
            side, wing = unit(end - start), corner.xyz - start
            put_corner(wings, index - 3, corner.w * times(whole.matrix, unit(wing - side * dot(side, wing))))
    first = corner_at(corners, 0)
    one, other = corner_at(corners, 1) - first, corner_at(corners, 2) - first
    matrix = composed(whole.matrix, transposed(stacked(one, other, unit(cross(one, other)))))
    return Core(matrix, placed(whole, first), 0.0, TRIANGLE, 0)


@func
def _side(triangle: Template, index: int) -> Vec3:
    """From a corner to the next."""
    return times(
        triangle.matrix, Vec3(int(index == 0) - int(index == 1), int(index == 1) - int(index == 2), 0)
    )


@func
def _without_snag(triangle: Template, wings: Template, up: Vec3, normal: Vec3) -> Vec3:
    """A normal that leans over a side, and past the neighbour's own, is the neighbour's to give.

    It becomes the neighbour's normal at a ridge, and the triangle's where the surface is flat or hollow.
    """
    heights = Vec3(0.0, back(triangle.matrix, normal).xy)
    allowed, side, winding = normal, -1, back(triangle.matrix, up).z
    for index in rolled(3):
        is_level = abs(dot(unit(_side(triangle, index)), normal)) < LEVEL * length(cross(normal, up))
        if is_level and heights[index] >= heights[(index + 2) % 3]:
            side = index
    for index in rolled(3):
        wing = corner_at(wings, index)
        holds_top = max(heights[index], heights[(index + 1) % 3]) >= heights[(index + 2) % 3]
        if ti.select(side < 0, holds_top, side == index) and dot(wing, wing) > 0:
            if dot(wing, up) > -1e-3:
                allowed = ti.select(dot(wing, normal) > 1e-4 or dot(normal, up) < 0, up, allowed)
            elif dot(wing, allowed) > 1e-4:
                allowed = unit(cross(wing, _side(triangle, index))) * winding
    return allowed


@func
def _add_next_to_land(
    geometry: Template, hull: Template, floor: Template, normal: Vec3, points: Template, within: float
) -> int:
    """To a triangle's three points on a box, add the corner that a tilt would soonest bring down.

    A side that is nearly flat has several faces, and a hull rocks from one to the next within a span.
    """
    centre = (points[0, :] + points[1, :] + points[2, :]) / 3
    axes, count, least_tilt = transposed(floor.matrix), 3, STEEPEST
    squares = Vec3([dot(axes[row, :], axes[row, :]) for row in ti.static(range(3))])
    for row in rolled(hull.entry + 1, hull.entry + 1 + int(geometry[hull.entry].x)):
        corner, apart = placed(hull, geometry[row].xyz), FAR
        gap, away = centre.w + dot(normal, corner - centre.xyz), length(corner - centre.xyz)
        for index in rolled(3):
            apart = min(apart, length(corner - points[index, :].xyz))
        is_over = (abs(times(axes, corner - gap * normal - floor.origin)) <= (1 + SLOP) * squares).all()
        if is_over & (gap < within) & (apart > SLOP * away) & (gap - centre.w < least_tilt * away):
            points[3, :], count, least_tilt = Vec4(corner, gap), 4, (gap - centre.w) / away
    return count


@func
def meet(
    geometry: Template,
    a: Template,
    b: Template,
    wings: Template,
    whole_kind: int,
    guess: Vec3,
    motion: Template,
    size: float,
    margin: Template,
) -> Template:
    """Follow a along its travel to just past the first touch, or else to where it comes nearest.

    `motion` is the travel of a's centre, each one's turn, and that centre's place; a goes as its nearest
    point does. Returns how far it went; the normal and the gap there; a count of points, which is -1 if
    the gap at the start is beyond the margin; and each point of a, from where it then is, with its gap.
    Going a little past the touch shows a mere graze, as at the seam between two tiles, for what it is.
    """
    slop, radii, start = SLOP * size, a.radius + b.radius, a.origin
    are_polyhedra = ((a.kind == BOX) | (a.kind == HULL)) & ((b.kind == BOX) | (b.kind == HULL))
    normal, separation, witness, share, goal, is_far = guess, 0.0, Vec3(0.0), 0.0, 0.0, False
    travel, turn_a, turn_b, place = motion
    swing = Vec3(0.0)
    up, is_sure, moved = Vec3(0.0, 0.0, 1.0), True, a
    nearing, leaving = ti.Vector([0.0, 0.0]), ti.Vector([0.0, 0.0])  # each a share, and the approach there
    if b.kind == TRIANGLE:
        up = times(b.matrix, up)
        up *= ti.select((dot(up, start - b.origin) < 0) & (whole_kind != HEIGHTFIELD), -1.0, 1.0)
        normal = up
    for advance in range(MOST_ADVANCES):
        moved.origin, enough = start + share * travel, margin
        enough.slack += ti.select(advance == 0, radii, FAR)
        if b.kind == GROUND:
            normal, witness = up, placed(moved, furthest(geometry, moved, -up))
            separation = witness.z - (b.origin.z + b.matrix[2, 2])
        else:
            normal, separation, witness = separate(
                geometry, moved, b, normal, size, enough, not are_polyhedra
            )
            if are_polyhedra and separation < slop:
                normal, separation, witness = best_axis(
                    geometry, moved, b, [normal, separation, witness], slop, slop / 16
                )
        if advance == 0:
            swing = cross(turn_a, witness) - cross(turn_b, place + witness - separation * normal)
            travel += swing
        gap, approach = separation - radii, -dot(normal, travel)
        if advance == 0:
            goal, is_far = min(gap, 0.0) - 2 * slop, gap > allowance(margin, normal)
        is_clear = gap - max(approach * (1 - share), -approach * share) > min(gap, 0.0) - slop / 32
        if is_far or is_clear or gap < goal + slop or advance == MOST_ADVANCES - 1:
            break
        if approach > 0:
            nearing = ti.Vector([share, approach])
        else:
            leaving = ti.Vector([share, approach])
        share = min(nearing.x + (gap - goal) / max(approach, 1e-30), 1.0)
        if leaving.y < 0:  # it passes by, and the plane at its nearest is the one that it never crosses
            between = nearing.x + (leaving.x - nearing.x) * nearing.y / (nearing.y - leaving.y)
            share = ti.select(approach > 0, min(share, between), between)

    if b.kind == TRIANGLE and not is_far and dot(normal, up) < 1 - 1e-6:
        allowed = _without_snag(b, wings, up, normal)
        normal, is_sure = allowed, dot(allowed, normal) > 1 - 1e-6
    count, points = ti.select(is_far, -1, 1), ti.Matrix.zero(float, POINTS, 4)
    points[0, 0], points[0, 1], points[0, 2], points[0, 3] = witness.x, witness.y, witness.z, separation
    is_ball = ((a.kind == ROUND) & (abs(a.matrix).sum() == 0)) | (
        (b.kind == ROUND) & (abs(b.matrix).sum() == 0)
    )
    if not (is_far or (is_ball and is_sure)):
        normal, count, points = touching_points(
            geometry, moved, b, [normal, separation, witness], is_sure, size, slop
        )
        if (count == 3) & (a.kind == HULL) & ((b.kind == BOX) | (b.kind == GROUND)):
            count = _add_next_to_land(geometry, moved, b, normal, points, radii + allowance(margin, normal))
    # Sideways, the turns only chose the normal. Left in the arms, they would not keep angular momentum.
    went = share * (travel - swing + dot(swing, normal) * normal)
    gap = ti.select(count > 0, FAR, separation - radii)
    for index in rolled(count):
        for axis in ti.static(range(3)):
            points[index, axis] -= a.radius * normal[axis] + share * travel[axis]
        points[index, 3] -= radii
        gap = min(gap, points[index, 3])
    if (
        share > 0 and gap - share * dot(normal, travel) < goal
    ):  # it has gone by, and this plane lies behind it
        count = 0
    return went, normal, gap, count, points
