"""What the window has to tell: an error until it is mended, and warnings and news for a while."""

import contextlib
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from typing import NamedTuple

from taichi_phys.errors import SceneError, SceneWarning, SimulationError

LIFETIMES = {"warning": 20.0, "news": 6.0}
"""Seconds."""

MOST = 4


class Notice(NamedTuple):
    kind: str
    """'error', 'warning' or 'news'."""
    text: str


class Notices:
    """Errors and warnings also go to stderr."""

    def __init__(self, now: Callable[[], float] = time.perf_counter) -> None:
        self.errors: dict[str, str] = {}
        """By what failed."""
        self._now = now
        self._passing: dict[Notice, float | None] = {}
        """With the time at which each was first shown."""

    def current(self) -> list[Notice]:
        now = self._now()
        shown = {notice: now if since is None else since for notice, since in self._passing.items()}
        self._passing = {each: since for each, since in shown.items() if now - since < LIFETIMES[each.kind]}
        return [*(Notice("error", text) for text in self.errors.values()), *list(self._passing)[-MOST:]]

    def tell(self, text: str, kind: str = "news") -> None:
        if kind == "warning" and Notice(kind, text) not in self._passing:
            print(f"warning: {text}", file=sys.stderr)
        self._passing[Notice(kind, text)] = None

    @contextlib.contextmanager
    def catching(self, topic: str | None = None) -> Iterator[None]:
        """Show the block's warnings and its failure. That stays under `topic`; with none, it passes."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", SceneWarning)
            try:
                yield
            except (Exception, SystemExit) as error:
                is_ours = isinstance(error, SceneError | SimulationError)
                text = str(error) if is_ours else f"{type(error).__name__}: {error}"
                if topic:
                    self.errors[topic] = text
                    print(f"error: {text}", file=sys.stderr)
                else:
                    self.tell(text, "warning")
        for warning in caught:
            self.tell(str(warning.message), "warning")
