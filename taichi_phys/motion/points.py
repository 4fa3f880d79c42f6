"""The state of every moving point in a world.

In f32, a velocity taken from two positions is 2% wrong at a height of 10 m, and zero at 1 km. So a point
is an anchor, fixed for a frame, plus a small offset, and all that happens within a frame happens to the
offset.
"""

import numpy as np

from taichi_phys.arrays import Floats, split_precision
from taichi_phys.runtime import wager
from taichi_phys.runtime.fours import Fours, FoursArray, across, fourths
from taichi_phys.runtime.language import (
    IntArray,
    Template,
    Vec4,
    Vec4Array,
    func,
    kernel,
    packed,
    ti,
)
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.recorder import Recorder

DIVERGED_SPEED = 1e5
"""m/s. Nothing that this simulator models moves so fast."""

NO_POINT = np.iinfo(np.int32).max


class Points:
    """Point masses. An immovable spare follows the last, as sweeps require.

    Buffers have four columns, so that a point is one 16-byte load. The fourth is zero, except in
    `offsets`, where it is the inverse mass: zero for a point that forces do not move.
    """

    def __init__(
        self,
        memory: Memory,
        masses: Floats,
        inverse_masses: Floats,
        gravity: Floats,
        scenery: tuple[int, int],
    ) -> None:
        """`scenery` counts the points that follow the spare: all of them, and the first that move."""
        self.count, self.masses = len(masses), masses
        self.moving_count = self.count + 1 + scenery[1]
        self.inverse_masses = np.r_[inverse_masses, 0]
        self.movable = self.inverse_masses > 0
        self.gravity = gravity
        self.anchors, self.velocities = (memory.zeros(self.count + 1 + scenery[0], 4) for _ in range(2))
        self.offsets = memory.upload(np.pad(self.inverse_masses[:, None], ((0, scenery[0]), (3, 0))))
        self.accelerations = memory.zeros(self.moving_count, 4)
        """From forces other than gravity, held until their owner updates them."""
        self.predicted = memory.zeros(self.moving_count, 4)
        """The offsets that the substep would end with if there were no constraints."""
        self._fours = [*map(Fours, (self.offsets, self.velocities, self.predicted, self.accelerations))]
        """These may take in some static points too, which stay as they are."""
        self.committer = Committer(
            memory, self.anchors, self.offsets, self.velocities, self.moving_count, DIVERGED_SPEED
        )

    def read_positions(self) -> Floats:
        return self.read_all_positions()[: self.count]

    def read_all_positions(self) -> Floats:
        return np.add(self.anchors.read()[:, :3], self.offsets.read()[:, :3], dtype=np.float64)

    def read_split_positions(self) -> tuple[Floats, Floats]:
        return self.anchors.read()[: self.count, :3], self.offsets.read()[: self.count, :3]

    def read_velocities(self) -> Floats:
        return self.velocities.read()[: self.count, :3].astype(np.float64)

    def write_positions(self, positions: Floats) -> None:
        self.write_split_positions(*split_precision(positions))

    def write_split_positions(self, anchors: Floats, offsets: Floats) -> None:
        self._write(self.anchors, anchors)
        self._write(self.offsets, offsets)

    def write_velocities(self, velocities: Floats) -> None:
        self._write(self.velocities, velocities)

    def _write(self, buffer: Buffer, vectors: Floats) -> None:
        values = buffer.read()
        values[: self.count, :3] = vectors
        buffer.write(values)

    def record_predict(self, recorder: Recorder, step: float) -> None:
        recorder.add("predict", _predict, *self._fours, *self.gravity, step, nanoseconds=self.count)

    def record_hold(self, recorder: Recorder) -> None:
        """Predict no move, so that `record_velocities` counts whatever moves the points next."""
        self.record_predict(recorder, 0.0)

    def record_velocities(self, recorder: Recorder, step: float) -> None:
        recorder.add("velocities", _correct_velocities, *self._fours[:3], 1 / step, nanoseconds=self.count)


class Committer:
    """Moves the anchors up to their points, and notices a point that is non-finite or faster than `limit`."""

    def __init__(
        self, memory: Memory, anchors: Buffer, offsets: Buffer, velocities: Buffer, count: int, limit: float
    ) -> None:
        self._first_diverged, self._count, self.limit = memory.upload(np.array([NO_POINT])), count, limit
        self._buffers = anchors, offsets, velocities, self._first_diverged

    def record(self, recorder: Recorder) -> None:
        recorder.add("commit", _commit, *self._buffers, self._count, self.limit, nanoseconds=3 * self._count)

    def take_first_diverged(self) -> int | None:
        """The lowest such point. Waits for the device."""
        point = wager.answer(self._first_diverged, usual=NO_POINT)
        if point == NO_POINT:
            return None
        self._first_diverged.write(np.array([NO_POINT]))
        return point


@func
def rebased(anchor: Vec4, offset: Vec4) -> Template:
    """Move an anchor by its offset. What the rounding loses is the new offset."""
    total = anchor + Vec4(offset.xyz, 0.0)
    # Without the last bit: a shader compiler would simplify (anchor + offset) - anchor to offset.
    moved = Vec4([ti.bit_cast(ti.bit_cast(total[k], ti.i32) & -2, ti.f32) for k in ti.static(range(4))])
    return moved, offset - (moved - anchor)


@packed
@kernel
def _predict(
    serial: Template,
    offsets: FoursArray,
    velocities: FoursArray,
    predicted: FoursArray,
    accelerations: FoursArray,
    gravity_x: float,
    gravity_y: float,
    gravity_z: float,
    step: float,
) -> None:
    """Symplectic Euler. An immovable point keeps its velocity, which is how a pin follows its motion."""
    ti.loop_config(serialize=serial)
    for point in range(predicted.shape[0]):
        start = offsets[point]
        acceleration = across(start, gravity_x, gravity_y, gravity_z, 0.0) + accelerations[point]
        velocity = velocities[point] + ti.select(fourths(start) > 0, step, 0.0) * acceleration
        end = start + step * velocity
        velocities[point], offsets[point], predicted[point] = velocity, end, end


@packed
@kernel
def _correct_velocities(
    serial: Template, offsets: FoursArray, velocities: FoursArray, predicted: FoursArray, rate: float
) -> None:
    """Only what the constraints did is divided by the step, so free flight gains no rounding error."""
    ti.loop_config(serialize=serial)
    for point in range(predicted.shape[0]):
        velocities[point] = velocities[point] + rate * (offsets[point] - predicted[point])


@kernel
def _commit(
    serial: Template,
    anchors: Vec4Array,
    offsets: Vec4Array,
    velocities: Vec4Array,
    first_diverged: IntArray,
    count: int,
    limit: float,
) -> None:
    ti.loop_config(serialize=serial)
    for point in range(count):
        anchors[point], offsets[point] = rebased(anchors[point], offsets[point])
        if not velocities[point].xyz.norm_sqr() < limit**2:
            ti.atomic_min(first_diverged[0], point)
