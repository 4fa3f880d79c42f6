"""Checkpoints: a NumPy archive of plain arrays, whose layout docs/formats.md gives.

State is stored by object, in the order of its mesh, so a file does not depend on the back end or on how
the solver lays out its memory.
"""

import io
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from taichi_phys.arrays import Array
from taichi_phys.collision.colliders import Poses
from taichi_phys.errors import SceneError
from taichi_phys.files import Staging, read_bytes
from taichi_phys.simulation import fingerprint
from taichi_phys.simulation.world import World

FORMAT = "taichi_phys checkpoint"
VERSION = 1

DAMAGE = (zipfile.BadZipFile, zlib.error, OSError, EOFError, ValueError, LookupError, TypeError, RuntimeError)


def save(world: World, path: Path) -> None:
    state = _state(world)
    if not all(np.isfinite(values).all() for values in state.values()):
        raise SceneError(f"Cannot save '{path}': the simulation has diverged. Reset or restore it first.")
    scene = fingerprint.describe(world.scene, world.objects, world.time)
    header = {"format": FORMAT, "version": VERSION, "frame": world.frame, "scene": scene}
    members: dict[str, Any] = {"header": np.array(json.dumps(header)), **state}
    staging = Staging(path)
    try:
        staged = staging.folder / "checkpoint.npz"
        np.savez(staged, **members)
        staging.publish(staged, path.name)
    except OSError as error:
        raise SceneError(f"Cannot write '{path}': {error.strerror}. Choose another path.") from None
    finally:
        staging.discard()


def restore(world: World, path: Path) -> None:
    """Everything is checked before anything is changed."""
    header, state = _read(path)
    frame = header["frame"]
    ours = fingerprint.describe(world.scene, world.objects, frame * world.plan.frame)
    if difference := fingerprint.first_difference(header["scene"], ours):
        raise SceneError(f"'{path}' is of a different scene: {difference}. Build the scene as it was saved.")
    for name, current in _state(world).items():
        stored = state.get(name)
        if stored is None or (stored.shape, stored.dtype) != (current.shape, current.dtype):
            raise SceneError(f"'{path}' is damaged: '{name}' is missing or misshapen. Save it again.")
        if not np.isfinite(stored).all():
            raise SceneError(f"'{path}' is damaged: '{name}' is not finite. Save it again.")

    def joined(part: str) -> Array:
        return np.concatenate([state[f"cloth{index}.{part}"] for index in range(len(world.sheets))])

    world.frame = frame
    world.colliders.place(Poses(state["solids.positions"], state["solids.orientations"]))
    if world.cloth:
        world.points.write_split_positions(joined("anchors"), joined("offsets"))
        world.points.write_velocities(joined("velocities"))
        world.cloth.stretch.write_dampers(joined("stretch_dampers"))
        world.cloth.bending.write_dampers(joined("bending_dampers"))


def _state(world: World) -> dict[str, Array]:
    poses = world.colliders.poses
    state: dict[str, Array] = {"solids.positions": poses.positions, "solids.orientations": poses.orientations}
    if cloth := world.cloth:
        anchors, offsets = world.points.read_split_positions()
        parts = {
            "anchors": (anchors, world.spans),
            "offsets": (offsets, world.spans),
            "velocities": (world.points.read_velocities().astype(np.float32), world.spans),
            "stretch_dampers": (cloth.stretch.read_dampers(), cloth.stretch.rows),
            "bending_dampers": (cloth.bending.read_dampers(), cloth.bending.rows),
        }
        for part, (values, spans) in parts.items():
            state |= {f"cloth{index}.{part}": values[span] for index, span in enumerate(spans)}
    return state


def _read(path: Path) -> tuple[dict[str, Any], dict[str, Array]]:
    data = read_bytes(path)
    try:
        with np.load(io.BytesIO(data), allow_pickle=False) as archive:
            header = json.loads(str(archive["header"]))
            if header["format"] != FORMAT:
                raise ValueError(header["format"])
            is_newer = header["version"] > VERSION
            if not is_newer:
                if not isinstance(header["frame"], int) or header["frame"] < 0:
                    raise ValueError(header["frame"])
                header["scene"] = [(str(label), dict(fields)) for label, fields in header["scene"]]
                return header, {name: archive[name] for name in archive.files}
    except DAMAGE:
        raise SceneError(f"'{path}' is not a checkpoint, or is cut short. Save it again.") from None
    raise SceneError(
        f"'{path}' is a version {header['version']} checkpoint, and this release reads up to {VERSION}. "
        "Upgrade taichi-phys."
    )
