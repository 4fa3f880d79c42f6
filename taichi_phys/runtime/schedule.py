"""Orders constraints so that those solved at the same time share no movable point.

Constraints get slots. A run of BLOCK slots is a block, a run of blocks is a task, and the tasks of one
phase may run at the same time. Empty slots, marked -1, pad each colour to whole blocks.
"""

from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Flags, Floats, Ints
from taichi_phys.runtime.language import BLOCK

CLUSTER_SIZE = 8192
"""Constraints in one CPU task: few enough for the second-level cache, enough that seams are a few percent."""

THREADED_SIZE = 4 * CLUSTER_SIZE
"""A smaller sweep is one task."""


class Schedule(NamedTuple):
    constraint_in_slot: Ints
    task_starts: Ints
    """The first block of each task, and then the number of blocks."""
    phases: list[range]
    """The tasks of each phase."""


def by_colour(corners: Ints, movable: Flags) -> Schedule:
    """Gauss–Seidel on a GPU: each colour is a phase."""
    return _laid_out([[[group]] for group in _colour_groups(np.arange(len(corners)), corners, movable)])


def by_cluster(corners: Ints, movable: Flags, positions: Floats) -> Schedule:
    """Gauss–Seidel on a CPU: a task for each region of space, and then one for the seams between them."""
    region = np.zeros(len(positions), int)
    if len(corners) >= THREADED_SIZE:
        region = _regions(positions, halvings=int(np.ceil(np.log2(len(corners) / CLUSTER_SIZE))))
    home = region[corners[:, 0]]
    on_seam = (region[corners] != home[:, None]).any(axis=1)
    inside = np.flatnonzero(~on_seam)
    clusters = _grouped(inside, home[inside])
    phases: list[list[Ints]] = [clusters, [np.flatnonzero(on_seam)]]
    return _laid_out([[_colour_groups(task, corners, movable) for task in tasks] for tasks in phases])


def all_at_once(count: int) -> Schedule:
    """Jacobi: nothing conflicts, so one phase holds everything."""
    tasks = np.split(np.arange(count), range(CLUSTER_SIZE, count, CLUSTER_SIZE))
    return _laid_out([[[task] for task in tasks]])


def _colour_groups(constraints: Ints, corners: Ints, movable: Flags) -> list[Ints]:
    """Greedy colouring. The colours that a point has seen are the bits of one integer.

    The order is shuffled, the same way every time. A regular pattern of colours leaves a regular pattern
    of error, and a hanging sheet then strains 40% more.
    """
    shuffle = np.random.default_rng(0).permutation(len(constraints))
    points, local = np.unique(corners[constraints[shuffle]], return_inverse=True)
    seen, can_move, colours = [0] * len(points), movable[points].tolist(), []
    for members in local.reshape(-1, corners.shape[1]).tolist():
        taken = 0
        for point in members:
            taken |= seen[point]
        lowest_free = ~taken & (taken + 1)
        colours.append(lowest_free.bit_length())
        for point in members:
            if can_move[point]:
                seen[point] |= lowest_free
    return _grouped(constraints, np.array(colours, int)[np.argsort(shuffle)])


def _regions(positions: Floats, halvings: int) -> Ints:
    """Label points by halving each region, again and again, across its longest side."""
    regions = [np.arange(len(positions))]
    for _ in range(halvings):
        halves = []
        for members in regions:
            axis = np.ptp(positions[members], axis=0).argmax() if len(members) else 0
            halves += np.array_split(members[np.argsort(positions[members, axis], kind="stable")], 2)
        regions = halves
    labels = np.empty(len(positions), int)
    for label, members in enumerate(regions):
        labels[members] = label
    return labels


def _grouped(items: Ints, keys: Ints) -> list[Ints]:
    order = np.argsort(keys, kind="stable")
    return np.split(items[order], np.flatnonzero(np.diff(keys[order])) + 1)


def _laid_out(plan: list[list[list[Ints]]]) -> Schedule:
    """`plan` nests phases, tasks and colours. Those that are empty are left out."""
    slots, starts, phases = [np.zeros(0, int)], [0], []
    for tasks in plan:
        first_task = len(starts) - 1
        for colours in tasks:
            padded = [np.r_[colour, np.full(-len(colour) % BLOCK, -1)] for colour in colours]
            if blocks := sum(map(len, padded)) // BLOCK:
                slots += padded
                starts.append(starts[-1] + blocks)
        if phase := range(first_task, len(starts) - 1):
            phases.append(phase)
    return Schedule(np.concatenate(slots).astype(np.int32), np.array(starts), phases)
