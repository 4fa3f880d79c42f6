"""What both kinds of solver do to bring a problem within the range of f32."""

import functools
import math

import numpy as np

from taichi_phys.arrays import Flags, Floats, lengths
from taichi_phys.geometry.tree import PRISMATIC, REVOLUTE, Tree

TURN_WEIGHT = 0.2
"""The share of the reach that an error of one radian counts as. docs/goals.md gives it."""

UNLIMITED = 1e12

FARTHEST = 1e6
"""In reaches."""


def reach_of(tree: Tree, limits: Floats) -> float:
    """The longest way from a first joint to a tip, m. A slide adds half its travel, if that has an end.

    A tree with no length counts as 1 m.
    """
    slides, spans = tree.kinds == PRISMATIC, lengths(tree.origins[:, :3, 3]) * (tree.parents >= 0)
    travels = np.ptp(limits, axis=1)[tree.columns[slides]]
    spans[slides] += np.abs(tree.multipliers[slides]) * np.where(np.isfinite(travels), travels / 2, 0)
    reaches = np.zeros(len(spans) + 1)
    for row, parent in enumerate(tree.parents):
        reaches[row] = reaches[parent] + spans[row]
    return float(reaches.max()) if reaches.max() > 1e-9 else 1.0


def drawn_in(places: Floats) -> Floats:
    """Targets, in reaches, brought near enough for their squared errors to fit."""
    return places * (FARTHEST / np.maximum(lengths(places), FARTHEST))[..., None]


def periodic(tree: Tree, count: int) -> Flags:
    """Whether a whole turn of each entry of q changes nothing."""
    drives = tree.columns == np.arange(count)[:, None]
    repeats = (tree.kinds == REVOLUTE) & (tree.multipliers % 1 == 0)
    return np.asarray(drives.any(axis=1) & (repeats | ~drives).all(axis=1))


def windings(values: Floats, is_endless: Flags) -> Floats:
    """The whole turns of continuous joints, which f32 has no digits to spare for."""
    return np.rint(values / math.tau) * (math.tau * is_endless)


@functools.lru_cache(16)
def scrambled(seed: int) -> int:
    """Seeds that are close must not share starts."""
    return int(np.random.default_rng(seed).integers(2**29))
