"""What a tuning found, and how it is told."""

import textwrap
from dataclasses import dataclass, field

from taichi_phys.errors import count_of
from taichi_phys.files import PathLike, as_path
from taichi_phys.studies.tuning.bench import CONVERGED
from taichi_phys.studies.tuning.settings import Setting
from taichi_phys.studies.tuning.trials import MARGIN, Goal, Trial, figure, frontier_of, percent

MOST_ROWS = 6
"""Of the frontier, in the table."""

POOR = 0.1
"""An error that nobody would miss."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Tuning:
    advice: Trial
    """The best for the budget or the tolerance; or if none `fits`, the nearest."""
    current: Trial
    """The scene as it stands."""
    reference: Trial
    """Its error is what halving its substeps changed. That is part of every other trial's too."""
    trials: tuple[Trial, ...] = field(repr=False)
    converged: bool
    """Whether the reference's error is small beside the tolerance, or beside the advice's."""
    _goal: Goal = field(repr=False)
    _name: str = field(repr=False)
    _seconds: tuple[float, float] = field(repr=False)
    """For which paths were compared, and all else."""

    @property
    def fits(self) -> bool:
        return self._goal.is_met_by(self.advice)

    @property
    def frontier(self) -> list[Trial]:
        """The trials that no other beats in both time and error, the quickest first."""
        return frontier_of(self.trials)

    def plot(self, path: PathLike) -> None:
        """Error against time, as a .png, .svg or .pdf. It needs the extra `plots`."""
        from taichi_phys.studies.tuning.plot import draw

        draw(self, as_path(path))

    def __str__(self) -> str:
        notes = "\n".join(textwrap.fill(note, 100) for note in self._notes())
        return f"{self._table()}\n\n{notes}\n\n{textwrap.fill(self._verdict(), 100)}\n{self.advice}"

    @property
    def _families(self) -> dict[Setting, list[Trial]]:
        """The trials that did not fail."""
        families: dict[Setting, list[Trial]] = {}
        for trial in (each for each in self.trials if not each.failure):
            families.setdefault(trial._setting.family, []).append(trial)
        return families

    def _table(self) -> str:
        """Some of the frontier, and the best of each family that is not on it."""
        marks = {"advice" if self.fits else "nearest": self.advice}
        marks |= {"current": self.current, "reference": self.reference}
        frontier = self.frontier
        shown = dict.fromkeys([*frontier[:: -(-len(frontier) // MOST_ROWS)], *marks.values()])
        missing = self._families.keys() - {each._setting.family for each in shown}
        shown |= {self._goal.best(trials): None for key, trials in self._families.items() if key in missing}
        rows = [["substeps", "iterations", "method", "integrator", "ms", "error", "mostly", ""]]
        for trial in sorted(shown, key=lambda each: each.ms):
            substeps, iterations, method, integrator = trial._setting
            counts = (str(count or "auto") for count in (substeps, iterations))
            scores = (
                ("", "failed", "")
                if trial.failure
                else (figure(trial.ms), percent(trial.error), trial._worst)
            )
            integrator = integrator or "each its own" * bool(self.reference.integrator)
            mark = ", ".join(name for name, marked in marks.items() if marked is trial)
            rows.append([*counts, method, integrator, *scores, mark and f"<- {mark}"])
        columns = [
            [f"{cell:{side}{max(map(len, cells))}}" for cell in cells]
            for cells, side in zip(zip(*rows, strict=True), ">><<>><<", strict=True)
            if any(cells[1:])
        ]
        return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))

    def _notes(self) -> list[str]:
        (early, whole), reference = self._seconds, self.reference
        chaos = f"Paths are compared for the first {early:.3g} s, until chaos parts them. " * (early < whole)
        notes = [
            f"{count_of(len(self.trials), 'setting')} ran for {whole:.3g} s each. The error is the worst of "
            f"path, strain, penetration, joints and energy, against the reference. {chaos}"
        ]
        change = f"halving its substeps changes its {reference._worst} by {percent(reference.error)}"
        if self.converged:
            notes += [f"The reference has converged: {change}."]
        else:
            least = percent(reference.error / CONVERGED)
            notes += [f"The reference has not converged: {change}, so errors under {least} say little."]
        if failed := [each for each in self.trials if each.failure]:
            one = self.current if self.current.failure else failed[0]
            notes += [f"{len(failed)} failed, such as {one._setting}. {one.failure}"]
        return notes

    def _verdict(self) -> str:
        goal, advice, current = self._goal, self.advice, self.current
        within = [f"within {100 * goal.tolerance:.3g}%"] if goal.tolerance else []
        within += [f"within {goal.budget_ms:g} ms with {1 - MARGIN:.0%} to spare"] if goal.budget_ms else []
        limits = " and ".join(within)
        if self.fits:
            verdict = f"The {'quickest' if goal.tolerance else 'most accurate'} {limits}"
        else:
            verdict = f"Nothing fits: no setting is {limits}. The nearest"
        verdict += f" takes {figure(advice.ms)} ms a frame, with an error of {percent(advice.error)}"
        verdict += ", which is plain to see." if advice.error > POOR else "."
        if advice is current:
            return f"{verdict} It is what the scene has now."
        if current.failure:
            return f"{verdict} The scene's own setting fails."
        return f"{verdict} The scene now takes {figure(current.ms)} ms, with {percent(current.error)}."
