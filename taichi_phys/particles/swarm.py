"""What particles, grains and fluid have in common: their state, and the forces, walls and emitters."""

import abc
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Array, Floats, split_precision
from taichi_phys.collision.colliders import Colliders, Track
from taichi_phys.motion.clock import Clock
from taichi_phys.motion.flight import Flight, Flock
from taichi_phys.motion.gravitation import Bodies, record_clear
from taichi_phys.motion.points import Committer
from taichi_phys.motion.touches import Touches
from taichi_phys.particles.air import Breeze
from taichi_phys.particles.cloud import Cloud
from taichi_phys.particles.nozzle import Nozzle
from taichi_phys.particles.roster import Roster
from taichi_phys.particles.walls import Walls
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.recorder import Recorder, replay_of
from taichi_phys.scene.forces import Influence, MutualGravity, acts_on, wind_in
from taichi_phys.scene.matter import Matter, len_of
from taichi_phys.scene.objects import SceneItem


class Setting(NamedTuple):
    """What a system takes from its world."""

    memory: Memory
    items: Sequence[SceneItem]
    gravity: Floats
    colliders: Colliders
    frame: float
    """s."""
    iterations: int
    led_track: Track | None
    """The one that all systems share, if there are dynamic bodies."""

    def track(self, substeps: int) -> Track:
        return self.led_track if self.led_track is not None else Track(self.memory, self.colliders, substeps)

    @property
    def forces(self) -> list[Influence]:
        return [item for item in self.items if isinstance(item, Influence)]


class Swarm(abc.ABC):
    """All the objects of one kind. A substep is the move, the walls, and its end."""

    name: str
    """In a checkpoint."""
    diverged_speed: float
    wall_share = 1.0
    """Of a particle's radius: where it meets walls."""

    def __init__(self, setting: Setting, roster: Roster, substeps: int, remembers: bool) -> None:
        """If it `remembers`, each point has a memo (see `Flight.record`)."""
        memory, count, objects = setting.memory, roster.count, roster.objects
        self.setting, self.roster, self.substeps = setting, roster, substeps
        self.time = self.frame_end = 0.0
        self.clock = Clock(memory, setting.frame / substeps)
        forces = [force for force in setting.forces if any(acts_on(force, matter) for matter in objects)]
        wind = wind_in(forces)
        self.is_gravitating = any(isinstance(force, MutualGravity) for force in forces)
        has_pulls = self.is_gravitating or not all(acts_on(f, matter) for f in forces for matter in objects)
        sizes = count, count, count, 0, count * has_pulls, count * bool(wind)
        self.flock = Flock(*(memory.zeros(size, 4) for size in sizes))
        self.traits = memory.zeros(count, 4)
        """The radius at which it meets walls, the square root of its friction, and two more values."""
        self.moves, self.memos = memory.zeros(count, 4), memory.zeros(count * remembers, 4)
        self.unused = memory.zeros(0, 4)
        """For a kernel's output that is not wanted."""
        self.places = memory.zeros(count, dtype=int)
        """Where each slot is in those buffers."""
        track = setting.track(substeps)
        self.walls = Walls(memory, track, self.flock, self.traits, self.moves, self.memos, setting.gravity)
        self.breeze = Breeze(memory, wind, self.flock, self.traits, self.wall_share) if wind else None
        self.committer = Committer(memory, *self.flock[:3], count, self.diverged_speed)
        self.nozzles = [Nozzle(memory, ring, setting.gravity) for ring in roster.all_rings]
        self._emit = replay_of(self._record_emit)

    def record_frame_start(self, recorder: Recorder) -> None:
        self.walls.record_frame_start(recorder)

    @abc.abstractmethod
    def record_substeps(self, recorder: Recorder) -> None:
        """All of a frame's, with no other system in the world."""

    @abc.abstractmethod
    def record_move(self, recorder: Recorder, substep: int) -> None: ...

    def record_walls(self, recorder: Recorder) -> None:
        self.walls.record_pass(recorder, self.clock.step)

    def record_substep_end(self, recorder: Recorder) -> None:  # noqa: B027
        pass

    def record_frame_end(self, recorder: Recorder) -> None:  # noqa: B027
        pass

    @property
    def touches(self) -> list[Touches]:
        return [self.walls.touches]

    def skins(self) -> Floats:
        """For each slot: its radius against walls, the root of its friction, and its restitution."""
        return self._constants()[0][1][:, :3]

    @abc.abstractmethod
    def _constants(self) -> list[tuple[Buffer, Floats]]:
        """The traits, and any other buffer with a fixed row for each slot."""

    def _read_own(self) -> dict[str, Array]:
        """State that belongs to no single point."""
        return {}

    def _write_own(self, state: dict[str, Array]) -> None:  # noqa: B027
        """What `_read_own` gave; or nothing, to start afresh."""

    @property
    def flights(self) -> list[Flight]:
        """Those whose integrator the user chose."""
        return []

    def elastic_energy(self) -> float:
        return 0.0

    def head_for_frame(self, frame: int) -> None:
        start, self.frame_end = frame * self.setting.frame, (frame + 1) * self.setting.frame
        self.clock.set(start)
        if self.breeze:
            self.breeze.gusts.head_for(start + self.setting.frame / 2)

    def emit(self, until: float) -> None:
        """Bring `time` up to date, with its births and deaths."""
        changes = [nozzle.prepare(self.time, until) for nozzle in self.nozzles]
        self.time = until
        if any(changes):
            self._emit.run()

    def _record_emit(self, recorder: Recorder) -> None:
        if self.nozzles:
            record_clear(recorder, self.moves)
            for nozzle in self.nozzles:
                nozzle.record(recorder, self.places, self.flock, (self.moves, self.memos, self.walls.watches))
            self.walls.record_pass(recorder, self.clock.step, moving=False)

    def bodies(self, force: MutualGravity) -> Bodies:
        slots = np.flatnonzero(
            self.roster.per_slot([acts_on(force, matter) for matter in self.roster.objects])
        )
        return Bodies(*self.flock[:3], slots, self.roster.masses()[slots], self.places)

    def owner(self, place: int) -> Matter:
        slot = int(np.flatnonzero(self.places.read() == place)[0])
        return next(
            m for m, span in zip(self.roster.objects, self.roster.spans, strict=True) if slot < span.stop
        )

    def cloud(self, index: int) -> Cloud:
        state = self.positions(index), self.velocities(index), self.radii(index)
        return Cloud(self.roster.objects[index], self.roster.ids(index, self.time), *state)

    def positions(self, index: int) -> Floats:
        places = self.places.take(self.roster.slots(index, self.time))
        return np.add(
            self.flock.anchors.take(places)[:, :3], self.flock.offsets.take(places)[:, :3], dtype=float
        )

    def velocities(self, index: int) -> Floats:
        places = self.places.take(self.roster.slots(index, self.time))
        return self.flock.velocities.take(places)[:, :3].astype(float)

    def masses(self, index: int) -> Floats:
        return self.roster.masses()[self.roster.slots(index, self.time)]

    def radii(self, index: int) -> Floats:
        return self.roster.radii()[self.roster.slots(index, self.time)]

    def _changing(self) -> dict[str, Buffer]:
        buffers = dict(zip(("anchors", "offsets", "velocities"), self.flock, strict=False))
        return {
            f"{self.name}.{part}": buffer
            for part, buffer in (buffers | {"memos": self.memos}).items()
            if len(buffer)
        }

    def read(self) -> dict[str, Array]:
        """The living particles' rows, by object."""
        places = self.places.take(self.roster.all_slots(self.time))
        return {name: buffer.take(places) for name, buffer in self._changing().items()} | self._read_own()

    def rows_of(self, living: int, stored: dict[str, Array]) -> dict[str, int]:
        """Those that a state with so many particles must have, where they vary."""
        return dict.fromkeys(self._changing(), living)

    def write(self, state: dict[str, Array], time: float) -> None:
        roster, self.time = self.roster, time
        slots = roster.all_slots(time)
        self.places.write(np.arange(roster.count))
        for buffer, values in self._constants():
            buffer.write(values)
        if len(self.flock.pulls):
            self.flock.pulls.write(
                np.pad(roster.per_slot(range(len(roster.objects)))[:, None], ((0, 0), (3, 0)))
            )
        for name, buffer in self._changing().items():
            values = np.zeros((roster.count, 4), np.float32)
            values[slots] = state[name]
            if buffer is self.flock.offsets:
                values[:, 3] = -(inverse_masses := self._inverse_masses())
                values[slots, 3] = inverse_masses[slots]
            elif buffer is self.flock.anchors:
                for ring in roster.all_rings:  # out of the way of an octree's bounds
                    unborn = np.setdiff1d(np.arange(ring.first, ring.first + ring.size), slots, True)
                    values[unborn, :3] = ring.emitter.position
            buffer.write(values)
        self.walls.forget()
        self._write_own(state)

    def _inverse_masses(self) -> Floats:
        return 1 / self.roster.masses()

    def reset(self) -> None:
        objects, self.time = self.roster.objects, 0.0
        state = {name: np.zeros((sum(map(len_of, objects)), 4), np.float32) for name in self._changing()}
        velocities = [
            np.broadcast_to(0 if m.velocities is None else m.velocities, (len_of(m), 3)) for m in objects
        ]
        positions = np.concatenate([np.asarray(matter.positions, float) for matter in objects])
        self._place(state, slice(None), positions, np.concatenate(velocities))
        self.write(state, 0.0)

    def assign(self, index: int, positions: Floats | None = None, velocities: Floats | None = None) -> None:
        """Set the state of one object."""
        state = self.read()
        ends = np.cumsum([0, *(len(self.roster.slots(other, self.time)) for other in range(index + 1))])
        self._place(state, slice(*ends[-2:]), positions, velocities)
        if positions is not None:
            state = {name: state[name] for name in self._changing()}
        self.write(state, self.time)

    def _place(
        self, state: dict[str, Array], rows: slice, positions: Floats | None, velocities: Floats | None
    ) -> None:
        anchors, offsets, own_velocities, *memos = (state[name] for name in self._changing())
        if positions is not None:
            anchors[rows, :3], offsets[rows, :3] = split_precision(positions)
            own_velocities[rows, 3] = 0
        if velocities is not None:
            is_free = self._inverse_masses()[self.roster.all_slots(self.time)[rows]] > 0
            own_velocities[rows, :3] = velocities * is_free[:, None]
        for memo in memos:
            memo[:] = 0
