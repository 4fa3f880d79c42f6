"""A scene, built: the systems that hold its state on the device."""

import numpy as np

from taichi_phys.arrays import Floats
from taichi_phys.collision.colliders import Colliders
from taichi_phys.motion.points import Points
from taichi_phys.particles import pacing
from taichi_phys.particles.cloth_system import ClothSystem
from taichi_phys.particles.contact import Contacts
from taichi_phys.particles.sheet import Sheet
from taichi_phys.runtime.memory import Memory
from taichi_phys.scene.bodies import Solid
from taichi_phys.scene.cloth import Cloth
from taichi_phys.scene.scene import Scene


class World:
    def __init__(self, scene: Scene) -> None:
        self.scene, self.objects = scene, scene.objects
        self.gravity = np.asarray(scene.gravity, float)
        self.sheets = [Sheet(item) for item in self.objects if isinstance(item, Cloth)]
        ends = np.cumsum([len(sheet) for sheet in self.sheets], dtype=int).tolist()
        self.spans = [slice(end - len(sheet), end) for end, sheet in zip(ends, self.sheets, strict=True)]
        """Each sheet's range of points."""
        self.plan = pacing.choose(scene.solver, self.sheets, float(np.linalg.norm(self.gravity)))

        self.memory = memory = Memory()
        masses = _joined([sheet.masses for sheet in self.sheets])
        self.points = Points(
            memory, masses, _joined([sheet.inverse_masses for sheet in self.sheets]), self.gravity
        )
        solids = [item for item in self.objects if isinstance(item, Solid)]
        self.colliders = Colliders(memory, solids, self.plan.frame, self.plan.substeps)
        radii = _joined([np.full(len(sheet), sheet.cloth.fabric.thickness / 2) for sheet in self.sheets])
        frictions = _joined([np.full(len(sheet), sheet.cloth.friction) for sheet in self.sheets])
        self.contacts = Contacts(memory, self.points, self.colliders, radii, frictions)
        parts = list(zip(self.spans, self.sheets, strict=True))
        self.cloth = ClothSystem(memory, parts, self.points, self.plan) if parts else None
        self.reset()

    @property
    def time(self) -> float:
        return self.frame * self.plan.frame

    def reset(self) -> None:
        self.frame = 0
        self.colliders.reset()
        if self.cloth:
            self.points.write_positions(np.concatenate([sheet.start_positions() for sheet in self.sheets]))
            self.points.write_velocities(np.concatenate([sheet.start_velocities() for sheet in self.sheets]))
            for sweep in self.cloth.stretch, self.cloth.bending:
                sweep.write_dampers(np.zeros_like(sweep.read_dampers()))

    def close(self) -> None:
        self.memory.close()
        self.sheets, self.cloth = [], None

    def head_for_next_frame(self) -> None:
        """Sample the user's functions of time. If one fails, the state is as it was."""
        end = (self.frame + 1) * self.plan.frame
        if self.cloth:
            self.cloth.head_for(end)
        self.colliders.head_for(end)


def _joined(parts: list[Floats]) -> Floats:
    return np.concatenate([np.zeros(0), *parts])
