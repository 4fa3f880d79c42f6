"""What a user means by a ray. What is thin or small counts as hit by one that passes near it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Floats, dots, lengths, reciprocal
from taichi_phys.particles.strand import Strand
from taichi_phys.scene.bodies import RigidBody, is_dynamic
from taichi_phys.scene.matter import Matter
from taichi_phys.scene.objects import SceneItem
from taichi_phys.scene.robot import Robot
from taichi_phys.simulation.simulation import Simulation

NEAR = 0.01
"""Radians: about 12 pixels."""


class Ray(NamedTuple):
    origin: Floats
    direction: Floats
    """Unit."""

    def nearest(self, points: Floats, angle: float, limit: float = np.inf) -> tuple[float, int] | None:
        """The angle and the index of the point most in line, of those within an angle and a distance."""
        depths = dots(points - self.origin, self.direction)
        angles = lengths(points - self.origin - depths[:, None] * self.direction) * reciprocal(depths)
        found = np.flatnonzero((depths > 0) & (depths <= limit * (1 + angle)) & (angles <= angle))
        if not len(found):
            return None
        best = int(found[angles[found].argmin()])
        return float(angles[best]), best

    def nearest_on_links(self, points: Floats) -> Floats:
        """For each link between them."""
        starts, links = points[:-1] - self.origin, np.diff(points, axis=0)
        start, across = (
            part - dots(part, self.direction)[:, None] * self.direction for part in (starts, links)
        )
        shares = (-dots(start, across) * reciprocal(dots(across, across))).clip(0, 1)
        return points[:-1] + shares[:, None] * links


class Pick(NamedTuple):
    item: SceneItem
    """Of a robot, the body of a link."""
    point: Floats


def pick(sim: Simulation, ray: Ray) -> Pick | None:
    """The first thing seen along it; or, if forces do not move that, whatever is near and before it."""
    world = sim._world
    unseen = [item for item in world.described if isinstance(item, RigidBody) and not item.visible]
    hit, direct = sim.raycast(*ray, exclude=unseen), None
    if hit.hit:
        item = world.described[int(hit.objects)]
        if isinstance(item, Robot):
            item = next(body for body in item._parts.bodies if body._row == hit.elements)
        direct = Pick(item, hit.points)
        if item not in world.colliders.numbers or is_dynamic(item):
            return direct
    near = [
        (found[0], Pick(item, points[found[1]]))
        for item, points in _small_things(sim, ray)
        if (found := ray.nearest(points, NEAR, float(hit.distances)))
    ]
    return min(near, key=lambda entry: entry[0])[1] if near else direct


def _small_things(sim: Simulation, ray: Ray) -> Iterator[tuple[SceneItem, Floats]]:
    world = sim._world
    points = world.point_positions()
    for span, each in world.parts:
        is_rope = isinstance(each, Strand)
        yield each.item, ray.nearest_on_links(points[span]) if is_rope else points[span][each.masses > 0]
    for item in world.objects:
        if isinstance(item, Matter):
            yield item, sim[item].positions
