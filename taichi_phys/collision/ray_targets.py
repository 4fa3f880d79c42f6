"""What rays are cast at, on the device: pieces, triangles, links or balls, each kind with its own tree."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Floats, Ints, lengths, perpendicular, split_precision, unit
from taichi_phys.collision import kinds, ray_kernels
from taichi_phys.collision.colliders import Poses
from taichi_phys.collision.pieces import Pieces
from taichi_phys.collision.ray_kernels import ANCHOR, AXES, LINK_ROWS, OFFSET, PIECE_ROWS, POINT_ROWS
from taichi_phys.collision.ray_tree import RayTree
from taichi_phys.runtime.language import Compiled
from taichi_phys.runtime.memory import GROWTH, Buffer, Memory
from taichi_phys.runtime.recorder import Recorder

STAGE = "rays"


class Batch(NamedTuple):
    """The first arguments of every kernel in ray_kernels.py."""

    rays: Buffer
    hits: Buffer
    labels: Buffer
    hidden: Buffer
    """A flag for each object."""


class Target:
    def __init__(self, batch: Batch, kernel: Compiled, *arguments: object) -> None:
        self._batch, self._kernel, self._arguments = batch, kernel, arguments
        self._tree_memory, self._cast = Memory(), Recorder().finish()
        self._tree: RayTree | None = None

    def cast(self) -> None:
        self._cast.run()

    def close(self) -> None:
        self._tree_memory.close()

    def _fit(self, lows: Floats, highs: Floats) -> None:
        if not self._tree or len(lows) > self._tree.capacity:
            self._tree_memory.close()
            self._tree_memory, recorder = Memory(), Recorder()
            tree = RayTree(self._tree_memory, int(GROWTH * len(lows)) if self._tree else len(lows))
            arguments = *self._batch, tree.nodes, tree.first_leaf, *self._arguments
            # Always threaded: a second form would double the wait on a cold cache.
            recorder.add(STAGE, self._kernel, *arguments, nanoseconds=1, serial=False)
            self._cast, self._tree = recorder.finish(), tree
        self._tree.fit(lows, highs)


class PieceTarget(Target):
    def __init__(self, memory: Memory, batch: Batch, pieces: Pieces, objects: Ints, pivots: Floats) -> None:
        """For each solid: its object, and the point in its own axes that its pieces are given about."""
        ids = pieces.ids.read()
        order = np.argsort(is_ground := ids[:, kinds.KIND] == kinds.GROUND, kind="stable")
        ids, table = ids[order], pieces.table.read().reshape(-1, kinds.ROWS, 4)[order].astype(float)
        self._solids, self._bounded = ids[:, kinds.BODY], slice(int((~is_ground).sum()))
        maps = table[:, kinds.MAP : kinds.MAP + 3]
        columns = maps[..., :3].swapaxes(1, 2)
        self._origins, self._axes = maps[..., 3] + pivots[self._solids], _completed(unit(columns))
        self._halves, self._radii = lengths(columns), table[:, kinds.SIZE, 0]
        middles, extents = _bounds_of_entries(pieces.geometry.read(), ids[:, kinds.ENTRY])
        self._middles, self._extents = middles * self._halves, extents * self._halves
        self._rows, owners = memory.zeros(PIECE_ROWS * len(ids), 4), memory.upload(objects[self._solids])
        shapes = memory.upload(ids), pieces.geometry, pieces.heights
        has_surfaces = bool((ids[:, kinds.KIND] >= kinds.MESH).any())
        super().__init__(
            batch, ray_kernels.cast_at_pieces, owners, self._rows, *shapes, self._bounded.stop, has_surfaces
        )

    def place(self, poses: Poses) -> None:
        """`poses` are those of the shapes' origins."""
        turns = Rotation.from_quat(poses.orientations).as_matrix()[self._solids]
        origins = poses.positions[self._solids] + np.einsum("pij,pj->pi", turns, self._origins)
        axes = self._axes @ turns.swapaxes(1, 2)
        rows = _point_rows(origins, self._radii, PIECE_ROWS)
        rows[:, AXES:, :3], rows[:, AXES:, 3] = axes, self._halves
        self._rows.write(rows.reshape(-1, 4))
        middles = origins + np.einsum("pi,pij->pj", self._middles, axes)
        extents = np.einsum("pi,pij->pj", self._extents, np.abs(axes)) + self._radii[:, None]
        self._fit((middles - extents)[self._bounded], (middles + extents)[self._bounded])


class TriangleTarget(Target):
    def __init__(self, memory: Memory, batch: Batch) -> None:
        self._memory, self._points = memory, memory.zeros(0, 4)
        self._names, self._corners = memory.zeros(0, dtype=int), memory.zeros(0, dtype=int)
        super().__init__(batch, ray_kernels.cast_at_triangles, self._names, self._points, self._corners)

    def place(self, points: Floats, triangles: Ints, labels: Ints) -> None:
        self._memory.fill_start(self._points, _point_rows(points, 0.0, POINT_ROWS).reshape(-1, 4))
        self._memory.refill(self._corners, triangles.ravel())
        self._memory.refill(self._names, labels.ravel())
        corners = points.astype(np.float32).take(triangles.T, axis=0)
        self._fit(corners.min(axis=0), corners.max(axis=0))


class LinkTarget(Target):
    def __init__(self, memory: Memory, batch: Batch) -> None:
        self._memory, self._rows, self._names = memory, memory.zeros(0, 4), memory.zeros(0, dtype=int)
        super().__init__(batch, ray_kernels.cast_at_rounds, self._names, self._rows, ray_kernels.link_hit)

    def place(self, starts: Floats, ends: Floats, radii: Floats, labels: Ints) -> None:
        rows, halves = _point_rows((starts + ends) / 2, radii, LINK_ROWS), lengths(ends - starts) / 2
        rows[:, AXES, :3] = np.where(halves[:, None] > 0, unit(ends - starts), (0, 0, 1))
        rows[:, AXES, 3] = halves
        self._memory.fill_start(self._rows, rows.reshape(-1, 4))
        self._memory.fill_start(self._names, labels.ravel())
        self._fit(np.minimum(starts, ends) - radii[:, None], np.maximum(starts, ends) + radii[:, None])


class BallTarget(Target):
    def __init__(self, memory: Memory, batch: Batch) -> None:
        self._memory, self._points, self._names = memory, memory.zeros(0, 4), memory.zeros(0, dtype=int)
        super().__init__(batch, ray_kernels.cast_at_rounds, self._names, self._points, ray_kernels.ball_hit)

    def place(self, centres: Floats, radii: Floats, labels: Ints) -> None:
        self._memory.fill_start(self._points, _point_rows(centres, radii, POINT_ROWS).reshape(-1, 4))
        self._memory.fill_start(self._names, labels.ravel())
        self._fit(centres - radii[:, None], centres + radii[:, None])


def _point_rows(points: Floats, radii: Floats | float, count: int) -> Floats:
    rows = np.zeros((len(points), count, 4), np.float32)
    rows[:, ANCHOR, :3], rows[:, OFFSET, :3] = split_precision(points)
    rows[:, ANCHOR, 3] = radii
    return rows


def _completed(axes: Floats) -> Floats:
    """A capsule's map gives only its third axis, and a sphere's gives none."""
    x, _, z = axes.swapaxes(0, 1)
    z = np.where(z.any(axis=1, keepdims=True), z, (0, 0, 1))
    x = np.where(x.any(axis=1, keepdims=True), x, perpendicular(z))
    return np.stack([x, np.cross(z, x), z], axis=1)


def _bounds_of_entries(geometry: Floats, entries: Ints) -> tuple[Floats, Floats]:
    """The middle and the half extents of the box round each one's corners."""
    distinct, which = np.unique(entries, return_inverse=True)
    corners = [geometry[entry + 1 : entry + 1 + int(geometry[entry, 0]), :3] for entry in distinct]
    lows, highs = np.array([(own.min(axis=0), own.max(axis=0)) for own in corners], float).swapaxes(0, 1)
    return (lows + highs)[which] / 2, (highs - lows)[which] / 2
