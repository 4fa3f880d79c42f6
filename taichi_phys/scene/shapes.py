"""The shapes of rigid bodies. The simple ones are centred on their own origin."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from taichi_phys import checks
from taichi_phys.arrays import Flags, Floats, dots, lengths, read_only
from taichi_phys.geometry.hull import Hull, hull_of
from taichi_phys.geometry.limits import VERTICES
from taichi_phys.geometry.mesh import Mesh, grid
from taichi_phys.geometry.surface import surface_of
from taichi_phys.scene import limits


class Shape:
    """The form of a rigid body."""


@dataclass(frozen=True, eq=False)
class Sphere(Shape):
    """A ball, centred on the origin."""

    radius: float
    """m."""

    def __post_init__(self) -> None:
        checks.check_fields(self, radius=checks.positive)


@dataclass(frozen=True, eq=False)
class Box(Shape):
    """A block, centred on the origin. `size` is its full extent."""

    size: ArrayLike
    """The full extent along X, Y and Z, m."""

    def __post_init__(self) -> None:
        checks.check_fields(self, size=checks.several(3, checks.positive))


@dataclass(frozen=True, eq=False)
class Capsule(Shape):
    """A cylinder along Z with round caps, which `length` leaves out."""

    radius: float
    """m."""
    length: float
    """Along Z, without the caps, m."""

    def __post_init__(self) -> None:
        checks.check_fields(self, radius=checks.positive, length=checks.non_negative)


@dataclass(frozen=True, eq=False)
class Cylinder(Shape):
    """A round bar along Z, centred on the origin."""

    radius: float
    """m."""
    length: float
    """Along Z, m."""

    def __post_init__(self) -> None:
        checks.check_fields(self, radius=checks.positive, length=checks.positive)


@dataclass(frozen=True, eq=False)
class ConvexHull(Shape):
    """The least convex solid round some points. They keep their place about the origin."""

    mesh: Mesh | ArrayLike
    """A mesh, or rows of (x, y, z), m."""

    _hull: Hull = field(init=False, repr=False)

    def __post_init__(self) -> None:
        checks.check_fields(self, mesh=VERTICES.on_rows(_mesh_or_points))
        object.__setattr__(self, "_hull", checks.checked("ConvexHull", "mesh", self.mesh, _hull_round))

    @cached_property
    def _surface(self) -> Mesh:
        return Mesh(self._hull.corners, self._hull.triangles)


@dataclass(frozen=True, eq=False)
class Heightfield(Shape):
    """Terrain, centred on the origin. Only for a static or kinematic body."""

    heights: ArrayLike
    """`heights[i, j]` is at the i-th x and the j-th y, m."""
    size: ArrayLike
    """The full extent along X and Y, m."""

    def __post_init__(self) -> None:
        checks.check_fields(self, heights=_heights, size=checks.several(2, checks.positive))

    @cached_property
    def _surface(self) -> Mesh:
        flat = grid(self.size, np.shape(self.heights))
        return Mesh(np.column_stack([flat.vertices[:, :2], np.ravel(self.heights)]), flat.faces)


class Part(NamedTuple):
    """A shape that is no compound, in its body's axes."""

    shape: Shape | Mesh
    position: tuple[float, ...] = (0.0, 0.0, 0.0)
    orientation: tuple[float, ...] = (0.0, 0.0, 0.0, 1.0)

    @property
    def _rotation(self) -> Floats:
        return np.eye(3) if self.orientation[3] == 1 else Rotation.from_quat(self.orientation).as_matrix()

    def _within(self, points: Floats) -> Floats:
        """From the body's axes to its own."""
        return (points - np.asarray(self.position)) @ self._rotation


@dataclass(frozen=True, eq=False)
class Compound(Shape):
    """Shapes that are fixed to each other. Where they overlap, the mass counts twice."""

    parts: Sequence[Any]
    """Each a shape, `(shape, position)` or `(shape, position, orientation)`."""

    def __post_init__(self) -> None:
        checks.check_fields(self, parts=limits.SHAPES.on_rows(_parts))


def parts_of(shape: Shape | Mesh) -> Sequence[Part]:
    return shape.parts if isinstance(shape, Compound) else (Part(shape),)


def mesh_of(shape: Shape | Mesh) -> Mesh | None:
    """The triangles of a part that has no simpler form."""
    if isinstance(shape, ConvexHull | Heightfield):
        return shape._surface
    return shape if isinstance(shape, Mesh) else None


def shape_or_mesh(value: Any) -> Shape | Mesh:
    if not isinstance(value, Mesh):
        return checks.instance_of(Shape, "a shape, such as a Sphere or a Box, or a Mesh")(value)
    if not len(surface_of(value).triangles):
        raise checks.Invalid("is a mesh in which no face has any area. Check its vertices.")
    return value


def _mesh_or_points(value: Any) -> Mesh | Floats:
    if isinstance(value, Mesh):
        return value
    if not checks.numbers_array(value).size:
        raise checks.Invalid("is empty. Give a Mesh, or 4 or more points.")
    return checks.points()(value)


def _hull_round(mesh: Mesh | Floats) -> Hull:
    return hull_of(mesh.vertices[np.unique(mesh.faces)] if isinstance(mesh, Mesh) else mesh)


def _heights(value: Any) -> Floats:
    shape = (value if isinstance(value, np.ndarray) else checks.numbers_array(value)).shape
    if len(shape) != 2 or min(shape) < 2:
        raise checks.Invalid(f"must be a table with 2 or more rows and columns, but has the shape {shape}.")
    limits.HEIGHTS.require(max(shape))
    heights = checks.numbers_array(value)
    if len(bad := np.argwhere(~(np.abs(heights) <= checks.LARGEST_VALUE))):
        raise checks.Invalid(f"holds {heights[tuple(bad[0])]} at {bad[0].tolist()}. Each must be finite.")
    return read_only(heights)


def _parts(value: Any) -> tuple[Part, ...]:
    if not checks.is_sequence(value) or not (entries := list(value)):
        raise checks.Invalid(f"must be a list of one or more (shape, position), not {checks.shown(value)}.")
    given_parts = []
    for index, entry in enumerate(entries):
        given = tuple(entry) if isinstance(entry, tuple | list) else (entry,)
        if not 1 <= len(given) <= 3:
            raise checks.Invalid(f"at index {index} must be (shape, position), with an orientation or not.")
        fields = zip(Part._fields, given, (shape_or_mesh, checks.vector, checks.quaternion), strict=False)
        values: list[Any] = [checks.checked(f"Compound, part {index}", *given) for given in fields]
        given_parts.append(Part(*values))
    limits.SHAPES.require(sum(len(parts_of(outer.shape)) for outer in given_parts))
    return tuple(_within(outer, inner) for outer in given_parts for inner in parts_of(outer.shape))


def _within(outer: Part, inner: Part) -> Part:
    turn = Rotation.from_quat(outer.orientation)
    position = outer.position + turn.apply(inner.position)
    orientation = (turn * Rotation.from_quat(inner.orientation)).as_quat()
    return Part(inner.shape, tuple(position.tolist()), tuple(orientation.tolist()))


def bounds_of(shape: Shape | Mesh) -> Floats:
    """The lowest and the highest corner of the box round it."""
    bounds = np.array([_bounds_of(part.shape, part._rotation) + part.position for part in parts_of(shape)])
    return np.array([bounds[:, 0].min(axis=0), bounds[:, 1].max(axis=0)])


def _bounds_of(shape: Shape | Mesh, rotation: Floats) -> Floats:
    axis = np.abs(rotation[:, 2])
    match shape:
        case Box(size):
            half = np.abs(rotation) @ np.asarray(size, float) / 2
        case Sphere(radius):
            half = np.full(3, radius)
        case Capsule(radius, length):
            half = axis * length / 2 + radius
        case Cylinder(radius, length):
            half = axis * length / 2 + radius * np.sqrt((1 - axis**2).clip(0))
        case _:
            mesh = mesh_of(shape)
            assert mesh is not None
            corners = mesh.vertices[np.unique(mesh.faces)] @ rotation.T
            return np.array([corners.min(axis=0), corners.max(axis=0)])
    return np.array([-half, half])


def contains(shape: Shape | Mesh, points: Floats) -> Flags:
    """In the shape's axes. A mesh and a heightfield are surfaces, and have no inside."""
    return distances_to(shape, points) <= 0


def distances_to(shape: Shape | Mesh, points: Floats) -> Floats:
    """In the shape's axes: negative inside, and infinite for a surface. A hull's is to its faces' planes."""
    radial, axial = np.hypot(points[:, 0], points[:, 1]), np.abs(points[:, 2])
    match shape:
        case Box(size):
            beyond = np.abs(points) - np.asarray(size, float) / 2
        case Cylinder(radius, length):
            beyond = np.column_stack([radial - radius, axial - length / 2])
        case Sphere(radius):
            return np.asarray(np.hypot(radial, axial) - radius)
        case Capsule(radius, length):
            return np.asarray(np.hypot(radial, (axial - length / 2).clip(0)) - radius)
        case ConvexHull(_hull=hull):
            reaches = dots(hull.normals, hull.corners[hull.loops[hull.loop_sizes.cumsum() - 1]])
            distances = np.full(len(points), -np.inf)
            for normal, reach in zip(hull.normals, reaches, strict=True):
                distances = np.maximum(distances, points @ normal - reach)
            return distances
        case Compound(parts):
            return np.asarray(np.min([distances_to(p.shape, p._within(points)) for p in parts], axis=0))
        case _:
            return np.full(len(points), np.inf)
    return np.asarray(lengths(beyond.clip(0)) + beyond.max(axis=1).clip(max=0))
