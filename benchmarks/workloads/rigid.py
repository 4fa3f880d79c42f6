"""Rigid bodies on the ground. A pose is a position, and a quaternion (x, y, z, w)."""

import abc
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from benchmarks.crossings import Array
from benchmarks.workloads.common import FRAME, Reading, Slab, tank
from benchmarks.workloads.convex import Convex, Cube, Pill, overlap, stone

BOX = Cube(0.5)


class Bodies(abc.ABC):
    frames, friction = 300, 0.6

    @cached_property
    @abc.abstractmethod
    def poses(self) -> Array: ...

    @property
    def shapes(self) -> list[Convex]:
        return [BOX] * len(self.poses)

    @property
    def walls(self) -> list[Slab]:
        return []

    def judge(self, history: Array) -> list[Reading]:
        return [
            Reading("penetration, mm", 1e3 * self.penetration(history[-1]), 0, 5),
            Reading("kinetic energy, J", self.kinetic_energy(*history[-2:]), 0, 1),
        ]

    def penetration(self, poses: Array) -> float:
        """The deepest, of a body into another, a wall or the ground."""
        shapes, centres, turns = self.shapes, poses[:, :3], Rotation.from_quat(poses[:, 3:]).as_matrix()
        solids = [s.corners @ turn.T + centre for s, turn, centre in zip(shapes, turns, centres, strict=True)]
        depths = [shape.radius - solid[:, 2].min() for shape, solid in zip(shapes, solids, strict=True)]
        reach = max(shape.reach for shape in shapes)
        for i, j in KDTree(centres).query_pairs(2 * reach):
            depths.append(overlap(solids[i], solids[j], shapes[i].radius + shapes[j].radius))
        for wall in self.walls:
            corners = wall.centre + Cube(1).corners * wall.size
            near = np.flatnonzero((np.abs(centres - wall.centre) < wall.size / 2 + reach).all(axis=1))
            depths += [overlap(solids[i], corners, shapes[i].radius) for i in near]
        return float(max(0, *depths))

    def kinetic_energy(self, before: Array, after: Array) -> float:
        speeds = np.linalg.norm(after[:, :3] - before[:, :3], axis=1) / FRAME
        turns = Rotation.from_quat(before[:, 3:]).inv() * Rotation.from_quat(after[:, 3:])
        spins = turns.as_rotvec() / FRAME  # in each body's axes
        moving = zip(self.shapes, speeds, spins, strict=True)
        return float(sum(shape.mass * v**2 + spin @ shape.inertia @ spin for shape, v, spin in moving) / 2)


class Pyramid(Bodies):
    """A wall of 210 boxes, 20 at its foot. Rows touch, and neighbours in a row are 1 cm apart."""

    rows, gap = 20, 0.01

    @cached_property
    def poses(self) -> Array:
        row, place = np.triu_indices(self.rows)
        poses = np.tile([0.0, 0, 0, 0, 0, 0, 1], (len(row), 1))
        poses[:, 0] = (BOX.side + self.gap) * (place - (row + self.rows - 1) / 2)
        poses[:, 2] = BOX.side * (row + 0.5)
        return poses

    def judge(self, history: Array) -> list[Reading]:
        drift = float(np.linalg.norm(history[-1, -1, :3] - self.poses[-1, :3]))
        return [Reading("top box's drift, mm", 1e3 * drift, 0, 5)]


@dataclass(frozen=True)
class Pile(Bodies):
    """Columns of ten boxes, each a little out of place and out of true, that fall onto each other."""

    columns: tuple[int, int] = (10, 10)
    layers, pitch, jitter, tilt = 10, 0.65, 0.03, 0.05

    @cached_property
    def poses(self) -> Array:
        rng, sites = np.random.default_rng(0), np.indices((*self.columns, self.layers)).reshape(3, -1).T
        centres = self.pitch * (sites - (*(np.subtract(self.columns, 1) / 2), -0.75))
        centres += rng.uniform(-self.jitter, self.jitter, sites.shape)
        turns = Rotation.from_rotvec(rng.uniform(-self.tilt, self.tilt, sites.shape))
        return np.column_stack([centres, turns.as_quat()])


class Jumble(Bodies):
    """Boxes, capsules and stones, a third of each, turned at random and dropped into a tall bin."""

    frames = 600
    count, side, pitch = 1000, 8, 0.9
    half_width = side * pitch / 2

    @cached_property
    def poses(self) -> Array:
        sites = np.column_stack(np.unravel_index(np.arange(self.count), (self.count, self.side, self.side)))
        centres = self.pitch * (sites[:, ::-1] + 0.5) - (self.half_width, self.half_width, 0)
        turns = np.random.default_rng(0).normal(size=(self.count, 4))
        return np.column_stack([centres, turns / np.linalg.norm(turns, axis=1, keepdims=True)])

    @cached_property
    def shapes(self) -> list[Convex]:
        kinds = [BOX, Pill(0.21, 0.44)] * 3 + [stone(corners, 0.38) for corners in (12, 16, 20)]
        return [kinds[pick] for pick in np.random.default_rng(1).integers(len(kinds), size=self.count)]

    @property
    def walls(self) -> list[Slab]:
        half, height = self.half_width, self.poses[-1, 2] + self.pitch
        return tank((-half, -half, 0), (half, half, height))

    def judge(self, history: Array) -> list[Reading]:
        last = history[-1]
        is_inside = (np.abs(last[:, :2]).max(axis=1) < self.half_width) & (last[:, 2] > 0)
        return [*super().judge(history), Reading("escaped", (~is_inside).sum(), 0, 0)]
