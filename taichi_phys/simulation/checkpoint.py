"""Checkpoints: a header and the state, in a NumPy archive. docs/formats.md gives the layout."""

import io
import json
import tokenize
import zipfile
import zlib
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from taichi_phys.arrays import Array, lengths
from taichi_phys.errors import SceneError
from taichi_phys.files import MOST_BYTES, reading, replacing
from taichi_phys.particles.sheet import Sheet
from taichi_phys.simulation import fingerprint, state
from taichi_phys.simulation.world import World

FORMAT = "taichi_phys checkpoint"
VERSION = 1

MOST_FRAMES = 2**40

DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError),  # of an archive
    *(ValueError, LookupError, TypeError, OverflowError, SyntaxError, tokenize.TokenError),  # of a member
)


def save(world: World, path: Path) -> None:
    arrays = state.read_all(world)
    if not all(np.isfinite(values).all() for values in arrays.values()):
        raise SceneError(f"Cannot save '{path}': the simulation has diverged. Reset or restore it first.")
    scene = fingerprint.describe(world.scene, world.described, world.time)
    header = {"format": FORMAT, "version": VERSION, "frame": world.frame, "scene": scene}
    members: dict[str, Any] = {"header": np.array(json.dumps(header)), **arrays}
    with replacing(path) as file:
        np.savez(file, **members)


def restore(world: World, path: Path) -> None:
    """Everything is checked before anything is changed."""
    header, stored = _read(path)
    frame = header["frame"]
    time = frame * world.dt
    ours = fingerprint.describe(world.scene, world.described, time)
    if difference := fingerprint.first_difference(header["scene"], ours):
        raise SceneError(f"'{path}' is of a different scene: {difference}. Build the scene as it was saved.")
    try:
        whole = [each for each in world.whole_sets if isinstance(each, Sheet)]
        sheets = [_torn(sheet, stored[f"cloth{index}.triangles"]) for index, sheet in enumerate(whole)]
    except (KeyError, ValueError):
        raise SceneError(f"'{path}' is damaged: its triangles are not the scene's. Save it again.") from None
    for index, sheet in enumerate(sheets):
        pins = stored.get(f"cloth{index}.repinned", np.zeros((0, 2), np.int32))
        if pins.shape[1:] != (2,) or pins.dtype != np.int32 or ((pins < 0) | (pins >= (len(sheet), 2))).any():
            raise SceneError(f"'{path}' is damaged: its pins are not the scene's points. Save it again.")
        sheets[index] = sheet.with_pins({point: bool(is_pin) for point, is_pin in pins.tolist()})
    for name, (shape, kind) in state.layout(world, sheets, time, stored).items():
        if name not in stored or (stored[name].shape, stored[name].dtype) != (shape, kind):
            raise SceneError(f"'{path}' is damaged: '{name}' is missing or misshapen. Save it again.")
        if not np.isfinite(stored[name]).all():
            raise SceneError(f"'{path}' is damaged: '{name}' is not finite. Save it again.")
        if name.endswith(".orientations") and (np.abs(lengths(stored[name]) - 1) > 0.1).any():
            raise SceneError(f"'{path}' is damaged: '{name}' are not rotations. Save it again.")
    if world.rigid and not world.rigid.accepts(stored):
        raise SceneError(f"'{path}' is damaged: its contacts are not the scene's. Save it again.")
    world.start_over(state.with_sheets(world, sheets), time)
    world.frame = frame
    state.write_all(world, stored)


def _torn(sheet: Sheet, triangles: Array) -> Sheet:
    """Raises ValueError unless the triangles are the sheet's, with some points split."""
    own, count = sheet.surface.triangles, len(sheet)
    if triangles.shape != own.shape or triangles.dtype != np.int32 or triangles.min() < 0:
        raise ValueError
    added, first = np.unique(triangles[triangles >= count], return_index=True)
    parents = np.r_[:count, own[triangles >= count][first]]
    if not (
        np.array_equal(added, np.arange(count, len(parents))) and np.array_equal(parents[triangles], own)
    ):
        raise ValueError
    return sheet.torn(triangles.astype(int))


def _read(path: Path) -> tuple[dict[str, Any], dict[str, Array]]:
    with reading(path) as file:
        try:
            stored = _members(file, path)
            header = json.loads(str(stored["header"]))
            if header["format"] != FORMAT:
                raise ValueError(header["format"])
            if header["version"] <= VERSION:
                if not isinstance(header["frame"], int) or not 0 <= header["frame"] <= MOST_FRAMES:
                    raise ValueError(header["frame"])
                header["scene"] = [(str(label), dict(fields)) for label, fields in header["scene"]]
                return header, stored
        except SceneError:
            raise
        except DAMAGE:
            raise SceneError(f"'{path}' is not a checkpoint, or is cut short. Save it again.") from None
    raise SceneError(
        f"'{path}' is a version {header['version']} checkpoint, and this release reads up to {VERSION}. "
        "Upgrade taichi-phys."
    )


def _members(file: BinaryIO, path: Path) -> dict[str, Array]:
    """`numpy.load` would unpack without end, and make room for whatever shape a member claims."""
    size = file.seek(0, io.SEEK_END)
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        for each in members:
            if (
                each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
                or each.compress_size > size
            ):
                raise ValueError(each.filename)
        if sum(each.file_size for each in members) > max(size, MOST_BYTES):
            raise SceneError(
                f"'{path}' is damaged, or too large: the limit is {MOST_BYTES / 1e6:,g} MB for a compressed "
                "checkpoint, once unpacked. Save it again."
            )
        return {each.filename.removesuffix(".npy"): _array(archive, each) for each in members}


def _array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    with archive.open(member) as stream:
        data = io.BytesIO(stream.read(member.file_size))
    np.lib.format.read_magic(data)
    shape, is_transposed, kind = np.lib.format.read_array_header_1_0(data)
    values = np.frombuffer(data.getvalue(), kind, offset=data.tell())  # which takes no pickled objects
    return values.reshape(shape, order="F" if is_transposed else "C").copy()
