"""Packs whose lanes are the parts of one element, as a cluster has triangles. A GPU takes them in turns."""

from collections.abc import Callable, Sequence

from taichi_phys.runtime import backend
from taichi_phys.runtime.language import LANES, Template, macro, ti
from taichi_phys.runtime.packs import Pack, Packs, array, either, least, pack, where
from taichi_phys.runtime.vectors import element, made


@macro
def turns() -> int:
    """To go through LANES lanes: a CPU takes them all in one turn, and a GPU one in each."""
    return 1 if backend.on_cpu() else LANES


def lanes_of(rows: Template, index: Template, count: int, turn: Template) -> Packs:
    """From an array that has `count` rows of LANES for each index: the lanes of one turn."""
    if not backend.on_cpu():
        return one_lane_of(rows, index, count, turn)
    return array(*(pack(element(rows, index * count + row)) for row in range(count)))


def one_lane_of(rows: Template, index: Template, count: int, lane: Template) -> Packs:
    return array(*(pack(element(element(rows, index * count + row), lane)) for row in range(count)))


def bits_of(condition: Pack, turn: Template) -> Template:
    """A bit for each lane of the turn in which it holds."""
    if not backend.on_cpu():
        return ti.select(condition.value, 1 << turn, 0)
    return _folded(either, pack(ti.select(condition.value, _lane_bits(condition), 0)))


def least_of(values: Pack, bits: Template, otherwise: float) -> Template:
    """Among the lanes of the turn that have their bit set. On a GPU the one lane must."""
    if not backend.on_cpu():
        return values.value
    return _folded(least, where(pack(_lane_bits(values) & bits != 0), values, otherwise))


def picker(values: Sequence[Pack], turn: Template, any_number: Template) -> Callable[[Sequence[int]], Packs]:
    """Of up to LANES single numbers: a function that takes, for each of BLOCK lanes, which one that gets."""
    if not backend.on_cpu():
        return lambda picks: _picked(values, picks, turn)
    row = pack(made([values[lane % len(values)].value for lane in range(LANES)]) + (any_number - any_number))
    return lambda picks: shuffled(row, row, picks)


def _picked(values: Sequence[Pack], picks: Sequence[int], lane: Template) -> Packs:
    chosen = values[0]
    for index in sorted(set(picks) - {0}):
        lanes = sum(1 << place for place, pick in enumerate(picks) if pick == index)
        chosen = where(pack(lanes >> lane & 1), values[index], chosen)
    return chosen


def _lane_bits(like: Pack) -> Template:
    return ti.lang.matrix.make_matrix([1 << lane for lane in range(size_of(like))], ti.i32)


def _folded(combine: Callable[[Packs, Packs], Packs], values: Pack) -> Template:
    while (half := size_of(values) // 2) > 1:
        values = combine(*(shuffled(values, values, range(first, first + half)) for first in (0, half)))
    return combine(*(pack(element(values.value, lane)) for lane in range(2))).value


def size_of(register: Pack) -> int:
    return int(register.value.get_shape()[0])


def shuffled(a: Pack, b: Pack, picks: Sequence[int]) -> Packs:
    entries = [element((a, b)[pick // size_of(a)].value, pick % size_of(a)) for pick in picks]
    return pack(ti.lang.matrix.make_matrix(entries, a.value.element_type()))
