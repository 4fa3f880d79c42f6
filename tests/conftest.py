import gc
import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

import taichi_phys as tp

# Before NumPy is imported. Its idle threads would spin on the cores that the other workers need.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# A shell's background job inherits a Ctrl-C that is ignored, and some tests send one.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def backend():
    return tp.init(os.environ.get("TAICHI_PHYS_TEST_BACKEND", "cpu"))


@pytest.fixture(scope="module", autouse=True)
def old_objects_set_aside(backend):
    """Or every collection would walk through all the modules and kernels that have been loaded."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def vulkan(backend):
    """Skips without a Vulkan driver, except in CI, which must have one."""
    from taichi_phys.runtime.backend import is_available

    if not is_available("vulkan"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no Vulkan driver")


@pytest.fixture(params=["raster", "ggui"])
def renderer(request):
    if request.param == "ggui":
        request.getfixturevalue("vulkan")
    return request.param


@pytest.fixture(scope="session")
def corpus():
    """A folder of third-party meshes, which are not part of the project."""
    if not os.environ.get("TAICHI_PHYS_CORPUS"):
        pytest.skip("TAICHI_PHYS_CORPUS is not set")
    return Path(os.environ["TAICHI_PHYS_CORPUS"]).absolute()
