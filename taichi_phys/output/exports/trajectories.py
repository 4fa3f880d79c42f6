"""Trajectories in a NumPy archive. docs/formats.md gives the layout."""

import json
import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from taichi_phys.arrays import Array
from taichi_phys.geometry.tets import TetMesh
from taichi_phys.output.exports.cast import Cast, Posed, Role
from taichi_phys.output.exports.exporter import Exporter
from taichi_phys.output.moments import Moment
from taichi_phys.particles.sheet import Sheet
from taichi_phys.particles.soft_solid import SoftSolid
from taichi_phys.scene.robot_parts import RobotLink

FORMAT, VERSION = "taichi_phys trajectories", 1


@dataclass
class _Spool:
    """An array that grows on the disk."""

    file: Path
    kind: str
    row: tuple[int, ...]
    count: int = 0


class Trajectories(Exporter):
    readings = "velocities", "speeds", "postures"

    def begin(self, cast: Cast) -> None:
        super().begin(cast)
        self._spools: dict[str, _Spool] = {}
        self._rows = {role: row for row, role in enumerate(cast.bodies.values())}

    def write(self, moment: Moment) -> None:
        cast, snapshot, is_first = self._cast, moment.snapshot, not self._spools
        self._add("times", [snapshot.time], "<f8")
        for posed in cast.posed(moment):
            self._add_points(posed.role, positions=posed.positions, velocities=posed.velocities)
            if posed.role.varies and isinstance(posed.points, Sheet):
                self._add(f"{posed.role.key}.faces", [posed.points.faces()], "<i4")
            if is_first:
                self._add_mesh(posed)
        for role, cloud in zip(cast.clouds, snapshot.clouds, strict=True):
            self._add_points(role, positions=cloud.positions, velocities=cloud.velocities)
            if role.varies:
                self._add(f"{role.key}.ids", cloud.ids, "<i8")
            if role.varies or is_first:
                self._add(f"{role.key}.radii", cloud.radii, "<f4")
        if solids := list(cast.bodies):
            velocities, spins = moment.readings["speeds"][:, solids]
            self._add("body_positions", [snapshot.poses.positions[solids]], "<f8")
            self._add("body_orientations", [snapshot.poses.orientations[solids]], "<f8")
            self._add("body_velocities", [velocities], "<f4")
            self._add("body_angular_velocities", [spins], "<f4")
        postures = moment.readings["postures"]
        for role in cast.robots:
            (q, rates), postures = np.hsplit(postures, [len(role.item.skeleton.joint_names)])
            self._add(f"{role.key}.q", [q], "<f8")
            self._add(f"{role.key}.velocities", [rates], "<f8")

    def seal(self) -> None:
        with zipfile.ZipFile(self._file, "w") as archive:
            with archive.open("header.npy", "w") as member:
                np.save(member, np.array(json.dumps(self._header())))
            for name, spool in self._spools.items():
                layout = {"descr": spool.kind, "fortran_order": False, "shape": (spool.count, *spool.row)}
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array_header_1_0(member, layout)
                    with spool.file.open("rb") as rows:
                        shutil.copyfileobj(rows, member)
                spool.file.unlink()

    def _header(self) -> dict[str, Any]:
        cast, objects = self._cast, []
        for role in (role for role in cast.roles.values() if role not in cast.grounds):
            objects.append(entry := role.described())
            if role in self._rows:
                entry["row"] = self._rows[role]
            if isinstance(role.item, RobotLink):
                entry["robot"] = cast.roles[role.item._robot].key
            if role in cast.robots:
                entry["joint_names"] = list(role.item.skeleton.joint_names)
        return {"format": FORMAT, "version": VERSION, "fps": cast.fps, "dt": cast.dt, "objects": objects}

    def _add_points(self, role: Role, positions: Array, velocities: Array) -> None:
        """Where their count varies, the frames' rows lie end to end, and `starts` says where each begins."""
        rows = self._add(f"{role.key}.positions", positions if role.varies else positions[None], "<f8")
        self._add(f"{role.key}.velocities", velocities if role.varies else velocities[None], "<f4")
        if role.varies:
            name = f"{role.key}.starts"
            self._add(name, [rows] if name in self._spools else [0, rows], "<i8")

    def _add_mesh(self, posed: Posed) -> None:
        key, mesh = posed.role.key, getattr(posed.role.item, "mesh", None)
        if isinstance(posed.points, SoftSolid):
            self._add(f"{key}.faces", posed.points.faces, "<i4")
        elif isinstance(posed.points, Sheet) and not posed.role.varies:
            self._add(f"{key}.faces", posed.points.faces(), "<i4")
        if isinstance(mesh, TetMesh):
            self._add(f"{key}.tets", mesh.tets, "<i4")
        elif mesh is not None and mesh.uvs is not None:
            self._add(f"{key}.uvs", mesh.uvs, "<f8")

    def _add(self, name: str, rows: ArrayLike, kind: str) -> int:
        """Returns how many there now are."""
        values = np.ascontiguousarray(rows, kind)
        if name not in self._spools:
            self._spools[name] = _Spool(self.staging.folder / str(len(self._spools)), kind, values.shape[1:])
        spool = self._spools[name]
        with spool.file.open("ab") as file:
            file.write(values.ravel().data)
        spool.count += len(values)
        return spool.count
