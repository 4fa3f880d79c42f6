"""A stiff cantilever that sags under its own weight."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import spsolve

from benchmarks.crossings import Array
from benchmarks.workloads.common import GRAVITY, Reading


@dataclass(frozen=True)
class Beam:
    """1 m long and 0.1 m square, clamped at x = 0, with five tets in each cell."""

    cells: tuple[int, int, int] = (40, 8, 8)
    frames, judged_frames = 180, 83
    """Those judged are the last five periods."""
    youngs_modulus, poisson_ratio, density = 5e7, 0.3, 1000.0

    @cached_property
    def vertices(self) -> Array:
        sites = np.indices([count + 1 for count in self.cells]).reshape(3, -1).T
        return np.asarray(sites / self.cells * (1, 0.1, 0.1))

    @cached_property
    def tets(self) -> NDArray[np.int64]:
        tets, cube = [], np.indices((2, 2, 2)).reshape(3, -1).T
        for cell in np.ndindex(*self.cells):
            corners = np.ravel_multi_index(tuple((cube + cell).T), tuple(np.add(self.cells, 1)))
            is_odd = (cube + cell).sum(axis=1) % 2 == 1
            tets += [corners[is_odd], *(corners[[c, c ^ 1, c ^ 2, c ^ 4]] for c in np.flatnonzero(~is_odd))]
        rows = np.array(tets)
        is_backwards = np.linalg.det(self._homogeneous(rows)) < 0
        return np.where(is_backwards[:, None], rows[:, [0, 2, 1, 3]], rows)

    @property
    def pins(self) -> list[int]:
        return [int(index) for index in np.flatnonzero(self.vertices[:, 0] == 0)]

    @property
    def masses(self) -> Array:
        quarters = self.density * np.linalg.det(self._homogeneous(self.tets)) / 24
        return np.asarray(np.bincount(self.tets.ravel(), quarters.repeat(4)), float)

    def sag(self, positions: Array) -> float:
        """The mean over the tip, and over the frames if there are several, m."""
        return float((self.vertices - positions)[..., self.vertices[:, 0] == 1, 2].mean())

    def exact_sag(self) -> float:
        """By linear finite elements on this mesh."""
        shear = self.youngs_modulus / (2 + 2 * self.poisson_ratio)
        lame = 2 * shear * self.poisson_ratio / (1 - 2 * self.poisson_ratio)
        corners = self._homogeneous(self.tets)
        slopes = np.linalg.inv(corners)[:, 1:]
        pairs = np.einsum("t,tia,tjb->taibj", np.linalg.det(corners) / 6, slopes, slopes)
        blocks = lame * pairs + shear * (
            pairs.swapaxes(2, 4) + np.einsum("takbk,ij->taibj", pairs, np.eye(3))
        )
        unknowns = (3 * self.tets[..., None] + np.arange(3)).reshape(-1, 12)
        places = unknowns.repeat(12, axis=1).ravel(), np.tile(unknowns, 12).ravel()
        stiffness, is_free = sparse.csc_array((blocks.ravel(), places)), (self.vertices[:, 0] > 0).repeat(3)
        moves, weights = np.zeros(self.vertices.size), np.outer(self.masses, (0, 0, -GRAVITY)).ravel()
        moves[is_free] = spsolve(stiffness[is_free][:, is_free], weights[is_free])
        return self.sag(self.vertices + moves.reshape(-1, 3))

    def judge(self, history: Array) -> list[Reading]:
        ratio = self.sag(history[-self.judged_frames :]) / self.exact_sag()
        return [Reading("sag over exact", ratio, 0.97, 1.03)]

    def _homogeneous(self, tets: NDArray[np.int64]) -> Array:
        return np.pad(self.vertices, ((0, 0), (1, 0)), constant_values=1)[tets]


@dataclass(frozen=True)
class CoarseBeam(Beam):
    cells: tuple[int, int, int] = (20, 4, 4)
