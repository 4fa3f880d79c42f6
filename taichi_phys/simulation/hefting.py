"""How much hangs from what a hand holds, and making points that heavy for a frame."""

import contextlib
from collections.abc import Iterator

import numpy as np

from taichi_phys.arrays import Floats, Ints
from taichi_phys.geometry import topology
from taichi_phys.runtime.memory import Buffer
from taichi_phys.scene.joints import Joint
from taichi_phys.scene.objects import SceneItem
from taichi_phys.scene.seam import Seam
from taichi_phys.scene.springs import Springs
from taichi_phys.simulation.world import World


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
