"""Tuning real scenes, by a clock that counts the solver's work."""

import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import G, patch, simulate
from PIL import Image
from test_cli import command, refusal, write_scene  # noqa: F401

import taichi_phys as tp
from taichi_phys.simulation import measures
from taichi_phys.studies.tuning import plot, readings, runs, settings
from taichi_phys.studies.tuning.scoring import Yardstick
from taichi_phys.studies.tuning.settings import Setting, families

EVALUATIONS = {"rk2": 2, "rk4": 4, "rk45": 600, "implicit_euler": 5}
"""In a substep, of which rk45 makes many steps."""
SECONDS, TIMES = 0.1, np.arange(1, 7) / 60
SHEET = "tp.Cloth(tp.grid((0.3, 0.3), (4, 4)), pins=[0, 3], self_collision=False)"


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """A sweep, or an evaluation of forces, takes 1 ms. `clock.append` adds seconds."""
    ticks, step = [0.0], tp.Simulation.step

    def counted(sim, frames=1):
        step(sim, frames)
        cost = max(EVALUATIONS.get(getattr(item, "integrator", None), 1) for item in sim._world.objects)
        ticks[0] += 1e-3 * frames * cost * sim.solver.substeps * sim.solver.iterations

    monkeypatch.setattr(tp.Simulation, "step", counted)
    monkeypatch.setattr(runs, "perf_counter", lambda: sum(ticks))
    return ticks


def oscillator(rate, integrator="symplectic_euler", **solver):
    """x = 1 + 0.1 cos(rate·t)."""
    ends = tp.Particles([(0, 0, 0), (1.1, 0, 0)], pins=[0], radius=1e-6, integrator=integrator)
    spring = tp.Springs(ends, [(0, 1)], rate**2, rest_lengths=1.0)
    return tp.Scene(gravity=(0, 0, 0), solver=tp.Solver(**solver), objects=(ends, spring))


def path_of(scene):
    with tp.Simulation(scene) as sim:
        return np.array([(sim.step(), sim[scene.objects[0]].positions)[1] for _ in TIMES])


def test_errors_in_free_fall_are_those_of_theory_and_the_advice_is_an_integrator_that_has_none():
    tuning = tp.tune(
        tp.Scene(objects=[tp.Particles([(0, 0, 0)], radius=1e-6)]), tolerance=1e-4, seconds=SECONDS
    )
    first_order = [each for each in tuning.trials if each.integrator in ("euler", "symplectic_euler")]
    assert len(first_order) >= 6
    for trial in first_order:
        lag = G * TIMES.mean() / (2 * 60 * trial.solver.substeps)
        assert trial.errors["path"] == pytest.approx(lag / (G * SECONDS**2 / 2), rel=0.01)
    assert (
        str(tuning.advice) == 'Solver(substeps=1, iterations=1)  # and integrator="verlet" for all Particles'
    )
    assert tuning.advice.ms == pytest.approx(1)
    assert tuning.fits and tuning.converged and tuning.current.solver.substeps == 10


def test_the_advice_for_an_oscillator_meets_the_tolerance_against_the_closed_form():
    rate, tolerance = 150, 1e-3
    tuning = tp.tune(oscillator(rate), tolerance=tolerance, seconds=SECONDS)
    advice = tuning.advice
    lengths = path_of(oscillator(rate, advice.integrator, substeps=advice.solver.substeps))[:, 1, 0]
    miss = (
        np.abs(lengths - 1 - 0.1 * np.cos(rate * TIMES)).mean() / 1.1 / np.sqrt(2)
    )  # one of two points moves
    assert miss == pytest.approx(advice.errors["path"], rel=0.1)
    assert miss < tolerance < tuning.current.error
    failures = [each.failure for each in tuning.trials if each.failure]
    assert any("stable under 'euler'" in each for each in failures)
    assert any("far slower than the reference" in each for each in failures)
    assert f"{len(failures)} failed" in str(tuning)


def test_a_scene_that_diverges_as_it_stands_is_still_advised(monkeypatch):
    monkeypatch.setattr(settings, "INTEGRATORS", ["verlet"])  # the others are slow on a spring this stiff
    tuning = tp.tune(oscillator(1000, substeps=1), tolerance=0.2, seconds=SECONDS)
    assert "diverged" in tuning.current.failure
    assert tuning.fits and "own setting fails" in " ".join(str(tuning).split())


def test_the_printed_line_gives_the_run_that_was_scored(command, monkeypatch):  # noqa: F811
    scored, read = {}, readings.read
    monkeypatch.setattr(runs, "read", lambda sim: scored.setdefault((repr(sim.solver), sim.time), read(sim)))
    Path("mine.py").write_text(
        "import taichi_phys as tp\n"
        "def build(dt=1.0):\n"
        f"    return tp.Scene(solver=tp.Solver(dt=dt, sleeping=False), objects=[{SHEET}])\n"
    )
    status, out, _ = command(f"tune mine.py --set dt={1 / 70} --budget-ms 8 --seconds {4 / 70}")
    solver = eval(out.splitlines()[-1], {"Solver": tp.Solver})
    assert (status, solver.dt, solver.sleeping, solver.substeps * solver.iterations) == (0, 1 / 70, False, 6)
    with tp.Simulation(tp.Scene(solver=solver, objects=[sheet := eval(SHEET)])) as sim:
        sim.step(4)
        assert np.array_equal(
            readings.read(sim).markers[0].positions, scored[repr(solver), sim.time].markers[0].positions
        )
        assert sim[sheet].positions[:, 2].min() < -0.01
    assert "jacobi" in out
    assert Image.open("mine-tuning.png").size == (900, 540)


def test_it_says_so_when_nothing_fits_and_when_the_reference_cannot_judge(command, monkeypatch):  # noqa: F811
    monkeypatch.setattr(plot, "can_draw", lambda: False)
    write_scene(SHEET)
    status, out, err = command("tune mine.py --tolerance 0.00001% --seconds 0.03")
    said = " ".join(out.split())
    assert status == 1 and "taichi-phys[plots]" in err[-1]
    assert "Nothing fits: no setting is within 1e-05%" in said and "has not converged" in said


def test_the_plot_marks_the_frontier_the_advice_and_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (file := tmp_path / "sand.py").write_text(
        "import taichi_phys as tp\n"
        "def build(radius, substeps=1):\n"
        "    return tp.Scene(solver=tp.Solver(substeps=substeps), objects=[tp.Grains([(0, 0, 0)], radius)])\n"
    )
    tuning = tp.tune(file, budget_ms=5, seconds=0.05, parameters={"radius": 0.01, "substeps": "9"})
    (axes,) = plot.figure_of(tuning).axes
    lines = {line.get_label(): line.get_xydata() for line in axes.lines}
    assert (axes.get_xscale(), axes.get_yscale()) == ("log", "log")
    assert lines["frontier"].tolist() == [[each.ms, 100 * each.error] for each in tuning.frontier]
    assert lines["budget, 5 ms"][0, 0] == 5
    marks = {text.get_text().split()[0]: text.xy[0] for text in axes.texts}
    assert (marks["advice"], marks["current"]) == pytest.approx((4, 9))


def test_a_kernel_that_is_compiled_midway_is_not_counted(clock, monkeypatch):
    step, seen = tp.Simulation.step, set()

    def compiling(sim, frames=1):
        step(sim, frames)
        if sim._world.frame in (1, 3) and (key := (sim.solver.substeps, sim._world.frame)) not in seen:
            seen.add(key)
            clock.append(20)

    monkeypatch.setattr(tp.Simulation, "step", compiling)
    tuning = tp.tune(tp.Scene(objects=[tp.Grains([(0, 0, 0)], 0.01)]), seconds=SECONDS)
    assert [each.ms for each in tuning.trials] == pytest.approx(
        [each.solver.substeps for each in tuning.trials]
    )


def test_only_what_matters_to_a_scene_is_varied():
    def varied(item):
        own = Setting(10, 1, "gauss_seidel", getattr(item, "integrator", None))
        found = families(tp.Scene(objects=[item]), own, own)
        return [len(set(values)) for values in zip(*found, strict=True)][1:]

    assert varied(tp.Grains([(0, 0, 0)], 0.01)) == [1, 1, 1]
    assert varied(tp.Particles([(0, 0, 0)])) == [1, 1, 7]
    assert varied(patch()) == varied(tp.RigidBody(tp.Sphere(1))) == [3, 2, 1]


def test_another_integrator_keeps_what_names_the_particles():
    dust, post = tp.Particles(np.eye(3), integrator="rk45", tolerance=0.01), tp.RigidBody(tp.Sphere(1))
    users = [
        tp.Springs(dust, [(0, 1)], 5),
        tp.Emitter(dust, (0, 0, 0), (1, 0, 0), 3),
        tp.Attachment(dust, [2], post),
        tp.Drag(linear=2, on=[post, dust]),
    ]
    scene = Setting(3, 1, "jacobi", "verlet").applied(tp.Scene(objects=[*users, post, dust]))
    springs, emitter, tie, drag, same_post, new = scene.objects
    assert (new.integrator, dust.integrator, same_post) == ("verlet", "rk45", post)
    assert (springs.particles, emitter.obj, tie.obj, tie.body, drag.on) == (new, new, new, post, (post, new))


def test_paths_are_compared_only_until_twins_part():
    blank = readings.read(simulate(tp.Particles([(0, 0, 0)])))

    def moving(*misses):
        places = [np.array([[(index / 4, miss, 0)]]) for index, miss in enumerate(misses)]
        return [blank._replace(time=1, markers=[readings.Markers(each, np.ones(1))]) for each in places]

    yardstick = Yardstick(reference := moving(0, 0, 0, 0, 0), np.zeros(3))
    early = yardstick.early(reference, moving(0, 1e-6, 1e-4, 1e-2, 0))
    assert yardstick.errors(moving(0, 0.01, 0.03, 5, 9), early)["path"] == pytest.approx(0.02)


def test_strain_overlap_and_squeeze_are_read_as_they_are():
    lattice = np.indices((9, 9, 9)).reshape(3, -1).T * 0.1
    sheet, sand = patch(self_collision=False), tp.Grains(lattice * 0.9, 0.05)
    with simulate(sheet) as sim:
        sim[sheet].positions = sim[sheet].positions * (1.05, 1, 1)
        assert readings.read(sim).strains == pytest.approx([0.05], rel=1e-4)
    with simulate(sand) as sim:
        assert readings.read(sim).overlaps == pytest.approx([0.1], rel=1e-4)
        water = sim._world.clouds()[0]
    inside = (7 / 9) ** 3  # the outermost layer has too few neighbours to seem squeezed
    assert readings._squeeze(water) == pytest.approx(inside * (0.9**-3 - 1), rel=0.25)
    assert readings._squeeze(water._replace(positions=lattice)) < 0.01


def test_a_joint_errs_by_its_gap_or_by_how_far_it_is_past_a_limit():
    ball = tp.RigidBody(tp.Sphere(0.25))
    with simulate(ball, tp.HingeJoint(ball, None, (0, 0, 0), (0, 0, 1), limits=(-0.2, 0.2))) as sim:
        for turn, shift, error in (0.1, 0, 0), (0.1, 0.02, 0.04), (0.5, 0.02, 0.3):
            sim[ball].position, sim[ball].orientation = (
                (0, 0, shift),
                (0, 0, np.sin(turn / 2), np.cos(turn / 2)),
            )
            assert measures.worst_joint_error(sim._world) == pytest.approx(error, abs=1e-5)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--tolerance tight", "such as 1% or 0.01"),
        ("--tolerance 0%", "tolerance must be greater than 0"),
        ("--budget-ms nan", "budget_ms must be a finite number"),
        ("--seconds -1", "seconds must be greater than 0"),
        ("-o plot.mp4", ".png, .svg, .pdf"),
        ("-o absent/plot.png", "there is no folder"),
        ("--set gale=3", "no parameter 'gale'"),
    ],
)
def test_bad_options_are_refused_before_any_run(refusal, options, words):  # noqa: F811
    assert words in refusal(f"tune flag {options}")


def test_a_plot_without_its_extra_and_a_scene_without_motion_are_refused(refusal, monkeypatch):  # noqa: F811
    write_scene("tp.Ground()")
    assert "forces move nothing" in refusal("tune mine.py")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "taichi-phys[plots]" in refusal("tune flag -o plot.png")
    with pytest.raises(tp.SceneError, match="a Scene or a scene file"):
        tp.tune(patch())
    with pytest.raises(tp.SceneError, match="parameters are for a scene file"):
        tp.tune(tp.Scene(), parameters={"wind": 3})
