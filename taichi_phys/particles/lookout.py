"""How far each particle of a crowd looks for neighbours, and how long the pairs that it finds will do."""

from typing import NamedTuple

from taichi_phys.collision.neighbours import search
from taichi_phys.runtime.lanes import store
from taichi_phys.runtime.language import IntArray, Template, Vec4, Vec4Array, kernel, ti

MOST_STRIDE = 4.0
"""Radii. A particle that goes further than this in a substep may miss others."""

MOST_PROBES = 4096

ENDLESS = 2**30
"""Steps."""


class Sight(NamedTuple):
    """How far a kind of particle looks for neighbours, in the radii that its traits give."""

    reach: float
    """At rest. Two are a pair if they are nearer than the sum of their reaches."""
    leash: float
    """How far it may go before the pairs are listed again."""
    lead: float
    """The share of that way which is added to its reach."""
    partners: int
    """As many pairs as one usually finds."""


@kernel
def enclose(
    serial: Template,
    anchors: Vec4Array,
    offsets: Vec4Array,
    velocities: Vec4Array,
    traits: Vec4Array,
    reach: float,
    leash: float,
    lead: float,
    frame: float,
    fall: float,
    step: float,
    spheres: Vec4Array,
) -> None:
    ti.loop_config(serialize=serial)
    for point in range(spheres.shape[0]):
        radius, position = traits[point].x, anchors[point] + offsets[point]
        speed = velocities[point].xyz.norm()
        way = lead * min((speed + fall) * frame, leash * radius)
        way = max(
            way, min(speed * step - radius / 2, MOST_STRIDE * radius)
        )  # no span is shorter than a substep
        is_there = (offsets[point].w > 0) & (abs(position.xyz).sum() + speed < 1e30)  # not if it has diverged
        store(spheres, point, ti.select(is_there, Vec4(position.xyz, reach * radius + way), 0.0))


@kernel
def find_patience(
    serial: Template,
    spheres: Vec4Array,
    layout: IntArray,
    buckets: IntArray,
    rows: IntArray,
    starts: IntArray,
    widest: float,
    velocities: Vec4Array,
    traits: Vec4Array,
    leash: float,
    frame: float,
    fall: float,
    step: float,
    patience: IntArray,
) -> None:
    """The fewest whole steps in which a particle uses up its leash. One with nothing ahead does not count."""
    ti.loop_config(serialize=serial)
    for _ in range(1):
        patience[0] = ENDLESS
    ti.loop_config(serialize=serial)
    for point in range(spheres.shape[0]):
        sphere, velocity = spheres[point], velocities[point].xyz
        time = leash * traits[point].x / (velocity.norm() + fall + 1e-30)
        if time < min(patience[0] * step, frame) and sphere.w > 0:
            # Twice its way in a frame, since another may be coming to meet it.
            probes = ti.ceil(min(2 * frame * velocity.norm() / widest, MOST_PROBES), int)
            is_alone, probe = starts[point] == starts[point + 1], 0
            while is_alone and probe < probes:
                probe += 1
                ahead = Vec4(sphere.xyz + velocity * (2 * frame * probe / probes), 1.001 * widest)
                is_itself = (ahead - sphere).xyz.norm_sqr() < (ahead.w + sphere.w) ** 2
                is_alone = search([spheres, layout, buckets, rows], point, ahead, starts, 0, 0) <= int(
                    is_itself
                )
            if not is_alone:
                ti.atomic_min(patience[0], int(time / step))
