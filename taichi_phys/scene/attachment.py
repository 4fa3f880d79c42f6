"""Vertices that are tied to a body."""

import math
from dataclasses import KW_ONLY, dataclass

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
    """Holds vertices where it finds them relative to a body, which feels their pull."""

    obj: Deformable | Particles
    indices: ArrayLike
    body: RigidBody
    """Dynamic, kinematic or static."""
    _: KW_ONLY
    during: tuple[float, float] = (0.0, math.inf)
    """When it takes hold and when it lets go, s. With both infinite it waits for `sim[it].grab()`."""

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
            during=checks.several(2, checks.non_negative_or_infinite),
        )
        start, end = self.during
        if end <= start and end < math.inf:
            raise SceneError(f"{owner}: during ends at {end:g} s, and must end after its start, {start:g} s.")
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
