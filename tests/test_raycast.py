"""Ray casts, against closed forms and against every triangle or ball in turn."""

import dataclasses
import gc
import tracemalloc

import numpy as np
import pytest
import trimesh
from helpers import simulate
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import taichi_phys as tp
from taichi_phys.runtime.memory import Buffer

DOWN = 0, 0, -1
FAR_AWAY = np.array([1000.0, -1000.0, 1000.0])
TORUS = trimesh.creation.torus(0.6, 0.25, major_sections=12, minor_sections=7)
GEM = trimesh.convex.convex_hull(np.random.default_rng(0).uniform(-0.5, 0.7, (14, 3)))
HILLS = np.random.default_rng(1).uniform(-0.2, 0.2, (12, 7))


def fixed(shape, position=(0, 0, 0), **options):
    return tp.RigidBody(shape, position=position, static=True, **options)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def rays_at(rng, count=200, start=3.0, spread=0.8):
    """From all round, towards the middle."""
    origins = start * unit(rng.normal(size=(count, 3)))
    return origins, unit(rng.uniform(-spread, spread, (count, 3)) - origins)


def to_triangles(origins, directions, corners):
    """Möller and Trumbore's test of every pair: the distance, the triangle and its normal."""
    first, second = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]
    normals, arms = np.cross(first, second), origins[:, None] - corners[:, 0]
    turned, rates = np.cross(arms, directions[:, None]), -directions @ normals.T
    u, v, t = ((a * b).sum(axis=2) / rates for a, b in [(second, turned), (-first, turned), (arms, normals)])
    distances = np.where((u >= 0) & (v >= 0) & (u + v <= 1) & (t >= 0), t, np.inf)
    nearest = distances.argmin(axis=1)
    facing = np.sign(rates[np.arange(len(origins)), nearest])[:, None] * unit(normals[nearest])
    return distances.min(axis=1), nearest, facing


def to_balls(origins, directions, centres, radii):
    arms = centres - origins[:, None]
    along = (arms * directions[:, None]).sum(axis=2)
    depths = radii**2 - (arms**2).sum(axis=2) + along**2
    distances = along - np.sqrt(np.abs(depths))
    distances[(depths < 0) | (distances < 0)] = np.inf
    return distances.min(axis=1), distances.argmin(axis=1)


def terrain(heights, size):
    flat = tp.grid(size, heights.shape)
    return tp.Mesh(np.column_stack([flat.vertices[:, :2], heights.ravel()]), flat.faces)


@pytest.mark.core
def test_rays_find_each_kind_of_thing_where_geometry_says():
    ramp = np.add.outer(np.linspace(0, 1, 4), np.zeros(3))
    things = [
        tp.Ground(height=-1),
        fixed(tp.Sphere(0.5), (2, 0, 0)),
        fixed(tp.Box((1, 1, 0.6)), (4, 0, 0)),
        fixed(tp.Capsule(0.5, 1), (6, 0, 0)),
        fixed(tp.Cylinder(0.5, 1.4), (8, 0, 0)),
        fixed(tp.ConvexHull(np.r_[np.eye(3), -np.eye(3)]), (10, 0.2, 0)),
        fixed(tp.grid((1, 1), (3, 3)), (12, 0, 0.25)),
        fixed(tp.Heightfield(ramp, (1, 1)), (14, 0, 0)),
        tp.Cloth(tp.grid((1, 1), (3, 3)), position=(16, 0, 2), self_collision=False),
        tp.Particles([(18, 5, 0), (18, 0, 1)], radius=0.5),
    ]
    hits = simulate(*things).raycast([(2 * k + 0.3, 0, 5) for k in range(10)], (0, 0, -7))
    heights = np.array([-1, 0.4, 0.3, 0.9, 0.7, 0.5, 0.25, 0.8, 2, 1.4])
    up, round_ = (0, 0, 1), (0.6, 0, 0.8)
    normals = [up, round_, up, round_, up, (1, -1, 1), up, (-1, 0, 1), up, round_]
    assert hits.objects.tolist() == list(range(10))
    assert hits.distances == pytest.approx(5 - heights, abs=1e-5)
    assert hits.points[:, 2] == pytest.approx(heights, abs=1e-5)
    assert hits.normals == pytest.approx(unit(np.array(normals)), abs=1e-5)
    assert (hits.elements[:8] == -1).all() and hits.elements[9] == 1


@pytest.mark.parametrize("place", [np.zeros(3), FAR_AWAY])
@pytest.mark.parametrize(
    ("shape", "mesh"),
    [
        (tp.Box((1, 0.4, 1.5)), trimesh.creation.box((1, 0.4, 1.5))),
        (tp.ConvexHull(GEM.vertices), GEM),
        (tp.Mesh(TORUS.vertices, TORUS.faces), TORUS),
        (tp.Heightfield(HILLS, (2, 1.5)), terrain(HILLS, (2, 1.5))),
    ],
)
def test_a_shape_is_hit_where_its_triangles_are(shape, mesh, place):
    rng = np.random.default_rng(2)
    turn, (origins, directions) = Rotation.from_quat(rng.normal(size=4)), rays_at(rng)
    corners = turn.apply(np.array(mesh.vertices))[mesh.faces]
    distances, _, normals = to_triangles(origins, directions, corners)
    hits = simulate(fixed(shape, place, orientation=turn.as_quat())).raycast(origins + place, directions)
    assert 30 < hits.hit.sum() < 200
    assert hits.distances == pytest.approx(distances, abs=2e-5)
    assert hits.normals[hits.hit] == pytest.approx(normals[hits.hit], abs=1e-4)


@given(st.integers(0, 2**32), st.booleans(), st.sampled_from([1e-3, 1.0, 100.0]), st.floats(0.02, 2))
def test_a_ray_stops_where_it_first_comes_to_a_round_solid(seed, is_capsule, scale, length):
    rng = np.random.default_rng(seed)
    turn, (origins, directions) = Rotation.from_quat(rng.normal(size=4)), rays_at(rng, 50)
    shape = (tp.Capsule if is_capsule else tp.Cylinder)(0.5 * scale, length * scale)
    with simulate(fixed(shape, FAR_AWAY, orientation=turn.as_quat())) as sim:
        hits = sim.raycast(FAR_AWAY + scale * origins, directions)

    def gap(points):
        x, y, z = np.moveaxis(points @ turn.as_matrix(), -1, 0)
        radial, axial = np.hypot(x, y), np.abs(z) - length / 2
        return np.hypot(radial, axial.clip(0)) - 0.5 if is_capsule else np.maximum(radial - 0.5, axial)

    on_the_way = np.linspace(0, 1, 300)[:, None] * np.minimum(hits.distances / scale, 6)
    assert gap(origins + on_the_way[..., None] * directions).min() > -1e-5
    points, normals = (hits.points[hits.hit] - FAR_AWAY) / scale, hits.normals[hits.hit]
    assert gap(points) == pytest.approx(0, abs=1e-5)
    assert gap(points + 0.01 * normals) == pytest.approx(0.01, abs=1e-5)


def test_the_nearest_of_many_boxes_is_found():
    rng = np.random.default_rng(3)
    centres, sizes = rng.uniform(-1, 1, (70, 3)), rng.uniform(0.05, 0.4, (70, 3))
    turns, cube = Rotation.from_quat(rng.normal(size=(70, 4))), trimesh.creation.box()
    boxes = [fixed(tp.Box(sizes[k]), centres[k], orientation=turns[k].as_quat()) for k in range(70)]
    corners = [centres[k] + turns[k].apply(cube.vertices * sizes[k])[cube.faces] for k in range(70)]
    origins, directions = rays_at(rng)
    distances, faces, _ = to_triangles(origins, directions, np.concatenate(corners))
    hits = simulate(*boxes).raycast(origins, directions)
    assert hits.distances == pytest.approx(distances, abs=2e-5)
    assert (hits.objects == np.where(hits.hit, faces // 12, -1)).all()


@pytest.mark.parametrize("start", [0, 1000])
def test_no_ray_slips_between_triangles(start):
    """Each is aimed at a corner or along an edge: of a closed mesh, from inside or afar; or of terrain."""
    rng, ball = np.random.default_rng(4), trimesh.creation.icosphere(2)
    turn = Rotation.from_quat(rng.normal(size=4))
    cases = [(tp.Mesh(ball.vertices, ball.faces), ball, (0.1, 0.2, start))]
    cases += [(tp.Heightfield(HILLS, (20, 15)), terrain(HILLS, (20, 15)), (0.1, 0.2, 30 + start))]
    for shape, mesh, origin in cases:
        corners, shares = np.array(mesh.vertices)[mesh.faces], np.linspace(0, 1, 9)[:, None, None, None]
        targets = (shares * corners + (1 - shares) * np.roll(corners, 1, axis=1)).reshape(-1, 3)
        if mesh is ball and start:
            targets = targets[targets[:, 2] > 0.3]  # the side that can be seen
        sim = simulate(fixed(shape, FAR_AWAY, orientation=turn.as_quat()))
        hits = sim.raycast(FAR_AWAY + turn.apply(origin), turn.apply(targets - origin))
        assert hits.distances == pytest.approx(np.linalg.norm(targets - origin, axis=1), rel=2e-6, abs=1e-5)


def test_a_scan_straight_down_reads_a_heightfield_to_its_very_border():
    points = terrain(HILLS, (2.2, 0.7)).vertices
    hits = simulate(fixed(tp.Heightfield(HILLS, (2.2, 0.7)))).raycast(points * (1, 1, 0) + (0, 0, 1), DOWN)
    assert hits.distances == pytest.approx(1 - HILLS.ravel(), abs=1e-5)


@pytest.mark.parametrize("shape", [tp.Sphere(1), tp.Box((2, 2, 2)), tp.Capsule(0.5, 1), tp.Cylinder(1, 2)])
def test_a_ray_leaves_the_solid_that_it_starts_in_unseen(shape):
    sim = simulate(fixed(shape), tp.Ground(height=-3))
    assert sim.raycast([(0, 0, 0.9), (0, 0, 0), (0, 0, -1)], DOWN).distances == pytest.approx([3.9, 3, 2])
    assert sim.raycast([(0, 0, 1), (0, 0, -3)], DOWN).distances.tolist() == [0, 0]
    assert not sim.raycast([(0, 0, -4), (0, 0, -4), (0, 0, 1)], [DOWN, (1, 0, 1), (0, 0, 1)]).hit.any()


def test_moving_bodies_are_hit_where_they_now_are(tmp_path):
    sideways = Rotation.from_euler("y", 90, degrees=True).as_quat()
    parts = [(tp.Box((1, 1, 1)), (2, 0, 0)), (tp.Cylinder(0.2, 1), (3, 0, 0), sideways)]
    hammer = tp.RigidBody(tp.Compound(parts), velocity=(0, 0, 1))
    ring = tp.RigidBody(tp.Mesh(TORUS.vertices, TORUS.faces), position=(6, 0, 0), simplify="hull")
    lift = tp.RigidBody(tp.Sphere(0.5), motion=lambda t: ((9, 0, 2 * t), (0, 0, 0, 1)))
    post = fixed(tp.Sphere(0.5), (12, 0, 0))
    sim, lid = simulate(post, lift, hammer, ring, gravity=(0, 0, 0)), TORUS.vertices[:, 2].max()

    def tops():
        return 5 - sim.raycast([(x, 0, 5) for x in (2, 3.4, 6, 9, 12)], DOWN).distances

    assert tops() == pytest.approx(at_first := [0.5, 0.2, lid, 0.5, 0.5], abs=1e-5)
    sim.step(6)
    sim.save(tmp_path / "later.npz")
    assert tops() == pytest.approx(later := [0.6, 0.3, lid, 0.7, 0.5], abs=1e-5)
    sim[post].position = 12, 0, 1
    assert tops()[4] == pytest.approx(1.5)
    sim[hammer].position = 0, 0, 2
    assert tops()[:2] == pytest.approx([2.5, 2.2])
    sim[hammer].orientation = 0, 0, 1, 0
    assert sim.raycast([(2, 0, 5), (-3.4, 0, 5)], DOWN).objects.tolist() == [-1, 2]
    sim.restore(tmp_path / "later.npz")
    assert tops() == pytest.approx(later, abs=1e-5)
    sim.reset()
    assert tops() == pytest.approx(at_first, abs=1e-5)


def test_cloth_is_hit_by_face_when_torn_and_when_set():
    flat = tp.grid((1, 1), (7, 7))
    mesh = tp.Mesh(flat.vertices, np.r_[[(0, 0, 1)], flat.faces])  # the solver leaves the first face out
    pins = np.flatnonzero(np.abs(mesh.vertices[:, 0]) == 0.5)
    with pytest.warns(tp.SceneWarning):
        sheet = tp.Cloth(
            mesh,
            fabric=tp.Fabric(stretch=200, tear_strain=0.05),
            pins=pins,
            pin_motion=lambda t: mesh.vertices[pins] * (1 + 3 * t, 1, 1),
            self_collision=False,
        )
    sim, (origins, directions) = simulate(sheet), rays_at(np.random.default_rng(5))

    def check(place):
        cloth, hits = sim[sheet], sim.raycast(origins + place, directions)
        distances, faces, normals = to_triangles(
            origins + place, directions, cloth.positions[cloth.faces[1:]]
        )
        assert hits.hit.sum() > 20
        assert hits.distances == pytest.approx(distances, abs=2e-5)
        assert (hits.elements == np.where(hits.hit, faces + 1, -1)).all()
        assert hits.normals[hits.hit] == pytest.approx(normals[hits.hit], abs=1e-4)

    check(0)
    sim.step(8)
    assert len(sim[sheet].positions) > 49
    check(0)
    sim[sheet].positions = sim[sheet].positions + FAR_AWAY
    check(FAR_AWAY)


def to_polyline(points, line):
    """From each link to each point."""
    links, arms = np.diff(line, axis=0), points[..., None, :] - line[:-1]
    return arms - ((arms * links).sum(axis=-1) / (links**2).sum(axis=1)).clip(0, 1)[..., None] * links


@pytest.mark.core
def test_a_rope_is_hit_on_its_side_its_bend_and_its_end():
    rope = tp.Rope([(0, 0, 0), (1, 0, 0), (1, 1, 0)], radius=0.05, self_collision=False)
    sim, origins = simulate(rope), [(0.5, 0.03, 1), (1.03, 0.5, 1), (-0.03, 0, 1), (1.04, -0.04, 1)]
    hits = sim.raycast(origins, DOWN)
    assert hits.distances == pytest.approx([0.96, 0.96, 0.96, np.inf], abs=1e-5)
    assert hits.normals[:3] == pytest.approx(
        np.array([(0, 0.6, 0.8), (0.6, 0, 0.8), (-0.6, 0, 0.8)]), abs=1e-4
    )
    assert hits.elements.tolist() == [0, 1, 0, -1]
    assert sim.raycast((-1, 0, 0), (1, 0, 0)).distances == pytest.approx(0.95)
    assert not sim.raycast(origins, DOWN, exclude=rope).hit.any()


@pytest.mark.parametrize("place", [np.zeros(3), FAR_AWAY])
def test_a_ray_stops_where_it_first_comes_within_a_ropes_radius(place):
    rng = np.random.default_rng(6)
    rope = tp.Rope(np.linspace((0, 0, 0), (5, 0, 0), 12), radius=0.08, self_collision=False)
    sim, (origins, directions) = simulate(tp.Rope([(9, 0, 0), (9, 0, 1)]), rope), rays_at(rng)
    sim.raycast(origins, directions)
    sim[rope].positions = rng.uniform(-0.7, 0.7, (12, 3)) + place
    hits, line, travels = sim.raycast(origins + place, directions), sim[rope].positions - place, np.zeros(200)
    for _ in range(1000):  # a stride of the gap can skip nothing
        gaps = np.linalg.norm(to_polyline(origins + travels[:, None] * directions, line), axis=2) - 0.08
        travels = np.minimum(travels + gaps.min(axis=1), 9)
    assert 30 < hits.hit.sum() < 200
    assert hits.distances == pytest.approx(np.where(travels < 9, travels, np.inf), abs=1e-4)
    outwards = to_polyline(hits.points - place, line)[np.arange(200), hits.elements]
    assert hits.normals[hits.hit] == pytest.approx(outwards[hits.hit] / 0.08, abs=1e-3)
    assert (hits.objects[hits.hit] == 1).all()


@pytest.mark.parametrize("mesh", [tp.tet_box((1, 0.8, 0.6), (3, 2, 2)), tp.Mesh(TORUS.vertices, TORUS.faces)])
def test_a_soft_body_is_hit_on_the_faces_that_are_drawn(mesh):
    body = tp.SoftBody(mesh, 1e4, cells=5 if isinstance(mesh, tp.Mesh) else None, self_collision=False)
    others = tp.Cloth(tp.grid((1, 1), (3, 3)), position=(9, 0, 0)), tp.Rope([(0, 9, 0), (0, 9, 1)])
    sim, (origins, directions) = simulate(*others, body), rays_at(np.random.default_rng(7))
    sim.raycast(origins, directions)
    sim[body].positions = mesh.vertices + 0.2 * np.sin(3 * mesh.vertices[:, ::-1])
    hits = sim.raycast(origins, directions, max_distance=6)
    distances, faces, normals = to_triangles(origins, directions, sim[body].positions[sim[body].faces])
    assert hits.hit.sum() > 30
    assert hits.distances == pytest.approx(distances, abs=2e-5)
    assert (hits.elements == np.where(hits.hit, faces, -1)).all() and (hits.objects[hits.hit] == 2).all()
    assert hits.normals[hits.hit] == pytest.approx(normals[hits.hit], abs=1e-4)
    assert not sim.raycast(origins, directions, max_distance=6, exclude=body).hit.any()


def test_particles_are_hit_by_index_as_they_are_born_and_set():
    rng = np.random.default_rng(6)
    dust = tp.Particles(rng.uniform(-1, 1, (300, 3)), radius=rng.uniform(0.02, 0.08, 300))
    spray = tp.Particles(np.zeros((0, 3)), radius=0.1)
    sim = simulate(dust, spray, tp.Emitter(spray, (0, 0, 0), (9, 0, 0), 600, spread=1, lifetime=0.1))
    origins, directions = rays_at(rng)

    def check(place):
        hits, centres = (
            sim.raycast(origins + place, directions),
            np.r_[sim[dust].positions, sim[spray].positions],
        )
        distances, balls = to_balls(
            origins + place, directions, centres, np.r_[sim[dust].radii, sim[spray].radii]
        )
        assert hits.hit.sum() > 20
        assert hits.distances == pytest.approx(distances, abs=2e-5)
        assert (300 * hits.objects + hits.elements == balls)[hits.hit].all()
        return set(hits.objects.tolist())

    check(0)
    sim.step(9)
    assert check(0) == {-1, 0, 1}
    sim[dust].positions = rng.permutation(sim[dust].positions) + FAR_AWAY
    check(FAR_AWAY)


def test_grains_and_fluid_are_balls():
    places = tp.fill(tp.Box((0.3, 0.3, 0.3)), 0.1, (0, 0, 0))
    sim = simulate(grains := tp.Grains(places, 0.04), water := tp.Fluid(places + (1, 0, 0), 0.1))
    for number, (matter, radius) in enumerate([(grains, 0.04), (water, 0.05)]):
        centres = sim[matter].positions
        top = centres[:, 2].argmax()
        hit = sim.raycast(centres[top] + (0, 0, 1), DOWN)
        assert (hit.objects, hit.elements, hit.distances) == (number, top, pytest.approx(1 - radius))
        assert not sim.raycast(centres[top] + (0, 0, 1), DOWN, exclude=matter).hit


def test_layers_exclusions_and_limits_hide_things():
    top, middle = fixed(tp.Sphere(0.5), (0, 0, 3), layer=23), fixed(tp.Box((1, 1, 1)), (0, 0, 1), layer=2)
    sim = simulate(top, middle, ground := tp.Ground())

    def first(**options):
        return sim.raycast((0, 0, 5), DOWN, **options).objects

    assert [first(), first(ignores=23), first(ignores={2, 23}), first(ignores=[0, 2, 23])] == [0, 1, 2, -1]
    assert [first(exclude=top), first(exclude=[top, ground], ignores=2), first()] == [1, -1, 0]
    assert [first(max_distance=1.49), first(max_distance=1.5), first(max_distance=0)] == [-1, 0, -1]
    assert sim.raycast([(0, 0, 5)] * 2, DOWN, max_distance=[1, np.inf]).hit.tolist() == [False, True]


def test_fields_take_the_shape_of_the_rays_and_cannot_be_changed():
    sim = simulate(tp.Ground())
    hits = sim.raycast([[(0, 0, 1)], [(0, 0, 2)]], [(0, 0, -1e-200), (3e30, 0, -4e30), (1, 0, -1e-17)])
    assert hits.distances == pytest.approx(np.array([[1, 1.25, np.inf], [2, 2.5, np.inf]]))
    assert hits.points[1].round(5).tolist() == [[0, 0, 0], [1.5, 0, 0], [0, 0, 2]]
    assert hits.normals[1].tolist() == [[0, 0, 1], [0, 0, 1], [0, 0, 0]]
    assert not any(field.flags.writeable for field in vars(hits).values())
    with pytest.raises(dataclasses.FrozenInstanceError):
        hits.hit = None
    one, none = sim.raycast((0, 0, 1), DOWN), sim.raycast(np.zeros((0, 3)), DOWN)
    assert [field.shape for field in vars(one).values()] == [(), (), (3,), (3,), (), ()]
    assert (none.hit.shape, none.points.shape) == ((0,), (0, 3))
    assert not simulate().raycast((0, 0, 1), DOWN).hit
    heights = np.linspace(1, 2, 70_001)
    assert np.allclose(sim.raycast(heights[:, None] * (0, 0, 1), DOWN).distances, heights, rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"directions": (0, 0, 0)}, r"directions is \[0.0, 0.0, 0.0\]. A direction needs some length"),
        ({"directions": [DOWN, (0, 0, 0)]}, "directions holds .* at index 1. A direction needs"),
        ({"directions": [[DOWN, (0, np.nan, 0)]]}, r"directions holds .* at index \(0, 1\). .* finite"),
        ({"origins": [(0, 0, np.inf)]}, "origins holds .* at index 0. .* finite"),
        ({"origins": (0, 0)}, r"origins must have the shape \(3,\) or"),
        ({"origins": "here"}, "origins must be an array of numbers"),
        ({"origins": np.ones((4, 3)), "directions": np.ones((5, 3))}, r"\(4, 3\), and directions \(5, 3\)"),
        ({"max_distance": -1}, "max_distance must be 0 or more"),
        ({"max_distance": [1, np.nan]}, "max_distance holds nan at index 1"),
        ({"max_distance": [1, 2]}, "max_distance has the shape .* one for each ray"),
        ({"ignores": 24}, "ignores must be at most 23"),
        ({"exclude": [0]}, "exclude holds 0 at index 0. Give objects"),
        ({"exclude": tp.Ground(name="other")}, "exclude at index 0: Ground 'other' is not in this"),
    ],
)
def test_bad_rays_are_refused(options, message):
    with pytest.raises(tp.SceneError, match=f"raycast: .*{message}"):
        simulate().raycast(**{"origins": (0, 0, 1), "directions": DOWN} | options)


def test_a_diverged_run_is_refused_until_it_is_reset():
    dust = tp.Particles([(0, 0, 0)], radius=0.5)
    sim = simulate(dust)
    sim._world.swarms[0].flock.offsets.write(np.full(sim._world.swarms[0].flock.offsets.shape, np.nan))
    with pytest.raises(tp.SimulationError, match="diverged"):
        sim.raycast((0, 0, 1), DOWN)
    sim.reset()
    assert sim.raycast((0, 0, 1), DOWN).distances == 0.5


def test_memory_stays_flat_and_is_freed_on_closing():
    def buffers():
        return {item for item in gc.get_objects() if type(item) is Buffer and item.storage is not None}

    before, sim = buffers(), simulate(ball := fixed(tp.Sphere(1)))

    def held_after(casts):
        for cast in range(casts):
            sim[ball].position = cast, 0, 0
            sim.raycast(np.ones((1000 + cast % 2, 3)), DOWN)
        return tracemalloc.get_traced_memory()[0]

    held_after(1)
    tracemalloc.start()
    growth = -held_after(4) + held_after(40)
    tracemalloc.stop()
    assert growth < 50_000
    sim.close()
    assert not buffers() - before
    with pytest.raises(tp.SimulationError, match="closed"):
        sim.raycast((0, 0, 1), DOWN)
