"""A MutualGravity across the kinds of object.

Particles pull each other at every stage of their integrators (network.py). All other pulls are found once a
frame, for its middle, and held.
"""

import functools
from collections.abc import Sequence
from typing import TypeAlias

from taichi_phys.motion.gravitation import Gravitation
from taichi_phys.particles.particle_system import ParticleSystem
from taichi_phys.particles.point_flight import PointFlight
from taichi_phys.particles.swarm import Swarm
from taichi_phys.rigid.flight import BodyFlight
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.scene.forces import MutualGravity

Pulled: TypeAlias = Swarm | PointFlight | BodyFlight
"""The systems that forces other than gravity and wind can act on."""


class Attraction:
    def __init__(self, memory: Memory, force: MutualGravity, systems: Sequence[Pulled]) -> None:
        self._memory, self._force = memory, force
        self._systems = [system for system in systems if len(system.bodies(force).slots)]

    @functools.cached_property
    def _whole(self) -> Gravitation:
        return Gravitation(
            self._memory, self._force, [system.bodies(self._force) for system in self._systems]
        )

    def energy(self) -> float:
        return self._whole.energy() if self._systems else 0.0

    def record(self, recorder: Recorder, frame: float) -> None:
        """Add to the systems' pulls."""
        others = [part for part, system in enumerate(self._systems) if not isinstance(system, ParticleSystem)]
        if not others:
            return
        self._whole.record_solve(recorder, frame / 2)
        for part in others:
            self._whole.record_add(recorder, part, self._systems[part].flock.pulls)
        for part in set(range(len(self._systems))) - set(others):
            self._whole.record_solve(recorder, frame / 2, without=part)
            self._whole.record_add(recorder, part, self._systems[part].flock.pulls)
