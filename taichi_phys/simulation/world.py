"""A scene, built: the systems that hold its state on the device."""

import math
from dataclasses import replace

import numpy as np

from taichi_phys import checks
from taichi_phys.arrays import Floats
from taichi_phys.collision.colliders import Colliders, Poses, Track
from taichi_phys.errors import SceneError
from taichi_phys.motion.points import Points
from taichi_phys.particles import pacing
from taichi_phys.particles.barrier import Barrier
from taichi_phys.particles.cloth_flight import drag_rate
from taichi_phys.particles.cloth_system import ClothSystem
from taichi_phys.particles.cloud import Cloud
from taichi_phys.particles.contact import Contacts
from taichi_phys.particles.scenery import Scenery
from taichi_phys.particles.sheet import Sheet
from taichi_phys.particles.swarm import Setting, Swarm
from taichi_phys.particles.swarm_pacing import MOST_SUBSTEPS
from taichi_phys.rigid.layout import SPIN
from taichi_phys.rigid.system import RigidSystem
from taichi_phys.runtime.memory import Memory
from taichi_phys.scene.bodies import Solid, is_dynamic
from taichi_phys.scene.cloth import Cloth
from taichi_phys.scene.forces import Influence, MutualGravity, Wind, acts_on
from taichi_phys.scene.joints import Joint
from taichi_phys.scene.matter import Matter
from taichi_phys.scene.scene import Scene
from taichi_phys.scene.seam import Seam
from taichi_phys.simulation.attraction import Attraction, Pulled
from taichi_phys.simulation.swarms import SwarmPlan


class World:
    def __init__(self, scene: Scene) -> None:
        self.scene, self.objects = scene, scene.objects
        self.gravity = np.asarray(scene.gravity, float)
        self.numbers = {item: index for index, item in enumerate(self.objects)}
        for item in self.objects:
            if absent := [needed for needed in item._needs if needed not in self.numbers]:
                raise SceneError(
                    f"{checks.label(item)}: {checks.label(absent[0])} is not in the scene. Add it."
                )
        self.forces = [item for item in self.objects if isinstance(item, Influence)]
        self.whole_sheets = [Sheet(item, item._surface) for item in self.objects if isinstance(item, Cloth)]
        """As they are before any tear."""
        self.plan = self._cloth_plan()
        self.swarm_plan = SwarmPlan(scene)
        solids = [item for item in self.objects if isinstance(item, Solid)]
        self.solid_objects = np.array([self.numbers[solid] for solid in solids], int)
        """Each solid's index among the objects."""
        self.solid_numbers = {solid: index for index, solid in enumerate(solids)}
        self.colliders = Colliders(solids, self.plan.frame, with_trees=bool(self.swarm_plan.substeps))
        self.rigid = (
            RigidSystem(scene, self.colliders, self.solid_numbers) if any(map(is_dynamic, solids)) else None
        )
        """It has memory of its own, and outlasts a rebuild."""
        self.rigid_pace = self.rigid.pace if self.rigid else None
        self.memory, self.sheets = Memory(), list[Sheet]()
        self.build(self.whole_sheets, 0.0)
        self.reset()
        if self.barrier:
            self.barrier.tangles.warn()

    @property
    def time(self) -> float:
        return self.frame * self.plan.frame

    @property
    def poses(self) -> Poses:
        """Of the grounds and bodies, in the order of `colliders.solids`."""
        return self.rigid.poses(self.colliders.poses) if self.rigid else self.colliders.poses

    @property
    def broken_joints(self) -> set[Joint]:
        if not (joints := self.rigid and self.rigid.joints):
            return set()
        return {joints.joints[index] for index in np.flatnonzero(joints.broken.read())}

    def _cloth_plan(self) -> pacing.Pacing:
        solver, sheets, gravity = self.scene.solver, self.whole_sheets, float(np.linalg.norm(self.gravity))
        winds = (force for force in self.forces for sheet in sheets if acts_on(force, sheet.cloth))
        wind = next((force for force in winds if isinstance(force, Wind)), None)
        plan = pacing.choose(solver, sheets, gravity, wind)
        rate = max((drag_rate(sheet, self.forces, gravity) for sheet in sheets), default=0)
        if solver.substeps or (needed := math.ceil(min(solver.dt * rate, MOST_SUBSTEPS))) <= plan.substeps:
            return plan
        return pacing.choose(
            replace(solver, substeps=needed, iterations=plan.iterations), sheets, gravity, wind
        )

    def build(self, sheets: list[Sheet], until: float) -> None:
        """Make the systems anew, with room for what is emitted `until` then. They have no state yet."""
        self.memory.close()
        self.memory, self.sheets = (memory := Memory()), sheets
        ends = np.cumsum([len(sheet) for sheet in sheets], dtype=int).tolist()
        self.spans = [slice(end - len(sheet), end) for end, sheet in zip(ends, sheets, strict=True)]
        """Each sheet's range of points."""
        parts, plan = list(zip(self.spans, sheets, strict=True)), self.plan

        self.colliders.tracks.clear()
        self.track = Track(memory, self.colliders, plan.substeps)
        scenery = Scenery(memory, self.track, sheets)
        masses, inverses = _joined([s.masses for s in sheets]), _joined([s.inverse_masses for s in sheets])
        self.points = Points(memory, masses, inverses, self.gravity, (scenery.count, scenery.moving_count))
        self.contacts = Contacts(memory, self.points, self.track, sheets)
        seams = [item for item in self.objects if isinstance(item, Seam)]
        self.cloth = ClothSystem(memory, parts, seams, self.forces, self.points, plan) if parts else None
        self.barrier = None
        if self.cloth and (len(parts) > 1 or sheets[0].cloth.self_collision or scenery.parts):
            self.barrier = Barrier(memory, parts, self.cloth.sewn, self.points, scenery, self.contacts, plan)

        setting = Setting(
            memory, self.objects, self.gravity, self.colliders, plan.frame, self.scene.solver.iterations or 1
        )
        self.swarms = self.swarm_plan.build(setting, until)
        flights = [system.flight for system in (self.cloth, self.rigid) if system and system.flight]
        self.pulled: list[Pulled] = [*self.swarms, *flights]
        self.attractions = [
            Attraction(memory, f, self.pulled) for f in self.forces if isinstance(f, MutualGravity)
        ]

    def reset(self) -> None:
        if not self.is_built_for(self.whole_sheets, 0.0):
            self.build(self.whole_sheets, 0.0)
        self.frame = 0
        self.colliders.reset()
        if self.rigid:
            self.rigid.reset()
        if self.cloth:
            self.points.write_positions(np.concatenate([sheet.start_positions() for sheet in self.sheets]))
            self.points.write_velocities(np.concatenate([sheet.start_velocities() for sheet in self.sheets]))
            self.cloth.reset()
        for swarm in self.swarms:
            swarm.reset()
        self.note_placement()

    def clouds(self) -> list[Cloud]:
        """One for each Particles, Grains and Fluid, in the scene's order."""
        homes = (self.home_of(item) for item in self.objects if isinstance(item, Matter))
        return [swarm.cloud(index) for swarm, index in homes]

    def home_of(self, matter: Matter) -> tuple[Swarm, int]:
        swarm = next(swarm for swarm in self.swarms if matter in swarm.roster.objects)
        return swarm, swarm.roster.objects.index(matter)

    def is_built_for(self, sheets: list[Sheet], until: float) -> bool:
        return sheets == self.sheets and all(swarm.roster.is_sized_for(until) for swarm in self.swarms)

    def place(self, solid: int, pose: Poses) -> None:
        """Put a static or a dynamic body somewhere else."""
        moves = is_dynamic(self.colliders.solids[solid])
        if self.rigid:
            self.rigid.bodies.place(solid, pose)
            self.rigid.bodies.wake(solid if moves else None)
        if self.colliders.tracks or not moves:
            poses = Poses(*(part.copy() for part in self.colliders.poses))
            poses.positions[solid], poses.orientations[solid] = pose
            self.colliders.place(poses)
            self.note_placement()

    def note_placement(self) -> None:
        """Something was put where it is, and did not move there."""
        if self.barrier:
            self.barrier.tangles.find()
        for swarm in self.swarms:
            swarm.walls.forget()

    def close(self) -> None:
        self.memory.close()
        if self.rigid:
            self.rigid.memory.close()
        self.rigid = None
        self.whole_sheets, self.sheets, self.cloth, self.barrier = [], [], None, None
        self.swarms, self.pulled, self.attractions = [], [], []

    def head_for_next_frame(self) -> None:
        """Sample the user's functions of time. If one fails, the state is as it was."""
        end = (self.frame + 1) * self.plan.frame
        if self.cloth:
            self.cloth.head_for(end)
        self._heading = self.colliders.sampled(end)
        if self.rigid:
            self.rigid.start_frame(self.frame, self._heading)
        for swarm in self.swarms:
            swarm.head_for_frame(self.frame)

    def move_bodies(self) -> None:
        """Through the frame. Cloth and particles then meet them as if they followed a motion."""
        heading, spins = self._heading, None
        if self.rigid:
            self.rigid.run_frame(self.frame)
            if self.colliders.tracks and not self.rigid.has_diverged:
                heading, spins = self.rigid.poses(heading), self.rigid.bodies.rows[:-1, SPIN, :3]
        self.colliders.head_for(heading, spins)


def _joined(parts: list[Floats]) -> Floats:
    return np.concatenate([np.zeros(0), *parts])
