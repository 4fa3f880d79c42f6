"""Each shipped scene in which unlike things touch shows what it is meant to."""

import numpy as np
import pytest

import taichi_phys as tp
from scenes import float as floating
from scenes import hammock, playground, sandbag, wrecking_ball


def after(scene, frames):
    """The handles of its named objects, and the simulation."""
    sim = tp.Simulation(scene)
    sim.step(frames)
    return {item.name: sim[item] for item in scene.objects if item.name}, sim


def test_the_hammock_catches_the_ball():
    named, _ = after(hammock.build(points=15, mass=10, boxes=1), 45)
    assert 0.4 < named["hammock"].positions[:, 2].min() < named["ball"].position[2] < 0.9


def test_the_wrecking_ball_goes_through_the_wall_on_its_rope():
    named, sim = after(scene := wrecking_ball.build(rows=6), 80)
    centre, reach = named["ball"].position, wrecking_ball.LENGTH + wrecking_ball.RADIUS
    assert centre[0] < -0.5
    assert np.linalg.norm(centre - wrecking_ball.PIVOT) == pytest.approx(reach, rel=0.03)
    bricks = [item for item in scene.objects if isinstance(getattr(item, "shape", None), tp.Box)]
    assert min(sim[brick].position[0] for brick in bricks) < -1


def test_the_denser_a_box_the_deeper_it_lies():
    named, _ = after(floating.build(spacing=0.05), 90)
    light, middling, heavy = (named[name].position[2] for name in ("light", "middling", "heavy"))
    assert light > middling > floating.DEPTH - 0.02 and heavy < floating.DEPTH / 2


def test_the_sheet_bags_under_its_sand_and_spills_none():
    named, _ = after(sandbag.build(points=9, radius=0.014, seconds=0.5), 50)
    assert 0.1 < named["sheet"].positions[:, 2].min() < named["sand"].positions[:, 2].min() < sandbag.HEIGHT


def test_in_the_playground_one_thing_moves_the_next():
    named, _ = after(playground.build(), 40)
    assert np.abs(named["beads"].velocities).max() > 0.3
    assert named["jelly"].positions[:, 0].mean() > -0.3
    assert named["sand"].positions[:, 2].min() > 0.1
    assert named["wheel"].angular_velocity[1] < -1
    assert named["block"].position[2] > 0.05
