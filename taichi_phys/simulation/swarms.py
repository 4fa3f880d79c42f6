"""Making the systems of particles, grains and fluid."""

from collections.abc import Sequence

from taichi_phys import checks
from taichi_phys.errors import SceneError
from taichi_phys.particles import swarm_pacing
from taichi_phys.particles.fluid_system import FluidSystem
from taichi_phys.particles.grain_system import GrainSystem
from taichi_phys.particles.particle_system import ParticleSystem
from taichi_phys.particles.roster import Roster
from taichi_phys.particles.swarm import Setting, Swarm
from taichi_phys.scene.emitter import Emitter, emitters_of
from taichi_phys.scene.matter import Fluid, Grains, Matter, Particles, len_of
from taichi_phys.scene.scene import Scene

KINDS = (
    (Particles, ParticleSystem, swarm_pacing.for_particles),
    (Grains, GrainSystem, swarm_pacing.for_grains),
    (Fluid, FluidSystem, swarm_pacing.for_fluid),
)


class SwarmPlan:
    """The objects of each kind that a scene has, and their substeps."""

    def __init__(self, scene: Scene) -> None:
        self._emitters = [item for item in scene.objects if isinstance(item, Emitter)]
        self._kinds = []
        for kind, system, pace in KINDS:
            if objects := [
                item for item in scene.objects if isinstance(item, Matter) and isinstance(item, kind)
            ]:
                self._refuse_empty(objects)
                self._kinds.append((system, objects, pace(scene, objects)))
        self.substeps = [substeps for _, _, substeps in self._kinds]
        iterations = scene.solver.iterations or 1
        self._factors = [1 if system is ParticleSystem else iterations for system, _, _ in self._kinds]
        """Grains and fluid take their iterations as further substeps."""

    @property
    def steps(self) -> list[int]:
        return [substeps * factor for substeps, factor in zip(self.substeps, self._factors, strict=True)]

    def share(self, least: int) -> int:
        """Give all kinds one number of steps, and return it."""
        most = max(self._factors, default=1)
        shared = most * -(-least // most)
        self.substeps = [shared // factor for factor in self._factors]
        return shared

    def rosters(self, until: float) -> list[Roster]:
        return [Roster(objects, self._emitters, until) for _, objects, _ in self._kinds]

    def build(self, setting: Setting, until: float) -> list[Swarm]:
        kinds = zip(self._kinds, self.rosters(until), self.substeps, strict=True)
        return [system(setting, roster, substeps) for (system, _, _), roster, substeps in kinds]

    def _refuse_empty(self, objects: Sequence[Matter]) -> None:
        for matter in objects:
            if not len_of(matter) and not emitters_of(matter, self._emitters):
                raise SceneError(
                    f"{checks.label(matter)}: positions is empty. Give it some, or add an Emitter for it."
                )
