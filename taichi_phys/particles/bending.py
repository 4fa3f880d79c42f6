"""Cloth's resistance to bending: a hinge at each shared edge (Grinspun 2003).

Under a moment M per width, a hinge of length l carries l·M·cos²φ, where φ is its angle to the axis of the
bend. A triangle of area A should then store A·M² / (2·bend) in all, and its three hinges share that. So each
is given the compliance A / (bend·l²·Σcos⁴φ), summed over the three edges for a bend about its own. Without
that sum, a strip droops 25% too far on square cells, and twice too far on thin ones.
"""

from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Array, Flags, Floats, Ints, dots, lengths, unit
from taichi_phys.geometry import topology
from taichi_phys.geometry.surface import Surface
from taichi_phys.particles import elasticity
from taichi_phys.runtime.packs import Packs, array, cross, most, sqrt
from taichi_phys.runtime.scalars import arctangent
from taichi_phys.runtime.sweep_kernels import Constraint
from taichi_phys.scene.cloth import Fabric

EPSILON = 1e-30
MOST_TURN = 0.3
"""Radians in one visit. Wings move in straight lines, so a greater turn would stretch them and add energy."""


def _solve(edges: Packs, weights: Packs, constants: Packs, state: Packs, is_last_pass: Packs) -> Packs:
    (rest_cosine, rest_sine, scale), rows = constants[:3], constants[3:]
    axis, left, right = edges
    left_normal, right_normal = cross(axis, left), cross(right, axis)
    axis_squared = axis @ axis + EPSILON
    length = sqrt(axis_squared)
    sine, cosine = length * (left @ right_normal), left_normal @ right_normal
    strain = arctangent(sine * rest_cosine - cosine * rest_sine, cosine * rest_cosine + sine * rest_sine)

    # A wing turns the hinge by its move along its normal, over its height; the axis takes the reaction.
    to_left = left_normal * (length / (left_normal @ left_normal + EPSILON))
    to_right = right_normal * (length / (right_normal @ right_normal + EPSILON))
    to_tip = -(left @ axis * to_left + right @ axis * to_right) * (1 / axis_squared)
    gradients = array(-(to_left + to_right + to_tip), to_tip, to_left, to_right)
    mobility = scale * weights @ (gradients * gradients).sum(axis=1)
    delta = -elasticity.residual(strain, rows, state) / (mobility + elasticity.softness(rows))
    delta *= MOST_TURN / most(abs(delta) * most(mobility, 1), MOST_TURN)
    return gradients * (scale * delta), elasticity.renewed(delta, rows, state, is_last_pass)


class Hinges(NamedTuple):
    corners: Ints
    """The two ends of the axis, and then the two wings."""
    rest: Floats
    """The cosine and the sine of the angle at rest."""
    stiffness: Floats
    """N·m per radian."""
    damping: Floats

    def strains(self, positions: Floats) -> Floats:
        turned = _turns(positions, self.corners) * (self.rest[:, 0] - 1j * self.rest[:, 1])
        return np.asarray(np.angle(turned))[:, None]

    def mobility(self, positions: Floats, inverse_masses: Floats) -> Floats:
        """Of each hinge, as if it lay flat."""
        axis, *wings = positions[self.corners[:, 1:].T] - positions[self.corners[:, 0]]
        left, right = (lengths(axis) / lengths(np.cross(axis, wing)) for wing in wings)
        tip = (dots(wings[0], axis) * left + dots(wings[1], axis) * right) / dots(axis, axis)
        gradients = np.column_stack([left + right - tip, tip, left, right])
        return dots(gradients**2, inverse_masses[self.corners])[:, None]


CONSTRAINT = Constraint(
    "bending",
    _solve,
    points=4,
    constants=3 + elasticity.ROW_CONSTANTS,
    state=elasticity.ROW_STATE,
    nanoseconds=14,
)


def hinges(surface: Surface, fabric: Fabric, pinned: Flags) -> Hinges:
    corners, sides = topology.hinges(surface.triangles)
    ends = surface.points[topology.half_edges(surface.triangles)].reshape(-1, 3, 2, 3)
    directions = unit(ends[:, :, 1] - ends[:, :, 0])
    overlap = (np.einsum("tax,tbx->tab", directions, directions) ** 4).sum(axis=2)
    # A triangle that is pinned at every corner is a clamp: it takes no part of the bend.
    free_areas = np.where(pinned[surface.triangles].all(axis=1), 0, surface.areas)
    areas = (free_areas[:, None] / overlap).ravel()[sides].sum(axis=1)
    kept = (areas > 0) & (fabric.bend > 0)
    corners = corners[kept].astype(np.int32)
    stiffness = fabric.bend * topology.edge_lengths(surface.points, corners[:, :2]) ** 2 / areas[kept]
    angles = np.angle(_turns(surface.points, corners))
    rest = np.column_stack([np.cos(angles), np.sin(angles)])
    return Hinges(corners, rest, stiffness[:, None], np.broadcast_to(fabric.damping, (len(corners), 1)))


def _turns(positions: Floats, corners: Ints) -> Array:
    """Complex numbers whose arguments are the hinges' angles."""
    axis, left, right = positions[corners[:, 1:].T] - positions[corners[:, 0]]
    right_normal = np.cross(right, axis)
    cosine, sine = dots(np.cross(axis, left), right_normal), lengths(axis) * dots(left, right_normal)
    return np.asarray(cosine + 1j * sine)
