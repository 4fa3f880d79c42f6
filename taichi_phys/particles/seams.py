"""Stitches: threads between two points, which shorten at a constant rate until they have no length."""

from collections.abc import Mapping, Sequence

import numpy as np

from taichi_phys.arrays import Floats, Ints, reciprocal
from taichi_phys.geometry import topology
from taichi_phys.motion.points import Points
from taichi_phys.particles.elasticity import Pace
from taichi_phys.particles.sheet import Sheet
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.packs import Packs, array, most, sqrt, where
from taichi_phys.runtime.sweep import Sweep
from taichi_phys.runtime.sweep_kernels import Constraint
from taichi_phys.scene.cloth import Cloth
from taichi_phys.scene.seam import Seam


def _solve(edges: Packs, weights: Packs, constants: Packs, state: Packs, is_last_pass: Packs) -> Packs:
    (edge,), (shortening, mass), (length,) = edges, constants, state
    span, shorter = sqrt(edge @ edge + 1e-24), most(length - shortening, 0)
    pull = edge * (mass * most(span - shorter, 0) / span)
    return array(pull, -pull), array(where(is_last_pass, shorter, length))


CONSTRAINT = Constraint("seams", _solve, points=2, constants=2, state=1, nanoseconds=5)


def stitches(seams: Sequence[Seam], parts: Sequence[tuple[slice, Sheet]]) -> Ints:
    """The two points of each."""
    homes: Mapping[Cloth, Ints] = {
        sheet.cloth: span.start + sheet.surface.point_of_vertex for span, sheet in parts
    }
    ends = [
        (homes[seam.cloth_a][np.asarray(seam.indices_a)], homes[seam.cloth_b][np.asarray(seam.indices_b)])
        for seam in seams
    ]
    return np.concatenate([np.zeros((0, 2), int), *map(np.column_stack, ends)])


class Stitches(Sweep):
    def __init__(
        self, memory: Memory, seams: Sequence[Seam], ends: Ints, points: Points, positions: Floats, pace: Pace
    ) -> None:
        self.start_lengths = topology.edge_lengths(positions, ends)[:, None]
        seconds = np.concatenate([np.full(np.size(seam.indices_a), seam.seconds) for seam in seams])
        mass = reciprocal(points.inverse_masses[ends].sum(axis=1))
        constants = np.column_stack([self.start_lengths[:, 0] * pace.step / seconds, mass])
        super().__init__(memory, CONSTRAINT, ends, constants, points.movable, positions, pace.jacobi)
