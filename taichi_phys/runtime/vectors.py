"""Products of small vectors and matrices. Taichi's own are parsed at each call, which is far slower to read.

In a product, a vector has three parts. One with four may be given, and its last is ignored.
"""

import functools
import operator
from collections.abc import Iterable

from taichi_phys.runtime.language import Template, Vec3, macro, ti


@macro
def element(values: Template, *indices: Template) -> Template:
    """`values[indices]`, for a macro."""
    return ti.lang.impl.subscript(None, values, *indices)


@macro
def made(entries: list[Template]) -> Template:
    """A vector of any length, or a matrix from a list of rows."""
    return ti.lang.matrix.make_matrix(entries, ti.f32)


@macro
def zeros(count: int) -> Template:
    """Scratch of any length, which Taichi's own vectors would warn of."""
    return ti.lang.matrix.make_matrix([0.0] * count)


@macro
def dot(a: Template, b: Template) -> Template:
    return _sum_of_products(_parts(a), _parts(b))


@macro
def cross(a: Template, b: Template) -> Vec3:
    (ax, ay, az), (bx, by, bz) = _parts(a), _parts(b)
    return made([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx])


@macro
def length(vector: Template) -> Template:
    parts = _parts(vector)
    return ti.sqrt(_sum_of_products(parts, parts))


@macro
def unit(vector: Vec3) -> Vec3:
    """Zero stays zero."""
    vector = ti.lang.impl.expr_init(vector)
    return vector * (1 / ti.max(length(vector), 1e-18))


@macro
def times(matrix: Template, vector: Template) -> Vec3:
    parts = _parts(vector)
    return made([_sum_of_products(row, parts) for row in _rows(matrix)])


@macro
def back(matrix: Template, vector: Template) -> Vec3:
    """The matrix's transpose, times the vector."""
    parts = _parts(vector)
    return made([_sum_of_products(column, parts) for column in zip(*_rows(matrix), strict=True)])


@macro
def composed(a: Template, b: Template) -> Template:
    columns = list(zip(*_rows(b), strict=True))
    return made([[_sum_of_products(row, column) for column in columns] for row in _rows(a)])


@macro
def transposed(matrix: Template) -> Template:
    return made([list(column) for column in zip(*_rows(matrix), strict=True)])


@macro
def stacked(*rows: Template) -> Template:
    return made([_parts(row) for row in rows])


@macro
def identity(scale: Template) -> Template:
    scale = ti.lang.impl.expr_init(scale)
    return made([[scale if row == column else 0.0 for column in range(3)] for row in range(3)])


@macro
def outer(a: Template, b: Template) -> Template:
    columns = _parts(b)
    return made([[row * column for column in columns] for row in _parts(a)])


@macro
def crossing(vector: Template) -> Template:
    """The matrix that takes the cross product with a vector."""
    x, y, z = _parts(vector)
    return made([[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]])


@macro
def scaled_rows(scales: Template, matrix: Template) -> Template:
    return made(
        [[scale * part for part in row] for scale, row in zip(_parts(scales), _rows(matrix), strict=True)]
    )


@macro
def inverted(matrix: Template) -> Template:
    a, b, c = (made(row) for row in _rows(matrix))
    cofactors = ti.lang.impl.expr_init(stacked(cross(b, c), cross(c, a), cross(a, b)))
    return transposed(cofactors) * (1 / _sum_of_products(_parts(a), _rows(cofactors)[0]))


def _parts(vector: Template) -> list[Template]:
    vector = ti.lang.impl.expr_init(vector)
    return [element(vector, index) for index in range(3)]


def _rows(matrix: Template) -> list[list[Template]]:
    matrix = ti.lang.impl.expr_init(matrix)
    return [[element(matrix, row, column) for column in range(3)] for row in range(3)]


def _sum_of_products(a: Iterable[Template], b: Iterable[Template]) -> Template:
    return functools.reduce(operator.add, map(operator.mul, a, b))
