"""Seams, which sew panels of cloth into a garment."""

from dataclasses import KW_ONLY, dataclass

import numpy as np
from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.errors import SceneError
from taichi_phys.scene.cloth import Cloth
from taichi_phys.scene.deformable import vertex_list
from taichi_phys.scene.objects import SceneItem


@dataclass(frozen=True, eq=False)
class Seam(SceneItem):
    """Draws each vertex of one list to its like in another, and holds them there. The cloths may be one."""

    cloth_a: Cloth
    indices_a: ArrayLike
    cloth_b: Cloth
    indices_b: ArrayLike
    _: KW_ONLY
    seconds: float = 0.5
    """The time that the stitches take to close, each at a constant speed."""

    def __post_init__(self) -> None:
        super().__post_init__()
        is_cloth = checks.instance_of(Cloth, "a Cloth")
        checks.check_fields(self, cloth_a=is_cloth, cloth_b=is_cloth, seconds=checks.positive)
        checks.check_fields(
            self,
            indices_a=lambda given: vertex_list(given, len(self.cloth_a.mesh.vertices)),
            indices_b=lambda given: vertex_list(given, len(self.cloth_b.mesh.vertices)),
        )
        owner, a, b = checks.label(self), np.asarray(self.indices_a), np.asarray(self.indices_b)
        if len(a) != len(b) or not len(a):
            raise SceneError(
                f"{owner}: indices_a has {len(a)} vertices and indices_b has {len(b)}. "
                "Give as many of each, and at least one; a vertex may repeat."
            )
        for field, cloth, indices in ("indices_a", self.cloth_a, a), ("indices_b", self.cloth_b, b):
            surface = cloth._surface
            if len(stray := indices[surface.point_areas[surface.point_of_vertex[indices]] == 0]):
                raise SceneError(f"{owner}: {field} holds {stray[0]}, which is in no face. Leave it out.")

    @property
    def _needs(self) -> tuple[SceneItem, ...]:
        return self.cloth_a, self.cloth_b
