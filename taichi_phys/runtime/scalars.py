"""Functions of one number for kernels, in plain arithmetic. A library call would not run in lanes."""

import math

from taichi_phys.runtime.language import Template, func, macro, ti
from taichi_phys.runtime.packs import Packs, floor, in_scalars, where

TINY = 1e-30

_SINE = [(-1) ** term / math.factorial(2 * term + 1) for term in range(6)]
_COSINE = [(-1) ** term / math.factorial(2 * term) for term in range(7)]


def sincos(angle: Packs) -> tuple[Packs, Packs]:
    """Within 2e-7, for an angle of a few turns: Taylor's series about the nearest half turn."""
    halves = floor(angle * (1 / math.pi) + 0.5)
    rest = (angle - halves * 3.140625) - halves * (math.pi - 3.140625)  # the first product is exact
    sign, square = 1 - 2 * halves + 4 * floor(halves * 0.5), rest * rest
    return sign * rest * _series(square, _SINE), sign * _series(square, _COSINE)


def arctangent(sine: Packs, cosine: Packs) -> Packs:
    """atan2 within 1e-5 (Abramowitz and Stegun, 4.4.47)."""
    rise, run = abs(sine), abs(cosine)
    steep = rise > run
    t = where(steep, run, rise) / (where(steep, rise, run) + TINY)
    s = t * t
    angle = t * (0.9998660 + s * (-0.3302995 + s * (0.1801410 + s * (-0.0851330 + s * 0.0208351))))
    angle = where(steep, math.pi / 2 - angle, angle)
    angle = where(cosine < 0, math.pi - angle, angle)
    return where(sine < 0, -angle, angle)


@macro
def angle_of(sine: Template, cosine: Template) -> Template:
    return in_scalars(arctangent, sine, cosine)


@func
def random(key: int, draw: int) -> float:
    """From 0 to 1, for a draw of 0 to 3: an integer hash (Wellons's lowbias32)."""
    bits = ti.cast(key & 2**30 - 1, ti.u32) * ti.u32(4) + ti.cast(draw, ti.u32)
    bits = (bits ^ bits >> 16) * ti.u32(0x7FEB352D)
    bits = (bits ^ bits >> 15) * ti.u32(0x846CA68B)
    return float((bits ^ bits >> 16) >> 8) / 2**24


def _series(value: Packs, coefficients: list[float]) -> Packs:
    first, *rest = coefficients
    return first + value * _series(value, rest) if rest else first
