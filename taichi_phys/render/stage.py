"""A draw list on the device, with what the camera and the sun each see of it."""

import math

import numpy as np

from taichi_phys.arrays import Floats
from taichi_phys.render import view as views
from taichi_phys.render.clouds import FAR_REACH, core_rows
from taichi_phys.render.discs import FAR
from taichi_phys.render.drawlist import DrawList
from taichi_phys.render.palette import SOLID
from taichi_phys.render.spheres import balls_of, shown_radii
from taichi_phys.render.tiles import TILE_BITS
from taichi_phys.render.view import NEAR, View, axes_along
from taichi_phys.render.visibility import SAMPLE_X, SAMPLE_Y, Visibility
from taichi_phys.runtime.language import Template, Vec3, Vec4, func, ti
from taichi_phys.runtime.memory import Memory

SHADOW_PIXELS = 512

SPRAY = 0.08
"""The shadow map reaches this share beyond a sample of the spheres, to take in most of the others."""

EYE, LIGHT, FLOOR, FLOOR_COLOR, HAZE, SKY = range(6)
RAY, SUN, SETUP_ROWS = 6, 9, 12
"""The rows of `setup`.

EYE     its position
LIGHT   the direction to the sun, and the size of a shadow pixel
FLOOR   a corner of its pattern, and the side of a square: zero if there is no floor
HAZE    the distances at which it starts and ends
RAY     three rows: a ray of unit depth is x·first + y·second + third
SUN     three rows: the shadow map's x, y and depth of a position
"""


class Stage:
    def __init__(self, memory: Memory, width: int, height: int) -> None:
        self._memory = memory
        self.seen = Visibility(memory, width, height)
        self.lit = Visibility(memory, SHADOW_PIXELS, SHADOW_PIXELS)
        self.setup = memory.zeros(SETUP_ROWS, 4)
        self.faces = memory.zeros(0, 4, dtype=int)
        self.balls, self.paints, self.reliefs = (memory.zeros(0, 4) for _ in range(3))
        """For each sphere. A ball is a centre and the radius as it is shown, which a speck has negative."""
        self.specks = np.zeros(0, int)

    def set(self, scene: DrawList, view: View) -> None:
        seen, lit, memory, spheres = self.seen, self.lit, self._memory, scene.spheres
        positions, balls = scene.positions - view.target, balls_of(spheres, view)
        is_solid = scene.paints[scene.faces[:, 0], 3] == SOLID
        self.faces = memory.refill(self.faces, np.column_stack([scene.faces, is_solid]))
        camera, sun = _camera(view, seen.width, seen.height), _sun(positions, balls, view)
        self.setup.write(_setup(view, camera, sun))
        seen.fill(camera, NEAR * view.distance, positions, self.faces)
        lit.fill(sun, -FAR, positions, self.faces)
        self.specks = np.zeros(0, int)
        if len(balls):
            lit.add_spheres(memory.refill(self.balls, balls))
            balls[:, 3] = shown_radii(balls, spheres.masses, view, seen.width, seen.height)
            seen.add_spheres(memory.refill(self.balls, balls))
            self.paints = memory.refill(self.paints, spheres.paints)
            self.reliefs = memory.refill(self.reliefs, spheres.reliefs)
            self.specks = np.flatnonzero(balls[: spheres.masses, 3] < 0)


def _camera(view: View, width: int, height: int) -> Floats:
    """The matrix from a position to (x·w, y·w, depth, w)."""
    focal = height / 2 / math.tan(view.fov / 2)
    lens = np.array([[focal, 0, width / 2], [0, -focal, height / 2], [0, 0, 1], [0, 0, 1]])
    return lens @ np.column_stack([view.axes, view.axes @ (view.target - view.eye)])


def _sun(positions: Floats, balls: Floats, view: View) -> Floats:
    """A parallel projection of all that is near the target, with depth in the same unit as x and y."""
    axes = axes_along(-view.light) * [[1], [-1], [1]]  # y runs down, as in the picture
    across = np.einsum("ij,kj->ik", positions, axes[:2])
    if len(balls):
        some = balls[core_rows(balls[:, :3], FAR_REACH)]
        centres = np.einsum("ij,kj->ik", some[:, :3], axes[:2])
        margins = some[:, 3:] + SPRAY * np.ptp(centres, axis=0).max()
        across = np.concatenate([across, centres - margins, centres + margins])
    across = across.clip(-view.distance, view.distance)
    low, high = (across.min(axis=0), across.max(axis=0)) if len(across) else np.zeros((2, 2))
    # The pixels change size in steps and stay on a grid, so that still shadows do not shimmer.
    needed = max((high - low).max(), NEAR * view.distance) / (SHADOW_PIXELS - 8)
    pixel = 1.2 ** math.ceil(math.log(needed, 1.2))
    phase = axes[:2] @ view.target / pixel
    shift = phase - np.round(phase + (low + high) / 2 / pixel) + SHADOW_PIXELS / 2
    return np.vstack([np.column_stack([axes / pixel, np.append(shift, 0)]), (0, 0, 0, 1)])


def _setup(view: View, camera: Floats, sun: Floats) -> Floats:
    rows = np.zeros((SETUP_ROWS, 4))
    rows[EYE, :3] = view.eye - view.target
    rows[SKY, :3] = view.sky
    rows[LIGHT] = *view.light, 1 / np.linalg.norm(sun[0, :3])
    rows[RAY : RAY + 3, :3] = np.linalg.inv(camera[:3, :3]).T
    rows[SUN : SUN + 3] = sun[:3]
    if view.floor and view.eye[2] > view.floor.height:
        rows[FLOOR] = *view.pattern_origin, view.floor.square
        rows[FLOOR_COLOR, :3] = view.floor.color
        rows[HAZE, :2] = view.distance * np.array(views.HAZE)
    return rows


@func
def depth_of_floor(setup: Template, y: int) -> float:
    """The camera is level, so the floor has one depth along a row of pixels."""
    slope, depth = (y + 0.5) * setup[RAY + 1].z + setup[RAY + 2].z, FAR
    if setup[FLOOR].w > 0 and slope < 0:
        depth = (setup[FLOOR].z - setup[EYE].z) / slope
    return depth


@func
def _casters(busy: Template, size: int, x: int, y: int) -> int:
    """Whether the shadow map's tile at a pixel holds anything."""
    return busy[(y >> TILE_BITS) * (size >> TILE_BITS) + (x >> TILE_BITS)]


@func
def sunlit_share(setup: Template, busy: Template, depths: Template, size: int, position: Vec3) -> float:
    """The share of the 36 nearest shadow samples that do not hide a position, under a tent's weights."""
    x, y, depth = [setup[SUN + row].dot(Vec4(position, 1.0)) for row in ti.static(range(3))]
    share = 1.0
    if min(x, y) >= 1 and max(x, y) < size - 1:
        left, top, casters = int(x) - 1, int(y) - 1, 0
        for row, column in ti.static(ti.ndrange(2, 2)):
            casters |= _casters(busy, size, left + 2 * column, top + 2 * row)
        if casters:
            hidden, total = Vec4(0.0), Vec4(0.0)
            for row in range(top, top + 3):
                down = max(1.1 - abs(Vec4(SAMPLE_Y) + (row - y)), 0.0)
                for column in range(left, left + 3):
                    weight = down * max(1.1 - abs(Vec4(SAMPLE_X) + (column - x)), 0.0)
                    total += weight
                    if _casters(busy, size, column, row):
                        hidden += ti.select(depths[row * size + column] < depth - 1, weight, 0.0)
            share -= hidden.sum() / total.sum()
    return share
