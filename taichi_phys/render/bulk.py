"""The form of a heap or a body of liquid, which spheres that are each lit alike would not show.

Their volume is spread on a grid and blurred. Its slope is the surface's normal, and where it is high,
little light gets in.
"""

import math

import numpy as np
from scipy import ndimage

from taichi_phys.arrays import Floats
from taichi_phys.render.clouds import FAR_REACH, core_rows
from taichi_phys.runtime.compiler import launch
from taichi_phys.runtime.language import (
    FloatArray,
    IntArray,
    Template,
    Vec3,
    Vec4,
    Vec4Array,
    func,
    kernel,
    ti,
)

CELL = 2.5
"""The least side of a cell, in radii."""

MOST_CELLS, BORDER = 500_000, 6
FULL = 1 << 20
"""The volume of a cell. Sums are in integers, so that their order does not matter."""

PACKED = 0.55
"""The share of a heap that its spheres fill."""

DEEPEST_SHADE = 0.35


def relief(centres: Floats, radii: Floats, smoothness: Floats) -> Floats:
    """For each sphere, the outward normal times how far it replaces the sphere's own, and a brightness."""
    rows = core_rows(centres, FAR_REACH)
    low, high = centres[rows].min(axis=0), centres[rows].max(axis=0)
    # Cells change size in steps and stay on a grid, so that a still heap does not shimmer.
    cell = 1.25 ** math.ceil(math.log(CELL * float(np.mean(radii[rows])), 1.25))
    while np.prod((high - low) / cell + 2 * BORDER) > MOST_CELLS:
        cell *= 1.25
    corner = np.floor(low / cell) - BORDER
    shape = (np.ceil(high / cell) + BORDER - corner).astype(int).tolist()
    balls = np.empty((len(centres), 4), np.float32)
    np.subtract(centres, corner * cell, out=balls[:, :3])
    balls[:, 3] = radii
    balls *= np.float32(1 / cell)
    volumes = np.zeros(math.prod(shape), np.int32)
    launch(_spread, balls, volumes, *shape)
    packing = ndimage.gaussian_filter(volumes.reshape(shape) * np.float32(1 / (FULL * PACKED)), 1, radius=2)
    field = np.stack([*np.gradient(packing), packing], axis=-1)
    launch(_gather, balls, smoothness, field.reshape(-1, 4), *shape)
    return balls


@func
def _is_inside(at: Vec3, size_x: int, size_y: int, size_z: int) -> int:
    return (at >= 0).all() and (at < ti.Vector([size_x, size_y, size_z]) - 1).all()


@func
def _corner(at: Vec3, corner: Template, size_y: int, size_z: int) -> Template:
    """The index of one of the eight grid points round a position, and its weight."""
    point = ti.cast(at, int) + ti.Vector([corner >> 2, corner >> 1 & 1, corner & 1])
    weights = 1 - abs(at - point)
    return (point.x * size_y + point.y) * size_z + point.z, weights.x * weights.y * weights.z


@kernel
def _spread(balls: Vec4Array, volumes: IntArray, size_x: int, size_y: int, size_z: int) -> None:
    for index in range(balls.shape[0]):
        ball = balls[index]
        if _is_inside(ball.xyz, size_x, size_y, size_z):
            volume = min(4 / 3 * math.pi * ball.w**3, 1.0) * FULL
            for corner in ti.static(range(8)):
                point, weight = _corner(ball.xyz, corner, size_y, size_z)
                volumes[point] += int(weight * volume + 0.5)


@kernel
def _gather(
    balls: Vec4Array, smoothness: FloatArray, field: Vec4Array, size_x: int, size_y: int, size_z: int
) -> None:
    """Replace each ball by its relief."""
    for index in range(balls.shape[0]):
        at, here = balls[index].xyz, Vec4(0.0)
        if _is_inside(at, size_x, size_y, size_z):
            for corner in ti.static(range(8)):
                point, weight = _corner(at, corner, size_y, size_z)
                here += weight * field[point]
        # A thin layer has no slope through it, and most likely lies on something.
        outward = (Vec3(0.0, 0.0, 0.1 * here.w) - here.xyz).normalized(1e-9)
        belonging = ti.math.smoothstep(0.02, 0.2, here.w)
        brightness = 1 - DEEPEST_SHADE * ti.math.smoothstep(0.7, 1.2, here.w)
        balls[index] = Vec4(outward * belonging * smoothness[index], brightness)
