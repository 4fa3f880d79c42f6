"""How bodies and joints are drawn and framed."""

import numpy as np
import pytest
from helpers import G, box_mesh, simulate
from scipy.spatial.transform import Rotation

import taichi_phys as tp
from taichi_phys.collision.colliders import Poses
from taichi_phys.render.drawlist import Model, Snapshot
from taichi_phys.render.framing import Framing
from taichi_phys.render.skins import ROUND_TRIANGLES

ASPECT = 1.5
TILTED = Rotation.from_euler("xyz", (0.7, 0.4, 0.3))


class Shot:
    """The start of a scene."""

    def __init__(self, *objects):
        world = simulate(*objects)._world
        self.model, self.start = Model(world), Snapshot.of(world)
        self.framing = Framing(world, self.model, ASPECT)
        self.drawn, self.view = self.model.posed(self.start), self.framing.view(self.start)

    def shows(self, points):
        sights = (np.array(points, float) - self.view.eye) @ self.view.axes.T
        return (np.abs(sights[:, :2]) < sights[:, 2:] * np.tan(self.view.fov / 2) * (ASPECT, 1)).all()


def test_a_compound_is_drawn_with_its_volume_where_its_parts_are():
    hull = tp.ConvexHull(box_mesh((0.2, 0.3, 0.4)))
    shape = tp.Compound([(tp.Sphere(0.2), (1, 0, 0)), (hull, (0, 1, 0), TILTED.as_quat())])
    drawn = Shot(tp.RigidBody(shape, position=(0, 0, 2), orientation=TILTED.as_quat())).drawn
    corners = drawn.positions[drawn.faces]
    volumes, expected = np.linalg.det(corners) / 6, np.array([4 / 3 * np.pi * 0.2**3, 0.024, 0])
    assert volumes.sum() == pytest.approx(expected.sum(), rel=0.01)
    centre = volumes @ corners.sum(axis=1) / 4 / volumes.sum()
    assert centre == pytest.approx(TILTED.apply(expected / expected.sum()) + (0, 0, 2), abs=0.01)


def test_terrain_has_its_heights_and_smooth_normals_and_stands_clear_of_the_backdrop():
    x, y = np.meshgrid(np.linspace(-2, 2, 41), np.linspace(-1, 1, 11), indexing="ij")
    shot = Shot(tp.RigidBody(tp.Heightfield(0.1 * x**2 + 0.1 * (y + 1), (4, 2)), static=True))
    (top,) = np.flatnonzero(np.isclose(shot.drawn.positions, (1, 0, 0.2)).all(axis=1))
    assert shot.drawn.normals[top] / shot.drawn.normals[top, 2] == pytest.approx((-0.2, -0.1, 1))
    assert shot.view.floor.height < -0.01


def test_dynamic_bodies_vary_in_colour_and_a_ball_has_two_tones():
    def colors(shape, count, **options):
        bodies = [tp.RigidBody(shape, position=(2 * x, 0, 0), **options) for x in range(count)]
        return np.unique(Shot(*bodies).drawn.paints[:, :3], axis=0)

    box, ball = tp.Box((1, 1, 1)), tp.Sphere(0.5)
    assert len(colors(box, 5)) == 5
    assert colors(box, 5, color="red").tolist() == [[1, 0, 0]]
    assert len(colors(ball, 5, static=True)) == 1
    assert len(colors(ball, 1)) == len(colors(ball, 1, color="white")) == 2


def test_a_thousand_balls_stay_within_the_budget_of_triangles():
    balls = [tp.RigidBody(tp.Sphere(0.4), position=site) for site in np.ndindex(10, 10, 10)]
    assert len(Shot(*balls).drawn.faces) < 1.2 * ROUND_TRIANGLES


@pytest.mark.parametrize(
    "joined",
    [
        lambda bob: tp.DistanceJoint(bob, None, (1, 0, 2), (0, 0, 2)),
        lambda bob: tp.BallJoint(bob, None, (0, 0, 2)),
        lambda bob: tp.HingeJoint(bob, None, (0, 0, 2), (0, 1, 0)),
    ],
)
def test_a_pendulum_has_a_rod_until_it_breaks_and_its_whole_swing_is_in_frame(joined):
    bob = tp.RigidBody(tp.Sphere(0.1), position=(1, 0, 2))
    shot = Shot(bob, joint := joined(bob))
    assert shot.shows([(0, 0, 2), (1.1, 0, 2), (0, 0, 0.9), (-1.1, 0, 2)])
    turn = Rotation.from_euler("y", [[np.pi / 2]])
    down = shot.start._replace(poses=Poses(np.array([(0, 0, 1.0)]), turn.as_quat()))
    rod = (points := shot.model.posed(down).positions)[points[:, 2] > 1.2]
    assert rod == pytest.approx(np.tile((0, 0, 2), (len(rod), 1)), abs=0.02)
    assert len(rod)
    assert shot.model.posed(down._replace(broken_joints={joint})).positions[:, 2].max() < 1.2


def test_a_hinge_on_a_bodys_surface_gets_no_arm():
    door = tp.RigidBody(tp.Box((1, 0.1, 2)), position=(0.5, 0, 1))
    assert len(Shot(door, tp.HingeJoint(door, None, (0, 0, 1), (0, 0, 1))).drawn.faces) == 12


def test_the_camera_starts_with_a_whole_throw_in_frame():
    velocity, times = np.array([6, -2, 8]), np.linspace(0, 16 / G, 9)[:, None]
    shot = Shot(tp.Ground(), tp.RigidBody(tp.Sphere(0.1), position=(0, 0, 0.1), velocity=velocity))
    assert shot.shows(times * velocity - times**2 * (0, 0, G / 2))


def test_the_camera_lets_go_of_a_body_that_falls_off_the_scenery():
    box = tp.Box((0.2, 0.2, 0.2))
    bodies = [tp.RigidBody(box, position=(x, 0, 0.5)) for x in (-0.5, 0.5)]
    shot = Shot(tp.RigidBody(tp.Box((2, 2, 0.1)), static=True), *bodies)
    fallen = shot.start.poses._replace(positions=shot.start.poses.positions * [[1], [1], [-100]])
    assert shot.framing.view(shot.start._replace(poses=fallen, time=9.0)).eye == pytest.approx(shot.view.eye)


def test_between_frames_a_body_turns_about_its_centre_of_mass():
    far, turn = np.array([3.0, 0, 0]), Rotation.from_euler("z", [[1.0]])
    shot = Shot(tp.RigidBody(tp.ConvexHull(box_mesh((0.2, 0.2, 0.2)).vertices + far)))
    later = shot.start._replace(poses=Poses(far - turn.apply(far), turn.as_quat()))
    positions = shot.model.posed(shot.start.towards(later, 0.5)).positions
    assert (positions.min(axis=0) + positions.max(axis=0)) / 2 == pytest.approx(far)
