"""Groups and orders joints for the direct solver. A mechanism is the joints that moving bodies connect."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee

from taichi_phys.arrays import Flags, Ints

WIDEST = 16
"""Joints, as the envelope's root mean square width. A net that is wider is solved a joint at a time."""


class Grouping(NamedTuple):
    order: Ints
    group_starts: Ints
    phases: list[range]
    """Groups that share no moving body."""
    firsts: Ints
    """For each joint in order, the first of its group that shares a moving body with it."""
    is_looped: Flags
    is_alone: Flags
    """Whether it is solved apart from the rest of its mechanism."""


def grouped(ends: Ints, moves: Flags) -> Grouping:
    """`ends` has each joint's two bodies."""
    count = len(ends)
    joint, side = np.nonzero(moves[ends])
    touches = sparse.csr_matrix((np.ones(len(joint)), (joint, ends[joint, side])), shape=(count, len(moves)))
    neighbours = (touches @ touches.T).tocsr()
    mechanism = connected_components(neighbours, directed=False)[1]
    order = reverse_cuthill_mckee(neighbours, symmetric_mode=True)
    order = order[np.argsort(mechanism[order], kind="stable")]
    neighbours, mechanism, ends = neighbours[order][:, order], mechanism[order], ends[order]
    firsts, sizes = np.minimum.reduceat(neighbours.indices, neighbours.indptr[:-1]), np.bincount(mechanism)
    is_alone = (np.bincount(mechanism, (np.arange(count) - firsts) ** 2) > WIDEST**2 * sizes)[mechanism]

    nodes = np.unique(
        np.column_stack([np.repeat(mechanism, 2), np.where(moves[ends], ends, -1).ravel()]), axis=0
    )
    is_looped = (sizes >= np.bincount(nodes[:, 0]))[mechanism]

    phase = np.zeros(count, int)
    for index in np.flatnonzero(is_alone):
        others = neighbours.indices[neighbours.indptr[index] : neighbours.indptr[index + 1]]
        taken = phase[others[others < index]]
        phase[index] = np.setdiff1d(np.arange(len(taken) + 1), taken)[0]
    final = np.argsort(phase, kind="stable")
    firsts = np.where(is_alone, np.arange(count), firsts)
    is_first = is_alone | (np.diff(mechanism, prepend=-1) != 0)
    starts = np.r_[np.flatnonzero(is_first[final]), count]
    bounds = np.searchsorted(phase[final][starts[:-1]], np.arange(phase.max() + 2)).tolist()
    phases = [range(*bounds[index : index + 2]) for index in range(len(bounds) - 1)]
    return Grouping(
        order[final], starts, phases, np.argsort(final)[firsts[final]], is_looped[final], is_alone[final]
    )
