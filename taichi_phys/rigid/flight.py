"""Bodies under an integrator of their own, or under forces other than gravity. Each flies as its centre."""

from collections.abc import Sequence

import numpy as np

from taichi_phys.arrays import Floats
from taichi_phys.motion import gravitation
from taichi_phys.motion.clock import Clock
from taichi_phys.motion.fields import Fields
from taichi_phys.motion.flight import Flight, Flock
from taichi_phys.motion.gusts import Gusts
from taichi_phys.rigid.bodies import Bodies
from taichi_phys.rigid.layout import (
    AWAKE,
    BUILD,
    FORCE,
    LEAD,
    ROWS,
    SPIN,
    VELOCITY,
    at,
    position_of,
    status_of,
)
from taichi_phys.runtime.language import IntArray, Template, Vec4, Vec4Array, kernel, ti
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.runtime.vectors import length
from taichi_phys.scene.bodies import RigidBody, mass_of
from taichi_phys.scene.forces import Drag, Influence, MutualGravity, Wind, acts_on, wind_in
from taichi_phys.scene.shapes import Sphere

DEFAULT = "verlet"

BALL_DRAG, BLUNT_DRAG = 0.47, 1.0
"""Coefficients, for a ball and for any other shape. The area is its mean outline: 1/4 of its surface."""


def is_needed(bodies: Sequence[RigidBody], forces: Sequence[Influence]) -> bool:
    """Otherwise `moving.kick` does the same, more cheaply."""
    return any(body.integrator or any(acts_on(force, body) for force in forces) for body in bodies)


def drags_on(body: RigidBody, forces: Sequence[Influence]) -> tuple[float, float]:
    drags = [force for force in forces if isinstance(force, Drag) and acts_on(force, body)]
    return sum(drag.linear for drag in drags), sum(drag.quadratic for drag in drags)


def sail_of(body: RigidBody, wind: Wind) -> float:
    """Its acceleration for a unit of squared air speed."""
    coefficient = BALL_DRAG if isinstance(body.shape, Sphere) else BLUNT_DRAG
    return wind.density * coefficient * body._form.bulk.area / (8 * mass_of(body)) * acts_on(wind, body)


class BodyFlight:
    def __init__(
        self, memory: Memory, bodies: Bodies, forces: Sequence[Influence], gravity: Floats, step: float
    ) -> None:
        self._bodies, self._clock = bodies, Clock(memory, step)
        names = np.array([body.integrator or DEFAULT for body in bodies.movers])
        order = np.argsort(names, kind="stable")
        self._movers, count = [bodies.movers[index] for index in order], len(order)
        self._masses, self._which = bodies.masses[bodies.dynamic[order]], memory.upload(bodies.dynamic[order])
        wind = wind_in(forces)
        self._gusts = Gusts(memory, wind) if wind else None
        self._traits = memory.upload(
            np.array(
                [(*drags_on(body, forces), sail_of(body, wind) if wind else 0, 0) for body in self._movers],
                float,
            )
        )
        self.flock = Flock(*(memory.zeros(count, 4) for _ in range(6)))
        self._memos, self._moves = memory.zeros(count, 4), memory.zeros(count, 4)
        self.changing = [self._memos, self._clock.buffer, *self.flock]
        starts = np.unique(names[order], return_index=True)[1]
        self._spans = [
            slice(*pair) for pair in zip(starts.tolist(), [*starts[1:].tolist(), count], strict=True)
        ]
        owners = np.concatenate([np.arange(span.stop - span.start) for span in self._spans])
        self.flock.pulls.write(np.pad(owners[:, None].astype(float), ((0, 0), (3, 0))))
        self.flights = [
            Flight(
                memory,
                self._movers[span.start],
                Fields(memory, forces, self._movers[span]),
                gravity,
                self._clock,
                DEFAULT,
            )
            for span in self._spans
        ]

    def bodies(self, force: MutualGravity) -> gravitation.Bodies:
        slots = np.flatnonzero([acts_on(force, body) for body in self._movers])
        return gravitation.Bodies(*self.flock[:3], slots, self._masses[slots])

    def head_for(self, time: float, frame: float) -> None:
        self._clock.set(time)
        if self._gusts:
            self._gusts.head_for(time + frame / 2)

    def record_gather(self, recorder: Recorder) -> None:
        flock, work = self.flock, 10 * len(self._movers)
        buffers = self._bodies.table, self._which, *flock[:4], self._memos
        recorder.add("predict", _gather, *buffers, nanoseconds=work)

    def record_frame_start(self, recorder: Recorder) -> None:
        self.record_gather(recorder)
        if self._gusts:
            self._gusts.record(recorder, self.flock.anchors, self.flock.air)
            recorder.add("wind", _set_sails, self._traits, self.flock.air, nanoseconds=len(self._movers))

    def record_predict(self, recorder: Recorder) -> None:
        self.record_gather(recorder)
        for flight, span in zip(self.flights, self._spans, strict=True):
            flight.record(recorder, self.flock, span, self._memos, self._moves)
        self._clock.record_tick(recorder)
        buffers = self._bodies.table, self._which, self.flock.velocities, self._moves, self._traits
        recorder.add("predict", _scatter, *buffers, self._clock.step, nanoseconds=10 * len(self._movers))


@kernel
def _gather(
    serial: Template,
    bodies: Vec4Array,
    which: IntArray,
    anchors: Vec4Array,
    offsets: Vec4Array,
    velocities: Vec4Array,
    held: Vec4Array,
    memos: Vec4Array,
) -> None:
    ti.loop_config(serialize=serial)
    for index in range(which.shape[0]):
        body = which[index]
        lightness = at(bodies, body, BUILD).x
        anchors[index], offsets[index] = Vec4(position_of(bodies, body), 0.0), Vec4(0.0, 0.0, 0.0, lightness)
        velocities[index] = Vec4(at(bodies, body, VELOCITY).xyz, 0.0)
        held[index], memos[index] = lightness * at(bodies, body, FORCE), Vec4(0.0)


@kernel
def _set_sails(serial: Template, traits: Vec4Array, air: Vec4Array) -> None:
    ti.loop_config(serialize=serial)
    for index in range(traits.shape[0]):
        air[index].w = traits[index].z


@kernel
def _scatter(
    serial: Template,
    bodies: Vec4Array,
    which: IntArray,
    velocities: Vec4Array,
    moves: Vec4Array,
    traits: Vec4Array,
    step: float,
) -> None:
    """Drag acts on every part of a body, and so slows its spin too."""
    ti.loop_config(serialize=serial)
    for index in range(which.shape[0]):
        body = which[index]
        if status_of(bodies, body) == AWAKE:
            first, velocity, spin = ROWS * body, velocities[index].xyz, at(bodies, body, SPIN)
            speed = length(velocity) + length(spin) * at(bodies, body, BUILD).z / 2
            bodies[first + VELOCITY], bodies[first + LEAD] = (
                Vec4(velocity, 0.0),
                Vec4(moves[index].xyz - step * velocity, 0.0),
            )
            bodies[first + SPIN] = spin * ti.exp(-step * (traits[index].x + traits[index].y * speed))
