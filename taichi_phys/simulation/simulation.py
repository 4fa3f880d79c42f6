"""A scene in motion."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, overload

from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.errors import SceneError, SimulationError, count_of, near_matches, warn
from taichi_phys.files import PathLike, as_path
from taichi_phys.interrupts import interrupts_deferred
from taichi_phys.rigid.readings import ContactPoints
from taichi_phys.runtime.backend import init
from taichi_phys.runtime.profiling import profiling
from taichi_phys.runtime.recorder import Recorder, replay_of
from taichi_phys.scene.attachment import Attachment
from taichi_phys.scene.bodies import RigidBody, Solid, layers
from taichi_phys.scene.cloth import Cloth
from taichi_phys.scene.deformable import Deformable
from taichi_phys.scene.goals import Goal
from taichi_phys.scene.joints import Joint
from taichi_phys.scene.matter import Matter
from taichi_phys.scene.objects import SceneItem
from taichi_phys.scene.robot import Robot
from taichi_phys.scene.scene import Scene, Solver
from taichi_phys.scene.soft import SoftBody
from taichi_phys.simulation import checkpoint, state, totals, troubles
from taichi_phys.simulation.body_handles import BodyHandle, JointHandle
from taichi_phys.simulation.handles import (
    AttachmentHandle,
    ClothHandle,
    DeformableHandle,
    Handle,
    MatterHandle,
    SoftBodyHandle,
)
from taichi_phys.simulation.robot_handles import GoalHandle, RobotHandle
from taichi_phys.simulation.step import record_frame, wager_on
from taichi_phys.simulation.world import World

if TYPE_CHECKING:
    from taichi_phys.simulation.ray_hits import RayHits
    from taichi_phys.simulation.raycast import RayCaster


class Simulation:
    """Runs a scene. Several may live at once, on the one back end of the process."""

    def __init__(self, scene: Scene, backend: str = "auto") -> None:
        checks.checked("Simulation", "scene", scene, checks.instance_of(Scene, "a Scene"))
        self._backend = init(backend)
        self._built, self._told = World(scene), set[str]()
        self._caster: RayCaster | None = None
        self._record()

    def __setattr__(self, name: str, value: object) -> None:
        for kind in Scene, Solver:
            if name in kind.__dataclass_fields__:
                raise AttributeError(
                    f"Simulation: {name} cannot be changed. Give it to the {kind.__name__}, and start anew."
                )
        super().__setattr__(name, value)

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
        """The scene's solver, with the counts that were picked: the most that any kind of object takes."""
        return self._built.plan.solver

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
    def __getitem__(self, item: SoftBody) -> SoftBodyHandle: ...
    @overload
    def __getitem__(self, item: Deformable) -> DeformableHandle: ...
    @overload
    def __getitem__(self, item: RigidBody) -> BodyHandle: ...
    @overload
    def __getitem__(self, item: Matter) -> MatterHandle: ...
    @overload
    def __getitem__(self, item: Joint) -> JointHandle: ...
    @overload
    def __getitem__(self, item: Attachment) -> AttachmentHandle: ...
    @overload
    def __getitem__(self, item: Robot) -> RobotHandle: ...
    @overload
    def __getitem__(self, item: Goal) -> GoalHandle: ...
    @overload
    def __getitem__(self, item: str) -> Any: ...
    def __getitem__(self, item: SceneItem | str) -> Handle:
        item = self._named(item) if isinstance(item, str) else item
        world, number = self._world, self._number_of(item)
        if isinstance(item, Deformable):
            index = [each.item for each in world.sets].index(item)
            if isinstance(item, SoftBody):
                return SoftBodyHandle(world, index)
            return (ClothHandle if isinstance(item, Cloth) else DeformableHandle)(world, index)
        if isinstance(item, RigidBody):
            return BodyHandle(world, world.colliders.numbers[item])
        if isinstance(item, Attachment):
            return AttachmentHandle(world, number)
        if isinstance(item, Matter):
            return MatterHandle(world, number)
        if isinstance(item, Robot):
            return RobotHandle(world, [*world.robots.drivers].index(item))
        if isinstance(item, Goal):
            return GoalHandle(world, world.robots.aims.goals.index(item))
        if isinstance(item, Joint) and world.rigid and world.rigid.joints:
            return JointHandle(world, world.rigid.joints.numbers[item])
        raise SceneError(
            f"{checks.label(item)} has no state to read. Ask for a Cloth, Rope, SoftBody, RigidBody, "
            "Particles, Grains, Fluid, Robot, Attachment, goal or joint."
        )

    def contacts(self, of: Solid | Robot | None = None) -> ContactPoints:
        """Where bodies pressed on each other in the last frame; or those `of` one, which is put first."""
        world = self._world
        if of is not None and not isinstance(of, Robot):
            checks.checked("contacts", "of", of, checks.instance_of(Solid, "a RigidBody, Ground or Robot"))
        return world.contacts(None if of is None else self._numbers_of(of))

    def raycast(
        self,
        origins: ArrayLike,
        directions: ArrayLike,
        *,
        max_distance: ArrayLike = math.inf,
        ignores: int | Iterable[int] = (),
        exclude: SceneItem | Iterable[SceneItem] = (),
    ) -> "RayHits":
        """What each ray meets first, within `max_distance` m (one value, or one for each ray).

        `origins` and `directions` are (3,) or (..., 3), and broadcast. Directions need not be unit.
        Rays pass through bodies and grounds on the layers in `ignores`, and the objects in `exclude`.

        A ray does not hit the ground, the convex part, the rope's link or the particle that it starts inside.
        Cloth, soft bodies, heightfields and static or kinematic meshes are surfaces with two sides. A mesh on
        a dynamic body is hit as it collides: as its hull, or its convex parts.
        """
        # Imported here, so that a program with no rays starts no later for them.
        from taichi_phys.simulation.ray_checks import checked_rays, scene_items
        from taichi_phys.simulation.raycast import RayCaster

        world, rays = self._world, checked_rays(origins, directions, max_distance)
        ignored = checks.checked("raycast", "ignores", ignores, layers)
        items = checks.checked("raycast", "exclude", exclude, scene_items)
        excluded = [
            number
            for index, item in enumerate(items)
            for number in self._numbers_of(item, f"raycast: exclude at index {index}: ")
        ]
        self._caster = self._caster or RayCaster(world)
        return self._caster.cast(rays, ignored, excluded)

    def energy(self) -> totals.Energy:
        """Of all that forces move, and of its pins."""
        return totals.energy(self._world)

    def momentum(self) -> totals.Momentum:
        return totals.momentum(self._world)

    def save(self, path: PathLike) -> None:
        """Write a checkpoint. An existing file is replaced only once the new one is whole."""
        checkpoint.save(self._world, as_path(path))

    def restore(self, path: PathLike) -> None:
        """Continue from a checkpoint of the same scene."""
        checkpoint.restore(self._world, as_path(path))

    def close(self) -> None:
        """Free its memory. Closing again does nothing."""
        self._frame = Recorder().finish()
        if self._caster:
            self._caster.close()
        self._caster = None
        self._built.close()

    def __enter__(self) -> "Simulation":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def _world(self) -> World:
        self._built.memory.require_open("Simulation")
        return self._built

    def _named(self, name: str) -> SceneItem:
        names = [item.name for item in self._world.described]
        if (count := names.count(name)) != 1:
            cure = "Name them apart." if count else near_matches(name, filter(None, names))
            raise SceneError(f"{count_of(count, 'object has', 'objects have')} the name {name!r}. {cure}")
        return self._world.described[names.index(name)]

    def _number_of(self, item: object, context: str = "") -> int:
        if not isinstance(item, SceneItem) or item not in self._world.numbers:
            raise SceneError(
                f"{context}{checks.label(item)} is not in this simulation. Use what scene.add() returned, "
                "and add it before making the Simulation."
            )
        return self._world.numbers[item]

    def _numbers_of(self, item: object, context: str = "") -> list[int]:
        """With those of its links, if it is a robot."""
        links = item._parts.bodies if isinstance(item, Robot) else []
        return [self._number_of(each, context) for each in (item, *links)]

    def _record(self) -> None:
        self._recorded_on = self._built.memory
        self._frame = replay_of(lambda recorder: record_frame(recorder, self._built))
        self._wager = wager_on(self._built)

    def _run_frame(self) -> str | None:
        """Returns how it diverged, if it did."""
        self._frame.run()
        return troubles.divergence(self._built)

    def _advance(self) -> None:
        world = self._world
        try:
            state.make_room(world, (world.frame + 1) * world.dt)
            world.head_for_next_frame()
        except SceneError as error:
            raise SimulationError(f"{error} The run stopped at t = {self.time:.4g} s.") from None
        if world.memory is not self._recorded_on:  # it was built anew, for other triangles or more particles
            self._record()
        with interrupts_deferred():  # half a frame is no state to go on from
            world.start_frame()
            failure = self._wager.run(self._run_frame) if self._wager else self._run_frame()
            world.frame += 1
            concerns = dict(troubles.concerns(world))
            cloth = world.deformables and world.deformables.cloth
            if not failure and cloth and cloth.tearing and (torn := cloth.tearing.torn()):
                state.tear(world, torn)
            if not failure and world.barrier:
                world.barrier.tangles.heal()
            if not failure:
                world.hold(world.holding.due(world.frame))
        for kind in concerns.keys() - self._told:
            self._told.add(kind)
            warn(concerns[kind])
        if failure:
            world.has_diverged = True
            raise SimulationError(failure)
