"""The parts of the viewer that need no window. test_window.py has the rest."""

import contextlib
import gc
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
from helpers import patch, python, simulate
from hypothesis import given
from hypothesis import strategies as st

import taichi_phys as tp
from taichi_phys.cli import watched_scene
from taichi_phys.cli.watched_scene import WatchedScene
from taichi_phys.errors import warn
from taichi_phys.runtime.interludes import interludes
from taichi_phys.viewer.camera import Lens, OrbitCamera
from taichi_phys.viewer.clock import Clock
from taichi_phys.viewer.controls import Controls
from taichi_phys.viewer.knobs import FABRICS, Tuning, parameter_knob
from taichi_phys.viewer.layout import laid_out
from taichi_phys.viewer.notices import Notice, Notices
from taichi_phys.viewer.window import Input

DT = 1 / 60
drags = st.floats(-2, 2)


@given(st.lists(st.tuples(drags, drags), max_size=5))
def test_an_orbit_keeps_its_distance_and_the_horizon_level(moves):
    camera = OrbitCamera()
    start = camera.view
    for move in moves:
        camera.orbit(*move)
    right, up, _ = camera.view.axes
    assert camera.view.distance == pytest.approx(start.distance)
    assert right[2] == pytest.approx(0) and up[2] > 0
    camera.follow()
    assert camera.view is start


@given(drags, drags)
def test_a_pan_keeps_the_target_under_the_cursor(right, down):
    camera = OrbitCamera()
    target = camera.view.target
    camera.pan(right, down)
    lens, expected = Lens(camera.view, (400, 300)), np.array([200 + 300 * right, 150 + 300 * down])
    assert lens.pixels_of(target[None])[0] == pytest.approx(expected, abs=1e-6)
    assert lens.point_at(expected, lens.depth_of(target)) == pytest.approx(target, abs=1e-9)


def test_a_zoom_never_reaches_the_target():
    camera = OrbitCamera()
    for _ in range(400):
        camera.zoom(10)
    assert camera.view.distance == pytest.approx(camera.automatic.distance / 1000)


@given(st.lists(st.floats(0.001, 0.4), min_size=1, max_size=30), st.integers(0, 2))
def test_the_time_shown_follows_the_wall_whatever_the_display_does(gaps, slowings):
    clock = Clock(now=lambda: 0.0)
    for _ in range(slowings):
        clock.slow_down()
    steps = sum(len(list(clock.steps(gap, DT))) for gap in gaps)
    assert 0 <= clock.behind < 1 and clock.pace is None
    assert (steps - clock.behind) * DT == pytest.approx(sum(gaps) * clock.speed, abs=1e-7)


def test_a_slow_scene_takes_one_step_a_picture_and_knows_its_pace():
    wall = [0.0]
    clock = Clock(now=lambda: wall[0])
    for elapsed in [0.02] + [0.2] * 20:
        before = wall[0]
        for _ in clock.steps(elapsed, DT):
            wall[0] += 0.2
        assert wall[0] - before == pytest.approx(0.2)
    assert clock.pace == pytest.approx(DT / 0.2)
    clock.toggle_pause()
    assert not list(clock.steps(0.2, DT)) and clock.behind == 0


def test_a_light_scene_keeps_up_with_the_wall_although_pictures_are_slow():
    wall, elapsed, steps = [0.0], 0.0, 0
    clock = Clock(now=lambda: wall[0])
    for _ in range(30):
        before = wall[0]
        for _ in clock.steps(elapsed, DT):
            wall[0], steps = wall[0] + 0.4 * DT, steps + 1
        wall[0] += 0.15
        elapsed = wall[0] - before
    assert clock.pace is None and steps * DT == pytest.approx(before, abs=DT)


def test_steps_of_a_day_do_not_take_a_day():
    assert len(list(Clock(now=lambda: 0.0).steps(0.5, 86_400))) == 5


def test_interludes_come_within_a_step_and_leave_it_as_it_would_be():
    cloth = patch(pins=[0])
    with simulate(cloth) as sim, simulate(cloth) as alone, simulate(cloth) as other:
        times = []
        with interludes(lambda: (times.append(sim.time), len(times) < 4 and other.step()), period=0):
            sim.step()
        alone.step()
        assert times.count(0) > sim.solver.substeps and other.time == pytest.approx(3 * DT)
        assert np.array_equal(sim[cloth].positions, alone[cloth].positions)


class Grabber:
    """A hand that finds something at the origin, if the ray is near it."""

    held = goal = None

    def grab(self, origin, direction):
        self.held = "ball" if np.linalg.norm(np.cross(origin, direction)) < 0.1 else None
        return self.held and np.zeros(3)

    def move(self, point):
        self.goal = point

    def release(self):
        self.held = None


LAYOUT = laid_out((1000, 600), True, [])
MIDDLE = np.add(LAYOUT.picture[:2], np.divide(LAYOUT.picture.size, 2))


@pytest.mark.parametrize(
    ("start", "held", "kind"),
    [
        (MIDDLE, ["LMB"], "grab"),
        (MIDDLE + 150, ["LMB"], "orbit"),
        (MIDDLE, ["MMB"], "orbit"),
        (MIDDLE, ["RMB"], "pan"),
        (MIDDLE, ["LMB", "Shift"], "pan"),
        (MIDDLE, ["LMB", "Control"], "zoom"),
        ((100, 300), ["LMB"], "panel"),
        ((600, 590), ["LMB"], "panel"),
    ],
)
def test_what_a_drag_does_is_settled_where_it_starts(start, held, kind):
    camera, hand, end = OrbitCamera(), Grabber(), MIDDLE + (30, -20)
    controls, eye = Controls(camera), camera.view.eye
    press = Input(np.array(start), ((held[0], True),), frozenset(held))
    assert controls.needs_hand(press, LAYOUT) == (held == ["LMB"] and kind != "panel")
    controls.handle(press, LAYOUT, hand)
    controls.handle(Input(end, (), frozenset(held)), LAYOUT, hand)
    assert controls.drag.kind == kind
    assert np.array_equal(camera.view.eye, eye) == (kind in ("grab", "panel"))
    if kind == "grab":
        shown = Lens(camera.view, LAYOUT.picture.size).pixels_of(hand.goal[None])[0]
        assert shown + LAYOUT.picture[:2] == pytest.approx(end)
    controls.handle(Input(end, ((held[0], False),)), LAYOUT, hand)
    assert controls.drag is None and hand.held is None


def test_keys_and_clicks_within_one_slow_frame_all_count():
    changes = tuple((key, went_down) for key in ("n", "LMB", "n") for went_down in (True, False))
    controls, hand = Controls(OrbitCamera()), Grabber()
    assert controls.handle(Input(MIDDLE, changes), LAYOUT, hand) == ["n", "n"]
    assert controls.drag is None and hand.held is None


@given(st.integers(1, 3000), st.integers(1, 2000), st.booleans())
def test_any_window_has_a_picture(width, height, has_panel):
    layout = laid_out((width, height), has_panel, [Notice("error", "word " * 100)])
    assert min(layout.picture.size) >= 32
    assert " ".join(line.text for line in layout.notices).count("word") == 100


@given(st.one_of(st.integers(-(10**6), 10**6), st.floats(-1e6, 1e6, allow_subnormal=False)))
def test_a_parameter_lies_within_its_slider(value):
    low, high = parameter_knob("size", value).span
    assert low <= value <= high and low < high and type(low) is type(value)


def test_a_fabrics_name_is_a_choice_among_the_presets():
    assert {"silk", "denim"} < set(parameter_knob("fabric", "cotton").choices) and "named" not in FABRICS
    assert not parameter_knob("mesh", "shirt.obj").choices


def test_tuning_starts_from_the_scene_and_adds_no_air():
    with simulate(patch(), gravity=(0, 0, -2)) as sim:
        tuning = Tuning(sim)
    assert tuning.settings({})["wind"] is None
    settings = tuning.settings({"tilt": 90.0, "wind": 3.0, "wind turn": 90.0})
    assert settings["gravity"] == pytest.approx((2, 0, 0)) and settings["wind"] == pytest.approx((0, 3, 0))


def test_an_error_stays_and_a_warning_passes(capsys):
    wall = [0.0]
    notices = Notices(now=lambda: wall[0])
    with notices.catching("run"):
        warn("Careful.")
        raise tp.SimulationError("Too late.")
    assert notices.current() == [("error", "Too late."), ("warning", "Careful.")]
    wall[0] = 60
    assert notices.current() == [("error", "Too late.")]
    assert capsys.readouterr().err == "error: Too late.\nwarning: Careful.\n"


SCENE = """\
import taichi_phys as tp
def build(height=1.0, count=2):
    scene = tp.Scene()
    scene.add(tp.Particles([(0, 0, height)] * count))
    return scene
"""


@pytest.fixture
def watch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(watched_scene, "SETTLING", -1)
    with contextlib.ExitStack() as stack:

        def watched(source=SCENE, *settings):
            Path("mine.py").write_text(source)
            return stack.enter_context(contextlib.closing(WatchedScene(Path("mine.py"), list(settings))))

        yield watched
    sys.modules.pop("beside", None)


def save(name, text):
    """By renaming, as many editors do."""
    Path("saving").write_text(text)
    Path("saving").replace(name)


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("return (", "SyntaxError"),
        ("raise SystemExit(2)", "SystemExit: 2"),
        ("1 / 0", "ZeroDivisionError"),
        ("tp.Sphere(-1)", "Sphere: radius"),
    ],
)
def test_a_broken_save_names_its_line_and_spares_what_runs(watch, line, problem):
    scene = watch()
    sim = scene.load({})
    assert not scene.has_changed()
    save("mine.py", SCENE.replace("return scene", line))
    assert scene.has_changed()
    with pytest.raises(tp.SceneError, match=f"mine.py:5: {problem}"):
        scene.load({})
    assert not scene.has_changed() and sim.energy().total > 0


def test_a_setting_lasts_until_its_default_is_edited(watch):
    scene = watch(SCENE, "count=3")
    scene.load({"height": 2.5})
    save("mine.py", SCENE + "\n")
    scene.load({})
    assert scene.parameters == {"height": 2.5, "count": 3}
    with pytest.raises(tp.SceneError):
        scene.load({"height": float("nan")})
    save("mine.py", SCENE.replace("count=2", "count=5"))
    scene.load({})
    assert scene.parameters == {"height": 2.5, "count": 5}


def test_a_module_beside_the_scene_is_watched_too(watch):
    save("beside.py", "HEIGHT = oops")
    scene = watch("import beside\n" + SCENE.replace("1.0", "beside.HEIGHT"))
    with pytest.raises(tp.SceneError, match="NameError"):
        scene.load({})
    for height in 3.0, 4.0:
        save("beside.py", f"HEIGHT = {height}")
        assert scene.has_changed()
        scene.load({})
        assert scene.parameters["height"] == height


def test_reloading_leaves_nothing_behind(watch):
    scene = watch()
    world, paths = weakref.ref(scene.load({})._world), len(sys.path)
    save("mine.py", SCENE)
    scene.load({})
    gc.collect()
    assert world() is None and len(sys.path) == paths


def test_what_no_save_can_mend_is_refused_at_once(watch):
    with pytest.raises(tp.SceneError, match="Did you mean 'height'"):
        watch(SCENE, "hieght=2")
    with pytest.raises(tp.SceneError, match="Cannot read"):
        WatchedScene(Path("missing.py"), [])


linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only X11 has a DISPLAY")


@linux_only
def test_with_no_display_the_command_says_so_in_one_line():
    done = python("-m", "taichi_phys", "view", "drape")
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and "no display" in line and "taichi-phys run" in line


@linux_only
def test_a_display_that_does_not_answer_is_an_error(monkeypatch):
    monkeypatch.setenv("DISPLAY", "nonsense")
    with simulate(patch()) as sim, pytest.raises(tp.SimulationError, match="'nonsense' does not answer"):
        tp.view(sim)


def test_view_checks_its_arguments():
    with pytest.raises(tp.SceneError, match="must be a Simulation"):
        tp.view(tp.Scene())
    with simulate(patch()) as sim, pytest.raises(tp.SceneError, match="size"):
        tp.view(sim, size=(0, 0))
