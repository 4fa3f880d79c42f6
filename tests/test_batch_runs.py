"""Batches in real processes. Those that take more than one are left to `pytest -m batch`."""

import hashlib
import json
import os
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest
from batches import (
    QUICK,
    QUICK_LINE,
    are_gone,
    centre_after_the_throw,
    diary,
    hung_processes,
    results,
    started,
    stored_runs,
    write_project,
    write_sheet,
)
from helpers import ROOT, python, read_video

import taichi_phys as tp

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="they watch processes through /proc")

THROW = "scenes/throw.py"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(write_project(tmp_path / "project"))
    monkeypatch.setenv("DIARY", str(tmp_path / "diary"))
    return tmp_path / "diary"


def centre_of(run):
    return [run.metrics[f"centre.{axis}"] for axis in range(3)]


def test_one_process_serves_every_run_and_a_second_batch_keeps_them(project):
    write_sheet(Path("meshes/other.obj"), y=5)
    rows = [{"speed": 1}, {"speed": 2, "mesh": Path("meshes/other.obj")}, {"speed": 3, "fate": "diverge"}]
    options = QUICK | {"parameters": {"solver.substeps": 40}, "workers": 1}
    first, second, third = tp.run_batch(THROW, "out", table=rows, **options)
    assert centre_of(first) == pytest.approx(centre_after_the_throw(1), abs=1e-3)
    assert centre_of(second) == pytest.approx(centre_after_the_throw(2, y=5), abs=1e-3)
    assert (first.status, first.measures["substeps_used"]) == ("ok", 40)
    assert read_video(first.video)[0].shape == (3, 48, 64, 3)
    assert second.log.read_text().endswith("measured 2.0\n")
    assert (third.status, third.video, "diverged" in third.reason) == ("failed", None, True)
    assert [row["status"] for row in results("out")] == ["ok", "ok", "failed"]
    assert len({pid for _, pid, *_ in diary(project)}) == 1

    assert tp.run_batch(THROW, "out", table=rows[:2], **options) == [first, second]
    assert [speed for speed, *_ in diary(project)] == [1, 2, 3]


@pytest.mark.batch
def test_a_dying_ffmpeg_fails_a_run_and_spares_its_earlier_result(monkeypatch):
    earlier, before = tp.run_batch(THROW, "out", **QUICK), stored_runs("out")
    monkeypatch.setenv("IMAGEIO_FFMPEG_EXE", shutil.which("false"))
    (run,) = tp.run_batch(THROW, "out", **QUICK | {"seconds": 0.2})
    assert (run.status, run.video, "ffmpeg failed" in run.reason) == ("failed", None, True)
    assert stored_runs("out") == before
    assert tp.run_batch(THROW, "out", **QUICK) == earlier


@pytest.mark.batch
def test_runs_that_crash_hang_or_raise_fail_alone_and_say_why(project):
    line = "batch", THROW, "--sweep", "fate=crash,exit,hang,raise,ok", "--time-limit", 4, *QUICK_LINE
    done = python("-m", "taichi_phys", *line)
    assert (done.returncode, done.stdout) == (1, "throw_batch/results.csv\nthrow_batch/index.html\n")
    assert done.stderr.endswith("4 of 5 runs failed.\n")
    crash, leave, hang, error, fine = rows = results("throw_batch")
    assert [row["status"] for row in rows] == ["failed"] * 4 + ["ok"]
    assert "Segmentation fault" in crash["reason"]
    assert "in metrics" in Path("throw_batch/runs", crash["run"], "log.txt").read_text()
    assert "exit status 7" in leave["reason"]
    assert "time limit of 4 s" in hang["reason"]
    assert error["reason"].startswith("scenes/throw.py:17: KeyError: 'no such thing'")
    assert float(fine["centre.2"]) == pytest.approx(centre_after_the_throw(0)[2], abs=1e-3)
    assert are_gone(hung_processes(project))


@pytest.mark.batch
@pytest.mark.parametrize(("how", "status"), [(signal.SIGKILL, -signal.SIGKILL), (signal.SIGTERM, 143)])
def test_a_killed_command_leaves_no_process_and_resumes_with_nothing_lost(project, how, status):
    line = "taichi_phys", "batch", THROW, "--sweep", "speed=1,2,3,4", "-o", "out", *QUICK_LINE
    with started(*line, "--workers", 1, cwd=".", HANG_IN_RUN="3") as command:
        hung = hung_processes(project)
        with pytest.raises(tp.SceneError, match="Another batch is writing to 'out'"):
            tp.run_batch(THROW, "out", **QUICK)
        command.send_signal(how)
        assert command.wait(30) == status
    assert are_gone(hung)
    assert [row["status"] for row in results("out")][2:] == ["pending"] * 2

    project.unlink()
    assert python("-m", *line, "--workers", 2).returncode == 0
    assert [float(row["centre.0"]) for row in results("out")] == pytest.approx([0.1, 0.2, 0.3, 0.4], abs=1e-3)
    assert [len(read_video(Path("out", row["video"]))[0]) for row in results("out")] == [3] * 4
    assert not list(Path("out").rglob("work-*"))
    (third, *_, its_cores), (fourth, *_, other_cores) = sorted(diary(project))
    assert (third, fourth) == (3, 4)
    assert its_cores | other_cores == os.sched_getaffinity(0)
    assert its_cores.isdisjoint(other_cores) or len(os.sched_getaffinity(0)) == 1


@pytest.mark.batch
def test_each_file_that_a_scene_uses_is_watched_and_no_other(project):
    def is_redone():
        before = len(diary(project))
        assert tp.run_batch(THROW, "out", **QUICK)[0].status == "ok"
        return len(diary(project)) > before

    assert is_redone()
    for name in "scenes/unrelated.py", "meshes/unrelated.obj":
        Path(name).touch()
    Path(THROW).touch()
    assert not is_redone()
    record = json.loads(next(Path("out").rglob("run.json")).read_text())
    used = {THROW, "scenes/heights.py", "scenes/gravity.npy", "meshes/sheet.obj", "origin.txt"}
    assert record["inputs"] == {name: hashlib.sha256(Path(name).read_bytes()).hexdigest() for name in used}
    write_sheet(Path("meshes/sheet.obj"), y=7)
    assert is_redone()
    assert float(results("out")[0]["centre.1"]) == pytest.approx(7)


@pytest.mark.batch
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sweep": {"mesh": ["meshes/sheet.obj", "absent.obj"]}}, "With mesh=absent.obj: .*Cannot read"),
        ({"sweep": {"solver.substeps": [4, 0]}}, "substeps must be a whole number of 1 or more"),
        ({"parameters": {"fate": "raise"}}, "throw.py:17: KeyError"),
        ({"renderer": "rastr", "sweep": {"speed": [1]}}, "^batch: renderer .*Did you mean 'raster'"),
    ],
)
def test_what_only_building_can_show_is_refused_before_any_run(project, options, message):
    with pytest.raises(tp.SceneError, match=message):
        tp.run_batch(THROW, "out", workers=1, **QUICK | options)
    assert not diary(project)
    assert not Path("out").exists()


@pytest.mark.batch
def test_the_example_in_the_manual_runs():
    page = (ROOT / "docs/batch.md").read_text("utf-8")
    Path("drop.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    done = python("drop.py")
    assert done.returncode == 0, done.stderr
    assert [row["status"] for row in results("drops")] == ["ok"] * 4
