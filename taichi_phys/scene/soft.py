"""Elastic solids."""

from dataclasses import KW_ONLY, dataclass, field

from taichi_phys import checks
from taichi_phys.arrays import Floats
from taichi_phys.errors import SceneError
from taichi_phys.geometry.lattice import filled
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.geometry.tets import TetMesh
from taichi_phys.scene.deformable import Deformable

MOST_POISSON_RATIO = 0.49


@dataclass(frozen=True, eq=False)
class SoftBody(Deformable):
    """An elastic solid whose rest shape is its mesh."""

    mesh: TetMesh | Mesh
    """Tets; or a closed surface, which is filled with tets and rides on them."""
    youngs_modulus: float
    """Pa. Jelly has about 1e4, rubber 1e6 and wood 1e10."""
    _: KW_ONLY
    poisson_ratio: float = 0.3
    """From 0, as cork, to 0.49, which all but keeps its volume."""
    density: float = 1000.0
    """kg/m³."""
    damping: float = 0.004
    """Rayleigh's coefficient, s: a vibration at ω rad/s has the damping ratio damping·ω/2."""
    cells: int | None = None
    """How finely a Mesh is filled: the cells along its longest side. Unset, it gets about 2,000 tets."""

    _solid: TetMesh = field(init=False, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_fields(
            self,
            mesh=_solid_or_surface,
            youngs_modulus=checks.positive,
            poisson_ratio=checks.within(0, MOST_POISSON_RATIO),
            density=checks.positive,
            damping=checks.non_negative,
            cells=checks.optional(checks.whole(1)),
        )
        self._check_vertex_fields()
        owner, solid = checks.label(self), self.mesh
        if isinstance(solid, Mesh):
            solid = checks.checked(owner, "mesh", solid, lambda surface: filled(surface, self.cells))
        elif self.cells is not None:
            raise SceneError(f"{owner}: cells is for filling a Mesh, and this has its tets. Leave it out.")
        object.__setattr__(self, "_solid", solid)

    @property
    def _vertices(self) -> Floats:
        return self.mesh.vertices


def _solid_or_surface(value: object) -> TetMesh | Mesh:
    example = "a TetMesh, from tet_box() or load_tet_mesh(), or a closed Mesh, such as ball()"
    return value if isinstance(value, Mesh) else checks.instance_of(TetMesh, example)(value)
