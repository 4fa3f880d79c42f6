"""The table of results."""

from typing import NamedTuple


class Row(NamedTuple):
    what: str
    measured: str
    target: str
    met: bool | None
    """None for a peer."""
    notes: str = ""


def at_most(what: str, value: float, limit: float, unit: str, notes: str = "") -> Row:
    return Row(what, f"{value:.3g} {unit}", f"≤ {limit:g} {unit}", value <= limit, notes)


def markdown(rows: list[Row]) -> str:
    verdicts = {True: "yes", False: "NO", None: ""}
    cells = [("What", "Measured", "Target", "Met", "Notes"), ("---",) * 5]
    cells += [(row.what, row.measured, row.target, verdicts[row.met], row.notes) for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)
