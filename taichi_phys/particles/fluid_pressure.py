"""The pressure of each particle of fluid, and what walls add to it."""

from taichi_phys.collision.colliders import ROWS, TRAITS, TRAVEL, TURN, arm_from, owner_of, swing
from taichi_phys.motion.touches import SLOTS
from taichi_phys.particles.fluid_forces import (
    MOST_DIFFUSION,
    OWN_DENSITY,
    RADIUS,
    STAND_OFF,
    STIFFNESS,
    wall_density,
)
from taichi_phys.particles.wall_tracing import nearest_surface
from taichi_phys.particles.walls import FAR, NEAR, WATCHED, watch_bit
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

ROUNDNESS = 0.6
"""A shape of radius R curves away from a particle, and adds the density of a flat wall that is this many
spacing²/R further off. Without that, a small body would float too high."""

EASING = 1.5
"""1/s. Fluid that was put down compressed is let out by this share of its volume."""


_ROWS = ti.types.matrix(SLOTS, 3, ti.f32)
Shares = ti.types.struct(bodies=ti.types.vector(SLOTS, ti.i32), slopes=_ROWS, drags=_ROWS)
"""The dynamic bodies among a particle's walls, each with its own part of the gradient and of the velocity."""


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

    In a corner, each wall takes its share of what the others leave.
    """
    spacing, clear, slope, drag = traits.x / RADIUS, 1.0, Vec3(0.0), Vec3(0.0)
    shares = Shares()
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
                shares.slopes *= 1 - density
                for slot in ti.static(range(SLOTS)):
                    if owner > 0 and (shares.bodies[slot] == 0 or shares.bodies[slot] == owner):
                        shares.bodies[slot], owner = owner, 0
                        shares.slopes[slot, :], shares.drags[slot, :] = (
                            shares.slopes[slot, :] + rise,
                            shares.drags[slot, :] + flow,
                        )
    return 1 - clear, slope, drag, shares


@kernel
def squeeze(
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
        shares = Shares()
        watch, felt = optional(watches, point), (STAND_OFF + 0.5) * spacing - own.x
        felt += step * velocity.xyz.norm() + fastest[0]
        if watch[NEAR] < felt and offsets[point].w > 0:
            watched = ti.select(watch[FAR] < felt, -1, int(watch[WATCHED]))
            heading = (offsets[point] + step * velocity).xyz
            density, slope, drag, shares = _feel_walls(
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
            for slot in rolled(ti.select(shares.bodies[0] > 0, SLOTS, 0)):
                part = shares.slopes[slot, :]
                force = spacing * (pressure * spacing * part + 2 * viscosity * shares.drags[slot, :])
                # It rides on the body as far as its pressure and its viscosity follow the body's move.
                rider = ti.select(pressure > 0, STIFFNESS * part.norm_sqr(), 0.0) / offsets[point].w
                rider = min(rider + 2 * viscosity * spacing * step * part.norm(), 1 / offsets[point].w)
                touched[SLOTS * point + slot], impulses[SLOTS * point + slot] = (
                    shares.bodies[slot],
                    Vec4(step * step * force, rider),
                )
