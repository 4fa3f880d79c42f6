"""What is too thin for four samples a pixel, drawn over a finished picture: specks and lines.

Each is a rectangle, and gives a pixel as much ink as it covers of it. So its total is the same wherever it
lies, and a line's pieces join without a seam. Ink adds up in any order, and surfaces in front hide it.
"""

import math

import numpy as np

from taichi_phys.render import shading
from taichi_phys.render.discs import FAR, projected
from taichi_phys.render.stage import LIGHT, SHADOW_PIXELS, Stage, depth_of_floor, sunlit_share
from taichi_phys.render.tiles import TILE, pixels_within, reach
from taichi_phys.render.trails import Lines
from taichi_phys.render.view import View
from taichi_phys.runtime.compiler import launch
from taichi_phys.runtime.language import (
    Int4Array,
    IntArray,
    Template,
    Vec2,
    Vec4,
    Vec4Array,
    func,
    kernel,
    ti,
)
from taichi_phys.runtime.memory import Buffer, Memory

WIDTH = 1.5
"""Of a speck or a line, in pixels, in a picture up to TALL pixels high. Beyond that, lines widen."""
TALL = 720

LINE_INK = 1.6
SHADED = 0.7
"""The brightness of a speck that is out of the sun."""

ENDS, FORM, PAINT, STROKE_ROWS = range(4)
"""A stroke's rows: its two ends in pixels; their depths and its width; its colour and its ink."""


class Ink:
    def __init__(self, memory: Memory, stage: Stage) -> None:
        self._memory, self._stage = memory, stage
        self._lines, self._strokes, self._sums = (memory.zeros(0, 4) for _ in range(3))
        self._specks = memory.zeros(0, dtype=int)

    def draw(self, image: Buffer, lines: Lines, view: View) -> None:
        """After the stage is set."""
        memory, stage, seen, lists = self._memory, self._stage, self._stage.seen, self._stage.seen.lists
        specks, count = len(stage.specks), len(stage.specks) + len(lines.starts)
        if not count:
            return
        ends = [np.column_stack([end - view.target, lines.lifts]) for end in (lines.starts, lines.ends)]
        memory.refill(self._lines, np.stack([*ends, lines.paints], axis=1).reshape(-1, 4))
        memory.refill(self._specks, stage.specks)
        memory.reserve(self._strokes, STROKE_ROWS * count)
        memory.reserve(self._sums, len(image))
        screen = seen.width, seen.height, seen.columns
        launch(
            _lay_strokes,
            *(stage.setup, stage.lit.busy, stage.lit.depths),
            *(self._specks, stage.balls, stage.paints, specks, self._lines, count),
            *(seen.matrix, seen.focal, seen.near, self._strokes, lists.reaches(count), *screen),
        )
        lists.sort()
        for batch in lists.batches():
            launch(
                _add_ink,
                *(stage.setup, self._strokes, seen.tile_order, lists.starts, lists.listed, *batch),
                *(seen.busy, seen.depths, self._sums, *screen),
            )
        launch(_print, self._sums, image)


@func
def _bounds(ends: Vec4, thickness: float, width: int, height: int) -> Template:
    half = thickness / 2
    return pixels_within(min(ends.xy, ends.zw) - half, max(ends.xy, ends.zw) + half, width, height)


@func
def _overlap(at: float, low: float, high: float) -> float:
    """Of a range, with a pixel's width about `at`."""
    return max(min(at + 0.5, high) - max(at - 0.5, low), 0.0)


@kernel
def _lay_strokes(
    setup: Vec4Array,
    sun_busy: IntArray,
    sun_depths: Vec4Array,
    specks: IntArray,
    balls: Vec4Array,
    paints: Vec4Array,
    speck_count: int,
    lines: Vec4Array,
    count: int,
    matrix: Vec4Array,
    focal: float,
    near: float,
    strokes: Vec4Array,
    reaches: Int4Array,
    width: int,
    height: int,
    columns: int,
) -> None:
    """`lines` has three rows for each: its ends, each with its lift, and its paint."""
    for index in range(count):
        a, b, paint, thickness, nearer = Vec4(0.0), Vec4(0.0), Vec4(0.0), WIDTH, 1.0
        if index < speck_count:
            ball = balls[specks[index]]
            centre = projected(matrix, ball.xyz)
            half = Vec4(WIDTH / 2 * centre.w, 0.0, 0.0, 0.0)
            area = math.pi * (ball.w * focal / max(centre.w, near)) ** 2
            sunniest = ball.xyz + setup[LIGHT].xyz * abs(ball.w)
            sunlit = sunlit_share(setup, sun_busy, sun_depths, SHADOW_PIXELS, sunniest)
            color = paints[specks[index]].xyz * ti.math.mix(SHADED, 1.0, sunlit)
            a, b, paint = centre - half, centre + half, Vec4(color, area / WIDTH**2)
        else:
            row = 3 * (index - speck_count)
            a, b = projected(matrix, lines[row].xyz), projected(matrix, lines[row + 1].xyz)
            paint, thickness = lines[row + 2] * Vec4(1, 1, 1, LINE_INK), WIDTH * max(height / TALL, 1.0)
            nearer = max(1 - lines[row].w / focal, 0.0)
        ends = Vec4(a.xy / max(a.w, near), b.xy / max(b.w, near))
        strokes[STROKE_ROWS * index + ENDS], strokes[STROKE_ROWS * index + PAINT] = ends, paint
        strokes[STROKE_ROWS * index + FORM] = Vec4(nearer * a.z, nearer * b.z, thickness, 0.0)
        low, high = _bounds(ends, thickness, width, height)
        reaches[index] = reach(low, high, min(a.z, b.z) >= near, columns)


@kernel
def _add_ink(
    setup: Vec4Array,
    strokes: Vec4Array,
    tile_order: IntArray,
    starts: IntArray,
    listed: IntArray,
    begin: int,
    end: int,
    busy: IntArray,
    depths: Vec4Array,
    sums: Vec4Array,
    width: int,
    height: int,
    columns: int,
) -> None:
    for turn in range(tile_order.shape[0]):
        tile = tile_order[turn]
        corner = TILE * ti.Vector([tile % columns, tile // columns])
        beyond = min(corner + TILE, ti.Vector([width, height]))
        for entry in range(starts[tile] + begin, min(starts[tile] + end, starts[tile + 1])):
            ends, form, paint = [strokes[STROKE_ROWS * listed[entry] + row] for row in ti.static(range(3))]
            low, high = _bounds(ends, form.z, width, height)
            length = max((ends.zw - ends.xy).norm(), 1e-6)
            heading = (ends.zw - ends.xy) / length
            for y in range(max(low.y, corner.y), min(high.y, beyond.y)):
                floor = depth_of_floor(setup, y - int(form.z))  # so that a line lying on it is whole
                for x in range(max(low.x, corner.x), min(high.x, beyond.x)):
                    offset = Vec2(x, y) + 0.5 - ends.xy
                    along, across = offset.dot(heading), offset.cross(heading)
                    ink = paint.w * _overlap(along, 0.0, length) * _overlap(across, -form.z / 2, form.z / 2)
                    if ink > 0:
                        depth, held = (
                            ti.math.mix(form.x, form.y, min(max(along / length, 0.0), 1.0)),
                            Vec4(FAR),
                        )
                        if busy[tile]:
                            held = depths[y * width + x]
                        ink *= ti.select(depth < min(held, floor), Vec4(0.25), 0.0).sum()
                        sums[y * width + x] = sums[y * width + x] + ink * Vec4(paint.xyz, 1.0)


@kernel
def _print(sums: Vec4Array, image: IntArray) -> None:
    """Move the ink onto the picture, which leaves the sums at zero for the next."""
    for pixel in range(image.shape[0]):
        total = sums[pixel]
        if total.w > 0:
            opacity = total.w / ti.sqrt(1 + total.w * total.w)  # eased, so that a crowd shows its density
            color = ti.math.mix(shading.color_of(image[pixel]), total.xyz / total.w, opacity)
            image[pixel], sums[pixel] = shading.packed(color), Vec4(0.0)
