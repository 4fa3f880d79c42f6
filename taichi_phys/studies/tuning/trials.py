"""A setting that was tried, and what the user wants of one."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields

from taichi_phys.scene.scene import Solver
from taichi_phys.studies.tuning.settings import Setting

MARGIN = 0.85
"""The share of a budget that the advice may take, so that it still fits on another day."""

CLEAR_GAIN = 0.9
"""A setting takes the place of a plainer one only at this share of its time. Less is noise."""

FAR_BETTER = 10
"""Or in the same time, if it is this many times as accurate."""


@dataclass(frozen=True, eq=False)
class Trial:
    solver: Solver
    integrator: str | None
    """For all the Particles. None leaves each its own."""
    ms: float = math.inf
    """A frame, on average."""
    errors: Mapping[str, float] = field(default_factory=dict)
    """By 'path', 'strain', 'penetration', 'joints' and 'energy'."""
    failure: str | None = None
    """Why it has no figures: it diverged, was refused, or gave a warning."""

    @property
    def error(self) -> float:
        """The worst of `errors`: 0.01 is 1%."""
        return max(self.errors.values(), default=math.inf)

    @property
    def _setting(self) -> Setting:
        return Setting(self.solver.substeps, self.solver.iterations, self.solver.method, self.integrator)

    @property
    def _worst(self) -> str:
        return max(self.errors, key=self.errors.__getitem__)

    @property
    def _outcome(self) -> str:
        return "failed" if self.failure else f"{figure(self.ms)} ms, error {percent(self.error)}"

    def __str__(self) -> str:
        """The line to paste."""
        values = {each.name: getattr(self.solver, each.name) for each in fields(Solver)}
        given = [f"{name}={value!r}" for name, value in values.items() if value != getattr(Solver, name)]
        note = f"  # and integrator={self.integrator!r} for all Particles" if self.integrator else ""
        return f"Solver({', '.join(given)}){note}".replace("'", '"')


@dataclass(frozen=True)
class Goal:
    """The quickest within a tolerance; or with none, the most accurate within a budget."""

    tolerance: float | None
    budget_ms: float | None

    @property
    def most_ms(self) -> float:
        return MARGIN * (self.budget_ms or math.inf)

    def is_accurate(self, trial: Trial) -> bool:
        return not trial.failure and trial.error <= (self.tolerance or math.inf)

    def is_met_by(self, trial: Trial) -> bool:
        return self.is_accurate(trial) and trial.ms <= self.most_ms

    def best(self, trials: Iterable[Trial]) -> Trial:
        """Or the nearest, if none fits. The trials come in order of preference, and one has not failed."""
        sound = [each for each in trials if not each.failure]
        pool = list(filter(self.is_met_by, sound))
        if pool and self.tolerance:
            least = min(each.ms for each in pool)
            tied = [each for each in pool if CLEAR_GAIN * each.ms <= least]
            return next(each for each in tied if each.error <= FAR_BETTER * min(t.error for t in tied))
        if not pool and (accurate := list(filter(self.is_accurate, sound))):
            return min(accurate, key=lambda each: each.ms)
        return min(pool or sound, key=lambda each: each.error)


def frontier_of(trials: Iterable[Trial]) -> list[Trial]:
    """Those that no other beats in both time and error, the quickest first."""
    frontier: list[Trial] = []
    for trial in sorted(trials, key=lambda each: (each.ms, each.error)):
        if trial.error < (frontier[-1].error if frontier else math.inf):
            frontier.append(trial)
    return frontier


def figure(value: float) -> str:
    """To two or three digits, and never with an exponent."""
    return f"{value:,.{max(1 - math.floor(math.log10(float(f'{value:.2g}'))), 0)}f}" if value else "0"


def percent(share: float) -> str:
    return f"{figure(100 * share)}%"
