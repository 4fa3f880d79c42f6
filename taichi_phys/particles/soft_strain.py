"""The material of a soft body: fixed corotated elasticity (Stomakhin 2012).

A tet's deformation F is a rotation R and a stretch I + ε. With J = det F, a tet of volume V stores

    V·(μ·|ε|² + λ/2·(J − 1)²)

which is Hooke's law at small strain. R is never a reflection, so a flat or inverted tet is pushed the right
way out. J would turn it over a second time instead, and leave the mesh in knots; so once a tet is crushed,
its swelling is the trace of ε instead of J − 1, until it is near enough its shape for the two to agree.

A symmetric tensor is kept as (xx, yy, zz) and (yz, zx, xy). The seven rows of a strain are those six, and the
swelling.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Floats, Ints
from taichi_phys.geometry import tets as tet_geometry
from taichi_phys.motion.turns import rotation_of
from taichi_phys.runtime.packs import Packs, array, cross, sqrt, where
from taichi_phys.scene.soft import SoftBody

ROWS = 7
TINY = 1e-20

TRACKED = 5
"""What a tet keeps before its rows: its rotation as a quaternion, and whether it is crushed."""

CRUSHED, HEALED = 0.2, 0.02
"""The values of J and of |ε|² below which a tet becomes so."""

TIE_BREAK = 1e-3
"""A mirrored or flattened tet has many nearest rotations. This pull towards its body's picks one for all."""


class Tets(NamedTuple):
    corners: Ints
    gradients: Floats
    """Of each corner's shape function, (m, 4, 3), 1/m."""
    volumes: Floats
    shear_modulus: float
    """μ, Pa."""
    lame_modulus: float
    """λ, Pa."""

    @property
    def stiffness(self) -> Floats:
        """Energy per strain², J, of each row."""
        return np.outer(self.volumes, [2 * self.shear_modulus] * 6 + [self.lame_modulus])

    def mobility(self, inverse_masses: Floats) -> Floats:
        """Σ w·∇φ·∇φᵀ, (m, 3, 3)."""
        return (self.gradients * inverse_masses[self.corners][..., None]).transpose(0, 2, 1) @ self.gradients

    def matrix(self, count: int) -> sparse.csr_array:
        """The stiffness at rest, N/m, with three rows for each of `count` points."""
        places = np.arange(len(self.corners)).repeat(4), self.corners.ravel()
        slopes = [
            sparse.csr_array((column.ravel(), places), shape=(len(self.corners), count))
            for column in self.gradients.transpose(2, 0, 1) * np.sqrt(self.volumes)[:, None]
        ]
        pairs, axes = [[a.T @ b for b in slopes] for a in slopes], np.eye(3)
        total = sparse.kron(self.shear_modulus * sum(pairs[i][i] for i in range(3)), axes, "csr")
        for i, j in np.ndindex(3, 3):
            block = self.lame_modulus * pairs[i][j] + self.shear_modulus * pairs[j][i]
            total += sparse.kron(block, sparse.coo_array(np.outer(axes[i], axes[j])), "csr")
        return sparse.csr_array(total)

    def measured(self, positions: Floats, axes: Floats | None = None) -> Floats:
        """What each tet tracks, and the rows of its strain: in its own `axes`, if given."""
        deformations = positions[self.corners].transpose(0, 2, 1) @ self.gradients
        whole = nearest_rotation(np.einsum("t,txy->xy", self.volumes, deformations))
        volumes = np.linalg.det(deformations)
        is_lost = volumes < TIE_BREAK
        rotations = nearest_rotation(deformations + TIE_BREAK * is_lost[:, None, None] * whole)
        if axes is not None:
            rotations, deformations = rotations @ axes, deformations @ axes
        local = rotations.transpose(0, 2, 1) @ deformations
        strains = (local + local.transpose(0, 2, 1)) / 2 - np.eye(3)
        rows = strains[:, (0, 1, 2, 1, 2, 0), (0, 1, 2, 2, 0, 1)]
        is_crushed = volumes < CRUSHED
        swelling = np.where(is_crushed, rows[:, :3].sum(axis=1), volumes - 1)
        return np.column_stack([Rotation.from_matrix(rotations).as_quat(), is_crushed, rows, swelling])

    def energy(self, measured: Floats) -> float:
        strains = measured[:, TRACKED:]
        return float(np.sum(self.stiffness * strains**2 * (1, 1, 1, 2, 2, 2, 1))) / 2


def tets_of(body: SoftBody, rest: Floats, corners: Ints) -> Tets:
    gradients = np.linalg.inv(rest[corners[:, 1:]] - rest[corners[:, :1]]).transpose(0, 2, 1)
    gradients = np.concatenate([-gradients.sum(axis=1, keepdims=True), gradients], axis=1)
    shear = body.youngs_modulus / (2 + 2 * body.poisson_ratio)
    lame = 2 * shear * body.poisson_ratio / (1 - 2 * body.poisson_ratio)
    return Tets(corners, gradients, tet_geometry.volumes(rest, corners), shear, lame)


def nearest_rotation(matrices: Floats) -> Floats:
    left, _, right = np.linalg.svd(matrices)
    left[..., 2] *= np.sign(np.linalg.det(left @ right))[..., None]
    rotations: Floats = left @ right
    return rotations


def followed(quaternion: Packs, deformation: Packs) -> Packs:
    """A step from a tet's last rotation towards its present one (Müller 2016). It never overshoots far."""
    local = rotation_of(quaternion).T @ deformation
    skew = array(local[2, 1] - local[1, 2], local[0, 2] - local[2, 0], local[1, 0] - local[0, 1])
    half_turn = skew * (1 / sqrt(16 / 3 * (local * local).sum() + TINY))
    vector, scalar = quaternion[:3], quaternion[3]
    turned = array(*(vector + scalar * half_turn + cross(vector, half_turn)), scalar - vector @ half_turn)
    return turned * (1 / sqrt(turned @ turned + TINY))


def symmetric_part(matrix: Packs) -> Packs:
    across = array(matrix[1, 2] + matrix[2, 1], matrix[2, 0] + matrix[0, 2], matrix[0, 1] + matrix[1, 0])
    return matrix.diagonal(), across * 0.5


def swelling_of(along: Packs, across: Packs, was_crushed: Packs) -> Packs:
    """Of a stretch: its swelling, the gradient of that, and 1.0 if it is crushed."""
    xx, yy, zz = along
    yz, zx, xy = across
    by_along = array(yy * zz - yz * yz, zz * xx - zx * zx, xx * yy - xy * xy)
    by_across = array(zx * xy - xx * yz, xy * yz - yy * zx, yz * zx - zz * xy)
    volume, strain = xx * by_along[0] + xy * by_across[2] + zx * by_across[1], along - 1
    is_bent = strain @ strain + 2 * (across @ across) > HEALED
    crushed = where(volume < CRUSHED, 1, where(is_bent, was_crushed, 0))
    sound = 1 - crushed
    return (
        sound * (volume - 1) + crushed * strain.sum(),
        sound * by_along + crushed,
        sound * by_across,
        crushed,
    )


def tensor(along: Packs, across: Packs) -> Packs:
    xx, yy, zz = along
    yz, zx, xy = across
    return array([xx, xy, zx], [xy, yy, yz], [zx, yz, zz])
