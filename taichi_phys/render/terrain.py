"""A heightfield, drawn as a block of land."""

import numpy as np

from taichi_phys.arrays import Floats, unit
from taichi_phys.geometry.mesh import grid
from taichi_phys.geometry.primitives import Skin
from taichi_phys.render.palette import ramp
from taichi_phys.scene.shapes import Heightfield

MOST_POINTS = 513
"""Along a side. A finer table is thinned out."""

BY_HEIGHT = (0.42, 0.56, 0.36), (0.55, 0.63, 0.4), (0.7, 0.68, 0.48)
ROCK, SOIL = (0.6, 0.55, 0.49), (0.5, 0.42, 0.35)

BARE = 0.85, 0.6
"""Rock shows more and more as the upward part of the normal falls from the first to the second."""

BASE = 0.02
"""Of its shorter side: how far the block goes below its lowest point, which keeps a backdrop off it."""


def thinned(field: Heightfield, most: int) -> Floats:
    """(columns, rows, 3): its points, at most so many along each side."""
    heights = np.asarray(field.heights, float)
    picks = [np.linspace(0, count - 1, min(count, most)).round().astype(int) for count in heights.shape]
    sides = zip(picks, np.asarray(field.size, float), strict=True)
    x, y = np.meshgrid(*((pick / pick[-1] - 0.5) * side for pick, side in sides), indexing="ij")
    return np.stack([x, y, heights[np.ix_(*picks)]], axis=-1)


def slopes(points: Floats) -> Floats:
    """(columns, rows, 2): how fast the height rises along X and Y."""
    return np.moveaxis(np.array(np.gradient(points[..., 2], points[:, 0, 0], points[0, :, 1])), 0, -1)


def land(field: Heightfield) -> tuple[Skin, Floats]:
    """With a colour for each vertex."""
    points = thinned(field, MOST_POINTS)
    top = points.reshape(-1, 3)
    up = unit(np.column_stack([-slopes(points).reshape(-1, 2), np.ones(len(top))]))
    vertices, normals, faces = [top], [up], [grid(field.size, points.shape[:2]).faces]
    base = top[:, 2].min() - BASE * np.min(field.size)
    rims = points[:, 0], points[-1], points[::-1, -1], points[0, ::-1]
    for rim, outward in zip(rims, [(0, -1, 0), (1, 0, 0), (0, 1, 0), (-1, 0, 0)], strict=True):
        count, first = len(rim), sum(map(len, vertices))
        quads = first + np.arange(count - 1)[:, None] + (0, count, count + 1, 0, count + 1, 1)
        vertices += [rim, rim * (1, 1, 0) + (0, 0, base)]
        normals.append(np.tile(outward, (2 * count, 1)))
        faces.append(quads.reshape(-1, 3))
    skin = Skin(np.concatenate(vertices), np.concatenate(normals), np.concatenate(faces))
    return skin, np.concatenate([_colors(top[:, 2], up), np.tile(SOIL, (len(skin.vertices) - len(top), 1))])


def _colors(heights: Floats, normals: Floats) -> Floats:
    grass = ramp(BY_HEIGHT, (heights - heights.min()) / (np.ptp(heights) or 1))
    bare = np.interp(normals[:, 2:], BARE[::-1], (1, 0))
    return np.asarray(grass + bare * (np.array(ROCK) - grass))
