"""Videos and frames: what they hold, and what a failure leaves."""

import base64
import ctypes
import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import imageio.v3 as imageio
import imageio_ffmpeg
import numpy as np
import pytest
from export_readers import read
from helpers import environment, full_disk, is_red, patch, read_video, simulate
from PIL import Image, ImageSequence

import taichi_phys as tp
from taichi_phys.output.record import Film

SMALL = {"size": (64, 48), "renderer": "raster"}
SUFFIXES = [".mp4", ".webm", ".gif", ".png"]
EXPORTS = [".usdc", ".obj", ".ply", ".vtk", ".pvd", ".npz", ".csv"]
posix = pytest.mark.skipif(os.name != "posix", reason="it needs POSIX signals and files")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def slider(speed=1.0, at=lambda time: None, **solver):
    """A red ball that crosses the view, 3 m from the camera. `at` is called with each step's time."""

    def motion(time):
        at(time)
        return (speed * time - 0.5, 0, 0), (0, 0, 0, 1)

    ball = tp.RigidBody(tp.Sphere(0.15), motion=motion, color="red")
    no_floor = tp.Ground(height=10)  # it is not drawn from below, which saves time
    return simulate(ball, no_floor, camera=tp.Camera((0, -3, 0), (0, 0, 0), fov=0.6), **solver)


def ball_places(frames):
    """The slider's X in each frame, by the pinhole formula."""
    height, width = frames[0].shape[:2]
    columns = np.array([np.nonzero(is_red(frame))[1].mean() + 0.5 for frame in frames])
    return (columns - width / 2) * 3 * np.tan(0.3) / (height / 2)


def decoded(path):
    """The frames, and the seconds that they play for, if the format says."""
    if path.suffix == ".png":
        return np.array(
            [imageio.imread(file) for file in sorted(Path().glob(path.name.replace("#", "?")))]
        ), None
    if path.suffix == ".gif":
        with Image.open(path) as gif:
            pages = [
                (np.array(page.convert("RGB")), page.info["duration"]) for page in ImageSequence.Iterator(gif)
            ]
        return np.array([frame for frame, _ in pages]), sum(delay for _, delay in pages) / 1000
    frames, facts = read_video(path)
    return frames, facts["duration"]


def contents(folder):
    return {file.name: file.is_file() and file.read_bytes() for file in folder.iterdir()}


def earlier_output(suffix):
    Path("out_0000.png" if suffix == ".png" else f"out{suffix}").write_bytes(b"an earlier result")
    return contents(Path())


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_each_format_holds_every_frame_in_order(suffix, folder):
    result = tp.record(slider(), f"out{suffix}", seconds=1, fps=20, size=(161, 121), renderer="raster")
    frames, seconds = decoded(result.path)
    assert frames.shape == ((20, 122, 162, 3) if suffix == ".mp4" else (20, 121, 161, 3))
    assert seconds == (None if suffix == ".png" else pytest.approx(1, abs=0.01))
    assert ball_places(frames) == pytest.approx(np.arange(20) / 20 - 0.5, abs=0.02)
    assert (result.frames, len(contents(folder))) == (20, 20 if suffix == ".png" else 1)


@pytest.mark.parametrize("suffix", SUFFIXES[:3])
def test_a_video_keeps_the_pictures_colours(suffix):
    picture, video = (
        decoded(tp.record(slider(), name, 0.1, size=(320, 240), renderer="raster").path)[0][0].astype(int)
        for name in ("out.png", f"out{suffix}")
    )
    for part in is_red(picture), ~is_red(picture):
        assert np.median(video[part] - picture[part], axis=0) == pytest.approx(0, abs=4)


def test_an_odd_size_a_short_step_and_an_awkward_path_give_the_right_video():
    sim = slider(speed=0.5, dt=1 / 240)
    Path("mes vidéos").mkdir()
    tp.record(sim, "mes vidéos/l'été 100%.mp4", seconds=2, fps=30, size=(641, 481), renderer="raster")
    frames, facts = read_video("mes vidéos/l'été 100%.mp4")
    assert frames.shape == (60, 482, 642, 3)
    assert (facts["duration"], facts["fps"], sim.time) == pytest.approx((2, 30, 2))


@pytest.mark.parametrize("name", ["-y.mp4", "~draft.mp4", "SHOUT.MP4", "take%03d.gif"])
def test_a_files_name_is_only_a_name(name, folder):
    tp.record(slider(), name, 0.1, **SMALL)
    assert list(contents(folder)) == [name]


@pytest.mark.parametrize(
    ("name", "second"), [("a.png", "a_0001.png"), ("a%02d.png", "a01.png"), ("###a.png", "001a.png")]
)
def test_frames_are_numbered_where_the_name_says(name, second, folder):
    tp.record(slider(), name, seconds=2, fps=1, **SMALL)
    assert sorted(contents(folder))[1:] == [second]


def test_frames_left_from_a_longer_run_are_pointed_out():
    tp.record(slider(), "a.png", 0.2, **SMALL)
    with pytest.warns(tp.SceneWarning, match="a_0003.png"):
        tp.record(slider(), "a.png", 0.1, **SMALL)


@pytest.mark.parametrize(("dt", "fps"), [(1 / 240, 10), (1 / 60, 24), (1 / 4, 12)])
def test_frame_k_shows_the_time_k_over_fps_whatever_the_step(dt, fps):
    sim = slider(dt=dt)
    frames, _ = decoded(tp.record(sim, "out.png", 1, fps, (240, 180), "raster").path)
    assert ball_places(frames) == pytest.approx(np.arange(fps) / fps - 0.5, abs=0.004)
    assert sim.time == pytest.approx(1)


def test_recording_goes_on_from_the_present_and_does_not_change_the_motion():
    cloth = patch(pins=[0])
    filmed, plain = simulate(cloth), simulate(cloth)
    filmed.step(6)
    tp.record(filmed, "out.mp4", 0.25, fps=24, **SMALL)
    plain.step(21)
    assert np.array_equal(filmed[cloth].positions, plain[cloth].positions)


@pytest.fixture
def heap():
    """The bytes in use at each call of `heap.note`."""

    class Heap(ctypes.Structure):
        _fields_ = [("counts", ctypes.c_size_t * 10)]

    if sys.platform != "linux" or not (measure := getattr(ctypes.CDLL(None), "mallinfo2", None)):
        pytest.skip("it needs glibc 2.33")
    measure.restype, used = Heap, []

    def note(time=None):
        counts = measure().counts
        used.append(counts[4] + counts[7])  # bytes allocated by mmap, and on the heap

    return SimpleNamespace(note=note, used=used)


def test_memory_does_not_grow_with_the_length_of_an_export(heap, monkeypatch):
    monkeypatch.setattr("taichi_phys.output.exports.usd.UNSAVED_ROWS", 10_000)
    sim = simulate(tp.Particles(np.random.default_rng(0).random((4000, 3))), dt=1 / 30)
    with Film([f"out{suffix}" for suffix in EXPORTS], 0.8, 30, **SMALL) as film:
        film.shoot(sim, heap.note)
    # Keeping only the positions of 12 frames would take 0.6 MB.
    assert max(heap.used[-6:]) - max(heap.used[6:12]) < 3e5


def test_memory_does_not_grow_with_the_length_of_a_video(renderer, heap):
    size, used = (320, 240) if renderer == "raster" else (64, 48), heap.used
    tp.record(slider(0.1, heap.note, dt=1 / 30), "out.mp4", 3, size=size, renderer=renderer)
    # Keeping 30 frames would take 7 MB, and so would what GGUI keeps of 30 draws.
    assert max(used[-30:]) - max(used[-60:-30]) < 2e6


def test_recording_leaves_only_its_output_and_prints_nothing(renderer, folder, capfd):
    tp.record(slider(), "out.mp4", 0.1, size=(64, 48), renderer=renderer)
    assert (list(contents(folder)), Path.cwd(), capfd.readouterr().out) == (["out.mp4"], folder, "")


@posix
def test_a_replaced_video_keeps_its_permissions():
    earlier_output(".mp4")
    Path("out.mp4").chmod(0o600)
    tp.record(slider(), "out.mp4", 0.1, **SMALL)
    assert len(read_video("out.mp4")[0]) == 3
    assert Path("out.mp4").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seconds": -1}, "seconds must be greater than 0"),
        ({"seconds": np.inf}, "seconds must be a finite"),
        ({"fps": np.nan}, "fps must be a finite"),
        ({"fps": 1e-4}, "0.01 to 1,000 fps"),
        ({"path": "out.gif", "fps": 60}, "at most 50 fps"),
        ({"size": (64, 0)}, "size must be a whole number"),
        ({"size": 64}, "size must be 2 numbers"),
        ({"renderer": "rastre"}, "Did you mean 'raster'"),
        ({"path": "out.avi"}, "Use .mp4"),
        ({"path": None}, "path of a file"),
        ({"path": []}, "at least one file"),
        ({"path": ["out.csv", "out.usdz"]}, "names no format"),
        ({"path": ["out.vtu", "out.pvd"]}, "named twice"),
        ({"path": ["out.npz", "absent/out.obj"]}, "no folder 'absent'"),
        ({"path": "videos\0.mp4"}, "null character"),
        ({"path": "absent/out.mp4"}, "no folder 'absent'"),
        ({"path": "x" * 300 + ".mp4"}, "Cannot write"),
        ({"path": "x" * 250 + ".png"}, "Cannot write"),
    ],
)
def test_bad_options_are_refused_before_any_simulating(options, message, folder):
    sim = slider()
    with pytest.raises(tp.SceneError, match=message):
        tp.record(sim, **{"path": "out.mp4", "seconds": 1, **SMALL, **options})
    assert (sim.time, contents(folder)) == (0, {})


@posix
@pytest.mark.parametrize("kind", ["folder", "pipe", "read-only"])
def test_what_cannot_be_written_is_not_replaced(kind, monkeypatch):
    path = Path("out.mp4")
    {"folder": path.mkdir, "pipe": lambda: os.mkfifo(path), "read-only": lambda: path.touch(0o444)}[kind]()
    if os.geteuid() == 0:  # who may write anything
        monkeypatch.setattr(os, "access", lambda file, mode: Path(file).stat().st_mode & 0o200)
    with pytest.raises(tp.SceneError, match=kind):
        tp.record(slider(), path, 0.1, **SMALL)


def raising(error, after=0.2):
    def at(time):
        if time > after:
            raise error

    return at


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_error_in_a_motion_spares_the_earlier_output(suffix, folder):
    before = earlier_output(suffix)
    with pytest.raises(ZeroDivisionError):
        tp.record(slider(at=raising(ZeroDivisionError)), f"out{suffix}", 1, **SMALL)
    assert contents(folder) == before


def test_divergence_spares_the_earlier_output(folder):
    before = earlier_output(".mp4")
    cloth = patch(pins=[0], pin_motion=lambda time: [(-0.15, -0.15, 1e9 * (time > 0.1))])
    with pytest.raises(tp.SimulationError, match="diverged"):
        tp.record(simulate(cloth), "out.mp4", 1, **SMALL)
    assert contents(folder) == before


@pytest.fixture
def encoders(monkeypatch):
    """The ffmpeg processes that the test starts."""
    started, program = [], imageio_ffmpeg.get_ffmpeg_exe()

    class Noted(subprocess.Popen):
        def __init__(self, command, **options):
            super().__init__(command, **options)
            if command[0] == program:
                started.append(self)

    monkeypatch.setattr(subprocess, "Popen", Noted)
    return started


@pytest.mark.parametrize("when", [0.1, 0.49], ids=["midway", "after the last frame"])
def test_a_dying_ffmpeg_spares_every_earlier_output(when, encoders, folder):
    def kill_the_second(time):
        if time > when:
            encoders[1].kill()
            encoders[1].wait()

    earlier_output(".mp4")
    before = earlier_output(".webm")
    with (
        pytest.raises(tp.SimulationError, match=r"ffmpeg failed to write 'out\.webm'"),
        Film(["out.mp4", "out.webm"], 0.5, 30, **SMALL) as film,
    ):
        film.shoot(slider(at=kill_the_second))
    assert contents(folder) == before
    assert None not in [encoder.poll() for encoder in encoders]


def test_without_ffmpeg_the_cure_is_frames(monkeypatch, folder):
    monkeypatch.setenv("IMAGEIO_FFMPEG_EXE", str(folder / "absent"))
    sim = slider()
    with pytest.raises(tp.SimulationError, match=r"ffmpeg.*use \.png"):
        tp.record(sim, "out.mp4", 1, **SMALL)
    assert (sim.time, contents(folder)) == (0, {})
    assert tp.record(sim, "out.png", 0.1, **SMALL).frames == 3


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_ctrl_c_puts_the_frames_so_far_beside_an_earlier_output(suffix, folder):
    before = earlier_output(suffix)
    with pytest.raises(KeyboardInterrupt):
        tp.record(slider(at=raising(KeyboardInterrupt, after=0.21)), f"out{suffix}", 1, fps=20, **SMALL)
    frames, _ = decoded(Path("out_####.partial.png" if suffix == ".png" else f"out.partial{suffix}"))
    assert len(frames) == 5
    assert before.items() < contents(folder).items()
    assert not list(folder.glob(".*"))


@posix
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGTERM", 143)])
def test_a_signal_to_the_command_leaves_a_playable_video(name, status, folder):
    Path("slow.py").write_text(
        "import sys\nimport taichi_phys as tp\n"
        "def motion(time):\n"
        "    if abs(time - 1) < 1e-6:\n"
        "        print('a second in', file=sys.stderr, flush=True)\n"
        "    return (0, 0, 0), (0, 0, 0, 1)\n"
        "def build():\n"
        "    return tp.Scene(objects=[tp.RigidBody(tp.Sphere(1), motion=motion, color='red')])\n"
    )
    arguments = "-m taichi_phys run slow.py --seconds 3000 --size 64x48 --backend cpu --renderer raster"
    # A terminal's Ctrl-C goes to the whole process group. A background job starts with it ignored.
    inherited = signal.SIG_DFL if name == "SIGINT" else signal.SIG_IGN
    with subprocess.Popen(
        [sys.executable, "-B", *arguments.split()],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=environment(),
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, inherited),
    ) as child:
        try:
            assert "a second in\n" in child.stderr
            os.killpg(child.pid, getattr(signal, name))
            out, err = child.communicate(timeout=120)
        finally:
            child.kill()
    assert (child.returncode, out, err) == (status, "slow.mp4\n", "Interrupted.\n")
    frames, _ = read_video("slow.mp4")
    assert len(frames) >= 30
    assert is_red(frames[-1]).any()
    assert sorted(contents(folder)) == ["slow.mp4", "slow.py"]


def test_a_notebook_plays_the_video_from_any_folder(monkeypatch):
    result = tp.record(slider(), ["out.csv", "out.gif", 'a"><b>.mp4'], 0.1, **SMALL)
    video = result.paths[2].read_bytes()
    monkeypatch.chdir("..")
    (data,) = re.fullmatch(
        '<video src="data:video/mp4;base64,([^"]*)" [^<>]*controls[^<>]*></video>', result._repr_html_()
    ).groups()
    assert base64.b64decode(data) == video
    monkeypatch.setattr("taichi_phys.output.recording.MOST_EMBEDDED", 10)
    assert 'src="a%22%3E%3Cb%3E.mp4"' in result._repr_html_()


def test_a_notebook_shows_the_last_frame_or_else_the_paths():
    last = re.search(
        '<img src="data:image/png;base64,([^"]*)', tp.record(slider(), "a.png", 0.1, **SMALL)._repr_html_()
    )
    assert base64.b64decode(last[1]) == Path("a_0002.png").read_bytes()
    assert tp.record(slider(), "a.csv", 0.1)._repr_html_() is None


def falling(at=lambda time: None):
    def pin_motion(time):
        at(time)
        return [(-0.15, -0.15, 0)]

    return simulate(patch(pins=[0], pin_motion=pin_motion))


@pytest.fixture
def exported(folder):
    """The names of exports that an earlier run has written, and their bytes."""
    names = [f"out{suffix}" for suffix in EXPORTS]
    tp.record(falling(), names, 0.1, fps=20)
    return names, contents(folder)


def test_a_failed_run_spares_every_earlier_export(exported, folder):
    names, before = exported
    with pytest.raises(ZeroDivisionError):
        tp.record(falling(raising(ZeroDivisionError)), names, 1)
    assert contents(folder) == before


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("suffix", [*SUFFIXES, *EXPORTS, ".usda"])
def test_a_disk_that_takes_no_more_spares_the_earlier_output(suffix, folder):
    tp.record(sim := falling(), f"out{suffix}", 0.1, **SMALL)
    before, told = contents(folder), r"(Cannot|ffmpeg failed to) write .*free (disk )?space"
    with full_disk(300), pytest.raises(tp.SimulationError, match=told):
        tp.record(sim, f"out{suffix}", 0.1, **SMALL)
    assert contents(folder) == before


def test_ctrl_c_puts_whole_exports_of_the_frames_so_far_beside_the_earlier_ones(exported, folder):
    names, before = exported
    with pytest.raises(KeyboardInterrupt):
        tp.record(falling(raising(KeyboardInterrupt, after=0.21)), names, 1, fps=20)
    assert before.items() < contents(folder).items()
    assert {len(read(f"out.partial{suffix}")) for suffix in EXPORTS[:-1]} == {5}
    assert len(Path("out.partial.csv").read_text().splitlines()) == 1 + 5


def test_without_usd_the_error_names_the_extra(monkeypatch, folder):
    monkeypatch.delitem(sys.modules, "taichi_phys.output.exports.usd", raising=False)
    monkeypatch.setitem(sys.modules, "pxr", None)
    with pytest.raises(tp.SceneError, match=re.escape("pip install 'taichi-phys[usd]'")):
        tp.record(sim := slider(), ["out.csv", "out.usdc"], 1)
    assert (sim.time, contents(folder)) == (0, {})


def test_a_scene_with_nothing_for_a_mesh_to_hold_is_refused(folder):
    with pytest.raises(tp.SceneError, match="nothing with a mesh or points"):
        tp.record(sim := simulate(tp.Ground()), "out.obj", 1)
    assert (sim.time, contents(folder)) == (0, {})
