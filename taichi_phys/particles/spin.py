"""Takes back the spin that a sweep gives to taut, free cloth.

Each constraint turns nothing about the positions that it sees, but those before it have already moved them.
Under a steady tension that error is a steady torque, and a balloon would spin by itself. A blow from
another object would lose some angular momentum.
"""

from collections.abc import Sequence

import numpy as np

from taichi_phys.motion.points import Points
from taichi_phys.particles.sheet import Sheet
from taichi_phys.runtime.language import Template, Vec3, Vec4, Vec4Array, func, kernel, ti
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.runtime.scan import CHUNK, chunks
from taichi_phys.scene.attachment import Attachment
from taichi_phys.scene.bodies import is_dynamic
from taichi_phys.scene.deformable import Deformable
from taichi_phys.scene.matter import Matter
from taichi_phys.scene.objects import SceneItem

SUMS = 4
"""Rows for a chunk of points: Σm·r and Σm; Σm·r×Δ; and the diagonal and the rest of Σm·r·rᵀ."""


def is_needed(sheet: Sheet, items: Sequence[SceneItem]) -> bool:
    cloth = sheet.cloth
    if len(sheet.pins) or any(isinstance(item, Attachment) and item.obj is cloth for item in items):
        return False
    return bool(cloth.pressure) or sum(isinstance(i, Deformable | Matter) or is_dynamic(i) for i in items) > 1


class SpinKeeper:
    def __init__(self, memory: Memory, points: Points, span: slice) -> None:
        self._points, self._first, self._end = points, span.start, span.stop
        self._origin = span.start + int(np.argmax(points.masses[span]))
        self._sums = memory.zeros(SUMS * (chunks(self._end - self._first) + 1), 4)

    def record(self, recorder: Recorder, step: float) -> None:
        """After a substep's first sweep, before anything else has moved the points."""
        points, count = self._points, self._end - self._first
        buffers = points.anchors, points.offsets, points.predicted, points.velocities, self._sums
        extent = self._first, self._end, self._origin, chunks(count)
        recorder.add("spin", _unturn, *buffers, *extent, step, nanoseconds=10 * count)


@func
def _arm(
    anchors: Template, predicted: Template, velocities: Template, point: int, origin: int, step: float
) -> Vec3:
    return ((anchors[point] - anchors[origin]) + (predicted[point] - step * velocities[point])).xyz


@kernel
def _unturn(
    serial: Template,
    anchors: Vec4Array,
    offsets: Vec4Array,
    predicted: Vec4Array,
    velocities: Vec4Array,
    sums: Vec4Array,
    first: int,
    end: int,
    origin: int,
    chunk_count: int,
    step: float,
) -> None:
    ti.loop_config(serialize=serial)
    for chunk in range(chunk_count):
        totals = [Vec4(0.0) for _ in ti.static(range(SUMS))]
        for point in range(first + chunk * CHUNK, min(first + chunk * CHUNK + CHUNK, end)):
            if offsets[point].w > 0:
                arm, move = (
                    _arm(anchors, predicted, velocities, point, origin, step),
                    offsets[point] - predicted[point],
                )
                terms = [
                    Vec4(arm, 1.0),
                    Vec4(arm.cross(move.xyz), 0.0),
                    Vec4(arm * arm, 0.0),
                    Vec4(arm * arm.yzx, 0.0),
                ]
                for row in ti.static(range(SUMS)):
                    totals[row] += terms[row] * (offsets[origin].w / offsets[point].w)
        for row in ti.static(range(SUMS)):
            sums[SUMS * chunk + row] = totals[row]
    ti.loop_config(serialize=serial)
    for _ in range(1):
        totals = [Vec4(0.0) for _ in ti.static(range(SUMS))]
        for chunk in range(chunk_count):
            for row in ti.static(range(SUMS)):
                totals[row] += sums[SUMS * chunk + row]
        centre, moment, squares, products = [totals[row].xyz / totals[0].w for row in ti.static(range(SUMS))]
        xx, yy, zz = squares - centre * centre
        xy, yz, zx = products - centre * centre.yzx
        inertia = ti.Matrix([[yy + zz, -xy, -zx], [-xy, zz + xx, -yz], [-zx, -yz, xx + yy]])
        sums[SUMS * chunk_count] = Vec4(centre, 0.0)
        sums[SUMS * chunk_count + 1] = Vec4(inertia.inverse() @ moment, 0.0)
    ti.loop_config(serialize=serial)
    for point in range(first, end):
        if offsets[point].w > 0:
            arm = _arm(anchors, predicted, velocities, point, origin, step) - sums[SUMS * chunk_count].xyz
            offsets[point] = offsets[point] - Vec4(sums[SUMS * chunk_count + 1].xyz.cross(arm), 0.0)
