"""Everything that a run goes on from, as named arrays.

They are by object, in the order of its mesh, and so do not depend on the back end or on how the solver lays
out its memory. docs/formats.md lists them.
"""

from typing import Any, TypeAlias

import numpy as np

from taichi_phys.arrays import Array, Floats, Ints
from taichi_phys.collision.colliders import Poses
from taichi_phys.particles.sheet import Sheet
from taichi_phys.simulation.world import World

State: TypeAlias = dict[str, Array]

PER_POINT = "anchors", "offsets", "velocities", "tangled"

LIP_GAP = 0.01
"""Of the way to its triangles' centres."""


def read(world: World) -> State:
    poses = world.colliders.poses
    state: State = {"solids.positions": poses.positions, "solids.orientations": poses.orientations}
    if not (cloth := world.cloth):
        return state
    anchors, offsets = world.points.read_split_positions()
    tangled, state["solids.tangled"] = (
        world.barrier.tangles.flags if world.barrier else _nothing_tangled(world)
    )
    parts = {
        "anchors": (anchors, world.spans),
        "offsets": (offsets, world.spans),
        "velocities": (world.points.read_velocities().astype(np.float32), world.spans),
        "tangled": (tangled, world.spans),
        "stretch_dampers": (cloth.stretch.read_dampers(), cloth.stretch.rows),
        "bending_dampers": (cloth.bending.read_dampers(), cloth.bending.rows),
    }
    for part, (values, spans) in parts.items():
        state |= {f"cloth{index}.{part}": values[span] for index, span in enumerate(spans)}
    for index, sheet in enumerate(world.sheets):
        state[f"cloth{index}.triangles"] = sheet.surface.triangles.astype(np.int32)
    if cloth.stitches:
        state["seams.lengths"] = cloth.stitches.read_state()
    return state


def layout(world: World, sheets: list[Sheet]) -> dict[str, tuple[tuple[int, ...], np.dtype[Any]]]:
    """The shape and the type of each array, were the world built with these sheets."""
    rows = {f"cloth{index}.{part}": len(sheet) for index, sheet in enumerate(sheets) for part in PER_POINT}
    rows |= {f"cloth{index}.bending_dampers": len(sheet.hinges.corners) for index, sheet in enumerate(sheets)}
    return {
        name: ((rows.get(name, len(now)), *now.shape[1:]), now.dtype) for name, now in read(world).items()
    }


def write(world: World, state: State) -> None:
    """The world must have been built for the state's triangles."""

    def joined(part: str) -> Array:
        return np.concatenate([state[f"cloth{index}.{part}"] for index in range(len(world.sheets))])

    world.colliders.place(Poses(state["solids.positions"], state["solids.orientations"]))
    if cloth := world.cloth:
        world.points.write_split_positions(joined("anchors"), joined("offsets"))
        world.points.write_velocities(joined("velocities"))
        cloth.stretch.write_dampers(joined("stretch_dampers"))
        cloth.bending.write_dampers(joined("bending_dampers"))
        if cloth.stitches:
            cloth.stitches.write_state(state["seams.lengths"])
        if world.barrier:
            world.barrier.tangles.resume(joined("tangled"), state["solids.tangled"])


def tear(world: World, triangles: list[Ints]) -> None:
    """Go on with these triangles. Each new point starts as the one that it was split from."""
    state, before = read(world), world.sheets
    world.build([sheet.torn(new) for sheet, new in zip(before, triangles, strict=True)])
    for index, (old, new) in enumerate(zip(before, world.sheets, strict=True)):
        parents = np.arange(len(new))
        parents[new.surface.triangles] = old.surface.triangles
        state |= {f"cloth{index}.{part}": state[f"cloth{index}.{part}"][parents] for part in PER_POINT}
        if new is not old:
            _part_lips(state[f"cloth{index}.anchors"], state[f"cloth{index}.offsets"], new, parents)
            positions = np.add(state[f"cloth{index}.anchors"], state[f"cloth{index}.offsets"], dtype=float)
            state[f"cloth{index}.bending_dampers"] = new.hinges.strains(positions)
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


def _nothing_tangled(world: World) -> tuple[Array, Array]:
    return np.zeros(world.points.count, bool), np.zeros(len(world.colliders), bool)
