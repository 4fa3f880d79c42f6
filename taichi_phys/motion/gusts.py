"""The wind's velocity.

Gusts are a sum of plane waves that shear the air without compressing it (Kraichnan 1970). They drift with
the wind, and turn over at their own speed.
"""

import numpy as np

from taichi_phys.arrays import lengths, unit
from taichi_phys.runtime.language import Template, Vec4, Vec4Array, kernel, ti
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.scene.forces import Wind

WAVES = 12
SMALLEST_EDDY = 1 / 8
"""Of the largest."""


class Gusts:
    def __init__(self, memory: Memory, wind: Wind) -> None:
        self._mean = np.asarray(wind.velocity, float)
        rng, gust = np.random.default_rng(wind.seed), wind.turbulence * float(lengths(self._mean))
        wavelengths = wind.eddy_size * np.geomspace(1, SMALLEST_EDDY, WAVES if gust else 0)
        self._numbers = unit(rng.normal(size=(len(wavelengths), 3))) * (2 * np.pi / wavelengths[:, None])
        sizes = np.cbrt(wavelengths)  # Kolmogorov's law
        sizes *= gust * np.sqrt(6 / (sizes @ sizes or 1))
        self._amplitudes = (
            unit(np.cross(self._numbers, rng.normal(size=self._numbers.shape))) * sizes[:, None]
        )
        self._phases = rng.uniform(0, 2 * np.pi, len(sizes))
        self._frequencies = self._numbers @ self._mean + lengths(self._numbers) * sizes * rng.normal(
            size=len(sizes)
        )
        self._waves = memory.zeros(2 * len(sizes), 4)
        """For each wave: its wave vector and phase, and then its amplitude."""

    def head_for(self, time: float) -> None:
        phases = (self._phases - self._frequencies * time) % (2 * np.pi)
        self._waves.write(
            np.column_stack([self._numbers, phases, self._amplitudes, 0 * phases]).reshape(-1, 4)
        )

    def record(self, recorder: Recorder, anchors: Buffer, air: Buffer) -> None:
        """Find the air's velocity at each point."""
        waves = len(self._phases)
        recorder.add(
            "wind",
            _blow,
            anchors,
            self._waves,
            waves,
            *self._mean,
            air,
            nanoseconds=(1 + 10 * waves) * len(air),
        )


@kernel
def _blow(
    serial: Template,
    anchors: Vec4Array,
    waves: Vec4Array,
    count: int,
    mean_x: float,
    mean_y: float,
    mean_z: float,
    air: Vec4Array,
) -> None:
    ti.loop_config(serialize=serial)
    for point in range(air.shape[0]):
        velocity = Vec4(mean_x, mean_y, mean_z, 0.0)
        for wave in range(count):
            velocity += waves[2 * wave + 1] * ti.sin(waves[2 * wave].dot(Vec4(anchors[point].xyz, 1.0)))
        air[point] = velocity
