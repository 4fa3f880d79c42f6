"""Vulkan runs the GPU's code path, and gets the CPU's answers."""

import numpy as np
import pytest
from helpers import patch, python, simulate

import taichi_phys as tp


def outcomes():
    """A little of everything. Sweeps are ordered differently on a GPU, so these are run near convergence."""
    results = {}
    for method in "gauss_seidel", "jacobi":
        fabric = tp.Fabric(stretch=20, bend=1e-4)
        held = patch(5, fabric=fabric, position=(1000, 0, 0.05), pins=[0, 4])
        dropped = patch(5, fabric=fabric, position=(0, 0, 0.12), velocity=(0.3, 0, -0.5))
        ball = tp.RigidBody(tp.Sphere(0.1), motion=lambda t: ((0, 0.2 * t, 0), (0, 0, 0, 1)))
        sim = simulate(tp.Ground(), ball, held, dropped, method=method, substeps=8, iterations=2)
        sim.step(8)
        results[method] = np.concatenate([sim[cloth].positions for cloth in (held, dropped)])
    return results


def test_vulkan_agrees_with_the_cpu(vulkan, tmp_path):
    script = "from test_backends import *; tp.init('vulkan'); np.savez('out', **outcomes())"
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
