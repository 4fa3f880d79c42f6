"""The arguments of a ray cast, checked and broadcast."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from taichi_phys import checks
from taichi_phys.arrays import Flags, Floats, lengths
from taichi_phys.errors import SceneError
from taichi_phys.scene.objects import SceneItem


class Rays(NamedTuple):
    """A row for each."""

    origins: Floats
    directions: Floats
    """Unit."""
    limits: Floats
    shape: tuple[int, ...]
    """Of the batch, as it was given."""


def checked_rays(origins: ArrayLike, directions: ArrayLike, max_distance: ArrayLike) -> Rays:
    starts = checks.checked("raycast", "origins", origins, _vectors)
    ways = checks.checked("raycast", "directions", directions, _directions)
    limits = checks.checked("raycast", "max_distance", max_distance, _distances)
    try:
        shape = np.broadcast_shapes(starts.shape, ways.shape)[:-1]
    except ValueError:
        raise SceneError(
            f"raycast: origins has the shape {starts.shape}, and directions {ways.shape}. "
            "Give as many of each, or one of either, or shapes that broadcast."
        ) from None
    try:
        limits = np.broadcast_to(limits, shape)
    except ValueError:
        raise SceneError(
            f"raycast: max_distance has the shape {limits.shape}, and the rays {shape}. "
            "Give one number, or one for each ray."
        ) from None
    starts, ways = (np.broadcast_to(part, (*shape, 3)).reshape(-1, 3) for part in (starts, ways))
    return Rays(starts, ways, limits.reshape(-1), shape)


def scene_items(value: Any) -> list[SceneItem]:
    items = checks.one_or_several(value)
    for index, item in enumerate(items):
        if not isinstance(item, SceneItem):
            raise checks.Invalid(
                f"holds {checks.shown(item)} at index {index}. Give objects, as scene.add() returned them."
            )
    return items


def _vectors(value: object) -> Floats:
    array = checks.numbers_array(value)
    if array.shape[-1:] != (3,):
        raise checks.Invalid(f"must have the shape (3,) or (..., 3), not {array.shape}.")
    if not (is_finite := np.abs(array) <= checks.LARGEST_VALUE).all():
        raise _refusal(array, np.asarray(~is_finite.all(axis=-1)), "Every value must be finite.")
    return array


def _directions(value: object) -> Floats:
    array = _vectors(value)
    sizes = np.abs(array) @ np.ones(3)  # squares of tiny parts would vanish
    if not sizes.all():
        raise _refusal(array, sizes == 0, "A direction needs some length: leave that ray out.")
    array /= sizes[..., None]
    return array / lengths(array)[..., None]


def _distances(value: object) -> Floats:
    if not checks.is_sequence(value):
        return np.array(checks.non_negative_or_infinite(value))
    array = checks.numbers_array(value)
    if not (array >= 0).all():
        raise _refusal(array, ~(array >= 0), "Each must be 0 or more; inf is no limit.")
    return array


def _refusal(array: Floats, is_bad: Flags, cure: str) -> checks.Invalid:
    if not is_bad.ndim:
        return checks.Invalid(f"is {checks.shown(array)}. {cure}")
    index = tuple(np.argwhere(is_bad)[0].tolist())
    return checks.Invalid(
        f"holds {checks.shown(array[index])} at index {index if len(index) > 1 else index[0]}. {cure}"
    )
