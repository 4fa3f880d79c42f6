"""A project for batches to run, and ways to watch them."""

import contextlib
import csv
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from helpers import environment

QUICK = {"seconds": 0.1, "size": (64, 48), "backend": "cpu", "renderer": "raster"}
QUICK_LINE = ["--seconds", "0.1", "--size", "64x48", "--backend", "cpu", "--renderer", "raster"]
TIMING = "frame_ms", "wall_seconds", "worker"

MARKUP = "</bdi><script>window.ran = 1</script><img src=x onerror='window.ran = 1'>\"&amp;"
ODD_TEXTS = [MARKUP, "../../outside", "=1+1", "@SUM(A1)", "a,b\n\x1b[2Jc", "{{ 7 * 7 }} ünï"]

SCENE = """
import ctypes, os, re, subprocess, sys
from pathlib import Path

import numpy as np
import taichi_phys as tp

import heights


def build(speed=0.0, mesh="meshes/sheet.obj", fate="ok", label=""):
    global given
    given = speed, fate
    if fate == "exit":
        os._exit(7)
    if fate == "raise":
        raise KeyError("no such thing")
    scene = tp.Scene(gravity=np.load(Path(__file__).with_name("gravity.npy")))
    sheet = tp.load_mesh(mesh)
    scene.add(tp.Cloth(sheet, position=(0, 0, heights.next_one()), velocity=(speed, 0, 0), name="sheet"))
    return scene


def metrics(sim):
    speed, fate = given
    with open(os.environ["DIARY"], "a") as diary:
        print(speed, os.getpid(), *os.sched_getaffinity(0), file=diary)
    sys.count = count = getattr(sys, "count", 0) + 1
    if fate == "crash":
        ctypes.string_at(0)
    if fate == "diverge":
        sim["sheet"].velocities = np.full((4, 3), 3e38)
        sim.step(100)
    if fate == "hang" or str(count) == os.environ.get("HANG_IN_RUN"):
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])
        with open(os.environ["DIARY"] + ".hung", "w") as note:
            print(os.getpid(), child.pid, file=note)
        re.match("(a+)+$", "a" * 60 + "b")  # it holds the interpreter's lock, as a kernel does
    print("measured", speed)
    return {"centre": sim["sheet"].positions.mean(axis=0) - np.loadtxt("origin.txt"), "fate": fate}
"""

HEIGHTS = """
import itertools

next_one = itertools.count(2).__next__  # a run that inherited another's modules would start higher
"""


def write_project(folder):
    """The scene is not in the working folder. It reads one file only once it has run."""
    for name in "scenes", "meshes":
        (folder / name).mkdir(parents=True)
    (folder / "scenes/throw.py").write_text(SCENE)
    (folder / "scenes/heights.py").write_text(HEIGHTS)
    np.save(folder / "scenes/gravity.npy", [0, 0, -4.0])
    (folder / "origin.txt").write_text("0 0 1")
    write_sheet(folder / "meshes/sheet.obj")
    return folder


def write_sheet(path, y=0):
    path.write_text(f"v -1 {y - 1} 0\nv 1 {y - 1} 0\nv 1 {y + 1} 0\nv -1 {y + 1} 0\nf 1 2 3 4\n")


def centre_after_the_throw(speed, y=0):
    return speed * 0.1, y, 1 - 4 * 0.1**2 / 2


def diary(path):
    """For each run that reached its end: its speed, its process, and its cores."""
    lines = path.read_text().splitlines() if path.exists() else []
    return [(float(speed), int(pid), set(map(int, cores))) for speed, pid, *cores in map(str.split, lines)]


def results(folder, without=()):
    with (Path(folder) / "results.csv").open(newline="", encoding="utf-8") as file:
        return [{name: row[name] for name in row if name not in without} for row in csv.DictReader(file)]


def stored_runs(folder):
    return {file: file.read_bytes() for file in Path(folder).glob("runs/*/*")}


@contextlib.contextmanager
def started(*arguments, cwd, **variables):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    command = [sys.executable, "-m", *map(str, arguments)]
    with subprocess.Popen(command, cwd=cwd, env=environment(**variables), **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.05)
    return found


def hung_processes(diary_path):
    """A runner and its child, once they hang."""
    note = Path(f"{diary_path}.hung")
    return wait_for(lambda: note.exists() and [*map(int, note.read_text().split())])


def are_gone(pids):
    def is_alive(pid):
        with contextlib.suppress(OSError):
            return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"

    return wait_for(lambda: not any(map(is_alive, pids)), 10)
