"""A cached kernel is found without reading its body, and is never stale."""

import importlib
import pkgutil
import random
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import python

import taichi_phys as tp
from taichi_phys.motion import block, flight
from taichi_phys.particles.pair_pass import Interaction
from taichi_phys.runtime import lanes, scan
from taichi_phys.runtime.compiler import launch
from taichi_phys.runtime.fingerprint import fingerprint
from taichi_phys.runtime.language import FloatArray, func, kernel, ti
from taichi_phys.runtime.sweep_kernels import Constraint

SAMPLE = """
from taichi_phys.runtime.language import FloatArray, func, kernel, macro, ti

@macro
def tell():
    print("read")

@func
def wave(x: float) -> float:
    return ti.sin(x)

@kernel
def fill(values: FloatArray) -> None:
    tell()
    for index in values:
        values[index] = wave(index + 1)
"""

START = """
import sys, numpy as np, taichi_phys as tp
from taichi_phys import sample
from taichi_phys.runtime import compiler, spares
values = np.zeros(3, np.float32)
"""

LAUNCH = "compiler.launch(sample.fill, values); print(values.tobytes().hex())"

SINES = pytest.approx(np.sin([1, 2, 3]))


@pytest.fixture
def folder(tmp_path):
    """With a copy of the runtime, to which the sample belongs."""
    source, copy = Path(tp.__file__).parent, tmp_path / "taichi_phys"
    shutil.copytree(source / "runtime", copy / "runtime")
    for file in source.glob("*.py"):
        shutil.copy(file, copy)
    (copy / "sample.py").write_text(SAMPLE)
    return tmp_path


def process(folder, *lines, cache="cache"):
    settings = {"TI_OFFLINE_CACHE_FILE_PATH": str(folder / cache), "PYTHONDONTWRITEBYTECODE": "1"}
    result = python("-c", "\n".join([START, *lines]), cwd=folder, **settings)
    assert result.returncode == 0, result.stderr
    return result


def launched(folder, start="tp.init('cpu')"):
    """Whether the body was read in a new process, and the kernel's result."""
    result = process(folder, start, LAUNCH)
    was_read = "read" in result.stdout.splitlines()
    assert ("Compiling" in result.stderr) == was_read
    return was_read, np.frombuffer(bytes.fromhex(result.stdout.split()[-1]), np.float32).tolist()


def test_a_body_is_read_again_only_after_an_edit_or_damage_to_the_cache(folder):
    was_read, sines = launched(folder)
    assert (was_read, sines) == (True, SINES)

    (folder / "taichi_phys/sample.py").write_text(SAMPLE.replace("ti.sin", "ti.cos"))
    assert launched(folder) == (True, pytest.approx(np.cos([1, 2, 3])))

    (folder / "taichi_phys/sample.py").write_text("# Only moved.\n" + SAMPLE)
    assert launched(folder) == (False, sines)

    for file in (folder / "cache").glob("*.tic"):
        file.write_bytes(file.read_bytes()[:-100] + bytes(100))
    assert launched(folder) == (True, sines)


def test_a_runtime_that_the_user_started_without_a_cache_works(folder):
    assert launched(folder, "sample.ti.init(offline_cache=False)") == (True, SINES)


def test_a_cache_that_cannot_be_made_gets_one_line_with_the_cure(folder):
    said = process(folder, "tp.init('cpu')", LAUNCH, cache="taichi_phys/sample.py/cache").stderr
    assert re.fullmatch(".*cannot be cached.*TI_OFFLINE_CACHE_FILE_PATH.*\nCompiling kernels.\n", said)


@pytest.mark.parametrize(("mishap", "is_read_here"), [("", False), ("sys.executable += '-gone'", True)])
def test_a_spare_kernel_is_cached_by_a_second_process_if_one_starts(folder, mishap, is_read_here):
    result = process(folder, "tp.init('cpu')", mishap, "spares.compile_spare(sample.fill, values)")
    assert ("read" in result.stdout) == is_read_here
    assert launched(folder) == (False, SINES)


def test_all_our_kernels_and_what_they_are_specialised_for_have_a_fingerprint():
    """Or they would be read at every start."""
    names = [module.name for module in pkgutil.walk_packages(tp.__path__, "taichi_phys.")]
    modules = [importlib.import_module(name) for name in names if "__main__" not in name]
    parts = {
        f"{module.__name__}.{name}": value
        for module in modules
        for name, value in vars(module).items()
        if hasattr(value, "_primal") or isinstance(value, Constraint | Interaction)
    }
    assert len(parts) > 100
    assert [name for name, value in parts.items() if not fingerprint(value)] == []


@pytest.mark.parametrize(("module", "name"), [(block, "SHARE"), (lanes, "BLOCK")])
def test_a_constant_deep_in_a_kernel_is_in_its_fingerprint_and_no_other(monkeypatch, module, name):
    before = fingerprint(flight._fly_to_row), fingerprint(scan._scan)
    monkeypatch.setattr(module, name, getattr(module, name) + 1)
    assert fingerprint(flight._fly_to_row) not in (None, before[0])
    assert fingerprint(scan._scan) == before[1]


def test_values_that_compile_differently_have_different_fingerprints():
    kind = Constraint("kind", lanes.at, points=2, constants=1, state=0, nanoseconds=1)
    values = [0, 0.0, -0.0, False, "0", None, (0,), [0], ((0,), 0), ((0, 0),), ti.f32, ti.i32, FloatArray]
    values += [np.zeros(2), np.zeros((2, 1)), np.zeros(2, int), np.ones(2), ti.math.vec2, ti.math.vec3]
    values += [kind, replace(kind, points=3), replace(kind, solve=lanes.get)]
    assert len({fingerprint(value) for value in values} - {None}) == len(values)


@pytest.mark.parametrize("value", [object(), random, random.random, block, func(lambda: 0), tp.Scene().add])
def test_what_may_hide_a_value_has_no_fingerprint(value):
    assert fingerprint((1, [value])) is None


@pytest.mark.core
def test_a_users_kernel_is_never_taken_for_another_with_the_same_text():
    def filled_with(number):
        @kernel
        def fill(values: FloatArray) -> None:
            values[0] = number

        launch(fill, values := np.zeros(1, np.float32))
        return values[0]

    assert [filled_with(number) for number in (1, 2, 1)] == [1, 2, 1]
