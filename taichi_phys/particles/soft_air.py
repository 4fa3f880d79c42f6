"""The wind's drag on soft bodies: that of a sphere with the same area, spread over their surface."""

from collections.abc import Sequence

import numpy as np

from taichi_phys.arrays import lengths
from taichi_phys.geometry import topology
from taichi_phys.motion.gusts import Gusts
from taichi_phys.motion.points import Points
from taichi_phys.particles.air import SPHERE_DRAG
from taichi_phys.particles.soft_solid import SoftSolid
from taichi_phys.runtime.language import FloatArray, Template, Vec4Array, kernel, ti
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.runtime.vectors import length
from taichi_phys.scene.forces import Wind


class SoftAir:
    def __init__(
        self, memory: Memory, wind: Wind, parts: Sequence[tuple[slice, SoftSolid]], points: Points
    ) -> None:
        self._points, self.gusts, self._air = points, Gusts(memory, wind), memory.zeros(points.count, 4)
        areas = np.zeros(points.count)
        for span, solid in parts:
            thirds = lengths(topology.area_vectors(solid.rest, solid.skin.triangles)).repeat(3) / 3
            areas[span] = np.bincount(solid.skin.triangles.ravel(), thirds, len(solid))
        self._sails = memory.upload(SPHERE_DRAG * wind.density * areas / (4 * np.pi))

    def record_frame_start(self, recorder: Recorder) -> None:
        self.gusts.record(recorder, self._points.anchors, self._air)

    def record_drag(self, recorder: Recorder, step: float) -> None:
        buffers = self._air, self._sails, self._points.offsets, self._points.velocities
        recorder.add("wind", _drag, *buffers, step, nanoseconds=3 * self._points.count)


@kernel
def _drag(
    serial: Template,
    air: Vec4Array,
    sails: FloatArray,
    offsets: Vec4Array,
    velocities: Vec4Array,
    step: float,
) -> None:
    """Exact for a steady wind, so no gale carries a point past the speed of the air."""
    ti.loop_config(serialize=serial)
    for point in range(sails.shape[0]):
        flow = air[point] - velocities[point]
        share = step * sails[point] * offsets[point].w * length(flow)
        velocities[point] = velocities[point] + flow * (share / (1 + share))
