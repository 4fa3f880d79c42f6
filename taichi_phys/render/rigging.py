"""What holds cloth, ropes and soft bodies up, where they are likely to swing, and what they carry."""

import itertools
from collections.abc import Iterator, Set
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from taichi_phys.arrays import Floats, Ints, dots, lengths, unit
from taichi_phys.particles.point_set import PointSet
from taichi_phys.particles.sheet import Sheet
from taichi_phys.particles.soft_solid import SoftSolid
from taichi_phys.particles.strand import Strand
from taichi_phys.render.clouds import sample_rows
from taichi_phys.scene.bodies import RigidBody, Solid, is_dynamic
from taichi_phys.simulation.world import World

TETHERS, PASSES = 8, 12
"""A swing is drawn back into the reach of so many of the points that hold it, so many times over."""

IN_LINE = 0.05
"""Pins whose second spread is under this share of their first are a hinge."""


class Cord(NamedTuple):
    """Between two bodies, or a body and the world."""

    bodies: tuple[RigidBody | None, RigidBody | None]
    ends: Floats
    length: float


class Rig(NamedTuple):
    each: PointSet
    points: Floats
    fixed: Ints
    """Its pins, and the points that are tied to what forces do not move."""
    ties: dict[RigidBody, Ints]
    """The points on each dynamic body."""

    def holders(self, held: Set[Solid]) -> Ints:
        """The fixed points; or else those on the bodies that are `held` up themselves."""
        borne = [] if len(self.fixed) else [own for body, own in self.ties.items() if body in held]
        return np.concatenate([self.fixed, *borne])


def rigs_of(world: World, points: Floats) -> list[Rig]:
    rigs = []
    for span, each in world.parts:
        fixed, ties = each.pins, dict[RigidBody, Ints]()
        for tie in (tie for tie in world.holding.grips if tie.obj is each.item):
            own = each.points_of(np.asarray(tie.indices))
            if is_dynamic(tie.body):
                ties[tie.body] = np.union1d(ties.get(tie.body, own), own)
            else:
                fixed = np.union1d(fixed, own)
        rigs.append(Rig(each, points[span], fixed, ties))
    return rigs


def cords(rig: Rig) -> Iterator[Cord]:
    """The shortest ways through it from each body: to the next body, and to some of the fixed points."""
    rest, fixed = rig.each.skin.rest, rig.fixed[sample_rows(len(rig.fixed), TETHERS)]
    ties = sorted(rig.ties.items(), key=lambda tie: tie[1][0])
    pairs = [*itertools.pairwise(ties), *itertools.product(ties, [(None, pin) for pin in fixed[:, None]])]
    for (body, own), (other, others) in pairs:
        distances, nearest = KDTree(rest[others]).query(rest[own])
        best = distances.argmin()
        yield Cord((body, other), rig.points[[own[best], others[nearest[best]]]], distances[best])


def swings(rig: Rig, holders: Ints, down: Floats) -> Floats:
    """Where it will hang, and where it would swing up to on the other side."""
    if not len(holders) or not down.any() or _is_clamped(rig.each, holders):
        return np.zeros((0, 3))
    rest, rows = rig.each.skin.rest, np.flatnonzero(rig.each.masses > 0)
    rows = rows[sample_rows(len(rows))]
    distances, nearest = KDTree(rest[holders]).query(rest[rows])
    pivots = rig.points[holders[nearest]]
    arms = rig.points[rows] - pivots
    places = pivots + np.stack([distances[:, None] * down, 2 * dots(arms, down)[:, None] * down - arms])
    for holder in np.tile(holders[sample_rows(len(holders), TETHERS)], PASSES):
        arms = places - rig.points[holder]
        places -= unit(arms) * (lengths(arms) - lengths(rest[rows] - rest[holder])).clip(0)[..., None]
    return np.asarray(places.reshape(-1, 3))


def catches(nets: list[Rig], places: Floats) -> Floats:
    """The height of the highest of these cloths under each place; or minus infinity."""
    heights = np.full(len(places), -np.inf)
    for net in (net for net in nets if isinstance(net.each, Sheet)):
        rows = np.flatnonzero(net.each.masses > 0)
        gaps, nearest = KDTree(net.points[rows, :2]).query(places[:, :2])
        levels = net.points[rows[nearest], 2]
        is_over = (gaps <= net.each.skin.spreads[rows[nearest]]) & (levels <= places[:, 2])
        heights = np.where(is_over, np.maximum(heights, levels), heights)
    return heights


def _is_clamped(each: PointSet, holders: Ints) -> bool:
    """Whether it is stiff, and cannot turn about what holds it."""
    if isinstance(each, Strand):
        return each.rope.youngs_modulus is not None and bool((np.diff(np.sort(holders)) == 1).any())
    if isinstance(each, SoftSolid) and len(holders) > 2:
        spreads = np.linalg.svd(each.rest[holders] - each.rest[holders].mean(axis=0), compute_uv=False)
        return bool(spreads[1] > IN_LINE * spreads[0])
    return False
