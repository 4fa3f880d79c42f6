"""How ropes and soft bodies are drawn, and how what they hold up is framed."""

import numpy as np
import pytest
import trimesh
from helpers import patch
from scipy.spatial.transform import Rotation
from test_render_bodies import Shot

import taichi_phys as tp
from taichi_phys.render.ropes import MOST_TRIANGLES

CLOSE_UP = 100_000
"""Pixels."""


def drawn(shot, points=None):
    snapshot = shot.start if points is None else shot.start._replace(points=points)
    return shot.model.posed(snapshot).seen_in(shot.view, CLOSE_UP)


def volume(scene):
    return np.linalg.det(scene.positions[scene.faces]).sum() / 6


def arc(angles):
    return np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])


def test_each_rope_is_a_closed_capsule_of_its_own_radius():
    line = np.linspace((0, 0, 0), (0.3, 0.4, 0), 4)
    scene = drawn(Shot(tp.Rope(line, radius=0.05), tp.Rope(line[::3] + 1, radius=0.02)))
    assert volume(scene) == pytest.approx(
        sum(np.pi * r**2 * (0.5 + 4 / 3 * r) for r in (0.05, 0.02)), rel=0.02
    )


def test_a_coarse_and_uneven_arc_is_drawn_round():
    x, y, z = drawn(Shot(tp.Rope(arc(np.array([0, 0.5, 1.2, 1.6, 2.3, 3])), radius=0.02))).positions.T
    off_circle = np.hypot(np.hypot(x, y) - 1, z)[abs(np.arctan2(y, x) - 1.5) < 1.5]  # without the ends
    assert off_circle == pytest.approx(0.02, abs=0.003)  # its chords are 0.06 inside


def test_taut_runs_stay_straight_up_to_a_kink():
    x = np.linspace(-1, 1, 5)
    x, _, z = drawn(Shot(tp.Rope(np.column_stack([x, 0 * x, abs(x)]), radius=0.01))).positions.T
    assert np.abs(z - abs(x)).max() / np.sqrt(2) < 0.015


def test_frames_turn_against_a_helix_at_the_rate_of_its_torsion():
    angles, pitch = np.linspace(0, 6, 60), 0.5
    tubes = Shot(tp.Rope(arc(angles) + np.outer(angles, (0, 0, pitch)), radius=0.05)).drawn.tubes
    outwards = tubes.centres * (1, 1, 0)
    lags = np.unwrap(np.arctan2(*((tubes.axes[:, row] * outwards).sum(axis=1) for row in (1, 0))))
    assert lags[-1] - lags[0] == pytest.approx(6 * pitch / np.hypot(1, pitch), rel=0.01)


def test_the_pattern_stays_with_a_rope_that_swings_right_round():
    shot = Shot(tp.Rope(np.linspace((0, 0, 0), (1, 0, 0), 5), radius=0.05))
    first = drawn(shot)
    assert np.ptp(first.paints[:, :3], axis=0).min() > 0.1
    for turn in Rotation.from_rotvec(np.outer(np.linspace(0, 7, 15), (0, 0.6, 0.8))):
        scene = drawn(shot, turn.apply(shot.start.points))
        assert np.abs(scene.positions - turn.apply(first.positions)).max() < 1e-6
        assert (scene.paints == first.paints).all()


def test_a_rope_that_is_folded_flat_or_crushed_has_a_picture():
    shot = Shot(tp.Rope(np.linspace((0, 0, 0), (1, 0, 0), 3), radius=0.05))
    for points in np.zeros((3, 3)), np.outer((0, 0.5, 0), (1, 0, 0)):
        assert all(np.isfinite(part).all() for part in drawn(shot, points)[:3])


def test_an_end_mass_is_a_bead_of_steel():
    scene = drawn(Shot(tp.Rope([(0, 0, 1), (0, 0, 0)], radius=0.01, end_mass=7800 * 4 / 3 * np.pi * 0.02**3)))
    assert scene.positions.min(axis=0) == pytest.approx([-0.02] * 3, rel=0.02)


def test_many_threads_stay_within_the_budget_of_triangles():
    ropes = [tp.Rope([(x, 0, 0), (x, 0, 9)], radius=1e-4) for x in range(20)]
    assert len(drawn(Shot(*ropes)).faces) < 1.1 * MOST_TRIANGLES


def test_a_soft_box_keeps_flat_faces_as_it_turns():
    shot = Shot(patch(size=1, position=(9, 0, 0)), tp.SoftBody(tp.tet_box((1, 2, 3), (2, 2, 2)), 1e4))
    turn = Rotation.from_rotvec((0.3, 0.5, 0.7))
    scene = drawn(shot, turn.apply(shot.start.points))
    positions, normals = (turn.inv().apply(part[16:]) for part in scene[:2])
    assert np.abs(normals).max(axis=1) == pytest.approx(1)
    assert (positions * normals).sum(axis=1) == pytest.approx(np.abs(normals) @ (0.5, 1, 1.5))
    assert len(np.unique(scene.paints[:, :3], axis=0)) == 2


def test_a_filled_mesh_is_drawn_fine_smooth_and_facing_out():
    ball = trimesh.creation.icosphere(2)
    shot = Shot(tp.SoftBody(tp.Mesh(ball.vertices, ball.faces[:, ::-1]), 1e4, cells=4))
    later = shot.start._replace(points=3 * shot.start.points)
    scene = shot.model.posed(shot.start.towards(later, 0.5))
    assert volume(scene) == pytest.approx(8 * ball.volume, rel=1e-4)
    assert scene.normals == pytest.approx(scene.positions / 2, abs=0.03)


def test_the_swing_of_a_body_on_a_rope_is_in_frame_over_a_floor():
    rope = tp.Rope(np.linspace((0, 0, 3), (2, 0, 3), 9), radius=0.02, pins=[0])
    ball = tp.RigidBody(tp.Sphere(0.3), position=(2.3, 0, 3), mass=1)
    shot = Shot(rope, ball, tp.Attachment(rope, [8], ball))
    assert shot.shows([(0, 0, 3), (2.6, 0, 3), (0, 0, 0.4), (-2.6, 0, 3)])
    assert shot.view.floor.height < 0.4
    assert Shot(rope, ball).view.floor is None


def test_a_tightrope_and_a_clamped_beam_are_not_expected_to_swing():
    box = tp.tet_box((2, 0.2, 0.2), (4, 1, 1))
    beam = tp.SoftBody(box, 1e5, pins=np.flatnonzero(box.vertices[:, 0] == -1))
    for item in beam, tp.Rope(np.linspace((-1, 0, 0), (1, 0, 0), 9), pins=[0, 8]):
        shot = Shot(item)
        assert shot.shows([(-1, 0, 0), (1, 0, 0)]) and shot.view.floor.height > -0.5


@pytest.mark.parametrize(("x", "is_caught"), [(0.1, True), (2, False)])
def test_what_starts_over_a_pinned_cloth_is_expected_to_stay_on_it(x, is_caught):
    net = patch(size=1, position=(0, 0, 1), pins=[0, 3, 12, 15])
    ball = tp.RigidBody(tp.Sphere(0.1), position=(x, 0, 2), mass=0.1)
    jelly = tp.SoftBody(tp.tet_box((0.1, 0.1, 0.1), (1, 1, 1)), 1e4, position=(x, 0, 2))
    for item in ball, jelly, tp.Particles([(x, 0, 2)], mass=0.01):
        assert (Shot(net, item).view.floor is not None) == is_caught


def test_thick_cloth_is_drawn_as_a_closed_slab_of_its_thickness():
    scene = drawn(Shot(patch(9, 1.0, fabric=tp.Fabric(thickness=0.01), position=(0, 0, 1))))
    assert trimesh.Trimesh(scene.positions, scene.faces, process=False).is_volume
    assert volume(scene) == pytest.approx(0.01 + 4 * np.pi * 0.005**2 / 2, rel=0.01)


def test_each_vertex_of_cloth_may_have_its_own_colour():
    mesh = tp.grid((1, 1), (4, 4))
    colors = np.where(mesh.vertices[:, 0] > 0, "red", "blue")
    scene = drawn(Shot(tp.Cloth(mesh, fabric=tp.Fabric(thickness=0.01), color=colors)))
    assert np.array_equal(scene.paints[:, 0], scene.positions[:, 0] > 0)
    with pytest.raises(tp.SceneError, match="one for each of the 16 vertices, not 15"):
        tp.Cloth(mesh, color=colors[1:])
