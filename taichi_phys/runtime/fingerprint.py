"""A hash of everything that Taichi would find as it read a kernel, at a small part of the cost.

It follows each name in a function's body to its present value, and on through the functions that it meets.
So an edit or a changed constant alters the hashes of just those kernels that use it. Whatever is not known
to be plain data, our own code or a pure library makes it give up: a user's function may do anything.
"""

import ast
import dataclasses
import functools
import hashlib
import inspect
import textwrap
import typing
from collections.abc import Iterable
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from taichi_phys.runtime import backend
from taichi_phys.runtime.language import ti

PURE_LIBRARIES = {"ast", "builtins", "collections", "functools", "itertools", "math", "operator", "_operator"}
PURE_LIBRARIES |= {"numpy", "taichi", "types", "typing"}

source_lines = functools.lru_cache(1024)(ti.lang.kernel_impl.getsourcelines)
"""Taichi must read through this too, so that a file edited meanwhile cannot part the text from its hash."""

_core = ti.lang.util._ti_core
_LITERALS = type(None), type(...), bool, int, float, str, bytes, range, slice, _core.BoundaryMode
_TAICHI_TYPES = ti.template, ti.types.ndarray, ti.types.compound_types.CompoundType


class _UnknownError(Exception):
    """A value whose effect on a kernel cannot be told."""


def fingerprint(*values: object) -> bytes | None:
    """The same in every process and folder. None if it cannot be sure."""
    walk = _Walk()
    try:
        walk.add(values)
    except _UnknownError:
        return None
    return hashlib.sha256(repr(walk.facts).encode()).digest()


class _Walk:
    def __init__(self) -> None:
        self.facts: list[object] = []
        self._seen: dict[object, int] = {}

    def add(self, value: Any) -> None:
        kind = type(value)
        self.facts.append(kind.__name__)
        if kind in _LITERALS:
            self.facts.append(value)
        elif kind in (tuple, list, dict):
            self.facts.append(len(value))
            for item in value.items() if kind is dict else value:
                self.add(item)
        elif isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            self.facts += value.dtype, value.shape, value.tobytes()
        elif isinstance(value, np.dtype | _core.DataType) or value is Any:  # a class only from Python 3.11
            self.facts.append(str(value))
        elif isinstance(value, _TAICHI_TYPES):
            self.add({name: part for name, part in vars(value).items() if name != "layout"})
        elif typing.get_origin(value):
            self.add((typing.get_origin(value), typing.get_args(value)))
        elif isinstance(value, ModuleType) and _is_pure(value.__name__):
            self.facts.append(value.__name__)
        elif isinstance(value, FunctionType | BuiltinFunctionType | type):
            self._add_definition(value)
        elif dataclasses.is_dataclass(value):
            self.add((kind, vars(value)))
        else:
            raise _UnknownError(value)

    def _add_definition(self, value: Any) -> None:
        if value in self._seen:
            self.facts.append(self._seen[value])
            return
        self._seen[value] = len(self._seen)
        home = _home_of(value)
        self.facts += home, value.__qualname__
        if hasattr(value, "__wrapped__"):
            if not _is_pure(home):
                raise _UnknownError(value)
            self.add((getattr(value, "_is_real_function", None), value.__wrapped__))
        elif value in (backend.on_cpu, backend.current):
            pass  # the back end is in Taichi's own key
        elif _is_ours(home) and isinstance(value, FunctionType):
            self._add_function(value)
        elif _is_ours(home) and isinstance(value, type) and dataclasses.is_dataclass(value):
            self.add((value.__bases__, _written_members(value)))
        elif not _is_pure(home) or "<" in value.__qualname__:  # a closure holds values of its own
            raise _UnknownError(value)

    def _add_function(self, function: Any) -> None:
        """Taichi reads a `func` from its text, but a macro runs as the bytecode that was imported."""
        try:
            text = "".join(source_lines(function)[0])
            reads = _reads(text)
        except (OSError, SyntaxError):
            raise _UnknownError(function) from None
        self.facts += text, _bytecode(function.__code__)
        self.add((function.__annotations__, function.__defaults__, function.__kwdefaults__))
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        enclosed = {name: cell.cell_contents for name, cell in cells}
        for name, attribute in reads:
            value = enclosed.get(name, function.__globals__.get(name))
            if attribute and isinstance(value, ModuleType) and _is_ours(value.__name__):
                value = getattr(value, attribute, None)
            self.add(value)


@functools.lru_cache(1024)
def _reads(text: str) -> list[tuple[str, str]]:
    """The names that a function's body may take from outside, each with any attribute that it takes of it."""
    definition = ast.parse(textwrap.dedent(text)).body[0]
    if not isinstance(definition, ast.FunctionDef):
        raise _UnknownError(text)
    parameters = {parameter.arg for parameter in definition.args.args}
    return sorted({read for read in _names_in(definition.body) if read[0] not in parameters})


def _names_in(nodes: Iterable[ast.AST]) -> list[tuple[str, str]]:
    names = []
    for node in nodes:
        if isinstance(node, ast.Name):
            names.append((node.id, ""))
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            names.append((node.value.id, node.attr))
        elif isinstance(node, ast.ListComp):  # its variable may well share a module's name
            own = {name for name, _ in _names_in(loop.target for loop in node.generators)}
            names += [read for read in _names_in([node.elt]) if read[0] not in own]
            names += _names_in(part for loop in node.generators for part in (loop.iter, *loop.ifs))
        elif isinstance(node, ast.Import | ast.ImportFrom):
            raise _UnknownError(node)
        else:
            names += _names_in(ast.iter_child_nodes(node))
    return names


@functools.lru_cache(1024)
def _bytecode(code: CodeType) -> str:
    constants = [_bytecode(value) if isinstance(value, CodeType) else value for value in code.co_consts]
    in_order = [sorted(map(repr, value)) if isinstance(value, frozenset) else value for value in constants]
    return repr((code.co_code, code.co_names, in_order))


def _written_members(kind: type) -> dict[str, object]:
    """Without those that Python and `dataclass` supply."""
    members = {name: getattr(member, "fget", member) for name, member in vars(kind).items()}
    return {
        name: member
        for name, member in members.items()
        if not name.startswith("__")
        or (isinstance(member, FunctionType) and member.__code__.co_filename == inspect.getfile(kind))
    }


def _home_of(definition: Any) -> str:
    """Where it was written. A wrapper's `__module__` is that of what it wraps."""
    is_function = isinstance(definition, FunctionType)
    return (definition.__globals__.get("__name__") if is_function else definition.__module__) or ""


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] == "taichi_phys"


def _is_pure(module: str) -> bool:
    return module.partition(".")[0] in PURE_LIBRARIES
