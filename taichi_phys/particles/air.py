"""What the wind does: drag and lift on each triangle of cloth, and drag on each particle."""

import math
from collections.abc import Sequence

from taichi_phys.motion.flight import Flock
from taichi_phys.motion.gusts import Gusts
from taichi_phys.particles.loads import Loads, corners_at
from taichi_phys.runtime.lanes import optional
from taichi_phys.runtime.language import Int4Array, IntArray, Template, Vec3, Vec4, Vec4Array, kernel, ti
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.scene.forces import Wind

SPHERE_DRAG = 0.47 * math.pi / 2
"""A sphere's drag, over the air's density, its radius squared and its speed squared."""


class Breeze:
    """The wind at each of some spheres, and how hard it pushes. The fields apply it."""

    def __init__(self, memory: Memory, wind: Wind, flock: Flock, traits: Buffer, wall_share: float) -> None:
        """The traits start with `wall_share` of each radius."""
        self.gusts, self._flock, self._traits = Gusts(memory, wind), flock, traits
        self._drag, self._alone = SPHERE_DRAG * wind.density / wall_share**2, memory.zeros(0, dtype=int)

    def record(self, recorder: Recorder, neighbour_starts: Buffer | None = None) -> None:
        air = self._flock.air
        self.gusts.record(recorder, self._flock.anchors, air)
        inputs = self._flock.offsets, self._traits, neighbour_starts or self._alone, self._drag
        recorder.add("wind", _set_sails, *inputs, air, nanoseconds=2 * len(air))


class Air:
    def __init__(self, memory: Memory, wind: Wind, loads: Loads, exposed: Sequence[range]) -> None:
        """It acts on the `exposed` runs of triangles."""
        self._wind, self._loads, self._exposed, self.gusts = wind, loads, exposed, Gusts(memory, wind)
        self.velocities = memory.zeros(loads.points.count, 4)
        """Of the air at each point, over this frame."""

    def record_frame_start(self, recorder: Recorder) -> None:
        self.gusts.record(recorder, self._loads.points.anchors, self.velocities)

    def record_forces(self, recorder: Recorder, ahead: float, held: float) -> None:
        wind, loads, points = self._wind, self._loads, self._loads.points
        state = (
            points.anchors,
            points.offsets,
            points.velocities,
            self.velocities,
            loads.triangles,
            loads.forces,
        )
        coefficients = [wind.density / 2 * value for value in (wind.drag, wind.lift, wind.skin_drag)]
        for run in self._exposed:
            recorder.add(
                "wind",
                _press,
                *state,
                run.start,
                run.stop,
                *coefficients,
                ahead,
                held,
                nanoseconds=20 * len(run),
            )


@kernel
def _set_sails(
    serial: Template, offsets: Vec4Array, traits: Vec4Array, starts: IntArray, drag: float, air: Vec4Array
) -> None:
    """A particle shares its wind with its neighbours, which is a rough account of their shelter."""
    ti.loop_config(serialize=serial)
    for point in range(air.shape[0]):
        neighbours = optional(starts, point + 1) - optional(starts, point)
        air[point].w = drag * traits[point].x ** 2 * abs(offsets[point].w) / (1 + neighbours)


@kernel
def _press(
    serial: Template,
    anchors: Vec4Array,
    offsets: Vec4Array,
    velocities: Vec4Array,
    air: Vec4Array,
    triangles: Int4Array,
    forces: Vec4Array,
    first: int,
    end: int,
    drag: float,
    lift: float,
    skin_drag: float,
    ahead: float,
    held: float,
) -> None:
    """The three coefficients come multiplied by half the air's density."""
    ti.loop_config(serialize=serial)
    for triangle in range(first, end):
        ids, flow = triangles[triangle], Vec3(0.0)
        a, b, c = corners_at(anchors, offsets, velocities, ids, ids[0], ahead)
        for k in ti.static(range(3)):
            flow += (air[ids[k]] - velocities[ids[k]]).xyz / 3
        across = (b - a).cross(c - a)
        area, speed = across.norm(1e-30) / 2, flow.norm(1e-12)
        normal = across / (2 * area)
        sine = normal.dot(flow) / speed  # of the angle of attack
        force = drag * abs(sine) * flow + lift * sine * (speed * normal - sine * flow)
        force += skin_drag * (flow - sine * speed * normal)
        # In a gale, a force that is held would carry light cloth past the speed of the air.
        overshoot = 2 * held * speed * max(drag, lift, skin_drag) / forces[triangle].w
        forces[triangle] = forces[triangle] + Vec4(force * (area * speed / max(overshoot, 1.0)), 0.0)
