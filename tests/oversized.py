"""Input past each limit. Run as a program, it tries each with little memory, and prints what it is told."""

import base64
import io
import itertools
import json
import lzma
import resource
import struct
import zipfile
import zlib
from pathlib import Path

import numpy as np
from helpers import box_mesh, patch, simulate
from mesh_writers import CUBE, TRIANGLES, Gltf, collada, ply
from urdf_writers import link, robot

import taichi_phys as tp
from taichi_phys.cli.target_files import read_targets

SPARE_MEMORY = 400 * 2**20
BALL = tp.Sphere(1)


def rows(count, *row):
    """They take no memory until they are copied."""
    return np.broadcast_to(row, (count, len(row)))


def file(name, content=b"", size=None):
    """With a `size`, the rest is a hole, which takes no room on the disk."""
    with Path(name).open("wb") as stream:
        stream.write(content.encode() if isinstance(content, str) else content)
        stream.truncate(size)
    return Path(name)


def instanced_gltf(uses, triangles):
    gltf = Gltf(CUBE, rows(triangles, 0, 1, 2))
    gltf.json.update(nodes=[{"mesh": 0}] * uses, scenes=[])
    return gltf


def many_parts_gltf():
    (gltf := instanced_gltf(400, 1)).json["meshes"][0]["primitives"] *= 400
    return gltf


def doubling_collada(levels, triangles):
    uses = (f'<instance_node url="#{level}"/>' * 2 for level in range(levels))
    nodes = "".join(f'<node id="{level + 1}">{use}</node>' for level, use in enumerate(uses))
    first = '<node id="0"><instance_geometry url="#shape"/></node>'
    return collada(CUBE, rows(triangles, 0, 1, 2), nodes=first + nodes)


def packed_vtu(compressor, block, count, stated_size):
    header = struct.pack(f"<{3 + count}I", count, stated_size, 0, *[len(block)] * count)
    text = base64.b64encode(header + block * count).decode()
    points = f'<Points><DataArray type="Float32" format="binary">{text}</DataArray></Points>'
    grid = f'<UnstructuredGrid><Piece NumberOfPoints="4">{points}</Piece></UnstructuredGrid>'
    return f'<VTKFile compressor="vtk{compressor}DataCompressor">{grid}</VTKFile>'


def deflated_zeros(megabytes):
    """After a full flush, each megabyte packs to the same bytes."""
    packer = zlib.compressobj()
    first, other = (packer.compress(bytes(10**6)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + other * (megabytes - 1)


def greedy_lzma():
    """Its header asks for a dictionary of 2 GB."""
    block = lzma.compress(bytes(48), lzma.FORMAT_ALONE)
    return block[:1] + struct.pack("<I", 2**31) + block[5:]


def checkpoint(shape, stated_size=None):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": shape})
    with zipfile.ZipFile("a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.npy", header.getvalue())
        archive.infolist()[0].file_size = stated_size or header.tell()
    return "a.npz"


def star(corners):
    turns = np.linspace(0, 2 * np.pi, corners, endpoint=False)
    radii = 1 + np.arange(corners) % 2
    return tp.Mesh(
        np.column_stack([radii * np.cos(turns), radii * np.sin(turns), 0 * turns]), [range(corners)]
    )


def statues(count, shape):
    return [tp.RigidBody(shape, static=True) for _ in range(count)]


def tap(matter, rate):
    return simulate(matter, tp.Emitter(matter, (0, 0, 0), (0, 0, 1), rate), substeps=1)


def batch(**options):
    tp.run_batch(file("a.py", "def build(a=0, b=0): ..."), "out", **options)


CASES = {
    "Vertices of a mesh": [
        lambda: tp.grid((1, 1), (10**5, 10**5)),
        lambda: tp.Mesh(rows(10**9, 0, 0, 0), TRIANGLES),
        lambda: tp.TetMesh(rows(10**9, 0, 0, 0), [(0, 1, 2, 3)]),
        lambda: tp.ConvexHull(rows(10**9, 0, 0, 0)),
        lambda: tp.load_mesh(file("a.obj", b"\nv " * 20_000_001)),
        lambda: tp.load_mesh(
            file(
                "a.ply", ply(CUBE, TRIANGLES, "binary_big_endian").replace(b"x 8", b"x 21000000"), 22_000_000
            )
        ),
    ],
    "Triangles of a mesh": [
        lambda: tp.Mesh(CUBE, rows(10**9, 0, 1, 2)),
        lambda: tp.load_mesh(file("a.glb", instanced_gltf(3000, 20_000).binary())),
        lambda: tp.load_mesh(file("a.dae", doubling_collada(11, 20_000))),
    ],
    "Tets of a mesh": [
        lambda: tp.tet_box((1, 1, 1), 1000),
        lambda: tp.TetMesh(CUBE, rows(10**9, 0, 1, 2, 4)),
    ],
    "Tets of a filled mesh": [lambda: tp.SoftBody(box_mesh(1), 1e5, cells=1000)],
    "Corners of a concave polygon": [lambda: star(20_000)],
    "Points on a side of a heightfield": [lambda: tp.Heightfield(np.broadcast_to(0, (10**5, 10**5)), (1, 1))],
    "Sites of `fill`": [lambda: tp.fill(tp.Box((200, 200, 100)), 0.01)],
    "Links of a skeleton or a URDF": [
        lambda: tp.Skeleton([tp.Link("a")] * 5001),
        lambda: tp.Skeleton.from_dh(rows(10**9, 1, 0, 0, 0)),
        lambda: tp.load_urdf(file("a.urdf", robot(*map(link, range(5001))))),
    ],
    "Vertices of cloth, ropes and soft bodies": [lambda: tp.Rope(rows(10**9, 0, 0, 0))],
    "Triangles that cloth, ropes or soft bodies could meet": [
        lambda: simulate(patch(), *statues(100, tp.Heightfield(np.zeros((500, 500)), (1, 1))))
    ],
    "Shapes of rigid bodies": [
        lambda: tp.Compound([tp.Compound([BALL] * 500)] * 2001),
        lambda: simulate(*statues(2001, tp.Compound([BALL] * 500))),
    ],
    "Particles, grains and fluid": [lambda: tp.Grains(rows(10**9, 0, 0, 0), 0.01)],
    "Springs": [lambda: tp.Springs(tp.Particles(CUBE), rows(10**9, 0, 1), 1)],
    "Living particles of an emitter": [lambda: tap(tp.Particles([]), 1e12).step()],
    "Particles across an emitter's disc": [lambda: tap(tp.Grains([], 0.01), 1e9)],
    "Substeps times iterations": [lambda: tp.Solver(substeps=10**4, iterations=10**4)],
    "Bytes of a file": [
        lambda: tp.load_mesh(file("a.stl", size=2_000_000_001)),
        lambda: tp.load_tet_mesh(file("a.msh", size=2_000_000_001)),
        lambda: tp.run_batch(file("b.py", size=2_000_000_001), "out"),
        lambda: tp.load_mesh(file("a.gltf", Gltf(CUBE).text(file("a.bin", size=2_000_000_001).name))),
    ],
    "Bytes of a URDF": [lambda: tp.load_urdf(file("a.urdf", size=20_000_001))],
    "Bytes of a table": [lambda: read_targets(file("a.csv", size=200_000_001))],
    "Bytes of a compressed checkpoint": [lambda: simulate().restore(checkpoint((1,), 2_100_000_000))],
    "Numbers of a binary VTU file": [
        lambda: tp.load_tet_mesh(file("a.vtu", packed_vtu("ZLib", zlib.compress(bytes(10**6)), 900, 10**6)))
    ],
    "Placed parts of a glTF or COLLADA scene": [
        lambda: tp.load_mesh(file("a.gltf", many_parts_gltf().text())),
        lambda: tp.load_mesh(file("a.dae", doubling_collada(60, 1))),
    ],
    "Pixels on a side of a picture or a window": [
        lambda: tp.record(simulate(), "a.mp4", 1, size=(10**5, 10**5)),
        lambda: tp.view(simulate(), size=(10**5, 10**5)),
    ],
    "Runs of a batch": [
        lambda: batch(sweep={"a": range(1000), "b": range(1000)}),
        lambda: batch(sweep={"a": range(10**12)}),
        lambda: batch(table=({"a": a} for a in itertools.count())),
        lambda: batch(table=file("a.csv", "a,b\n" + "1,2\n" * 5_000_000)),
    ],
    "damaged": [
        lambda: tp.load_tet_mesh(file("a.vtu", packed_vtu("ZLib", deflated_zeros(900), 1, 48))),
        lambda: tp.load_tet_mesh(file("a.vtu", packed_vtu("LZMA", greedy_lzma(), 1, 48))),
        lambda: simulate().restore(checkpoint((10**9,))),
    ],
}
"""By the row of docs/limits.md; and files that understate what they need."""


def refusal(attempt):
    try:
        attempt()
    except (tp.SceneError, tp.SimulationError) as error:
        return str(error)
    return "accepted"


if __name__ == "__main__":
    simulate()
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + SPARE_MEMORY,) * 2)
    print(json.dumps({name: [*map(refusal, attempts)] for name, attempts in CASES.items()}))
