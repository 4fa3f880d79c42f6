"""A ray against a mesh or a heightfield (see triangle_sets.py), in the piece's own axes.

Both trees are walked from near to far with no stack. A cursor holds the place between triangles.
"""

from taichi_phys.collision.kinds import AFTER_BOUNDS, ENTRY, HEIGHTS, KIND, MESH
from taichi_phys.collision.rays import MISS, axes_along, box_distance, slabs_of, triangle_distance
from taichi_phys.collision.triangle_sets import squares_along, triangle_corner
from taichi_phys.runtime.language import Template, Vec3, Vec4, func, ti
from taichi_phys.runtime.scan import lowest_bit
from taichi_phys.runtime.vectors import cross


@func
def _next_in_mesh(rows: Template, root: int, slabs: Template, limit: float, cursor: Template) -> int:
    """The cursor has the last leaf, and a bit for each ancestor whose other child is still to be visited."""
    leaves, node, owed, found = 1 << int(rows[root].x), max(cursor.x, 1), cursor.y, -1
    meets = cursor.x == 0
    while found < 0:
        if not meets:
            if owed == 0:
                break
            climb = lowest_bit(owed)
            node, owed = (node >> climb) ^ 1, (owed >> climb) ^ 1
            meets = True
        if node >= leaves:
            found = node - leaves
        else:
            row = root + 4 * node
            left = box_distance(slabs, rows[row].xyz, rows[row + 1].xyz, limit)
            right = box_distance(slabs, rows[row + 2].xyz, rows[row + 3].xyz, limit)
            node, owed = 2 * node + int(right < left), 2 * owed + int(max(left, right) < MISS)
            meets = min(left, right) < MISS
    cursor.x, cursor.y = node, owed
    return found


@func
def _next_in_heightfield(
    rows: Template, root: int, heights: Template, first: int, slabs: Template, limit: float, cursor: Template
) -> int:
    """The cursor has where the lowest level starts, and the last triangle."""
    cells, top, grid = ti.cast(rows[root].xy, int) - 1, int(rows[root].z) - 1, rows[root + 1]
    level, square, start, found = top, ti.Vector([0, 0]), first + (cells.x + 1) * (cells.y + 1), -1
    nearest, meets = ti.select(slabs.slowness.xy < 0, 1, 0), cursor.x == 0  # the child that comes first
    if not meets:
        level, start = 0, cursor.x
        square = ti.Vector([(cursor.y >> 1) // cells.y, (cursor.y >> 1) % cells.y])
        found = ti.select(cursor.y & 1, -1, cursor.y + 1)
    while found < 0:
        if not meets:
            while level < top and ((square ^ nearest) & 1).all():
                level, square = level + 1, square >> 1
                start -= 2 * squares_along(cells, level).x * squares_along(cells, level).y
            if level == top:
                break
            square ^= ti.Vector([(square.y ^ nearest.y) & 1, 1])
        count, side = squares_along(cells, level), grid.zw * (1 << level)
        meets = (square < count).all()
        if meets:
            corner, at = grid.xy + side * square, start + 2 * (square.x * count.y + square.y)
            low, high = Vec3(corner, heights[at]), Vec3(corner + side, heights[at + 1])
            meets = box_distance(slabs, low, high, limit) < MISS
        if meets:
            if level == 0:
                found = 2 * (square.x * cells.y + square.y)
            else:
                level, square, start = level - 1, 2 * square + nearest, start + 2 * count.x * count.y
    cursor.x, cursor.y = start, found
    return found


@func
def surface_hit(
    geometry: Template, heights: Template, ids: Template, origin: Vec3, direction: Vec3, limit: float
) -> Vec4:
    """A vector across the nearest triangle, and the distance."""
    root, hit, cursor = ids[ENTRY] + AFTER_BOUNDS, Vec4(0.0, 0.0, 0.0, MISS), ti.Vector([0, 0])
    reach = ti.max(ti.abs(geometry[ids[ENTRY] + 1]), ti.abs(geometry[root - 1])).sum()
    slabs, axes = slabs_of(origin, direction, reach), axes_along(direction)
    while True:
        triangle, within = -1, min(limit, hit.w)
        if ids[KIND] == MESH:
            triangle = _next_in_mesh(geometry, root, slabs, within, cursor)
        else:
            triangle = _next_in_heightfield(geometry, root, heights, ids[HEIGHTS], slabs, within, cursor)
        if triangle < 0:
            break
        a, b, c = Vec3(0.0), Vec3(0.0), Vec3(0.0)
        for corner in range(3):  # not unrolled, so that a shared corner is rounded in just one way
            a, b, c = b, c, triangle_corner(geometry, heights, ids, triangle, corner).xyz
        distance = triangle_distance(axes, a - origin, b - origin, c - origin)
        if distance < hit.w:
            hit = Vec4(cross(b - a, c - a), distance)
    return hit
