"""Rigid bodies by themselves: their mass, their flight, and their handles."""

import numpy as np
import pytest
import trimesh
from helpers import G, box_mesh, cube, path_of, simulate, turn
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation
from validation import validate

import taichi_phys as tp
from taichi_phys.geometry.hull import hull_of

NONE = 0, 0, 0
ELL = tp.Compound([tp.Box((1, 0.2, 0.2)), (tp.Cylinder(0.1, 0.6), (0.4, 0.4, 0), turn("x", 90))])


def drawn(shape):
    """The same solid in trimesh."""
    match shape:
        case tp.Sphere():
            return trimesh.creation.icosphere(5, shape.radius)
        case tp.Capsule():
            return trimesh.creation.capsule(shape.length, shape.radius, [128, 128])
        case tp.Cylinder():
            return trimesh.creation.cylinder(shape.radius, shape.length, 256)
        case tp.Box():
            return trimesh.creation.box(shape.size)
        case tp.ConvexHull():
            return trimesh.PointCloud(shape.mesh).convex_hull
        case tp.Mesh():
            return trimesh.Trimesh(shape.vertices, shape.faces)
    pieces = [drawn(part) for part, _, _ in shape.parts]
    for piece, (_, position, orientation) in zip(pieces, shape.parts, strict=True):
        piece.vertices = Rotation.from_quat(orientation).apply(np.array(piece.vertices)) + position
    return trimesh.util.concatenate(pieces)


def test_mass_centre_and_inertia_are_those_of_the_shape():
    torus = trimesh.creation.torus(0.5, 0.1).apply_translation((1, 2, 3))
    shapes = [
        tp.Sphere(0.3),
        tp.Capsule(0.1, 0.7),
        tp.Cylinder(0.2, 0.5),
        tp.Box((0.1, 0.2, 0.4)),
        tp.ConvexHull(np.random.default_rng(0).normal(size=(30, 3))),
        tp.Compound([(ELL, (0, 0, 1), turn("z", 30)), tp.Sphere(0.2)]),
    ]
    bodies = [tp.RigidBody(shape, density=700) for shape in shapes]
    bodies.append(tp.RigidBody(tp.Mesh(torus.vertices, torus.faces), density=700, simplify="hull"))
    sim = simulate(*bodies)
    for body in bodies:
        expected = drawn(body.shape)
        inertia = 700 * expected.moment_inertia
        assert sim[body].mass == pytest.approx(700 * expected.volume, rel=2e-3)
        assert sim[body].centre_of_mass == pytest.approx(expected.center_mass, abs=1e-3)
        assert sim[body].inertia == pytest.approx(inertia, abs=3e-3 * inertia.max())
        assert sim[body].position == pytest.approx(NONE, abs=1e-6)


def test_a_cavity_weighs_nothing_and_a_backward_part_weighs_as_any_other():
    outer, inner = trimesh.creation.box((1, 1, 1)), trimesh.creation.box((0.5, 0.5, 0.5))
    inner.invert()
    for shift, volume in (0, 0.875), (2, 1.125):
        both = trimesh.util.concatenate([outer, inner.copy().apply_translation((shift, 0, 0))])
        body = tp.RigidBody(tp.Mesh(both.vertices, both.faces), simplify="hull")
        assert simulate(body)[body].mass == pytest.approx(1000 * volume)


@given(seed=st.integers(0, 10_000), count=st.integers(4, 60), coarse=st.booleans())
def test_a_hull_holds_its_points_and_obeys_eulers_formula(seed, count, coarse):
    points = np.random.default_rng(seed).normal(size=(count, 3)) * (1, 2, 0.3)
    points = np.vstack([points.round(), np.eye(3), -np.ones(3)]) if coarse else points
    hull = hull_of(points)
    assert len(hull.corners) - len(hull.edges) + len(hull.normals) == 2
    assert ConvexHull(hull.corners).volume == pytest.approx(ConvexHull(points).volume, rel=1e-3)
    for normal, loop in zip(hull.normals, np.split(hull.loops, hull.loop_sizes.cumsum()[:-1]), strict=True):
        corners = hull.corners[loop]
        assert (corners @ normal).min() > (points @ normal).max() - 5e-3
        assert np.cross(corners, np.roll(corners, -1, axis=0)).sum(axis=0) @ normal > 0


@pytest.mark.parametrize("mirror", [1, -1])
def test_a_cube_from_a_file_in_millimetres_weighs_a_kilogram_and_rests_on_the_ground(tmp_path, mirror):
    trimesh.creation.box((100, 100, 100)).apply_translation((50, 50, 50)).export(tmp_path / "cube.stl")
    mesh = tp.load_mesh(tmp_path / "cube.stl", scale=(mirror * 0.001, 0.001, 0.001))
    sim = simulate(tp.Ground(), body := tp.RigidBody(mesh, position=(0, 0, 0.1)))
    sim.step(40)
    assert sim[body].mass == pytest.approx(1)
    validate("Inertia of a cube from a mesh file, ma²/6, kg·m²", sim[body].inertia, np.eye(3) / 600, abs=1e-9)
    assert sim[body].centre_of_mass == pytest.approx((mirror * 0.05, 0.05, 0.05), abs=1e-4)
    with pytest.warns(tp.SceneWarning, match="may not be in metres"):
        tp.load_mesh(tmp_path / "cube.stl")


def test_a_concave_mesh_holds_a_ball_as_parts_but_not_as_a_hull(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    outline = np.array([(-3, 3), (0, 0), (3, 3), (3, -1), (-3, -1)]) / 10
    vertices = np.vstack([np.insert(outline, 1, y, axis=1) for y in (-0.2, 0.2)])
    sides = [(i, i + 5, (i + 1) % 5 + 5, (i + 1) % 5) for i in range(5)]
    trough = tp.Mesh(vertices, [range(5), range(9, 4, -1), *sides])
    with pytest.warns(tp.SceneWarning, match="is concave, but collides as its convex hull"):
        tp.RigidBody(trough)
    for simplify, height in ("hull", 0.45), ("parts", 0.1 + 0.05 * 2**0.5):
        ball = tp.RigidBody(tp.Sphere(0.05), position=(0, 0, 0.5))
        body = tp.RigidBody(trough, position=(0, 0, 0.1), simplify=simplify)
        sim = simulate(tp.Ground(), body, ball, substeps=8)
        sim.step(40)
        assert sim[ball].position[2] == pytest.approx(height, abs=0.015)
        assert sim[body].mass == pytest.approx(1000 * 0.4 * (0.24 - 0.09))
    assert len(list(tmp_path.rglob("*.npz"))) == 1


@pytest.mark.parametrize("height", [0, 1000])
def test_a_throw_is_a_parabola_of_the_centre_of_mass(height):
    body = tp.RigidBody(ELL, position=(0, 0, height), velocity=(1, 0, 5), angular_velocity=(3, 4, 5))
    sim = simulate(body)
    start = sim[body].centre_of_mass
    sim.step(60)
    validate(
        "Parabola of a spinning body's centre of mass, m",
        sim[body].centre_of_mass - start,
        (1, 0, 5 - G / 2),
        abs=1e-4,
    )


def test_a_spin_near_the_middle_axis_flips_as_eulers_equations_say_and_loses_nothing():
    moments, start = np.array([2.0, 3, 4]), np.array([0.3, 5, 0.3])
    size = np.sqrt(6 * (moments.sum() - 2 * moments))
    sim = simulate(body := tp.RigidBody(tp.Box(size), mass=1, angular_velocity=start), gravity=NONE)
    energy, momentum, spins = sim.energy().kinetic, sim.momentum().angular, []
    for _ in range(240):
        sim.step(15)
        spins.append(
            Rotation.from_quat(sim[body].orientation.copy()).inv().apply(sim[body].angular_velocity.copy())
        )
    exact = solve_ivp(
        lambda _, w: np.cross(moments * w, w) / moments,
        (0, 60),
        start,
        t_eval=np.arange(1, 241) / 4,
        rtol=1e-10,
    ).y.T
    assert energy == pytest.approx(moments @ start**2 / 2, rel=1e-5)
    validate(
        "Spin about the middle axis, by Euler's equations, rad/s", np.array(spins)[:40], exact[:40], abs=0.05
    )
    flips = [np.count_nonzero(np.diff(np.sign(np.array(w)[:, 1]))) for w in (spins, exact)]
    assert flips[1] >= 8 and abs(flips[0] - flips[1]) <= 1
    validate("Energy of that spin after 60 s, J", sim.energy().kinetic, energy, rel=0.002)
    assert sim.momentum().angular == pytest.approx(momentum, abs=0.002 * np.linalg.norm(momentum))


def test_a_thin_rod_that_spins_many_turns_a_substep_loses_nothing():
    rod = tp.RigidBody(tp.Capsule(0.005, 1), angular_velocity=(300, 0, 2000))
    sim = simulate(rod, gravity=NONE)
    energy, momentum = sim.energy().kinetic, sim.momentum().angular
    sim.step(30)
    assert sim.energy().kinetic == pytest.approx(energy, rel=0.01)
    assert sim.momentum().angular == pytest.approx(momentum, abs=0.01 * np.linalg.norm(momentum))


def test_each_body_flies_by_its_own_integrator():
    orders = {"euler": 1, "symplectic_euler": 1, "implicit_euler": 1, "verlet": 2, "rk2": 2, None: 2}
    errors = []
    for substeps in 1, 2:
        bodies = {
            name: tp.RigidBody(
                tp.Sphere(0.01), position=(1, 0, 0), velocity=(0, 2, 0), integrator=name, ignores=0
            )
            for name in [*orders, "rk4", "rk45"]
        }
        sim = simulate(*bodies.values(), tp.Attractor(NONE, 4), gravity=NONE, substeps=substeps)
        sim.step(60)
        errors.append(
            {n: np.linalg.norm(sim[b].position - (np.cos(2), np.sin(2), 0)) for n, b in bodies.items()}
        )
    for name, order in orders.items():
        assert np.log2(errors[0][name] / errors[1][name]) == pytest.approx(order, abs=0.15), name
    assert max(errors[0]["rk4"], errors[0]["rk45"]) < 1e-5 < errors[0]["verlet"]


def test_drag_slows_the_spin_too_and_wind_gives_a_ball_its_terminal_speed():
    dragged = cube(velocity=(2, 0, 0), angular_velocity=(0, 0, 3))
    ball, other = tp.RigidBody(tp.Sphere(0.2), mass=0.05, position=(5, 0, 0)), cube(position=(-5, 0, 0))
    sim = simulate(dragged, ball, other, tp.Drag(linear=0.5, on=dragged), tp.Wind((3, 0, 0), on=ball))
    sim.step(180)
    assert sim[dragged].velocity[0] == pytest.approx(2 * np.exp(-1.5), rel=0.005)
    validate(
        "Spin under drag, ω₀·exp(−kt), rad/s", sim[dragged].angular_velocity[2], 3 * np.exp(-1.5), rel=0.005
    )
    terminal = np.sqrt(2 * 0.05 * G / (1.2 * 0.47 * np.pi * 0.2**2))
    assert sim[ball].velocity == pytest.approx((3, 0, -terminal), abs=0.02)
    assert sim[other].velocity == pytest.approx((0, 0, -3 * G), rel=1e-3)


def test_bodies_and_particles_pull_each_other():
    sun = tp.RigidBody(tp.Sphere(0.1), mass=3, velocity=(0, -0.5, 0))
    planet = tp.Particles([(1, 0, 0)], velocities=[(0, 1.5, 0)], mass=1, integrator="verlet")
    sim = simulate(sun, planet, tp.MutualGravity(1), gravity=NONE)
    assert sim.energy().potential == pytest.approx(-3, rel=1e-4)
    sim.step(60)
    assert sim[planet].positions[0] - sim[sun].position == pytest.approx((np.cos(2), np.sin(2), 0), abs=0.01)
    assert sim.momentum().linear == pytest.approx(NONE, abs=1e-3)


def test_an_impulse_acts_at_once_and_a_force_for_one_frame():
    body = tp.RigidBody(ELL, position=(1, 2, 3), orientation=turn("xyz", (10, 20, 30)))
    sim, point, push = simulate(body, gravity=NONE), np.array([1.3, 2, 3.1]), np.array([1.0, -2, 3])
    sim[body].apply_impulse(push, point)
    sim[body].apply_angular_impulse((0, 0, 0.5))
    assert sim.momentum().linear == pytest.approx(push, rel=1e-5)
    assert sim.momentum().angular == pytest.approx(np.cross(point, push) + (0, 0, 0.5), rel=1e-5)
    sim.reset()
    for _ in range(2):
        sim[body].apply_force(30 * push, point)
    sim[body].apply_torque((0, 0, 30))
    sim.step(5)
    assert sim.momentum().linear == pytest.approx(push, rel=1e-5)
    assert sim.momentum().angular == pytest.approx(np.cross(point, push) + (0, 0, 0.5), rel=1e-4)


def test_the_state_that_is_set_is_the_state_that_runs():
    sim = simulate(body := tp.RigidBody(ELL), gravity=NONE)
    handle = sim[body]
    handle.orientation, handle.position = turn("z", 90), (1, 2, 3)
    handle.velocity, handle.angular_velocity = (0, 0, 1), NONE
    assert path_of(sim, body, 60)[-1] == pytest.approx((1, 2, 4), abs=1e-5)
    assert handle.orientation == pytest.approx(turn("z", 90), abs=1e-6)
    with pytest.raises(ValueError, match="read-only"):
        handle.velocity[0] = 1


def test_what_forces_cannot_move_says_so():
    wall = cube(static=True, name="wall")
    sim = simulate(wall, cube(position=(2, 0, 0)))
    assert sim[wall].mass == np.inf and not sim[wall].asleep
    for deed in lambda: sim[wall].apply_force((1, 0, 0)), lambda: setattr(sim[wall], "velocity", (1, 0, 0)):
        with pytest.raises(tp.SceneError, match=r"'wall' is static, so .* would do nothing"):
            deed()


def test_a_body_that_diverges_is_named():
    sim = simulate(
        tp.Ground(), cube(position=(0, 0, 0.25)), body := cube(position=(0, 0, 0.75), name="crate")
    )
    sim[body].apply_force((0, 0, 1e30))
    with pytest.raises(tp.SimulationError, match="RigidBody 'crate' diverged"):
        sim.step()
    sim.reset()
    assert path_of(sim, body, 5)[-1] == pytest.approx((0, 0, 0.75), abs=1e-3)


TERRAIN = tp.Heightfield(np.zeros((2, 2)), (1, 1))
A, B = cube(name="a"), cube(name="b")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: tp.ConvexHull(tp.grid((1, 1), (3, 3))), "ConvexHull: mesh is flat"),
        (lambda: tp.ConvexHull(np.ones((9, 3))), "ConvexHull: mesh is flat"),
        (lambda: tp.ConvexHull([]), "ConvexHull: mesh is empty"),
        (lambda: tp.ConvexHull(np.eye(3)), "has 3 points, and a solid needs 4"),
        (lambda: tp.RigidBody(tp.grid((1, 1), (3, 3))), "shape is flat.*Or give static=True"),
        (lambda: tp.RigidBody(TERRAIN), "forces cannot move a Heightfield"),
        (lambda: tp.Heightfield([1, 2, 3], (1, 1)), "heights must be a table"),
        (lambda: tp.Heightfield([[0, 0], [np.nan, 0]], (1, 1)), r"holds nan at \[1, 0\]"),
        (lambda: tp.Compound([]), "one or more"),
        (lambda: tp.Compound([tp.Sphere(1), (tp.Sphere(1), NONE, (0, 0, 0, 0))]), "part 1.*zero quaternion"),
        (lambda: tp.Compound([(A, NONE)]), "part 0: shape must be a shape"),
        (lambda: cube(orientation=(0, 0, 0, 0)), "zero quaternion"),
        (lambda: cube(mass=0), "mass must be greater than 0"),
        (lambda: cube(mass=1, density=500), "both a mass and a density"),
        (lambda: cube(1e-9), "Check that its shape is in metres"),
        (lambda: cube(static=True, velocity=(1, 0, 0)), "is static, so velocity would do nothing"),
        (lambda: cube(simplify="hull"), "simplify is for a Mesh"),
        (lambda: tp.RigidBody(box_mesh(1), simplify="part"), "Did you mean 'parts'"),
        (lambda: cube(layer=24), "layer must be at most 23"),
        (lambda: cube(ignores=["debris"]), "ignores must be a number"),
        (lambda: tp.Drag(on=cube(static=True)), "or a dynamic RigidBody"),
        (lambda: tp.Solver(stabilization="split"), "Choose from soft, baumgarte, split_impulse"),
        (lambda: tp.HingeJoint(A, B, NONE, NONE, name="knee"), "HingeJoint 'knee': axis is zero"),
        (lambda: tp.SliderJoint(A, B, NONE, (1, 0, 0), limits=(1, 0)), r"must be \(least, greatest\)"),
        (lambda: tp.FixedJoint(A, A), "the same body"),
        (lambda: tp.FixedJoint(cube(static=True), None), "forces move neither"),
        (lambda: tp.BallJoint(A, tp.Ground(), NONE), "or None for the world"),
        (lambda: tp.DistanceJoint(A, B, NONE, NONE), "Use a BallJoint"),
        (lambda: tp.Motor(max_force=1), "nothing to aim for"),
        (lambda: tp.HingeJoint(A, B, NONE, (0, 0, 1), motor=tp.Motor(target=str)), r"motor.target\(0\) must"),
        (lambda: simulate(A, tp.FixedJoint(A, B)), "FixedJoint: RigidBody 'b' is not in the scene"),
    ],
)
def test_a_mistake_is_answered_with_its_cure(mistake, message):
    with pytest.raises(tp.SceneError, match=message):
        mistake()
