"""The time, for kernels."""

import numpy as np

from taichi_phys.runtime.language import FloatArray, Template, func, kernel, ti
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.recorder import Recorder

ORIGIN, STEP, TICKS = range(3)


class Clock:
    """Counts steps from a time that the host sets, so that no rounding builds up."""

    def __init__(self, memory: Memory, step: float) -> None:
        self.step, self.time, self.buffer = step, 0.0, memory.zeros(3)

    def set(self, time: float, step: float | None = None) -> None:
        self.time = time
        self.buffer.write(np.array([time, step or self.step, 0]))

    def record_tick(self, recorder: Recorder) -> None:
        recorder.add("predict", _tick, self.buffer, nanoseconds=1, serial=True)


@func
def now(clock: Template) -> float:
    return clock[ORIGIN] + clock[TICKS] * clock[STEP]


@kernel
def _tick(serial: Template, clock: FloatArray) -> None:
    ti.loop_config(serialize=serial)
    for _ in range(1):
        clock[TICKS] = clock[TICKS] + 1
