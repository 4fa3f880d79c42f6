"""What goes wrong, and how the user hears of it."""

import difflib
import sys
import warnings
from collections.abc import Iterable


class SceneError(ValueError):
    """Bad input: a value, an option or a file."""


class SimulationError(RuntimeError):
    """A run that cannot go on."""


class OutputError(SimulationError):
    """The disk or ffmpeg failed, through no fault of the scene."""


class SceneWarning(UserWarning):
    """Input that was usable, but is probably not what was meant."""


def warn(message: str) -> None:
    """Issue a SceneWarning that points at the nearest line of the user's own code."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("taichi_phys."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, SceneWarning, stacklevel=level)


def suggestion(given: object, choices: Iterable[str]) -> str:
    """The cure for a name that is not among `choices`."""
    names = list(choices)
    close = difflib.get_close_matches(str(given), names, n=1)
    listing = f"Choose from {', '.join(names)}."
    return f"Did you mean '{close[0]}'? {listing}" if close else listing


def near_matches(given: object, names: Iterable[str]) -> str:
    """As `suggestion`, where the names are the user's own, and may be many and much alike."""
    by_lower = {name.lower(): name for name in names}
    if near := difflib.get_close_matches(str(given).lower(), by_lower, n=5, cutoff=0.5):
        return f"Near matches: {', '.join(by_lower[name] for name in near)}."
    listed = list(by_lower.values())
    more = f" and {len(listed) - 50:,} more" if len(listed) > 50 else ""
    return f"Choose from {', '.join(listed[:50])}{more}." if listed else "There is none to choose from."


def count_of(number: int, one: str, many: str | None = None) -> str:
    """'1 face', '2 faces'."""
    return f"{number:,} {one if number == 1 else many or one + 's'}"
