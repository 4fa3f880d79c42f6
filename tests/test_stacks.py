"""Hard scenes under every solver option; sleep; and replay."""

import itertools

import numpy as np
import pytest
from helpers import G, cube, fastest, path_of, simulate, turn
from validation import validate

import taichi_phys as tp

OPTIONS = [
    {"method": method, "stabilization": stabilization}
    for method, stabilization in itertools.product(
        ["gauss_seidel", "jacobi"], ["soft", "baumgarte", "split_impulse"]
    )
]
every_option = pytest.mark.parametrize("options", OPTIONS, ids=lambda options: "-".join(options.values()))


def tower(count, side=0.5, at=(0, 0, 0), **options):
    """Each box is up to 2% out of line."""
    offsets = np.random.default_rng(0).uniform(-0.02, 0.02, (count, 3)) * (1, 1, 0)
    return [
        cube(side, position=at + side * (offset + (0, 0, k + 0.5)), **options)
        for k, offset in enumerate(offsets)
    ]


def drift(sim, body):
    return np.linalg.norm(sim[body].position - body.position)


@every_option
def test_a_tower_of_twenty_stands_for_ten_seconds_without_jitter(options):
    boxes = tower(20)
    sim = simulate(tp.Ground(), *boxes, sleeping=False, **options)
    sim.step(480)
    assert np.abs(path_of(sim, boxes[-1], 120, "velocity")).max() < 2e-3
    assert drift(sim, boxes[-1]) < 0.012


@every_option
def test_a_box_rests_on_one_a_hundred_times_lighter(options):
    light, heavy = cube(position=(0, 0, 0.25), mass=1), cube(position=(0.03, 0, 0.76), mass=100)
    iterations = (1 if options["stabilization"] == "soft" else 12) * (
        4 if options["method"] == "jacobi" else 1
    )
    sim = simulate(tp.Ground(), light, heavy, sleeping=False, iterations=iterations, **options)
    sim.step(90)
    assert sim[heavy].position == pytest.approx((0.03, 0, 0.75), abs=0.004)
    assert fastest(sim, [light, heavy]) < 1e-3


@every_option
def test_a_chain_of_thirty_links_swings_a_weight_a_hundred_times_a_links(options):
    link = tp.Capsule(0.01, 0.08)
    bodies = [
        tp.RigidBody(link, position=(0.1 * k + 0.05, 0, 0), orientation=turn("y", 90), mass=0.1)
        for k in range(30)
    ]
    bodies.append(tp.RigidBody(tp.Sphere(0.1), position=(3.1, 0, 0), mass=10))
    joints = [
        tp.BallJoint(body, bodies[k - 1] if k else None, (0.1 * k, 0, 0)) for k, body in enumerate(bodies)
    ]
    sim = simulate(*bodies, *joints, substeps=16, iterations=1, **options)
    path = path_of(sim, bodies[-1], 130)
    assert np.linalg.norm(path, axis=1).max() < 3.1 * 1.0005
    assert path[:, 2].min() < -3.09 and path[:, 0].min() < -3.05
    assert abs(sim.energy().total) < 0.01 * 10 * G * 3.1


@every_option
def test_a_stack_stands_a_kilometre_from_the_origin(options):
    boxes = tower(8, at=(1000, -1000, 1000))
    sim = simulate(tp.Ground(height=1000), *boxes, sleeping=False, **options)
    sim.step(150)
    assert drift(sim, boxes[-1]) < 0.004 and fastest(sim, boxes) < 1e-3


@pytest.mark.parametrize("side", [0.016, 10])
def test_dice_and_buildings_stack_by_default(side):
    boxes = tower(10, side)
    sim = simulate(tp.Ground(), *boxes)
    sim.step(120)
    assert drift(sim, boxes[-1]) < 0.012 * side


def test_warm_starting_does_the_work_of_many_iterations():
    def sag(**options):
        boxes = tower(8)
        sim = simulate(tp.Ground(), *boxes, substeps=8, **options)
        sim.step(60)
        return drift(sim, boxes[-1])

    warm = sag(iterations=1)
    assert warm < 0.004
    assert sag(iterations=1, warm_start=False) > 3 * warm
    assert sag(iterations=4, warm_start=False) > warm


def test_only_baumgartes_method_turns_an_overlap_into_speed():
    for stabilization, coasts in ("soft", False), ("baumgarte", True), ("split_impulse", False):
        body = cube(position=(0, 0, 0.2))
        sim = simulate(tp.Ground(), body, gravity=(0, 0, 0), stabilization=stabilization)
        sim.step(90)
        assert sim[body].position[2] > 0.2489
        assert (sim[body].velocity[2] > 0.02) == coasts


@pytest.mark.parametrize("sleeping", [False, True])
def test_each_contact_of_a_stack_bears_the_weight_above_it(sleeping):
    boxes = tower(4, mass=3)
    sim = simulate(ground := tp.Ground(), *boxes, gravity=(0.5, 0, -G), sleeping=sleeping)
    sim.step(120)
    contacts = sim.contacts()
    assert sim[boxes[0]].asleep == sleeping
    for level in range(4):
        is_here = contacts.bodies.max(axis=1) == level + 1
        upwards = np.sign(contacts.normals[is_here, 2:])
        weight = 3 * (4 - level) * np.array([-0.5, 0, G])
        validate(
            "Load on each level of a stack, Σmg, N",
            (upwards * contacts.forces[is_here]).sum(axis=0),
            weight,
            abs=0.05,
        )
        assert contacts.points[is_here, 2] == pytest.approx(0.5 * level, abs=2e-3)
    floor = sim.contacts(of=ground)
    assert floor.bodies.tolist() == [[0, 1]] * 4 and floor.forces[:, 2].sum() == pytest.approx(
        -12 * G, rel=1e-3
    )


def test_an_island_sleeps_and_wakes_as_one_and_leaves_the_others_asleep():
    near, far = tower(3), tower(3, at=(3, 0, 0))
    missile = tp.RigidBody(tp.Sphere(0.1), position=(-1, 0, 0.1))
    sim = simulate(tp.Ground(), *near, *far, missile)
    sim.step(90)
    assert all(sim[body].asleep for body in [*near, *far, missile]) and sim.energy().kinetic == 0
    assert not sim.profile()
    sim[missile].velocity = 5, 0, 0
    sim.step(12)
    assert [sim[body].asleep for body in near + far] == [False] * 3 + [True] * 3
    assert sim[missile].position[0] < -0.3


@pytest.mark.parametrize("removed", ["dynamic", "static", "kinematic"])
def test_a_sleeper_falls_when_its_support_goes(removed):
    def leaving(time):
        return (0, 0, 0.25 - 20 * max(time - 1.5, 0)), (0, 0, 0, 1)

    placed = (
        {"motion": leaving}
        if removed == "kinematic"
        else {"position": (0, 0, 0.25), "static": removed == "static"}
    )
    sim = simulate(tp.Ground(), support := cube(**placed), top := cube(position=(0, 0, 0.75)))
    sim.step(90)
    assert sim[top].asleep
    if removed != "kinematic":
        sim[support].position = 5, 0, 0.25
    assert path_of(sim, top, 30)[-1, 2] == pytest.approx(0.25, abs=1e-3)


def test_nothing_sleeps_that_drifts_however_slowly():
    sim = simulate(body := cube(velocity=(1e-5, 0, 0)), gravity=(0, 0, 0))
    assert path_of(sim, body, 120)[-1, 0] == pytest.approx(2e-5, rel=1e-3)


def heap(count):
    rng = np.random.default_rng(2)
    sites = tp.fill(tp.Box((1.5, 1.5, 6)), 0.5, (0, 0, 3.1))
    return [
        cube(0.28, position=site, orientation=rng.normal(size=4))
        for site in sites[np.argsort(sites[:, 2])][:count]
    ]


def bits(sim, bodies):
    fields = "position", "orientation", "velocity", "angular_velocity"
    return np.concatenate([getattr(sim[body], field) for body in bodies for field in fields]).tobytes()


@pytest.mark.parametrize("method", ["gauss_seidel", "jacobi"])
def test_a_pile_of_fifty_replays_bit_for_bit(tmp_path, method):
    boxes = heap(50)
    sim, other = (simulate(tp.Ground(), *boxes, method=method) for _ in range(2))
    sim.step(100)
    sim.save(tmp_path / "pile")
    midway = bits(sim, boxes)
    sim.step(100)
    end = bits(sim, boxes)
    for restored in sim, other:
        restored.restore(tmp_path / "pile")
        restored.step(100)
        assert bits(restored, boxes) == end != midway
    sim.reset()
    sim.step(100)
    assert bits(sim, boxes) == midway


def test_joints_motors_forces_and_sleep_replay_bit_for_bit(tmp_path):
    boxes, arm = heap(4), cube(0.2, position=(3, 0, 1), restitution=0.3)
    hinge = tp.HingeJoint(arm, None, (2.5, 0, 1), (0, 1, 0), motor=tp.Motor(velocity=30))
    weld = tp.FixedJoint(*boxes[:2], break_force=50)
    sim = simulate(tp.Ground(), *boxes, arm, hinge, weld, tp.Drag(linear=0.1), substeps=4, iterations=1)
    sim.step(15)
    sim[hinge].motor = tp.Motor(target=9, velocity=5, max_force=300)
    sim[boxes[2]].apply_force((100, 0, 0), (0, 0, 0))
    sim.save(tmp_path / "machine")
    ends = []
    for _ in range(2):
        sim.step(6)
        ends.append((bits(sim, [*boxes, arm]), sim[hinge].position, sim[weld].broken))
        sim.reset()
        sim.restore(tmp_path / "machine")
    assert ends[0] == ends[1] and ends[0][1] > 2 * np.pi and ends[0][2]


@pytest.mark.core
def test_a_stack_bears_its_weight_sleeps_wakes_and_replays(tmp_path):
    """Few launches, for Vulkan in software."""
    boxes = [cube(50, position=(0, 0, 25 + 50 * level), mass=1) for level in range(2)]
    objects = tp.Ground(), *boxes, tp.Drag(linear=0.01), cube(50, position=(0, 99, 25))
    sim = simulate(*objects, gravity=(0, 0, -0.01), dt=0.25, substeps=1, iterations=3)
    sim.step(5)
    assert all(sim[box].asleep for box in boxes)
    assert sim.contacts(boxes[1]).forces[:, 2].sum() == pytest.approx(0.01, rel=0.1)
    sim.save(tmp_path / "stack")
    ends = []
    for _ in range(2):
        sim[boxes[1]].velocity = 0.1, 0, 0
        sim.step()
        ends.append(bits(sim, boxes))
        assert [sim[body].asleep for body in (*boxes, objects[-1])] == [False, False, True]
        sim.restore(tmp_path / "stack")
    assert ends[0] == ends[1]


def test_a_sleeping_pile_replays_bit_for_bit_when_it_is_woken(tmp_path):
    boxes = heap(12)
    sim = simulate(tp.Ground(), *boxes)
    while not all(sim[box].asleep for box in boxes):
        sim.step()
    sim.save(tmp_path / "early")
    sim.step(30)
    sim.save(tmp_path / "late")
    ends = []
    for name, frames in (None, 5), ("early", 35), ("late", 5):
        if name:
            sim.restore(tmp_path / name)
        sim.step(frames)
        sim[boxes[0]].apply_impulse((30, 0, 0))
        sim.step(20)
        ends.append(bits(sim, boxes))
    assert ends[0] == ends[1] == ends[2]


def test_a_checkpoint_whose_contacts_lead_nowhere_is_refused(tmp_path):
    sim = simulate(tp.Ground(), *tower(3))
    sim.step()
    sim.save(tmp_path / "good.npz")
    for name, column in (
        ("contacts.pairs", 0),
        ("contacts.pairs", 1),
        ("contacts.pairs", 3),
        ("bodies.rest", 2),
        ("bodies.orientations", 3),
        ("solids.orientations", 3),
    ):
        members = dict(np.load(tmp_path / "good.npz"))
        members[name][-1, column] = 99
        np.savez(tmp_path / "bad.npz", **members)
        with pytest.raises(tp.SceneError, match="is damaged"):
            sim.restore(tmp_path / "bad.npz")


def test_cloth_and_particles_ride_on_a_dynamic_body():
    tray = tp.RigidBody(tp.Box((1, 1, 0.1)), position=(0, 0, 0.05), velocity=(0.5, 0, 0), friction=1)
    bead = tp.Particles([(0.3, 0.3, 0.11)])
    napkin = tp.Cloth(tp.grid((0.3, 0.3), (5, 5)), position=(0, 0, 0.11))
    sim = simulate(tp.Ground(friction=0), tray, bead, napkin)
    sim.step(30)
    for item in bead, napkin:
        assert sim[item].velocities.mean(axis=0) == pytest.approx((0.5, 0, 0), abs=0.01)
        assert sim[item].positions[:, 2].min() > 0.0999
