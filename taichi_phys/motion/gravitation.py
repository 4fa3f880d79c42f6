"""One MutualGravity, between points that may lie in several sets of buffers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Floats, Ints
from taichi_phys.motion.octree import STAGE, Octree
from taichi_phys.motion.points import rebased
from taichi_phys.runtime.lanes import optional
from taichi_phys.runtime.language import FloatArray, IntArray, Template, Vec4, Vec4Array, func, kernel, ti
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.recorder import Recorder, replay_of
from taichi_phys.scene.forces import MutualGravity


class Bodies(NamedTuple):
    """Some of the points in one set of buffers. One whose inverse mass is below zero is not there."""

    anchors: Buffer
    offsets: Buffer
    velocities: Buffer
    slots: Ints
    masses: Floats
    places: Buffer | None = None
    """Where each slot now is, in buffers that are kept sorted."""


class Gravitation:
    def __init__(self, memory: Memory, force: MutualGravity, parts: Sequence[Bodies]) -> None:
        self._force, ends = force, np.cumsum([len(part.slots) for part in parts]).tolist()
        self._tree = Octree(memory, ends[-1], force.opening_angle, force.softening)
        self._buffers = [part[:3] for part in parts]
        self._strengths = memory.upload(force.constant * np.concatenate([part.masses for part in parts]))
        unsorted = memory.zeros(0, dtype=int)
        self._indices = [
            (
                memory.upload(part.slots),
                part.places or unsorted,
                part.places is not None,
                end - len(part.slots),
            )
            for part, end in zip(parts, ends, strict=True)
        ]

    def record_solve(self, recorder: Recorder, ahead: float = 0.0, without: int | None = None) -> None:
        """For the positions after coasting for `ahead` seconds. One part's masses may be left out."""
        tree = self._tree
        for part, (buffers, indices) in enumerate(zip(self._buffers, self._indices, strict=True)):
            outputs = self._strengths, float(part != without), ahead, tree.sources, tree.remainders
            recorder.add(STAGE, _collect, *buffers, *indices, *outputs, nanoseconds=3 * len(indices[0]))
        tree.record(recorder)

    def record_add(self, recorder: Recorder, part: int, accelerations: Buffer, first: int = 0) -> None:
        """To those of a part's points, which start at `first`."""
        offsets, indices = self._buffers[part][1], self._indices[part]
        outputs = self._tree.pulls, accelerations, first
        recorder.add(STAGE, _add, offsets, *indices, *outputs, nanoseconds=3 * len(indices[0]))

    def energy(self) -> float:
        replay_of(self.record_solve).run()
        strengths, potentials = (
            buffer.read()[:, 3].astype(float) for buffer in (self._tree.sources, self._tree.pulls)
        )
        return float(strengths @ potentials) / self._force.constant / 2


@func
def _place(slots: Template, places: Template, is_sorted: int, index: int) -> int:
    return ti.select(is_sorted, optional(places, slots[index]), slots[index])


@kernel
def _collect(
    serial: Template,
    anchors: Vec4Array,
    offsets: Vec4Array,
    velocities: Vec4Array,
    slots: IntArray,
    places: IntArray,
    is_sorted: int,
    first: int,
    strengths: FloatArray,
    share: float,
    ahead: float,
    sources: Vec4Array,
    remainders: Vec4Array,
) -> None:
    ti.loop_config(serialize=serial)
    for index in range(slots.shape[0]):
        point = _place(slots, places, is_sorted, index)
        position, remainder = rebased(anchors[point], offsets[point] + ahead * velocities[point])
        strength = ti.select(offsets[point].w < 0, 0.0, share * strengths[first + index])
        sources[first + index], remainders[first + index] = Vec4(position.xyz, strength), remainder


@kernel
def _add(
    serial: Template,
    offsets: Vec4Array,
    slots: IntArray,
    places: IntArray,
    is_sorted: int,
    first: int,
    pulls: Vec4Array,
    accelerations: Vec4Array,
    start: int,
) -> None:
    ti.loop_config(serialize=serial)
    for index in range(slots.shape[0]):
        point = _place(slots, places, is_sorted, index)
        if offsets[point].w > 0:
            accelerations[start + point] = accelerations[start + point] + Vec4(pulls[first + index].xyz, 0.0)


def record_clear(recorder: Recorder, accelerations: Buffer) -> None:
    recorder.add(STAGE, _clear, accelerations, nanoseconds=len(accelerations))


@kernel
def _clear(serial: Template, accelerations: Vec4Array) -> None:
    ti.loop_config(serialize=serial)
    for point in range(accelerations.shape[0]):
        accelerations[point] = Vec4(0.0, 0.0, 0.0, accelerations[point].w)
