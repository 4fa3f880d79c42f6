"""What a tuning varies, and which of it matters to a scene."""

from dataclasses import fields, replace
from typing import Any, NamedTuple

from taichi_phys.errors import count_of
from taichi_phys.scene.bodies import is_dynamic
from taichi_phys.scene.deformable import Deformable
from taichi_phys.scene.matter import Particles
from taichi_phys.scene.objects import SceneItem
from taichi_phys.scene.scene import Scene, Solver
from taichi_phys.scene.unfolding import unfolded

INTEGRATORS = "symplectic_euler", "verlet", "rk4", "rk2", "rk45", "implicit_euler", "euler"
"""The likeliest first, since a good answer found early cuts the search of the others short."""


class Setting(NamedTuple):
    substeps: int | None
    iterations: int | None
    method: str
    integrator: str | None
    """Of all the Particles. None leaves each its own."""

    def __str__(self) -> str:
        named = (self.substeps, "substep"), (self.iterations, "iteration")
        counts = [count_of(count, noun) for count, noun in named if count]
        return ", ".join(filter(None, [*counts, self.method, self.integrator]))

    @property
    def family(self) -> "Setting":
        """All but the substeps."""
        return self._replace(substeps=None)

    def at(self, substeps: int) -> "Setting":
        return self._replace(substeps=substeps)

    def solver(self, own: Solver) -> Solver:
        return replace(own, substeps=self.substeps, iterations=self.iterations, method=self.method)

    def applied(self, scene: Scene) -> Scene:
        objects = _with_integrator(scene.objects, self.integrator) if self.integrator else scene.objects
        return replace(scene, solver=self.solver(scene.solver), objects=objects)


def integrators_in(scene: Scene) -> set[str]:
    return {item.integrator for item in scene.objects if isinstance(item, Particles)}


def families(scene: Scene, own: Setting, usual: Setting) -> list[Setting]:
    """The scene's own, and then what is worth a try. To grains and fluid an iteration is only a substep."""
    sweeps = usual.iterations or 1
    first = own._replace(iterations=own.iterations or sweeps)
    plain = usual._replace(integrator=own.integrator)
    found = [first, plain]
    if any(isinstance(item, Deformable) or is_dynamic(item) for item in unfolded(scene).objects):
        found += [plain._replace(iterations=count) for count in (1, 2 * sweeps, 4 * sweeps)]
        found += [plain._replace(iterations=count, method="jacobi") for count in (sweeps, 2 * sweeps)]
    if integrators_in(scene):
        found += [plain._replace(integrator=name) for name in INTEGRATORS]
    return list(dict.fromkeys(each.family for each in found))


def _with_integrator(objects: tuple[SceneItem, ...], integrator: str) -> tuple[SceneItem, ...]:
    """Springs, emitters, attachments and forces name their Particles, so they are made anew too."""
    new: dict[SceneItem, SceneItem] = {
        item: replace(item, integrator=integrator, tolerance=None)
        for item in objects
        if isinstance(item, Particles) and item.integrator != integrator
    }

    def renamed(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(renamed, value))
        return new.get(value, value) if isinstance(value, SceneItem) else value

    def remade(item: SceneItem) -> SceneItem:
        if new.keys().isdisjoint(item._needs):
            return new.get(item, item)
        return replace(item, **{field.name: renamed(getattr(item, field.name)) for field in fields(item)})

    return tuple(map(remade, objects))
