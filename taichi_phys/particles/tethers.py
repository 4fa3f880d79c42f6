"""Tethers: no point strays further from its two pins than the cloth reaches (Kim 2012).

A sweep passes a load on by one triangle at a time, so stiff cloth hangs too long. A tether hands each
point's weight straight to a pin. It is there to hide the solver's error, not the fabric's stretch, so it
has room for that stretch, its strength is bounded, and it fades out as the sweeps come to carry the load
themselves.
"""

from collections.abc import Sequence, Set
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, csgraph

from taichi_phys.arrays import Floats, Ints, dots, unit
from taichi_phys.geometry import geodesics, topology
from taichi_phys.geometry.surface import Surface
from taichi_phys.motion.points import Points
from taichi_phys.particles import stretch
from taichi_phys.particles.sheet import Sheet
from taichi_phys.runtime.blocks import Block
from taichi_phys.runtime.lanes import width
from taichi_phys.runtime.language import (
    BLOCK,
    BlockArray,
    IntArray,
    Template,
    Vec4,
    Vec4Array,
    kernel,
    macro,
    packed,
    ti,
)
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.packs import clamped, pack, sqrt
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.runtime.sweep_kernels import MOST_SLOTS
from taichi_phys.scene.objects import SceneItem

SWING_LOAD = 3.0
"""In weights: the peak pull of a pendulum let go from the level."""

LEAST_ROOM = 1e-4
"""As a strain. A tether with no room at all would fight the sweeps over rounding errors."""

STRENGTH = 300.0
"""The most that a tether pulls with, in weights of its point. The edge of cloth that whips needs hundreds."""

TINY = 1e-12

FIELDS = 9
"""For one frame: the line from each pin's anchor and the reach squared; and then the strength."""


class TetherSet(NamedTuple):
    ends: Ints
    """Rows of a point, its two pins, and a zero."""
    limits: Floats
    """Rows of the reach from each pin, the pins' distance at rest, and the strength in m/s²."""


NO_TETHERS = TetherSet(np.zeros((0, 4), int), np.zeros((0, 4)))


def _strength(sheet: Sheet, gravity: float, solver_compliance: float) -> float:
    """m/s². `solver_compliance` is that of infinitely stiff cloth under the chosen sweeps, m/N."""
    fabric = sheet.cloth.fabric
    if not sheet.cloth.tethers or fabric.tear_strain is not None:  # they would reach across a tear
        return 0.0
    least = 1 / max(stretch.moduli(fabric).max(), TINY)
    return STRENGTH * gravity * (1 - least / solver_compliance) if least < solver_compliance else 0.0


def tethers(sheet: Sheet, pins: Ints, gravity: float, solver_compliance: float) -> TetherSet:
    """`pins` are in ascending order, and include the points on bodies that forces do not move."""
    if not (len(pins) and (strength := _strength(sheet, gravity, solver_compliance))):
        return NO_TETHERS
    surface, triangles, fabric = sheet.surface, sheet.triangles, sheet.cloth.fabric
    compliances = 1 / np.maximum(stretch.moduli(fabric), TINY)

    pairs = topology.half_edges(surface.triangles)
    distinct = topology.distinct_edges(pairs)
    edges, count = pairs[distinct], len(surface.points)
    sizes = topology.edge_lengths(surface.points, edges)
    distance, nearest = geodesics.along_edges(count, edges, sizes, pins)
    # There is always room for the weight; and for a swing, less what the solver alone would add at rest.
    yields = np.maximum(compliances, SWING_LOAD * compliances - solver_compliance)
    tension = fabric.density * gravity * _area_per_width(surface, distance, edges, sizes.mean())

    reach, ends = np.full((2, count), np.inf), np.full((2, count), -1)
    for side, group in enumerate(_alternating_groups(edges, sizes, pins, distance, nearest)):
        at_rest, ends[side] = geodesics.along_edges(count, edges, sizes, group)
        straight = geodesics.straightened(surface.points, surface.triangles, at_rest, ends[side])
        room = LEAST_ROOM + tension * dots(_blend(triangles, straight), yields)[distinct // 3]
        loaded, _ = geodesics.along_edges(count, edges, sizes * (1 + room), group)
        reached = (ends[side] >= 0) & (at_rest > 0)
        reach[side, reached] = straight[reached] * loaded[reached] / at_rest[reached]
    held = np.setdiff1d(np.flatnonzero(ends[0] >= 0), pins)
    alone = ends[1] < 0  # in a piece with a single pin
    ends[1, alone], reach[1, alone] = ends[0, alone], reach[0, alone]
    apart = topology.edge_lengths(surface.points, ends[:, held].T)
    return TetherSet(
        np.column_stack([held, *ends[:, held], np.zeros_like(held)]),
        np.column_stack([*reach[:, held], apart, np.full(len(held), strength)]),
    )


def _blend(triangles: stretch.Triangles, distance: Floats) -> Floats:
    """A pull at the angle θ to the warp meets cos⁴θ, sin⁴θ and cos²θ·sin²θ of the three compliances."""
    corners = np.nan_to_num(distance, posinf=0)[triangles.corners]
    slope = np.einsum("tde,te->td", triangles.rest.reshape(-1, 2, 2), corners[:, 1:] - corners[:, :1])
    warp, weft = unit(slope).T ** 2
    return np.column_stack([warp**2, weft**2, warp * weft])


def _area_per_width(surface: Surface, distance: Floats, edges: Ints, band: float) -> Floats:
    """At each edge: the area of all that lies further from the pins, over the width that it hangs by."""
    reached = np.isfinite(distance)
    bands = np.where(reached, distance, 0) / band
    of_triangles, of_edges = (
        bands[surface.triangles].mean(axis=1).astype(int),
        bands[edges].mean(axis=1).astype(int),
    )
    areas = np.bincount(of_triangles, surface.areas * reached[surface.triangles[:, 0]], of_edges.max() + 1)
    beyond, widths = np.cumsum(areas[::-1])[::-1], np.maximum(areas / band, band / 2)
    ratios: Floats = beyond / widths
    return ratios[of_edges]


def _alternating_groups(
    edges: Ints, sizes: Floats, pins: Ints, distance: Floats, nearest: Ints
) -> list[Ints]:
    """Deal the clamps (sets of touching pins) into two groups, so that neighbours are in different ones.

    The nearest pin of each group then gives a point the two clamps that it hangs between.
    """
    count = len(distance)
    clamp = topology.components(count, edges[np.isin(edges, pins).all(axis=1)])
    if len(np.unique(clamp[pins])) == 1:
        clamp = np.arange(count)
    meeting = (nearest[edges[:, 0]] >= 0) & (np.diff(clamp[nearest.clip(0)][edges]).ravel() != 0)
    links, gaps = np.sort(clamp[nearest[edges[meeting]]]), (distance[edges].sum(axis=1) + sizes)[meeting]
    shortest = np.argsort(gaps)[topology.distinct_edges(links[np.argsort(gaps)])]
    graph = coo_array((gaps[shortest], tuple(links[shortest].T.astype(np.int32))), shape=(count, count))
    tree = csgraph.minimum_spanning_tree(graph)
    roots = np.unique(csgraph.connected_components(tree, directed=False)[1], return_index=True)[1]
    depth = csgraph.dijkstra(tree, directed=False, indices=roots, unweighted=True, min_only=True)
    odd = depth[clamp[pins]] % 2 == 1
    return [group for group in (pins[~odd], pins[odd]) if len(group)]


class Tethers:
    def __init__(
        self,
        memory: Memory,
        parts: Sequence[tuple[slice, Sheet, float]],
        points: Points,
        carried: Set[SceneItem],
    ) -> None:
        """Each sheet comes with its solver's compliance. Those `carried` get pins by attachments."""
        self._points, self._parts, self._gravity = points, parts, float(np.linalg.norm(points.gravity))
        self._pins = [np.unique(sheet.pins) for _, sheet, _ in parts]
        self._sets = [self._set_of(index) for index in range(len(parts))]
        count = sum(
            len(sheet)
            if sheet.cloth in carried and _strength(sheet, self._gravity, compliance)
            else len(own.ends)
            for (_, sheet, compliance), own in zip(parts, self._sets, strict=True)
        )
        count += -count % BLOCK
        self._ends, self._limits = memory.zeros(4 * count, dtype=int), memory.zeros(count, 4)
        self._lines = memory.zeros(FIELDS * count // BLOCK, BLOCK)
        self._upload()

    def __len__(self) -> int:
        return len(self._limits)

    def follow_pins(self) -> None:
        """Points have been tied or released."""
        is_fixed = self._points.offsets.read()[:, 3] == 0
        for index, (span, sheet, _) in enumerate(self._parts):
            pins = np.union1d(sheet.pins, np.flatnonzero(is_fixed[span] & (sheet.masses > 0)))
            if not np.array_equal(pins, self._pins[index]):
                self._pins[index] = pins
                self._sets[index] = self._set_of(index)
        self._upload()

    def _set_of(self, index: int) -> TetherSet:
        span, sheet, compliance = self._parts[index]
        ends, limits = tethers(sheet, self._pins[index], self._gravity, compliance)
        return TetherSet(ends + span.start, limits)

    def _upload(self) -> None:
        """The rows that are left over tie the spare point to itself."""
        ends, limits = map(np.concatenate, zip(*self._sets, strict=True))
        padding = (0, len(self) - len(ends)), (0, 0)
        self._ends.write(np.pad(ends, padding, constant_values=self._points.count).ravel())
        self._limits.write(np.pad(limits, padding, constant_values=1))

    def record_frame_start(self, recorder: Recorder, frame: float) -> None:
        points = self._points
        buffers = points.anchors, points.velocities, self._ends, self._limits, self._lines
        recorder.add("tethers", _measure, *buffers, frame, nanoseconds=10 * len(self))

    def record_pull(self, recorder: Recorder, offsets: Buffer, step: float) -> None:
        arguments = offsets, self._ends, self._lines, len(self) // width(), step**2
        recorder.add("tethers", _pull, *arguments, nanoseconds=2 * len(self))


@kernel
def _measure(
    serial: Template,
    anchors: Vec4Array,
    velocities: Vec4Array,
    ends: IntArray,
    limits: Vec4Array,
    lines: BlockArray,
    frame: float,
) -> None:
    """Pins that pull the cloth wider lengthen its tethers in proportion."""
    ti.loop_config(serialize=serial)
    for index in range(limits.shape[0]):
        point, pins = ends[4 * index], [ends[4 * index + 1], ends[4 * index + 2]]
        apart = anchors[pins[0]] - anchors[pins[1]] + frame * (velocities[pins[0]] - velocities[pins[1]])
        widening, first = max(apart.norm() / (limits[index][2] + TINY), 1.0), index // BLOCK * FIELDS
        for side in ti.static(range(2)):
            line = Vec4((anchors[point] - anchors[pins[side]]).xyz, (widening * limits[index][side]) ** 2)
            for part in ti.static(range(4)):
                lines[first + 4 * side + part][index % BLOCK] = line[part]
        lines[first + FIELDS - 1][index % BLOCK] = limits[index][3]


@macro
def _pull_block(
    offsets: Template, ends: Template, lines: Template, index: Template, step_squared: Template
) -> None:
    block = Block(index, step_squared, MOST_SLOTS)
    ids, fields = [block.ids(ends, 4, end) for end in range(3)], block.read(lines, FIELDS)
    point, move, longest = block.gather(offsets, ids[0]), 0, fields[-1] * pack(step_squared)
    for pins, held in zip(ids[1:], fields[:-1].reshape(2, 4), strict=True):
        line = held[:3] + (point.parts - block.gather(offsets, pins).parts)[:3] + move
        squared = line @ line
        excess = (squared - held[3]) / (squared + held[3])  # (L − reach) / L, to first order
        move -= clamped(excess, 0, longest / sqrt(squared + TINY**2)) * line
    block.scatter(offsets, ids[0], move, point)


@packed
@kernel
def _pull(
    serial: Template, offsets: Vec4Array, ends: IntArray, lines: BlockArray, blocks: int, step_squared: float
) -> None:
    ti.loop_config(serialize=serial)
    for block in range(blocks):
        _pull_block(offsets, ends, lines, block, step_squared)
