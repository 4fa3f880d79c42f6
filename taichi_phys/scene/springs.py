"""Springs between particles."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.arrays import Ints
from taichi_phys.scene import limits
from taichi_phys.scene.matter import Particles, len_of
from taichi_phys.scene.objects import SceneItem


@dataclass(frozen=True, eq=False)
class Springs(SceneItem):
    """Damped springs by Hooke's law. Each of their values is one for all, or one for each."""

    particles: Particles
    pairs: ArrayLike
    """(m, 2): the indices of each spring's ends."""
    stiffness: ArrayLike
    """N/m."""
    _: KW_ONLY
    damping: ArrayLike = 0.0
    """Along the spring, N·s/m."""
    rest_lengths: ArrayLike | None = None
    """m. Unset, they are the lengths at the start."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_fields(self, particles=checks.instance_of(Particles, "a Particles"))
        checks.check_fields(self, pairs=limits.SPRINGS.on_rows(self._checked_pairs))
        each = checks.one_or_each(len(np.asarray(self.pairs)), checks.non_negative)
        checks.check_fields(self, stiffness=each, damping=each, rest_lengths=checks.optional(each))

    @property
    def _needs(self) -> tuple[SceneItem, ...]:
        return (self.particles,)

    def _checked_pairs(self, value: Any) -> Ints:
        pairs = checks.particle_indices(len_of(self.particles))(value)
        if pairs.ndim != 2 or pairs.shape[1] != 2 or not len(pairs):
            raise checks.Invalid(f"must have the shape (m, 2), as [(0, 1)] has, not {pairs.shape}.")
        if len(loops := np.flatnonzero(pairs[:, 0] == pairs[:, 1])):
            raise checks.Invalid(f"ties particle {pairs[loops[0], 0]} to itself, in row {loops[0]}. Drop it.")
        return pairs
