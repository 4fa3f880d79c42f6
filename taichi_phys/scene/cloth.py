"""Cloth, and the fabric that it is cut from."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from taichi_phys import checks
from taichi_phys.arrays import Floats, Ints, lengths, read_only
from taichi_phys.errors import SceneError, count_of, warn
from taichi_phys.geometry import topology
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.geometry.surface import Surface, surface_of
from taichi_phys.scene.objects import INTEGRATORS, PlacedObject

PIN_JUMP = 0.05
"""A pin's motion that starts further from its vertex than this share of the cloth's size is suspect."""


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
class Cloth(PlacedObject):
    """A sheet whose rest shape is its mesh. The warp follows the mesh's u direction, or its X axis."""

    mesh: Mesh
    _: KW_ONLY
    fabric: Fabric = field(default_factory=Fabric)
    pins: ArrayLike = ()
    """Indices of the vertices that are held."""
    pin_motion: Callable[[float], ArrayLike] | None = None
    """Time in s to the pins' positions, (len(pins), 3). Sampled once a frame, and interpolated."""
    velocity: ArrayLike = (0.0, 0.0, 0.0)
    """At the start, m/s: one vector, or one for each vertex."""
    self_collision: bool = True
    """Whether it collides with itself. It collides with other cloth either way."""
    pressure: float = 0.0
    """Of the gas inside a closed mesh, above that outside, Pa. It escapes if the cloth tears."""
    tethers: bool = True
    """Let the pins carry the weight of stiff cloth directly, which spares the solver many substeps."""
    integrator: str | None = None
    """How gravity and the scene's forces move it, as for Particles. Unset, it is 'symplectic_euler'."""

    _surface: Surface = field(init=False, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_fields(self, mesh=checks.instance_of(Mesh, "a Mesh, from grid() or load_mesh()"))
        count = len(self.mesh.vertices)
        checks.check_fields(
            self,
            fabric=checks.instance_of(Fabric, "a Fabric, such as fabrics.cotton"),
            pins=lambda pins: vertex_list(pins, count),
            pin_motion=checks.optional(checks.function_of_time),
            velocity=checks.vector_or_points(count),
            self_collision=checks.flag,
            pressure=checks.non_negative,
            tethers=checks.flag,
            integrator=checks.optional(checks.one_of(*INTEGRATORS)),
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
        if self.pin_motion is not None:
            self._check_pin_motion()

    def _check_pin_motion(self) -> None:
        owner, pins = checks.label(self), np.asarray(self.pins)
        if not len(pins):
            raise SceneError(f"{owner}: pin_motion has nothing to move. List the vertices in pins.")
        if len(np.unique(pins)) < len(pins):
            repeated = np.bincount(pins).argmax()
            raise SceneError(f"{owner}: pins holds {repeated} twice, so pin_motion is ambiguous. Drop one.")
        jump = lengths(pins_at(self, 0.0) - placed(self, self.mesh.vertices[pins])).max()
        if jump > PIN_JUMP * self._surface.extent:
            warn(
                f"{owner}: pin_motion(0) is {jump:.3g} m from where the pins start, so the first frame "
                "will yank them there. It should return positions in the world."
            )


def placed(cloth: Cloth, points: Floats) -> Floats:
    """Where points of the mesh start in the world."""
    turned: Floats = Rotation.from_quat(cloth.orientation).apply(points.copy())
    return turned + np.asarray(cloth.position, float)


def pins_at(cloth: Cloth, time: float) -> Floats:
    assert cloth.pin_motion is not None
    check = checks.points(np.size(cloth.pins))
    return checks.checked(checks.label(cloth), f"pin_motion({time:g})", cloth.pin_motion(time), check)


def vertex_list(value: object, count: int) -> Ints:
    return read_only(checks.vertex_indices(count)(value).ravel())
