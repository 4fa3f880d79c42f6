"""Numbers that hold a value for each lane of a CPU's widest register, or one for a GPU's thread.

Arithmetic on them is plain Python, run once as a kernel compiles, and vectors and matrices of them are NumPy
arrays. In a `packed` kernel each operation is one vector instruction. That owes nothing to LLVM's vectoriser,
which uses only four lanes on a CPU newer than itself. Some of Taichi's own operations, such as negation and
`abs`, abort on a whole register.
"""

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from taichi_phys.runtime.language import Compiled, Template, macro, ti
from taichi_phys.runtime.vectors import element, made

Packs: TypeAlias = Any
"""A pack, a plain number, or an array of those."""


@dataclass(eq=False)
class Pack:
    value: Template

    def __add__(self, other: Packs) -> Packs:
        return _applied(operator.add, self, other)

    def __sub__(self, other: Packs) -> Packs:
        return _applied(operator.sub, self, other)

    def __rsub__(self, other: Packs) -> Packs:
        return _applied(operator.sub, other, self)

    def __mul__(self, other: Packs) -> Packs:
        return _applied(operator.mul, self, other)

    def __truediv__(self, other: Packs) -> Packs:
        return _applied(operator.truediv, self, other)

    def __rtruediv__(self, other: Packs) -> Packs:
        return _applied(operator.truediv, other, self)

    def __neg__(self) -> Packs:
        return self * -1.0

    def __abs__(self) -> Packs:
        return most(self, -self)

    def __lt__(self, other: Packs) -> Packs:
        return _applied(operator.lt, self, other)

    def __gt__(self, other: Packs) -> Packs:
        return _applied(operator.gt, self, other)

    def __le__(self, other: Packs) -> Packs:
        return _applied(operator.le, self, other)

    def __ge__(self, other: Packs) -> Packs:
        return _applied(operator.ge, self, other)

    def __and__(self, other: Packs) -> Packs:
        return _applied(operator.and_, self, other)

    def __or__(self, other: Packs) -> Packs:
        return _applied(operator.or_, self, other)

    __radd__, __rmul__ = __add__, __mul__


def floor(values: Packs) -> Packs:
    return _applied(ti.floor, values)


def sqrt(values: Packs) -> Packs:
    return _applied(ti.sqrt, values)


def where(condition: Packs, then: Packs, otherwise: Packs) -> Packs:
    return _applied(ti.select, condition, then, otherwise)


def above(a: Packs, b: Packs) -> Packs:
    """`a > b`, which NumPy would make a plain truth of for arrays."""
    return _applied(operator.gt, a, b)


def equal(a: Packs, b: Packs) -> Packs:
    return _applied(operator.eq, a, b)


def either(*conditions: Packs) -> Packs:
    return functools.reduce(operator.or_, conditions)


def least(*values: Packs) -> Packs:
    return functools.reduce(lambda a, b: where(above(b, a), a, b), values)


def most(*values: Packs) -> Packs:
    return functools.reduce(lambda a, b: where(above(a, b), a, b), values)


def array(*entries: Packs) -> Packs:
    return np.array(entries, object)


def cross(a: Packs, b: Packs) -> Packs:
    return array(a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0])


def length(vector: Packs) -> Packs:
    return sqrt(vector @ vector)


def clamped(values: Packs, low: Packs, high: Packs) -> Packs:
    """A NaN comes out as `low`."""
    return least(most(values, low), high)


def pack(value: Template) -> Packs:
    """Of a kernel's number or register. It is worked out now, and once."""
    return Pack(ti.lang.impl.expr_init(value))


@macro
def in_scalars(function: Compiled, *arguments: Template) -> Template:
    """Call a function of packs with a kernel's own numbers, vectors and matrices."""
    results = function(*map(as_packs, arguments))
    return tuple(map(as_taichi, results)) if isinstance(results, tuple) else as_taichi(results)


def _applied(function: Callable[..., Template], *operands: Packs) -> Packs:
    if any(isinstance(operand, np.ndarray) for operand in operands):
        each = np.frompyfunc(functools.partial(_applied, function), len(operands), 1)
        return each(*operands)
    return pack(function(*(each.value if isinstance(each, Pack) else float(each) for each in operands)))


def as_packs(value: Template) -> Packs:
    value = ti.lang.impl.expr_init(value)
    if not value.is_tensor():
        return Pack(value)
    shape = value.get_shape()
    return array(*(pack(element(value, *place)) for place in np.ndindex(*shape))).reshape(shape)


def as_taichi(values: Packs) -> Template:
    if isinstance(values, Pack):
        return values.value
    rows = [[each.value for each in row] for row in np.atleast_2d(values)]
    return made(rows if values.ndim == 2 else rows[0])
