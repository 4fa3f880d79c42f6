"""Shapes for a skeleton to keep clear of, and the distance from a point to each."""

from collections.abc import Sequence

import numpy as np

from taichi_phys.arrays import Floats
from taichi_phys.collision.colliders import ROOT_SPLIT
from taichi_phys.collision.distance import MESH, form_of, signed_distance
from taichi_phys.collision.mesh_trees import distance_to_mesh, forest
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.geometry.poses import pose_of
from taichi_phys.runtime.language import Template, Vec3, func, ti
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.vectors import back, dot, stacked, times
from taichi_phys.scene.shapes import ConvexHull, Heightfield, Part, Shape, mesh_of, parts_of

HULL, TERRAIN = MESH + 1, MESH + 2
"""Kinds, beyond those of distance.py: meshes that have an inside."""

POSE, SIZE, FORM, OBSTACLE = 0, 3, 4, 5
"""A part's rows in the table.

POSE  three rows of (rotation | position)
SIZE  as in distance.py; for a hull, a point inside it; for terrain, half its extent
FORM  its kind; in two parts, the row at which its tree starts; and the unit of length, m
"""


class Obstacles:
    """None is the ground. Each simple part of a compound has rows of its own."""

    def __init__(self, memory: Memory, shapes: Sequence[Shape | Mesh | None], unit: float) -> None:
        groups = [[None] if shape is None else parts_of(shape) for shape in shapes]
        parts = [part for group in groups for part in group]
        self._owners = np.repeat(np.arange(len(groups)), np.array([len(group) for group in groups], int))
        places = [pose_of(part.position, part.orientation) if part else np.eye(4) for part in parts]
        self._places, self._rows = np.reshape(places, (-1, 4, 4)), np.zeros((len(parts), OBSTACLE, 4))
        meshes = {k: mesh for k, part in enumerate(parts) if part and (mesh := mesh_of(part.shape))}
        trees, roots = forest(list(meshes.values()))
        for rows, part in zip(self._rows, parts, strict=True):
            rows[FORM, 0], rows[SIZE] = _form_of(part)
        self._rows[list(meshes), FORM, 1:3] = np.column_stack(np.divmod(roots, ROOT_SPLIT))
        self._rows[:, FORM, 3] = unit
        self.table, self.trees = memory.zeros(len(parts) * OBSTACLE, 4), memory.upload(trees)

    def __len__(self) -> int:
        return len(self._rows)

    def place(self, poses: Floats) -> None:
        """(shapes, 4, 4)."""
        if len(self):
            self._rows[:, POSE:SIZE] = (poses[self._owners] @ self._places)[:, :3]
            self.table.write(self._rows.reshape(-1, 4))


def _form_of(part: Part | None) -> tuple[int, tuple[float, ...]]:
    shape = part.shape if part else None
    if isinstance(shape, ConvexHull):
        return HULL, (*shape._hull.corners.mean(axis=0), 0)
    if isinstance(shape, Heightfield):
        return TERRAIN, (*(np.asarray(shape.size) / 2), 0, 0)
    return form_of(shape)


@func
def distance_to(table: Template, trees: Template, row: int, point: Vec3, furthest: float) -> Template:
    """Negative inside, and the direction in which it grows. Beyond `furthest` it may say just that."""
    x, y, z, size, form = [table[row + entry] for entry in ti.static(range(OBSTACLE))]
    turn, kind, unit = stacked(x, y, z), int(form.x), form.w
    own, distance, normal = back(turn, point * unit - Vec3(x.w, y.w, z.w)), 0.0, Vec3(0.0)
    if kind < MESH:
        distance, normal = signed_distance(kind, size, own)
        distance /= unit
    else:
        root = int(form.y) * ROOT_SPLIT + int(form.z)
        found, normal = distance_to_mesh(trees, root, own, furthest * unit)
        distance = furthest
        if found < furthest * unit:
            is_in_hull = (kind == HULL) & (dot(normal, own - size.xyz) < found)
            is_buried = (kind == TERRAIN) & (normal.z < 0) & (abs(own.xy) <= size.xy).all()
            side = ti.select(is_in_hull | is_buried, -1.0, 1.0)
            distance, normal = side * found / unit, side * normal
    return distance, times(turn, normal)
