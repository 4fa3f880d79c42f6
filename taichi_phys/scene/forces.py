"""Forces that act on the objects of a scene."""

from dataclasses import KW_ONLY, dataclass

from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.scene.objects import SceneItem


@dataclass(frozen=True, eq=False)
class Wind(SceneItem):
    """The air, which drags and lifts every triangle of cloth. `Wind((0, 0, 0))` is still air."""

    velocity: ArrayLike
    """The mean, m/s."""
    _: KW_ONLY
    turbulence: float = 0.0
    """The gusts' standard deviation along each axis, as a share of the mean speed. Outdoors, about 0.2."""
    eddy_size: float = 2.0
    """The longest wavelength of the gusts, m."""
    seed: int = 0
    density: float = 1.2
    """Of the air, kg/m³."""
    drag: float = 1.28
    """The coefficient of a sheet that faces the flow, as measured for a flat plate."""
    lift: float = 1.28
    """At the angle α to the flow, a sheet's lift coefficient is this times sin α·cos α."""
    skin_drag: float = 0.02
    """The coefficient along the sheet, for both sides together."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_fields(
            self,
            velocity=checks.vector,
            eddy_size=checks.positive,
            seed=checks.whole(0),
            **dict.fromkeys(("turbulence", "density", "drag", "lift", "skin_drag"), checks.non_negative),
        )
