"""Where a planted foot is at any time. It needs no state: the base's motion is known in advance."""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Floats, lengths, unit
from taichi_phys.geometry.poses import carried, turned_by
from taichi_phys.scene.goals import Plant
from taichi_phys.scene.shapes import bounds_of

Sounding = Callable[[Floats, float], tuple[Floats, Floats]]
"""From points, and how far above and below them to look: the ground's height over each, and its normal."""

SAMPLES = 9
"""Along a step, at which the ground is looked at."""

PARALLEL = 0.02
"""rad: treads that differ by less are parallel."""


class Hold(NamedTuple):
    pose: Floats
    sole: Floats
    """Its points, in the world."""


class Gait:
    def __init__(self, plant: Plant, up: Floats, sound: Sounding, base_at: Callable[[float], Floats]) -> None:
        self._plant, self._up, self._sound, self._base_at = plant, up, sound, base_at
        skeleton = plant._skeleton
        self._home = skeleton.pose(np.asarray(plant._robot.q), plant.link)
        self._home[:3, 3] = carried(self._home, plant.offset)
        tree = skeleton._tree.leading_to([skeleton._index("Plant", plant.link)])
        self._leg = float(lengths(tree.origins[1:, :3, 3]).sum())
        self._footprint = np.zeros((1, 3))
        """From the sole's point, in the link's axes."""
        if plant.flat and (shape := skeleton.links[skeleton._index("Plant", plant.link)].shape):
            corners = np.array([*itertools.product(*bounds_of(shape).T)]) - np.asarray(plant.offset)
            self._footprint = np.vstack([self._footprint, corners])
        self._holds: dict[int, Hold] = {}
        self._humps: dict[int, float] = {}

    def forget(self) -> None:
        """The ground or the robot may have been moved."""
        self._holds.clear()
        self._humps.clear()

    def step_at(self, time: float) -> tuple[int, float]:
        """The latest foothold, and the share of the way to the next. That is zero while the foot is down."""
        period, stance = self._plant.period, self._plant.stance
        if period is None:
            return 0, 0.0
        step = math.floor(time / period - self._plant.phase + stance / 2)
        leaves, lands = (period * (step + self._plant.phase + lag) for lag in (stance / 2, 1 - stance / 2))
        leaves = max(leaves, 0.0)
        return step, max(time - leaves, 0.0) / max(lands - leaves, 1e-9)

    def target(self, time: float) -> Floats:
        """A pose or a point, in the world."""
        step, share = self.step_at(time)
        pose = self._hold(step).pose.copy()
        if share:
            end, eased = self._hold(step + 1).pose, (1 - math.cos(math.pi * share)) / 2
            turn = Rotation.from_matrix(end[:3, :3] @ pose[:3, :3].T).as_rotvec()
            pose[:3, :3] = turned_by(eased * turn) @ pose[:3, :3]
            pose[:3, 3] += eased * (end - pose)[:3, 3] + self._hump(step) * _arch(eased) * self._up
        return pose if self._plant.flat else pose[:3, 3]

    def _hold(self, step: int) -> Hold:
        """Under where the foot belongs halfway through its stance."""
        if step not in self._holds:
            plant, up = self._plant, self._up
            is_first = step <= self.step_at(0.0)[0]
            pose = self._base_at(0.0 if is_first else (step + plant.phase) * (plant.period or 0))
            pose = pose @ self._home
            arms = self._footprint @ pose[:3, :3].T
            arms -= np.outer(arms @ up, up)
            heights, normals = self._sound(pose[:3, 3] + arms, self._leg)
            slope = _slope(arms, heights, normals, up)
            normal = unit(up - slope) if len(arms) > 1 else normals[0]
            pose[:3, 3] += (heights - arms @ slope).max() * up
            pose[:3, :3] = Rotation.align_vectors([normal], [up])[0].as_matrix() @ pose[:3, :3]
            self._holds = {key: hold for key, hold in self._holds.items() if abs(key - step) < 3}
            self._holds[step] = Hold(pose, pose[:3, 3] + arms + np.outer(arms @ slope, up))
        return self._holds[step]

    def _hump(self, step: int) -> float:
        """A swing's height: its lift over what lies between. A foot with nowhere to go stays down."""
        if step not in self._humps:
            start, end = self._hold(step), self._hold(step + 1)
            shares = np.linspace(0, 1, SAMPLES + 2)[1:-1]
            swept = start.sole + np.multiply.outer(shares, end.sole - start.sole)
            heights = self._sound(swept.reshape(-1, 3), self._leg)[0].reshape(SAMPLES, -1).max(axis=1)
            change = end.pose - start.pose
            way = lengths(change[:3, 3]) + lengths(change[:3, :3]).max() * self._plant.lift
            self._humps = {step: min(self._plant.lift, float(way)) + max((heights / _arch(shares)).max(), 0)}
        return self._humps[step]


def _slope(arms: Floats, heights: Floats, normals: Floats, up: Floats) -> Floats:
    """Of a sole on these points of the ground. Across the edge of a stair, it lies on the upper tread."""
    fitted: Floats = np.linalg.lstsq(arms - arms.mean(axis=0), heights - heights.mean(), rcond=1e-3)[0]
    top = normals[heights.argmax()]
    is_stair = (normals @ top).min() > math.cos(PARALLEL) and unit(up - fitted) @ top < math.cos(2 * PARALLEL)
    return up - top / (top @ up) if is_stair else fitted


def _arch(share: Floats | float) -> Floats:
    """With the easing, the foot leaves and lands at no speed, and rises before it goes far."""
    return np.asarray(4 * share * (1 - share))
