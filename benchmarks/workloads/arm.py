"""Two real arms from their makers' dimensions, and poses that they can reach."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.crossings import Array
from benchmarks.workloads.common import Reading

TARGETS = 1000
POSITION_TOLERANCE, ROTATION_TOLERANCE = 1e-4, 1e-3
QUARTER = np.pi / 2


class Arm(NamedTuple):
    rows: list[tuple[float, float, float]]
    """Craig's Denavit–Hartenberg a, alpha and d, to the flange."""
    limits: list[tuple[float, float]]

    @property
    def home(self) -> Array:
        """Where every solver starts."""
        return np.mean(self.limits, axis=1)

    def targets(self) -> Array:
        low, high = np.transpose(self.limits)
        return self.poses(np.random.default_rng(0).uniform(low, high, (TARGETS, len(low))))

    def origins(self) -> Array:
        """Of each joint, in the frame of the one before."""
        origins = np.tile(np.eye(4), (len(self.rows), 1, 1))
        for origin, (a, alpha, d) in zip(origins, self.rows, strict=True):
            origin[:3, :3] = Rotation.from_rotvec((alpha, 0, 0)).as_matrix()
            origin[:3, 3] = origin[:3, :3] @ (a, 0, d)
        return origins

    def poses(self, q: Array) -> Array:
        poses = np.tile(np.eye(4), (len(q), 1, 1))
        for origin, angles in zip(self.origins(), q.T, strict=True):
            poses = poses @ origin
            poses[:, :3, :3] = (
                poses[:, :3, :3] @ Rotation.from_rotvec(np.outer(angles, (0, 0, 1))).as_matrix()
            )
        return poses

    def judge(self, q: Array, *, position_only: bool) -> Reading:
        got, wanted, (low, high) = self.poses(q), self.targets(), np.transpose(self.limits)
        is_solved = np.linalg.norm((got - wanted)[:, :3, 3], axis=1) <= POSITION_TOLERANCE
        turns = Rotation.from_matrix(got[:, :3, :3].swapaxes(1, 2) @ wanted[:, :3, :3])
        is_solved &= position_only | (turns.magnitude() <= ROTATION_TOLERANCE)
        is_solved &= ((low <= q) & (q <= high)).all(axis=1)
        return Reading("% solved", 100 * int(is_solved.sum()) / len(q), 99.9, 100)


ARMS = {
    "Panda": Arm(
        [
            (0, 0, 0.333),
            (0, -QUARTER, 0),
            (0, QUARTER, 0.316),
            (0.0825, QUARTER, 0),
            (-0.0825, -QUARTER, 0.384),
            (0, QUARTER, 0),
            (0.088, QUARTER, 0.107),
        ],
        [
            (-2.8973, 2.8973),
            (-1.7628, 1.7628),
            (-2.8973, 2.8973),
            (-3.0718, -0.0698),
            (-2.8973, 2.8973),
            (-0.0175, 3.7525),
            (-2.8973, 2.8973),
        ],
    ),
    "UR5": Arm(
        [
            (0, 0, 0.089159),
            (0, QUARTER, 0),
            (-0.425, 0, 0),
            (-0.39225, 0, 0.10915),
            (0, QUARTER, 0.09465),
            (0, -QUARTER, 0.0823),
        ],
        [(-turns * np.pi, turns * np.pi) for turns in (2, 2, 1, 2, 2, 2)],
    ),
}
