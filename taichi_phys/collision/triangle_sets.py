"""The triangles of meshes and heightfields: which of them meet a box, and what lies round each.

A triangle's wings are the far corners of its three neighbours: wing k lies across the side from corner k
to the next. A wing's w is 1, or 0 where the side has no single neighbour.

A mesh has its tree (mesh_trees.py), and then three wings for each leaf. A heightfield has a row of
(columns, rows, levels, 0) and one of (x, y, spacing in x, spacing in y), and keeps the rest in `heights`:
its table, and then the least and the greatest height in each square of a quadtree, from the root down.
"""

import numpy as np

from taichi_phys.arrays import Floats
from taichi_phys.collision.kinds import AFTER_BOUNDS, ENTRY, HEIGHTS, KIND, MESH
from taichi_phys.collision.mesh_trees import tree_of
from taichi_phys.geometry import topology
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.geometry.surface import surface_of
from taichi_phys.runtime.language import Template, Vec3, Vec4, func, rolled, ti
from taichi_phys.scene.shapes import Heightfield


def mesh_rows(mesh: Mesh) -> Floats:
    surface = surface_of(mesh)
    tree, leaves = tree_of(surface)
    twins, is_manifold = topology.neighbours(surface.triangles)
    sides, others = twins[is_manifold].ravel(), twins[is_manifold, ::-1].ravel()
    wings = np.zeros((2 ** int(tree[0, 0]), 3, 4))
    far = surface.points[surface.triangles[others // 3, (others + 2) % 3]]
    wings[leaves[sides // 3], sides % 3] = np.column_stack([far, np.ones(len(far))])
    return np.concatenate([np.pad(tree, ((0, 0), (0, 1))), wings.reshape(-1, 4)])


def heightfield_rows(field: Heightfield) -> tuple[Floats, Floats]:
    """Its two rows, and its part of `heights`."""
    table, size = np.asarray(field.heights, np.float32), np.asarray(field.size, float)
    corners = table[:-1, :-1], table[1:, :-1], table[:-1, 1:], table[1:, 1:]
    levels = [np.stack([np.min(corners, axis=0), np.max(corners, axis=0)], axis=-1)]
    while levels[-1].size > 2:
        columns, rows, _ = levels[-1].shape
        even = np.pad(levels[-1], ((0, columns % 2), (0, rows % 2), (0, 0)), mode="edge")
        squares = even.reshape(len(even) // 2, 2, -1, 2, 2)
        levels.append(np.stack([squares[..., 0].min(axis=(1, 3)), squares[..., 1].max(axis=(1, 3))], axis=-1))
    header = [(*table.shape, len(levels), 0), (*(-size / 2), *(size / np.subtract(table.shape, 1)))]
    return np.array(header), np.concatenate([table.ravel(), *(level.ravel() for level in levels[::-1])])


@func
def _next_in_mesh(rows: Template, root: int, low: Vec3, high: Vec3, after: int) -> int:
    leaves, found = 1 << int(rows[root].x), -1
    node, meets = ti.select(after < 0, 1, leaves + after), after < 0
    while True:
        if not meets:
            while node & 1:
                node >>= 1
            if node == 0:
                break
            node += 1
        meets = ((rows[root + 2 * node].xyz <= high) & (rows[root + 2 * node + 1].xyz >= low)).all()
        if meets:
            if node >= leaves:
                found = node - leaves
                break
            node *= 2
    return found


@func
def squares_along(cells: Template, level: int) -> Template:
    """How many a level of the quadtree has in x and in y."""
    return ((cells - 1) >> level) + 1


@func
def _next_in_heightfield(
    rows: Template, root: int, heights: Template, first: int, low: Vec3, high: Vec3, after: int
) -> int:
    """A cell's two triangles are numbered 2·(i·cells along y + j) and one more."""
    cells, top, grid = ti.cast(rows[root].xy, int) - 1, int(rows[root].z) - 1, rows[root + 1]
    level, square, start, found = top, ti.Vector([0, 0]), first + (cells.x + 1) * (cells.y + 1), -1
    meets = after < 0
    if after >= 0:
        level, square = 0, ti.Vector([(after >> 1) // cells.y, (after >> 1) % cells.y])
        for above in rolled(1, top + 1):
            start += 2 * squares_along(cells, above).x * squares_along(cells, above).y
        found = ti.select(after & 1, -1, after + 1)
    while found < 0:
        if not meets:
            while level < top and (square & 1).all():
                level, square = level + 1, square >> 1
                start -= 2 * squares_along(cells, level).x * squares_along(cells, level).y
            if level == top:
                break
            square += ti.select(square.y & 1, ti.Vector([1, -1]), ti.Vector([0, 1]))
        count, side = squares_along(cells, level), grid.zw * (1 << level)
        corner = grid.xy + side * square
        meets = ((square < count) & (corner <= high.xy) & (corner + side >= low.xy)).all()
        if meets:
            at = start + 2 * (square.x * count.y + square.y)
            meets = heights[at] <= high.z and heights[at + 1] >= low.z
        if meets:
            if level == 0:
                found = 2 * (square.x * cells.y + square.y)
            level, square, start = level - 1, 2 * square, start + 2 * count.x * count.y
    return found


@func
def _heightfield_corner(
    rows: Template, root: int, heights: Template, first: int, triangle: int, corner: int
) -> Vec4:
    """Of a triangle that faces up.

    Diagonals alternate as in `grid`, so each right angle lies at a point whose i + j is even, and the
    neighbours across its legs are mirror images.
    """
    points, grid = ti.cast(rows[root].xy, int), rows[root + 1]
    i, j, upper = (triangle >> 1) // (points.y - 1), (triangle >> 1) % (points.y - 1), triangle & 1
    right = (i + j + upper) & 1
    leg = ti.select(right == upper, ti.Vector([1 - 2 * right, 0]), ti.Vector([0, 1 - 2 * upper]))
    along = int((corner == 1) | (corner == 4)) - int(corner == 5)
    across = int((corner == 2) | (corner == 4)) - int(corner == 3)
    wanted = ti.Vector([i + right, j + upper]) + along * leg + across * ti.Vector([-leg.y, leg.x])
    point = ti.math.clamp(wanted, 0, points - 1)
    height = heights[first + point.x * points.y + point.y]
    return Vec4(grid.xy + grid.zw * point, height, (point == wanted).all())


@func
def next_triangle(
    geometry: Template, heights: Template, ids: Template, low: Vec3, high: Vec3, after: int
) -> int:
    """Of a piece with these ids: the first triangle beyond `after` that may meet a box, or -1."""
    found, root = -1, ids[ENTRY] + AFTER_BOUNDS
    if ids[KIND] == MESH:
        found = _next_in_mesh(geometry, root, low, high, after)
    else:
        found = _next_in_heightfield(geometry, root, heights, ids[HEIGHTS], low, high, after)
    return found


@func
def triangle_corner(geometry: Template, heights: Template, ids: Template, triangle: int, corner: int) -> Vec4:
    """Corners 3 to 5 are the wings."""
    point, root = Vec4(0.0), ids[ENTRY] + AFTER_BOUNDS
    if ids[KIND] == MESH:
        leaves = 1 << int(geometry[root].x)
        point = geometry[root + 4 * leaves + 3 * triangle + corner + ti.select(corner < 3, 0, 3 * leaves - 3)]
    else:
        point = _heightfield_corner(geometry, root, heights, ids[HEIGHTS], triangle, corner)
    return point
