"""The search, on a bench whose errors and times follow known laws."""

import math
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import taichi_phys as tp
from taichi_phys.studies.tuning.search import RESOLUTION, Search
from taichi_phys.studies.tuning.settings import Setting
from taichi_phys.studies.tuning.trials import MARGIN, Goal, Trial, figure, frontier_of

PLAIN, JACOBI = (Setting(None, 1, method, None) for method in ("gauss_seidel", "jacobi"))
FAMILIES = [PLAIN, PLAIN._replace(iterations=2), PLAIN._replace(iterations=4), JACOBI]


class Laws:
    """The error is 10 / (substeps² × iterations), four times that by Jacobi's method. A sweep takes 1 ms."""

    own = usual = PLAIN.at(100)
    reference = PLAIN.at(400)

    def __init__(self, jacobi_ms=1.0, busy=None, stable_from=1):
        self.jacobi_ms, self.busy, self.stable_from = jacobi_ms, busy or {}, stable_from
        self.trials, self.retimed = {}, set()
        self.trial(self.reference)

    def ms(self, setting):
        return setting.substeps * setting.iterations * (self.jacobi_ms if setting.method == "jacobi" else 1)

    def trial(self, setting):
        error = 10 / (setting.substeps**2 * setting.iterations) * (4 if setting.method == "jacobi" else 1)
        ms, solver = self.ms(setting) * self.busy.get(setting, 1), setting.solver(tp.Solver())
        is_stable = setting.substeps >= self.stable_from
        fresh = Trial(solver, None, ms, {"path": error}) if is_stable else Trial(solver, None, failure="NaN")
        return self.trials.setdefault(setting, fresh)

    def retime(self, settings):
        self.trials |= {each: replace(self.trials[each], ms=self.ms(each)) for each in settings}
        self.retimed.update(settings)


def advice(bench, tolerance=None, budget_ms=None):
    (search := Search(bench, FAMILIES, Goal(tolerance, budget_ms))).run()
    assert search.best._setting in bench.retimed
    return search.best


@given(st.floats(1e-4, 5))
def test_a_tolerance_gets_nearly_the_least_substeps_that_meet_it_in_few_runs(tolerance):
    best, least = advice(bench := Laws(), tolerance), math.ceil(math.sqrt(10 / tolerance))
    assert best._setting.family == PLAIN
    assert least <= best.solver.substeps <= RESOLUTION * least
    assert len(bench.trials) <= 22


@given(st.floats(2, 470))
def test_a_budget_gets_nearly_the_most_substeps_that_leave_a_margin(budget):
    best, most = advice(bench := Laws(), budget_ms=budget), math.floor(MARGIN * budget)
    assert best._setting.family == PLAIN
    assert most / RESOLUTION <= best.solver.substeps <= most
    assert len(bench.trials) <= 26


@pytest.mark.parametrize("goal", [{"tolerance": 0.01}, {"budget_ms": 20}])
@pytest.mark.parametrize(("jacobi_ms", "winner"), [(0.2, JACOBI), (0.6, PLAIN)])
def test_another_method_wins_only_where_it_is_the_better_buy(goal, jacobi_ms, winner):
    assert advice(Laws(jacobi_ms), **goal)._setting.family == winner


def test_a_run_that_seemed_quick_by_luck_is_not_advised():
    best = advice(Laws(busy={PLAIN.at(100): 0.1, PLAIN.at(50): 0.1}), budget_ms=20)
    assert best.ms == best.solver.substeps <= MARGIN * 20


def test_a_run_that_seemed_slow_in_a_busy_spell_gets_another_chance():
    assert advice(Laws(busy={PLAIN.at(50): 3}), budget_ms=60).solver.substeps == 50


@pytest.mark.parametrize("goal", [{"tolerance": 1.0}, {"budget_ms": 1}])
def test_settings_that_fail_are_passed_over(goal):
    assert 20 <= advice(Laws(stable_from=20), **goal).solver.substeps <= 20 * RESOLUTION


def test_when_nothing_fits_the_nearest_is_found():
    assert advice(Laws(), tolerance=1e-9).solver.substeps == 400
    assert advice(Laws(), budget_ms=0.1).solver.substeps == 1
    assert 32 <= advice(Laws(), tolerance=0.01, budget_ms=5).solver.substeps <= 32 * RESOLUTION


@given(st.lists(st.tuples(st.integers(1, 9), st.integers(1, 9)), min_size=1, max_size=12))
def test_the_frontier_is_what_nothing_beats(points):
    trials = [Trial(tp.Solver(), None, ms, {"path": error}) for ms, error in points]
    unbeaten = {p for p in points if not any(q != p and q[0] <= p[0] and q[1] <= p[1] for q in points)}
    assert [(each.ms, each.error) for each in frontier_of(trials)] == sorted(unbeaten)


def test_figures_have_two_digits_and_no_exponent():
    assert [*map(figure, (0.000123, 0.999, 9.96, 1234.5))] == ["0.00012", "1.0", "10", "1,234"]
