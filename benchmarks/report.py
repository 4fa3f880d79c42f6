"""The table of results."""

from typing import NamedTuple


class Row(NamedTuple):
    what: str
    measured: str
    target: str
    met: bool | None
    """None where there is no target."""
    notes: str = ""
    ratio: float | None = None
    """In a race: the first entry's time over this one's."""
    least_ratio: float | None = None
    has_quality: bool = True


def at_most(what: str, value: float, limit: float, unit: str, notes: str = "") -> Row:
    return Row(what, f"{value:.3g} {unit}", f"≤ {limit:g} {unit}", value <= limit, notes)


def raced(what: str, time: str, ratio: float, target: float | None, has_quality: bool, notes: str) -> Row:
    """A speed counts only at the stated quality."""
    goal, met = (f"≥ {target:g}×", ratio >= target and has_quality) if target else ("", None)
    return Row(what, f"{time}, {ratio:.2f}×", goal, met, notes, ratio, target, has_quality)


def markdown(rows: list[Row]) -> str:
    verdicts = {True: "yes", False: "NO", None: ""}
    cells = [("What", "Measured", "Target", "Met", "Notes"), ("---",) * 5]
    cells += [
        (
            row.what,
            row.measured,
            row.target,
            verdicts[row.met],
            "QUALITY FAILS. " * (not row.has_quality) + row.notes,
        )
        for row in rows
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)
