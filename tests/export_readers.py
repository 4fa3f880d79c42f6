"""Exports, read by other people's libraries and by docs/formats.md alone.

Each reader gives a list of frames. A frame has a `Piece` for each object, by the object's number.
"""

import json
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import meshio
import numpy as np
import trimesh
from pxr import Usd, UsdGeom
from scipy.spatial.transform import Rotation


class Piece(NamedTuple):
    """What a format does not hold is None."""

    positions: np.ndarray
    velocities: np.ndarray | None = None
    cells: list | None = None
    """Polygons, links or tets, as lists of the piece's own vertices."""
    uvs: np.ndarray | None = None
    """For each corner of each cell."""
    radii: np.ndarray | None = None
    ids: np.ndarray | None = None
    strains: np.ndarray | None = None


def split(corners, sizes):
    return [part.tolist() for part in np.split(np.asarray(corners), np.cumsum(sizes)[:-1])]


def series(path):
    """The files of `NAME.SUFFIX`, and the index that lists them."""
    index = json.loads(Path(f"{path}.series").read_text())
    return [path.with_name(file["name"]) for file in index["files"]], index


def obj_objects(file):
    """A plain reading of the standard, which keeps apart what trimesh would merge."""
    points, uvs, objects = [], [], []
    for line in file.read_text("utf-8").splitlines():
        keyword, *words = line.split("#")[0].split() or ["#"]
        assert keyword in ("#", "o", "v", "vt", "f", "l", "p") and not line.endswith("\\")
        if keyword == "o":
            (name,) = words
            objects.append((name, len(points), [], []))
        elif keyword in ("v", "vt"):
            (points if keyword == "v" else uvs).append([float(word) for word in words])
        elif words:
            corners = [[int(index) - 1 for index in word.split("/")] for word in words]
            objects[-1][2].append([corner[0] - objects[-1][1] for corner in corners])
            objects[-1][3].extend(uvs[corner[1]] for corner in corners if len(corner) > 1)
    ends = [first for _, first, _, _ in objects[1:]] + [len(points)]
    return [
        (name, Piece(np.reshape(points[first:end], (-1, 3)), cells=cells, uvs=np.array(own) if own else None))
        for (name, first, cells, own), end in zip(objects, ends, strict=True)
    ]


def read_obj(path):
    files, index = series(path)
    numbers = [entry["number"] for entry in index["objects"]]
    return [dict(zip(numbers, (piece for _, piece in obj_objects(file)), strict=True)) for file in files]


def pieces_of(index, owners, cells, uvs=None, **of_points):
    """One mesh, parted by its points' `object`."""
    pieces, corners = {}, np.array([corner for cell in cells for corner in cell], int)
    for number in (entry["number"] for entry in index["objects"]):
        rows = np.flatnonzero(owners == number)
        pieces[number] = Piece(
            cells=[[corner - rows[0] for corner in cell] for cell in cells if owners[cell[0]] == number],
            uvs=None if uvs is None else uvs[owners[corners[: len(uvs)]] == number],
            **{name: values[rows] for name, values in of_points.items()},
        )
    return pieces


def read_ply(path):
    """With trimesh's parser, short of where it cuts polygons and splits seams."""
    files, index = series(path)

    def frame(file):
        with file.open("rb") as stream:
            elements, is_ascii, _ = trimesh.exchange.ply._parse_header(stream)
            (trimesh.exchange.ply._ply_ascii if is_ascii else trimesh.exchange.ply._ply_binary)(
                elements, stream
            )

        def columns(element, names):
            return np.column_stack([elements[element]["data"][name] for name in names.split()])

        def lists(name):
            rows = elements["face"]["data"][name]
            return [np.ravel(row) for row in (rows if is_ascii else rows["f1"])]

        cells = [row.astype(int).tolist() for row in lists("vertex_indices")] if "face" in elements else []
        uvs = None
        if cells and "texcoord" in elements["face"]["properties"]:
            uvs = np.concatenate(lists("texcoord")).reshape(-1, 2)
        elif "s" in elements["vertex"]["properties"]:
            uvs = columns("vertex", "s t")[np.concatenate(cells)]
        links = columns("edge", "vertex1 vertex2").astype(int).tolist() if "edge" in elements else []
        owners, radii, strains = columns("vertex", "object radius strain").T
        positions, velocities = columns("vertex", "x y z"), columns("vertex", "vx vy vz")
        data = {"positions": positions, "velocities": velocities, "radii": radii, "strains": strains}
        return pieces_of(index, owners, cells + links, uvs, **data)

    return [frame(file) for file in files]


def read_vtk(path):
    files, index = series(path.with_suffix(".vtu") if path.suffix == ".pvd" else path)
    if path.suffix == ".pvd":
        files = [path.with_name(entry.get("file")) for entry in ElementTree.parse(path).iter("DataSet")]

    def frame(mesh):
        cells = [cell for block in mesh.cells for cell in block.data.tolist()]
        owners, radii, strains = (mesh.point_data[name].ravel() for name in ("object", "radius", "strain"))
        data = {"velocities": mesh.point_data["velocity"], "radii": radii, "strains": strains}
        uvs = mesh.point_data["uv"][np.concatenate(cells)] if "uv" in mesh.point_data else None
        return pieces_of(index, owners, cells, uvs, positions=mesh.points, **data)

    return [frame(meshio.read(file)) for file in files]


def read_npz(path):
    """A body's piece is its origin."""
    with np.load(path, allow_pickle=False) as archive:
        stored = dict(archive)
    objects = json.loads(str(stored["header"]))["objects"]

    def piece(entry, frame):
        if "row" in entry:
            return Piece(
                *(stored[f"body_{name}"][frame, [entry["row"]]] for name in ("positions", "velocities"))
            )
        own = {
            name.split(".")[1]: values
            for name, values in stored.items()
            if name.startswith(f"{entry['key']}.")
        }
        varies = "starts" in own
        rows = slice(*own["starts"][frame : frame + 2]) if varies else frame
        cells = own["faces"][frame] if varies and "faces" in own else own.get("tets", own.get("faces"))
        return Piece(
            own["positions"][rows],
            own["velocities"][rows],
            None if cells is None else cells.tolist(),
            own["uvs"].reshape(-1, 2) if "uvs" in own else None,
            own["radii"][rows if varies else ...] if "radii" in own else None,
            own["ids"][rows] if "ids" in own else None,
        )

    shown = [entry for entry in objects if "joint_names" not in entry]
    return [
        {entry["number"]: piece(entry, frame) for entry in shown} for frame in range(len(stored["times"]))
    ]


def read_usd(path):
    stage = Usd.Stage.Open(str(path))
    stage.Reload()
    prims = {prim.GetCustomDataByKey("number"): prim for prim in stage.Traverse()}

    def piece(prim, time):
        def value(name):
            given = prim.GetAttribute(name).Get(time)
            return None if given is None else np.array(given)

        if prim.IsA(UsdGeom.PointInstancer):
            instancer = UsdGeom.PointInstancer(prim)
            places = np.array(instancer.ComputeInstanceTransformsAtTime(time, time)).reshape(-1, 4, 4)
            ball = UsdGeom.Sphere(stage.GetPrimAtPath(instancer.GetPrototypesRel().GetTargets()[0]))
            radii = places[:, 0, 0] * ball.GetRadiusAttr().Get()
            return Piece(places[:, 3, :3], value("velocities").reshape(-1, 3), radii=radii, ids=value("ids"))
        if prim.IsA(UsdGeom.BasisCurves):
            links = [[point, point + 1] for point in range(*value("curveVertexCounts") - 1)]
            return Piece(value("points"), value("velocities"), links, radii=value("widths") / 2)
        if not prim.IsA(UsdGeom.Mesh):
            parts = [piece(child, time) for child in prim.GetChildren()]
            return parts[0] if len(parts) == 1 else Piece(np.concatenate([part.positions for part in parts]))
        placing = np.array(UsdGeom.Xformable(prim).ComputeLocalToWorldTransform(time))
        uvs = UsdGeom.PrimvarsAPI(prim).GetPrimvar("st")
        return Piece(
            value("points") @ placing[:3, :3] + placing[3, :3],
            value("velocities"),
            split(value("faceVertexIndices"), value("faceVertexCounts")),
            np.array(uvs.ComputeFlattened(time)) if uvs else None,
        )

    times = range(int(stage.GetStartTimeCode()), int(stage.GetEndTimeCode()) + 1)
    return [{n: piece(prim, time) for n, prim in prims.items() if n is not None} for time in times]


READERS = {
    **dict.fromkeys([".usdc", ".usda"], read_usd),
    **dict.fromkeys([".vtk", ".pvd"], read_vtk),
    ".obj": read_obj,
    ".ply": read_ply,
    ".npz": read_npz,
}


def read(path):
    return READERS[Path(path).suffix](Path(path))


def placed(points, position, orientation):
    return Rotation.from_quat(orientation).apply(np.array(points, float)) + position
