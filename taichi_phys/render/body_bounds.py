"""A few points on each dynamic body, so that a camera can follow thousands."""

import itertools

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Flags, Floats, lengths
from taichi_phys.collision.colliders import Colliders, Poses
from taichi_phys.render.bodies import Bodies
from taichi_phys.render.clouds import core_rows
from taichi_phys.scene.bodies import is_dynamic

WAYS = np.concatenate([np.eye(3), -np.eye(3), list(itertools.product((-1, 1), repeat=3))])
"""A body's furthest vertex in each of these directions stands for it."""


class BodyBounds:
    def __init__(self, colliders: Colliders, bodies: Bodies) -> None:
        self.solids = np.array([i for i in bodies.shown if is_dynamic(colliders.solids[i])], int)
        skins = [bodies.vertices[index] for index in self.solids]
        distinct = {id(skin): skin for skin in skins}
        tips = {
            key: skin[np.einsum("vx,wx->wv", skin, WAYS).argmax(axis=1)] for key, skin in distinct.items()
        }
        self._tips = np.array([tips[id(skin)] for skin in skins]).reshape(-1, len(WAYS), 3)
        self._middles = (self._tips.min(axis=1) + self._tips.max(axis=1)) / 2
        self.radii = lengths(self._tips - self._middles[:, None]).max(axis=1)

    def centres(self, poses: Poses) -> Floats:
        if not len(self.solids):
            return np.zeros((0, 3))
        turns = Rotation.from_quat(poses.orientations[self.solids])
        return np.asarray(turns.apply(self._middles) + poses.positions[self.solids])

    def points(self, poses: Poses, lowest: float, is_held: Flags) -> Floats:
        """Without strays, and without the loose ones that have fallen below `lowest`."""
        centres = self.centres(poses)
        rows = np.flatnonzero(is_held | (centres[:, 2] >= lowest))
        if not len(rows):
            return np.zeros((0, 3))
        rows = rows[core_rows(centres[rows])]
        turns = Rotation.from_quat(poses.orientations[self.solids[rows]]).as_matrix().transpose(0, 2, 1)
        return np.reshape(self._tips[rows] @ turns + poses.positions[self.solids[rows], None], (-1, 3))
