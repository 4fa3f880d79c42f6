"""Goals that a robot in the world follows each frame."""

import numpy as np
import pytest
from helpers import cube, path_of, simulate, turn
from scipy.spatial.transform import Rotation
from skeletons import figure, two_links

import taichi_phys as tp
from scenes import walker


def test_a_reach_follows_a_function_of_time_in_the_world_from_a_moving_base():
    def circle(time):
        return 1 + 0.3 * np.cos(3 * time), 1 + 0.3 * np.sin(3 * time), 0.5

    robot = tp.Robot(two_links(), q=(0, 1), motion=lambda time: ((0, time / 2, 0.5), turn("z", 40 * time)))
    sim = simulate(robot, reach := tp.Reach(robot, "tip", circle))
    sim.step(10)
    for _ in range(20):
        sim.step()
        assert sim[robot].pose("tip")[:3, 3] == pytest.approx(circle(sim.time), abs=1e-4)
    assert sim[reach].position_error < 1e-4


def test_a_goal_can_be_moved_and_turned_off_and_tells_its_true_error():
    robot = tp.Robot(two_links(), q=(0.5, 1))
    sim = simulate(robot, reach := tp.Reach(robot, "tip", (0, 3, 0)))
    sim.step(40)
    assert sim[reach].position_error == pytest.approx(1, abs=1e-3)
    sim[reach].target = (1, 1, 0), turn("z", 90)
    sim.step(60)
    assert sim[robot].q == pytest.approx([0, np.pi / 2], abs=1e-3)
    sim[reach].target = None
    sim.step(10)
    assert sim[robot].q == pytest.approx([0.5, 1])


def test_a_robot_that_runs_into_a_limit_goes_the_long_way_round_within_its_speed():
    boom = tp.Link("boom", joint="revolute", limits=(-3, 3), max_speed=10)
    robot = tp.Robot(tp.Skeleton([tp.Link("base"), boom, tp.Link("tip", position=(1, 0, 0))]), q=[2.8])
    sim = simulate(robot, tp.Reach(robot, "tip", (np.cos(-2.8), np.sin(-2.8), 0)))
    angles = path_of(sim, robot, 50, "q")[:, 0]
    assert angles[-1] == pytest.approx(-2.8, abs=1e-3)
    assert np.abs(np.diff(angles)).max() <= 10 / 60 + 1e-6


def crane(**options):
    """Its boom is near one limit, and `BEHIND` is just beyond that."""
    links = [
        tp.Link("base"),
        tp.Link("boom", joint="revolute", limits=(-3, 3), max_speed=10),
        tp.Link("tip", position=(1, 0, 0)),
        tp.Link("finger", joint="prismatic", limits=(0, 0.1)),
    ]
    return tp.Robot(tp.Skeleton(links), q=(2.8, 0), **options)


BEHIND = np.array([np.cos(-2.8), np.sin(-2.8), 0])


def test_a_halted_robot_looks_again_when_its_target_comes_within_reach():
    robot = crane()
    sim = simulate(robot, tp.Reach(robot, "tip", lambda time: BEHIND * (2 if time < 0.2 else 1)))
    sim.step(70)
    assert sim[robot].q[0] == pytest.approx(-2.8, abs=1e-3)


def test_a_detour_leaves_the_gripper_to_its_target_and_ends_with_its_goal():
    robot = crane(target=lambda time: {"finger": 0.1 * (time > 0.1)})
    sim = simulate(robot, reach := tp.Reach(robot, "tip", BEHIND))
    sim.step(12)
    assert sim[robot].q[0] < 2
    assert sim[robot].q[1] == pytest.approx(0.1)
    sim[reach].target = None
    assert path_of(sim, robot, 10, "q")[:, 0].min() > 1
    assert sim[robot].q[0] == pytest.approx(2.8)
    sim[reach].target = reach.target
    assert sim[reach].target == pytest.approx(BEHIND)
    with pytest.raises(tp.SceneError, match="set it before each step"):
        sim[reach].target = lambda time: BEHIND


def test_a_detour_stops_for_a_body_that_comes_in_its_way():
    post = tp.RigidBody(tp.Sphere(0.1), motion=lambda time: ((0.7, 0, max(1 - 5 * time, 0)), (0, 0, 0, 1)))
    robot = crane(avoid=post)
    sim = simulate(robot, post, tp.Reach(robot, "tip", BEHIND))
    angles = path_of(sim, robot, 40, "q")[:, 0]
    assert np.arcsin(0.12 / 0.7) < angles.min() < 1


def test_a_head_watches_a_falling_body():
    robot, ball = tp.Robot(figure(), (0, 0, 1)), cube(0.1, position=(2, 1, 2.5))
    sim = simulate(robot, ball, tp.LookAt(robot, "head", ball))
    sim.step(24)
    seen = sim[ball].position
    sim.step()
    head = sim[robot].pose("head")
    sight = seen - head[:3, 3]
    assert head[:3, 0] == pytest.approx(sight / np.linalg.norm(sight), abs=2e-3)


def test_an_elbow_keeps_clear_of_a_body_that_comes_near_while_the_hand_holds():
    def approach(time):
        return (0.5, 1.3 - min(time, 0.65), 0), (0, 0, 0, 1)

    links = [
        tp.Link(f"link{k}", joint="revolute", position=(0.5 * (k > 0), 0, 0), shape=tp.Sphere(0.05))
        for k in range(4)
    ]
    skeleton = tp.Skeleton([tp.Link("base"), *links, tp.Link("tip", position=(0.5, 0, 0))])
    post, q = tp.RigidBody(tp.Sphere(0.15), motion=approach), (1.2, -0.8, -0.8, -0.8)
    robot = tp.Robot(skeleton, q=q, avoid=post, clearance=0.1)
    sim = simulate(robot, post, reach := tp.Reach(robot, "tip", skeleton.pose(q, "tip")[:3, 3]))
    sim.step(50)
    gaps = [np.linalg.norm(sim[robot].pose(link.name)[:3, 3] - sim[post].position) - 0.2 for link in links]
    assert min(gaps) > 0.099
    assert sim[reach].position_error < 1e-4


@pytest.mark.parametrize("speed", [1, 12, 60])
def test_an_arm_halts_at_a_post_and_neither_jumps_it_nor_takes_a_detour_through_it(speed):
    bar = tp.Link("bar", joint="revolute", limits=(-2, 2), max_speed=speed)
    skeleton = tp.Skeleton([tp.Link("base"), bar, tp.Link("tip", position=(1, 0, 0))])
    post = tp.RigidBody(tp.Sphere(0.1), position=(0.8, 0, 0), static=True)
    robot = tp.Robot(skeleton, q=[-0.6], avoid=post, clearance=0.05)
    sim = simulate(robot, post, reach := tp.Reach(robot, "tip", (0.8, 0.6, 0)))
    sim.step(90)
    assert -0.8 * np.sin(sim[robot].q[0]) == pytest.approx(0.16, abs=0.01)
    assert sim[reach].position_error > 0.7


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_checkpoint_replays_a_robot_with_what_was_assigned(dynamic, tmp_path):
    def scene(length=0.5):
        bar = {"joint": "revolute", "shape": tp.Box((0.3, 0.1, 0.1)), "max_speed": 2}
        links = [tp.Link("base"), tp.Link("a", **bar), tp.Link("b", position=(length, 0, 0), **bar)]
        robot = tp.Robot(tp.Skeleton(links), dynamic=dynamic, target=lambda time: {"b": time})
        return robot, tp.Reach(robot, "b", lambda time: None if time < 9 else (0, 1, 0))

    sim = simulate(*(objects := scene()))
    sim[objects[1]].target, sim[objects[0]].target = (0, 0.5, 0), {"b": -1}
    sim.step(5)
    sim.save(tmp_path / "state")
    again = simulate(*(others := scene()))
    again.restore(tmp_path / "state")
    assert np.array_equal(path := path_of(sim, objects[0], 5, "q"), path_of(again, others[0], 5, "q"))
    assert path[-1, 0] == pytest.approx(1 / 3, abs=0.01)
    assert path[-1, 1] < -0.2
    with pytest.raises(tp.SceneError, match=r"different scene.*links\[2\].position"):
        simulate(*scene(0.6)).restore(tmp_path / "state")


def test_planted_feet_lie_flat_on_a_slope():
    slope = tp.RigidBody(tp.Box((3, 3, 0.2)), orientation=turn("x", 15), static=True)
    robot = tp.Robot(figure(), (0, 0, 0.9), q={"left_shin": 0.0})
    sim = simulate(slope, robot, *(tp.Plant(robot, foot) for foot in ("left_foot", "right_foot")))
    sim.step(20)
    normal = Rotation.from_quat(slope.orientation).apply((0, 0, 1))
    for foot, y in ("left_foot", 0.1), ("right_foot", -0.1):
        pose = sim[robot].pose(foot)
        assert (pose[:3, 3] @ normal, *pose[:2, 3]) == pytest.approx([0.1, 0.05, y], abs=1e-4)
        assert pose[:3, 2] == pytest.approx(normal, abs=1e-3)


def standing(*others, motion=None, **steps):
    """The walker's figure on the ground, and where a point of its left sole is."""
    bent = {"hip.y": -0.25, "knee": 0.5, "foot.y": -0.25}
    q = {f"{side} {joint}": angle for side in walker.SIDES for joint, angle in bent.items()}
    robot = tp.Robot(walker.figure(), q=q, motion=motion)
    feet = [tp.Plant(robot, f"{side} foot", offset=(0, 0, -walker.ANKLE), **steps) for side in walker.SIDES]
    reach = tp.Reach(robot, "left hand", lambda time: None)
    sim = simulate(tp.Ground(), robot, reach, *feet, *others)
    return sim, robot, reach, lambda x=0: (sim[robot].pose("left foot") @ (x, 0, -walker.ANKLE, 1))[:3]


def test_feet_keep_to_the_floor_under_a_table_and_a_hand_out_of_reach_and_go_with_the_base():
    sim, robot, reach, sole = standing(
        tp.RigidBody(tp.Box((1, 1, 0.04)), position=(0.6, 0, 0.7), static=True)
    )
    sim.step(5)
    assert (start := sole())[2] == pytest.approx(0, abs=1e-4)
    sim[reach].target = (0, 0.2, 2.6)
    sim.step(25)
    assert sole() == pytest.approx(start, abs=1e-3)
    sim[reach].target, sim[robot].position = None, (-3, 0, 0)
    sim.step(10)
    assert sole() == pytest.approx(start - (3, 0, 0), abs=1e-4)


def test_a_foot_clears_a_stair_and_lies_level_across_its_edge():
    stair = tp.RigidBody(tp.Box((1, 1, 0.15)), position=(1.1, 0, 0.075), static=True)
    sim, _, _, sole = standing(stair, motion=lambda time: ((time / 2, 0, 0), (0, 0, 0, 1)), period=1)
    for _ in range(55):
        sim.step()
        toe = sole(0.165)
        assert toe[0] < 0.6 or toe[2] > 0.149
    assert sole(-0.075)[0] < 0.6 < toe[0]
    assert (sole(-0.075)[2], toe[2]) == pytest.approx((0.15, 0.15), abs=1e-3)


def test_feet_stay_planted_through_a_detour():
    links = [
        tp.Link("root"),
        tp.Link("hips", joint="prismatic", position=(0, 0, 0.6), limits=(-0.4, 0.15)),
        tp.Link("thigh", joint="revolute", axis=(0, 1, 0)),
        tp.Link("shin", joint="revolute", axis=(0, 1, 0), position=(0, 0, -0.4), limits=(0.1, 3)),
        tp.Link("foot", position=(0, 0, -0.4)),
        tp.Link("boom", parent="hips", joint="revolute", axis=(0, 1, 0), limits=(-3, 3)),
        tp.Link("tip", position=(1, 0, 0)),
    ]
    bend = np.arccos(0.75)
    robot = tp.Robot(tp.Skeleton(links), q=(0, -bend, 2 * bend, 2.8))
    target = np.cos(2.6), 0, 0.3 + np.sin(2.6)
    sim = simulate(tp.Ground(), robot, tp.Plant(robot, "foot", flat=False), tp.Reach(robot, "tip", target))
    for _ in range(50):
        sim.step()
        assert sim[robot].pose("foot")[:3, 3] == pytest.approx([0, 0, 0], abs=1e-3)
    assert sim[robot].pose("tip")[:3, 3] == pytest.approx(target, abs=1e-3)


def test_a_foot_with_nothing_under_it_stops_the_run():
    robot = tp.Robot(figure(), (0, 0, 5))
    with pytest.raises(tp.SimulationError, match="nothing for 'left_foot' to stand on"):
        simulate(tp.Ground(), robot, tp.Plant(robot, "left_foot")).step()


def test_the_walker_s_planted_feet_stay_put_on_the_ground():
    kept = [
        item for item in walker.build().objects if not isinstance(item, tp.Cloth | tp.Attachment | tp.Wind)
    ]
    sim, plants = simulate(*kept), [item for item in kept if isinstance(item, tp.Plant)]
    sole = np.array([(x, y, -walker.ANKLE) for x in (-0.075, 0.165) for y in (-0.05, 0.05)])
    stances = {plant: [[]] for plant in plants}
    for _ in range(200):
        sim.step()
        for plant, own in stances.items():
            foot = sim[plant.robot.link(plant.link)]
            corners = Rotation.from_quat(foot.orientation.copy()).apply(sole) + foot.position
            heights = corners[:, 2] - walker.height_at(*corners[:, :2].T, 0.07)
            assert heights.min() > -0.005
            if sim[plant].planted:
                assert heights.min() < 0.01
                own[-1].append(corners)
            elif own[-1]:
                own.append([])
    for own in stances.values():
        assert len(own) >= 3
        assert max(np.linalg.norm(np.ptp(stance, axis=0), axis=-1).max() for stance in own if stance) < 1e-3
        assert np.linalg.norm(own[2][0] - own[1][0], axis=-1).min() > 0.7
