"""Compiling kernels ahead of their launch, and telling the user when that takes a while."""

import ast
import contextlib
import gc
import sys
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from taichi_phys.runtime import backend
from taichi_phys.runtime.fingerprint import fingerprint, source_lines
from taichi_phys.runtime.interludes import current_interludes
from taichi_phys.runtime.labels import Label, Refusal
from taichi_phys.runtime.language import Compiled, ti
from taichi_phys.runtime.memory import Buffer
from taichi_phys.runtime.patching import patched

listeners: list[Callable[[bool], object]] = []
"""Each is called with True when a kernel begins to compile or load, and with False when it is done."""

_codes: weakref.WeakKeyDictionary[Any, dict[object, Any]] = weakref.WeakKeyDictionary()
_cache_is_cold = False
_TRANSFORMER = ti.lang.ast.ast_transformer.ASTTransformer
_build_statements = ti.lang.ast.ast_transformer.build_stmts
_build_for, _build_function = _TRANSFORMER.build_For, _TRANSFORMER.build_FunctionDef


class Binary(NamedTuple):
    """A kernel specialised for its template arguments, with the values of the others."""

    source: Any
    code: Any
    arguments: list[Buffer | float]


def compile_kernel(kernel: Compiled, *arguments: object) -> Binary:
    if interludes := current_interludes():
        interludes.offer()
    function: Any = kernel._primal  # type: ignore[attr-defined]
    with _quick_front_end():
        key = function.ensure_compiled(*samples_of(arguments))
    source, codes = function.compiled_kernels[key], _codes.setdefault(backend.program(), {})
    if key not in codes:
        codes[key] = _code_of(source, function)
        _tell_listeners(is_compiling=False)
    values: tuple[Any, ...] = arguments
    passed = [
        float(value) if parameter.annotation is float else value
        for parameter, value in zip(function.arguments, values, strict=True)
        if not isinstance(parameter.annotation, ti.template)
    ]
    return Binary(source, codes[key], passed)


def samples_of(arguments: tuple[object, ...]) -> list[Any]:
    """Taichi's garbage would keep a whole host array alive long after its buffer has grown out of it."""
    return [value[:1].copy() if isinstance(value, np.ndarray) else value for value in _unwrapped(arguments)]


def cache_is_cold() -> bool:
    """Whether this process has needed a kernel that the disk cache did not have."""
    return _cache_is_cold


def launch(kernel: Compiled, *arguments: object) -> None:
    """Run a kernel now. Work that repeats every substep belongs in a Recorder."""
    compile_kernel(kernel, *arguments)
    kernel(*_unwrapped(arguments))


@contextlib.contextmanager
def _quick_front_end() -> Iterator[None]:
    """Most of Taichi's reading goes on underlining each node, finding a function's source at each call, and
    collecting garbage.
    """
    context, collects = ti.lang.ast.ast_transformer_utils.ASTTransformerContext, gc.isenabled()
    gc.disable()
    try:
        with (
            patched(context, "get_pos_info", _file_and_line),
            patched(ti.lang.kernel_impl, "getsourcelines", source_lines),
            patched(_TRANSFORMER, "build_For", staticmethod(_build_loop)),
            patched(_TRANSFORMER, "build_FunctionDef", staticmethod(_build_unless_cached)),
        ):
            yield
    finally:
        if collects:
            gc.enable()


def _build_unless_cached(context: Any, node: Any) -> None:
    """See labels.py. A kernel with no fingerprint is read first, so that its statements are in its hash."""
    if not context.is_kernel:
        _build_function(context, node)
        return
    _tell_listeners(is_compiling=True)
    function, body, node.body = context.func, node.body, []
    _build_function(context, node)
    known = _fingerprint_of(context)
    label = Label(context.ast_builder, known or bytes(4))
    if not known:
        _build_statements(context, body)
    try:
        _code_of(function.kernel_cpp, function)
    except Refusal:
        label.close()
        _announce_cold_cache()
        if known:
            _build_statements(context, body)


def _fingerprint_of(context: Any) -> bytes | None:
    """With all else that bears on how the kernel is read. Taichi's other settings are in its own hash."""
    function, specialisation = context.func, list(context.arg_features)
    for slot in function.template_slot_locations:
        specialisation[slot] = context.argument_data[slot]
    return fingerprint(function.func, specialisation, _build_loop, function.runtime.short_circuit_operators)


def _build_loop(context: Any, node: Any) -> Any:
    """A `rolled` loop gets an exit that is never taken, as no square is 5 modulo 8. LLVM cannot tell."""
    if getattr(getattr(node.iter, "func", None), "id", None) == "rolled":
        node.iter.func.id = "range"
        if backend.on_cpu():
            guard = ast.parse(f"if {node.target.id} * {node.target.id} == 5: break").body[0]
            for part in ast.walk(guard):
                ast.copy_location(part, node.target)
            node.body.insert(0, guard)
    return _build_for(context, node)


def _file_and_line(context: Any, node: Any) -> str:
    return f'File "{context.file}", line {node.lineno + context.lineno_offset}:\n'


def _code_of(source: Any, function: Any) -> Any:
    program, is_bulky = backend.program(), getattr(function, "is_bulky", False)
    config, is_packed = program.config(), getattr(function, "is_packed", False) and backend.on_cpu()
    with (
        patched(config, "fast_math", False),  # also under a runtime that the user started
        patched(config, "advanced_optimization", config.advanced_optimization and not is_bulky),
        patched(config, "real_matrix_scalarize", not is_packed),
    ):
        return program.compile_kernel(config, program.get_device_caps(), source)


def _tell_listeners(is_compiling: bool) -> None:
    for listener in listeners:
        listener(is_compiling)


def _announce_cold_cache() -> None:
    global _cache_is_cold
    if not _cache_is_cold:
        _cache_is_cold = True
        comfort = " They are cached, so the next run starts sooner." if backend.has_cache() else ""
        print(f"Compiling kernels.{comfort}", file=sys.stderr, flush=True)


def _unwrapped(arguments: tuple[object, ...]) -> list[Any]:
    return [value.storage if isinstance(value, Buffer) else value for value in arguments]
