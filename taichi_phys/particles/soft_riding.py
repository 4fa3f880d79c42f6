"""A fine surface that rides on the points of a coarse solid. NumPy only."""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import SuperLU, splu
from scipy.spatial import KDTree

from taichi_phys.arrays import Floats, Ints, reciprocal
from taichi_phys.geometry.binding import bound
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.geometry.tets import EDGES, TetMesh
from taichi_phys.particles.soft_strain import nearest_rotation

SMOOTHING = 1e-3
"""How much a fit cares that neighbouring points move alike, beside that the vertices are met."""

SLIGHT = 1e-9
"""A weight that does not count."""


class Riders:
    """The points are those of the tets, and then one for each vertex that no face uses."""

    def __init__(self, surface: Mesh, solid: TetMesh) -> None:
        self._vertices, self._tets = surface.vertices, solid.tets
        self._used = used = np.unique(surface.faces)
        strays = np.setdiff1d(np.arange(len(surface.vertices)), used)
        self.rest, self._solid_count = np.r_[solid.vertices, surface.vertices[strays]], len(solid.vertices)
        corners, weights = bound(surface.vertices[used], solid)
        rows = np.r_[used.repeat(4), strays]
        columns = np.r_[corners.ravel(), len(solid.vertices) + np.arange(len(strays))]
        entries = np.r_[weights.ravel(), np.ones(len(strays))], (rows, columns)
        self.weights = sparse.csr_array(entries, shape=(len(surface.vertices), len(self.rest)))

    def points_of(self, vertices: Ints) -> Ints:
        rows = self.weights[vertices]
        return np.unique(rows.indices[np.abs(rows.data) > SLIGHT]).astype(int)

    def fitted(self, of_vertices: Floats) -> Floats:
        """Values at the points: the best affine field, and the smoothest that gives what is left."""
        centre = self._vertices[self._used].mean(axis=0)
        basis = np.column_stack([self.rest - centre, np.ones(len(self.rest))])
        used = (self.weights @ basis)[self._used], of_vertices[self._used]
        affine = basis @ np.linalg.lstsq(*used, rcond=None)[0]
        values: Floats = affine + self._fit.solve(self.weights.T @ (of_vertices - self.weights @ affine))
        return values

    @cached_property
    def _fit(self) -> SuperLU:
        count, edges = len(self.rest), self._tets[:, EDGES].reshape(-1, 2)
        links = sparse.csr_array((np.ones(len(edges)), tuple(edges.T)), shape=(count, count))
        roughness = csgraph.laplacian((links + links.T).sign())
        normal = self.weights.T @ self.weights + SMOOTHING * roughness + SLIGHT * sparse.eye_array(count)
        return splu(sparse.csc_array(normal))

    def carried(self, vertices: Ints, targets: Floats, start: Floats) -> Floats:
        """Where `points_of(vertices)` go, from `start`, for the vertices to be at `targets`."""
        points = self.points_of(vertices)
        weights = self.weights[vertices][:, points]
        was = weights @ start[points]
        moments = (targets - targets.mean(axis=0)).T @ (was - was.mean(axis=0))
        turn = nearest_rotation(moments + SLIGHT * (np.abs(moments).max() or 1) * np.eye(3))
        places = (start[points] - was.mean(axis=0)) @ turn.T + targets.mean(axis=0)
        sizes = abs(weights)
        places += sizes.T @ (targets - weights @ places) / sizes.sum(axis=0)[:, None]
        normal = sparse.csc_array(weights.T @ weights + SMOOTHING * sparse.eye_array(len(points)))
        places += splu(normal).solve(weights.T @ (targets - weights @ places))
        return np.asarray(places)

    def vertex_masses(self, masses: Floats) -> Floats:
        """Each point's mass goes to the vertices near it. A tilt then puts their centre on the true one."""
        shares = self.weights.maximum(0)[:, : self._solid_count]
        rest, masses = self.rest[: self._solid_count], masses[: self._solid_count]
        bearers = np.flatnonzero((totals := shares.sum(axis=0)) > SMOOTHING)
        borne = np.bincount(bearers[KDTree(rest[bearers]).query(rest)[1]], masses, len(rest))
        weights: Floats = shares @ (borne * reciprocal(totals))
        arms = self._vertices - masses @ rest / masses.sum()
        for _ in range(8):  # Newton's method on the exponent
            tilt = np.linalg.lstsq(arms.T @ (weights[:, None] * arms), weights @ arms, rcond=None)[0]
            weights = weights * np.exp(-(arms @ tilt).clip(-1, 1))
        return weights * (float(masses.sum()) / float(weights.sum()))
