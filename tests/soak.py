"""Runs the shipped scenes for a simulated minute, and reports each that diverges, warns or leaks."""

import argparse
import gc
import sys
import time
import traceback
import tracemalloc
import warnings

import numpy as np
import psutil
from chaos import Fault, faults

import taichi_phys as tp
from taichi_phys.inputs import scene_files
from taichi_phys.simulation import state

READINGS = 60
"""One a simulated second."""

MOST_RISE = {"resident": 256e3, "traced": 4e3}
"""Bytes in a sixth of the run. Traced memory is Python's and NumPy's, so a number kept a frame is too much.

Resident memory also has Taichi's, but moves by the allocator's chunks.
"""


clear_caches = getattr(sys, "_clear_internal_caches", sys._clear_type_cache)
"""Python's own keep the last few thousand names that C code has looked up, and take minutes to fill."""


def resident():
    """Without the pages of libraries, which the system may drop at any time, and so hide a leak."""
    memory = psutil.Process().memory_info()
    return memory.rss - getattr(memory, "shared", 0)


def watch(advance):
    """The bytes of each kind of memory, after each of READINGS calls."""
    readings = np.zeros((len(MOST_RISE), READINGS))
    gc.freeze()  # or each collection would walk through every kernel
    tracemalloc.start()
    try:
        for index in range(READINGS):
            advance()
            gc.collect()
            clear_caches()
            readings[:, index] = resident(), tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    return dict(zip(MOST_RISE, readings, strict=True))


def rises(readings):
    """Of the least reading, from each third of the later half to the next."""
    return np.diff(readings[READINGS // 2 :].reshape(3, -1).min(axis=1))


def check_flat(memory):
    """A buffer may grow early, or once late, as contacts build up. What rises twice running is a leak."""
    for kind, readings in memory.items():
        if (rise := rises(readings).min()) > MOST_RISE[kind]:
            raise Fault(f"{kind} memory keeps rising, by {rise / 1e3:,.0f} kB in a sixth of the run")


def soak(name):
    start, energies = time.monotonic(), np.zeros(READINGS)
    with tp.Simulation(scene_files.build(scene_files.find(name), [])) as sim:
        seconds = iter(range(READINGS))

        def advance():
            second = next(seconds)
            sim.step(round((second + 1 - sim.time) / sim.solver.dt))
            energies[second] = sim.energy().total
            for part, values in (state.read_all(sim._world) | {"the energy": energies}).items():
                if not np.isfinite(values).all():
                    raise Fault(f"t = {sim.time:g} s: {part} is not finite")

        memory = watch(advance)
    figures = [
        "{} {:.1f} MB ({:+.0f}, {:+.0f} kB)".format(kind, readings[-1] / 1e6, *rises(readings) / 1e3)
        for kind, readings in memory.items()
    ]
    trend = ", ".join(f"{energy:.4g}" for energy in energies[[0, 9, 29, -1]])
    print(f"{name}: {', '.join(figures)}; {trend} J; took {time.monotonic() - start:.0f} s", flush=True)
    check_flat(memory)


def fault_of(name):
    """What went wrong, or None."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        warnings.simplefilter("error", tp.SceneWarning)
        try:
            soak(name)
        except Exception as error:
            return str(error) if isinstance(error, Fault) else traceback.format_exc(-3).strip()
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="*", default=[*scene_files.shipped()], help="names or files")
    parser.add_argument("--limit", type=float, default=3600, help="seconds for a scene, with its compiling")
    parser.add_argument("--backend", default="cpu")
    given, failed = parser.parse_args(), []
    print("Memory at the end (and its last two rises), and the energy after 1, 10, 30 and 60 s:", flush=True)
    for name in given.scenes:
        [(_, fault)] = faults([name], given.limit, given.backend, fault_of)
        if fault:
            failed.append(name)
            print(f"{name} failed: {fault}", flush=True)
    print(f"{len(failed)} of {len(given.scenes)} scenes failed:", failed)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
