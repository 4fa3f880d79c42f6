"""Finds the nearest triangle or sphere at four samples in each pixel.

A triangle's coverage is tested in homogeneous coordinates (Olano and Greer 1997), so those behind the eye
are clipped only for their bounds.
"""

import numpy as np

from taichi_phys.arrays import Floats
from taichi_phys.render.discs import FAR, disc_bounds, disc_depths, disc_of
from taichi_phys.render.tiles import TILE, TileLists, pixels_within, reach
from taichi_phys.runtime.compiler import launch
from taichi_phys.runtime.language import (
    Int4Array,
    IntArray,
    Template,
    Vec2,
    Vec3,
    Vec4,
    Vec4Array,
    func,
    kernel,
    ti,
)
from taichi_phys.runtime.memory import Buffer, Memory

SAMPLE_X, SAMPLE_Y = (0.375, 0.875, 0.125, 0.625), (0.125, 0.375, 0.625, 0.875)
"""A rotated grid, which gives near-level and near-upright edges four shades."""

NOTHING, FIRST_SPHERE = -1, -2
"""What holds a sample: triangles count up from zero, and spheres down."""


class Visibility:
    def __init__(self, memory: Memory, width: int, height: int) -> None:
        self._memory, self.width, self.height = memory, width, height
        self.columns, rows = -(-width // TILE), -(-height // TILE)
        self.tile_order = memory.upload(np.random.default_rng(0).permutation(self.columns * rows))
        """Shuffled, because each CPU thread takes a run of them, and the busy ones lie together."""
        self.busy = memory.zeros(self.columns * rows, dtype=int)
        """Whether each tile holds anything. An empty tile's samples are left stale."""
        self.depths = memory.zeros(width * height, 4)
        self.holders = memory.zeros(width * height, 4, dtype=int)
        self.projected, self.discs, self.matrix = (memory.zeros(rows, 4) for rows in (0, 0, 4))
        self.lists = TileLists(memory, self.columns, rows)

    def fill(self, matrix: Floats, near: float, positions: Floats, faces: Buffer) -> None:
        """`matrix` takes a position to (x·w, y·w, depth, w), with x and y in pixels from the top left.

        `faces` has rows of three vertices and a flag, set if the face's back can never be seen.
        """
        self.matrix.write(matrix)
        self.near, self.is_parallel = near, not matrix[3, :3].any()
        self.focal = float(np.linalg.norm(matrix[0, :3] - self.width / 2 * matrix[3, :3]))
        # Not a matrix product, which would wake BLAS's threads to compete with Taichi's.
        projected = np.einsum("ij,kj->ik", positions, matrix[:, :3]) + matrix[:, 3]
        self.projected, lists = self._memory.refill(self.projected, projected), self.lists
        screen = self.width, self.height, self.columns, near
        launch(_find_tiles, self.projected, faces, len(faces), lists.reaches(len(faces)), *screen)
        self._is_busy = lists.sort()
        self.busy.write(self._is_busy)
        sorted_faces = self.tile_order, lists.starts, lists.listed
        launch(_rasterise, self.projected, faces, *sorted_faces, self.depths, self.holders, *screen)

    def add_spheres(self, balls: Buffer) -> None:
        """After `fill`. Rows of a centre and a radius; one that is not above zero is passed over."""
        lists, screen = self.lists, (self.width, self.height, self.columns, self.spread)
        self._memory.reserve(self.discs, len(balls))
        lens = self.matrix, self.focal, self.near
        launch(_find_discs, balls, len(balls), *lens, self.discs, lists.reaches(len(balls)), *screen)
        is_busy = self._is_busy | lists.sort()
        sorted_discs = self.tile_order, lists.starts, lists.listed
        samples = self.busy, self.depths, self.holders
        for batch in lists.batches():
            launch(_rasterise_discs, self.discs, *sorted_discs, *batch, *samples, *screen)
        self.busy.write(is_busy)

    @property
    def spread(self) -> float:
        return 0.0 if self.is_parallel else 1 / self.focal


@func
def _bounds(a: Vec4, b: Vec4, c: Vec4, width: int, height: int, near: float) -> Template:
    """The first pixel that a triangle may cover, and the one past the last."""
    low, high = Vec2(0.0), Vec2(0.0)
    if min(a.z, b.z, c.z) >= near:
        p, q, r = a.xy / a.w, b.xy / b.w, c.xy / c.w
        low, high = min(p, q, r), max(p, q, r)
    elif max(a.z, b.z, c.z) >= near:
        low, high = Vec2(FAR), Vec2(-FAR)
        corners = ti.static([a, b, c])
        for index in ti.static(range(3)):
            start, end = corners[index], corners[(index + 1) % 3]
            if start.z >= near:
                low, high = min(low, start.xy / start.w), max(high, start.xy / start.w)
            if (start.z < near) != (end.z < near):
                cut = start + (end - start) * ((near - start.z) / (end.z - start.z))
                low, high = min(low, cut.xy / near - 1), max(high, cut.xy / near + 1)
    return pixels_within(low, high, width, height)


@func
def edge_functions(a: Vec4, b: Vec4, c: Vec4, x: int, y: int) -> Template:
    """Rows that take (dx, dy, 1), measured from pixel (x, y), to the corners' unscaled weights."""
    origin = ti.Vector([x, y])
    p, q, r = [Vec3(corner.xy - origin * corner.w, corner.w) for corner in ti.static([a, b, c])]
    rows = ti.Matrix.rows([q.cross(r), r.cross(p), p.cross(q)])
    return rows * ti.select(p.dot(q.cross(r)) < 0, -1.0, 1.0)


@func
def _clear(depths: Template, holders: Template, corner: Template, width: int, height: int) -> None:
    for y in range(corner.y, min(corner.y + TILE, height)):
        for x in range(corner.x, min(corner.x + TILE, width)):
            depths[y * width + x] = Vec4(FAR)
            holders[y * width + x] = ti.Vector([NOTHING] * 4)


@kernel
def _find_tiles(
    projected: Vec4Array,
    faces: Int4Array,
    count: int,
    reaches: Int4Array,
    width: int,
    height: int,
    columns: int,
    near: float,
) -> None:
    for face in range(count):
        a, b, c = [projected[faces[face][corner]] for corner in ti.static(range(3))]
        low, high = _bounds(a, b, c, width, height, near)
        faces_away = a.xyw.dot((b.xyw - a.xyw).cross(c.xyw - a.xyw)) > 0
        reaches[face] = reach(low, high, not (faces[face].w and faces_away), columns)


@kernel
def _rasterise(
    projected: Vec4Array,
    faces: Int4Array,
    tile_order: IntArray,
    starts: IntArray,
    listed: IntArray,
    depths: Vec4Array,
    holders: Int4Array,
    width: int,
    height: int,
    columns: int,
    near: float,
) -> None:
    for turn in range(tile_order.shape[0]):
        tile = tile_order[turn]
        corner = TILE * ti.Vector([tile % columns, tile // columns])
        if starts[tile] < starts[tile + 1]:
            _clear(depths, holders, corner, width, height)
        for entry in range(starts[tile], starts[tile + 1]):
            face = listed[entry]
            a, b, c = [projected[faces[face][index]] for index in ti.static(range(3))]
            low, high = _bounds(a, b, c, width, height, near)
            edges = edge_functions(a, b, c, corner.x, corner.y)
            for y in range(max(low.y, corner.y), min(high.y, corner.y + TILE)):
                dy = Vec4(SAMPLE_Y) + (y - corner.y)
                for x in range(max(low.x, corner.x), min(high.x, corner.x + TILE)):
                    dx = Vec4(SAMPLE_X) + (x - corner.x)
                    u, v, w = [
                        edges[k, 0] * dx + (edges[k, 1] * dy + edges[k, 2]) for k in ti.static(range(3))
                    ]
                    inside = (u >= 0) & (v >= 0) & (w >= 0)
                    if inside.any():
                        depth = (u * a.z + v * b.z + w * c.z) / (u + v + w)
                        held, holder = depths[y * width + x], holders[y * width + x]
                        wins = inside & (depth >= near) & (depth <= held)
                        depths[y * width + x] = ti.select(wins, depth, held)
                        holders[y * width + x] = ti.select(wins, face, holder)


@kernel
def _find_discs(
    balls: Vec4Array,
    count: int,
    matrix: Vec4Array,
    focal: float,
    near: float,
    discs: Vec4Array,
    reaches: Int4Array,
    width: int,
    height: int,
    columns: int,
    spread: float,
) -> None:
    for index in range(count):
        disc = disc_of(balls[index], matrix, focal, near)
        low, high = disc_bounds(disc, width, height, spread)
        discs[index], reaches[index] = disc, reach(low, high, disc.w > 0, columns)


@kernel
def _rasterise_discs(
    discs: Vec4Array,
    tile_order: IntArray,
    starts: IntArray,
    listed: IntArray,
    begin: int,
    end: int,
    busy: IntArray,
    depths: Vec4Array,
    holders: Int4Array,
    width: int,
    height: int,
    columns: int,
    spread: float,
) -> None:
    for turn in range(tile_order.shape[0]):
        tile = tile_order[turn]
        corner = TILE * ti.Vector([tile % columns, tile // columns])
        first, last, is_reversed = starts[tile], starts[tile + 1] - 1, False
        if first <= last:
            # Particles tend to be in some order through space, and near ones first spare work on far ones.
            is_reversed = discs[listed[last]].z < discs[listed[first]].z
            if begin == 0 and not busy[tile]:
                _clear(depths, holders, corner, width, height)
        for entry in range(first + begin, min(first + end, last + 1)):
            sphere = listed[ti.select(is_reversed, first + last - entry, entry)]
            disc = discs[sphere]
            low, high = disc_bounds(disc, width, height, spread)
            front = disc.z - disc.w * ti.select(spread > 0, disc.z * spread, 1.0)
            for y in range(max(low.y, corner.y), min(high.y, corner.y + TILE)):
                for x in range(max(low.x, corner.x), min(high.x, corner.x + TILE)):
                    held = depths[y * width + x]
                    if (front < held).any():
                        depth = disc_depths(
                            disc, Vec4(SAMPLE_X) + x, Vec4(SAMPLE_Y) + y, width, height, spread
                        )
                        wins = depth < held
                        depths[y * width + x] = ti.select(wins, depth, held)
                        holders[y * width + x] = ti.select(
                            wins, FIRST_SPHERE - sphere, holders[y * width + x]
                        )
