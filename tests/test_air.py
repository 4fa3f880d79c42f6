"""Wind, and the gas in closed cloth."""

import numpy as np
import pytest
from helpers import HANGING, G, history, patch, simulate, volume
from scipy.spatial.transform import Rotation
from validation import validate

import taichi_phys as tp
from taichi_phys.geometry.topology import wound_outwards


@pytest.mark.parametrize(
    ("drag", "density", "points"), [(1.28, 0.2, 3), (1.28, 0.2, 12), (0.6, 0.05, 5), (2, 1.5, 5)]
)
def test_a_flat_plate_falls_at_the_terminal_speed_of_its_drag_coefficient(drag, density, points):
    plate = patch(points, fabric=tp.Fabric(density=density))
    sim = simulate(tp.Wind((0, 0, 0), drag=drag), plate)
    sim.step(90)
    validate(
        "Terminal velocity of a flat plate, √(2σg/ρC), m/s",
        sim[plate].velocities[:, 2],
        -np.sqrt(2 * density * G / (1.2 * drag)),
        rel=0.01,
    )


@pytest.mark.core
@pytest.mark.parametrize("degrees", [0, 20, -50, 90])
def test_a_tilted_plate_gets_the_drag_and_lift_of_its_angle(degrees):
    sine, cosine = np.sin(np.radians(degrees)), np.cos(np.radians(degrees))
    tilt = Rotation.from_euler("y", degrees, degrees=True).as_quat()
    plate = patch(3, size=1, orientation=tilt, fabric=tp.Fabric(density=1000))
    wind = tp.Wind((10, 0, 0), drag=1.5, lift=0.8, skin_drag=0.1, density=1)
    sim = simulate(wind, plate, gravity=(0, 0, 0), substeps=1, iterations=1)
    sim.step()
    expected = np.array([1.5 * abs(sine), 0, 0.8 * sine * cosine]) + 0.1 * cosine * np.array(
        [cosine, 0, -sine]
    )
    validate("Drag and lift of a tilted plate, N", sim.momentum().linear * 60, 50 * expected, abs=0.01)


def test_a_gale_carries_gauze_at_its_own_speed_and_no_faster():
    gauze = patch(orientation=HANGING, fabric=tp.Fabric(density=0.005, stretch=10))
    sim = simulate(tp.Wind((60, 0, 0)), gauze, gravity=(0, 0, 0), substeps=4, iterations=1)
    speeds = [(sim.step(), sim[gauze].velocities[:, 0].max())[1] for _ in range(20)]
    assert 59.5 < speeds[-1] <= max(speeds) < 60.01


def test_gusts_have_their_stated_strength_and_follow_their_seed():
    corners = np.random.default_rng(0).uniform(-50, 50, (2000, 1, 3)) + 0.01 * np.eye(3)
    motes = tp.Mesh(corners.reshape(-1, 3), np.arange(6000).reshape(-1, 3))

    def carried(seed):
        dust = tp.Cloth(motes, fabric=tp.Fabric(density=1e-6), self_collision=False)
        wind = tp.Wind((0, 5, 0), turbulence=0.2, seed=seed, skin_drag=1.28, eddy_size=20)
        sim = simulate(wind, dust, gravity=(0, 0, 0), substeps=8, iterations=1)
        sim.step(3)
        return sim[dust].velocities

    first = carried(1)
    assert first.mean(axis=0) == pytest.approx((0, 5, 0), abs=0.1)
    assert np.sqrt(first.var(axis=0).mean()) == pytest.approx(0.2 * 5, rel=0.05)
    assert np.array_equal(first, carried(1))
    assert np.abs(first - carried(2)).mean() > 0.5


def test_a_flag_streams_out_and_flutters():
    flag = tp.Cloth(tp.grid((0.9, 0.6), (13, 9)), pins=range(9), orientation=(0.5**0.5, 0, 0, 0.5**0.5))
    tip = history(simulate(tp.Wind((10, 0, 0), turbulence=0.15), flag), flag, 150)[60:, -5]
    assert tip[:, 0].mean() > 0.2
    assert tip[:, 1].std() > 0.02


@pytest.mark.parametrize("pressure", [20, 300, 5000])
def test_a_balloon_swells_by_laplaces_law_and_boyles(pressure):
    mesh = tp.ball(0.2, 500)  # its faces are wound either way
    balloon = tp.Cloth(
        mesh,
        fabric=tp.Fabric(stretch=200, shear=100, bend=0, damping=0.01),
        pressure=pressure,
        position=(1000, 0, 0),
    )
    sim = simulate(balloon, gravity=(0, 0, 0))
    sim.step(60)
    stretch = np.linalg.norm(sim[balloon].positions - (1000, 0, 0), axis=1).mean() / 0.2
    validate(
        "Swelling of a balloon, λ(λ − 1) = pR/2k",
        stretch * (stretch - 1),
        pressure * 0.2 / (2 * 200),
        rel=0.03,
    )
    assert np.abs(sim[balloon].velocities).max() < 0.01  # it neither drifts nor spins


@pytest.mark.core
def test_pressure_pushes_each_face_of_an_octahedron_outwards():
    faces = [(x, y, z) for x in (0, 3) for y in (1, 4) for z in (2, 5)]
    mesh = tp.Mesh(np.r_[np.eye(3), -np.eye(3)], faces)
    balloon = tp.Cloth(mesh, fabric=tp.Fabric(density=10, stretch=0, bend=0), pressure=30)
    sim = simulate(balloon, gravity=(0, 0, 0), substeps=1, iterations=1)
    sim.step()
    forces = sim[balloon].masses[:, None] * sim[balloon].velocities * 60
    assert forces == pytest.approx(30 * 2 / 3 * mesh.vertices, abs=1e-3)


def test_a_dropped_ball_bounces_lower_each_time_and_keeps_its_volume():
    balloon = tp.Cloth(
        tp.ball(0.2, 200), fabric=tp.Fabric(stretch=500, shear=250), pressure=150, position=(0, 0, 0.7)
    )
    frames = history(simulate(tp.Ground(), balloon), balloon, 150)
    heights = frames[..., 2].mean(axis=1)
    assert 0.3 < heights[25:].max() < 0.7
    assert heights[100:].max() < heights[25:].max()
    assert np.ptp(frames[-1], axis=0) == pytest.approx(0.41, rel=0.1)


def test_a_flat_cushion_fills():
    round_mesh = tp.ball(0.2, 300)

    flat = tp.Mesh(round_mesh.vertices * (1, 1, 0.05), wound_outwards(round_mesh.vertices, round_mesh.faces))
    cushion = tp.Cloth(flat, pressure=30)
    sim = simulate(cushion, gravity=(0, 0, 0))
    sim.step(60)
    assert volume(tp.Mesh(sim[cushion].positions, flat.faces)) > 3 * volume(flat)


@pytest.mark.parametrize(
    ("make", "told"),
    [
        (
            lambda: patch(pressure=5, name="sheet"),
            "Cloth 'sheet': pressure needs a closed mesh.* 12 open edges",
        ),
        (lambda: tp.Cloth(tp.ball(1, 9), pressure=-1), "Cloth: pressure must be 0 or more"),
        (lambda: tp.Wind((1, 0), name="gale"), "Wind 'gale': velocity must be 3 numbers"),
        (lambda: tp.Wind((1, 0, 0), turbulence=np.nan), "Wind: turbulence must be a finite number"),
        (lambda: simulate(tp.Wind((1, 0, 0)), tp.Wind((0, 1, 0))), "second Wind. Add their velocities"),
    ],
)
def test_bad_air_is_refused(make, told):
    with pytest.raises(tp.SceneError, match=told):
        make()
