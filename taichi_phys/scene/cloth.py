"""Cloth, and the fabric that it is cut from."""

from dataclasses import KW_ONLY, dataclass, field

import numpy as np

from taichi_phys import checks
from taichi_phys.arrays import Floats
from taichi_phys.errors import SceneError, count_of, warn
from taichi_phys.geometry import topology
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.geometry.surface import Surface, surface_of
from taichi_phys.scene.deformable import Deformable


@dataclass(frozen=True, eq=False, kw_only=True)
class Fabric:
    """A sheet material. Its values do not depend on the mesh or the time step.

    A stiffness may be `math.inf`, which is plain position-based dynamics: as stiff as the solver gets.
    """

    density: float = 0.2
    """Mass per area, kg/m²."""
    stretch: float | tuple[float, float] = 2000.0
    """Tension per unit strain, N/m: one value, or (warp, weft)."""
    shear: float | None = None
    """Shear force per radian of skew, N/m. Unset, it is a tenth of the lesser stretch."""
    bend: float = 2e-5
    """Bending moment per unit width and unit curvature, N·m."""
    thickness: float = 0.002
    """m. The mesh stays half of this away from what it touches."""
    damping: float = 0.002
    """Rayleigh's coefficient, s: a vibration at ω rad/s has the damping ratio damping·ω/2."""
    tear_strain: float | None = None
    """It tears where it is stretched by more than this share. Unset, it never tears."""

    def __post_init__(self) -> None:
        stiffness = checks.non_negative_or_infinite
        checks.check_fields(
            self,
            density=checks.positive,
            stretch=checks.several(2, stiffness) if np.iterable(self.stretch) else stiffness,
            shear=lambda given: float(np.min(self.stretch)) / 10 if given is None else stiffness(given),
            bend=stiffness,
            thickness=checks.non_negative,
            damping=checks.non_negative,
            tear_strain=checks.optional(checks.positive),
        )


@dataclass(frozen=True, eq=False)
class Cloth(Deformable):
    """A sheet whose rest shape is its mesh. The warp follows the mesh's u direction, or its X axis."""

    mesh: Mesh
    _: KW_ONLY
    fabric: Fabric = field(default_factory=Fabric)
    pressure: float = 0.0
    """Of the gas inside a closed mesh, above that outside, Pa. It escapes if the cloth tears."""
    tethers: bool = True
    """Let the pins carry the weight of stiff cloth directly, which spares the solver many substeps."""

    _surface: Surface = field(init=False, repr=False)

    def __post_init__(self) -> None:
        checks.check_fields(self, mesh=checks.instance_of(Mesh, "a Mesh, from grid(), ball() or load_mesh()"))
        super().__post_init__()
        self._check_vertex_fields()
        checks.check_fields(
            self,
            fabric=checks.instance_of(Fabric, "a Fabric, such as fabrics.cotton"),
            pressure=checks.non_negative,
            tethers=checks.flag,
        )
        object.__setattr__(self, "_surface", surface_of(self.mesh))
        if not len(self._surface.triangles):
            raise SceneError(f"{checks.label(self)}: no face of the mesh has any area. Check its vertices.")
        if repairs := self._surface.repairs():
            warn(f"{checks.label(self)}: the mesh has {'; '.join(repairs)}.")
        if self.pressure and (openings := len(topology.open_edges(self._surface.triangles))):
            raise SceneError(
                f"{checks.label(self)}: pressure needs a closed mesh, and this one has "
                f"{count_of(openings, 'open edge')}. Close its holes, or leave pressure out."
            )

    @property
    def _vertices(self) -> Floats:
        return self.mesh.vertices

    def _checked_color(self, value: object) -> object:
        return checks.color_or_colors(len(self._vertices))(value)
