"""Batches on a real Dask cluster, with every port on 127.0.0.1."""

import contextlib
import dataclasses
import json
import os
import shutil
import socket
import sys
from pathlib import Path

import numpy as np
import pytest
import trimesh
from batches import (
    QUICK,
    QUICK_LINE,
    TIMING,
    are_gone,
    centre_after_the_throw,
    diary,
    hung_processes,
    results,
    started,
    wait_for,
    write_project,
)
from helpers import read_video

import taichi_phys as tp
from taichi_phys.studies.batch.bundle import bundle_of
from taichi_phys.studies.batch.cores import usable_cores
from taichi_phys.studies.batch.jobs import Job, Options, Place
from taichi_phys.studies.batch.runner import Runner

pytestmark = [pytest.mark.batch, pytest.mark.skipif(sys.platform != "linux", reason="they read /proc")]

HERE = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"

READER = """
import json, os
from pathlib import Path

import numpy as np
import taichi_phys as tp


def build(urdf="", mesh=""):
    global found
    frames = sorted(Path("frames").glob("*.txt"))
    found = {
        "third of": [np.loadtxt(frames[2]), len(frames)],
        "at home": open(os.path.expanduser("~/note.txt")).read(),
        "beside": (Path(__file__).resolve().parent / "../real/note.txt").read_text(),
        "gltf": tp.load_mesh(mesh).vertices.max(),
        "urdf": len(tp.load_urdf(urdf).link_names),
    }
    scene = tp.Scene()
    scene.add(tp.Robot(tp.load_urdf(urdf), (0, 0, 0)))
    return scene


def metrics(sim):
    return found
"""


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's address, and a function that starts a worker in a folder of its own."""
    with contextlib.ExitStack() as processes:
        file = tmp_path / "scheduler.json"
        line = "dask", "scheduler", *HERE, "--port", 0, "--scheduler-file", file
        processes.enter_context(started(*line, cwd=tmp_path))
        text = wait_for(lambda: file.exists() and file.read_text().strip().endswith("}") and file.read_text())
        address = json.loads(text)["address"]

        def start_worker(name, **variables):
            (home := tmp_path / name).mkdir()
            line = "dask", "worker", address, *HERE, "--no-nanny", "--local-directory", home
            worker = processes.enter_context(started(*line, cwd=home, DIARY=str(home / "diary"), **variables))
            assert any("Registered to" in line for line in worker.stdout)
            return worker

        yield address, start_worker


def test_two_workers_give_the_results_of_a_local_batch_though_one_is_killed(tmp_path, cluster, monkeypatch):
    address, start_worker = cluster
    monkeypatch.chdir(write_project(tmp_path / "project"))
    monkeypatch.setenv("DIARY", str(tmp_path / "diary"))
    doomed, _ = start_worker("doomed", HANG_IN_RUN="3"), start_worker("lasting")
    speeds = range(1, 25)
    line = "taichi_phys", "batch", "scenes/throw.py", "--sweep", f"speed={','.join(map(str, speeds))}"
    with started(*line, *QUICK_LINE, "-o", "far", "--scheduler", address, cwd=".") as command:
        hung = hung_processes(tmp_path / "doomed/diary")
        doomed.kill()
        said, _ = command.communicate(timeout=120)
        assert command.returncode == 0, said
    assert are_gone(hung)
    assert not diary(tmp_path / "diary")
    before, after = diary(tmp_path / "doomed/diary"), diary(tmp_path / "lasting/diary")
    assert before[-1][0] in [speed for speed, *_ in after]
    assert before[0][2].isdisjoint(after[0][2]) or len(usable_cores()) == 1
    assert are_gone(pid for _, pid, *_ in after)
    assert not list((tmp_path / "lasting").rglob("taichi-phys/*"))

    tp.run_batch("scenes/throw.py", "near", sweep={"speed": speeds}, workers=1, **QUICK)
    assert results("far", without=TIMING) == results("near", without=TIMING)
    assert len({row["worker"] for row in results("far")}) == 2
    for speed, row in zip(speeds, results("far"), strict=True):
        assert float(row["centre.0"]) == pytest.approx(centre_after_the_throw(speed)[0], rel=1e-3)
        assert np.array_equal(*(read_video(Path(side, row["video"]))[0] for side in ("far", "near")))


def test_a_command_waits_for_a_worker_and_stops_its_run_when_killed(tmp_path, cluster):
    address, start_worker = cluster
    line = "taichi_phys", "batch", "scenes/throw.py", "--set", "fate=hang", "--scheduler", address
    with started(*line, *QUICK_LINE, cwd=write_project(tmp_path / "project")) as command:
        assert any("Waiting for a worker" in line for line in command.stdout)
        start_worker("late")
        hung = hung_processes(tmp_path / "late/diary")
    assert are_gone(hung)


def test_an_address_with_no_scheduler_is_bad_input(tmp_path, monkeypatch):
    monkeypatch.setattr("taichi_phys.studies.batch.cluster.PATIENCE", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(tp.SceneError, match="No Dask scheduler answers"):
            tp.run_batch("flag", tmp_path / "out", scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}")
    assert not (tmp_path / "out").exists()


def test_what_travels_is_enough_when_the_originals_are_gone(tmp_path, monkeypatch):
    """On one machine, a path that was not redirected would still lead to its file."""
    disk = tmp_path / "disk"
    work, home, robot = disk / "work", disk / "home", disk / "src/robot"
    for folder in work / "frames", work / "real", home, robot / "urdf", disk / "src/parts/meshes":
        folder.mkdir(parents=True)
    (work / "link").symlink_to("real")
    (work / "real/reader.py").write_text(READER)
    (work / "real/note.txt").write_text("linked")
    (home / "note.txt").write_text("mine")
    for number in range(5):
        (work / f"frames/{number}.txt").write_text(str(10 * number))
    triangle = trimesh.Trimesh([[0, 0, 0], [3, 0, 0], [0, 1, 0]], [[0, 1, 2]])
    for name, content in trimesh.exchange.gltf.export_gltf(trimesh.Scene(triangle)).items():
        (disk / name).write_bytes(content)
    trimesh.creation.box().export(disk / "src/parts/meshes/block.stl")
    shape = '<geometry><mesh filename="package://parts/meshes/BLOCK.STL"/></geometry>'
    (robot / "urdf/a.urdf").write_text(
        f'<robot name="a"><link name="base"><visual>{shape}</visual></link></robot>'
    )

    monkeypatch.chdir(work)
    values = {"urdf": str(robot / "urdf/a.urdf"), "mesh": "../model.gltf"}
    job = Job(
        "", "check", "link/reader.py", values, Options(fps=30, **QUICK), None, Place(str(work), str(home), {})
    )

    def done(job, its_home):
        monkeypatch.setenv("XDG_CACHE_HOME", os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"))
        monkeypatch.setenv("HOME", str(its_home))
        with contextlib.closing(Runner(tmp_path)) as runner:
            return runner.do(job, usable_cores(), lambda: False)

    bundle = bundle_of(done(job, home).trace)
    assert [Path(name).name for name in bundle.files if "frames" in name] == ["2.txt"]
    (store := tmp_path / "store").mkdir()
    for name, digest in bundle.files.items():
        shutil.copy(name, store / digest)
    monkeypatch.chdir(tmp_path)
    shutil.rmtree(disk)
    bundle.unpack(mirror := str(tmp_path / "mirror"), store)
    outcome = done(dataclasses.replace(job, task="run", mirror=mirror), tmp_path / "another")
    assert (outcome.reason, outcome.warnings) == ("", [])
    expected = {
        "third of.0": 20,
        "third of.1": 5,
        "at home": "mine",
        "beside": "linked",
        "gltf": 3,
        "urdf": 1,
    }
    assert outcome.metrics == expected
    assert any(name.endswith("block.stl") and digest for name, digest in outcome.trace.read.items())
