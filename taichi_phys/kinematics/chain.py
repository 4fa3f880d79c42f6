"""The joints from a skeleton's root to one link: as tables for the kernels, and exactly, in f64.

A coordinate is an entry of q that moves the link. Kernels see the first joint at the origin, the chain's
reach as the unit of length, and each coordinate in units that move its fastest joint by one.
"""

import functools
import math
import weakref

import numpy as np

from taichi_phys.arrays import Floats, Ints, lengths
from taichi_phys.geometry.poses import angles_between, crossing, rotation_vectors, split, turned_by
from taichi_phys.geometry.tree import BALL, FIXED, PRISMATIC, REVOLUTE, Tree
from taichi_phys.kinematics.units import UNLIMITED, periodic, reach_of
from taichi_phys.scene.skeleton import Skeleton

POSITION, ORIENTATION, AXIS, RATES, JOINT_ROWS = range(5)
"""A joint's rows. POSITION ends with its kind, and AXIS with its coordinate. RATES holds the multiplier and
the offset of its turn, and then those of its slide."""

_chains: "weakref.WeakKeyDictionary[Skeleton, dict[int, Chain]]" = weakref.WeakKeyDictionary()


def chain_to(skeleton: Skeleton, row: int) -> "Chain":
    known = _chains.setdefault(skeleton, {})
    if row not in known:
        known[row] = Chain(skeleton._tree.leading_to([row]), skeleton.limits)
    return known[row]


def positions_of(targets: Floats) -> Floats:
    """Of a row of points or poses."""
    return targets[:, :3, 3] if targets.ndim == 3 else targets


class Chain:
    def __init__(self, tree: Tree, limits: Floats) -> None:
        """`tree` leads to one link."""
        widths = np.select([tree.kinds == BALL, tree.kinds == FIXED], [3, 0], 1)
        taken = [
            column + part for column, width in zip(tree.columns, widths, strict=True) for part in range(width)
        ]
        self.columns: Ints = np.array(list(dict.fromkeys(taken)), int)
        """Each coordinate's place in q."""
        places = {column: place for place, column in enumerate(self.columns)}
        self.tree = tree = tree._replace(
            columns=np.array([places.get(column, -1) for column in tree.columns])
        )
        """It takes the coordinates alone."""
        self.low, self.high = limits[self.columns].T
        self.origin, self.reach = tree.origins[0, :3, 3], reach_of(tree, limits[self.columns])
        rates = np.abs(tree.multipliers) / np.where(tree.kinds == PRISMATIC, self.reach, 1)
        drives = tree.columns == np.arange(len(self.columns))[:, None]
        fastest = (drives * rates).max(axis=1)
        self.units = 1 / np.where(fastest > 0, fastest, 1)
        self.is_periodic = periodic(tree, len(self.columns))
        self.is_endless = self.is_periodic & np.isinf(self.low) & np.isinf(self.high)
        self.rounding = 2e-7 * math.sqrt(len(tree.kinds))
        """How far off a kernel's pose may be, in reaches or in radians."""
        self.blur = 100 * self.rounding
        """How far off a slow method may stop, since its steps have become too small for f32."""
        self._terms, self._balls = _terms_of(tree), np.flatnonzero(tree.kinds == BALL)
        self.joint_table, self.coordinate_table = self._joint_table(), self._coordinate_table()

    def _joint_table(self) -> Floats:
        tree, table = self.tree, np.zeros((len(self.tree.kinds), JOINT_ROWS, 4))
        positions, table[:, ORIENTATION] = split(tree.origins)
        table[1:, POSITION, :3], table[:, POSITION, 3] = positions[1:] / self.reach, tree.kinds
        table[:, AXIS] = np.c_[tree.axes, tree.columns]
        rates = np.c_[tree.multipliers * np.r_[self.units, 0][tree.columns], tree.offsets]
        turns, slides = (tree.kinds[:, None] == kind for kind in (REVOLUTE, PRISMATIC))
        table[:, RATES] = np.c_[turns * rates, slides * rates / self.reach]
        return table.reshape(-1, 4)

    def _coordinate_table(self) -> Floats:
        """Each one's limits, and for FABRIK the nearest before and after it whose pivots it can swing.

        A last row for the tip starts with the links' mean length.
        """
        count, tree = len(self.columns), self.tree
        table = np.zeros((count + 1, 4))
        table[:-1, :2] = (np.c_[self.low, self.high] / self.units[:, None]).clip(-UNLIMITED, UNLIMITED)
        rows = np.zeros(count + 1, int)
        for row, (kind, column) in enumerate(zip(tree.kinds, tree.columns, strict=True)):
            rows[column + np.arange(3 if kind == BALL else 1)] = row
        frames = tree.frames(np.sin(np.arange(1.0, count + 1)) * self.units)[rows]  # in no special pose
        axes = (frames[:, :3, :3] @ tree.axes[rows, :, None])[..., 0] * (tree.kinds[rows, None] == REVOLUTE)
        for own, axis in enumerate(axes):
            arms = frames[:, :3, 3] - frames[own, :3, 3]
            swung = np.flatnonzero(lengths(arms - np.outer(arms @ axis, axis)) > 1e-6 * self.reach)
            table[own, 2:] = swung[swung < own].max(initial=0), swung[swung > own].min(initial=count)
        table[-1, 0] = 1 / max(int(np.count_nonzero(lengths(tree.origins[1:, :3, 3]))), 1)
        return table

    def nearest_turns(self, values: Floats, near: Floats) -> Floats:
        """Inside the limits."""
        values = np.minimum(np.maximum(values, self.low), self.high)
        turns = np.rint((near - values) / math.tau) * self.is_periodic
        if not turns.any():
            return values
        fewest, most = np.ceil((self.low - values) / math.tau), np.floor((self.high - values) / math.tau)
        return (values + math.tau * turns.clip(fewest, most)).clip(self.low, self.high)

    def errors(self, values: Floats, targets: Floats) -> Floats:
        """A row of distances from the targets, and a row of angles."""
        poses, errors = self._poses(values), np.zeros((2, len(values)))
        if targets.ndim == 2:
            errors[0] = lengths(poses[:, :3, 3] - targets)
        else:
            errors[0], errors[1] = (
                lengths(poses[:, :3, 3] - targets[:, :3, 3]),
                angles_between(poses, targets),
            )
        return errors

    def misses(self, values: Floats, targets: Floats) -> Floats:
        """For each row, the move that is left and then the turn, which is zero for a point."""
        poses = self._poses(values)
        turns: Floats = np.zeros((len(values), 3))
        if targets.ndim == 3:
            turns = rotation_vectors(targets[:, :3, :3] @ poses[:, :3, :3].swapaxes(1, 2))
        return np.c_[positions_of(targets) - poses[:, :3, 3], turns]

    def _poses(self, values: Floats) -> Floats:
        """The last of `tree.frames`, in a quarter of the time. That is as long as the solve itself takes."""
        moves = self.tree.values(values).T
        factors = np.ones((*moves.shape, 4))
        factors[..., 1], factors[..., 2], factors[..., 3] = np.sin(moves), np.cos(moves), moves
        steps = (factors @ self._terms).reshape(*moves.shape, 4, 4)
        for row in self._balls:
            turns = turned_by(values[:, self.tree.columns[row] + np.arange(3)])
            steps[row, :, :3, :3] = steps[row, :, :3, :3] @ turns
        return functools.reduce(np.matmul, steps)


def _terms_of(tree: Tree) -> Floats:
    """A joint's frame in its parent's is a sum of four: times 1, and its value's sine, cosine and self."""
    terms, cross = (
        np.zeros((len(tree.kinds), 4, 4, 4)),
        crossing(tree.axes * (tree.kinds == REVOLUTE)[:, None]),
    )
    terms[:, 1, :3, :3], terms[:, 2, :3, :3] = cross, -cross @ cross
    terms[:, 0], terms[:, 3, :3, 3] = np.eye(4) - terms[:, 2], tree.axes * (tree.kinds == PRISMATIC)[:, None]
    return (tree.origins[:, None] @ terms).reshape(-1, 4, 16)
