"""Which settings are tried, and in what order.

Within a family, more substeps cost more and err less. So each is bisected for where it crosses the goal, and
is left as soon as one trial shows that it cannot win.
"""

import math
from collections.abc import Sequence

from taichi_phys.studies.tuning.bench import Bench
from taichi_phys.studies.tuning.settings import Setting
from taichi_phys.studies.tuning.trials import CLEAR_GAIN, Goal, Trial

USELESS = 0.2
"""An error past which no fewer substeps are tried, unless the goal calls for them."""

RESOLUTION = 1.15
"""A bisection ends when its two counts are within this ratio."""

RIVALS, NEAR = 2, 1.3
"""This many are timed again with the best: those that would beat it if they were this much quicker."""


class Search:
    def __init__(self, bench: Bench, families: Sequence[Setting], goal: Goal) -> None:
        self._bench, self._goal = bench, goal
        self._families = list(dict.fromkeys([*families, bench.usual.family]))

    @property
    def trials(self) -> list[Trial]:
        """The plainest first: the scene's own, and then by family and by substeps."""
        own, families = self._bench.own, self._families

        def rank(setting: Setting) -> tuple[int, int]:
            is_open = setting == own and None in (own.substeps, own.iterations)
            return (-1, 0) if is_open else (families.index(setting.family), setting.substeps or 0)

        return [self._bench.trials[setting] for setting in sorted(self._bench.trials, key=rank)]

    @property
    def best(self) -> Trial:
        return self._goal.best(self.trials)

    def run(self) -> None:
        bench, (first, *others) = self._bench, self._families
        bench.trial(bench.own)
        self._descend(first, 2 * (bench.usual.substeps or 1))
        self._bisect(first, self._start_of(first))
        for family in others:
            self._bisect(family, start := self._start_of(family))
            if len(self._tried(family)) < 2:  # one point would not show its slope
                bench.trial(family.at(start // 2 or 2))
        self._settle()

    def _descend(self, family: Setting, substeps: int) -> None:
        """By halves, for the whole curve."""
        while substeps and self._bench.trial(family.at(substeps)).error < USELESS:
            substeps //= 2

    def _start_of(self, family: Setting) -> int:
        """About as much work as the best so far, and no more than is usual."""
        if tried := self._tried(family):
            sound = [each for each in tried if not each.failure]
            return (self._goal.best(sound) if sound else tried[-1]).solver.substeps or 1
        work = min(_work(self.best._setting), _work(self._bench.usual))
        return max(round(work / (family.iterations or 1)), 1)

    def _bisect(self, family: Setting, substeps: int) -> None:
        too_few, enough, most = 0, math.inf, self._bench.reference.substeps or 1
        while too_few < substeps < enough and substeps <= most and enough > RESOLUTION * too_few:
            trial = self._bench.trial(family.at(substeps))
            if self._rules_out(trial):
                return
            too_few, enough = (too_few, substeps) if self._could_be_coarser(trial) else (substeps, enough)
            if enough == math.inf:
                substeps *= 2
            else:
                substeps = round(math.sqrt(too_few * enough)) if too_few else substeps // 2

    def _could_be_coarser(self, trial: Trial) -> bool:
        goal = self._goal
        return goal.is_accurate(trial) if goal.tolerance else not trial.failure and trial.ms > goal.most_ms

    def _rules_out(self, trial: Trial) -> bool:
        """Whether it misses the goal, and has already lost to the best on the other count."""
        goal, best = self._goal, self.best
        if trial.failure:
            return False
        if not goal.tolerance:
            return goal.is_met_by(best) and trial.ms > goal.most_ms and trial.error >= best.error
        if not goal.is_accurate(best):  # not even the reference is
            return True
        is_rival = trial._setting.family != best._setting.family
        return is_rival and not goal.is_accurate(trial) and trial.ms > CLEAR_GAIN * best.ms

    def _settle(self) -> None:
        """Until the best is one that has been timed with care."""
        bench = self._bench
        others = [each for each in [bench.trial(bench.own)] if not each.failure]
        while (best := self.best)._setting not in bench.retimed:
            finalists = [best, *others, *self._rivals(best)]
            bench.retime(list(dict.fromkeys(each._setting for each in finalists)))
            others = [bench.trial(best._setting)]

    def _rivals(self, best: Trial) -> list[Trial]:
        goal, retimed = self._goal, self._bench.retimed
        pool = [t for t in self.trials if t is not best and goal.is_accurate(t) and t._setting not in retimed]
        if goal.tolerance or not goal.is_met_by(best):
            return sorted((t for t in pool if t.ms < NEAR * best.ms), key=lambda t: t.ms)[:RIVALS]
        better = sorted((t for t in pool if t.error < best.error), key=lambda t: t.ms)
        # The next finer is one in any case, since a busy spell may have made it seem slow.
        kin = [t for t in better if t._setting.family == best._setting.family]
        finer = sorted(kin, key=lambda t: -t.error)[:1]
        return [*finer, *(t for t in better if t.ms < NEAR * goal.most_ms)][:RIVALS]

    def _tried(self, family: Setting) -> list[Trial]:
        return [each for each in self.trials if each._setting.family == family and each.solver.substeps]


def _work(setting: Setting) -> float:
    return (setting.substeps or math.inf) * (setting.iterations or 1)
