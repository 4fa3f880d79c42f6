"""Choosing a back end and starting Taichi on it, once per process."""

import contextlib
import io
import os
import sys
import tempfile
import time
import weakref
from pathlib import Path
from typing import Any

from taichi_phys import checks
from taichi_phys.errors import SceneError, SimulationError
from taichi_phys.runtime.language import ti
from taichi_phys.runtime.quiet import silenced
from taichi_phys.runtime.threads import pin_workers, thread_ids
from taichi_phys.runtime.vulkan_devices import vulkan_devices

ARCHES = {"cuda": ti.cuda, "metal": ti.metal, "vulkan": ti.vulkan, "cpu": ti.cpu}
"""The back ends, best first."""

CURES = {
    "cuda": "It needs an NVIDIA GPU and its driver.",
    "metal": "It needs a Mac with Apple silicon.",
    "vulkan": "Install your GPU's Vulkan driver (Debian and Ubuntu: libvulkan1 and mesa-vulkan-drivers).",
}

CACHE = 512 * 2**20
"""Bytes of kernels to keep. Ours alone, on two back ends, would overflow Taichi's own 100 MB."""

STALE_LOCK = 60
"""s. Taichi locks its cache for a moment, so a lock of this age was left by a process that was killed."""

_share_of_cores: int | None = None
_is_cpu: weakref.WeakKeyDictionary[Any, bool] = weakref.WeakKeyDictionary()
_started_here: weakref.WeakSet[Any] = weakref.WeakSet()


def init(backend: str = "auto") -> str:
    """Start the back end that serves this process, and return its name.

    `auto` takes the best real GPU, else the CPU. If Taichi is already running, its back end is kept.
    """
    checks.checked("init", "backend", backend, checks.one_of("auto", *ARCHES))
    if program() is None:
        _start(best() if backend == "auto" else backend, may_fall_back=backend == "auto")
    running = current()
    if backend not in ("auto", running):
        raise SceneError(
            f"The back end '{backend}' cannot start: '{running}' already serves this process. "
            f"Call init('{backend}') first, or use another process."
        )
    if (ti.cfg.default_fp, ti.cfg.default_ip) != (ti.f32, ti.i32):
        raise SceneError("Taichi was started with 64-bit defaults. Leave out default_fp and default_ip.")
    return running


def share_cores(count: int) -> None:
    """Before `init`: use only so many cores, since other processes have the rest."""
    global _share_of_cores
    _share_of_cores = count


def shares_cores() -> bool:
    return _share_of_cores is not None


def program() -> Any:
    """Taichi's runtime, or None before it starts. Calling `ti.init` again makes a new one."""
    return ti.lang.impl.get_runtime().prog


def current() -> str:
    arch = program().config().arch
    for name, known in ARCHES.items():
        if arch == known:
            return name
    raise SceneError(f"Taichi was started on {arch.name}. Use one of {', '.join(ARCHES)}.")


def on_cpu() -> bool:
    """It is asked for often, and Taichi is slow to say."""
    if (running := program()) not in _is_cpu:
        _is_cpu[running] = current() == "cpu"
    return _is_cpu[running]


def was_started_here() -> bool:
    """Rather than by the user's own `ti.init`."""
    return program() in _started_here


def has_cache() -> bool:
    return bool(program().config().offline_cache)


def is_available(backend: str) -> bool:
    if backend == "vulkan" and not vulkan_devices():
        return False
    if program() is None:
        ti.set_logging_level(ti.CRITICAL)  # or it warns of each driver that it does not find
    with silenced():
        return bool(ti.lang.misc.is_arch_supported(ARCHES[backend]))


def is_recommended(backend: str) -> bool:
    """Whether `auto` may take a back end. Vulkan in software is far slower than the CPU path."""
    in_software = backend == "vulkan" and not any(device.is_gpu for device in vulkan_devices())
    return not in_software and is_available(backend)


def best() -> str:
    return next(backend for backend in ARCHES if is_recommended(backend))


def _start(backend: str, may_fall_back: bool) -> None:
    if not is_available(backend):
        raise SceneError(f"The back end '{backend}' is not available here. {CURES[backend]} Or use 'auto'.")
    overriding_arch = os.environ.pop("TI_ARCH", None)
    threads = thread_ids()
    try:
        with silenced(), contextlib.redirect_stdout(io.StringIO()):
            # Without fast math, NaN can be detected and sums keep their order.
            # Taichi's own flow analysis takes a third of the compile time, and LLVM or the driver redoes it.
            options: dict[str, Any] = {"fast_math": False, "cfg_optimization": False, "log_level": "critical"}
            if _share_of_cores:
                options["cpu_max_num_threads"] = options["num_compile_threads"] = _share_of_cores
            ti.init(ARCHES[backend], enable_fallback=False, offline_cache_max_size_of_files=CACHE, **options)
        if _share_of_cores:
            # The pool of threads is made. From here on the count only cuts up loops, and files kernels.
            program().config().cpu_max_num_threads = ti.lang.util._ti_core.CompileConfig().cpu_max_num_threads
        elif backend == "cpu":
            config = program().config()
            pin_workers(thread_ids() - threads, config.num_compile_threads, config.cpu_max_num_threads)
        _started_here.add(program())
        _check_cache(program().config())
    except RuntimeError as error:
        ti.reset()
        problem = f"The back end '{backend}' failed to start: {' '.join(str(error).split())}"
        if not may_fall_back or backend == "cpu":
            raise SimulationError(f"{problem} Try backend='cpu'.") from None
        print(f"taichi_phys: {problem} Using the CPU.", file=sys.stderr)
        _start("cpu", may_fall_back=False)
    finally:
        if overriding_arch is not None:
            os.environ["TI_ARCH"] = overriding_arch


def _check_cache(config: Any) -> None:
    """Taichi crashes at the exit if it cannot make the cache's folder, even with the cache off."""
    folder = Path(config.offline_cache_file_path)
    with contextlib.suppress(OSError):
        if time.time() - (lock := folder / "ticache.lock").stat().st_mtime > STALE_LOCK:
            lock.unlink()  # or the cache would be off for good
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return
    if config.offline_cache:
        cure = "Set TI_OFFLINE_CACHE_FILE_PATH to a folder that can be written."
        print(f"taichi_phys: Kernels cannot be cached in {folder}. {cure}", file=sys.stderr)
    config.offline_cache, config.offline_cache_file_path = False, tempfile.gettempdir()
