"""The kinds of deformable object: how each becomes points, and the system that holds those together."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from taichi_phys.motion.points import Points
from taichi_phys.particles.cloth_system import ClothSystem
from taichi_phys.particles.pacing import Pacing
from taichi_phys.particles.point_set import Material, PointSet
from taichi_phys.particles.rope_system import RopeSystem
from taichi_phys.particles.sheet import Sheet
from taichi_phys.particles.soft_solid import SoftSolid
from taichi_phys.particles.soft_system import SoftSystem
from taichi_phys.particles.strand import Strand
from taichi_phys.runtime.memory import Memory
from taichi_phys.scene.cloth import Cloth
from taichi_phys.scene.deformable import Deformable
from taichi_phys.scene.objects import SceneItem
from taichi_phys.scene.rope import Rope
from taichi_phys.scene.soft import SoftBody


class Kind(NamedTuple):
    name: str
    """In a checkpoint."""
    descriptor: type[Deformable]
    point_set: Callable[[Any], PointSet]
    material: Callable[[Memory, Sequence[tuple[slice, Any]], Points, Pacing, Sequence[SceneItem]], Material]
    """From each object with its range of points, and all that the scene holds."""


KINDS = [
    Kind("cloth", Cloth, Sheet, ClothSystem),
    Kind("rope", Rope, Strand, RopeSystem),
    Kind("soft", SoftBody, SoftSolid, SoftSystem),
]


def point_sets(items: Sequence[SceneItem]) -> list[PointSet]:
    """By kind, cloth first."""
    return [kind.point_set(item) for kind in KINDS for item in items if isinstance(item, kind.descriptor)]
