"""Starting in a fresh process: with no display, no driver, no library or no kernel cache."""

import importlib.util
import re
import sys

import imageio.v3 as imageio
import pytest
from helpers import NO_VULKAN, ROOT, is_red, patch, python, simulate

linux = pytest.mark.skipif(sys.platform != "linux", reason="it takes away a part of Linux")

HEADLESS = """
import taichi_phys as tp

scene = tp.Scene(camera=tp.Camera((0, -4, 0), (0, 0, 0)))
scene.add(tp.RigidBody(tp.Sphere(0.3), position=(0, 0, 0.6), static=True, color="red"))
sim = tp.Simulation(scene)
for renderer in "auto", "raster", "ggui":
    try:
        tp.record(sim, f"{renderer}.png", seconds=0.07, size=(96, 72), renderer=renderer)
    except tp.SceneError as error:
        print(error)
"""

WITHOUT_NETWORK = """
import sys, threading

def refuse(event, arguments):
    if event.startswith(("socket.connect", "socket.getaddrinfo", "socket.send", "urllib.")):
        print("It tried the network:", event, file=sys.stderr)
        raise PermissionError(event)

sys.addaudithook(refuse)
import taichi_phys as tp

print(tp.init())
for thread in set(threading.enumerate()) - {threading.current_thread()}:
    thread.join(30)
from taichi_phys.cli.info import report

print(report())
"""

SHEET = """
import taichi_phys as tp

def build(points=4, stretch=100.0):
    sheet = tp.Cloth(tp.grid((1, 1), (points, points)), fabric=tp.Fabric(stretch=stretch), pins=[0])
    return tp.Scene(objects=[tp.Ground(height=-0.5), sheet])
"""


def assert_red_ball_in_the_upper_half(folder, renderers):
    files = sorted(folder.iterdir())
    assert [file.name for file in files] == [f"{name}_000{k}.png" for name in renderers for k in (0, 1)]
    for file in files:
        red = is_red(imageio.imread(file))
        assert red[:36].sum() > 150
        assert not red[36:].any()


def test_both_renderers_draw_with_no_display(tmp_path, vulkan):
    result = python("-c", HEADLESS, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    assert_red_ball_in_the_upper_half(tmp_path, ["auto", "ggui", "raster"])


@linux
def test_with_no_vulkan_driver_the_rasteriser_draws_and_info_gives_the_cure(tmp_path):
    result = python(
        "-c", HEADLESS + "from taichi_phys.cli.app import main; main()", "info", cwd=tmp_path, **NO_VULKAN
    )
    assert result.returncode == 0, result.stderr
    assert_red_ball_in_the_upper_half(tmp_path, ["auto", "raster"])
    assert re.match("The renderer 'ggui' is not available.*mesa-vulkan-drivers.*\nVersions", result.stdout)
    assert re.search("vulkan +missing.*mesa-vulkan-drivers", result.stdout)
    assert re.search(r"ggui +missing.*\n +raster +available \(auto\)", result.stdout)


@linux
def test_naming_a_missing_back_end_is_an_error(tmp_path):
    result = python("-m", "taichi_phys", "run", "drape", "--backend", "vulkan", cwd=tmp_path, **NO_VULKAN)
    assert (result.returncode, result.stdout, list(tmp_path.iterdir())) == (2, "", [])
    assert re.fullmatch("error: The back end 'vulkan' is not available.*Install.*\n", result.stderr)


def test_starting_is_silent_offline_and_never_on_vulkan_in_software(tmp_path):
    # In a new home, Taichi's daily version check is due.
    asking = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path), "TI_SKIP_VERSION_CHECK": "OFF"}
    result = python("-c", WITHOUT_NETWORK, TI_ARCH="vulkan", **asking)
    assert (result.returncode, result.stderr) == (0, "")
    chosen, title, *_ = result.stdout.splitlines()
    assert title == "Versions"
    assert re.search(rf"{chosen} +available.*\(auto\)", result.stdout)
    assert chosen != "vulkan" or re.search(r"\[(integrated|discrete|virtual)\]", result.stdout)


@pytest.mark.parametrize("arguments", [["--help"], ["run", "--help"]], ids=" ".join)
def test_help_does_not_import_taichi(arguments):
    result = python("-X", "importtime", "-m", "taichi_phys", *arguments)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert (result.returncode, "Usage" in result.stdout) == (0, True)
    assert imported & {"typer", "taichi", "numpy", "scipy"} == {"typer"}


def test_kernels_compile_once_for_every_size_and_stiffness(tmp_path):
    (tmp_path / "sheet.py").write_text(SHEET)
    cache = tmp_path / "cache"

    def run(options):
        line = f"-m taichi_phys run sheet.py --seconds 0.04 --backend cpu --renderer raster {options}"
        result = python(*line.split(), cwd=tmp_path, TI_OFFLINE_CACHE_FILE_PATH=str(cache))
        assert (result.returncode, result.stdout) == (0, "sheet.mp4\n"), result.stderr
        return result.stderr, sorted(cache.rglob("*.tic"))

    said, kernels = run("--size 64x48")
    assert kernels
    assert (said.startswith("Compiling"), said.count("Compiling")) == (True, 1)
    for options in "--size 64x48", "--size 90x70 --set points=70 --set stretch=2500":
        said, later = run(options)
        assert later == kernels
        assert "Compiling" not in said


@linux
@pytest.mark.parametrize(
    "program", [["-m", "taichi_phys", "run", "drape"], [ROOT / "tools/check_machine.py"]]
)
def test_a_missing_libx11_gets_one_line_with_the_cure(tmp_path, program):
    (tmp_path / "libX11.so.6").touch()  # found first, and it does not load
    result = python(*program, cwd=tmp_path, LD_LIBRARY_PATH=str(tmp_path))
    assert (result.returncode, result.stdout) == (1, "")
    assert re.fullmatch(".*libX11.*apt install libx11-6.*\n", result.stderr)


@pytest.mark.parametrize(
    ("pretence", "cure"),
    [
        ("sys.version_info = (3, 9, 0)", "Python 3.10 to 3.13.*PYTHON="),
        ("sys.version_info = (3, 14, 0)", "Python 3.10 to 3.13.*PYTHON="),
        ("platform.machine = lambda: 'riscv64'", "no wheel.*x86-64"),
        ("sys.modules['ensurepip'] = None", "python3-venv"),
    ],
)
def test_an_unsupported_python_or_machine_gets_one_line_with_the_cure(pretence, cure):
    script = (
        f"import ctypes, platform, runpy, sys; {pretence}; runpy.run_path(sys.argv[1], run_name='__main__')"
    )
    result = python("-c", script, ROOT / "tools/check_machine.py")
    assert (result.returncode, result.stdout) == (1, "")
    assert re.fullmatch(f".*{cure}.*\n", result.stderr)


@pytest.mark.skipif(not importlib.util.find_spec("ensurepip"), reason="this Python has no venv")
def test_a_supported_machine_passes_in_silence():
    result = python(ROOT / "tools/check_machine.py")
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_a_users_own_kernel_compiles_after_ours():
    from taichi_phys.runtime.language import ti

    simulate(patch()).step()

    @ti.kernel
    def total() -> int:
        result = 0
        for index in range(5):
            result += index
        return result

    assert total() == 10
