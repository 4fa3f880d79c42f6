"""Checks that turn what a user passed into a clean value, or say what is wrong with it.

A check takes a value and returns its normal form. It raises `Invalid` with the rest of a sentence that
starts with the field's name; `checked` and `check_fields` add the object and the field.
"""

import math
import numbers
import operator
import reprlib
from collections.abc import Callable, Mapping, Set
from typing import Any, NamedTuple, TypeVar

import numpy as np
from PIL import ImageColor

from taichi_phys.arrays import Floats, Ints, read_only
from taichi_phys.errors import SceneError, suggestion

T = TypeVar("T")
LARGEST_VALUE = float(np.finfo(np.float32).max)
SMALLEST_VALUE = float(np.finfo(np.float32).tiny)
"""The solver works in f32, where anything outside these is infinite or zero."""

LEAST_DEGREES = 15.0
"""A number this large, where a few radians were expected, was probably meant in degrees."""


class Invalid(Exception):
    """What is wrong with a value, worded to follow the name of its field."""


class Limit(NamedTuple):
    """The most of something that is taken. It is checked before the memory for it is asked for."""

    most: int
    things: str
    place: str
    cure: str

    def require(self, count: float) -> None:
        if count > self.most:
            amount = f"{count:,.0f}" if count < 1e15 else "over 1e15"
            problem = f"comes to {amount} {self.things}, and the limit is {self.most:,} in {self.place}"
            raise Invalid(f"{problem}. {self.cure}")

    def on_rows(self, check: Callable[[Any], T]) -> Callable[[Any], T]:
        """A check that first counts a value's rows."""

        def count_first(value: object) -> T:
            self.require(operator.length_hint(value))
            return check(value)

        return count_first


def checked(owner: str, field: str, value: object, check: Callable[[Any], T]) -> T:
    try:
        return check(value)
    except Invalid as problem:
        raise SceneError(f"{owner}: {field} {problem}") from None


def check_fields(descriptor: object, **checks: Callable[[Any], object]) -> None:
    """Replace each named field of a frozen dataclass by its checked form."""
    for field, check in checks.items():
        value = checked(label(descriptor), field, getattr(descriptor, field), check)
        object.__setattr__(descriptor, field, value)


def label(descriptor: object) -> str:
    """How messages name an object: Cloth 'flag'."""
    name = getattr(descriptor, "name", None)
    return type(descriptor).__name__ + (f" {name!r}" if isinstance(name, str) else "")


def shown(value: object) -> str:
    """A value, short and on one line."""
    plain = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    return " ".join(reprlib.repr(plain).split())


def optional(check: Callable[[Any], T]) -> Callable[[Any], T | None]:
    return lambda value: None if value is None else check(value)


def _number(value: object) -> float:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise Invalid(f"must be a number, not {shown(value)}.")
    try:
        return float(value)
    except OverflowError:
        raise Invalid(f"must be within ±{LARGEST_VALUE:.2g}, not {shown(value)}.") from None


def finite(value: object) -> float:
    number = _number(value)
    if not math.isfinite(number):
        raise Invalid(f"must be a finite number, not {number:g}.")
    if abs(number) > LARGEST_VALUE:
        raise Invalid(f"must be within ±{LARGEST_VALUE:.2g}, not {number:g}.")
    return number


def positive(value: object) -> float:
    number = finite(value)
    if number <= 0:
        raise Invalid(f"must be greater than 0, not {number:g}.")
    if number < SMALLEST_VALUE:
        raise Invalid(f"must be at least {SMALLEST_VALUE:.2g}, not {number:g}.")
    return number


def non_negative(value: object) -> float:
    number = finite(value)
    if number < 0:
        raise Invalid(f"must be 0 or more, not {number:g}.")
    return number


def finite_or_infinite(value: object) -> float:
    return number if math.isinf(number := _number(value)) else finite(value)


def non_negative_or_infinite(value: object) -> float:
    return math.inf if _number(value) == math.inf else non_negative(value)


def positive_or_infinite(value: object) -> float:
    return math.inf if _number(value) == math.inf else positive(value)


def within(least: float, most: float) -> Callable[[Any], float]:
    def check(value: object) -> float:
        if not least <= (number := finite(value)) <= most:
            raise Invalid(f"must be from {least:g} to {most:g}, not {number:g}.")
        return number

    return check


def whole(minimum: int, maximum: float = math.inf) -> Callable[[Any], int]:
    def check(value: object) -> int:
        number = finite(value)
        if number != int(number) or number < minimum:
            raise Invalid(f"must be a whole number of {minimum} or more, not {number:g}.")
        if number > maximum:
            raise Invalid(f"must be at most {maximum:,}, not {int(number):,}.")
        return int(number)

    return check


def flag(value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise Invalid(f"must be True or False, not {shown(value)}.")
    return bool(value)


def one_of(*choices: str) -> Callable[[Any], str]:
    def check(value: object) -> str:
        if not isinstance(value, str) or value not in choices:
            raise Invalid(f"cannot be {shown(value)}. {suggestion(value, choices)}")
        return value

    return check


def instance_of(kind: type[T], example: str) -> Callable[[Any], T]:
    def check(value: object) -> T:
        if not isinstance(value, kind):
            raise Invalid(f"must be {example}, not {shown(value)}.")
        return value

    return check


def function_of_time(value: object) -> Callable[[float], Any]:
    if not callable(value):
        raise Invalid(f"must be a function of time, not {shown(value)}.")
    return value


def is_sequence(value: object) -> bool:
    """Whether a value has items in an order. Text, sets and dictionaries iterate too, but misleadingly."""
    return np.iterable(value) and not isinstance(value, str | bytes | Set | Mapping)


def one_or_several(value: Any) -> list[Any]:
    return list(value) if is_sequence(value) or isinstance(value, Set) else [value]


def several(count: int, check: Callable[[Any], T]) -> Callable[[Any], tuple[T, ...]]:
    def check_each(values: Any) -> tuple[T, ...]:
        if not is_sequence(values) or len(items := list(values)) != count:
            raise Invalid(f"must be {count} numbers, not {shown(values)}.")
        return tuple(check(item) for item in items)

    return check_each


vector = several(3, finite)


def direction(value: object) -> tuple[float, ...]:
    parts = vector(value)
    if not (size := math.hypot(*parts)):
        raise Invalid("is zero, and so has no direction. Give one such as (0, 0, 1).")
    return tuple(part / size for part in parts)


def interval(value: object) -> tuple[float, ...]:
    low, high = several(2, finite_or_infinite)(value)
    if low > high or low == math.inf or high == -math.inf:
        raise Invalid(f"must be (least, greatest), not ({low:g}, {high:g}).")
    return low, high


def quaternion(value: object) -> tuple[float, ...]:
    parts = several(4, finite)(value)
    size = math.hypot(*parts)
    if size == 0:
        raise Invalid("is a zero quaternion. The order is (x, y, z, w), and (0, 0, 0, 1) is no rotation.")
    if abs(parts[3]) >= LEAST_DEGREES and math.isclose(math.hypot(*parts[:3]), 1):
        raise Invalid(
            "looks like an axis and degrees, but is a quaternion (x, y, z, w). Use SciPy's "
            f"Rotation.from_rotvec({parts[3]:g} * np.array(axis), degrees=True).as_quat()."
        )
    return tuple(part / size for part in parts)


def color(value: object) -> tuple[float, ...]:
    if isinstance(value, str):
        try:
            return tuple(min(part / 255, 1.0) for part in ImageColor.getrgb(value)[:3])
        except ValueError:
            raise Invalid(f"cannot be {value!r}. Give a CSS name, '#rrggbb', or three numbers.") from None
    parts = several(3, non_negative)(value)
    if max(parts) > 1:
        raise Invalid(f"runs from 0 to 1, not to {max(parts):g}. Divide 8-bit values by 255.")
    return parts


def color_or_colors(count: int) -> Callable[[Any], tuple[float, ...] | Floats]:
    """One, or a list of `count`."""

    def check(value: Any) -> tuple[float, ...] | Floats:
        if not (is_sequence(value) and any(isinstance(each, str) or is_sequence(each) for each in value)):
            return color(value)
        if len(value) != count:
            raise Invalid(f"must be one colour, or one for each of the {count} vertices, not {len(value)}.")
        return read_only(np.array([*map(color, value)]))

    return check


def numbers_array(value: Any) -> Floats:
    try:
        array = np.asarray(value)
        # NumPy would parse text, drop imaginary parts, and take None for NaN.
        if array.dtype.kind in "biuf" or all(isinstance(item, numbers.Real) for item in array.flat):
            return array.astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        pass
    raise Invalid(f"must be an array of numbers, not {shown(value)}.")


def points(count: int | None = None) -> Callable[[Any], Floats]:
    """Finite rows of (x, y, z): `count` of them, if it is given."""

    def check(value: object) -> Floats:
        array = numbers_array(value)
        if array.ndim != 2 or array.shape[1] != 3 or count not in (None, len(array)):
            raise Invalid(f"must have the shape ({'n' if count is None else count}, 3), not {array.shape}.")
        bad = np.flatnonzero(~(np.abs(array) <= LARGEST_VALUE).all(axis=1))
        if len(bad):
            raise Invalid(f"holds {shown(array[bad[0]])} at index {bad[0]}. Every value must be finite.")
        return read_only(array)

    return check


def vector_or_points(count: int) -> Callable[[Any], tuple[float, ...] | Floats]:
    return lambda value: points(count)(value) if numbers_array(value).ndim == 2 else vector(value)


def one_or_each(count: int | None, check: Callable[[Any], float]) -> Callable[[Any], float | Floats]:
    """One number, or `count` of them. `check` is tried on the least and the greatest."""

    def check_each(value: object) -> float | Floats:
        if not is_sequence(value):
            return check(value)
        array = numbers_array(value)
        if array.ndim != 1 or not len(array) or count not in (None, len(array)):
            raise Invalid(
                f"must be one number, or {count or 'a list'} of them, but has the shape {array.shape}."
            )
        for index in array.argmin(), array.argmax():
            try:
                check(array[index])
            except Invalid as problem:
                raise Invalid(f"at index {index} {problem}") from None
        return read_only(array)

    return check_each


def vertex_indices(count: int) -> Callable[[Any], Ints]:
    return _indices(count, "vertex", f"the mesh has vertices 0 to {count - 1}")


def particle_indices(count: int) -> Callable[[Any], Ints]:
    return _indices(
        count, "particle", f"the particles are 0 to {count - 1}" if count else "positions is empty"
    )


def _indices(count: int, noun: str, extent: str) -> Callable[[Any], Ints]:
    def check(value: Any) -> Ints:
        is_lazy = isinstance(value, Set) or (is_sequence(value) and not isinstance(value, np.ndarray))
        listed = list(value) if is_lazy else value
        array = numbers_array(listed)
        if np.asarray(listed).dtype == bool:
            raise Invalid(f"must be {noun} indices, not True and False. Use numpy.flatnonzero(mask).")
        if (fractions := array[array != np.floor(array)]).size:
            raise Invalid(f"holds {fractions[0]:g}, but {noun} indices are whole numbers.")
        if (outside := array[(array < 0) | (array >= count)]).size:
            raise Invalid(f"holds {outside[0]:.0f}, but {extent}.")
        return read_only(array.astype(np.int64))

    return check
