"""All the cloth in a world, on the device."""

from collections.abc import Sequence

import numpy as np

from taichi_phys.arrays import Array, Floats
from taichi_phys.motion.points import Points
from taichi_phys.particles import bending, pacing, seams, spin, stretch, tethers
from taichi_phys.particles.air import Air
from taichi_phys.particles.elements import ElasticSweep
from taichi_phys.particles.gas import Gas
from taichi_phys.particles.loads import Loads
from taichi_phys.particles.pacing import Pacing
from taichi_phys.particles.point_set import Material
from taichi_phys.particles.sheet import Sheet
from taichi_phys.particles.spin import SpinKeeper
from taichi_phys.particles.tearing import Tearing
from taichi_phys.runtime.language import Template, Vec4Array, kernel, packed, ti
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.runtime.sweep import Sweep
from taichi_phys.scene.attachment import Attachment
from taichi_phys.scene.bodies import is_dynamic
from taichi_phys.scene.forces import acts_on, wind_in
from taichi_phys.scene.objects import SceneItem
from taichi_phys.scene.seam import Seam


class ClothSystem(Material):
    def __init__(
        self,
        memory: Memory,
        parts: Sequence[tuple[slice, Sheet]],
        points: Points,
        plan: Pacing,
        items: Sequence[SceneItem],
    ) -> None:
        """`parts` pairs each sheet with its range of `points`."""
        self._parts, self._points, self._plan = parts, points, plan
        sewing = [item for item in items if isinstance(item, Seam)]
        positions = np.zeros((points.count + 1, 3))
        for span, sheet in parts:
            positions[span] = sheet.start_positions()
        triangles = [(span, sheet.triangles) for span, sheet in parts]
        hinges = [(span, sheet.hinges) for span, sheet in parts]
        self.stretch = ElasticSweep(memory, stretch.CONSTRAINT, triangles, points, positions, plan.pace)
        self.bending = ElasticSweep(memory, bending.CONSTRAINT, hinges, points, positions, plan.held_pace)
        carried = {item.obj for item in items if isinstance(item, Attachment) and not is_dynamic(item.body)}
        yielding = [(span, sheet, pacing.solver_compliance(sheet, plan.pace)) for span, sheet in parts]
        self._tethers = tethers.Tethers(memory, yielding, points, carried)
        self._holds_forces = any(len(part.corners) for _, part in hinges) or bool(self._tethers)
        self.sewn = seams.stitches(sewing, parts)
        """Pairs of points."""
        self.stitches = (
            seams.Stitches(memory, sewing, self.sewn, points, positions, plan.pace) if sewing else None
        )
        filled = [
            index for index, (_, sheet) in enumerate(parts) if sheet.cloth.pressure and not sheet.is_torn
        ]
        wind = wind_in(items)
        blown = [index for index, (_, sheet) in enumerate(parts) if wind and acts_on(wind, sheet.cloth)]
        self._loads = loads = Loads(memory, parts, points) if blown or filled else None
        self._air = (
            Air(memory, wind, loads, [loads.ranges[i] for i in blown]) if wind and blown and loads else None
        )
        self._gases = [Gas(memory, parts[index][1], loads.ranges[index], loads) for index in filled if loads]
        self._spin_keepers = [
            SpinKeeper(memory, points, span) for span, sheet in parts if spin.is_needed(sheet, items)
        ]
        tears = any(sheet.cloth.fabric.tear_strain for _, sheet in parts)
        self.tearing = Tearing(memory, parts, points, self.sewn) if tears else None
        self._ahead = memory.zeros(points.count + 1, 4)
        self._just_placed: set[int] = set()

    @property
    def sweeps(self) -> list[Sweep]:
        return [self.stretch, self.bending, *filter(None, [self.stitches])]

    def reset(self) -> None:
        for sweep in self.stretch, self.bending:
            sweep.write_dampers(np.zeros_like(sweep.read_dampers()))
        if self.stitches:
            self.stitches.write_state(self.stitches.start_lengths)

    def read(self) -> dict[str, Array]:
        state: dict[str, Array] = {}
        for name, sweep in ("stretch", self.stretch), ("bending", self.bending):
            dampers = sweep.read_dampers()
            state |= {f"cloth{index}.{name}_dampers": dampers[rows] for index, rows in enumerate(sweep.rows)}
        for index, (_, sheet) in enumerate(self._parts):
            state[f"cloth{index}.triangles"] = sheet.surface.triangles.astype(np.int32)
            if sheet.repinned:
                state[f"cloth{index}.repinned"] = np.array(list(sheet.repinned.items()), np.int32)
        return state | ({"seams.lengths": self.stitches.read_state()} if self.stitches else {})

    def write(self, state: dict[str, Array]) -> None:
        for name, sweep in ("stretch", self.stretch), ("bending", self.bending):
            names = [f"cloth{index}.{name}_dampers" for index in range(len(self._parts))]
            sweep.write_dampers(np.concatenate([state[name] for name in names]))
        if self.stitches:
            self.stitches.write_state(state["seams.lengths"])

    @property
    def changing(self) -> list[Buffer]:
        return [sweep.state for sweep in self.sweeps]

    def note_masses(self) -> None:
        self._tethers.follow_pins()

    def head_for(self, time: float) -> None:
        self._just_placed.clear()
        if self._air:
            self._air.gusts.head_for(time - self._plan.frame / 2)

    def record_frame_start(self, recorder: Recorder) -> None:
        self._tethers.record_frame_start(recorder, self._plan.frame)
        for sweep in self.sweeps:
            sweep.record_spans(recorder, self._points.anchors)
        if self._air:
            self._air.record_frame_start(recorder)

    def record_pass(self, recorder: Recorder, first: bool, last: bool) -> None:
        self.stretch.record_pass(recorder, self._points.offsets, last)
        for keeper in self._spin_keepers if first else []:
            keeper.record(recorder, self._plan.pace.step)
        if self.stitches:
            self.stitches.record_pass(recorder, self._points.offsets, last)

    def record_frame_end(self, recorder: Recorder) -> None:
        if self.tearing:
            self.tearing.record(recorder)

    def record_forces(self, recorder: Recorder, substep: int) -> None:
        """Tethers, hinges and loads need no fine step, so they are solved once for several substeps.

        That is done on a copy of the points, coasted ahead, and the result is held as a force. Applied all
        at once it would be a kick, which makes resting cloth shiver and creep.
        """
        if substep % self._plan.held_substeps:
            return
        points, pace, work = (
            self._points,
            self._plan.held_pace,
            self._points.count * bool(self._holds_forces or self._loads),
        )
        copies = self._ahead, points.predicted
        recorder.add(
            "held forces", _coast, points.offsets, points.velocities, *copies, pace.step, nanoseconds=work
        )
        self._tethers.record_pull(recorder, self._ahead, pace.step)
        for iteration in range(pace.iterations):
            self.bending.record_pass(recorder, self._ahead, iteration == pace.iterations - 1)
        recorder.add(
            "held forces", _as_acceleration, *copies, points.accelerations, pace.step**-2, nanoseconds=work
        )
        if self._loads:
            # Taken at the middle of the substeps that it is held for, a force adds no energy or spin.
            middle = (
                (min(self._plan.held_substeps, self._plan.substeps - substep) - 1) * self._plan.pace.step / 2
            )
            if self._air:
                self._air.record_forces(recorder, middle, pace.step)
            for gas in self._gases:
                gas.record_forces(recorder, middle)
            self._loads.record_spread(recorder)

    def calm(self, part: int, positions: Floats) -> None:
        self.stretch.calm(part, positions)
        self.bending.calm(part, positions)
        self._just_placed.add(part)

    def energy(self, part: int, positions: Floats) -> float:
        stepped = part not in self._just_placed
        return self.stretch.energy(part, positions, stepped) + self.bending.energy(part, positions, stepped)


@packed
@kernel
def _coast(
    serial: Template,
    offsets: Vec4Array,
    velocities: Vec4Array,
    ahead: Vec4Array,
    copy: Vec4Array,
    time: float,
) -> None:
    ti.loop_config(serialize=serial)
    for point in range(ahead.shape[0]):
        coasted = offsets[point] + time * velocities[point]
        ahead[point], copy[point] = coasted, coasted


@packed
@kernel
def _as_acceleration(
    serial: Template, solved: Vec4Array, coasted: Vec4Array, accelerations: Vec4Array, per_time_squared: float
) -> None:
    ti.loop_config(serialize=serial)
    for point in range(solved.shape[0]):
        accelerations[point] = per_time_squared * (solved[point] - coasted[point])
