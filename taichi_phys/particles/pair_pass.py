"""Lays one function of a pair of neighbours over a CPU's lanes or a GPU's threads."""

from dataclasses import dataclass

from taichi_phys.runtime import backend
from taichi_phys.runtime.lanes import collected, load, loaded, spread, store
from taichi_phys.runtime.language import (
    Compiled,
    IntArray,
    Template,
    Vec3,
    Vec4,
    Vec4Array,
    func,
    kernel,
    macro,
    rolled,
    ti,
)
from taichi_phys.runtime.vectors import zeros

CPU_BLOCK, CPU_STINT = 32, 1024
"""The pairs that a thread works out together, and that it goes through with one set of scratch rows."""

ONE_PLACE = 1e-7
"""Of the period. Two points that are nearer than this are given a direction to part in."""


@dataclass(frozen=True, eq=False)
class Interaction:
    """`act(normal, distance, a, b, memory, step)` is a pure `ti.func` without branches.

    `normal` leads from the second point to the first. `a` and `b` list their first `inputs` of a spot, a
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
    for start in range(1 if ti.static(serial) else pair_count[0]):
        if start % _stint() == 0:
            end = pair_count[0] if ti.static(serial) else min(start + _stint(), pair_count[0])
            inputs = ti.static([spots, velocities, traits][: kind.inputs])
            sides = ti.static(range(2 * kind.inputs))
            gathered, rows = [_scratch() for _ in sides], [_scratch() for _ in sides]
            ways, memory, share = _scratch(), _scratch(), _scratch()
            for block in range((end - start + _block() - 1) // _block()):
                first = start + block * _block()
                count = min(end - first, _block())
                for lane in range(count):
                    ids = [ends[2 * (first + lane)], ends[2 * (first + lane) + 1]]
                    if ids[0] < 0:  # never, but an exit keeps LLVM from splitting the 16-byte loads
                        break
                    values = [inputs[side // 2][ids[side % 2]] for side in sides]
                    for side in ti.static(sides):
                        load(gathered[side], 0, lane, values[side])
                    if ti.static(kind.remembers):
                        load(memory, 0, lane, memories[first + lane])
                for side in ti.static(sides):
                    for lane in range(_block()):
                        spread(rows[side], lane, loaded(gathered[side], 0, lane))
                _find_ways(ways, rows[0], rows[1], period, first, count)
                for lane in range(_block()):
                    a, b = [
                        [collected(rows[side], lane) for side in ti.static(sides[which::2])]
                        for which in ti.static(range(2))
                    ]
                    way = collected(ways, lane)
                    result, kept = kind.act(way.xyz, way.w, a, b, loaded(memory, 0, lane), step)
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


@func
def _find_ways(ways: Template, a: Template, b: Template, period: float, first: int, count: int) -> None:
    """Each pair's direction and distance. A loop of its own, so that no other waits for its square root."""
    nearest, some_coincide = ONE_PLACE * period, 0
    for lane in range(_block()):
        apart = (collected(a, lane) - collected(b, lane)).xyz
        apart -= period * ti.floor(apart * (1 / period) + 0.5)
        distance = apart.norm()
        spread(ways, lane, Vec4(apart * (1 / distance), distance))
        some_coincide |= int(distance <= nearest)
    for lane in rolled(count if some_coincide else 0):
        if collected(ways, lane).w <= nearest:
            any_way = (
                ti.math.fract(float((first + lane) & 1023) * Vec3(0.8191725, 0.6710436, 0.5497005)) - 0.45
            )
            spread(ways, lane, Vec4(any_way.normalized(), nearest * any_way.norm()))


@macro
def _block() -> int:
    return CPU_BLOCK if backend.on_cpu() else 1


@macro
def _stint() -> int:
    return CPU_STINT if backend.on_cpu() else 1


@macro
def _scratch() -> Template:
    return zeros(4 * _block())
