"""Points in free flight: the kernels that load a block, run an integrator on it, and store it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Floats
from taichi_phys.motion import block, clock, integrators
from taichi_phys.motion.clock import Clock
from taichi_phys.motion.fields import Fields, accelerate
from taichi_phys.motion.schemes import DEFAULT_TOLERANCE, KICK, MOST_STAGES, SCHEMES
from taichi_phys.runtime import lanes
from taichi_phys.runtime.lanes import at, get, load, loaded, optional, put, store, width
from taichi_phys.runtime.language import (
    Compiled,
    FloatArray,
    IntArray,
    Template,
    Vec3,
    Vec4,
    Vec4Array,
    bulky,
    func,
    kernel,
    ti,
)
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.scene.bodies import RigidBody
from taichi_phys.scene.deformable import Deformable
from taichi_phys.scene.matter import Particles


class Flock(NamedTuple):
    """The buffers of some points. The last three may be empty."""

    anchors: Buffer
    offsets: Buffer
    """And the inverse mass. Forces move a point only if that is above zero."""
    velocities: Buffer
    held: Buffer
    """An acceleration that its owner updates now and then."""
    pulls: Buffer
    """Gravity from other kinds of object, held for a frame; and the index of the point's object."""
    air: Buffer
    """The wind's velocity, and its acceleration per squared speed."""


@dataclass(frozen=True, eq=False)
class _Stepper:
    step: Compiled


_EXPLICIT, _ADAPTIVE, _IMPLICIT = map(
    _Stepper, (integrators.explicit_step, integrators.adaptive_step, integrators.implicit_step)
)


class Flight:
    """One scheme, under gravity and some fields."""

    def __init__(
        self,
        memory: Memory,
        owner: Deformable | Particles | RigidBody | None,
        fields: Fields,
        gravity: Floats,
        time: Clock,
        default: str = "symplectic_euler",
    ) -> None:
        """With no owner to name an integrator, it changes only the velocities."""
        self.scheme = scheme = SCHEMES[owner.integrator or default] if owner else KICK
        self.owner, self.clock, self._functions = owner, time, fields.functions
        rows = memory.upload(np.pad(scheme.rows.reshape(-1, 3), ((0, 0), (0, 1))))
        described = rows, scheme.stages, scheme.reuses, getattr(owner, "tolerance", None) or DEFAULT_TOLERANCE
        self._arguments = *described, fields.heed_places, *fields.arguments, *gravity, time.buffer
        self._nanoseconds = (1 + len(fields)) * (5 if scheme.is_implicit else scheme.stages)
        self.forced = memory.zeros(1, dtype=int)
        """Raised when an adaptive step could not be made short enough for the tolerance."""

    def record(
        self, recorder: Recorder, flock: Flock, span: slice, memos: Buffer, moves: Buffer, steps: int = 1
    ) -> None:
        """Advance a range of points. `memos` and `moves` may be empty, and are then scribbled on.

        A memo is the acceleration to reuse, and the step to try next: zero if there is nothing to reuse.
        A move is the change of position, and the square of the change of velocity times the step.
        """
        stepper = (
            _IMPLICIT if self.scheme.is_implicit else _ADAPTIVE if self.scheme.is_adaptive else _EXPLICIT
        )
        outputs = memos, moves, self.forced, span.start, span.stop, steps
        work = (span.stop - span.start) * (3 + steps * self._nanoseconds)
        recorder.add(
            "predict", _fly, stepper, self._functions, *flock, *self._arguments, *outputs, nanoseconds=work
        )

    def record_row(
        self,
        recorder: Recorder,
        flock: Flock,
        row: int,
        rates: Buffer,
        trial: tuple[Buffer, Buffer],
        error: Buffer,
    ) -> None:
        """Find the offsets and velocities at one row of an explicit scheme, for forces between the points.

        `rates` holds each stage's accelerations, for all the points in turn. A stage sets its own to those
        of the fields. The last row of an adaptive scheme raises `error` to the worst of the points'.
        """
        outputs = len(flock.offsets), row, self.scheme.is_adaptive, rates, *trial, error
        work = 10 * len(flock.offsets)
        recorder.add(
            "predict", _fly_to_row, self._functions, *flock, *self._arguments, *outputs, nanoseconds=work
        )


@func
def _load(cells: Template, flock: Template, gravity: Vec3, time: Template, first: int, end: int) -> None:
    """Spare lanes repeat the last point."""
    anchors, offsets, velocities, held, pulls, air = ti.static(*flock)
    rows = lanes.scratch(20)
    for lane in range(width()):
        point = min(first + lane, end - 1)
        if point < 0:  # never, but an exit keeps LLVM from splitting the 16-byte loads
            break
        values = [
            anchors[point],
            offsets[point],
            velocities[point],
            optional(held, point) + optional(pulls, point),
            optional(air, point),
        ]
        for index in ti.static(range(5)):
            load(rows, 4 * index, lane, values[index])
    for lane in range(width()):
        anchor, offset, velocity, pull, flow = [
            loaded(rows, 4 * index, lane) for index in ti.static(range(5))
        ]
        moves = ti.select(offset.w > 0, 1.0, 0.0)
        for row, value in ti.static(
            [(block.ANCHOR, anchor), (block.OFFSET, offset), (block.VELOCITY, velocity), (block.AIR, flow)]
        ):
            put(cells, row, lane, value.xyz)
        put(cells, block.STEADY, lane, moves * (gravity + pull.xyz))
        cells[at(block.MOVES, lane)], cells[at(block.OWNER, lane)] = moves, pull.w
        cells[at(block.SAIL, lane)], cells[at(block.SHARE, lane)] = flow.w, moves
    step, now = time[clock.STEP], clock.now(time)
    for lane in range(width()):
        cells[at(block.STEP, lane)], cells[at(block.TIME, lane)] = step, now
        cells[at(block.WISH, lane)] = step


@kernel
def _fly(
    serial: Template,
    stepper: Template,
    functions: Template,
    anchors: Vec4Array,
    offsets: Vec4Array,
    velocities: Vec4Array,
    held: Vec4Array,
    pulls: Vec4Array,
    air: Vec4Array,
    rows: Vec4Array,
    stages: int,
    reuses: int,
    tolerance: float,
    heed_places: int,
    table: Vec4Array,
    forces: int,
    shares: FloatArray,
    objects: int,
    gravity_x: float,
    gravity_y: float,
    gravity_z: float,
    time: FloatArray,
    memos: Vec4Array,
    moves: Vec4Array,
    forced: IntArray,
    start: int,
    end: int,
    steps: int,
) -> None:
    ti.loop_config(serialize=serial)
    for index in range(lanes.blocks(end - start)):
        cells, rates = lanes.scratch(block.ROWS), lanes.scratch(3 * MOST_STAGES)
        first, known, step, now = start + index * width(), reuses, time[clock.STEP], clock.now(time)
        _load(
            cells,
            [anchors, offsets, velocities, held, pulls, air],
            Vec3(gravity_x, gravity_y, gravity_z),
            time,
            first,
            end,
        )
        for lane in range(width() if reuses else 0):
            memo = memos[min(first + lane, end - 1)]
            put(rates, 0, lane, memo.xyz + get(cells, block.STEADY, lane))
            cells[at(block.WISH, lane)] = ti.select(memo.w > 0, memo.w, step)
            cells[at(block.KNOWN, lane)] = memo.w
            known &= int((memo.w > 0) | (cells[at(block.MOVES, lane)] == 0))
        for taken in range(steps):
            for lane in range(width()):
                cells[at(block.TIME, lane)] = now + taken * step
            stepper.step(
                cells,
                rates,
                [rows, stages, reuses, tolerance, heed_places],
                functions,
                [table, forces, shares, objects],
                known,
            )
            known = reuses
        for lane in range(min(width(), end - first)):
            point = first + lane
            was_at, went = offsets[point], velocities[point]
            offset, velocity = get(cells, block.OFFSET, lane), get(cells, block.VELOCITY, lane)
            offsets[point], velocities[point] = Vec4(offset, was_at.w), Vec4(velocity, went.w)
            if point < moves.shape[0]:
                store(moves, point, Vec4(offset - was_at.xyz, (step * (velocity - went.xyz)).norm_sqr()))
            if reuses:
                wish = cells[at(block.WISH, lane)]
                memos[point] = Vec4(get(rates, 0, lane) - get(cells, block.STEADY, lane), abs(wish))
                if wish < 0:
                    forced[0] = 1


@bulky
@kernel
def _fly_to_row(
    serial: Template,
    functions: Template,
    anchors: Vec4Array,
    offsets: Vec4Array,
    velocities: Vec4Array,
    held: Vec4Array,
    pulls: Vec4Array,
    air: Vec4Array,
    rows: Vec4Array,
    stages: int,
    reuses: int,
    tolerance: float,
    heed_places: int,
    table: Vec4Array,
    forces: int,
    shares: FloatArray,
    objects: int,
    gravity_x: float,
    gravity_y: float,
    gravity_z: float,
    time: FloatArray,
    count: int,
    row: int,
    is_adaptive: int,
    all_rates: Vec4Array,
    trial_offsets: Vec4Array,
    trial_velocities: Vec4Array,
    worst: FloatArray,
) -> None:
    ti.loop_config(serialize=serial)
    for index in range(lanes.blocks(count)):
        cells, rates = lanes.scratch(block.ROWS), lanes.scratch(3 * MOST_STAGES)
        first = index * width()
        _load(
            cells,
            [anchors, offsets, velocities, held, pulls, air],
            Vec3(gravity_x, gravity_y, gravity_z),
            time,
            first,
            count,
        )
        for stage in range(row):
            for lane in range(width()):
                put(rates, 3 * stage, lane, all_rates[stage * count + min(first + lane, count - 1)].xyz)
        integrators.try_row(cells, rates, rows, row, stages, 1)
        if row < stages:
            accelerate(cells, rates, row, functions, [table, forces, shares, objects])
        elif is_adaptive:
            integrators.estimate_errors(cells, rates, [rows, stages, reuses, tolerance])
        error = 0.0
        for lane in range(min(width(), count - first)):
            point = first + lane
            trial_offsets[point] = Vec4(get(cells, block.TRIAL_OFFSET, lane), offsets[point].w)
            trial_velocities[point] = Vec4(get(cells, block.TRIAL_VELOCITY, lane), 0.0)
            if row < stages:
                all_rates[row * count + point] = Vec4(get(rates, 3 * row, lane), 0.0)
            own = cells[at(block.TRIAL_TIME, lane)]
            error = max(error, ti.select(own < integrators.HOPELESS, own, integrators.HOPELESS))
        if row == stages and is_adaptive:
            ti.atomic_max(worst[0], error)
