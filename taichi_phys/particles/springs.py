"""Damped springs: their forces, and how fast they vibrate."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigsh

from taichi_phys.arrays import Floats, Ints, lengths, reciprocal, unit
from taichi_phys.runtime.language import IntArray, Template, Vec3, Vec4, Vec4Array, kernel, ti
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.scene.matter import Particles
from taichi_phys.scene.springs import Springs

STAGE = "springs"


class Web(NamedTuple):
    """Some springs, as arrays."""

    pairs: Ints
    stiffness: Floats
    damping: Floats
    rest_lengths: Floats

    def energy(self, positions: Floats) -> float:
        return float(self.stiffness @ (lengths(self._spans(positions)) - self.rest_lengths) ** 2) / 2

    def fastest_mode(self, positions: Floats, inverse_masses: Floats) -> tuple[float, float]:
        """The highest frequency about these positions, rad/s, and the highest rate of damping, 1/s."""
        spans = self._spans(positions)
        along = np.einsum("si,sj->sij", *[unit(spans)] * 2)
        taut = (1 - self.rest_lengths * reciprocal(lengths(spans))).clip(0)[:, None, None]
        signs = np.sqrt(inverse_masses)[self.pairs] * (1, -1)
        shape = len(spans), len(positions)
        incidence = sparse.csr_matrix((signs.ravel(), self.pairs.ravel(), 2 * np.arange(shape[0] + 1)), shape)
        stretching = sparse.kron(incidence, sparse.identity(3), "csr")

        def greatest(blocks: Floats) -> float:
            matrix = (
                stretching.T
                @ sparse.bsr_matrix((blocks, np.arange(shape[0]), np.arange(shape[0] + 1)))
                @ stretching
            )
            start = np.random.default_rng(0).random(matrix.shape[0])
            return float(eigsh(matrix, 1, v0=start, tol=1e-3)[0][0]) if matrix.count_nonzero() else 0.0

        stiffness = self.stiffness[:, None, None] * (along + taut * (np.eye(3) - along))
        return float(np.sqrt(greatest(stiffness))), greatest(self.damping[:, None, None] * along)

    def _spans(self, positions: Floats) -> Floats:
        return positions[self.pairs[:, 1]] - positions[self.pairs[:, 0]]


def web_of(particles: Particles, springs: Sequence[Springs]) -> Web:
    """Those of the springs that are on these particles."""
    parts = []
    for each in (each for each in springs if each.particles is particles):
        pairs, positions = np.asarray(each.pairs), np.asarray(particles.positions, float)
        rest = (
            lengths(positions[pairs[:, 1]] - positions[pairs[:, 0]])
            if each.rest_lengths is None
            else each.rest_lengths
        )
        values = (
            np.broadcast_to(np.asarray(value, float), len(pairs))
            for value in (each.stiffness, each.damping, rest)
        )
        parts.append(Web(pairs, *values))
    return joined(parts)


def joined(webs: Sequence[Web]) -> Web:
    empty = Web(np.zeros((0, 2), int), np.zeros(0), np.zeros(0), np.zeros(0))
    return Web(*map(np.concatenate, zip(empty, *webs, strict=True)))


class SpringForces:
    def __init__(self, memory: Memory, web: Web, points: int) -> None:
        ends, self.count = web.pairs.ravel(), len(web.pairs)
        self.ends, self.links = memory.upload(ends), memory.upload(np.argsort(ends, kind="stable"))
        self.starts = memory.upload(np.r_[0, np.cumsum(np.bincount(ends, minlength=points))])
        self.constants = memory.upload(np.pad(np.column_stack(web[1:]), ((0, 0), (0, 1))))
        self.axes, self.forces = memory.zeros(self.count, 4), memory.zeros(self.count, 4)
        """Each spring's direction and length; and its force on its first end, and its tension."""

    def record_add(
        self, recorder: Recorder, state: Sequence[Buffer], accelerations: Buffer, first: int
    ) -> None:
        """`state` is anchors, offsets and velocities. The points' accelerations start at `first`."""
        springs = self.ends, self.constants, self.axes, self.forces, self.starts, self.links
        recorder.add(STAGE, _pull, *state, *springs, accelerations, first, nanoseconds=15 * self.count)


@kernel
def _pull(
    serial: Template,
    anchors: Vec4Array,
    offsets: Vec4Array,
    velocities: Vec4Array,
    ends: IntArray,
    constants: Vec4Array,
    axes: Vec4Array,
    forces: Vec4Array,
    starts: IntArray,
    links: IntArray,
    accelerations: Vec4Array,
    first: int,
) -> None:
    ti.loop_config(serialize=serial)
    for spring in range(constants.shape[0]):
        a, b = ends[2 * spring], ends[2 * spring + 1]
        span = ((anchors[b] - anchors[a]) + (offsets[b] - offsets[a])).xyz
        stiffness, damping, rest_length, _ = constants[spring]
        length = span.norm()
        axis = span / length if length > 0 else Vec3(1.0, 0.0, 0.0)
        tension = stiffness * (length - rest_length) + damping * axis.dot((velocities[b] - velocities[a]).xyz)
        axes[spring], forces[spring] = Vec4(axis, length), Vec4(tension * axis, tension)
    ti.loop_config(serialize=serial)
    for point in range(offsets.shape[0]):
        # Knuth's exact sum. Stiff springs strain against each other, and rounding would drive them along.
        total, lost = Vec4(0.0), Vec4(0.0)
        for entry in range(starts[point], starts[point + 1]):
            force, before = (1 - 2 * (links[entry] & 1)) * forces[links[entry] >> 1], total
            total += force
            added = total - before
            lost += (before - (total - added)) + (force - added)
        acceleration = max(offsets[point].w, 0.0) * (total + lost)
        accelerations[first + point] = accelerations[first + point] + Vec4(acceleration.xyz, 0.0)
