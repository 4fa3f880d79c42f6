"""Links that are fixed together, as one solid: what it collides as, weighs and looks like.

Where a skeleton gives no shapes, rods from joint to joint stand in for them.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys import checks
from taichi_phys.arrays import Floats, lengths
from taichi_phys.errors import SceneError
from taichi_phys.geometry import bulk
from taichi_phys.geometry.bulk import Bulk
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.geometry.poses import carried, split
from taichi_phys.scene.bodies import LAYERS
from taichi_phys.scene.forms import form_of
from taichi_phys.scene.heft import heft_of, total_mass
from taichi_phys.scene.link import Link
from taichi_phys.scene.shapes import (
    Capsule,
    Compound,
    ConvexHull,
    Cylinder,
    Shape,
    Sphere,
    bounds_of,
    parts_of,
)
from taichi_phys.scene.skeleton import Skeleton

LINK_COLOR, JOINT_COLOR = (0.93, 0.55, 0.16), (0.22, 0.25, 0.3)

GIRTH = 0.03
"""A rod's radius, as a share of the longest way from the root to a link."""

SLIM = 0.4
"""Of that radius: a rod that only spans the gap between shapes."""

SPECK = 0.02
"""Of that radius: the shape of a segment that is meant to have nothing to collide by."""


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
    firsts, frames, ways = np.arange(count), np.tile(np.eye(4), (count, 1, 1)), np.zeros(count)
    for row, parent in enumerate(tree.parents[1:], 1):
        ways[row] = ways[parent] + lengths(tree.origins[row, :3, 3])
        if skeleton.links[row].joint == "fixed":
            firsts[row], frames[row] = firsts[parent], frames[parent] @ tree.origins[row]
    starts = frames[tree.parents[1:]]
    bones = np.stack([starts[:, :3, 3], carried(starts, tree.origins[1:, :3, 3])], axis=1)
    radius, segments = GIRTH * (ways.max() or 1.0), []
    has_shapes = any(link.shape or link.visuals for link in skeleton.links)
    for first in np.unique(firsts):
        rows = np.flatnonzero(firsts == first).tolist()
        links = [(skeleton.links[row], frames[row]) for row in rows]
        own_bones = bones[firsts[tree.parents[1:]] == first]
        if has_shapes and all(_is_mere_frame(link) for link, _ in links):
            segments.append(Segment(rows, links, *_speck([], radius)))
        else:
            segments.append(Segment(rows, links, *_shaped(links, own_bones, radius, color or LINK_COLOR)))
    return segments


def _shaped(
    links: list[tuple[Link, Floats]], bones: Floats, radius: float, color: Any
) -> tuple[Compound, list[Visual], Sequence[int]]:
    """`bones` are the ends of the lines from its links to their children."""
    solids = [(_convex(link), *split(frame)) for link, frame in links if link.shape]
    is_dressed = any(link.visuals for link, _ in links)
    visuals = [
        Visual(Compound([(shape, *split(frame))]), paint or link.color or color)
        for link, frame in links
        for shape, paint in link.visuals or ([(link.shape, None)] if link.shape and not is_dressed else [])
    ]
    first = links[0][0]
    if not solids and is_dressed:
        return _speck(visuals, radius)
    if not solids:
        hub, rods = _hub(first, radius), list(_rods(bones, radius))
        visuals = [Visual(Compound([hub]), JOINT_COLOR)] + [
            Visual(Compound([r]), first.color or color) for r in rods
        ]
        return Compound([hub, *rods]), visuals, ()
    low, high = bounds_of(shape := Compound(solids)) + [[-radius], [radius]]
    if not is_dressed:
        loose = bones[((bones < low) | (bones > high)).any(axis=(1, 2))]
        visuals += [Visual(Compound([rod]), JOINT_COLOR) for rod in _rods(loose, SLIM * radius)]
    return shape, visuals, ()


def _is_mere_frame(link: Link) -> bool:
    """One whose density is unknown comes from a file, and may only be missing its meshes."""
    return not (link.shape or link.visuals or link.mass or link.density is None)


def _speck(visuals: list[Visual], radius: float) -> tuple[Compound, list[Visual], Sequence[int]]:
    return Compound([Sphere(SPECK * radius)]), visuals, range(LAYERS)


def _convex(link: Link) -> Compound:
    """A link's meshes collide as their hulls, as the authors of robot files expect."""
    assert link.shape is not None
    try:
        parts = parts_of(link.shape)
        return Compound([(ConvexHull(s) if isinstance(s, Mesh) else s, *pose) for s, *pose in parts])
    except SceneError as error:
        raise SceneError(f"{checks.label(link)}: its shape has no hull to collide by. {error}") from None


def _hub(link: Link, radius: float) -> tuple[Any, ...]:
    if link.joint in ("revolute", "continuous"):
        return Cylinder(1.3 * radius, 2.6 * radius), (0, 0, 0), _z_along(np.asarray(link.axis))
    return (Sphere(1.3 * radius),)


def _rods(bones: Floats, radius: float) -> Iterator[tuple[Any, ...]]:
    for start, end in bones:
        if (length := float(lengths(end - start))) > radius:
            yield Capsule(radius, length), (start + end) / 2, _z_along(end - start)


def _z_along(direction: Floats) -> Floats:
    return Rotation.align_vectors([direction], [(0, 0, 1)])[0].as_quat()
