"""A scene, built: the systems that hold its state on the device."""

import numpy as np

from taichi_phys.arrays import Floats, Ints
from taichi_phys.collision.colliders import Colliders, Poses, difference
from taichi_phys.coupling.body_track import BodyTrack
from taichi_phys.coupling.coupling import Coupling
from taichi_phys.particles.cloud import Cloud
from taichi_phys.particles.deformables import Deformables
from taichi_phys.particles.materials import point_sets
from taichi_phys.particles.particle_system import ParticleSystem
from taichi_phys.particles.point_set import PointSet
from taichi_phys.particles.sheet import Sheet
from taichi_phys.particles.swarm import Setting, Swarm
from taichi_phys.rigid.readings import ContactPoints, contact_points
from taichi_phys.rigid.system import RigidSystem
from taichi_phys.runtime.memory import Memory
from taichi_phys.scene.attachment import Attachment
from taichi_phys.scene.bodies import Solid, is_dynamic
from taichi_phys.scene.forces import Influence, MutualGravity
from taichi_phys.scene.joints import Joint
from taichi_phys.scene.matter import Matter
from taichi_phys.scene.scene import Scene
from taichi_phys.scene.unfolding import unfolded, whole_of
from taichi_phys.simulation.attraction import Attraction, Pulled
from taichi_phys.simulation.holding import Holding
from taichi_phys.simulation.planning import Plan
from taichi_phys.simulation.robots import Robots


class World:
    def __init__(self, scene: Scene, whole_sets: list[PointSet] | None = None) -> None:
        """`whole_sets` are another world's, with the same cloth, ropes and soft bodies."""
        self.described, scene = scene.objects, unfolded(scene)
        """What the user added. `objects` has the robots' parts after them."""
        self.scene, self.objects = scene, scene.objects
        self.gravity = np.asarray(scene.gravity, float)
        self.numbers = {item: index for index, item in enumerate(self.objects)}
        wholes = [(self.numbers[whole_of(item)], getattr(item, "_row", -1)) for item in self.objects]
        self.wholes = np.array([*wholes, (-1, -1)])
        """For each object, and then for none: which of `described` it belongs to, and which link it is."""
        self.forces = [item for item in self.objects if isinstance(item, Influence)]
        self.whole_sets = whole_sets or point_sets(self.objects)
        """The cloth, ropes and soft bodies, as they are before any tear."""
        self.dt, self.plan = scene.solver.dt, Plan(scene, self.whole_sets)
        solids = [item for item in self.objects if isinstance(item, Solid)]
        self.solid_objects = np.array([self.numbers[solid] for solid in solids], int)
        """Each solid's index among the objects."""
        self.colliders = Colliders(solids, self.dt, with_trees=bool(self.plan.swarms.substeps))
        self.rigid = self.plan.rigid and RigidSystem(
            scene, self.colliders, self.plan.rigid, self.plan.is_coupled
        )
        """It has memory of its own, and outlasts a rebuild."""
        self.robots = Robots(self)
        self.memory, self.has_diverged = Memory(), False
        self.build(self.whole_sets, 0.0)
        self.reset()
        if self.barrier and not whole_sets:
            self.barrier.tangles.warn()

    @property
    def time(self) -> float:
        return self.frame * self.dt

    @property
    def poses(self) -> Poses:
        """Of the grounds and bodies, in the order of `colliders.solids`."""
        return self.rigid.poses(self.colliders.poses) if self.rigid else self.colliders.poses

    @property
    def broken_joints(self) -> set[Joint]:
        if not (joints := self.rigid and self.rigid.joints):
            return set()
        return {joints.joints[index] for index in np.flatnonzero(joints.broken.read())}

    @property
    def systems(self) -> list[Deformables | Swarm]:
        """Those that are made of points."""
        return [*filter(None, [self.deformables]), *self.swarms]

    @property
    def parts(self) -> list[tuple[slice, PointSet]]:
        """Each of `sets`, with its range of points."""
        return self.deformables.parts if self.deformables else []

    def point_positions(self) -> Floats:
        return self.deformables.points.read_positions() if self.deformables else np.zeros((0, 3))

    def contacts(self, wanted: list[int] | None = None) -> ContactPoints:
        """Of the last frame: all, or those of some objects."""
        objects = self.solid_objects[self.rigid.pieces.bodies] if self.rigid else np.zeros(0, int)
        is_wanted = None if wanted is None else np.isin(objects, wanted)
        readings = self.rigid.contacts.readings() if self.rigid else []
        return contact_points(readings, self.wholes[objects], self.dt, is_wanted)

    def build(self, sets: list[PointSet], until: float) -> None:
        """Make the systems anew, with room for what is emitted `until` then. They have no state yet."""
        self.memory.close()
        self.memory, self.sets = (memory := Memory()), sets
        self.sheets = [each for each in sets if isinstance(each, Sheet)]
        self.colliders.tracks.clear()
        plan, solver, rigid, track = self.plan, self.scene.solver, self.rigid, None
        if rigid and plan.is_coupled:
            track = BodyTrack(memory, self.colliders, rigid.bodies, rigid.pace.substeps, rigid.step)
        self.track = track
        setting = Setting(
            memory, self.objects, self.gravity, self.colliders, self.dt, solver.iterations or 1, track
        )
        self.deformables = Deformables(setting, sets, plan.points) if sets else None
        self.barrier = self.deformables.barrier if self.deformables else None
        self.swarms = plan.swarms.build(setting, until)
        tieable = [system for system in self.systems if isinstance(system, Deformables | ParticleSystem)]
        self.holding = Holding(self.objects, tieable, self.dt)
        self.coupling = None
        if plan.is_coupled:
            self.coupling = Coupling(memory, rigid, track, self.deformables, self.swarms, plan.points.jacobi)
        flights = [system.flight for system in (self.deformables, self.rigid) if system and system.flight]
        self.pulled: list[Pulled] = [*self.swarms, *flights]
        self.attractions = [
            Attraction(memory, f, self.pulled) for f in self.forces if isinstance(f, MutualGravity)
        ]

    def start_over(self, sets: list[PointSet], until: float) -> None:
        """Before a whole state is written. A divergence may have left NaN in what is no part of one."""
        if self.has_diverged or not self.is_built_for(sets, until):
            self.build(sets, until)
        self.has_diverged = False
        self.holding.clear()

    def reset(self) -> None:
        self.start_over(self.whole_sets, 0.0)
        self.frame = 0
        self.colliders.reset()
        self.robots.reset()
        if self.rigid:
            self.rigid.reset()
        if self.track:
            self.track.shortfalls.write(np.zeros(self.track.shortfalls.shape))
        if self.deformables:
            self.deformables.reset()
        for swarm in self.swarms:
            swarm.reset()
        self.holding.change(self.holding.due(0), self.poses)
        self.note_placement()

    def hold(self, changes: dict[Attachment, bool]) -> None:
        """Have attachments take hold (True) or let go."""
        if changes:
            self.holding.change(changes, self.poses)
            if self.barrier:
                self.barrier.tangles.find(was_placed=False)

    def clouds(self) -> list[Cloud]:
        """One for each Particles, Grains and Fluid, in the scene's order."""
        homes = (self.home_of(item) for item in self.objects if isinstance(item, Matter))
        return [swarm.cloud(index) for swarm, index in homes]

    def home_of(self, matter: Matter) -> tuple[Swarm, int]:
        swarm = next(swarm for swarm in self.swarms if matter in swarm.roster.objects)
        return swarm, swarm.roster.objects.index(matter)

    def is_built_for(self, sets: list[PointSet], until: float) -> bool:
        return sets == self.sets and all(swarm.roster.is_sized_for(until) for swarm in self.swarms)

    def place(self, solids: Ints | int, poses: Poses) -> None:
        """Put bodies somewhere else."""
        bodies = {self.colliders.solids[solid]: solid for solid in np.atleast_1d(solids)}
        moves = all(map(is_dynamic, bodies))
        self.holding.dragged |= {tie for tie in self.holding.grips if tie.body in bodies}
        if self.rigid:
            self.rigid.bodies.place(solids, poses)
            for solid in bodies.values() if moves else [None]:
                self.rigid.bodies.wake(solid)
        if self.colliders.tracks or not moves:
            placed = Poses(*(part.copy() for part in self.colliders.poses))
            placed.positions[solids], placed.orientations[solids] = poses
            self.colliders.place(placed)
            self.note_placement()

    def note_placement(self) -> None:
        """Something was put where it is, and did not move there."""
        self.robots.aims.forget_ground()
        if self.barrier:
            self.barrier.tangles.find()
        for swarm in self.swarms:
            swarm.walls.forget()

    def close(self) -> None:
        self.robots.close()
        self.memory.close()
        if self.rigid:
            self.rigid.memory.close()
        self.rigid = None
        self.whole_sets, self.sets, self.sheets, self.deformables, self.barrier = [], [], [], None, None
        self.swarms, self.pulled, self.attractions, self.coupling = [], [], [], None
        self.holding = Holding([], [], self.dt)

    def head_for_next_frame(self) -> None:
        """Sample the user's functions of time. If one fails, the state is as it was."""
        end = (self.frame + 1) * self.dt
        if self.deformables:
            self.deformables.head_for(end)
        self._heading = self._sampled(end)
        self.robots.head_for(end, self._heading)
        if self.rigid:
            self.rigid.start_frame(self.frame, self._heading)
        for swarm in self.swarms:
            swarm.head_for_frame(self.frame)

    def kinematic_speeds(self) -> tuple[Floats, Floats]:
        """The solids' velocities and spins, over the coming frame."""
        heading = self._sampled(self.time + self.dt)
        self.robots.plan(self.time + self.dt, heading)
        travel, turn = difference(self.poses, heading)
        return travel / self.dt, turn / self.dt

    def _sampled(self, time: float) -> Poses:
        """Goals may be after dynamic bodies, so with robots those are brought up to date too."""
        poses = self.colliders.sampled(time)
        return self.rigid.poses(poses) if self.rigid and self.robots.drivers else poses

    def start_frame(self) -> None:
        self.robots.start_frame()
        if not self.rigid:
            self.colliders.head_for(self._heading)

    def end_frame(self) -> None:
        if self.rigid and not self.rigid.has_diverged:
            self.colliders.place(self.rigid.poses(self._heading) if self.coupling else self._heading)
