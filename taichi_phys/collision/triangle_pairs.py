"""The pairs of triangles that come near each other along their paths.

The BVH gives pairs of clusters. Of their 64 pairs of triangles, those are left out that share a flat point,
or that keep a plane between them. In smooth cloth that is all of them.
"""

import numpy as np

from taichi_phys.arrays import Ints
from taichi_phys.collision import bvh
from taichi_phys.collision.bvh import Bvh
from taichi_phys.collision.paths import Paths
from taichi_phys.collision.soup import FACE, FIRST_EDGE, HOLDS, TANGLED, TIED, Soup
from taichi_phys.collision.spacing import FLOOR, MARGIN, centre_of, widest_thickness
from taichi_phys.runtime.language import (
    LANES,
    FloatArray,
    IntArray,
    Template,
    Vec3,
    Vec4,
    Vec4Array,
    bulky,
    func,
    kernel,
    ti,
)
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.runtime.scan import Tally, lowest_bit

STAGE = "triangle pairs"

END, CENTRE, PADDING, ROWS = 3, 6, 7, 8
"""A triangle's rows: its corners at the start and at the END of their paths, its CENTRE at rest, and its
radius, its slack and its part."""

MOST_CLUSTERS = 2**23


class TrianglePairs:
    def __init__(self, memory: Memory, soup: Soup, paths: Paths) -> None:
        self._memory, self._soup, self._paths, self.count = memory, soup, paths, 0
        boxes = np.zeros((soup.clusters, bvh.ROWS, 4))
        boxes[:, bvh.LOW, 3] = soup.first_partners
        self._boxes = memory.upload(boxes.reshape(-1, 4))
        self._shapes = memory.zeros(soup.clusters * 3 * ROWS * LANES)
        """The triangles' rows: by cluster, then number, then lane."""
        self._flat_corners = memory.zeros(soup.clusters * 3 * LANES, dtype=int)
        """Each triangle's corners likewise; -1 for those that are not flat."""
        self._bvh = Bvh(memory, self._boxes, soup.cloth_clusters, 2 * soup.typical_edge)
        self._tally, self._masks = Tally(memory, STAGE, self._bvh.total), memory.zeros(0, dtype=int)
        self.total = self._tally.total
        """`count`, for kernels."""
        self.pairs = memory.zeros(0, dtype=int)
        """Two slots for each of `count` pairs. The first is cloth."""
        self.clearances = memory.zeros(0)
        """How far each pair may leave its listed paths and be safe, once that has been measured."""

    def record_boxes(self, recorder: Recorder, clusters: int) -> None:
        buffers = (
            self._soup.triangles,
            self._soup.rest,
            self._paths.listed,
            self._paths.flat,
            self._paths.astray,
            self._shapes,
            self._flat_corners,
        )
        recorder.add(bvh.STAGE, _bound, *buffers, self._boxes, clusters, nanoseconds=100 * clusters)

    def record_search(self, recorder: Recorder, rebuild: bool = False, only_astray: bool = False) -> None:
        soup, tally, clusters = self._soup, self._tally, self._bvh.pairs
        if rebuild:
            self._bvh.record_build(recorder)
        self._bvh.record_refit(recorder)
        self._bvh.record_pairs(recorder)
        recorder.call(self._expect_clusters)
        shapes = soup.triangles, self._boxes, self._shapes, self._flat_corners
        found = clusters, tally.sources, tally.starts, self._masks
        recorder.add(
            STAGE, _sift, *shapes, *found, only_astray, nanoseconds=lambda: tally.count, serial=False
        )
        recorder.call(self._make_room)
        recorder.add(
            STAGE,
            _list,
            *found,
            self.pairs,
            self.clearances,
            nanoseconds=lambda: self.count and tally.count + 3 * self.count,
        )

    def read(self) -> Ints:
        return self.pairs.read()[: 2 * self.count].reshape(-1, 2)

    def _expect_clusters(self) -> None:
        self._tally.expect(self._bvh.pair_count)
        self._memory.reserve(self._masks, 2 * self._tally.count)

    def _make_room(self) -> None:
        self.count = self._tally.sum_up()
        self._memory.reserve(self.pairs, 2 * self.count)
        self._memory.reserve(self.clearances, self.count)


@func
def corners_of(triangles: Template, slot: int) -> Template:
    return ti.Vector([triangles[4 * slot + corner] for corner in ti.static(range(3))])


@func
def owned_pairs(ours: int, theirs: int) -> int:
    """From two triangles' traits: three bits for our vertices, three for theirs, and nine for the edges."""
    mask = ti.select(theirs & FACE, ours & 7, 0) | ti.select(ours & FACE, theirs & 7, 0) << 3
    for edge in ti.static(range(3)):
        mask |= ti.select(ours & FIRST_EDGE << edge, theirs >> 3 & 7, 0) << 6 + 3 * edge
    is_held = (ours | theirs) & (TIED | HOLDS) == TIED | HOLDS
    return ti.select(ours & theirs & TANGLED | is_held, 0, mask)


@func
def _rows(shapes: Template, cluster: int, lane: int) -> Template:
    return [
        Vec3([shapes[(3 * (ROWS * cluster + row) + axis) * LANES + lane] for axis in ti.static(range(3))])
        for row in ti.static(range(ROWS))
    ]


@func
def _box(shape: Template) -> Template:
    padding = shape[PADDING].x + shape[PADDING].y
    return [
        min(*shape[:END]) - padding,
        max(*shape[:END]) + padding,
        min(*shape[END:CENTRE]) - padding,
        max(*shape[END:CENTRE]) + padding,
    ]


@kernel
def _bound(
    serial: Template,
    triangles: IntArray,
    rest: Vec4Array,
    listed: Vec4Array,
    flat: IntArray,
    astray: IntArray,
    shapes: FloatArray,
    flat_corners: IntArray,
    boxes: Vec4Array,
    clusters: int,
) -> None:
    ti.loop_config(serialize=serial)
    for cluster in range(clusters):
        whole = [Vec3(bvh.NOWHERE * (-1) ** row) for row in ti.static(range(bvh.ROWS))]
        strays = 0
        for lane in range(LANES):
            ids = corners_of(triangles, LANES * cluster + lane)
            a, b, c = [listed[2 * ids[k]] for k in ti.static(range(3))]
            da, db, dc = [listed[2 * ids[k] + 1] for k in ti.static(range(3))]
            centre = centre_of(rest, *ids)
            padding = Vec3(max(a.w, b.w, c.w), max(da.w, db.w, dc.w), rest[ids[0]].w)
            shape = [a.xyz, b.xyz, c.xyz, (a + da).xyz, (b + db).xyz, (c + dc).xyz, centre, padding]
            for row, axis in ti.static(ti.ndrange(ROWS, 3)):
                shapes[(3 * (ROWS * cluster + row) + axis) * LANES + lane] = shape[row][axis]
            for k in ti.static(range(3)):
                flat_corners[(3 * cluster + k) * LANES + lane] = ti.select(flat[ids[k]], ids[k], -1)
                strays |= astray[ids[k]]
            box = _box(shape)
            for row in ti.static(range(bvh.ROWS)):
                whole[row] = max(whole[row], box[row]) if ti.static(row % 2) else min(whole[row], box[row])
        for row in ti.static(range(bvh.ROWS)):
            boxes[bvh.ROWS * cluster + row] = Vec4(
                whole[row], strays if ti.static(row == bvh.HIGH) else boxes[bvh.ROWS * cluster + row].w
            )


@func
def _are_parted(a: Template, b: Template, axis: Vec3) -> bool:
    """Whether the second triangle stays out of reach beyond the first, along an axis."""
    radii, slack, _ = a[PADDING] + b[PADDING]
    thickness = widest_thickness(radii, a[PADDING].z == b[PADDING].z, a[CENTRE] - b[CENTRE])
    reach = max(thickness + MARGIN * slack, FLOOR * thickness + slack)
    ours, theirs = [
        [axis.dot(shape[k] - a[0]) for k in ti.static(range(CENTRE))] for shape in ti.static([a, b])
    ]
    gap = min(min(*theirs[:END]) - max(*ours[:END]), min(*theirs[END:]) - max(*ours[END:]))
    return gap > reach * axis.norm()


@func
def _line(a: Template, b: Template) -> Vec3:
    return (b[0] - a[0]) + (b[1] - a[1]) + (b[2] - a[2])


@func
def _lanes_near(shapes: Template, cluster: int, boxes: Template, other: int) -> int:
    """A bit for each of a cluster's triangles whose box meets that of another cluster."""
    whole, near = [boxes[bvh.ROWS * other + row].xyz for row in ti.static(range(bvh.ROWS))], 0
    for lane in range(LANES):
        near |= ti.select(bvh.stay_apart(_box(_rows(shapes, cluster, lane)), whole), 0, 1 << lane)
    return near


@bulky
@kernel
def _sift(
    serial: Template,
    triangles: IntArray,
    boxes: Vec4Array,
    shapes: FloatArray,
    flat_corners: IntArray,
    clusters: IntArray,
    sources: IntArray,
    counts: IntArray,
    masks: IntArray,
    only_astray: int,
) -> None:
    ti.loop_config(serialize=serial)
    for source in range(sources[0]):
        # The mask tells LLVM that no index wraps, so that the loops over lanes become vector instructions.
        ours, theirs = [clusters[2 * source + side] & MOST_CLUSTERS - 1 for side in ti.static(range(2))]
        our_lanes, their_lanes, first_rows, last_rows = 0, 0, 0, 0
        if not only_astray or boxes[bvh.ROWS * ours + bvh.HIGH].w + boxes[bvh.ROWS * theirs + bvh.HIGH].w > 0:
            our_lanes, their_lanes = (
                _lanes_near(shapes, ours, boxes, theirs),
                _lanes_near(shapes, theirs, boxes, ours),
            )
        while our_lanes:
            row, near = lowest_bit(our_lanes), 0
            our_lanes &= our_lanes - 1
            a, corners = _rows(shapes, ours, row), corners_of(triangles, LANES * ours + row)
            for lane in range(LANES):
                b = _rows(shapes, theirs, lane)
                apart = _are_parted(a, b, _line(a, b))
                for corner, own in ti.static(ti.ndrange(3, 3)):
                    apart |= flat_corners[(3 * theirs + corner) * LANES + lane] == corners[own]
                near |= ti.select(apart, 0, 1 << lane)
            near &= their_lanes & ti.select(ours == theirs, -2 << row, -1)
            untried = near
            while untried:
                lane = lowest_bit(untried)
                untried &= untried - 1
                b = _rows(shapes, theirs, lane)
                apart = (
                    owned_pairs(
                        triangles[4 * (LANES * ours + row) + 3], triangles[4 * (LANES * theirs + lane) + 3]
                    )
                    == 0
                )
                for shape in ti.static([a, b]):
                    normal = (shape[1] - shape[0]).cross(shape[2] - shape[0])
                    apart |= _are_parted(a, b, normal * ti.select(normal.dot(_line(a, b)) < 0, -1.0, 1.0))
                near ^= ti.select(apart, 1 << lane, 0)
            first_rows |= ti.select(row < 4, near << LANES * (row & 3), 0)
            last_rows |= ti.select(row < 4, 0, near << LANES * (row & 3))
        masks[2 * source], masks[2 * source + 1] = first_rows, last_rows
        counts[source] = ti.math.popcnt(first_rows) + ti.math.popcnt(last_rows)


@kernel
def _list(
    serial: Template,
    clusters: IntArray,
    sources: IntArray,
    starts: IntArray,
    masks: IntArray,
    pairs: IntArray,
    clearances: FloatArray,
) -> None:
    ti.loop_config(serialize=serial)
    for source in range(sources[0]):
        place = starts[source]
        for half in range(2):
            mask = masks[2 * source + half]
            while mask:
                bit = 32 * half + lowest_bit(mask)
                pairs[2 * place] = LANES * clusters[2 * source] + (bit >> 3)
                pairs[2 * place + 1] = LANES * clusters[2 * source + 1] + (bit & 7)
                clearances[place], place, mask = -1.0, place + 1, mask & mask - 1
