"""Particles that press on their neighbours: grains, or fluid.

A frame is cut into spans, short enough that no particle goes far among the others. Before each, they are
sorted into the hash grid's order and their pairs are listed. A substep works out every pair from the same
state (Jacobi's method), and each particle sums its own. Further iterations are taken as further substeps,
which do more for the same cost (Macklin 2019).
"""

import abc
import functools
import math
import os

import numpy as np

from taichi_phys import checks
from taichi_phys.arrays import Array
from taichi_phys.collision.hash_grid import STAGE, HashGrid, permute, renumber
from taichi_phys.collision.neighbours import Neighbours
from taichi_phys.errors import SimulationError
from taichi_phys.motion.fields import Fields
from taichi_phys.motion.flight import Flight
from taichi_phys.motion.points import DIVERGED_SPEED
from taichi_phys.particles.lookout import ENDLESS, MOST_STRIDE, Sight, enclose, find_patience
from taichi_phys.particles.pair_pass import Interaction, interact
from taichi_phys.particles.roster import Roster
from taichi_phys.particles.swarm import Setting, Swarm
from taichi_phys.runtime import backend, wager
from taichi_phys.runtime.blocks import MOST_ELEMENTS
from taichi_phys.runtime.fours import Fours, FoursArray, across, ending_in, fourths
from taichi_phys.runtime.lanes import optional
from taichi_phys.runtime.language import Template, kernel, packed, ti
from taichi_phys.runtime.links import Links
from taichi_phys.runtime.memory import Buffer
from taichi_phys.runtime.recorder import Recorder, replay_of

SERIAL_NANOSECONDS = 1e6 if (os.cpu_count() or 1) > 2 else math.inf
"""Less work on the pairs than this runs on one thread. Several need a second pass, which two do not repay."""

MOST_PAIRS = 10_000_000, 400
"""In all, and for each particle. Past both, the particles are in one place, or their size is wrong."""


class Crowd(Swarm):
    diverged_speed = DIVERGED_SPEED
    sight: Sight

    def __init__(self, setting: Setting, roster: Roster, substeps: int) -> None:
        super().__init__(setting, roster, substeps * setting.iterations, remembers=False)
        radii = self.wall_share * roster.radii()
        memory, count, widest = (
            setting.memory,
            roster.count,
            self.sight.reach + self.sight.lead * self.sight.leash,
        )
        self._least_leash, self._widest = self.sight.leash * radii.min(), widest * radii.max()
        self.period = 2.0 ** math.ceil(math.log2(8 * (self.sight.reach + MOST_STRIDE) * radii.max()))
        self._grid = HashGrid(memory, count, 2 * widest * float(np.quantile(radii, 0.9)))
        self.neighbours = Neighbours(memory, self._grid, self.moves, self.sight.partners)
        self.links = Links(memory, count, self.neighbours.ends, self.neighbours.total)
        self.shares, self.memories = memory.zeros(0, 4), memory.zeros(0, 4)
        """For each pair: what it last did to its ends, and what it remembers."""
        self.usual_pairs = self.sight.partners * sum(ring.size for ring in roster.all_rings)
        """Room is kept for these, so that emitting allocates nothing. The lists still grow if they fill."""
        self.origins = memory.zeros(count, dtype=int)
        """Where each point was before the last sort."""
        self._patience = memory.zeros(1, dtype=int)
        self._last_patience: dict[int, int] = {}
        """What it was when last read, by the substeps that were left. A wager expects the same."""
        self.sums = memory.zeros(count, 4)
        self._serial_below = SERIAL_NANOSECONDS if backend.on_cpu() else 0
        self._nothing = memory.zeros(0, 4)
        fields = Fields(memory, setting.forces, roster.objects)
        self._kick = (
            Flight(memory, None, fields, np.zeros(3), self.clock) if fields or self.is_gravitating else None
        )

    @abc.abstractmethod
    def _record_move(self, recorder: Recorder) -> None:
        """One substep's velocities, offsets and moves, from gravity and the pairs."""

    @property
    def changing(self) -> list[Buffer]:
        """What a frame both reads and writes."""
        return [*self._sorted(), self.flock.held, self.places, self.clock.buffer, self.walls.track.table]

    def _sorted(self) -> list[Buffer]:
        return [*self.flock[:3], self.flock.pulls, self.traits, self.walls.watches, *self._sorted_too()]

    def _sorted_too(self) -> list[Buffer]:
        return []

    def _record_before_listing(self, recorder: Recorder) -> None:
        """The last span's pairs are still there."""

    def _record_before_linking(self, recorder: Recorder) -> None:
        """The pairs are new, and the links and the shares still old."""

    def _record_span_start(self, recorder: Recorder) -> None:
        """All is new."""

    def _write_own(self, state: dict[str, Array]) -> None:
        memory = self.setting.memory
        memory.reserve(self.neighbours.ends, 2 * self.usual_pairs)
        memory.reserve(self.shares, self.usual_pairs)
        self.links.make_room()

    def record_frame_start(self, recorder: Recorder) -> None:
        super().record_frame_start(recorder)
        stages = self._record_sort, self._record_flight, self.record_walls, self.committer.record
        self._sort, self._move, self._meet_walls, self._commit = map(replay_of, stages)

    def record_substeps(self, recorder: Recorder) -> None:
        recorder.call(self._run_substeps)

    def record_move(self, recorder: Recorder, substep: int) -> None:
        recorder.call(self._begin_substep)

    def record_substep_end(self, recorder: Recorder) -> None:
        recorder.call(self._end_substep)

    def head_for_frame(self, frame: int) -> None:
        super().head_for_frame(frame)
        self._frame_start, self._done, self._span_end = self.time, 0, 0

    def record_pairs(
        self, recorder: Recorder, stage: str, kind: Interaction, traits: Buffer, sums: Buffer
    ) -> None:
        """From the spots in `moves`."""

        def work(serial: bool) -> float:
            nanoseconds = self.roster.count + 2 * kind.inputs * self.neighbours.count
            return nanoseconds * (serial == (nanoseconds < self._serial_below))

        pairs, inputs = (
            (self.neighbours.ends, self.neighbours.total),
            (self.moves, self.flock.velocities, traits),
        )
        arguments = kind, *pairs, *inputs, self.memories, self.shares, sums, self.period, self.clock.step
        for serial in [True] * (self._serial_below > 0) + [False] * (self._serial_below < math.inf):
            recorder.add(
                stage, interact, *arguments, nanoseconds=functools.partial(work, serial), serial=serial
            )
        self.links.record_sum(recorder, stage, self.shares, sums, kind.is_opposed, lambda: work(False) / 2)

    def record_spots(self, recorder: Recorder, stage: str, ahead: float, sized_by_mass: bool) -> None:
        """Put in `moves` where each point is after flying for `ahead`, and its radius or inverse mass."""
        *points, spots = map(Fours, (*self.flock[:4], self.traits, self.moves))
        inputs = (
            bool(ahead),
            sized_by_mass,
            *points,
            *self.setting.gravity,
            ahead,
            self.period,
            1 / self.period,
        )
        recorder.add(stage, _locate, *inputs, spots, nanoseconds=self.roster.count)

    def _run_substeps(self) -> None:
        if stakes := wager.current():
            stakes.if_lost(self._go_back)
        for _ in range(self.substeps):
            self._begin_substep()
            self._meet_walls.run()
            self._end_substep()

    def _begin_substep(self) -> None:
        if self._done == self._span_end:
            self._sort.run()
            self._span_end += self._span_length(self.substeps - self._done)
        self._move.run()

    def _span_length(self, left: int) -> int:
        """The first of the fewest equal spans that the patience allows, and the speed of what may come."""
        step = self.clock.step
        speeds = [each.speed for each in self.nozzles if each.is_open(self._frame_start, self.frame_end)]
        fastest = max(
            1e-30, self.walls.track.read_fastest(), *(speed * step for speed in speeds)
        )  # never NaN
        longest = min(int(self._least_leash / fastest), left)

        def length_for(patience: int) -> int:
            return math.ceil(left / math.ceil(left / max(min(patience, longest), 1)))

        if stakes := wager.current():
            length = length_for(self._last_patience.get(left, ENDLESS))
            alike = [
                patience for patience in (*range(longest + 1), ENDLESS) if length_for(patience) == length
            ]
            stakes.stake(self._patience, alike[0], alike[-1])
            return length
        self._last_patience[left] = self._patience.first()
        return length_for(self._last_patience[left])

    def _go_back(self) -> None:
        """To the start of the frame, whose buffers a lost wager has restored."""
        self.time, self._done, self._span_end = self._frame_start, 0, 0

    def _end_substep(self) -> None:
        self._done += 1
        if self._done == self._span_end:
            is_last = self._done == self.substeps
            self.emit(self.frame_end if is_last else self._frame_start + self._done * self.clock.step)
            self._commit.run()

    def _record_flight(self, recorder: Recorder) -> None:
        if self._kick:
            unheld = self.flock._replace(held=self._nothing)
            self._kick.record(recorder, unheld, slice(0, self.roster.count), self.unused, self.unused)
            self.clock.record_tick(recorder)
        self.walls.track.record_advance(recorder)
        self._record_move(recorder)

    def _record_sort(self, recorder: Recorder) -> None:
        flock, grid, count, spheres = self.flock, self._grid, self.roster.count, self.moves
        frame, fall = self.setting.frame, float(np.linalg.norm(self.setting.gravity)) * self.setting.frame / 2
        reaches = *flock[:3], self.traits, *self.sight[:3], frame, fall, self.clock.step, spheres
        recorder.add(STAGE, enclose, *reaches, nanoseconds=4 * count)
        grid.record_sort(recorder, spheres, self.places)
        recorder.add(STAGE, renumber, grid.order, self.places, self.origins, nanoseconds=2 * count)
        for buffer in self._sorted():
            recorder.add(STAGE, permute, buffer, self.origins, self.moves, nanoseconds=3 * len(buffer))
        recorder.add(STAGE, enclose, *reaches, nanoseconds=4 * count)
        grid.record_index(recorder, spheres)
        self._record_before_listing(recorder)
        self.neighbours.record_count(recorder)
        recorder.call(self._refuse_a_crush)
        self.neighbours.record_list(recorder)
        self._record_before_linking(recorder)
        recorder.call(lambda: self.setting.memory.reserve(self.shares, self.neighbours.room))
        self.links.record_build(recorder, STAGE)
        near = spheres, grid.layout, grid.buckets, grid.rows, self.links.starts, self._widest
        motion = flock.velocities, self.traits, self.sight.leash, frame, fall, self.clock.step
        recorder.add(STAGE, find_patience, *near, *motion, self._patience, nanoseconds=4 * count)
        if self.breeze:
            self.breeze.record(recorder, self.links.starts)
        self._record_span_start(recorder)

    def _refuse_a_crush(self) -> None:
        crush = max(MOST_PAIRS[0], MOST_PAIRS[1] * self.roster.count)
        if 0 <= self.neighbours.count <= (most := min(crush, MOST_ELEMENTS)):
            return
        if stakes := wager.current():
            stakes.stake(self.neighbours.total, 0, most)
        elif most < self.neighbours.count <= crush:
            raise SimulationError(
                f"{checks.label(self.owner(self.neighbours.busiest()))}: at t = {self.time:.4g} s, "
                f"there are more pairs of neighbours than the limit of {most:,}. Use fewer, larger particles."
            )
        else:
            crowded = self.owner(self.neighbours.busiest())
            raise SimulationError(
                f"{checks.label(crowded)}: at t = {self.time:.4g} s, "
                "each particle overlaps hundreds of others. "
                "Spread the positions out, as fill() does, and check that the size is in metres."
            )


@packed
@kernel
def _locate(
    serial: Template,
    looks_ahead: Template,
    sized_by_mass: Template,
    anchors: FoursArray,
    offsets: FoursArray,
    velocities: FoursArray,
    held: FoursArray,
    traits: FoursArray,
    gravity_x: float,
    gravity_y: float,
    gravity_z: float,
    ahead: float,
    period: float,
    per_period: float,
    spots: FoursArray,
) -> None:
    ti.loop_config(serialize=serial)
    for point in range(spots.shape[0]):
        anchor, offset = anchors[point], offsets[point]
        if ti.static(looks_ahead):
            acceleration = across(offset, gravity_x, gravity_y, gravity_z, 0.0) + optional(held, point)
            offset += ahead * (velocities[point] + ahead * acceleration)
        spot = (anchor - period * ti.floor(anchor * per_period)) + offset
        if ti.static(not sized_by_mass):
            radius = fourths(traits[point], 0)
            spot = ending_in(spot, radius)
        spots[point] = spot
