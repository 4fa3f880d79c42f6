"""The gas in a closed cloth.

It has its stated pressure from the volume at rest up to that of a ball with the cloth's area. Beyond either
end, pressure times volume is constant: so a flat cushion fills, a squeezed ball pushes back, and no balloon
swells without limit.
"""

import numpy as np

from taichi_phys.geometry import topology
from taichi_phys.particles.loads import Loads, corners_at
from taichi_phys.particles.sheet import Sheet
from taichi_phys.runtime.language import FloatArray, Int4Array, Template, Vec4, Vec4Array, kernel, ti
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.runtime.scan import CHUNK, chunks

MOST_COMPRESSION = 100.0
"""The pressure rises no further than this, so that it stays finite when the cloth is crushed flat."""


class Gas:
    def __init__(self, memory: Memory, sheet: Sheet, triangles: range, loads: Loads) -> None:
        surface = sheet.surface
        at_rest = topology.volume(surface.points, topology.wound_outwards(surface.points, surface.triangles))
        as_ball = surface.areas.sum() ** 1.5 / (6 * np.sqrt(np.pi))
        self._law = sheet.cloth.pressure, max(at_rest, as_ball / MOST_COMPRESSION**2), as_ball
        self._loads, self._triangles = loads, triangles
        self._sums = memory.zeros(chunks(len(triangles)) + 1)
        """The volume under each chunk of triangles, and then the pressure."""

    def record_forces(self, recorder: Recorder, ahead: float) -> None:
        loads, points, triangles = self._loads, self._loads.points, self._triangles
        state = points.anchors, points.offsets, points.velocities, loads.triangles, loads.forces, self._sums
        extent = triangles.start, triangles.stop, len(self._sums) - 1
        recorder.add(
            "pressure", _inflate, *state, *extent, *self._law, ahead, nanoseconds=20 * len(triangles)
        )


@kernel
def _inflate(
    serial: Template,
    anchors: Vec4Array,
    offsets: Vec4Array,
    velocities: Vec4Array,
    triangles: Int4Array,
    forces: Vec4Array,
    sums: FloatArray,
    first: int,
    end: int,
    chunk_count: int,
    pressure: float,
    least_volume: float,
    most_volume: float,
    ahead: float,
) -> None:
    ti.loop_config(serialize=serial)
    for chunk in range(chunk_count):
        total = 0.0
        for triangle in range(first + chunk * CHUNK, min(first + chunk * CHUNK + CHUNK, end)):
            a, b, c = corners_at(
                anchors, offsets, velocities, triangles[triangle], triangles[first][0], ahead
            )
            total += a.dot((b - a).cross(c - a)) / 6
        sums[chunk] = total
    ti.loop_config(serialize=serial)
    for _ in range(1):
        volume = 0.0
        for chunk in range(chunk_count):
            volume += sums[chunk]
        volume = max(volume, least_volume / MOST_COMPRESSION)
        sums[chunk_count] = pressure * min(max(volume, least_volume), most_volume) / volume
    ti.loop_config(serialize=serial)
    for triangle in range(first, end):
        a, b, c = corners_at(anchors, offsets, velocities, triangles[triangle], triangles[triangle][0], ahead)
        forces[triangle] = forces[triangle] + Vec4(sums[chunk_count] / 2 * (b - a).cross(c - a), 0.0)
