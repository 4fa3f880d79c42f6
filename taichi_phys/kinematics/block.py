"""Where a kernel keeps a block of targets that one chain is reaching for (see runtime/lanes.py).

A chain may be of any length, so the rows of its coordinates are stored in a device array. A loop over lanes
can read that, but runs in vector instructions only if it writes to the STAGED cells, for `store` to copy.
Lengths are in units of the chain's reach.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from taichi_phys.runtime.lanes import CPU_WIDTH, at, width
from taichi_phys.runtime.language import Template, func, macro, ti
from taichi_phys.runtime.vectors import element, made

if TYPE_CHECKING:
    RowArray: TypeAlias = Any
else:
    RowArray = ti.types.ndarray(ti.types.vector(CPU_WIDTH, ti.f32), 1)


@dataclass(frozen=True)
class Rows:
    """Those that hold one scalar, vector or quaternion."""

    first: int
    count: int

    @property
    def end(self) -> int:
        return self.first + self.count


def _laid_out(*counts: int, after: Rows | None = None) -> list[Rows]:
    start = after.end if after else 0
    return [Rows(start + sum(counts[:index]), count) for index, count in enumerate(counts)]


GOAL, GOAL_TURN, TARGET, ATTEMPT, BAR, RESTARTED, NEXT = _laid_out(3, 4, 1, 1, 1, 1, 1)
"""A lane's target: its position, orientation and index, the try that it is on, and the error that a later
try must beat. The first lane's NEXT is the target that the block takes up next."""

USED, LEAST, MARK, CAUTION, SETBACKS, SETTLING = _laid_out(1, 1, 1, 1, 1, 1, after=NEXT)
"""The try.

USED      its iterations so far
LEAST     its least squared error, and MARK what that was when its progress was last checked
CAUTION   rises with each step that does harm, and falls with each that does not
SETBACKS  how many in a row have done harm
SETTLING  1 once it has slowed down, and only the nearest pose is left to find
"""

LASTING = Rows(0, SETTLING.end)
"""These outlive a launch."""

TIP, TIP_TURN, MISS, TWIST_MISS, GAINED, ENDED = _laid_out(3, 4, 3, 3, 1, 1, after=LASTING)
"""One iteration: where the tip is, what it lacks of the goal, and whether that is the try's best or last."""

STAGED, SPARE = _laid_out(9, 45, after=ENDED)
"""SPARE is the method's own."""

CELLS = SPARE.end

VALUE, KEPT, SPIN, DRIFT, PIVOT = _laid_out(1, 1, 3, 3, 3)
"""Stored for each coordinate: its value, and its value at the try's best. For a unit rate, the angular
velocity that it gives, and the velocity of a point at the origin. Where its joint is."""

VALUES, TWIST, PLACED_TWIST = Rows(VALUE.first, 2), Rows(SPIN.first, 6), Rows(SPIN.first, 9)


def spare(*counts: int) -> list[Rows]:
    rows = _laid_out(*counts, after=STAGED)
    assert rows[-1].end <= SPARE.end
    return rows


@macro
def stored_rows(coordinates: Template) -> Template:
    """For each block. The tip is stored after the coordinates, as one more."""
    return LASTING.end + PIVOT.end * (coordinates + 1)


@dataclass(frozen=True)
class Block:
    """Made and used while a kernel compiles."""

    cells: Template
    storage: Template
    worker: Template
    joints: Template
    joint_count: Template
    coordinates: Template
    count: Template
    """These four are a Chain's tables, and their lengths."""
    weight: Template
    """The length that an error of a radian counts as. Zero for targets that are points."""

    @property
    def first_row(self) -> Template:
        shift = (CPU_WIDTH // width()).bit_length() - 1
        return (self.worker >> shift) * stored_rows(self.count)

    @property
    def first_lane(self) -> Template:
        """On a GPU, threads side by side share the elements of `storage`."""
        return 0 if width() == CPU_WIDTH else self.worker & CPU_WIDTH - 1

    @macro
    def get(self, rows: Rows, lane: Template) -> Template:
        return _joined([element(self.cells, at(row, lane)) for row in range(rows.first, rows.end)])

    @macro
    def put(self, rows: Rows, lane: Template, *values: Template) -> None:
        """Scalars and vectors, one after the other."""
        values = tuple(map(ti.lang.impl.expr_init, values))
        for row, part in enumerate((part for value in values for part in _parts(value)), rows.first):
            element(self.cells, at(row, lane))._assign(part)

    @macro
    def read(self, coordinate: Template, rows: Rows, lane: Template) -> Template:
        first = self.row_of(coordinate, rows)
        return _joined([self.stored(first + row, lane) for row in range(rows.count)])

    @macro
    def write(self, coordinate: Template, rows: Rows, lane: Template, value: Template) -> None:
        """One scalar of one lane."""
        self.stored(self.row_of(coordinate, rows), lane)._assign(value)

    @macro
    def row_of(self, coordinate: Template, rows: Rows) -> Template:
        # The mask tells LLVM that no index wraps, so loads can be wide.
        return ti.lang.impl.expr_init(
            (self.first_row + LASTING.end + PIVOT.end * coordinate + rows.first) & 2**26 - 1
        )

    @macro
    def stored(self, row: Template, lane: Template) -> Template:
        return element(element(self.storage, row), self.first_lane + lane)


@macro
def store(block: Block, coordinate: Template, rows: Rows) -> None:
    """What has been staged."""
    _copy_out(block, STAGED.first, block.row_of(coordinate, rows), rows.count)


@macro
def save(block: Block) -> None:
    _copy_out(block, LASTING.first, block.first_row, LASTING.count)


@func
def restore(block: Template) -> None:
    for cell in range(LASTING.count * width()):
        block.cells[cell] = block.stored(block.first_row + cell // width(), cell % width())


@func
def _copy_out(block: Template, source: int, first: int, count: int) -> None:
    for row in range(count):
        if ti.static(width() == 1):
            block.storage[first + row][block.first_lane] = block.cells[source + row]
        else:
            values = ti.Vector([block.cells[at(source + row, lane)] for lane in ti.static(range(width()))])
            # Taichi merges the stores only after a load.
            block.storage[first + row] = ti.select((row & 1) == 2, block.storage[first + row], values)


def _joined(parts: list[Template]) -> Template:
    return ti.lang.impl.expr_init(parts[0] if len(parts) == 1 else made(parts))


def _parts(value: Template) -> list[Template]:
    return [element(value, part) for part in range(value.get_shape()[0])] if value.is_tensor() else [value]
