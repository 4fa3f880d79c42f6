"""The contacts between bodies: finding them for a span, the passes that solve them, and what they bore."""

import numpy as np

from taichi_phys.arrays import Floats, Ints
from taichi_phys.collision.pieces import Pieces
from taichi_phys.rigid import impacts, slots, sweeps
from taichi_phys.rigid.bodies import Bodies
from taichi_phys.rigid.colouring import COLOURS, Colouring
from taichi_phys.rigid.contact_rows import CONSTANTS
from taichi_phys.rigid.layout import PUSH
from taichi_phys.rigid.manifolds import Manifolds
from taichi_phys.rigid.passes import Pass
from taichi_phys.rigid.search import Search
from taichi_phys.rigid.sleep import Sleep
from taichi_phys.runtime import backend, wager
from taichi_phys.runtime.language import LANES, Compiled
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.recorder import THREADED_NANOSECONDS, Recorder, Replay, replay_of
from taichi_phys.scene.scene import Solver

STAGE = "rigid contacts"

NANOSECONDS = 25
"""For a manifold in a pass."""

MOST_IMPACTS = 64
"""Rounds in a substep. Whatever then still closes in is stopped without a bounce."""


class Contacts:
    def __init__(
        self,
        memory: Memory,
        bodies: Bodies,
        pieces: Pieces,
        search: Search,
        sleep: Sleep,
        solver: Solver,
        gravity: Floats,
        step: float,
    ) -> None:
        self._memory, self._bodies, self._search, self._step = memory, bodies, search, step
        self.manifolds = manifolds = Manifolds(memory, bodies, pieces, search, sleep.stirred)
        self._colouring = colours = Colouring(memory, bodies, search, manifolds, solver.method == "jacobi")
        self._constants, self._states, self._pushes = (memory.zeros(0, LANES) for _ in range(3))
        self._pairs, self._offers = memory.zeros(0, dtype=int), memory.zeros(0, dtype=int)
        self._shares, self._readings = memory.zeros(0, 4), memory.zeros(0, 4)
        self._substeps, self._any_bid = memory.zeros(1, dtype=int), memory.zeros(1, dtype=int)
        self._splits_impulses = solver.stabilization == "split_impulse"
        self.bounces = any(solid.restitution for solid in bodies.solids)
        self._earlier: list[tuple[Ints, Floats]] = []
        self._has_readings = False
        self.is_violent = False
        """Whether this span has an impact that could send a body through another."""

        found = search.candidates, manifolds.rows, manifolds.ends
        filled = bodies.table, *found, colours.starts, colours.owners, colours.splits, bodies.count
        kept = (
            *found,
            self._states,
            self._constants,
            self._substeps,
            manifolds.past_candidates,
            manifolds.past_rows,
        )
        bids = memory.zeros(bodies.count + 1, dtype=int)
        struck = (
            bodies.table,
            self._pairs,
            self._constants,
            colours.starts,
            self._offers,
            bids,
            *gravity,
            step,
        )

        def record_search(recorder: Recorder, regrouping: bool = False) -> None:
            search.record(recorder, regrouping)
            manifolds.record(recorder)

        def record_fill(recorder: Recorder) -> None:
            sleep.record_wake(recorder)
            recorder.call(colours.run)
            recorder.call(self._make_room)
            outputs = self._pairs, self._constants, self._states
            recorder.add(STAGE, slots.fill, *filled, *outputs, nanoseconds=lambda: 700 * colours.slots)

        def record_keep(recorder: Recorder) -> None:
            arguments = bodies.table, search.total, *kept, self._readings
            recorder.add(STAGE, slots.keep, *arguments, nanoseconds=lambda: 40 * search.count)

        def impact(kernel: Compiled, *own: Buffer) -> Replay:
            work, serial = self.bounces, backend.on_cpu()
            return replay_of(
                lambda r: r.add("impacts", kernel, *struck, *own, nanoseconds=work, serial=serial)
            )

        self._find, self._fill = replay_of(record_search), replay_of(record_fill)
        self._find_first = replay_of(lambda recorder: record_search(recorder, regrouping=True))
        self._keep = replay_of(record_keep)
        self._bid = impact(impacts.bid, colours.owners, self._any_bid)
        self._strike = impact(impacts.strike, self._states)

    def find(self, substeps: int) -> int:
        """For a span of so many. Returns how many they will do for at most."""
        self._search.times.update(np.array([substeps * self._step, self._step]))
        (self._find if self._has_readings else self._find_first).run()
        if early := wager.answer(self.manifolds.threatened, usual=0):
            self._find.run()
            self.manifolds.threatened.take_flag()
            self._search.threats.write(np.zeros((self._bodies.count, 4)))
        self.is_violent = bool(early)
        self._fill.run()
        return max(substeps - max(early - 1, 0), 1)

    def _make_room(self) -> None:
        memory, count = self._memory, self._colouring.slots
        memory.reserve(self._constants, count // LANES * CONSTANTS)
        memory.reserve(self._states, count // LANES * slots.STATE)
        memory.reserve(self._pushes, count // LANES * slots.STATE * self._splits_impulses)
        memory.reserve(self._pairs, 2 * count)
        memory.reserve(self._offers, count * self.bounces)
        memory.reserve(self._shares, 4 * int(self._colouring.counts[COLOURS] + LANES))

    @property
    def plan(self) -> tuple[int, bool, bool]:
        """How many colours get a launch each, if one launch does the rest, and if there is a last group."""
        counts = self._colouring.counts.tolist()
        least = THREADED_NANOSECONDS / NANOSECONDS if backend.on_cpu() else 1
        alone = next((colour for colour in range(COLOURS) if counts[colour] < least), COLOURS)
        return alone, any(counts[alone:COLOURS]), counts[COLOURS] > 0

    def record_pass(self, recorder: Recorder, plan: tuple[int, bool, bool], law: Pass) -> None:
        colours, bodies, (alone, has_rest, has_last) = self._colouring, self._bodies, plan
        states = self._pushes if law.velocities == PUSH else self._states
        buffers = bodies.table, self._pairs, self._constants, states, self._shares, colours.starts
        for colour in range(alone):
            recorder.add(STAGE, sweeps.sweep, *buffers, colour, colour + 1, *law, nanoseconds=1, serial=False)
        if has_rest:
            recorder.add(STAGE, sweeps.sweep, *buffers, alone, COLOURS, *law, nanoseconds=1, serial=True)
        work = self._shared_work if has_last else 0
        recorder.add(STAGE, sweeps.sweep, *buffers, COLOURS, COLOURS + 1, *law, nanoseconds=work)
        links = colours.links.starts, colours.links.links, self._shares, bodies.count, law.velocities
        recorder.add(STAGE, sweeps.gather_shares, bodies.table, *links, nanoseconds=work)

    def _shared_work(self) -> float:
        return NANOSECONDS * int(self._colouring.counts[COLOURS])

    @property
    def changing(self) -> list[Buffer]:
        manifolds = self.manifolds
        return [manifolds.past_firsts, manifolds.past_candidates, manifolds.past_rows, self._search.threats]

    def strike(self) -> None:
        for _ in range(MOST_IMPACTS):
            self._bid.run()
            if not wager.is_raised(self._any_bid):
                break
            self._strike.run()

    def keep(self, substeps: int, is_last: bool) -> None:
        """End a span that lasted so many."""
        self.manifolds.make_room_to_keep()
        self._memory.reserve(self._readings, slots.READING_ROWS * self._search.count)
        self._substeps.update(np.array([substeps]))
        self._keep.run()
        self._has_readings = True
        if not is_last:
            self._earlier.append(self._last_readings())

    def forget_readings(self) -> None:
        self._earlier, self._has_readings = [], False

    def readings(self) -> list[tuple[Ints, Floats]]:
        """For each span of the last frame: its candidates, and their rows of readings."""
        return [*self._earlier, self._last_readings()] if self._has_readings else []

    def _last_readings(self) -> tuple[Ints, Floats]:
        count = self.manifolds.past_count
        rows = self._readings.read()[: slots.READING_ROWS * count].reshape(count, slots.READING_ROWS, 4)
        return self.manifolds.past_candidates.read()[:count], rows
