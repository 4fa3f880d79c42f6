"""Every reader gives a sound result or a one-line SceneError for any damaged file, and in little memory."""

import contextlib
import random
import tracemalloc
from functools import partial

import mesh_writers
import numpy as np
import pytest
import tet_writers
from damage import damaged, damaged_within
from helpers import cube, patch, simulate
from mesh_writers import CUBE, QUADS, TRIANGLES, Gltf, row
from urdf_writers import LIMIT, collision, inertial, joint, link, robot, visual

import taichi_phys as tp
from taichi_phys.cli.target_files import read_targets
from taichi_phys.studies.batch.cases import Signature
from taichi_phys.studies.batch.table import read_rows

pytestmark = pytest.mark.filterwarnings("ignore::taichi_phys.SceneWarning")

MOST_MEMORY = 30e6


def morphed_gltf():
    file = Gltf(CUBE, TRIANGLES, rotation=(0, 0, 0, 1), scale=(1, 2, 3), weights=[0.5])
    indices = {"bufferView": file.view([1], "u1"), "componentType": 5121}
    sparse = {"count": 1, "indices": indices, "values": {"bufferView": file.view([(0, 0, 1)], "<f4")}}
    file.json["accessors"].append({"componentType": 5126, "count": 8, "type": "VEC3", "sparse": sparse})
    file.json["bufferViews"][0]["byteStride"] = 12
    file.primitive.update(targets=[{"POSITION": 2}], mode=5)
    file.primitive["attributes"]["TEXCOORD_0"] = file.accessor(CUBE[:, :2] > 0, "u1", normalized=True)
    return file.text()


MESHES = {name: write(CUBE, TRIANGLES) for name, write in mesh_writers.WRITERS.items()} | {
    "quads.obj": mesh_writers.obj(CUBE, QUADS) + b"vt 0 0\nvt 1 0.5\nf 1/1 2/2 -1/-1 3/1 5/2\n",
    "mixed.ply": mesh_writers.ply(CUBE, [*QUADS, (0, 1, 2), (0, 1, 7, 2, 4)], "binary_little_endian"),
    "morphed.gltf": morphed_gltf(),
    "placed.dae": mesh_writers.collada(
        CUBE,
        '<polylist><input semantic="VERTEX" source="#points" offset="0"/>'
        f"<vcount>4 4 4 4 4 4</vcount><p>{row(QUADS.ravel())}</p></polylist>"
        '<tristrips><input semantic="VERTEX" source="#points" offset="0"/><p>0 1 2 3</p></tristrips>',
        '<unit meter="0.5"/>',
        '<node id="one"><rotate>0 0 1 90</rotate><instance_geometry url="#shape"/></node>'
        '<node id="two"><translate>3 0 0</translate><scale>1 1 -1</scale><instance_node url="#one"/></node>',
    ),
}
ROBOT = robot(
    link("a", inertial(2), visual('<box size="1 2 3"/>', '<material><color rgba="1 0 0 1"/></material>')),
    link("b", collision('<cylinder radius="0.1" length="1"/>'), collision('<sphere radius="0.2"/>')),
    link("c", collision('<mesh filename="cube.obj" scale="1 1 2"/>')),
    *map(link, "de"),
    joint("a", "b", inside='<origin xyz="0 0 1" rpy="0 1 0"/><axis xyz="0 0 1"/>' + LIMIT),
    joint("b", "c", "prismatic", '<mimic joint="to_b" multiplier="2" offset="0.1"/>'),
    joint("c", "d", "planar", '<dynamics damping="0.5"/>'),
    joint("d", "e", "ball"),
)
TARGETS = {
    "header": 'name,x (mm),y (mm),z (mm),qx,qy,qz,qw\n"a, b",1.5,2,3,0,0,0,1\nc,4,-5e-1,6,0,1,0,0\n',
    "commas": "sep=;\nTargets\n\nx;y;z;roll (deg);pitch (deg);yaw (deg)\n1,5;2;3;90;0;0\n4;5,25;6;0;1;0\n",
    "bare": "# points\n1.5 2 3\n4 5 6\n",
}


@pytest.fixture(params=[25, pytest.param(250, marks=pytest.mark.abuse)])
def fuzz(request):
    return partial(read_damaged_copies, request.param)


def read_damaged_copies(rounds, file, read, harm=damaged):
    """`read` gives arrays, which must be finite. A file that fails is left in its place."""
    whole, rng = file.read_bytes(), random.Random(f"{file.name} {rounds}")
    list(read(file))
    tracemalloc.start()
    try:
        for _ in range(rounds):
            file.write_bytes(harm(whole, rng))
            try:
                assert all(np.isfinite(values).all() for values in read(file))
            except tp.SceneError as error:
                assert file.stem in str(error) and len(str(error).splitlines()) == 1
            assert tracemalloc.get_traced_memory()[1] < MOST_MEMORY
    finally:
        tracemalloc.stop()


def saved(file, content):
    file.write_bytes(content.encode() if isinstance(content, str) else content)
    return file


def corners(vertices, cells):
    assert cells.min() >= 0
    return vertices, vertices[cells]


@pytest.mark.parametrize("name", MESHES)
def test_a_mesh(fuzz, tmp_path, name):
    fuzz(saved(tmp_path / name, MESHES[name]), lambda f: corners((m := tp.load_mesh(f)).vertices, m.faces))


@pytest.mark.parametrize("name", [*tet_writers.WRITERS, "pieces.vtu"])
def test_a_tet_mesh(fuzz, tmp_path, name):
    if name in tet_writers.WRITERS:
        tet_writers.written(tmp_path, name)
    else:
        saved(tmp_path / name, tet_writers.vtu_in_pieces())
    fuzz(tmp_path / name, lambda file: corners((mesh := tp.load_tet_mesh(file)).vertices, mesh.tets))


def test_a_urdf(fuzz, tmp_path):
    def read(file):
        skeleton = tp.load_urdf(file)
        yield skeleton.pose(np.ones(len(skeleton.limits)), skeleton.link_names[-1])
        with contextlib.suppress(tp.SceneError):  # a flat shape is refused only once it is weighed
            yield skeleton.mass

    saved(tmp_path / "cube.obj", MESHES["text.obj"])
    fuzz(saved(tmp_path / "arm.urdf", ROBOT), read)


@pytest.mark.parametrize("name", TARGETS)
def test_a_table_of_targets(fuzz, tmp_path, name):
    fuzz(saved(tmp_path / f"{name}.csv", TARGETS[name]), read_targets)


def test_a_table_of_runs(fuzz, tmp_path):
    scene = Signature(saved(tmp_path / "a.py", "def build(n=1, mass=1.0, at=(0, 0), on=True, tag=''): ..."))
    table = 'n,mass,at,on,tag,solver.dt\n1,2.5,"(1, 2)",TRUE,a,0.01\n2,3e2,"[3, 4]",false,b,0.02\n'
    fuzz(saved(tmp_path / "runs.csv", table), lambda file: [len(read_rows(file, scene))])


@pytest.mark.parametrize("harm", [damaged, damaged_within])
def test_a_checkpoint(fuzz, tmp_path, harm):
    def read(file):
        sim.restore(file)
        return sim[sheet].positions, sim[sand].velocities, sim[box].position

    sheet, box = patch(3, position=(0, 0, 0.01)), cube(0.1, position=(1, 0, 0.05))
    sand = tp.Grains([(2, 0, 0.01), (2, 0, 0.03)], 0.01)
    sim = simulate(
        tp.Ground(),
        sheet,
        box,
        sand,
        tp.HingeJoint(box, None, (1, 0, 0), (0, 0, 1), motor=tp.Motor(velocity=1)),
        substeps=2,
    )
    sim.step()
    sim.save(tmp_path / "state.npz")
    fuzz(tmp_path / "state.npz", read, harm)
