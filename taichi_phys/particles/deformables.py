"""All the cloth, ropes and soft bodies in a world. They share one row of points, and their substeps."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from taichi_phys.arrays import Array, Floats, split_precision
from taichi_phys.motion.points import Points
from taichi_phys.motion.touches import Touches
from taichi_phys.particles import point_flight
from taichi_phys.particles.barrier import Barrier
from taichi_phys.particles.cloth_system import ClothSystem
from taichi_phys.particles.contact import Contacts
from taichi_phys.particles.fittings import Fittings
from taichi_phys.particles.materials import KINDS
from taichi_phys.particles.pacing import Pacing
from taichi_phys.particles.pins import MovingPins
from taichi_phys.particles.point_set import Material, PointSet
from taichi_phys.particles.scenery import Scenery
from taichi_phys.particles.swarm import Setting
from taichi_phys.particles.ties import NOWHERE, Grips, Tieable, Ties
from taichi_phys.runtime.memory import Buffer
from taichi_phys.runtime.recorder import Recorder, replay_of
from taichi_phys.scene.objects import SceneItem


class Deformables:
    def __init__(self, setting: Setting, sets: Sequence[PointSet], plan: Pacing) -> None:
        memory, self.plan = setting.memory, plan
        ends = np.cumsum([len(each) for each in sets]).tolist()
        self.parts = parts = [(slice(end - len(s), end), s) for end, s in zip(ends, sets, strict=True)]
        """Each object with its range of points."""
        self.track = setting.track(plan.substeps)
        self.scenery = scenery = Scenery(memory, self.track, sets)
        masses = np.concatenate([each.masses for each in sets])
        inverses = np.concatenate([each.inverse_masses for each in sets])
        self.points = points = Points(
            memory, masses, inverses, setting.gravity, (scenery.count, scenery.moving_count)
        )
        self.contacts = Contacts(memory, points, self.track, sets)

        self.materials: list[Material] = []
        self._homes: list[tuple[str, Material, int]] = []
        """For each object: its name in a checkpoint, its material, and its index there."""
        for kind in KINDS:
            if own := [part for part in parts if isinstance(part[1].item, kind.descriptor)]:
                self.materials.append(material := kind.material(memory, own, points, plan, setting.items))
                self._homes += [(f"{kind.name}{index}", material, index) for index in range(len(own))]
        self.cloth = next((each for each in self.materials if isinstance(each, ClothSystem)), None)

        self.flight = None
        if point_flight.is_needed(sets, setting.forces):
            self.flight = point_flight.PointFlight(memory, parts, points, setting.forces, plan.pace.step)
        self._pins = MovingPins(memory, points, parts)
        self.barrier = None
        if len(sets) > 1 or sets[0].item.self_collision or scenery.parts:
            sewn = self.cloth.sewn if self.cloth else np.zeros((0, 2), int)
            self.barrier = Barrier(memory, parts, sewn, points, scenery, self.contacts, plan)

        tieable: dict[SceneItem, Tieable] = {each.item: Tieable(span, each.points_of) for span, each in parts}
        self.ties = Ties(setting.items, tieable, setting.colliders)
        self._fittings, self._span = None, range(plan.substeps)
        if self.ties or scenery.fitted:
            tied, outlines = self.ties.all_points, scenery.yielding
            fitted = np.r_[tied, outlines], np.pad(masses[tied], (0, len(outlines)))
            flock = points.anchors, points.offsets, points.velocities, points.accelerations
            remainders = self.barrier.repulsion.remainders if self.barrier else None
            self._fittings = Fittings(
                memory, self.track, flock, self.contacts.touches, *fitted, plan.pace.step, remainders
            )
            self._borrow = replay_of(self._fittings.record_borrow)

    @property
    def touches(self) -> list[Touches]:
        return [self.contacts.touches, *([self._fittings.touches] if self._fittings else [])]

    def read_positions(self) -> Floats:
        return self.points.read_positions()

    def hold(self, grips: Grips) -> None:
        if not self._fittings:
            return
        self.ties.hold(grips)
        self._fittings.hold(self.ties.fitted + self.scenery.fitted)
        self._borrow.run()
        self.note_masses()
        self._exempt()

    def note_masses(self) -> None:
        for material in self.materials:
            material.note_masses()

    def _exempt(self) -> None:
        """Let points pass through the bodies that they are tied to or buried in."""
        solids, colliders = self.ties.passed_solids(), self.track.colliders
        passing, marks = np.flatnonzero(solids != NOWHERE), np.zeros(len(solids), int)
        marks[passing] = colliders.marks[solids[passing]]
        self.contacts.ignore(marks)
        if self.barrier:
            self.barrier.tangles.tie(passing, self.ties.with_other_links(solids[passing]))
            self.barrier.tangles.leaving = self.ties.idle_solids

    def head_for(self, time: float) -> None:
        """Prepare the frame that ends at `time`."""
        self._pins.aim(time)
        if self.ties and self.ties.unearth(self.read_positions):
            self._exempt()
        for material in self.materials:
            material.head_for(time)
        if self.flight:
            self.flight.clock.set(time - self.plan.frame)

    def record_frame_start(self, recorder: Recorder) -> None:
        self._pins.record(recorder, self.plan.frame)
        for material in self.materials:
            material.record_frame_start(recorder)

    def record_span_start(self, recorder: Recorder, span: range) -> None:
        """Of the substeps that are recorded next."""
        self._span = span
        self.contacts.record_start(recorder)
        if self.barrier:
            self.barrier.record_expected(recorder, span)
            if self._fittings and self.scenery.fitted:
                self._fittings.record_borrow(recorder, self.barrier.search.contacts)

    def record_span_end(
        self, recorder: Recorder, span: range, record_reactions: Callable[[Recorder], None]
    ) -> None:
        """Part whatever has crossed."""
        if self.barrier:
            self.barrier.record_pushes(pushes := Recorder(), span)
            if self._fittings:
                self._fittings.record_repay(pushes, self.points.predicted, len(span) * self.plan.pace.step)
            record_reactions(pushes)
            recorder.call(functools.partial(self.barrier.check, pushes.finish()))

    def record_move(self, recorder: Recorder, substep: int) -> None:
        """A substep, up to its last pass against the colliders."""
        pace = self.plan.pace
        self.track.record_advance(recorder)
        if self.barrier:
            self.barrier.record_substep_start(recorder, substep - self._span.start)
        for material in self.materials:
            material.record_forces(recorder, substep)
        if self.flight:
            self.flight.record_predict(recorder)
        else:
            self.points.record_predict(recorder, pace.step)
        if self._fittings:
            self._fittings.record_join(recorder)
        for iteration in range(pace.iterations):
            first, last = iteration == 0, iteration == pace.iterations - 1
            for material in self.materials:
                material.record_pass(recorder, first, last)
            if self.barrier:
                self.barrier.record_pass(recorder, substep + 1 - self._span.start, last)
            if not last:
                self.contacts.record_pass(recorder, pace.step, first, last)

    def record_walls(self, recorder: Recorder) -> None:
        """The rest of the substep."""
        pace = self.plan.pace
        self.contacts.record_pass(recorder, pace.step, first=pace.iterations == 1, last=True)
        self.points.record_velocities(recorder, pace.step)
        if self.flight:
            self.flight.record_velocities(recorder)
        if self._fittings:
            self._fittings.record_pay(recorder)

    def record_frame_end(self, recorder: Recorder) -> None:
        self.points.committer.record(recorder)
        for material in self.materials:
            material.record_frame_end(recorder)

    @property
    def changing(self) -> list[Buffer]:
        """All that a substep changes."""
        points, flight = self.points, self.flight
        buffers = [points.offsets, points.velocities, points.accelerations, self.track.table]
        buffers += [flight.memos, flight.clock.buffer] if flight else []
        return buffers + [buffer for material in self.materials for buffer in material.changing]

    def reset(self) -> None:
        self.points.write_positions(np.concatenate([each.start_positions() for _, each in self.parts]))
        self.points.write_velocities(np.concatenate([each.start_velocities() for _, each in self.parts]))
        for material in self.materials:
            material.reset()
        self.contacts.touches.lags.write(np.zeros(self.contacts.touches.lags.shape))
        self.ties.buried[:] = NOWHERE
        self._forget_accelerations()

    def place(self, index: int, positions: Floats) -> None:
        """Of one object's points."""
        span, (_, material, part) = self.parts[index][0], self._homes[index]
        anchors, offsets = self.points.read_split_positions()
        anchors[span], offsets[span] = split_precision(positions)
        self.points.write_split_positions(anchors, offsets)
        material.calm(part, positions)
        self._forget_accelerations()

    def throw(self, index: int, velocities: Floats) -> None:
        """Set those of one object's points."""
        all_velocities = self.points.read_velocities()
        all_velocities[self.parts[index][0]] = velocities
        self.points.write_velocities(all_velocities)
        self._forget_accelerations()

    def _forget_accelerations(self) -> None:
        if self.flight:
            self.flight.memos.write(np.zeros(self.flight.memos.shape))

    def elastic_energy(self) -> float:
        positions, homes = self.points.read_positions(), zip(self._homes, self.parts, strict=True)
        return sum(material.energy(part, positions[span]) for (_, material, part), (span, _) in homes)

    def owner(self, point: int) -> PointSet:
        """Or the first, for a point of an outline, which only they can have thrown."""
        return next((each for span, each in self.parts if point < span.stop), self.parts[0][1])

    def read(self) -> dict[str, Array]:
        points, state = self.points, dict[str, Array]()
        anchors, offsets = points.read_split_positions()
        nothing = np.zeros(points.count, bool), np.zeros(len(self.track.colliders), bool)
        tangled, state["solids.tangled"] = self.barrier.tangles.flags if self.barrier else nothing
        velocities = points.read_velocities().astype(np.float32)
        fields = {"anchors": anchors, "offsets": offsets, "velocities": velocities, "tangled": tangled}
        if self.flight:
            fields["memos"] = self.flight.memos.read()
        if self.track.is_led:
            fields["lags"] = self.contacts.touches.lags.read()
        if self.ties:
            fields["buried"] = self.ties.buried.astype(np.int32)
        for (name, _, _), (span, _) in zip(self._homes, self.parts, strict=True):
            state |= {f"{name}.{field}": values[span] for field, values in fields.items()}
        for material in self.materials:
            state |= material.read()
        return state | self.scenery.read(points)

    def write(self, state: dict[str, Array]) -> None:
        """The colliders must have been put where the state has them."""

        def joined(field: str) -> Array:
            return np.concatenate([state[f"{name}.{field}"] for name, _, _ in self._homes])

        self.points.write_split_positions(joined("anchors"), joined("offsets"))
        self.points.write_velocities(joined("velocities"))
        for material in self.materials:
            material.write(state)
        if self.flight:
            spare = len(self.flight.memos) - self.points.count
            self.flight.memos.write(np.pad(joined("memos"), ((0, spare), (0, 0))))
        if self.ties:
            self.ties.buried[:] = joined("buried")
            self._exempt()
        if self.barrier:
            self.barrier.tangles.resume(joined("tangled"), state["solids.tangled"])
        if self.track.is_led:
            self.contacts.touches.lags.write(joined("lags"))
        self.scenery.write(self.points, state)
