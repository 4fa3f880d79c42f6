"""Deformable objects under an integrator of their own, or under forces other than gravity and wind."""

from collections.abc import Sequence

import numpy as np

from taichi_phys.arrays import lengths
from taichi_phys.motion.clock import Clock
from taichi_phys.motion.fields import Fields
from taichi_phys.motion.flight import Flight, Flock
from taichi_phys.motion.gravitation import Bodies
from taichi_phys.motion.points import Points
from taichi_phys.motion.schemes import SCHEMES
from taichi_phys.particles.pacing import rate_under_drag
from taichi_phys.particles.point_set import PointSet
from taichi_phys.runtime.language import Template, Vec4, Vec4Array, kernel, ti
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.scene.forces import Drag, Influence, MutualGravity, Wind, acts_on


def is_needed(sets: Sequence[PointSet], forces: Sequence[Influence]) -> bool:
    """Otherwise `Points.record_predict` does the same, more cheaply."""
    return any(
        item.integrator not in (None, "symplectic_euler")
        or any(acts_on(force, item) and not isinstance(force, Wind) for force in forces)
        for item in (each.item for each in sets)
    )


def drag_rate(each: PointSet, forces: Sequence[Influence], gravity: float) -> float:
    """The substeps a second that keep its integrator stable under Drag."""
    drags = [force for force in forces if isinstance(force, Drag) and acts_on(force, each.item)]
    if not drags or not SCHEMES[each.item.integrator or "symplectic_euler"].has_limit:
        return 0.0
    linear, quadratic = sum(drag.linear for drag in drags), sum(drag.quadratic for drag in drags)
    speed = float(lengths(each.start_velocities()).max())
    return rate_under_drag(linear, quadratic, speed, gravity)


class PointFlight:
    """Constraints expect a velocity to be the substep's mean. What it has beyond that is put by meanwhile."""

    def __init__(
        self,
        memory: Memory,
        parts: Sequence[tuple[slice, PointSet]],
        points: Points,
        forces: Sequence[Influence],
        step: float,
    ) -> None:
        self._parts, self._points, self.clock = parts, points, Clock(memory, step)
        self.memos, self._leads, pulls = (memory.zeros(points.moving_count, 4) for _ in range(3))
        self.flock = Flock(
            points.anchors, points.offsets, points.velocities, points.accelerations, pulls, memory.zeros(0, 4)
        )
        fields = [force for force in forces if not isinstance(force, Wind)]
        self.flights = [
            Flight(memory, each.item, Fields(memory, fields, [each.item]), points.gravity, self.clock)
            for _, each in parts
        ]
        # The last object takes along the points of kinematic bodies, which only coast.
        self._spans = [span for span, _ in parts[:-1]] + [slice(parts[-1][0].start, points.moving_count)]

    def bodies(self, force: MutualGravity) -> Bodies:
        slots = np.r_[(slice(0), *(span for span, each in self._parts if acts_on(force, each.item)))].astype(
            int
        )
        return Bodies(*self.flock[:3], slots, self._points.masses[slots])

    def record_predict(self, recorder: Recorder) -> None:
        points = self._points
        for flight, span in zip(self.flights, self._spans, strict=True):
            flight.record(recorder, self.flock, span, self.memos, self._leads)
        self.clock.record_tick(recorder)
        buffers = points.offsets, points.velocities, self._leads, points.predicted
        recorder.add("predict", _put_by, *buffers, self.clock.step, nanoseconds=2 * points.count)

    def record_velocities(self, recorder: Recorder) -> None:
        recorder.add(
            "velocities", _give_back, self._leads, self._points.velocities, nanoseconds=self._points.count
        )


@kernel
def _put_by(
    serial: Template,
    offsets: Vec4Array,
    velocities: Vec4Array,
    leads: Vec4Array,
    predicted: Vec4Array,
    step: float,
) -> None:
    """`leads` comes with the moves."""
    ti.loop_config(serialize=serial)
    for point in range(leads.shape[0]):
        lead = ti.select(offsets[point].w > 0, velocities[point] - Vec4(leads[point].xyz / step, 0.0), 0.0)
        leads[point], velocities[point], predicted[point] = lead, velocities[point] - lead, offsets[point]


@kernel
def _give_back(serial: Template, leads: Vec4Array, velocities: Vec4Array) -> None:
    ti.loop_config(serialize=serial)
    for point in range(leads.shape[0]):
        velocities[point] = velocities[point] + leads[point]
