"""All the Grains in a world, on the device."""

import numpy as np

from taichi_phys.arrays import Array, Floats
from taichi_phys.collision.hash_grid import STAGE
from taichi_phys.particles.crowd import Crowd
from taichi_phys.particles.grain_contact import CONTACT, UNMET
from taichi_phys.particles.lookout import Sight
from taichi_phys.particles.roster import Roster
from taichi_phys.particles.swarm import Setting
from taichi_phys.runtime.fours import Fours, FoursArray, across, ending_in, fourths
from taichi_phys.runtime.language import IntArray, Template, Vec4, Vec4Array, kernel, packed, ti
from taichi_phys.runtime.memory import Buffer
from taichi_phys.runtime.recorder import Recorder, replay_of
from taichi_phys.scene.matter import Grains


class GrainSystem(Crowd):
    name = "grains"
    sight = Sight(reach=1.025, leash=0.8, lead=0.3, partners=7)

    def __init__(self, setting: Setting, roster: Roster, substeps: int) -> None:
        super().__init__(setting, roster, substeps)
        self._old_ends = setting.memory.zeros(0, dtype=int)
        """Of each pair before the last sort, as one's bits flipped by the other's."""
        self._relink = replay_of(lambda recorder: self.links.record_build(recorder, STAGE))

    @property
    def changing(self) -> list[Buffer]:
        return [*super().changing, self.neighbours.ends, self.neighbours.total, self.memories]

    def _go_back(self) -> None:
        super()._go_back()
        self._relink.run()

    def _record_move(self, recorder: Recorder) -> None:
        step = self.clock.step
        self.record_spots(recorder, "grains", 0.0, sized_by_mass=True)
        self.record_pairs(recorder, "grains", CONTACT, self.traits, self.sums)
        buffers, fall = map(Fours, (*self.flock[1:3], self.sums, self.moves)), step * self.setting.gravity
        recorder.add("grains", _move, *buffers, *fall, step, 1 / step, nanoseconds=self.roster.count)

    def _record_before_listing(self, recorder: Recorder) -> None:
        """The shares are spent, so they hold the memories meanwhile."""
        pairs = self.neighbours
        recorder.call(lambda: self.setting.memory.reserve(self._old_ends, pairs.count))
        buffers = pairs.ends, pairs.total, self.memories, self._old_ends, self.shares
        recorder.add(STAGE, _stow, *buffers, nanoseconds=lambda: 1 + 2 * pairs.count)

    def _record_before_linking(self, recorder: Recorder) -> None:
        pairs = self.neighbours
        recorder.call(lambda: self.setting.memory.reserve(self.memories, pairs.room))
        old = self.origins, self.links.starts, self.links.links, self._old_ends, self.shares
        recorder.add(
            STAGE,
            _recall,
            pairs.ends,
            pairs.total,
            *old,
            self.memories,
            nanoseconds=lambda: 1 + 12 * pairs.count,
        )

    def _constants(self) -> list[tuple[Buffer, Floats]]:
        grains = [matter for matter in self.roster.objects if isinstance(matter, Grains)]
        return [
            (
                self.traits,
                self.roster.rows(
                    self.roster.radii(), [(np.sqrt(g.friction), g.restitution, g.cohesion) for g in grains]
                ),
            )
        ]

    def rows_of(self, living: int, stored: dict[str, Array]) -> dict[str, int]:
        pairs = np.atleast_1d(stored.get("grains.pairs", 0))
        is_sound = pairs.dtype.kind == "i" and ((pairs >= 0) & (pairs < living)).all()
        rows = dict.fromkeys(("grains.pairs", "grains.memories"), len(pairs) if is_sound else -1)
        return super().rows_of(living, stored) | rows

    def _read_own(self) -> dict[str, Array]:
        living, count = self.places.take(self.roster.all_slots(self.time)), self.neighbours.total.first()
        index = np.full(self.roster.count, -1, np.int32)
        index[living] = np.arange(len(living))
        pairs = index[self.neighbours.ends.read()[: 2 * count].reshape(-1, 2)]
        kept = (pairs >= 0).all(axis=1)
        return {"grains.pairs": pairs[kept], "grains.memories": self.memories.read()[:count][kept]}

    def _write_own(self, state: dict[str, Array]) -> None:
        super()._write_own(state)
        memory, pairs = self.setting.memory, state.get("grains.pairs", np.zeros((0, 2), int))
        self.neighbours.restore(self.roster.all_slots(self.time)[pairs])
        memory.reserve(self._old_ends, self.usual_pairs)
        memory.reserve(self.memories, self.usual_pairs)
        memory.fill_start(self.memories, state.get("grains.memories", np.zeros((0, 4))))
        memory.reserve(self.shares, len(pairs))
        self._relink.run()


@packed
@kernel
def _move(
    serial: Template,
    offsets: FoursArray,
    velocities: FoursArray,
    sums: FoursArray,
    moves: FoursArray,
    fall_x: float,
    fall_y: float,
    fall_z: float,
    step: float,
    rate: float,
) -> None:
    """The fall is what gravity adds to a velocity."""
    ti.loop_config(serialize=serial)
    for point in range(moves.shape[0]):
        offset, went, total = offsets[point], velocities[point], sums[point]
        is_free = fourths(offset) > 0
        change = across(offset, fall_x, fall_y, fall_z, 0.0) + total * (fourths(offset) * rate)
        velocity, squares = went + change, (step * change) * (step * change)
        move, load = step * velocity, fourths(squares, 0) + fourths(squares, 1) + fourths(squares, 2)
        moved, contacts = offset + move, ti.select(total > 1, total, 1.0)
        offsets[point] = ti.select(is_free, ending_in(moved, offset), offset)
        velocities[point] = ti.select(is_free, ending_in(velocity, contacts), went)
        moves[point] = ti.select(is_free, ending_in(move, load), 0.0)


@kernel
def _stow(
    serial: Template,
    ends: IntArray,
    count: IntArray,
    memories: Vec4Array,
    old_ends: IntArray,
    stowed: Vec4Array,
) -> None:
    ti.loop_config(serialize=serial)
    for pair in range(count[0]):
        old_ends[pair], stowed[pair] = ends[2 * pair] ^ ends[2 * pair + 1], memories[pair]


@kernel
def _recall(
    serial: Template,
    ends: IntArray,
    count: IntArray,
    origins: IntArray,
    old_starts: IntArray,
    old_links: IntArray,
    old_ends: IntArray,
    stowed: Vec4Array,
    memories: Vec4Array,
) -> None:
    ti.loop_config(serialize=serial)
    for pair in range(count[0]):
        first, second, found = origins[ends[2 * pair]], origins[ends[2 * pair + 1]], -1
        for entry in range(old_starts[first], old_starts[first + 1]):
            link = old_links[entry]
            found = ti.select(old_ends[link >> 1] == first ^ second, link, found)
        memory = stowed[max(found, 0) >> 1]
        memories[pair] = ti.select(
            found < 0, Vec4(0.0, 0.0, 0.0, UNMET), Vec4(memory.xyz * (1 - 2 * (found & 1)), memory.w)
        )
