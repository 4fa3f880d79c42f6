"""An emitter at work. A particle that is not alive keeps its slot, with its inverse mass below zero."""

import math

import numpy as np

from taichi_phys import checks
from taichi_phys.arrays import Floats, lengths, perpendicular, split_precision, unit
from taichi_phys.collision.colliders import UNBOUNDED
from taichi_phys.errors import SceneError
from taichi_phys.motion.flight import Flock
from taichi_phys.particles.roster import Ring, radius_of
from taichi_phys.runtime.language import (
    FloatArray,
    IntArray,
    Template,
    Vec3,
    Vec4,
    Vec4Array,
    func,
    kernel,
    ti,
)
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.recorder import Recorder
from taichi_phys.runtime.scalars import random
from taichi_phys.scene.emitter import Emitter
from taichi_phys.scene.matter import Fluid, Particles

PLAY = {True: 0.02, False: 0.3}
"""Radii by which a particle strays from its site, for fluid and for grains. Sites leave grains that room."""

MOST_SITES = 2**20

ANCHOR, OFFSET, SIDE, OTHER_SIDE, AXIS, GRAVITY, SITES = range(7)
"""A nozzle's rows. The w of SIDE is how far particles stray, of OTHER_SIDE 1 − cos(spread), of AXIS
the speed, and of GRAVITY the time between two births."""

FIRST_DEAD, DEATHS, FIRST_BORN, BIRTHS, FIRST_SITE, FIRST_KEY = range(6)


class Nozzle:
    def __init__(self, memory: Memory, ring: Ring, gravity: Floats) -> None:
        emitter, self._ring = ring.emitter, ring
        velocity = np.asarray(emitter.velocity, float)
        axis = unit(next((way for way in (velocity, gravity) if way.any()), np.array([0.0, 0, 1])))
        side = perpendicular(axis)
        sides = np.array([side, np.cross(axis, side)])
        sites, play = _sites(emitter, float(lengths(gravity)))
        self.speed, self._sites = float(lengths(velocity)), len(sites)
        versine = 2 * math.sin(emitter.spread / 2) ** 2  # in f32, a narrow jet's cosine is 1
        vectors = [
            *split_precision(np.asarray(emitter.position, float)),
            *sides,
            axis,
            gravity,
            *(sites @ sides),
        ]
        scalars = np.r_[0, 0, play, versine, self.speed, 1 / emitter.rate, np.zeros(len(sites))]
        self._rows = memory.upload(np.column_stack([vectors, scalars]))
        self._orders, self._age = memory.zeros(6, dtype=int), memory.zeros(1)
        self._key, self._changes = int(np.random.default_rng(emitter.seed).integers(2**30)), 0

    def is_open(self, since: float, until: float) -> bool:
        return self._ring.emitter.start < until and since < self._ring.emitter.stop

    def prepare(self, since: float, until: float) -> bool:
        """For the births and deaths between two times. Returns whether there are any."""
        ring, emitter = self._ring, self._ring.emitter
        before, after = ring.alive(since), ring.alive(until)
        dead, new = (
            range(before.start, min(after.start, before.stop)),
            range(max(after.start, before.stop), after.stop),
        )
        self._changes = len(dead) + len(new)
        if self._changes:
            orders = [
                dead.start % ring.size,
                len(dead),
                new.start % ring.size,
                len(new),
                new.start % self._sites,
            ]
            self._orders.write(np.array([*orders, (new.start + self._key) % 2**30]))
            self._age.write(np.array([until - emitter.start - new.start / emitter.rate]))
        return bool(self._changes)

    def record(
        self, recorder: Recorder, places: Buffer, flock: Flock, extras: tuple[Buffer, Buffer, Buffer]
    ) -> None:
        """`extras` are the moves, memos and watches. A newborn's move leads from the nozzle."""
        ring = self._rows, self._sites, self._orders, self._age, self._ring.first, self._ring.size
        recorder.add(
            "emitters", _emit, *ring, places, *flock[:3], *extras, nanoseconds=lambda: 40 * self._changes
        )


def _sites(emitter: Emitter, gravity: float) -> tuple[Floats, float]:
    """Where particles appear in turn, in the disc's plane; and how far from there, at random.

    There are enough that each has gone a pitch before the next takes its site.
    """
    if isinstance(emitter.obj, Particles):
        return np.zeros((1, 2)), emitter.radius
    radius, is_fluid = float(radius_of(emitter.obj).max()), isinstance(emitter.obj, Fluid)
    pitch = 2 * radius * (1 if is_fluid else 1 + PLAY[False])
    speed = float(np.linalg.norm(np.asarray(emitter.velocity))) or math.sqrt(gravity * pitch / 2)
    count = max(emitter.rate * pitch / speed if speed else math.inf, math.pi * (emitter.radius / pitch) ** 2)
    if count > MOST_SITES:
        raise SceneError(
            f"{checks.label(emitter)}: at {speed:.3g} m/s, "
            f"{emitter.rate:g} particles a second need a disc of "
            f"more than {MOST_SITES:,} particles. Give it a velocity, a lower rate or a smaller radius."
        )
    count = max(math.ceil(count - 1e-9), 1)
    half = math.ceil(math.sqrt(count / math.pi)) + 1
    lattice = np.indices((2 * half + 1,) * 2).reshape(2, -1).T - half
    nearest = lattice[np.argsort(lengths(lattice - (0.02, 0.01)), kind="stable")[:count]]
    sites = pitch * (nearest - nearest.mean(axis=0))
    return np.random.default_rng(emitter.seed).permutation(sites), PLAY[is_fluid] * radius


@func
def _sideways(rows: Template, turns: float) -> Vec3:
    return ti.cos(2 * math.pi * turns) * rows[SIDE].xyz + ti.sin(2 * math.pi * turns) * rows[OTHER_SIDE].xyz


@kernel
def _emit(
    serial: Template,
    rows: Vec4Array,
    sites: int,
    orders: IntArray,
    first_age: FloatArray,
    first_slot: int,
    size: int,
    places: IntArray,
    anchors: Vec4Array,
    offsets: Vec4Array,
    velocities: Vec4Array,
    moves: Vec4Array,
    memos: Vec4Array,
    watches: Vec4Array,
) -> None:
    """A particle was born some time ago, and has flown under gravity since."""
    ti.loop_config(serialize=serial)
    for index in range(orders[DEATHS]):
        point = places[first_slot + (orders[FIRST_DEAD] + index) % size]
        offsets[point].w, velocities[point] = -abs(offsets[point].w), Vec4(0.0)
    ti.loop_config(serialize=serial)
    for index in range(orders[BIRTHS]):
        point, key = places[first_slot + (orders[FIRST_BORN] + index) % size], orders[FIRST_KEY] + index
        site = rows[OFFSET].xyz + rows[SITES + (orders[FIRST_SITE] + index) % sites].xyz
        site += rows[SIDE].w * ti.sqrt(random(key, 0)) * _sideways(rows, random(key, 1))
        versine = rows[OTHER_SIDE].w * random(key, 2)
        sine = ti.sqrt(max(versine * (2 - versine), 0.0))
        way = (1 - versine) * rows[AXIS].xyz + sine * _sideways(rows, random(key, 3))
        age = max(first_age[0] - index * rows[GRAVITY].w, 0.0)
        move = age * (rows[AXIS].w * way + age / 2 * rows[GRAVITY].xyz)
        anchors[point], offsets[point] = rows[ANCHOR], Vec4(site + move, abs(offsets[point].w))
        velocities[point] = Vec4(rows[AXIS].w * way + age * rows[GRAVITY].xyz, 0.0)
        if point < memos.shape[0]:
            memos[point] = Vec4(0.0)
        if point < watches.shape[0]:
            moves[point], watches[point] = Vec4(move, 0.0), Vec4(-UNBOUNDED, -UNBOUNDED, 0.0, 0.0)
