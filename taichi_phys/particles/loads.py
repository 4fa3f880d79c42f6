"""Forces that act on triangles, shared out among their corners."""

from collections.abc import Sequence

import numpy as np

from taichi_phys.geometry import topology
from taichi_phys.motion.points import Points
from taichi_phys.particles.sheet import Sheet
from taichi_phys.runtime.language import IntArray, Template, Vec3, Vec4, Vec4Array, func, kernel, ti
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.recorder import Recorder


class Loads:
    def __init__(self, memory: Memory, parts: Sequence[tuple[slice, Sheet]], points: Points) -> None:
        self.points = points
        wound = [
            span.start + topology.wound_outwards(s.surface.points, s.surface.triangles) for span, s in parts
        ]
        ends = np.cumsum([len(part) for part in wound]).tolist()
        self.ranges = [range(end - len(part), end) for end, part in zip(ends, wound, strict=True)]
        """Each sheet's triangles."""
        corners = np.concatenate(wound)
        self.triangles = memory.upload(np.pad(corners, ((0, 0), (0, 1))))
        densities = np.concatenate([np.full(len(s.surface.areas), s.cloth.fabric.density) for _, s in parts])
        self.forces = memory.upload(np.pad(densities[:, None], ((0, 0), (3, 0))))
        """On each triangle, N; and its mass per area."""
        self._starts = memory.upload(
            np.r_[0, np.cumsum(np.bincount(corners.ravel(), minlength=points.count))]
        )
        self._members = memory.upload(np.argsort(corners.ravel(), kind="stable") // 3)

    def record_spread(self, recorder: Recorder) -> None:
        """Add the forces to the points' accelerations, and clear them."""
        buffers = self.forces, self._starts, self._members, self.points.offsets, self.points.accelerations
        recorder.add("loads", _spread, *buffers, nanoseconds=10 * self.points.count)


@func
def position_at(
    anchors: Template, offsets: Template, velocities: Template, point: int, origin: int, time: float
) -> Vec3:
    """From another point's anchor, after coasting for `time`."""
    return ((anchors[point] - anchors[origin]) + (offsets[point] + time * velocities[point])).xyz


@func
def corners_at(
    anchors: Template, offsets: Template, velocities: Template, ids: Template, origin: int, time: float
) -> Template:
    return [position_at(anchors, offsets, velocities, ids[k], origin, time) for k in ti.static(range(3))]


@kernel
def _spread(
    serial: Template,
    forces: Vec4Array,
    starts: IntArray,
    members: IntArray,
    offsets: Vec4Array,
    accelerations: Vec4Array,
) -> None:
    ti.loop_config(serialize=serial)
    for point in range(starts.shape[0] - 1):
        total = Vec3(0.0)
        for member in range(starts[point], starts[point + 1]):
            total += forces[members[member]].xyz
        accelerations[point] = accelerations[point] + Vec4(total * (offsets[point].w / 3), 0.0)
    ti.loop_config(serialize=serial)
    for triangle in range(forces.shape[0]):
        forces[triangle] = Vec4(0.0, 0.0, 0.0, forces[triangle].w)
