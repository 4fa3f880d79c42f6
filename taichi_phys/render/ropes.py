"""Ropes and rods as tubes: a curve through their points, with rings that each keep to one place on it."""

import math
from collections.abc import Sequence

import numpy as np

from taichi_phys.arrays import Floats, Ints, dots, lengths, perpendicular, unit
from taichi_phys.particles.strand import Strand
from taichi_phys.render import tubes
from taichi_phys.render.palette import EARTH, SOLID, colors_of
from taichi_phys.render.tubes import Rings, Tubes
from taichi_phys.scene.rope import Rope

SIDES = 24, 18, 12
FINE_TRIANGLES, MOST_TRIANGLES = 40_000, 150_000
"""Between all the ropes. Beyond the first they get fewer sides, and beyond the second a longer lay."""

LONGEST = 2000
"""In radii. A longer rope is a thread in most pictures, and gets no more rings."""

QUARTER = np.linspace(0, math.pi / 2, 7)
"""The latitudes of a round end."""

BEAD_PAINT, BEAD_DENSITY, BEAD_RADII = (0.3, 0.31, 0.34, SOLID), 7800.0, (1.6, 3.0)
"""An end's mass is a ball of steel, but within so many radii of its rope, since it does not collide."""

KINK = 3.0
"""A link bends at most this many times as much at one end as at the other. So taut runs stay straight."""


class Ropes:
    def __init__(self, strands: Sequence[Strand]) -> None:
        slenderness = np.array([min(each.lengths.sum() / each.rope.radius, LONGEST) for each in strands])
        counts = {sides: 2 * sides * slenderness.sum() / tubes.ring_spacing(sides) for sides in SIDES}
        self._sides = sides = next((sides for sides in SIDES if counts[sides] <= FINE_TRIANGLES), SIDES[-1])
        spacing = tubes.ring_spacing(sides) * max(counts[sides] / MOST_TRIANGLES, 1)

        bands = np.ceil(slenderness / spacing).astype(int)
        places, rings = zip(*map(_rings, strands, bands, colors_of(strands)), strict=True)
        self._rings = Rings(*map(np.concatenate, zip(*rings, strict=True)))
        link_counts = np.array([len(each.lengths) for each in strands])
        self._owners = owners = np.repeat(np.arange(len(strands)), [len(own) for own in places])
        within = np.minimum(np.concatenate(places).astype(int), link_counts[owners] - 1)
        self._links = within + (link_counts.cumsum() - link_counts)[owners]
        self._shares = (np.concatenate(places) - within)[:, None]
        """Each ring's link, and how far along that it lies."""
        self._link_owners = np.repeat(np.arange(len(strands)), link_counts)
        self._link_radii = np.array([each.rope.radius for each in strands])[self._link_owners]
        self._faces = tubes.faces_after(np.flatnonzero(np.diff(self._rings.latitudes) >= 0), sides)
        self._axes: Floats = np.zeros((len(owners), 3, 3))
        """Those of the last picture."""

    def at_rings(self, of_points: Floats) -> Floats:
        """From one value for each point of all the ropes."""
        firsts = self._links + self._owners
        return of_points[firsts] + self._shares[:, 0] * (of_points[firsts + 1] - of_points[firsts])

    def posed(self, points: Floats) -> Tubes:
        """`points` are those of all the ropes."""
        firsts = np.arange(len(self._link_owners)) + self._link_owners
        chords = points[firsts + 1] - points[firsts]
        leaving, arriving = (
            part[self._links] for part in _bends(chords, self._link_owners, self._link_radii)
        )
        s, chords = self._shares, chords[self._links]
        centres = points[firsts[self._links]] + s * (chords + (1 - s) * ((1 - s) * leaving - s * arriving))
        along = unit(chords + (1 - s) * (1 - 3 * s) * leaving + s * (3 * s - 2) * arriving)
        along[~along.any(axis=1)] = 0, 0, 1
        across = _untwisted(along, self._owners, _carried(self._axes[:, 0], self._axes[:, 2], along))
        self._axes = np.stack([across, np.cross(along, across), along], axis=1)
        return Tubes(centres, self._axes, self._rings, self._sides, self._faces)


def _rings(strand: Strand, bands: int, color: Floats) -> tuple[Floats, Rings]:
    """Where each lies, counted in links, and how it looks. `bands` lie between those of its shaft."""
    rope, marks = strand.rope, np.r_[0, strand.lengths.cumsum()]
    shaft = np.linspace(0, marks[-1], bands + 1)
    latitudes = np.r_[-QUARTER[:0:-1], np.zeros(len(shaft)), QUARTER[1:]]
    bead = np.r_[-QUARTER[:0:-1], QUARTER] if rope.end_mass else np.zeros(0)
    distances = np.pad(shaft, (len(QUARTER) - 1, len(QUARTER) - 1 + len(bead)), "edge")
    is_bead, is_rod = np.arange(len(distances)) >= len(latitudes), rope.youngs_modulus is not None
    paint = np.append(color, SOLID if is_rod else EARTH)
    latitudes = np.r_[latitudes, bead]
    patterned = np.cos(latitudes) * ~is_bead
    radii = np.where(is_bead, _bead_radius(rope), rope.radius)
    paints = np.where(is_bead[:, None], BEAD_PAINT, paint)
    places = np.interp(distances, marks, np.arange(len(marks)))
    return places, Rings(radii, latitudes, paints, patterned * (not is_rod), patterned)


def _bead_radius(rope: Rope) -> float:
    radius = (rope.end_mass / BEAD_DENSITY / (4 / 3 * math.pi)) ** (1 / 3)
    return float(np.clip(radius, *(rope.radius * np.array(BEAD_RADII))))


def _bends(chords: Floats, owners: Ints, radii: Floats) -> tuple[Floats, Floats]:
    """For a cubic on each link: how its tangents at the start and at the end differ from its chord."""
    sizes, ways = lengths(chords)[:, None], unit(chords)
    is_joint = (np.diff(owners) == 0)[:, None]
    # Those of a circle through each three points, however unevenly they are spaced.
    tangents = unit(ways[:-1] * sizes[1:] + ways[1:] * sizes[:-1])
    leaving = np.pad((tangents - ways[1:]) * is_joint, ((1, 0), (0, 0)))
    arriving = np.pad((tangents - ways[:-1]) * is_joint, ((0, 1), (0, 0)))
    is_first, is_last = (~np.pad(is_joint, (ends, (0, 0))) for ends in ((1, 0), (0, 1)))

    def mirrored(bend: Floats) -> Floats:
        return 2 * dots(bend, ways)[:, None] * ways - bend

    def limited(bend: Floats, other: Floats) -> Floats:
        return unit(bend) * np.minimum(lengths(bend), KINK * lengths(other) + 2 * radii)[:, None]

    leaving = sizes * np.where(is_first, mirrored(arriving), leaving)
    arriving = np.where(is_last, mirrored(leaving), sizes * arriving)
    return limited(leaving, arriving), limited(arriving, leaving)


def _carried(across: Floats, along: Floats, onward: Floats) -> Floats:
    """By the least turn that takes `along` to `onward`."""
    halfway = unit(along + onward)
    return across - 2 * dots(across, halfway)[:, None] * halfway


def _untwisted(along: Floats, owners: Ints, before: Floats) -> Floats:
    """Vectors across curves, carried from ring to ring. Each curve's are rolled to be nearest `before`."""
    first = perpendicular(along)
    second, carried = np.cross(along, first), _carried(first[:-1], along[:-1], along[1:])
    angles = np.r_[0, np.arctan2(dots(carried, second[1:]), dots(carried, first[1:])).cumsum()]
    lags = (dots(before, first) + 1j * dots(before, second)) * np.exp(-1j * angles)
    angles += np.arctan2(np.bincount(owners, lags.imag), np.bincount(owners, lags.real))[owners]
    return np.asarray(np.cos(angles)[:, None] * first + np.sin(angles)[:, None] * second)
