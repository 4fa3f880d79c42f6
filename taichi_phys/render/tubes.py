"""Rings of vertices round a curve, joined into tubes that look laid from three strands.

The pattern moves on by one vertex from ring to ring. So the triangles' diagonals follow the strands, and
colours at the vertices draw them cleanly.
"""

import math
from typing import NamedTuple

import numpy as np

from taichi_phys.arrays import Floats, Ints, unit
from taichi_phys.render.palette import contrast
from taichi_phys.render.view import View

STRANDS = 3

LAY = 0.65
"""The tangent of the angle between a strand and its rope."""

GROOVE, BULGE = 0.26, 0.65
"""How much darker it is between two strands, and how far a strand's normals lean to its sides."""

TRACER = 0.25
"""One strand goes this share of the way to white, which shows from further off than the grooves do."""

THINNEST = 0.65
"""A radius in pixels. Under it, four samples a pixel would break a tube into dashes."""

GROOVES_SHOW, TRACER_SHOWS = (1.2, 3.0), (0.3, 1.0)
"""Each fades in between these radii in pixels, since it would shimmer on a thinner tube."""


class Rings(NamedTuple):
    """What lasts of each."""

    radii: Floats
    latitudes: Floats
    """Zero along a tube. A round end is rings about one centre, up to a right angle."""
    paints: Floats
    grooves: Floats
    """One where there are grooves, and otherwise zero."""
    tracers: Floats


class Tubes(NamedTuple):
    centres: Floats
    axes: Floats
    """(rings, 3, 3): two rows across the tube, and one along it."""
    rings: Rings
    sides: int
    faces: Ints

    def triangles(self, view: View, height: int) -> tuple[Floats, Floats, Floats, Ints]:
        """Positions, normals, paints and faces, for a picture so many pixels high."""
        rings, pixels = self.rings, view.pixel_sizes(self.centres - view.target, height)
        sizes = rings.radii / np.maximum(pixels, 1e-6 * rings.radii)
        grooves = (rings.grooves * np.interp(sizes, GROOVES_SHOW, (0, 1)))[:, None, None]
        tracers = (rings.tracers * np.interp(sizes, TRACER_SHOWS, (0, 1)))[:, None, None]
        phases = (np.arange(self.sides) - np.arange(len(sizes))[:, None]) % self.sides
        shades, leans, is_tracer = (part[phases, None] for part in _strands(self.sides))

        angles = np.arange(self.sides) * (2 * math.pi / self.sides)
        cosines, sines = np.cos(angles), np.sin(angles)
        radial = np.column_stack([cosines, sines]) @ self.axes[:, :2]
        latitudes = rings.latitudes[:, None, None]
        outwards = np.cos(latitudes) * radial + np.sin(latitudes) * self.axes[:, 2:]
        across_strands = np.column_stack([-sines, cosines, np.full(self.sides, -LAY)]) @ self.axes
        positions = (
            self.centres[:, None] + np.maximum(rings.radii, THINNEST * pixels)[:, None, None] * outwards
        )
        normals = unit(outwards + grooves * leans * across_strands)

        paints = rings.paints[:, None].repeat(self.sides, axis=1)
        paints[..., :3] += TRACER * tracers * is_tracer * contrast(rings.paints[:, None, :3])
        paints[..., :3] *= 1 - grooves * shades
        return positions.reshape(-1, 3), normals.reshape(-1, 3), paints.reshape(-1, 4), self.faces


def ring_spacing(sides: int) -> float:
    """In radii: that which gives the strands their lay."""
    return 2 * math.pi / sides / LAY


def faces_after(rings: Ints, sides: int) -> Ints:
    """Those between each of these rings and the next."""
    here, onward = np.arange(sides), (np.arange(sides) + 1) % sides
    band = np.column_stack([here, onward, onward + sides, here, onward + sides, here + sides])
    return (sides * rings[:, None, None] + band).reshape(-1, 3)


def _strands(sides: int) -> tuple[Floats, Floats, Floats]:
    """For each vertex of a ring: how much darker it is, how its normal leans, and if it is on the tracer."""
    strands, across = np.divmod(np.arange(sides) * STRANDS / sides, 1)
    is_on_strand, from_crest = across > 0, 2 * across - 1
    return GROOVE * from_crest**4, BULGE * from_crest * is_on_strand, 1.0 * ((strands == 0) & is_on_strand)
