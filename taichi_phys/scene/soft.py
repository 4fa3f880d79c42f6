"""Elastic solids."""

from dataclasses import KW_ONLY, dataclass

from taichi_phys import checks
from taichi_phys.arrays import Floats
from taichi_phys.geometry.tets import TetMesh
from taichi_phys.scene.deformable import Deformable

MOST_POISSON_RATIO = 0.49


@dataclass(frozen=True, eq=False)
class SoftBody(Deformable):
    """An elastic solid whose rest shape is its mesh."""

    mesh: TetMesh
    youngs_modulus: float
    """Pa. Jelly has about 1e4, rubber 1e6 and wood 1e10."""
    _: KW_ONLY
    poisson_ratio: float = 0.3
    """From 0, as cork, to 0.49, which all but keeps its volume."""
    density: float = 1000.0
    """kg/m³."""
    damping: float = 0.004
    """Rayleigh's coefficient, s: a vibration at ω rad/s has the damping ratio damping·ω/2."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_fields(
            self,
            mesh=checks.instance_of(TetMesh, "a TetMesh, from tet_box() or load_tet_mesh()"),
            youngs_modulus=checks.positive,
            poisson_ratio=checks.within(0, MOST_POISSON_RATIO),
            density=checks.positive,
            damping=checks.non_negative,
        )
        self._check_vertex_fields()

    @property
    def _vertices(self) -> Floats:
        return self.mesh.vertices
