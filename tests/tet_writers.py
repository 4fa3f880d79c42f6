"""Files of tetrahedra. meshio is the independent writer, and what it cannot write is spelt out."""

import itertools
from functools import partial

import meshio
import numpy as np

CUBE = np.indices((2, 2, 2)).reshape(3, -1).T * 1.0
TETS = np.array([np.cumsum([0, *steps]) for steps in itertools.permutations((1, 2, 4))])
"""The six paths from corner to corner. Three are wound backwards."""
TRIANGLES = np.array([face for tet in TETS for face in (tet[:3], tet[1:])])

WRITERS = {
    **{
        f"{version}-{binary}.msh": partial(meshio.gmsh.write, fmt_version=version, binary=binary)
        for version in ("2.2", "4.0", "4.1")
        for binary in (False, True)
    },
    **{
        f"{version}-{binary}.vtk": partial(meshio.vtk.write, fmt_version=version, binary=binary)
        for version in ("4.2", "5.1")
        for binary in (False, True)
    },
    **{f"{how}.vtu": partial(meshio.vtu.write, compression=how) for how in (None, "zlib", "lzma")},
    "text.vtu": partial(meshio.vtu.write, binary=False),
    "medit.mesh": meshio.medit.write,
    "tetgen.node": meshio.tetgen.write,
    "tetgen.ele": meshio.tetgen.write,
}


def written(folder, name, points=CUBE, cells=(("triangle", TRIANGLES), ("tetra", TETS))):
    tags = [np.full(len(nodes), block + 1) for block, (_, nodes) in enumerate(cells)]
    mesh = meshio.Mesh(points, list(cells))
    if name.startswith("4.1"):  # this version files each node and cell under an entity of the model
        mesh.point_data["gmsh:dim_tags"] = np.where(np.arange(len(points))[:, None] < 3, (2, 1), (3, 2))
        mesh.cell_data.update({"gmsh:physical": tags, "gmsh:geometrical": tags})
    WRITERS[name](folder / name, mesh)
    return folder / name


def vtu_in_pieces():
    """Each tet is a piece, and its data is appended raw."""
    pieces, appended = "", b""
    for tet in TETS:
        tags = []
        for name, kind, values in [
            ("Points", "Float32", CUBE[tet].astype(">f4")),
            ("connectivity", "Int32", np.arange(4).astype(">i4")),
            ("offsets", "Int64", np.array([4], ">i8")),
            ("types", "UInt8", np.array([10], "u1")),
        ]:
            tags.append(
                f'<DataArray Name="{name}" type="{kind}" format="appended" offset="{len(appended)}"/>'
            )
            appended += values.nbytes.to_bytes(4, "big") + values.tobytes()
        pieces += '<Piece NumberOfPoints="4"><Points>{}</Points><Cells>{}{}{}</Cells></Piece>'.format(*tags)
    head = f'<VTKFile byte_order="BigEndian"><UnstructuredGrid>{pieces}</UnstructuredGrid>'
    tail = b'<AppendedData encoding="raw">\n_' + appended + b"\n</AppendedData></VTKFile>"
    return head.encode() + tail
