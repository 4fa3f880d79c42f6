"""The wind's drag on ropes, as on long cylinders."""

import math
from collections.abc import Sequence

import numpy as np

from taichi_phys.motion.gusts import Gusts
from taichi_phys.motion.points import Points
from taichi_phys.particles.strand import Strand
from taichi_phys.runtime.language import Int4Array, Template, Vec4, Vec4Array, kernel, ti
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.runtime.vectors import dot, length, unit
from taichi_phys.scene.forces import Wind

CYLINDER_DRAG = 1.2
"""The coefficient across the flow, for Reynolds numbers from about 100 to 200,000."""


class RopeWind:
    def __init__(
        self, memory: Memory, wind: Wind, parts: Sequence[tuple[slice, Strand]], points: Points
    ) -> None:
        self._points, self.gusts, self._air = points, Gusts(memory, wind), memory.zeros(parts[-1][0].stop, 4)
        rows, sails = [], []
        for span, strand in parts:
            own = np.arange(span.start, span.stop)
            rows.append(np.column_stack([own, (own - 1).clip(own[0]), (own + 1).clip(max=own[-1]), 0 * own]))
            # A side of Wind's skin_drag for each length of the circumference.
            coefficients = CYLINDER_DRAG, math.pi * wind.skin_drag / 2, 0, 0
            sails.append(np.outer(wind.density * strand.rope.radius * strand.shares, coefficients))
        self._neighbours = memory.upload(np.concatenate(rows))
        """Each point, the one before and the one after."""
        self._sails = memory.upload(np.concatenate(sails))
        """The force on each point over the speed squared: across the rope, and along it."""

    def record_frame_start(self, recorder: Recorder) -> None:
        self.gusts.record(recorder, self._points.anchors, self._air)

    def record_drag(self, recorder: Recorder, step: float) -> None:
        points = self._points
        buffers = points.anchors, points.offsets, points.velocities, self._air, self._neighbours, self._sails
        recorder.add("wind", _drag, *buffers, step, nanoseconds=15 * len(self._sails))


@kernel
def _drag(
    serial: Template,
    anchors: Vec4Array,
    offsets: Vec4Array,
    velocities: Vec4Array,
    air: Vec4Array,
    neighbours: Int4Array,
    sails: Vec4Array,
    step: float,
) -> None:
    """Each part of the flow drags by its own square. The step is exact, so no gale overshoots."""
    ti.loop_config(serialize=serial)
    for index in range(sails.shape[0]):
        point, before, after, _ = neighbours[index]
        tangent = unit(((anchors[after] - anchors[before]) + (offsets[after] - offsets[before])).xyz)
        flow = (air[point] - velocities[point]).xyz
        along = dot(flow, tangent) * tangent
        rates = step * offsets[point].w * sails[index].xy * (length(flow - along), length(along))
        shares = rates / (1 + rates)
        velocities[point] = velocities[point] + Vec4(shares.x * (flow - along) + shares.y * along, 0.0)
