"""Lays one function of a pair of neighbours over a CPU's lanes or a GPU's threads."""

from dataclasses import dataclass

from taichi_phys.runtime.blocks import Block
from taichi_phys.runtime.lanes import width
from taichi_phys.runtime.language import (
    Compiled,
    IntArray,
    Template,
    Vec4,
    Vec4Array,
    kernel,
    macro,
    packed,
    ti,
)
from taichi_phys.runtime.packs import Packs, array, floor, length, pack, where
from taichi_phys.runtime.vectors import element

ONE_PLACE = 1e-7
"""Of the period. Two points that are nearer than this are given a direction to part in."""


@dataclass(frozen=True, eq=False)
class Interaction:
    """`act(normal, distance, a, b, memory, step)` is a function of packs.

    `normal` leads from the second point to the first. `a` and `b` list their first `inputs` of a spot, a
    velocity and some traits. It returns the pair's share of each point's sum, and its new memory.
    """

    act: Compiled
    inputs: int
    remembers: bool = False
    is_opposed: bool = True
    """Whether the second point gets the opposite of the share's x, y and z."""


@packed
@kernel
def interact(
    serial: Template,
    kind: Template,
    ends: IntArray,
    pair_count: IntArray,
    spots: Vec4Array,
    velocities: Vec4Array,
    traits: Vec4Array,
    memories: Vec4Array,
    shares: Vec4Array,
    sums: Vec4Array,
    period: float,
    step: float,
) -> None:
    """Spots are positions modulo `period`, a power of two, which keeps f32 exact anywhere in the world.

    One thread adds each share to `sums` at once. Several leave them in `shares`, for the points to sum in
    the same order, and so to the same bits. The pairs' buffers have room for whole blocks.
    """
    if ti.static(serial):
        ti.loop_config(serialize=True)
        for point in range(sums.shape[0]):
            sums[point] = Vec4(0.0)
    ti.loop_config(serialize=serial)
    for index in range((pair_count[0] + width() - 1) // width()):
        inputs, outputs = ti.static([spots, velocities, traits], [memories, sums if serial else shares])
        _work_out(serial, kind, ends, inputs, outputs, index, pair_count[0] - index * width(), period, step)


@macro
def _work_out(
    serial: bool, kind: Interaction, ends: Template, inputs: Template, outputs: Template, *numbers: Template
) -> None:
    (memories, results), (index, left, period, step) = outputs, numbers
    block = Block(index, step)
    pairs, ids = block.places(1, 0), [block.ids(ends, 2, end) for end in range(2)]
    a, b = ([block.gather(each, own).parts for each in inputs[: kind.inputs]] for own in ids)
    memory = block.gather(memories, pairs).parts if kind.remembers else None
    normal, distance = _way(a[0][:3] - b[0][:3], pack(period), block.numbers(1024))
    share, memory = kind.act(normal, distance, a, b, memory, pack(step))
    if kind.remembers:
        for pair, kept in zip(pairs, block.vectors(memory), strict=True):
            element(memories, pair)._assign(kept)
    if not serial:
        for pair, own in zip(pairs, block.vectors(share), strict=True):
            element(results, pair)._assign(own)
        return
    share = where(block.numbers(width()) < pack(ti.cast(left, ti.f32)), share, 0.0)
    sign = -1.0 if kind.is_opposed else 1.0
    for first, second, own in zip(*ids, block.vectors(share), strict=True):
        element(results, first)._assign(element(results, first) + own)
        element(results, second)._assign(element(results, second) + own * Vec4(sign, sign, sign, 1.0))


def _way(apart: Packs, period: Packs, number: Packs) -> tuple[Packs, Packs]:
    """The direction and the distance."""
    apart, nearest = apart - period * floor(apart * (1 / period) + 0.5), ONE_PLACE * period
    turns = number * array(0.8191725, 0.6710436, 0.5497005)
    apart = where(apart @ apart > nearest * nearest, apart, nearest * (turns - floor(turns) - 0.45))
    distance = length(apart)
    return apart * (1 / distance), distance
