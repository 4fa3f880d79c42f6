"""The real window, under Xvfb, driven by xdotool. Run with `pytest -m window`."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from desktop import DEADLINE, User, count_of_color, pixels_of, virtual_display, wait_for, window_of, xdotool
from helpers import NO_VULKAN, environment, is_red, python, read_video
from PIL import Image

import taichi_phys as tp
from taichi_phys.cli.info import report
from taichi_phys.cli.watched_scene import WatchedScene
from taichi_phys.viewer import markers
from taichi_phys.viewer.panel import COLORS
from taichi_phys.viewer.viewer import Viewer

pytestmark = pytest.mark.window

SIZE = 720, 480
ERROR_RED = 255 * np.array(COLORS["error"])
GRAVITY_ROW, FIRST_PARAMETER_ROW = 134, 243
"""Of the panel's sliders, which reach from x = 8 to 195."""

CURTAIN = """\
import taichi_phys as tp

def build(points=6):
    scene = tp.Scene(camera=tp.Camera((0, -2.2, 1.1), (0, 0, 0.8)))
    scene.add(tp.Ground())
    mesh, top = tp.grid((0.8, 0.8), (points, points)), [points - 1, points**2 - 1]
    look = dict(position=(0, 0, 0.8), orientation=(0.5, 0, 0, 0.866), color="red")
    scene.add(tp.Cloth(mesh, pins=top, self_collision=False, **look))
    return scene
"""
ARM = """\
import taichi_phys as tp
from taichi_phys.inputs.scene_files import shipped

def build():
    scene = tp.Scene(camera=tp.Camera((0.2, -1.6, 0.6), (0.2, 0, 0.45)))
    skeleton = tp.load_urdf(shipped()["drape"].with_name("arm.urdf"))
    arm = scene.add(tp.Robot(skeleton))
    scene.add(tp.Reach(arm, skeleton.link_names[-1], (0.45, 0, 0.3)))
    return scene
"""


@pytest.fixture(scope="module", autouse=True)
def display(vulkan):
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("it needs xvfb and xdotool")
    with virtual_display() as name, pytest.MonkeyPatch.context() as patch:
        patch.setenv("DISPLAY", name)
        yield name


@pytest.fixture
def open_window(tmp_path, monkeypatch):
    """On a scene's source, paused."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    with contextlib.ExitStack() as stack:

        def opened(source=CURTAIN):
            (path := Path("mine.py")).write_text(source)
            scene = stack.enter_context(contextlib.closing(WatchedScene(path, [])))
            return User(stack.enter_context(Viewer(scene, SIZE, is_paused=True)))

        yield opened
    assert not Path("imgui.ini").exists()


def cloth_of(user):
    return user.sim[user.sim._world.sets[0].item]


def middle_of(flags):
    return np.argwhere(flags).mean(axis=0)[::-1]


def test_it_steps_runs_pauses_and_resets(open_window):
    user = open_window()
    start, first = cloth_of(user).positions, user.picture()
    assert user.sim.time == 0 and is_red(first).mean() > 0.05

    user.press("n")
    user.look_on()
    assert user.sim.time == pytest.approx(1 / 60)

    user.press("space")
    user.until(lambda: user.sim.time > 0.3)
    user.press("space")
    paused_at, swung = user.sim.time, user.picture()
    assert (is_red(swung) != is_red(first)).mean() > 0.005
    assert np.array_equal(user.picture(), swung) and user.sim.time == paused_at
    readings = user.viewer.playback.readings
    assert "stretch" in readings.stages
    user.until(lambda: readings.measures["energy"] == f"{user.sim.energy().total:.5g} J")

    for overlay in "t", "w", "b":
        user.press(overlay)
        assert not np.array_equal(user.picture(), swung)
        user.press(overlay)
    user.press("s")
    assert user.viewer.clock.speed == 0.25
    user.press("r")
    assert user.sim.time == 0 and np.array_equal(cloth_of(user).positions, start)
    assert np.array_equal(user.picture(), first)


def test_the_camera_orbits_pans_zooms_and_frames(open_window):
    user = open_window()
    first, camera = user.picture(), user.viewer.camera
    start = camera.view

    user.drag((700, 60), (600, 60))
    assert camera.view.distance == pytest.approx(start.distance)
    assert camera.view.eye[2] == pytest.approx(start.eye[2]) and camera.view.eye[0] > 1
    assert is_red(user.picture()).sum() < 0.85 * is_red(first).sum()  # it is seen from the side

    user.press("f")
    assert np.array_equal(user.picture(), first)

    user.press("f")
    assert not np.allclose(camera.view.eye, start.eye) and is_red(user.picture()).any()
    user.press("f")

    user.drag((600, 60), (640, 60), button=3)
    assert middle_of(is_red(user.picture())) - middle_of(is_red(first)) == pytest.approx((40, 0), abs=4)

    user.turn_wheel(5)
    assert camera.view.distance > 1.1 * start.distance
    assert is_red(user.picture()).sum() < 0.85 * is_red(first).sum()

    xdotool("windowsize", user.window, 900, 640)
    user.until(lambda: user.viewer.window.size == (900, 640))
    assert is_red(user.picture()).sum() > is_red(first).sum()


def test_a_cloth_corner_is_dragged_pinned_and_let_go(open_window):
    user = open_window()
    corner, eye = cloth_of(user).positions[0], user.viewer.camera.view.eye
    start = user.pixel_of(corner) + (3, -3)
    end = user.pixel_of(corner + (-0.15, 0, 0.4))
    with user.holding(start):
        user.move_to(end)
        user.press("space")
        user.until(lambda: user.sim.time > 0.7)
        user.press("space")
        assert user.pixel_of(cloth_of(user).positions[0]) == pytest.approx(end, abs=12)
        user.picture()
        assert middle_of((user.pixels() == markers.HELD.color).all(axis=2)) == pytest.approx(end, abs=12)
        user.press("p")
    assert np.array_equal(user.viewer.camera.view.eye, eye)
    assert not count_of_color(user.picture(), markers.HELD.color)

    pinned, since = cloth_of(user).positions[0], user.sim.time
    user.press("space")
    user.until(lambda: user.sim.time > since + 0.3)
    assert cloth_of(user).positions[0] == pytest.approx(pinned, abs=0.01)
    assert len(user.viewer.playback.hand.pins) == 3

    user.move_to(user.pixel_of(pinned) + (1, 0))
    user.press("p")
    user.until(lambda: cloth_of(user).positions[0, 2] < pinned[2] - 0.1)


def test_an_ik_target_is_dragged_and_the_arm_follows(open_window):
    user = open_window(ARM)
    arm, before = user.sim._world.described[0], user.picture()
    target = np.array([0.3, 0, 0.65])
    user.press("space")
    user.drag(user.pixel_of((0.45, 0, 0.3)), user.pixel_of(target))
    (goal,) = user.viewer.playback.hand.goal_points
    assert goal == pytest.approx(target, abs=0.04)

    def tip():
        return arm.skeleton.pose(user.sim[arm].q, arm.skeleton.link_names[-1])[:3, 3]

    user.until(lambda: np.linalg.norm(tip() - goal) < 0.005)
    user.press("space")
    assert (np.abs(user.picture() - before).max(axis=2) > 30).mean() > 0.01
    dot = middle_of((user.pixels() == markers.TARGET.color).all(axis=2))
    assert dot == pytest.approx(user.pixel_of(target), abs=2)


def test_in_the_middle_of_a_long_step_the_camera_moves_and_a_reset_waits(open_window, monkeypatch):
    user = open_window()
    hand, first, seen = user.viewer.playback.hand, middle_of(is_red(user.picture())), []

    def step_for_as_long_as_it_takes():
        user.meanwhile = user.sim.step
        user.drag((600, 60), (680, 60), button=3)
        user.until(lambda: abs(middle_of(is_red(user.pixels()[:, 290:]))[0] - first[0] - 80) < 20)
        user.press("r")
        seen.append(user.sim.time)
        user.meanwhile = user.viewer.tick

    monkeypatch.setattr(hand, "step", step_for_as_long_as_it_takes)
    user.press("n")
    user.until(lambda: user.viewer.notices.errors or (seen and user.sim.time == 0))
    assert not user.viewer.notices.errors and seen[0] > 0


def test_sliders_change_the_scene_and_not_the_camera(open_window):
    user = open_window()
    user.press("n")
    eye, sim, first = user.viewer.camera.view.eye, user.sim, user.picture()

    user.drag((70, GRAVITY_ROW), (2, GRAVITY_ROW))
    assert user.sim is sim and sim.time > 0 and not sim._world.gravity.any()

    user.drag((150, 8), (500, 200))  # by its title: the panel comes back
    assert np.array_equal(user.picture(), first)

    with user.holding((70, FIRST_PARAMETER_ROW)):
        user.move_to((500, FIRST_PARAMETER_ROW))
        user.look_on()
        assert user.sim is sim and user.viewer.playback.hand.held is None
    assert len(cloth_of(user).positions) == 12**2
    assert np.array_equal(user.viewer.camera.view.eye, eye)


def test_a_broken_file_shows_its_error_and_a_mended_one_runs(open_window):
    user = open_window()
    user.drag((700, 60), (670, 60))
    eye, sim, errors = user.viewer.camera.view.eye, user.sim, user.viewer.notices.errors

    Path("mine.py").write_text(CURTAIN.replace("tp.Ground()", "tp.Ground("))
    user.until(lambda: errors and count_of_color(user.pixels()[:80, 290:], ERROR_RED) > 200)
    assert errors["load"].startswith("mine.py:5: SyntaxError")
    assert user.sim is sim and is_red(user.picture()).any()

    Path("saving").write_text(CURTAIN.replace('"red"', '"blue"'))
    Path("saving").replace("mine.py")
    user.until(lambda: user.sim is not sim)
    picture = user.picture()
    assert not errors and not count_of_color(user.pixels(), ERROR_RED)
    assert (picture[..., 2] > 2 * picture[..., 0]).mean() > 0.05 and not is_red(picture).any()
    assert np.array_equal(user.viewer.camera.view.eye, eye)


def test_a_divergence_and_a_warning_are_shown_and_a_reset_goes_on(open_window):
    user = open_window(CURTAIN)
    first = user.picture()
    Path("mine.py").write_text("import warnings; warnings.warn('Mind the gap')\n" + CURTAIN)
    user.until(lambda: ("warning", "Mind the gap") in user.viewer.notices.current())
    cloth_of(user).velocities = np.full((36, 3), 1e9)
    user.press("space")
    user.until(lambda: count_of_color(user.pixels()[:80, 290:], ERROR_RED) > 200)
    assert "diverged" in user.viewer.notices.errors["run"]
    for key in "n", "f", "p", "t", "t", "r":
        user.press(key)
    assert not user.viewer.notices.errors and np.isfinite(cloth_of(user).positions).all()
    assert np.array_equal(user.picture(), first)


def test_keys_save_a_screenshot_a_video_and_a_checkpoint(open_window, capfd):
    user = open_window()
    Path("mine-001.png").write_text("precious")
    for key in "i", "v", "space":
        user.press(key)
    user.until(lambda: user.viewer.captures.frames >= 6)
    for key in "space", "v", "k":
        user.press(key)
    assert capfd.readouterr().out.split() == ["mine-002.png", "mine-001.mp4", "mine-001.npz"]
    assert Path("mine-001.png").read_text() == "precious"
    shot, (frames, facts) = np.asarray(Image.open("mine-002.png")), read_video("mine-001.mp4")
    assert shot.shape[1::-1] == user.viewer.layout.picture.size and is_red(shot).any()
    assert len(frames) / facts["fps"] == pytest.approx(user.sim.time + 1 / 30, abs=0.04)
    assert is_red(frames[0]).sum() == pytest.approx(is_red(shot).sum(), rel=0.05)
    with tp.Simulation(user.sim._world.scene) as again:
        again.restore("mine-001.npz")
        assert again.time == user.sim.time


@contextlib.contextmanager
def started(*arguments, cwd, display):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, *arguments], cwd=cwd, env=environment(DISPLAY=display), **pipes
    ) as process:
        try:
            yield process, wait_for(lambda: process.poll() is not None or window_of(process.pid))
        finally:
            process.kill()


def test_the_command_opens_on_a_file_that_exits_and_ends_with_ctrl_c(tmp_path, display):
    (tmp_path / "mine.py").write_text("import sys\nsys.exit(3)\n")
    command = "-m", "taichi_phys", "view", "mine.py", "--size", "720x480", "--backend", "cpu"
    with started(*command, cwd=tmp_path, display=display) as (process, window):
        wait_for(lambda: count_of_color(pixels_of(window)[:80, 290:], ERROR_RED) > 200)
        (tmp_path / "mine.py").write_text(CURTAIN)
        wait_for(lambda: is_red(pixels_of(window)[100:]).mean() > 0.02)
        process.send_signal(signal.SIGINT)
        out, err = process.communicate(timeout=DEADLINE)
    assert (process.returncode, out) == (130, "")
    assert "mine.py:2: SystemExit: 3" in err and "Traceback" not in err
    assert [path.name for path in tmp_path.iterdir()] == ["mine.py"]


def test_view_returns_when_the_window_is_closed_and_the_simulation_goes_on(tmp_path, display):
    code = CURTAIN + "tp.view(sim := tp.Simulation(build(), 'cpu'), (720, 480), paused=True)\n"
    with started("-c", code + "sim.step(); print(sim.time * 60)", cwd=tmp_path, display=display) as (
        process,
        window,
    ):
        wait_for(lambda: is_red(pixels_of(window)).any())
        xdotool("mousemove", "--window", window, 700, 60, "key", "n", "key", "Escape")
        out, err = process.communicate(timeout=DEADLINE)
    assert (process.returncode, out.strip()) == (0, "2.0"), err


def test_escape_cuts_a_build_short(tmp_path, display):
    (tmp_path / "mine.py").write_text(CURTAIN.replace("return scene", "tp.Simulation(scene).step(10**9)"))
    command = "-m", "taichi_phys", "view", "mine.py", "--size", "720x480", "--backend", "cpu"
    with started(*command, cwd=tmp_path, display=display) as (process, window):
        wait_for(lambda: pixels_of(window).any())
        xdotool("mousemove", "--window", window, 700, 60, "key", "Escape")
        _, err = process.communicate(timeout=DEADLINE)
    assert process.returncode == 0, err


def test_without_vulkan_one_line_says_what_to_install(display):
    done = python("-m", "taichi_phys", "view", "drape", DISPLAY=display, **NO_VULKAN)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and "mesa-vulkan-drivers" in line and "taichi-phys run" in line


def test_info_says_that_the_window_can_open():
    assert re.search(r"Viewer\n +window +available", report())


def test_a_display_that_would_crash_ggui_is_refused(monkeypatch):
    with virtual_display(bits=16) as name, tp.Simulation(tp.Scene()) as sim:
        monkeypatch.setenv("DISPLAY", name)
        with pytest.raises(tp.SimulationError, match="24 bits"):
            tp.view(sim)
