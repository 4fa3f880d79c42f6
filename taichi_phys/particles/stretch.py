"""Cloth's strain in its own plane: warp, weft and shear, solved together for each triangle.

Let u and v be the images of the unit warp and weft. The strains are |u| − 1, |v| − 1 and u·v, and a
triangle of area A stores A/2 · Σ stiffness·strain², so the moduli are in N/m on any mesh.
"""

from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Floats, Ints, dots, lengths, unit
from taichi_phys.geometry import topology
from taichi_phys.geometry.surface import Surface
from taichi_phys.particles import elasticity
from taichi_phys.runtime.packs import Packs, array, sqrt
from taichi_phys.runtime.sweep_kernels import Constraint
from taichi_phys.scene.cloth import Fabric

ROWS = 3
LENGTH_EPSILON = 1e-12
DETERMINANT_EPSILON = 1e-30
GRAZING = 1e-3
"""A direction this close to a triangle's normal says nothing about its warp."""


def _solve_symmetric(diagonal: Packs, xy: Packs, xz: Packs, yz: Packs, target: Packs) -> Packs:
    x, y, z = diagonal
    first = y * z - yz * yz, xz * yz - xy * z, xy * yz - xz * y
    second = first[1], x * z - xz * xz, xy * xz - x * yz
    third = first[2], second[2], x * y - xy * xy
    determinant = x * first[0] + xy * first[1] + xz * first[2]
    return array(first, second, third) @ target * (1 / (determinant + DETERMINANT_EPSILON))


def _solve(edges: Packs, weights: Packs, constants: Packs, state: Packs, is_last_pass: Packs) -> Packs:
    along_u = array(-constants[0] - constants[1], constants[0], constants[1])  # ∂u/∂corner
    along_v = array(-constants[2] - constants[3], constants[2], constants[3])
    scale, rows = constants[4], constants[5:]
    u, v = along_u[1:] @ edges, along_v[1:] @ edges
    uu, vv, uv = u @ u + LENGTH_EPSILON, v @ v + LENGTH_EPSILON, u @ v
    length_u, length_v = sqrt(uu), sqrt(vv)
    per_u, per_v = 1 / length_u, 1 / length_v
    strain = array(length_u - 1, length_v - 1, uv)

    # The mobility matrix Σ w·∇C·∇Cᵀ, with the gradients û·∂u, v̂·∂v and v·∂u + u·∂v.
    weighted_u, weighted_v = scale * weights * along_u, scale * weights * along_v
    p, q, m = weighted_u @ along_u, weighted_v @ along_v, weighted_u @ along_v
    # As warp and weft close up the rows come to depend on each other, and a full step would overshoot.
    caution = (p + q) * uv * uv
    delta = -_solve_symmetric(
        array(p, q, p * vv + q * uu + 2 * m * uv + caution) + elasticity.softness(rows),
        m * uv * per_u * per_v,
        (p * uv + m * uu) * per_u,
        (q * uv + m * vv) * per_v,
        elasticity.residual(strain, rows, state),
    )
    pull = scale * delta
    pull_u, pull_v = pull[0] * per_u * u + pull[2] * v, pull[1] * per_v * v + pull[2] * u
    moves = np.outer(along_u, pull_u) + np.outer(along_v, pull_v)
    return moves, elasticity.renewed(delta, rows, state, is_last_pass)


class Triangles(NamedTuple):
    corners: Ints
    rest: Floats
    """The weights of the two edges in u, and then in v."""
    stiffness: Floats
    """Energy per strain², J, of each row."""
    damping: Floats

    def strains(self, positions: Floats) -> Floats:
        edges = positions[self.corners[:, 1:]] - positions[self.corners[:, :1]]
        u, v = np.einsum("tde,tex->dtx", self.rest.reshape(-1, 2, 2), edges)
        return np.column_stack([lengths(u) - 1, lengths(v) - 1, dots(u, v)])

    def mobility(self, positions: Floats, inverse_masses: Floats) -> Floats:
        """Of each row, at rest."""
        edges = self.rest.reshape(-1, 2, 2)
        gradients = np.concatenate([-edges.sum(axis=2, keepdims=True), edges], axis=2)
        p, q = np.einsum("tdc,tc->dt", gradients**2, inverse_masses[self.corners])
        return np.column_stack([p, q, p + q])


CONSTRAINT = Constraint(
    "stretch",
    _solve,
    points=3,
    constants=5 + ROWS * elasticity.ROW_CONSTANTS,
    state=ROWS * elasticity.ROW_STATE,
    nanoseconds=13,
)


def triangles(surface: Surface, fabric: Fabric) -> Triangles:
    edges = surface.points[surface.triangles[:, 1:]] - surface.points[surface.triangles[:, :1]]
    shapes = np.einsum("tex,tdx->ted", edges, weave(surface))
    stiffness = np.outer(surface.areas, moduli(fabric))
    damping = np.broadcast_to(fabric.damping, (len(edges), 1))
    return Triangles(
        surface.triangles, np.linalg.inv(shapes).reshape(-1, 4), stiffness.astype(np.float32), damping
    )


def moduli(fabric: Fabric) -> Floats:
    """Warp, weft and shear, N/m."""
    return np.append(np.broadcast_to(fabric.stretch, 2), np.asarray(fabric.shear, float))


def weave(surface: Surface) -> Floats:
    """Each triangle's unit warp and weft. The warp follows u, else X, else Y."""
    normals = unit(topology.area_vectors(surface.points, surface.triangles))
    warp = np.zeros_like(normals)
    if surface.uvs is not None:
        a, b, c = surface.points[surface.triangles.T]
        first, second = (surface.uvs[:, corner] - surface.uvs[:, 0] for corner in (1, 2))
        handedness = np.sign(first[:, :1] * second[:, 1:] - first[:, 1:] * second[:, :1])
        warp = unit(handedness * ((b - a) * second[:, 1:] - (c - a) * first[:, 1:]))
    for axis in np.eye(3)[:2]:
        unknown = lengths(warp) < GRAZING
        warp[unknown] = axis - normals[unknown] * (normals[unknown] @ axis)[:, None]
    warp = unit(warp)
    return np.stack([warp, np.cross(normals, warp)], axis=1)
