"""Particles as spheres to draw, and as specks where a sphere would be smaller than a pixel."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Floats
from taichi_phys.particles.cloud import Cloud
from taichi_phys.render.bulk import relief
from taichi_phys.render.palette import Palette
from taichi_phys.render.view import View
from taichi_phys.scene.matter import Fluid, Particles

SWELL = 1.5
"""A fluid's spheres are this much larger than its radii, which closes the gaps in a lattice's face."""

GRAINS_SMOOTHNESS, FLUID_SMOOTHNESS = 0.5, 0.82
"""How far the bulk's normal replaces a sphere's own."""

SMALLEST_SPHERE = 0.8
"""A radius in pixels. Under it, four samples a pixel would make a moving sphere twinkle."""

LEAST_RADII, CROWDING = (0.3, 1.2), 0.25
"""A point mass is drawn at least so many pixels in radius: the more there are, the smaller, so that those
enlarged cover about this share of the picture."""


class Spheres(NamedTuple):
    centres: Floats
    radii: Floats
    paints: Floats
    reliefs: Floats
    """The bulk's outward normal, times how far it replaces the sphere's own; and a brightness."""
    masses: int
    """How many of the first are point masses, which may be drawn as specks."""


NO_SPHERES = Spheres(np.zeros((0, 3)), np.zeros(0), np.zeros((0, 4)), np.zeros((0, 4)), 0)


def spheres_of(clouds: Sequence[Cloud], palettes: Sequence[Palette]) -> Spheres:
    pairs = [(cloud, palette) for cloud, palette in zip(clouds, palettes, strict=True) if len(cloud.ids)]
    if not pairs:
        return NO_SPHERES
    pairs.sort(key=lambda pair: not isinstance(pair[0].matter, Particles))
    centres = _joined([cloud.positions for cloud, _ in pairs])
    radii = _joined([cloud.radii for cloud, _ in pairs])
    paints = _joined([palette.paints(cloud.ids, cloud.velocities) for cloud, palette in pairs])
    masses = sum(len(cloud.ids) for cloud, _ in pairs if isinstance(cloud.matter, Particles))
    is_fluid = np.repeat([isinstance(c.matter, Fluid) for c, _ in pairs], [len(c.ids) for c, _ in pairs])
    reliefs: list[Floats] = [np.tile(np.array([0, 0, 0, 1], np.float32), (masses, 1))] if masses else []
    if masses < len(centres):
        smoothness = np.where(is_fluid[masses:], np.float32(FLUID_SMOOTHNESS), np.float32(GRAINS_SMOOTHNESS))
        reliefs += [relief(centres[masses:], radii[masses:], smoothness)]
    return Spheres(centres, np.where(is_fluid, SWELL * radii, radii), paints, _joined(reliefs), masses)


def balls_of(spheres: Spheres, view: View) -> Floats:
    """Rows of a centre, from the target, and a radius."""
    balls = np.empty((len(spheres.radii), 4), np.float32)
    np.subtract(spheres.centres, view.target, out=balls[:, :3])
    balls[:, 3] = spheres.radii
    return balls


def shown_radii(balls: Floats, masses: int, view: View, width: int, height: int) -> Floats:
    """Enlarged where they would be too small to see. A speck's is negative."""
    pixels = view.pixel_sizes(balls[:, :3], height)
    radii = np.maximum(balls[:, 3], SMALLEST_SPHERE * pixels)
    if masses:
        least = float(np.clip(math.sqrt(CROWDING * width * height / (math.pi * masses)), *LEAST_RADII))
        enlarged = np.maximum(balls[:masses, 3], least * pixels[:masses])
        radii[:masses] = np.where(enlarged < radii[:masses], -enlarged, enlarged)
    return radii


def _joined(parts: Sequence[Floats]) -> Floats:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
