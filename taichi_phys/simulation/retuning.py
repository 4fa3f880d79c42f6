"""Other substeps, iterations, gravity or wind for a running simulation: a new world, in the old state."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.arrays import Floats, lengths
from taichi_phys.interrupts import interrupts_deferred
from taichi_phys.particles.fluid_system import FluidSystem
from taichi_phys.particles.grain_system import GrainSystem
from taichi_phys.particles.soft_solid import SoftSolid
from taichi_phys.particles.soft_system import SoftSystem
from taichi_phys.particles.strand import Strand
from taichi_phys.rigid import manifolds
from taichi_phys.scene.forces import Wind, wind_in
from taichi_phys.scene.objects import SceneItem
from taichi_phys.scene.scene import Scene
from taichi_phys.simulation import state
from taichi_phys.simulation.simulation import Simulation
from taichi_phys.simulation.state import State
from taichi_phys.simulation.world import World

ADDED_WIND = "added while running"
"""The name of the Wind in a scene that had none."""


def retune(
    sim: Simulation,
    *,
    substeps: int | None,
    iterations: int | None,
    gravity: ArrayLike,
    wind: ArrayLike | None,
) -> None:
    """Counts that are None are picked. `wind` is the air's mean velocity, and None is zero.

    Handles from before are closed. A run that has diverged has no state to keep, and starts again.
    A value that is refused changes nothing.
    """
    old = sim._world
    solver = replace(old.scene.solver, substeps=substeps, iterations=iterations)
    objects = _with_wind(old.described, wind)
    new = World(
        Scene(gravity=gravity, solver=solver, camera=old.scene.camera, objects=objects), old.whole_sets
    )
    if not old.has_diverged:
        _carry_over(old, new)
    with interrupts_deferred():
        sim.close()
        sim._built = new
        sim._record()


def _with_wind(objects: tuple[SceneItem, ...], wind: ArrayLike | None) -> tuple[SceneItem, ...]:
    """Still air drags, so a Wind that was added goes again when it drops."""
    velocity = (0.0, 0.0, 0.0) if wind is None else checks.checked("retune", "wind", wind, checks.vector)
    own = tuple(item for item in objects if not (isinstance(item, Wind) and item.name == ADDED_WIND))
    if wind_in(own):
        return tuple(replace(item, velocity=velocity) if isinstance(item, Wind) else item for item in own)
    return (*own, Wind(velocity, name=ADDED_WIND)) if any(velocity) else own


def _carry_over(old: World, new: World) -> None:
    carried = {name: values.copy() for name, values in state.read_all(old).items()}
    new.start_over(old.sets, old.time)
    new.frame = old.frame
    for name in (name for name in carried if name.endswith(".memos")):
        carried[name][:] = 0  # they are accelerations, under the old forces
    if old.deformables and new.deformables:
        ratio = old.plan.points.substeps / new.plan.points.substeps
        _rescale_ropes(carried, old, ratio)
        _rescale_soft_bodies(carried, old, new, ratio)
    if old.rigid and new.rigid:
        _rescale_bodies(carried, new.rigid.step / old.rigid.step)
    for before, after in zip(old.swarms, new.swarms, strict=True):
        ratio = after.clock.step / before.clock.step
        if isinstance(after, GrainSystem):
            _rescale_grains(carried, after.roster.radii()[after.roster.all_slots(old.time)], ratio)
        elif isinstance(after, FluidSystem) and ratio < 1:
            carried["fluid.velocities"][:, 3] = 0  # it is now stiffer, and eases out of its squeeze
    state.write_all(new, carried)
    if new.rigid:
        new.rigid.bodies.wake()


def _rescale_ropes(carried: State, old: World, ratio: float) -> None:
    """`ratio` is the new substep's length over the old one's, here and below."""
    step = old.plan.points.pace.step
    for index in range(sum(isinstance(each, Strand) for each in old.sets)):
        for part, power in ("tensions", 2), ("pulls", 2), ("spins", 1):
            if (name := f"rope{index}.{part}") in carried:
                carried[name] *= ratio**power
        if (name := f"rope{index}.links") in carried:  # as they were one substep ago
            carried[name] += (1 - ratio) * step * np.diff(carried[f"rope{index}.velocities"], axis=0)


def _rescale_soft_bodies(carried: State, old: World, new: World, ratio: float) -> None:
    """One that goes from sweeps to the implicit step, or back, is measured afresh."""
    assert new.deformables is not None
    for system in (each for each in new.deformables.materials if isinstance(each, SoftSystem)):
        solids = [(span, each) for span, each in old.parts if isinstance(each, SoftSolid)]
        for index, (span, solid) in enumerate(solids):
            if solid.is_resolved(old.plan.points.pace) != solid.is_resolved(new.plan.points.pace):
                carried |= system.put_at(index, old.point_positions()[span])
            elif (name := f"soft{index}.guesses") in carried:
                carried[name][:, -3:] *= ratio


def _rescale_bodies(carried: State, ratio: float) -> None:
    carried["contacts.manifolds"][:, manifolds.PRESS :] *= ratio
    for name, power in ("joints.impulses", 1), ("bodies.shortfalls", 2):
        if name in carried:
            carried[name] *= ratio**power


def _rescale_grains(carried: State, radii: Floats, ratio: float) -> None:
    """A contact's force is its depth over the substep squared. A dent takes up the rest of the overlap."""
    pairs, memories = carried["grains.pairs"], carried["grains.memories"]
    ends = np.add(carried["grains.anchors"], carried["grains.offsets"], dtype=float)[pairs, :3]
    overlaps = radii[pairs].sum(axis=1) - lengths(ends[:, 1] - ends[:, 0])
    depths = (overlaps - memories[:, 3]).clip(0)
    memories[:, :3] *= ratio**2
    memories[:, 3] = (memories[:, 3] + (1 - ratio**2) * depths).clip(0)
