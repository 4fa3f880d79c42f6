"""One soft body, turned into points and tets. NumPy only."""

import math
from functools import cached_property

import numpy as np

from taichi_phys.arrays import Floats, Ints
from taichi_phys.geometry import topology
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.geometry.surface import spreads_of
from taichi_phys.geometry.tets import EDGES, boundary, volumes
from taichi_phys.particles import elasticity
from taichi_phys.particles.elasticity import Pace
from taichi_phys.particles.point_set import Burden, PointSet, Skin
from taichi_phys.particles.soft_riding import Riders
from taichi_phys.particles.soft_strain import CRUSHED, tets_of
from taichi_phys.runtime.sweep import crowding
from taichi_phys.scene.deformable import pins_at
from taichi_phys.scene.soft import SoftBody

RADIUS = 0.02
"""Of a skin, as a share of its edges."""

RESOLVED = 4.0
"""A sweep is true to the material when a tet's compliance is this many times its lag (see elasticity.py)."""

TYPICAL = 0.95
"""The share of a body's volume whose tets must be resolved, so that a few slivers do not set the pace."""

SWEEPS_PER_SOLVE = 4.0
"""This many substeps of sweeps, with their contacts, cost as much as one implicit step."""

USUAL_RATE, MOST_RATE = 600.0, 12_000.0
"""Substeps a second."""

DENT = 0.002
"""Of a body's size: how far contacts may press its surface in while it rests."""

TOUCHING = 1 / 12
"""The share of its surface that it is taken to rest on."""


class SoftSolid(PointSet):
    def __init__(self, body: SoftBody) -> None:
        self.body, corners = body, body._solid.tets
        self._riders = Riders(body.mesh, body._solid) if isinstance(body.mesh, Mesh) else None
        rest = self._riders.rest if self._riders else body._solid.vertices
        self.tets = tets_of(body, rest, corners)
        masses = np.bincount(corners.ravel(), np.repeat(body.density * self.tets.volumes / 4, 4), len(rest))
        self.mean_mass, self.size = float(masses.mean()), float(np.ptp(rest[masses > 0], axis=0).max())
        triangles = boundary(corners)
        edge = float(np.median(topology.edge_lengths(rest, topology.half_edges(triangles))))
        skin = Skin(
            rest,
            triangles,
            spreads_of(rest, triangles),
            RADIUS * edge,
            0.0,
            is_solid=True,
            is_made=bool(self._riders),
        )
        super().__init__(body, rest, masses.astype(float), skin)

    @property
    def faces(self) -> Ints:
        """The outward triangles to draw, by the user's indices."""
        return self.body.mesh.faces if isinstance(self.body.mesh, Mesh) else self.skin.triangles

    @cached_property
    def principal(self) -> tuple[Floats, Floats]:
        """Each tet's mobilities along its own axes, the least first, and those axes as columns."""
        mobilities, axes = np.linalg.eigh(self.tets.mobility(self.inverse_masses))
        return mobilities.clip(0), axes * np.sign(np.linalg.det(axes))[:, None, None]

    def free_pieces(self) -> list[Ints]:
        """The points of each connected part that has no pin."""
        labels = topology.components(len(self), self.tets.corners[:, EDGES[:3]].reshape(-1, 2))
        points = np.flatnonzero(~np.isin(labels, labels[self.inverse_masses == 0]))
        points = points[np.argsort(labels[points], kind="stable")]
        return np.split(points, np.flatnonzero(np.diff(labels[points])) + 1) if len(points) else []

    def least_rate(self, burden: Burden) -> float:
        """Enough for sweeps, if that is cheaper than the implicit steps that would be needed.

        Contacts have the last word, and dent a body by g·h² times its load over the mass that touches.
        """
        touching = TOUCHING * self.masses[np.unique(self.skin.triangles)].sum()
        load = burden.gravity * (self.masses.sum() + burden.mass) / touching
        for_solves = min(max(math.sqrt(load / (DENT * self.size)), USUAL_RATE), MOST_RATE)
        for_sweeps = self._sweep_rate(jacobi=False)
        return for_sweeps if for_sweeps <= SWEEPS_PER_SOLVE * for_solves else for_solves

    def is_resolved(self, pace: Pace) -> bool:
        """Whether sweeps are true to the material."""
        return self._sweep_rate(pace.jacobi) * pace.step <= math.sqrt(pace.iterations) + 1e-6

    def _sweep_rate(self, jacobi: bool) -> float:
        tets, shares = self.tets, crowding(self.tets.corners, self.inverse_masses > 0, jacobi)
        mobilities = self.principal[0]
        squares = 2 * tets.shear_modulus * mobilities[:, 2] + tets.lame_modulus * mobilities.sum(axis=1)
        lags = elasticity.lag_per_mobility(jacobi) * shares * tets.volumes * squares
        order = np.argsort(lags)
        typical = order[np.searchsorted(np.cumsum(tets.volumes[order]), TYPICAL * tets.volumes.sum())]
        return math.sqrt(RESOLVED * lags[typical])

    def is_crushed(self, positions: Floats) -> bool:
        return bool((volumes(positions, self.tets.corners) < CRUSHED * self.tets.volumes).any())

    def points_of(self, vertices: Ints) -> Ints:
        return self._riders.points_of(vertices) if self._riders else vertices

    def pin_targets(self, time: float) -> Floats:
        pins, targets = np.asarray(self.body.pins), pins_at(self.body, time)
        return self._riders.carried(pins, targets, self.start_positions()) if self._riders else targets

    def to_vertices(self, of_points: Floats) -> Floats:
        return self._riders.weights @ of_points if self._riders else of_points

    def to_points(self, of_vertices: Floats) -> Floats:
        return self._riders.fitted(of_vertices) if self._riders else of_vertices

    def vertex_masses(self) -> Floats:
        return self._riders.vertex_masses(self.masses) if self._riders else self.masses.copy()
