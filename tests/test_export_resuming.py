"""A run that is stopped goes on to the same end, and stored files keep their meaning."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from export_readers import read
from helpers import ROOT, environment, full_disk
from test_cli import command, refusal  # noqa: F401 - they are fixtures

# ruff: noqa: F811

STORED = ROOT / "tests" / "stored"

SCENE = """
import os, signal, sys, time
import taichi_phys as tp

def stop(now):
    how = now > 0.14 and os.environ.pop("STOP", None)
    if how == "wait":
        print("waiting", file=sys.stderr, flush=True)
        time.sleep(120)
    if how == "interrupt":
        signal.raise_signal(signal.SIGINT)
    if how == "fail":
        raise ZeroDivisionError
    return (0, 20, 0), (0, 0, 0, 1)

def build(height=1.0, everything=False):
    flat = tp.grid((0.3, 0.3), (4, 4))
    objects = [tp.Cloth(flat, pins=[0], position=(0, 0, height))]
    if everything:
        from test_exports import zoo
        objects = zoo()
    objects.append(tp.RigidBody(tp.Box((1, 1, 1)), motion=stop))
    return tp.Scene(objects=objects, solver=tp.Solver(substeps=10))
"""
RUN = "run mine.py --seconds 0.25 --fps 24 --size 64x48 --renderer raster"
STOPPED = f"{RUN} -o out.npz"


def outputs(folder, *suffixes):
    Path(folder).mkdir(exist_ok=True)
    return " ".join(f"-o {folder}/out{suffix}" for suffix in suffixes)


def contents(folder):
    """Of an archive, its arrays: a zip file has dates."""

    def content(file):
        if file.suffix != ".npz":
            return file.is_file() and file.read_bytes()
        with np.load(file) as stored:
            return {name: values.tobytes() for name, values in stored.items()}

    return {file.relative_to(folder): content(file) for file in Path(folder).rglob("*")}


@pytest.fixture
def scene(command):
    Path("mine.py").write_text(SCENE)


@pytest.fixture
def stopped(scene, command, monkeypatch):
    """Asked for before `refusal`, which forbids steps."""
    monkeypatch.setenv("STOP", "fail")
    status, _, err = command(f"{STOPPED} --checkpoint-every 0.05")
    assert (status, err[-2]) == (1, "'out.npz.checkpoint' is kept. To go on from it, add --resume.")
    return contents("out.npz.checkpoint")


def test_a_killed_run_resumes_to_the_same_bytes_and_leaves_nothing_else(scene, command):
    suffixes = ".mp4", ".usda", ".obj", ".npz", ".csv"
    line = f"{RUN} {outputs('killed', *suffixes)}"
    Path("killed/out.csv").write_text("an earlier result")
    with subprocess.Popen(
        [sys.executable, "-B", "-m", "taichi_phys", *f"{line} --checkpoint-every 0.1 --backend cpu".split()],
        stderr=subprocess.PIPE,
        text=True,
        env=environment(STOP="wait"),
    ) as child:
        try:
            assert "waiting\n" in child.stderr
        finally:
            child.kill()
    assert [file.name for file in Path("killed").glob("out*") if file.is_file()] == ["out.csv"]
    assert Path("killed/out.csv").read_text() == "an earlier result"

    status, out, err = command(f"{line} --resume")
    assert (status, len(out.split()), err[0].split(". ")[0]) == (0, 5, "Resuming from 0.1 s")
    assert command(f"{RUN} {outputs('whole', *suffixes)}")[0] == 0
    assert contents("killed") == contents("whole")


def test_every_kind_of_object_resumes_after_ctrl_c_and_into_other_outputs(scene, command, monkeypatch):
    line = f"{RUN} --set everything=true"
    monkeypatch.setenv("STOP", "interrupt")
    assert command(f"{line} {outputs('stopped', '.csv')} --checkpoint-every 9")[0] == 130
    status, _, err = command(f"{line} {outputs('stopped', '.csv', '.npz', '.vtu')} --resume")
    assert (status, err[0].startswith("Resuming from 0.1")) == (0, True)
    assert command(f"{line} {outputs('whole', '.csv', '.npz', '.vtu')}")[0] == 0
    assert contents("stopped") == contents("whole")


def test_another_run_is_refused_and_the_checkpoint_is_kept(stopped, refusal):
    for line, message in {
        f"{STOPPED} --checkpoint-every 1": "holds an unfinished run. Add --resume",
        f"{STOPPED} --resume --seconds 1": "it had --seconds = 0.25, and this one has 1",
        f"{STOPPED} --resume --fps 30": "it had --fps = 24",
        f"{STOPPED} --resume --set height=2": "different scene: Cloth had position",
        f"{STOPPED} --resume --checkpoint-every 0": "--checkpoint-every must be greater than 0",
        f"{RUN} -o other.npz --resume": "no checkpoint 'other.npz.checkpoint'",
    }.items():
        assert message in refusal(line)
    assert contents("out.npz.checkpoint") == stopped


def test_a_full_disk_leaves_nothing_in_the_way_of_a_new_start(scene, command):
    assert command(STOPPED)[0] == 0
    before = contents(".")
    with full_disk(150):
        status, _, err = command(f"{STOPPED} --checkpoint-every 0.05")
    assert (status, "free space" in err[-1]) == (1, True)
    assert contents(".") == before


def test_a_run_that_met_a_full_disk_resumes_once_there_is_room(stopped, command):
    with full_disk(3000):
        status, _, err = command(f"{STOPPED} --resume")
    assert (status, "Cannot write" in err[-1]) == (1, True)
    assert command(f"{STOPPED} --resume")[0] == command(f"{RUN} -o whole.npz")[0] == 0
    assert contents(".")[Path("out.npz")] == contents(".")[Path("whole.npz")]


def test_a_damaged_checkpoint_is_named(stopped, command):
    for name, message in ("step0000003.npz", "damaged"), ("state.npz", "cut short"), ("run.json", "damaged"):
        os.truncate(f"out.npz.checkpoint/{name}", 50)
        status, _, err = command(f"{STOPPED} --resume")
        assert status == 2
        assert re.fullmatch(rf"error: '.*out\.npz\.checkpoint.*{message}.*", err[-1])
    assert not Path("out.npz").exists()


@pytest.mark.parametrize("fault", [{"every": float("nan")}, {"litter": [0]}])
def test_a_header_with_a_bad_value_is_refused(stopped, refusal, fault):
    header = Path("out.npz.checkpoint/run.json")
    header.write_text(json.dumps(json.loads(header.read_text()) | fault))
    assert "is damaged" in refusal(f"{STOPPED} --resume")


def test_a_folder_of_the_users_is_not_taken_for_a_checkpoint(scene, refusal):
    Path("out.npz.checkpoint").mkdir()
    assert "is not a run's checkpoint" in refusal(f"{STOPPED} --checkpoint-every 1")


def assert_same_pieces(new, old):
    for frame, stored in zip(new, old, strict=True):
        assert frame.keys() == stored.keys()
        for number, piece in stored.items():
            assert frame[number].cells == piece.cells
            for field in "positions", "velocities", "uvs", "radii", "ids":
                assert getattr(frame[number], field) == pytest.approx(getattr(piece, field), abs=1e-4)


def test_a_version_1_run_still_resumes_into_exports_that_read_as_version_1_did(command):
    shutil.copy(STORED / "scene.py", "scene.py")
    shutil.copytree(STORED / "run-1", "new/out.npz.checkpoint")
    suffixes = ".npz", ".usda", ".obj", ".ply", ".vtk", ".pvd"
    status, _, err = command(
        f"run scene.py --seconds 0.1 --fps 20 {outputs('new', *suffixes, '.csv')} --resume"
    )
    assert (status, err[0].split(". ")[0]) == (0, "Resuming from 0.0333333 s")
    new, old = Path("new/out"), STORED / "export-1" / "out"
    for suffix in suffixes:
        assert_same_pieces(read(new.with_suffix(suffix)), frames := read(old.with_suffix(suffix)))
        assert frames[1][0].positions[0] == pytest.approx((0.05, 0, 1 - 9.81 * 0.05**2 / 2), abs=1e-3)
    with np.load(new.with_suffix(".npz")) as now, np.load(old.with_suffix(".npz")) as was:
        assert json.loads(str(now["header"])).items() >= json.loads(str(was["header"])).items()
        assert all(now[name].dtype == was[name].dtype for name in was if name != "header")
    now, was = (np.genfromtxt(stem.with_suffix(".csv"), delimiter=",", names=True) for stem in (new, old))
    assert now.dtype.names[: len(was.dtype)] == was.dtype.names
    assert now["total"] == pytest.approx(was["total"], rel=1e-4)
