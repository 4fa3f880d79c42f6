"""A skeleton's joints as arrays, and its forward kinematics."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Floats, Ints
from taichi_phys.geometry.poses import crossing, spin_rates, turned_by

FIXED, REVOLUTE, PRISMATIC, BALL = range(4)


class Tree(NamedTuple):
    """A row for each link, parents first. A link's frame is its origin, moved by its joint."""

    parents: Ints
    """-1 for one that hangs from the root's frame."""
    kinds: Ints
    origins: Floats
    """4×4, in the parent's frame."""
    axes: Floats
    """Unit, in the link's own frame."""
    columns: Ints
    """The joint's place in q, or -1. A ball's is the first of three, which hold a rotation vector."""
    multipliers: Floats
    offsets: Floats
    """The joint's value is multiplier × q[column] + offset. They are 1 and 0 unless it mimics another."""

    def values(self, q: Floats) -> Floats:
        """Of each revolute or prismatic joint."""
        padded = np.concatenate([q, np.zeros((*q.shape[:-1], 1))], axis=-1)
        return self.multipliers * padded[..., self.columns] + self.offsets

    def frames(self, q: Floats) -> Floats:
        """(..., links, 4, 4), in the root's frame."""
        # A joint's move is a sum of four constant matrices (Rodrigues), so a batch is one product a link.
        terms = np.zeros((len(self.kinds), 4, 4, 4))
        cross = crossing(self.axes * (self.kinds == REVOLUTE)[:, None])
        terms[:, 0], terms[:, 1, :3, :3], terms[:, 2, :3, :3] = np.eye(4), cross, cross @ cross
        terms[:, 3, :3, 3] = self.axes * (self.kinds == PRISMATIC)[:, None]
        values = np.moveaxis(self.values(q), -1, 0).reshape(len(terms), -1)
        shares = np.stack([np.ones_like(values), np.sin(values), 1 - np.cos(values), values], axis=-1)
        frames = shares @ (self.origins[:, None] @ terms).reshape(-1, 4, 16)
        frames = frames.reshape(len(terms), *q.shape[:-1], 4, 4)
        for row in np.flatnonzero(self.kinds == BALL).tolist():
            frames[row, ..., :3, :3] @= turned_by(q[..., self.columns[row] : self.columns[row] + 3])
        for row, parent in enumerate(self.parents.tolist()):
            if parent >= 0:
                frames[row] = frames[parent] @ frames[row]
        return np.moveaxis(frames, 0, -3)

    def jacobian(self, q: Floats, row: int) -> Floats:
        """(..., 6, n): the velocity of a link's origin, then its spin, in the root's axes."""
        frames, jacobian = self.frames(q), np.zeros((*q.shape[:-1], 6, q.shape[-1]))
        for joint in self.path_to(row):
            kind, column, turn = self.kinds[joint], self.columns[joint], frames[..., joint, :3, :3]
            if kind == FIXED:
                continue
            if kind == BALL:
                axes = turn @ spin_rates(-q[..., column : column + 3])
            else:
                axes = turn @ (self.multipliers[joint] * self.axes[joint, :, None])
            own = jacobian[..., column : column + axes.shape[-1]]
            if kind == PRISMATIC:
                own[..., :3, :] += axes
            else:
                arm = frames[..., row, :3, 3:] - frames[..., joint, :3, 3:]
                own += np.concatenate([np.cross(axes, arm, axis=-2), axes], axis=-2)
        return jacobian

    def moved_columns(self) -> Ints:
        """The entries of q that any of its joints takes, in order."""
        balls = self.columns[self.kinds == BALL]
        return np.unique(np.r_[self.columns[self.kinds != FIXED], balls + 1, balls + 2])

    def path_to(self, row: int) -> list[int]:
        """From the root, to this row itself."""
        path = []
        while row >= 0:
            path.append(row)
            row = int(self.parents[row])
        return path[::-1]

    def leading_to(self, tips: Sequence[int]) -> "Tree":
        """The moving joints that carry these rows, and then a fixed row for each. It takes the same q."""
        carriers: dict[int, tuple[int, Floats]] = {-1: (-1, np.eye(4))}
        """For each row: the new row that it rides on, and its frame in that one's."""
        kept, parents, origins = list[int](), [], []
        for row in sorted({row for tip in tips for row in self.path_to(tip)}):
            parent, frame = carriers[int(self.parents[row])]
            carriers[row] = parent, frame @ self.origins[row]
            if self.kinds[row] != FIXED:
                parents.append(parent)
                origins.append(carriers[row][1])
                carriers[row] = len(kept), np.eye(4)
                kept.append(row)
        ends = len(tips)
        return Tree(
            np.array(parents + [carriers[tip][0] for tip in tips], int),
            np.r_[self.kinds[kept], np.full(ends, FIXED)],
            np.array(origins + [carriers[tip][1] for tip in tips]).reshape(-1, 4, 4),
            self.axes[[*kept, *tips]],
            np.r_[self.columns[kept], np.full(ends, -1)],
            np.r_[self.multipliers[kept], np.ones(ends)],
            np.r_[self.offsets[kept], np.zeros(ends)],
        )
