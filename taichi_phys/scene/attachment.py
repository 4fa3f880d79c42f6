"""Vertices that are tied to a body."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.arrays import read_only
from taichi_phys.errors import SceneError
from taichi_phys.scene.bodies import RigidBody
from taichi_phys.scene.deformable import Deformable
from taichi_phys.scene.matter import Particles, len_of
from taichi_phys.scene.objects import SceneItem


@dataclass(frozen=True, eq=False)
class Attachment(SceneItem):
    """Holds vertices where they start relative to a body, which feels their pull. See `sim[it].release()`."""

    obj: Deformable | Particles
    indices: ArrayLike
    body: RigidBody
    """Dynamic, kinematic or static."""

    def __post_init__(self) -> None:
        super().__post_init__()
        owner, obj = checks.label(self), self.obj
        if not isinstance(obj, Deformable | Particles):
            given = checks.label(obj) if isinstance(obj, SceneItem) else checks.shown(obj)
            raise SceneError(
                f"{owner}: obj must be a Cloth, Rope, SoftBody or Particles, not {given}. "
                "Join two bodies with a joint."
            )
        if isinstance(obj, Particles):
            check = checks.particle_indices(len_of(obj))
        else:
            check = checks.vertex_indices(len(obj._vertices))
        checks.check_fields(
            self,
            indices=lambda given: read_only(np.unique(check(given))),
            body=checks.instance_of(RigidBody, "a RigidBody"),
        )
        if not np.size(self.indices):
            raise SceneError(f"{owner}: indices is empty. List the vertices to tie.")
        if len(pinned := np.intersect1d(np.asarray(self.indices), np.asarray(obj.pins))):
            raise SceneError(
                f"{owner}: indices holds {pinned[0]}, which is one of the pins of {checks.label(obj)}. "
                "Leave it out of one."
            )

    @property
    def _needs(self) -> tuple[SceneItem, ...]:
        return self.obj, self.body
