"""Links that are fixed together, as one solid: what it collides as, weighs and looks like.

Where a skeleton gives no shapes, those of stand_ins.py take their place.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from taichi_phys import checks
from taichi_phys.arrays import Floats, lengths
from taichi_phys.errors import SceneError
from taichi_phys.geometry import bulk
from taichi_phys.geometry.bulk import Bulk
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.geometry.poses import split
from taichi_phys.scene.bodies import LAYERS
from taichi_phys.scene.forms import form_of
from taichi_phys.scene.heft import heft_of, total_mass
from taichi_phys.scene.link import Link
from taichi_phys.scene.shapes import (
    Capsule,
    Compound,
    ConvexHull,
    Shape,
    Sphere,
    bounds_of,
    parts_of,
)
from taichi_phys.scene.skeleton import Skeleton
from taichi_phys.scene.stand_ins import StandIns

LINK_COLOR, JOINT_COLOR = (0.93, 0.55, 0.16), (0.22, 0.25, 0.3)

SLIM = 0.7
"""Of a rod's radius: one that only spans the gap between shapes."""

SPECK = 0.02
"""Of a rod's radius: the shape of a segment that is meant to have nothing to collide by."""


class Visual(NamedTuple):
    shape: Shape | Mesh
    color: Any


class Segment(NamedTuple):
    """In the frame of its first link."""

    rows: list[int]
    links: list[tuple[Link, Floats]]
    shape: Compound
    visuals: list[Visual]
    ignores: Sequence[int]

    def heft(self, density: float) -> Bulk | None:
        """See `heft_of`. None if it has no mass."""
        hefts = [heft_of(link, density).placed(frame[:3, 3], frame[:3, :3]) for link, frame in self.links]
        return bulk.joined(hefts) if total_mass(hefts) else None

    @property
    def spread(self) -> Floats:
        """Of its shape."""
        return form_of(checks.label(self.links[0][0]), self.shape, None).bulk.spread


def segments_of(skeleton: Skeleton, color: Any) -> list[Segment]:
    """Each after the one that it hangs from. `color` is for links that have none."""
    tree, count = skeleton._tree, len(skeleton.links)
    firsts, frames = np.arange(count), np.tile(np.eye(4), (count, 1, 1))
    for row, parent in enumerate(tree.parents[1:], 1):
        if skeleton.links[row].joint == "fixed":
            firsts[row], frames[row] = firsts[parent], frames[parent] @ tree.origins[row]
    stand_ins, segments = StandIns(skeleton), []
    has_shapes = any(link.shape or link.visuals for link in skeleton.links)
    for first in np.unique(firsts):
        rows = np.flatnonzero(firsts == first).tolist()
        links = [(skeleton.links[row], frames[row]) for row in rows]
        if has_shapes and all(_is_mere_frame(link) for link, _ in links):
            segments.append(Segment(rows, links, *_speck([], stand_ins.radius)))
        else:
            segments.append(Segment(rows, links, *_shaped(rows, links, stand_ins, color or LINK_COLOR)))
    return segments


def _shaped(
    rows: list[int], links: list[tuple[Link, Floats]], stand_ins: StandIns, color: Any
) -> tuple[Compound, list[Visual], Sequence[int]]:
    solids = [(_convex(link), *split(frame)) for link, frame in links if link.shape]
    is_dressed = any(link.visuals for link, _ in links)
    visuals = [
        Visual(Compound([(shape, *split(frame))]), paint or link.color or color)
        for link, frame in links
        for shape, paint in link.visuals or ([(link.shape, None)] if link.shape and not is_dressed else [])
    ]
    if not solids and is_dressed:
        return _speck(visuals, stand_ins.radius)
    limbs = [
        Visual(Compound([(Compound([part]), *split(frame))]), link.color or links[0][0].color or color)
        for row, (link, frame) in zip(rows, links, strict=True)
        if not link.visuals
        for part in stand_ins.limbs(row, SLIM if solids else 1.0, has_lump=not solids or len(rows) == 1)
    ]
    if not solids:
        visuals = [Visual(Compound([stand_ins.hub(rows[0])]), JOINT_COLOR), *limbs]
        return Compound([visual.shape for visual in visuals]), visuals, ()
    shape = Compound(solids)
    return shape, visuals + [limb for limb in limbs if _spans_a_gap(limb.shape, shape)], ()


def _spans_a_gap(limb: Shape | Mesh, shape: Compound) -> bool:
    """Whether some of a capsule is well clear of the box round each part."""
    (part,) = parts_of(limb)
    capsule = part.shape
    assert isinstance(capsule, Capsule)
    line = part.position + np.outer(np.linspace(-0.5, 0.5, 9), capsule.length * part._rotation[:, 2])
    low, high = np.array([bounds_of(Compound([each])) for each in parts_of(shape)]).swapaxes(0, 1)
    gaps = lengths(line[:, None] - line[:, None].clip(low, high)).min(axis=1)
    return bool(gaps.max() > capsule.radius)


def _is_mere_frame(link: Link) -> bool:
    """One whose density is unknown comes from a file, and may only be missing its meshes."""
    return not (link.shape or link.visuals or link.mass or link.density is None)


def _speck(visuals: list[Visual], radius: float) -> tuple[Compound, list[Visual], Sequence[int]]:
    return Compound([Sphere(SPECK * radius)]), visuals, range(LAYERS)


def _convex(link: Link) -> Compound:
    """With each mesh as its hull: see `heft.hull_if_mesh`."""
    assert link.shape is not None
    try:
        parts = parts_of(link.shape)
        return Compound([(ConvexHull(s) if isinstance(s, Mesh) else s, *pose) for s, *pose in parts])
    except SceneError as error:
        raise SceneError(f"{checks.label(link)}: its shape has no hull to collide by. {error}") from None
