"""All the Fluid in a world, on the device: position-based (Macklin and Müller 2013), in small steps.

A substep finds the density where the particles are heading, and pushes back what is compressed.
"""

import numpy as np

from taichi_phys.arrays import Floats
from taichi_phys.motion.touches import Touches
from taichi_phys.particles import fluid_forces
from taichi_phys.particles.crowd import Crowd
from taichi_phys.particles.fluid_forces import (
    RADIUS,
    STIFFNESS,
)
from taichi_phys.particles.fluid_pressure import squeeze
from taichi_phys.particles.lookout import Sight
from taichi_phys.particles.roster import Roster
from taichi_phys.particles.swarm import Setting
from taichi_phys.runtime.lanes import optional
from taichi_phys.runtime.language import (
    Template,
    Vec4,
    Vec4Array,
    kernel,
    ti,
)
from taichi_phys.runtime.memory import Buffer
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.scene.matter import Fluid

STAGE = "fluid"

CONFINEMENT = 0.5
"""What a vorticity of one is worth: about half of the swirl that the particles lose."""


class FluidSystem(Crowd):
    name = "fluid"
    wall_share = 2 * RADIUS
    sight = Sight(reach=0.98 / RADIUS, leash=1.2 / RADIUS, lead=0.06, partners=24)

    def __init__(self, setting: Setting, roster: Roster, substeps: int) -> None:
        self._fluids = [matter for matter in roster.objects if isinstance(matter, Fluid)]
        super().__init__(setting, roster, substeps)
        memory, count = setting.memory, roster.count
        self._liquids, self._pushes = memory.zeros(count, 4), memory.zeros(count, 4)
        self._presses = Touches.of(memory, *self.flock[:3], count * self.walls.track.is_led)
        self._swirls = any(fluid.vorticity for fluid in self._fluids)
        memory.refill(self.flock.held, np.zeros((count * self._swirls, 4)))
        # One modulus for all, which the lightest can bear.
        self._modulus = (
            STIFFNESS * min(fluid.density * fluid.spacing**2 for fluid in self._fluids) / self.clock.step**2
        )

    @property
    def touches(self) -> list[Touches]:
        return [*super().touches, self._presses]

    def _record_move(self, recorder: Recorder) -> None:
        flock, walls, count, step = self.flock, self.walls, self.roster.count, self.clock.step
        self.record_spots(recorder, STAGE, step, sized_by_mass=False)
        self.record_pairs(recorder, STAGE, fluid_forces.DENSITY, self.traits, self.sums)
        colliders = walls.watches, walls.track.table, walls.track.fastest, walls.trees, len(walls.track)
        arguments = (
            *flock[:3],
            self.traits,
            self.sums,
            *colliders,
            self._modulus,
            step,
            self._liquids,
            self._pushes,
            *self._presses[3:5],
        )
        recorder.add(
            STAGE, squeeze, bool(len(walls.trees)), walls.track.is_led, *arguments, nanoseconds=20 * count
        )
        self.record_pairs(recorder, STAGE, fluid_forces.FORCE, self._liquids, self.sums)
        forces = self.sums, self._pushes, *flock[1:4], self.moves, *self.setting.gravity, step
        recorder.add(STAGE, _move, *forces, nanoseconds=4 * count)

    def _record_span_start(self, recorder: Recorder) -> None:
        """Vorticity confinement (Fedkiw 2001) changes slowly, so it is held for a span."""
        if self._swirls:
            self.record_spots(recorder, STAGE, 0.0, sized_by_mass=False)
            self.record_pairs(recorder, STAGE, fluid_forces.CURL, self.traits, self._pushes)
            self.record_pairs(recorder, STAGE, fluid_forces.CURL_SLOPE, self._pushes, self.sums)
            buffers = self._pushes, self.sums, self.traits, self.flock.held
            recorder.add(STAGE, _confine, *buffers, nanoseconds=5 * self.roster.count)

    def _sorted_too(self) -> list[Buffer]:
        return [self._liquids]

    def _constants(self) -> list[tuple[Buffer, Floats]]:
        roster, fluids = self.roster, self._fluids
        traits = roster.rows(
            self.wall_share * roster.radii(), [(np.sqrt(f.friction), -1, f.vorticity) for f in fluids]
        )
        viscosities = roster.per_slot([fluid.viscosity for fluid in fluids])
        return [
            (self.traits, traits),
            (self._liquids, roster.rows(viscosities, [(f.cohesion, f.density, 0) for f in fluids])),
        ]


@kernel
def _move(
    serial: Template,
    sums: Vec4Array,
    pushes: Vec4Array,
    offsets: Vec4Array,
    velocities: Vec4Array,
    held: Vec4Array,
    moves: Vec4Array,
    gravity_x: float,
    gravity_y: float,
    gravity_z: float,
    step: float,
) -> None:
    ti.loop_config(serialize=serial)
    for point in range(moves.shape[0]):
        offset = offsets[point]
        acceleration = (
            Vec4(gravity_x, gravity_y, gravity_z, 0.0)
            + optional(held, point)
            + offset.w * (sums[point] + pushes[point])
        )
        velocity = velocities[point] + ti.select(offset.w > 0, step * acceleration, 0.0)
        move = Vec4(step * velocity.xyz, 0.0)
        velocities[point], offsets[point], moves[point] = velocity, offset + move, move


@kernel
def _confine(
    serial: Template, curls: Vec4Array, slopes: Vec4Array, traits: Vec4Array, held: Vec4Array
) -> None:
    """Scaled by the swirl's own speed, so that it has no unit and leaves still fluid alone."""
    ti.loop_config(serialize=serial)
    for point in range(held.shape[0]):
        curl, own = curls[point].xyz, traits[point]
        towards_core = slopes[point].xyz / (slopes[point].xyz.norm() + 0.05 * curl.norm() + 1e-20)
        held[point] = Vec4(CONFINEMENT * own.w * own.x / RADIUS * curl.norm() * towards_core.cross(curl), 0.0)
