"""How much hangs from what a hand holds, or lies on it, and making points that heavy for a frame."""

import contextlib
from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from taichi_phys.arrays import Floats, Ints, lengths, upward
from taichi_phys.geometry import topology
from taichi_phys.runtime.memory import Buffer
from taichi_phys.scene.bodies import is_dynamic
from taichi_phys.scene.joints import Joint
from taichi_phys.scene.objects import SceneItem
from taichi_phys.scene.seam import Seam
from taichi_phys.scene.springs import Springs
from taichi_phys.simulation.world import World

HEAP, HEAVIEST = 0.5, 100
"""What lies on cloth is no higher above it than this share of its size, and counts for at most so many times
its mass. That spares cloth which only hangs under something."""


def load_on(world: World, item: SceneItem) -> float:
    """kg: it, and all that joints, seams and attachments make move with it. Zero for loose particles."""
    masses: dict[object, float] = {each.item: each.masses.sum() for each in world.sets}
    if world.rigid:
        masses |= zip(world.rigid.bodies.solids, world.rigid.bodies.masses.tolist(), strict=True)
    pairs: list[tuple[object, object]] = [(tie.obj, tie.body) for tie in world.holding.grips]
    broken = world.broken_joints
    for each in world.objects:
        if isinstance(each, Joint) and each not in broken:
            pairs.append((each.a, each.b))
        elif isinstance(each, Seam):
            pairs.append((each.cloth_a, each.cloth_b))
        elif isinstance(each, Springs):
            swarm, index = world.home_of(each.particles)
            masses[each.particles] = swarm.masses(index)[np.unique(np.asarray(each.pairs))].sum()
    numbers = {each: number for number, each in enumerate(masses) if masses[each]}
    links = np.array([(numbers[a], numbers[b]) for a, b in pairs if a in numbers and b in numbers], int)
    groups = topology.components(len(masses), links.reshape(-1, 2))
    return (
        float(np.array([*masses.values()])[groups == groups[numbers[item]]].sum()) if item in numbers else 0.0
    )


def lying_on(world: World, index: int) -> float:
    """kg: the bodies, particles and other points that are straight above `world.sets[index]`, and near."""
    (span, each), points = world.parts[index], world.point_positions()
    others = [(points[part], other.masses) for part, other in world.parts if other is not each]
    for cloud in world.clouds():
        swarm, number = world.home_of(cloud.matter)
        others.append((cloud.positions, swarm.masses(number)))
    if bodies := world.rigid and world.rigid.bodies:
        loose = np.flatnonzero([is_dynamic(solid) for solid in bodies.solids])
        others.append((bodies.positions(loose), bodies.masses[loose]))
    if not others or not world.gravity.any():
        return 0.0
    places, masses = map(np.concatenate, zip(*others, strict=True))
    own, up = points[span], upward(world.gravity)
    level = np.eye(3) - np.outer(up, up)
    corners = own[each.skin.triangles]
    spacing = np.median(lengths(corners[:, 1] - corners[:, 0]))
    gaps, below = KDTree(own @ level).query(places @ level)
    heights = (places - own[below]) @ up
    is_on = (gaps < spacing) & (heights > -spacing) & (heights < HEAP * lengths(np.ptp(own, axis=0)))
    return float(min(masses[is_on].sum(), HEAVIEST * each.masses.sum()))


@contextlib.contextmanager
def weighted(offsets: Buffer, points: Ints, load: float) -> Iterator[None]:
    """Share a load among some points, but make none lighter. A tear or an emitter may free the buffer."""

    def write(inverse_masses: Floats) -> None:
        values = offsets.read()
        values[points, 3] = inverse_masses
        offsets.write(values)

    if not (load and len(points)):
        yield
        return
    own = offsets.take(points)[:, 3]
    write(np.minimum(own, len(points) / load))
    try:
        yield
    finally:
        if offsets.storage is not None:
            write(own)
