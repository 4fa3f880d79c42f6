"""A frame that is run on guessed answers ends as one that asked, and waits once."""

import numpy as np
import pytest
from helpers import patch, simulate

import taichi_phys as tp
from taichi_phys.runtime import wager
from taichi_phys.runtime.memory import Buffer


def sheets():
    """They meet after a few frames, and fast enough for a span to be done again."""
    lower = patch(5, position=(0, 0, 0.01))
    upper = patch(4, position=(0.03, 0.02, 0.15), velocity=(0, 0, -2))
    return simulate(tp.Ground(), lower, upper, substeps=6)


def sand():
    """A jet joins it, a paddle stirs it, and its pairs and its spans change as it slumps."""
    grains = tp.Grains(tp.fill(tp.Box((0.08, 0.08, 0.08)), 0.02, (0, 0, 0.04)), 0.01)
    jet = tp.Emitter(grains, (0.1, 0, 0.03), (0, 0, -0.3), 30, lifetime=0.1, start=0.1)
    paddle = tp.RigidBody(
        tp.Sphere(0.03), motion=lambda time: ((0.2 * time - 0.11, 0.01, 0.02), (0, 0, 0, 1))
    )
    return simulate(tp.Ground(), grains, jet, paddle, substeps=8)


def water():
    fluid = tp.Fluid(tp.fill(tp.Box((0.1, 0.1, 0.06)), 0.02, (0, 0, 0.07)), 0.02, vorticity=1)
    return simulate(tp.Ground(), fluid, tp.Wind((1, 0, 0)), substeps=8)


def bodies():
    """A driven pendulum in the wind, a ball that bounces, and boxes that land in turn."""
    boxes = [tp.RigidBody(tp.Box((0.2, 0.2, 0.2)), position=(0, 0, 0.1 + 0.205 * k)) for k in range(3)]
    ball = tp.RigidBody(tp.Sphere(0.1), position=(1, 0, 0.15), restitution=0.5)
    bob = tp.RigidBody(tp.Sphere(0.1), position=(2, 0, 1))
    hinge = tp.HingeJoint(bob, None, anchor=(2.5, 0, 1), axis=(0, 1, 0), motor=tp.Motor(target=np.sin))
    return simulate(tp.Ground(), *boxes, ball, bob, hinge, tp.Wind((2, 0, 0)), sleeping=False)


def whole_state(sim, folder):
    sim.save(folder / "state.npz")
    with np.load(folder / "state.npz") as stored:
        return {name: stored[name].tobytes() for name in stored}


@pytest.fixture
def waits(monkeypatch):
    seen = []
    for name in "first", "read":
        read = getattr(Buffer, name)
        monkeypatch.setattr(Buffer, name, lambda buffer, read=read: seen.append(buffer) or read(buffer))
    return seen


@pytest.mark.parametrize("build", [sheets, sand, water, bodies])
def test_a_frame_ends_the_same_whether_its_wager_is_won_lost_or_not_made(build, waits, monkeypatch, tmp_path):
    states, counts = {}, {}
    for wagers in False, True:
        monkeypatch.setattr(wager, "is_worthwhile", lambda wagers=wagers: wagers)
        sim, counts[wagers] = build(), []
        for _ in range(20):
            waits.clear()
            sim.step()
            counts[wagers].append(len(waits))
        states[wagers] = whole_state(sim, tmp_path)
    assert states[True] == states[False]
    assert min(counts[False]) > 1
    assert np.median(counts[True]) == 1
    assert max(np.subtract(counts[True], counts[False])) == 1  # a lost one


def test_divergence_under_a_wager_names_its_object(monkeypatch):
    monkeypatch.setattr(wager, "is_worthwhile", lambda: True)
    sim = simulate(cloth := patch(name="flag"), substeps=2)
    sim.step(2)
    sim[cloth].velocities = np.full((16, 3), 9e4)
    with pytest.raises(tp.SimulationError, match=r"'flag' diverged at t = 0\.05 s"):
        sim.step()
