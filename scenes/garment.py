"""A garment from a mesh file, scaled to fit, held at the top and swaying. Without a file, a skirt."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csgraph
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import taichi_phys as tp

HELD_BAND = 0.07
"""The top share of each piece's height that is pinned."""

CLEARANCE = 0.08
"""Between the hem and the floor, in sizes."""


def build(
    mesh: str = "", up: str = "y", size: float = 1.0, fabric: str = "cotton", sway: float = 1.0
) -> tp.Scene:
    """`up` is the file's upward axis; garments are mostly saved with Y up. `size` is the longest side, m."""
    shape = fitted(tp.load_mesh(mesh, up=up) if mesh else skirt(), size)
    pins = top_of_each_piece(shape)
    drop = KDTree(shape.vertices[pins]).query(shape.vertices[np.unique(shape.faces)])[0].max()
    lift = np.array(
        [0, 0, drop + CLEARANCE * size - shape.vertices[np.intersect1d(pins, shape.faces), 2].min()]
    )
    held = shape.vertices[pins] + lift

    def dance(time: float) -> NDArray[np.float64]:
        strength = sway * min(time, 1.0) ** 2 * (3 - 2 * min(time, 1.0))
        turned: NDArray[np.float64] = Rotation.from_euler("z", 0.5 * strength * np.sin(3 * time)).apply(held)
        return turned + np.array([0.1 * size * strength * np.sin(2.5 * time), 0, 0])

    scene = tp.Scene()
    scene.add(tp.Ground())
    material = tp.fabrics.named(fabric)
    scene.add(
        tp.Cloth(
            shape,
            fabric=material,
            position=lift,
            pins=pins,
            pin_motion=dance,
            color="#2a8cad",
            name="garment",
        )
    )
    return scene


def fitted(mesh: tp.Mesh, size: float) -> tp.Mesh:
    """Scaled, with the middle of its top at the origin."""
    if not 0 < size < np.inf:
        raise tp.SceneError(f"garment: size must be a length greater than 0, not {size}.")
    used = mesh.vertices[np.unique(mesh.faces)]
    low, high = used.min(axis=0), used.max(axis=0)
    top = np.append((low + high)[:2] / 2, high[2])
    return tp.Mesh((mesh.vertices - top) * size / ((high - low).max() or 1), mesh.faces, uvs=mesh.uvs)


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
