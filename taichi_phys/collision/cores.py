"""A convex piece in a kernel (see pieces.py): its furthest point and its face in any direction."""

import math

from taichi_phys.collision.kinds import CYLINDER, ENTRY, HULL, KIND, MAP, ROUND, ROWS, SIZE, TRIANGLE
from taichi_phys.runtime.language import Template, Vec3, func, macro, rolled, ti
from taichi_phys.runtime.vectors import back, composed, dot, length, stacked, times, unit

FAR = 1e18

MOST_CORNERS = 12
"""Of a face, for clipping. A circle gets this many, and a face with more keeps some at even steps."""

HALF_SIDE = math.tan(math.pi / MOST_CORNERS)

Core = ti.types.struct(matrix=ti.math.mat3, origin=ti.math.vec3, radius=float, kind=int, entry=int)


@func
def core_of(table: Template, ids: Template, piece: int, rotation: Template, position: Vec3) -> Template:
    """With its body's centre of mass put at `position`."""
    x, y, z = [table[ROWS * piece + MAP + row] for row in ti.static(range(3))]
    matrix, origin = composed(rotation, stacked(x, y, z)), position + times(rotation, Vec3(x.w, y.w, z.w))
    return Core(matrix, origin, table[ROWS * piece + SIZE].x, ids[piece][KIND], ids[piece][ENTRY])


@macro
def placed(core: Template, point: Template) -> Vec3:
    return core.origin + times(core.matrix, point)


@func
def furthest(geometry: Template, core: Template, direction: Vec3) -> Vec3:
    """In its entry's coordinates."""
    own = back(core.matrix, direction)
    best = ti.select(own < 0, -1.0, 1.0)
    if core.kind == CYLINDER:
        best = unit(Vec3(own.xy, 0.0)) + Vec3(0.0, 0.0, best.z)
    elif (core.kind == HULL) | (core.kind == TRIANGLE):
        height = -FAR
        for row in rolled(core.entry + 1, core.entry + 1 + int(geometry[core.entry].x)):
            reach = dot(own, geometry[row])
            if reach > height:
                best, height = geometry[row].xyz, reach
    return best


@func
def face_row(geometry: Template, core: Template, face: int) -> int:
    return core.entry + 1 + int(geometry[core.entry].x) + 2 * face


@func
def corner_at(corners: Template, index: int) -> Vec3:
    return Vec3(corners[3 * index], corners[3 * index + 1], corners[3 * index + 2])


@func
def put_corner(corners: Template, index: int, corner: Vec3) -> None:
    corners[3 * index], corners[3 * index + 1], corners[3 * index + 2] = corner


@func
def list_face(geometry: Template, core: Template, direction: Vec3, corners: Template, first: int) -> Template:
    """List the corners of the face or edge that leads in a direction. Returns their count, and its normal."""
    tip, axis = furthest(geometry, core, direction), times(core.matrix, Vec3(0.0, 0.0, 1.0))
    count, normal, loop, size = 2, unit(direction - unit(axis) * dot(unit(axis), direction)), 0, 0
    if core.kind == ROUND:
        count = 1 + int(dot(axis, axis) > 0)
    elif core.kind == CYLINDER:
        if 2 * dot(axis, direction) ** 2 > dot(axis, axis):
            count, normal = MOST_CORNERS, tip.z * unit(axis)
            if dot(tip, tip) < 1.5:
                tip.x = 1.0
            # For something near the rim, the outline must not cut a corner there.
            near = -back(core.matrix, core.origin).xy / dot(core.matrix[:, 0], core.matrix[:, 0])
            if first == 0 and 0.5 < near.norm() < 1.2 and dot(unit(axis), direction) ** 2 > 0.99:
                tip.xy = (near + HALF_SIDE * ti.Vector([-near.y, near.x])) / near.norm()
    else:
        best, extent = -FAR, length(tip) + 1e-30
        for face in rolled(int(geometry[core.entry].y)):
            row = face_row(geometry, core, face)
            if geometry[row].w - dot(geometry[row], tip) < 2e-3 * extent:  # it holds the tip
                outward = unit(times(core.matrix, geometry[row]))
                if dot(outward, direction) > best:
                    best, normal = dot(outward, direction), outward
                    loop, size = core.entry + int(geometry[row + 1].x), int(geometry[row + 1].y)
        count = min(size, MOST_CORNERS)
    for index in rolled(count):
        corner = Vec3(tip.xy, 2.0 * index - 1)
        if size:
            corner = geometry[loop + index * size // count].xyz
        elif count > 2:
            angle = tip.z * index * (2 * math.pi / MOST_CORNERS)
            corner = Vec3(ti.cos(angle) * tip.xy + ti.sin(angle) * ti.Vector([-tip.y, tip.x]), tip.z)
        put_corner(corners, first + index, placed(core, corner))
    return count, normal
