"""What is set once on a USD prim, and NumPy's arrays as USD's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pxr import Sdf, Usd, UsdGeom, Vt

from taichi_phys.arrays import Floats, Ints
from taichi_phys.geometry.polygons import Polygons
from taichi_phys.output.exports.faces import as_polygons
from taichi_phys.output.exports.shells import Shell

SQUARE = np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)])


def vectors(rows: Floats) -> Any:
    return Vt.Vec3fArray.FromNumpy(np.ascontiguousarray(rows, np.float32))


def extent(points: Floats, radii: Floats | float = 0.0) -> Floats:
    if not len(points):
        return np.zeros((2, 3))
    return np.array([(points - radii).min(axis=0), (points + radii).max(axis=0)])


def _linear(colors: Floats) -> Floats:
    """USD's colours are linear, and ours are sRGB."""
    return np.where(colors <= 0.04045, colors / 12.92, ((colors + 0.055) / 1.055) ** 2.4)


def paint(prim: Any, color: ArrayLike) -> None:
    prim.CreateDisplayColorPrimvar(UsdGeom.Tokens.constant).Set(vectors(_linear(np.array([color], float))))


def paint_each(prim: Any, colors: Floats, frame: int | None) -> None:
    """Its vertices or its instances, from a `frame` on, or for ever."""
    kind, each = Sdf.ValueTypeNames.Color3fArray, UsdGeom.Tokens.vertex
    primvar = UsdGeom.PrimvarsAPI(prim).CreatePrimvar("displayColor", kind, each)
    primvar.Set(vectors(_linear(colors)), Usd.TimeCode.Default() if frame is None else frame)


def surface(mesh: Any, faces: Polygons, frame: int | None = None, whole_uvs: Floats | None = None) -> None:
    """The faces from a `frame` on, or for ever.

    USD would blend floats between two tears, so only the indices of the texture coordinates change. They
    point among those of the cloth when it was whole.
    """
    time = Usd.TimeCode.Default() if frame is None else frame
    mesh.CreateSubdivisionSchemeAttr(UsdGeom.Tokens.none)
    mesh.CreateDoubleSidedAttr(True)
    mesh.CreateFaceVertexCountsAttr().Set(_integers(faces.sizes), time)
    mesh.CreateFaceVertexIndicesAttr().Set(_integers(faces.corners), time)
    if faces.uvs is not None:
        table = np.unique((faces.uvs if whole_uvs is None else whole_uvs) @ (1, 1j))
        kind, each = Sdf.ValueTypeNames.TexCoord2fArray, UsdGeom.Tokens.faceVarying
        primvar = UsdGeom.PrimvarsAPI(mesh).CreatePrimvar("st", kind, each)
        primvar.Set(Vt.Vec2fArray.FromNumpy(np.column_stack([table.real, table.imag]).astype(np.float32)))
        primvar.SetIndices(_integers(table.searchsorted(faces.uvs @ (1, 1j))), time)


def curve(curves: Any, points: int, radius: float) -> None:
    curves.CreateTypeAttr(UsdGeom.Tokens.linear)
    curves.CreateCurveVertexCountsAttr([points])
    curves.CreateWidthsAttr([2 * radius] * points)
    curves.SetWidthsInterpolation(UsdGeom.Tokens.vertex)


def unit_ball(instancer: Any) -> None:
    """What each particle is an instance of."""
    stage, path = instancer.GetPrim().GetStage(), instancer.GetPath()
    ball = UsdGeom.Sphere.Define(stage, path.AppendChild(f"{path.name}_ball"))
    ball.CreateRadiusAttr(1.0)
    ball.CreateExtentAttr(vectors(extent(np.zeros((1, 3)), 1.0)))
    instancer.CreatePrototypesRel().AddTarget(ball.GetPath())


def ground(mesh: Any, middle: Floats, reach: float, color: ArrayLike) -> None:
    _still(mesh, Shell(middle + reach * SQUARE, as_polygons(np.arange(4)[None]), None, np.asarray(color)))


def body(xform: Any, shells: Sequence[Shell], is_visible: bool) -> tuple[Any, Any]:
    """Returns the attributes that move it and turn it."""
    stage, path = xform.GetPrim().GetStage(), xform.GetPath()
    for number, shell in enumerate(shells, 1):
        # Blender makes one object of a transform and its only mesh, under the mesh's name.
        name = f"{path.name}_part{number}" if len(shells) > 1 else path.name
        _still(UsdGeom.Mesh.Define(stage, path.AppendChild(name)), shell)
    if not is_visible:
        xform.CreateVisibilityAttr(UsdGeom.Tokens.invisible)
    return xform.AddTranslateOp().GetAttr(), xform.AddOrientOp().GetAttr()


def _still(mesh: Any, shell: Shell) -> None:
    surface(mesh, shell.faces)
    paint(mesh, shell.color)
    mesh.CreatePointsAttr(vectors(shell.vertices))
    mesh.CreateExtentAttr(vectors(extent(shell.vertices)))
    if shell.normals is not None:
        mesh.CreateNormalsAttr(vectors(shell.normals))
        mesh.SetNormalsInterpolation(UsdGeom.Tokens.faceVarying)


def _integers(values: Ints) -> Any:
    return Vt.IntArray.FromNumpy(np.ascontiguousarray(values, np.int32))
