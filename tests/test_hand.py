"""Dragging and pinning things in a running simulation."""

import numpy as np
import pytest
from helpers import HANGING, G, crossings, cube, edge_strains, patch, simulate, tank, turn
from skeletons import two_links

import taichi_phys as tp
from taichi_phys.simulation.hand import Hand
from taichi_phys.simulation.hefting import lying_on

ABOVE, BEFORE = np.array([0, 0, 3.0]), np.array([0, -3.0, 0])


def ray_at(point, eye=ABOVE):
    return point + eye, -eye


def dragged(sim, start, end, frames, eye=ABOVE):
    """The hand, and the held point after each frame."""
    hand = Hand(sim)
    assert hand.grab(*ray_at(start, eye)) is not None
    hand.move(end)
    return hand, np.array([(hand.step(), hand.held_point)[1] for _ in range(frames)])


def test_a_corner_lifts_the_whole_sheet_through_itself_and_another_without_a_crossing():
    lower, upper = patch(8, position=(0, 0, 0.002)), patch(5, 0.2, position=(0, 0, 0.006))
    sim = simulate(lower, upper, tp.Ground())
    hand, _ = dragged(sim, (-0.15, -0.15, 0), (0.3, 0.3, 0.9), 0)
    for _ in range(5):
        for _ in range(9):
            hand.step()
        assert crossings(sim, lower, upper) == 0
    assert hand.held is lower
    assert sim[lower].positions[0] == pytest.approx((0.3, 0.3, 0.9), abs=0.02)
    assert sim[lower].positions[:, 2].min() > 0.9 - 0.3 * np.sqrt(2) - 0.05


def test_cloth_that_is_yanked_against_its_pins_stays_whole():
    cloth = patch(8, pins=range(8))
    sim = simulate(cloth)
    dragged(sim, (0.15, 0, 0), (1e4, 0, 0), 30)
    assert np.abs(edge_strains(cloth.mesh, sim[cloth].positions)).max() < 0.05
    assert sim[cloth].positions[:, 0].max() == pytest.approx(0.15, abs=0.01)


def test_cloth_is_pulled_along_with_a_heavy_load_on_it_but_no_harder_for_one_beside_it():
    cloth = patch(6, position=(0, 0, 0.001), self_collision=False)
    load, beside = cube(0.1, position=(0, 0, 0.052), mass=1), cube(0.2, position=(0, 0.5, 0.1))
    sim = simulate(cloth, load, beside, tp.Ground())
    assert lying_on(sim._world, 0) == pytest.approx(1)
    _, path = dragged(sim, (0.15, 0.03, 0), (0.25, 0.03, 0.01), 20)
    assert path[-1, 0] == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize(
    "item",
    [
        tp.Rope(np.linspace((0, 0.01, 0), (0, 0.01, -0.3), 8), radius=0.002),
        tp.SoftBody(tp.tet_box((0.2, 0.2, 0.2), (2, 2, 2)), 1e5, position=(0, 0, -0.1)),
        tp.Particles([(0.01, 0, 0)], radius=1e-3),
        cube(0.01, position=(0, 0, -0.005)),
        cube(1.0, position=(0.1, 0, -0.5), density=8000),
    ],
    ids=["thin rope", "soft body", "speck", "gram", "tonnes"],
)
def test_anything_follows_without_overshooting(item):
    hand, path = dragged(simulate(item), (0, 0, 0), (0, 0, 0.5), 45)
    assert hand.held is item
    assert path[-1] == pytest.approx((0, 0, 0.5), abs=0.01)
    assert path[:, 2].max() < 0.515


def test_what_is_let_go_flies_on_as_a_projectile_with_its_own_mass():
    box = cube(0.1)
    hand, _ = dragged(sim := simulate(box), (0, 0, 0), (3, 0, 0.05), 10)
    velocity = sim[box].velocity
    hand.release()
    sim[box].apply_force((0, sim[box].mass, 0))
    hand.step()
    assert velocity[0] > 1
    assert sim[box].velocity == pytest.approx(velocity + np.array([0, 1, -G]) / 60, abs=1e-4)


def test_a_body_is_not_pulled_through_a_thin_wall():
    box, wall = cube(0.2), tp.RigidBody(tp.Box((0.01, 9, 9)), position=(1, 0, 0), static=True)
    dragged(sim := simulate(box, wall), (0, 0, 0), (100, 0, 0), 30, eye=BEFORE)
    assert 0.8 < sim[box].position[0] < 0.9


def test_a_light_link_bears_a_heavy_load_and_the_joint_feels_only_that_weight():
    link, load = cube(0.04), cube(0.4, position=(0, 0, -0.3))
    joint = tp.BallJoint(load, link, anchor=(0, 0, -0.02))
    _, path = dragged(sim := simulate(link, load, joint), (0, 0, 0), (0, 0, 0.3), 60)
    assert path[-1] == pytest.approx((0, 0, 0.3), abs=2e-3)
    assert sim[joint].force == pytest.approx((0, 0, G * sim[load].mass), rel=0.02, abs=1)


def test_a_handful_of_grains_comes_out_of_a_tank_whose_walls_are_not_seen():
    grains = tp.Grains(np.indices((6, 6, 2)).reshape(3, -1).T * 0.04 + (-0.1, -0.1, 0.02), radius=0.02)
    lid = tp.RigidBody(tp.Box((1, 1, 0.1)), position=(0, 0, 2), static=True, visible=False)
    dragged(sim := simulate(grains, lid, *tank(0.25, 0.25)), (0.02, 0.02, 0.06), (0, 0, 0.6), 30)
    assert 5 < (sim[grains].positions[:, 2] > 0.5).sum() < 36


def test_a_held_particle_that_dies_is_let_go():
    spray = tp.Particles(np.zeros((0, 3)), radius=0.01)
    sim = simulate(spray, tp.Emitter(spray, position=(0, 0, 0), velocity=(1, 0, 0), rate=20, lifetime=0.2))
    sim.step(2)
    hand, _ = dragged(sim, sim[spray].positions[0], (0, 0, 1), 2)
    for _ in range(12):
        hand.step()
    assert (hand.held, hand.held_point) == (None, None)


def test_a_target_is_dragged_by_its_marker_or_its_link_and_a_pose_keeps_its_turn():
    robot = tp.Robot(two_links(), q=(0, np.pi / 2))
    sim = simulate(robot, reach := tp.Reach(robot, "tip", ((1, 1, 0), turn("z", 90))))
    start = sim[reach].target
    hand, _ = dragged(sim, (1.02, 1, 0), (0.5, 1.2, 0), 1)
    assert hand.held is reach
    assert hand.goal_points == pytest.approx(np.array([(0.5, 1.2, 0)]))
    assert sim[reach].target[:3, :3] == pytest.approx(start[:3, :3])
    hand.reset()
    hand.move(hand.grab(*ray_at((1, 0.5, 0))) + np.array([0.1, 0, 0]))
    assert sim[reach].target[:3, 3] == pytest.approx((1.1, 1, 0))


def test_nothing_is_held_of_the_ground_or_the_sky_and_a_bad_ray_is_refused():
    hand = Hand(simulate(tp.Ground(), cube(position=(5, 0, 1))))
    assert hand.grab(*ray_at((0, 0, 0))) is hand.grab((0, 0, 1), (0, 0, 1)) is None
    assert not hand.toggle_pin(*ray_at((5, 0, 1)))
    with pytest.raises(tp.SceneError, match="direction"):
        hand.grab((0, 0, 1), (0, 0, 0))


def test_pins_changed_while_running_act_as_the_scenes_own_would():
    options = {"orientation": HANGING, "fabric": tp.Fabric(stretch=np.inf)}
    given, changed = patch(6, pins=[5], **options), patch(6, pins=[0], **options)
    expected, sim = (simulate(cloth, substeps=3, iterations=1) for cloth in (given, changed))
    hand, start = Hand(sim), sim[changed].positions
    assert all(hand.toggle_pin(*ray_at(start[vertex], np.array([3.0, 0, 0]))) for vertex in (0, 5))
    expected.step(15), sim.step(15)
    assert hand.pins == pytest.approx(start[[5]])
    assert sim[changed].positions == pytest.approx(expected[given].positions, abs=1e-6)
    hand.reset()
    assert hand.pins == pytest.approx(start[[0]])


def test_a_checkpoint_after_play_goes_on_alike_in_the_unchanged_scene(tmp_path):
    corners = patch().mesh.vertices[[0, 1, 3]]
    cloth = patch(pins=[0, 1, 3], pin_motion=lambda time: corners + np.array([0, 0, time]))
    hand = Hand(sim := simulate(cloth))
    for vertex in 3, 4, 5:  # which makes a clamp
        assert hand.toggle_pin(*ray_at(sim[cloth].positions[vertex]))
    hand.move(hand.grab(*ray_at(sim[cloth].positions[15])) + 0.1)
    hand.step(), hand.step()
    assert hand.pins[:, 2] == pytest.approx([2 / 60, 2 / 60, 0, 0], abs=1e-6)
    sim.save(tmp_path / "play.npz")
    (fresh := simulate(cloth)).restore(tmp_path / "play.npz")
    sim.step(3), fresh.step(3)
    assert np.array_equal(sim[cloth].positions, fresh[cloth].positions)

    np.savez(
        tmp_path / "bad.npz", **{**np.load(tmp_path / "play.npz"), "cloth0.repinned": np.int32([[16, 1]])}
    )
    with pytest.raises(tp.SceneError, match="its pins"):
        fresh.restore(tmp_path / "bad.npz")


@pytest.mark.core
def test_pinning_what_is_held_lets_go_and_leaves_it_there():
    sim = simulate(cloth := patch(3, self_collision=False), substeps=2, iterations=1)
    hand, path = dragged(sim, (0.15, 0.15, 0), (0.15, 0.15, 1), 2)
    assert hand.toggle_pin((0, 0, 9), (0, 0, 1))
    hand.step()
    assert hand.held is None
    assert path[-1, 2] > 0.01
    assert sim[cloth].positions[8] == pytest.approx(path[-1], abs=1e-6)
