"""Where a kernel keeps a block of targets that one chain is reaching for (see runtime/lanes.py).

A chain may be of any length, so what belongs to its coordinates is stored in a device array. A loop over
lanes runs in vector instructions only if it keeps to the cells, so they are fetched and stored in turn.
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
    """Those that hold a scalar, a vector, or several side by side."""

    first: int
    end: int

    @property
    def count(self) -> int:
        return self.end - self.first


def laid_out(*counts: int, after: Rows) -> list[Rows]:
    ends = [after.end + sum(counts[:taken]) for taken in range(len(counts) + 1)]
    return list(map(Rows, ends, ends[1:]))


KEPT, VALUE, SPIN, DRIFT, PIVOT = laid_out(1, 1, 3, 3, 3, after=Rows(0, 0))
"""The coordinate at hand: its value at the try's best, and now. For a unit rate, the angular velocity that
it gives, and the velocity of a point at the origin. Where its joint is."""

VALUES, MOTION = Rows(KEPT.first, VALUE.end), Rows(VALUE.first, DRIFT.end)
TWIST, PLACED_TWIST = Rows(SPIN.first, DRIFT.end), Rows(SPIN.first, PIVOT.end)

GOAL, GOAL_TURN, TARGET, ATTEMPT, OPENING, BAR, RESTARTED, NEXT = laid_out(
    3, 4, 1, 1, 1, 1, 1, 1, after=PIVOT
)
"""A lane's target.

TARGET     its index
ATTEMPT    the try that it is on
OPENING    its squared error at q0
BAR        the error that a restart must beat, and RESTARTED 1 if one has
NEXT       in the first lane, the target that the block takes up next
"""

USED, LEAST, MARK, CAUTION, SETBACKS, SETTLING = laid_out(1, 1, 1, 1, 1, 1, after=NEXT)
"""The try.

USED      its iterations so far
LEAST     its least squared error, and MARK what that was when its progress was last checked
CAUTION   rises with each step that does harm, and falls with each that does not
SETBACKS  how many in a row have done harm
SETTLING  1 once it has slowed down, and only the nearest pose is left to find; 2 once it seems at rest
"""

TRY, LASTING = Rows(USED.first, SETTLING.end), Rows(GOAL.first, SETTLING.end)
"""What is LASTING is stored between launches."""

TIP, TIP_TURN, MISS, GAINED, ENDED, BORROWED = laid_out(3, 4, 6, 1, 1, 6, after=SETTLING)
"""One iteration: the tip's pose, the shift and the weighted turn that it lacks, and whether that is the
try's best, or its last. BORROWED is for a second coordinate. The rows after it are the method's own."""


@macro
def stored_rows(coordinates: Template) -> Template:
    """For each block. The tip comes after the coordinates, as one more, and then what is LASTING."""
    return PIVOT.end * (coordinates + 1) + LASTING.end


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

    _is_taichi_function = False  # as for a macro

    @macro
    def get(self, rows: Rows, lane: Template) -> Template:
        parts = [element(self.cells, at(row, lane)) for row in range(rows.first, rows.end)]
        return ti.lang.impl.expr_init(parts[0] if rows.count == 1 else made(parts))

    @macro
    def put(self, rows: Rows, lane: Template, *values: Template) -> None:
        """Scalars and vectors, one after the other."""
        parts = [part for value in values for part in parts_of(value)]
        for row, part in zip(range(rows.first, rows.end), parts, strict=True):
            element(self.cells, at(row, lane))._assign(part)

    @macro
    def fetch(self, coordinate: Template, rows: Rows, into: Template = None) -> None:
        """Into the same rows of the cells, or those from another on."""
        _copy_in(self, self._place(coordinate, rows), rows.first if into is None else into, rows.count)

    @macro
    def store(self, coordinate: Template, rows: Rows) -> None:
        _copy_out(self, self._place(coordinate, rows), rows.first, rows.count)

    @macro
    def read(self, coordinate: Template, rows: Rows, lane: Template) -> Template:
        """One stored scalar."""
        return element(element(self.storage, self._place(coordinate, rows)), self.first_lane + lane)

    @macro
    def write(self, coordinate: Template, rows: Rows, lane: Template, value: Template) -> None:
        self.read(coordinate, rows, lane)._assign(value)

    @property
    def first_lane(self) -> Template:
        """On a GPU, threads side by side share the elements of `storage`."""
        return 0 if width() == CPU_WIDTH else self.worker & CPU_WIDTH - 1

    def _place(self, coordinate: Template, rows: Rows) -> Template:
        group = self.worker >> (CPU_WIDTH // width()).bit_length() - 1
        place = group * stored_rows(self.count) + PIVOT.end * coordinate + rows.first
        return place & 2**26 - 1  # tells LLVM that no index wraps, so loads can be wide


@macro
def parts_of(value: Template) -> list[Template]:
    """Of a vector of any length, or a scalar. Each is worked out once."""
    value = ti.lang.impl.expr_init(value)
    return [element(value, part) for part in range(value.get_shape()[0])] if value.is_tensor() else [value]


@func
def _copy_in(block: Template, place: int, first: int, count: int) -> None:
    for row in range(count):
        if ti.static(width() == 1):
            block.cells[first + row] = block.storage[place + row][block.first_lane]
        else:
            _spread(block.cells, first + row, block.storage[place + row])


@func
def _copy_out(block: Template, place: int, first: int, count: int) -> None:
    for row in range(count):
        if ti.static(width() == 1):
            block.storage[place + row][block.first_lane] = block.cells[first + row]
        else:  # Taichi merges the stores only after a load
            values = _gathered(block.cells, first + row)
            block.storage[place + row] = ti.select((row & 1) == 2, block.storage[place + row], values)


@macro
def _spread(cells: Template, row: Template, values: Template) -> None:
    start = ti.lang.impl.expr_init(at(row, 0))
    for lane, value in enumerate(parts_of(values)):
        element(cells, start + lane)._assign(value)


@macro
def _gathered(cells: Template, row: Template) -> Template:
    start = ti.lang.impl.expr_init(at(row, 0))
    return made([element(cells, start + lane) for lane in range(width())])
