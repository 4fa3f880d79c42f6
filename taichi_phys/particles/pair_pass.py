"""Lays one function of a pair of neighbours over a CPU's lanes or a GPU's threads."""

from dataclasses import dataclass

from taichi_phys.runtime import lanes
from taichi_phys.runtime.lanes import load, loaded, store, width
from taichi_phys.runtime.language import Compiled, IntArray, Template, Vec3, Vec4, Vec4Array, kernel, ti

ONE_PLACE = 1e-7
"""Of the period. Two points that are nearer than this are given a direction to part in."""


@dataclass(frozen=True, eq=False)
class Interaction:
    """`act(apart, a, b, memory, step)` is a pure `ti.func` without branches.

    `apart` leads from the second point to the first. `a` and `b` list their first `inputs` of a spot, a
    velocity and some traits. It returns the pair's share of each point's sum, and its new memory.
    """

    act: Compiled
    inputs: int
    remembers: bool = False
    is_opposed: bool = True
    """Whether the second point gets the opposite of the share's x, y and z."""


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
    the same order, and so to the same bits.
    """
    if ti.static(serial):
        ti.loop_config(serialize=True)
        for point in range(sums.shape[0]):
            store(sums, point, Vec4(0.0))
    ti.loop_config(serialize=serial)
    for block in range(lanes.blocks(pair_count[0])):
        inputs = ti.static([spots, velocities, traits][: kind.inputs])
        gathered = [lanes.scratch(8) for _ in ti.static(range(kind.inputs))]
        memory, share = lanes.scratch(4), lanes.scratch(4)
        first, count = block * width(), min(pair_count[0] - block * width(), width())
        for lane in range(count):
            pair = first + lane
            ids = [ends[2 * pair], ends[2 * pair + 1]]
            if ids[0] < 0:  # never, but an exit keeps LLVM from splitting the 16-byte loads
                break
            for index, end in ti.static(ti.ndrange(kind.inputs, 2)):
                load(gathered[index], 4 * end, lane, inputs[index][ids[end]])
            if ti.static(kind.remembers):
                load(memory, 0, lane, memories[pair])
        for lane in range(width()):
            a, b = [
                [loaded(gathered[index], 4 * end, lane) for index in ti.static(range(kind.inputs))]
                for end in ti.static(range(2))
            ]
            apart = (a[0] - b[0]).xyz
            apart -= period * ti.floor(apart * (1 / period) + 0.5)
            any_way = (
                ti.math.fract(float((first + lane) & 1023) * Vec3(0.8191725, 0.6710436, 0.5497005)) - 0.45
            )
            apart = ti.select(
                apart.norm_sqr() > (ONE_PLACE * period) ** 2, apart, ONE_PLACE * period * any_way
            )
            result, kept = kind.act(apart, a, b, loaded(memory, 0, lane), step)
            load(share, 0, lane, result)
            if ti.static(kind.remembers):
                load(memory, 0, lane, kept)
        for lane in range(count):
            own = loaded(share, 0, lane)
            if ti.static(serial):
                sign = ti.static(-1.0 if kind.is_opposed else 1.0)
                a, b = ends[2 * (first + lane)], ends[2 * (first + lane) + 1]
                totals = [sums[a] + own, sums[b] + own * Vec4(sign, sign, sign, 1.0)]
                sums[a], sums[b] = totals[0], totals[1]
            else:
                store(shares, first + lane, own)
            if ti.static(kind.remembers):
                store(memories, first + lane, loaded(memory, 0, lane))
