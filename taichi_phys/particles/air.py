"""Drag and lift on each triangle, in a wind with gusts.

The gusts are a sum of plane waves that shear the air without compressing it (Kraichnan 1970). They drift
with the wind, and turn over at their own speed.
"""

import numpy as np

from taichi_phys.arrays import lengths, unit
from taichi_phys.particles.loads import Loads, corners_at
from taichi_phys.runtime.language import Int4Array, Template, Vec3, Vec4, Vec4Array, kernel, ti
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.scene.forces import Wind

WAVES = 12
SMALLEST_EDDY = 1 / 8
"""Of the largest."""


class Air:
    def __init__(self, memory: Memory, wind: Wind, loads: Loads) -> None:
        self._wind, self._loads, self._mean = wind, loads, np.asarray(wind.velocity, float)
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
        self.velocities = memory.zeros(loads.points.count, 4)
        """Of the air at each point, over this frame."""

    def head_for(self, time: float) -> None:
        phases = (self._phases - self._frequencies * time) % (2 * np.pi)
        self._waves.write(
            np.column_stack([self._numbers, phases, self._amplitudes, 0 * phases]).reshape(-1, 4)
        )

    def record_frame_start(self, recorder: Recorder) -> None:
        points, waves = self._loads.points, len(self._phases)
        arguments = points.anchors, self._waves, waves, *self._mean, self.velocities
        recorder.add("wind", _blow, *arguments, nanoseconds=(1 + 10 * waves) * points.count)

    def record_forces(self, recorder: Recorder, ahead: float, held: float) -> None:
        wind, loads, points = self._wind, self._loads, self._loads.points
        state = (
            points.anchors,
            points.offsets,
            points.velocities,
            self.velocities,
            loads.triangles,
            loads.forces,
        )
        coefficients = [wind.density / 2 * value for value in (wind.drag, wind.lift, wind.skin_drag)]
        recorder.add("wind", _press, *state, *coefficients, ahead, held, nanoseconds=20 * len(loads.forces))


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


@kernel
def _press(
    serial: Template,
    anchors: Vec4Array,
    offsets: Vec4Array,
    velocities: Vec4Array,
    air: Vec4Array,
    triangles: Int4Array,
    forces: Vec4Array,
    drag: float,
    lift: float,
    skin_drag: float,
    ahead: float,
    held: float,
) -> None:
    """The three coefficients come multiplied by half the air's density."""
    ti.loop_config(serialize=serial)
    for triangle in range(forces.shape[0]):
        ids, flow = triangles[triangle], Vec3(0.0)
        a, b, c = corners_at(anchors, offsets, velocities, ids, ids[0], ahead)
        for k in ti.static(range(3)):
            flow += (air[ids[k]] - velocities[ids[k]]).xyz / 3
        across = (b - a).cross(c - a)
        area, speed = across.norm(1e-30) / 2, flow.norm(1e-12)
        normal = across / (2 * area)
        sine = normal.dot(flow) / speed  # of the angle of attack
        force = drag * abs(sine) * flow + lift * sine * (speed * normal - sine * flow)
        force += skin_drag * (flow - sine * speed * normal)
        # In a gale, a force that is held would carry light cloth past the speed of the air.
        overshoot = 2 * held * speed * max(drag, lift, skin_drag) / forces[triangle].w
        forces[triangle] = forces[triangle] + Vec4(force * (area * speed / max(overshoot, 1.0)), 0.0)
