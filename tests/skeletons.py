"""Robots of our own, for tests that must mean something without the corpus."""

import numpy as np

import taichi_phys as tp


def two_links(elbow=(-np.pi, np.pi)):
    """Two links of 1 m in the XY plane, straight along X at zero."""
    return tp.Skeleton(
        [
            tp.Link("base"),
            tp.Link("upper", joint="revolute"),
            tp.Link("lower", joint="revolute", position=(1, 0, 0), limits=elbow),
            tp.Link("tip", position=(1, 0, 0)),
        ]
    )
