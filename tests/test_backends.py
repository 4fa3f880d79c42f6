"""Vulkan runs the GPU's code path, and gets the CPU's answers."""

import sys

import numpy as np
import pytest
from helpers import patch, python, simulate

import taichi_phys as tp


def outcomes():
    """A little of everything. Only Jacobi's method solves contacts in the same way on any back end."""
    results, fabric = {}, tp.Fabric(stretch=20, bend=1e-4)
    for method in "gauss_seidel", "jacobi":
        held = patch(
            4, fabric=fabric, position=(1000, 0, 0.01), pins=[0, 3], self_collision=method == "jacobi"
        )
        objects, cloths = [tp.Ground(), tp.Wind((0, 1, 0), turbulence=0.3), held], [held]
        if method == "jacobi":
            cloths += [
                patch(4, 0.2 + 0.1 * i, fabric=fabric, position=(0.01 * i, 0, 0.104 + 0.003 * i))
                for i in (0, 1)
            ]
            objects += [
                tp.RigidBody(tp.Sphere(0.1), motion=lambda t: ((0, 0.2 * t, 0), (0, 0, 0, 1))),
                *cloths[1:],
            ]
        sim = simulate(*objects, method=method, substeps=6, iterations=1)
        sim.step(5)
        results[method] = np.concatenate([sim[cloth].positions for cloth in cloths])
    sites = tp.fill(tp.Box((0.06, 0.06, 0.06)), 0.02, (1000, 0, 0.032), jitter=5e-4)
    sparks = tp.Particles(sites, velocities=(0.3, 0, -0.5), integrator="rk4", restitution=0.5)
    loose = sparks, tp.Grains(sites + (0, 0.2, 0), 0.0095), tp.Fluid(sites - (0, 0.2, 0), 0.02, viscosity=1)
    sim = simulate(*loose, tp.Ground(), tp.Drag(quadratic=1), substeps=8)
    sim.step(4)
    return results | {type(matter).__name__: sim[matter].positions for matter in loose}


@pytest.mark.core
def test_another_back_end_agrees_with_the_cpu(backend, tmp_path):
    if backend == "cpu":
        pytest.skip("TAICHI_PHYS_TEST_BACKEND names no other back end")
    script = "from test_backends import *; tp.init('cpu'); np.savez('out', **outcomes())"
    child = python("-c", script, cwd=tmp_path)
    assert (child.returncode, child.stdout) == (0, ""), child.stderr
    with np.load(tmp_path / "out.npz") as theirs:
        for name, ours in outcomes().items():
            assert theirs[name] == pytest.approx(ours, abs=2e-4), name


def test_one_back_end_serves_a_process(backend):
    assert tp.init() == simulate().backend == backend
    with pytest.raises(tp.SceneError, match=f"'{backend}' already serves this process"):
        tp.init("metal" if backend == "cpu" else "cpu")


def test_a_runtime_that_the_user_started_is_kept_and_a_restart_is_noticed():
    script = """
import taichi as ti, helpers, taichi_phys as tp
ti.init(ti.cpu)
theirs = ti.field(float, ())
theirs[None] = 7
cloth = helpers.patch(position=(0, 0, 1000))
sim = helpers.simulate(cloth)
sim.step(60)
assert theirs[None] == 7 and abs(sim[cloth].positions[0, 2] - 995.087) < 0.001
ti.init(ti.cpu)
sim.step()
"""
    assert "SimulationError: Taichi was restarted" in python("-c", script, TI_SKIP_VERSION_CHECK="ON").stderr


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux's threads are placed.")
def test_each_worker_thread_has_a_core_of_its_own_and_the_callers_has_them_all():
    script = """
import os, numpy, taichi_phys as tp
cores = os.sched_getaffinity(0)
tp.init("cpu")
allowed = [os.sched_getaffinity(int(task)) for task in os.listdir("/proc/self/task")]
print(os.sched_getaffinity(0) == cores, {min(each) for each in allowed if len(each) == 1} == cores)
"""
    assert python("-c", script).stdout.split() == ["True", "True"]
