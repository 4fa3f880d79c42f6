"""The colours of all that moves."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from taichi_phys.arrays import Floats, Ints, lengths
from taichi_phys.particles.cloud import Cloud
from taichi_phys.particles.point_set import PointSet
from taichi_phys.particles.sheet import Sheet
from taichi_phys.particles.strand import Strand
from taichi_phys.render.clouds import sample_rows
from taichi_phys.scene.matter import BY_SPEED, Fluid, Grains, Matter

FABRIC, STONE, EARTH, SOLID, LIQUID = 0.0, 0.3, 0.6, 1.0, 2.0
"""Finishes, from matt to glossy. What is above SOLID mirrors the sky."""

COLORS = (
    *((0.8, 0.24, 0.22), (0.13, 0.52, 0.66), (0.96, 0.7, 0.2), (0.33, 0.6, 0.36), (0.55, 0.4, 0.72)),
    *((0.93, 0.5, 0.7), (0.4, 0.8, 0.8), (0.6, 0.45, 0.3)),
)
"""For cloth, soft bodies and point masses, in turn."""

ROPE_COLORS = (0.8, 0.6, 0.34), (0.8, 0.27, 0.22), (0.16, 0.47, 0.7), (0.3, 0.58, 0.38), (0.95, 0.68, 0.18)

BODY_COLORS = (
    *((0.85, 0.4, 0.31), (0.2, 0.55, 0.62), (0.93, 0.71, 0.33), (0.47, 0.65, 0.46), (0.29, 0.4, 0.6)),
    *((0.92, 0.57, 0.36), (0.89, 0.83, 0.7), (0.62, 0.42, 0.56)),
)

SANDS = (0.85, 0.68, 0.45), (0.72, 0.4, 0.27), (0.5, 0.5, 0.52)
LIQUIDS = (0.05, 0.42, 0.7), (0.9, 0.62, 0.12), (0.1, 0.6, 0.48)
FOAM = 0.86, 0.95, 1.0
GRAIN_SHADES = 0.86, 1.1

SPEED_RAMP = (0.2, 0.27, 0.8), (0.55, 0.25, 0.78), (0.84, 0.33, 0.52), (0.97, 0.55, 0.27), (0.99, 0.9, 0.35)
"""Lightness rises steadily, and both ends show on a pale floor and on a night sky."""

SHADES = 256
FASTEST = 0.98
"""The quantile of speed that the scale's top is raised to."""


class Palette:
    """One object's colours. The scale of speeds only ever grows, so it cannot flicker."""

    def __init__(self, matter: Matter, turn: int, expected_speed: float) -> None:
        """`turn` counts the earlier objects of its kind."""
        self._top_speed = max(expected_speed, 1e-30)
        by_speed = isinstance(matter.color, str) and matter.color == BY_SPEED
        defaults = SANDS if isinstance(matter, Grains) else LIQUIDS if isinstance(matter, Fluid) else COLORS
        color = np.array(defaults[turn % len(defaults)] if by_speed or matter.color is None else matter.color)
        self._by_speed = by_speed or (isinstance(matter, Fluid) and matter.color is None)
        stops = [color, color]
        if by_speed:
            stops = list(np.array(SPEED_RAMP))
        elif self._by_speed:
            stops = [color + share * (FOAM - color) for share in (0, 0.12, 0.4, 0.9)]
        elif isinstance(matter, Grains):
            stops = [np.minimum(color * shade, 1) for shade in GRAIN_SHADES]
        finish = STONE if isinstance(matter, Grains) else LIQUID if isinstance(matter, Fluid) else SOLID
        self._table = np.full((SHADES, 4), finish, np.float32)
        self._table[:, :3] = ramp(stops, np.linspace(0, 1, SHADES))

    def adapt(self, cloud: Cloud) -> None:
        if self._by_speed and len(cloud.ids):
            speeds = lengths(cloud.velocities[sample_rows(len(cloud.ids))])
            self._top_speed = max(self._top_speed, float(np.quantile(speeds, FASTEST)))

    def paints(self, ids: Ints, velocities: Floats) -> Floats:
        if self._by_speed:
            shades = (np.minimum(lengths(velocities) / self._top_speed, 1) * (SHADES - 1)).astype(np.uint8)
        else:
            shades = scrambled(ids) >> 24
        return self._table.take(shades, axis=0)


def colors_of(sets: Sequence[PointSet]) -> list[Floats]:
    """For each cloth, rope and soft body: one, or one for each vertex, with those that a tear has added."""
    of_ropes, of_others = itertools.cycle(ROPE_COLORS), itertools.cycle(COLORS)

    def colors(each: PointSet) -> Floats:
        default = next(of_ropes if isinstance(each, Strand) else of_others)
        given = np.asarray(default if each.item.color is None else each.item.color, float)
        if not (given.ndim > 1 and isinstance(each, Sheet) and each.is_torn):
            return given
        painted = np.pad(given, ((0, len(each.surface.point_of_vertex) - len(given)), (0, 0)))
        painted[each.faces()] = given[each.cloth.mesh.faces]
        return painted

    return [*map(colors, sets)]


def ramp(stops: ArrayLike, shares: Floats) -> Floats:
    """The colours at these shares of the way through evenly spaced stops."""
    parts = np.transpose(stops)
    return np.column_stack([np.interp(shares, np.linspace(0, 1, len(part)), part) for part in parts])


def body_colors(count: int) -> Floats:
    """In rounds. Each after the first is shuffled, so that a stack shows no stripes."""
    rounds = np.tile(np.arange(len(BODY_COLORS)), (count // len(BODY_COLORS) + 1, 1))
    rounds[1:] = np.random.default_rng(0).permuted(rounds[1:], axis=1)
    return np.array(BODY_COLORS)[rounds.ravel()[:count]]


def contrast(colors: Floats) -> Floats:
    """The way to white; or to grey, for what is nearly white already."""
    return np.where(colors.min(axis=-1, keepdims=True) > 0.75, 0.4, 1.0) - colors


def scrambled(ids: Ints) -> Ints:
    """32 bits that look random, so that a lattice shows no stripes."""
    bits = ids.astype(np.uint32) * np.uint32(0x9E3779B1)
    return (bits ^ bits >> 15) * np.uint32(0x85EBCA6B)
