"""All the Fluid in a world, on the device: position-based (Macklin and Müller 2013), in small steps.

A substep finds the density where the particles are heading, and pushes back what is compressed.
"""

import numpy as np

from taichi_phys.arrays import Floats
from taichi_phys.collision.colliders import ROWS, TRAITS, TRAVEL, TURN, arm_from, owner_of, swing
from taichi_phys.motion.touches import SLOTS, Touches
from taichi_phys.particles import fluid_forces
from taichi_phys.particles.crowd import Crowd, Sight
from taichi_phys.particles.fluid_forces import (
    MOST_DIFFUSION,
    OWN_DENSITY,
    RADIUS,
    STAND_OFF,
    STIFFNESS,
    wall_density,
)
from taichi_phys.particles.roster import Roster
from taichi_phys.particles.swarm import Setting
from taichi_phys.particles.walls import FAR, NEAR, WATCHED, nearest_surface, watch_bit
from taichi_phys.runtime.lanes import optional, store
from taichi_phys.runtime.language import (
    FloatArray,
    IntArray,
    Template,
    Vec3,
    Vec4,
    Vec4Array,
    func,
    kernel,
    rolled,
    ti,
)
from taichi_phys.runtime.memory import Buffer
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.scene.matter import Fluid

STAGE = "fluid"

CONFINEMENT = 0.5
"""What a vorticity of one is worth: about half of the swirl that the particles lose."""

ROUNDNESS = 0.6
"""A shape of radius R curves away from a particle, and adds the density of a flat wall that is this many
spacing²/R further off. Without that, a small body would float too high."""

EASING = 1.5
"""1/s. Fluid that was put down compressed is let out by this share of its volume."""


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
            STAGE, _squeeze, bool(len(walls.trees)), walls.track.is_led, *arguments, nanoseconds=20 * count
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


@func
def _feel_walls(
    has_meshes: Template,
    reacts: Template,
    table: Template,
    trees: Template,
    count: int,
    watched: int,
    anchor: Vec4,
    offset: Vec3,
    velocity: Vec3,
    traits: Vec4,
    step: float,
) -> Template:
    """The density that walls add, its gradient, and the velocity of rough walls relative to the particle.

    In a corner, each wall takes its share of what the others leave. Then come the first dynamic bodies among
    those walls, and as rows, their own parts of the gradient and of the velocity.
    """
    spacing, clear, slope, drag = traits.x / RADIUS, 1.0, Vec3(0.0), Vec3(0.0)
    bodies, slopes, drags = (
        ti.Vector([0] * SLOTS),
        ti.Matrix.zero(float, SLOTS, 3),
        ti.Matrix.zero(float, SLOTS, 3),
    )
    for collider in range(count):
        if not watched & watch_bit(collider):
            continue
        row = ROWS * collider
        arm = arm_from(table, row, anchor, offset, 0.0)
        away, normal = nearest_surface(has_meshes, table, trees, row, arm, (STAND_OFF + 0.5) * spacing)
        away += spacing * min(ROUNDNESS * spacing / abs(table[row + TRAITS].z), STAND_OFF - RADIUS)
        if away < (STAND_OFF + 0.5) * spacing:
            density, steepness = wall_density(away / spacing)
            rise, flow = clear * steepness * normal, Vec3(0.0)
            if traits.y * table[row + TRAITS].y > 0:
                flow = (table[row + TRAVEL].xyz + swing(table[row + TURN], arm)) / step - velocity
                flow *= min(steepness, 1.0)
            slope, clear, drag = slope * (1 - density) + rise, clear * (1 - density), drag + flow
            if ti.static(reacts):
                owner = owner_of(table, row)
                slopes *= 1 - density
                for slot in ti.static(range(SLOTS)):
                    if owner > 0 and (bodies[slot] == 0 or bodies[slot] == owner):
                        bodies[slot], owner = owner, 0
                        slopes[slot, :], drags[slot, :] = slopes[slot, :] + rise, drags[slot, :] + flow
    return 1 - clear, slope, drag, bodies, slopes, drags


@kernel
def _squeeze(
    serial: Template,
    has_meshes: Template,
    reacts: Template,
    anchors: Vec4Array,
    offsets: Vec4Array,
    velocities: Vec4Array,
    traits: Vec4Array,
    sums: Vec4Array,
    watches: Vec4Array,
    table: Vec4Array,
    fastest: FloatArray,
    trees: Vec4Array,
    count: int,
    modulus: float,
    step: float,
    liquids: Vec4Array,
    pushes: Vec4Array,
    touched: IntArray,
    impulses: Vec4Array,
) -> None:
    """Find each pressure, and the walls' force.

    A velocity ends with the density that is tolerated: that which the particle was put down with, easing off
    to one. It is zero until that is known.
    """
    ti.loop_config(serialize=serial)
    for point in range(liquids.shape[0]):
        own, velocity, liquid = traits[point], velocities[point], liquids[point]
        spacing, density, slope, drag = own.x / RADIUS, 0.0, Vec3(0.0), Vec3(0.0)
        bodies, slopes, drags = (
            ti.Vector([0] * SLOTS),
            ti.Matrix.zero(float, SLOTS, 3),
            ti.Matrix.zero(float, SLOTS, 3),
        )
        watch, felt = optional(watches, point), (STAND_OFF + 0.5) * spacing - own.x
        felt += step * velocity.xyz.norm() + fastest[0]
        if watch[NEAR] < felt and offsets[point].w > 0:
            watched = ti.select(watch[FAR] < felt, -1, int(watch[WATCHED]))
            heading = (offsets[point] + step * velocity).xyz
            density, slope, drag, bodies, slopes, drags = _feel_walls(
                has_meshes,
                reacts,
                table,
                trees,
                count,
                watched,
                anchors[point],
                heading,
                velocity.xyz,
                own,
                step,
            )
        density += OWN_DENSITY + sums[point].w
        tolerated = max(
            ti.select(velocity.w > 0, min(velocity.w * (1 - EASING * step), density), density), 1.0
        )
        pressure = modulus * max(density - tolerated, 0.0) / tolerated**2
        # Against a wall, or when crushed, the same pressure does more, and would overshoot.
        pressure /= max(STIFFNESS * ((slope + sums[point].xyz).norm_sqr() + (density / tolerated) ** 2), 1.0)
        viscosity = min(liquid.x, liquid.z * spacing**2 * (MOST_DIFFUSION / step))
        velocities[point], liquids[point] = Vec4(velocity.xyz, tolerated), Vec4(liquid.xyz, pressure)
        store(pushes, point, Vec4(spacing * (pressure * spacing * slope + 2 * viscosity * drag), 0.0))
        if ti.static(reacts):
            for slot in rolled(ti.select(bodies[0] > 0, SLOTS, 0)):
                part = slopes[slot, :]
                force = spacing * (pressure * spacing * part + 2 * viscosity * drags[slot, :])
                # It rides on the body as far as its pressure and its viscosity follow the body's move.
                rider = ti.select(pressure > 0, STIFFNESS * part.norm_sqr(), 0.0) / offsets[point].w
                rider = min(rider + 2 * viscosity * spacing * step * part.norm(), 1 / offsets[point].w)
                touched[SLOTS * point + slot], impulses[SLOTS * point + slot] = (
                    bodies[slot],
                    Vec4(step * step * force, rider),
                )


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
