"""The one import of Taichi, and the types that kernels are annotated with.

Modules with kernels must not use `from __future__ import annotations`: Taichi reads the annotations.
A parallel loop's bound must not do sums on an array's length, which fail to compile for Vulkan and Metal.
On Mesa's software Vulkan, a thread's loops stop after some tens of thousands of turns in all, and an inner
loop of varying length stops early if it holds an atomic operation.
"""

import inspect
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from taichi_phys.errors import SimulationError
from taichi_phys.runtime.patching import patched
from taichi_phys.runtime.quiet import silenced

os.environ["TI_SKIP_VERSION_CHECK"] = "ON"  # or ti.init posts an id to Taichi's server
os.environ["ENABLE_TAICHI_HEADER_PRINT"] = "0"

# Each of Taichi's own decorators looks up the importer's file, by searching every module if it is not here.
inspect.modulesbyfile.setdefault("<frozen importlib._bootstrap>", "importlib._bootstrap")

try:
    with silenced():
        import taichi as ti
except ImportError as error:
    if "libX11" in str(error):
        raise SimulationError(
            "Taichi needs the library libX11, even with no display. "
            "Install it: apt install libx11-6, dnf install libX11, or conda install xorg-libx11."
        ) from None
    raise SimulationError(f"Taichi does not load ({error}). Try: pip install taichi==1.7.4") from None

LANES = 8
"""How many f32 values one AVX2 register holds, and one 32-byte sector of a GPU's memory."""

BLOCK = 2 * LANES
"""How many one AVX-512 register holds. Two narrower ones need not wait for each other's square root."""

Compiled: TypeAlias = Callable[..., Any]

rolled = range
"""For an inner loop of few turns. LLVM would unroll it eightfold, and turn all that into machine code at
every start (see compiler.py)."""


def func(function: Compiled) -> Compiled:
    return _decorated(ti.func, function)


def kernel(function: Compiled) -> Compiled:
    """`ti.kernel`, which by itself trips over the annotation `-> None`."""
    compiled: Any = _decorated(ti.kernel, function)
    compiled._primal.return_type = ()
    return cast(Compiled, compiled)


def bulky(compiled: Compiled) -> Compiled:
    """A long kernel of scalar work. Taichi's own optimiser would double its compile time, to no gain."""
    compiled._primal.is_bulky = True  # type: ignore[attr-defined]
    return compiled


def packed(compiled: Compiled) -> Compiled:
    """A kernel whose vectors a CPU keeps whole, in registers (see packs.py). Its arrays must be buffers."""
    compiled._primal.is_packed = True  # type: ignore[attr-defined]
    return bulky(compiled)


def macro(function: Compiled) -> Compiled:
    """Plain Python that kernels call as they compile. A `func` is parsed at each call, which is slower."""
    function._is_taichi_function = False  # type: ignore[attr-defined]  # Taichi warns unless it has one
    return function


def _decorated(decorator: Callable[[Compiled], Compiled], function: Compiled) -> Compiled:
    """None of ours is a method. Taichi would search every loaded module to find that out, for each."""
    with patched(ti.lang.kernel_impl, "_inside_class", lambda level_of_class_stackframe: False):
        return decorator(function)


if TYPE_CHECKING:
    # Taichi's types are values, so a type checker cannot follow them.
    Template: TypeAlias = Any
    Vec2: TypeAlias = Any
    Vec3: TypeAlias = Any
    Vec4: TypeAlias = Any
    FloatArray: TypeAlias = Any
    IntArray: TypeAlias = Any
    Vec4Array: TypeAlias = Any
    Mat3Array: TypeAlias = Any
    Int4Array: TypeAlias = Any
    LaneArray: TypeAlias = Any
    IntLaneArray: TypeAlias = Any
    BlockArray: TypeAlias = Any
    AnyArray: TypeAlias = Any
else:
    Template = ti.template()
    Vec2, Vec3, Vec4 = (ti.types.vector(size, ti.f32) for size in (2, 3, 4))
    FloatArray = ti.types.ndarray(ti.f32, 1)
    IntArray = ti.types.ndarray(ti.i32, 1)
    Vec4Array = ti.types.ndarray(Vec4, 1)
    Mat3Array = ti.types.ndarray(ti.types.matrix(3, 3, ti.f32), 1)
    Int4Array = ti.types.ndarray(ti.types.vector(4, ti.i32), 1)
    LaneArray = ti.types.ndarray(ti.types.vector(LANES, ti.f32), 1)
    IntLaneArray = ti.types.ndarray(ti.types.vector(LANES, ti.i32), 1)
    BlockArray = ti.types.ndarray(ti.types.vector(BLOCK, ti.f32), 1)
    AnyArray = ti.types.ndarray(ndim=1)

__all__ = [
    "BLOCK",
    "LANES",
    "AnyArray",
    "BlockArray",
    "Compiled",
    "FloatArray",
    "Int4Array",
    "IntArray",
    "IntLaneArray",
    "LaneArray",
    "Mat3Array",
    "Template",
    "Vec2",
    "Vec3",
    "Vec4",
    "Vec4Array",
    "bulky",
    "func",
    "kernel",
    "macro",
    "packed",
    "rolled",
    "ti",
]
