"""OpenUSD: a prim for each object, with a time sample for each frame."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from pxr import Gf, Sdf, Tf, Usd, UsdGeom, Vt

from taichi_phys.arrays import Floats
from taichi_phys.geometry.polygons import Polygons
from taichi_phys.output.exports import names, usd_prims
from taichi_phys.output.exports.cast import Cast, Posed, Role
from taichi_phys.output.exports.exporter import FORMAT, VERSION, Exporter
from taichi_phys.output.exports.usd_prims import extent, vectors
from taichi_phys.output.moments import Moment
from taichi_phys.particles.cloud import Cloud
from taichi_phys.scene.robot_parts import RobotLink
from taichi_phys.scene.rope import Rope

ROOT = "/World"

UNSAVED_ROWS, SAMPLE_ROWS = 400_000, 20
"""Saving a binary layer appends its new samples and frees them. That is done after so many points, among
which a single sample counts for so many."""

GROUND_REACH = 5.0
"""A ground is a square, which reaches this many sizes of the first frame from its middle."""


class UsdStage(Exporter):
    readings = ("velocities",)
    _stage: Any = None

    def begin(self, cast: Cast) -> None:
        super().begin(cast)
        self._frames = self._unsaved = 0
        self._faces: dict[Role, Polygons] = {}
        self._binary = self._file.with_suffix(".usdc")
        with _as_disk_errors():
            self._stage = stage = Usd.Stage.CreateNew(str(self._binary))
        UsdGeom.SetStageUpAxis(stage, UsdGeom.Tokens.z)
        UsdGeom.SetStageMetersPerUnit(stage, UsdGeom.LinearUnits.meters)
        stage.SetTimeCodesPerSecond(cast.fps)
        stage.SetFramesPerSecond(cast.fps)
        stage.SetDefaultPrim(UsdGeom.Xform.Define(stage, ROOT).GetPrim())
        stage.GetRootLayer().customLayerData = {
            "format": FORMAT,
            "version": VERSION,
            "startSeconds": cast.start,
        }
        self._prims = {role: self._define(role, UsdGeom.PointInstancer) for role in cast.clouds}
        for role in cast.sets:
            kind = UsdGeom.BasisCurves if isinstance(role.item, Rope) else UsdGeom.Mesh
            self._prims[role] = self._define(role, kind)
        for role in cast.robots:
            self._define(role, UsdGeom.Xform)
        self._shells = cast.shells()
        self._placings = {
            index: usd_prims.body(self._define(role, UsdGeom.Xform), self._shells[index], role.item.visible)
            for index, role in cast.bodies.items()
        }

    def write(self, moment: Moment) -> None:
        cast, (origins, orientations) = self._cast, moment.snapshot.poses
        if not self._frames:
            self._add_grounds(moment)
        for posed in cast.posed(moment):
            self._write_deformable(posed)
        for role, cloud, colors in cast.painted(moment):
            self._write_cloud(role, cloud, colors)
        for index, (translate, orient) in self._placings.items():
            if not (is_still := cast.bodies[index].item.static) or not self._frames:
                *axis, w = orientations[index].tolist()
                time = Usd.TimeCode.Default() if is_still else self._frames
                translate.Set(Gf.Vec3d(*origins[index].tolist()), time)
                orient.Set(Gf.Quatf(w, *axis), time)
                self._unsaved += SAMPLE_ROWS
        self._frames += 1
        if self._unsaved > UNSAVED_ROWS:
            self._save()

    def seal(self) -> None:
        self._stage.SetStartTimeCode(0)
        self._stage.SetEndTimeCode(self._frames - 1)
        self._save()
        if self._file.suffix != ".usda":
            self._file = self._binary
        else:
            with _as_disk_errors():
                if not self._stage.GetRootLayer().Export(str(self._file)):
                    raise OSError("USD could not write its text")
        self._stage = None  # Windows moves no file that is open

    def discard(self) -> None:
        self._stage = None
        super().discard()

    def _save(self) -> None:
        with _as_disk_errors():
            if not self._stage.GetRootLayer().Save():
                raise OSError("USD could not save its layer")
        self._unsaved = 0

    def _define(self, role: Role, kind: Any) -> Any:
        is_link = isinstance(role.item, RobotLink)
        parent = f"{ROOT}/{self._cast.roles[role.item._robot].key}" if is_link else ROOT
        schema = kind.Define(self._stage, Sdf.Path(parent).AppendChild(role.key))
        schema.GetPrim().SetCustomDataByKey("number", role.number)
        if role.item.name is not None:
            schema.GetPrim().SetMetadata("displayName", names.c_string(role.item.name))
        return schema

    def _add_grounds(self, moment: Moment) -> None:
        snapshot, cast = moment.snapshot, self._cast
        parts = [snapshot.points, *(cloud.positions for cloud in snapshot.clouds)]
        for index, shells in self._shells.items():
            reach = max(np.abs(shell.vertices).max() for shell in shells)
            parts.append(snapshot.poses.positions[index] + reach * np.array([[-1], [1]]))
        low, high = extent(np.concatenate(parts))
        reach = GROUND_REACH * (float((high - low).max()) or 1.0)
        for role in cast.grounds:
            middle = np.append((low + high)[:2] / 2, role.item.height)
            color = cast.floor_color if role.item.color is None else role.item.color
            usd_prims.ground(self._define(role, UsdGeom.Mesh), middle, reach, color)

    def _write_deformable(self, posed: Posed) -> None:
        role, prim, time = posed.role, self._prims[posed.role], self._frames
        radius = role.item.radius if isinstance(role.item, Rope) else 0.0
        if not time and posed.colors.ndim == 1:
            usd_prims.paint(prim, posed.colors)
        if isinstance(role.item, Rope):
            if not time:
                usd_prims.curve(prim, len(posed.positions), radius)
        elif (faces := self._cast.faces(posed)) is not self._faces.get(role):
            self._faces[role] = faces
            uvs = getattr(getattr(role.item.mesh, "_polygons", None), "uvs", None)
            usd_prims.surface(prim, faces, time if role.varies else None, uvs)
            if posed.colors.ndim > 1:
                usd_prims.paint_each(prim, posed.colors, time if role.varies else None)
        prim.CreatePointsAttr().Set(vectors(posed.positions), time)
        prim.CreateVelocitiesAttr().Set(vectors(posed.velocities), time)
        prim.CreateExtentAttr().Set(vectors(extent(posed.positions, radius)), time)
        self._unsaved += len(posed.positions) + SAMPLE_ROWS

    def _write_cloud(self, role: Role, cloud: Cloud, colors: Floats) -> None:
        prim, time = self._prims[role], self._frames
        if not time:
            usd_prims.unit_ball(prim)
        if role.varies or not time:
            when = time if role.varies else Usd.TimeCode.Default()
            prim.CreateIdsAttr().Set(Vt.Int64Array.FromNumpy(cloud.ids.astype(np.int64)), when)
            prim.CreateProtoIndicesAttr().Set(Vt.IntArray(len(cloud.ids)), when)
            prim.CreateScalesAttr().Set(vectors(cloud.radii[:, None].repeat(3, axis=1)), when)
        prim.CreatePositionsAttr().Set(vectors(cloud.positions), time)
        prim.CreateVelocitiesAttr().Set(vectors(cloud.velocities), time)
        prim.CreateExtentAttr().Set(vectors(extent(cloud.positions, cloud.radii[:, None])), time)
        usd_prims.paint_each(prim, colors, time)
        self._unsaved += len(cloud.ids) + SAMPLE_ROWS


@contextlib.contextmanager
def _as_disk_errors() -> Iterator[None]:
    try:
        yield
    except Tf.ErrorException as error:
        raise OSError(error.args[0].commentary.strip()) from None
