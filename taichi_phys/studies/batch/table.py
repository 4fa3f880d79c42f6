"""A table with a run in each row, and a parameter in each column."""

import re
from pathlib import Path

from taichi_phys import checks
from taichi_phys.errors import SceneError, count_of, warn
from taichi_phys.files import read_bytes
from taichi_phys.geometry.formats import decoded
from taichi_phys.inputs.tables import NUMBER, SHEET_ERROR, Row, Table, read_table
from taichi_phys.studies.batch.cases import MOST_RUNS, Signature, Values

WORDS = {"true": "True", "false": "False", "none": "None"}
"""A spreadsheet writes TRUE and FALSE, which as text would both be true."""


def read_rows(path: Path, signature: Signature) -> list[Values]:
    known = {_folded(name): name for name in signature.names}
    example = ",".join(signature.names[:2])

    def is_header(cells: list[str]) -> bool:
        is_open = signature.takes_any and all(cell.isidentifier() for cell in cells)
        return is_open or any(_folded(cell) in known for cell in cells)

    table = read_table(path, is_header, example, MOST_RUNS)
    if not table.header:
        raise table.fault(table.rows[0], f"it has no header. Name each column's parameter, as in {example}.")
    names = [
        cell if cell in signature.names else known.get(_folded(cell), cell) for cell in table.header.cells
    ]
    defaults = _defaults_of(names, table, table.header, signature)
    _require_plain_numbers(table, [place for place in defaults if type(defaults[place]) in (int, float)])
    if not isinstance(defaults.get(0), int | float):
        _require_no_value_is_a_comment(table, table.header)
    rows = [_values_in(row, names, table, signature) for row in table.rows]
    if short := [row for row, values in zip(table.rows, rows, strict=True) if len(values) < len(defaults)]:
        warn(f"{path}:{short[0].line}: empty cells take their defaults, in {count_of(len(short), 'row')}.")
    return rows


def _folded(name: str) -> str:
    return re.sub(r"[\s_.-]+", "_", name.lower())


def _defaults_of(names: list[str], table: Table, header: Row, signature: Signature) -> dict[int, object]:
    """By column. One that is empty throughout needs no name."""
    defaults: dict[int, object] = {}
    for place, name in enumerate(names):
        if not name and any(_cell(row, place) for row in table.rows):
            raise table.fault(header, f"column {place + 1} has no name. Name its parameter, or delete it.")
        if name and names.count(name) > 1:
            raise table.fault(header, f"it has {names.count(name)} columns for {name}. Keep one.")
        try:
            defaults |= {place: signature.default_of(name)} if name else {}
        except SceneError as error:
            raise table.fault(header, f"{error} Rename the column, or delete it.") from None
    return defaults


def _require_plain_numbers(table: Table, places: list[int]) -> None:
    cells = [(row, _cell(row, place)) for row in table.rows for place in places]
    table.require_one_decimal_mark([(row, text) for row, text in cells if NUMBER.fullmatch(text)])
    assert table.header
    for row, text in cells:
        if "," in text and len(table.header.cells) == 1:
            raise table.fault(row, f"{checks.shown(text)} may be one number or two. Use a decimal point.")


def _require_no_value_is_a_comment(table: Table, header: Row) -> None:
    """As a colour would be, alone on its line."""
    starts = {row.line for row in table.rows}
    for number, line in enumerate(decoded(read_bytes(table.path)).split("\n"), 1):
        if number > header.line and number not in starts and re.match(r"#\S", line):
            cure = "Quote it if it is a value, or put a space after the # of a comment."
            raise table.fault(Row(number, []), f"{checks.shown(line.strip())} may be a comment. {cure}")


def _values_in(row: Row, names: list[str], table: Table, signature: Signature) -> Values:
    try:
        return {
            name: signature.value(name, _spelt_for_python(name, text, signature))
            for name, text in zip(names, row.cells, strict=False)
            if text
        }
    except SceneError as error:
        raise table.fault(row, str(error)) from None


def _spelt_for_python(name: str, text: str, signature: Signature) -> str:
    if SHEET_ERROR.fullmatch(text):
        raise SceneError(f"{name} is {text}, a spreadsheet's error. Mend its formula.")
    if isinstance(default := signature.default_of(name), str | Path | bool):
        return text
    if not NUMBER.fullmatch(text):
        return WORDS.get(text.lower(), text)
    if signature.is_whole(name) and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
        raise SceneError(f"{text} may have a mark for decimals or for thousands. Write {name} with neither.")
    if "," in text and not isinstance(default, int | float):
        raise SceneError(f"{text} may be one number or two. Write {text.replace(',', '.')} or ({text}).")
    return text.replace(",", ".").replace("−", "-")


def _cell(row: Row, place: int) -> str:
    return row.cells[place] if place < len(row.cells) else ""
