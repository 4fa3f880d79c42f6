"""The joints from a skeleton's root to one link: as tables for the kernels, and exactly, in f64.

A coordinate is an entry of q that moves the link. Kernels see the first joint at the origin, the chain's
reach as the unit of length, and each coordinate in units that move its fastest joint by one.

For a single target, the time goes on NumPy's calls and not on their work. So they are few, and the cheap
ones: `dot`, `take`, `count_nonzero`, and sums with constants that are shaped as a batch of one.
"""

import functools
import math
import weakref

import numpy as np

from taichi_phys.arrays import Floats, Ints, in_slices, lengths
from taichi_phys.geometry.poses import crossing, rotation_vectors, split, turned_by
from taichi_phys.geometry.tree import BALL, FIXED, PRISMATIC, REVOLUTE, Tree
from taichi_phys.kinematics.units import UNLIMITED, periodic, reach_of
from taichi_phys.scene.skeleton import Skeleton
from taichi_phys.scene.targets import positions_of

POSITION, ORIENTATION, AXIS, RATES, JOINT_ROWS = range(5)
"""A joint's rows. POSITION ends with its kind, and AXIS with its coordinate. RATES holds the multiplier and
the offset of its turn, and then those of its slide."""

_CHORDS = np.zeros((2, 4, 4))
"""From the squared differences of two poses to their squared distance, and sin² of half their angle."""
_CHORDS[0, :3, 3], _CHORDS[1, :3, :3] = 1, 1 / 8

_NO_JOINT = np.outer((1, 0, 0, 0), np.eye(4))

_chains: "weakref.WeakKeyDictionary[Skeleton, dict[int, Chain]]" = weakref.WeakKeyDictionary()


def chain_to(skeleton: Skeleton, row: int) -> "Chain":
    known = _chains.setdefault(skeleton, {})
    if row not in known:
        known[row] = Chain(skeleton._tree.leading_to([row]), skeleton.limits)
    return known[row]


class Chain:
    def __init__(self, tree: Tree, limits: Floats) -> None:
        """`tree` leads to one link."""
        widths = np.select([tree.kinds == BALL, tree.kinds == FIXED], [3, 0], 1)
        taken = [
            column + part for column, width in zip(tree.columns, widths, strict=True) for part in range(width)
        ]
        self.columns: Ints = np.array(list(dict.fromkeys(taken)), int)
        """Each coordinate's place in q."""
        first, count = min(taken, default=0), len(self.columns)
        is_run = np.array_equal(self.columns, first + np.arange(count))
        self.span = slice(first, first + count) if is_run else self.columns
        """The same, as a slice where that will do. NumPy is far quicker with one."""
        places = {column: place for place, column in enumerate(self.columns)}
        self.tree = tree = tree._replace(
            columns=np.array([places.get(column, -1) for column in tree.columns])
        )
        """It takes the coordinates alone."""
        self.low, self.high = limits[self.columns].T
        self._finite_limits = tuple(np.nan_to_num(limits.T).copy())
        self.origin, self.reach = tree.origins[0, :3, 3], reach_of(tree, limits[self.columns])
        self._shift = np.zeros((1, 4, 4))
        self._shift[0, :3, 3] = self.origin
        rates = np.abs(tree.multipliers) / np.where(tree.kinds == PRISMATIC, self.reach, 1)
        drives = tree.columns == np.arange(len(self.columns))[:, None]
        fastest = (drives * rates).max(axis=1)
        self.units = 1 / np.where(fastest > 0, fastest, 1)
        is_periodic = periodic(tree, len(self.columns))
        self.is_endless = is_periodic & np.isinf(self.low) & np.isinf(self.high)
        can_turn = is_periodic & (self.high - self.low >= math.tau)
        self._turning = [
            np.array([row])
            for row in (self.low, self.high, self.low + math.pi, self.high - math.pi, can_turn / math.tau)
        ]
        self.rounding = 2e-7 * math.sqrt(len(tree.kinds))
        """How far off a kernel's pose may be, in reaches or in radians."""
        self.blur = 100 * self.rounding
        """How far off a slow method may stop, since its steps have become too small for f32."""
        spare = -len(tree.kinds) % 4  # joints that do nothing, so that all can be multiplied in fours
        self._terms = np.concatenate([_terms_of(tree), np.tile(_NO_JOINT, (spare, 1, 1))])
        self._rates = np.pad((drives * tree.multipliers).T, ((0, spare), (0, 0)))
        self._offsets = np.pad(tree.offsets, (0, spare))[:, None]
        self._balls = np.flatnonzero(tree.kinds == BALL).tolist()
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

    def from_origin(self, targets: Floats) -> Floats:
        """A row of points or poses, as a kernel sees them from the first joint."""
        return (targets - (self._shift if targets.ndim == 3 else self.origin)).astype(np.float32)

    def admits(self, q: Floats) -> bool:
        """Whether these are configurations of the whole skeleton, finite and inside its limits."""
        low, high = self._finite_limits
        return q.shape[-1:] == low.shape and np.count_nonzero((low <= q) & (q <= high)) == q.size

    def nearest_turns(self, values: Floats, near: Floats) -> Floats:
        """Inside the limits: within half a turn of the place nearest `near` that has so much room."""
        low, high, lowest_middle, highest_middle, turns_per_unit = self._turning
        values = np.minimum(np.maximum(values, low), high)
        turns = np.rint(
            (np.minimum(np.maximum(near, lowest_middle), highest_middle) - values) * turns_per_unit
        )
        if not np.count_nonzero(turns):
            return values
        return np.minimum(np.maximum(values + math.tau * turns, low), high)

    def errors(self, values: Floats, targets: Floats) -> Floats:
        """A row of distances from the targets, and a row of angles, which are exact even when small."""
        return in_slices(lambda *rows: self._errors(*rows).T, values, targets).T

    def _errors(self, values: Floats, targets: Floats) -> Floats:
        poses = self._poses(values)
        if targets.ndim == 2:
            return np.array([lengths(poses[:, :3, 3] - targets), np.zeros(len(values))])
        gaps = (poses - targets).reshape(-1, 16)
        errors: Floats = np.sqrt(_CHORDS.reshape(2, 16).dot((gaps * gaps).T))
        errors[1] = np.arcsin(np.minimum(errors[1], 1.0)) * 2.0
        return errors

    def residuals(self, values: Floats, targets: Floats) -> Floats:
        """For each row, the move that is left and then the turn, which is zero for a point."""
        poses = self._poses(values)
        turns: Floats = np.zeros((len(values), 3))
        if targets.ndim == 3:
            turns = rotation_vectors(targets[:, :3, :3] @ poses[:, :3, :3].swapaxes(1, 2))
        return np.c_[positions_of(targets) - poses[:, :3, 3], turns]

    def _poses(self, values: Floats) -> Floats:
        """The last of `tree.frames`, in a quarter of the time. That is as long as the solve itself takes."""
        moves = self._rates.dot(values.T) + self._offsets
        factors = np.empty((*moves.shape, 4))
        factors[..., 0], factors[..., 3] = 1.0, moves
        factors[..., 1], factors[..., 2] = np.sin(moves), np.cos(moves)
        steps = (factors @ self._terms).reshape(*moves.shape, 4, 4)
        for row in self._balls:
            turns = turned_by(values[:, self.tree.columns[row] + np.arange(3)])
            steps[row, :, :3, :3] = steps[row, :, :3, :3] @ turns
        steps = steps[::2] @ steps[1::2]
        return functools.reduce(np.matmul, steps[::2] @ steps[1::2])


def _terms_of(tree: Tree) -> Floats:
    """A joint's frame in its parent's is a sum of four: times 1, and its value's sine, cosine and self."""
    terms, cross = (
        np.zeros((len(tree.kinds), 4, 4, 4)),
        crossing(tree.axes * (tree.kinds == REVOLUTE)[:, None]),
    )
    terms[:, 1, :3, :3], terms[:, 2, :3, :3] = cross, -cross @ cross
    terms[:, 0], terms[:, 3, :3, 3] = np.eye(4) - terms[:, 2], tree.axes * (tree.kinds == PRISMATIC)[:, None]
    return (tree.origins[:, None] @ terms).reshape(-1, 4, 16)
