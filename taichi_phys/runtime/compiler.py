"""Compiling kernels ahead of their launch, and telling the user when that takes a while."""

import functools
import sys
import time
from typing import Any, NamedTuple

from taichi_phys.runtime import backend
from taichi_phys.runtime.language import Compiled, ti
from taichi_phys.runtime.memory import Buffer

CACHE_MISS_SECONDS = 0.12
"""A kernel that takes longer than this to compile did not come from the disk cache."""


class Binary(NamedTuple):
    """A kernel specialised for its template arguments, with the values of the others."""

    source: Any
    code: Any
    arguments: list[Any]


def compile_kernel(kernel: Compiled, *arguments: object) -> Binary:
    function: Any = kernel._primal  # type: ignore[attr-defined]
    values = _unwrapped(arguments)
    source = function.compiled_kernels[function.ensure_compiled(*values)]
    program = backend.program()
    config = program.config()
    fast_math, started = config.fast_math, time.perf_counter()
    config.fast_math = False  # also under a runtime that the user started
    try:
        code = program.compile_kernel(config, program.get_device_caps(), source)
    finally:
        config.fast_math = fast_math
    if time.perf_counter() - started > CACHE_MISS_SECONDS:
        _announce_compiling()
    passed = [
        float(value) if parameter.annotation is ti.lang.impl.get_runtime().default_fp else value
        for parameter, value in zip(function.arguments, values, strict=True)
        if not isinstance(parameter.annotation, ti.template)
    ]
    return Binary(source, code, passed)


def launch(kernel: Compiled, *arguments: object) -> None:
    """Run a kernel now. Work that repeats every substep belongs in a Recorder."""
    compile_kernel(kernel, *arguments)
    kernel(*_unwrapped(arguments))


def _unwrapped(arguments: tuple[object, ...]) -> list[Any]:
    return [value.storage if isinstance(value, Buffer) else value for value in arguments]


@functools.cache
def _announce_compiling() -> None:
    print("Compiling kernels. They are cached, so the next run starts sooner.", file=sys.stderr, flush=True)
