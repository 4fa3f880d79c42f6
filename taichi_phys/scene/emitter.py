"""A nozzle that pours particles, grains or fluid."""

import math
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass

from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.errors import SceneError
from taichi_phys.scene.matter import Matter
from taichi_phys.scene.objects import SceneItem


@dataclass(frozen=True, eq=False)
class Emitter(SceneItem):
    """Adds particles to an object, from a disc that faces along their velocity."""

    obj: Matter
    position: ArrayLike
    """The disc's centre, m."""
    velocity: ArrayLike
    """m/s."""
    rate: float
    """Particles a second."""
    _: KW_ONLY
    lifetime: float = math.inf
    """After this long a particle vanishes, s."""
    start: float = 0.0
    """s."""
    stop: float = math.inf
    """s."""
    radius: float = 0.0
    """Of the disc, m. For grains and fluid it is widened until they come out at this rate without overlap."""
    spread: float = 0.0
    """The largest angle by which a particle's velocity strays."""
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_fields(
            self,
            obj=checks.instance_of(Matter, "a Particles, Grains or Fluid"),
            position=checks.vector,
            velocity=checks.vector,
            rate=checks.positive,
            lifetime=checks.positive_or_infinite,
            start=checks.non_negative,
            stop=checks.positive_or_infinite,
            radius=checks.non_negative,
            spread=checks.non_negative,
            seed=checks.whole(0),
        )
        if self.spread > math.pi:
            raise SceneError(
                f"{checks.label(self)}: spread is in radians and must be at most π. "
                f"Use math.radians({self.spread:g})."
            )
        if self.stop <= self.start:
            raise SceneError(
                f"{checks.label(self)}: stop is {self.stop:g} s, and must be after start, {self.start:g} s."
            )

    @property
    def _needs(self) -> tuple[SceneItem, ...]:
        return (self.obj,)


def emitters_of(matter: Matter, items: Iterable[SceneItem]) -> list[Emitter]:
    return [item for item in items if isinstance(item, Emitter) and item.obj is matter]
