"""Moving packs between memory and registers: a block of elements at once on a CPU, and one on a GPU."""

from collections.abc import Sequence
from dataclasses import dataclass

from taichi_phys.runtime import backend
from taichi_phys.runtime.lanes import width
from taichi_phys.runtime.language import BLOCK, Template, ti
from taichi_phys.runtime.packs import Pack, Packs, array, as_packs, as_taichi, pack
from taichi_phys.runtime.registers import shuffled, size_of
from taichi_phys.runtime.vectors import element, made

MOST_ELEMENTS = 2**28
"""Of an array of Vec4s. Taichi's indices have 31 bits."""


@dataclass(eq=False, init=False)
class Block:
    """The `width` elements that a thread takes, out of arrays that are laid out by block, field and lane."""

    def __init__(self, index: Template, any_number: Template, most: int = MOST_ELEMENTS) -> None:
        """`any_number` is finite, and not known until the kernel runs. `most` bounds the elements."""
        self._index = pack(index & most // width() - 1).value  # tells LLVM that no index wraps
        # Adding this keeps LLVM from merging shuffles, which it would do into far slower ones.
        self._zero = pack(made([any_number - any_number] * BLOCK)) if backend.on_cpu() else None

    def places(self, count: int, offset: int) -> list[Template]:
        """Each lane's index in a plain array that has `count` entries for an element."""
        first = pack(self._index * (width() * count)).value
        return [pack(first + (lane * count + offset)).value for lane in range(width())]

    def numbers(self, period: int) -> Pack:
        """Each lane's index, modulo a power of two."""
        first = pack(ti.cast(self._index * width() & period - 1, ti.f32))
        return first if self._zero is None else first + pack(made([*map(float, range(BLOCK))]))

    def ids(self, values: Template, count: int, offset: int) -> list[Template]:
        """The integers at those places."""
        return [pack(element(values, place)).value for place in self.places(count, offset)]

    def read(self, blocks: Template, count: int) -> Packs:
        return array(*map(pack, self._fields(blocks, count)))

    def write(self, blocks: Template, values: Packs) -> None:
        for field, each in zip(self._fields(blocks, len(values)), values, strict=True):
            field._assign(each.value)

    def gather(self, vectors: Template, ids: Sequence[Template]) -> "Gathered":
        if self._zero is None:
            parts = as_packs(element(vectors, ids[0]))
            return Gathered(parts, parts)
        rows = array(*(_joined([pack(element(vectors, at)) for at in ids[row::4]]) for row in range(4)))
        rows += self._zero
        return Gathered(self._transposed(rows), rows)

    def scatter(
        self, vectors: Template, ids: Sequence[Template], move: Packs, start: "Gathered | None"
    ) -> None:
        """Store a move in x, y and z, added to what was gathered, if anything."""
        if self._zero is None:
            moved = array(*move, pack(0.0)) + (start.rows if start else 0)
            element(vectors, ids[0])._assign(as_taichi(moved))
            return
        rows = self._transposed(array(*move, self._zero)) + (start.rows if start else self._zero)
        for at, vector in zip(ids, _parted(rows), strict=True):
            element(vectors, at)._assign(vector)

    def vectors(self, parts: Packs) -> list[Template]:
        """Each lane's Vec4, from packs of x, y, z and w. Any of those may be a plain zero."""
        zero = pack(0.0) if self._zero is None else self._zero
        parts = array(*(part if isinstance(part, Pack) else zero for part in parts))
        if self._zero is None:
            return [pack(as_taichi(parts)).value]
        return _parted(self._transposed(parts) + self._zero)

    def _fields(self, blocks: Template, count: int) -> list[Template]:
        if backend.on_cpu():
            return [element(blocks, self._index * count + field) for field in range(count)]
        first, lane = self._index // BLOCK * count, self._index % BLOCK
        return [element(element(blocks, first + field), lane) for field in range(count)]

    def _transposed(self, rows: Packs) -> Packs:
        """From four registers of Vec4s to packs of x, y, z and w; or back."""

        def mixed(a: Pack, b: Pack, picks: Sequence[int]) -> Packs:
            halves = ([at + pick for at in range(half, BLOCK, 4) for pick in picks] for half in (0, 2))
            return array(*(shuffled(a, b, half) for half in halves))

        (a, b), (c, d) = (mixed(rows[k], rows[k + 1], (0, BLOCK, 1, BLOCK + 1)) + self._zero for k in (0, 2))
        return array(*mixed(a, c, (0, 1, BLOCK, BLOCK + 1)), *mixed(b, d, (0, 1, BLOCK, BLOCK + 1)))


def _parted(rows: Packs) -> list[Template]:
    """Four registers of Vec4s, as each lane's."""
    parts = [
        [element(rows[lane % 4].value, lane // 4 * 4 + part) for part in range(4)] for lane in range(BLOCK)
    ]
    return [pack(made(each)).value for each in parts]


@dataclass(eq=False)
class Gathered:
    parts: Packs
    """x, y, z and w."""
    rows: Packs
    """The same as they lay in memory."""


def _joined(parts: list[Packs]) -> Packs:
    while len(parts) > 1:
        both = range(2 * size_of(parts[0]))
        parts = [shuffled(a, b, both) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]
