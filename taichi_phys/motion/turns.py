"""Quaternions (x, y, z, w) and rotation vectors, as packs."""

from taichi_phys.runtime.packs import Packs, array, cross, length, most, sqrt, where
from taichi_phys.runtime.scalars import arctangent, sincos


def rotated(quaternion: Packs, vector: Packs) -> Packs:
    twice = 2 * cross(quaternion, vector)
    return vector + quaternion[3] * twice + cross(quaternion, twice)


def inverse(quaternion: Packs) -> Packs:
    return array(*-quaternion[:3], quaternion[3])


def product(a: Packs, b: Packs) -> Packs:
    """`b`, and then `a`."""
    return array(*(a[3] * b[:3] + b[3] * a[:3] + cross(a, b)), a[3] * b[3] - a[:3] @ b[:3])


def rotation_of(quaternion: Packs) -> Packs:
    x, y, z, w = quaternion
    return 2 * array(
        [0.5 - y * y - z * z, x * y - z * w, x * z + y * w],
        [x * y + z * w, 0.5 - x * x - z * z, y * z - x * w],
        [x * z - y * w, y * z + x * w, 0.5 - x * x - y * y],
    )


def quaternion_of(vector: Packs) -> Packs:
    angle = most(length(vector), 1e-9)
    sine, cosine = sincos(0.5 * angle)
    return array(*(vector * (sine / angle)), cosine)


def quaternion_from(matrix: Packs) -> Packs:
    """Shepperd's method: the row of 4·q·qᵀ that has the largest diagonal, made unit."""
    xx, xy, xz, yx, yy, yz, zx, zy, zz = matrix.ravel()
    best = array(zy - yz, xz - zx, yx - xy, largest := 1 + xx + yy + zz)
    others = [
        array(1 + xx - yy - zz, xy + yx, xz + zx, zy - yz),
        array(xy + yx, 1 - xx + yy - zz, yz + zy, xz - zx),
        array(xz + zx, yz + zy, 1 - xx - yy + zz, yx - xy),
    ]
    for axis, other in enumerate(others):
        best, largest = where(other[axis] > largest, other, best), most(other[axis], largest)
    return best / length(best)


def vector_of(quaternion: Packs) -> Packs:
    """The short way round. Its length is right to 1 part in 7,000, however small it is."""
    sine, cosine = most(length(quaternion[:3]), 1e-12), quaternion[3]
    return quaternion[:3] * (where(cosine < 0, -2.0, 2.0) * arctangent(sine, abs(cosine)) / sine)


def spin_of(vector: Packs, rate: Packs) -> Packs:
    """The angular velocity that a rotation vector's rate gives, in the axes before the turn."""
    square = most(vector @ vector, 1e-4)
    angle = sqrt(square)
    sine, cosine = sincos(0.5 * angle)
    across = cross(vector, rate)
    return (
        rate + (2 * sine * sine * across + (1 - 2 * sine * cosine / angle) * cross(vector, across)) / square
    )
