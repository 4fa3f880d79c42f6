"""run --profile."""

import itertools
import re

import pytest
from helpers import ROOT
from test_cli import QUICK, command, write_scene  # noqa: F401

from taichi_phys.cli import profile
from taichi_phys.runtime import profiling


def rows_of(table):
    return {label.strip(): float(ms) for label, ms in re.findall(r"^(.+?) +([\d.]+) +[\d.]+%$", table, re.M)}


def test_stages_within_stages_add_up_to_the_whole(monkeypatch):
    monkeypatch.setattr(profiling, "perf_counter_ns", iter([0, 10, 20, 50, 70, 100]).__next__)
    with profiling.profiling() as spent, profiling.charged_to("all"), profiling.charged_to("most"):  # noqa: SIM117
        with profiling.charged_to("some"):
            spent["a launch"] += 5
    assert spent == {"a launch": 5, "some": 25, "most": 30, "all": 40}


def test_the_table_joins_stages_and_leaves_start_up_out_of_the_frame():
    ms = {"triangle pairs": 30, "feature pairs": 10, "host": 20, "drawing": 40, "start-up": 2500}
    table = profile.report({stage: time * 10**6 for stage, time in ms.items()}, frames=10, steps=20)
    rows = rows_of(table)
    assert list(rows.values()) == [6, 4, 2, 4, 4, 10] and rows["finding where surfaces touch"] == 4
    assert "solver takes 3.00 ms. Start-up took 2.5 s" in table


def test_every_stage_in_the_source_has_words():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "taichi_phys").rglob("*.py"))
    starts = r"\b(?:STAGE = |stage = |r(?:ecorder)?\.add\(|Constraint\(|charged_to\()"
    stages = set(re.findall(rf'{starts}\s*"([a-z ]+)"', source))
    assert stages == set(itertools.chain(*profile.SIMULATION.values(), *profile.OUTPUT.values()))


def test_a_profiled_run_tells_of_all_its_work_and_writes_the_same(command, tmp_path):  # noqa: F811
    write_scene("tp.Cloth(tp.grid((1, 1), (3, 3)), pins=[0])")
    assert command(f"run mine.py {QUICK} -o plain.csv -o plain.png")[0] == 0
    status, out, _ = command(f"run mine.py {QUICK} -o timed.csv -o timed.png --profile")
    rows = rows_of(out)
    assert status == 0 and {*profile.OUTPUT, "cloth: stretch, seams and tearing"} <= set(rows)
    assert any(label.startswith("Python") for label in rows)
    assert sum(rows.values()) == pytest.approx(3 * rows["The whole"], abs=0.005 * len(rows) + 0.015)
    assert (tmp_path / "timed.csv").read_text() == (tmp_path / "plain.csv").read_text()
