"""Handles, closing, profiling and failure."""

import gc
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import G, patch, simulate

import taichi_phys as tp
from taichi_phys.particles import contact
from taichi_phys.runtime import recorder
from taichi_phys.runtime.memory import Memory


@pytest.mark.core
def test_assigning_sets_the_state_and_reading_gives_a_frozen_copy():
    bystander, cloth = patch(3, position=(5, 0, 0)), patch(3)
    sim = simulate(bystander, cloth, gravity=(0, 0, 0), substeps=2, iterations=1)
    before = sim[cloth].positions
    with pytest.raises(ValueError, match="read-only"):
        before[0] = 1
    sim[cloth].positions = (before + (0, 0, 1000)).tolist()
    sim[cloth].velocities = np.tile((0, 6, 0), (9, 1))
    sim.step()
    assert before == pytest.approx(cloth.mesh.vertices)
    assert sim[cloth].positions - before == pytest.approx(np.tile((0, 0.1, 1000), (9, 1)), abs=1e-6)
    assert sim[bystander].positions == pytest.approx(cloth.mesh.vertices + (5, 0, 0))
    assert np.array_equal(sim[cloth].faces, cloth.mesh.faces)


@pytest.mark.parametrize(
    ("value", "told"), [(np.zeros((3, 3)), r"shape \(16, 3\)"), (np.full((16, 3), np.nan), "at index 0")]
)
@pytest.mark.parametrize("field", ["positions", "velocities"])
def test_a_bad_state_is_refused_by_name(field, value, told):
    cloth = patch(name="flag")
    with pytest.raises(tp.SceneError, match=f"Cloth 'flag': {field} .*{told}"):
        setattr(simulate(cloth)[cloth], field, value)


def test_a_misspelt_field_or_a_stranger_is_an_error():
    cloth = patch()
    sim = simulate(cloth)
    with pytest.raises(AttributeError):
        sim[cloth].position = (0, 0, 0)
    with pytest.raises(tp.SceneError, match="Cloth 'other' is not in this simulation"):
        sim[patch(name="other")]


def test_an_object_is_found_by_a_name_that_no_other_has():
    sheets = [
        patch(name=name, position=(0, 0, height)) for height, name in enumerate(["twin", "flag", "twin"])
    ]
    sim = simulate(*sheets)
    assert sim["flag"].positions[:, 2] == pytest.approx(1)
    with pytest.raises(tp.SceneError, match="2 objects have the name 'twin'"):
        sim["twin"]
    with pytest.raises(tp.SceneError, match="Near matches: flag"):
        sim["flat"]


def test_simulations_that_live_together_do_not_touch():
    cloth = patch(position=(0, 0, 1))
    falling, floating = simulate(cloth), simulate(cloth, gravity=(0, 0, 0))
    for _ in range(30):
        falling.step(), floating.step()
    floating.close()
    falling.step(30)
    assert falling[cloth].velocities[:, 2] == pytest.approx(-G, rel=1e-4)


def test_an_empty_scene_keeps_time():
    sim = simulate(dt=0.25)
    sim.step(8)
    assert (sim.time, sim.energy().total, sim.momentum().linear.tolist()) == (2, 0, [0, 0, 0])


@pytest.mark.core
def test_a_closed_simulation_says_so():
    cloth = patch()
    with simulate(cloth) as sim:
        handle = sim[cloth]
    sim.close()
    for use in sim.step, sim.energy, sim.reset, lambda: handle.positions:
        with pytest.raises(tp.SimulationError, match="closed"):
            use()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.core
def test_building_and_closing_keeps_memory_flat():
    def resident_pages():
        gc.collect()
        return int(Path("/proc/self/statm").read_text().split()[1])

    cloth, closed, sizes = patch(50), [], []
    for number in range(30):
        with simulate(tp.Ground(), cloth, substeps=1, iterations=1) as sim:
            sim.step()
        closed.append(sim)
        if number in (5, 29):
            sizes.append(resident_pages())
    assert sizes[1] < 1.05 * sizes[0]


@pytest.mark.core
def test_profiling_names_the_stages_and_steps_as_usual():
    cloth = patch(3, pins=[0], position=(0, 0, 0.002))
    plain, profiled = (simulate(tp.Ground(), cloth, substeps=2, iterations=1) for _ in range(2))
    plain.step(2)
    assert {"predict", "stretch", "bending", "contacts"} <= set(profiled.profile(2))
    assert np.array_equal(plain[cloth].positions, profiled[cloth].positions)


@pytest.mark.core
def test_a_run_that_diverges_names_the_object_the_time_and_the_cure(tmp_path):
    calm, wild = patch(2, name="calm"), patch(2, name="wild", position=(1, 0, 0))
    sim = simulate(calm, wild, substeps=1, iterations=1)
    sim.step(3)
    sim[wild].velocities = np.random.default_rng(0).normal(0, 1e30, (4, 3))
    with pytest.raises(tp.SimulationError, match=r"Cloth 'wild' diverged at t = 0.06667 s.*substeps"):
        sim.step(5)
    with pytest.raises(tp.SceneError, match="diverged"):
        sim.save(tmp_path / "broken.npz")
    sim.reset()
    sim.step()
    assert sim[wild].velocities[:, 2] == pytest.approx(-G / 60, rel=1e-4)


def test_a_motion_that_goes_bad_stops_the_run_before_the_frame():
    start = patch().mesh.vertices[:1]
    cloth = patch(name="flag", pins=[0], pin_motion=lambda t: start * (np.nan if t > 0.09 else 1))
    sim = simulate(cloth)
    with pytest.raises(tp.SimulationError, match=r"Cloth 'flag': pin_motion\(0.1\).*t = 0.08333"):
        sim.step(10)
    assert np.isfinite(sim[cloth].positions).all()


def test_memory_that_is_collected_while_spare_forms_compile_does_no_harm(monkeypatch):
    memory, forms = Memory(), []
    compile_kernel = recorder.compile_kernel

    def compile_and_collect(kernel, serial, *arguments):
        forms.append(serial)
        compile_kernel(kernel, serial, *arguments)
        memory.close()

    launch = recorder._Launch("test", contact._forget, (memory.zeros(4),), lambda: 1, None)
    monkeypatch.setattr(recorder, "compile_kernel", compile_and_collect)
    launch.compile_every_form()
    assert set(forms) == {False, tp.init() == "cpu"}
