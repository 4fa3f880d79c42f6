"""A scene in motion."""

from dataclasses import dataclass, replace
from typing import overload

import numpy as np

from taichi_phys import checks
from taichi_phys.arrays import Floats, dots, read_only
from taichi_phys.errors import SceneError, SimulationError, warn
from taichi_phys.files import PathLike, as_path
from taichi_phys.interrupts import interrupts_deferred
from taichi_phys.motion.points import DIVERGED_SPEED
from taichi_phys.runtime.backend import init
from taichi_phys.runtime.recorder import Recorder, profiling, replay_of
from taichi_phys.scene.bodies import RigidBody
from taichi_phys.scene.cloth import Cloth
from taichi_phys.scene.scene import Scene, Solver
from taichi_phys.simulation import checkpoint, state
from taichi_phys.simulation.handles import BodyHandle, ClothHandle
from taichi_phys.simulation.step import record_frame
from taichi_phys.simulation.world import World


@dataclass(frozen=True)
class Energy:
    """J. The potential is gravity's, from the origin, and the elastic energy."""

    kinetic: float
    potential: float

    @property
    def total(self) -> float:
        return self.kinetic + self.potential


@dataclass(frozen=True, eq=False)
class Momentum:
    linear: Floats
    """kg·m/s."""
    angular: Floats
    """About the origin, kg·m²/s."""


class Simulation:
    """Runs a scene. Several may live at once, on the one back end of the process."""

    def __init__(self, scene: Scene, backend: str = "auto") -> None:
        checks.checked("Simulation", "scene", scene, checks.instance_of(Scene, "a Scene"))
        self._backend = init(backend)
        self._built, self._has_told_of_crushing = World(scene), False
        self._record()

    @property
    def backend(self) -> str:
        """'cpu', 'cuda', 'vulkan' or 'metal'."""
        return self._backend

    @property
    def time(self) -> float:
        """s."""
        return self._built.time

    @property
    def solver(self) -> Solver:
        """The scene's solver, with the counts that were picked for it."""
        plan = self._built.plan
        return replace(self._built.scene.solver, substeps=plan.substeps, iterations=plan.iterations)

    def step(self, frames: int = 1) -> None:
        """Advance, and return when the frames are done."""
        for _ in range(checks.checked("step", "frames", frames, checks.whole(0))):
            self._advance()

    def profile(self, frames: int = 1) -> dict[str, float]:
        """Advance as `step` does, but one launch at a time. Returns each stage's mean ms a frame."""
        with profiling() as spent:
            self.step(checks.checked("profile", "frames", frames, checks.whole(1)))
        return {stage: nanoseconds / 1e6 / frames for stage, nanoseconds in spent.most_common()}

    def reset(self) -> None:
        """Go back to the start."""
        self._world.reset()

    @overload
    def __getitem__(self, item: Cloth) -> ClothHandle: ...
    @overload
    def __getitem__(self, item: RigidBody) -> BodyHandle: ...
    def __getitem__(self, item: Cloth | RigidBody) -> ClothHandle | BodyHandle:
        world = self._world
        if item not in world.objects:
            raise SceneError(
                f"{checks.label(item)} is not in this simulation. Use what scene.add() returned, "
                "and add it before making the Simulation."
            )
        if isinstance(item, Cloth):
            return ClothHandle(world, [sheet.cloth for sheet in world.sheets].index(item))
        if isinstance(item, RigidBody):
            return BodyHandle(world, world.colliders.solids.index(item))
        raise SceneError(f"{checks.label(item)} has no state to read. Ask for a Cloth or a RigidBody.")

    def energy(self) -> Energy:
        """Of all that forces move, and of its pins."""
        world = self._world
        positions, velocities = world.points.read_positions(), world.points.read_velocities()
        elastic = 0.0
        if cloth := world.cloth:
            elastic = sum(cloth.energy(part, positions[span]) for part, span in enumerate(world.spans))
        kinetic = world.points.masses @ dots(velocities, velocities) / 2
        return Energy(float(kinetic), float(elastic - world.points.masses @ positions @ world.gravity))

    def momentum(self) -> Momentum:
        world = self._world
        momenta = world.points.masses[:, None] * world.points.read_velocities()
        angular = np.cross(world.points.read_positions(), momenta).sum(axis=0)
        return Momentum(read_only(momenta.sum(axis=0)), read_only(angular))

    def save(self, path: PathLike) -> None:
        """Write a checkpoint. An existing file is replaced only once the new one is whole."""
        checkpoint.save(self._world, as_path(path))

    def restore(self, path: PathLike) -> None:
        """Continue from a checkpoint of the same scene."""
        checkpoint.restore(self._world, as_path(path))

    def close(self) -> None:
        """Free its memory. Closing again does nothing."""
        self._frame = Recorder().finish()
        self._built.close()

    def __enter__(self) -> "Simulation":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def _world(self) -> World:
        self._built.memory.require_open("Simulation")
        return self._built

    def _record(self) -> None:
        self._recorded_on = self._built.memory
        self._frame = replay_of(lambda recorder: record_frame(recorder, self._built))

    def _advance(self) -> None:
        world = self._world
        if world.memory is not self._recorded_on:  # it was built anew, for other triangles
            self._record()
        try:
            world.head_for_next_frame()
        except SceneError as error:
            raise SimulationError(f"{error} The run stopped at t = {self.time:.4g} s.") from None
        with interrupts_deferred():  # half a frame is no state to go on from
            self._frame.run()
            world.frame += 1
            point = world.points.take_first_diverged()
            crushed = world.barrier and world.barrier.zones.crushed
            if point is None and world.cloth and world.cloth.tearing and (torn := world.cloth.tearing.torn()):
                state.tear(world, torn)
        if crushed and not self._has_told_of_crushing:
            self._has_told_of_crushing = True
            warn(
                f"{checks.label(crushed.cloth)} is crushed between bodies or fixed pins "
                f"at t = {self.time:.4g} s, and may be forced through. "
                "Leave it room for its thickness, and keep bodies clear of pins."
            )
        if point is not None:
            cloth = next(
                s.cloth for span, s in zip(world.spans, world.sheets, strict=True) if point < span.stop
            )
            raise SimulationError(
                f"{checks.label(cloth)} diverged at t = {self.time:.4g} s: "
                f"it passed {DIVERGED_SPEED:,.0f} m/s. "
                "Check that its velocities, motions and gravity are in SI units, "
                f"or use more substeps than {world.plan.substeps}."
            )
