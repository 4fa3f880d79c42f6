"""A world, how it is solved, and where it is seen from."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.errors import SceneError
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.scene import limits
from taichi_phys.scene.forces import Wind, wind_in
from taichi_phys.scene.objects import SceneItem
from taichi_phys.scene.shapes import Shape

AnyObject = TypeVar("AnyObject", bound=SceneItem)


@dataclass(frozen=True, eq=False, kw_only=True)
class Solver:
    """How a frame is computed. Counts left unset are picked for the scene's materials."""

    dt: float = 1 / 60
    """The length of one frame, s."""
    substeps: int | None = None
    """Steps in a frame. The solver's error falls with the square of this."""
    iterations: int | None = None
    """Sweeps over the constraints in a substep. The error falls in proportion to this."""
    method: str = "gauss_seidel"
    """'gauss_seidel', or 'jacobi', which has fewer launches on a GPU but needs more substeps."""
    stabilization: str = "soft"
    """How rigid bodies that overlap are parted: 'soft', 'baumgarte' or 'split_impulse'."""
    warm_start: bool = True
    """Whether rigid contacts and joints start each substep from the impulses of the last."""
    sleeping: bool = True
    """Whether rigid bodies that have come to rest are left out until something disturbs them."""

    def __post_init__(self) -> None:
        count = checks.optional(checks.whole(1, limits.SWEEPS.most))
        method = checks.one_of("gauss_seidel", "jacobi")
        checks.check_fields(self, dt=checks.positive, substeps=count, iterations=count, method=method)
        stabilization = checks.one_of("soft", "baumgarte", "split_impulse")
        checks.check_fields(self, stabilization=stabilization, warm_start=checks.flag, sleeping=checks.flag)
        sweeps = (self.substeps or 1) * (self.iterations or 1)
        checks.checked("Solver", "substeps times iterations", sweeps, limits.SWEEPS.require)


@dataclass(frozen=True, eq=False)
class Camera:
    """A view with Z up."""

    position: ArrayLike
    look_at: ArrayLike
    fov: float = math.radians(35)
    """The vertical field of view, in radians."""

    def __post_init__(self) -> None:
        checks.check_fields(self, position=checks.vector, look_at=checks.vector, fov=checks.positive)
        if self.fov >= math.pi:
            raise SceneError(
                f"Camera: fov is in radians and must be under π. Use math.radians({self.fov:g})."
            )
        if np.array_equal(self.position, self.look_at):
            raise SceneError("Camera: position and look_at are the same point. Move one of them.")


@dataclass(frozen=True, eq=False, kw_only=True)
class Scene:
    """Everything in a world. A Simulation takes the objects that the scene holds when it is made."""

    gravity: ArrayLike = (0.0, 0.0, -9.81)
    """m/s²."""
    solver: Solver = field(default_factory=Solver)
    camera: Camera | None = None
    """Unset, the view frames the action."""
    objects: tuple[SceneItem, ...] = field(default_factory=tuple)
    """In the order that they were added."""

    _members: dict[SceneItem, None] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        checks.check_fields(
            self,
            gravity=checks.vector,
            solver=checks.instance_of(Solver, "a Solver"),
            camera=checks.optional(checks.instance_of(Camera, "a Camera")),
        )
        if not checks.is_sequence(given := self.objects):
            raise SceneError(f"Scene: objects must be a list, not {checks.shown(given)}. Or use scene.add().")
        del vars(self)["objects"]
        for item in given:
            self.add(item)

    if not TYPE_CHECKING:  # or a type checker would accept every misspelt name

        def __getattr__(self, name: str) -> tuple[SceneItem, ...]:
            """`objects` is listed when it is asked for, so that adding one does not copy them all."""
            if name != "objects":
                raise AttributeError(f"'Scene' object has no attribute {name!r}")
            return vars(self).setdefault(name, tuple(self._members))

    def add(self, item: AnyObject) -> AnyObject:
        """Put an object in the scene, and return it."""
        if not isinstance(item, SceneItem):
            cure = "Add an object, such as a Cloth, Particles or Ground, or a force."
            if isinstance(item, Shape | Mesh):
                cure = f"Wrap it in {'a Cloth or ' * isinstance(item, Mesh)}a RigidBody."
            raise SceneError(f"Scene: cannot add {checks.shown(item)}. {cure}")
        if item in self._members:
            raise SceneError(f"Scene: {checks.label(item)} is already in it. Make another for a second one.")
        if isinstance(item, Wind) and wind_in(self._members):
            raise SceneError(f"Scene: {checks.label(item)} is its second Wind. Add their velocities in one.")
        self._members[item] = None
        vars(self).pop("objects", None)
        return item
