"""The taichi-phys command, run in this process."""

import re
import shlex
import signal
import sys
from pathlib import Path

import pytest
from helpers import ROOT, is_red, read_video

import taichi_phys as tp
from taichi_phys.cli.app import main
from taichi_phys.inputs import scene_files
from taichi_phys.render import renderers
from taichi_phys.runtime import backend as backends

QUICK = "--seconds 0.1 --size 64x48 --renderer raster"
HEADER = "import taichi_phys as tp\n\n"
SHEET = "tp.grid((1, 1), (3, 3))"


@pytest.fixture
def command(tmp_path, monkeypatch, capfd):
    """Returns the exit status, stdout, and the lines of stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["taichi-phys", *shlex.split(line)])
        with pytest.raises(SystemExit) as ending:
            main()
        out, err = capfd.readouterr()
        return ending.value.code, out, [line for line in err.splitlines() if not line.startswith("Compiling")]

    return run


def write_scene(item, before=""):
    """With nothing `before`, the item is on line 5."""
    body = f"def build():\n    scene = tp.Scene()\n    scene.add({item})\n    return scene\n"
    Path("mine.py").write_text(HEADER + before + body)


@pytest.fixture
def refusal(command, monkeypatch):
    """The one line with which bad input is refused, having simulated and written nothing."""
    monkeypatch.setattr(tp.Simulation, "step", lambda *_: pytest.fail("it simulated"))

    def run(line):
        before = sorted(Path().iterdir())
        status, out, err = command(line)
        assert (status, out, len(err), sorted(Path().iterdir())) == (2, "", 1, before), err
        assert err[0].startswith("error: ")
        return err[0]

    return run


@pytest.mark.parametrize("name", scene_files.shipped())
def test_every_shipped_scene_runs(command, name):
    status, out, err = command(f"run {name} {QUICK}")
    assert (status, out) == (0, f"{name}.mp4\n"), err
    frames, _ = read_video(f"{name}.mp4")
    assert frames.shape == (3, 48, 64, 3)
    assert (frames[-1].min(axis=-1) < 130).mean() > 0.003  # something is darker than the floor's shadows


def test_stdout_lists_the_outputs_and_progress_goes_to_stderr(command):
    write_scene(f"tp.Cloth({SHEET}, color='red')")
    status, out, err = command(f"run mine.py -o a.webm -o 'b c.gif' -o d.png {QUICK}")
    assert (status, out) == (0, "a.webm\nb c.gif\nd_####.png\n")
    assert "mine: frame 3/3 (100%)" in err
    assert is_red(read_video("a.webm")[0]).any()


def test_a_terminal_gets_a_bar(command, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    write_scene("tp.Ground()")
    status, out, err = command(f"run mine.py {QUICK}")
    assert (status, out) == (0, "mine.mp4\n")
    assert re.search("━.*3/3", "".join(err))


def test_the_command_leaves_signal_handlers_as_they_were(command):
    before = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    assert command("--version") == (0, f"{tp.__version__}\n", [])
    assert [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)] == before


@pytest.mark.parametrize(
    ("default", "text", "expected"),
    [
        ("1", "96", 96),
        ("1", "2.5", 2.5),
        ("1.0", "2", 2.0),
        ("1.0", "inf", float("inf")),
        ("True", "off", False),
        ("''", "007", "007"),
        ("''", "a=b c", "a=b c"),
        ("Path()", "a.obj", Path("a.obj")),
        ("(0, 0)", "1,2", (1, 2)),
        ("None", "3", 3),
        ("None", "silk", "silk"),
    ],
)
def test_a_setting_takes_the_type_of_its_default(command, default, text, expected):
    Path("mine.py").write_text(
        f"{HEADER}from pathlib import Path\n"
        f"def build(x={default}):\n    print(repr(x))\n    return tp.Scene()"
    )
    assert command(f"run mine.py --set 'x={text}' -o a.png {QUICK}")[1].splitlines()[0] == repr(expected)


def test_a_scene_file_imports_its_neighbours_and_is_not_main(command):
    Path("scenes").mkdir()
    Path("scenes/a_neighbour.py").write_text("HEIGHT = 1")
    Path("scenes/mine.py").write_text(
        f"{HEADER}from a_neighbour import HEIGHT\nbuild = lambda: tp.Scene()\nassert __name__ != '__main__'"
    )
    assert command(f"run scenes/mine.py {QUICK}")[:2] == (0, "mine.mp4\n")


@pytest.mark.filterwarnings("default::taichi_phys.SceneWarning")
def test_a_warning_is_one_line_and_the_run_goes_on(command):
    write_scene("tp.Cloth(tp.Mesh([(0, 0, 0), (1, 0, 0), (0, 1, 0)], [(0, 1, 2), (1, 1, 2)]))")
    status, _, err = command(f"run mine.py {QUICK}")
    assert status == 0
    assert err[0].startswith("warning: ")
    assert err[1].startswith("mine: frame")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "No command"),
        ("rnu drape", "run"),
        ("run", "Missing argument"),
        ("run drap", "Did you mean 'drape'"),
        ("run absent.py", "Cannot read 'absent.py'"),
        ("run shirt.obj", "--set mesh=shirt.obj"),
        ("run drape --secnds 2", "--seconds"),
        ("run drape --seconds -1", "seconds must be greater than 0"),
        ("run drape --seconds nan", "seconds must be a finite"),
        ("run drape --seconds soon", "--seconds"),
        ("run drape --fps 0", "fps must be greater than 0"),
        ("run drape --size big", "WIDTHxHEIGHT"),
        ("run drape --size 99999x10", "at most 8,192"),
        ("run drape --backend cdua", "Did you mean 'cuda'"),
        ("run drape --renderer gui", "Did you mean 'ggui'"),
        ("run drape --set points", "NAME=VALUE"),
        ("run drape --set ponts=8", "Did you mean 'points'"),
        ("run drape --set points=many", "needs a number"),
        ("run drape --set points=None", "needs a number"),
        ("run drape --set points=-4", "2 or more"),
        ("run drape --set points=inf", "finite"),
        ("run drape --set fabric=coton", "Did you mean 'cotton'"),
        ("run garment --set mesh=absent.obj", "Cannot read 'absent.obj'"),
        ("run drape -o out.avi", "Use .mp4"),
        ("run drape -o good.mp4 -o absent/out.mp4", "no folder 'absent'"),
        ("run drape -o out.mp4 -o ./out.mp4", "named twice"),
    ],
)
def test_a_bad_command_gets_one_line(refusal, line, message):
    assert message in refusal(line)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("empty.obj", b""),
        ("faceless.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 0\n"),
        ("beyond.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 4\n"),
        ("nan.obj", b"v 0 0 0\nv 1 nan 0\nv 0 1 0\nf 1 2 3\n"),
        ("cut.stl", bytes(80) + (5).to_bytes(4, "little") + bytes(70)),
        ("cut.glb", b"glTF\2\0\0\0\xff\0\0\0\x80\0"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_mesh_gets_one_line_that_names_it(refusal, name, content):
    Path(name).write_bytes(content)
    assert name in refusal(f"run garment --set mesh={name}")


@pytest.mark.parametrize(
    ("item", "message"),
    [
        (f"tp.Cloth({SHEET}, pins=[9], name='flag')", "Cloth 'flag': pins holds 9"),
        (f"tp.Cloth({SHEET}, fabric=tp.Fabric(density=-1))", "density must be greater than 0"),
        (f"tp.Cloth({SHEET}, position=(0, 0, float('nan')))", "finite"),
        (f"tp.Cloth({SHEET}, pinns=[0])", "pinns"),
        ("tp.Cloth(tp.Mesh([], []))", "Mesh"),
        ("tp.Grund()", "AttributeError"),
        ("1 / 0", "ZeroDivisionError"),
        ("1 +* 2", "SyntaxError"),
    ],
)
def test_an_error_in_a_scene_file_shows_its_line(refusal, item, message):
    write_scene(item)
    line = refusal("run mine.py")
    assert line.startswith("error: mine.py:5: ")
    assert message in line.removesuffix(f"[scene.add({item})]")
    assert line.endswith(f"[scene.add({item})]")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no function build()"),
        (b"def build(): pass", "return scene"),
        (b"def build(wind): pass", "--set wind=VALUE"),
        (b"def build():\n    return tp.Scene(objects=[", "mine.py:2: SyntaxError"),
        (b"import absent_module", "mine.py:1: ModuleNotFoundError"),
        (b"name = '\xe9'", "mine.py:1: SyntaxError"),
        (b"\0\0\0 ftypisom", "not Python"),
    ],
)
def test_a_file_that_is_no_scene_gets_one_line(refusal, content, message):
    Path("mine.py").write_bytes(content)
    assert message in refusal("run mine.py")


def test_a_missing_renderer_is_refused_before_the_simulation_is_built(refusal, monkeypatch):
    monkeypatch.setattr(renderers, "is_available", lambda name: False)
    monkeypatch.setattr(tp.Simulation, "__init__", lambda *_: pytest.fail("it was built"))
    assert re.search("'ggui' is not available.*Install.*'raster'", refusal("run drape --renderer ggui"))


def test_divergence_is_status_1_with_the_object_the_time_and_the_cure(command):
    write_scene(
        f"tp.Cloth({SHEET}, name='flag', pins=[0], pin_motion=lambda t: [(-0.5, -0.5, 1e9 * (t > 0.04))])"
    )
    status, out, err = command(f"run mine.py {QUICK}")
    assert (status, out, list(Path().iterdir())) == (1, "", [Path("mine.py")])
    assert re.match(r"error: Cloth 'flag' diverged at t = 0\.05 s.*substeps", err[-1])


def test_an_error_in_a_motion_is_status_1_with_its_line(command):
    motion = "def motion(t):\n    return (0, 0, 1 / (t < 0.04)), (0, 0, 0, 1)\n"
    write_scene("tp.RigidBody(tp.Sphere(1), motion=motion)", before=motion)
    status, out, err = command(f"run mine.py {QUICK}")
    assert (status, out) == (1, "")
    assert err[-1].startswith("error: mine.py:4: ZeroDivisionError")


def test_info_lists_vulkan_ggui_and_the_scenes(command, vulkan, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    status, out, err = command("info")
    assert re.search(r"window +missing. There is no display", out) or sys.platform != "linux"
    assert (status, err) == (0, [])
    assert re.search(r"taichi +1\.7\.4", out)
    assert re.search(r"vulkan +available: \S", out)
    assert all(file.stem in out for file in (ROOT / "scenes").glob("*.py"))


@pytest.mark.parametrize(("kinds", "expected"), [(["software"], "cpu"), (["software", "discrete"], "vulkan")])
def test_auto_takes_vulkan_only_on_a_real_gpu(monkeypatch, kinds, expected):
    from taichi_phys.runtime.vulkan_devices import VulkanDevice

    monkeypatch.setattr(
        backends, "vulkan_devices", lambda: [VulkanDevice("a device", kind) for kind in kinds]
    )
    monkeypatch.setattr(backends, "is_available", lambda name: name in ("cpu", "vulkan"))
    assert backends.best() == expected


def test_the_manual_names_every_option_and_its_scene_runs(command):
    manual = (ROOT / "docs/command-line.md").read_text("utf-8")
    options = set(re.findall(r"--[a-z]+", re.sub(r"\x1b\[[\d;]*m", "", command("run --help")[1])))
    assert len(options) > 5
    assert [option for option in options if option not in manual] == []
    Path("flag.py").write_text(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1])
    assert command(f"run flag.py --set points=8 --set fabric=silk {QUICK}")[:2] == (0, "flag.mp4\n")
