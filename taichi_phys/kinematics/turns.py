"""Rotation vectors in kernels: a ball joint's value, and the error of an orientation. All run in lanes."""

from taichi_phys.runtime.language import Template, Vec3, Vec4, func, ti
from taichi_phys.runtime.scalars import angle_of, sincos
from taichi_phys.runtime.vectors import cross, dot, length


@func
def quaternion_of(vector: Vec3) -> Vec4:
    angle = max(length(vector), 1e-9)
    sine, cosine = sincos(angle / 2)
    return Vec4(vector * (sine / angle), cosine)


@func
def quaternion_from(matrix: Template) -> Vec4:
    """Shepperd's method: the row of 4·q·qᵀ that has the largest diagonal, made unit."""
    xx, xy, xz, yx, yy, yz, zx, zy, zz = [matrix[index // 3, index % 3] for index in ti.static(range(9))]
    best, most = Vec4(zy - yz, xz - zx, yx - xy, 1 + xx + yy + zz), 1 + xx + yy + zz
    others = [
        Vec4(1 + xx - yy - zz, xy + yx, xz + zx, zy - yz),
        Vec4(xy + yx, 1 - xx + yy - zz, yz + zy, xz - zx),
        Vec4(xz + zx, yz + zy, 1 - xx - yy + zz, yx - xy),
    ]
    for axis in ti.static(range(3)):
        best, most = ti.select(others[axis][axis] > most, others[axis], best), max(most, others[axis][axis])
    return best / ti.sqrt(dot(best, best) + best.w * best.w)


@func
def vector_of(quaternion: Vec4) -> Vec3:
    """The short way round. Its length is right to 1 part in 7,000, however small it is."""
    sine = max(length(quaternion), 1e-12)
    return quaternion.xyz * (
        ti.select(quaternion.w < 0, -2.0, 2.0) * angle_of(sine, abs(quaternion.w)) / sine
    )


@func
def spin_of(vector: Vec3, rate: Vec3) -> Vec3:
    """The angular velocity that a rotation vector's rate gives, in the axes before the turn."""
    square = max(dot(vector, vector), 1e-4)
    angle = ti.sqrt(square)
    sine, cosine = sincos(angle / 2)
    across = cross(vector, rate)
    return (
        rate + (2 * sine * sine * across + (1 - 2 * sine * cosine / angle) * cross(vector, across)) / square
    )
