"""The pairs of triangles that come near each other along their paths.

The BVH gives pairs of clusters. Of their 64 pairs of triangles, those are left out that share a flat point,
or that keep a plane between them. In smooth cloth that is all of them.
"""

import numpy as np

from taichi_phys.arrays import Ints
from taichi_phys.collision import bvh
from taichi_phys.collision.bvh import Bvh
from taichi_phys.collision.paths import Paths
from taichi_phys.collision.soup import FACE, FIRST_EDGE, HOLDS, SOLID, TANGLED, TIED, WIRE, Soup
from taichi_phys.collision.spacing import FLOOR, MARGIN, centre_of, widest_thickness
from taichi_phys.runtime.language import (
    LANES,
    FloatArray,
    IntArray,
    IntLaneArray,
    LaneArray,
    Template,
    Vec3,
    Vec4,
    Vec4Array,
    func,
    kernel,
    macro,
    packed,
    ti,
)
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.packs import (
    Packs,
    array,
    as_packs,
    cross,
    either,
    equal,
    in_scalars,
    least,
    length,
    most,
    pack,
    where,
)
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.runtime.registers import bits_of, lanes_of, one_lane_of, turns
from taichi_phys.runtime.scan import Tally, lowest_bit
from taichi_phys.runtime.vectors import element, stacked

STAGE = "triangle pairs"

END, CENTRE, PADDING, ROWS = 3, 6, 7, 8
"""A triangle's rows: its corners at the start and at the END of their paths, its CENTRE at rest, and its
radius, its slack and its part."""

MOST_CLUSTERS = 2**23

ALL = 2**LANES - 1
"""A bit for each of a cluster's triangles."""


class TrianglePairs:
    def __init__(self, memory: Memory, soup: Soup, paths: Paths) -> None:
        self._memory, self._soup, self._paths, self.count = memory, soup, paths, 0
        boxes = np.zeros((soup.clusters, bvh.ROWS, 4))
        boxes[:, bvh.LOW, 3] = soup.first_partners
        self._boxes = memory.upload(boxes.reshape(-1, 4))
        self._shapes = memory.zeros(soup.clusters * 3 * ROWS, LANES)
        """The triangles' rows: by cluster, then number, then lane."""
        self._flat_corners = memory.zeros(soup.clusters * 3, LANES, dtype=int)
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
        self._bvh.record_pairs(recorder, only_marked=only_astray)
        recorder.call(self._expect_clusters)
        shapes = soup.triangles, self._boxes, self._shapes, self._flat_corners
        found = clusters, tally.sources, tally.starts, self._masks
        recorder.add(STAGE, _sift, *shapes, *found, nanoseconds=lambda: tally.count, serial=False)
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
    is_for_others = (theirs ^ ours & SOLID) & (WIRE | SOLID) == WIRE | SOLID
    return ti.select(ours & theirs & TANGLED | is_held | is_for_others, 0, mask)


def _box(shape: Packs) -> Packs:
    padding, starts, ends = shape[PADDING, 0] + shape[PADDING, 1], shape[:END], shape[END:CENTRE]
    return array(
        least(*starts) - padding, most(*starts) + padding, least(*ends) - padding, most(*ends) + padding
    )


@kernel
def _bound(
    serial: Template,
    triangles: IntArray,
    rest: Vec4Array,
    listed: Vec4Array,
    flat: IntArray,
    astray: IntArray,
    shapes: LaneArray,
    flat_corners: IntLaneArray,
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
                shapes[3 * (ROWS * cluster + row) + axis][lane] = shape[row][axis]
            for k in ti.static(range(3)):
                flat_corners[3 * cluster + k][lane] = ti.select(flat[ids[k]], ids[k], -1)
                strays |= astray[ids[k]]
            box = in_scalars(_box, stacked(*shape))
            for row in ti.static(range(bvh.ROWS)):
                side = box[row, :]
                whole[row] = max(whole[row], side) if ti.static(row % 2) else min(whole[row], side)
        for row in ti.static(range(bvh.ROWS)):
            boxes[bvh.ROWS * cluster + row] = Vec4(
                whole[row], strays if ti.static(row == bvh.END_HIGH) else boxes[bvh.ROWS * cluster + row].w
            )


def _are_parted(a: Packs, b: Packs, axis: Packs) -> Packs:
    """Whether the second triangle stays out of reach beyond the first, along an axis."""
    radii, slack = a[PADDING, :2] + b[PADDING, :2]
    thickness = widest_thickness(radii, a[PADDING, 2], b[PADDING, 2], a[CENTRE] - b[CENTRE])
    reach = most(thickness + MARGIN * slack, FLOOR * thickness + slack)
    ours, theirs = [0, *((a[1:CENTRE] - a[0]) @ axis)], (b[:CENTRE] - a[0]) @ axis
    gap = least(least(*theirs[:END]) - most(*ours[:END]), least(*theirs[END:]) - most(*ours[END:]))
    return gap > reach * length(axis)


def _line(a: Packs, b: Packs) -> Packs:
    return (b[:END] - a[:END]).sum(axis=0)


def _shape(shapes: Template, cluster: Template, lane: Template) -> Packs:
    return lanes_of(shapes, cluster, 3 * ROWS, lane).reshape(ROWS, 3)


@macro
def _outside(
    shapes: Template, cluster: Template, boxes: Template, other: Template, turn: Template
) -> Template:
    """A bit for each of a cluster's triangles whose box stays apart from that of another cluster."""
    whole = array(*(as_packs(element(boxes, bvh.ROWS * other + row))[:3] for row in range(bvh.ROWS)))
    return bits_of(either(*bvh.stay_apart(_box(_shape(shapes, cluster, turn)), whole)), turn)


@macro
def _cleared_by_line(
    arrays: Template, ours: Template, row: Template, theirs: Template, turn: Template
) -> Template:
    """A bit for each of theirs that shares a flat point with one of ours, or is parted along `_line`."""
    triangles, shapes, flat_corners = arrays
    a, b = one_lane_of(shapes, ours, 3 * ROWS, row).reshape(ROWS, 3), _shape(shapes, theirs, turn)
    corners = array(*(pack(element(triangles, 4 * (LANES * ours + row) + k)) for k in range(3)))
    shared = equal(lanes_of(flat_corners, theirs, 3, turn)[:, None], corners)
    return bits_of(either(_are_parted(a, b, _line(a, b)), *shared.flat), turn)


@macro
def _cleared_by_normal(
    shapes: Template, ours: Template, row: Template, theirs: Template, turn: Template
) -> Template:
    a, b = one_lane_of(shapes, ours, 3 * ROWS, row).reshape(ROWS, 3), _shape(shapes, theirs, turn)
    normals = (cross(shape[1] - shape[0], shape[2] - shape[0]) for shape in (a, b))
    parted = (_are_parted(a, b, normal * where(normal @ _line(a, b) < 0, -1, 1)) for normal in normals)
    return bits_of(either(*parted), turn)


@packed
@kernel
def _sift(
    serial: Template,
    triangles: IntArray,
    boxes: Vec4Array,
    shapes: LaneArray,
    flat_corners: IntLaneArray,
    clusters: IntArray,
    sources: IntArray,
    counts: IntArray,
    masks: IntArray,
) -> None:
    ti.loop_config(serialize=serial)
    for source in range(sources[0]):
        # The mask tells LLVM that no index wraps.
        ours, theirs = [clusters[2 * source + side] & MOST_CLUSTERS - 1 for side in ti.static(range(2))]
        our_lanes, their_lanes, first_rows, last_rows = 0, 0, 0, 0
        for turn in range(turns()):
            our_lanes |= _outside(shapes, ours, boxes, theirs, turn)
            their_lanes |= _outside(shapes, theirs, boxes, ours, turn)
        our_lanes = ti.select(their_lanes == ALL, 0, our_lanes ^ ALL)
        while our_lanes:
            row = lowest_bit(our_lanes)
            our_lanes &= our_lanes - 1
            near = (their_lanes ^ ALL) & ti.select(ours == theirs, -2 << row, -1)
            for turn in range(turns()):
                near &= ~_cleared_by_line((triangles, shapes, flat_corners), ours, row, theirs, turn)
            for turn in range(turns() if near else 0):
                near &= ~_cleared_by_normal(shapes, ours, row, theirs, turn)
            untried = near
            while untried:
                lane = lowest_bit(untried)
                untried &= untried - 1
                traits = triangles[4 * (LANES * ours + row) + 3], triangles[4 * (LANES * theirs + lane) + 3]
                near ^= ti.select(owned_pairs(*traits), 0, 1 << lane)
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
