"""Tables of text, as spreadsheets and people save them. What could be read in two ways is refused."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from taichi_phys import checks
from taichi_phys.arrays import Floats
from taichi_phys.errors import SceneError, count_of
from taichi_phys.files import read_bytes
from taichi_phys.geometry.formats import decoded

DELIMITERS = "\t;,| "
"""In the order in which they are tried. A comma beside a tab or a semicolon is a decimal one."""
MOST_BYTES = 200_000_000
OPENING = 50
"""The header, or the first numbers, must be within this many rows."""
NUMBER = re.compile(r"[-+−]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+−]?\d+)?")
THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2},\d{3}")
SHEET_ERROR = re.compile(r"#(N/A|[A-Z][A-Z/0]+[!?])")
"""What a spreadsheet saves for a formula that failed, such as #DIV/0!."""
SUMMARIES = {"total", "totals", "grand total", "sum", "average", "mean"}


class Row(NamedTuple):
    line: int
    cells: list[str]
    """Without the empty ones at the end."""


@dataclass(frozen=True)
class Table:
    path: Path
    delimiter: str
    header: Row | None
    rows: list[Row]

    def fault(self, row: Row, problem: str) -> SceneError:
        return SceneError(f"{self.path}:{row.line}: {problem}")

    def numbers(self, columns: Sequence[int]) -> Floats:
        """A row for each of the table's. The columns must agree on their decimal mark."""
        cells = [(row, self._number_in(row, column)) for row in self.rows for column in columns]
        self.require_one_decimal_mark(cells)
        values = np.array([float(text.replace(",", ".").replace("−", "-")) for _, text in cells])
        if len(huge := np.flatnonzero(np.abs(values) > checks.LARGEST_VALUE)):
            row, text = cells[huge[0]]
            raise self.fault(row, f"{text:.40} is too large a number.")
        return values.reshape(-1, len(columns))

    def _number_in(self, row: Row, column: int) -> str:
        text = row.cells[column] if column < len(row.cells) else ""
        if not NUMBER.fullmatch(text):
            name = repr(self.header.cells[column]) if self.header else column + 1
            found = f"holds {checks.shown(text)}" if text else "is empty"
            raise self.fault(row, f"column {name} {found}. It needs a plain number, such as -0.25.")
        return text

    def require_one_decimal_mark(self, cells: list[tuple[Row, str]]) -> None:
        if not (commas := [cell for cell in cells if "," in cell[1]]):
            return
        row, text = commas[0]
        if point := next((cell for cell in cells if "." in cell[1]), None):
            raise self.fault(
                row,
                f"{text} has a comma, but {point[1]} on line {point[0].line} has a point. "
                "Use one decimal mark, and none for thousands.",
            )
        if self.delimiter != ";" and all(THOUSANDS.fullmatch(text) for _, text in commas):
            raise self.fault(
                row, f"the comma in {text} may mark decimals or thousands. Use a point, or none."
            )


def read_table(
    path: Path, is_header: Callable[[list[str]], bool], example: str, most_rows: float = math.inf
) -> Table:
    """The rows under the first that `is_header`; or without one, rows of numbers alone.

    Titles above a header, blank rows and lines that start with '# ' are passed over. `example` is a header
    for messages to show.
    """
    text = decoded(read_bytes(path, MOST_BYTES))
    if "\0" in text:
        raise SceneError(f"'{path}' is not text. Save it as CSV, in UTF-8.")
    text = re.sub(r"\Asep=.*", "", text)  # Excel's own hint
    table = _under_header(path, text, is_header, most_rows) or _of_numbers(path, text, example, most_rows)
    if not table.rows:
        raise SceneError(f"'{path}' has a header, but no rows under it.")
    if (label := table.rows[-1].cells[0]).lower().rstrip(":") in SUMMARIES:
        raise table.fault(table.rows[-1], f"{label!r} seems to sum up the rows above. Delete or rename it.")
    return table


def _under_header(
    path: Path, text: str, is_header: Callable[[list[str]], bool], most_rows: float
) -> Table | None:
    # NumPy writes its header as a comment.
    opening = re.sub(r"(?m)^#(?![\t;,|]) *", "", "\n".join(text.split("\n", OPENING)[:OPENING]))
    for delimiter in DELIMITERS:
        header = next((row for row in _rows(path, opening, delimiter) if is_header(row.cells)), None)
        if header is None:
            continue
        others = (row for row in _rows(path, text, delimiter, strict=True) if row.cells != header.cells)
        rows = _at_most(most_rows, others, path, header.line)
        table = Table(path, delimiter, header, [row for row in rows if row.line > header.line])
        for row in rows:
            if row.line < header.line and len(row.cells) >= len(header.cells) and _is_numbers(row):
                raise table.fault(
                    row, f"these numbers are above the header on line {header.line}. Move them."
                )
            if row.line > header.line and len(row.cells) > len(header.cells):
                raise table.fault(
                    row,
                    f"it has {len(row.cells)} cells, but the header has {len(header.cells)}. "
                    "Name every column, and quote cells that hold the delimiter.",
                )
        return table
    return None


def _of_numbers(path: Path, text: str, example: str, most_rows: float) -> Table:
    firsts = {each: row for each in DELIMITERS if (row := next(_rows(path, text, each), None))}
    if not firsts:
        raise SceneError(f"'{path}' is empty. Start it with a header, such as {example}.")
    fits = [each for each, row in firsts.items() if len(row.cells) > 1 and _is_numbers(row)]
    if not fits:
        line = min(row.line for row in firsts.values())
        raise SceneError(
            f"{path}:{line}: {checks.shown(text.split(chr(10))[line - 1])} is neither a header such as "
            f"{example}, nor a row of numbers."
        )
    table = Table(path, fits[0], None, _at_most(most_rows, _rows(path, text, fits[0], strict=True), path))
    first = table.rows[0]
    for row in table.rows:
        if len(row.cells) != len(first.cells):
            raise table.fault(
                row,
                f"it has {count_of(len(row.cells), 'cell')}, but line {first.line} has {len(first.cells)}.",
            )
    if table.delimiter == "," and all(_may_be_split_decimals(row) for row in table.rows):
        raise table.fault(
            first, f"its commas may part cells or mark decimals. Add a header, such as {example}."
        )
    return table


def _at_most(most: float, rows: Iterable[Row], path: Path, header_line: int = 0) -> list[Row]:
    """They are counted as they come, so that a vast table is refused early. Titles do not count."""
    listed, count = [], 0
    for row in rows:
        if (count := count + (row.line > header_line)) > most:
            raise SceneError(f"'{path}' has too many rows: the limit is {most:,} in one table. Split it up.")
        listed.append(row)
    return listed


def _rows(path: Path, text: str, delimiter: str, strict: bool = False) -> Iterator[Row]:
    """If `strict`, a quote that is never closed is an error, and does not swallow the rest."""
    lines = (_tidied(line, delimiter) for line in io.StringIO(text))
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict), 1
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise SceneError(f"{path}:{line}: {error}. Check its quotes.") from None


def _tidied(line: str, delimiter: str) -> str:
    """Without comments, Markdown's fences, and padding after a quoted cell, which `csv` would refuse."""
    is_lone_remark = line.startswith("#") and not re.search(r"[\t;,|]", line) and not SHEET_ERROR.match(line)
    if line.startswith(("# ", "```")) or is_lone_remark:
        return "\n"
    return line if delimiter == " " or '" ' not in line else re.sub(rf'" +(?=[{delimiter}\n]|$)', '"', line)


def _is_numbers(row: Row) -> bool:
    return all(NUMBER.fullmatch(cell) for cell in row.cells)


def _may_be_split_decimals(row: Row) -> bool:
    """As in 0,4,0,1,0,3."""
    return len(row.cells) % 2 == 0 and bool(re.fullmatch(r"([-+−]?\d+ \d+ )+", " ".join(row.cells) + " "))
