"""Ray casts against a world as it now stands.

A tree is rebuilt when the state that it was built from differs, so nothing that sets state need say so.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from taichi_phys.arrays import Array, Floats, Ints, read_only, split_precision
from taichi_phys.collision.pieces import Pieces
from taichi_phys.collision.ray_kernels import ANCHOR, DIRECTION, OFFSET, RAY_ROWS
from taichi_phys.collision.ray_targets import (
    BallTarget,
    Batch,
    LinkTarget,
    PieceTarget,
    Target,
    TriangleTarget,
)
from taichi_phys.collision.rays import FURTHEST
from taichi_phys.errors import SimulationError
from taichi_phys.particles.sheet import Sheet
from taichi_phys.particles.soft_solid import SoftSolid
from taichi_phys.particles.strand import Strand
from taichi_phys.runtime.memory import Memory
from taichi_phys.scene.bodies import Solid, layer_mask
from taichi_phys.scene.matter import Matter
from taichi_phys.simulation.ray_checks import Rays
from taichi_phys.simulation.ray_hits import RayHits
from taichi_phys.simulation.world import World

MOST_AT_ONCE = 2**15
"""Rays. More go in several batches, so the device's memory does not grow with their number."""


class RayCaster:
    def __init__(self, world: World, only_solids: bool = False) -> None:
        self._world, self._memory = world, (memory := Memory())
        hidden = memory.zeros(len(world.objects), dtype=int)
        self._batch = batch = Batch(
            memory.zeros(0, 4), memory.zeros(0, 4), memory.zeros(0, dtype=int), hidden
        )
        self._layers = np.array([1 << o.layer if isinstance(o, Solid) else 0 for o in world.objects], int)
        self._pieces = self._piece_target() if world.colliders.solids else None
        is_rope = [isinstance(each, Strand) for each in world.sets if not only_solids]
        self._triangles = None if all(is_rope) else TriangleTarget(memory, batch)
        self._links = LinkTarget(memory, batch) if any(is_rope) else None
        self._balls = BallTarget(memory, batch) if world.swarms and not only_solids else None
        self._targets = [
            target for target in (self._pieces, self._triangles, self._links, self._balls) if target
        ]
        self._built_from: dict[Target, Sequence[Array]] = {}

    def cast(self, rays: Rays, ignores: Sequence[int], excluded: Sequence[int]) -> RayHits:
        """`excluded` are indices of objects."""
        self._catch_up()
        is_hidden = self._layers & layer_mask(ignores) != 0
        is_hidden[list(excluded)] = True
        self._batch.hidden.write(is_hidden)
        count = len(rays.origins)
        hits, labels = np.empty((count, 4), np.float32), np.empty((count, 2), int)
        size = -(-count // -(-count // MOST_AT_ONCE)) if count else 1
        for start in range(0, count, size):
            first = min(start, count - size)  # the last overlaps, so that no buffer changes its size
            some = slice(first, first + size)
            hits[some], labels[some] = self._cast(
                rays.origins[some], rays.directions[some], rays.limits[some]
            )
        objects, links = self._world.wholes[labels[:, 0]].T
        elements = np.maximum(labels[:, 1], links)
        is_hit = objects >= 0
        travels = np.minimum(hits[:, 3], rays.limits) * is_hit
        points = rays.origins + travels[:, None] * rays.directions
        fields = (
            is_hit,
            np.where(is_hit, travels, np.inf),
            points,
            hits[:, :3].astype(float),
            objects,
            elements,
        )
        shaped: list[Any] = [read_only(field).reshape(rays.shape + field.shape[1:])[()] for field in fields]
        return RayHits(*shaped)

    def close(self) -> None:
        self._memory.close()
        for target in self._targets:
            target.close()

    def _cast(self, origins: Floats, directions: Floats, limits: Floats) -> tuple[Floats, Ints]:
        batch, count = self._batch, len(origins)
        rows, hits = np.zeros((count, RAY_ROWS, 4), np.float32), np.zeros((count, 4), np.float32)
        rows[:, ANCHOR, :3], rows[:, OFFSET, :3] = split_precision(origins)
        rows[:, DIRECTION, :3], hits[:, 3] = directions, np.minimum(limits, FURTHEST)
        self._memory.refill(batch.rays, rows.reshape(-1, 4))
        self._memory.refill(batch.hits, hits)
        self._memory.refill(batch.labels, np.full(2 * count, -1, np.int32))
        for target in self._targets:
            target.cast()
        return batch.hits.read(), batch.labels.read().reshape(-1, 2)

    def _piece_target(self) -> PieceTarget:
        world, solids = self._world, self._world.colliders.solids
        pieces = world.rigid.pieces if world.rigid else Pieces(self._memory, solids)
        return PieceTarget(self._memory, self._batch, pieces, world.solid_objects, world.colliders.pivots)

    def _catch_up(self) -> None:
        world, points = self._world, self._world.point_positions()
        if pieces := self._pieces:
            poses = world.poses
            self._rebuild(pieces, [part.copy() for part in poses], lambda: pieces.place(poses))
        if triangles := self._triangles:
            state = [points, *(s.surface.triangles for s in world.sheets)]
            self._rebuild(triangles, state, lambda: triangles.place(*_surfaces_of(world, points)))
        if links := self._links:
            self._rebuild(links, [points], lambda: links.place(*_links_of(world, points)))
        if balls := self._balls:
            buffers = [b for s in world.swarms for b in (s.flock.anchors, s.flock.offsets, s.places)]
            state = [np.array(world.frame), *(buffer.read() for buffer in buffers)]
            self._rebuild(balls, state, lambda: balls.place(*_particles_of(world)))

    def _rebuild(self, target: Target, state: Sequence[Array], place: Callable[[], None]) -> None:
        before = self._built_from.pop(target, None)  # if `place` is cut short, the next cast starts afresh
        if before is None or not all(map(np.array_equal, before, state)):
            if not all(np.isfinite(values).all() for values in state):
                raise SimulationError("raycast: the simulation has diverged. Reset or restore it first.")
            place()
        self._built_from[target] = state


def _surfaces_of(world: World, points: Floats) -> tuple[Floats, Ints, Ints]:
    """Of cloth and soft bodies: corners, triangles, and the triangles' labels."""
    corners: list[Floats] = []
    triangles, labels = [], []
    for span, each in world.parts:
        if isinstance(each, Sheet):
            own, faces, elements = points[span], each.surface.triangles, each.surface.face_of_triangle
        elif isinstance(each, SoftSolid):
            own, faces, elements = each.to_vertices(points[span]), each.faces, np.arange(len(each.faces))
        else:
            continue
        triangles.append(faces + sum(map(len, corners)))
        corners.append(own)
        labels.append(_labels(world.numbers[each.item], elements))
    return np.concatenate(corners), np.concatenate(triangles), np.concatenate(labels)


def _links_of(world: World, points: Floats) -> tuple[Floats, Floats, Floats, Ints]:
    """Of ropes: starts, ends, radii and labels."""
    ropes = [(points[span], each.rope) for span, each in world.parts if isinstance(each, Strand)]
    return (
        np.concatenate([own[:-1] for own, _ in ropes]),
        np.concatenate([own[1:] for own, _ in ropes]),
        np.concatenate([np.full(len(own) - 1, rope.radius) for own, rope in ropes]),
        np.concatenate([_labels(world.numbers[rope], np.arange(len(own) - 1)) for own, rope in ropes]),
    )


def _particles_of(world: World) -> tuple[Floats, Floats, Ints]:
    """Centres, radii and labels."""
    centres, radii, labels = [], [], []
    for number, item in enumerate(world.objects):
        if isinstance(item, Matter):
            swarm, index = world.home_of(item)
            centres.append(swarm.positions(index))
            radii.append(swarm.radii(index))
            labels.append(_labels(number, np.arange(len(radii[-1]))))
    return np.concatenate(centres), np.concatenate(radii), np.concatenate(labels)


def _labels(number: int, elements: Ints) -> Ints:
    return np.column_stack([np.full(len(elements), number), elements])
