"""The material of a soft body: fixed corotated elasticity (Stomakhin 2012).

A tet's deformation F is a rotation R and a stretch I + ε. With J = det F, a tet of volume V stores

    V·(μ·|ε|² + λ/2·(J − 1)²)

which is Hooke's law at small strain. R is never a reflection, so a flat or inverted tet is pushed the right
way out. A symmetric tensor is kept as (xx, yy, zz) and (yz, zx, xy); the seven rows of a strain are those
six, and J − 1.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Floats, Ints
from taichi_phys.geometry import tets as tet_geometry
from taichi_phys.motion.rotations import matrix_of
from taichi_phys.runtime.language import Template, Vec3, Vec4, func, ti
from taichi_phys.runtime.vectors import composed, cross, dot, transposed
from taichi_phys.scene.soft import SoftBody

ROWS = 7
TINY = 1e-20

TIE_BREAK = 1e-3
"""A mirrored or flattened tet has many nearest rotations. This pull towards its body's picks one for all."""


class Tets(NamedTuple):
    corners: Ints
    gradients: Floats
    """Of each corner's shape function, (m, 4, 3), 1/m, in the tet's own axes."""
    axes: Floats
    """Those axes as columns, (m, 3, 3). They make Σ w·∇φ·∇φᵀ diagonal, which parts the rows of ε."""
    mobilities: Floats
    """That diagonal."""
    volumes: Floats
    shear_modulus: float
    """μ, Pa."""
    lame_modulus: float
    """λ, Pa."""

    @property
    def stiffness(self) -> Floats:
        """Energy per strain², J, of each row."""
        return np.outer(self.volumes, [2 * self.shear_modulus] * 6 + [self.lame_modulus])

    def measured(self, positions: Floats) -> tuple[Floats, Floats]:
        """Each tet's rotation as a quaternion, and the rows of its strain."""
        deformations = np.einsum("tcx,tcy->txy", positions[self.corners], self.gradients)
        whole = _nearest_rotation(np.einsum("t,txk,tyk->xy", self.volumes, deformations, self.axes))
        rotations = _nearest_rotation(deformations + TIE_BREAK * whole @ self.axes)
        local = rotations.transpose(0, 2, 1) @ deformations
        strains = (local + local.transpose(0, 2, 1)) / 2 - np.eye(3)
        rows = strains[:, (0, 1, 2, 1, 2, 0), (0, 1, 2, 2, 0, 1)]
        swelling = np.linalg.det(deformations) - 1
        return Rotation.from_matrix(rotations).as_quat(), np.column_stack([rows, swelling])

    def energy(self, positions: Floats) -> float:
        squares = self.measured(positions)[1] ** 2 * (1, 1, 1, 2, 2, 2, 1)
        return float(np.sum(self.stiffness * squares)) / 2


def tets_of(body: SoftBody, rest: Floats, corners: Ints, inverse_masses: Floats) -> Tets:
    gradients = np.linalg.inv(rest[corners[:, 1:]] - rest[corners[:, :1]]).transpose(0, 2, 1)
    gradients = np.concatenate([-gradients.sum(axis=1, keepdims=True), gradients], axis=1)
    weighted = gradients * inverse_masses[corners][..., None]
    mobilities, axes = np.linalg.eigh(weighted.transpose(0, 2, 1) @ gradients)
    axes *= np.sign(np.linalg.det(axes))[:, None, None]
    shear = body.youngs_modulus / (2 + 2 * body.poisson_ratio)
    lame = 2 * shear * body.poisson_ratio / (1 - 2 * body.poisson_ratio)
    volumes = tet_geometry.volumes(rest, corners)
    return Tets(corners, gradients @ axes, axes, mobilities.clip(0), volumes, shear, lame)


def _nearest_rotation(matrices: Floats) -> Floats:
    left, _, right = np.linalg.svd(matrices)
    left[..., 2] *= np.sign(np.linalg.det(left @ right))[..., None]
    rotations: Floats = left @ right
    return rotations


@func
def followed(quaternion: Vec4, deformation: Template) -> Vec4:
    """A step from a tet's last rotation towards its present one (Müller 2016). It never overshoots far."""
    local = composed(transposed(matrix_of(quaternion)), deformation)
    skew = Vec3(local[2, 1] - local[1, 2], local[0, 2] - local[2, 0], local[1, 0] - local[0, 1])
    half_turn = skew * (1 / ti.sqrt(16 / 3 * (local * local).sum() + TINY))
    vector = quaternion.xyz + quaternion.w * half_turn + cross(quaternion, half_turn)
    scalar = quaternion.w - dot(quaternion, half_turn)
    return Vec4(vector, scalar) * (1 / ti.sqrt(dot(vector, vector) + scalar * scalar + TINY))


@func
def symmetric_part(matrix: Template) -> Template:
    across = Vec3(matrix[1, 2] + matrix[2, 1], matrix[2, 0] + matrix[0, 2], matrix[0, 1] + matrix[1, 0])
    return Vec3(matrix[0, 0], matrix[1, 1], matrix[2, 2]), across * 0.5


@func
def volume_of(along: Vec3, across: Vec3) -> Template:
    """A stretch's determinant, and its cofactors, which are the gradient of that."""
    xx, yy, zz = along
    yz, zx, xy = across
    by_along = Vec3(yy * zz - yz * yz, zz * xx - zx * zx, xx * yy - xy * xy)
    by_across = Vec3(zx * xy - xx * yz, xy * yz - yy * zx, yz * zx - zz * xy)
    return xx * by_along[0] + xy * by_across[2] + zx * by_across[1], by_along, by_across


@func
def tensor(along: Vec3, across: Vec3) -> Template:
    xx, yy, zz = along
    yz, zx, xy = across
    return ti.Matrix([[xx, xy, zx], [xy, yy, yz], [zx, yz, zz]])
