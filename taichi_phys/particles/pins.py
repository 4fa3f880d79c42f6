"""Pins that follow a function of time."""

from collections.abc import Sequence

import numpy as np

from taichi_phys.arrays import split_precision
from taichi_phys.motion.points import Points
from taichi_phys.particles.point_set import PointSet
from taichi_phys.runtime.language import IntArray, Template, Vec4, Vec4Array, kernel, ti
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.recorder import Recorder


class MovingPins:
    """Gives each such pin the velocity that takes it to its target in one frame."""

    def __init__(self, memory: Memory, points: Points, parts: Sequence[tuple[slice, PointSet]]) -> None:
        driven = [(span, each) for span, each in parts if len(each.driven)]
        self._points, self._driven = points, [each for _, each in driven]
        pins = np.concatenate([np.zeros(0, int), *(span.start + each.driven for span, each in driven)])
        self._pins = memory.upload(pins)
        self._targets = memory.zeros(2 * len(pins), 4)
        """Each pin's target as two rows: an anchor, and an offset from it."""

    def aim(self, time: float) -> None:
        if not self._driven:
            return
        targets = np.concatenate([each.pin_targets(time) for each in self._driven])
        rows = np.zeros((len(targets), 2, 4), np.float32)
        rows[:, 0, :3], rows[:, 1, :3] = split_precision(targets)
        self._targets.write(rows.reshape(-1, 4))

    def record(self, recorder: Recorder, frame: float) -> None:
        points = self._points
        buffers = points.anchors, points.offsets, points.velocities, self._pins, self._targets
        recorder.add("pins", _steer, *buffers, frame, nanoseconds=5 * len(self._pins))


@kernel
def _steer(
    serial: Template,
    anchors: Vec4Array,
    offsets: Vec4Array,
    velocities: Vec4Array,
    pins: IntArray,
    targets: Vec4Array,
    frame: float,
) -> None:
    ti.loop_config(serialize=serial)
    for index in range(pins.shape[0]):
        pin = pins[index]
        way = (targets[2 * index] - anchors[pin]) + (targets[2 * index + 1] - offsets[pin])
        velocities[pin] = Vec4(way.xyz / frame, 0.0)
