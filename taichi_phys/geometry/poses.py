"""Poses as 4×4 matrices, in batches."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Floats, lengths


def pose_of(position: ArrayLike, orientation: ArrayLike = (0.0, 0.0, 0.0, 1.0)) -> Floats:
    """From positions and as many quaternions."""
    pose = np.zeros((*np.shape(position)[:-1], 4, 4))
    pose[..., :3, :3], pose[..., :3, 3] = Rotation.from_quat(orientation).as_matrix(), position
    pose[..., 3, 3] = 1
    return pose


def split(poses: Floats) -> tuple[Floats, Floats]:
    """Positions and quaternions."""
    return poses[..., :3, 3], Rotation.from_matrix(poses[..., :3, :3]).as_quat()


def inverted(poses: Floats) -> Floats:
    inverse = poses.copy()
    inverse[..., :3, :3] = poses[..., :3, :3].swapaxes(-1, -2)
    inverse[..., :3, 3:] = -inverse[..., :3, :3] @ poses[..., :3, 3:]
    return inverse


def carried(poses: Floats, points: ArrayLike) -> Floats:
    """Points in the poses' own axes, as seen from outside."""
    return (poses[..., :3, :3] @ np.asarray(points, float)[..., None])[..., 0] + poses[..., :3, 3]


def angles_between(a: Floats, b: Floats) -> Floats:
    """Of the turns from poses to others. Unlike the trace's arccosine, it is exact for small ones."""
    gaps = a[..., :3, :3] - b[..., :3, :3]
    chords = lengths(gaps.reshape(*gaps.shape[:-2], 9))
    angles: Floats = 2 * np.arcsin(np.minimum(chords / np.sqrt(8), 1))
    return angles


def crossing(vectors: Floats) -> Floats:
    """The matrices that take a cross product with each vector, from the left."""
    matrices = np.zeros((*vectors.shape, 3))
    matrices[..., [2, 0, 1], [1, 2, 0]], matrices[..., [1, 2, 0], [2, 0, 1]] = vectors, -vectors
    return matrices


def turned_by(vectors: Floats) -> Floats:
    """The rotation matrices of rotation vectors (Rodrigues)."""
    cross, turns = crossing(vectors), lengths(vectors)[..., None, None] / np.pi
    return np.eye(3) + np.sinc(turns) * cross + np.sinc(turns / 2) ** 2 / 2 * (cross @ cross)


def rotation_vectors(turns: Floats) -> Floats:
    """The shortest rotation vectors of rotation matrices."""
    return Rotation.from_quat(quaternions_of(turns.reshape(-1, 3, 3))).as_rotvec().reshape(turns.shape[:-1])


def quaternions_of(turns: Floats) -> Floats:
    """Of (n, 3, 3) rotation matrices, by Shepperd's method. SciPy's checks take ten times as long."""
    products = (turns.reshape(-1, 9) @ _SHEPPERD).reshape(-1, 4, 4) + np.eye(4)  # 4·q·qᵀ
    rows = products[np.arange(len(turns)), products.diagonal(0, 1, 2).argmax(axis=1)]
    return rows / lengths(rows)[:, None]


def _shepperds_table() -> Floats:
    entries, table = np.eye(9).reshape(9, 3, 3), np.zeros((9, 4, 4))
    table[:, 3, 3] = traces = entries.trace(axis1=1, axis2=2)
    table[:, :3, :3] = entries + entries.swapaxes(1, 2) - traces[:, None, None] * np.eye(3)
    table[:, 3, :3] = table[:, :3, 3] = (entries - entries.swapaxes(1, 2))[:, [2, 0, 1], [1, 2, 0]]
    return table.reshape(9, 16)


_SHEPPERD = _shepperds_table()


def spin_rates(vectors: Floats) -> Floats:
    """The matrices from a rotation vector's rate to the angular velocity, in the axes before the turn."""
    cross, angles = crossing(vectors), lengths(vectors)[..., None, None].clip(1e-4)
    second = (angles - np.sin(angles)) / angles**3
    return np.eye(3) + np.sinc(angles / (2 * np.pi)) ** 2 / 2 * cross + second * (cross @ cross)
