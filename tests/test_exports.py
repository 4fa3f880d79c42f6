"""Exports of every kind of object, against the simulation's own state."""

import csv
import json
from dataclasses import replace
from types import SimpleNamespace
from xml.etree import ElementTree

import meshio
import numpy as np
import pytest
import trimesh
from export_readers import READERS, placed, read, series
from helpers import simulate, turn
from pxr import Usd, UsdGeom, UsdValidation
from scipy.spatial import KDTree

import taichi_phys as tp

FRAMES, FPS = 6, 30
MESHES = [suffix for suffix in READERS if suffix != ".npz"]

# Quads, a pentagon and a triangle, with vertices in no order, one that no face uses, and a seam in the UVs.
GARMENT = 0.1 * np.array(
    [
        (2, 1, 0),
        (0, 0, 0),
        (9, 9, 9),
        (1, 1, 0),
        (2, 0, 0),
        (0, 1, 0),
        (1, 0, 0),
        (3, 0, 0),
        (1, 2, 0),
        (0, 2, 0),
        (2, 2, 0),
    ]
)
POLYGONS = [[1, 6, 3, 5], [4, 7, 0], [6, 4, 0, 3], [3, 0, 10, 8, 9]]
UVS = np.concatenate([GARMENT[face, :2] + 0.5 * (row == 2) for row, face in enumerate(POLYGONS)])

# A pyramid whose centre of mass is far from its origin.
PYRAMID = 0.1 * np.array([(1, 1, 0), (2, 1, 0), (2, 2, 0), (1, 2, 0), (1.5, 1.5, 1)])
SIDES = [[3, 2, 1, 0], [0, 1, 4], [1, 2, 4], [2, 3, 4], [3, 0, 4]]
CORNERS = 0.1 * np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)])


def strip():
    """Of quads. It tears in two within the frames."""
    flat, pins = tp.grid((0.4, 0.2), (5, 3)), [0, 1, 2, 12, 13, 14]
    quads = [[3 * i + j, 3 * i + j + 3, 3 * i + j + 4, 3 * i + j + 1] for i in range(4) for j in range(2)]
    return tp.Cloth(
        tp.Mesh(flat.vertices, quads, uvs=flat.vertices[:, :2]),
        fabric=tp.Fabric(stretch=200, shear=100, damping=0.01, tear_strain=0.1),
        position=(0, 0, 3),
        pins=pins,
        pin_motion=lambda time: flat.vertices[pins] * (1 + 2 * time, 1, 1) + (0, 0, 3),
        name="strip",
    )


def zoo():
    box, pyramid = tp.Box((0.2, 0.2, 0.2)), tp.Mesh(PYRAMID, SIDES)
    links = [
        tp.Link("base", shape=box),
        tp.Link("hand", joint="revolute", position=(0.5, 0, 0), shape=pyramid),
    ]
    pair = tp.Compound([(box, (0, 0, 0), (0, 0, 0, 1)), (box, (0.5, 0, 0), turn("x", 30))])
    sites = tp.fill(tp.Box((0.1, 0.1, 0.1)), 0.05)
    with pytest.warns(tp.SceneWarning, match="1 vertex in no face"):
        garment = tp.Cloth(tp.Mesh(GARMENT, POLYGONS, uvs=UVS), position=(2, 0, 1), pins=[1], name="garment")
    return [
        tp.Ground(name="floor"),
        tp.RigidBody(
            pyramid, position=(1, 0, 1), velocity=(1, 0, 0), angular_velocity=(1, 2, 3), name="thrown"
        ),
        garment,
        strip(),
        tp.Rope(np.linspace((4, 0, 1), (4.4, 0, 1), 5), radius=0.007, pins=[0], name="rope"),
        tp.SoftBody(tp.tet_box((0.2, 0.2, 0.2), (1, 1, 1)), 1e4, position=(5, 0, 0.12), name="tets"),
        tp.SoftBody(pyramid, 1e4, position=(6, 0, 1), cells=3, name="filled"),
        tp.RigidBody(pyramid, motion=lambda time: ((7, time, 1), turn("y", 100 * time)), name="driven"),
        tp.RigidBody(pair, position=(8, 0, 1), orientation=turn("z", 90), static=True, name="pair"),
        tp.RigidBody(box, position=(10, 0, 1), static=True, visible=False, name="hidden"),
        tp.Robot(tp.Skeleton(links), (11, 0, 1), target=lambda time: [time], name="arm"),
        tp.Grains(sites + (13, 0, 1), np.linspace(0.01, 0.02, len(sites)), name="sand"),
        tp.Fluid(sites + (14, 0, 1), 0.05, name="water"),
        sparks := tp.Particles([], radius=0.03, name="sparks"),
        tp.Emitter(sparks, (15, 0, 1), (0, 0, 2), 90, lifetime=0.07),
    ]


def state_of(sim, things):
    fields = "positions velocities faces position orientation centre_of_mass velocity angular_velocity q"
    handles = {name: sim[item] for name, item in things.items() if name != "floor"}
    state = {
        name: SimpleNamespace(**{field: getattr(handle, field, None) for field in fields.split()})
        for name, handle in handles.items()
    }
    return SimpleNamespace(**state, energy=sim.energy(), momentum=sim.momentum())


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """One recording in every format, and the state at each step of the same run without one."""
    folder, objects = tmp_path_factory.mktemp("exports"), zoo()
    things = {item.name: item for item in objects if item.name}
    things |= {name: things["arm"].link(name) for name in ("base", "hand")}
    numbers = {item.name: number for number, item in enumerate([*objects, things["base"], things["hand"]])}
    with simulate(*objects, substeps=10) as sim:
        steps = [(state_of(sim, things), sim.step())[0] for _ in range(2 * FRAMES + 1)]
        sim.reset()
        tp.record(sim, [folder / f"zoo{suffix}" for suffix in (*READERS, ".csv")], FRAMES / FPS, FPS)
        end = state_of(sim, things)
        sim.reset()
        tp.record(sim, folder / "slow.npz", FRAMES / FPS, 240)
    files = {name: read(folder / name) for name in [*(f"zoo{suffix}" for suffix in READERS), "slow.npz"]}

    def frames(suffix, name, stem="zoo"):
        """The object's piece in each frame, beside its state then."""
        pieces = [frame[numbers[name]] for frame in files[stem + suffix]]
        return list(zip(pieces, (getattr(step, name) for step in steps[:-1:2]), strict=stem == "zoo"))

    return SimpleNamespace(
        folder=folder, things=things, numbers=numbers, steps=steps, end=end, files=files, frames=frames
    )


def fans(polygons):
    return [[cell[0], *cell[k : k + 2]] for cell in polygons for k in range(1, len(cell) - 1)]


def as_written(polygons, suffix):
    """The garment's seam has a PLY cut into triangles."""
    return fans(polygons) if suffix == ".ply" else polygons


def close(suffix):
    """USD has single floats, and so have velocities. Text has nine digits."""
    return {"abs": 2e-6 if "usd" in suffix else 1e-7}


@pytest.mark.parametrize("suffix", READERS)
def test_points_and_velocities_are_the_simulations(run, suffix):
    for name in "garment", "strip", "rope", "tets", "filled", "sand", "water", "sparks":
        for piece, state in run.frames(suffix, name):
            assert piece.positions == pytest.approx(state.positions, **close(suffix)), name
            if suffix != ".obj":
                assert piece.velocities == pytest.approx(state.velocities, abs=1e-5), name
        assert np.abs(state.velocities).max() > 0.01


def test_exporting_does_not_change_the_motion(run):
    assert run.end.energy == run.steps[-1].energy
    assert np.array_equal(run.end.strip.positions, run.steps[-1].strip.positions)
    assert np.array_equal(run.end.arm.q, run.steps[-1].arm.q)


@pytest.mark.parametrize("suffix", MESHES)
def test_the_meshes_of_bodies_and_links_move_with_them(run, suffix):
    for name in "thrown", "driven", "hand":
        for piece, state in run.frames(suffix, name):
            points = placed(PYRAMID, state.position, state.orientation)
            assert piece.positions == pytest.approx(points, **close(suffix)), name
            assert piece.cells == as_written(SIDES, suffix)
            if suffix in (".ply", ".vtk", ".pvd"):
                velocities = state.velocity + np.cross(state.angular_velocity, points - state.centre_of_mass)
                assert piece.velocities == pytest.approx(velocities, abs=1e-5), name
        assert np.abs(state.angular_velocity).max() > 0.5


@pytest.mark.parametrize(
    ("shape", "volume"),
    [(tp.Sphere(1), 4 / 3 * np.pi), (tp.Capsule(1, 2), 10 / 3 * np.pi), (tp.Cylinder(1, 2), 2 * np.pi)],
)
def test_round_shapes_are_closed_and_of_their_size(shape, volume, tmp_path):
    tp.record(simulate(tp.RigidBody(shape, position=(1, 2, 3), static=True)), tmp_path / "a.ply", 1 / 30)
    surface = trimesh.load(tmp_path / "a_0000.ply", process=False)
    assert surface.is_watertight
    assert (surface.volume, *surface.center_mass) == pytest.approx((volume, 1, 2, 3), rel=0.01)


@pytest.mark.parametrize("suffix", MESHES)
def test_the_parts_of_a_compound_are_in_their_places(run, suffix):
    pair, state = run.frames(suffix, "pair")[-1]
    corners = placed(
        [*CORNERS, *placed(CORNERS, (0.5, 0, 0), turn("x", 30))], state.position, state.orientation
    )
    assert len(pair.positions) == 16
    assert KDTree(pair.positions).query(corners)[0].max() < 2e-6


def test_trajectories_hold_the_poses_of_bodies_and_the_joints_of_robots(run):
    with np.load(run.folder / "zoo.npz") as stored:
        entries = {entry["name"]: entry for entry in json.loads(str(stored["header"]))["objects"]}
        assert stored["times"] == pytest.approx(np.arange(FRAMES) / FPS)
        fields = {"position": "positions", "orientation": "orientations", "velocity": "velocities"}
        for name in "thrown", "driven", "pair", "hidden", "hand":
            for field, member in (*fields.items(), ("angular_velocity", "angular_velocities")):
                states = [getattr(state, field) for _, state in run.frames(".npz", name)]
                assert stored[f"body_{member}"][:, entries[name]["row"]] == pytest.approx(np.array(states))
        assert (entries["hand"]["robot"], entries["arm"]["joint_names"]) == ("arm", ["hand"])
        assert stored["arm.q"][:, 0] == pytest.approx(stored["times"])
        assert stored["arm.velocities"][1:] == pytest.approx(1)


@pytest.mark.parametrize("suffix", MESHES)
def test_a_garment_keeps_its_polygons_and_texture_coordinates(run, suffix):
    mesh = run.things["garment"].mesh
    for piece, _ in run.frames(suffix, "garment"):
        if suffix == ".ply":
            assert piece.cells == mesh.faces.tolist()
            assert piece.uvs == pytest.approx(mesh.uvs.reshape(-1, 2))
        else:
            assert piece.cells == POLYGONS
            is_kept = ~np.isin(np.concatenate(POLYGONS), POLYGONS[2] if suffix in (".vtk", ".pvd") else [])
            assert piece.uvs[is_kept] == pytest.approx(UVS[is_kept])  # VTK holds one side of a seam


@pytest.mark.parametrize("name", ["zoo_0000.obj", "zoo_0000.ply"])
def test_trimesh_finds_the_area_of_all_the_faces(run, name):
    surfaces = [piece for piece in run.files["zoo.obj"][0].values() if fans(piece.cells)]
    each = [trimesh.Trimesh(piece.positions, fans(piece.cells)).area for piece in surfaces]
    assert trimesh.load(run.folder / name, force="mesh").area == pytest.approx(sum(each))


@pytest.mark.parametrize("name", ["zoo_0000.obj", "zoo_0000.ply"])
def test_a_garment_loads_again_as_it_came(run, name):
    again = tp.load_mesh(run.folder / name)
    mesh = run.things["garment"].mesh.with_vertices(GARMENT + (2, 0, 1))
    assert again.vertices[: len(GARMENT)] == pytest.approx(mesh.vertices)
    assert np.array_equal(again.faces[: len(mesh.faces)], mesh.faces)
    assert again.uvs[: len(mesh.faces)] == pytest.approx(mesh.uvs)


@pytest.mark.parametrize("suffix", READERS)
def test_torn_cloth_has_each_frames_own_faces_and_keeps_its_texture(run, suffix):
    frames, mesh = run.frames(suffix, "strip"), run.things["strip"].mesh
    assert len(frames[0][1].positions) == 15 < len(frames[-1][1].positions)
    for piece, state in frames:
        assert sorted(fans(piece.cells)) == sorted(state.faces.tolist())
        uvs = np.zeros((len(state.positions), 2))
        uvs[state.faces] = mesh.uvs
        assert piece.uvs == pytest.approx(uvs[np.concatenate(piece.cells)])
    assert suffix in (".npz", ".ply") or max(map(len, piece.cells)) == 4


@pytest.mark.parametrize("suffix", MESHES)
def test_ropes_are_lines_and_soft_bodies_are_their_surfaces_or_their_tets(run, suffix):
    (rope, _), (tets, state), (filled, _) = (
        run.frames(suffix, name)[-1] for name in ("rope", "tets", "filled")
    )
    assert rope.cells == [[0, 1], [1, 2], [2, 3], [3, 4]]
    assert (
        tets.cells == (run.things["tets"].mesh.tets if suffix in (".vtk", ".pvd") else state.faces).tolist()
    )
    assert filled.cells == as_written(SIDES, suffix)
    assert suffix == ".obj" or rope.radii == pytest.approx(0.007)


@pytest.mark.parametrize("suffix", [suffix for suffix in READERS if suffix != ".obj"])
def test_particles_have_their_radii(run, suffix):
    for name, radii in ("sand", np.linspace(0.01, 0.02, 8)), ("water", 0.025), ("sparks", 0.03):
        assert run.frames(suffix, name)[-1][0].radii == pytest.approx(radii)


@pytest.mark.parametrize("suffix", [".usdc", ".npz"])
def test_an_emitted_particle_keeps_its_id_for_life(run, suffix):
    *_, earlier, later = (piece for piece, _ in run.frames(suffix, "sparks"))
    _, was, now = np.intersect1d(earlier.ids, later.ids, return_indices=True)
    assert 0 < len(now) < len(later.ids) and earlier.ids[0] not in later.ids
    assert later.velocities[now, 2] - earlier.velocities[was, 2] == pytest.approx(-9.81 / FPS, rel=1e-4)


@pytest.mark.parametrize("suffix", [".ply", ".vtk", ".pvd"])
def test_strain_is_the_stretch_that_the_pins_impose(run, suffix):
    start, pulled = (piece.strains for piece, _ in run.frames(suffix, "strip")[:2])
    assert start == pytest.approx(0, abs=1e-6)
    assert pulled.mean() == pytest.approx(2 / FPS, rel=0.1)


def test_a_frame_inside_a_step_lies_between_its_ends_even_as_cloth_tears(run):
    for name in "garment", "strip", "sand":
        pieces = [frame[run.numbers[name]] for frame in run.files["slow.npz"]]
        for step, middle in enumerate(pieces[2::4]):
            before, after = (getattr(state, name) for state in run.steps[step : step + 2])
            for field in "positions", "velocities":
                ends = [getattr(s, field)[... if name == "sand" else s.faces] for s in (before, after)]
                between = getattr(middle, field)[... if name == "sand" else after.faces]
                assert between == pytest.approx(np.mean(ends, axis=0), abs=1e-6)


def test_the_table_has_each_frames_energy_and_momentum(run):
    with (run.folder / "zoo.csv").open(newline="") as file:
        rows = [{name: float(cell) for name, cell in row.items()} for row in csv.DictReader(file)]
    for frame, (row, state) in enumerate(zip(rows, run.steps[:-1:2], strict=True)):
        energies = {name: getattr(state.energy, name) for name in ("kinetic", "potential", "total")}
        momenta = {
            f"{kind}_{axis}": value
            for kind in ("linear", "angular")
            for axis, value in zip("xyz", getattr(state.momentum, kind), strict=True)
        }
        assert row == {"frame": frame, "time": frame / FPS, **energies, **momenta}


def test_a_series_gives_each_files_time(run):
    listed = [
        float(entry.get("timestep")) for entry in ElementTree.parse(run.folder / "zoo.pvd").iter("DataSet")
    ]
    indexed = [file["time"] for file in series(run.folder / "zoo.ply")[1]["files"]]
    assert listed == indexed == [frame / FPS for frame in range(FRAMES)]


def test_an_invisible_body_is_hidden_or_left_out(run):
    assert run.numbers["hidden"] not in run.files["zoo.obj"][0]
    stage = Usd.Stage.Open(str(run.folder / "zoo.usdc"))
    assert UsdGeom.Imageable(stage.GetPrimAtPath("/World/hidden")).ComputeVisibility() == "invisible"


def test_a_stage_is_valid_and_bounds_what_it_holds(run):
    stage = Usd.Stage.Open(str(run.folder / "zoo.usdc"))
    validators = UsdValidation.ValidationRegistry().GetOrLoadAllValidators()
    assert [error.GetMessage() for error in UsdValidation.ValidationContext(validators).Validate(stage)] == []
    box = UsdGeom.BBoxCache(FRAMES - 1, ["default"]).ComputeWorldBound(stage.GetPrimAtPath("/World/strip"))
    points, bounds = run.frames(".usdc", "strip")[-1][1].positions, box.ComputeAlignedRange()
    assert [*bounds.min, *bounds.max] == pytest.approx([*points.min(axis=0), *points.max(axis=0)], abs=1e-6)


@pytest.mark.parametrize("suffix", [".usdc", ".usda"])
def test_a_second_usd_library_finds_metres_z_up_and_the_same_points(run, suffix):
    tinyusdz = pytest.importorskip("tinyusdz", reason="it has no wheel for Python 3.10")
    stage = tinyusdz.load(str(run.folder / f"zoo{suffix}"))
    names = "upAxis", "metersPerUnit", "timeCodesPerSecond", "endTimeCode"
    assert [stage.get_metadata(name) for name in names] == ["Z", 1, FPS, FRAMES - 1]
    samples = stage.get_prim_at_path("/World/strip").get_attribute_timesamples("points")
    for (_, points), (_, state) in zip(samples, run.frames(suffix, "strip"), strict=True):
        assert np.asarray(points) == pytest.approx(state.positions, abs=1e-6)


@pytest.mark.parametrize("name", ["plain.obj", "plain.ply"])
def test_polygons_with_no_seam_open_in_meshio_with_a_texture_for_each_vertex(name, tmp_path):
    mesh = tp.Mesh(PYRAMID, SIDES, uvs=PYRAMID[:, :2])
    sim = simulate(cloth := tp.Cloth(mesh, pins=[0]))
    sim.step(3)
    positions = sim[cloth].positions
    tp.record(sim, tmp_path / name, 1 / 30)
    (file,), index = series(tmp_path / name)
    opened = meshio.read(file)
    assert opened.points == pytest.approx(positions, abs=1e-8)
    assert [cell for block in opened.cells for cell in block.data.tolist()] == SIDES
    data = opened.point_data
    assert (data["obj:vt"] if "obj:vt" in data else np.c_[data["s"], data["t"]]) == pytest.approx(
        PYRAMID[:, :2]
    )
    assert index["files"][0]["time"] == pytest.approx(3 / 60)


def test_a_frame_of_many_balls_is_small(tmp_path):
    balls = [tp.RigidBody(tp.Sphere(0.1), position=(x, 0, 0), static=True) for x in range(100)]
    tp.record(simulate(*balls), [tmp_path / "a.vtu", tmp_path / "a.ply"], 1 / 30)
    assert (tmp_path / "a_0000.ply").stat().st_size < 1_000_000
    assert (tmp_path / "a_0000.vtu").stat().st_size < 300_000


@pytest.mark.parametrize("tear_strain", [None, 0.1])
def test_a_pattern_stays_on_its_vertices_and_on_those_that_a_tear_adds(tmp_path, tear_strain):
    plain = strip()
    colors = np.array([(x, y, 1 - x) for x in (0, 0, 1, 0, 1) for y in (0, 1, 0)])  # the same in sRGB
    cloth = replace(plain, color=colors, fabric=replace(plain.fabric, tear_strain=tear_strain))
    sim = simulate(cloth)
    tp.record(sim, [tmp_path / name for name in ("a.usda", "a.vtu", "a.ply")], FRAMES / FPS, FPS)
    faces, last = sim[cloth].faces, FRAMES - 1
    assert (faces.max() >= len(colors)) == bool(tear_strain)

    stage = Usd.Stage.Open(str(tmp_path / "a.usda"))
    primvar = UsdGeom.Mesh(stage.GetPrimAtPath("/World/strip")).GetDisplayColorPrimvar()
    assert primvar.GetInterpolation() == "vertex"
    assert np.array(primvar.Get(0)) == pytest.approx(colors)
    for written in (
        np.array(primvar.Get(last)),
        meshio.read(tmp_path / f"a_{last:04}.vtu").point_data["color"] / 255,
        meshio.read(tmp_path / f"a_{last:04}.ply").point_data["red"][:, None].astype(np.uint8) / 255,
    ):
        assert written[faces] == pytest.approx(colors[cloth.mesh.faces, : written.shape[1]])
