"""Elastic elements of one kind, from all the objects of a world, as one sweep."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from taichi_phys.arrays import Floats, Ints, reciprocal
from taichi_phys.motion.points import Points
from taichi_phys.particles import elasticity
from taichi_phys.particles.elasticity import Pace
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.sweep import Sweep, crowding
from taichi_phys.runtime.sweep_kernels import Constraint


class Elements(Protocol):
    """One object's elements. Each has a row of stiffnesses, and as many strains."""

    @property
    def corners(self) -> Ints: ...
    @property
    def rest(self) -> Floats: ...
    @property
    def stiffness(self) -> Floats: ...
    @property
    def damping(self) -> Floats: ...
    def strains(self, positions: Floats) -> Floats: ...
    def mobility(self, positions: Floats, inverse_masses: Floats) -> Floats: ...


class ElasticSweep(Sweep):
    """The constraint function gets these constants: the element's `rest`, a scale, and its rows'.

    The scale brings the mobility near one, which keeps f32 in range at any size and mass.
    """

    def __init__(
        self,
        memory: Memory,
        kind: Constraint,
        parts: Sequence[tuple[slice, Elements]],
        points: Points,
        positions: Floats,
        pace: Pace,
    ) -> None:
        """`parts` pairs each object's elements with its range of `points`."""
        self._parts = parts
        ends = np.cumsum([len(elements.corners) for _, elements in parts])
        self.rows = [slice(end - len(part.corners), end) for end, (_, part) in zip(ends, parts, strict=True)]
        """Each object's range of constraints."""
        corners = np.concatenate([elements.corners + span.start for span, elements in parts])
        shares = crowding(corners, points.movable, pace.jacobi)[:, None]
        constants = []
        self._delivered_stiffness = []
        for (span, elements), rows in zip(parts, self.rows, strict=True):
            mobility = shares[rows] * elements.mobility(positions[span], points.inverse_masses[span])
            as_if_unpinned = elements.mobility(positions[span], reciprocal(points.masses[span]))
            unit = shares[rows] * as_if_unpinned.mean(axis=1, keepdims=True)
            own = elasticity.rows(elements.stiffness, elements.damping, mobility, unit, pace)
            constants.append(np.hstack([elements.rest, shares[rows] / unit, own.constants]))
            self._delivered_stiffness.append(own.delivered_stiffness.astype(np.float32))
        super().__init__(
            memory, kind, corners, np.concatenate(constants), points.movable, positions, pace.jacobi
        )

    def read_dampers(self) -> Floats:
        """The strain that each row last left. Nothing else outlives a substep."""
        return np.split(self.read_state(), elasticity.ROW_STATE, axis=1)[0]

    def write_dampers(self, strains: Floats) -> None:
        self.write_state(np.hstack([strains, np.zeros_like(strains)]))

    def calm(self, part: int, positions: Floats) -> None:
        """Tell one object's dampers that it was put at `positions`, and did not move there."""
        strains = self.read_dampers()
        strains[self.rows[part]] = self._parts[part][1].strains(positions)
        self.write_dampers(strains)

    def energy(self, part: int, positions: Floats, stepped: bool) -> float:
        """J. Strain that the solver let in is priced at the stiffness that the solver delivers.

        An infinitely stiff row is a constraint, and stores nothing.
        """
        elements = self._parts[part][1]
        stiffness = self._delivered_stiffness[part] if stepped else elements.stiffness
        return float(
            np.sum(np.where(np.isfinite(elements.stiffness), stiffness, 0) * elements.strains(positions) ** 2)
            / 2
        )
