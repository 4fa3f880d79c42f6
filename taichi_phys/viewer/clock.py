"""How many fixed steps the time on the wall calls for, and what to show between two of them."""

import collections
import math
import time
from collections.abc import Callable, Iterator

SPEEDS = 1.0, 0.25, 0.05

PATIENCE = 0.04
"""Seconds of stepping for one picture, or as many as the picture takes. The time left over is dropped."""

LONGEST_GAP = 0.5
"""Seconds between two pictures. A longer hold-up, such as a compile, is not made up for."""

LONGEST_STEP = 0.1
"""Seconds on the wall. A scene whose steps are hours plays faster than life."""

MEMORY, KEEPING_UP = 2.0, 0.9
"""The pace is measured over so many seconds, and a scene that makes less than this share of it is slow."""


class Clock:
    def __init__(self, now: Callable[[], float] = time.perf_counter) -> None:
        self.is_paused, self.speed = False, SPEEDS[0]
        self.behind = 0.0
        """How far the picture is behind the latest step, in steps, from 0 to 1."""
        self._now, self._stepping = now, 0.0
        self._history: collections.deque[tuple[float, float, float]] = collections.deque()
        """For each recent picture: the seconds on the wall, those played, and those that were due."""

    @property
    def pace(self) -> float | None:
        """Simulated seconds for one on the wall, if the scene cannot keep up."""
        wall, played, due = (sum(column) for column in zip((0, 0, 0), *self._history, strict=True))
        return played / wall if played < KEEPING_UP * due else None

    def toggle_pause(self) -> None:
        self.is_paused = not self.is_paused
        self.restart()

    def slow_down(self) -> None:
        """From the slowest speed, back to the first."""
        self.speed = SPEEDS[(SPEEDS.index(self.speed) + 1) % len(SPEEDS)]
        self._history.clear()

    def restart(self) -> None:
        self.behind = 0.0
        self._history.clear()

    def steps(self, elapsed: float, dt: float, may_drop: bool = True) -> Iterator[None]:
        """Yields once for each step of `dt` to take, `elapsed` seconds after the last picture."""
        if self.is_paused:
            return
        steps_a_second = self.speed / min(dt, LONGEST_STEP)
        owed = min(elapsed, LONGEST_GAP) * steps_a_second - self.behind
        started, taken, before = self._now(), 0, self.behind
        patience = min(max(PATIENCE, elapsed - self._stepping), LONGEST_GAP / 2) if may_drop else math.inf
        while owed - taken > 1e-9 and not (taken and self._now() - started > patience):
            yield
            taken += 1
        self._stepping = self._now() - started
        self.behind = 0.0 if self.is_paused else max(taken - owed, 0.0)  # a pause may come during a step
        self._history.append((elapsed, (taken + before - self.behind) * dt, elapsed * steps_a_second * dt))
        while sum(wall for wall, _, _ in self._history) - self._history[0][0] > MEMORY:
            self._history.popleft()
