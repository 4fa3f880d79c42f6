"""How fast joints may go as they follow."""

import math

import numpy as np

from taichi_phys.arrays import Flags, Floats
from taichi_phys.geometry.tree import PRISMATIC
from taichi_phys.scene.skeleton import Skeleton

TOP_SPIN, TOP_SLIDE = 4 * math.pi, 2.0
"""For a joint with no max_speed, rad/s and m/s."""


def sliding(skeleton: Skeleton) -> Flags:
    """Which entries of q turn nothing."""
    tree = skeleton._tree
    turning = tree._replace(kinds=tree.kinds * (tree.kinds != PRISMATIC)).moved_columns()
    return ~np.isin(np.arange(len(skeleton.limits)), turning)


def top_speeds(skeleton: Skeleton) -> Floats:
    given = skeleton.max_speeds
    return np.where(np.isfinite(given), given, np.where(sliding(skeleton), TOP_SLIDE, TOP_SPIN))
