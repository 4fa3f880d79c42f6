import numpy as np
import pytest
from helpers import HANGING, G, box_mesh, cube, patch, path_of, simulate, turn
from scipy.spatial.transform import Rotation
from validation import validate

import taichi_phys as tp


def wrecking_ball(ratio):
    rope = tp.Rope(np.linspace((0, 0, 0), (1, 0, 0), 11), pins=[0], self_collision=False)
    ball = tp.RigidBody(tp.Sphere(0.1), mass=ratio * 1000 * np.pi * 0.005**2 * 0.1, position=(1.106, 0, 0))
    return rope, ball, tp.Attachment(rope, [10], ball)


def test_a_rope_swings_a_ball_ten_thousand_times_a_links_mass_and_lets_it_go():
    rope, ball, tie = wrecking_ball(10_000)
    sim = simulate(rope, ball, tie)
    sim.step(37)
    assert np.linalg.norm(np.diff(sim[rope].positions, axis=0), axis=1).sum() == pytest.approx(1, abs=2e-4)
    assert np.linalg.norm(sim[ball].position - sim[rope].positions[-1]) == pytest.approx(0.106, abs=1e-5)
    assert sim[ball].position[2] < -1.08
    assert abs(sim.energy().total) < 0.01 * sim[ball].mass * G

    assert not sim[tie].released
    sim[tie].release()
    velocity = sim[ball].velocity
    sim.step(10)
    assert sim[tie].released
    assert sim[ball].velocity == pytest.approx(velocity - (0, 0, G / 6), abs=0.01)
    sim.reset()
    assert not sim[tie].released


def test_a_bar_stretches_the_cloth_that_it_hangs_from_by_hookes_law():
    cloth = patch(12, pins=range(12), orientation=HANGING, self_collision=False)
    bar = tp.RigidBody(tp.Box((0.02, 0.3, 0.02)), mass=0.9, position=(0, 0, -0.15))
    sim = simulate(cloth, bar, tp.Attachment(cloth, range(132, 144), bar), tp.Drag(linear=40))
    sim.step(20)
    validate(
        "Stretch of cloth under a bar, by Hooke's law, m",
        -0.15 - sim[bar].position[2],
        (0.9 + 0.018 / 2) * G / 2000,
        rel=0.02,
    )


def test_a_body_on_a_spring_swings_with_the_period_of_both_masses():
    ends, box = tp.Particles([(0, 0, 1), (0, 0, 0)], pins=[0], mass=0.25), cube(0.1, mass=0.75)
    sim = simulate(ends, tp.Springs(ends, [(0, 1)], 100), box, tp.Attachment(ends, [1], box))
    heights = path_of(sim, box, 40)[:, 2]
    validate(
        "Heights of a body on a spring, (cos ωt − 1)·g/ω², m",
        heights,
        G / 100 * (np.cos(10 * np.arange(1, 41) / 60) - 1),
        abs=0.004,
    )


@pytest.mark.parametrize("mass", [0.001, pytest.param(1, marks=pytest.mark.core)])
def test_a_body_stands_on_the_particles_that_are_tied_to_it(mass):
    corners = [(x, y, 0.05) for x in (-0.1, 0.1) for y in (-0.1, 0.1)]
    feet, box = tp.Particles(corners, mass=mass, radius=0.02), cube(0.1, mass=1, position=(0, 0, 0.15))
    sim = simulate(tp.Ground(), feet, box, tp.Attachment(feet, range(4), box))
    sim.step(30)
    assert sim[feet].positions[:, 2] == pytest.approx(0.02, abs=5e-4)
    assert sim[box].position == pytest.approx((0, 0, 0.12), abs=1e-3)


@pytest.mark.parametrize("mass", [1e-4, 100])
def test_a_soft_body_and_a_body_of_any_mass_share_their_momentum(mass):
    jelly = tp.SoftBody(tp.tet_box((0.1, 0.1, 0.1), 2), 3e4, velocity=(1, 0, -0.5))
    box = cube(0.1, mass=mass, position=(0, 0, 0.1))
    top = np.flatnonzero(jelly.mesh.vertices[:, 2] > 0.04)
    sim = simulate(jelly, box, tp.Attachment(jelly, top, box), gravity=(0, 0, 0))
    energy = sim.energy().total
    sim.step(10)
    assert sim.momentum().linear == pytest.approx((1, 0, -0.5), abs=1e-3)
    assert sim.momentum().angular == pytest.approx((0, 0, 0), abs=1e-3)
    assert np.linalg.norm(sim[jelly].positions[top].mean(axis=0) - sim[box].position) == pytest.approx(
        0.05, abs=1e-4
    )
    assert sim.energy().total < energy


@pytest.mark.core
def test_vertices_follow_a_kinematic_body_until_they_are_released():
    hook = tp.RigidBody(tp.Sphere(0.2), motion=lambda time: ((time, 0, 0.1), (0, 0, 0, 1)))
    cloth = patch(2, 0.1, self_collision=False)
    sim = simulate(cloth, hook, tie := tp.Attachment(cloth, range(4), hook), substeps=2)
    sim.step(2)
    assert sim[cloth].positions == pytest.approx(cloth.mesh.vertices + (1 / 30, 0, 0), abs=1e-6)
    assert sim[cloth].velocities == pytest.approx(np.tile((1, 0, 0), (4, 1)), abs=1e-4)
    sim[tie].release()
    sim.step()
    assert (sim[cloth].velocities[:, 2] < -0.05).all()


def test_a_checkpoint_remembers_a_release(tmp_path):
    rope, ball, tie = wrecking_ball(100)
    sim, ends = simulate(rope, ball, tie), []
    for name in "held", "released":
        sim.step(5)
        sim.save(tmp_path / name)
        sim.step(5)
        ends.append(sim[rope].positions)
        sim[tie].release()
    for name, end in zip(("held", "released"), ends, strict=True):
        sim.restore(tmp_path / name)
        sim.step(5)
        assert sim[tie].released == (name == "released")
        assert np.array_equal(sim[rope].positions, end)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda cloth, box: tp.Attachment(box, [0], box), "obj must be a Cloth.*with a joint"),
        (lambda cloth, box: tp.Attachment(cloth, [16], box), "indices holds 16"),
        (lambda cloth, box: tp.Attachment(cloth, [], box), "indices is empty"),
        (lambda cloth, box: tp.Attachment(cloth, [0], box), "one of the pins"),
        (lambda cloth, box: tp.Attachment(cloth, [1], tp.Ground()), "body must be a RigidBody"),
        (lambda cloth, box: simulate(cloth, tp.Attachment(cloth, [1], box)), "RigidBody is not in the scene"),
        (
            lambda cloth, box: simulate(cloth, box, *(tp.Attachment(cloth, [1], box, name=n) for n in "ab")),
            "Attachment 'b'.*Attachment 'a' holds too",
        ),
        (lambda cloth, box: tp.Attachment(cloth, [1], box, during=1), "during must be 2 numbers"),
        (lambda cloth, box: tp.Attachment(cloth, [1], box, during=(-1, 1)), "during must be 0 or more"),
        (lambda cloth, box: tp.Attachment(cloth, [1], box, during=(1, 1)), "must end after its start"),
        (
            lambda cloth, box: simulate(cloth, box, tp.Attachment(cloth, [1], box, during=(0.001, 0.002))),
            "would never hold",
        ),
        (
            lambda cloth, box: simulate(
                cloth, box, *(tp.Attachment(cloth, [1, 2 + k], box, during=(k, 2)) for k in (0, 1))
            ),
            "holds too, at t = 1 s",
        ),
    ],
)
def test_a_bad_attachment_is_refused(make, message):
    with pytest.raises(tp.SceneError, match=message):
        make(patch(pins=[0]), cube(position=(0, 0, 1)))


def test_a_soft_block_that_outweighs_the_jointed_flap_it_is_glued_to_stays_still():
    jelly = tp.SoftBody(tp.tet_box((0.1, 0.1, 0.1), 2), 1e5, position=(0, 0, 0.05))
    flap = tp.RigidBody(tp.Box((0.12, 0.12, 0.005)), mass=0.02, position=(0, 0, -0.0025))
    hinge = tp.HingeJoint(flap, None, (-0.06, 0, 0), (0, 1, 0), motor=tp.Motor(velocity=0, max_force=50))
    sim = simulate(
        jelly, flap, hinge, tp.Attachment(jelly, np.flatnonzero(jelly.mesh.vertices[:, 2] < -0.04), flap)
    )
    sim.step(30)
    assert sim.energy().kinetic < 1e-5
    assert abs(sim[hinge].force[2]) == pytest.approx(1.02 * G, rel=0.02)


def test_vertices_that_are_released_inside_their_body_are_not_shot_out():
    cloth, ball = patch(9, 0.4), tp.RigidBody(tp.Sphere(0.08), mass=1)
    sim = simulate(cloth, ball, tie := tp.Attachment(cloth, [40], ball), gravity=(0, 0, 0))
    sim[tie].release()
    sim.step(10)
    assert sim.energy().kinetic < 1e-6


def test_moving_a_body_without_its_vertices_gets_a_warning():
    rope, ball, tie = wrecking_ball(10)
    sim = simulate(rope, ball, tie)
    sim[ball].position, sim[rope].positions = sim[ball].position + (0, 1, 0), sim[rope].positions + (0, 1, 0)
    sim.step()
    sim[ball].position = sim[ball].position - (0.1, 0, 0)
    with pytest.warns(tp.SceneWarning, match="Attachment: RigidBody was put somewhere else"):
        sim.step()


KINDS = {
    "cloth": lambda **options: patch(2, 0.1, **options),
    "rope": lambda **options: tp.Rope(np.linspace((0, 0, 0), (0.1, 0, 0), 4), **options),
    "soft": lambda **options: tp.SoftBody(tp.tet_box((0.1, 0.1, 0.1), 1), 3e4, **options),
    "particles": lambda velocity: tp.Particles(np.eye(4, 3) / 10, velocities=np.tile(velocity, (4, 1))),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_turning_body_takes_vertices_where_they_then_are_and_leaves_them_on_time(kind):
    item = KINDS[kind](velocity=(0, 0.3, 0))
    hand = tp.RigidBody(tp.Sphere(0.01), motion=lambda time: ((0, 0, 1 + time), turn("z", 180 * time)))
    sim = simulate(
        item, hand, tie := tp.Attachment(item, [0, 1], hand, during=(0.09, 0.2)), gravity=(0, 0, 0)
    )
    start = sim[item].positions[:2]
    sim.step(5)
    assert sim[tie].released
    sim.step()
    assert not sim[tie].released
    found = sim[item].positions[:2]
    assert found == pytest.approx(start + (0, 0.03, 0), abs=1e-6)
    sim.step(6)
    carried = Rotation.from_quat(turn("z", 18)).apply(found.copy()) + (0, 0, 0.1)
    assert sim[item].positions[:2] == pytest.approx(carried, abs=1e-5)
    assert sim[tie].released
    momentum = sim.momentum().linear
    sim.step(3)
    assert sim.momentum().linear == pytest.approx(momentum, rel=1e-3, abs=1e-7)


@pytest.mark.parametrize("kind", KINDS)
def test_a_dynamic_body_that_catches_something_in_flight_shares_its_momentum(kind):
    item, ball = (
        KINDS[kind](velocity=(0, 0, -1)),
        tp.RigidBody(tp.Sphere(0.1), mass=0.02, position=(0, 0, 0.2)),
    )
    sim = simulate(item, ball, tp.Attachment(item, [0], ball, during=(0.05, np.inf)), gravity=(0, 0, 0))
    before = sim.momentum().linear
    sim.step(3)
    assert not sim[ball].velocity.any()
    reach = np.linalg.norm(sim[item].positions[0] - sim[ball].position)
    sim.step(6)
    assert np.linalg.norm(sim[item].positions[0] - sim[ball].position) == pytest.approx(reach, abs=1e-4)
    assert sim[ball].velocity[2] < -0.01
    assert sim.momentum().linear == pytest.approx(before, abs=1e-3 * abs(before[2]))


def test_a_rope_lifts_a_sleeping_body_that_it_grabs():
    line = np.linspace((0, 0, 0.5), (0, 0, 0.11), 5)
    rope = tp.Rope(line, pins=[0], pin_motion=lambda time: line[:1] + (0, 0, max(time - 1, 0) / 2))
    box = cube(0.1, position=(0, 0, 0.05))
    sim = simulate(tp.Ground(), rope, box, hook := tp.Attachment(rope, [4], box, during=(np.inf, np.inf)))
    sim.step(60)
    assert sim[hook].released
    assert sim[box].asleep
    sim[hook].grab()
    sim.step(12)
    assert sim[box].position[2] == pytest.approx(0.15, abs=2e-3)


def handover():
    """One hand pinches a cloth that has fallen round it, and passes it to another, which drops it."""
    cloth = patch(7, position=(0, 0, 0.5))
    left = tp.RigidBody(tp.Sphere(0.08), motion=lambda time: ((0.2 * time, 0, 0.5), turn("y", 90 * time)))
    right = tp.RigidBody(tp.Sphere(0.02), mass=0.05, position=(0, 0, 0.8), velocity=(0, 0.2, 1))
    ties = [tp.Attachment(cloth, [24], left, during=(0, 0.1))]
    ties.append(tp.Attachment(cloth, [24, 25], right, during=(0.1, 0.25)))
    return simulate(cloth, left, right, *ties), cloth, ties


def test_a_handover_replays_bit_for_bit_from_a_reset_and_from_each_stage(tmp_path):
    sim, cloth, ties = handover()
    holders = {}
    for frame in range(19):
        if frame in (3, 6, 8, 16):
            sim.save(tmp_path / str(frame))
            holders[frame] = [not sim[tie].released for tie in ties]
        sim.step()
    assert holders == {3: [True, False], 6: [False, True], 8: [False, True], 16: [False, False]}
    end = sim[cloth].positions
    sim.reset()
    sim.step(19)
    assert np.array_equal(sim[cloth].positions, end)
    sim, cloth, ties = handover()
    for frame in reversed(holders):
        sim.restore(tmp_path / str(frame))
        sim.step(19 - frame)
        assert np.array_equal(sim[cloth].positions, end)


def test_a_grab_takes_vertices_from_the_attachment_that_holds_them():
    sim, _, (first, second) = handover()
    sim[second].grab()
    assert (sim[first].released, sim[second].released) == (True, False)


@pytest.mark.parametrize("shape", [tp.Box((0.1, 0.1, 0.1)), box_mesh(0.1)], ids=["box", "mesh"])
def test_a_body_that_has_let_go_and_left_collides_with_the_cloth_again(shape):
    def dip(time):
        return (0.01, 0.01, np.interp(time, [0.1, 0.2, 0.4], [0.01, 0.1, -0.1])), (0, 0, 0, 1)

    cloth, hand = patch(7), tp.RigidBody(shape, motion=dip)
    with pytest.warns(tp.SceneWarning, match="cross at the start"):
        sim = simulate(cloth, hand, tp.Attachment(cloth, [24], hand, during=(0, 0.1)), gravity=(0, 0, 0))
    sim.step(12)
    assert np.abs(sim[cloth].positions[:, 2]).max() < 1e-3
    sim.step(12)
    assert sim[cloth].positions[24, 2] < -0.15


def test_cloth_that_is_picked_up_gets_tethers_and_loses_them_when_dropped():
    cloth = patch(16, 1, orientation=HANGING, fabric=tp.Fabric(stretch=1e5), self_collision=False)
    hand = tp.RigidBody(tp.Sphere(0.01), position=(0, 0, 1), static=True)
    tie = tp.Attachment(cloth, [0, 15], hand, during=(0.01, 0.5))
    sim = simulate(cloth, hand, tie, substeps=4, iterations=1)
    sim.step(30)
    assert np.ptp(sim[cloth].positions[:, 2]) == pytest.approx(1, abs=2e-3)
    speed = sim.momentum().linear[2] / sim[cloth].masses.sum()
    sim.step(6)
    assert sim.momentum().linear[2] / sim[cloth].masses.sum() == pytest.approx(speed - G / 10, abs=1e-3)


def test_a_grip_outlasts_the_tearing_of_its_cloth():
    cloth = patch(5, fabric=tp.Fabric(tear_strain=0.1), pins=range(5), self_collision=False)
    hand = tp.RigidBody(tp.Sphere(0.01), motion=lambda time: ((1 + time, 0, 0), (0, 0, 0, 1)))
    tie = tp.Attachment(cloth, range(20, 25), hand, during=(0.05, 1))
    sim = simulate(cloth, hand, tie, gravity=(0, 0, 0), substeps=10)
    sim.step(9)
    assert len(sim[cloth].positions) > 25
    assert sim[cloth].positions[20:25] == pytest.approx(cloth.mesh.vertices[20:] + (0.1, 0, 0), abs=1e-5)
