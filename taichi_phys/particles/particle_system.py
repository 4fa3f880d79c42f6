"""All the Particles in a world, on the device."""

from collections.abc import Sequence

import numpy as np

from taichi_phys.arrays import Array, Floats, Ints
from taichi_phys.motion.clock import Clock
from taichi_phys.motion.fields import Fields
from taichi_phys.motion.flight import Flight
from taichi_phys.motion.schemes import SCHEMES
from taichi_phys.motion.touches import Touches
from taichi_phys.particles import spring_solve, springs
from taichi_phys.particles.fittings import Fittings
from taichi_phys.particles.network import Network
from taichi_phys.particles.roster import Roster
from taichi_phys.particles.swarm import Setting, Swarm
from taichi_phys.particles.ties import Grips, Tieable, Ties
from taichi_phys.runtime.memory import Buffer
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.scene.bodies import is_dynamic
from taichi_phys.scene.deformable import Deformable
from taichi_phys.scene.forces import MutualGravity, acts_on
from taichi_phys.scene.matter import Fluid, Grains, Particles
from taichi_phys.scene.objects import SceneItem
from taichi_phys.scene.springs import Springs


class ParticleSystem(Swarm):
    name = "particles"
    diverged_speed = 3e8
    """Planets and stars are simulated as particles, so only light is too fast."""

    def __init__(self, setting: Setting, roster: Roster, substeps: int) -> None:
        self._objects = objects = [matter for matter in roster.objects if isinstance(matter, Particles)]
        all_springs = [item for item in setting.items if isinstance(item, Springs)]
        self._webs = [springs.web_of(particles, all_springs) for particles in objects]
        self._gravities = [force for force in setting.forces if isinstance(force, MutualGravity)]
        self._gravitating = [
            i for i, item in enumerate(objects) if any(acts_on(f, item) for f in self._gravities)
        ]
        groups: dict[tuple[object, ...], list[int]] = {}
        for index, particles in enumerate(objects):
            if len(self._webs[index].pairs) or index in self._gravitating:
                key = particles.integrator, particles.tolerance, index in self._gravitating
                groups.setdefault(key, []).append(index)
        remembers = bool(groups) or any(SCHEMES[particles.integrator].reuses for particles in objects)
        super().__init__(setting, roster, substeps, remembers)
        inverse_masses = self._inverse_masses()
        for index, (particles, span) in enumerate(zip(objects, roster.spans, strict=True)):
            if SCHEMES[particles.integrator].is_implicit:
                web = self._webs[index]
                self._webs[index] = spring_solve.resolvable(web, inverse_masses[span], self.clock.step)
        elsewhere = [
            item
            for item in setting.items
            if isinstance(item, Deformable | Grains | Fluid) or is_dynamic(item)
        ]
        self._has_company = bool(elsewhere)
        is_pulled = any(acts_on(force, item) for force in self._gravities for item in elsewhere)
        self._changes_each_frame = bool(self.nozzles or self.breeze or is_pulled)
        self._networks = [self._network(indices) for indices in groups.values()]
        joined = {index for indices in groups.values() for index in indices}
        self._free = [
            (self._flight(particles, [particles], self.clock), span)
            for index, (particles, span) in enumerate(zip(objects, roster.spans, strict=True))
            if index not in joined
        ]
        tieable: dict[SceneItem, Tieable] = dict(zip(objects, map(Tieable, roster.spans), strict=True))
        self.ties = Ties(setting.items, tieable, setting.colliders)
        tied = (points := self.ties.all_points), roster.masses()[points]
        self._fittings = (
            Fittings(setting.memory, self.walls.track, self.flock, self.walls.touches, *tied, self.clock.step)
            if self.ties
            else None
        )
        """They borrow mass only for their contacts: a spring pulls as hard on any."""

    def record_frame_start(self, recorder: Recorder) -> None:
        super().record_frame_start(recorder)
        if self.breeze:
            self.breeze.record(recorder)

    def record_substeps(self, recorder: Recorder) -> None:
        if self.walls.track or self._networks:
            for substep in range(self.substeps):
                self.record_move(recorder, substep)
                self.record_walls(recorder)
                self.record_substep_end(recorder)
        else:
            for flight, span in self._free:
                flight.record(recorder, self.flock, span, self.memos, self.unused, self.substeps)

    def record_move(self, recorder: Recorder, substep: int) -> None:
        is_touched = bool(self.walls.track) or self._has_company
        for network in self._networks:
            network.record_copy(recorder)
        for network in self._networks:
            is_disturbed = is_touched and network.flight.scheme.is_adaptive
            is_disturbed |= substep == 0 and self._changes_each_frame
            network.record_step(
                recorder, self.clock, substep, self.setting.iterations, is_disturbed, self.moves
            )
        for flight, span in self._free:
            flight.record(recorder, self.flock, span, self.memos, self.moves)
        self.clock.record_tick(recorder)
        self.walls.track.record_advance(recorder)
        if self._fittings:
            self._fittings.record_borrow(recorder)
            self._fittings.record_follow(recorder, self.moves)
            self._fittings.record_join(recorder)

    def record_walls(self, recorder: Recorder) -> None:
        super().record_walls(recorder)
        if self._fittings:
            self._fittings.record_pay(recorder)

    def record_substep_end(self, recorder: Recorder) -> None:
        if self._fittings:
            self._fittings.record_give_back(recorder)

    def record_frame_end(self, recorder: Recorder) -> None:
        recorder.call(lambda: self.emit(self.frame_end))
        self.committer.record(recorder)

    @property
    def touches(self) -> list[Touches]:
        return super().touches + ([self._fittings.touches] if self._fittings else [])

    def read_positions(self) -> Floats:
        """Of every slot."""
        return np.add(self.flock.anchors.read(), self.flock.offsets.read(), dtype=float)[:, :3]

    def hold(self, grips: Grips) -> None:
        if self._fittings:
            self.ties.hold(grips)
            self._fittings.hold(self.ties.fitted)
            self.traits.write(self._constants()[0][1])
            self.walls.forget()

    def head_for_frame(self, frame: int) -> None:
        super().head_for_frame(frame)
        for network in self._networks:
            network.flight.clock.set(self.clock.time)

    @property
    def flights(self) -> list[Flight]:
        return [flight for flight, _ in self._free] + [network.flight for network in self._networks]

    def elastic_energy(self) -> float:
        return sum(
            web.energy(self.positions(index)) for index, web in enumerate(self._webs) if len(web.pairs)
        )

    def _flight(self, particles: Particles, owners: Sequence[Particles], clock: Clock) -> Flight:
        memory, _, gravity, *_ = setting = self.setting
        return Flight(memory, particles, Fields(memory, setting.forces, owners), gravity, clock)

    def _slots(self, indices: Sequence[int]) -> Ints:
        return np.r_[(slice(0), *(self.roster.spans[index] for index in indices))].astype(int)

    def _network(self, indices: list[int]) -> Network:
        """Of some objects that have one integrator."""
        memory, first = self.setting.memory, self._objects[indices[0]]
        scheme, step = SCHEMES[first.integrator], self.clock.step
        guests = self._slots(
            [i for i in self._gravitating if i not in indices] if indices[0] in self._gravitating else []
        )
        slots, local = np.r_[self._slots(indices), guests], np.full(self.roster.count, -1)
        local[slots] = np.arange(len(slots))
        web = springs.joined(
            [
                self._webs[i]._replace(pairs=local[self.roster.spans[i].start + self._webs[i].pairs])
                for i in indices
            ]
        )
        acting = [
            force for force in self._gravities if any(acts_on(force, self._objects[i]) for i in indices)
        ]
        gravities = [(force, local[(bodies := self.bodies(force)).slots], bodies.masses) for force in acting]
        flight = self._flight(first, self._objects, Clock(memory, step) if scheme.is_adaptive else self.clock)
        return Network(memory, flight, self.flock, self.memos, slots, len(guests), web, gravities)

    def _constants(self) -> list[tuple[Buffer, Floats]]:
        rows = [(np.sqrt(particles.friction), particles.restitution, 0) for particles in self._objects]
        traits = self.roster.rows(self.roster.radii(), rows)
        colliders = self.setting.colliders
        for body, points, _ in self.ties.fitted:
            traits[points, 0] *= is_dynamic(body)  # nothing holds back any other
            traits[points, 3] = -colliders.marks[colliders.numbers[body]]
        return [(self.traits, traits)]

    def _inverse_masses(self) -> Floats:
        inverse_masses = super()._inverse_masses()
        for particles, span in zip(self._objects, self.roster.spans, strict=True):
            inverse_masses[span.start + np.asarray(particles.pins)] = 0
        return inverse_masses

    def _tensions(self) -> dict[str, Buffer]:
        solves = [network.solve for network in self._networks if network.solve]
        return {f"{self.name}.tensions{index}": solve.tensions for index, solve in enumerate(solves)}

    def _read_own(self) -> dict[str, Array]:
        return {name: buffer.read() for name, buffer in self._tensions().items()}

    def _write_own(self, state: dict[str, Array]) -> None:
        for name, buffer in self._tensions().items():
            buffer.write(state.get(name, np.zeros(len(buffer))))
        for network in self._networks:
            network.is_stale = not self.memos.take(network.slots)[:, :3].any()
