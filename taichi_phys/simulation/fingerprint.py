"""What makes two scenes the same, for a checkpoint: every value that the motion depends on."""

import dataclasses
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from taichi_phys import checks
from taichi_phys.errors import count_of
from taichi_phys.scene.emitter import Emitter
from taichi_phys.scene.forces import Force, Influence
from taichi_phys.scene.objects import SceneItem
from taichi_phys.scene.robot import Robot
from taichi_phys.scene.scene import Scene
from taichi_phys.scene.shapes import Compound
from taichi_phys.scene.skeleton import Skeleton
from taichi_phys.scene.springs import Springs

Description: TypeAlias = list[tuple[str, dict[str, str]]]
"""The scene and then each object: its label, and its fields as text."""

COSMETIC = {"name", "color", "camera", "objects", "visible", "trail", "visuals"}
DECIMALS = 9
"""Arrays are rounded, since the last bits of a sine differ between machines."""


def describe(scene: Scene, objects: Sequence[SceneItem], time: float) -> Description:
    """A function of time is known by its values at the start and at `time`, and a Force's by its name."""
    numbers = {item: index for index, item in enumerate(scene.objects)}
    return [(checks.label(item), dict(_fields(item, "", time, numbers))) for item in (scene, *objects)]


def first_difference(saved: Description, ours: Description) -> str | None:
    """Fields that a later release added are not in an older file, and are not compared."""
    if len(saved) != len(ours):
        return f"it has {count_of(len(saved) - 1, 'object')}, and this one has {len(ours) - 1}"
    for (_, was), (label, now) in zip(saved, ours, strict=True):
        for field, value in was.items():
            if now.get(field) != value:
                return f"{label} had {field} = {value}, and now has {now.get(field)}"
    return None


def _fields(
    descriptor: Any, prefix: str, time: float, numbers: Mapping[SceneItem, int]
) -> Iterator[tuple[str, str]]:
    yield f"{prefix}type", type(descriptor).__name__
    for field in dataclasses.fields(descriptor):
        if field.name in COSMETIC or field.name.startswith("_"):
            continue
        value = getattr(descriptor, field.name)
        if isinstance(descriptor, Influence | Springs | Emitter) and field.name in ("on", "particles", "obj"):
            yield prefix + field.name, str(sorted(numbers[item] for item in descriptor._needs))
        elif isinstance(descriptor, Robot) and field.name == "avoid":
            yield prefix + field.name, str([numbers[item] for item in value])
        elif isinstance(descriptor, Skeleton):
            for index, link in enumerate(value):
                yield from _fields(link, f"{prefix}links[{index}].", time, numbers)
        elif isinstance(descriptor, Force):
            yield prefix + field.name, value.__name__
        elif isinstance(value, SceneItem):
            yield prefix + field.name, str(numbers[value])
        elif isinstance(descriptor, Compound):
            for index, (shape, *pose) in enumerate(value):
                yield f"{prefix}parts[{index}].pose", " ".join(map(_text, pose))
                yield from _fields(shape, f"{prefix}parts[{index}].", time, numbers)
        elif callable(value):
            sample = getattr(descriptor, "_target_at", value) if field.name == "target" else value
            answers = [answer for moment in (0.0, time) if (answer := sample(moment)) is not None]
            samples = [np.ravel(part) for each in answers for part in (each if np.iterable(each) else [each])]
            yield prefix + field.name, _digest(np.concatenate([(), *samples]))
        elif dataclasses.is_dataclass(value):
            yield from _fields(value, f"{prefix}{field.name}.", time, numbers)
        else:
            yield prefix + field.name, _text(value)


def _text(value: object) -> str:
    if isinstance(value, np.ndarray):
        is_amounts = value.ndim == 1 and value.dtype.kind == "f"  # such as masses, which may be of any size
        return _digest(np.log(np.abs(value) + checks.SMALLEST_VALUE) if is_amounts else value)
    if isinstance(value, tuple):
        return f"({', '.join(_text(_rounded(part)) for part in value)})"
    return f"{value:.9g}" if isinstance(value, float) else str(value)


def _rounded(part: object) -> object:
    return round(part, DECIMALS) + 0.0 if isinstance(part, float | int) else part


def _digest(values: Any) -> str:
    rounded = np.ascontiguousarray(np.round(np.asarray(values, float), DECIMALS) + 0.0, "<f8")
    return f"<{len(values)} rows, {hashlib.sha256(rounded.tobytes()).hexdigest()[:16]}>"
