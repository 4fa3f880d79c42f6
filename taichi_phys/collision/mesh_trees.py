"""The nearest point of a body's mesh, through a tree of boxes in the body's own axes.

A mesh never changes shape, so its tree is built once, on the host. It is complete and binary: node k has the
children 2k and 2k + 1, and a leaf is one triangle.
"""

from collections.abc import Sequence

import numpy as np

from taichi_phys.arrays import Floats, Ints, order_along_longest_sides
from taichi_phys.collision.nearest import nearest
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.geometry.surface import Surface, surface_of
from taichi_phys.runtime.language import Template, Vec3, func, ti
from taichi_phys.runtime.scan import lowest_bit

NOWHERE = 1e18


def forest(meshes: Sequence[Mesh]) -> tuple[Floats, list[int]]:
    """The rows of all the trees, and the row at which each starts.

    A tree with n leaves has two rows for each of 2n nodes, the corners of its box, and then three for each
    triangle. There is no node 0: its first value is the depth.
    """
    trees = {id(mesh): tree_of(surface_of(mesh))[0] for mesh in meshes}
    starts = dict(zip(trees, np.cumsum([0, *map(len, trees.values())]).tolist(), strict=False))
    rows = np.concatenate([np.zeros((0, 3)), *trees.values()])
    return np.pad(rows, ((0, 0), (0, 1))), [starts[id(mesh)] for mesh in meshes]


def tree_of(surface: Surface) -> tuple[Floats, Ints]:
    """Its rows, and the leaf of each triangle."""
    corners = surface.points[surface.triangles]
    count, centres = len(corners), corners.mean(axis=1)
    depth, order = max((count - 1).bit_length(), 1), np.arange(count)
    leaf_of = (order << depth) // count
    for level in range(depth):  # halve each node along its longest side
        firsts = np.flatnonzero(np.diff(leaf_of >> (depth - level), prepend=-1))
        order = order[order_along_longest_sides(centres[order], firsts)]
    triangles, boxes = np.zeros((2**depth, 3, 3)), np.full((2 ** (depth + 1), 2, 3), [[NOWHERE], [-NOWHERE]])
    triangles[leaf_of] = corners = corners[order]
    boxes[2**depth + leaf_of] = np.stack([corners.min(axis=1), corners.max(axis=1)], axis=1)
    for level in reversed(range(depth)):
        children = boxes[2 ** (level + 1) : 2 ** (level + 2)].reshape(-1, 4, 3)
        boxes[2**level : 2 ** (level + 1)] = np.stack(
            [children[:, ::2].min(axis=1), children[:, 1::2].max(axis=1)], 1
        )
    boxes[0] = depth
    return np.concatenate([boxes.reshape(-1, 3), triangles.reshape(-1, 3)]), leaf_of[np.argsort(order)]


@func
def _squared_to_box(rows: Template, root: int, node: int, point: Vec3) -> float:
    return ti.max(rows[root + 2 * node].xyz - point, point - rows[root + 2 * node + 1].xyz, 0.0).norm_sqr()


@func
def distance_to_mesh(rows: Template, root: int, point: Vec3, furthest: float) -> Template:
    """The distance, or `furthest` if that is less; and the direction in which it grows."""
    leaves, best, normal = 1 << int(rows[root].x), furthest, Vec3(0.0, 0.0, 1.0)
    node, owed = 1, 0  # a bit for each ancestor whose other child is still to be visited
    is_near = _squared_to_box(rows, root, node, point) < best * best
    while True:
        while is_near and node < leaves:
            left, right = (
                _squared_to_box(rows, root, 2 * node, point),
                _squared_to_box(rows, root, 2 * node + 1, point),
            )
            node, owed = 2 * node + int(right < left), 2 * owed + int(max(left, right) < best * best)
            is_near = min(left, right) < best * best
        if is_near:
            a, b, c = [
                rows[root + 4 * leaves + 3 * (node - leaves) + corner].xyz for corner in ti.static(range(3))
            ]
            distance, outward, _, _ = nearest(ti.Matrix.rows([point - a, a - b, a - c]), 0.0)
            if distance < best:
                best, normal = distance, outward
        if owed == 0:
            break
        climb = lowest_bit(owed)
        node, owed = (node >> climb) ^ 1, (owed >> climb) ^ 1
        is_near = _squared_to_box(rows, root, node, point) < best * best
    return best, normal
