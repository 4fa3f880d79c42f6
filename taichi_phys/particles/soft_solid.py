"""One soft body, turned into points and tets."""

import math

import numpy as np

from taichi_phys.arrays import Ints
from taichi_phys.geometry import topology
from taichi_phys.geometry.surface import spreads_of
from taichi_phys.geometry.tets import boundary, volumes
from taichi_phys.particles.point_set import Burden, PointSet, Skin
from taichi_phys.particles.soft_strain import tets_of
from taichi_phys.scene.soft import SoftBody

RADIUS = 0.02
"""Of a skin, as a share of its edges."""

RESOLVED = 4.0
"""A sweep is true to the material when a tet's compliance is this many times its lag (see elasticity.py)."""

TYPICAL = 0.9
"""The share of a body's volume whose tets must be resolved, so that a few slivers do not set the pace."""


class SoftSolid(PointSet):
    def __init__(self, body: SoftBody) -> None:
        self.body, rest, corners = body, body.mesh.vertices, body.mesh.tets
        shares = np.repeat(body.density * volumes(rest, corners) / 4, 4)
        masses = np.bincount(corners.ravel(), shares, len(rest))
        triangles = boundary(corners)
        edge = float(np.median(topology.edge_lengths(rest, topology.half_edges(triangles))))
        super().__init__(
            body, rest, masses, Skin(rest, triangles, spreads_of(rest, triangles), RADIUS * edge, 0.0)
        )
        self.tets = tets_of(body, rest, corners, self.inverse_masses)

    @property
    def faces(self) -> Ints:
        """The outward triangles to draw, by the user's indices."""
        return self.skin.triangles

    def sweep_rate(self) -> float:
        """The substeps a second at which one Gauss–Seidel sweep is true to the material."""
        tets = self.tets
        stiffness = 2 * tets.shear_modulus * tets.mobilities[:, 2] + tets.lame_modulus * tets.mobilities.sum(
            1
        )
        lags = tets.volumes * stiffness / 2
        order = np.argsort(lags)
        typical = order[np.searchsorted(np.cumsum(tets.volumes[order]), TYPICAL * tets.volumes.sum())]
        return math.sqrt(RESOLVED * lags[typical])

    def least_rate(self, burden: Burden) -> float:
        return self.sweep_rate()
