"""Where a kernel keeps a block of targets that one chain is reaching for, in rows of packs.

A chain may be of any length, so what belongs to its coordinates is stored in a device array. The other rows
are variables. Lengths are in units of the chain's reach.
"""

from dataclasses import dataclass

import numpy as np

from taichi_phys.runtime.lanes import width
from taichi_phys.runtime.language import BLOCK, Template, macro
from taichi_phys.runtime.packs import Pack, Packs, array, pack
from taichi_phys.runtime.vectors import element, made, zeros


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
"""Stored for each coordinate: its value at the try's best, and now. For a unit rate, the angular velocity
that it gives, and the velocity of a point at the origin. Where its joint is."""

VALUES, TWIST = Rows(KEPT.first, VALUE.end), Rows(SPIN.first, DRIFT.end)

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

TIP, TIP_TURN, MISS, GAINED, ENDED = laid_out(3, 4, 6, 1, 1, after=SETTLING)
"""One iteration: the tip's pose, the shift and the weighted turn that it lacks, and whether that is the
try's best, or its last. The rows after these are the method's own."""


@macro
def stored_rows(coordinates: Template) -> Template:
    """For each block. The tip comes after the coordinates, as one more, and then what is LASTING."""
    return PIVOT.end * (coordinates + 1) + LASTING.end


@macro
def variables(count: int) -> list[Template]:
    return [pack(zeros(width()) if width() > 1 else 0.0).value for _ in range(count)]


@dataclass(frozen=True)
class TargetBlock:
    """Made and used while a kernel compiles."""

    cells: list[Template]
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

    def __getitem__(self, rows: Rows) -> Packs:
        return _read(self.cells[rows.first : rows.end])

    @macro
    def put(self, rows: Rows, *values: Packs) -> None:
        """Scalars and vectors, one after the other."""
        _write(self.cells[rows.first : rows.end], values)

    def stored(self, coordinate: Template, rows: Rows) -> Packs:
        return _read(self._places(coordinate, rows))

    def store(self, coordinate: Template, rows: Rows, *values: Packs) -> None:
        _write(self._places(coordinate, rows), values)

    def limits(self, coordinate: Template) -> Packs:
        return _read([element(element(self.coordinates, coordinate), part) for part in range(2)])

    @macro
    def suspend(self) -> None:
        self.store(self.count + 1, LASTING, self[LASTING])

    @macro
    def resume(self) -> None:
        self.put(LASTING, self.stored(self.count + 1, LASTING))

    @macro
    def get(self, rows: Rows, lane: Template) -> Template:
        """One lane's scalar, for work that the lanes do not share."""
        return pack(_in_lane(self.cells[rows.first], lane)).value

    @macro
    def set(self, rows: Rows, lane: Template, *values: Template) -> None:
        for cell, value in zip(self.cells[rows.first : rows.end], values, strict=True):
            _in_lane(cell, lane)._assign(value)

    @macro
    def read(self, coordinate: Template, rows: Rows, lane: Template) -> Template:
        """One lane's stored scalar."""
        return _in_lane(self._places(coordinate, rows)[0], lane)

    @macro
    def write(self, coordinate: Template, rows: Rows, lane: Template, value: Template) -> None:
        self.read(coordinate, rows, lane)._assign(value)

    def _places(self, coordinate: Template, rows: Rows) -> list[Template]:
        """On a GPU, threads side by side share the elements of `storage`."""
        group = self.worker >> (BLOCK // width()).bit_length() - 1
        first = pack(group * stored_rows(self.count) + PIVOT.end * coordinate).value
        places = [element(self.storage, first + row) for row in range(rows.first, rows.end)]
        return places if width() > 1 else [element(each, self.worker & BLOCK - 1) for each in places]


def _in_lane(place: Template, lane: Template) -> Template:
    return element(place, lane) if width() > 1 else place


def _read(places: list[Template]) -> Packs:
    return pack(places[0]) if len(places) == 1 else array(*map(pack, places))


def _write(places: list[Template], values: tuple[Packs, ...]) -> None:
    """A number that the lanes share goes into each."""
    for place, part in zip(places, np.hstack([*map(np.ravel, values)], dtype=object), strict=True):
        value = part.value if isinstance(part, Pack) else pack(float(part)).value
        place._assign(value if value.is_tensor() or width() == 1 else made([value] * width()))
