"""The stages of a shared substep in which systems act on each other. simulation/step.py has their order."""

from collections.abc import Sequence

from taichi_phys.coupling.body_track import BodyTrack
from taichi_phys.coupling.mingling import Mingling
from taichi_phys.coupling.reactions import Reactions
from taichi_phys.particles.deformables import Deformables
from taichi_phys.particles.swarm import Swarm
from taichi_phys.rigid.system import RigidSystem
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.recorder import Recorder


class Coupling:
    def __init__(
        self,
        memory: Memory,
        rigid: RigidSystem | None,
        track: BodyTrack | None,
        deformables: Deformables | None,
        swarms: Sequence[Swarm],
        jacobi: bool,
    ) -> None:
        self._rigid, self._track = rigid, track
        systems: list[Deformables | Swarm] = [*filter(None, [deformables]), *swarms]
        touches = [each for system in systems for each in system.touches]
        self._reactions = Reactions(memory, rigid, track.shortfalls, touches) if rigid and track else None
        self._mingling = Mingling(memory, swarms, deformables, jacobi) if len(systems) > 1 else None

    def record_aim(self, recorder: Recorder) -> None:
        """Bodies take the velocities that their forces, contacts and joints give them."""
        if self._rigid and self._track:
            recorder.call(self._rigid.begin_substep)
            self._track.record_aim(recorder)

    def record_lead(self, recorder: Recorder, substep: int) -> None:
        """The colliders go to where that would take them."""
        if self._track:
            self._track.record_lead(recorder)
        if self._mingling:
            recorder.call(self._mingling.begin_substep if substep else self._mingling.begin_frame)

    def record_mingling(self, recorder: Recorder) -> None:
        if self._mingling:
            recorder.call(self._mingling.solve)

    def record_reactions(self, recorder: Recorder) -> None:
        if self._reactions:
            self._reactions.record(recorder)

    def record_bodies(self, recorder: Recorder) -> None:
        """Their contacts and joints take up the reactions, and they move."""
        if self._rigid and self._track:
            self._track.record_promise(recorder)
            recorder.call(self._rigid.solve_again)
            self._track.record_shortfall(recorder)
            recorder.call(self._rigid.end_substep)
