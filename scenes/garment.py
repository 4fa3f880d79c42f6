"""A garment from a mesh file, scaled to fit: held at the top and swaying, or dropped on or worn by a body."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csgraph
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import taichi_phys as tp

Vectors: TypeAlias = NDArray[np.float64]

BODY_SIZE = 0.8
"""The longest side of a body that the garment is dropped on, in sizes."""

HELD_BAND = 0.07
"""The top share of each piece's height that is pinned."""

CLEARANCE = 0.08
"""Between the hem and the floor, in sizes."""


def build(
    mesh: str = "",
    body: str = "",
    worn: bool = False,
    up: str = "y",
    size: float = 1.0,
    fabric: str = "cotton",
    sway: float = 1.0,
) -> tp.Scene:
    """`mesh` is the garment's file; without it, a skirt. `body` is the file of something to drop it on.

    If it is `worn`, both files share their coordinates. `up` is their upward axis, which for garments is
    mostly Y. `size` is the garment's longest side, m, and `sway` scales the dancing.
    """
    if not 0 < size < np.inf:
        raise tp.SceneError(f"garment: size must be a length greater than 0, not {size}.")
    if worn and not (mesh and body):
        raise tp.SceneError("garment: worn needs both a mesh and a body. Set both files.")
    shape = tp.load_mesh(mesh, scale=1, up=up) if mesh else skirt()
    scale, material = size / (np.ptp(bounds(shape), axis=0).max() or 1), tp.fabrics.named(fabric)
    look: dict[str, Any] = {"fabric": material, "color": "#2a8cad", "name": "garment"}

    def dance(time: float) -> tuple[Vectors, Vectors]:
        strength = sway * min(time, 1.0) ** 2 * (3 - 2 * min(time, 1.0))
        turn = Rotation.from_euler("z", 0.5 * strength * np.sin(3 * time)).as_quat()
        return np.array([0.1 * size * strength * np.sin(2.5 * time), 0, 0]), turn

    scene = tp.Scene()
    scene.add(tp.Ground())
    if worn:
        figure = tp.load_mesh(body, scale=1, up=up)
        origin = foot(figure)
        origin[2] = min(origin[2], foot(shape)[2])
        scene.add(tp.RigidBody(moved(figure, origin, scale), motion=dance, color="#d8c4ae", name="body"))
        scene.add(tp.Cloth(moved(shape, origin, scale), **look))
    elif body:
        figure = tp.load_mesh(body, scale=1, up=up)
        figure = moved(figure, foot(figure), BODY_SIZE * size / (np.ptp(bounds(figure), axis=0).max() or 1))
        scene.add(tp.RigidBody(figure, motion=dance, color="#d8c4ae", name="body"))
        above = 0, 0, bounds(figure)[1, 2] + CLEARANCE * size / 4
        scene.add(tp.Cloth(moved(shape, foot(shape), scale), position=above, **look))
    else:
        shape = moved(shape, foot(shape), scale)
        pins = top_of_each_piece(shape)
        drop = KDTree(shape.vertices[pins]).query(shape.vertices[np.unique(shape.faces)])[0].max()
        lift = 0, 0, drop + CLEARANCE * size - shape.vertices[np.intersect1d(pins, shape.faces), 2].min()

        def hold(time: float) -> Vectors:
            shift, turn = dance(time)
            return Rotation.from_quat(turn).apply(shape.vertices[pins] + lift) + shift

        scene.add(tp.Cloth(shape, position=lift, pins=pins, pin_motion=hold, **look))
    return scene


def bounds(mesh: tp.Mesh) -> Vectors:
    used = mesh.vertices[np.unique(mesh.faces)]
    return np.array([used.min(axis=0), used.max(axis=0)])


def foot(mesh: tp.Mesh) -> Vectors:
    """The middle of the bottom of its box."""
    low, high = bounds(mesh)
    return np.append((low + high)[:2] / 2, low[2])


def moved(mesh: tp.Mesh, origin: Vectors, scale: float) -> tp.Mesh:
    return mesh.with_vertices((mesh.vertices - origin) * scale)


def top_of_each_piece(mesh: tp.Mesh) -> NDArray[np.intp]:
    count, heights = len(mesh.vertices), mesh.vertices[:, 2]
    edges = mesh.faces.ravel(), np.roll(mesh.faces, 1, axis=1).ravel()
    graph = coo_array((np.ones(mesh.faces.size), edges), shape=(count, count))
    pieces, piece = csgraph.connected_components(graph, directed=False)
    tops, bottoms = np.full(pieces, -np.inf), np.full(pieces, np.inf)
    np.maximum.at(tops, piece, heights)
    np.minimum.at(bottoms, piece, heights)
    return np.flatnonzero(heights >= (tops - HELD_BAND * (tops - bottoms))[piece])


def skirt(around: int = 96, down: int = 40) -> tp.Mesh:
    """A cone, cut wide enough to fall in folds."""
    ring, step = np.indices((down, around)).reshape(2, -1)
    drop, angle = ring / (down - 1), 2 * np.pi * step / around
    radius = 0.14 + 0.36 * drop
    vertices = np.column_stack([radius * np.cos(angle), radius * np.sin(angle), -0.7 * drop])
    here, beside = (ring * around + step)[:-around], (ring * around + (step + 1) % around)[:-around]
    return tp.Mesh(vertices, np.column_stack([here, here + around, beside + around, beside]))
