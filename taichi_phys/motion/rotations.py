"""Quaternions as a kernel's own vectors, and the free turning of a rigid body."""

from taichi_phys.motion import turns
from taichi_phys.runtime.language import Template, Vec3, Vec4, func, macro, ti
from taichi_phys.runtime.packs import in_scalars
from taichi_phys.runtime.vectors import cross, dot, length, times

LONGEST_TURN = 0.2
"""Radians in one step of the midpoint rule, so that each fixed-point iteration gains a digit."""

MOST_TURNS, MOST_ITERATIONS, SOLVED = 1024, 7, 1e-7


@macro
def rotated(quaternion: Vec4, vector: Vec3) -> Vec3:
    return in_scalars(turns.rotated, quaternion, vector)


@macro
def inverse(quaternion: Vec4) -> Vec4:
    return in_scalars(turns.inverse, quaternion)


@macro
def product(a: Vec4, b: Vec4) -> Vec4:
    return in_scalars(turns.product, a, b)


@macro
def matrix_of(quaternion: Vec4) -> Template:
    return in_scalars(turns.rotation_of, quaternion)


@func
def stretch(angle_squared: float) -> float:
    """tan(θ/2) / (θ/2): what makes Cayley's rotation, (turn/2, 1), go through the whole angle."""
    return 1 + angle_squared * (1 / 12 + angle_squared / 120)


@func
def turned(quaternion: Vec4, turn: Vec3) -> Vec4:
    """By a small rotation vector in world axes."""
    result = product(Vec4(turn * (stretch(dot(turn, turn)) / 2), 1.0), quaternion)
    return result / ti.sqrt(dot(result, result) + result.w**2)


@func
def spun(quaternion: Vec4, spin: Vec3, inertia: Template, ease: Template, step: float) -> Template:
    """The orientation and the spin after a step with no torque. `ease` is the inverse of the inertia.

    Euler's equations by the implicit midpoint rule, with Cayley's rotation, keep the energy and the angular
    momentum exactly (Austin 1993).
    """
    parts = min(int(length(spin) * (step / LONGEST_TURN)) + 1, MOST_TURNS)
    short = step / parts
    for _ in range(parts):
        own, half = (
            rotated(inverse(quaternion), spin),
            short * stretch(min(dot(spin, spin) * short**2, 1.0)) / 2,
        )
        change = Vec3(0.0)
        for _iteration in range(MOST_ITERATIONS if length(own) * half < 0.5 else 0):
            before, change = change, half * times(ease, cross(times(inertia, own + change), own + change))
            if dot(change - before, change - before) <= SOLVED**2 * dot(own, own):
                break
        # Only the change is taken back to world axes, or the rounding of the round trip would build up.
        turn = half * (own + change)
        tilt = 2 * cross(turn, change) / (1 + dot(turn, turn))
        spin += rotated(quaternion, 2 * change + tilt + cross(turn, tilt))
        quaternion = product(quaternion, Vec4(turn, 1.0))
        quaternion /= ti.sqrt(dot(quaternion, quaternion) + quaternion.w**2)
    return quaternion, spin
