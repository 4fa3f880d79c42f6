"""How far things are stretched, and how far they have sunk into each other. NumPy only.

A strain is a change of length over the length at rest: positive for a stretch, negative for a squeeze.
"""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Floats, Ints, dots, lengths, reciprocal
from taichi_phys.collision.clipping import POINTS
from taichi_phys.particles.point_set import PointSet
from taichi_phys.particles.sheet import Sheet
from taichi_phys.particles.soft_solid import SoftSolid
from taichi_phys.particles.springs import web_of
from taichi_phys.particles.strand import Strand
from taichi_phys.particles.ties import NOWHERE
from taichi_phys.rigid import manifolds
from taichi_phys.rigid.system import RigidSystem
from taichi_phys.scene.bodies import RigidBody
from taichi_phys.scene.matter import Particles
from taichi_phys.scene.shapes import bounds_of, distances_to
from taichi_phys.scene.springs import Springs
from taichi_phys.simulation.world import World


def point_strains(each: PointSet, positions: Floats) -> Floats:
    """The mean over the elements round each point, by their sizes. A point with none has no strain."""
    corners, sizes, strains = _elements(each, positions)

    def gathered(values: Floats) -> Floats:
        return np.bincount(corners.ravel(), values.repeat(corners.shape[1]), len(each)).astype(float)

    return _greatest(np.array([gathered(sizes * own) for own in strains])) * reciprocal(gathered(sizes))


def worst_strain(world: World) -> float | None:
    """The size of the greatest in any triangle, link, tet or spring. None if nothing can stretch."""
    points = world.point_positions()
    strains = [_elements(each, points[span])[2].ravel() for span, each in world.parts]
    every = np.concatenate([np.zeros(0), *strains, *_spring_strains(world)])
    return float(np.abs(every).max()) if len(every) else None


def typical_strains(world: World) -> list[float]:
    """The root mean square in each cloth, rope and soft body, by its elements' sizes; and in each web."""
    points, squares = world.point_positions(), []
    for span, each in world.parts:
        _, sizes, strains = _elements(each, points[span])
        squares.append(np.average(_greatest(strains) ** 2, weights=sizes))
    squares += [np.mean(strains**2) for strains in _spring_strains(world) if len(strains)]
    return np.sqrt(squares).tolist()


def worst_joint_error(world: World) -> float:
    """The most that a joint is open or past a limit: in rad, or over the length of its larger body."""
    if not (world.rigid and world.rigid.joints):
        return 0.0
    world.rigid.refresh()
    return world.rigid.joints.worst_error()


def worst_penetration(world: World) -> float:
    """m: between bodies that met in the last frame, or of any point's thickness into a ground or a body.

    Meshes and heightfields have no inside for a point to be in. Pins and tied points may be anywhere.
    """
    of_points = [float(depths.max()) for _, depths in _points_near_solids(world, 0.0)]
    return max([0.0, *of_points, _overlap_of_bodies(world.rigid) if world.rigid else 0.0])


def touching_points(world: World, within: float) -> Floats:
    """Of those that `worst_penetration` measures, the ones whose gap to a solid is less than `within`."""
    found = [points[depths > -within] for points, depths in _points_near_solids(world, within)]
    return np.concatenate([np.zeros((0, 3)), *found])


def _greatest(rows: Floats) -> Floats:
    """In each column, the value that is furthest from zero."""
    return np.take_along_axis(rows, np.abs(rows).argmax(axis=0)[None], axis=0)[0]


def _elements(each: PointSet, positions: Floats) -> tuple[Ints, Floats, Floats]:
    """Their corners, their sizes, and rows of principal strains: the largest, and a solid's least too."""
    if isinstance(each, Strand):
        strains = lengths(np.diff(positions, axis=0)) / each.lengths - 1
        return each.skin.triangles[:, :2], each.lengths, strains[None]
    if isinstance(each, Sheet):
        warp, weft, uv = each.triangles.strains(positions).T
        uu, vv = (1 + warp) ** 2, (1 + weft) ** 2
        largest = np.sqrt((uu + vv) / 2 + np.hypot((uu - vv) / 2, uv))
        return each.triangles.corners, each.surface.areas, largest[None] - 1
    assert isinstance(each, SoftSolid)
    deformations = positions[each.tets.corners].transpose(0, 2, 1) @ each.tets.gradients
    squares = np.linalg.eigvalsh(np.nan_to_num(deformations.transpose(0, 2, 1) @ deformations))
    least, _, largest = np.sqrt(squares.clip(0)).T
    least *= np.sign(dots(deformations[:, 0], np.cross(deformations[:, 1], deformations[:, 2])))
    return each.tets.corners, each.tets.volumes, np.array([largest, least]) - 1


def _spring_strains(world: World) -> Iterator[Floats]:
    """A spring with no length at rest has none."""
    springs = [item for item in world.objects if isinstance(item, Springs)]
    for particles in dict.fromkeys(each.particles for each in springs):
        assert isinstance(particles, Particles)
        (swarm, index), web = world.home_of(particles), web_of(particles, springs)
        ends, is_long = swarm.positions(index)[web.pairs], web.rest_lengths > 0
        yield lengths(ends[:, 1] - ends[:, 0])[is_long] / web.rest_lengths[is_long] - 1


def _overlap_of_bodies(rigid: RigidSystem) -> float:
    """A manifold is kept while its pair hardly moves, so then it is measured anew, as the solver does."""
    candidates, rows = rigid.contacts.manifolds.read_past()
    is_met = candidates[:, manifolds.COUNT] > 0
    if not is_met.any():
        return 0.0
    candidates, rows = candidates[is_met], rows[is_met].astype(float)
    a, b = rigid.pieces.bodies[candidates[:, :2]].T
    turn_a, turn_b = (Rotation.from_quat(rigid.bodies.poses(side).orientations) for side in (a, b))
    shifts = turn_b.inv().apply(rigid.bodies.positions(a) - rigid.bodies.positions(b))
    since = turn_b.inv() * turn_a * Rotation.from_quat(rows[:, manifolds.TURN]).inv()
    points = rows[:, manifolds.POINT : manifolds.POINT + POINTS]
    moves = points[..., :3] @ (since.as_matrix() - np.eye(3)).transpose(0, 2, 1)
    moves += (shifts - rows[:, manifolds.PLACE, :3])[:, None]
    is_kept = lengths(moves) < 2 * manifolds.REUSE_FLAT * rigid.pieces.sizes[a, None]
    gaps = points[..., 3] + is_kept * dots(moves, rows[:, None, manifolds.NORMAL, :3])
    return float(-gaps[np.arange(POINTS) < candidates[:, manifolds.COUNT, None]].min())


def _points_near_solids(world: World, within: float) -> Iterator[tuple[Floats, Floats]]:
    """For each solid: some points, and their depths. Sorted along X, a body need test only a slab of them."""
    balls = np.concatenate([np.zeros((0, 4)), *_balls(world)]) if len(world.colliders) else np.zeros((0, 4))
    if not len(balls):
        return
    balls, (origins, orientations) = balls[np.argsort(balls[:, 0])], world.poses
    along, thickest = balls[:, 0].copy(), balls[:, 3].max() + within
    rotations, reaches = Rotation.from_quat(orientations).as_matrix(), dict[object, float]()
    for solid, origin, rotation in zip(world.colliders.solids, origins, rotations, strict=True):
        if not isinstance(solid, RigidBody):
            yield balls[:, :3], origin[2] + balls[:, 3] - balls[:, 2]
            continue
        if solid.shape not in reaches:
            reaches[solid.shape] = float(lengths(np.abs(bounds_of(solid.shape)).max(axis=0))) + thickest
        reach = reaches[solid.shape]
        slab = balls[slice(*along.searchsorted([origin[0] - reach, origin[0] + reach]))]
        if len(near := slab[lengths(slab[:, :3] - origin) < reach]):
            places = np.einsum("px,xy->py", near[:, :3] - origin, rotation)
            yield near[:, :3], near[:, 3] - distances_to(solid.shape, places)


def _balls(world: World) -> Iterator[Floats]:
    """The centres and the radii of the points that solids keep out."""
    if system := world.deformables:
        radii = np.concatenate([np.full(len(each), each.skin.margin) for each in world.sets])
        is_free = system.points.movable[:-1] & (system.ties.passed_solids() == NOWHERE)
        if world.barrier:
            is_free &= ~world.barrier.tangles.flags[0]
        yield np.column_stack([system.read_positions(), radii])[is_free]
    for swarm in world.swarms:
        anchors, offsets, radii = swarm.flock.anchors.read(), swarm.flock.offsets.read(), swarm.traits.read()
        balls = np.column_stack([np.add(anchors, offsets, dtype=float)[:, :3], radii[:, 0]])
        yield balls[(offsets[:, 3] > 0) & (radii[:, 0] > 0)]
