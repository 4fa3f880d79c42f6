"""Watches for cloth that is stretched past its limit.

The load is the greatest principal stress over the stretch stiffness. Along a thread, and in any direction
of an isotropic sheet, that is the strain; and loosely woven cloth does not tear merely by being skewed.
"""

from collections.abc import Sequence

import numpy as np

from taichi_phys.arrays import Flags, Ints
from taichi_phys.geometry.cracks import cracked
from taichi_phys.motion.points import Points
from taichi_phys.particles import stretch
from taichi_phys.particles.sheet import Sheet
from taichi_phys.runtime.language import Int4Array, IntArray, Template, Vec4, Vec4Array, kernel, ti
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.recorder import Recorder

ISOTROPIC_SHEAR = 0.5
"""Over the stretch stiffness, with no Poisson effect."""


class Tearing:
    def __init__(
        self, memory: Memory, parts: Sequence[tuple[slice, Sheet]], points: Points, sewn: Ints
    ) -> None:
        self._parts, self._points = parts, points
        self._whole: Flags = ~points.movable
        self._whole[sewn] = True
        weak = [(span, sheet) for span, sheet in parts if sheet.cloth.fabric.tear_strain is not None]
        corners = np.concatenate([span.start + sheet.surface.triangles for span, sheet in weak])
        self._triangles = memory.upload(np.pad(corners, ((0, 0), (0, 1))))
        self._weaves = memory.upload(np.concatenate([sheet.triangles.rest for _, sheet in weak]))
        limits = [np.tile(_limits(sheet), (len(sheet.surface.areas), 1)) for _, sheet in weak]
        self._limits = memory.upload(np.concatenate(limits))
        self._loads, self._is_over = memory.zeros(len(corners), 4), memory.zeros(1, dtype=int)
        """The direction of each triangle's pull, and its share of the limit."""

    def record(self, recorder: Recorder) -> None:
        points, constants = self._points, (self._triangles, self._weaves, self._limits)
        buffers = points.anchors, points.offsets, *constants, self._loads, self._is_over
        recorder.add("tearing", _weigh, *buffers, nanoseconds=40 * len(self._loads))

    def torn(self) -> list[Ints] | None:
        """Each sheet's triangles, if the last frame tore any."""
        if not self._is_over.take_flag():
            return None
        loads, positions, results = self._loads.read(), self._points.read_positions(), []
        for span, sheet in self._parts:
            triangles = sheet.surface.triangles
            if sheet.cloth.fabric.tear_strain is not None:
                own, loads = np.split(loads, [len(triangles)])
                triangles = cracked(triangles, positions[span], own[:, 3], own[:, :3], self._whole[span])
            results.append(triangles)
        has_grown = any(new.max() >= len(sheet) for new, (_, sheet) in zip(results, self._parts, strict=True))
        return results if has_grown else None


def _limits(sheet: Sheet) -> tuple[float, ...]:
    *along, shear = stretch.moduli(sheet.cloth.fabric)
    share = shear / min(along) if shear < ISOTROPIC_SHEAR * min(along) else ISOTROPIC_SHEAR
    return sheet.cloth.fabric.tear_strain or 0, share, 0, 0


@kernel
def _weigh(
    serial: Template,
    anchors: Vec4Array,
    offsets: Vec4Array,
    triangles: Int4Array,
    weaves: Vec4Array,
    limits: Vec4Array,
    loads: Vec4Array,
    is_over: IntArray,
) -> None:
    ti.loop_config(serialize=serial)
    for triangle in range(loads.shape[0]):
        ids, weave, limit = triangles[triangle], weaves[triangle], limits[triangle]
        first, second = [
            ((anchors[ids[k]] - anchors[ids[0]]) + (offsets[ids[k]] - offsets[ids[0]])).xyz
            for k in ti.static((1, 2))
        ]
        u, v = weave[0] * first + weave[1] * second, weave[2] * first + weave[3] * second
        warp, weft = u.norm(1e-12), v.norm(1e-12)
        unequal, skew = (warp - weft) / 2, limit.y * u.dot(v) / (warp * weft)
        load = ((warp + weft) / 2 - 1 + ti.sqrt(unequal**2 + skew**2)) / limit.x  # Mohr's circle
        angle = ti.atan2(skew, unequal + 1e-30) / 2
        loads[triangle] = Vec4((ti.cos(angle) / warp * u + ti.sin(angle) / weft * v).normalized(1e-12), load)
        if load > 1:
            is_over[0] = 1
