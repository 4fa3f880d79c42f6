"""Everything that a run goes on from, as named arrays.

They are by object, in the order of its mesh, and so do not depend on the back end or on how the solver lays
out its memory. docs/formats.md lists them.
"""

from typing import Any, TypeAlias

import numpy as np

from taichi_phys.arrays import Array, Floats, Ints
from taichi_phys.collision.colliders import Poses
from taichi_phys.interrupts import interrupts_deferred
from taichi_phys.particles.point_set import PointSet
from taichi_phys.particles.sheet import Sheet
from taichi_phys.simulation.world import World

State: TypeAlias = dict[str, Array]

PER_POINT = "anchors", "offsets", "velocities", "tangled", "memos", "lags", "buried"

LIP_GAP = 0.01
"""Of the way to its triangles' centres."""


def read_all(world: World) -> State:
    return read(world) | world.robots.read() | (world.rigid.read() if world.rigid else {})


def write_all(world: World, state: State) -> None:
    write(world, state)
    world.robots.write(state)
    if world.rigid:
        world.rigid.write(state)


def read(world: World) -> State:
    """All but the state of robots and dynamic bodies, which outlasts a rebuild."""
    poses = world.poses
    state: State = {"solids.positions": poses.positions, "solids.orientations": poses.orientations}
    if world.track:
        state["bodies.shortfalls"] = world.track.shortfalls.read().reshape(-1, 2, 4)[..., :3]
    state |= world.holding.read()
    for swarm in world.swarms:
        state |= swarm.read()
    return state | (world.deformables.read() if world.deformables else {})


def layout(
    world: World, sheets: list[Sheet], time: float, stored: State
) -> dict[str, tuple[tuple[int, ...], np.dtype[Any]]]:
    """The shape and the type that each stored array must have, for these sheets and that time."""
    rows = {f"cloth{index}.{part}": len(sheet) for index, sheet in enumerate(sheets) for part in PER_POINT}
    rows |= {f"cloth{index}.bending_dampers": len(sheet.hinges.corners) for index, sheet in enumerate(sheets)}
    for swarm, roster in zip(world.swarms, world.plan.swarms.rosters(time), strict=True):
        rows |= swarm.rows_of(len(roster.all_slots(time)), stored)
    pairs = len(np.atleast_1d(stored.get("contacts.pairs", ())))
    rows |= {"contacts.pairs": pairs, "contacts.manifolds": pairs}
    outlined = len(np.atleast_1d(stored.get("outlines.anchors", ())))
    rows |= {"outlines.anchors": outlined, "outlines.offsets": outlined}
    fixed = {name: now for name, now in read_all(world).items() if not name.endswith(".repinned")}
    return {name: ((rows.get(name, len(now)), *now.shape[1:]), now.dtype) for name, now in fixed.items()}


def write(world: World, state: State) -> None:
    """The world must have been built for the state's triangles, and be at its time."""
    world.colliders.place(Poses(state["solids.positions"], state["solids.orientations"]))
    if world.track:
        world.track.shortfalls.write(np.pad(state["bodies.shortfalls"].reshape(-1, 3), ((0, 0), (0, 1))))
    world.holding.write(state)
    for swarm in world.swarms:
        swarm.write(state, world.time)
    if world.deformables:
        world.deformables.write(state)


def with_sheets(world: World, sheets: list[Sheet]) -> list[PointSet]:
    return [*sheets, *world.sets[len(sheets) :]]


def make_room(world: World, until: float) -> None:
    """For all that the emitters will have added by a time."""
    if not world.is_built_for(world.sets, until):
        world.plan.swarms.rosters(until)  # refuses too many before anything is changed
        with interrupts_deferred():
            state = read(world)
            world.build(world.sets, until)
            write(world, state)


def tear(world: World, triangles: list[Ints]) -> None:
    """Go on with these triangles. Each new point starts as the one that it was split from."""
    state, before = read(world), world.sheets
    world.build(
        with_sheets(world, [old.torn(new) for old, new in zip(before, triangles, strict=True)]), world.time
    )
    for index, (old, new) in enumerate(zip(before, world.sheets, strict=True)):
        parents = np.arange(len(new))
        parents[new.surface.triangles] = old.surface.triangles
        names = [f"cloth{index}.{part}" for part in PER_POINT]
        state |= {name: state[name][parents] for name in names if name in state}
        if new is not old:
            _part_lips(state[f"cloth{index}.anchors"], state[f"cloth{index}.offsets"], new, parents)
            positions = np.add(state[f"cloth{index}.anchors"], state[f"cloth{index}.offsets"], dtype=float)
            state[f"cloth{index}.bending_dampers"] = new.hinges.strains(positions)
    write(world, state)


def repin(world: World, index: int, point: int) -> None:
    """Pin a point of a sheet where it is, or let it go if it is a pin."""
    state, sheets = read(world), list(world.sheets)
    old, name = sheets[index], f"cloth{index}"
    sheets[index] = new = old.with_pins({**old.repinned, point: point not in old.pins})
    if point in new.pins:
        state[f"{name}.velocities"][point] = 0
    if not np.array_equal(old.hinges.corners, new.hinges.corners):  # there are none within a clamp
        positions = np.add(state[f"{name}.anchors"], state[f"{name}.offsets"], dtype=float)
        state[f"{name}.bending_dampers"] = new.hinges.strains(positions)
    world.build(with_sheets(world, sheets), world.time)
    write(world, state)


def _part_lips(anchors: Floats, offsets: Floats, sheet: Sheet, parents: Ints) -> None:
    """Draw each split point a little into its own triangles, so that the lips of a tear have sides."""
    triangles, positions = sheet.surface.triangles, np.add(anchors, offsets, dtype=float)
    inwards = np.zeros_like(positions)
    np.add.at(inwards, triangles, positions[triangles].mean(axis=1, keepdims=True) - positions[triangles])
    is_split = np.bincount(parents)[parents] > 1
    offsets[is_split] += (
        LIP_GAP * inwards[is_split] / np.bincount(triangles.ravel(), minlength=len(sheet))[is_split, None]
    )
