"""Applies the inverses of soft_inverse.py on the device."""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from taichi_phys.arrays import Floats, reciprocal
from taichi_phys.particles.soft_inverse import Terms, inverse_of
from taichi_phys.particles.soft_solid import SoftSolid
from taichi_phys.runtime.lanes import store
from taichi_phys.runtime.language import IntArray, Template, Vec4, Vec4Array, kernel, rolled, ti
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.recorder import Recorder

STAGE = "stiff solids"


class Preconditioner:
    """For M + (h² + damping·h)·K, over each body's mean mass."""

    def __init__(self, memory: Memory, parts: Sequence[tuple[slice, SoftSolid]], step: float) -> None:
        self._memory, self._parts, self._step = memory, parts, step
        self.vectors, self._blocks = memory.zeros(0, 4), memory.zeros(0, 4)
        """At each point: given in the body's axes at rest, and replaced by the answer."""
        self._indices = [memory.zeros(0, dtype=int) for _ in range(3)]
        self._stages: list[tuple[int, int, int]] = []

    def build(self, inverse_masses: Floats) -> None:
        terms, spare = list[Terms](), len(inverse_masses)
        for span, solid in self._parts:
            if len(free := np.flatnonzero(inverse_masses[span])):
                masses, unknowns = (
                    reciprocal(inverse_masses[span]),
                    (3 * free[:, None] + np.arange(3)).ravel(),
                )
                stiffness = self._step * (self._step + solid.body.damping) * solid.tets.matrix(len(solid))
                matrix = sparse.csr_array(stiffness + sparse.diags_array(masses.repeat(3))) / solid.mean_mass
                system = matrix[unknowns][:, unknowns], masses[free] / solid.mean_mass
                own, spare = inverse_of(*system, solid.rest[free], span.start + free, spare)
                terms += own
        self._memory.refill(self.vectors, np.zeros((spare, 4)))
        self._stages = self._upload(Terms(*map(np.concatenate, zip(*terms, strict=True)))) if terms else []

    def _upload(self, terms: Terms) -> list[tuple[int, int, int]]:
        """Returns each stage's first and end row, and its count of blocks."""
        keys = terms.stages.astype(np.int64) * len(self.vectors) + terms.rows
        order = np.argsort(keys, kind="stable")
        starts = np.flatnonzero(np.diff(keys[order], prepend=-1, append=-1))
        stages, rows = terms.stages[order[starts[:-1]]], terms.rows[order[starts[:-1]]]
        for buffer, values in zip(self._indices, (rows, starts, terms.columns[order]), strict=True):
            self._memory.refill(buffer, values)
        columns = np.pad(terms.blocks[order].transpose(0, 2, 1), ((0, 0), (0, 0), (0, 1)))
        self._memory.refill(self._blocks, columns.reshape(-1, 4))
        ends = np.flatnonzero(np.diff(stages, prepend=-1, append=-1)).tolist()
        return [(first, end, int(starts[end] - starts[first])) for first, end in itertools.pairwise(ends)]

    def record(self, recorder: Recorder) -> None:
        for first, end, blocks in self._stages:
            buffers = *self._indices, self._blocks, self.vectors
            recorder.add(STAGE, _multiply, *buffers, first, end, nanoseconds=3 * blocks)


@kernel
def _multiply(
    serial: Template,
    slots: IntArray,
    starts: IntArray,
    columns: IntArray,
    blocks: Vec4Array,
    vectors: Vec4Array,
    first: int,
    end: int,
) -> None:
    ti.loop_config(serialize=serial)
    for row in range(first, end):
        total = Vec4(0.0)
        for term in rolled(starts[row], starts[row + 1]):
            given = vectors[columns[term]]
            total += (
                blocks[3 * term] * given.x + blocks[3 * term + 1] * given.y + blocks[3 * term + 2] * given.z
            )
        store(vectors, slots[row], total)
