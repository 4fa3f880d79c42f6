"""Finds the nearest triangle at four samples in each pixel.

Triangles are sorted into tiles, and one thread fills each tile, so depth needs no atomics. Coverage is
tested in homogeneous coordinates (Olano and Greer 1997), so triangles behind the eye need no clipping.
"""

import numpy as np

from taichi_phys.arrays import Floats
from taichi_phys.runtime.compiler import launch
from taichi_phys.runtime.language import (
    Int4Array,
    IntArray,
    Template,
    Vec3,
    Vec4,
    Vec4Array,
    func,
    kernel,
    ti,
)
from taichi_phys.runtime.memory import Buffer, Memory

TILE_BITS = 4
TILE = 1 << TILE_BITS
SAMPLE_X, SAMPLE_Y = (0.375, 0.875, 0.125, 0.625), (0.125, 0.375, 0.625, 0.875)
"""A rotated grid, which gives near-level and near-upright edges four shades."""

FAR = 1e30
NOTHING = -1


class Visibility:
    def __init__(self, memory: Memory, width: int, height: int) -> None:
        self._memory, self.width, self.height = memory, width, height
        self.columns, rows = -(-width // TILE), -(-height // TILE)
        tiles = self.columns * rows
        self.tile_order = memory.upload(np.random.default_rng(0).permutation(tiles))
        """Shuffled, because each CPU thread takes a run of them, and the busy ones lie together."""
        self.starts = memory.zeros(tiles + 1, dtype=int)
        """Each tile's range of the list of triangles. An empty tile's samples are left stale."""
        self.depths = memory.zeros(width * height, 4)
        self.triangles = memory.zeros(width * height, 4, dtype=int)
        self.projected = memory.zeros(0, 4)
        self._reaches, self._list = memory.zeros(0, 4, dtype=int), memory.zeros(0, dtype=int)

    def fill(self, projected: Floats, faces: Buffer, near: float) -> None:
        """`projected` has rows of (x·w, y·w, depth, w), with x and y in pixels from the top left.

        `faces` has rows of three vertices and a flag, set if the face's back can never be seen.
        """
        self.projected = self._memory.refill(self.projected, projected)
        if len(self._reaches) != len(faces):
            self._reaches = self._memory.refill(self._reaches, np.zeros((len(faces), 4), np.int32))
        screen = self.width, self.height, self.columns, near
        launch(_find_tiles, self.projected, faces, len(faces), self._reaches, *screen)
        self._sort_into_tiles()
        lists = self.tile_order, self.starts, self._list
        launch(_rasterise, self.projected, faces, *lists, self.depths, self.triangles, *screen)

    def _sort_into_tiles(self) -> None:
        """On the host: on Mesa's software Vulkan, a loop that holds an atomic add stops after two turns."""
        first, across, counts, _ = self._reaches.read().T
        owners = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
        steps = np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
        rows, columns = np.divmod(steps, across[owners])
        tiles = (first[owners] + rows * self.columns + columns).astype(np.min_scalar_type(len(self.starts)))
        self.starts.write(np.r_[0, np.cumsum(np.bincount(tiles, minlength=len(self.tile_order)))])
        listed = np.zeros(len(self._list) if len(owners) <= len(self._list) else 2 * len(owners), np.int32)
        listed[: len(owners)] = owners[np.argsort(tiles, kind="stable")]
        self._list = self._memory.refill(self._list, listed)


@func
def _bounds(a: Vec4, b: Vec4, c: Vec4, width: int, height: int, near: float) -> Template:
    """The first pixel that a triangle may cover, and the one past the last."""
    screen = ti.Vector([width, height])
    low, high = screen * 0.0, screen * 1.0
    if min(a.z, b.z, c.z) >= near:
        p, q, r = a.xy / a.w, b.xy / b.w, c.xy / c.w
        low, high = min(max(min(p, q, r), 0.0), screen), min(max(max(p, q, r), 0.0), screen)
    elif max(a.z, b.z, c.z) < near:
        high = low
    return ti.floor(low, int), ti.ceil(high, int)


@func
def edge_functions(a: Vec4, b: Vec4, c: Vec4, x: int, y: int) -> Template:
    """Rows that take (dx, dy, 1), measured from pixel (x, y), to the corners' unscaled weights."""
    origin = ti.Vector([x, y])
    p, q, r = [Vec3(corner.xy - origin * corner.w, corner.w) for corner in ti.static([a, b, c])]
    rows = ti.Matrix.rows([q.cross(r), r.cross(p), p.cross(q)])
    return rows * ti.select(p.dot(q.cross(r)) < 0, -1.0, 1.0)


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
    """Each face's block of tiles: the first, how many across, and how many in all."""
    for face in range(count):
        a, b, c = [projected[faces[face][corner]] for corner in ti.static(range(3))]
        low, high = _bounds(a, b, c, width, height, near)
        faces_away = a.xyw.dot((b.xyw - a.xyw).cross(c.xyw - a.xyw)) > 0
        is_seen = (low < high).all() and not (faces[face].w and faces_away)
        first = low >> TILE_BITS
        across, down = ((high - 1) >> TILE_BITS) - first + 1
        reaches[face] = [first.y * columns + first.x, across, ti.select(is_seen, across * down, 0), 0]


@kernel
def _rasterise(
    projected: Vec4Array,
    faces: Int4Array,
    tile_order: IntArray,
    starts: IntArray,
    listed: IntArray,
    depths: Vec4Array,
    triangles: Int4Array,
    width: int,
    height: int,
    columns: int,
    near: float,
) -> None:
    for turn in range(tile_order.shape[0]):
        tile = tile_order[turn]
        corner = TILE * ti.Vector([tile % columns, tile // columns])
        if starts[tile] < starts[tile + 1]:
            for y in range(corner.y, min(corner.y + TILE, height)):
                for x in range(corner.x, min(corner.x + TILE, width)):
                    depths[y * width + x] = Vec4(FAR)
                    triangles[y * width + x] = ti.Vector([NOTHING] * 4)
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
                        held, holder = depths[y * width + x], triangles[y * width + x]
                        wins = inside & (depth >= near) & (depth <= held)
                        depths[y * width + x] = ti.select(wins, depth, held)
                        triangles[y * width + x] = ti.select(wins, face, holder)
