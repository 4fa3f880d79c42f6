"""Saving, restoring and resetting."""

import json

import numpy as np
import pytest
from helpers import ROOT, full_disk, history, patch, simulate
from stored import workshop

import taichi_phys as tp
from scenes import playground


def busy_world(stretch=2000.0, speed=0.2, name="sheet", **solver):
    """Everything that has state: two cloths, moving pins, a kinematic body and a static one."""
    mesh = tp.grid((0.4, 0.4), (6, 6))
    carried = tp.Cloth(
        mesh, position=(1, 0, 0.5), pins=[0], pin_motion=lambda t: mesh.vertices[:1] + (1, speed * t, 0.5)
    )
    sheet = patch(8, size=0.6, position=(0, 0, 0.3), fabric=tp.Fabric(stretch=stretch), name=name)
    ball = tp.RigidBody(tp.Sphere(0.2), motion=lambda t: ((0.1 * t, 0, 0), (0, 0, np.sin(t), np.cos(t))))
    block = tp.RigidBody(tp.Box((0.2, 0.2, 0.2)), position=(1, 0, 0.1), static=True)
    return simulate(tp.Ground(), ball, block, sheet, carried, **solver), sheet, carried, block


def ends(sim, *cloths, frames):
    sim.step(frames)
    return np.concatenate([np.hstack([sim[cloth].positions, sim[cloth].velocities]) for cloth in cloths])


@pytest.mark.parametrize("solver", [{}, {"method": "jacobi", "substeps": 10, "iterations": 3}], ids=str)
def test_a_restored_run_repeats_its_bits_here_and_in_a_new_simulation(tmp_path, solver):
    sim, *cloths, block = busy_world(**solver)
    sim[block].position = (1, 0.1, 0.1)
    sim.step(100)
    sim.save(tmp_path / "état 100")
    first = ends(sim, *cloths, frames=100)
    sim.restore(tmp_path / "état 100")
    assert sim.time == pytest.approx(100 / 60)
    assert np.array_equal(ends(sim, *cloths, frames=100), first)
    other, *cloths, _ = busy_world(name="renamed", **solver)
    other.restore(tmp_path / "état 100")
    assert np.array_equal(ends(other, *cloths, frames=100), first)
    assert [file.name for file in tmp_path.iterdir()] == ["état 100"]


@pytest.mark.core
def test_a_reset_and_a_restore_repeat_the_bits_of_a_fresh_start(tmp_path):
    sim, *cloths, block = busy_world(substeps=2, iterations=1)
    sim.step()
    sim.save(tmp_path / "first")
    fresh = ends(sim, *cloths, frames=2)
    sim[block].position = (1, 0, 0.45)
    sim.step()
    sim.reset()
    assert sim.time == 0
    assert np.array_equal(ends(sim, *cloths, frames=3), fresh)
    sim.restore(tmp_path / "first")
    assert np.array_equal(ends(sim, *cloths, frames=2), fresh)


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"stretch": 1000}, "Cloth 'sheet' had fabric.stretch = 2000, and now has 1000"),
        ({"speed": 0.3}, "pin_motion"),
        ({"dt": 1 / 30}, "solver.dt"),
    ],
)
def test_a_checkpoint_of_another_scene_is_refused_and_changes_nothing(tmp_path, change, told):
    sim, *_ = busy_world()
    sim.step(3)
    sim.save(tmp_path / "saved.npz")
    other, sheet, *_ = busy_world(**change)
    before = other[sheet].positions
    with pytest.raises(tp.SceneError, match=f"different scene.*{told}"):
        other.restore(tmp_path / "saved.npz")
    assert other.time == 0
    assert np.array_equal(other[sheet].positions, before)
    with pytest.raises(tp.SceneError, match="it has 5 objects, and this one has 1"):
        simulate(patch()).restore(tmp_path / "saved.npz")


def test_a_damaged_checkpoint_is_refused_or_read_whole(tmp_path):
    sim, sheet, *_ = busy_world()
    sim.step(3)
    sim.save(file := tmp_path / "saved.npz")
    whole, expected, rng = file.read_bytes(), sim[sheet].positions, np.random.default_rng(0)
    for length in rng.integers(0, len(whole), 20):
        file.write_bytes(whole[:length])
        with pytest.raises(tp.SceneError, match="cut short"):
            sim.restore(file)
    for place in rng.integers(0, len(whole), 100):
        file.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            sim.restore(file)
        except tp.SceneError as error:
            assert "Save it again" in str(error)
        assert np.array_equal(sim[sheet].positions, expected)


def test_a_checkpoint_holds_no_pickle_and_none_is_ever_loaded(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    sim = simulate(patch())
    sim.save(file := tmp_path / "saved.npz")
    with np.load(file, allow_pickle=False) as archive:
        members = dict(archive)
    assert {member.dtype.kind for member in members.values()} <= set("Ufib")
    np.savez(file, **members | {"cloth0.anchors": np.array([Trap()])})
    with pytest.raises(tp.SceneError):
        sim.restore(file)
    assert not (tmp_path / "sprung").exists()


def test_a_checkpoint_from_a_later_release_asks_for_an_upgrade(tmp_path):
    np.savez(tmp_path / "later.npz", header=json.dumps({"format": "taichi_phys checkpoint", "version": 99}))
    with pytest.raises(tp.SceneError, match=r"version 99 .* Upgrade"):
        simulate(patch()).restore(tmp_path / "later.npz")


def test_a_failed_save_leaves_the_earlier_checkpoint(tmp_path):
    sim = simulate(patch())
    sim.save(file := tmp_path / "saved.npz")
    before = file.read_bytes()
    sim.step()
    with full_disk(len(before) - 1), pytest.raises(tp.SceneError, match=r"Cannot write .*saved.*too large"):
        sim.save(file)
    assert file.read_bytes() == before
    assert list(tmp_path.iterdir()) == [file]


def stored_scene():
    """The scene of the files in tests/stored. Neither may change."""
    fabric = tp.Fabric(density=0.2, stretch=500, shear=50, bend=1e-4, thickness=0.002, damping=0.002)
    cloth = patch(4, position=(0, 0, 1), velocity=(1, 0, 0), fabric=fabric, name="stored")
    return simulate(tp.Ground(), cloth, substeps=10, iterations=1), cloth


def test_a_version_1_checkpoint_still_opens():
    sim, cloth = stored_scene()
    sim.restore(ROOT / "tests" / "stored" / "checkpoint-1.npz")
    assert sim.time == pytest.approx(0.2)
    assert sim[cloth].velocities == pytest.approx(np.tile((1, 0, -9.81 * 0.2), (16, 1)), abs=1e-4)
    assert history(sim, cloth, 6)[-1].mean(axis=0) == pytest.approx((0.3, 0, 1 - 9.81 * 0.3**2 / 2), abs=3e-3)


def test_a_version_1_checkpoint_of_bodies_joints_ropes_soft_bodies_and_robots_still_opens():
    sim = tp.Simulation(workshop.build())
    sim.restore(ROOT / "tests" / "stored" / "checkpoint-1-workshop.npz")
    for frames, time in (0, 0.5), (6, 0.6):  # as it was saved, and as it goes on
        sim.step(frames)
        assert sim.time == pytest.approx(time)
        fall = np.array([0, 0, -9.81 * time])
        flight = (workshop.THROW + fall / 2) * time
        assert sim["thrown"].position == pytest.approx((0, 1, 2) + flight, abs=3e-3)
        for y, name in enumerate(["rod", "jelly", "wood"], 5):
            assert sim[name].positions.mean(axis=0) == pytest.approx((0, y, 2) + flight, abs=3e-3)
            assert np.abs(sim[name].velocities - (workshop.THROW + fall)).max() < 0.01
        assert sim["resting"].position == pytest.approx((0, 0, 0.1), abs=1e-3)
        assert sim["weld"].broken and sim["dropped"].velocity == pytest.approx(fall, abs=0.02)
        assert (sim["axle"].position, sim["axle"].motor.velocity) == pytest.approx((20 * time, 20), abs=0.02)
        assert not sim["knot"].released and sim["load"].position == pytest.approx((0, 4, 1), abs=3e-3)
        assert [*sim["driven"].q, *sim["driven"].target] == pytest.approx([0.5, 0.5], abs=1e-3)
        assert sim["led"].q == pytest.approx([np.pi / 2], abs=1e-3)
        assert sim["goal"].target == pytest.approx((0, 9.3, 1))


def test_the_playground_replays_bit_for_bit(tmp_path):
    sim = tp.Simulation(playground.build())

    def later():
        sim.step(6)
        sim.save(tmp_path / "later.npz")
        with np.load(tmp_path / "later.npz") as state:
            return {name: state[name].tobytes() for name in state}

    from_the_start = later()
    sim.step(26)  # the ball has met the jelly, the sand the sheet, and the water the wheel
    sim.save(tmp_path / "saved.npz")
    first = later()
    sim.reset()
    assert later() == from_the_start
    sim.restore(tmp_path / "saved.npz")
    second = later()
    assert [name for name in first if first[name] != second[name]] == []
