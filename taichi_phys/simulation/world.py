"""A scene, built: the systems that hold its state on the device."""

import numpy as np

from taichi_phys import checks
from taichi_phys.arrays import Floats
from taichi_phys.collision.colliders import Colliders
from taichi_phys.errors import SceneError
from taichi_phys.motion.points import Points
from taichi_phys.particles import pacing
from taichi_phys.particles.barrier import Barrier
from taichi_phys.particles.cloth_system import ClothSystem
from taichi_phys.particles.cloud import Cloud
from taichi_phys.particles.contact import Contacts
from taichi_phys.particles.scenery import Scenery
from taichi_phys.particles.sheet import Sheet
from taichi_phys.runtime.memory import Memory
from taichi_phys.scene.bodies import Solid
from taichi_phys.scene.cloth import Cloth
from taichi_phys.scene.forces import Wind
from taichi_phys.scene.scene import Scene
from taichi_phys.scene.seam import Seam


class World:
    def __init__(self, scene: Scene) -> None:
        self.scene, self.objects = scene, scene.objects
        self.gravity = np.asarray(scene.gravity, float)
        self._seams = [item for item in self.objects if isinstance(item, Seam)]
        for seam in self._seams:
            if absent := [cloth for cloth in (seam.cloth_a, seam.cloth_b) if cloth not in self.objects]:
                raise SceneError(
                    f"{checks.label(seam)}: {checks.label(absent[0])} is not in the scene. Add it."
                )
        self._wind = next((item for item in self.objects if isinstance(item, Wind)), None)
        self.whole_sheets = [Sheet(item, item._surface) for item in self.objects if isinstance(item, Cloth)]
        """As they are before any tear."""
        self.plan = pacing.choose(
            scene.solver, self.whole_sheets, float(np.linalg.norm(self.gravity)), self._wind
        )
        self.memory, self.sheets = Memory(), list[Sheet]()
        self.build(self.whole_sheets)
        self.reset()
        if self.barrier:
            self.barrier.tangles.warn()

    @property
    def time(self) -> float:
        return self.frame * self.plan.frame

    def build(self, sheets: list[Sheet]) -> None:
        """Make the systems anew. Their state is yet to be written."""
        self.memory.close()
        self.memory, self.sheets = (memory := Memory()), sheets
        ends = np.cumsum([len(sheet) for sheet in sheets], dtype=int).tolist()
        self.spans = [slice(end - len(sheet), end) for end, sheet in zip(ends, sheets, strict=True)]
        """Each sheet's range of points."""
        parts, plan = list(zip(self.spans, sheets, strict=True)), self.plan

        solids = [item for item in self.objects if isinstance(item, Solid)]
        self.colliders = Colliders(memory, solids, plan.frame, plan.substeps)
        scenery = Scenery(memory, self.colliders, sheets)
        masses, inverses = _joined([s.masses for s in sheets]), _joined([s.inverse_masses for s in sheets])
        self.points = Points(memory, masses, inverses, self.gravity, (scenery.count, scenery.moving_count))
        self.contacts = Contacts(memory, self.points, self.colliders, sheets)
        self.cloth = ClothSystem(memory, parts, self._seams, self._wind, self.points, plan) if parts else None
        self.barrier = None
        if self.cloth and (len(parts) > 1 or sheets[0].cloth.self_collision or scenery.parts):
            self.barrier = Barrier(memory, parts, self.cloth.sewn, self.points, scenery, self.contacts, plan)

    def reset(self) -> None:
        if self.sheets != self.whole_sheets:
            self.build(self.whole_sheets)
        self.frame = 0
        self.colliders.reset()
        if self.cloth:
            self.points.write_positions(np.concatenate([sheet.start_positions() for sheet in self.sheets]))
            self.points.write_velocities(np.concatenate([sheet.start_velocities() for sheet in self.sheets]))
            self.cloth.reset()
        self.note_placement()

    def clouds(self) -> list[Cloud]:
        """One for each Particles, Grains and Fluid, in the scene's order."""
        return []

    def note_placement(self) -> None:
        """Something was put where it is, and did not move there."""
        if self.barrier:
            self.barrier.tangles.find()

    def close(self) -> None:
        self.memory.close()
        self.whole_sheets, self.sheets, self.cloth, self.barrier = [], [], None, None

    def head_for_next_frame(self) -> None:
        """Sample the user's functions of time. If one fails, the state is as it was."""
        end = (self.frame + 1) * self.plan.frame
        if self.cloth:
            self.cloth.head_for(end)
        self.colliders.head_for(end)


def _joined(parts: list[Floats]) -> Floats:
    return np.concatenate([np.zeros(0), *parts])
