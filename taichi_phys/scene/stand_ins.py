"""Simple shapes for links that have none, as when a robot's meshes are missing."""

from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Floats, lengths
from taichi_phys.scene.heft import heft_of
from taichi_phys.scene.shapes import Capsule, Cylinder, Sphere
from taichi_phys.scene.skeleton import Skeleton

Placed = tuple[Any, ...]
"""A part of a Compound, in the link's frame."""

GIRTH = 0.03
"""A rod's usual radius, as a share of the longest way from the root to a link."""

TAPER = 0.55, 1.3
"""Of that radius: at the tips, and at the root."""

HUB, FOOT = 1.35, 2.4
"""Of a rod's radius: that of a joint, and of the foot that an arm stands on."""

GREATEST_LUMP = 0.25
"""Of the longest way. Files often hold inertias that are mere placeholders, and far too great."""


class StandIns:
    def __init__(self, skeleton: Skeleton) -> None:
        self._links, tree = skeleton.links, skeleton._tree
        self._parents, self._places = tree.parents, tree.origins[:, :3, 3]
        beyond = np.zeros(len(self._links))
        self._matters = np.array(
            [bool(link.joint != "fixed" or link.mass or link.shape or link.visuals) for link in self._links]
        )
        for row in range(len(beyond) - 1, 0, -1):
            parent = self._parents[row]
            beyond[parent] = max(beyond[parent], beyond[row] + lengths(self._places[row]))
            self._matters[parent] |= self._matters[row]
        self._size = float(beyond[0]) or 1.0
        self.radius = GIRTH * self._size
        self._radii = (self.radius * np.interp(beyond, (0, self._size), TAPER)).tolist()

    def hub(self, row: int) -> Placed:
        link, radius = self._links[row], self._radii[row]
        if link.joint in ("revolute", "continuous"):
            return Cylinder(HUB * radius, 2 * HUB * radius), (0, 0, 0), _z_along(np.asarray(link.axis))
        ends = self._places[(self._parents == row) & self._matters]
        if row == 0 and len(ends) == 1 and ends[0, 2] >= 0.9 * lengths(ends[0]):
            return Cylinder(FOOT * radius, 1.5 * radius), (0, 0, -radius / 4)
        return (Sphere(HUB * radius),)

    def limbs(self, row: int, slimness: float, has_lump: bool) -> list[Placed]:
        """A rod to each child. A tip or a fork, such as a head or a chest, may have a lump for its mass."""
        ends, radius = self._ends(row), slimness * self._radii[row]
        lumps = self._lump(row) if has_lump and self._matters[self._parents == row].sum() != 1 else []
        rods = [
            (Capsule(radius, length), end / 2, _z_along(end))
            for end in [*ends, *(centre for _, centre, _ in lumps)]
            if (length := float(lengths(end))) > radius
        ]
        return rods + lumps

    def _ends(self, row: int) -> Floats:
        """Of its rods. In a body that has a mass, mere frames are mostly sensors, unless they end a limb."""
        children = self._parents == row
        if self._links[row].mass and (children & self._matters).any():
            children &= self._matters
        return self._places[children]

    def _lump(self, row: int) -> list[Placed]:
        """A capsule like the ellipsoid that has its inertia, if that is one that can be believed."""
        link = self._links[row]
        if not link.mass or link.inertia is None:
            return []
        heft = heft_of(link)
        spreads, axes = np.linalg.eigh(heft.spread)
        least, middle, most = np.sqrt(5 * spreads.clip(0)).tolist()
        radius = (least * middle) ** 0.5
        if radius < self._radii[row] or most > GREATEST_LUMP * self._size:
            return []
        return [(Capsule(radius, 2 * max(most - radius, 0)), heft.centre, _z_along(axes[:, 2]))]


def _z_along(direction: Floats) -> Floats:
    return Rotation.align_vectors([direction], [(0, 0, 1)])[0].as_quat()
